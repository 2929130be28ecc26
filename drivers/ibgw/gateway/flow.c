// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The flow table. A notice names its sender's QP, which a data packet does not, so the gateway
 * reads each connection's two QPNs from its request and its reply. No packet needs an entry.
 *
 * The table is in two parts: the entries that only age, and after them the open connections. Those
 * may idle for ever, and so go only when they close, when their peer goes, or when they are idle
 * and their own partition needs the room. An open one's alias is its peer's communication ID.
 */
#include "express.h"
#include "notice.h"
#include "wire/cm.h"

/* How many of the oldest a new entry looks at for room. */
#define EVICTION_TRIES 8

enum flow_state {
	UNPAIRED,		/* known only from a notice */
	OPEN,
	REQUESTED_BY_HOST,
	REQUESTED_BY_PEER,
};

static bool has_peer(const struct ibgw_flow *flow, const struct ibgw_peer *peer)
{
	return flow->entry.slot == peer->part->slot &&
	       ipv6_addr_equal(&flow->peer_address, &peer->address);
}

/* A QPN is the peer's alone, and goes with no LID. */
static u32 key_of(struct ibgw_gateway *gw, const struct ibgw_peer *peer, u16 host_lid, u32 name)
{
	return ibgw_table_address_key(&gw->flows, &peer->address,
				      (u64)peer->part->slot << 48 | (u64)host_lid << 32 | name);
}

struct ibgw_flow *ibgw_flow_find(struct ibgw_gateway *gw, const struct ibgw_peer *peer, u32 qpn)
{
	struct ibgw_flow *flow;

	ibgw_table_for_each_possible(&gw->flows, flow, key_of(gw, peer, 0, qpn))
		if (flow->name == qpn && has_peer(flow, peer) && flow->state <= OPEN)
			return flow;
	return NULL;
}

static struct ibgw_flow *find_request(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
				      u16 host_lid, __be32 id, bool by_peer)
{
	struct ibgw_flow *flow;

	ibgw_table_for_each_possible(&gw->flows, flow, key_of(gw, peer, host_lid, be32_to_cpu(id)))
		if (flow->name == be32_to_cpu(id) && has_peer(flow, peer) &&
		    flow->host_lid == host_lid &&
		    flow->state == (by_peer ? REQUESTED_BY_PEER : REQUESTED_BY_HOST))
			return flow;
	return NULL;
}

static struct ibgw_flow *find_open(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
				   u16 host_lid, __be32 id)
{
	struct ibgw_flow *flow;

	ibgw_table_for_each_alias(&gw->flows, flow, key_of(gw, peer, host_lid, be32_to_cpu(id)))
		if (flow->peer_id == id && has_peer(flow, peer) && flow->host_lid == host_lid)
			return flow;
	return NULL;
}

/* A busy connection shows itself only when its established flow has to be judged again. */
static bool is_old(struct ibgw_gateway *gw, const struct ibgw_flow *flow, unsigned long now)
{
	unsigned long age = ibgw_qos_profile(&gw->qos)->flow_age;

	if (flow->state == OPEN)
		age = max(age, 2UL * IBGW_EXPRESS_LIFETIME);
	return time_after(now, READ_ONCE(flow->used) + age);
}

/* Open connections that are in use go to the back, so that successive tries see them all. */
static bool make_room(struct ibgw_gateway *gw, const struct ibgw_partition *part)
{
	struct ibgw_table *table = &gw->flows;
	struct ibgw_flow *flow, *next;
	int tries = EVICTION_TRIES;

	if (ibgw_quota_has_room(&table->quota, part->slot, ibgw_qos_profile(&gw->qos)->max_flows))
		return true;
	list_for_each_entry_safe(flow, next, &table->partition_order[part->slot],
				 entry.partition_order) {
		if (!tries--)
			break;
		if (is_old(gw, flow, jiffies)) {
			ibgw_table_del(table, &flow->entry);
			return true;
		}
		if (flow->state == OPEN)
			ibgw_table_put_last(table, &flow->entry);
	}
	return false;
}

static void forget(struct ibgw_gateway *gw, struct ibgw_flow *flow)
{
	if (flow)
		ibgw_table_del(&gw->flows, &flow->entry);
}

