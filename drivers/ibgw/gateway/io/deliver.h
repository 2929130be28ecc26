/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Handing packets to Linux, as frames that the netdev has received. They keep their hash and their
 * queue mapping, so RoCEv2 must have been through ibgw_tx_queue_pin().
 */
#ifndef IBGW_GATEWAY_IO_DELIVER_H
#define IBGW_GATEWAY_IO_DELIVER_H

#include <linux/if_vlan.h>

#include "gateway/state/gateway.h"

/* Every poll may have a batch under way when an uplink fills. All must fit half the headroom. */
#define IBGW_BATCHES_IN_HEADROOM \
	(2 * clamp_t(u32, num_online_cpus(), IBGW_HCA_PORT, IBGW_HCA_PORT * IBGW_MAX_CHANNELS))

/* For Linux to receive together, all of one priority. Each CPU's own, with bottom halves off. */
struct ibgw_batch {
	struct list_head packets;
	u32 bytes;
	u8 priority;
};

void ibgw_deliver_packet(struct ibgw_partition *part, struct sk_buff *skb, const struct ethhdr *eth,
			 u8 priority);
void ibgw_deliver_send_batch(struct ibgw_gateway *gw);
void ibgw_deliver_deferred(struct ibgw_partition *part, struct sk_buff *skb,
			   const struct ethhdr *eth);

/* A full uplink applies backpressure, which it cannot do to packets in a batch. */
static inline u32 ibgw_deliver_batch_limit(const struct ibgw_qos_profile *profile, u8 priority)
{
	const struct ibgw_thresholds *limits = &profile->queueing.limits[priority];

	if (!profile->has_uplinks || !(profile->queueing.lossless & BIT(priority)))
		return U32_MAX;
	return (limits->size - limits->xoff) / IBGW_BATCHES_IN_HEADROOM;
}

static inline void ibgw_deliver_flush(struct ibgw_gateway *gw)
{
	if (__this_cpu_read(gw->batch->bytes))
		ibgw_deliver_send_batch(gw);
}

/* At the netdev. @bytes are without the Ethernet headers. */
static inline void ibgw_deliver_count_received(struct ibgw_gateway *gw, unsigned int packets,
					       unsigned int bytes)
{
	struct pcpu_sw_netstats *stats = this_cpu_ptr(gw->dev->tstats);

	u64_stats_update_begin(&stats->syncp);
	u64_stats_add(&stats->rx_packets, packets);
	u64_stats_add(&stats->rx_bytes, bytes + packets * ETH_HLEN);
	u64_stats_update_end(&stats->syncp);
}

/* There, and for their priority. */
static inline void ibgw_deliver_count(struct ibgw_gateway *gw, u8 priority, unsigned int packets,
				      unsigned int bytes)
{
	ibgw_count_priority(gw->stats, priority, IBGW_PRIO_TO_ETH_BYTES, bytes);
	ibgw_count_priority(gw->stats, priority, IBGW_PRIO_TO_ETH_PACKETS, packets);
	ibgw_deliver_count_received(gw, packets, bytes);
}

static __always_inline void ibgw_deliver_push_header(struct ibgw_partition *part,
						     struct sk_buff *skb, const struct ethhdr *eth)
{
	struct ibgw_gateway *gw = part->gw;

	if (part->vlan)
		__vlan_hwaccel_put_tag(skb, htons(ETH_P_8021Q),
				       part->vlan | skb->priority << VLAN_PRIO_SHIFT);
	else
		__vlan_hwaccel_clear_tag(skb);
	memcpy(__skb_push(skb, ETH_HLEN), eth, ETH_HLEN);
	skb->pkt_type = PACKET_HOST;
	skb->protocol = eth_type_trans(skb, gw->dev);
}

/**
 * ibgw_deliver_batched() - Add a packet to this CPU's batch for Linux
 * @part: the partition
 * @skb: as for ibgw_deliver_packet(), with its priority set
 * @eth: its Ethernet header
 * @limit: the batch goes sooner if it reaches so many bytes
 *
 * Only in a poll, which flushes the batch. It takes @skb.
 *
 * Context: RCU, with bottom halves off.
 */
static __always_inline void ibgw_deliver_batched(struct ibgw_partition *part, struct sk_buff *skb,
						 const struct ethhdr *eth, u32 limit)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_batch *batch = this_cpu_ptr(gw->batch);

	lockdep_assert_in_softirq();
	if (unlikely(skb->tstamp)) {
		ibgw_deliver_packet(part, skb, eth, skb->priority);
		return;
	}
	if (unlikely(!batch->bytes || batch->priority != skb->priority)) {
		ibgw_deliver_flush(gw);
		INIT_LIST_HEAD(&batch->packets);
		batch->priority = skb->priority;
	}
	ibgw_deliver_count(gw, skb->priority, 1, skb->len);
	ibgw_deliver_push_header(part, skb, eth);
	list_add_tail(&skb->list, &batch->packets);
	batch->bytes += ibgw_queue_cost(skb->len + ETH_HLEN);
	if (unlikely(batch->bytes >= limit))
		ibgw_deliver_send_batch(gw);
}

#endif /* IBGW_GATEWAY_IO_DELIVER_H */
