// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A stream's end. The device has acknowledged the host's messages, so they must be delivered to the
 * peer for as long as that responds. The poll takes the stream through its phases, and the
 * session's closing work schedules the poll until the last.
 *
 * The CM has no message for a failure. So an end that must not take the close for an orderly one is
 * first sent a WRITE that it has to refuse, which puts its QP in the error state.
 */
#include <net/sch_generic.h>

#include "abort.h"
#include "drain.h"
#include "relay/core/objects.h"
#include "transport/deferred.h"
#include "transport/transport.h"
#include "transport/wqe.h"

#define JOBS_TIME	HZ
/* A peer may wait for its request's completion before it posts any receive. */
#define REFUSAL_TIME	(30 * HZ)
/* 0.27 s, so that the WRITE to a peer has several tries in IBGW_RESPONSE_TIME. */
#define ABORT_TIMEOUT	16

static bool ibgw_drain_phase_lasted(const struct ibgw_stream *stream, unsigned long time)
{
	return time_after(jiffies, stream->phase_start + time);
}

/* Its last acknowledgments came before its CM message, and may still be in the receive queue. */
static bool ibgw_drain_peer_is_alive(const struct ibgw_stream *stream)
{
	const struct ibgw_session_side *peer = &stream->session->roce;

	if (stream->xp.state == IB_QPS_ERR)
		return false;
	if (!ibgw_side_received(peer, IBGW_MSG_DREQ) && !ibgw_side_received(peer, IBGW_MSG_REJ))
		return true;
	return !skb_queue_empty_lockless(&stream->backlog.arrived);
}

/*
 * Until the QP is flushed the host can send more, and a response may wait behind a request that the
 * host does not take. So those count only afterwards.
 */
static bool ibgw_drain_owes_messages(const struct ibgw_stream *stream)
{
	return stream->phase < IBGW_STREAM_FLUSHING ? (s32)(stream->owed - stream->delivered) > 0 :
						      ibgw_stream_undelivered(stream);
}

static bool ibgw_drain_is_delivering(const struct ibgw_stream *stream)
{
	if (!ibgw_drain_owes_messages(stream) || !ibgw_drain_peer_is_alive(stream))
		return false;
	if (stream->failed && stream->xp.deferred->nak_deferred &&
	    time_after(jiffies, stream->refusal_start + REFUSAL_TIME))
		return false;
	return !ibgw_relay_port_stopping(stream->port) ||
	       time_before(jiffies, stream->port->stop_time);
}

static bool ibgw_drain_has_failed(const struct ibgw_stream *stream)
{
	return stream->failed || READ_ONCE(stream->session->ending) == IBGW_ENDS_FAILED ||
	       ibgw_drain_owes_messages(stream);
}

/* The carrier goes with the port, and returns for a session that ends. A peer refuses only once. */
static bool ibgw_drain_awaits_carrier(const struct ibgw_stream *stream)
{
	const struct net_device *dev = stream->port->gw->dev;

	if (!ibgw_drain_has_failed(stream) || !ibgw_drain_peer_is_alive(stream) ||
	    ibgw_drain_phase_lasted(stream, IBGW_RESPONSE_TIME))
		return false;
	return !READ_ONCE(stream->port->relay->bypass.up) || !netif_carrier_ok(dev) ||
	       qdisc_tx_is_noop(dev);
}

/* Again if the peer acknowledges it, as the duplicate of a message that it has just taken. */
void ibgw_drain_post_peer_abort(struct ibgw_stream *stream)
{
	stream->abort = (struct ibgw_wqe) { .opcode = IB_WR_RDMA_WRITE,
					   .length = IBGW_ZEROS_LEN,
					   .key = IBGW_BAD_KEY,
					   .address = IBGW_BAD_ADDRESS };
	stream->aborts++;
}

/*
 * A request of its own can be refused. Otherwise the WRITE takes the place of the undelivered
 * messages.
 */
static void ibgw_drain_abort_peer(struct ibgw_stream *stream)
{
	struct ibgw_transport *xp = &stream->xp;
	u32 psn = xp->requester.unacked_psn;

	stream->aborting_peer = true;
	if (ibgw_deferred_stop(xp))
		return;
	ibgw_transport_reset(xp);
	xp->timeout = ABORT_TIMEOUT;
	ibgw_transport_set_send_psn(xp, psn);
	ibgw_transport_set_state(xp, IB_QPS_RTS);
	ibgw_drain_post_peer_abort(stream);
}

