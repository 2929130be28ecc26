/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The packets of cached flows, which skip the switch's tables and the gateway's. */
#ifndef IBGW_GATEWAY_RDMA_FAST_PATH_H
#define IBGW_GATEWAY_RDMA_FAST_PATH_H

#include "gateway/state/gateway.h"

unsigned int ibgw_fast_path_to_roce(struct ibgw_extport *extport, struct sk_buff_head *packets);
bool ibgw_fast_path_from_netdev(struct ibgw_gateway *gw, struct sk_buff *skb,
				const struct ethhdr *eth);

#endif /* IBGW_GATEWAY_RDMA_FAST_PATH_H */
