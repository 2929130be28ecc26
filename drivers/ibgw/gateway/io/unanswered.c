// SPDX-License-Identifier: GPL-2.0-or-later
#include "unanswered.h"

#include <linux/slab.h>

#include "gateway/state/event.h"
#include "gateway/state/gateway.h"
#include "gateway/state/peer.h"
#include "gateway/state/prefix.h"
#include "link/stats.h"
#include "wire/cm.h"

#define ANSWER_TIME	(5 * HZ)
/* A sender that gives up sooner has not left the peer the time to answer. */
#define LEAST_WAIT	HZ
/* A request is kept for so many looks after its last copy, so that it counts only once. */
#define IDLE_LOOKS	4
/* For an address of a prefix that has no peer. */
#define FORGET_TIME	(600 * HZ)
#define SERIAL_BITS	20

/* What identifies a request. */
struct ibgw_request_name {
	struct in6_addr peer;
	struct in6_addr host;
	__be32 id;		/* the requester's, which all later messages repeat */
	bool reply;		/* the peer is the requester, and this is the REP */
};

/* The table's lock guards it. */
struct ibgw_request {
	struct ibgw_entry entry;
	struct ibgw_request_name name;
	unsigned long sent;
	unsigned long looked_at;
	u8 idle_looks;
	bool repeated;
	bool counted;
};

static u32 ibgw_request_key(const struct ibgw_partition *part, const struct ibgw_request_name *name)
{
	return ibgw_table_address_key(&part->gw->unanswered->requests, &name->peer,
				      (u64)(__force u32)name->host.s6_addr32[3] << 32 |
					      (__force u32)name->id);
}

static struct ibgw_request *ibgw_request_find(struct ibgw_partition *part,
					      const struct ibgw_request_name *name)
{
	struct ibgw_table *table = &part->gw->unanswered->requests;
	struct ibgw_request *request;

	lockdep_assert_held(&table->lock);
	ibgw_table_for_each_possible(table, request, ibgw_request_key(part, name))
		if (request->entry.slot == part->slot && request->name.id == name->id &&
		    request->name.reply == name->reply &&
		    ipv6_addr_equal(&request->name.peer, &name->peer) &&
		    ipv6_addr_equal(&request->name.host, &name->host))
			return request;
	return NULL;
}

/* Without room the request still crosses, and only its count is lost. */
static void ibgw_request_add(struct ibgw_partition *part, const struct ibgw_request_name *name)
{
	struct ibgw_table *table = &part->gw->unanswered->requests;
	struct ibgw_request *request = NULL;

	if (ibgw_table_has_room(table, part->slot))
		request = kzalloc(sizeof(*request), GFP_ATOMIC | __GFP_NOWARN);
	if (!request) {
		ibgw_count(part->gw->stats, IBGW_REQUEST_TABLE_FULL);
		return;
	}
	request->name = *name;
	request->sent = jiffies;
	request->looked_at = request->sent;
	ibgw_table_insert(table, &request->entry, part->slot, ibgw_request_key(part, name));
}

static void ibgw_request_sent(struct ibgw_partition *part, const struct ibgw_request_name *name)
{
	struct ibgw_table *table = &part->gw->unanswered->requests;
	struct ibgw_request *request;

	spin_lock(&table->lock);
	request = ibgw_request_find(part, name);
	if (request) {
		request->repeated = true;
		request->idle_looks = 0;
	} else {
		ibgw_request_add(part, name);
	}
	spin_unlock(&table->lock);
}

/* It was answered, or else one end has given up. */
static void ibgw_request_end(struct ibgw_partition *part, const struct ibgw_request_name *name,
			     bool answered)
{
	struct ibgw_table *table = &part->gw->unanswered->requests;
	struct ibgw_request *request;

	spin_lock(&table->lock);
	request = ibgw_request_find(part, name);
	if (request && (answered || time_is_after_jiffies(request->sent + LEAST_WAIT)))
		ibgw_table_del(table, &request->entry);
	spin_unlock(&table->lock);
	if (answered)
		ibgw_unanswered_clear(part, &name->peer);
}

/**
 * ibgw_unanswered_to_peer() - Note a CM message that leaves for a peer
 * @part: the partition
 * @peer: the receiver's address
 * @host: the sender's
 * @mad: the message
 *
 * Context: RCU, with bottom halves off.
 */
void ibgw_unanswered_to_peer(struct ibgw_partition *part, const struct in6_addr *peer,
			     const struct in6_addr *host, const struct ibgw_cm_mad *mad)
{
	const struct ibgw_request_name request = { *peer, *host, mad->ids.sender };
	const struct ibgw_request_name reply = { *peer, *host, mad->ids.receiver, true };

	lockdep_assert_in_softirq();
	switch (ibgw_cm_attribute(mad)) {
	case IBGW_CM_REQ:
	case IBGW_CM_SIDR_REQ:
		ibgw_request_sent(part, &request);
		break;
	case IBGW_CM_REP:
		ibgw_request_sent(part, &reply);
		break;
	case IBGW_CM_RTU:
		/* A shared peer's REP may have come through the other gateway. */
		ibgw_request_end(part, &request, true);
		break;
	case IBGW_CM_REJ:
		ibgw_request_end(part, &request, false);
		ibgw_request_end(part, &reply, false);
		break;
	}
}

/**
 * ibgw_unanswered_from_peer() - Note a CM message that has come from a peer
 * @part: the partition
 * @peer: the sender's address
 * @host: the receiver's
 * @mad: the message
 *
 * A peer that receives nothing still sends requests, and rejections when they time out. So those
 * are no answers.
 *
 * Context: RCU, with bottom halves off.
 */
