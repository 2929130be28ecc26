/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The flow cache: a bounded table of flows by their packets' headers. What a flow holds is its
 * owner's business; see rdma/flow.h.
 *
 * Whoever changes something that flows depend on has the cache revalidate those that the change may
 * concern. The cache asks the owner whether each is still what the slow path would make, and ends
 * it if not. Other flows end only when they have been idle, each at its own time.
 *
 * It is not an rhashtable, whose lookup costs a packet on the shortcut 2% more instructions.
 */
#ifndef IBGW_GATEWAY_CACHE_FLOW_CACHE_H
#define IBGW_GATEWAY_CACHE_FLOW_CACHE_H

#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "gateway/lib/hash.h"
#include "gateway/lib/quota.h"
#include "link/lib/stats.h"

/* A connection takes up to three, and 131,072 of those leave the cache a quarter free. */
#define IBGW_MAX_FLOWS		524288
#define IBGW_FLOW_REFRESH_S	10
/* How many flows a packet's change to a host visits. A work item does the rest. */
#define IBGW_FLOW_VISITS	1024

#define IBGW_SHORT_KEY_WORDS	4
#define IBGW_LONG_KEY_WORDS	7

/* Keys of different lengths differ in their first four words. */
struct ibgw_flow_key {
	u64 words[IBGW_LONG_KEY_WORDS];
	u8 count;		/* one of the two lengths */
};

/* Only flows toward RoCE are in the last two. */
enum ibgw_flow_index {
	IBGW_FLOW_BY_HOST,	/* its LID */
	IBGW_FLOW_BY_PEER,	/* its LID */
	IBGW_FLOW_BY_SOURCE,	/* see ibgw_flow_cache_source_tag() */
	IBGW_FLOW_BY_QP,	/* see ibgw_flow_cache_qp_tag() */
	IBGW_FLOW_INDEXES
};

struct ibgw_flow_entry {
	struct hlist_node node;
	u32 idle_s;		/* any CPU that finds the flow resets it */
	bool shadowed;		/* another flow takes most of its packets; any CPU may set it */
	struct ibgw_flow_key key;

	/* The owner sets these, and they never change. */
	u8 slot;			/* its partition's */
	u32 tags[IBGW_FLOW_INDEXES];	/* in each index; zero if it is not in it */

	/* The cache's lock guards the rest. */
	u8 age_s;		/* since it was added or refreshed */
	u32 hash;		/* of its key */
	struct hlist_node links[IBGW_FLOW_INDEXES];
	struct list_head list;	/* empty once it has ended */
	struct rcu_head rcu;
};

/* The first two run under RCU and the cache's lock, so they may take no lock of the gateway's. */
struct ibgw_flow_cache_ops {
	bool (*is_current)(const struct ibgw_flow_entry *entry);
	/* Every IBGW_FLOW_REFRESH_S seconds of its life. @used tells if it had packets in them. */
	void (*refresh)(struct ibgw_flow_entry *entry, bool used);
	/* A grace period after it has ended, when its gateway may be gone. */
	rcu_callback_t free;
};

struct ibgw_flow_cache {
	struct ibgw_hash by_key;
	u64 seed;		/* odd */
	const struct ibgw_flow_cache_ops *ops;
	struct ibgw_stats __percpu *stats;
	u32 tag_seed;
	unsigned int limit;
	u8 unaged_s;		/* since the last walk of ibgw_flow_cache_age(), which owns it */
	struct work_struct revalidation;
	/* Allows one walk or resize at a time. Taken after the fabric's lock. */
	struct mutex walk_lock;
	/* Guards the rest and changes to buckets, with bottom halves off. It is taken last. */
	spinlock_t lock ____cacheline_aligned_in_smp;
	struct ibgw_hash indexes[IBGW_FLOW_INDEXES];
	struct list_head entries;
	struct ibgw_quota quota;
};

