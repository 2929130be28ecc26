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

#define IBGW_SHORT_KEY_WORDS	4
#define IBGW_LONG_KEY_WORDS	7
/* In the third word. Without it, only the first four count. */
#define IBGW_KEY_IS_LONG	BIT_ULL(52)

struct ibgw_flow_key {
	u64 words[IBGW_LONG_KEY_WORDS];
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

static __always_inline bool ibgw_flow_key_is_long(const struct ibgw_flow_key *key)
{
	return unlikely(key->words[2] & IBGW_KEY_IS_LONG);
}

/*
 * A multiplication for each word, since every packet pays for it. rhashtable takes the low bits,
 * and a product's best are its highest.
 */
static __always_inline u32 ibgw_flow_key_hash(const void *data, u32 unused, u32 seed)
{
	const u64 factor = seed * GOLDEN_RATIO_64 | 1;
	const struct ibgw_flow_key *key = data;
	unsigned int i;
	u64 sum = 0;

#pragma GCC unroll 7
	for (i = 0; i < IBGW_LONG_KEY_WORDS; i++) {
		if (i == IBGW_SHORT_KEY_WORDS && !ibgw_flow_key_is_long(key))
			break;
		sum = rol64(sum ^ key->words[i], 29) * factor;
	}
	return swab64(sum);
}

static __always_inline int ibgw_flow_key_differs(struct rhashtable_compare_arg *arg,
						 const void *object)
{
	const struct ibgw_flow_entry *entry = object;
	const struct ibgw_flow_key *key = arg->key;
	unsigned int i;

#pragma GCC unroll 7
	for (i = 0; i < IBGW_LONG_KEY_WORDS; i++) {
		if (i == IBGW_SHORT_KEY_WORDS && !ibgw_flow_key_is_long(key))
			break;
		if (entry->key.words[i] != key->words[i])
			return true;
	}
	return false;
}

static const struct rhashtable_params ibgw_flow_cache_params = {
	.head_offset = offsetof(struct ibgw_flow_entry, node),
	.key_offset = offsetof(struct ibgw_flow_entry, key),
	.key_len = sizeof(struct ibgw_flow_key),
	.hashfn = ibgw_flow_key_hash,
	.obj_cmpfn = ibgw_flow_key_differs,
	.min_size = 1024,
	.automatic_shrinking = true,
};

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
	struct ibgw_flow_entry *entry;

	entry = rhashtable_lookup(&cache->table, key, ibgw_flow_cache_params);
	/* Only once a second, so that CPUs can share the line. */
	if (likely(entry) && unlikely(READ_ONCE(entry->idle_s)))
		WRITE_ONCE(entry->idle_s, 0);
	return entry;
}

#endif /* IBGW_GATEWAY_CACHE_FLOW_CACHE_H */
