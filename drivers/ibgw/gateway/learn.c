// SPDX-License-Identifier: GPL-2.0-or-later
#include "learn.h"

#include "address.h"

#define PROBES		3
#define PROBE_INTERVAL	HZ

/* The table is in the order in which they need attention. */
struct candidate {
	struct ibgw_entry entry;
	struct in6_addr address;
	unsigned long due;
	u16 vlan;
	u8 mac[ETH_ALEN];
	u8 probes;
	bool answered;
};

static u32 key_of(const struct ibgw_partition *part, const struct in6_addr *address)
{
	return ibgw_table_address_key(&part->gw->candidates, address, part->vlan);
}

static struct candidate *find(struct ibgw_partition *part, const struct in6_addr *address)
{
	struct candidate *candidate;

	ibgw_table_for_each_possible(&part->gw->candidates, candidate, key_of(part, address))
		if (ipv6_addr_equal(&candidate->address, address) && candidate->vlan == part->vlan)
			return candidate;
	return NULL;
}

static void hasten(struct ibgw_gateway *gw, struct candidate *candidate)
{
	candidate->due = jiffies;
	ibgw_table_put_first(&gw->candidates, &candidate->entry);
	ibgw_gateway_wake(gw, IBGW_DUE_LEARN);
}

/*
 * So that a scan does not shut out its partition's real hosts, the address that was probed most
 * lately forgoes its further probes. It still becomes a peer if it answers.
 */
static bool make_room_for_candidate(struct ibgw_partition *part)
{
	struct ibgw_table *table = &part->gw->candidates;
	struct candidate *last;

	if (ibgw_table_has_room(table, part))
		return true;
	/* Without room, the partition has at least its reserve. */
	last = list_last_entry(&table->partition_order[part->slot], struct candidate,
			       entry.partition_order);
	if (!last->probes || last->answered) {
		ibgw_count(part->gw->stats, IBGW_CANDIDATE_TABLE_FULL);
		return false;
	}
	ibgw_table_del(table, &last->entry);
	return true;
}

static struct candidate *add(struct ibgw_partition *part, const struct in6_addr *address)
{
	struct candidate *candidate;

	if (!ibgw_may_learn(part) || !make_room_for_candidate(part))
		return NULL;
	candidate = kzalloc(sizeof(*candidate), GFP_ATOMIC | __GFP_NOWARN);
	if (!candidate)
		return NULL;
	candidate->address = *address;
	candidate->vlan = part->vlan;
	ibgw_table_insert(&part->gw->candidates, &candidate->entry, part, key_of(part, address));
	hasten(part->gw, candidate);
	return candidate;
}

static bool note(struct ibgw_partition *part, const struct in6_addr *address, const u8 *mac)
{
	struct ibgw_gateway *gw = part->gw;
	struct candidate *candidate;

	if (!ibgw_address_is_remote(address) || !ibgw_prefix_of(part, address))
		return false;
	spin_lock(&gw->candidates.lock);
	candidate = find(part, address) ?: add(part, address);
	if (candidate && mac) {
		candidate->answered = true;
		ether_addr_copy(candidate->mac, mac);
		hasten(gw, candidate);
	}
	spin_unlock(&gw->candidates.lock);
	return candidate;
}

bool ibgw_learn(struct ibgw_partition *part, const struct in6_addr *address)
{
	return note(part, address, NULL);
}

/* The fabric has no ports beyond the limit, so other partitions' reserves are kept within it. */
static bool has_room(const struct ibgw_prefix *prefix)
{
	const unsigned int reserve = ibgw_quota_reserve(IBGW_MAX_PEERS);
	struct ibgw_gateway *gw = prefix->part->gw;
	const struct ibgw_quota *quota = &gw->peer_quota;
	unsigned long learners = ibgw_prefixes_partitions(gw);
	unsigned int slot, taken = READ_ONCE(quota->total);

	if (READ_ONCE(quota->used[prefix->part->slot]) >= reserve)
		for_each_set_bit(slot, &learners, IBGW_MAX_PARTITIONS)
			taken += reserve - min(READ_ONCE(quota->used[slot]), reserve);
	return READ_ONCE(prefix->peers) < prefix->limit && taken < IBGW_MAX_PEERS;
}

/* For an answer from beyond a bridge. At the limit, a peer is not certain. */
bool ibgw_learn_answered(struct ibgw_partition *part, const struct in6_addr *address,
			 const u8 *mac)
{
	const struct ibgw_prefix *prefix = ibgw_prefix_of(part, address);

	return prefix && note(part, address, mac) && has_room(prefix);
}

/* If an InfiniBand host has a learned peer's address, the peer must answer to stay. Under RCU. */
void ibgw_learn_doubt(struct ibgw_partition *part, const struct in6_addr *address)
{
	struct ibgw_peer *peer = ibgw_peer_find(part, address);
	const struct ibgw_prefix *prefix = peer ? READ_ONCE(peer->prefix) : NULL;

	if (prefix && ibgw_address_is_hosts(part, address))
		WRITE_ONCE(peer->heard, jiffies - prefix->age * HZ - 1);
}

