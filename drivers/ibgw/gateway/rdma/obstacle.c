// SPDX-License-Identifier: GPL-2.0-or-later
#include "obstacle.h"

#include <linux/if_vlan.h>
#include <linux/kallsyms.h>
#include <net/sch_generic.h>
#include <net/xfrm.h>

#include "qos/netdev.h"

#ifdef CONFIG_NETFILTER
/*
 * AppArmor has a hook at postrouting in every namespace, whatever its policy. It accepts all that
 * has no socket, and so all that is forwarded. Only its name tells it from a firewall's.
 */
const void *ibgw_apparmor_hook __ro_after_init;

void ibgw_obstacles_init(void)
{
	const struct nf_hook_entries *entries;
	char name[KSYM_SYMBOL_LEN];
	unsigned int i;

	rcu_read_lock();
	entries = rcu_dereference(init_net.nf.hooks_ipv4[NF_INET_POST_ROUTING]);
	for (i = 0; entries && i < entries->num_hook_entries; i++) {
		/* A module's symbol would have the module's name after it. */
		snprintf(name, sizeof(name), "%ps", entries->hooks[i].hook);
		if (!strcmp(name, "apparmor_ip_postroute"))
			ibgw_apparmor_hook = entries->hooks[i].hook;
	}
	rcu_read_unlock();
}
#else
void ibgw_obstacles_init(void)
{
}
#endif

/* A packet socket that is bound to the interface and to IP. */
static bool ibgw_obstacle_has_socket(const struct net_device *dev, bool ipv4)
{
	const struct packet_type *handler;

	list_for_each_entry_rcu(handler, &dev->ptype_specific, list)
		if (handler->type == htons(ipv4 ? ETH_P_IP : ETH_P_IPV6))
			return true;
	return false;
}

static enum ibgw_obstacle ibgw_obstacle_at_ingress(struct net_device *dev, bool ipv4)
{
#ifdef CONFIG_NETFILTER_INGRESS
	if (rcu_access_pointer(dev->nf_hooks_ingress))
		return IBGW_OBSTACLE_FIREWALL;
#endif
	if (dev_nit_active(dev) || ibgw_obstacle_has_socket(dev, ipv4))
		return IBGW_OBSTACLE_CAPTURE;
	if (ibgw_netdev_has_tc_ingress(dev) || rcu_access_pointer(dev->xdp_prog))
		return IBGW_OBSTACLE_FILTER;
	return IBGW_NO_OBSTACLE;
}

static enum ibgw_obstacle ibgw_obstacle_at_egress(struct net_device *dev)
{
#ifdef CONFIG_NETFILTER_EGRESS
	if (rcu_access_pointer(dev->nf_hooks_egress))
		return IBGW_OBSTACLE_FIREWALL;
#endif
	if (dev_nit_active(dev))
		return IBGW_OBSTACLE_CAPTURE;
	return ibgw_netdev_has_egress_filter(dev) ? IBGW_OBSTACLE_FILTER : IBGW_NO_OBSTACLE;
}

/**
 * ibgw_obstacle_observer() - Look for something that would miss the packets of a shortcut
 * @part: their partition
 * @uplink: where they arrive, or NULL if they go toward RoCE
 * @ipv4: their family
 *
 * An uplink's own captures, filters and qdisc see the packets either way.
 *
 * Return: the first that it finds.
 */
enum ibgw_obstacle ibgw_obstacle_observer(const struct ibgw_partition *part,
					  struct net_device *uplink, bool ipv4)
{
	struct net_device *inside = ibgw_partition_dev(part), *dev = part->gw->dev;

	if (ibgw_obstacle_has_firewall(dev_net(dev), ipv4))
		return IBGW_OBSTACLE_FIREWALL;
	/* The packets would count at the VRF's interface, and pass its captures. */
	if (netif_is_l3_slave(uplink ?: inside) || (uplink && netif_is_l3_master(uplink)))
		return IBGW_OBSTACLE_VRF;
	if (uplink) {
		if (ibgw_obstacle_has_socket(uplink, ipv4))
			return IBGW_OBSTACLE_CAPTURE;
		return ibgw_obstacle_at_egress(dev) ?:
		       inside == dev ? IBGW_NO_OBSTACLE : ibgw_obstacle_at_egress(inside);
	}
#ifdef CONFIG_RPS
	if (rcu_access_pointer(dev->_rx->rps_map))
		return IBGW_OBSTACLE_RPS;
#endif
	return ibgw_obstacle_at_ingress(dev, ipv4) ?:
	       inside == dev ? IBGW_NO_OBSTACLE : ibgw_obstacle_at_ingress(inside, ipv4);
}

static bool ibgw_obstacle_has_ipsec(const struct net *net)
{
#ifdef CONFIG_XFRM
	return READ_ONCE(net->xfrm.policy_count[XFRM_POLICY_OUT]) ||
	       READ_ONCE(net->xfrm.policy_count[XFRM_POLICY_FWD]) ||
	       READ_ONCE(net->xfrm.policy_default[XFRM_POLICY_OUT]) != XFRM_USERPOLICY_ACCEPT ||
	       READ_ONCE(net->xfrm.policy_default[XFRM_POLICY_FWD]) != XFRM_USERPOLICY_ACCEPT;
#else
	return false;
#endif
}

static bool ibgw_obstacle_has_qdisc(struct net_device *dev, u16 queue)
{
	return rcu_dereference_bh(netdev_get_tx_queue(dev, queue)->qdisc)->enqueue;
}

/* Whether a partition's packets become the VLAN interface's, with nothing but their tag changed. */
static bool ibgw_obstacle_vlan_is_plain(const struct net_device *inside)
{
#if IS_ENABLED(CONFIG_VLAN_8021Q)
	if (is_vlan_dev(inside))
		return inside->flags & IFF_UP &&
		       READ_ONCE(vlan_dev_priv(inside)->flags) & VLAN_FLAG_REORDER_HDR;
#endif
	return false;
}

/**
 * ibgw_obstacle_barrier() - Look for a reason why Linux would not simply route some packets
 * @part: their partition
 * @to_ib: their direction
 * @ipv4: their family
 * @priority: the gateway's for them
 *
 * Return: the first that it finds.
 */
enum ibgw_obstacle ibgw_obstacle_barrier(const struct ibgw_partition *part, bool to_ib, bool ipv4,
					 u8 priority)
{
	struct net_device *inside = ibgw_partition_dev(part), *dev = part->gw->dev;
	const struct net *net = dev_net(dev);

	/* A tenant's namespace has its own rules, and may end while a flow holds its route. */
	if (!net_eq(dev_net(inside), net))
		return IBGW_OBSTACLE_ROUTE;
	if (rcu_access_pointer(inside->rx_handler))
		return IBGW_OBSTACLE_BRIDGE;
	if (ibgw_obstacle_has_ipsec(net))
		return IBGW_OBSTACLE_IPSEC;
	/* Only in IPv6 does turning forwarding off leave routes valid. */
	if ((part->vlan && !ibgw_obstacle_vlan_is_plain(inside)) ||
	    (!ipv4 && (!ipv6_mod_enabled() || !READ_ONCE(net->ipv6.devconf_all->forwarding))))
		return IBGW_OBSTACLE_ROUTE;
	if (to_ib && (ibgw_obstacle_has_qdisc(dev, ibgw_queue_of(dev, priority)) ||
		      (inside != dev && ibgw_obstacle_has_qdisc(inside, 0))))
		return IBGW_OBSTACLE_QDISC;
	return IBGW_NO_OBSTACLE;
}
