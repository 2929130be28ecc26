/* SPDX-License-Identifier: GPL-2.0-or-later */
/* ARP's format, on Ethernet and on IPoIB. */
#ifndef IBGW_GATEWAY_IPOIB_ARP_H
#define IBGW_GATEWAY_IPOIB_ARP_H

#include "neighbour.h"

struct sk_buff *ibgw_arp_write(const struct ibgw_discovery *message, const void *sender,
			       const void *target, unsigned int len);
enum ibgw_drop ibgw_arp_receive(struct ibgw_partition *part, struct sk_buff *skb,
				struct ibgw_arrival *arrival);
enum ibgw_drop ibgw_arp_transmit(struct ibgw_partition *part, struct sk_buff *skb,
				 const struct ethhdr *eth, const struct ibgw_host *host);

#endif /* IBGW_GATEWAY_IPOIB_ARP_H */