static bool idle(const struct ibgw_peer *peer, unsigned long since)
{
	return time_after(jiffies, since + peer->prefix->age * HZ);
}

static void age_out(struct ibgw_gateway *gw, struct ibgw_peer *peer)
{
	ibgw_count(gw->stats, IBGW_PEERS_AGED);
	ibgw_peer_destroy(gw, peer);
}

/* A peer that still answers gives way only to another, and only if it has long had no RDMA. */
static bool make_room(struct ibgw_gateway *gw, struct ibgw_prefix *prefix)
{
	struct ibgw_peer *peer;

	if (has_room(prefix))
		return true;
	while ((peer = list_first_entry_or_null(&prefix->idle, struct ibgw_peer, idle))) {
		list_del_init(&peer->idle);
		if (idle(peer, READ_ONCE(peer->used))) {
			age_out(gw, peer);
			return true;
		}
	}
	return false;
}

static void admit(struct ibgw_partition *part, const struct in6_addr *address, const u8 *mac)
{
	struct ibgw_prefix *prefix = ibgw_prefix_of(part, address);
	struct ibgw_peer *peer = ibgw_peer_find(part, address);
	struct ibgw_gateway *gw = part->gw;

	if (!peer && prefix) {
		peer = make_room(gw, prefix) ?
			       ibgw_peer_create(part, address, &prefix->settings, prefix, NULL) :
			       ERR_PTR(-ENOSPC);
		ibgw_count(gw->stats, IS_ERR(peer) ? IBGW_PEERS_REFUSED : IBGW_PEERS_LEARNED);
	}
	if (!IS_ERR_OR_NULL(peer))
		ibgw_peer_heard(peer, mac);
}

static bool take_due(struct ibgw_gateway *gw, struct candidate *copy)
{
	struct ibgw_table *table = &gw->candidates;
	struct candidate *first;
	bool due;

	spin_lock_bh(&table->lock);
	first = list_first_entry_or_null(&table->order, struct candidate, entry.order);
	due = first && time_after_eq(jiffies, first->due);
	if (due) {
		*copy = *first;
		first->due = jiffies + PROBE_INTERVAL;
		if (first->answered || first->probes++ == PROBES)
			ibgw_table_del(table, &first->entry);
		else
			ibgw_table_put_last(table, &first->entry);
	}
	spin_unlock_bh(&table->lock);
	return due;
}

static void forget(struct ibgw_partition *part, const struct in6_addr *address)
{
	struct ibgw_gateway *gw = part->gw;
	struct candidate *candidate;

	spin_lock_bh(&gw->candidates.lock);
	candidate = find(part, address);
	if (candidate)
		ibgw_table_del(&gw->candidates, &candidate->entry);
	spin_unlock_bh(&gw->candidates.lock);
}

/* In bounded turns, so that a scan does not keep the subnet manager waiting. */
void ibgw_learn_work(struct ibgw_gateway *gw)
{
	int budget = NAPI_POLL_WEIGHT;
	struct ibgw_partition *part;
	struct candidate candidate;
	struct in6_addr address;

	for (part = ibgw_partition_from(gw, 0); part; part = ibgw_partition_after(part)) {
		for (; budget && ibgw_probe_next_answer(part, &address); budget--) {
			forget(part, &address);
			admit(part, &address, NULL);
		}
	}
	for (; budget && take_due(gw, &candidate); budget--) {
		part = ibgw_partition_by_vlan(gw, candidate.vlan);
		if (part && candidate.answered)
			admit(part, &candidate.address, candidate.mac);
		else if (part && candidate.probes < PROBES)
			ibgw_probe_send(part, &candidate.address);
	}
	if (!budget)
		ibgw_gateway_wake(gw, IBGW_DUE_LEARN);
}

/* Once a second. An idle peer may have connections, so only one that is silent when asked goes. */
void ibgw_learn_age(struct ibgw_gateway *gw)
{
	struct ibgw_peer *peer;
	unsigned long index;

	xa_for_each(&gw->peers, index, peer) {
		u8 probes = READ_ONCE(peer->probes);

		if (!peer->prefix)
			continue;
		if (!idle(peer, READ_ONCE(peer->used)))
			list_del_init(&peer->idle);
		else if (list_empty(&peer->idle))
			list_add_tail(&peer->idle, &peer->prefix->idle);
		if (!idle(peer, READ_ONCE(peer->heard)))
			continue;
		if (probes < PROBES) {
			WRITE_ONCE(peer->probes, probes + 1);
			ibgw_probe_send(peer->part, &peer->address);
		} else {
			age_out(gw, peer);
		}
	}
}
