// SPDX-License-Identifier: GPL-2.0-or-later
#include "ip_route.h"

#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <net/l3mdev.h>
#include <net/route.h>
#include <rdma/ib_addr.h>

#include "bridge.h"
#include "gateway.h"
#include "gateway/lib/ip.h"
#include "partition.h"

/* The index of the partition's VRF, or zero. Negative if its routes are another namespace's. */
int ibgw_ip_route_vrf(const struct ibgw_partition *part)
{
	struct net_device *dev;
	int index;

	rcu_read_lock();
	dev = ibgw_partition_dev(part);
	index = net_eq(dev_net(dev), dev_net(part->gw->dev)) ? l3mdev_master_ifindex_rcu(dev) :
							       -ENODEV;
	rcu_read_unlock();
	return index;
}

/* NULL if there is no route. */
static struct dst_entry *ibgw_ip_route_lookup(struct ibgw_partition *part,
					      const struct in6_addr *address)
{
	struct net *net = dev_net(part->gw->dev);
	int vrf = ibgw_ip_route_vrf(part);
	struct flowi4 ipv4 = { .daddr = address->s6_addr32[3], .flowi4_oif = vrf };
	struct flowi6 ipv6 = { .daddr = *address, .flowi6_oif = vrf };
	struct dst_entry *dst;
	struct rtable *route;

	if (vrf < 0)
		return NULL;
	if (ipv6_addr_v4mapped(address)) {
		route = ip_route_output_key(net, &ipv4);
		return IS_ERR(route) ? NULL : &route->dst;
	}
	if (!ipv6_mod_enabled())
		return NULL;
	dst = ip6_route_output(net, NULL, &ipv6);
	if (!dst->error)
		return dst;
	dst_release(dst);
	return NULL;
}

/**
 * ibgw_ip_route_leads_away() - Test whether the route to an address leaves by Ethernet
 * @part: the partition
 * @address: the IP address
 *
 * It must lead neither to this host nor back into the subnet, whose hosts would answer a probe too.
 * Linux keeps the routes of an interface that has lost its carrier.
 *
 * Context: Any.
 * Return: true if it does, by an interface that has a carrier.
 */
bool ibgw_ip_route_leads_away(struct ibgw_partition *part, const struct in6_addr *address)
{
	struct dst_entry *dst = ibgw_ip_route_lookup(part, address);
	struct net_device *dev;
	bool away;

	if (!dst)
		return false;
	rcu_read_lock();
	dev = READ_ONCE(dst->dev);
	away = (is_vlan_dev(dev) ? vlan_dev_real_dev(dev) : dev) != part->gw->dev &&
	       !(dev->flags & IFF_LOOPBACK) && dev->type != ARPHRD_INFINIBAND &&
	       !netif_is_l3_master(dev) && netif_carrier_ok(dev);
	rcu_read_unlock();
	dst_release(dst);
	return away;
}

/**
 * ibgw_ip_route_output() - Send a finished IP packet as this machine's own
 * @part: the partition, for its VRF
 * @skb: starts at its IP header, and is taken whatever happens
 * @address: its destination
 *
 * Context: RCU, with bottom halves off.
 * Return: Zero, even if Linux then drops it, or -ENETUNREACH.
 */
int ibgw_ip_route_output(struct ibgw_partition *part, struct sk_buff *skb,
			 const struct in6_addr *address)
{
	struct dst_entry *dst = ibgw_ip_route_lookup(part, address);
	struct net *net = dev_net(part->gw->dev);

	if (!dst) {
		kfree_skb_reason(skb, SKB_DROP_REASON_IP_OUTNOROUTES);
		return -ENETUNREACH;
	}
	skb_dst_set(skb, dst);
	skb_reset_network_header(skb);
	if (ipv6_addr_v4mapped(address)) {
		skb_set_transport_header(skb, sizeof(struct iphdr));
		ip_local_out(net, NULL, skb);
	} else {
		skb_set_transport_header(skb, sizeof(struct ipv6hdr));
		ip6_local_out(net, NULL, skb);
	}
	return 0;
}

/* Where the route to @address leaves, or NULL. Under RCU, which keeps that interface. */
const struct net_device *ibgw_ip_route_dev(struct ibgw_partition *part,
					   const struct in6_addr *address)
{
	struct dst_entry *dst = ibgw_ip_route_lookup(part, address);
	const struct net_device *dev = dst ? READ_ONCE(dst->dev) : NULL;

	dst_release(dst);
	return dev;
}

/* A relay reaches the subnet by an IPoIB interface. Under RCU. */
bool ibgw_ip_route_dev_is_inward(const struct ibgw_partition *part, const struct net_device *dev)
{
	return dev == ibgw_partition_dev(part) || dev->type == ARPHRD_INFINIBAND;
}

