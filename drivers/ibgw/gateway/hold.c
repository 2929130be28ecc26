// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Where packets wait while the gateway learns something. Each flow has its own queue, so that its
 * later packets cannot overtake, and so that a flood leaves room for the answer that it waits for.
 */
#include "hold.h"

#define HOLD_TIME	(4 * HZ)

/* Only the worker removes one, once it has passed the last packet on. */
struct held_flow {
	struct ibgw_entry entry;
	u32 key;
	bool from_ethernet;
	enum ibgw_drop reason;
	struct sk_buff_head packets;
};

struct held_packet {
	unsigned long deadline;
	struct ethhdr eth;
};

static struct held_packet *held_of(struct sk_buff *skb)
{
	return (struct held_packet *)skb->cb;
}

/* One that has no partition counts against the first slot. */
static struct ibgw_partition *partition_of(struct ibgw_gateway *gw, const struct sk_buff *skb,
					   const struct ethhdr *eth)
{
	const struct ibgw_bth *bth;

	if (eth)
		return ibgw_partition_by_vlan(gw, ibgw_vlan_of(skb)) ?: gw->partitions;
	bth = ibgw_lrh_bth(ibgw_skb_lrh(skb));
	return ibgw_partition_by_pkey(gw, be16_to_cpu(bth->pkey)) ?: gw->partitions;
}

/* Two flows with one key only wait for each other. */
static u32 key_of(const struct ibgw_partition *part, const struct sk_buff *skb,
		  const struct ethhdr *eth)
{
	struct {
		u8 addresses[2 * sizeof(struct in6_addr)];
		u64 slot;
	} __aligned(SIPHASH_ALIGNMENT) name = { .slot = part->slot };

	if (!eth)
		return ibgw_table_key(&part->gw->held, be16_to_cpu(ibgw_skb_lrh(skb)->slid),
				      be16_to_cpu(ibgw_skb_lrh(skb)->dlid), part->slot);
	if (eth->h_proto == htons(ETH_P_IP))
		skb_copy_bits(skb, offsetof(struct iphdr, saddr), name.addresses,
			      2 * sizeof(__be32));
	else if (eth->h_proto == htons(ETH_P_IPV6))
		skb_copy_bits(skb, offsetof(struct ipv6hdr, saddr), name.addresses,
			      sizeof(name.addresses));
	else
		memcpy(name.addresses, eth, sizeof(*eth));
	return siphash(&name, sizeof(name), &part->gw->held.secret);
}

static struct held_flow *find(struct ibgw_partition *part, u32 key, bool from_ethernet)
{
	struct held_flow *flow;

	ibgw_table_for_each_possible(&part->gw->held, flow, key)
		if (flow->key == key && flow->from_ethernet == from_ethernet &&
		    flow->entry.slot == part->slot)
			return flow;
	return NULL;
}

/* The verdict for a packet that has others of its flow waiting ahead of it. */
enum ibgw_drop ibgw_hold_look_ahead(struct ibgw_gateway *gw, const struct sk_buff *skb,
				    const struct ethhdr *eth)
{
	struct ibgw_partition *part = partition_of(gw, skb, eth);
	const struct held_flow *flow = find(part, key_of(part, skb, eth), eth);

	return flow ? ibgw_wait(READ_ONCE(flow->reason)) : IBGW_PASS;
}

static struct held_flow *add(struct ibgw_partition *part, u32 key, bool from_ethernet)
{
	struct held_flow *flow = kzalloc(sizeof(*flow), GFP_ATOMIC | __GFP_NOWARN);

	if (!flow)
		return NULL;
	flow->key = key;
	flow->from_ethernet = from_ethernet;
	flow->reason = IBGW_DROP_QUEUE_FULL;
	__skb_queue_head_init(&flow->packets);
	ibgw_table_insert(&part->gw->held, &flow->entry, part, key);
	return flow;
}

