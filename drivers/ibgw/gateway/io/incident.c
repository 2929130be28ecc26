// SPDX-License-Identifier: GPL-2.0-or-later
#include "incident.h"

#include <linux/slab.h>

#include "gateway/lib/ip.h"
#include "gateway/state/gateway.h"
#include "gateway/state/ip_route.h"
#include "gateway/state/peer.h"

/* A host asks for a link address three times, a second apart, unless it gets an answer. */
#define SOLICITATIONS		3
#define SOLICITATION_GAP	(5 * HZ)
/* None makes room for its like sooner, which limits the allocations that a flood can cause. */
#define LEAST_LIFE		HZ

static u32 ibgw_incident_key(const struct ibgw_partition *part, const struct in6_addr *address)
{
	return ibgw_table_address_key(&part->gw->incidents, address, part->slot);
}

static struct ibgw_incident *ibgw_incident_find(struct ibgw_partition *part,
						enum ibgw_incident_type type,
						const struct in6_addr *address)
{
	struct ibgw_incident *incident;

	lockdep_assert_held(&part->gw->incidents.lock);
	ibgw_table_for_each_possible(&part->gw->incidents, incident,
				     ibgw_incident_key(part, address))
		if (incident->entry.slot == part->slot && incident->report.type == type &&
		    ipv6_addr_equal(&incident->report.address, address))
			return incident;
	return NULL;
}

static struct ibgw_incident *ibgw_incident_oldest_unresolved(struct ibgw_partition *part)
{
	struct ibgw_table *table = &part->gw->incidents;
	struct ibgw_incident *incident;

	lockdep_assert_held(&table->lock);
	if (!(part->gw->incident_types & BIT(IBGW_INCIDENT_TYPE_UNRESOLVED)))
		return NULL;
	list_for_each_entry(incident, &table->partition_order[part->slot], entry.partition_order)
		if (incident->report.type == IBGW_INCIDENT_TYPE_UNRESOLVED)
			return incident;
	return NULL;
}

/* Any sweep of addresses fills the table with `unresolved` ones, so those give way to the rest. */
static bool ibgw_incident_make_room(struct ibgw_partition *part, enum ibgw_incident_type type)
{
	bool unresolved = type == IBGW_INCIDENT_TYPE_UNRESOLVED;
	struct ibgw_table *table = &part->gw->incidents;
	struct ibgw_incident *oldest;
	bool outranked;

	if (ibgw_table_has_room(table, part->slot))
		return true;
	oldest = ibgw_incident_oldest_unresolved(part);
	if (!oldest && unresolved)
		return false;
	outranked = oldest && !unresolved;
	/* Without room, the partition has at least its reserve. */
	if (!oldest)
		oldest = container_of(ibgw_table_first(table, part->slot), typeof(*oldest), entry);
	if (!outranked && time_before(jiffies, oldest->first + LEAST_LIFE))
		return false;
	ibgw_table_del(table, &oldest->entry);
	return true;
}

static struct ibgw_incident *ibgw_incident_create(struct ibgw_partition *part,
						  const struct ibgw_incident_report *report)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_incident *incident;

	if (!ibgw_incident_make_room(part, report->type))
		return NULL;
	incident = kzalloc(sizeof(*incident), GFP_ATOMIC | __GFP_NOWARN);
	if (!incident)
		return NULL;
	incident->report = *report;
	incident->serial = gw->next_incident++;
	incident->first = jiffies;
	incident->vlan = part->vlan;
	WRITE_ONCE(gw->incident_types, gw->incident_types | BIT(report->type));
	ibgw_table_insert(&gw->incidents, &incident->entry, part->slot,
			  ibgw_incident_key(part, &report->address));
	return incident;
}

/*
 * Another gateway or a host may have answered a solicitation, by a unicast that this gateway does
 * not see. Only its sender's repeating it shows that nobody has.
 */
static bool ibgw_incident_is_doubtful(const struct ibgw_incident *incident)
{
	return incident->report.type == IBGW_INCIDENT_TYPE_UNRESOLVED &&
	       incident->packets < SOLICITATIONS;
}

static void ibgw_incident_update(struct ibgw_incident *incident,
				 const struct ibgw_incident_report *report)
{
	if (report->type == IBGW_INCIDENT_TYPE_UNRESOLVED &&
	    time_after(jiffies, incident->last + SOLICITATION_GAP))
		incident->packets = 0;
	if (incident->packets && ibgw_incident_is_doubtful(incident) &&
	    !ipv6_addr_equal(&incident->report.host, &report->host))
		return;
	incident->report = *report;
	incident->last = jiffies;
	incident->packets++;
}

/**
 * ibgw_incident_report() - Record a packet that shows a mistake
 * @part: the partition
 * @report: what it shows
 *
 * In a full table, a new incident takes the place of the partition's oldest `unresolved` one.
 * If there is none, it takes that of the oldest, unless it is `unresolved` itself.
 *
 * Context: Under RCU, with bottom halves off. Takes the table's lock.
 */
