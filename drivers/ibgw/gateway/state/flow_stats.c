// SPDX-License-Identifier: GPL-2.0-or-later
#include "flow_stats.h"

#include <linux/random.h>
#include <linux/rcupdate_wait.h>
#include <linux/rhashtable.h>
#include <linux/rtnetlink.h>
#include <linux/slab.h>

#include "gateway.h"
#include "gateway/lib/quota.h"

static const struct ibgw_telemetry_settings ibgw_telemetry_defaults = {
	.enabled = true,
	.sample = 64,
	.limit = IBGW_MAX_FLOW_STATS,
	.age = 300,
};

static siphash_key_t ibgw_flow_stats_secret __read_mostly;

/* Senders choose the keys, and could make them collide in the default hash whatever its seed. */
static u32 ibgw_flow_stats_hash(const void *key, u32 len, u32 seed)
{
	siphash_key_t secret = ibgw_flow_stats_secret;

	secret.key[0] ^= seed;
	return siphash(key, len, &secret);
}

static const struct rhashtable_params ibgw_flow_stats_params = {
	.head_offset = offsetof(struct ibgw_flow_stats, node),
	.key_offset = offsetof(struct ibgw_flow_stats, key),
	.key_len = sizeof(struct ibgw_flow_stats_key),
	.hashfn = ibgw_flow_stats_hash,
	.min_size = 1024,
	.automatic_shrinking = true,
};

static struct ibgw_flow_stats *ibgw_flow_stats_find(struct ibgw_flow_stats_table *table,
						    const struct ibgw_flow_stats_key *key)
{
	return rhashtable_lookup(&table->by_key, key, ibgw_flow_stats_params);
}

/* The hash table may refuse while it grows. The flow's next packet then tries again. */
static struct ibgw_flow_stats *ibgw_flow_stats_insert(struct ibgw_flow_stats_table *table,
						      const struct ibgw_flow_stats_key *key,
						      u8 slot)
{
	struct ibgw_flow_stats *stats = kzalloc(sizeof(*stats), GFP_ATOMIC | __GFP_NOWARN);
	u32 index;

	lockdep_assert_held(&table->list.xa_lock);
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
	if (rhashtable_insert_fast(&table->by_key, &stats->node, ibgw_flow_stats_params)) {
		__xa_erase(&table->list, index);
		/* A dump may have seen it. */
		kfree_rcu(stats, rcu);
		return NULL;
	}
	ibgw_quota_charge(&table->quota, slot);
	WRITE_ONCE(table->count, table->count + 1);
	return stats;
}

static noinline struct ibgw_flow_stats *ibgw_flow_stats_add(struct ibgw_partition *part,
							    const struct ibgw_flow_stats_key *key)
{
	struct ibgw_flow_stats_table *table = &part->gw->flow_stats;
	u32 limit = READ_ONCE(table->settings.limit);
	struct ibgw_flow_stats *stats = NULL;

	if (ibgw_quota_has_room(&table->quota, part->slot, limit)) {
		xa_lock(&table->list);
		stats = ibgw_flow_stats_find(table, key);
		if (!stats && ibgw_quota_has_room(&table->quota, part->slot, limit))
			stats = ibgw_flow_stats_insert(table, key, part->slot);
		xa_unlock(&table->list);
	}
	if (!stats)
		ibgw_count(part->gw->stats, IBGW_UNMETERED_PACKETS);
	return stats;
}

/**
 * ibgw_flow_stats_lookup() - Find a flow's counters, adding them if need be
 * @part: the partition
 * @source: the source IP address
 * @destination: the destination IP address
 * @qpn: the destination QP
 * @to_ib: the direction
 *
 * Context: RCU, with bottom halves off.
 * Return: the entry, without a reference; or NULL, which is counted, if there is no room.
 */
