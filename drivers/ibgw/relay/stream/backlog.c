// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The packets from a peer that its stream has not yet taken. A request for which there is no room
 * is held, since an RNR NAK would have the peer send all behind it again. What waits counts as its
 * priority's depth toward InfiniBand, and so draws CNPs and then pauses.
 *
 * A pause stops other connections too. So a request is held only for a short time, and after that
 * the peer gets RNR NAKs.
 */
#include "backlog.h"

#include <linux/random.h>
#include <net/dsfield.h>
#include <net/inet_ecn.h>

#include "gateway/lib/verdict.h"
#include "link/lib/skb.h"
#include "qos/pfc_tx.h"
#include "relay/core/ethernet.h"
#include "relay/core/sibling.h"
#include "wire/opcode.h"

/* A NIC's poll delivers so many before the stream's can run, and that is no congestion. */
#define BURST			NAPI_POLL_WEIGHT
/* Bytes, for one stream and for a priority, unless the priority's buffer is larger. */
#define STREAM_LIMIT		SZ_4M
#define PRIORITY_LIMIT		SZ_16M
#define HOLD_TIME		(HZ / 2)
/* Behind a message, for which the host's program may have no receive. */
#define MESSAGE_HOLD_TIME	(HZ / 10)
/* Or for the time of so many jobs, if a busy link makes that longer. */
#define MESSAGE_HOLD_JOBS	4
#define RNR_TIME		(2 * HZ)

struct backlog_cb {
	unsigned long arrived;
	u32 charge;		/* to the depth, or zero */
	bool marked;
};

static struct backlog_cb *ibgw_backlog_cb(struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct backlog_cb) > sizeof(skb->cb));
	return (struct backlog_cb *)skb->cb;
}

void ibgw_backlog_init(struct ibgw_backlog *backlog)
{
	skb_queue_head_init(&backlog->arrived);
	__skb_queue_head_init(&backlog->held);
}

static enum ibgw_drop ibgw_backlog_charge(struct ibgw_stream *stream, struct sk_buff *skb)
{
	struct ibgw_qos *qos = ibgw_sibling_qos(stream->port);
	const struct ibgw_queueing *queueing = &ibgw_qos_profile(qos)->queueing;
	const struct ibgw_thresholds *limits = &queueing->limits[skb->priority];
	struct ibgw_stats __percpu *stats = qos->fabric->stats;
	struct backlog_cb *cb = ibgw_backlog_cb(skb);
	u32 cost = ibgw_queue_cost(skb->len);
	u32 depth = ibgw_siblings_backlog(qos, skb->priority) + cost;

	if (depth > limits->size &&
	    (depth > PRIORITY_LIMIT || atomic_read(&stream->backlog.bytes) > STREAM_LIMIT)) {
		ibgw_count_priority(stats, skb->priority, IBGW_PRIO_DROPS, 1);
		return queueing->lossless & BIT(skb->priority) ? IBGW_DROP_HEADROOM_FULL :
								 IBGW_DROP_BUFFER_FULL;
	}
	cb->charge = cost;
	cb->marked = ibgw_should_mark(limits, depth, get_random_u16());
	atomic_add(cost, &stream->backlog.bytes);
	atomic_add(cost, &stream->port->backlog[skb->priority]);
	ibgw_count_peak(stats, skb->priority, IBGW_PRIO_PEAK_TO_IB, depth);
	ibgw_pfc_tx_backlogged(qos, skb->priority, depth);
	return IBGW_PASS;
}

static void ibgw_backlog_finish(struct ibgw_stream *stream, struct sk_buff *skb,
				enum ibgw_drop drop)
{
	u32 charge = ibgw_backlog_cb(skb)->charge;

	if (unlikely(charge)) {
		atomic_sub(charge, &stream->backlog.bytes);
		atomic_sub(charge, &stream->port->backlog[skb->priority]);
		/* Pairs with the test_and_set_bit() that asks for a pause. */
		smp_mb__after_atomic();
		ibgw_pfc_tx_backlog_shrank(ibgw_sibling_qos(stream->port), skb->priority);
	}
	if (ibgw_verdict_consume(drop, skb))
		ibgw_skb_drop(stream->port->gw->stats, skb, drop);
}

static bool ibgw_backlog_is_request(const struct ibgw_packet *pkt)
{
	return !(pkt->flags & (IBGW_OP_RESPONSE | IBGW_OP_CNP));
}

/* On any CPU. Data shows that a peer is ready, though its RTU may be lost. */
enum ibgw_drop ibgw_backlog_add(struct ibgw_session *session, struct sk_buff *skb)
{
	struct ibgw_stream *stream = rcu_dereference(session->stream);
	struct ibgw_backlog *backlog;
	enum ibgw_drop drop;