/* In place of @old, if there is one, whose room it keeps even in a table beyond its limit. */
static struct ibgw_flow *add(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
			     const struct ibgw_flow *wanted, struct ibgw_flow *old)
{
	struct ibgw_flow *flow = NULL;

	forget(gw, old);
	if (old || make_room(gw, peer->part))
		flow = kmemdup(wanted, sizeof(*flow), GFP_ATOMIC | __GFP_NOWARN);
	if (!flow) {
		ibgw_count(gw->stats, IBGW_FLOW_TABLE_FULL);
		return NULL;
	}
	flow->peer_address = peer->address;
	flow->used = jiffies;
	ibgw_table_insert(&gw->flows, &flow->entry, peer->part,
			  key_of(gw, peer, flow->state > OPEN ? flow->host_lid : 0, flow->name));
	if (flow->state == OPEN)
		ibgw_table_alias(&gw->flows, &flow->entry,
				 key_of(gw, peer, flow->host_lid, be32_to_cpu(flow->peer_id)));
	else
		ibgw_table_put_first(&gw->flows, &flow->entry);
	return flow;
}

/* NULL if the table is full. */
struct ibgw_flow *ibgw_flow_get(struct ibgw_gateway *gw, const struct ibgw_peer *peer, u32 qpn)
{
	struct ibgw_flow *flow = ibgw_flow_find(gw, peer, qpn);

	if (flow)
		return flow;
	spin_lock(&gw->flows.lock);
	flow = ibgw_flow_find(gw, peer, qpn) ?:
	       add(gw, peer, &(struct ibgw_flow) { .name = qpn }, NULL);
	spin_unlock(&gw->flows.lock);
	return flow;
}

/* For a packet toward @qpn of @peer that takes the long way. */
void ibgw_flow_used(struct ibgw_gateway *gw, const struct ibgw_peer *peer, u32 qpn)
{
	struct ibgw_flow *flow = READ_ONCE(gw->flows.count) ? ibgw_flow_find(gw, peer, qpn) : NULL;

	if (flow && flow->state == OPEN)
		WRITE_ONCE(flow->used, jiffies);
}

static void note_request(struct ibgw_gateway *gw, const struct ibgw_peer *peer, u16 host_lid,
			 const struct ibgw_cm_mad *mad, bool from_roce)
{
	const struct ibgw_flow request = {
		.name = be32_to_cpu(mad->ids.sender),
		.requester_qpn = ibgw_cm_sender_qpn(mad),
		.host_lid = host_lid,
		.state = from_roce ? REQUESTED_BY_PEER : REQUESTED_BY_HOST,
	};

	add(gw, peer, &request, find_request(gw, peer, host_lid, mad->ids.sender, from_roce));
}

/* A peer uses a QPN or an ID again only after the connection that had it has ended. */
static void note_reply(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
		       struct ibgw_flow *request, const struct ibgw_cm_mad *mad, bool from_roce)
{
	const struct ibgw_flow open = {
		.name = from_roce ? ibgw_cm_sender_qpn(mad) : request->requester_qpn,
		.host_qpn = from_roce ? request->requester_qpn : ibgw_cm_sender_qpn(mad),
		.peer_id = from_roce ? mad->ids.sender : mad->ids.receiver,
		.host_lid = request->host_lid,
		.state = OPEN,
	};

	forget(gw, ibgw_flow_find(gw, peer, open.name));
	forget(gw, find_open(gw, peer, open.host_lid, open.peer_id));
	add(gw, peer, &open, request);
}

void ibgw_flow_snoop(struct ibgw_gateway *gw, const struct ibgw_peer *peer, u16 host_lid,
		     const struct ibgw_cm_mad *mad, bool from_roce)
{
	__be32 peer_id = from_roce ? mad->ids.sender : mad->ids.receiver;
	u16 kind = ibgw_cm_attribute(mad);
	struct ibgw_flow *request;

	spin_lock(&gw->flows.lock);
	request = find_request(gw, peer, host_lid, mad->ids.receiver, !from_roce);
	if (kind == IBGW_CM_REQ)
		note_request(gw, peer, host_lid, mad, from_roce);
	else if (kind == IBGW_CM_REP && request)
		note_reply(gw, peer, request, mad, from_roce);
	else if (ibgw_cm_is_end(mad))
		forget(gw, request ?: find_open(gw, peer, host_lid, peer_id));
	spin_unlock(&gw->flows.lock);
}

static void age(struct ibgw_table *table, struct ibgw_entry *entry, unsigned long now)
{
	struct ibgw_gateway *gw = container_of(table, struct ibgw_gateway, flows);
	struct ibgw_flow *flow = (struct ibgw_flow *)entry;

	if (ibgw_quota_exceeded(&table->quota, entry->slot,
				ibgw_qos_profile(&gw->qos)->max_flows) ||
	    (flow->state != OPEN && is_old(gw, flow, now)) ||
	    !ibgw_peer_find(&gw->partitions[entry->slot], &flow->peer_address))
		forget(gw, flow);
}

/* Also brings the table down to a limit that was lowered. */
void ibgw_flows_age(struct ibgw_gateway *gw)
{
	ibgw_table_review(&gw->flows, age, jiffies);
}
