// SPDX-License-Identifier: GPL-2.0-or-later
#include "qp_pair.h"

#include <linux/slab.h>

#include "gateway.h"
#include "gateway/cache/flow_cache.h"
#include "gateway/lib/quota.h"
#include "gateway/lib/table.h"
#include "peer.h"
#include "wire/cm.h"

/* How many of the oldest a new entry looks at for room. */
#define EVICTION_TRIES 8

enum ibgw_qp_pair_state {
	UNPAIRED,		/* known only from a CNP */
	OPEN,
	REQUESTED_BY_HOST,
	REQUESTED_BY_PEER,
};

static bool ibgw_qp_pair_has_peer(const struct ibgw_qp_pair *pair, const struct ibgw_peer *peer)
{
	return pair->entry.slot == peer->part->slot &&
	       ipv6_addr_equal(&pair->peer_address, &peer->address);
}

/* A QPN is the peer's alone, and goes with no LID. */
static u32 ibgw_qp_pair_key(struct ibgw_gateway *gw, const struct ibgw_peer *peer, u16 host_lid,
			    u32 name)
{
	return ibgw_table_address_key(&gw->qp_pairs, &peer->address,
				      (u64)peer->part->slot << 48 | (u64)host_lid << 32 | name);
}

/**
 * ibgw_qp_pair_find() - Look up a connection by its peer's QP
 * @gw: the gateway
 * @peer: the peer
 * @qpn: the peer's
 *
 * Context: RCU.
 * Return: the entry, or NULL. Requests that have no reply yet are not found.
 */
struct ibgw_qp_pair *ibgw_qp_pair_find(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
				       u32 qpn)
{
	struct ibgw_qp_pair *pair;

	ibgw_table_for_each_possible(&gw->qp_pairs, pair, ibgw_qp_pair_key(gw, peer, 0, qpn))
		if (pair->name == qpn && ibgw_qp_pair_has_peer(pair, peer) && pair->state <= OPEN)
			return pair;
	return NULL;
}

static struct ibgw_qp_pair *ibgw_qp_pair_find_request(struct ibgw_gateway *gw,
						      const struct ibgw_peer *peer, u16 host_lid,
						      __be32 id, bool by_peer)
{
	struct ibgw_qp_pair *pair;

	ibgw_table_for_each_possible(&gw->qp_pairs, pair,
				     ibgw_qp_pair_key(gw, peer, host_lid, be32_to_cpu(id)))
		if (pair->name == be32_to_cpu(id) && ibgw_qp_pair_has_peer(pair, peer) &&
		    pair->host_lid == host_lid &&
		    pair->state == (by_peer ? REQUESTED_BY_PEER : REQUESTED_BY_HOST))
			return pair;
	return NULL;
}

static struct ibgw_qp_pair *ibgw_qp_pair_find_open(struct ibgw_gateway *gw,
						   const struct ibgw_peer *peer, u16 host_lid,
						   __be32 id)
{
	struct ibgw_qp_pair *pair;

	ibgw_table_for_each_alias(&gw->qp_pairs, pair,
				  ibgw_qp_pair_key(gw, peer, host_lid, be32_to_cpu(id)))
		if (pair->peer_id == id && ibgw_qp_pair_has_peer(pair, peer) &&
		    pair->host_lid == host_lid)
			return pair;
	return NULL;
}

/* The flow cache reports a busy connection only now and then. */
static bool ibgw_qp_pair_is_old(struct ibgw_gateway *gw, const struct ibgw_qp_pair *pair,
				unsigned long now)
{
	unsigned long age = ibgw_qos_profile(&gw->qos)->flow_age;

	if (pair->state == OPEN)
		age = max(age, 2UL * IBGW_FLOW_REFRESH_S * HZ);
	return time_after(now, READ_ONCE(pair->used) + age);
}

