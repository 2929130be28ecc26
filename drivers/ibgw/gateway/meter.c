// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/random.h>

#include "gateway.h"

static const struct ibgw_telemetry_settings defaults = {
	.enabled = true,
	.sample = 64,
	.limit = IBGW_MAX_FLOW_STATS,
	.age = 300,
};

/* Without the secret, nobody can choose flows that share a bucket. */
static struct hlist_head *bucket_of(struct ibgw_flow_stats_table *meters,
				    const union ibgw_flow_stats_key *key)
{
	return &meters->buckets[hsiphash(key, sizeof(*key), &meters->secret) %
				BIT(IBGW_METER_BITS)];
}

static __always_inline struct ibgw_flow_stats *find(struct hlist_head *bucket,
						    const union ibgw_flow_stats_key *key)
{
	struct ibgw_flow_stats *meter;

	hlist_for_each_entry_rcu(meter, bucket, hash)
		if (meter->key.words[4] == key->words[4] &&
		    ipv6_addr_equal(&meter->key.source, &key->source) &&
		    ipv6_addr_equal(&meter->key.destination, &key->destination))
			return meter;
	return NULL;
}

static struct ibgw_flow_stats *insert(struct ibgw_flow_stats_table *meters,
				      struct hlist_head *bucket,
				      const union ibgw_flow_stats_key *key, u8 slot)
{
	struct ibgw_flow_stats *meter = kzalloc(sizeof(*meter), GFP_ATOMIC | __GFP_NOWARN);
	u32 index;

	if (!meter)
		return NULL;
	meter->key = *key;
	meter->slot = slot;
	meter->used = jiffies;
	memset32(meter->next_psn, IBGW_UNKNOWN_PSN, ARRAY_SIZE(meter->next_psn));
	/* Cyclic, so that a dump does not meet an index again that it has passed. */
	if (__xa_alloc_cyclic(&meters->list, &index, meter, xa_limit_31b, &meters->next_index,
			      GFP_ATOMIC | __GFP_NOWARN) < 0) {
		kfree(meter);
		return NULL;
	}
	hlist_add_head_rcu(&meter->hash, bucket);
	ibgw_quota_charge(&meters->quota, slot);
	WRITE_ONCE(meters->count, meters->count + 1);
	return meter;
}

static noinline struct ibgw_flow_stats *add(struct ibgw_partition *part, struct hlist_head *bucket,
					    const union ibgw_flow_stats_key *key)
{
	struct ibgw_flow_stats_table *meters = &part->gw->meters;
	u32 limit = READ_ONCE(meters->settings.limit);
	struct ibgw_flow_stats *meter = NULL;

	if (ibgw_quota_has_room(&meters->quota, part->slot, limit)) {
		xa_lock(&meters->list);
		meter = find(bucket, key);
		if (!meter && ibgw_quota_has_room(&meters->quota, part->slot, limit))
			meter = insert(meters, bucket, key, part->slot);
		xa_unlock(&meters->list);
	}
	if (!meter)
		ibgw_count(part->gw->stats, IBGW_UNMETERED_PACKETS);
	return meter;
}

static struct ibgw_flow_stats *meter_of(struct ibgw_partition *part, const struct in6_addr *source,
					const struct in6_addr *destination, u32 qpn, bool to_ib)
{
	const union ibgw_flow_stats_key key = { { *source, *destination, qpn, part->vlan, to_ib } };
	struct hlist_head *bucket = bucket_of(&part->gw->meters, &key);

	return find(bucket, &key) ?: add(part, bucket, &key);
}

/* The switch itself counts the marks that cross a port. */
void ibgw_flow_stats_events(struct ibgw_gateway *gw, struct ibgw_flow_stats *meter, u8 port,
			    bool out, unsigned int events)
{
	bool nak = events & BIT(IBGW_PORT_NAKS), resent = events & BIT(IBGW_PORT_RETRANSMISSIONS);

	ibgw_count_port(gw->stats, port, out, IBGW_PORT_NAKS, nak);
	ibgw_count_port(gw->stats, port, out, IBGW_PORT_RETRANSMISSIONS, resent);
	if (!meter)
		return;
	atomic64_add(nak, &meter->naks);
	atomic64_add(resent, &meter->retransmissions);
	atomic64_add(!!(events & BIT(IBGW_PORT_CONGESTION_EVENTS)), &meter->congestion_events);
}

