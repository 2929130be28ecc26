// SPDX-License-Identifier: GPL-2.0-or-later
#include "unanswered.h"

#include <linux/slab.h>

#include "gateway/state/event.h"
#include "gateway/state/gateway.h"
#include "gateway/state/peer.h"
#include "gateway/state/prefix.h"
#include "link/lib/stats.h"
#include "wire/cm.h"

/* Longer than rdma_cm takes to repeat a request, for which a slow server's MRA waits. */
#define ANSWER_TIME	(8 * HZ)
/* A sender that gives up sooner has not left the peer the time to answer. */
#define LEAST_WAIT	HZ
/* A request is kept for so many looks after its last copy, so that it counts only once. */
#define IDLE_LOOKS	3
/* Nobody has asked for so long, and an established connection would not show an answer. */
#define FORGET_TIME	(600 * HZ)
#define SERIAL_BITS	20

enum ibgw_awaited_kind {
	HOSTS_REQUEST,
	HOSTS_REPLY,
	LAST_ANSWER,	/* no request, but the time at which the peer last answered one */
};

/* The host's address is no part of it, since a reply may leave from another than was asked. */
struct ibgw_awaited_name {
	struct in6_addr peer;
	__be32 id;		/* the requester's, which all later messages repeat */
	enum ibgw_awaited_kind kind;
};

/* The table's lock guards it. */
struct ibgw_awaited {
	struct ibgw_entry entry;
	struct ibgw_awaited_name name;
	struct in6_addr host;
	unsigned long time;
	unsigned long looked_at;
	u8 idle_looks;
	bool repeated;
	bool counted;
};

static u32 ibgw_awaited_key(const struct ibgw_partition *part, const struct ibgw_awaited_name *name)
{
	return ibgw_table_address_key(&part->gw->unanswered->requests, &name->peer,
				      (u64)part->slot << 40 | (u64)name->kind << 32 |
					      be32_to_cpu(name->id));
}

static struct ibgw_awaited *ibgw_awaited_find(struct ibgw_partition *part,
					      const struct ibgw_awaited_name *name)
{
	struct ibgw_table *table = &part->gw->unanswered->requests;
	struct ibgw_awaited *awaited;

	lockdep_assert_held(&table->lock);
	ibgw_table_for_each_possible(table, awaited, ibgw_awaited_key(part, name))
		if (awaited->entry.slot == part->slot && awaited->name.id == name->id &&
		    awaited->name.kind == name->kind &&
		    ipv6_addr_equal(&awaited->name.peer, &name->peer))
			return awaited;
	return NULL;
}

/* NULL without room. */
static struct ibgw_awaited *ibgw_awaited_add(struct ibgw_partition *part,
					     const struct ibgw_awaited_name *name,
					     unsigned long now)
{
	struct ibgw_table *table = &part->gw->unanswered->requests;
	struct ibgw_awaited *awaited = NULL;

	if (ibgw_table_has_room(table, part->slot))
		awaited = kzalloc(sizeof(*awaited), GFP_ATOMIC | __GFP_NOWARN);
	if (!awaited)
		return NULL;
	awaited->name = *name;
	awaited->time = now;
	awaited->looked_at = now;
	ibgw_table_insert(table, &awaited->entry, part->slot, ibgw_awaited_key(part, name));
	return awaited;
}

/* Without room the request still crosses, and only its count is lost. */
static void ibgw_awaited_sent(struct ibgw_partition *part, const struct ibgw_awaited_name *name,
			      const struct in6_addr *host, unsigned long now)
{
	struct ibgw_table *table = &part->gw->unanswered->requests;
	struct ibgw_awaited *awaited;

	spin_lock(&table->lock);
	awaited = ibgw_awaited_find(part, name);
	if (awaited) {
		awaited->repeated = true;
		awaited->idle_looks = 0;
	} else {
		awaited = ibgw_awaited_add(part, name, now);
		if (awaited)
			awaited->host = *host;
		else
			ibgw_count(part->gw->stats, IBGW_REQUEST_TABLE_FULL);
	}
	spin_unlock(&table->lock);
}

/* It was answered, or else one end has given up. */
static void ibgw_awaited_end(struct ibgw_partition *part, const struct ibgw_awaited_name *name,
			     bool answered, unsigned long now)
{
	struct ibgw_table *table = &part->gw->unanswered->requests;
	struct ibgw_awaited *awaited;

	spin_lock(&table->lock);
	awaited = ibgw_awaited_find(part, name);
	if (awaited && (answered || time_before(now, awaited->time + LEAST_WAIT)))
		ibgw_table_del(table, &awaited->entry);
	spin_unlock(&table->lock);
}