/* Open connections that are in use go to the back, so that successive tries see them all. */
static bool ibgw_qp_pair_make_room(struct ibgw_gateway *gw, const struct ibgw_partition *part)
{
	struct ibgw_table *table = &gw->qp_pairs;
	struct ibgw_qp_pair *pair, *next;
	int tries = EVICTION_TRIES;

	if (ibgw_quota_has_room(&table->quota, part->slot, ibgw_qos_profile(&gw->qos)->max_flows))
		return true;
	list_for_each_entry_safe(pair, next, &table->partition_order[part->slot],
				 entry.partition_order) {
		if (!tries--)
			break;
		if (ibgw_qp_pair_is_old(gw, pair, jiffies)) {
			ibgw_table_del(table, &pair->entry);
			return true;
		}
		if (pair->state == OPEN)
			ibgw_table_put_last(table, &pair->entry);
	}
	return false;
}

static void ibgw_qp_pair_del(struct ibgw_gateway *gw, struct ibgw_qp_pair *pair)
{
	if (pair)
		ibgw_table_del(&gw->qp_pairs, &pair->entry);
}

/* In place of @old, if there is one, whose room it keeps even in a table beyond its limit. */
static struct ibgw_qp_pair *ibgw_qp_pair_add(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
					     const struct ibgw_qp_pair *wanted,
					     struct ibgw_qp_pair *old)
{
	struct ibgw_qp_pair *pair = NULL;

	ibgw_qp_pair_del(gw, old);
	if (old || ibgw_qp_pair_make_room(gw, peer->part))
		pair = kmemdup(wanted, sizeof(*pair), GFP_ATOMIC | __GFP_NOWARN);
	if (!pair) {
		ibgw_count(gw->stats, IBGW_FLOW_TABLE_FULL);
		return NULL;
	}
	pair->peer_address = peer->address;
	pair->used = jiffies;
	ibgw_table_insert(&gw->qp_pairs, &pair->entry, peer->part->slot,
			  ibgw_qp_pair_key(gw, peer, pair->state > OPEN ? pair->host_lid : 0,
					   pair->name));
	if (pair->state == OPEN)
		ibgw_table_alias(&gw->qp_pairs, &pair->entry,
				 ibgw_qp_pair_key(gw, peer, pair->host_lid,
						  be32_to_cpu(pair->peer_id)));
	else
		ibgw_table_put_first(&gw->qp_pairs, &pair->entry);
	return pair;
}

/**
 * ibgw_qp_pair_get() - Look up a peer's QP, adding it unpaired if need be
 * @gw: the gateway
 * @peer: the peer
 * @qpn: the peer's
 *
 * Context: RCU, with bottom halves off.
 * Return: the entry, or NULL if the table is full.
 */
struct ibgw_qp_pair *ibgw_qp_pair_get(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
				      u32 qpn)
{
	struct ibgw_qp_pair *pair = ibgw_qp_pair_find(gw, peer, qpn);

	lockdep_assert_in_softirq();
	if (pair)
		return pair;
	spin_lock(&gw->qp_pairs.lock);
	pair = ibgw_qp_pair_find(gw, peer, qpn) ?:
	       ibgw_qp_pair_add(gw, peer, &(struct ibgw_qp_pair) { .name = qpn }, NULL);
	spin_unlock(&gw->qp_pairs.lock);
	return pair;
}

/* Packets have gone toward @qpn of @peer. Under RCU. */
void ibgw_qp_pair_used(struct ibgw_gateway *gw, const struct ibgw_peer *peer, u32 qpn)
{
	struct ibgw_qp_pair *pair = READ_ONCE(gw->qp_pairs.count) ?
					    ibgw_qp_pair_find(gw, peer, qpn) :
					    NULL;

	if (pair && pair->state == OPEN)
		WRITE_ONCE(pair->used, jiffies);
}

