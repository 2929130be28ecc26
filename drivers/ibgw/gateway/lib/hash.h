/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The buckets of a hash table that grows and shrinks with its contents, and is read under RCU.
 *
 * It is no rhashtable, which refuses an entry if it cannot grow in time. Here an insertion neither
 * allocates nor fails. The chains only get longer until the owner's worker resizes the table, so an
 * owner chooses the least size by the longest chains that it can bear for that while.
 *
 * The owner serialises changes, and removes a node with hlist_del_rcu() or its like.
 */
#ifndef IBGW_GATEWAY_LIB_HASH_H
#define IBGW_GATEWAY_LIB_HASH_H

#include <linux/hash.h>
#include <linux/rculist.h>
#include <linux/spinlock.h>

struct ibgw_buckets {
	struct ibgw_buckets __rcu *next;	/* to which a resize is moving the nodes */
	unsigned int bits;
	struct rcu_head rcu;
	struct hlist_head heads[];
};

struct ibgw_hash {
	struct ibgw_buckets __rcu *buckets;
	int key_offset;		/* from a node to its key, a u32 that stays while it is linked */
	u8 least_bits;
};

#define IBGW_KEY_OFFSET(type, node, key) ((int)offsetof(type, key) - (int)offsetof(type, node))

int ibgw_hash_init(struct ibgw_hash *hash, unsigned int least_size, int key_offset);
void ibgw_hash_destroy(struct ibgw_hash *hash);
void ibgw_hash_add(struct ibgw_hash *hash, struct hlist_node *node);
void ibgw_hash_resize(struct ibgw_hash *hash, unsigned int count, spinlock_t *lock);
struct hlist_head *ibgw_hash_chain_at(const struct ibgw_hash *hash, unsigned long number);

/* The rest is under RCU, or under whatever serialises the owner's changes. */
static __always_inline struct ibgw_buckets *ibgw_hash_buckets(const struct ibgw_hash *hash)
{
	return rcu_dereference_raw(hash->buckets);
}

static __always_inline struct hlist_head *ibgw_buckets_chain(struct ibgw_buckets *buckets, u32 key)
{
	return &buckets->heads[hash_32(key, buckets->bits)];
}

/* Where to go on with a search that has failed in @buckets, or NULL. */
static __always_inline struct ibgw_buckets *ibgw_buckets_next(const struct ibgw_buckets *buckets)
{
	/* A node that has left the chain is in its new one. Pairs with ibgw_hash_move_chain(). */
	smp_rmb();
	return rcu_dereference_raw(buckets->next);
}

/*
 * This is two loops, so leave it by return or goto. During a resize, a reader without the owner's
 * lock may meet an object twice, but it misses none.
 */
#define ibgw_hash_for_each_possible(hash, object, member, key)                    \
	for (struct ibgw_buckets *__buckets = ibgw_hash_buckets(hash); __buckets; \
	     __buckets = ibgw_buckets_next(__buckets))                            \
		hlist_for_each_entry_rcu(object, ibgw_buckets_chain(__buckets, key), member, true)

#endif /* IBGW_GATEWAY_LIB_HASH_H */
