// SPDX-License-Identifier: GPL-2.0-or-later
/* When the virtual CA of a peer in a share comes up, and when it is withdrawn. */
#include "share.h"

#include "gateway/io/standby.h"
#include "gateway/ipoib/arp_scan.h"
#include "gateway/state/gateway.h"
#include "gateway/state/peer.h"
#include "gateway/state/ip_route.h"
#include "switch/topology.h"
#include "switch/trap.h"

/* The subnet manager may lose sight of a GUID for a moment, while it gives up the loser's. */
#define CONFLICT_WAIT	(3 * HZ)
/* The rest of the SA client stays free for locating hosts. */
#define QUERIES		(IBGW_SA_QUERIES / 2)

void ibgw_share_set(struct ibgw_gateway *gw, u8 share, bool owned)
{
	mutex_lock(&gw->fabric.lock);
	WRITE_ONCE(gw->shares_owned, (gw->shares_owned & ~BIT(share)) | (u32)owned << share);
	ibgw_shares_work(gw);
	mutex_unlock(&gw->fabric.lock);
}

/* Knowing the hosts beforehand saves a sweep when the peer is taken over. */
void ibgw_share_add_peer(struct ibgw_peer *peer)
{
	peer->ownership.reachable = ibgw_ip_route_leads_away(peer->part, &peer->address);
	peer->ownership.not_before = jiffies;
	if (!peer->part->shared_peers++)
		ibgw_arp_scan_request(peer->part);
}

static void take(struct ibgw_peer *peer)
{
	struct ibgw_gateway *gw = peer->part->gw;

	WRITE_ONCE(peer->ownership.contested, false);
	if (ibgw_vca_attach(&peer->vca))
		return;
	ibgw_count(gw->stats, IBGW_PEERS_TAKEN);
	ibgw_arp_scan_end_holdoff(peer->part);
}

/* Until it hears otherwise, it expects the peer's next owner to get the same LID. */
static void withdraw(struct ibgw_peer *peer)
{
	struct ibgw_vca *vca = &peer->vca;

	if (ibgw_vca_active(vca)) {
		WRITE_ONCE(peer->ownership.remote_heard, jiffies);
		WRITE_ONCE(peer->ownership.remote_address, (u32)vca->node.lid << 16 | vca->pkey);
	}
	ibgw_vca_detach(vca);
	ibgw_count(peer->part->gw->stats, IBGW_PEERS_WITHDRAWN);
}

static void give_way(struct ibgw_peer *peer)
{
	struct ibgw_gateway *gw = peer->part->gw;

	net_warn_ratelimited("%s: another gateway has `%s` too, and keeps it\n", gw->dev->name,
			     peer->vca.node.description);
	ibgw_count(gw->stats, IBGW_PEER_CONFLICTS);
	peer->ownership.not_before = jiffies + CONFLICT_WAIT;
	withdraw(peer);
}

static bool is_waiting(const struct ibgw_peer *peer)
{
	return ibgw_peer_is_away(peer) && ibgw_peer_is_wanted(peer);
}

static bool may_ask_about(const struct ibgw_peer *peer)
{
	return is_waiting(peer) && !peer->ownership.asking &&
	       time_after_eq(jiffies, peer->ownership.not_before);
}

static void ask_round(struct ibgw_gateway *gw);

/* A listed GUID is asked about again at the next tick. A free one suggests that more are. */
static void answered(struct ibgw_sa_client *sa, const union ibgw_sa_record *question,
		     const union ibgw_sa_record *answer)
{
	struct ibgw_gateway *gw = container_of(sa, struct ibgw_gateway, sa);
	struct ibgw_peer *peer = ibgw_peer_by_guid(gw, be64_to_cpu(question->node.info.port_guid));
	bool vacant = sa->status == IBGW_SA_NO_RECORDS;

	gw->takeover->queries--;
	if (peer) {
		peer->ownership.asking = false;
		if (vacant && is_waiting(peer))
			take(peer);
		if (may_ask_about(peer))
			xa_set_mark(&gw->peers.all, peer->index, IBGW_PEER_TO_ASK_ABOUT);
	}
	if (!vacant)
		return;
	ask_round(gw);
	if (!gw->takeover->queries && !xa_marked(&gw->peers.all, IBGW_PEER_TO_ASK_ABOUT))
		ibgw_fabric_send_traps(&gw->fabric);
}

static void ask_round(struct ibgw_gateway *gw)
{
	struct ibgw_peer *peer;

	while (gw->sa.outstanding < QUERIES && xa_marked(&gw->peers.all, IBGW_PEER_TO_ASK_ABOUT)) {
		peer = xa_find(&gw->peers.all, &gw->takeover->next, ULONG_MAX,
			       IBGW_PEER_TO_ASK_ABOUT);
		gw->takeover->next = peer ? gw->takeover->next + 1 : 0;
		if (!peer)
			continue;
		xa_clear_mark(&gw->peers.all, peer->index, IBGW_PEER_TO_ASK_ABOUT);
		if (may_ask_about(peer) &&
		    ibgw_sa_node(&gw->sa, peer->vca.node.guid, answered)) {
			peer->ownership.asking = true;
			gw->takeover->queries++;
		}
	}
}

void ibgw_shares_work(struct ibgw_gateway *gw)
{
	struct ibgw_peer *peer;
	bool withdrew = false;
	unsigned long index;

	xa_for_each(&gw->peers.all, index, peer) {
		if (!peer->share)
			continue;
		if (ibgw_peer_is_away(peer)) {
			if (may_ask_about(peer))
				xa_set_mark(&gw->peers.all, index, IBGW_PEER_TO_ASK_ABOUT);
			continue;
		}
		if (!ibgw_peer_is_wanted(peer))
			withdraw(peer);
		else if (READ_ONCE(peer->ownership.contested))
			give_way(peer);
		withdrew |= ibgw_peer_is_away(peer);
	}
	ibgw_standby_choose_forwarders(gw);
	if (withdrew)
		ibgw_fabric_send_traps(&gw->fabric);
	ask_round(gw);
}
