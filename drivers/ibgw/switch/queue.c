// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The external ports' egress queues, one for each VL. A packet from another link waits at its
 * ingress port for room, and keeps its credits. One from Ethernet cannot wait, so its priority has
 * a buffer and a limit.
 */
#include "queue.h"

#include <linux/hash.h>

#include "extport.h"
#include "internal.h"
#include "link/send.h"
#include "route.h"

void ibgw_waiters_wake(struct ibgw_fabric *fabric, struct ibgw_waiters *waiters)
{
	unsigned long ports = xchg(&waiters->ports, 0);
	struct ibgw_extport *extport;
	unsigned int number;

	lockdep_assert_in_softirq();
	if (!ports)
		return;
	number = __ffs(ports & (~1UL << READ_ONCE(waiters->first)) ?: ports);
	WRITE_ONCE(waiters->first, number);
	for (; ports; number = (number + 1) % (IBGW_HCA_PORT + 1)) {
		extport = __test_and_clear_bit(number, &ports) ? ibgw_extport_at(fabric, number) :
								 NULL;
		if (extport)
			ibgw_link_offer_again(&extport->link);
	}
}

/**
 * ibgw_fabric_set_backpressure() - Stop or resume a priority's packets for virtual CAs
 * @fabric: the fabric
 * @priority: the priority
 * @on: true to stop. Calls nest, so each needs a later one with false.
 *
 * Stopped packets stay in the links' receive queues and keep their credits.
 *
 * Context: Under RCU, with bottom halves off.
 */
void ibgw_fabric_set_backpressure(struct ibgw_fabric *fabric, u8 priority, bool on)
{
	lockdep_assert_in_softirq();
	if (!atomic_add_return(on ? 1 : -1, &fabric->backpressure[priority]))
		ibgw_waiters_wake(fabric, &fabric->backpressure_waiters[priority]);
}

static bool ibgw_vcas_have_room(struct ibgw_extport *from, u8 priority)
{
	struct ibgw_fabric *fabric = from->fabric;

	if (likely(!atomic_read(&fabric->backpressure[priority])))
		return true;
	/* For ibgw_link_offer_again(), after the xchg() in ibgw_waiters_wake(). */
	smp_mb__before_atomic();
	if (!test_and_set_bit(from->port->number, &fabric->backpressure_waiters[priority].ports))
		ibgw_count_priority(fabric->stats, priority, IBGW_PRIO_CREDIT_HOLDS, 1);
	/* Pairs with the atomic that ends the backpressure. */
	smp_mb__after_atomic();
	return !atomic_read(&fabric->backpressure[priority]);
}

/* Toward @port, for a packet that entered the root by the port with the number @in. */
u8 ibgw_extport_vl(const struct ibgw_port *port, u8 in, u8 sl)
{
	return ibgw_port_vl(port, ibgw_node_sl_map(port->node, in, port->number), sl);
}

/* No port overtakes those that wait, or the busiest would take all the room that comes free. */
static bool ibgw_port_has_room(struct ibgw_extport *from, struct ibgw_port *port,
			       const struct ibgw_thresholds *limits, const struct sk_buff *skb)
{
	struct ibgw_link *link = rcu_dereference(port->link);
	struct ibgw_waiters *waiters;
	u8 vl;

	if (!link)
		return !rcu_access_pointer(port->peer) || ibgw_vcas_have_room(from, skb->priority);
	vl = ibgw_extport_vl(port, from->port->number, ibgw_lrh_sl(ibgw_skb_lrh(skb)));
	if (vl == IBGW_VL15 || port == from->port)
		return true;
	waiters = &ibgw_extport_of(link)->waiters[vl];
	/* Without PFC the buffer ends at xoff, and packets from Ethernet need some of it. */
	if (likely(!READ_ONCE(waiters->ports) &&
		   ibgw_link_depth(link, vl) + ibgw_queue_cost(skb->len) <
			(limits->xon + limits->xoff) / 2))
		return true;

	/* As in ibgw_vcas_have_room(). */
	smp_mb__before_atomic();
	set_bit(from->port->number, &waiters->ports);
	if (!ibgw_link_await_room(link, vl, limits->xon, limits->xon))
		return false;
	ibgw_waiters_wake(from->fabric, waiters);
	return true;
}

