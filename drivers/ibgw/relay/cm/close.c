// SPDX-License-Identifier: GPL-2.0-or-later
/* Closing a session: its stream is drained, and then both sides are disconnected. */
#include "close.h"

#include <linux/delay.h>

#include "establish.h"
#include "link/lib/stats.h"
#include "relay/session/open_queue.h"
#include "relay/session/reject.h"
#include "relay/session/table.h"
#include "relay/stream/drain.h"
#include "relay/stream/stream.h"
#include "roce_side.h"
#include "wire/cm.h"

#define CLOSE_TRIES	5
#define MAX_CLOSE_DELAY	(HZ / 10)	/* the longest between two looks at a draining stream */
/* rdma_cm sends a DREQ 16 times, 4 s and a round trip apart. */
#define DREQ_TIME	(120 * HZ)

static struct ibgw_session_side *ibgw_session_other_side(struct ibgw_session *session,
							 const struct ibgw_session_side *side)
{
	return side == &session->ib ? &session->roce : &session->ib;
}

/*
 * Sends the other side's REJ, or the relay's own. One for a timeout is matched by its sender's
 * GUID.
 */
static void ibgw_session_reject(struct ibgw_session *session, struct ibgw_session_side *side)
{
	const struct ibgw_session_side *other = ibgw_session_other_side(session, side);
	union ibgw_cm_message message = {};
	struct cm_rej_msg *rej = &message.rej;

	if (ibgw_side_received(other, IBGW_MSG_REJ))
		message = other->messages[IBGW_MSG_REJ];
	if (!IBA_GET(CM_REJ_REASON, rej))
		ibgw_cm_reject(&message.mad, session->refusal, session->mtu);
	if (side == session->server && !ibgw_side_received(side, IBGW_MSG_REP))
		IBA_SET(CM_REJ_REASON, rej, IB_CM_REJ_TIMEOUT);
	if (IBA_GET(CM_REJ_REASON, rej) == IB_CM_REJ_TIMEOUT) {
		IBA_SET(CM_REJ_REJECTED_INFO_LENGTH, rej, sizeof(__be64));
		memcpy(message.mad.rej.info, &session->port->device->node_guid, sizeof(__be64));
	}
	ibgw_session_send(session, side, IBGW_MSG_REJ, &message);
}

/* A DREQ would look orderly to it. */
static bool ibgw_side_needs_late_rej(const struct ibgw_session_side *side)
{
	return side->unaware && ibgw_side_is_established(side) &&
	       !ibgw_side_received(side, IBGW_MSG_DREQ) && !ibgw_side_received(side, IBGW_MSG_REJ);
}

static void ibgw_session_send_teardown(struct ibgw_session *session, struct ibgw_session_side *side)
{
	const struct ibgw_session_side *other = ibgw_session_other_side(session, side);
	union ibgw_cm_message message = {};

	if (session->datagram) {
		IBA_SET(CM_SIDR_REP_STATUS, &message.sidr_rep, IB_SIDR_NO_QP);
		if (side == session->client && !side->sent)
			ibgw_session_send(session, side, IBGW_MSG_REP, &message);
	} else if (ibgw_side_received(side, IBGW_MSG_DREQ)) {
		ibgw_session_send(session, side, IBGW_MSG_DREP, &message);
	} else if (ibgw_side_received(side, IBGW_MSG_REJ)) {
		return;
	} else if (side == &session->roce && ibgw_side_needs_late_rej(side)) {
		IBA_SET(CM_REJ_REASON, &message.rej, IB_CM_REJ_STALE_CONN);
		ibgw_session_send(session, side, IBGW_MSG_REJ, &message);
	} else if (ibgw_side_is_established(side)) {
		if (ibgw_side_received(other, IBGW_MSG_DREQ))
			message = other->messages[IBGW_MSG_DREQ];
		ibgw_session_send(session, side, IBGW_MSG_DREQ, &message);
	} else if (side == session->client || side->sent) {
		ibgw_session_reject(session, side);
	}
}

/* Nothing confirms a rejection, so a late one is repeated as often as a DREQ could be. */
static bool ibgw_side_is_disconnected(const struct ibgw_session_side *side)
{
	if (side->sent & BIT(IBGW_MSG_REJ))
		return !ibgw_side_needs_late_rej(side);
	return !(side->sent & BIT(IBGW_MSG_DREQ)) ||
	       ibgw_side_received(side, IBGW_MSG_DREP) ||
	       ibgw_side_received(side, IBGW_MSG_DREQ);
}

static void ibgw_session_wait_disconnected(struct ibgw_session *session)
{
	int tries = CLOSE_TRIES;

	while (!wait_event_idle_timeout(session->wait,
					ibgw_side_is_disconnected(&session->ib) &&
					ibgw_side_is_disconnected(&session->roce),
					IBGW_CM_RESEND_TIME) &&
	       --tries && !ibgw_relay_port_stopping(session->port))
		if (!ibgw_side_is_disconnected(&session->roce))
			ibgw_roce_side_resend(session);
}

/*
 * A host that does not know of its discards gets neither a DREQ nor a DREP, which would look
 * orderly. Its own DREQ times out, as it would if it had been connected to the dead peer itself.
 */
static void ibgw_session_disconnect(struct ibgw_session *session)
{
	enum ibgw_outcome outcome = ibgw_stream_finish(session);
	struct ibgw_relay *relay = session->port->relay;
	struct ibgw_session_side *ib = &session->ib;

	session->silent = outcome == IBGW_OUTCOME_DISCARDED && ib->unaware &&
			  (ibgw_side_received(ib, IBGW_MSG_DREQ) || ibgw_side_is_established(ib));
	if (session->ending == IBGW_ENDS_REFUSED)
		ibgw_count(relay->gw->stats, IBGW_RELAY_REFUSALS);
	else if (session->ending == IBGW_ENDS_FAILED || outcome != IBGW_OUTCOME_ORDERLY)
		ibgw_count(relay->gw->stats, IBGW_RELAY_FAILURES);
	if (atomic_dec_and_test(&relay->undrained))
		wake_up(&relay->drained);

	if (ibgw_side_needs_late_rej(ib)) {
		ibgw_late_rej_send(session->cm_id, session->port->port_num, &session->path);
		msleep(IBGW_REJECT_LEAD_MS);
	}
	if (!session->silent)
		ibgw_session_send_teardown(session, ib);
	ibgw_session_send_teardown(session, &session->roce);
	ibgw_session_wait_disconnected(session);
	session->free_time = jiffies + DREQ_TIME;
	session->disconnected = true;
}

void ibgw_session_close_work(struct work_struct *work)
{
	struct ibgw_session *session = container_of(work, struct ibgw_session, close.work);
	struct ibgw_relay_port *port = session->port;

	/* Whoever made it has queued the opening by now. */
	ibgw_sessions_barrier();
	ibgw_open_queue_leave(session);
	cancel_work_sync(&session->open);
	ibgw_session_cancel_rtu_wait(session);
	if (!session->disconnected && ibgw_drain_step(session))
		ibgw_session_disconnect(session);
	if (!session->disconnected ||
	    (session->silent && time_before(jiffies, session->free_time) &&
	     !ibgw_relay_port_stopping(port))) {
		session->close_delay = min_t(unsigned long, session->close_delay + 1,
					     MAX_CLOSE_DELAY);
		queue_delayed_work(ibgw_close_wq, &session->close, session->close_delay);
		return;
	}
	if (session->cm_id && !session->silent)
		ib_destroy_cm_id(session->cm_id);

	ibgw_sessions_remove(session);
}