/* Whether the route to @address leads into the subnet. @next_hop is then it, or its router. */
bool ibgw_ip_route_by_subnet(struct ibgw_partition *part, const struct in6_addr *address,
			     struct in6_addr *next_hop)
{
	struct dst_entry *dst = ibgw_ip_is_remote(address) ? ibgw_ip_route_lookup(part, address) :
							     NULL;
	const struct rtable *ipv4 = (struct rtable *)dst;
	bool inward;

	if (!dst)
		return false;
	if (!ipv6_addr_v4mapped(address))
		*next_hop = *rt6_nexthop((struct rt6_info *)dst, address);
	else if (ipv4->rt_gw_family == AF_INET6)
		*next_hop = ipv4->rt_gw6;
	else
		ipv6_addr_set_v4mapped(rt_nexthop(ipv4, address->s6_addr32[3]), next_hop);
	rcu_read_lock();
	inward = ibgw_ip_route_dev_is_inward(part, READ_ONCE(dst->dev));
	rcu_read_unlock();
	dst_release(dst);
	return inward;
}

/* RTN_LOCAL, RTN_BROADCAST or another, in the namespace and the VRF of @dev. */
static unsigned int ibgw_ip_route_address_type(struct net_device *dev,
					       const struct in6_addr *address)
{
	if (ipv6_addr_v4mapped(address))
		return inet_addr_type_dev_table(dev_net(dev), dev, address->s6_addr32[3]);
	if (ipv6_mod_enabled() && ipv6_chk_addr_and_flags(dev_net(dev), address, dev, true, 0, 0))
		return RTN_LOCAL;
	return RTN_UNICAST;
}

static bool ibgw_ip_route_dev_has_ipv4(const struct net_device *dev)
{
	const struct in_device *ipv4 = rcu_dereference_rtnl(dev->ip_ptr);

	return ipv4 && rcu_access_pointer(ipv4->ifa_list);
}

/* Whether its address is the router's own too, which then comes first. Under RCU. */
bool ibgw_ip_route_peer_is_local(const struct ibgw_peer *peer)
{
	struct net_device *dev = ibgw_partition_dev(peer->part);

	return !netif_is_bridge_port(dev) &&
	       ibgw_ip_route_address_type(dev, &peer->address) == RTN_LOCAL;
}

/**
 * ibgw_ip_route_check_peer() - Check that a router can have a peer at an address
 * @part: the partition
 * @address: the IP address
 * @extack: for the reason of a refusal
 *
 * Beyond a bridge even this host's addresses are on Ethernet, and a VLAN without an interface has
 * no routes yet.
 *
 * Context: RTNL or RCU.
 * Return: 0 or -EINVAL.
 */
int ibgw_ip_route_check_peer(struct ibgw_partition *part, const struct in6_addr *address,
			     struct netlink_ext_ack *extack)
{
	struct net_device *dev = rcu_dereference_rtnl(part->dev);
	struct in6_addr next_hop;
	unsigned int type;

	if (netif_is_bridge_port(dev) || (part->vlan && dev == part->gw->dev) ||
	    !ibgw_ip_is_remote(address))
		return 0;
	type = ibgw_ip_route_address_type(dev, address);
	if (type == RTN_LOCAL) {
		NL_SET_ERR_MSG(extack, "that address is the gateway's own");
		return -EINVAL;
	}
	/* Before the first address has made a routing table, Linux calls all of them broadcast. */
	if (type == RTN_BROADCAST && ibgw_ip_route_dev_has_ipv4(dev)) {
		NL_SET_ERR_MSG(extack, "that is not the unicast address of another host");
		return -EINVAL;
	}
	if (!ibgw_ip_is_link_local(address) && ibgw_ip_route_by_subnet(part, address, &next_hop) &&
	    ipv6_addr_equal(&next_hop, address)) {
		NL_SET_ERR_MSG(extack,
			       "that address is in the InfiniBand subnet, and has no route by Ethernet");
		return -EINVAL;
	}
	return 0;
}

/**
 * ibgw_ip_route_mtu() - Find the MTU that a RoCE host at an address would choose for itself
 * @part: the partition
 * @address: the IP address
 *
 * Context: Any.
 * Return: the MTU, or zero if there is no route.
 */
enum ib_mtu ibgw_ip_route_mtu(struct ibgw_partition *part, const struct in6_addr *address)
{
	unsigned int mtu = ibgw_bridge_mtu(part);
	struct dst_entry *dst;

	if (!mtu) {
		dst = ibgw_ip_route_lookup(part, address);
		if (!dst)
			return 0;
		mtu = dst_mtu(dst);
		dst_release(dst);
	}
	rcu_read_lock();
	mtu = min(mtu, READ_ONCE(ibgw_partition_dev(part)->mtu));
	rcu_read_unlock();
	return iboe_get_mtu(mtu) ?: IB_MTU_256;
}
