// SPDX-License-Identifier: GPL-2.0-or-later
/* Creating sessions, passing their CM messages, and closing them. */
#include <linux/delay.h>

#include "drain.h"
#include "ib_side.h"
#include "linger.h"
#include "link/stats.h"
#include "open.h"
#include "reject.h"
#include "roce_side.h"
#include "session.h"
#include "stream.h"
#include "wire/cm.h"
#include "wire/headers.h"

/* Apart from QP0, QP1, multicast's, and the first few, which devices keep for themselves. */
#define QPNS		XA_LIMIT(0x100, IBGW_QPN_MULTICAST - 1)
#define RESEND_TIME	HZ
#define OPEN_TRIES	30
#define CLOSE_TRIES	5
#define MAX_CLOSE_DELAY	(HZ / 10)	/* the longest between two looks at a draining stream */
#define STOP_TIME	(2 * HZ)	/* for receivers, when the relay port cannot wait */
/* rdma_cm sends a DREQ 16 times, 4 s and a round trip apart. */
#define DREQ_TIME	(120 * HZ)

/* Sessions sleep in it while they open and close. */
struct workqueue_struct *ibgw_session_wq;

/* From any context. Only the first call's reason counts. */
void ibgw_session_end(struct ibgw_session *session, enum ibgw_ending ending)
{
	if (!cmpxchg(&session->ending, IBGW_NOT_ENDING, ending))
		queue_delayed_work(ibgw_session_wq, &session->close, 0);
	wake_up(&session->wait);
}

/* Not in a hard interrupt. Returns false if the side has received this type before. */
bool ibgw_session_receive(struct ibgw_session *session, struct ibgw_session_side *side,
			  enum ibgw_cm_type type, const union ibgw_cm_message *message)
{
	bool fresh;

	spin_lock_bh(&session->lock);
	fresh = !(side->received & BIT(type));
	if (fresh && message)
		side->messages[type] = *message;
	/* Pairs with ibgw_side_received(). */
	smp_store_release(&side->received, side->received | BIT(type));
	spin_unlock_bh(&session->lock);

	if (type == IBGW_MSG_REJ || type == IBGW_MSG_DREQ)
		ibgw_session_end(session, IBGW_ENDS_NORMALLY);
	wake_up(&session->wait);
	return fresh;
}

int ibgw_session_send(struct ibgw_session *session, struct ibgw_session_side *side,
		      enum ibgw_cm_type type, union ibgw_cm_message *message)
{
	int err = side->send(session, type, message);

	if (!err)
		WRITE_ONCE(side->sent, side->sent | BIT(type));
	return err;
}

/* While opening. ib_cm repeats its own messages. */
bool ibgw_session_wait_for(struct ibgw_session *session, struct ibgw_session_side *side,
			   enum ibgw_cm_type type)
{
	int tries = OPEN_TRIES;

	while (!wait_event_idle_timeout(session->wait,
					ibgw_side_received(side, type) ||
					READ_ONCE(session->ending),
					RESEND_TIME) && --tries)
		if (side == &session->roce)
			ibgw_roce_side_resend(session);
	return ibgw_side_received(side, type);
}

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
					RESEND_TIME) &&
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

static void ibgw_session_close_work(struct work_struct *work)
{
	struct ibgw_session *session = container_of(work, struct ibgw_session, close.work);
	struct ibgw_relay_port *port = session->port;

	/* Whoever made it has queued the opening by now. */
	xa_lock_bh(&port->sessions);
	xa_unlock_bh(&port->sessions);
	cancel_work_sync(&session->open);
	if (!session->disconnected && ibgw_drain_step(session))
		ibgw_session_disconnect(session);
	if (!session->disconnected ||
	    (session->silent && time_before(jiffies, session->free_time) &&
	     !ibgw_relay_port_stopping(port))) {
		session->close_delay = min_t(unsigned long, session->close_delay + 1,
					     MAX_CLOSE_DELAY);
		queue_delayed_work(ibgw_session_wq, &session->close, session->close_delay);
		return;
	}
	if (session->cm_id && !session->silent)
		ib_destroy_cm_id(session->cm_id);

	/* Under the lock, since the relay port may be freed as soon as that is released. */
	xa_lock_bh(&port->sessions);
	__xa_erase(&port->sessions, session->qpn);
	hash_del_rcu(&session->by_requester);
	if (session->silent)
		ibgw_linger_add(session);
	else
		kfree_rcu(session, rcu);
	WRITE_ONCE(port->session_count, port->session_count - 1);
	wake_up(&port->changed);
	xa_unlock_bh(&port->sessions);
}

static void ibgw_session_init(struct ibgw_session *session, const union ibgw_cm_message *request)
{
	session->datagram = ibgw_cm_attribute(&request->mad) == IBGW_CM_SIDR_REQ;
	session->refusal = IB_CM_REJ_NO_RESOURCES;
	session->ib.send = ibgw_ib_side_send;
	session->roce.send = ibgw_roce_side_send;
	session->client = session->cm_id ? &session->ib : &session->roce;
	session->server = ibgw_session_other_side(session, session->client);
	session->client->messages[IBGW_MSG_REQ] = *request;
	session->client->received = BIT(IBGW_MSG_REQ);
	INIT_WORK(&session->open, ibgw_session_open_work);
	INIT_DELAYED_WORK(&session->close, ibgw_session_close_work);
	init_waitqueue_head(&session->wait);
	spin_lock_init(&session->lock);
}

