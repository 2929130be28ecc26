/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * With many flows, a packet waits for memory at its bucket, then at its flow, and then at what that
 * points to. Taking a list through each of those steps in turn lets its packets wait together.
 * This only warms the caches, so it may guess. All under RCU.
 */
#ifndef IBGW_GATEWAY_RDMA_PREFETCH_H
#define IBGW_GATEWAY_RDMA_PREFETCH_H

#include "flow.h"

/* Fewer flows than this stay in a processor's own caches. */
#define IBGW_PREFETCH_FLOWS	1024

void ibgw_prefetch_from_link(struct ibgw_gateway *gw, const struct sk_buff_head *packets, u8 port);
void ibgw_prefetch_from_uplink(struct ibgw_gateway *gw, const struct list_head *packets);

static inline bool ibgw_prefetch_pays(const struct ibgw_gateway *gw)
{
	return READ_ONCE(gw->flow_cache.quota.total) >= IBGW_PREFETCH_FLOWS;
}

#endif /* IBGW_GATEWAY_RDMA_PREFETCH_H */
