/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RoCEv1 does not cross. The gateway only counts what was meant to, and notes who sent it. */
#ifndef IBGW_GATEWAY_RDMA_ROCEV1_H
#define IBGW_GATEWAY_RDMA_ROCEV1_H

#include "gateway/state/partition.h"
#include "wire/drop.h"

struct ibgw_gateway;

enum ibgw_drop ibgw_rocev1_transmit(struct ibgw_partition *part, const struct sk_buff *skb);
void ibgw_rocev1_watch(struct ibgw_gateway *gw);
void ibgw_rocev1_unwatch(struct ibgw_gateway *gw);

#endif /* IBGW_GATEWAY_RDMA_ROCEV1_H */
