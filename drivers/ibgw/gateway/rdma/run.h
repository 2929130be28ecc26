/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A run: the packets of one flow that follow each other in a list. They share one lookup, and are
 * counted together. It lives on the stack, under RCU with bottom halves off.
 */
#ifndef IBGW_GATEWAY_RDMA_RUN_H
#define IBGW_GATEWAY_RDMA_RUN_H

#include "flow.h"
#include "gateway/io/rewrite.h"
#include "switch/queue.h"
#include "wire/parse.h"

struct ibgw_tally {
	unsigned int packets;
	unsigned int transport;		/* bytes, from the BTH to the ICRC's end */
	unsigned int payload;
};

struct ibgw_run {
	struct ibgw_flow *flow;		/* NULL between runs */
	struct ibgw_flow_stats *stats;
	struct ibgw_tally tally;
};

static __always_inline unsigned int ibgw_tally_bytes(const struct ibgw_tally *tally,
						     unsigned int header_len)
{
	return tally->transport + tally->packets * header_len;
}

/* What all packets of cached flows count toward, whichever way they go on. */
static __always_inline void ibgw_tally_count(const struct ibgw_tally *tally,
					     struct ibgw_gateway *gw, bool to_ib)
{
	struct ibgw_stats __percpu *stats = gw->stats;

	ibgw_count_packets(stats, IBGW_FLOW_CACHE_HITS, tally->packets);
	ibgw_count_packets(stats, to_ib ? IBGW_TO_IB_PACKETS : IBGW_TO_ROCE_PACKETS,
			   tally->packets);
	ibgw_count_packets(stats, to_ib ? IBGW_TO_IB_BYTES : IBGW_TO_ROCE_BYTES, tally->payload);
}

static __always_inline bool ibgw_run_has_key(const struct ibgw_run *run,
					     const struct ibgw_flow_key *key)
{
	return run->flow && ibgw_flow_has_key(run->flow, key);
}

static __always_inline void ibgw_run_start(struct ibgw_run *run, struct ibgw_flow *flow)
{
	struct ibgw_flow_stats *stats = rcu_dereference(flow->stats);

	if (unlikely(ibgw_flow_touch_is_due(flow)))
		ibgw_flow_touch(flow);
	run->flow = flow;
	run->stats = likely(stats && !READ_ONCE(stats->removed)) ? stats : NULL;
	run->tally = (struct ibgw_tally) {};
}

static __always_inline void ibgw_run_add(struct ibgw_run *run, struct ibgw_gateway *gw,
					 const struct ibgw_packet *pkt, bool to_ib)
{
	struct ibgw_flow *flow = run->flow;
	unsigned int events;

	run->tally.packets++;
	run->tally.transport += pkt->len - ibgw_network_len(pkt);
	run->tally.payload += pkt->payload_len;
	if (unlikely(!run->stats)) {
		/* A copy, so that the packet's view can stay in registers. */
		struct ibgw_packet copy = *pkt;

		if (rcu_access_pointer(flow->stats) || ibgw_gateway_has_telemetry(gw))
			ibgw_flow_count_detached(flow, &copy);
		return;
	}
	events = ibgw_flow_stats_watch(run->stats, pkt);
	if (unlikely(events))
		ibgw_flow_stats_events(gw, run->stats, flow->route.port->number, to_ib, events);
}

/* Counts what is the flow's own, and adds the run to @total for the rest. */
static __always_inline void ibgw_run_end(struct ibgw_run *run, struct ibgw_tally *total, bool to_ib)
{
	const struct ibgw_tally *tally = &run->tally;
	const struct ibgw_flow *flow = run->flow;

	if (!flow)
		return;
	if (likely(run->stats))
		ibgw_flow_stats_add_packets(run->stats, tally->packets, tally->payload,
					    flow->priority);
	ibgw_switch_route_count_inside(&flow->route, !to_ib, tally->packets,
				       ibgw_tally_bytes(tally, sizeof(struct ibgw_lrh)));
	total->packets += tally->packets;
	total->transport += tally->transport;
	total->payload += tally->payload;
	run->flow = NULL;
}

/* Makes contiguous what a parser reads. */
static __always_inline bool ibgw_run_pull(struct sk_buff *skb)
{
	return likely(skb_headlen(skb) >= IBGW_PARSE_LEN) ||
	       pskb_may_pull(skb, min_t(unsigned int, skb->len, IBGW_PARSE_LEN));
}

/* Translates and takes a packet that the flow accepts. It has its priority, and is scrubbed. */
static __always_inline void ibgw_run_to_ib(struct ibgw_run *run, struct ibgw_gateway *gw,
					   struct sk_buff *skb, struct ibgw_packet *pkt,
					   struct ibgw_egress *egress)
{
	struct ibgw_flow *flow = run->flow;
	__le32 correction = ibgw_flow_correction(flow, pkt);
	enum ibgw_drop drop = ibgw_rewrite_cow_to_ib(gw, skb, pkt, false);

	if (likely(!drop)) {
		ibgw_stamp_ib_headers(&flow->template, pkt);
		drop = ibgw_rewrite_apply(skb, pkt, correction);
	}
	if (unlikely(drop)) {
		ibgw_fabric_drop(&gw->fabric, skb, drop);
		return;
	}
	ibgw_run_add(run, gw, pkt, true);
	ibgw_switch_route_send(&flow->route, &gw->fabric, skb, egress);
}

#endif /* IBGW_GATEWAY_RDMA_RUN_H */
