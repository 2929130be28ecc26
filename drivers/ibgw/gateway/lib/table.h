/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A bounded hash table for what is learned from the network. Each entry belongs to a partition, and
 * counts against its quota. The entries have an order, both in the table and within their
 * partition.
 */
#ifndef IBGW_GATEWAY_LIB_TABLE_H
#define IBGW_GATEWAY_LIB_TABLE_H

#include <linux/siphash.h>
#include <linux/spinlock.h>
#include <net/ipv6.h>

#include "hash.h"
#include "quota.h"

/* The first member of an object from kmalloc(). */
struct ibgw_entry {
	struct hlist_node hash;
	struct hlist_node alias;
	struct list_head order;
	struct list_head partition_order;
	struct rcu_head rcu;
	u32 key;
	u32 alias_key;
	u8 slot;		/* its partition's */
};

struct ibgw_table {
	siphash_key_t secret;
	/* Guards the rest, with bottom halves off. Buckets can also be read under RCU. */
	spinlock_t lock;
	unsigned int limit;
	unsigned int count;
	struct ibgw_hash keys;
	struct ibgw_hash aliases;
	struct list_head order;
	struct list_head partition_order[IBGW_MAX_PARTITIONS];
	struct ibgw_quota quota;
};

/* A key that no sender can choose, so that none can make a bucket long. */
static inline u32 ibgw_table_key(const struct ibgw_table *table, u64 a, u64 b, u64 c)
{
	return siphash_3u64(a, b, c, &table->secret);
}

static inline u32 ibgw_table_address_key(const struct ibgw_table *table,
					 const struct in6_addr *address, u64 more)
{
	return ibgw_table_key(table, get_unaligned((const u64 *)address),
			      get_unaligned((const u64 *)address + 1), more);
}

static inline struct ibgw_hash *ibgw_table_keys(struct ibgw_table *table)
{
	RCU_LOCKDEP_WARN(!rcu_read_lock_held() && !lockdep_is_held(&table->lock),
			 "unguarded table");
	return &table->keys;
}

/* Leave this loop, and that for aliases, by return or goto. */
#define ibgw_table_for_each_possible(table, object, key) \
	ibgw_hash_for_each_possible(ibgw_table_keys(table), object, entry.hash, key)

int ibgw_table_init(struct ibgw_table *table, unsigned int limit);
void ibgw_table_destroy(struct ibgw_table *table);
void ibgw_table_resize(struct ibgw_table *table);
void ibgw_table_flush(struct ibgw_table *table, u8 slot);
void ibgw_table_walk(struct ibgw_table *table,
		     void (*visit)(struct ibgw_table *table, struct ibgw_entry *entry,
				   unsigned long now),
		     unsigned long now);

/* The rest is under the table's lock. */
static inline bool ibgw_table_has_room(const struct ibgw_table *table, u8 slot)
{
	lockdep_assert_held(&table->lock);
	return ibgw_quota_has_room(&table->quota, slot, table->limit);
}

void ibgw_table_insert(struct ibgw_table *table, struct ibgw_entry *entry, u8 slot, u32 key);
void ibgw_table_del(struct ibgw_table *table, struct ibgw_entry *entry);
void ibgw_table_move(struct ibgw_table *table, struct ibgw_entry *entry, u8 slot);

/* An entry may have a second key, its alias, which serves only under the lock. */
static inline struct ibgw_hash *ibgw_table_aliases(struct ibgw_table *table)
{
	lockdep_assert_held(&table->lock);
	return &table->aliases;
}

#define ibgw_table_for_each_alias(table, object, key) \
	ibgw_hash_for_each_possible(ibgw_table_aliases(table), object, entry.alias, key)

static inline void ibgw_table_alias(struct ibgw_table *table, struct ibgw_entry *entry, u32 alias)
{
	entry->alias_key = alias;
	ibgw_hash_add(ibgw_table_aliases(table), &entry->alias);
}

static inline void ibgw_table_unalias(struct ibgw_entry *entry)
{
	hlist_del_init(&entry->alias);
}

/* Of the partition's own entries. NULL if it has none. */
static inline struct ibgw_entry *ibgw_table_first(struct ibgw_table *table, u8 slot)
{
	lockdep_assert_held(&table->lock);
	return list_first_entry_or_null(&table->partition_order[slot], struct ibgw_entry,
					partition_order);
}

static inline void ibgw_table_put_first(struct ibgw_table *table, struct ibgw_entry *entry)
{
	lockdep_assert_held(&table->lock);
	list_move(&entry->order, &table->order);
	list_move(&entry->partition_order, &table->partition_order[entry->slot]);
}

static inline void ibgw_table_put_last(struct ibgw_table *table, struct ibgw_entry *entry)
{
	lockdep_assert_held(&table->lock);
	list_move_tail(&entry->order, &table->order);
	list_move_tail(&entry->partition_order, &table->partition_order[entry->slot]);
}

#endif /* IBGW_GATEWAY_LIB_TABLE_H */