/* Gives a data packet its priority. After a false answer, the link is certain to offer it again. */
bool ibgw_extport_may_forward(struct ibgw_extport *extport, struct sk_buff *skb)
{
	const struct ibgw_queueing *queueing = rcu_dereference(extport->fabric->queueing);
	u16 dlid = be16_to_cpu(ibgw_skb_lrh(skb)->dlid);
	struct ibgw_node *root = extport->port->node;
	struct ibgw_port *port = dlid ? ibgw_lft_lookup(root, dlid) : NULL;
	const struct ibgw_thresholds *limits;
	u64 ports;

	lockdep_assert_in_softirq();
	skb->priority = queueing->priority_of_sl[ibgw_lrh_sl(ibgw_skb_lrh(skb))];
	limits = &queueing->limits[skb->priority];
	if (likely(port))
		return ibgw_port_has_room(extport, port, limits, skb);
	if (!ibgw_lid_is_multicast(dlid))
		return dlid || ibgw_vcas_have_room(extport, skb->priority);

	for (ports = ibgw_mft_lookup(root, dlid); ports; ports &= ports - 1)
		if (!ibgw_port_has_room(extport, &root->ports[__ffs64(ports)], limits, skb))
			return false;
	return true;
}

static inline enum ibgw_drop ibgw_queue_admit(struct ibgw_extport *extport,
					      const struct ibgw_queueing *queueing, u8 vl,
					      u8 priority, u32 depth)
{
	const struct ibgw_thresholds *limits = &queueing->limits[priority];

	if (likely(depth < min_t(u32, IBGW_CONGESTED, limits->xoff)))
		return IBGW_PASS;
	extport->fabric->ops->congested(extport, vl, priority, depth);
	if (depth <= limits->size)
		return IBGW_PASS;
	ibgw_count_priority(extport->fabric->stats, priority, IBGW_PRIO_DROPS, 1);
	return queueing->lossless & BIT(priority) ? IBGW_DROP_HEADROOM_FULL : IBGW_DROP_BUFFER_FULL;
}

/* The ICRC covers neither the VL nor FECN. */
static enum ibgw_drop ibgw_queue_rewrite_headers(struct sk_buff *skb, u8 vl, bool mark)
{
	struct ibgw_lrh *lrh;

	if (skb_cow_head(skb, 0))
		return IBGW_DROP_NO_MEMORY;
	lrh = ibgw_skb_lrh(skb);
	lrh->vl_version = FIELD_PREP(IBGW_LRH_VL, vl);
	if (mark)
		ibgw_lrh_bth(lrh)->qpn |= cpu_to_be32(IBGW_BTH_FECN);
	return IBGW_PASS;
}

/* Marks need only be unrelated to flows, and get_random_u16() costs as much as a rewrite. */
static inline u16 ibgw_queue_random(const struct ibgw_channel *channel, u8 vl)
{
	u64 mixed = (ibgw_channel_position(channel, vl) + channel->index) * GOLDEN_RATIO_64;

	return hash_64(mixed ^ mixed >> 32, 16);
}

/* Admits a data packet to its egress queue, and marks it with FECN if the queue is deep. */
static __always_inline enum ibgw_drop
ibgw_queue_admit_and_mark(struct ibgw_extport *extport, const struct ibgw_queueing *queueing, u8 vl,
			  bool from_ethernet, struct sk_buff *skb)
{
	u32 depth = ibgw_link_depth(&extport->link, vl) + ibgw_queue_cost(skb->len);
	u8 priority = skb->priority % IBGW_PRIORITIES;
	const struct ibgw_thresholds *limits = &queueing->limits[priority];
	struct ibgw_stats __percpu *stats = extport->link.stats;
	enum ibgw_drop drop;
	bool mark;

	drop = from_ethernet ? ibgw_queue_admit(extport, queueing, vl, priority, depth) : IBGW_PASS;
	if (unlikely(drop))
		return drop;

	mark = unlikely(depth > limits->ecn_min) &&
	       ibgw_should_mark(limits, depth,
				ibgw_queue_random(ibgw_link_channel_of(&extport->link, skb), vl));
	if (mark || unlikely(vl != ibgw_lrh_vl(ibgw_skb_lrh(skb)))) {
		drop = ibgw_queue_rewrite_headers(skb, vl, mark);
		if (drop)
			return drop;
		ibgw_count_priority(stats, priority, IBGW_PRIO_FECN_MARKS, mark);
	}
	ibgw_count_peak(stats, priority, IBGW_PRIO_PEAK_TO_IB, depth);
	ibgw_extport_count(extport, skb, true);
	return IBGW_PASS;
}

