// SPDX-License-Identifier: GPL-2.0-or-later
#include "station.h"

#include <linux/jhash.h>
#include <linux/slab.h>

#include "gateway.h"
#include "gateway/lib/quota.h"
#include "gateway/lib/table.h"

#define FIRST_QPN	16
#define COLLISIONS	4

static u32 ibgw_station_key(const struct ibgw_partition *part, u32 qpn)
{
	return ibgw_table_key(&part->gw->stations, qpn, part->slot, 0);
}

static struct ibgw_station *ibgw_station_lookup(struct ibgw_partition *part, u32 qpn)
{
	struct ibgw_station *station;

	ibgw_table_for_each_possible(&part->gw->stations, station, ibgw_station_key(part, qpn))
		if (station->qpn == qpn && station->entry.slot == part->slot)
			return station;
	return NULL;
}

/**
 * ibgw_station_find() - Look up the station that a packet is for
 * @part: the partition
 * @qpn: the packet's destination
 * @mac: receives its address
 *
 * Context: RCU.
 * Return: whether there is one, which is thereby in use.
 */
bool ibgw_station_find(struct ibgw_partition *part, u32 qpn, u8 *mac)
{
	struct ibgw_station *station = ibgw_station_lookup(part, qpn);

	if (!station)
		return false;
	if (!time_in_range(jiffies, READ_ONCE(station->used), READ_ONCE(station->used) + HZ))
		WRITE_ONCE(station->used, jiffies);
	ether_addr_copy(mac, station->mac);
	return true;
}

static enum ibgw_drop ibgw_station_add(struct ibgw_partition *part, const u8 *mac, u32 qpn)
{
	struct ibgw_table *table = &part->gw->stations;
	struct ibgw_station *station;

	if (!qpn || !ibgw_table_has_room(table, part->slot))
		return IBGW_DROP_STATION_TABLE_FULL;
	station = kmalloc(sizeof(*station), GFP_ATOMIC | __GFP_NOWARN);
	if (!station)
		return IBGW_DROP_NO_MEMORY;
	station->used = jiffies;
	station->qpn = qpn;
	ether_addr_copy(station->mac, mac);
	ibgw_table_insert(table, &station->entry, part->slot, ibgw_station_key(part, qpn));
	return IBGW_PASS;
}

/**
 * ibgw_station_learn() - Give a station a QPN, or find the one that it has
 * @part: the partition
 * @mac: its address
 * @qpn: receives the QPN, on success
 *
 * The QPN is derived from the address, so that it is the same after a restart.
 *
 * Context: RCU, with bottom halves off.
 * Return: %IBGW_PASS, or why not.
 */
enum ibgw_drop ibgw_station_learn(struct ibgw_partition *part, const u8 *mac, u32 *qpn)
{
	struct ibgw_station *station;
	enum ibgw_drop drop = IBGW_PASS;
	u32 try, derived, vacant = 0;

	lockdep_assert_in_softirq();
	spin_lock(&part->gw->stations.lock);
	for (try = 0; try < COLLISIONS; try++) {
		derived = FIRST_QPN + reciprocal_scale(jhash(mac, ETH_ALEN, try),
						       IBGW_IPOIB_QPN - FIRST_QPN);
		station = ibgw_station_lookup(part, derived);
		if (station && ether_addr_equal(station->mac, mac))
			break;
		if (!station && !vacant)
			vacant = derived;
	}
	if (try < COLLISIONS)
		WRITE_ONCE(station->used, jiffies);
	else
		drop = ibgw_station_add(part, mac, vacant);
	spin_unlock(&part->gw->stations.lock);
	if (!drop)
		*qpn = try < COLLISIONS ? derived : vacant;
	return drop;
}

/*
 * For the worker, once a second. A host may remember a QPN for ever, and would lose packets until
 * it asked again, so unused stations go only while the table is more than half full, and never from
 * a reserve.
 */
void ibgw_stations_age(struct ibgw_gateway *gw)
{
	struct ibgw_table *table = &gw->stations;
	struct ibgw_station *station, *next;

	spin_lock_bh(&table->lock);
	list_for_each_entry_safe(station, next, &table->order, entry.order) {
		if (table->count <= table->limit / 2)
			break;
		if (table->quota.used[station->entry.slot] > ibgw_quota_reserve(table->limit) &&
		    time_after(jiffies, READ_ONCE(station->used) + IBGW_STATION_AGE))
			ibgw_table_del(table, &station->entry);
	}
	spin_unlock_bh(&table->lock);
}
