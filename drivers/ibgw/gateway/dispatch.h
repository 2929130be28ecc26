/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which part of the gateway takes a packet that the fast path has left. @eth is NULL for a packet
 * from InfiniBand. One from Ethernet keeps its VLAN tag. All of these run under RCU, with bottom
 * halves off.
 */
#ifndef IBGW_GATEWAY_DISPATCH_H
#define IBGW_GATEWAY_DISPATCH_H

#include "gateway/state/gateway.h"

void ibgw_dispatch_from_vca(struct ibgw_vca *vca, struct sk_buff *skb, struct ibgw_packet *pkt);
enum ibgw_drop ibgw_dispatch_from_ethernet(struct ibgw_gateway *gw, struct sk_buff *skb,
					   const struct ethhdr *eth, struct ibgw_packet *pkt);
void ibgw_dispatch_drop_or_queue(struct ibgw_gateway *gw, struct sk_buff *skb,
				 const struct ethhdr *eth, enum ibgw_drop verdict);
enum ibgw_drop ibgw_dispatch_retry(struct ibgw_gateway *gw, struct sk_buff *skb,
				   const struct ethhdr *eth);

#endif /* IBGW_GATEWAY_DISPATCH_H */
