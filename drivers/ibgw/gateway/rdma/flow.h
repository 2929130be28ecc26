/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A cached flow: what the slow path made of one packet, for the fast path to do to all that have
 * the same headers. The fast path decides nothing, and leaves a packet that differs in any way.
 *
 * A flow holds a reference to all that it points at, apart from the switch's ports, which last as
 * long as the gateway. So a flow that outlived a change would be wrong, but never unsafe.
 * Everything here runs under RCU, with bottom halves off.
 */
#ifndef IBGW_GATEWAY_RDMA_FLOW_H
#define IBGW_GATEWAY_RDMA_FLOW_H

#include <net/inet_ecn.h>

#include "flow_key.h"
#include "gateway/ipoib/ipoib.h"
#include "switch/route.h"
#include "wire/template.h"

#define IBGW_DSCP_SHIFT 2

/* Where Linux would forward a flow's packets; see shortcut.h. It never changes. */
struct ibgw_ip_route {
	struct dst_entry *dst;		/* held; NULL if they go through the stack */
	struct in6_addr next_hop;
	u32 cookie;
	u32 mtu;
	struct rcu_head rcu;
};

struct ibgw_flow {
	struct ibgw_flow_entry entry;
	struct ibgw_peer *peer;
	/* Any CPU may exchange these two. Each is NULL until a packet needs it. */
	struct ibgw_flow_stats __rcu *stats;
	struct ibgw_ip_route __rcu *ip_route;

	/* Set before the flow is added, so that CPUs share it without writing. */
	struct ibgw_switch_route route;
	struct ibgw_template template;
	struct ethhdr eth;		/* at the netdev */
	u16 mtu;			/* the largest payload */
	u32 batch_limit;		/* toward RoCE, in bytes */
	u32 tx_hash;			/* toward RoCE; see link/tx_queue.h */
	u8 priority;

	/* The rest is what the template was made from, for revalidation. */
	u8 origin;			/* enum ibgw_flow_origin */
	u8 sl;
	u8 dscp;
	bool trusts_pcp;
	bool datagram;
	u16 pkey;			/* on InfiniBand */
	u32 qpn;
	struct in6_addr host_address;
};

void ibgw_flow_set_ip_route(struct ibgw_flow *flow, struct ibgw_ip_route *route);
void ibgw_flow_count_detached(struct ibgw_flow *flow, const struct ibgw_packet *pkt);
extern const struct ibgw_flow_cache_ops ibgw_flow_ops;
void ibgw_flow_add_to_roce(struct ibgw_peer *peer, const struct sk_buff *skb,
			   const struct ibgw_packet *pkt, const struct ibgw_roce_path *path,
			   const struct ethhdr *eth);
void ibgw_flow_add_to_ib(struct ibgw_peer *peer, const struct ibgw_host *host,
			 const struct sk_buff *skb, const struct ibgw_packet *pkt,
			 const struct ibgw_ib_path *path, const struct ethhdr *eth);
struct ibgw_flow *ibgw_flow_for_shortcut(struct ibgw_flow *model,
					 const struct ibgw_flow_key *key,
					 const struct ibgw_packet *pkt);

static __always_inline struct ibgw_flow *
ibgw_flow_find(struct ibgw_gateway *gw, const struct ibgw_flow_key *key)
{
	BUILD_BUG_ON(offsetof(struct ibgw_flow, entry));
	return (struct ibgw_flow *)ibgw_flow_cache_find(&gw->flow_cache, key);
}

/* @host is NULL for multicast. */
static inline unsigned int ibgw_flow_mtu_to_ib(const struct ibgw_peer *peer,
					       const struct ibgw_host *host)
{
	return ibgw_mtu_bytes(min_t(u8, ibgw_peer_mtu(peer), host ? host->mtu : IB_MTU_4096));
}

/* Checks what may differ between the RoCEv2 packets that have one key. */
static __always_inline bool ibgw_flow_accepts(const struct ibgw_flow *flow,
					      const struct ibgw_packet *pkt)
{
	return likely(pkt->payload_len <= flow->mtu &&
		      !INET_ECN_is_ce(ibgw_ip_traffic_class(pkt)) &&
		      !ibgw_ipoib_may_pass_for_ip(flow->peer->part, pkt));
}

#endif /* IBGW_GATEWAY_RDMA_FLOW_H */
