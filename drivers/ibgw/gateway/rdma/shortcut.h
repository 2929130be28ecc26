/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The shortcut: on the Ethernet interfaces that an operator names, cached flows skip the IP
 * layer. A flow keeps the route that Linux gave it for as long as that is valid, and leaves through
 * Linux's own neighbour and qdisc. Whatever is unusual goes through the stack.
 */
#ifndef IBGW_GATEWAY_RDMA_SHORTCUT_H
#define IBGW_GATEWAY_RDMA_SHORTCUT_H

#include "flow.h"

#define IBGW_MAX_SHORTCUTS 8

/* RTNL guards changes. */
struct ibgw_shortcuts {
	struct net_device *devs[IBGW_MAX_SHORTCUTS];
	unsigned int count;
};

bool ibgw_shortcut_to_roce(struct ibgw_gateway *gw, struct ibgw_flow *flow, struct sk_buff *skb);
void ibgw_shortcut_learn(struct ibgw_gateway *gw, struct ibgw_flow *flow, const struct sk_buff *skb,
			 const struct ibgw_packet *pkt);
rx_handler_result_t ibgw_shortcut_receive(struct sk_buff **pskb);

/* Under RCU or RTNL. NULL unless @dev, which may be NULL, has a shortcut. */
static inline struct ibgw_gateway *ibgw_shortcut_owner(const struct net_device *dev)
{
	return dev && rcu_access_pointer(dev->rx_handler) == ibgw_shortcut_receive ?
		       rcu_dereference_rtnl(dev->rx_handler_data) : NULL;
}

#endif /* IBGW_GATEWAY_RDMA_SHORTCUT_H */