static void ibgw_qp_pair_add_request(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
				     u16 host_lid, const struct ibgw_cm_mad *mad, bool from_roce)
{
	const struct ibgw_qp_pair request = {
		.name = be32_to_cpu(mad->ids.sender),
		.requester_qpn = ibgw_cm_sender_qpn(mad),
		.host_lid = host_lid,
		.state = from_roce ? REQUESTED_BY_PEER : REQUESTED_BY_HOST,
	};

	ibgw_qp_pair_add(gw, peer, &request,
			 ibgw_qp_pair_find_request(gw, peer, host_lid, mad->ids.sender, from_roce));
}

/* A peer uses a QPN or an ID again only after the connection that had it has ended. */
static void ibgw_qp_pair_add_reply(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
				   struct ibgw_qp_pair *request, const struct ibgw_cm_mad *mad,
				   bool from_roce)
{
	const struct ibgw_qp_pair open = {
		.name = from_roce ? ibgw_cm_sender_qpn(mad) : request->requester_qpn,
		.host_qpn = from_roce ? request->requester_qpn : ibgw_cm_sender_qpn(mad),
		.peer_id = from_roce ? mad->ids.sender : mad->ids.receiver,
		.host_lid = request->host_lid,
		.state = OPEN,
	};

	ibgw_qp_pair_del(gw, ibgw_qp_pair_find(gw, peer, open.name));
	ibgw_qp_pair_del(gw, ibgw_qp_pair_find_open(gw, peer, open.host_lid, open.peer_id));
	ibgw_qp_pair_add(gw, peer, &open, request);
}

/**
 * ibgw_qp_pair_snoop() - Learn QPNs from a CM message, or forget them at its end
 * @gw: the gateway
 * @peer: the peer
 * @host_lid: the other end
 * @mad: the CM message
 * @from_roce: whether @peer sent it
 *
 * Context: RCU, with bottom halves off.
 */
void ibgw_qp_pair_snoop(struct ibgw_gateway *gw, const struct ibgw_peer *peer, u16 host_lid,
			const struct ibgw_cm_mad *mad, bool from_roce)
{
	__be32 peer_id = from_roce ? mad->ids.sender : mad->ids.receiver;
	u16 kind = ibgw_cm_attribute(mad);
	struct ibgw_qp_pair *request;

	lockdep_assert_in_softirq();
	spin_lock(&gw->qp_pairs.lock);
	request = ibgw_qp_pair_find_request(gw, peer, host_lid, mad->ids.receiver, !from_roce);
	if (kind == IBGW_CM_REQ)
		ibgw_qp_pair_add_request(gw, peer, host_lid, mad, from_roce);
	else if (kind == IBGW_CM_REP && request)
		ibgw_qp_pair_add_reply(gw, peer, request, mad, from_roce);
	else if (ibgw_cm_is_end(mad))
		ibgw_qp_pair_del(gw,
				 request ?: ibgw_qp_pair_find_open(gw, peer, host_lid, peer_id));
	spin_unlock(&gw->qp_pairs.lock);
}

static void ibgw_qp_pair_age(struct ibgw_table *table, struct ibgw_entry *entry, unsigned long now)
{
	struct ibgw_gateway *gw = container_of(table, struct ibgw_gateway, qp_pairs);
	struct ibgw_qp_pair *pair = (struct ibgw_qp_pair *)entry;

	if (ibgw_quota_exceeded(&table->quota, entry->slot,
				ibgw_qos_profile(&gw->qos)->max_flows) ||
	    (pair->state != OPEN && ibgw_qp_pair_is_old(gw, pair, now)) ||
	    !ibgw_peer_find(&gw->partitions[entry->slot], &pair->peer_address))
		ibgw_qp_pair_del(gw, pair);
}

/* For the worker. Also brings the table down to a limit that was lowered. */
void ibgw_qp_pairs_age(struct ibgw_gateway *gw)
{
	ibgw_table_walk(&gw->qp_pairs, ibgw_qp_pair_age, jiffies);
}
