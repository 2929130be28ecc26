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

static inline void ibgw_obstacle_count(struct ibgw_gateway *gw, enum ibgw_obstacle obstacle,
				       unsigned int packets)
{
	ibgw_count_packets(gw->stats, IBGW_NO_SHORTCUT_FIREWALL + obstacle - IBGW_OBSTACLE_FIREWALL,
			   packets);
}

#endif /* IBGW_GATEWAY_RDMA_OBSTACLE_H */
