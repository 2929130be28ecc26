/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where packets wait while the gateway learns something. Each pair of addresses has its own queue,
 * so that its later packets cannot overtake, and so that a flood leaves room for the answer that it
 * waits for. @eth is NULL for a packet from InfiniBand. One from Ethernet keeps its VLAN tag.
 */
#ifndef IBGW_GATEWAY_IO_PENDING_H
#define IBGW_GATEWAY_IO_PENDING_H

#include "gateway/state/gateway.h"

#define IBGW_MAX_PENDING_QUEUES		512
/* The packets that may wait behind the first of their queues. */
#define IBGW_MAX_PENDING_BACKLOG	512

typedef enum ibgw_drop ibgw_pending_retry_fn(struct ibgw_gateway *gw, struct sk_buff *skb,
					     const struct ethhdr *eth);

struct ibgw_pending {
	struct ibgw_table queues;
	struct ibgw_quota backlog;	/* the table's lock guards it */
	ibgw_pending_retry_fn *retry;
};

enum ibgw_drop ibgw_pending_look_ahead(struct ibgw_gateway *gw, const struct sk_buff *skb,
				       const struct ethhdr *eth);
bool ibgw_pending_add(struct ibgw_gateway *gw, struct sk_buff *skb, const struct ethhdr *eth,
		      enum ibgw_drop reason);
void ibgw_pending_retry(struct ibgw_gateway *gw, bool tick);
int ibgw_pending_init(struct ibgw_gateway *gw, ibgw_pending_retry_fn *retry);
void ibgw_pending_destroy(struct ibgw_gateway *gw);

/* IBGW_PASS unless the packet has to wait behind others. */
static inline enum ibgw_drop ibgw_pending_order(struct ibgw_gateway *gw, const struct sk_buff *skb,
						const struct ethhdr *eth)
{
	if (likely(!READ_ONCE(gw->pending->queues.count)))
		return IBGW_PASS;
	return ibgw_pending_look_ahead(gw, skb, eth);
}

#endif /* IBGW_GATEWAY_IO_PENDING_H */
