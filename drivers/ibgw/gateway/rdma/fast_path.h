/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The packets of cached flows, which skip the switch's tables and the gateway's. */
#ifndef IBGW_GATEWAY_RDMA_FAST_PATH_H
#define IBGW_GATEWAY_RDMA_FAST_PATH_H

#include "flow.h"
#include "gateway/io/rewrite.h"
#include "switch/queue.h"

bool ibgw_fast_path_to_roce(struct ibgw_extport *extport, struct sk_buff *skb,
			    struct ibgw_packet *pkt);
bool ibgw_fast_path_from_netdev(struct ibgw_gateway *gw, struct sk_buff *skb,
				const struct ethhdr *eth, struct ibgw_packet *pkt);

/* Afterwards @pkt is a view of @skb, which starts at its IP header. */
static __always_inline bool ibgw_fast_path_parse(struct sk_buff *skb, struct ibgw_packet *pkt)
{
	return likely(pskb_may_pull(skb, min_t(unsigned int, skb->len, IBGW_PARSE_LEN)) &&
		      !ibgw_parse_roce(pkt, skb->data, skb->len));
}

static __always_inline void ibgw_fast_path_count(struct ibgw_gateway *gw, struct ibgw_flow *flow,
						 const struct ibgw_packet *pkt, bool to_ib)
{
	struct ibgw_flow_stats *stats = rcu_dereference(flow->stats);
	unsigned int events;

	if (unlikely(!stats || READ_ONCE(stats->removed))) {
		if (stats || ibgw_gateway_has_telemetry(gw))
			ibgw_flow_count_detached(flow, pkt);
		return;
	}
	events = ibgw_flow_stats_count(stats, pkt, flow->priority);
	if (unlikely(events))
		ibgw_flow_stats_events(gw, stats, flow->route.port->number, to_ib, events);
}

/* Translates and sends a packet that @flow accepts. */
static __always_inline void ibgw_fast_path_to_ib(struct ibgw_gateway *gw, struct ibgw_flow *flow,
						 struct sk_buff *skb, struct ibgw_packet *pkt)
{
	struct ibgw_egress egress __uninitialized;
	enum ibgw_drop drop;

	if (unlikely(jiffies - READ_ONCE(flow->peer->heard) > IBGW_USE_PRECISION ||
		     jiffies - READ_ONCE(flow->peer->used) > IBGW_USE_PRECISION))
		ibgw_peer_used(flow->peer, flow->eth.h_source);
	__vlan_hwaccel_clear_tag(skb);
	drop = ibgw_rewrite_cow_to_ib(gw, skb, pkt, false) ?:
	       ibgw_rewrite_finish(gw, skb, pkt, ibgw_stamp_ib(&flow->template, pkt), true);
	if (unlikely(drop)) {
		ibgw_fabric_drop(&gw->fabric, skb, drop);
		return;
	}
	ibgw_count(gw->stats, IBGW_FLOW_CACHE_HITS);
	ibgw_fast_path_count(gw, flow, pkt, true);
	ibgw_egress_init(&egress);
	ibgw_switch_route_send(&flow->route, &gw->fabric, skb, &egress);
	ibgw_egress_flush(&egress);
}

#endif /* IBGW_GATEWAY_RDMA_FAST_PATH_H */