static bool ibgw_drain_phase_is_over(const struct ibgw_stream *stream)
{
	bool busy = ibgw_deferred_has_jobs(stream->xp.deferred) && stream->xp.state != IB_QPS_ERR;

	switch (stream->phase) {
	case IBGW_STREAM_RUNNING:
		return READ_ONCE(stream->session->ending);
	case IBGW_STREAM_FINISHING_JOBS:
		return !busy || ibgw_drain_phase_lasted(stream, JOBS_TIME);
	case IBGW_STREAM_DELIVERING:
		return !ibgw_drain_is_delivering(stream) || ibgw_stream_host_disconnected(stream) ||
		       stream->throttle.overrun;
	case IBGW_STREAM_ABORTING_HOST:
		return !stream->aborting_host || ibgw_stream_host_disconnected(stream) ||
		       ibgw_drain_phase_lasted(stream, IBGW_RESPONSE_TIME);
	case IBGW_STREAM_FLUSHING:
		return READ_ONCE(stream->flushed) &&
		       ((stream->receives_ended && !busy) ||
			ibgw_drain_phase_lasted(stream, IBGW_RESPONSE_TIME));
	case IBGW_STREAM_DELIVERING_REST:
		return !ibgw_drain_is_delivering(stream) && !ibgw_drain_awaits_carrier(stream);
	case IBGW_STREAM_ABORTING_PEER:
		return !stream->aborting_peer || !ibgw_drain_peer_is_alive(stream) ||
		       ibgw_drain_phase_lasted(stream, IBGW_RESPONSE_TIME);
	default:
		return false;
	}
}

/* At the end of a poll, once the session is ending. */
void ibgw_drain_advance(struct ibgw_stream *stream)
{
	while (ibgw_drain_phase_is_over(stream)) {
		WRITE_ONCE(stream->phase, stream->phase + 1);
		stream->phase_start = jiffies;
		if (stream->phase == IBGW_STREAM_DELIVERING)
			stream->owed = stream->queued;
		if (stream->phase == IBGW_STREAM_ABORTING_HOST && ibgw_drain_has_failed(stream) &&
		    !ibgw_stream_host_disconnected(stream))
			stream->aborting_host = !ibgw_abort_post(stream);
		if (stream->phase == IBGW_STREAM_DELIVERING_REST && stream->staging)
			ibgw_staging_abandon_keys(stream->staging);
		if (stream->phase == IBGW_STREAM_ABORTING_PEER && ibgw_drain_has_failed(stream) &&
		    ibgw_drain_peer_is_alive(stream)) {
			ibgw_drain_abort_peer(stream);
			napi_schedule(&stream->napi);
		}
	}
}

/* False until the stream can be finished. The poll may not sleep, so the QP is flushed here. */
bool ibgw_drain_step(struct ibgw_session *session)
{
	struct ibgw_stream *stream = ibgw_stream_of(session);
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	if (!stream || !stream->queues.qp)
		return true;
	if (stream->started)
		ibgw_stream_kick(stream);
	if (!stream->flushed &&
	    (!stream->started || READ_ONCE(stream->phase) == IBGW_STREAM_FLUSHING)) {
		ib_modify_qp(stream->queues.qp, &attr, IB_QP_STATE);
		WRITE_ONCE(stream->flushed, true);
	}
	return !stream->started || READ_ONCE(stream->phase) == IBGW_STREAM_DRAINED;
}

/* Whether a session still needs to hear from its peer, whatever the port's state. */
bool ibgw_drain_needs_peers(struct ibgw_relay_port *port)
{
	const struct ibgw_stream *stream;
	struct ibgw_session *session;
	bool needed = false;

	rcu_read_lock();
	list_for_each_entry_rcu(session, &port->sessions, in_port) {
		stream = rcu_dereference(session->stream);
		needed = stream && (ibgw_stream_undelivered(stream) || READ_ONCE(session->ending) ||
				    READ_ONCE(stream->keepalive_posted));
		if (needed)
			break;
	}
	rcu_read_unlock();
	return needed;
}
