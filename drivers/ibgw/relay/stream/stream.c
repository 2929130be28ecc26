// SPDX-License-Identifier: GPL-2.0-or-later
/* Creating, connecting and finishing a stream, in its session's work items. */
#include "stream.h"

#include "abort.h"
#include "backlog.h"
#include "fault.h"
#include "link/lib/stats.h"
#include "poll.h"
#include "throttle.h"
#include "to_host.h"
#include "to_peer.h"
#include "wire/headers.h"
#include "wire/opcode.h"

/* From any context. */
void ibgw_stream_kick(struct ibgw_stream *stream)
{
	bool may_enable = !in_hardirq() && !irqs_disabled();

	if (may_enable)
		local_bh_disable();
	napi_schedule(&stream->napi);
	if (may_enable)
		local_bh_enable();
}

/* In the poll. Once the relay has flushed the QP, errors are of its own making. */
void ibgw_stream_fail(struct ibgw_stream *stream)
{
	stream->failed |= stream->phase < IBGW_STREAM_FLUSHING;
	ibgw_session_end(stream->session, IBGW_ENDS_FAILED);
}

/* In the poll, for a CNP. Returns false if congestion control is off. */
bool ibgw_stream_cut_rate(struct ibgw_stream *stream)
{
	const struct ibgw_dcqcn_params *params = ibgw_stream_dcqcn(stream);

	if (params->rate && ibgw_pace_cut(&stream->pace, params, ktime_get_ns()))
		ibgw_count(stream->xp.stats, IBGW_RELAY_RATE_CUTS);
	return params->rate;
}

/* In a work item, since ib_cm nests its lock with one that is not safe against interrupts. */
static void ibgw_stream_establish_work(struct work_struct *work)
{
	struct ibgw_stream *stream = container_of(work, struct ibgw_stream, establish);

	ib_cm_notify(stream->session->cm_id, IB_EVENT_COMM_EST);
}

static void ibgw_stream_queues_wake(struct ibgw_queues *queues)
{
	struct ibgw_stream *stream = container_of(queues, struct ibgw_stream, queues);

	/* Pairs with the poll's xchg(), as scheduling a poll that runs orders nothing. */
	smp_store_release(&stream->cq_due, true);
	ibgw_stream_kick(stream);
	/* The host's RTU may be lost, and only the poll returns the receives that it takes. */
	if (unlikely(!READ_ONCE(stream->started)) && !READ_ONCE(stream->session->ending))
		queue_work(system_dfl_wq, &stream->establish);
}

/* Devices differ in which of the two errors they give for a request that the QP does not allow. */
static void ibgw_stream_queues_event(struct ibgw_queues *queues, enum ib_event_type event)
{
	struct ibgw_stream *stream = container_of(queues, struct ibgw_stream, queues);

	if (event == IB_EVENT_COMM_EST) {
		queue_work(system_dfl_wq, &stream->establish);
		return;
	}
	if (event == IB_EVENT_QP_LAST_WQE_REACHED) {
		complete_all(&stream->last_wqe);
		ibgw_stream_queues_wake(queues);
	} else if (event == IB_EVENT_QP_ACCESS_ERR) {
		set_bit(IBGW_FAULT_REMOTE_ACCESS, &stream->faults);
	} else if (event == IB_EVENT_QP_REQ_ERR) {
		set_bit(IBGW_FAULT_BAD_REQUEST, &stream->faults);
	} else if (event != IB_EVENT_QP_FATAL && event != IB_EVENT_CQ_ERR) {
		return;
	}
	ibgw_session_end(stream->session, IBGW_ENDS_FAILED);
}

static struct ibgw_stream *ibgw_stream_alloc(struct ibgw_session *session)
{
	struct ibgw_deferred *jobs = kvzalloc(sizeof(*jobs), GFP_KERNEL);
	struct ibgw_stream *stream = kzalloc(sizeof(*stream), GFP_KERNEL);
	struct ibgw_relay_port *port = session->port;

	if (jobs && stream)
		stream->napi_dev = alloc_netdev_dummy(0);
	if (!stream || !stream->napi_dev) {
		kfree(stream);
		kvfree(jobs);
		return NULL;
	}
	stream->session = session;
	stream->port = port;
	stream->queues.room = IBGW_STREAM_SENDS - 1;
	stream->queues.wake = ibgw_stream_queues_wake;
	stream->queues.event = ibgw_stream_queues_event;
	INIT_WORK(&stream->establish, ibgw_stream_establish_work);
	init_completion(&stream->last_wqe);
	jobs->ops = &ibgw_to_host_job_ops;
	jobs->largest = port->relay->settings.message;
	jobs->owner_retries = true;
	ibgw_transport_init(&stream->xp, &ibgw_to_peer_transport_ops, IBGW_RC, port->gw->stats);
	stream->xp.deferred = jobs;
	stream->writes.claim.napi = &stream->napi;
	stream->reads.claim.napi = &stream->napi;
	ibgw_pace_init(&stream->pace, &stream->xp);
	ibgw_backlog_init(&stream->backlog);
	ibgw_to_peer_init(stream);
	ibgw_throttle_init(stream);
	ibgw_stream_poll_init(stream);
	return stream;
}