struct ibgw_flow_stats *
ibgw_flow_stats_packet(struct ibgw_partition *part, const struct sk_buff *skb,
		       const struct ibgw_packet *pkt, const struct in6_addr *source,
		       const struct in6_addr *destination, bool to_ib, u8 port)
{
	struct ibgw_flow_stats *meter = meter_of(part, source, destination, ibgw_bth_qpn(pkt->bth),
						 to_ib);
	unsigned int events = meter ? ibgw_flow_stats_count(meter, pkt, skb->priority) :
				      ibgw_packet_is_nak(pkt) << IBGW_PORT_NAKS;

	if (pkt->bth->qpn & cpu_to_be32(IBGW_BTH_FECN))
		events |= BIT(IBGW_PORT_CONGESTION_EVENTS);
	if (unlikely(events))
		ibgw_flow_stats_events(part->gw, meter, port, to_ib, events);
	return meter;
}

void ibgw_flow_stats_notice(struct ibgw_partition *part, const struct in6_addr *source,
			    const struct in6_addr *destination, u32 qpn, bool to_ib)
{
	struct ibgw_flow_stats *meter;

	if (!ibgw_gateway_meters(part->gw))
		return;
	meter = meter_of(part, source, destination, qpn, to_ib);
	if (meter) {
		atomic64_inc(&meter->congestion_events);
		WRITE_ONCE(meter->used, jiffies);
	}
}

/* Under RCU, since another pruner may have found it too. */
static void forget(struct ibgw_gateway *gw, struct ibgw_flow_stats *meter, unsigned long index)
{
	struct ibgw_flow_stats_table *meters = &gw->meters;

	xa_lock_bh(&meters->list);
	if (__xa_erase(&meters->list, index)) {
		hlist_del_rcu(&meter->hash);
		ibgw_quota_uncharge(&meters->quota, meter->slot);
		WRITE_ONCE(meters->count, meters->count - 1);
		ibgw_fabric_changed(&gw->fabric);
		kfree_rcu(meter, rcu);
	}
	xa_unlock_bh(&meters->list);
}

/* Of those that were used within @age jiffies, keeps the oldest that @limit has room for. */
static void prune(struct ibgw_gateway *gw, unsigned int limit, unsigned long age)
{
	struct ibgw_quota kept = {};
	struct ibgw_flow_stats *meter;
	unsigned long index;

	rcu_read_lock();
	xa_for_each(&gw->meters.list, index, meter) {
		if (ibgw_quota_has_room(&kept, meter->slot, limit) &&
		    time_before_eq(jiffies, READ_ONCE(meter->used) + age))
			ibgw_quota_charge(&kept, meter->slot);
		else
			forget(gw, meter, index);
	}
	rcu_read_unlock();
}

/* No packet is in the partition any more. */
void ibgw_flow_stats_remove(struct ibgw_partition *part)
{
	struct ibgw_flow_stats *meter;
	unsigned long index;

	rcu_read_lock();
	xa_for_each(&part->gw->meters.list, index, meter)
		if (meter->slot == part->slot)
			forget(part->gw, meter, index);
	rcu_read_unlock();
}

void ibgw_flow_stats_age(struct ibgw_gateway *gw)
{
	const struct ibgw_telemetry_settings *settings = &gw->meters.settings;

	prune(gw, READ_ONCE(settings->enabled) ? READ_ONCE(settings->limit) : 0,
	      (unsigned long)READ_ONCE(settings->age) * HZ);
}

void ibgw_flow_stats_set(struct ibgw_gateway *gw, const struct ibgw_telemetry_settings *settings)
{
	WRITE_ONCE(gw->meters.settings.enabled, settings->enabled);
	WRITE_ONCE(gw->meters.settings.limit, settings->limit);
	WRITE_ONCE(gw->meters.settings.age, settings->age);
	gw->meters.settings.sample = settings->sample;
	ibgw_fabric_changed(&gw->fabric);
	ibgw_timing_set(gw->stats, settings->enabled ? settings->sample : 0);
	ibgw_flow_stats_age(gw);
}

int ibgw_flow_stats_init(struct ibgw_gateway *gw)
{
	struct ibgw_flow_stats_table *meters = &gw->meters;

	meters->buckets = kvcalloc(BIT(IBGW_METER_BITS), sizeof(*meters->buckets), GFP_KERNEL);
	if (!meters->buckets)
		return -ENOMEM;
	get_random_bytes(&meters->secret, sizeof(meters->secret));
	xa_init_flags(&meters->list, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH);
	ibgw_flow_stats_set(gw, &defaults);
	return 0;
}

/* Also after a failed start. No packet is in the gateway. */
void ibgw_flow_stats_destroy(struct ibgw_gateway *gw)
{
	if (!gw->meters.buckets)
		return;
	prune(gw, 0, 0);
	kvfree(gw->meters.buckets);
}
