/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The shortcut: cached flows skip Linux's IP layer whenever nothing could tell. On the interfaces
 * that an operator names, they also skip the firewall and the other observers. A flow keeps the
 * route that Linux gave it for as long as that is valid, and leaves through Linux's own neighbour
 * and qdisc. Whatever is unusual goes through the stack.
 */
#ifndef IBGW_GATEWAY_RDMA_SHORTCUT_H
#define IBGW_GATEWAY_RDMA_SHORTCUT_H

#include "hop.h"
#include "obstacle.h"
#include "run.h"

#define IBGW_MAX_SHORTCUTS 8

/* The interfaces that an operator has named. RTNL guards changes. */
struct ibgw_shortcuts {
	struct net_device *devs[IBGW_MAX_SHORTCUTS];
	unsigned int count;
};

/*
 * A burst: the runs of a list that follow each other, and differ in nothing that decides their way.
 * It lives on the stack, under RCU with bottom halves off.
 */
struct ibgw_burst {
	const struct ibgw_flow *flow;	/* its first; NULL between bursts */
	struct ibgw_tally tally;
	enum ibgw_obstacle obstacle;
	bool observed;			/* only an operator's shortcut could take it */
	bool by_route;			/* its way depends on its route */
	bool needs_route;
	struct ibgw_hop hop;
};

void ibgw_burst_begin(struct ibgw_burst *burst, const struct ibgw_flow *flow,
		      struct net_device *uplink);
void ibgw_burst_count_shortcut(const struct ibgw_burst *burst);

static __always_inline bool ibgw_burst_fits(const struct ibgw_burst *burst,
					    const struct ibgw_flow *flow)
{
	const struct ibgw_flow *first = burst->flow;

	return first && first->part == flow->part && first->priority == flow->priority &&
	       first->traffic_class == flow->traffic_class &&
	       first->template.ipv6 == flow->template.ipv6 &&
	       (!burst->by_route || ibgw_flow_has_ip_route(flow, &burst->hop.route));
}

#endif /* IBGW_GATEWAY_RDMA_SHORTCUT_H */