/* What a failure leaves is for ibgw_stream_finish(). A helper serves only clients on RoCE. */
int ibgw_stream_create(struct ibgw_session *session)
{
	const struct ibgw_helper *helper = ibgw_helper_get(session->service->helper);
	struct ibgw_stream *stream = ibgw_stream_alloc(session);
	struct ibgw_relay_port *port = session->port;
	struct ibgw_queues_shape shape = {
		.type = IB_QPT_RC,
		.sends = IBGW_STREAM_SENDS,
		.send_sges = ibgw_buffer_chunks(port->relay->settings.message),
	};

	if (!stream)
		return -ENOMEM;
	rcu_assign_pointer(session->stream, stream);
	stream->protocol_unknown = session->client == &session->roce && !helper;
	if (session->client == &session->roce && helper) {
		stream->staging = ibgw_staging_create(port, helper, &stream->queues,
						      &stream->transfers, &stream->napi);
		if (!stream->staging)
			return -ENOMEM;
		/* Storage clients post registrations, and rxe fails its QP if it repeats one. */
		stream->xp.deferred->repeats_ack = true;
	}
	stream->srq = ibgw_relay_srq_get(port, session->service);
	if (!stream->srq)
		return -ENOBUFS;
	shape.srq = stream->srq->ib;
	shape.receives = stream->srq->depth;
	return ibgw_queues_open(stream->staging ? stream->staging->pd : port->pd, port->port_num,
				 &stream->queues, &shape);
}

u32 ibgw_stream_qpn(struct ibgw_session *session)
{
	return ibgw_stream_of(session)->queues.qp->qp_num;
}

/* ib_cm would allow any remote access. Only a QP with staging needs some, and has keys for it. */
int ibgw_stream_modify_qp(struct ibgw_stream *stream, enum ib_qp_state state, u32 rq_psn)
{
	const struct ibgw_stream_params *params = &stream->params;
	struct ib_qp_attr attr = { .qp_state = state };
	int mask, err = ib_cm_init_qp_attr(stream->session->cm_id, &attr, &mask);

	if (err)
		return err;
	if (mask & IB_QP_PATH_MTU)
		stream->ib_mtu = ibgw_mtu_bytes(attr.path_mtu);
	attr.qp_access_flags = stream->staging ? IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE : 0;
	attr.rq_psn = rq_psn;
	attr.sq_psn = ibgw_psn_add(attr.sq_psn, stream->ib_acked);
	attr.max_dest_rd_atomic = params->ib_resources;
	attr.max_rd_atomic = params->ib_reads;
	attr.min_rnr_timer = IBGW_RNR_TIMER;
	attr.retry_cnt = params->retries;
	return ib_modify_qp(stream->queues.qp, &attr, mask);
}

static void ibgw_stream_setup_transport(struct ibgw_stream *stream,
					const struct ibgw_stream_params *params)
{
	bool atomics = stream->port->relay->atomics;
	struct ibgw_transport *xp = &stream->xp;

	xp->qpn = stream->session->qpn;
	xp->remote_qpn = params->peer_qpn;
	xp->mtu = ibgw_mtu_bytes(params->mtu);
	if (params->ib_reads)
		xp->access = IB_ACCESS_REMOTE_READ | (atomics ? IB_ACCESS_REMOTE_ATOMIC : 0);
	xp->max_reads = params->ib_resources;
	xp->timeout = params->timeout;
	xp->retry_limit = params->retries;
	/*
	 * The host has been told of success, so a lower limit from the receiver could be reported
	 * to nobody.
	 */
	xp->rnr_retry_limit = IBGW_RNR_RETRY_FOREVER;
	xp->rnr_timer = IBGW_RNR_TIMER;
	xp->responder.expected_psn = params->receive_psn;
	ibgw_transport_set_send_psn(xp, params->send_psn);
	ibgw_transport_set_state(xp, IB_QPS_RTS);
}