/**
 * ibgw_unanswered_to_peer() - Note a CM message that leaves for a peer
 * @part: the partition
 * @peer: the receiver's address
 * @host: the sender's
 * @mad: the message
 * @now: in jiffies
 *
 * Context: RCU, with bottom halves off.
 */
void ibgw_unanswered_to_peer(struct ibgw_partition *part, const struct in6_addr *peer,
			     const struct in6_addr *host, const struct ibgw_cm_mad *mad,
			     unsigned long now)
{
	const struct ibgw_awaited_name request = { *peer, mad->ids.sender, HOSTS_REQUEST };
	const struct ibgw_awaited_name reply = { *peer, mad->ids.receiver, HOSTS_REPLY };

	lockdep_assert_in_softirq();
	switch (ibgw_cm_attribute(mad)) {
	case IBGW_CM_REQ:
	case IBGW_CM_SIDR_REQ:
		ibgw_awaited_sent(part, &request, host, now);
		break;
	case IBGW_CM_REP:
		ibgw_awaited_sent(part, &reply, host, now);
		break;
	case IBGW_CM_RTU:
		/* A shared peer's REP may have come through the other gateway. */
		ibgw_awaited_end(part, &request, true, now);
		ibgw_unanswered_heard(part, peer, now);
		break;
	case IBGW_CM_REJ:
		ibgw_awaited_end(part, &request, false, now);
		ibgw_awaited_end(part, &reply, false, now);
		break;
	}
}

/**
 * ibgw_unanswered_from_peer() - Note a CM message that has come from a peer
 * @part: the partition
 * @peer: the sender's address
 * @mad: the message
 * @now: in jiffies
 *
 * A peer that receives nothing still sends requests, and rejections when they time out. So those
 * are no answers.
 *
 * Context: RCU, with bottom halves off.
 */
void ibgw_unanswered_from_peer(struct ibgw_partition *part, const struct in6_addr *peer,
			       const struct ibgw_cm_mad *mad, unsigned long now)
{
	const struct ibgw_awaited_name reply = { *peer, mad->ids.sender, HOSTS_REPLY };
	struct ibgw_awaited_name request = { *peer, mad->ids.receiver, HOSTS_REQUEST };
	bool answer = true;

	lockdep_assert_in_softirq();
	switch (ibgw_cm_attribute(mad)) {
	case IBGW_CM_SIDR_REP:
		request.id = mad->ids.sender;
		fallthrough;
	case IBGW_CM_REP:
		ibgw_awaited_end(part, &request, true, now);
		break;
	case IBGW_CM_REJ:
		answer = mad->rej.reason != cpu_to_be16(IBGW_CM_REJ_TIMEOUT);
		fallthrough;
	case IBGW_CM_MRA:
		ibgw_awaited_end(part, &request, answer, now);
		fallthrough;
	case IBGW_CM_RTU:
		ibgw_awaited_end(part, &reply, answer, now);
		break;
	default:
		return;
	}
	if (answer)
		ibgw_unanswered_heard(part, peer, now);
}

static u32 ibgw_unanswered_key(const struct ibgw_partition *part, const struct in6_addr *peer)
{
	return ibgw_table_address_key(&part->gw->unanswered->peers, peer, part->slot);
}

/* Under RCU. NULL if the peer has answered every request. */
struct ibgw_unanswered_peer *ibgw_unanswered_find(struct ibgw_partition *part,
						  const struct in6_addr *peer)
{
	struct ibgw_table *table = &part->gw->unanswered->peers;
	struct ibgw_unanswered_peer *record;

	if (!READ_ONCE(table->count))
		return NULL;
	ibgw_table_for_each_possible(table, record, ibgw_unanswered_key(part, peer))
		if (record->entry.slot == part->slot && ipv6_addr_equal(&record->address, peer))
			return record;
	return NULL;
}

static void ibgw_unanswered_clear(struct ibgw_partition *part, const struct in6_addr *peer)
{
	struct ibgw_unanswered_peer *record = ibgw_unanswered_find(part, peer);

	if (record)
		WRITE_ONCE(record->silent, false);
}

/**
 * ibgw_unanswered_heard() - Note that a peer has answered something
 * @part: the partition
 * @peer: its address
 * @now: in jiffies
 *
 * Earlier requests that are still open will count, but will not make it silent.
 *
 * Context: RCU, with bottom halves off.
 */
