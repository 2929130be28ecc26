// SPDX-License-Identifier: GPL-2.0-or-later
#include "flow_cache.h"

#include <linux/hash.h>
#include <linux/jhash.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "gateway/lib/quota.h"

/* How many flows a walk looks at before it lets packets have the lock. */
#define WALK_BATCH	64
#define BUCKET_LIMIT	8
#define IDLE_S		30
/* While the cache is more than three quarters full. A shadowed flow would look idle by this. */
#define SHORT_IDLE_S	2

static struct hlist_head *ibgw_flow_cache_index(struct ibgw_flow_cache *cache,
						enum ibgw_flow_index index, u32 tag)
{
	lockdep_assert_held(&cache->lock);
	return &cache->indexes[index << IBGW_FLOW_INDEX_BITS | hash_32(tag, IBGW_FLOW_INDEX_BITS)];
}

/* Another CPU may have added the key first. */
static bool ibgw_flow_bucket_accepts(struct ibgw_flow_cache *cache, struct hlist_head *bucket,
				     const struct ibgw_flow_key *key)
{
	const struct ibgw_flow_entry *entry;
	unsigned int length = 0;

	hlist_for_each_entry(entry, bucket, node) {
		if (ibgw_flow_entry_has_key(entry, key, key->count))
			return false;
		length++;
	}
	if (length < BUCKET_LIMIT)
		return true;
	ibgw_count(cache->stats, IBGW_FLOW_CACHE_FULL);
	return false;
}

static void ibgw_flow_cache_link(struct ibgw_flow_cache *cache, struct hlist_head *bucket,
				 struct ibgw_flow_entry *entry)
{
	enum ibgw_flow_index index;
	u32 tag;

	for (index = 0; index < IBGW_FLOW_INDEXES; index++) {
		tag = entry->tags[index];
		INIT_HLIST_NODE(&entry->links[index]);
		if (tag)
			hlist_add_head(&entry->links[index],
				       ibgw_flow_cache_index(cache, index, tag));
	}
	entry->idle_s = 0;
	entry->age_s = 0;
	hlist_add_head_rcu(&entry->node, bucket);
	list_add_tail(&entry->list, &cache->entries);
	ibgw_quota_charge(&cache->quota, entry->slot);
}

static void ibgw_flow_cache_unlink(struct ibgw_flow_cache *cache, struct ibgw_flow_entry *entry,
				   enum ibgw_counter counter)
{
	enum ibgw_flow_index index;

	lockdep_assert_held(&cache->lock);
	hlist_del_rcu(&entry->node);
	for (index = 0; index < IBGW_FLOW_INDEXES; index++)
		hlist_del_init(&entry->links[index]);
	list_del_init(&entry->list);
	ibgw_quota_uncharge(&cache->quota, entry->slot);
	ibgw_count(cache->stats, counter);
	call_rcu(&entry->rcu, cache->ops->free);
}

/**
 * ibgw_flow_cache_has_room() - Tell whether a new flow is worth building
 * @cache: the cache
 * @slot: the flow's partition
 *
 * It takes no lock, so that a full cache does not make every CPU queue for one.
 *
 * Return: false, which is counted, if the partition can have no more flows.
 */
bool ibgw_flow_cache_has_room(struct ibgw_flow_cache *cache, u8 slot)
{
	if (ibgw_quota_has_room(&cache->quota, slot, IBGW_MAX_FLOWS))
		return true;
	ibgw_count(cache->stats, IBGW_FLOW_CACHE_FULL);
	return false;
}

/**
 * ibgw_flow_cache_add() - Let packets find a flow
 * @cache: the cache
 * @entry: the flow's, with its key, its slot and what it depends on
 *
 * The flow is validated under the lock that a revalidation takes after its change. So either that
 * revalidation finds the flow, or this function sees the change.
 *
 * Context: Under RCU, with bottom halves off.
 * Return: false if the flow was not taken, and is still the caller's.
 */
bool ibgw_flow_cache_add(struct ibgw_flow_cache *cache, struct ibgw_flow_entry *entry)
{
	struct hlist_head *bucket = ibgw_flow_cache_bucket(cache, &entry->key, entry->key.count);
	bool added;

	spin_lock(&cache->lock);
	added = ibgw_flow_cache_has_room(cache, entry->slot) &&
		ibgw_flow_bucket_accepts(cache, bucket, &entry->key) &&
		cache->ops->is_current(entry);
	if (added)
		ibgw_flow_cache_link(cache, bucket, entry);
	spin_unlock(&cache->lock);
	return added;
}

/**
 * ibgw_flow_cache_del() - End one flow, unless it has just ended
 * @cache: the cache
 * @entry: the result of a lookup
 *
 * Context: Under RCU, with bottom halves off.
 */