/* The flow in which one more packet may wait, if there is room for it. */
static struct held_flow *reserve(struct ibgw_partition *part, u32 key, bool from_ethernet)
{
	struct held_flow *flow = find(part, key, from_ethernet);
	struct ibgw_gateway *gw = part->gw;

	lockdep_assert_held(&gw->held.lock);
	if (!flow && ibgw_table_has_room(&gw->held, part))
		return add(part, key, from_ethernet);
	if (flow && ibgw_quota_has_room(&gw->followers, part->slot, IBGW_MAX_FOLLOWERS)) {
		ibgw_quota_charge(&gw->followers, part->slot);
		return flow;
	}
	ibgw_count(gw->stats, IBGW_WAIT_TABLE_FULL);
	return NULL;
}

bool ibgw_hold(struct ibgw_gateway *gw, struct sk_buff *skb, const struct ethhdr *eth,
	       enum ibgw_drop reason)
{
	struct ibgw_partition *part = partition_of(gw, skb, eth);
	u32 key = key_of(part, skb, eth);
	struct held_flow *flow;

	held_of(skb)->deadline = jiffies + HOLD_TIME;
	if (eth)
		held_of(skb)->eth = *eth;

	spin_lock(&gw->held.lock);
	flow = reserve(part, key, eth);
	if (flow) {
		WRITE_ONCE(flow->reason, reason);
		__skb_queue_tail(&flow->packets, skb);
	}
	spin_unlock(&gw->held.lock);
	return flow;
}

/* Returns true if the flow has another packet that is worth a try. */
static bool retry_first(struct ibgw_gateway *gw, struct held_flow *flow)
{
	struct held_packet held;
	enum ibgw_drop verdict;
	struct sk_buff *skb;
	bool waits, more;

	spin_lock(&gw->held.lock);
	skb = __skb_dequeue(&flow->packets);
	spin_unlock(&gw->held.lock);

	held = *held_of(skb);
	verdict = ibgw_dispatch_again(gw, skb, flow->from_ethernet ? &held.eth : NULL);
	waits = verdict & IBGW_DROP_UNLESS_SOON && time_before(jiffies, held.deadline);
	if (verdict && !waits)
		ibgw_fabric_drop(&gw->fabric, skb, verdict & ~IBGW_DROP_UNLESS_SOON);

	spin_lock(&gw->held.lock);
	if (waits)
		__skb_queue_head(&flow->packets, skb);
	more = !skb_queue_empty(&flow->packets);
	if (!more)
		ibgw_table_del(&gw->held, &flow->entry);
	else if (!waits)
		ibgw_quota_uncharge(&gw->followers, flow->entry.slot);
	spin_unlock(&gw->held.lock);
	return more && !waits;
}

static void retry_flow(struct ibgw_gateway *gw, struct held_flow *flow)
{
	unsigned int budget = IBGW_MAX_FOLLOWERS;
	bool more;

	do {
		ibgw_packets_begin();
		more = retry_first(gw, flow);
		ibgw_packets_end();
	} while (more && --budget);
	if (more)
		ibgw_gateway_wake(gw, IBGW_DUE_RETRY);
}

/* Any answer from the SA leads here, so only a tick tries all of a long table. */
void ibgw_hold_retry(struct ibgw_gateway *gw, bool tick)
{
	unsigned int count = READ_ONCE(gw->held.count);
	struct held_flow *flow;

	if (!tick)
		count = min_t(unsigned int, count, NAPI_POLL_WEIGHT);
	for (; count; count--) {
		spin_lock_bh(&gw->held.lock);
		flow = list_first_entry(&gw->held.order, struct held_flow, entry.order);
		ibgw_table_put_last(&gw->held, &flow->entry);
		spin_unlock_bh(&gw->held.lock);
		retry_flow(gw, flow);
	}
}

void ibgw_hold_destroy(struct ibgw_gateway *gw)
{
	struct held_flow *flow;

	list_for_each_entry(flow, &gw->held.order, entry.order)
		__skb_queue_purge(&flow->packets);
	ibgw_table_destroy(&gw->held);
}
