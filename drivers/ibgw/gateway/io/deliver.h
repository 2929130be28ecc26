/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Handing packets to Linux, as frames that the netdev has received. */
#ifndef IBGW_GATEWAY_IO_DELIVER_H
#define IBGW_GATEWAY_IO_DELIVER_H

#include "gateway/state/gateway.h"

/* For Linux to receive together, all of one priority. Each CPU's own, with bottom halves off. */
struct ibgw_batch {
	struct list_head packets;
	u32 bytes;
	u8 priority;
};

void ibgw_deliver_packet(struct ibgw_partition *part, struct sk_buff *skb, const struct ethhdr *eth,
			 u8 priority);
void ibgw_deliver_send_batch(struct ibgw_gateway *gw);
void ibgw_deliver_batched(struct ibgw_partition *part, struct sk_buff *skb,
			  const struct ethhdr *eth, u32 limit);
void ibgw_deliver_deferred(struct ibgw_partition *part, struct sk_buff *skb,
			   const struct ethhdr *eth);

static inline void ibgw_deliver_flush(struct ibgw_gateway *gw)
{
	if (__this_cpu_read(gw->batch->bytes))
		ibgw_deliver_send_batch(gw);
}

static inline void ibgw_deliver_count(struct ibgw_gateway *gw, const struct sk_buff *skb)
{
	struct ibgw_stats __percpu *stats = gw->stats;
	u8 priority = skb->priority;

	ibgw_count_priority(stats, priority, IBGW_PRIO_TO_ETH_BYTES, skb->len);
	ibgw_count_priority(stats, priority, IBGW_PRIO_TO_ETH_PACKETS, 1);
}

#endif /* IBGW_GATEWAY_IO_DELIVER_H */
