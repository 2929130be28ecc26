/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The netdev as a port of a Linux bridge. */
#ifndef IBGW_GATEWAY_STATE_BRIDGE_H
#define IBGW_GATEWAY_STATE_BRIDGE_H

#include "partition.h"

struct ibgw_gateway;

extern const struct in6_addr ibgw_bridge_own_ipv6;
void ibgw_bridge_own_mac(const struct ibgw_gateway *gw, u8 *mac);
unsigned int ibgw_bridge_mtu(const struct ibgw_partition *part);
extern struct notifier_block ibgw_bridge_notifier;

#endif /* IBGW_GATEWAY_STATE_BRIDGE_H */
