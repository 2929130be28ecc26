/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adding and deleting partitions, and following the VLAN interfaces that stand for them. */
#ifndef IBGW_GATEWAY_CONTROL_PARTITION_OPS_H
#define IBGW_GATEWAY_CONTROL_PARTITION_OPS_H

#include "gateway/state/partition.h"

struct ibgw_gateway;

extern struct notifier_block ibgw_vlan_notifier;
int ibgw_partition_add(struct ibgw_gateway *gw, u16 pkey, u16 vlan, struct netlink_ext_ack *extack);
void ibgw_partition_del(struct ibgw_partition *part);

#endif /* IBGW_GATEWAY_CONTROL_PARTITION_OPS_H */