static u32 ibgw_session_hash(const struct ibgw_relay_port *port,
			     const struct ibgw_relay_addrs *addrs, __be32 id)
{
	return ibgw_relay_port_hash(port, &addrs->peer, (__force u32)id);
}

/* Finds the session of a peer's REQ by the peer's own communication ID. */
struct ibgw_session *ibgw_session_by_requester(struct ibgw_relay_port *port,
					       const struct ibgw_relay_addrs *addrs, __be32 id)
{
	u32 hash = ibgw_session_hash(port, addrs, id);
	struct ibgw_session *session;

	lockdep_assert(rcu_read_lock_any_held());
	hash_for_each_possible_rcu(port->requesters, session, by_requester, hash)
		if (ibgw_session_is_between(session, addrs) &&
		    session->roce.messages[IBGW_MSG_REQ].mad.ids.sender == id)
			return session;
	return NULL;
}

/* A host's request comes with @cm_id, which the session takes, and @gid. NULL without room. */
struct ibgw_session *ibgw_session_create(struct ibgw_relay_port *port,
					 const struct ibgw_relay_addrs *addrs,
					 const union ibgw_cm_message *request,
					 struct ib_cm_id *cm_id, const union ib_gid *gid)
{
	struct ibgw_session *session = kzalloc(sizeof(*session), GFP_ATOMIC | __GFP_NOWARN);
	bool added;

	if (!session)
		goto refuse;
	session->port = port;
	session->addrs = *addrs;
	session->cm_id = cm_id;
	if (gid)
		session->req_gid = *gid;
	ibgw_session_init(session, request);

	xa_lock_bh(&port->sessions);
	added = !ibgw_relay_port_stopping(port) && !atomic_read(&port->relay->closers) &&
		port->session_count < port->relay->settings.max_connections &&
		__xa_alloc_cyclic(&port->sessions, &session->qpn, session, QPNS, &port->next_qpn,
				  GFP_ATOMIC | __GFP_NOWARN) >= 0;
	if (added) {
		WRITE_ONCE(port->session_count, port->session_count + 1);
		atomic_inc(&port->relay->undrained);
		if (cm_id) {
			cm_id->context = session;
			cm_id->cm_handler = ibgw_ib_side_cm_handler;
		} else {
			hash_add_rcu(port->requesters, &session->by_requester,
				     ibgw_session_hash(port, addrs, request->mad.ids.sender));
		}
		queue_work(ibgw_session_wq, &session->open);
	}
	xa_unlock_bh(&port->sessions);
	if (added)
		return session;
	kfree(session);
refuse:
	ibgw_count(port->gw->stats, IBGW_RELAY_REFUSALS);
	return NULL;
}

bool ibgw_sessions_need_peers(struct ibgw_relay_port *port)
{
	struct ibgw_session *session;
	unsigned long qpn;

	rcu_read_lock();
	xa_for_each(&port->sessions, qpn, session)
		if (ibgw_drain_needs_peer(session))
			break;
	rcu_read_unlock();
	return session;
}

void ibgw_sessions_end(struct ibgw_relay_port *port, enum ibgw_ending ending)
{
	struct ibgw_session *session;
	unsigned long qpn;

	xa_lock_bh(&port->sessions);
	xa_for_each(&port->sessions, qpn, session)
		ibgw_session_end(session, ending);
	xa_unlock_bh(&port->sessions);
}

/* Discards are logged too, since the gateway and its counters may be about to go. */
void ibgw_sessions_stop(struct ibgw_relay_port *port, enum ibgw_ending ending)
{
	unsigned int discards;

	might_sleep();
	if (port->stopping)
		return;
	atomic_set(&port->discards, 0);
	port->stop_time = jiffies + STOP_TIME;
	/* Pairs with ibgw_relay_port_stopping(). */
	smp_store_release(&port->stopping, true);
	ibgw_sessions_end(port, ending);
	wait_event_idle(port->changed, !READ_ONCE(port->session_count));
	/* The last one has released the lock, and so the relay port. */
	xa_lock_bh(&port->sessions);
	xa_unlock_bh(&port->sessions);

	discards = atomic_read(&port->discards);
	if (discards)
		netdev_warn(port->gw->dev, "the relay has stopped, and discarded %u messages\n",
			    discards);
}

int ibgw_session_module_init(void)
{
	ibgw_session_wq = alloc_workqueue("ibgw_relay", WQ_UNBOUND, WQ_MAX_ACTIVE);
	return ibgw_session_wq ? 0 : -ENOMEM;
}

/* After every device has been removed. */
void ibgw_session_module_exit(void)
{
	ibgw_linger_exit();
	destroy_workqueue(ibgw_session_wq);
}
