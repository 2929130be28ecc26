// SPDX-License-Identifier: GPL-2.0-or-later
/* A session's life, and its end. */
#include <linux/delay.h>

#include "session.h"

/* Apart from QP0, QP1, multicast's, and the first few, which devices keep for themselves. */
#define QPNS		XA_LIMIT(0x100, IBGW_QPN_MULTICAST - 1)
#define REPEAT_TIME	HZ
#define OPEN_TRIES	30
#define CLOSE_TRIES	5
#define CLOSE_PAUSE	(HZ / 10)	/* the longest between two looks at a draining stream */
#define STOP_TIME	(2 * HZ)	/* for receivers, when the dock cannot wait */
/* rdma_cm sends a DREQ 16 times, 4 s and a round trip apart. */
#define DREQ_TIME	(120 * HZ)

void ibgw_session_end(struct ibgw_session *session, enum ibgw_ending ending)
{
	if (!cmpxchg(&session->ending, IBGW_NOT_ENDING, ending))
		queue_delayed_work(ibgw_relay_queue, &session->close, 0);
	wake_up(&session->wait);
}

/* Returns false for a word that the leg has heard before. */
bool ibgw_session_hear(struct ibgw_session *session, struct ibgw_leg *leg, enum ibgw_word word,
		       const union ibgw_cm_message *message)
{
	bool fresh;

	spin_lock_bh(&session->lock);
	fresh = !(leg->heard & BIT(word));
	if (fresh && message)
		leg->messages[word] = *message;
	/* Pairs with ibgw_leg_heard(). */
	smp_store_release(&leg->heard, leg->heard | BIT(word));
	spin_unlock_bh(&session->lock);

	if (word == IBGW_WORD_REJECT || word == IBGW_WORD_DISCONNECT)
		ibgw_session_end(session, IBGW_ENDS_WELL);
	wake_up(&session->wait);
	return fresh;
}

int ibgw_session_say(struct ibgw_session *session, struct ibgw_leg *leg, enum ibgw_word word,
		     union ibgw_cm_message *message)
{
	int err = leg->say(session, word, message);

	if (!err)
		WRITE_ONCE(leg->said, leg->said | BIT(word));
	return err;
}

/* While opening. ib_cm repeats its own messages. */
bool ibgw_session_await(struct ibgw_session *session, struct ibgw_leg *leg, enum ibgw_word word)
{
	int tries = OPEN_TRIES;

	while (!wait_event_idle_timeout(session->wait,
					ibgw_leg_heard(leg, word) || READ_ONCE(session->ending),
					REPEAT_TIME) && --tries)
		if (leg == &session->roce)
			ibgw_roce_leg_repeat(session);
	return ibgw_leg_heard(leg, word);
}

static struct ibgw_leg *other_leg(struct ibgw_session *session, const struct ibgw_leg *leg)
{
	return leg == &session->ib ? &session->roce : &session->ib;
}

/* The other leg's, or the relay's own. One for a timeout is matched by its sender's GUID. */
static void reject(struct ibgw_session *session, struct ibgw_leg *leg)
{
	const struct ibgw_leg *other = other_leg(session, leg);
	union ibgw_cm_message message = {};
	struct cm_rej_msg *rej = &message.rej;

	if (ibgw_leg_heard(other, IBGW_WORD_REJECT))
		message = other->messages[IBGW_WORD_REJECT];
	if (!IBA_GET(CM_REJ_REASON, rej))
		ibgw_cm_reject(&message.mad, session->refusal, session->mtu);
	if (leg == session->server && !ibgw_leg_heard(leg, IBGW_WORD_REPLY))
		IBA_SET(CM_REJ_REASON, rej, IB_CM_REJ_TIMEOUT);
	if (IBA_GET(CM_REJ_REASON, rej) == IB_CM_REJ_TIMEOUT) {
		IBA_SET(CM_REJ_REJECTED_INFO_LENGTH, rej, sizeof(__be64));
		memcpy(message.mad.rej.info, &session->dock->device->node_guid, sizeof(__be64));
	}
	ibgw_session_say(session, leg, IBGW_WORD_REJECT, &message);
}

/* A DREQ would look orderly to it. */
static bool needs_late_rejection(const struct ibgw_leg *leg)
{
	return leg->unaware && ibgw_leg_is_established(leg) &&
	       !ibgw_leg_heard(leg, IBGW_WORD_DISCONNECT) && !ibgw_leg_heard(leg, IBGW_WORD_REJECT);
}

