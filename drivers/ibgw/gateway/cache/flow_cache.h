/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The flow cache: a bounded table of flows by their packets' headers. What a flow holds is its
 * owner's business; see rdma/flow.h.
 *
 * Whoever changes something that flows depend on has the cache revalidate those that the change may
 * concern. The cache asks the owner whether each is still what the slow path would make, and ends
 * it if not. Other flows end only when they have been idle, each at its own time.
 */
#ifndef IBGW_GATEWAY_CACHE_FLOW_CACHE_H
#define IBGW_GATEWAY_CACHE_FLOW_CACHE_H

#include <linux/mutex.h>
#include <linux/rhashtable.h>

#include "gateway/lib/quota.h"
#include "link/stats.h"

#define IBGW_MAX_FLOWS		32768
#define IBGW_FLOW_REFRESH_S	10
#define IBGW_FLOW_INDEX_BITS	12

/* The lengths of a key, in words. Keys of different lengths differ in their first four. */
#define IBGW_SHORT_KEY	4
#define IBGW_LONG_KEY	7

struct ibgw_flow_key {
	u64 words[IBGW_LONG_KEY];
};

enum ibgw_flow_index {
	IBGW_FLOW_BY_HOST,
	IBGW_FLOW_BY_PEER,
	IBGW_FLOW_BY_QP,
	IBGW_FLOW_INDEXES
};

struct ibgw_flow_entry {
	struct rhash_head node;
	struct ibgw_flow_key key;
	u32 idle_s;		/* any CPU that finds the flow resets it */

	/* The owner sets these, and they never change. */
	u8 key_words;
	u8 slot;		/* its partition's */
	bool datagram;
	u16 host_lid;
	u16 peer_lid;
	u32 qp_tag;		/* zero unless it depends on a connection */

	/* The cache's lock guards the rest. */
	u8 age_s;		/* since it was added or refreshed */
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
	struct rhashtable table;
	const struct ibgw_flow_cache_ops *ops;
	struct ibgw_stats __percpu *stats;
	u32 qp_seed;
	/* Lets one walk at a time take `entries` apart. Taken after the fabric's lock. */
	struct mutex walk_lock;
	/* Guards the rest and changes to `table`, with bottom halves off. It is taken last. */
	spinlock_t lock ____cacheline_aligned_in_smp;
	struct hlist_head *indexes;
	struct list_head entries;
	struct ibgw_quota quota;
};

bool ibgw_flow_cache_has_room(struct ibgw_flow_cache *cache, u8 slot);
bool ibgw_flow_cache_add(struct ibgw_flow_cache *cache, struct ibgw_flow_entry *entry);
void ibgw_flow_cache_del(struct ibgw_flow_cache *cache, struct ibgw_flow_entry *entry);
void ibgw_flow_cache_revalidate_datagrams(struct ibgw_flow_cache *cache, u16 lid);
void ibgw_flow_cache_revalidate_lid(struct ibgw_flow_cache *cache, u16 lid);
u32 ibgw_flow_cache_qp_tag(const struct ibgw_flow_cache *cache, u8 slot,
			   const struct in6_addr *peer, u32 qpn);
void ibgw_flow_cache_invalidate_qp(struct ibgw_flow_cache *cache, u32 qp_tag);
void ibgw_flow_cache_revalidate_all(struct ibgw_flow_cache *cache);
void ibgw_flow_cache_refresh_all(struct ibgw_flow_cache *cache);
void ibgw_flow_cache_age(struct ibgw_flow_cache *cache);
int ibgw_flow_cache_init(struct ibgw_flow_cache *cache, const struct ibgw_flow_cache_ops *ops,
			 struct ibgw_stats __percpu *stats);
void ibgw_flow_cache_destroy(struct ibgw_flow_cache *cache);

/*
 * A multiplication for each word, since every packet pays for it. rhashtable takes the low
 * bits, and a product's best are its highest.
 */
static __always_inline u32 ibgw_flow_key_hash(const void *key, u32 len, u32 seed)
{
	const u64 *words = key, factor = seed * GOLDEN_RATIO_64 | 1;
	unsigned int i;
	u64 sum = 0;

#pragma GCC unroll 7
	for (i = 0; i < len / sizeof(u64); i++)
		sum = rol64(sum ^ words[i], 29) * factor;
	return swab64(sum);
}

static __always_inline bool ibgw_flow_key_differs(const struct ibgw_flow_key *a,
						  const struct ibgw_flow_key *b, unsigned int words)
{
	unsigned int i;

#pragma GCC unroll 7
	for (i = 0; i < words; i++)
		if (a->words[i] != b->words[i])
			return true;
	return false;
}

static __always_inline int ibgw_flow_short_key_differs(struct rhashtable_compare_arg *arg,
						       const void *object)
{
	const struct ibgw_flow_entry *entry = object;

	return ibgw_flow_key_differs(&entry->key, arg->key, IBGW_SHORT_KEY);
}

static __always_inline int ibgw_flow_long_key_differs(struct rhashtable_compare_arg *arg,
						      const void *object)
{
	const struct ibgw_flow_entry *entry = object;

	return ibgw_flow_key_differs(&entry->key, arg->key, IBGW_LONG_KEY);
}

/**
 * ibgw_flow_cache_find() - Look a flow up, and mark it as in use
 * @cache: the cache
 * @key: made from a packet's headers
 * @words: IBGW_SHORT_KEY or IBGW_LONG_KEY
 *
 * Context: Under RCU.
 * Return: its entry, or NULL.
 */
static __always_inline struct ibgw_flow_entry *
ibgw_flow_cache_find(struct ibgw_flow_cache *cache, const struct ibgw_flow_key *key,
		     unsigned int words)
{
	const struct rhashtable_params short_key = {
		.key_len = IBGW_SHORT_KEY * sizeof(u64),
		.hashfn = ibgw_flow_key_hash,
		.obj_cmpfn = ibgw_flow_short_key_differs,
	}, long_key = {
		.key_len = IBGW_LONG_KEY * sizeof(u64),
		.hashfn = ibgw_flow_key_hash,
		.obj_cmpfn = ibgw_flow_long_key_differs,
	};
	struct ibgw_flow_entry *entry;

	BUILD_BUG_ON(offsetof(struct ibgw_flow_entry, node));
	if (likely(words == IBGW_SHORT_KEY))
		entry = rhashtable_lookup(&cache->table, key, short_key);
	else
		entry = rhashtable_lookup(&cache->table, key, long_key);
	/* Only once a second, so that CPUs can share the line. */
	if (likely(entry) && unlikely(READ_ONCE(entry->idle_s)))
		WRITE_ONCE(entry->idle_s, 0);
	return entry;
}

#endif /* IBGW_GATEWAY_CACHE_FLOW_CACHE_H */
