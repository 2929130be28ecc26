// SPDX-License-Identifier: GPL-2.0-or-later
#include "hash.h"

#include <linux/log2.h>
#include <linux/sched.h>
#include <linux/slab.h>

/* A table grows to this. Each further node in a chain costs a lookup a cache miss. */
#define BUCKETS_PER_NODE	2
/* It shrinks once it is 2 to the power of this too large, so that it does not go to and fro. */
#define SHRINK_BITS		3
/* How many chains a resize moves before it lets packets have the lock. */
#define MOVE_BATCH		16

static struct ibgw_buckets *ibgw_buckets_alloc(unsigned int bits)
{
	struct ibgw_buckets *buckets = kvzalloc(struct_size(buckets, heads, BIT(bits)),
						GFP_KERNEL | __GFP_NOWARN);

	if (buckets)
		buckets->bits = bits;
	return buckets;
}

/**
 * ibgw_hash_init() - Make an empty table
 * @hash: the table
 * @least_size: how many buckets it has at least
 * @key_offset: from IBGW_KEY_OFFSET()
 *
 * Context: May sleep.
 * Return: zero or -ENOMEM.
 */
int ibgw_hash_init(struct ibgw_hash *hash, unsigned int least_size, int key_offset)
{
	hash->key_offset = key_offset;
	hash->least_bits = order_base_2(max_t(unsigned int, least_size, MOVE_BATCH));
	RCU_INIT_POINTER(hash->buckets, ibgw_buckets_alloc(hash->least_bits));
	return rcu_access_pointer(hash->buckets) ? 0 : -ENOMEM;
}

/* Also for one that is still zeroed, or is destroyed already. Nothing else uses it. */
void ibgw_hash_destroy(struct ibgw_hash *hash)
{
	kvfree(ibgw_hash_buckets(hash));
	RCU_INIT_POINTER(hash->buckets, NULL);
}

/**
 * ibgw_hash_add() - Let readers find a node
 * @hash: the table
 * @node: one whose key is set
 *
 * Context: Serialised by the table's owner.
 */
void ibgw_hash_add(struct ibgw_hash *hash, struct hlist_node *node)
{
	struct ibgw_buckets *buckets = ibgw_hash_buckets(hash);
	const u32 *key = (void *)node + hash->key_offset;

	hlist_add_head_rcu(node, ibgw_buckets_chain(ibgw_buckets_next(buckets) ?: buckets, *key));
}

/**
 * ibgw_hash_chain_at() - Find a chain by its number, for a walk over all nodes
 * @hash: the table
 * @number: from zero on
 *
 * A walk that a resize interrupts is safe, but may skip nodes or repeat them.
 *
 * Context: RCU, or serialised by the table's owner.
 * Return: the chain, or NULL after the last.
 */
struct hlist_head *ibgw_hash_chain_at(const struct ibgw_hash *hash, unsigned long number)
{
	struct ibgw_buckets *buckets = ibgw_hash_buckets(hash);

	return number < BIT(buckets->bits) ? &buckets->heads[number] : NULL;
}

/* Last node first. A reader that is at a node follows it into the new chain, and skips none. */
static void ibgw_hash_move_chain(struct ibgw_hash *hash, struct hlist_head *chain)
{
	struct hlist_node *node = chain->first, **link;

	if (!node)
		return;
	while (node->next)
		node = node->next;
	for (;; node = container_of(link, struct hlist_node, next)) {
		link = node->pprev;
		ibgw_hash_add(hash, node);
		/* Pairs with ibgw_buckets_next(). */
		smp_store_release(link, NULL);
		if (link == &chain->first)
			return;
	}
}

static void ibgw_hash_lock(spinlock_t *lock) __acquires(lock)
{
	if (lock)
		spin_lock_bh(lock);
	else
		__acquire(lock);
}

static void ibgw_hash_unlock(spinlock_t *lock) __releases(lock)
{
	if (lock)
		spin_unlock_bh(lock);
	else
		__release(lock);
}

/**
 * ibgw_hash_resize() - Fit the number of buckets to the number of nodes, if it is far off
 * @hash: the table
 * @count: about how many nodes it has
 * @lock: the one that serialises changes, or NULL if that is a mutex, which the caller holds
 *
 * Without memory, the table stays as it is.
 *
 * Context: May sleep. One at a time for a table.
 */
void ibgw_hash_resize(struct ibgw_hash *hash, unsigned int count, spinlock_t *lock)
{
	unsigned int bits = max_t(u8, order_base_2(count * BUCKETS_PER_NODE), hash->least_bits);
	struct ibgw_buckets *old = ibgw_hash_buckets(hash), *new;
	struct hlist_head *chain = old->heads, *end;

	might_sleep();
	if (bits == old->bits || (count && bits < old->bits && bits + SHRINK_BITS > old->bits))
		return;
	new = ibgw_buckets_alloc(bits);
	if (!new)
		return;
	/* Whoever adds a node to a chain after it has been emptied has had the lock since. */
	rcu_assign_pointer(old->next, new);
	while (chain < old->heads + BIT(old->bits)) {
		ibgw_hash_lock(lock);
		for (end = chain + MOVE_BATCH; chain < end; chain++)
			ibgw_hash_move_chain(hash, chain);
		ibgw_hash_unlock(lock);
		cond_resched();
	}
	ibgw_hash_lock(lock);
	rcu_assign_pointer(hash->buckets, new);
	ibgw_hash_unlock(lock);
	kvfree_rcu(old, rcu);
}
