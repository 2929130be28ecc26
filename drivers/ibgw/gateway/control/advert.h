/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ownership advertisements. Documentation/guides/failover.md has the format. */
#ifndef IBGW_GATEWAY_CONTROL_ADVERT_H
#define IBGW_GATEWAY_CONTROL_ADVERT_H

#include "gateway/state/partition.h"

struct ibgw_gateway;

enum ibgw_drop ibgw_advert_receive(struct ibgw_partition *part, struct sk_buff *skb);
void ibgw_advert_work(struct ibgw_gateway *gw);

#endif /* IBGW_GATEWAY_CONTROL_ADVERT_H */
