/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Ethernet interface that stands for the InfiniBand subnet. */
#ifndef IBGW_GATEWAY_NETDEV_H
#define IBGW_GATEWAY_NETDEV_H

#include <linux/netdevice.h>

netdev_tx_t ibgw_netdev_start_xmit(struct sk_buff *skb, struct net_device *dev);
int ibgw_netdev_open(struct net_device *dev);
void ibgw_netdev_setup(struct net_device *dev);

#endif /* IBGW_GATEWAY_NETDEV_H */
