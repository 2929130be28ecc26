/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The shortcut toward InfiniBand: from an inlet straight to a link. */
#ifndef IBGW_GATEWAY_RDMA_FROM_UPLINK_H
#define IBGW_GATEWAY_RDMA_FROM_UPLINK_H

#include "shortcut.h"

struct ibgw_inlet;

void ibgw_from_uplink(struct ibgw_inlet *inlet, struct list_head *packets);
enum ibgw_obstacle ibgw_from_uplink_learn_unless_observed(struct ibgw_flow *model,
							  struct sk_buff *skb);

/**
 * ibgw_from_uplink_learn() - Let a flow's next packets take the shortcut, if they may
 * @gw: the gateway
 * @model: the flow at the netdev
 * @skb: a packet of it that has come through the stack, before it is scrubbed; it stays the
 *   caller's
 * @ipv4: its family
 *
 * Context: Under RCU, with bottom halves off.
 * Return: why this packet has not taken it.
 */
static __always_inline enum ibgw_obstacle ibgw_from_uplink_learn(struct ibgw_gateway *gw,
								 struct ibgw_flow *model,
								 struct sk_buff *skb, bool ipv4)
{
	/* The usual reason why every packet comes here. */
	if (ibgw_obstacle_has_firewall(dev_net(gw->dev), ipv4) && !READ_ONCE(gw->shortcuts->count))
		return IBGW_OBSTACLE_FIREWALL;
	return ibgw_from_uplink_learn_unless_observed(model, skb);
}

#endif /* IBGW_GATEWAY_RDMA_FROM_UPLINK_H */