int ibgw_stream_connect(struct ibgw_session *session)
{
	struct ibgw_stream *stream = ibgw_stream_of(session);
	const struct ibgw_stream_params *params = &stream->params;
	int err;

	if (params->peer_qpn <= IBGW_QPN_GSI || params->peer_qpn == IBGW_QPN_MULTICAST)
		return -EINVAL;
	ibgw_stream_setup_transport(stream, params);
	err = ibgw_stream_modify_qp(stream, IB_QPS_INIT, params->ib_psn) ?:
	      ibgw_stream_modify_qp(stream, IB_QPS_RTR, params->ib_psn);
	stream->connected = !err;
	return err ?: ibgw_stream_modify_qp(stream, IB_QPS_RTS, params->ib_psn);
}

void ibgw_stream_start(struct ibgw_session *session)
{
	struct ibgw_stream *stream = ibgw_stream_of(session);

	WRITE_ONCE(stream->started, true);
	napi_enable(&stream->napi);
	ibgw_stream_kick(stream);
}

/*
 * The receives that the QP has taken must go back to the shared queue, and only completions name
 * them. A stream that never started has polled none. Returns how many had a message.
 */
static u32 ibgw_stream_return_receives(struct ibgw_stream *stream)
{
	struct ib_wc wc;
	u32 count = 0;

	if (!stream->connected)
		return 0;
	if (!stream->started)
		wait_for_completion_timeout(&stream->last_wqe, IBGW_RESPONSE_TIME);
	if (!completion_done(&stream->last_wqe))
		WRITE_ONCE(stream->srq->failed, true);
	while (ib_poll_cq(stream->queues.cq, 1, &wc) > 0)
		count += ibgw_relay_srq_discard(stream->srq, &wc);
	return count;
}

/* After its QP. */
static void ibgw_stream_free(struct ibgw_stream *stream)
{
	cancel_work_sync(&stream->establish);
	ibgw_pace_destroy(&stream->pace);
	ibgw_transport_destroy(&stream->xp);
	ibgw_pool_withdraw(&stream->port->pool, &stream->writes.claim);
	ibgw_pool_withdraw(&stream->port->pool, &stream->reads.claim);
	ibgw_deferred_release(&stream->xp);
	ibgw_staging_destroy(stream->staging);
	ibgw_relay_srq_put(stream->srq);
	/* Its grace period also ends the packets that had found the stream. */
	netif_napi_del(&stream->napi);
	ibgw_free_netdev_dummy(stream->napi_dev);
	ibgw_backlog_purge(stream);
	kvfree(stream->xp.deferred);
	kfree(stream);
}

/* The device has refused the request that was at fault, unless that is among those discarded. */
static bool ibgw_stream_host_knows(const struct ibgw_stream *stream)
{
	return stream->host_failed || (READ_ONCE(stream->faults) && !stream->recv_discards);
}

/* Short of a timeout, the engine fails by a refusal, and that ends the QPs at both its ends. */
static bool ibgw_stream_peer_knows(const struct ibgw_stream *stream)
{
	return stream->xp.state == IB_QPS_ERR && !stream->peer_timed_out;
}

/* After ibgw_drain_step() has returned true. Only now is it certain what was lost. */
enum ibgw_outcome ibgw_stream_finish(struct ibgw_session *session)
{
	struct ibgw_stream *stream = ibgw_stream_of(session);
	enum ibgw_outcome outcome = IBGW_OUTCOME_ORDERLY;
	u32 discards;
	bool failed;

	if (!stream)
		return outcome;
	ibgw_stream_poll_stop(stream);
	ibgw_throttle_stop(stream);
	discards = ibgw_stream_undelivered(stream) + stream->recv_discards +
		   ibgw_stream_return_receives(stream);
	ibgw_to_peer_discard(stream);
	failed = discards || stream->failed ||
		 (stream->started && session->ending == IBGW_ENDS_FAILED);
	RCU_INIT_POINTER(session->stream, NULL);
	if (failed && !ibgw_stream_host_knows(stream)) {
		/* What is left in the backlog could keep its priority paused meanwhile. */
		synchronize_net();
		ibgw_backlog_purge(stream);
		ibgw_abort_after_reset(stream);
	}
	session->ib.unaware = failed && !ibgw_stream_host_knows(stream);
	session->roce.unaware = failed && !ibgw_stream_peer_knows(stream);
	ibgw_queues_close(&stream->queues);
	ibgw_stream_report(stream, discards);
	if (discards)
		outcome = IBGW_OUTCOME_DISCARDED;
	else if (stream->failed)
		outcome = IBGW_OUTCOME_FAILED;
	ibgw_stream_free(stream);
	return outcome;
}
