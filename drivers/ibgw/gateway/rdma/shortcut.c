// SPDX-License-Identifier: GPL-2.0-or-later
#include "shortcut.h"

#include <linux/if_vlan.h>
#include <net/arp.h>
#include <net/dst_metadata.h>
#include <net/inet_dscp.h>
#include <net/ip6_route.h>
#include <net/ndisc.h>
#include <net/route.h>
#include <net/sch_generic.h>
#include <net/xfrm.h>

#include "fast_path.h"
#include "flow.h"
#include "flow_key.h"
#include "gateway/io/deliver.h"
#include "gateway/lib/ip.h"
#include "gateway/state/gateway.h"
#include "gateway/state/partition.h"
#include "link/skb.h"
#include "link/stats.h"
#include "link/timing.h"
#include "qos/netdev.h"

/* False if Linux would do more than forward the packet, which has its route. */
static bool ibgw_shortcut_take_route(struct ibgw_ip_route *route, const struct sk_buff *skb)
{
	struct dst_entry *dst = skb_valid_dst(skb) ? skb_dst(skb) : NULL;
	const struct rt6_info *ipv6 = (struct rt6_info *)dst;
	const struct rtable *ipv4 = (struct rtable *)dst;

	if (!dst || dst->error || dst->lwtstate || dst_xfrm(dst))
		return false;
	if (ibgw_ip_is_v4(ip_hdr(skb))) {
		if (dst->ops->family != AF_INET || ipv4->rt_type != RTN_UNICAST ||
		    ipv4->rt_gw_family == AF_INET6)
			return false;
		ipv6_addr_set_v4mapped(rt_nexthop(ipv4, ip_hdr(skb)->daddr), &route->next_hop);
	} else {
		if (dst->ops->family != AF_INET6 ||
		    ipv6->rt6i_flags & (RTF_LOCAL | RTF_ANYCAST | RTF_REJECT) ||
		    ibgw_ip_is_link_local(&ipv6_hdr(skb)->saddr))
			return false;
		route->next_hop = *rt6_nexthop(ipv6, &ipv6_hdr(skb)->daddr);
		route->cookie = rt6_get_cookie(ipv6);
	}
	route->mtu = dst_mtu(dst);
	route->dst = dst_hold_safe(dst) ? dst : NULL;
	return route->dst;
}

/*
 * An IPsec policy may want the packet. Only in IPv6 does turning forwarding off leave routes valid.
 */
static __always_inline bool ibgw_shortcut_only_forwards(const struct net *net, bool ipv4)
{
#ifdef CONFIG_XFRM
	if (READ_ONCE(net->xfrm.policy_count[XFRM_POLICY_OUT]) |
	    READ_ONCE(net->xfrm.policy_count[XFRM_POLICY_FWD]))
		return false;
#endif
	return ipv4 || READ_ONCE(net->ipv6.devconf_all->forwarding);
}

/* NULL unless the route is still good for @skb, and its next hop's address is known. */
static __always_inline struct neighbour *ibgw_shortcut_next_hop(const struct ibgw_ip_route *route,
								const struct sk_buff *skb,
								bool ipv4)
{
	struct net_device *dev = READ_ONCE(route->dst->dev);
	struct neighbour *neigh;

	if (unlikely(skb->len > min(route->mtu, READ_ONCE(dev->mtu)) ||
		     !ibgw_shortcut_only_forwards(dev_net(dev), ipv4)))
		return NULL;
	neigh = ipv4 ? __ipv4_neigh_lookup_noref(dev, (__force u32)route->next_hop.s6_addr32[3]) :
		       __ipv6_neigh_lookup_noref(dev, &route->next_hop);
	return neigh && READ_ONCE(neigh->nud_state) & NUD_VALID ? neigh : NULL;
}

/* Asks Linux where a packet would go that arrived on the partition's interface. */
static noinline void ibgw_shortcut_lookup_route(struct ibgw_gateway *gw, struct ibgw_flow *flow,
						struct sk_buff *skb)
{
	struct ibgw_ip_route *route = kzalloc(sizeof(*route), GFP_ATOMIC | __GFP_NOWARN);
	struct ibgw_partition *part = flow->peer->part;
	const struct iphdr *ip = ip_hdr(skb);

	if (!route)
		return;
	skb->dev = ibgw_partition_dev(part);
	if (!part->vlan || skb->dev != gw->dev) {
		if (ibgw_ip_is_v4(ip))
			ip_route_input_noref(skb, ip->daddr, ip->saddr,
					     inet_dsfield_to_dscp(ip->tos), skb->dev);
		else if (ipv6_mod_enabled())
			ibgw_ip6_route_input(skb);
	}
	if (ibgw_shortcut_take_route(route, skb) && ibgw_shortcut_owner(route->dst->dev) != gw) {
		dst_release(route->dst);
		route->dst = NULL;
	}
	skb_dst_drop(skb);
	ibgw_flow_set_ip_route(flow, route);
}