void ibgw_flow_cache_del(struct ibgw_flow_cache *cache, struct ibgw_flow_entry *entry)
{
	spin_lock(&cache->lock);
	if (!list_empty(&entry->list))
		ibgw_flow_cache_unlink(cache, entry, IBGW_FLOW_CACHE_INVALIDATIONS);
	spin_unlock(&cache->lock);
}

static void ibgw_flow_cache_revalidate_tag(struct ibgw_flow_cache *cache,
					   enum ibgw_flow_index index, u32 tag)
{
	struct ibgw_flow_entry *entry;
	struct hlist_node *next;

	rcu_read_lock();
	spin_lock_bh(&cache->lock);
	hlist_for_each_entry_safe(entry, next, ibgw_flow_cache_index(cache, index, tag),
				  links[index])
		if (entry->tags[index] == tag &&
		    (index == IBGW_FLOW_BY_QP || !cache->ops->is_current(entry)))
			ibgw_flow_cache_unlink(cache, entry, IBGW_FLOW_CACHE_INVALIDATIONS);
	spin_unlock_bh(&cache->lock);
	rcu_read_unlock();
}

/**
 * ibgw_flow_cache_revalidate_lid() - End the flows of one LID that a change has outdated
 * @cache: the cache
 * @lid: a host's or a peer's
 *
 * Context: After the change. Does not sleep.
 */
void ibgw_flow_cache_revalidate_lid(struct ibgw_flow_cache *cache, u16 lid)
{
	ibgw_flow_cache_revalidate_tag(cache, IBGW_FLOW_BY_HOST, lid);
	ibgw_flow_cache_revalidate_tag(cache, IBGW_FLOW_BY_PEER, lid);
}

/**
 * ibgw_flow_cache_source_tag() - Name the flows that come from one address of a host
 * @cache: the cache
 * @slot: the host's partition
 * @lid: its LID
 * @source: the address
 * @datagram: whether the UD flows are meant, or the others
 *
 * A sender can change a host's source with every packet. The tag is this narrow so that the flows
 * which such a change visits are the ones that it ends, and are not visited again by the next.
 *
 * Return: a tag that is never zero.
 */
u32 ibgw_flow_cache_source_tag(const struct ibgw_flow_cache *cache, u8 slot, u16 lid,
			       const struct in6_addr *source, bool datagram)
{
	u32 host = jhash_3words(slot, lid, datagram, cache->tag_seed);

	return jhash(source, sizeof(*source), host) ?: 1;
}

/**
 * ibgw_flow_cache_revalidate_source() - End the flows from an address that a host no longer uses
 * @cache: the cache
 * @source_tag: from ibgw_flow_cache_source_tag()
 *
 * Context: After the change. Does not sleep.
 */
void ibgw_flow_cache_revalidate_source(struct ibgw_flow_cache *cache, u32 source_tag)
{
	ibgw_flow_cache_revalidate_tag(cache, IBGW_FLOW_BY_SOURCE, source_tag);
}

/**
 * ibgw_flow_cache_qp_tag() - Name a peer's QP
 * @cache: the cache
 * @slot: the peer's partition
 * @peer: its address
 * @qpn: the QP's number
 *
 * Return: a tag that is never zero. Two QPs with one tag only end each other's flows.
 */
u32 ibgw_flow_cache_qp_tag(const struct ibgw_flow_cache *cache, u8 slot,
			   const struct in6_addr *peer, u32 qpn)
{
	return jhash(peer, sizeof(*peer), jhash_2words(slot, qpn, cache->tag_seed)) ?: 1;
}

/**
 * ibgw_flow_cache_invalidate_qp() - End the flows toward a QP whose connection has begun or gone
 * @cache: the cache
 * @qp_tag: from ibgw_flow_cache_qp_tag()
 *
 * Context: After the change. Does not sleep.
 */
void ibgw_flow_cache_invalidate_qp(struct ibgw_flow_cache *cache, u32 qp_tag)
{
	ibgw_flow_cache_revalidate_tag(cache, IBGW_FLOW_BY_QP, qp_tag);
}

/* Visits once each flow that is in the cache now. @visit may end that flow. */
static void ibgw_flow_cache_walk(struct ibgw_flow_cache *cache,
				 void (*visit)(struct ibgw_flow_cache *cache,
					       struct ibgw_flow_entry *entry))
{
	LIST_HEAD(unvisited);	/* the cache's lock guards it */
	struct ibgw_flow_entry *entry;
	unsigned int visits = 0;

