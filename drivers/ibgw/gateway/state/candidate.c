// SPDX-License-Identifier: GPL-2.0-or-later
#include "candidate.h"

#include <linux/slab.h>

#include "gateway.h"
#include "gateway/lib/ip.h"
#include "gateway/lib/table.h"
#include "partition.h"
#include "prefix.h"

#define PROBE_INTERVAL HZ

static u32 ibgw_candidate_key(const struct ibgw_partition *part, const struct in6_addr *address)
{
	return ibgw_table_address_key(&part->gw->candidates, address, part->vlan);
}

static struct ibgw_candidate *ibgw_candidate_find(struct ibgw_partition *part,
						  const struct in6_addr *address)
{
	struct ibgw_candidate *candidate;

	ibgw_table_for_each_possible(&part->gw->candidates, candidate,
				     ibgw_candidate_key(part, address))
		if (ipv6_addr_equal(&candidate->address, address) && candidate->vlan == part->vlan)
			return candidate;
	return NULL;
}

static void ibgw_candidate_set_due(struct ibgw_gateway *gw, struct ibgw_candidate *candidate)
{
	candidate->due = jiffies;
	ibgw_table_put_first(&gw->candidates, &candidate->entry);
	ibgw_gateway_wake(gw, IBGW_DUE_LEARN);
}

/*
 * So that a scan does not shut out its partition's real hosts, the address that was probed most
 * lately forgoes its further probes. It still becomes a peer if it answers.
 */
static bool ibgw_candidate_make_room(struct ibgw_partition *part)
{
	struct ibgw_table *table = &part->gw->candidates;
	struct ibgw_candidate *last;

	if (ibgw_table_has_room(table, part->slot))
		return true;
	/* Without room, the partition has at least its reserve. */
	last = list_last_entry(&table->partition_order[part->slot], struct ibgw_candidate,
			       entry.partition_order);
	if (!last->probes || last->answered) {
		ibgw_count(part->gw->stats, IBGW_CANDIDATE_TABLE_FULL);
		return false;
	}
	ibgw_table_del(table, &last->entry);
	return true;
}

static struct ibgw_candidate *ibgw_candidate_create(struct ibgw_partition *part,
						    const struct in6_addr *address)
{
	struct ibgw_candidate *candidate;

	if (!ibgw_partition_may_learn(part) || !ibgw_candidate_make_room(part))
		return NULL;
	candidate = kzalloc(sizeof(*candidate), GFP_ATOMIC | __GFP_NOWARN);
	if (!candidate)
		return NULL;
	candidate->address = *address;
	candidate->vlan = part->vlan;
	ibgw_table_insert(&part->gw->candidates, &candidate->entry, part->slot,
			  ibgw_candidate_key(part, address));
	ibgw_candidate_set_due(part->gw, candidate);
	return candidate;
}

static bool ibgw_candidate_update(struct ibgw_partition *part, const struct in6_addr *address,
				  const u8 *mac)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_candidate *candidate;

	if (!ibgw_ip_is_remote(address) || !ibgw_prefix_of(part, address))
		return false;
	spin_lock(&gw->candidates.lock);
	candidate = ibgw_candidate_find(part, address) ?: ibgw_candidate_create(part, address);
	if (candidate && mac) {
		candidate->answered = true;
		ether_addr_copy(candidate->mac, mac);
		ibgw_candidate_set_due(gw, candidate);
	}
	spin_unlock(&gw->candidates.lock);
	return candidate;
}

/**
 * ibgw_candidate_add() - Have an address probed, if a prefix contains it
 * @part: the partition
 * @address: the IP address
 *
 * Context: RCU, with bottom halves off.
 * Return: false if no peer can come of it.
 */
bool ibgw_candidate_add(struct ibgw_partition *part, const struct in6_addr *address)
{
	lockdep_assert_in_softirq();
	return ibgw_candidate_update(part, address, NULL);
}

/**
 * ibgw_candidate_answered() - Record an answer from beyond a bridge
 * @part: the partition
 * @address: the IP address
 * @mac: where the answer came from
 *
 * Context: RCU, with bottom halves off.
 * Return: false if no peer can come of it, or if its prefix is at its limit and none is certain to.
 */
bool ibgw_candidate_answered(struct ibgw_partition *part, const struct in6_addr *address,
			     const u8 *mac)
{
	const struct ibgw_prefix *prefix = ibgw_prefix_of(part, address);

	lockdep_assert_in_softirq();
	return prefix && ibgw_candidate_update(part, address, mac) && ibgw_prefix_has_room(prefix);
}

/* Copies the first candidate that is due a probe or has answered, if there is one. */
bool ibgw_candidate_take_due(struct ibgw_gateway *gw, struct ibgw_candidate *copy)
{
	struct ibgw_table *table = &gw->candidates;
	struct ibgw_candidate *first;
	bool due;

	spin_lock_bh(&table->lock);
	first = list_first_entry_or_null(&table->order, struct ibgw_candidate, entry.order);
	due = first && time_after_eq(jiffies, first->due);
	if (due) {
		*copy = *first;
		first->due = jiffies + PROBE_INTERVAL;
		if (first->answered || first->probes++ == IBGW_PEER_PROBES)
			ibgw_table_del(table, &first->entry);
		else
			ibgw_table_put_last(table, &first->entry);
	}
	spin_unlock_bh(&table->lock);
	return due;
}

void ibgw_candidate_del(struct ibgw_partition *part, const struct in6_addr *address)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_candidate *candidate;

	spin_lock_bh(&gw->candidates.lock);
	candidate = ibgw_candidate_find(part, address);
	if (candidate)
		ibgw_table_del(&gw->candidates, &candidate->entry);
	spin_unlock_bh(&gw->candidates.lock);
}
