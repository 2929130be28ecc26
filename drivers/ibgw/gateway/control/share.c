// SPDX-License-Identifier: GPL-2.0-or-later
/* When the virtual CA of a peer in a share comes up, and when it is withdrawn. */
#include "share.h"

#include <linux/random.h>

#include "gateway/io/standby.h"
#include "gateway/ipoib/arp_scan.h"
#include "gateway/state/gateway.h"
#include "gateway/state/ip_route.h"
#include "gateway/state/peer.h"
#include "link/lib/stats.h"
#include "mgmt/sa_client.h"
#include "switch/fabric.h"
#include "switch/topology.h"
#include "switch/trap.h"

/* The subnet manager may lose sight of a GUID for a moment, while it gives up the loser's. */
#define CONFLICT_WAIT	(3 * HZ)
/* One discovery reads a CA's NodeInfo once, and a few more times if it finds the GUID twice. */
#define DISCOVERY_QUERIES	64
/* Advertisements go first, since they withdraw only one of the two virtual CAs. */
#define DISCOVERY_WAIT		(4 * HZ)
/* The rest of the SA client stays free for locating hosts. */
#define QUERIES		(IBGW_SA_QUERIES / 2)

/**
 * ibgw_share_set() - Make the gateway a share's owner, or its standby
 * @gw: the gateway
 * @share: the share's number
 * @owned: whether this gateway owns it
 *
 * The peers' virtual CAs are withdrawn at once, but each attaches only when the SA says that its
 * GUID is free.
 *
 * Context: May sleep. Takes the fabric's lock.
 */
void ibgw_share_set(struct ibgw_gateway *gw, u8 share, bool owned)
{
	mutex_lock(&gw->fabric.lock);
	WRITE_ONCE(gw->shares_owned, (gw->shares_owned & ~BIT(share)) | (u32)owned << share);
	ibgw_shares_work(gw);
	mutex_unlock(&gw->fabric.lock);
}

/**
 * ibgw_share_add_peer() - Start tracking the ownership of a new peer in a share
 * @peer: the peer
 *
 * The partition's first starts an ARP scan, since knowing the hosts beforehand saves one at a
 * takeover.
 *
 * Context: Under the fabric's lock.
 */
void ibgw_share_add_peer(struct ibgw_peer *peer)
{
	lockdep_assert_held(&peer->part->gw->fabric.lock);
	peer->ownership.reachable = ibgw_ip_route_leads_away(peer->part, &peer->address);
	peer->ownership.not_before = jiffies;
	if (!peer->part->shared_peers++)
		ibgw_arp_scan_request(peer->part);
}

/* At random, so that one of the two gateways withdraws first. */
static unsigned long ibgw_share_discovery_deadline(void)
{
	return jiffies + DISCOVERY_WAIT + reciprocal_scale(get_random_u32(), DISCOVERY_WAIT);
}

static void ibgw_share_take_over(struct ibgw_peer *peer)
{
	struct ibgw_gateway *gw = peer->part->gw;

	lockdep_assert_held(&peer->part->gw->fabric.lock);
	WRITE_ONCE(peer->ownership.contested, false);
	peer->vca.node.node_info_queries = 0;
	peer->ownership.discovery_deadline = ibgw_share_discovery_deadline();
	if (ibgw_vca_attach(&peer->vca))
		return;
	ibgw_count(gw->stats, IBGW_PEERS_TAKEN);
	ibgw_arp_scan_end_holdoff(peer->part);
}

/* Until it hears otherwise, it expects the peer's next owner to get the same LID. */
static void ibgw_share_withdraw(struct ibgw_peer *peer)
{
	struct ibgw_vca *vca = &peer->vca;

	lockdep_assert_held(&peer->part->gw->fabric.lock);
	if (ibgw_vca_active(vca)) {
		WRITE_ONCE(peer->ownership.remote_heard, jiffies);
		WRITE_ONCE(peer->ownership.remote_address, (u32)vca->node.lid << 16 | vca->pkey);
	}
	ibgw_vca_detach(vca);
	ibgw_count(peer->part->gw->stats, IBGW_PEERS_WITHDRAWN);
}

static void ibgw_share_yield(struct ibgw_peer *peer, const char *cause)
{
	struct ibgw_gateway *gw = peer->part->gw;

	net_warn_ratelimited("%s: withdrawing `%s`: %s\n", gw->dev->name,
			     peer->vca.node.description, cause);
	ibgw_count(gw->stats, IBGW_PEER_CONFLICTS);
	peer->ownership.not_before = jiffies + CONFLICT_WAIT;
	ibgw_share_withdraw(peer);
}

/*
 * OpenSM repeats its discovery for as long as it finds a GUID twice. Until then it activates no
 * port and routes no new multicast group, so the advertisements may never arrive. Once either
 * gateway has withdrawn the peer, the queries stop, and so the other keeps it.
 */
