// SPDX-License-Identifier: GPL-2.0-or-later
#include "pending.h"

#include <linux/slab.h>

#include "gateway/lib/ip.h"
#include "gateway/lib/quota.h"
#include "gateway/lib/table.h"
#include "gateway/lib/verdict.h"
#include "gateway/state/gateway.h"
#include "gateway/state/partition.h"

#define WAIT_TIME	(4 * HZ)

/* Only the worker removes one, once it has passed the last packet on. */
struct ibgw_pending_queue {
	struct ibgw_entry entry;
	u32 key;
	bool from_ethernet;
	enum ibgw_drop reason;
	struct sk_buff_head packets;
};

struct ibgw_pending_cb {
	unsigned long deadline;
	struct ethhdr eth;
};

static struct ibgw_pending_cb *ibgw_pending_cb(struct sk_buff *skb)
{
	return (struct ibgw_pending_cb *)skb->cb;
}

/* One that has no partition counts against the first slot. */
static struct ibgw_partition *ibgw_pending_partition(struct ibgw_gateway *gw,
						     const struct sk_buff *skb,
						     const struct ethhdr *eth)
{
	const struct ibgw_bth *bth;

	if (eth)
		return ibgw_partition_by_vlan(gw, ibgw_skb_vlan(skb)) ?: gw->partitions;
	bth = ibgw_lrh_bth(ibgw_skb_lrh(skb));
	return ibgw_partition_by_pkey(gw, be16_to_cpu(bth->pkey)) ?: gw->partitions;
}

/* The packet's headers have not been checked yet. */
static bool ibgw_pending_is_roce(const struct sk_buff *skb, const struct ethhdr *eth)
{
	if (eth->h_proto == htons(ETH_P_IP))
		return skb_headlen(skb) >= sizeof(struct iphdr) && ibgw_ip_is_roce(skb);
	return eth->h_proto == htons(ETH_P_IPV6) && skb_headlen(skb) >= sizeof(struct ipv6hdr) &&
	       ibgw_ip_is_roce(skb);
}

/*
 * Two pairs of addresses with one key only wait for each other. RDMA has queues of its own: its
 * slow path must not wait behind IP while the fast path goes ahead.
 */
static u32 ibgw_pending_key(const struct ibgw_partition *part, const struct sk_buff *skb,
			    const struct ethhdr *eth)
{
	struct {
		u8 addresses[2 * sizeof(struct in6_addr)];
		u32 slot;
		u32 roce;
	} __aligned(SIPHASH_ALIGNMENT) name = { .slot = part->slot };

	if (!eth)
		return ibgw_table_key(&part->gw->pending->queues,
				      be16_to_cpu(ibgw_skb_lrh(skb)->slid),
				      be16_to_cpu(ibgw_skb_lrh(skb)->dlid), part->slot);
	if (eth->h_proto == htons(ETH_P_IP))
		skb_copy_bits(skb, offsetof(struct iphdr, saddr), name.addresses,
			      2 * sizeof(__be32));
	else if (eth->h_proto == htons(ETH_P_IPV6))
		skb_copy_bits(skb, offsetof(struct ipv6hdr, saddr), name.addresses,
			      sizeof(name.addresses));
	else
		memcpy(name.addresses, eth, sizeof(*eth));
	name.roce = ibgw_pending_is_roce(skb, eth);
	return siphash(&name, sizeof(name), &part->gw->pending->queues.secret);
}

static struct ibgw_pending_queue *ibgw_pending_find(struct ibgw_partition *part, u32 key,
						    bool from_ethernet)
{
	struct ibgw_pending_queue *queue;

	ibgw_table_for_each_possible(&part->gw->pending->queues, queue, key)
		if (queue->key == key && queue->from_ethernet == from_ethernet &&
		    queue->entry.slot == part->slot)
			return queue;
	return NULL;
}

/* The verdict for a packet whose queue may have others waiting ahead of it. */
enum ibgw_drop ibgw_pending_look_ahead(struct ibgw_gateway *gw, const struct sk_buff *skb,
				       const struct ethhdr *eth)
{
	struct ibgw_partition *part = ibgw_pending_partition(gw, skb, eth);
	u32 key = ibgw_pending_key(part, skb, eth);
	const struct ibgw_pending_queue *queue = ibgw_pending_find(part, key, eth);

	return queue ? ibgw_verdict_wait(READ_ONCE(queue->reason)) : IBGW_PASS;
}

static struct ibgw_pending_queue *ibgw_pending_add_queue(struct ibgw_partition *part, u32 key,
							 bool from_ethernet)
{
	struct ibgw_pending_queue *queue = kzalloc(sizeof(*queue), GFP_ATOMIC | __GFP_NOWARN);

	if (!queue)
		return NULL;
	queue->key = key;
	queue->from_ethernet = from_ethernet;
	queue->reason = IBGW_DROP_QUEUE_FULL;
	__skb_queue_head_init(&queue->packets);
	ibgw_table_insert(&part->gw->pending->queues, &queue->entry, part->slot, key);
	return queue;
}