void ibgw_unanswered_heard(struct ibgw_partition *part, const struct in6_addr *peer,
			   unsigned long now)
{
	const struct ibgw_awaited_name name = { *peer, .kind = LAST_ANSWER };
	struct ibgw_table *table = &part->gw->unanswered->requests;
	struct ibgw_awaited *last;

	lockdep_assert_in_softirq();
	spin_lock(&table->lock);
	last = ibgw_awaited_find(part, &name);
	if (last) {
		last->time = now;
		last->idle_looks = 0;
	} else if (table->count) {
		ibgw_awaited_add(part, &name, now);
	}
	spin_unlock(&table->lock);
	ibgw_unanswered_clear(part, peer);
}

static bool ibgw_unanswered_heard_after(struct ibgw_partition *part,
					const struct ibgw_awaited *awaited)
{
	const struct ibgw_awaited_name name = { awaited->name.peer, .kind = LAST_ANSWER };
	struct ibgw_table *table = &part->gw->unanswered->requests;
	const struct ibgw_awaited *last;
	bool heard;

	spin_lock(&table->lock);
	last = ibgw_awaited_find(part, &name);
	heard = last && time_after(last->time, awaited->time);
	spin_unlock(&table->lock);
	return heard;
}

/* The first at or after *@index, and its index, which stays the same. Under RCU. */
struct ibgw_unanswered_peer *ibgw_unanswered_next(struct ibgw_gateway *gw, unsigned long *index)
{
	struct ibgw_table *table = &gw->unanswered->peers;
	struct ibgw_unanswered_peer *record, *first = NULL;
	u32 least = *index & GENMASK(SERIAL_BITS - 1, 0);
	unsigned long bucket = *index >> SERIAL_BITS;
	struct hlist_head *chain;

	/* This is why the table is never resized. */
	for (; (chain = ibgw_hash_chain_at(&table->keys, bucket)); bucket++, least = 0) {
		hlist_for_each_entry_rcu(record, chain, entry.hash)
			if (record->serial >= least && (!first || record->serial < first->serial))
				first = record;
		if (first) {
			*index = bucket << SERIAL_BITS | first->serial;
			return first;
		}
	}
	return NULL;
}

static void ibgw_unanswered_report(struct ibgw_partition *part, struct ibgw_unanswered_peer *record,
				   bool silent)
{
	if (silent != record->reported)
		ibgw_event_report_silence(part, &record->address, silent);
	record->reported = silent;
}

static void ibgw_unanswered_del(struct ibgw_partition *part, struct ibgw_entry *entry)
{
	ibgw_unanswered_report(part, (struct ibgw_unanswered_peer *)entry, false);
	ibgw_table_del(&part->gw->unanswered->peers, entry);
}

static struct ibgw_unanswered_peer *ibgw_unanswered_add(struct ibgw_partition *part,
							const struct in6_addr *peer)
{
	struct ibgw_unanswered_peer *record = kzalloc(sizeof(*record), GFP_ATOMIC | __GFP_NOWARN);
	struct ibgw_unanswered *unanswered = part->gw->unanswered;
	struct ibgw_table *table = &unanswered->peers;

	if (!record)
		return NULL;
	if (!ibgw_table_has_room(table, part->slot))
		ibgw_unanswered_del(part, ibgw_table_first(table, part->slot));
	record->address = *peer;
	record->serial = unanswered->next_serial++ & GENMASK(SERIAL_BITS - 1, 0);
	ibgw_table_insert(table, &record->entry, part->slot, ibgw_unanswered_key(part, peer));
	return record;
}

/* It looks for an answer last, so that one that comes meanwhile is not missed. */
static void ibgw_unanswered_count(struct ibgw_partition *part, const struct ibgw_awaited *awaited,
				  unsigned long now)
{
	struct ibgw_table *table = &part->gw->unanswered->peers;
	const struct in6_addr *peer = &awaited->name.peer;
	struct ibgw_unanswered_peer *record;

	ibgw_count(part->gw->stats, IBGW_CM_UNANSWERED);
	spin_lock(&table->lock);
	record = ibgw_unanswered_find(part, peer) ?: ibgw_unanswered_add(part, peer);
	if (record) {
		record->host = awaited->host;
		WRITE_ONCE(record->requests, record->requests + 1);
		WRITE_ONCE(record->last, now);
		WRITE_ONCE(record->silent, true);
		ibgw_table_put_last(table, &record->entry);
	}
	spin_unlock(&table->lock);
	if (ibgw_unanswered_heard_after(part, awaited))
		ibgw_unanswered_clear(part, peer);
}

