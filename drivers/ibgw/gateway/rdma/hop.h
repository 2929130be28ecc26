/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The hop that the shortcut makes in Linux's place: a flow's IP route, the next hop's neighbour
 * entry, and the counters of forwarding. All under RCU, with bottom halves off.
 */
#ifndef IBGW_GATEWAY_RDMA_HOP_H
#define IBGW_GATEWAY_RDMA_HOP_H

#include <net/arp.h>
#include <net/ip6_route.h>
#include <net/ndisc.h>
#include <net/route.h>

#include "flow.h"

/* On the stack, for the packets of one list that have the same route. */
struct ibgw_hop {
	struct ibgw_ip_route route;
	struct net_device *in;
	struct net_device *out;
	struct neighbour *neigh;	/* of the last flow, or NULL */
	unsigned int mtu;
	bool ipv4;
};

bool ibgw_hop_suits(struct net_device *uplink);
void ibgw_hop_look_up(struct ibgw_flow *flow, struct sk_buff *skb, struct net_device *in);
bool ibgw_hop_check(struct ibgw_hop *hop);
u32 ibgw_hop_priority(const struct ibgw_hop *hop, u32 priority, u8 traffic_class);
void ibgw_hop_count(const struct ibgw_hop *hop, u8 traffic_class, unsigned int packets,
		    unsigned int bytes);

/* Where the packets with the IP header @ip go next. */
static __always_inline const void *ibgw_hop_address(const struct ibgw_hop *hop, const void *ip)
{
	const struct rtable *ipv4 = (struct rtable *)hop->route.dst;

	if (unlikely(!hop->ipv4))
		return rt6_nexthop((struct rt6_info *)hop->route.dst,
				   ip + offsetof(struct ipv6hdr, daddr));
	return ipv4->rt_gw_family ? &ipv4->rt_gw4 : ip + offsetof(struct iphdr, daddr);
}

static __always_inline bool ibgw_hop_has_neighbour(const struct ibgw_hop *hop, const void *address)
{
	return hop->neigh && (likely(hop->ipv4) ? neigh_key_eq32(hop->neigh, address) :
						  neigh_key_eq128(hop->neigh, address));
}

/* Sets hop->neigh. False if Linux has yet to resolve @address. */
static __always_inline bool ibgw_hop_find_neighbour(struct ibgw_hop *hop, const void *address)
{
	struct neighbour *neigh = likely(hop->ipv4) ?
					  __ipv4_neigh_lookup_noref(hop->out, *(u32 *)address) :
					  __ipv6_neigh_lookup_noref(hop->out, address);
	u8 state = neigh ? READ_ONCE(neigh->nud_state) : NUD_NONE;

	/* An entry that is not confirmed must learn that it is in use, or it is never probed. */
	if (unlikely(!(state & NUD_CONNECTED)) &&
	    (!(state & NUD_VALID) || neigh_event_send(neigh, NULL)))
		neigh = NULL;
	hop->neigh = neigh;
	return neigh;
}

#endif /* IBGW_GATEWAY_RDMA_HOP_H */
