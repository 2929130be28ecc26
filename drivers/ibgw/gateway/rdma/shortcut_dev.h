/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The interfaces that have a gateway's shortcut. */
#ifndef IBGW_GATEWAY_RDMA_SHORTCUT_DEV_H
#define IBGW_GATEWAY_RDMA_SHORTCUT_DEV_H

#include "shortcut.h"

int ibgw_shortcut_add(struct ibgw_gateway *gw, struct net_device *dev,
		      struct netlink_ext_ack *extack);
int ibgw_shortcut_del(struct ibgw_gateway *gw, struct net_device *dev);
void ibgw_shortcuts_remove(struct ibgw_gateway *gw);
extern struct notifier_block ibgw_shortcut_notifier;

#endif /* IBGW_GATEWAY_RDMA_SHORTCUT_DEV_H */
