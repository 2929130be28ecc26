/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Congestion notification packets (CNPs). Each side has its own kind, so one is verified and made
 * anew, on the strict priority. The gateway also makes them itself for an uplink's queue, since rxe
 * never would.
 */
#ifndef IBGW_GATEWAY_RDMA_CNP_H
#define IBGW_GATEWAY_RDMA_CNP_H

#include "gateway/state/peer.h"

struct ibgw_gateway;
struct ibgw_qos;

void ibgw_cnp_send_to_peer(struct ibgw_gateway *gw, struct ibgw_peer *peer, u32 qpn,
			   const struct in6_addr *source, struct ethhdr *eth, bool only_if_paced);
enum ibgw_drop ibgw_cnp_to_roce(struct ibgw_gateway *gw, struct ibgw_peer *peer,
				struct sk_buff *skb, const struct in6_addr *source,
				struct ethhdr *eth);
enum ibgw_drop ibgw_cnp_to_ib(struct ibgw_gateway *gw, struct ibgw_peer *peer, struct sk_buff *skb,
			      struct ibgw_ib_path *path);
void ibgw_cnp_uplink_marked(struct ibgw_qos *qos, const struct sk_buff *skb);

#endif /* IBGW_GATEWAY_RDMA_CNP_H */
