// SPDX-License-Identifier: GPL-2.0-or-later
#include "flow_cache.h"

#include <linux/jhash.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "gateway/lib/quota.h"

/* How many flows a walk looks at before it lets packets have the lock. */
#define WALK_BATCH	64
#define CHAIN_LIMIT	12
#define LEAST_BUCKETS	16384
/* An index is searched only after a change, and many flows share a tag anyway. */
#define FLOWS_PER_TAG	8
/* A walk misses the caches at each of so many flows, and so is made only when a refresh is due. */
#define MANY_FLOWS	4096
#define IDLE_S		30
/* While the cache is more than three quarters full. A shadowed flow would look idle by this. */
#define SHORT_IDLE_S	2

/* Chance alone does not make a chain this long, even in a table that has yet to grow. */
static unsigned int ibgw_flow_chain_limit(const struct ibgw_flow_cache *cache)
{
	unsigned int bits = ibgw_hash_buckets(&cache->by_key)->bits;

	return CHAIN_LIMIT * (1 + (2 * cache->quota.total >> bits));
}

/* Another CPU may have added the key first. */
static bool ibgw_flow_chain_accepts(struct ibgw_flow_cache *cache,
				    const struct ibgw_flow_entry *new)
{
	const struct ibgw_flow_entry *entry;
	unsigned int length = 0;

	lockdep_assert_held(&cache->lock);
	ibgw_hash_for_each_possible(&cache->by_key, entry, node, new->hash) {
		if (ibgw_flow_entry_has_key(entry, &new->key, new->key.count))
			return false;
		length++;
	}
	if (length < ibgw_flow_chain_limit(cache))
		return true;
	ibgw_count(cache->stats, IBGW_FLOW_CACHE_FULL);
	return false;
}

