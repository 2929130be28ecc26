/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What keeps packets off the shortcut. Linux announces few of these things as they come and go, so
 * each list of packets looks for them anew, where Linux itself would. All under RCU, with bottom
 * halves off.
 */
#ifndef IBGW_GATEWAY_RDMA_OBSTACLE_H
#define IBGW_GATEWAY_RDMA_OBSTACLE_H

#include <linux/netfilter.h>

#include "gateway/state/gateway.h"

/* In the order of their counters. */
enum ibgw_obstacle {
	IBGW_NO_OBSTACLE,
	/* Observers, which an operator's shortcut passes by. */
	IBGW_OBSTACLE_FIREWALL,
	IBGW_OBSTACLE_CAPTURE,
	IBGW_OBSTACLE_FILTER,
	IBGW_OBSTACLE_RPS,
	IBGW_OBSTACLE_VRF,
	/* Barriers, which nothing passes. */
	IBGW_OBSTACLE_BRIDGE,
	IBGW_OBSTACLE_QDISC,
	IBGW_OBSTACLE_IPSEC,
	IBGW_OBSTACLE_UPLINK,
	IBGW_OBSTACLE_ROUTE,
};

static_assert(IBGW_NO_SHORTCUT_ROUTE - IBGW_NO_SHORTCUT_FIREWALL ==
	      IBGW_OBSTACLE_ROUTE - IBGW_OBSTACLE_FIREWALL);

enum ibgw_obstacle ibgw_obstacle_observer(const struct ibgw_partition *part,
					  struct net_device *uplink, bool ipv4);
enum ibgw_obstacle ibgw_obstacle_barrier(const struct ibgw_partition *part, bool to_ib, bool ipv4,
					 u8 priority);
void ibgw_obstacles_init(void);

#ifdef CONFIG_NETFILTER
extern const void *ibgw_apparmor_hook;

static __always_inline bool ibgw_obstacle_has_firewall(const struct net *net, bool ipv4)
{
	struct nf_hook_entries __rcu *const *hooks = ipv4 ? net->nf.hooks_ipv4 : net->nf.hooks_ipv6;
	const struct nf_hook_entries *post = rcu_dereference(hooks[NF_INET_POST_ROUTING]);

	return rcu_access_pointer(hooks[NF_INET_PRE_ROUTING]) ||
	       rcu_access_pointer(hooks[NF_INET_FORWARD]) ||
	       (post && (post->num_hook_entries > 1 || post->hooks[0].hook != ibgw_apparmor_hook));
}
#else
static inline bool ibgw_obstacle_has_firewall(const struct net *net, bool ipv4)
{
	return false;
}
#endif

static inline void ibgw_obstacle_count(struct ibgw_gateway *gw, enum ibgw_obstacle obstacle,
				       unsigned int packets)
{
	ibgw_count_packets(gw->stats, IBGW_NO_SHORTCUT_FIREWALL + obstacle - IBGW_OBSTACLE_FIREWALL,
			   packets);
}

#endif /* IBGW_GATEWAY_RDMA_OBSTACLE_H */