bool ibgw_flow_cache_has_room(struct ibgw_flow_cache *cache, u8 slot);
bool ibgw_flow_cache_add(struct ibgw_flow_cache *cache, struct ibgw_flow_entry *entry);
void ibgw_flow_cache_del(struct ibgw_flow_cache *cache, struct ibgw_flow_entry *entry);
void ibgw_flow_cache_revalidate_lid(struct ibgw_flow_cache *cache, u16 lid);
void ibgw_flow_cache_revalidate_host(struct ibgw_flow_cache *cache, u16 lid);
u32 ibgw_flow_cache_source_tag(const struct ibgw_flow_cache *cache, u8 slot, u16 lid,
			       const struct in6_addr *source, bool datagram);
void ibgw_flow_cache_revalidate_source(struct ibgw_flow_cache *cache, u32 source_tag);
u32 ibgw_flow_cache_qp_tag(const struct ibgw_flow_cache *cache, u8 slot,
			   const struct in6_addr *peer, u32 qpn);
void ibgw_flow_cache_invalidate_qp(struct ibgw_flow_cache *cache, u32 qp_tag);
void ibgw_flow_cache_revalidate_all(struct ibgw_flow_cache *cache);
void ibgw_flow_cache_refresh_all(struct ibgw_flow_cache *cache);
void ibgw_flow_cache_age(struct ibgw_flow_cache *cache);
int ibgw_flow_cache_init(struct ibgw_flow_cache *cache, const struct ibgw_flow_cache_ops *ops,
			 struct ibgw_stats __percpu *stats);
void ibgw_flow_cache_stop(struct ibgw_flow_cache *cache);
void ibgw_flow_cache_destroy(struct ibgw_flow_cache *cache);

static __always_inline u32 ibgw_flow_cache_hash(const struct ibgw_flow_cache *cache,
						const struct ibgw_flow_key *key, unsigned int words)
{
	unsigned int i;
	u64 sum = 0;

	/* Cheap, but not proof against chosen keys, so a bucket's length has a limit. */
#pragma GCC unroll 7
	for (i = 0; i < words; i++)
		sum = rol64(sum ^ key->words[i], 29) * cache->seed;
	return upper_32_bits(sum);
}

static __always_inline bool ibgw_flow_entry_has_key(const struct ibgw_flow_entry *entry,
						    const struct ibgw_flow_key *key,
						    unsigned int words)
{
	unsigned int i;

#pragma GCC unroll 7
	for (i = 0; i < words; i++)
		if (entry->key.words[i] != key->words[i])
			return false;
	return true;
}

static __always_inline struct ibgw_flow_entry *
ibgw_flow_cache_search_chain(struct ibgw_flow_cache *cache, const struct ibgw_flow_key *key,
			     unsigned int words, u32 hash)
{
	struct ibgw_flow_entry *entry;

	ibgw_hash_for_each_possible(&cache->by_key, entry, node, hash) {
		if (unlikely(!ibgw_flow_entry_has_key(entry, key, words)))
			continue;
		/* Only once a second, so that CPUs can share the line. */
		if (unlikely(READ_ONCE(entry->idle_s)))
			WRITE_ONCE(entry->idle_s, 0);
		return entry;
	}
	return NULL;
}

static __always_inline struct ibgw_flow_entry *
ibgw_flow_cache_search(struct ibgw_flow_cache *cache, const struct ibgw_flow_key *key,
		       unsigned int words)
{
	return ibgw_flow_cache_search_chain(cache, key, words,
					    ibgw_flow_cache_hash(cache, key, words));
}

/**
 * ibgw_flow_cache_find() - Look a flow up, and mark it as in use
 * @cache: the cache
 * @key: made from a packet's headers
 *
 * Context: Under RCU.
 * Return: its entry, or NULL.
 */
static __always_inline struct ibgw_flow_entry *ibgw_flow_cache_find(struct ibgw_flow_cache *cache,
								    const struct ibgw_flow_key *key)
{
	/* With a constant length, the loops are unrolled and the key stays in registers. */
	if (likely(key->count == IBGW_SHORT_KEY_WORDS))
		return ibgw_flow_cache_search(cache, key, IBGW_SHORT_KEY_WORDS);
	return ibgw_flow_cache_search(cache, key, IBGW_LONG_KEY_WORDS);
}

#endif /* IBGW_GATEWAY_CACHE_FLOW_CACHE_H */
