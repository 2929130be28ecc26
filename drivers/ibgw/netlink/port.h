/* SPDX-License-Identifier: GPL-2.0-or-later */
/* family_gen.h declares the handlers. */
#ifndef IBGW_NETLINK_PORT_H
#define IBGW_NETLINK_PORT_H

#include "gateway/state/gateway.h"
#include "message.h"

struct ibgw_extport *ibgw_nl_get_extport(struct ibgw_gateway *gw, struct genl_info *info);

#endif /* IBGW_NETLINK_PORT_H */
