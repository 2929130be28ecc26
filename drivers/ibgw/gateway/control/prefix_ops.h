/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adding and deleting prefixes. */
#ifndef IBGW_GATEWAY_CONTROL_PREFIX_OPS_H
#define IBGW_GATEWAY_CONTROL_PREFIX_OPS_H

#include "gateway/state/prefix.h"

int ibgw_prefix_add(const struct ibgw_prefix *wanted, struct netlink_ext_ack *extack);
int ibgw_prefix_del(const struct ibgw_prefix *wanted);
void ibgw_prefixes_remove(struct ibgw_partition *part);

#endif /* IBGW_GATEWAY_CONTROL_PREFIX_OPS_H */