static void say_farewell(struct ibgw_session *session, struct ibgw_leg *leg)
{
	const struct ibgw_leg *other = other_leg(session, leg);
	union ibgw_cm_message message = {};

	if (session->datagram) {
		IBA_SET(CM_SIDR_REP_STATUS, &message.sidr_rep, IB_SIDR_NO_QP);
		if (leg == session->client && !leg->said)
			ibgw_session_say(session, leg, IBGW_WORD_REPLY, &message);
	} else if (ibgw_leg_heard(leg, IBGW_WORD_DISCONNECT)) {
		ibgw_session_say(session, leg, IBGW_WORD_DISCONNECTED, &message);
	} else if (ibgw_leg_heard(leg, IBGW_WORD_REJECT)) {
		return;
	} else if (leg == &session->roce && needs_late_rejection(leg)) {
		IBA_SET(CM_REJ_REASON, &message.rej, IB_CM_REJ_STALE_CONN);
		ibgw_session_say(session, leg, IBGW_WORD_REJECT, &message);
	} else if (ibgw_leg_is_established(leg)) {
		if (ibgw_leg_heard(other, IBGW_WORD_DISCONNECT))
			message = other->messages[IBGW_WORD_DISCONNECT];
		ibgw_session_say(session, leg, IBGW_WORD_DISCONNECT, &message);
	} else if (leg == session->client || leg->said) {
		reject(session, leg);
	}
}

/* Nothing confirms a rejection, so a late one is repeated as often as a DREQ could be. */
static bool is_parted(const struct ibgw_leg *leg)
{
	if (leg->said & BIT(IBGW_WORD_REJECT))
		return !needs_late_rejection(leg);
	return !(leg->said & BIT(IBGW_WORD_DISCONNECT)) ||
	       ibgw_leg_heard(leg, IBGW_WORD_DISCONNECTED) ||
	       ibgw_leg_heard(leg, IBGW_WORD_DISCONNECT);
}

static void await_parting(struct ibgw_session *session)
{
	int tries = CLOSE_TRIES;

	while (!wait_event_idle_timeout(session->wait,
					is_parted(&session->ib) && is_parted(&session->roce),
					REPEAT_TIME) &&
	       --tries && !ibgw_dock_stopping(session->dock))
		if (!is_parted(&session->roce))
			ibgw_roce_leg_repeat(session);
}

/*
 * A host that does not know of its discards gets neither a DREQ nor a DREP, which would look
 * orderly. Its own DREQ times out, as it would if it had been connected to the dead peer itself.
 */
static void part(struct ibgw_session *session)
{
	enum ibgw_outcome outcome = ibgw_stream_finish(session);
	struct ibgw_relay *relay = session->dock->relay;
	struct ibgw_leg *ib = &session->ib;

	session->silent = outcome == IBGW_OUTCOME_DISCARDED && ib->unaware &&
			  (ibgw_leg_heard(ib, IBGW_WORD_DISCONNECT) || ibgw_leg_is_established(ib));
	if (session->ending == IBGW_ENDS_REFUSED)
		ibgw_count(relay->gw->stats, IBGW_RELAY_REFUSALS);
	else if (session->ending == IBGW_ENDS_FAILED || outcome != IBGW_OUTCOME_ORDERLY)
		ibgw_count(relay->gw->stats, IBGW_RELAY_FAILURES);
	if (atomic_dec_and_test(&relay->undrained))
		wake_up(&relay->drained);

	if (needs_late_rejection(ib)) {
		ibgw_reject_late(session->cm_id, session->dock->port, &session->path);
		msleep(IBGW_REJECT_LEAD_MS);
	}
	if (!session->silent)
		say_farewell(session, ib);
	say_farewell(session, &session->roce);
	await_parting(session);
	session->free_time = jiffies + DREQ_TIME;
	session->parted = true;
}

static void close(struct work_struct *work)
{
	struct ibgw_session *session = container_of(work, struct ibgw_session, close.work);
	struct ibgw_dock *dock = session->dock;

	/* Whoever made it has queued the opening by now. */
	xa_lock_bh(&dock->sessions);
	xa_unlock_bh(&dock->sessions);
	cancel_work_sync(&session->open);
	if (!session->parted && ibgw_stream_drain(session))
		part(session);
	if (!session->parted || (session->silent && time_before(jiffies, session->free_time) &&
				 !ibgw_dock_stopping(dock))) {
		session->close_pause = min_t(unsigned long, session->close_pause + 1, CLOSE_PAUSE);
		queue_delayed_work(ibgw_relay_queue, &session->close, session->close_pause);
		return;
	}
	if (session->cm_id && !session->silent)
		ib_destroy_cm_id(session->cm_id);

	/* Under the lock, since the dock may go as soon as that is free. */
	xa_lock_bh(&dock->sessions);
	__xa_erase(&dock->sessions, session->qpn);
	hlist_del_init_rcu(&session->by_requester);
	if (session->silent)
		ibgw_orphan_adopt(session);
	else
		kfree_rcu(session, rcu);
	WRITE_ONCE(dock->session_count, dock->session_count - 1);
	wake_up(&dock->changed);
	xa_unlock_bh(&dock->sessions);
}

