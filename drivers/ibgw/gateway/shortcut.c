// SPDX-License-Identifier: GPL-2.0-or-later
/* The shortcut's packets. */
#include "shortcut.h"

#include <net/arp.h>
#include <net/dst_metadata.h>
#include <net/inet_dscp.h>
#include <net/ip6_route.h>
#include <net/ndisc.h>
#include <net/route.h>
#include <net/sch_generic.h>
#include <net/xfrm.h>

#include "qos/netdev.h"

/* False if Linux would do more than forward the packet, which has its route. */
static bool take_route(struct ibgw_route *route, const struct sk_buff *skb)
{
	struct dst_entry *dst = skb_valid_dst(skb) ? skb_dst(skb) : NULL;
	const struct rt6_info *ipv6 = (struct rt6_info *)dst;
	const struct rtable *ipv4 = (struct rtable *)dst;

	*route = (struct ibgw_route) { .known = true };
	if (!dst || dst->error || dst->lwtstate || dst_xfrm(dst))
		return false;
	if (ibgw_is_ipv4(ip_hdr(skb))) {
		if (dst->ops->family != AF_INET || ipv4->rt_type != RTN_UNICAST ||
		    ipv4->rt_gw_family == AF_INET6)
			return false;
		ipv6_addr_set_v4mapped(rt_nexthop(ipv4, ip_hdr(skb)->daddr), &route->next_hop);
	} else {
		if (dst->ops->family != AF_INET6 ||
		    ipv6->rt6i_flags & (RTF_LOCAL | RTF_ANYCAST | RTF_REJECT) ||
		    ibgw_address_is_link_local(&ipv6_hdr(skb)->saddr))
			return false;
		route->next_hop = *rt6_nexthop(ipv6, &ipv6_hdr(skb)->daddr);
		route->cookie = rt6_get_cookie(ipv6);
	}
	route->mtu = dst_mtu(dst);
	route->dst = dst_hold_safe(dst) ? dst : NULL;
	return route->dst;
}

/* An IPsec policy may want the packet, and only IPv6 has a switch that voids no route. */
static __always_inline bool only_forwards(const struct net *net, bool ipv4)
{
#ifdef CONFIG_XFRM
	if (READ_ONCE(net->xfrm.policy_count[XFRM_POLICY_OUT]) |
	    READ_ONCE(net->xfrm.policy_count[XFRM_POLICY_FWD]))
		return false;
#endif
	return ipv4 || READ_ONCE(net->ipv6.devconf_all->forwarding);
}

/* NULL unless the route is still good for @skb, and its next hop's address is known. */
static __always_inline struct neighbour *next_hop(const struct ibgw_route *route,
						  const struct sk_buff *skb, bool ipv4)
{
	struct net_device *dev = READ_ONCE(route->dst->dev);
	struct neighbour *neigh;

	if (unlikely(skb->len > min(route->mtu, READ_ONCE(dev->mtu)) ||
		     !only_forwards(dev_net(dev), ipv4)))
		return NULL;
	neigh = ipv4 ? __ipv4_neigh_lookup_noref(dev, (__force u32)route->next_hop.s6_addr32[3]) :
		       __ipv6_neigh_lookup_noref(dev, &route->next_hop);
	return neigh && READ_ONCE(neigh->nud_state) & NUD_VALID ? neigh : NULL;
}

/* Asks Linux where a packet would go that arrived on the partition's interface. */
static noinline void look_up(struct ibgw_gateway *gw, const struct ibgw_express *old,
			     struct sk_buff *skb)
{
	struct ibgw_partition *part = old->peer->part;
	const struct iphdr *ip = ip_hdr(skb);
	struct ibgw_express flow = *old;

	skb->dev = ibgw_partition_dev(part);
	if (!part->vlan || skb->dev != gw->dev) {
		if (ibgw_is_ipv4(ip))
			ip_route_input_noref(skb, ip->daddr, ip->saddr,
					     inet_dsfield_to_dscp(ip->tos), skb->dev);
		else
			ibgw_ip6_route_input(skb);
	}
	if (take_route(&flow.route, skb) && ibgw_shortcut_owner(flow.route.dst->dev) != gw) {
		dst_release(flow.route.dst);
		flow.route.dst = NULL;
	}
	skb_dst_drop(skb);
	ibgw_express_add(gw, &flow);
}

static __always_inline void forward(struct sk_buff *skb, struct neighbour *neigh, bool ipv4)
{
	if (!ipv4) {
		ipv6_hdr(skb)->hop_limit--;
	} else {
		ip_decrease_ttl(ip_hdr(skb));
		if (READ_ONCE(dev_net(neigh->dev)->ipv4.sysctl_ip_fwd_update_priority))
			skb->priority = rt_tos2priority(ip_hdr(skb)->tos);
	}
	skb->dev = neigh->dev;
	skb_clear_hash(skb);
	skb_set_queue_mapping(skb, 0);
	neigh_output(neigh, skb, false);
}

bool ibgw_shortcut_to_roce(struct ibgw_gateway *gw, const struct ibgw_express *flow,
			   struct sk_buff *skb)
{
	bool ipv4 = !flow->template.ipv6;
	const struct ibgw_route *route = &flow->route;
	struct neighbour *neigh;
	ktime_t entered;