void ibgw_incident_report(struct ibgw_partition *part, const struct ibgw_incident_report *report)
{
	struct ibgw_table *table = &part->gw->incidents;
	struct ibgw_incident *incident;

	lockdep_assert_in_softirq();
	spin_lock(&table->lock);
	incident = ibgw_incident_find(part, report->type, &report->address) ?:
		   ibgw_incident_create(part, report);
	if (incident)
		ibgw_incident_update(incident, report);
	spin_unlock(&table->lock);
}

/**
 * ibgw_incident_no_peer() - Record that RDMA needed a peer, unless there is one
 * @part: the partition
 * @type: how that showed: `unknown-source`, `unknown-destination` or `unresolved`
 * @address: the address that would be the peer's
 * @host: the InfiniBand end's address
 *
 * Hosts also ask for each other and for the gateway. That is recorded only if the address is known
 * to be on Ethernet: by its route, or because a station beyond a bridge has answered for it.
 *
 * Context: Under RCU, with bottom halves off. Takes the table's lock.
 */
void ibgw_incident_no_peer(struct ibgw_partition *part, enum ibgw_incident_type type,
			   const struct in6_addr *address, const struct in6_addr *host)
{
	const struct ibgw_incident_report report = { type, *address, *host };
	bool beyond;

	if (!ibgw_ip_is_remote(address) || !ibgw_ip_is_remote(host) ||
	    ibgw_peer_find(part, address))
		return;
	if (type == IBGW_INCIDENT_TYPE_UNKNOWN_SOURCE)
		beyond = true;
	else if (ibgw_partition_is_bridged(part))
		beyond = type == IBGW_INCIDENT_TYPE_UNKNOWN_DESTINATION;
	else
		beyond = !ibgw_ip_is_link_local(address) && ibgw_ip_route_leads_away(part, address);
	if (beyond)
		ibgw_incident_report(part, &report);
}

/**
 * ibgw_incident_end() - Forget an incident, if there is one, because its cause has gone
 * @part: the partition
 * @type: its type
 * @address: its address
 *
 * Context: Not in a hard interrupt. Takes the table's lock, unless it has none of that type.
 */
void ibgw_incident_end(struct ibgw_partition *part, enum ibgw_incident_type type,
		       const struct in6_addr *address)
{
	struct ibgw_table *table = &part->gw->incidents;
	struct ibgw_incident *incident;

	if (likely(!(READ_ONCE(part->gw->incident_types) & BIT(type))))
		return;
	spin_lock_bh(&table->lock);
	incident = ibgw_incident_find(part, type, address);
	if (incident)
		ibgw_table_del(table, &incident->entry);
	spin_unlock_bh(&table->lock);
}

/* The address has become a peer's. */
void ibgw_incidents_end_for_peer(struct ibgw_partition *part, const struct in6_addr *address)
{
	ibgw_incident_end(part, IBGW_INCIDENT_TYPE_UNKNOWN_SOURCE, address);
	ibgw_incident_end(part, IBGW_INCIDENT_TYPE_UNKNOWN_DESTINATION, address);
	ibgw_incident_end(part, IBGW_INCIDENT_TYPE_UNRESOLVED, address);
}

/**
 * ibgw_incident_next() - Find the next incident of a listing
 * @gw: the gateway
 * @serial: the least serial number that it may have; receives the one that it has
 *
 * Context: Under RCU, which keeps the incident. Takes the table's lock, as its reader must.
 * Return: NULL if there is none.
 */
const struct ibgw_incident *ibgw_incident_next(struct ibgw_gateway *gw, unsigned long *serial)
{
	const struct ibgw_incident *incident, *found = NULL;

	RCU_LOCKDEP_WARN(!rcu_read_lock_held(), "unguarded incident");
	spin_lock_bh(&gw->incidents.lock);
	list_for_each_entry(incident, &gw->incidents.order, entry.order) {
		if (incident->serial >= *serial && !ibgw_incident_is_doubtful(incident)) {
			*serial = incident->serial;
			found = incident;
			break;
		}
	}
	spin_unlock_bh(&gw->incidents.lock);
	return found;
}

void ibgw_incidents_age(struct ibgw_gateway *gw, unsigned long now)
{
	struct ibgw_incident *incident, *next;
	unsigned long age, types = 0;

	spin_lock_bh(&gw->incidents.lock);
	list_for_each_entry_safe(incident, next, &gw->incidents.order, entry.order) {
		age = ibgw_incident_is_doubtful(incident) ? SOLICITATION_GAP : IBGW_INCIDENT_AGE;
		if (time_after(now, incident->last + age))
			ibgw_table_del(&gw->incidents, &incident->entry);
		else
			types |= BIT(incident->report.type);
	}
	WRITE_ONCE(gw->incident_types, types);
	spin_unlock_bh(&gw->incidents.lock);
}
