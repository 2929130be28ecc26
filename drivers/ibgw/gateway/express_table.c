// SPDX-License-Identifier: GPL-2.0-or-later
/* The table of established flows. One that finds no room just goes on taking the long way. */
#include <linux/random.h>

#include "express.h"

#define BUCKET_LIMIT	8

static void forget(struct ibgw_express_table *table, struct ibgw_express *flow)
{
	hlist_del_rcu(&flow->hash);
	ibgw_quota_uncharge(&table->quota, flow->slot);
	WRITE_ONCE(table->count, table->count - 1);
	dst_release(flow->route.dst);
	kfree_rcu(flow, rcu);
}

/* Forgets the stale ones, and any with the key of @newer. Returns how many are left. */
static unsigned int weed(struct ibgw_gateway *gw, struct hlist_head *bucket,
			 const struct ibgw_express *newer)
{
	struct ibgw_express *flow;
	struct hlist_node *next;
	unsigned int left = 0;

	hlist_for_each_entry_safe(flow, next, bucket, hash)
		if (flow->generation != atomic_read(&gw->fabric.generation) ||
		    (newer && ibgw_express_has_key(flow, &newer->key, newer->key_words)))
			forget(&gw->express, flow);
		else
			left++;
	return left;
}

void ibgw_express_add(struct ibgw_gateway *gw, const struct ibgw_express *flow)
{
	struct hlist_head *bucket = ibgw_express_bucket(gw, &flow->key, flow->key_words);
	struct ibgw_express_table *table = &gw->express;
	struct ibgw_express *copy = NULL;

	/* So that a full table does not make every CPU queue for its lock. */
	if (spin_trylock(&table->lock)) {
		if (weed(gw, bucket, flow) < BUCKET_LIMIT &&
		    ibgw_quota_has_room(&table->quota, flow->slot, IBGW_MAX_EXPRESS))
			copy = kmemdup(flow, sizeof(*flow), GFP_ATOMIC | __GFP_NOWARN);
		if (copy) {
			hlist_add_head_rcu(&copy->hash, bucket);
			ibgw_quota_charge(&table->quota, copy->slot);
			WRITE_ONCE(table->count, table->count + 1);
		}
		spin_unlock(&table->lock);
	}
	if (!copy)
		dst_release(flow->route.dst);
}

static void weed_all(struct ibgw_gateway *gw)
{
	struct ibgw_express_table *table = &gw->express;
	unsigned int i;

	table->weeded = atomic_read(&gw->fabric.generation);
	for (i = 0; i < BIT(IBGW_EXPRESS_BITS) && READ_ONCE(table->count); i++) {
		if (hlist_empty(&table->buckets[i]))
			continue;
		spin_lock_bh(&table->lock);
		weed(gw, &table->buckets[i], NULL);
		spin_unlock_bh(&table->lock);
	}
}

/* Once a second. */
void ibgw_express_age(struct ibgw_gateway *gw)
{
	if (time_after_eq(jiffies, gw->express.expiry)) {
		gw->express.expiry = jiffies + IBGW_EXPRESS_LIFETIME;
		ibgw_fabric_changed(&gw->fabric);
	}
	if (gw->express.weeded != atomic_read(&gw->fabric.generation))
		weed_all(gw);
}

int ibgw_express_init(struct ibgw_gateway *gw)
{
	struct ibgw_express_table *table = &gw->express;

	spin_lock_init(&table->lock);
	table->seed = get_random_u64() | 1;
	table->expiry = jiffies + IBGW_EXPRESS_LIFETIME;
	table->buckets = kvcalloc(BIT(IBGW_EXPRESS_BITS), sizeof(*table->buckets), GFP_KERNEL);
	return table->buckets ? 0 : -ENOMEM;
}

/* Also after a failed start. No packet is in the gateway. */
void ibgw_express_destroy(struct ibgw_gateway *gw)
{
	ibgw_fabric_changed(&gw->fabric);
	weed_all(gw);
	kvfree(gw->express.buckets);
}