static void ibgw_share_watch_discovery(struct ibgw_peer *peer, unsigned long deadline)
{
	struct ibgw_node *node = &peer->vca.node;

	lockdep_assert_held(&peer->part->gw->fabric.lock);
	if (peer->vca.port.state != IB_PORT_INIT)
		node->node_info_queries = 0;
	if (node->node_info_queries < DISCOVERY_QUERIES)
		peer->ownership.discovery_deadline = deadline;
	else if (time_after(node->last_node_info_query, peer->ownership.discovery_deadline))
		ibgw_share_yield(peer, "the subnet manager seems to find its GUID twice");
}

static bool ibgw_share_awaits_takeover(const struct ibgw_peer *peer)
{
	return ibgw_peer_is_away(peer) && ibgw_peer_is_wanted(peer);
}

static bool ibgw_share_may_query(const struct ibgw_peer *peer)
{
	return ibgw_share_awaits_takeover(peer) && !peer->ownership.asking &&
	       time_after_eq(jiffies, peer->ownership.not_before);
}

/* A GUID that the SA lists is queried again at the next tick. A free one suggests that more are. */
static void ibgw_share_query_done(struct ibgw_sa_client *sa, const union ibgw_sa_record *question,
				  const union ibgw_sa_record *answer)
{
	struct ibgw_gateway *gw = container_of(sa, struct ibgw_gateway, sa);
	struct ibgw_peer *peer = ibgw_peer_by_guid(gw, be64_to_cpu(question->node.info.port_guid));
	bool vacant = sa->status == IBGW_SA_NO_RECORDS;

	gw->takeover->queries--;
	if (peer) {
		peer->ownership.asking = false;
		if (vacant && ibgw_share_awaits_takeover(peer))
			ibgw_share_take_over(peer);
		if (ibgw_share_may_query(peer))
			xa_set_mark(&gw->peers.all, peer->index, IBGW_PEER_TO_ASK_ABOUT);
	}
	if (!vacant)
		return;
	ibgw_shares_send_queries(gw);
	if (!gw->takeover->queries && !xa_marked(&gw->peers.all, IBGW_PEER_TO_ASK_ABOUT))
		ibgw_fabric_send_traps(&gw->fabric);
}

/**
 * ibgw_shares_send_queries() - Ask the SA about the next peers that await a takeover
 * @gw: the gateway
 *
 * Context: Under the fabric's lock.
 */
void ibgw_shares_send_queries(struct ibgw_gateway *gw)
{
	struct ibgw_peer *peer;

	lockdep_assert_held(&gw->fabric.lock);
	while (gw->sa.outstanding < QUERIES && xa_marked(&gw->peers.all, IBGW_PEER_TO_ASK_ABOUT)) {
		peer = xa_find(&gw->peers.all, &gw->takeover->next, ULONG_MAX,
			       IBGW_PEER_TO_ASK_ABOUT);
		gw->takeover->next = peer ? gw->takeover->next + 1 : 0;
		if (!peer)
			continue;
		xa_clear_mark(&gw->peers.all, peer->index, IBGW_PEER_TO_ASK_ABOUT);
		if (ibgw_share_may_query(peer) &&
		    ibgw_sa_node(&gw->sa, peer->vca.node.guid, ibgw_share_query_done)) {
			peer->ownership.asking = true;
			gw->takeover->queries++;
		}
	}
}

/* Returns whether it withdrew any. */
static bool ibgw_shares_review_peers(struct ibgw_gateway *gw)
{
	unsigned long deadline = ibgw_share_discovery_deadline();
	struct ibgw_peer *peer;
	bool withdrew = false;
	unsigned long index;

	xa_for_each(&gw->peers.all, index, peer) {
		if (!peer->share)
			continue;
		if (ibgw_peer_is_away(peer)) {
			if (ibgw_share_may_query(peer))
				xa_set_mark(&gw->peers.all, index, IBGW_PEER_TO_ASK_ABOUT);
			continue;
		}
		if (!ibgw_peer_is_wanted(peer))
			ibgw_share_withdraw(peer);
		else if (READ_ONCE(peer->ownership.contested))
			ibgw_share_yield(peer, "another gateway has it too, and keeps it");
		else
			ibgw_share_watch_discovery(peer, deadline);
		withdrew |= ibgw_peer_is_away(peer);
	}
	return withdrew;
}

/**
 * ibgw_shares_work() - Withdraw the peers that the gateway must not have, and take over the others
 * @gw: the gateway
 *
 * Context: Under the fabric's lock.
 */
void ibgw_shares_work(struct ibgw_gateway *gw)
{
	bool withdrew;

	lockdep_assert_held(&gw->fabric.lock);
	withdrew = ibgw_peers_any_shared(&gw->peers) && ibgw_shares_review_peers(gw);
	ibgw_standby_choose_forwarders(gw);
	if (withdrew)
		ibgw_fabric_send_traps(&gw->fabric);
	ibgw_shares_send_queries(gw);
}
