/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finding the address of a host that is known only by its LID. No protocol asks that. So the
 * gateway asks for every IPv4 address that the subnet may have, or pings all IPv6 hosts.
 */
#ifndef IBGW_GATEWAY_IPOIB_ARP_SCAN_H
#define IBGW_GATEWAY_IPOIB_ARP_SCAN_H

#include "gateway/state/partition.h"

void ibgw_arp_scan_request(struct ibgw_partition *part);
void ibgw_arp_scan_end_holdoff(struct ibgw_partition *part);
void ibgw_arp_scan_find_sender(struct ibgw_partition *part, const struct in6_addr *destination);
void ibgw_arp_scan_tick(struct ibgw_partition *part);

#endif /* IBGW_GATEWAY_IPOIB_ARP_SCAN_H */