/* As vlan_do_receive() would. The priority selects a traffic class, and so a transmit queue. */
static __always_inline void ibgw_shortcut_map_priority(struct sk_buff *skb,
						       const struct net_device *vlan)
{
#if IS_ENABLED(CONFIG_VLAN_8021Q)
	skb->priority = READ_ONCE(vlan_dev_priv(vlan)->ingress_priority_map[skb->priority]);
#endif
}

static __always_inline void ibgw_shortcut_forward(struct sk_buff *skb, struct neighbour *neigh,
						  bool ipv4)
{
	if (!ipv4) {
		ipv6_hdr(skb)->hop_limit--;
	} else {
		ip_decrease_ttl(ip_hdr(skb));
		if (READ_ONCE(dev_net(neigh->dev)->ipv4.sysctl_ip_fwd_update_priority))
			skb->priority = rt_tos2priority(ip_hdr(skb)->tos);
	}
	skb->dev = neigh->dev;
	neigh_output(neigh, skb, false);
}

/**
 * ibgw_shortcut_to_roce() - Send a translated packet straight to its next hop
 * @gw: the gateway
 * @flow: the packet's cached flow
 * @skb: the packet, from its IP header on, not cloned, and pinned to its transmit queue
 *
 * Context: Under RCU, with bottom halves off.
 * Return: False if it does not take the packet, whose data is then unchanged.
 */
bool ibgw_shortcut_to_roce(struct ibgw_gateway *gw, struct ibgw_flow *flow, struct sk_buff *skb)
{
	const struct ibgw_ip_route *route = rcu_dereference(flow->ip_route);
	const struct net_device *inside = ibgw_partition_dev(flow->peer->part);
	bool ipv4 = !flow->template.ipv6;
	struct neighbour *neigh;
	unsigned int headroom;
	ktime_t entered;

	lockdep_assert_in_softirq();
	/* A bridge or its like has the interface. */
	if (unlikely(rcu_access_pointer(inside->rx_handler)))
		return false;
	skb->protocol = flow->eth.h_proto;
	skb_reset_network_header(skb);
	if (unlikely(!route || !route->dst || !dst_check(route->dst, route->cookie))) {
		if (!route || route->dst)
			ibgw_shortcut_lookup_route(gw, flow, skb);
		return false;
	}
	neigh = ibgw_shortcut_next_hop(route, skb, ipv4);
	if (unlikely(!neigh))
		return false;
	/* A carrier's driver may leave less room than an uplink's wants, as virtio does. */
	headroom = LL_RESERVED_SPACE(neigh->dev);
	if (unlikely(skb_headroom(skb) < headroom)) {
		ibgw_count(gw->stats, IBGW_PAYLOAD_COPIES);
		if (skb_cow_head(skb, headroom))
			return false;
	}

	ibgw_deliver_flush(gw);
	ibgw_count(gw->stats, IBGW_SHORTCUT_TO_ROCE);
	ibgw_deliver_count(gw, skb);
	dev_sw_netstats_rx_add(gw->dev, skb->len + ETH_HLEN);
	if (inside != gw->dev)
		ibgw_shortcut_map_priority(skb, inside);
	entered = ibgw_timing_hand_over(gw->stats, skb);
	ibgw_shortcut_forward(skb, neigh, ipv4);
	ibgw_timing_handed_over(gw->stats, skb, entered);
	return true;
}

/**
 * ibgw_shortcut_learn() - Let a flow's next packets skip the route that this one took
 * @gw: the gateway
 * @flow: the packet's cached flow
 * @skb: a packet that Linux has forwarded to the netdev, before it is scrubbed; it stays the
 *   caller's
 * @pkt: a parsed view of @skb
 *
 * Context: Under RCU, with bottom halves off.
 */