/* The queue in which one more packet may wait, if there is room for it. */
static struct ibgw_pending_queue *ibgw_pending_reserve(struct ibgw_partition *part, u32 key,
						       bool from_ethernet)
{
	struct ibgw_pending_queue *queue = ibgw_pending_find(part, key, from_ethernet);
	struct ibgw_gateway *gw = part->gw;

	lockdep_assert_held(&gw->pending->queues.lock);
	if (!queue && ibgw_table_has_room(&gw->pending->queues, part->slot))
		return ibgw_pending_add_queue(part, key, from_ethernet);
	if (queue &&
	    ibgw_quota_has_room(&gw->pending->backlog, part->slot, IBGW_MAX_PENDING_BACKLOG)) {
		ibgw_quota_charge(&gw->pending->backlog, part->slot);
		return queue;
	}
	ibgw_count(gw->stats, IBGW_WAIT_TABLE_FULL);
	return NULL;
}

/**
 * ibgw_pending_add() - Queue a packet until it can pass, or its time is up
 * @gw: the gateway
 * @skb: the packet
 * @eth: its Ethernet header, or NULL if it is from InfiniBand
 * @reason: why it is dropped if it never passes
 *
 * Context: RCU, with bottom halves off.
 * Return: true if it was taken, false if there is no room and it is still the caller's.
 */
bool ibgw_pending_add(struct ibgw_gateway *gw, struct sk_buff *skb, const struct ethhdr *eth,
		      enum ibgw_drop reason)
{
	struct ibgw_partition *part = ibgw_pending_partition(gw, skb, eth);
	u32 key = ibgw_pending_key(part, skb, eth);
	struct ibgw_pending_queue *queue;

	lockdep_assert_in_softirq();
	ibgw_pending_cb(skb)->deadline = jiffies + WAIT_TIME;
	if (eth)
		ibgw_pending_cb(skb)->eth = *eth;

	spin_lock(&gw->pending->queues.lock);
	queue = ibgw_pending_reserve(part, key, eth);
	if (queue) {
		WRITE_ONCE(queue->reason, reason);
		__skb_queue_tail(&queue->packets, skb);
	}
	spin_unlock(&gw->pending->queues.lock);
	return queue;
}

/* Returns true if the queue has another packet that is worth a try. */
static bool ibgw_pending_retry_first(struct ibgw_gateway *gw, struct ibgw_pending_queue *queue)
{
	struct ibgw_pending_cb cb;
	enum ibgw_drop verdict;
	struct sk_buff *skb;
	bool waits, more;

	spin_lock(&gw->pending->queues.lock);
	skb = __skb_dequeue(&queue->packets);
	spin_unlock(&gw->pending->queues.lock);

	cb = *ibgw_pending_cb(skb);
	verdict = gw->pending->retry(gw, skb, queue->from_ethernet ? &cb.eth : NULL);
	waits = verdict & IBGW_VERDICT_WAIT && time_before(jiffies, cb.deadline);
	if (verdict && !waits)
		ibgw_fabric_drop(&gw->fabric, skb, verdict & ~IBGW_VERDICT_WAIT);

	spin_lock(&gw->pending->queues.lock);
	if (waits)
		__skb_queue_head(&queue->packets, skb);
	more = !skb_queue_empty(&queue->packets);
	if (!more)
		ibgw_table_del(&gw->pending->queues, &queue->entry);
	else if (!waits)
		ibgw_quota_uncharge(&gw->pending->backlog, queue->entry.slot);
	spin_unlock(&gw->pending->queues.lock);
	return more && !waits;
}

static void ibgw_pending_retry_queue(struct ibgw_gateway *gw, struct ibgw_pending_queue *queue)
{
	unsigned int budget = IBGW_MAX_PENDING_BACKLOG;
	bool more;

	do {
		ibgw_packets_begin();
		more = ibgw_pending_retry_first(gw, queue);
		ibgw_packets_end();
	} while (more && --budget);
	if (more)
		ibgw_gateway_wake(gw, IBGW_DUE_RETRY);
}

/*
 * For the worker alone. Any answer from the SA leads here, so only a tick tries all of a long
 * table.
 */
void ibgw_pending_retry(struct ibgw_gateway *gw, bool tick)
{
	unsigned int count = READ_ONCE(gw->pending->queues.count);
	struct ibgw_pending_queue *queue;

	if (!tick)
		count = min_t(unsigned int, count, NAPI_POLL_WEIGHT);
	for (; count; count--) {
		spin_lock_bh(&gw->pending->queues.lock);
		queue = list_first_entry(&gw->pending->queues.order, struct ibgw_pending_queue,
					 entry.order);
		ibgw_table_put_last(&gw->pending->queues, &queue->entry);
		spin_unlock_bh(&gw->pending->queues.lock);
		ibgw_pending_retry_queue(gw, queue);
	}
}

int ibgw_pending_init(struct ibgw_gateway *gw, ibgw_pending_retry_fn *retry)
{
	gw->pending->retry = retry;
	return ibgw_table_init(&gw->pending->queues, IBGW_MAX_PENDING_QUEUES);
}

void ibgw_pending_destroy(struct ibgw_gateway *gw)
{
	struct ibgw_pending_queue *queue;

	list_for_each_entry(queue, &gw->pending->queues.order, entry.order)
		__skb_queue_purge(&queue->packets);
	ibgw_table_destroy(&gw->pending->queues);
}
