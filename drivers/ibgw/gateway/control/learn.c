// SPDX-License-Identifier: GPL-2.0-or-later
#include "learn.h"

#include "gateway/state/candidate.h"
#include "gateway/state/gateway.h"
#include "gateway/state/partition.h"
#include "gateway/state/peer.h"
#include "gateway/state/prefix.h"
#include "peer_ops.h"
#include "probe.h"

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

	if (ibgw_prefix_has_room(prefix))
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

/* In bounded turns, so that a scan does not keep the subnet manager waiting. */
void ibgw_learn_work(struct ibgw_gateway *gw)
{
	int budget = NAPI_POLL_WEIGHT;
	struct ibgw_partition *part;
	struct ibgw_candidate candidate;
	struct in6_addr address;

	ibgw_for_each_partition(gw, part) {
		for (; budget && ibgw_probe_next_answer(part, &address); budget--) {
			ibgw_candidate_del(part, &address);
			admit(part, &address, NULL);
		}
	}
	for (; budget && ibgw_candidate_take_due(gw, &candidate); budget--) {
		part = ibgw_partition_by_vlan(gw, candidate.vlan);
		if (part && candidate.answered)
			admit(part, &candidate.address, candidate.mac);
		else if (part && candidate.probes < IBGW_PEER_PROBES)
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

	xa_for_each(&gw->peers.all, index, peer) {
		u8 probes = READ_ONCE(peer->probes);

		if (!peer->prefix)
			continue;
		if (!idle(peer, READ_ONCE(peer->used)))
			list_del_init(&peer->idle);
		else if (list_empty(&peer->idle))
			list_add_tail(&peer->idle, &peer->prefix->idle);
		if (!idle(peer, READ_ONCE(peer->heard)))
			continue;
		if (probes < IBGW_PEER_PROBES) {
			WRITE_ONCE(peer->probes, probes + 1);
			ibgw_probe_send(peer->part, &peer->address);
		} else {
			age_out(gw, peer);
		}
	}
}