void ibgw_shortcut_learn(struct ibgw_gateway *gw, struct ibgw_flow *flow, const struct sk_buff *skb,
			 const struct ibgw_packet *pkt)
{
	struct net_device *dev = ibgw_partition_dev(flow->peer->part);
	struct ibgw_ip_route *route;
	struct ibgw_flow *shortcut;
	struct ibgw_flow_key key;

	lockdep_assert_in_softirq();
	/* The index is one of the namespace that routed it, which may be a tenant's. */
	if (!skb_valid_dst(skb) || skb_dst(skb)->dev != dev ||
	    ibgw_shortcut_owner(dev_get_by_index_rcu(dev_net(dev), skb->skb_iif)) != gw)
		return;
	ibgw_flow_key_from_shortcut(&key, skb->skb_iif, pkt);
	shortcut = ibgw_flow_for_shortcut(flow, &key, pkt);
	if (!shortcut)
		return;
	route = rcu_dereference(shortcut->ip_route);
	if (route && route->dst == skb_dst(skb) && dst_check(route->dst, route->cookie))
		return;
	route = kzalloc(sizeof(*route), GFP_ATOMIC | __GFP_NOWARN);
	if (route && ibgw_shortcut_take_route(route, skb))
		ibgw_flow_set_ip_route(shortcut, route);
	else
		kfree(route);
}

static __always_inline bool ibgw_shortcut_has_qdisc(struct net_device *dev, u16 queue)
{
	return rcu_dereference_bh(netdev_get_tx_queue(dev, queue)->qdisc)->enqueue;
}

/* Whether Linux would hand this very frame straight to the netdev's driver. */
static __always_inline bool ibgw_shortcut_leads_to_host(struct ibgw_gateway *gw,
							const struct ibgw_flow *flow,
							const struct sk_buff *skb, bool ipv4)
{
	const struct ibgw_ip_route *route = rcu_dereference(flow->ip_route);
	const struct neighbour *neigh;

	if (unlikely(!route || !dst_check(route->dst, route->cookie)))
		return false;
	neigh = ibgw_shortcut_next_hop(route, skb, ipv4);
	/* A stale neighbour is probed only when Linux itself sends to it. */
	return neigh && READ_ONCE(neigh->nud_state) != NUD_STALE &&
	       ether_addr_equal(neigh->ha, flow->eth.h_dest) &&
	       !ibgw_shortcut_has_qdisc(gw->dev, ibgw_queue_of(gw->dev, flow->priority)) &&
	       (neigh->dev == gw->dev || !ibgw_shortcut_has_qdisc(neigh->dev, 0));
}

static __always_inline bool ibgw_shortcut_may_forward(const struct sk_buff *skb, bool ipv4)
{
	if (!ipv4)
		return skb->protocol == htons(ETH_P_IPV6) && ipv6_hdr(skb)->hop_limit > 1;
	return skb->protocol == htons(ETH_P_IP) && ip_hdr(skb)->ttl > 1 &&
	       !ip_fast_csum(ip_hdr(skb), sizeof(struct iphdr) / 4);
}

/**
 * ibgw_shortcut_receive() - Take a cached flow's frames from an interface, as its rx_handler
 * @pskb: the frame
 *
 * Context: Under RCU, with bottom halves off.
 * Return: RX_HANDLER_CONSUMED, or RX_HANDLER_PASS to leave the frame to Linux.
 */
rx_handler_result_t ibgw_shortcut_receive(struct sk_buff **pskb)
{
	struct sk_buff *skb = *pskb;
	struct ibgw_gateway *gw = rcu_dereference(skb->dev->rx_handler_data);
	struct ibgw_flow_key key __uninitialized;
	struct ibgw_packet pkt;
	struct ibgw_flow *flow;
	bool ipv4;

	if (skb->pkt_type != PACKET_HOST || skb_shared(skb) || skb_vlan_tag_present(skb) ||
	    skb->ip_summed == CHECKSUM_PARTIAL || !ibgw_fast_path_parse(skb, &pkt))
		return RX_HANDLER_PASS;
	ipv4 = pkt.format == IBGW_ROCE_IPV4;
	ibgw_flow_key_from_shortcut(&key, skb->dev->ifindex, &pkt);
	flow = ibgw_flow_find(gw, &key);
	if (unlikely(!flow || !ibgw_flow_accepts(flow, &pkt) ||
		     !ibgw_shortcut_may_forward(skb, ipv4) ||
		     !ibgw_shortcut_leads_to_host(gw, flow, skb, ipv4)))
		return RX_HANDLER_PASS;

	ibgw_count(gw->stats, IBGW_SHORTCUT_TO_IB);
	dev_sw_netstats_tx_add(gw->dev, 1, skb->len + ETH_HLEN);
	ibgw_scrub(skb);
	ibgw_timing_enter(gw->stats, skb);
	skb->dev = gw->dev;
	skb->ip_summed = CHECKSUM_NONE;
	skb->priority = flow->priority;
	ibgw_fast_path_to_ib(gw, flow, skb, &pkt);
	return RX_HANDLER_CONSUMED;
}