static void init(struct ibgw_session *session, const union ibgw_cm_message *request)
{
	session->datagram = ibgw_cm_attribute(&request->mad) == IBGW_CM_SIDR_REQ;
	session->refusal = IB_CM_REJ_NO_RESOURCES;
	session->ib.say = ibgw_ib_leg_say;
	session->roce.say = ibgw_roce_leg_say;
	session->client = session->cm_id ? &session->ib : &session->roce;
	session->server = other_leg(session, session->client);
	session->client->messages[IBGW_WORD_REQUEST] = *request;
	session->client->heard = BIT(IBGW_WORD_REQUEST);
	INIT_WORK(&session->open, ibgw_session_open);
	INIT_DELAYED_WORK(&session->close, close);
	init_waitqueue_head(&session->wait);
	spin_lock_init(&session->lock);
}

static struct hlist_head *requester_bucket(struct ibgw_dock *dock, const struct ibgw_ends *ends,
					   __be32 id)
{
	return &dock->requesters[ibgw_dock_hash(dock, &ends->peer, (__force u32)id)];
}

struct ibgw_session *ibgw_session_by_requester(struct ibgw_dock *dock, const struct ibgw_ends *ends,
					       __be32 id)
{
	struct ibgw_session *session;

	hlist_for_each_entry_rcu(session, requester_bucket(dock, ends, id), by_requester)
		if (ibgw_session_is_between(session, ends) &&
		    session->roce.messages[IBGW_WORD_REQUEST].mad.ids.sender == id)
			return session;
	return NULL;
}

/* A host's request comes with @cm_id, which the session takes, and @gid. NULL without room. */
struct ibgw_session *ibgw_session_create(struct ibgw_dock *dock, const struct ibgw_ends *ends,
					 const union ibgw_cm_message *request,
					 struct ib_cm_id *cm_id, const union ib_gid *gid)
{
	struct ibgw_session *session = kzalloc(sizeof(*session), GFP_ATOMIC | __GFP_NOWARN);
	bool added;

	if (!session)
		goto refuse;
	session->dock = dock;
	session->ends = *ends;
	session->cm_id = cm_id;
	if (gid)
		session->claimed_gid = *gid;
	init(session, request);

	xa_lock_bh(&dock->sessions);
	added = !ibgw_dock_stopping(dock) && !atomic_read(&dock->relay->closers) &&
		dock->session_count < dock->relay->settings.max_connections &&
		__xa_alloc_cyclic(&dock->sessions, &session->qpn, session, QPNS, &dock->next_qpn,
				  GFP_ATOMIC | __GFP_NOWARN) >= 0;
	if (added) {
		WRITE_ONCE(dock->session_count, dock->session_count + 1);
		atomic_inc(&dock->relay->undrained);
		if (cm_id) {
			cm_id->context = session;
			cm_id->cm_handler = ibgw_ib_leg_event;
		} else {
			hlist_add_head_rcu(&session->by_requester,
					   requester_bucket(dock, ends, request->mad.ids.sender));
		}
		queue_work(ibgw_relay_queue, &session->open);
	}
	xa_unlock_bh(&dock->sessions);
	if (added)
		return session;
	kfree(session);
refuse:
	ibgw_count(dock->gw->stats, IBGW_RELAY_REFUSALS);
	return NULL;
}

bool ibgw_sessions_need_peers(struct ibgw_dock *dock)
{
	struct ibgw_session *session;
	unsigned long qpn;

	rcu_read_lock();
	xa_for_each(&dock->sessions, qpn, session)
		if (ibgw_stream_needs_peer(session))
			break;
	rcu_read_unlock();
	return session;
}

void ibgw_sessions_end(struct ibgw_dock *dock, enum ibgw_ending ending)
{
	struct ibgw_session *session;
	unsigned long qpn;

	xa_lock_bh(&dock->sessions);
	xa_for_each(&dock->sessions, qpn, session)
		ibgw_session_end(session, ending);
	xa_unlock_bh(&dock->sessions);
}

/* Discards are logged too, since the gateway and its counters may be about to go. */
void ibgw_sessions_stop(struct ibgw_dock *dock, enum ibgw_ending ending)
{
	unsigned int discards;

	if (dock->stopping)
		return;
	atomic_set(&dock->discards, 0);
	dock->stop_time = jiffies + STOP_TIME;
	/* Pairs with ibgw_dock_stopping(). */
	smp_store_release(&dock->stopping, true);
	ibgw_sessions_end(dock, ending);
	wait_event_idle(dock->changed, !READ_ONCE(dock->session_count));
	/* The last one has let go of the dock. */
	xa_lock_bh(&dock->sessions);
	xa_unlock_bh(&dock->sessions);

	discards = atomic_read(&dock->discards);
	if (discards)
		netdev_warn(dock->gw->dev, "the relay has stopped, and discarded %u messages\n",
			    discards);
}
