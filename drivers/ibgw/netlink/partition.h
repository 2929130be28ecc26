/* SPDX-License-Identifier: GPL-2.0-or-later */
/* family_gen.h declares the handlers. */
#ifndef IBGW_NETLINK_PARTITION_H
#define IBGW_NETLINK_PARTITION_H

#include "message.h"

int ibgw_nl_get_vlan(struct ibgw_gateway *gw, struct genl_info *info, struct ibgw_partition **part);
int ibgw_nl_put_membership(struct sk_buff *message, u16 pkey);

#endif /* IBGW_NETLINK_PARTITION_H */