/* For a data packet. Takes it if it passes. */
enum ibgw_drop ibgw_extport_send(const struct ibgw_fwd_ctx *ctx, u8 in,
				 struct ibgw_extport *extport, struct sk_buff *skb)
{
	const struct ibgw_queueing *queueing = rcu_dereference(ctx->fabric->queueing);
	u8 vl = ibgw_extport_vl(extport->port, in, ibgw_lrh_sl(ibgw_skb_lrh(skb)));
	enum ibgw_drop drop;

	if (unlikely(vl == IBGW_VL15))
		return IBGW_DROP_SL_UNMAPPED;
	drop = ibgw_queue_admit_and_mark(extport, queueing, vl, ctx->from_ethernet, skb);
	if (unlikely(drop))
		return drop;
	ibgw_port_count_xmit(extport->port, skb);
	ibgw_link_send(&extport->link, skb, queueing->largest_size + IBGW_LANE_LIMIT);
	return IBGW_PASS;
}

static void ibgw_egress_queue(const struct ibgw_egress *egress, struct ibgw_link *link,
			      const struct ibgw_queueing *queueing, struct sk_buff *skb)
{
	enum ibgw_drop drop = IBGW_DROP_PORT_INACTIVE;

	if (likely(link))
		drop = ibgw_queue_admit_and_mark(ibgw_extport_of(link), queueing, egress->vl, true,
						 skb);
	if (unlikely(drop)) {
		ibgw_port_count_drop(egress->port, drop);
		ibgw_fabric_drop(egress->fabric, skb, drop);
		return;
	}
	ibgw_traffic_count(egress->traffic, true, 1, skb->len);
	ibgw_link_send(link, skb, queueing->largest_size + IBGW_LANE_LIMIT);
}

/* A packet that does not wait is alone in its queue, which only extreme thresholds object to. */
static void ibgw_egress_send_now(struct ibgw_egress *egress, struct ibgw_link *link,
				 const struct ibgw_thresholds *limits)
{
	u32 depth = ibgw_queue_cost(skb_peek(&egress->packets)->len);
	u32 bytes, count = skb_queue_len(&egress->packets);
	struct ibgw_stats __percpu *stats = link->stats;

	if (unlikely(min(limits->ecn_min, limits->xoff) <= IBGW_MAX_PACKET))
		return;
	bytes = ibgw_link_send_now(link, egress->vl, &egress->packets);
	count -= skb_queue_len(&egress->packets);
	ibgw_count_peak(stats, egress->priority, IBGW_PRIO_PEAK_TO_IB, depth);
	ibgw_count_port(stats, egress->port->number, true, IBGW_PORT_PACKETS, count);
	ibgw_count_port(stats, egress->port->number, true, IBGW_PORT_BYTES, bytes);
	ibgw_traffic_count(egress->traffic, true, count, bytes);
}

/* For ibgw_egress_flush(). */
void ibgw_egress_send(struct ibgw_egress *egress)
{
	const struct ibgw_queueing *queueing = rcu_dereference(egress->fabric->queueing);
	struct ibgw_link *link = rcu_dereference(egress->port->link);
	struct ibgw_stats __percpu *stats = egress->fabric->stats;
	struct sk_buff *skb;

	lockdep_assert_in_softirq();
	ibgw_count_priority(stats, egress->priority, IBGW_PRIO_TO_IB_BYTES, egress->bytes);
	ibgw_count_priority(stats, egress->priority, IBGW_PRIO_TO_IB_PACKETS,
			    skb_queue_len(&egress->packets));
	if (likely(link))
		ibgw_egress_send_now(egress, link, &queueing->limits[egress->priority]);
	while ((skb = __skb_dequeue(&egress->packets)))
		ibgw_egress_queue(egress, link, queueing, skb);
}
