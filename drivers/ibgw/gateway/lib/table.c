// SPDX-License-Identifier: GPL-2.0-or-later
#include "table.h"

#include <linux/random.h>
#include <linux/rcupdate_wait.h>
#include <linux/slab.h>

#include "quota.h"

/* A table whose limit is at most twice this is large enough without ever being resized. */
#define SMALL_SIZE	512U
/* The mean length of a chain, if a larger one reaches its limit before it is first resized. */
#define BURST_LOAD	64

/* @table is zeroed memory. */
int ibgw_table_init(struct ibgw_table *table, unsigned int limit)
{
	unsigned int size = max(min(limit / 2, SMALL_SIZE), limit / BURST_LOAD);
	int slot;

	spin_lock_init(&table->lock);
	INIT_LIST_HEAD(&table->order);
	for (slot = 0; slot < IBGW_MAX_PARTITIONS; slot++)
		INIT_LIST_HEAD(&table->partition_order[slot]);
	get_random_bytes(&table->secret, sizeof(table->secret));
	table->limit = limit;
	return ibgw_hash_init(&table->keys, size, IBGW_KEY_OFFSET(struct ibgw_entry, hash, key)) ?:
	       ibgw_hash_init(&table->aliases, size,
			      IBGW_KEY_OFFSET(struct ibgw_entry, alias, alias_key));
}

/**
 * ibgw_table_resize() - Fit the buckets to the number of entries
 * @table: the table
 *
 * Context: May sleep. Once a second, in the same work item as any walk that must miss no entry.
 */
void ibgw_table_resize(struct ibgw_table *table)
{
	ibgw_hash_resize(&table->keys, READ_ONCE(table->count), &table->lock);
	ibgw_hash_resize(&table->aliases, READ_ONCE(table->count), &table->lock);
}

/* Frees @entry after a grace period. */
void ibgw_table_del(struct ibgw_table *table, struct ibgw_entry *entry)
{
	lockdep_assert_held(&table->lock);
	hlist_del_rcu(&entry->hash);
	ibgw_table_unalias(entry);
	list_del(&entry->order);
	list_del(&entry->partition_order);
	ibgw_quota_uncharge(&table->quota, entry->slot);
	WRITE_ONCE(table->count, table->count - 1);
	kfree_rcu(entry, rcu);
}

/**
 * ibgw_table_insert() - Add an entry, as the last
 * @table: the table
 * @entry: the entry
 * @slot: the partition's slot
 * @key: from ibgw_table_key()
 *
 * The caller has found room, with ibgw_table_has_room(). Readers may see @entry at once.
 *
 * Context: The table's lock.
 */
void ibgw_table_insert(struct ibgw_table *table, struct ibgw_entry *entry, u8 slot, u32 key)
{
	lockdep_assert_held(&table->lock);
	entry->slot = slot;
	INIT_HLIST_NODE(&entry->alias);
	entry->key = key;
	ibgw_hash_add(&table->keys, &entry->hash);
	list_add_tail(&entry->order, &table->order);
	list_add_tail(&entry->partition_order, &table->partition_order[entry->slot]);
	ibgw_quota_charge(&table->quota, entry->slot);
	WRITE_ONCE(table->count, table->count + 1);
}

/* Charges @entry to another partition, whether or not that has room. */
void ibgw_table_move(struct ibgw_table *table, struct ibgw_entry *entry, u8 slot)
{
	lockdep_assert_held(&table->lock);
	ibgw_quota_uncharge(&table->quota, entry->slot);
	entry->slot = slot;
	ibgw_quota_charge(&table->quota, entry->slot);
	list_move_tail(&entry->partition_order, &table->partition_order[entry->slot]);
}

/**
 * ibgw_table_flush() - Free all the entries of a partition
 * @table: the table
 * @slot: the partition's slot
 *
 * It takes the table's lock for each.
 *
 * Context: Process context. May sleep.
 */
void ibgw_table_flush(struct ibgw_table *table, u8 slot)
{
	struct ibgw_entry *entry;

	do {
		spin_lock_bh(&table->lock);
		entry = ibgw_table_first(table, slot);
		if (entry)
			ibgw_table_del(table, entry);
		spin_unlock_bh(&table->lock);
		cond_resched();
	} while (entry);
}

/**
 * ibgw_table_walk() - Call a function for every entry
 * @table: the table
 * @visit: runs under RCU and the lock, and may move or delete its entry
 * @now: for @visit
 *
 * A bucket at a time, so that no packet waits for the whole table.
 *
 * Context: May sleep. Takes the table's lock.
 */
void ibgw_table_walk(struct ibgw_table *table,
		     void (*visit)(struct ibgw_table *table, struct ibgw_entry *entry,
				   unsigned long now),
		     unsigned long now)
{
	struct ibgw_entry *entry;
	struct hlist_head *chain;
	struct hlist_node *next;
	unsigned int i;

	rcu_read_lock();
	for (i = 0; READ_ONCE(table->count) && (chain = ibgw_hash_chain_at(&table->keys, i)); i++) {
		if (hlist_empty(chain))
			continue;
		spin_lock_bh(&table->lock);
		hlist_for_each_entry_safe(entry, next, chain, hash)
			visit(table, entry, now);
		spin_unlock_bh(&table->lock);
		cond_resched_rcu();
	}
	rcu_read_unlock();
}

/* Also after ibgw_table_init() has failed, or was never called. Nothing else uses the table. */
void ibgw_table_destroy(struct ibgw_table *table)
{
	while (table->count) {
		spin_lock_bh(&table->lock);
		ibgw_table_del(table, list_first_entry(&table->order, struct ibgw_entry, order));
		spin_unlock_bh(&table->lock);
	}
	ibgw_hash_destroy(&table->aliases);
	ibgw_hash_destroy(&table->keys);
}
