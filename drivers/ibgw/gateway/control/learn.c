// SPDX-License-Identifier: GPL-2.0-or-later
#include "learn.h"

#include "gateway/state/candidate.h"
#include "gateway/state/gateway.h"
#include "gateway/state/partition.h"
#include "gateway/state/peer.h"
#include "gateway/state/prefix.h"
#include "link/lib/stats.h"
#include "peer_ops.h"
#include "probe.h"

/* Peers that were learned together fall silent together, and their answers must fit in a socket. */
#define PROBES_PER_S	1024
/* Between two looks at all peers. */
#define LONGEST_PAUSE	(60 * HZ)

static bool ibgw_learn_is_idle(const struct ibgw_peer *peer, unsigned long since)
{
	return time_after(jiffies, since + peer->prefix->age * HZ);
}

static void ibgw_learn_age_out(struct ibgw_gateway *gw, struct ibgw_peer *peer)
{
	ibgw_count(gw->stats, IBGW_PEERS_AGED);
	ibgw_peer_destroy(gw, peer);
}

/*
 * A peer that still answers is evicted only to make room for another, and only if it has long had
 * no RDMA.
 */
static bool ibgw_learn_make_room(struct ibgw_gateway *gw, struct ibgw_prefix *prefix)
{
	struct ibgw_peer *peer;

	if (ibgw_prefix_has_room(prefix))
		return true;
	while ((peer = list_first_entry_or_null(&prefix->idle, struct ibgw_peer, idle))) {
		list_del_init(&peer->idle);
		if (ibgw_learn_is_idle(peer, READ_ONCE(peer->used))) {
			ibgw_learn_age_out(gw, peer);
			return true;
		}
	}
	return false;
}

static void ibgw_learn_admit(struct ibgw_partition *part, const struct in6_addr *address,
			     const u8 *mac)
{
	struct ibgw_prefix *prefix = ibgw_prefix_of(part, address);
	struct ibgw_peer *peer = ibgw_peer_find(part, address);
	struct ibgw_gateway *gw = part->gw;

	if (!peer && prefix) {
		peer = ibgw_learn_make_room(gw, prefix) ?
			       ibgw_peer_create(part, address, &prefix->settings, prefix, NULL) :
			       ERR_PTR(-ENOSPC);
		ibgw_count(gw->stats, IS_ERR(peer) ? IBGW_PEERS_REFUSED : IBGW_PEERS_LEARNED);
		set_bit(IBGW_DUE_PEER_AGEING, &gw->due);
	}
	if (!IS_ERR_OR_NULL(peer))
		ibgw_peer_heard(peer, mac);
}

/**
 * ibgw_learn_work() - Probe the candidates that are due, and make peers of those that answered
 * @gw: the gateway
 *
 * Each call has a budget, so that an address scan does not keep the subnet manager waiting.
 *
 * Context: Under the fabric's lock.
 */
void ibgw_learn_work(struct ibgw_gateway *gw)
{
	int budget = NAPI_POLL_WEIGHT;
	struct ibgw_partition *part;
	struct ibgw_candidate candidate;
	struct in6_addr address;

	lockdep_assert_held(&gw->fabric.lock);
	ibgw_for_each_partition(gw, part) {
		for (; budget && ibgw_probe_next_answer(part, &address); budget--) {
			ibgw_candidate_del(part, &address);
			ibgw_learn_admit(part, &address, NULL);
		}
	}
	for (; budget && ibgw_candidate_take_due(gw, &candidate); budget--) {
		part = ibgw_partition_by_vlan(gw, candidate.vlan);
		if (part && candidate.answered)
			ibgw_learn_admit(part, &candidate.address, candidate.mac);
		else if (part && candidate.probes < IBGW_PEER_PROBES)
			ibgw_probe_send(part, &candidate.address);
	}
	if (!budget)
		ibgw_gateway_wake(gw, IBGW_DUE_LEARN);
}

static void ibgw_learn_note_use(struct ibgw_peer *peer)
{
	if (!ibgw_learn_is_idle(peer, READ_ONCE(peer->used)))
		list_del_init(&peer->idle);
	else if (list_empty(&peer->idle))
		list_add_tail(&peer->idle, &peer->prefix->idle);
}

/* Has the peers looked at again by the time that this one is idle, unless @since moves on. */
static void ibgw_learn_age_again(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
				 unsigned long since)
{
	unsigned long idle_at = since + peer->prefix->age * HZ;

	if (time_before(idle_at, gw->peers.next_ageing))
		gw->peers.next_ageing = idle_at;
}

static void ibgw_learn_probe_or_remove(struct ibgw_gateway *gw, struct ibgw_peer *peer)
{
	u8 probes = READ_ONCE(peer->probes);

	if (probes < IBGW_PEER_PROBES) {
		WRITE_ONCE(peer->probes, probes + 1);
		ibgw_probe_send(peer->part, &peer->address);
	} else {
		ibgw_learn_age_out(gw, peer);
	}
}

/* Returns what is left of @budget. */
static unsigned int ibgw_learn_age_range(struct ibgw_gateway *gw, unsigned long first,
					 unsigned long last, unsigned int budget)
{
	struct ibgw_peer *peer;
	unsigned long index;

	xa_for_each_range(&gw->peers.all, index, peer, first, last) {
		if (!peer->prefix)
			continue;
		ibgw_learn_note_use(peer);
		ibgw_learn_age_again(gw, peer, READ_ONCE(peer->heard));
		if (list_empty(&peer->idle))
			ibgw_learn_age_again(gw, peer, READ_ONCE(peer->used));
		if (!budget || !ibgw_learn_is_idle(peer, READ_ONCE(peer->heard)))
			continue;
		ibgw_learn_probe_or_remove(gw, peer);
		gw->peers.last_probed = index;
		budget--;
	}
	return budget;
}

/**
 * ibgw_learn_age() - Probe learned peers that have been silent, and remove those that stay so
 * @gw: the gateway
 *
 * An idle peer may have connections, so only one that does not answer its probes is removed. If too
 * many are silent, they take turns.
 *
 * Context: Under the fabric's lock, once a second.
 */
void ibgw_learn_age(struct ibgw_gateway *gw)
{
	unsigned long last = gw->peers.last_probed;
	unsigned int budget;

	lockdep_assert_held(&gw->fabric.lock);
	if (!test_and_clear_bit(IBGW_DUE_PEER_AGEING, &gw->due) &&
	    time_in_range_open(jiffies, gw->peers.next_ageing - LONGEST_PAUSE,
			       gw->peers.next_ageing))
		return;
	gw->peers.next_ageing = jiffies + LONGEST_PAUSE;
	budget = ibgw_learn_age_range(gw, last + 1, ULONG_MAX, PROBES_PER_S);
	ibgw_learn_age_range(gw, 0, last, budget);
}
