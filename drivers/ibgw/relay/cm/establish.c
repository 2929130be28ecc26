// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The last step in opening a connection: the client's RTU goes to the server, and the stream
 * starts. No worker sleeps for the RTU, since one dead client may owe thousands. Nor is this work
 * queued among the openings, which may sleep for longer than a connected client retries.
 */
#include "establish.h"

#include "link/lib/stats.h"
#include "relay/stream/stream.h"
#include "roce_side.h"

/*
 * The device may already have acknowledged a message. A client that disconnects was ready, though
 * its RTU may be lost, and a relay that is being removed does not wait for it.
 */
static bool ibgw_session_client_is_ready(const struct ibgw_session *session)
{
	return ibgw_side_received(session->client, IBGW_MSG_RTU) ||
	       (READ_ONCE(session->ending) == IBGW_ENDS_NORMALLY &&
		!ibgw_side_received(&session->ib, IBGW_MSG_REJ) &&
		!ibgw_side_received(&session->roce, IBGW_MSG_REJ));
}

/*
 * Data waits until the server has been told that the client is ready. The QP to a server on
 * InfiniBand is connected only then, since nothing would return the receives that it took.
 */
static void ibgw_session_establish(struct ibgw_session *session)
{
	union ibgw_cm_message message = {};

	if (!ibgw_session_client_is_ready(session)) {
		session->refusal = IB_CM_REJ_TIMEOUT;
		ibgw_session_end(session, IBGW_ENDS_REFUSED);
		return;
	}
	if (ibgw_side_received(session->client, IBGW_MSG_RTU))
		message = session->client->messages[IBGW_MSG_RTU];
	if ((session->server == &session->ib && ibgw_stream_connect(session)) ||
	    ibgw_session_send(session, session->server, IBGW_MSG_RTU, &message)) {
		ibgw_session_end(session, IBGW_ENDS_REFUSED);
		return;
	}
	ibgw_count(session->port->gw->stats, IBGW_RELAY_CONNECTIONS);
	ibgw_stream_start(session);
}

/* True for one caller, which must then establish it. No RTU queues the work afterwards. */
static bool ibgw_session_end_rtu_wait(struct ibgw_session *session)
{
	bool awaited;

	spin_lock_bh(&session->lock);
	awaited = session->awaits_rtu;
	WRITE_ONCE(session->awaits_rtu, false);
	spin_unlock_bh(&session->lock);
	return awaited;
}

/* ib_cm repeats its own REP. */
void ibgw_session_establish_work(struct work_struct *work)
{
	struct ibgw_session *session = container_of(work, struct ibgw_session, establish.work);

	if (READ_ONCE(session->awaits_rtu) && !ibgw_side_received(session->client, IBGW_MSG_RTU) &&
	    --session->rtu_tries) {
		if (session->client == &session->roce)
			ibgw_roce_side_resend(session);
		queue_delayed_work(system_dfl_wq, &session->establish, IBGW_CM_RESEND_TIME);
	} else if (ibgw_session_end_rtu_wait(session)) {
		ibgw_session_establish(session);
	}
}

/* Once the client has been sent the REP. */
void ibgw_session_await_rtu(struct ibgw_session *session)
{
	session->rtu_tries = IBGW_CM_OPEN_TRIES;

	spin_lock_bh(&session->lock);
	WRITE_ONCE(session->awaits_rtu, true);
	queue_delayed_work(system_dfl_wq, &session->establish,
			   session->client->received & BIT(IBGW_MSG_RTU) ? 0 : IBGW_CM_RESEND_TIME);
	spin_unlock_bh(&session->lock);
}

/* For a session that ends, after its opening work. It is established if its client was ready. */
void ibgw_session_cancel_rtu_wait(struct ibgw_session *session)
{
	bool awaited = ibgw_session_end_rtu_wait(session);

	cancel_delayed_work_sync(&session->establish);
	if (awaited)
		ibgw_session_establish(session);
}
