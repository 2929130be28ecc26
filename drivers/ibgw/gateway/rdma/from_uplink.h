/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The shortcut toward InfiniBand: from an inlet straight to a link. */
#ifndef IBGW_GATEWAY_RDMA_FROM_UPLINK_H
#define IBGW_GATEWAY_RDMA_FROM_UPLINK_H

#include "inlet.h"
#include "obstacle.h"

struct ibgw_flow;

void ibgw_from_uplink(struct ibgw_inlet *inlet, struct list_head *packets);
enum ibgw_obstacle ibgw_from_uplink_learn(struct ibgw_flow *model, struct sk_buff *skb);

#endif /* IBGW_GATEWAY_RDMA_FROM_UPLINK_H */