void ibgw_unanswered_from_peer(struct ibgw_partition *part, const struct in6_addr *peer,
			       const struct in6_addr *host, const struct ibgw_cm_mad *mad)
{
	const struct ibgw_request_name reply = { *peer, *host, mad->ids.sender, true };
	struct ibgw_request_name request = { *peer, *host, mad->ids.receiver };
	bool answer = true;

	lockdep_assert_in_softirq();
	switch (ibgw_cm_attribute(mad)) {
	case IBGW_CM_SIDR_REP:
		request.id = mad->ids.sender;
		fallthrough;
	case IBGW_CM_REP:
		ibgw_request_end(part, &request, true);
		break;
	case IBGW_CM_REJ:
		answer = mad->rej.reason != cpu_to_be16(IBGW_CM_REJ_TIMEOUT);
		fallthrough;
	case IBGW_CM_MRA:
		ibgw_request_end(part, &request, answer);
		fallthrough;
	case IBGW_CM_RTU:
		ibgw_request_end(part, &reply, answer);
		break;
	}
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

/* The peer has answered something. Under RCU. */
void ibgw_unanswered_clear(struct ibgw_partition *part, const struct in6_addr *peer)
{
	struct ibgw_unanswered_peer *record = ibgw_unanswered_find(part, peer);

	if (record)
		WRITE_ONCE(record->silent, false);
}

/* The first at or after *@index, and its index, which stays the same. Under RCU. */
struct ibgw_unanswered_peer *ibgw_unanswered_next(struct ibgw_gateway *gw, unsigned long *index)
{
	struct ibgw_table *table = &gw->unanswered->peers;
	struct ibgw_unanswered_peer *record, *first = NULL;
	u32 least = *index & GENMASK(SERIAL_BITS - 1, 0);
	unsigned long bucket;

	for (bucket = *index >> SERIAL_BITS; bucket < BIT(table->bits); bucket++, least = 0) {
		hlist_for_each_entry_rcu(record, &table->buckets[bucket], entry.hash)
			if (record->serial >= least && (!first || record->serial < first->serial))
				first = record;
		if (first) {
			*index = bucket << SERIAL_BITS | first->serial;
			return first;
		}
	}
	return NULL;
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
		ibgw_table_del(table, ibgw_table_first(table, part->slot));
	record->address = *peer;
	record->serial = unanswered->next_serial++ & GENMASK(SERIAL_BITS - 1, 0);
	ibgw_table_insert(table, &record->entry, part->slot, ibgw_unanswered_key(part, peer));
	return record;
}

static void ibgw_unanswered_count(struct ibgw_partition *part, const struct ibgw_request_name *name,
				  unsigned long now)
{
	struct ibgw_table *table = &part->gw->unanswered->peers;
	struct ibgw_unanswered_peer *record;

	ibgw_count(part->gw->stats, IBGW_CM_UNANSWERED);
	spin_lock(&table->lock);
	record = ibgw_unanswered_find(part, &name->peer) ?: ibgw_unanswered_add(part, &name->peer);
	if (record) {
		record->host = name->host;
		WRITE_ONCE(record->requests, record->requests + 1);
		WRITE_ONCE(record->last, now);
		WRITE_ONCE(record->silent, true);
		ibgw_table_put_last(table, &record->entry);
	}
	spin_unlock(&table->lock);
}

/*
 * A shared peer may answer through the other gateway. Only a sender that repeats its request then
 * shows that it is still waiting.
 */
static bool ibgw_request_is_unanswered(struct ibgw_partition *part,
				       const struct ibgw_request *request)
{
	const struct ibgw_peer *peer = ibgw_peer_find(part, &request->name.peer);
	const struct ibgw_prefix *prefix = ibgw_prefix_of(part, &request->name.peer);

	if (!peer && !prefix)
		return false;
	return request->repeated || !(peer ? peer->share : prefix->settings.share);
}

/* Returns false if none is due. */
static bool ibgw_request_look_at_next(struct ibgw_gateway *gw, unsigned long now)
{
	struct ibgw_table *table = &gw->unanswered->requests;
	struct ibgw_request *request;
	struct ibgw_partition *part;
	bool count;

	spin_lock(&table->lock);
	request = list_first_entry_or_null(&table->order, struct ibgw_request, entry.order);
	if (!request || time_before(now, request->looked_at + ANSWER_TIME)) {
		spin_unlock(&table->lock);
		return false;
	}
	part = &gw->partitions[request->entry.slot];
	count = !request->counted && ibgw_request_is_unanswered(part, request);
	request->counted |= count;
	request->looked_at = now;
	ibgw_table_put_last(table, &request->entry);
	if (++request->idle_looks > IDLE_LOOKS)
		ibgw_table_del(table, &request->entry);
	spin_unlock(&table->lock);
	/* RCU keeps the request, whose name never changes. */
	if (count)
		ibgw_unanswered_count(part, &request->name, now);
	return true;
}

static void ibgw_unanswered_visit(struct ibgw_table *table, struct ibgw_entry *entry,
				  unsigned long now)
{
	struct ibgw_gateway *gw = container_of(table, struct ibgw_unanswered, peers)->gw;
	struct ibgw_unanswered_peer *record = (struct ibgw_unanswered_peer *)entry;
	struct ibgw_partition *part = &gw->partitions[entry->slot];
	bool silent = READ_ONCE(record->silent);

	if (!ibgw_peer_find(part, &record->address) &&
	    (!ibgw_prefix_of(part, &record->address) ||
	     time_after(now, record->last + FORGET_TIME))) {
		ibgw_table_del(table, entry);
	} else if (silent != record->reported) {
		record->reported = silent;
		ibgw_event_report_silence(part, &record->address, silent);
	}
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
		more = ibgw_request_look_at_next(gw, now);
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
