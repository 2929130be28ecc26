/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_SWITCH_EXTPORT_H
#define IBGW_SWITCH_EXTPORT_H

#include "fabric.h"

struct ibgw_extport *ibgw_extport_at(struct ibgw_fabric *fabric, unsigned int number);
bool ibgw_extport_receive(struct ibgw_extport *extport, struct sk_buff *skb);
bool ibgw_extports_sync(struct ibgw_fabric *fabric);
bool ibgw_fabric_reaches_subnet(struct ibgw_fabric *fabric, u16 broadcast_mlid);
void ibgw_extport_configure(struct ibgw_extport *extport);
void ibgw_fabric_set_queueing(struct ibgw_fabric *fabric, const struct ibgw_queueing *queueing);
int ibgw_extport_add(struct ibgw_fabric *fabric, unsigned int number, struct net_device *carrier,
		     u8 speed, struct netlink_ext_ack *extack);
int ibgw_extport_add_hca(struct ibgw_fabric *fabric, struct ibgw_link *hca_link);
void ibgw_extport_remove(struct ibgw_extport *extport);

#endif /* IBGW_SWITCH_EXTPORT_H */
