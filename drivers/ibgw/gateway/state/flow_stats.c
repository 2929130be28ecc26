// SPDX-License-Identifier: GPL-2.0-or-later
#include "flow_stats.h"

#include <linux/random.h>

#include "gateway.h"
#include "gateway/lib/quota.h"

static const struct ibgw_telemetry_settings defaults = {
	.enabled = true,
	.sample = 64,
	.limit = IBGW_MAX_FLOW_STATS,
	.age = 300,
};

/* Without the secret, nobody can choose flows that share a bucket. */
static struct hlist_head *bucket_of(struct ibgw_flow_stats_table *table,
				    const union ibgw_flow_stats_key *key)
{
	return &table->buckets[hsiphash(key, sizeof(*key), &table->secret) %
				BIT(IBGW_FLOW_STATS_BITS)];
}

static __always_inline struct ibgw_flow_stats *find(struct hlist_head *bucket,
						    const union ibgw_flow_stats_key *key)
{
	struct ibgw_flow_stats *stats;

	hlist_for_each_entry_rcu(stats, bucket, hash)
		if (stats->key.words[4] == key->words[4] &&
		    ipv6_addr_equal(&stats->key.source, &key->source) &&
		    ipv6_addr_equal(&stats->key.destination, &key->destination))
			return stats;
	return NULL;
}

static struct ibgw_flow_stats *insert(struct ibgw_flow_stats_table *table,
				      struct hlist_head *bucket,
				      const union ibgw_flow_stats_key *key, u8 slot)
{
	struct ibgw_flow_stats *stats = kzalloc(sizeof(*stats), GFP_ATOMIC | __GFP_NOWARN);
	u32 index;

	if (!stats)
		return NULL;
	stats->key = *key;
	refcount_set(&stats->refs, 1);
	stats->slot = slot;
	stats->used = jiffies;
	memset32(stats->next_psn, IBGW_UNKNOWN_PSN, ARRAY_SIZE(stats->next_psn));
	/* Cyclic, so that a dump does not meet an index again that it has passed. */
	if (__xa_alloc_cyclic(&table->list, &index, stats, xa_limit_31b, &table->next_index,
			      GFP_ATOMIC | __GFP_NOWARN) < 0) {
		kfree(stats);
		return NULL;
	}
	hlist_add_head_rcu(&stats->hash, bucket);
	ibgw_quota_charge(&table->quota, slot);
	WRITE_ONCE(table->count, table->count + 1);
	return stats;
}

static noinline struct ibgw_flow_stats *add(struct ibgw_partition *part, struct hlist_head *bucket,
					    const union ibgw_flow_stats_key *key)
{
	struct ibgw_flow_stats_table *table = &part->gw->flow_stats;
	u32 limit = READ_ONCE(table->settings.limit);
	struct ibgw_flow_stats *stats = NULL;

	if (ibgw_quota_has_room(&table->quota, part->slot, limit)) {
		xa_lock(&table->list);
		stats = find(bucket, key);
		if (!stats && ibgw_quota_has_room(&table->quota, part->slot, limit))
			stats = insert(table, bucket, key, part->slot);
		xa_unlock(&table->list);
	}
	if (!stats)
		ibgw_count(part->gw->stats, IBGW_UNMETERED_PACKETS);
	return stats;
}

/* Adds the entry if need be. Returns NULL, and counts that, if the table is full. */
struct ibgw_flow_stats *ibgw_flow_stats_lookup(struct ibgw_partition *part,
					       const struct in6_addr *source,
					       const struct in6_addr *destination, u32 qpn,
					       bool to_ib)
{
	const union ibgw_flow_stats_key key = { { *source, *destination, qpn, part->vlan, to_ib } };
	struct hlist_head *bucket = bucket_of(&part->gw->flow_stats, &key);

	return find(bucket, &key) ?: add(part, bucket, &key);
}

/*
 * @events has a bit for each enum ibgw_port_event, and @stats may be NULL. The switch itself counts
 * the marks that cross a port.
 */
void ibgw_flow_stats_events(struct ibgw_gateway *gw, struct ibgw_flow_stats *stats, u8 port,
			    bool out, unsigned int events)
{
	bool nak = events & BIT(IBGW_PORT_NAKS), resent = events & BIT(IBGW_PORT_RETRANSMISSIONS);

	ibgw_count_port(gw->stats, port, out, IBGW_PORT_NAKS, nak);
	ibgw_count_port(gw->stats, port, out, IBGW_PORT_RETRANSMISSIONS, resent);
	if (!stats)
		return;
	atomic64_add(nak, &stats->naks);
	atomic64_add(resent, &stats->retransmissions);
	atomic64_add(!!(events & BIT(IBGW_PORT_CONGESTION_EVENTS)), &stats->congestion_events);
}