struct ibgw_flow_stats *ibgw_flow_stats_lookup(struct ibgw_partition *part,
					       const struct in6_addr *source,
					       const struct in6_addr *destination, u32 qpn,
					       bool to_ib)
{
	const struct ibgw_flow_stats_key key = { *source, *destination, qpn, part->vlan, to_ib };

	lockdep_assert_in_softirq();
	return ibgw_flow_stats_find(&part->gw->flow_stats, &key) ?: ibgw_flow_stats_add(part, &key);
}

/**
 * ibgw_flow_stats_events() - Count NAKs, retransmissions and congestion marks
 * @gw: the gateway
 * @stats: the flow's, or NULL
 * @port: the one that the packet crosses, or zero
 * @out: whether it leaves by @port
 * @events: a bit for each enum ibgw_port_event
 *
 * The switch itself counts the marks that cross a port.
 *
 * Context: RCU, with bottom halves off.
 */
void ibgw_flow_stats_events(struct ibgw_gateway *gw, struct ibgw_flow_stats *stats, u8 port,
			    bool out, unsigned int events)
{
	bool nak = events & BIT(IBGW_PORT_NAKS), resent = events & BIT(IBGW_PORT_RETRANSMISSIONS);

	lockdep_assert_in_softirq();
	ibgw_count_port(gw->stats, port, out, IBGW_PORT_NAKS, nak);
	ibgw_count_port(gw->stats, port, out, IBGW_PORT_RETRANSMISSIONS, resent);
	if (!stats)
		return;
	atomic64_add(nak, &stats->naks);
	atomic64_add(resent, &stats->retransmissions);
	atomic64_add(!!(events & BIT(IBGW_PORT_CONGESTION_EVENTS)), &stats->congestion_events);
}

/**
 * ibgw_flow_stats_packet() - Count an RDMA packet that has no cached flow
 * @part: the partition
 * @skb: the packet, with its priority set
 * @pkt: a view of @skb
 * @source: the source IP address
 * @destination: the destination IP address
 * @to_ib: the direction
 * @port: the one that it crosses, or zero
 *
 * The caller has checked ibgw_gateway_has_telemetry().
 *
 * Context: RCU, with bottom halves off.
 */
void ibgw_flow_stats_packet(struct ibgw_partition *part, const struct sk_buff *skb,
			    const struct ibgw_packet *pkt, const struct in6_addr *source,
			    const struct in6_addr *destination, bool to_ib, u8 port)
{
	struct ibgw_flow_stats *stats = ibgw_flow_stats_lookup(part, source, destination,
							       ibgw_bth_qpn(pkt->bth), to_ib);
	unsigned int events = stats ? ibgw_flow_stats_count(stats, pkt, skb->priority) :
				      ibgw_packet_is_nak(pkt) << IBGW_PORT_NAKS;

	lockdep_assert_in_softirq();
	if (pkt->bth->qpn & cpu_to_be32(IBGW_BTH_FECN))
		events |= BIT(IBGW_PORT_CONGESTION_EVENTS);
	if (unlikely(events))
		ibgw_flow_stats_events(part->gw, stats, port, to_ib, events);
}

/**
 * ibgw_flow_stats_cnp() - Count a CNP, if telemetry is on
 * @part: the partition
 * @source: the source IP address
 * @destination: the destination IP address
 * @qpn: the QP at @destination that is told to slow down
 * @to_ib: the direction
 *
 * Context: RCU, with bottom halves off.
 */