	mutex_lock(&cache->walk_lock);
	rcu_read_lock();
	spin_lock_bh(&cache->lock);
	list_splice_init(&cache->entries, &unvisited);
	while ((entry = list_first_entry_or_null(&unvisited, struct ibgw_flow_entry, list))) {
		list_move_tail(&entry->list, &cache->entries);
		visit(cache, entry);
		if (++visits % WALK_BATCH)
			continue;
		spin_unlock_bh(&cache->lock);
		rcu_read_unlock();
		cond_resched();
		rcu_read_lock();
		spin_lock_bh(&cache->lock);
	}
	spin_unlock_bh(&cache->lock);
	rcu_read_unlock();
	mutex_unlock(&cache->walk_lock);
}

static void ibgw_flow_entry_revalidate(struct ibgw_flow_cache *cache, struct ibgw_flow_entry *entry)
{
	if (!cache->ops->is_current(entry))
		ibgw_flow_cache_unlink(cache, entry, IBGW_FLOW_CACHE_INVALIDATIONS);
}

/**
 * ibgw_flow_cache_revalidate_all() - End the flows that a change has outdated, whatever their LIDs
 * @cache: the cache
 *
 * Context: After the change. May sleep.
 */
void ibgw_flow_cache_revalidate_all(struct ibgw_flow_cache *cache)
{
	ibgw_flow_cache_walk(cache, ibgw_flow_entry_revalidate);
}

static void ibgw_flow_entry_refresh(struct ibgw_flow_cache *cache, struct ibgw_flow_entry *entry)
{
	entry->age_s = 0;
	cache->ops->refresh(entry, READ_ONCE(entry->idle_s) < IBGW_FLOW_REFRESH_S);
}

/**
 * ibgw_flow_cache_refresh_all() - Refresh every flow ahead of its time
 * @cache: the cache
 *
 * Context: May sleep.
 */
void ibgw_flow_cache_refresh_all(struct ibgw_flow_cache *cache)
{
	ibgw_flow_cache_walk(cache, ibgw_flow_entry_refresh);
}

static void ibgw_flow_entry_age(struct ibgw_flow_cache *cache, struct ibgw_flow_entry *entry)
{
	bool nearly_full = cache->quota.total > IBGW_MAX_FLOWS / 4 * 3;
	u32 idle = READ_ONCE(entry->idle_s);

	if (idle >= (nearly_full && !READ_ONCE(entry->shadowed) ? SHORT_IDLE_S : IDLE_S)) {
		ibgw_flow_cache_unlink(cache, entry, IBGW_FLOW_CACHE_EVICTIONS);
		return;
	}
	if (++entry->age_s == IBGW_FLOW_REFRESH_S)
		ibgw_flow_entry_refresh(cache, entry);
	/* A packet that has just reset it wins. */
	cmpxchg(&entry->idle_s, idle, idle + 1);
}

/**
 * ibgw_flow_cache_age() - Evict the idle flows, and refresh those that are due
 * @cache: the cache
 *
 * Context: Once a second. May sleep.
 */
void ibgw_flow_cache_age(struct ibgw_flow_cache *cache)
{
	ibgw_flow_cache_walk(cache, ibgw_flow_entry_age);
}

/**
 * ibgw_flow_cache_init() - Make an empty cache
 * @cache: zeroed memory
 * @ops: what the cache asks of the flows' owner
 * @stats: where it counts
 *
 * Return: zero or -ENOMEM.
 */
int ibgw_flow_cache_init(struct ibgw_flow_cache *cache, const struct ibgw_flow_cache_ops *ops,
			 struct ibgw_stats __percpu *stats)
{
	const size_t buckets = BIT(IBGW_FLOW_BUCKET_BITS);

	cache->buckets = kvcalloc(buckets + (IBGW_FLOW_INDEXES << IBGW_FLOW_INDEX_BITS),
				  sizeof(*cache->buckets), GFP_KERNEL);
	if (!cache->buckets)
		return -ENOMEM;
	cache->indexes = cache->buckets + buckets;
	cache->seed = get_random_u64() | 1;
	cache->ops = ops;
	cache->stats = stats;
	cache->tag_seed = get_random_u32();
	mutex_init(&cache->walk_lock);
	spin_lock_init(&cache->lock);
	INIT_LIST_HEAD(&cache->entries);
	return 0;
}

static void ibgw_flow_entry_evict(struct ibgw_flow_cache *cache, struct ibgw_flow_entry *entry)
{
	ibgw_flow_cache_unlink(cache, entry, IBGW_FLOW_CACHE_EVICTIONS);
}

/**
 * ibgw_flow_cache_destroy() - End all flows, and free the cache
 * @cache: one that nothing uses any more, or one that is still zeroed
 *
 * The flows are freed after a grace period, which the module waits for before it unloads.
 */
void ibgw_flow_cache_destroy(struct ibgw_flow_cache *cache)
{
	if (!cache->buckets)
		return;
	ibgw_flow_cache_walk(cache, ibgw_flow_entry_evict);
	kvfree(cache->buckets);
	mutex_destroy(&cache->walk_lock);
}
