/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Who on the Ethernet side listens to which groups. Linux's own memberships of the netdev are read
 * from its lists. Beyond a bridge, the gateway snoops on IGMP and MLD, and is a querier.
 */
#ifndef IBGW_GATEWAY_IPOIB_LISTENERS_H
#define IBGW_GATEWAY_IPOIB_LISTENERS_H

#include "gateway/state/partition.h"

struct ibgw_gateway;

void ibgw_listeners_snoop(struct ibgw_partition *part, struct sk_buff *skb);
void ibgw_listeners_tick(struct ibgw_partition *part);
void ibgw_listeners_add_peers(struct ibgw_gateway *gw);

#endif /* IBGW_GATEWAY_IPOIB_LISTENERS_H */