/* Its share, zero if it has none, or negative if the address is no peer and in no prefix. */
static int ibgw_unanswered_share(struct ibgw_partition *part, const struct in6_addr *address)
{
	const struct ibgw_peer *peer = ibgw_peer_find(part, address);
	const struct ibgw_prefix *prefix = peer ? NULL : ibgw_prefix_of(part, address);

	if (peer)
		return peer->share;
	return prefix ? prefix->settings.share : -ENOENT;
}

/*
 * A shared peer may answer through the other gateway. Only a sender that repeats its request then
 * shows that it is still waiting.
 */
static bool ibgw_awaited_counts(struct ibgw_partition *part, const struct ibgw_awaited *awaited)
{
	int share = ibgw_unanswered_share(part, &awaited->name.peer);

	return awaited->name.kind != LAST_ANSWER && !awaited->counted &&
	       (!share || (share > 0 && awaited->repeated));
}

/* Returns false if none is due. */
static bool ibgw_awaited_look_at_next(struct ibgw_gateway *gw, unsigned long now)
{
	struct ibgw_table *table = &gw->unanswered->requests;
	struct ibgw_partition *part;
	struct ibgw_awaited *awaited;
	bool count;

	spin_lock(&table->lock);
	awaited = list_first_entry_or_null(&table->order, struct ibgw_awaited, entry.order);
	if (!awaited || time_before(now, awaited->looked_at + ANSWER_TIME)) {
		spin_unlock(&table->lock);
		return false;
	}
	part = &gw->partitions[awaited->entry.slot];
	count = ibgw_awaited_counts(part, awaited);
	awaited->counted |= count;
	awaited->looked_at = now;
	ibgw_table_put_last(table, &awaited->entry);
	if (++awaited->idle_looks > IDLE_LOOKS)
		ibgw_table_del(table, &awaited->entry);
	spin_unlock(&table->lock);
	/* RCU keeps the request, whose name, host and time never change. */
	if (count)
		ibgw_unanswered_count(part, awaited, now);
	return true;
}

static void ibgw_unanswered_visit(struct ibgw_table *table, struct ibgw_entry *entry,
				  unsigned long now)
{
	struct ibgw_gateway *gw = container_of(table, struct ibgw_unanswered, peers)->gw;
	struct ibgw_unanswered_peer *record = (struct ibgw_unanswered_peer *)entry;
	struct ibgw_partition *part = &gw->partitions[entry->slot];
	int share = ibgw_unanswered_share(part, &record->address);
	bool old = time_after(now, record->last + FORGET_TIME);

	if (share < 0 || (old && !ibgw_peer_find(part, &record->address))) {
		ibgw_unanswered_del(part, entry);
		return;
	}
	/* A standby gateway sees no answers. */
	if (old || (share && !ibgw_gateway_owns_share(gw, share)))
		WRITE_ONCE(record->silent, false);
	ibgw_unanswered_report(part, record, READ_ONCE(record->silent));
}

/**
 * ibgw_unanswered_age() - Count the requests that have waited too long, and send the events
 * @gw: the gateway
 * @now: in jiffies
 *
 * Context: Under the fabric's lock.
 */
void ibgw_unanswered_age(struct ibgw_gateway *gw, unsigned long now)
{
	bool more;

	lockdep_assert_held(&gw->fabric.lock);
	do {
		ibgw_packets_begin();
		more = ibgw_awaited_look_at_next(gw, now);
		ibgw_packets_end();
	} while (more);
	ibgw_table_walk(&gw->unanswered->peers, ibgw_unanswered_visit, now);
}

int ibgw_unanswered_init(struct ibgw_gateway *gw)
{
	gw->unanswered->gw = gw;
	return ibgw_table_init(&gw->unanswered->requests, IBGW_MAX_OPEN_REQUESTS) ?:
	       ibgw_table_init(&gw->unanswered->peers, IBGW_MAX_UNANSWERED_PEERS);
}

/* After the partition has lost its peers and prefixes, and a grace period has passed. */
void ibgw_unanswered_remove(struct ibgw_partition *part)
{
	ibgw_table_flush(&part->gw->unanswered->requests, part->slot);
	ibgw_table_flush(&part->gw->unanswered->peers, part->slot);
}

void ibgw_unanswered_destroy(struct ibgw_gateway *gw)
{
	ibgw_table_destroy(&gw->unanswered->requests);
	ibgw_table_destroy(&gw->unanswered->peers);
}
