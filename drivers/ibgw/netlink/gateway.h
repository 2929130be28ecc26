/* SPDX-License-Identifier: GPL-2.0-or-later */
/* family_gen.h declares the handlers. */
#ifndef IBGW_NETLINK_GATEWAY_H
#define IBGW_NETLINK_GATEWAY_H

#include "gateway/state/gateway.h"
#include "message.h"

int ibgw_nl_put_hca(struct sk_buff *message, struct ibgw_gateway *gw);

#endif /* IBGW_NETLINK_GATEWAY_H */
