/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The packets of cached flows, which skip the switch's tables and the gateway's. */
#ifndef IBGW_GATEWAY_RDMA_FAST_PATH_H
#define IBGW_GATEWAY_RDMA_FAST_PATH_H

#include "flow.h"

bool ibgw_fast_path_to_roce(struct ibgw_extport *extport, struct sk_buff *skb,
			    struct ibgw_packet *pkt);
void ibgw_fast_path_to_ib(struct ibgw_gateway *gw, struct ibgw_flow *flow, struct sk_buff *skb,
			  struct ibgw_packet *pkt);
bool ibgw_fast_path_from_netdev(struct ibgw_gateway *gw, struct sk_buff *skb,
				const struct ethhdr *eth, struct ibgw_packet *pkt);

/* Afterwards @pkt is a view of @skb, which starts at its IP header. */
static __always_inline bool ibgw_fast_path_parse(struct sk_buff *skb, struct ibgw_packet *pkt)
{
	return likely(pskb_may_pull(skb, min_t(unsigned int, skb->len, IBGW_PARSE_LEN)) &&
		      !ibgw_parse_roce(pkt, skb->data, skb->len));
}

#endif /* IBGW_GATEWAY_RDMA_FAST_PATH_H */