	lockdep_assert_in_softirq();
	if (unlikely(!stream))
		return IBGW_DROP_UNKNOWN_QP;
	backlog = &stream->backlog;
	*ibgw_backlog_cb(skb) = (struct backlog_cb) { jiffies };
	if (unlikely(skb_queue_len_lockless(&backlog->arrived) >= BURST)) {
		/* A server that does not wait for the RTU could keep its priority paused. */
		drop = !READ_ONCE(stream->started) && session->server == &session->roce ?
			IBGW_DROP_QP_STATE : ibgw_backlog_charge(stream, skb);
		if (drop)
			return drop;
	}
	if (unlikely(!READ_ONCE(stream->started)) &&
	    READ_ONCE(session->roce.sent) & BIT(IBGW_MSG_REP))
		ibgw_session_receive(session, &session->roce, IBGW_MSG_RTU, NULL);
	spin_lock(&backlog->arrived.lock);
	__skb_queue_tail(&backlog->arrived, skb);
	spin_unlock(&backlog->arrived.lock);
	napi_schedule(&stream->napi);
	return IBGW_PASS;
}

static bool ibgw_backlog_has_ce(const struct ibgw_packet *pkt)
{
	return INET_ECN_is_ce(ibgw_ip_is_v4(pkt->head) ? ipv4_get_dsfield((void *)pkt->head) :
							 ipv6_get_dsfield((void *)pkt->head));
}

static void ibgw_backlog_send_cnp(struct ibgw_stream *stream)
{
	const struct ibgw_dcqcn_params *params = ibgw_stream_dcqcn(stream);
	struct ibgw_relay_addrs addrs = stream->session->addrs;
	struct ibgw_packet pkt;
	struct sk_buff *skb;

	if (!params->rate || !ibgw_pace_cnp_is_due(&stream->pace, params, ktime_get_ns()))
		return;
	skb = ibgw_skb_alloc_cnp(&pkt, IBGW_ROCE_CNP, stream->xp.remote_qpn);
	if (!skb) {
		ibgw_count_drop(stream->xp.stats, IBGW_DROP_NO_MEMORY);
		return;
	}
	addrs.priority = stream->profile->cnp_priority;
	ibgw_count(stream->xp.stats, IBGW_CNPS_TO_ROCE);
	ibgw_relay_send_roce(stream->port, &addrs, skb, &pkt, 0);
}

void ibgw_backlog_job_started(struct ibgw_stream *stream)
{
	const struct ibgw_deferred *jobs = stream->xp.deferred;

	if (jobs->end_running - jobs->first_running == 1)
		stream->backlog.host_moved_at = jiffies;
}

void ibgw_backlog_job_done(struct ibgw_stream *stream)
{
	struct ibgw_backlog *backlog = &stream->backlog;
	unsigned long now = jiffies;

	backlog->job_time = max(now - backlog->host_moved_at, backlog->job_time * 3 / 4);
	backlog->host_moved_at = now;
}

static unsigned long ibgw_backlog_deadline(struct ibgw_stream *stream, struct sk_buff *skb)
{
	const struct ibgw_job *oldest = ibgw_deferred_job_at(stream->xp.deferred, 0);
	bool behind_message = oldest && oldest->wqe.opcode != IB_WR_RDMA_WRITE &&
			      !ibgw_wqe_needs_response(&oldest->wqe) && !stream->writes.claim.count;
	unsigned long arrived = ibgw_backlog_cb(skb)->arrived;
	unsigned long moved = stream->backlog.host_moved_at;
	unsigned long hold = max_t(unsigned long, MESSAGE_HOLD_TIME,
				   MESSAGE_HOLD_JOBS * stream->backlog.job_time);

	if (!behind_message)
		return arrived + HOLD_TIME;
	/* A host that takes messages has receives, and is only slow. */
	if (time_in_range(moved, arrived, jiffies))
		hold += moved - arrived;
	return arrived + min_t(unsigned long, hold, HOLD_TIME);
}

/* A request that waits for its staging or its data needs packets that a pause would stop too. */
static bool ibgw_backlog_could_block_itself(struct ibgw_stream *stream, u8 priority)
{
	const struct ibgw_queueing *queueing = &stream->profile->queueing;
	const struct ibgw_deferred *jobs = stream->xp.deferred;

	return stream->staging && jobs->first_running == jobs->end_running &&
	       stream->profile->has_uplinks && queueing->lossless & BIT(priority) &&
	       ibgw_siblings_backlog(ibgw_sibling_qos(stream->port), priority) >
			queueing->limits[priority].xon;
}

