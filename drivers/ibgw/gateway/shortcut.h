/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The shortcut: on the Ethernet interfaces that an operator names, established flows skip the IP
 * layer. A flow keeps the route that Linux gave it for as long as that is valid, and leaves through
 * Linux's own neighbour and qdisc. Whatever is unusual goes through the stack.
 */
#ifndef IBGW_GATEWAY_SHORTCUT_H
#define IBGW_GATEWAY_SHORTCUT_H

#include "express.h"

/* Under RTNL. */
extern struct notifier_block ibgw_shortcut_notifier;
int ibgw_shortcut_add(struct ibgw_gateway *gw, struct net_device *dev,
		      struct netlink_ext_ack *extack);
int ibgw_shortcut_del(struct ibgw_gateway *gw, struct net_device *dev);
void ibgw_shortcuts_remove(struct ibgw_gateway *gw);

/* For a translated packet. Returns false, with it unchanged, if it does not take it. */
bool ibgw_shortcut_to_roce(struct ibgw_gateway *gw, const struct ibgw_express *flow,
			   struct sk_buff *skb);
/* For one that Linux has forwarded to the netdev, before it is scrubbed. */
void ibgw_shortcut_learn(struct ibgw_gateway *gw, const struct ibgw_express *flow,
			 const struct sk_buff *skb, const struct ibgw_packet *pkt);

rx_handler_result_t ibgw_shortcut_receive(struct sk_buff **place);

static inline struct ibgw_gateway *ibgw_shortcut_owner(const struct net_device *dev)
{
	return dev && rcu_access_pointer(dev->rx_handler) == ibgw_shortcut_receive ?
		       rcu_dereference_rtnl(dev->rx_handler_data) : NULL;
}

#endif /* IBGW_GATEWAY_SHORTCUT_H */
