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

/* Where Linux would forward a flow's packets; see hop.h. */
struct ibgw_ip_route {
	struct dst_entry *dst;		/* NULL if they go through the stack */
	u32 cookie;
};

/* What a packet reads comes first, up to the entry's short key, so that it spans few lines. */
struct ibgw_flow {
	/* Any CPU may change this group. The pointers are NULL until a packet needs them. */
	struct ibgw_flow_stats __rcu *stats;
	struct dst_entry __rcu *dst;	/* held */
	atomic64_t correction;		/* see ibgw_flow_correction() */
	u32 cookie;
	u32 next_touch;			/* in jiffies; see ibgw_flow_touch() */

	/* Set before the flow is added, so that CPUs share it without writing. */
	u8 priority;
	u8 traffic_class;		/* but zero in a flow from the netdev */
	u8 origin;			/* enum ibgw_flow_origin */
	bool trusts_pcp;
	u32 tx_hash;			/* toward RoCE; see link/lib/tx_queue.h */
	struct ibgw_partition *part;
	struct ibgw_peer *peer;
	struct ibgw_switch_route route;
	u32 batch_limit;		/* toward RoCE, in bytes */
	u16 mtu;			/* the largest payload */
	struct ethhdr eth;		/* at the netdev */
	struct ibgw_template template;
	struct ibgw_flow_entry entry;

	spinlock_t route_lock;		/* lets one CPU at a time set `dst`, `cookie` and this: */
	unsigned long next_lookup;	/* of a route, after one has failed */

	u32 touch_period;		/* it never changes */

	/* The rest is what the template was made from, for revalidation. */
	u8 sl;
	bool datagram;
	u16 pkey;			/* on InfiniBand */
	u32 qpn;
	struct in6_addr host_address;
};

void ibgw_flow_set_ip_route(struct ibgw_flow *flow, struct ibgw_ip_route route);
u32 ibgw_flow_change_shape(struct ibgw_flow *flow, u32 shape);
void ibgw_flow_touch(struct ibgw_flow *flow);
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
	struct ibgw_flow_entry *entry = ibgw_flow_cache_find(&gw->flow_cache, key);

	return entry ? container_of(entry, struct ibgw_flow, entry) : NULL;
}

static __always_inline bool ibgw_flow_has_key(const struct ibgw_flow *flow,
					      const struct ibgw_flow_key *key)
{
	if (likely(key->count == IBGW_SHORT_KEY_WORDS))
		return ibgw_flow_entry_has_key(&flow->entry, key, IBGW_SHORT_KEY_WORDS);
	return ibgw_flow_entry_has_key(&flow->entry, key, IBGW_LONG_KEY_WORDS);
}

static __always_inline bool ibgw_flow_touch_is_due(const struct ibgw_flow *flow)
{
	return time_after32(jiffies, READ_ONCE(flow->next_touch));
}

static inline bool ibgw_flow_may_look_up_route(const struct ibgw_flow *flow)
{
	return time_after_eq(jiffies, READ_ONCE(flow->next_lookup));
}

/* Good until the end of the RCU section, since Linux frees routes after a grace period. */
static __always_inline struct ibgw_ip_route ibgw_flow_ip_route(const struct ibgw_flow *flow)
{
	/* Pairs with ibgw_flow_set_ip_route(): a new cookie never comes with an old route. */
	u32 cookie = smp_load_acquire(&flow->cookie);

	return (struct ibgw_ip_route) { rcu_dereference(flow->dst), cookie };
}

static __always_inline bool ibgw_flow_has_ip_route(const struct ibgw_flow *flow,
						   const struct ibgw_ip_route *route)
{
	struct ibgw_ip_route own = ibgw_flow_ip_route(flow);

	return own.dst == route->dst && (own.cookie == route->cookie || !own.dst);
}

/* For the ICRC of @pkt, before it is stamped. The flow keeps the part for its last shape. */
static __always_inline __le32 ibgw_flow_correction(struct ibgw_flow *flow,
						   const struct ibgw_packet *pkt)
{
	u64 last = atomic64_read(&flow->correction);
	u32 shape = ibgw_packet_shape(pkt);
	u32 part = likely(last >> 32 == shape) ? last : ibgw_flow_change_shape(flow, shape);

	return cpu_to_le32(part ^ ibgw_id_correction(pkt));
}

/* Of its IP and UDP headers. */
static __always_inline unsigned int ibgw_flow_roce_len(const struct ibgw_flow *flow)
{
	return flow->template.ipv6 ? IBGW_ROCE_IPV6_LEN : IBGW_ROCE_IPV4_LEN;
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
		      !ibgw_ipoib_may_pass_for_ip(flow->part, pkt));
}

#endif /* IBGW_GATEWAY_RDMA_FLOW_H */
