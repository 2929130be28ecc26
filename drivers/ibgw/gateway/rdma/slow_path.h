/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checking an RDMA packet against the tables, and finding its new headers. */
#ifndef IBGW_GATEWAY_RDMA_SLOW_PATH_H
#define IBGW_GATEWAY_RDMA_SLOW_PATH_H

#include "gateway/state/host.h"
#include "gateway/state/peer.h"

struct ibgw_gateway;

void ibgw_slow_path_address_roce(struct ibgw_gateway *gw, struct ibgw_roce_path *path,
				 const struct in6_addr *source, const struct in6_addr *destination,
				 u8 priority, u32 qpn);
enum ibgw_drop ibgw_slow_path_to_roce(struct ibgw_gateway *gw, struct ibgw_peer *peer,
				      struct sk_buff *skb, struct ibgw_packet *pkt);
enum ibgw_drop ibgw_slow_path_multicast_to_roce(struct ibgw_partition *part, struct sk_buff *skb,
						struct ibgw_packet *pkt);
enum ibgw_drop ibgw_slow_path_to_ib(struct ibgw_partition *part, struct sk_buff *skb,
				    struct ibgw_packet *pkt, const struct ethhdr *eth,
				    const struct ibgw_host *host);

#endif /* IBGW_GATEWAY_RDMA_SLOW_PATH_H */