/* Once a request has been held in vain, none is for a while, nor before the host has moved on. */
static bool ibgw_backlog_may_hold(struct ibgw_stream *stream, struct sk_buff *skb)
{
	struct ibgw_backlog *backlog = &stream->backlog;
	u32 finished = stream->xp.deferred->first_running;

	if (backlog->sends_rnr && time_after(jiffies, backlog->rnr_since + RNR_TIME) &&
	    finished != backlog->finished_jobs)
		backlog->sends_rnr = false;
	if (!backlog->sends_rnr && (time_after(jiffies, ibgw_backlog_deadline(stream, skb)) ||
				    ibgw_backlog_could_block_itself(stream, skb->priority))) {
		backlog->sends_rnr = true;
		backlog->rnr_since = jiffies;
		backlog->finished_jobs = finished;
	}
	return !backlog->sends_rnr;
}

/* False if it is a request that has to be held. Otherwise @skb is gone. */
static bool ibgw_backlog_offer(struct ibgw_stream *stream, struct sk_buff *skb,
			       const struct ibgw_packet *pkt)
{
	struct ibgw_transport *xp = &stream->xp;
	enum ibgw_drop drop = ibgw_deferred_input(xp, pkt);

	if (unlikely(drop == IBGW_DROP_NO_RECEIVE)) {
		if (ibgw_backlog_may_hold(stream, skb)) {
			ibgw_transport_wake_at(xp, ibgw_backlog_deadline(stream, skb) + 1);
			return false;
		}
		xp->deferred->owner_retries = false;
		drop = ibgw_deferred_input(xp, pkt);
		xp->deferred->owner_retries = true;
	}
	ibgw_backlog_finish(stream, skb, drop);
	return true;
}

static void ibgw_backlog_handle(struct ibgw_stream *stream, struct sk_buff *skb)
{
	struct backlog_cb *cb = ibgw_backlog_cb(skb);
	struct sk_buff_head *held = &stream->backlog.held;
	struct ibgw_packet pkt;
	enum ibgw_drop drop;
	bool congested;

	ibgw_parse_roce(&pkt, skb->data, skb->len);
	if (unlikely(pkt.flags & IBGW_OP_CNP)) {
		drop = ibgw_stream_cut_rate(stream) ? IBGW_PASS : IBGW_DROP_UNSUPPORTED;
		ibgw_backlog_finish(stream, skb, drop);
		return;
	}
	congested = cb->marked || ibgw_backlog_has_ce(&pkt);
	if ((ibgw_backlog_is_request(&pkt) && !skb_queue_empty(held)) ||
	    !ibgw_backlog_offer(stream, skb, &pkt)) {
		drop = cb->charge ? IBGW_PASS : ibgw_backlog_charge(stream, skb);
		congested |= cb->marked || drop;
		if (drop)
			ibgw_backlog_finish(stream, skb, drop);
		else
			__skb_queue_tail(held, skb);
	}
	if (unlikely(congested) && ibgw_packet_is_flow(&pkt))
		ibgw_backlog_send_cnp(stream);
}

static bool ibgw_backlog_retry_held(struct ibgw_stream *stream, int budget)
{
	struct sk_buff_head *held = &stream->backlog.held;
	struct ibgw_packet pkt;
	struct sk_buff *skb;

	for (; budget && (skb = __skb_dequeue(held)); budget--) {
		ibgw_parse_roce(&pkt, skb->data, skb->len);
		if (!ibgw_backlog_offer(stream, skb, &pkt)) {
			__skb_queue_head(held, skb);
			break;
		}
	}
	return !budget;
}

/* Responses pass the held requests, which may depend on them. True if a budget was used up. */
bool ibgw_backlog_poll(struct ibgw_stream *stream, int budget)
{
	struct ibgw_backlog *backlog = &stream->backlog;
	bool more = !skb_queue_empty(&backlog->held) && ibgw_backlog_retry_held(stream, budget);
	struct sk_buff *skb;

	for (; budget && !skb_queue_empty_lockless(&backlog->arrived); budget--) {
		spin_lock(&backlog->arrived.lock);
		skb = __skb_dequeue(&backlog->arrived);
		spin_unlock(&backlog->arrived.lock);
		ibgw_backlog_handle(stream, skb);
	}
	/* After an RNR NAK the claim keeps its place, for the peer's next try. */
	if (unlikely(stream->writes.claim.count) && stream->xp.responder.failing)
		ibgw_pool_withdraw(&stream->port->pool, &stream->writes.claim);
	return more || !budget;
}

/* Once no packet can find the stream. */
void ibgw_backlog_purge(struct ibgw_stream *stream)
{
	struct ibgw_backlog *backlog = &stream->backlog;
	struct sk_buff *skb;

	ibgw_packets_begin();
	while ((skb = __skb_dequeue(&backlog->held) ?: __skb_dequeue(&backlog->arrived)))
		ibgw_backlog_finish(stream, skb, IBGW_PASS);
	ibgw_packets_end();
}