/* @skb has its priority, and @port is the one that it crosses, or zero. */
void ibgw_flow_stats_packet(struct ibgw_partition *part, const struct sk_buff *skb,
			    const struct ibgw_packet *pkt, const struct in6_addr *source,
			    const struct in6_addr *destination, bool to_ib, u8 port)
{
	struct ibgw_flow_stats *stats = ibgw_flow_stats_lookup(part, source, destination,
							       ibgw_bth_qpn(pkt->bth), to_ib);
	unsigned int events = stats ? ibgw_flow_stats_count(stats, pkt, skb->priority) :
				      ibgw_packet_is_nak(pkt) << IBGW_PORT_NAKS;

	if (pkt->bth->qpn & cpu_to_be32(IBGW_BTH_FECN))
		events |= BIT(IBGW_PORT_CONGESTION_EVENTS);
	if (unlikely(events))
		ibgw_flow_stats_events(part->gw, stats, port, to_ib, events);
}

/* A CNP that tells @qpn at @destination to slow down. */
void ibgw_flow_stats_cnp(struct ibgw_partition *part, const struct in6_addr *source,
			 const struct in6_addr *destination, u32 qpn, bool to_ib)
{
	struct ibgw_flow_stats *stats;

	if (!ibgw_gateway_has_telemetry(part->gw))
		return;
	stats = ibgw_flow_stats_lookup(part, source, destination, qpn, to_ib);
	if (stats) {
		atomic64_inc(&stats->congestion_events);
		WRITE_ONCE(stats->used, jiffies);
	}
}

/* @stats may be NULL. */
void ibgw_flow_stats_put(struct ibgw_flow_stats *stats)
{
	if (stats && refcount_dec_and_test(&stats->refs))
		kfree_rcu(stats, rcu);
}

/* Under RCU, since another pruner may have found it too. */
static void forget(struct ibgw_gateway *gw, struct ibgw_flow_stats *stats, unsigned long index)
{
	struct ibgw_flow_stats_table *table = &gw->flow_stats;

	xa_lock_bh(&table->list);
	if (__xa_erase(&table->list, index)) {
		hlist_del_rcu(&stats->hash);
		ibgw_quota_uncharge(&table->quota, stats->slot);
		WRITE_ONCE(table->count, table->count - 1);
		WRITE_ONCE(stats->removed, true);
		ibgw_flow_stats_put(stats);
	}
	xa_unlock_bh(&table->list);
}

/* Of those that were used within @age jiffies, keeps the oldest that @limit has room for. */
static void prune(struct ibgw_gateway *gw, unsigned int limit, unsigned long age)
{
	struct ibgw_quota kept = {};
	struct ibgw_flow_stats *stats;
	unsigned long index;

	rcu_read_lock();
	xa_for_each(&gw->flow_stats.list, index, stats) {
		if (ibgw_quota_has_room(&kept, stats->slot, limit) &&
		    time_before_eq(jiffies, READ_ONCE(stats->used) + age))
			ibgw_quota_charge(&kept, stats->slot);
		else
			forget(gw, stats, index);
	}
	rcu_read_unlock();
}

/* No packet is in the partition any more. */
void ibgw_flow_stats_remove(struct ibgw_partition *part)
{
	struct ibgw_flow_stats *stats;
	unsigned long index;

	rcu_read_lock();
	xa_for_each(&part->gw->flow_stats.list, index, stats)
		if (stats->slot == part->slot)
			forget(part->gw, stats, index);
	rcu_read_unlock();
}

void ibgw_flow_stats_age(struct ibgw_gateway *gw)
{
	const struct ibgw_telemetry_settings *settings = &gw->flow_stats.settings;

	prune(gw, READ_ONCE(settings->enabled) ? READ_ONCE(settings->limit) : 0,
	      (unsigned long)READ_ONCE(settings->age) * HZ);
}

void ibgw_flow_stats_set(struct ibgw_gateway *gw, const struct ibgw_telemetry_settings *settings)
{
	WRITE_ONCE(gw->flow_stats.settings.enabled, settings->enabled);
	WRITE_ONCE(gw->flow_stats.settings.limit, settings->limit);
	WRITE_ONCE(gw->flow_stats.settings.age, settings->age);
	gw->flow_stats.settings.sample = settings->sample;
	ibgw_timing_set(gw->stats, settings->enabled ? settings->sample : 0);
	ibgw_flow_stats_age(gw);
}

int ibgw_flow_stats_init(struct ibgw_gateway *gw)
{
	struct ibgw_flow_stats_table *table = &gw->flow_stats;

	table->buckets = kvcalloc(BIT(IBGW_FLOW_STATS_BITS), sizeof(*table->buckets), GFP_KERNEL);
	if (!table->buckets)
		return -ENOMEM;
	get_random_bytes(&table->secret, sizeof(table->secret));
	xa_init_flags(&table->list, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH);
	ibgw_flow_stats_set(gw, &defaults);
	return 0;
}

/* Also after a failed start. No packet is in the gateway. */
void ibgw_flow_stats_destroy(struct ibgw_gateway *gw)
{
	if (!gw->flow_stats.buckets)
		return;
	prune(gw, 0, 0);
	kvfree(gw->flow_stats.buckets);
}
