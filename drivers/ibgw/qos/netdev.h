/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_QOS_NETDEV_H
#define IBGW_QOS_NETDEV_H

#include <linux/netdevice.h>

u16 ibgw_select_queue(struct net_device *dev, struct sk_buff *skb, struct net_device *unused);
int ibgw_setup_tc(struct net_device *dev, enum tc_setup_type type, void *data);
u16 ibgw_queue_of(const struct net_device *dev, u8 priority);
u32 ibgw_queue_backlog(struct net_device *dev, u8 priority);

#endif /* IBGW_QOS_NETDEV_H */