void ibgw_flow_stats_cnp(struct ibgw_partition *part, const struct in6_addr *source,
			 const struct in6_addr *destination, u32 qpn, bool to_ib)
{
	struct ibgw_flow_stats *stats;

	lockdep_assert_in_softirq();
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
static void ibgw_flow_stats_del(struct ibgw_gateway *gw, struct ibgw_flow_stats *stats,
				unsigned long index)
{
	struct ibgw_flow_stats_table *table = &gw->flow_stats;

	xa_lock_bh(&table->list);
	if (__xa_erase(&table->list, index)) {
		rhashtable_remove_fast(&table->by_key, &stats->node, ibgw_flow_stats_params);
		ibgw_quota_uncharge(&table->quota, stats->slot);
		WRITE_ONCE(table->count, table->count - 1);
		WRITE_ONCE(stats->removed, true);
		ibgw_flow_stats_put(stats);
	}
	xa_unlock_bh(&table->list);
}

/* Of those that were used within @age jiffies, keeps the oldest that @limit has room for. */
static void ibgw_flow_stats_prune(struct ibgw_gateway *gw, unsigned int limit, unsigned long age)
{
	unsigned long index, used, oldest = jiffies;
	struct ibgw_flow_stats *stats;
	struct ibgw_quota kept = {};

	rcu_read_lock();
	xa_for_each(&gw->flow_stats.list, index, stats) {
		used = READ_ONCE(stats->used);
		if (ibgw_quota_has_room(&kept, stats->slot, limit) &&
		    time_before_eq(jiffies, used + age)) {
			ibgw_quota_charge(&kept, stats->slot);
			oldest = time_before(used, oldest) ? used : oldest;
		} else {
			ibgw_flow_stats_del(gw, stats, index);
		}
		cond_resched_rcu();
	}
	rcu_read_unlock();
	WRITE_ONCE(gw->flow_stats.oldest_use, oldest);
}

/* No packet is in the partition any more. */
void ibgw_flow_stats_remove(struct ibgw_partition *part)
{
	struct ibgw_flow_stats *stats;
	unsigned long index;

	rcu_read_lock();
	xa_for_each(&part->gw->flow_stats.list, index, stats) {
		if (stats->slot == part->slot)
			ibgw_flow_stats_del(part->gw, stats, index);
		cond_resched_rcu();
	}
	rcu_read_unlock();
}

/* Whether ibgw_flow_stats_age(), which reads every entry, could find one to remove. */
bool ibgw_flow_stats_are_due(const struct ibgw_gateway *gw)
{
	const struct ibgw_flow_stats_table *table = &gw->flow_stats;
	unsigned long age = (unsigned long)READ_ONCE(table->settings.age) * HZ;

	return !ibgw_gateway_has_telemetry(gw) ||
	       READ_ONCE(table->count) > READ_ONCE(table->settings.limit) ||
	       time_after(jiffies, READ_ONCE(table->oldest_use) + age);
}

void ibgw_flow_stats_age(struct ibgw_gateway *gw)
{
	const struct ibgw_telemetry_settings *settings = &gw->flow_stats.settings;

	ibgw_flow_stats_prune(gw, READ_ONCE(settings->enabled) ? READ_ONCE(settings->limit) : 0,
			      (unsigned long)READ_ONCE(settings->age) * HZ);
}

/**
 * ibgw_flow_stats_set() - Change the telemetry's settings
 * @gw: the gateway
 * @settings: valid ones
 *
 * Entries that the new settings have no room for go at once.
 *
 * Context: RTNL.
 */
void ibgw_flow_stats_set(struct ibgw_gateway *gw, const struct ibgw_telemetry_settings *settings)
{
	ASSERT_RTNL();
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
	int err;

	get_random_once(&ibgw_flow_stats_secret, sizeof(ibgw_flow_stats_secret));
	err = rhashtable_init(&table->by_key, &ibgw_flow_stats_params);
	if (err)
		return err;
	table->ready = true;
	xa_init_flags(&table->list, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH);
	ibgw_flow_stats_set(gw, &ibgw_telemetry_defaults);
	return 0;
}

/* Also after a failed start. No packet is in the gateway. */
void ibgw_flow_stats_destroy(struct ibgw_gateway *gw)
{
	if (!gw->flow_stats.ready)
		return;
	ibgw_flow_stats_prune(gw, 0, 0);
	rhashtable_destroy(&gw->flow_stats.by_key);
}