static void ibgw_flow_cache_link(struct ibgw_flow_cache *cache, struct ibgw_flow_entry *entry)
{
	enum ibgw_flow_index index;

	for (index = 0; index < IBGW_FLOW_INDEXES; index++) {
		INIT_HLIST_NODE(&entry->links[index]);
		if (entry->tags[index])
			ibgw_hash_add(&cache->indexes[index], &entry->links[index]);
	}
	entry->idle_s = 0;
	entry->age_s = 0;
	ibgw_hash_add(&cache->by_key, &entry->node);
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
	if (ibgw_quota_has_room(&cache->quota, slot, cache->limit))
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
	bool added;

	entry->hash = ibgw_flow_cache_hash(cache, &entry->key, entry->key.count);
	spin_lock(&cache->lock);
	added = ibgw_flow_cache_has_room(cache, entry->slot) &&
		ibgw_flow_chain_accepts(cache, entry) && cache->ops->is_current(entry);
	if (added)
		ibgw_flow_cache_link(cache, entry);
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

/* Returns false if there were more flows to look at than @visits. */
static bool ibgw_flow_cache_visit_tag(struct ibgw_flow_cache *cache, enum ibgw_flow_index index,
				      u32 tag, unsigned int visits)
{
	struct ibgw_flow_entry *entry;
	struct ibgw_buckets *buckets;
	struct hlist_node *next;

	lockdep_assert_held(&cache->lock);
	for (buckets = ibgw_hash_buckets(&cache->indexes[index]); buckets;
	     buckets = ibgw_buckets_next(buckets)) {
		hlist_for_each_entry_safe(entry, next, ibgw_buckets_chain(buckets, tag),
					  links[index]) {
			if (!visits--)
				return false;
			if (entry->tags[index] == tag &&
			    (index == IBGW_FLOW_BY_QP || !cache->ops->is_current(entry)))
				ibgw_flow_cache_unlink(cache, entry, IBGW_FLOW_CACHE_INVALIDATIONS);
		}
	}
	return true;
}

static void ibgw_flow_cache_revalidate_tag(struct ibgw_flow_cache *cache,
					   enum ibgw_flow_index index, u32 tag, unsigned int visits)
{
	rcu_read_lock();
	spin_lock_bh(&cache->lock);
	if (!ibgw_flow_cache_visit_tag(cache, index, tag, visits))
		queue_work(system_dfl_wq, &cache->revalidation);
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
	ibgw_flow_cache_revalidate_tag(cache, IBGW_FLOW_BY_HOST, lid, UINT_MAX);
	ibgw_flow_cache_revalidate_tag(cache, IBGW_FLOW_BY_PEER, lid, UINT_MAX);
}

/**
 * ibgw_flow_cache_revalidate_host() - End the flows that a change to a host has outdated
 * @cache: the cache
 * @lid: the host's
 *
 * A packet may have made the change, so any beyond IBGW_FLOW_VISITS end a little later.
 *
 * Context: After the change. Does not sleep.
 */
void ibgw_flow_cache_revalidate_host(struct ibgw_flow_cache *cache, u16 lid)
{
	ibgw_flow_cache_revalidate_tag(cache, IBGW_FLOW_BY_HOST, lid, IBGW_FLOW_VISITS);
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
 * Any beyond IBGW_FLOW_VISITS end a little later.
 *
 * Context: After the change. Does not sleep.
 */
void ibgw_flow_cache_revalidate_source(struct ibgw_flow_cache *cache, u32 source_tag)
{
	ibgw_flow_cache_revalidate_tag(cache, IBGW_FLOW_BY_SOURCE, source_tag, IBGW_FLOW_VISITS);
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
	ibgw_flow_cache_revalidate_tag(cache, IBGW_FLOW_BY_QP, qp_tag, UINT_MAX);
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

static void ibgw_flow_cache_revalidation_work(struct work_struct *work)
{
	ibgw_flow_cache_revalidate_all(container_of(work, struct ibgw_flow_cache, revalidation));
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

static bool ibgw_flow_cache_is_nearly_full(const struct ibgw_flow_cache *cache)
{
	return READ_ONCE(cache->quota.total) > cache->limit / 4 * 3;
}

static void ibgw_flow_entry_age(struct ibgw_flow_cache *cache, struct ibgw_flow_entry *entry)
{
	bool nearly_full = ibgw_flow_cache_is_nearly_full(cache);
	u32 idle = READ_ONCE(entry->idle_s);

	if (idle >= (nearly_full && !READ_ONCE(entry->shadowed) ? SHORT_IDLE_S : IDLE_S)) {
		ibgw_flow_cache_unlink(cache, entry, IBGW_FLOW_CACHE_EVICTIONS);
		return;
	}
	entry->age_s += cache->unaged_s;
	if (entry->age_s >= IBGW_FLOW_REFRESH_S)
		ibgw_flow_entry_refresh(cache, entry);
	/* A packet that has just reset it wins. */
	cmpxchg(&entry->idle_s, idle, idle + cache->unaged_s);
}

static void ibgw_flow_cache_resize(struct ibgw_flow_cache *cache)
{
	unsigned int count = READ_ONCE(cache->quota.total);
	enum ibgw_flow_index index;

	mutex_lock(&cache->walk_lock);
	ibgw_hash_resize(&cache->by_key, count, &cache->lock);
	for (index = 0; index < IBGW_FLOW_INDEXES; index++)
		ibgw_hash_resize(&cache->indexes[index], count / FLOWS_PER_TAG, &cache->lock);
	mutex_unlock(&cache->walk_lock);
}

/**
 * ibgw_flow_cache_age() - Evict idle flows, refresh those that are due, and resize the tables
 * @cache: the cache
 *
 * Context: Once a second, one call at a time. May sleep.
 */
void ibgw_flow_cache_age(struct ibgw_flow_cache *cache)
{
	if (++cache->unaged_s == IBGW_FLOW_REFRESH_S || ibgw_flow_cache_is_nearly_full(cache) ||
	    READ_ONCE(cache->quota.total) < MANY_FLOWS) {
		ibgw_flow_cache_walk(cache, ibgw_flow_entry_age);
		cache->unaged_s = 0;
	}
	ibgw_flow_cache_resize(cache);
}

/**
 * ibgw_flow_cache_init() - Make an empty cache
 * @cache: zeroed memory
 * @ops: what the cache asks of the flows' owner
 * @stats: where it counts
 *
 * Return: zero or -ENOMEM. Either way, the cache must be destroyed.
 */
int ibgw_flow_cache_init(struct ibgw_flow_cache *cache, const struct ibgw_flow_cache_ops *ops,
			 struct ibgw_stats __percpu *stats)
{
	enum ibgw_flow_index index;
	int err;

	cache->limit = IBGW_MAX_FLOWS;
	cache->seed = get_random_u64() | 1;
	cache->ops = ops;
	cache->stats = stats;
	cache->tag_seed = get_random_u32();
	INIT_WORK(&cache->revalidation, ibgw_flow_cache_revalidation_work);
	mutex_init(&cache->walk_lock);
	spin_lock_init(&cache->lock);
	INIT_LIST_HEAD(&cache->entries);
	err = ibgw_hash_init(&cache->by_key, LEAST_BUCKETS,
			     IBGW_KEY_OFFSET(struct ibgw_flow_entry, node, hash));
	for (index = 0; !err && index < IBGW_FLOW_INDEXES; index++)
		err = ibgw_hash_init(&cache->indexes[index], LEAST_BUCKETS / FLOWS_PER_TAG,
				     IBGW_KEY_OFFSET(struct ibgw_flow_entry, links[index],
						     tags[index]));
	return err;
}

/* After the last change, and before the tables that ops->is_current reads are freed. */
void ibgw_flow_cache_stop(struct ibgw_flow_cache *cache)
{
	cancel_work_sync(&cache->revalidation);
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
	enum ibgw_flow_index index;

	if (!cache->ops)
		return;
	ibgw_flow_cache_walk(cache, ibgw_flow_entry_evict);
	for (index = 0; index < IBGW_FLOW_INDEXES; index++)
		ibgw_hash_destroy(&cache->indexes[index]);
	ibgw_hash_destroy(&cache->by_key);
	mutex_destroy(&cache->walk_lock);
}
