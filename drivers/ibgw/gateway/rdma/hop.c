// SPDX-License-Identifier: GPL-2.0-or-later
#include "hop.h"

#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/dst_metadata.h>
#include <net/inet_dscp.h>

#include "gateway/lib/ip.h"
#include "gateway/state/gateway.h"

/* Whether an interface can be the far side of a shortcut. */
bool ibgw_hop_suits(struct net_device *uplink)
{
	return uplink->type == ARPHRD_ETHER &&
	       !ibgw_gateway_of_netdev(is_vlan_dev(uplink) ? vlan_dev_real_dev(uplink) : uplink);
}

/* Linux leaves its routes valid when this setting changes, so it is IPv4's cookie. */
static u32 ibgw_hop_source_filter(const struct net_device *in)
{
	struct in_device *in_dev = __in_dev_get_rcu(in);

	return in_dev ? IN_DEV_RPFILTER(in_dev) : U32_MAX;
}

/* False if Linux would do more than forward the packet, which has its route. */
static bool ibgw_hop_is_plain(const struct sk_buff *skb)
{
	const struct dst_entry *dst = skb_valid_dst(skb) ? skb_dst(skb) : NULL;
	const struct rt6_info *ipv6 = (struct rt6_info *)dst;
	const struct rtable *ipv4 = (struct rtable *)dst;

	if (!dst || dst->error || dst->lwtstate || dst_tclassid(skb))
		return false;
	if (ibgw_ip_is_v4(ip_hdr(skb)))
		return ipv4->rt_type == RTN_UNICAST && ipv4->rt_gw_family != AF_INET6;
	return !(ipv6->rt6i_flags & (RTF_LOCAL | RTF_ANYCAST | RTF_REJECT)) &&
	       !ibgw_ip_is_link_local(&ipv6_hdr(skb)->saddr);
}

static bool ibgw_hop_leads_across(const struct ibgw_flow *flow, struct net_device *out)
{
	if (flow->origin == IBGW_FROM_LINK)
		return ibgw_hop_suits(out) && !netif_is_l3_master(out);
	return out == ibgw_partition_dev(flow->part);
}

/**
 * ibgw_hop_look_up() - Ask Linux where a flow's packets go, and let the flow keep the answer
 * @flow: the flow
 * @skb: one of its packets, at its IP header. It gets its network header and protocol set.
 * @in: where Linux would receive them
 *
 * The route that a packet really took would not do, as it may follow from a mark or a tunnel.
 */
void ibgw_hop_look_up(struct ibgw_flow *flow, struct sk_buff *skb, struct net_device *in)
{
	const struct iphdr *ip = (struct iphdr *)skb->data;
	unsigned long refdst = skb->_skb_refdst;
	struct ibgw_ip_route route = {};
	struct net_device *dev = skb->dev;
	u32 mark = skb->mark;

	skb_reset_network_header(skb);
	skb->protocol = htons(ibgw_ip_is_v4(ip) ? ETH_P_IP : ETH_P_IPV6);
	skb->_skb_refdst = 0;
	skb->mark = 0;
	skb->dev = in;
	if (ibgw_ip_is_v4(ip)) {
		route.cookie = ibgw_hop_source_filter(in);
		ip_route_input_noref(skb, ip->daddr, ip->saddr, inet_dsfield_to_dscp(ip->tos), in);
	} else {
		/* The route's own cookie would miss a new route in an earlier table. */
		route.cookie = rt_genid_ipv6(dev_net(in));
		ibgw_ip6_route_input(skb);
	}
	if (ibgw_hop_is_plain(skb) && ibgw_hop_leads_across(flow, READ_ONCE(skb_dst(skb)->dev)) &&
	    dst_hold_safe(skb_dst(skb)))
		route.dst = skb_dst(skb);
	skb_dst_drop(skb);
	skb->_skb_refdst = refdst;
	skb->mark = mark;
	skb->dev = dev;
	ibgw_flow_set_ip_route(flow, route);
}

static bool ibgw_hop_has_ipv6(const struct net_device *dev)
{
	const struct inet6_dev *idev = __in6_dev_get(dev);

	return idev && !READ_ONCE(idev->cnf.disable_ipv6);
}

/**
 * ibgw_hop_check() - Tell whether Linux would still choose a route
 * @hop: has its route, its family and the interface of arrival, and gets the rest
 *
 * Return: false if there is no route, or it has to be looked up again.
 */
bool ibgw_hop_check(struct ibgw_hop *hop)
{
	struct dst_entry *dst = hop->route.dst;

	if (!dst || !dst_check(dst, hop->ipv4 ? 0 : rt6_get_cookie((struct rt6_info *)dst)))
		return false;
	hop->out = READ_ONCE(dst->dev);
	hop->neigh = NULL;
	if (hop->ipv4) {
		hop->mtu = ip_dst_mtu_maybe_forward(dst, true);
		return hop->route.cookie == ibgw_hop_source_filter(hop->in);
	}
	hop->mtu = min(ip6_dst_mtu_maybe_forward(dst, true), dst_mtu(dst));
	return hop->route.cookie == rt_genid_ipv6(dev_net(hop->in)) &&
	       ibgw_hop_has_ipv6(hop->in) && ibgw_hop_has_ipv6(hop->out);
}

/* What forwarding makes of a packet's skb->priority. */
u32 ibgw_hop_priority(const struct ibgw_hop *hop, u32 priority, u8 traffic_class)
{
	if (hop->ipv4 && READ_ONCE(dev_net(hop->in)->ipv4.sysctl_ip_fwd_update_priority))
		return rt_tos2priority(traffic_class);
	return priority;
}

/* Adds to Linux's IP counters what it would have. @bytes are from the IP headers on. */
void ibgw_hop_count(const struct ibgw_hop *hop, u8 traffic_class, unsigned int packets,
		    unsigned int bytes)
{
	int by_ecn = IPSTATS_MIB_NOECTPKTS + (traffic_class & INET_ECN_MASK);
	struct net *net = dev_net(hop->in);
	struct inet6_dev *in, *out;

	if (hop->ipv4) {
		__IP_ADD_STATS(net, IPSTATS_MIB_INPKTS, packets);
		__IP_ADD_STATS(net, IPSTATS_MIB_INOCTETS, bytes);
		__IP_ADD_STATS(net, by_ecn, packets);
		__IP_ADD_STATS(net, IPSTATS_MIB_OUTFORWDATAGRAMS, packets);
		__IP_ADD_STATS(net, IPSTATS_MIB_OUTPKTS, packets);
		__IP_ADD_STATS(net, IPSTATS_MIB_OUTOCTETS, bytes);
		return;
	}
	in = __in6_dev_get(hop->in);
	out = __in6_dev_get(hop->out);
	__IP6_ADD_STATS(net, in, IPSTATS_MIB_INPKTS, packets);
	__IP6_ADD_STATS(net, in, IPSTATS_MIB_INOCTETS, bytes);
	__IP6_ADD_STATS(net, in, by_ecn, packets);
	__IP6_ADD_STATS(net, out, IPSTATS_MIB_OUTFORWDATAGRAMS, packets);
	__IP6_ADD_STATS(net, out, IPSTATS_MIB_OUTPKTS, packets);
	__IP6_ADD_STATS(net, out, IPSTATS_MIB_OUTOCTETS, bytes);
}