	/* A bridge or its like has the interface. */
	if (unlikely(rcu_access_pointer(ibgw_partition_dev(flow->peer->part)->rx_handler)))
		return false;
	skb->protocol = flow->eth.h_proto;
	skb_reset_network_header(skb);
	if (unlikely(!route->dst || !dst_check(route->dst, route->cookie))) {
		if (route->dst || !route->known)
			look_up(gw, flow, skb);
		return false;
	}
	neigh = next_hop(route, skb, ipv4);
	if (unlikely(!neigh || skb_headroom(skb) < LL_RESERVED_SPACE(neigh->dev)))
		return false;

	ibgw_netdev_flush(gw);
	ibgw_count(gw->stats, IBGW_SHORTCUT_TO_ROCE);
	ibgw_count_to_ethernet(gw, skb);
	dev_sw_netstats_rx_add(gw->dev, skb->len + ETH_HLEN);
	entered = ibgw_timing_hand_over(gw->stats, skb);
	forward(skb, neigh, ipv4);
	ibgw_timing_handed_over(gw->stats, skb, entered);
	return true;
}

/* All that Linux may have routed it by. */
static __always_inline unsigned int make_key(struct ibgw_express_key *key, int index,
					     const struct ibgw_packet *pkt)
{
	key->words[0] = (u64)index << 32 | ibgw_express_source_port(pkt) << 8 |
			(ibgw_traffic_class(pkt) & ~INET_ECN_MASK);
	key->words[1] = 0;
	return ibgw_express_key_roce(key, pkt, IBGW_FROM_SHORTCUT);
}

void ibgw_shortcut_learn(struct ibgw_gateway *gw, const struct ibgw_express *flow,
			 const struct sk_buff *skb, const struct ibgw_packet *pkt)
{
	struct net_device *dev = ibgw_partition_dev(flow->peer->part);
	const struct ibgw_express *known;
	struct ibgw_express learned;

	/* The index is one of the namespace that routed it, which may be a tenant's. */
	if (!skb_valid_dst(skb) || skb_dst(skb)->dev != dev ||
	    ibgw_shortcut_owner(dev_get_by_index_rcu(dev_net(dev), skb->skb_iif)) != gw)
		return;
	learned = *flow;
	learned.key_words = make_key(&learned.key, skb->skb_iif, pkt);
	known = ibgw_express_find(gw, &learned.key, learned.key_words);
	if (known && known->route.dst == skb_dst(skb) &&
	    dst_check(known->route.dst, known->route.cookie) &&
	    ether_addr_equal_unaligned(known->eth.h_dest, flow->eth.h_dest))
		return;
	if (take_route(&learned.route, skb))
		ibgw_express_add(gw, &learned);
}

static __always_inline bool has_qdisc(struct net_device *dev, u16 queue)
{
	return rcu_dereference_bh(netdev_get_tx_queue(dev, queue)->qdisc)->enqueue;
}

/* Whether Linux would hand this very frame straight to the netdev's driver. */
static __always_inline bool leads_to_host(struct ibgw_gateway *gw, const struct ibgw_express *flow,
					  const struct sk_buff *skb, bool ipv4)
{
	const struct neighbour *neigh = dst_check(flow->route.dst, flow->route.cookie) ?
						next_hop(&flow->route, skb, ipv4) : NULL;

	/* A stale one is asked about only when Linux itself sends to it. */
	return neigh && READ_ONCE(neigh->nud_state) != NUD_STALE &&
	       ether_addr_equal(neigh->ha, flow->eth.h_dest) &&
	       !has_qdisc(gw->dev, ibgw_queue_of(gw->dev, flow->priority)) &&
	       (neigh->dev == gw->dev || !has_qdisc(neigh->dev, 0));
}

static __always_inline bool may_be_forwarded(const struct sk_buff *skb, bool ipv4)
{
	if (!ipv4)
		return skb->protocol == htons(ETH_P_IPV6) && ipv6_hdr(skb)->hop_limit > 1;
	return skb->protocol == htons(ETH_P_IP) && ip_hdr(skb)->ttl > 1 &&
	       !ip_fast_csum(ip_hdr(skb), sizeof(struct iphdr) / 4);
}

rx_handler_result_t ibgw_shortcut_receive(struct sk_buff **place)
{
	struct sk_buff *skb = *place;
	struct ibgw_gateway *gw = rcu_dereference(skb->dev->rx_handler_data);
	const struct ibgw_express *flow;
	struct ibgw_express_key key;
	struct ibgw_packet pkt;
	bool ipv4;

	if (skb->pkt_type != PACKET_HOST || skb_shared(skb) || skb_vlan_tag_present(skb) ||
	    skb->ip_summed == CHECKSUM_PARTIAL || READ_ONCE(gw->held.count) ||
	    !ibgw_express_parse(skb, &pkt))
		return RX_HANDLER_PASS;
	ipv4 = pkt.format == IBGW_ROCE_IPV4;
	flow = ibgw_express_find(gw, &key, make_key(&key, skb->dev->ifindex, &pkt));
	if (unlikely(!flow || !ibgw_express_fits(flow, &pkt) || !may_be_forwarded(skb, ipv4) ||
		     !leads_to_host(gw, flow, skb, ipv4)))
		return RX_HANDLER_PASS;

	ibgw_count(gw->stats, IBGW_SHORTCUT_TO_IB);
	dev_sw_netstats_tx_add(gw->dev, 1, skb->len + ETH_HLEN);
	ibgw_scrub(skb);
	ibgw_timing_enter(gw->stats, skb);
	skb->dev = gw->dev;
	skb->ip_summed = CHECKSUM_NONE;
	skb->priority = flow->priority;
	ibgw_express_to_ib(gw, flow, skb, &pkt);
	return RX_HANDLER_CONSUMED;
}
