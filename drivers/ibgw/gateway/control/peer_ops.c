// SPDX-License-Identifier: GPL-2.0-or-later
#include "peer_ops.h"

#include <linux/rtnetlink.h>
#include <net/ip6_fib.h>

#include "gateway/io/incident.h"
#include "gateway/ipoib/neighbour.h"
#include "gateway/lib/ip.h"
#include "gateway/state/address.h"
#include "gateway/state/event.h"
#include "gateway/state/gateway.h"
#include "gateway/state/ip_route.h"
#include "gateway/state/peer.h"
#include "share.h"
#include "switch/fabric.h"
#include "switch/topology.h"

/* Until there is a route: what fits on any Ethernet. */
#define UNROUTED_MTU IB_MTU_1024

static_assert(IBGW_MAX_PEERS < IBGW_MAX_VCAS);

static void ibgw_peer_vca_event(struct ibgw_vca *vca, enum ib_event_type event)
{
	struct ibgw_gateway *gw = ibgw_gateway_of(vca->fabric);

	if (event != IB_EVENT_PORT_ACTIVE)
		return;
	xa_set_mark(&gw->peers.all, ibgw_peer_of(vca)->index, IBGW_PEER_TO_ANNOUNCE);
	set_bit(IBGW_DUE_ANNOUNCE, &gw->due);
	set_bit(IBGW_DUE_RETRY, &gw->due);
	if (ibgw_peer_of(vca)->share)
		set_bit(IBGW_DUE_ADVERTS, &gw->due);
}

static const struct ibgw_vca_ops ibgw_peer_vca_ops = {
	.event = ibgw_peer_vca_event,
};

static void ibgw_peer_announce(struct ibgw_gateway *gw, struct ibgw_peer *peer, bool gone)
{
	if (!netif_running(gw->dev))
		return;
	ibgw_packets_begin();
	ibgw_neighbour_announce(peer, gone);
	ibgw_packets_end();
}

/**
 * ibgw_peers_announce() - Announce the peers whose virtual CAs have become active
 * @gw: the gateway
 *
 * Context: Under the fabric's lock.
 */
void ibgw_peers_announce(struct ibgw_gateway *gw)
{
	struct ibgw_peer *peer;
	unsigned long index;

	lockdep_assert_held(&gw->fabric.lock);
	xa_for_each_marked(&gw->peers.all, index, peer, IBGW_PEER_TO_ANNOUNCE) {
		xa_clear_mark(&gw->peers.all, index, IBGW_PEER_TO_ANNOUNCE);
		if (ibgw_vca_active(&peer->vca))
			ibgw_peer_announce(gw, peer, false);
	}
}

static int ibgw_peer_check_new(struct ibgw_partition *part, const struct in6_addr *address,
			       struct netlink_ext_ack *extack)
{
	struct ibgw_gateway *gw = part->gw;

	if (!ibgw_ip_is_remote(address)) {
		NL_SET_ERR_MSG(extack, "that is not the unicast address of another host");
		return -EINVAL;
	}
	if (gw->peers.count == IBGW_MAX_PEERS) {
		NL_SET_ERR_MSG(extack,
			       "the gateway has its limit of "
			       __stringify(IBGW_MAX_PEERS) " peers");
		return -ENOSPC;
	}
	if (ibgw_peer_by_guid(gw, ibgw_peer_guid(part, address))) {
		NL_SET_ERR_MSG(extack,
			       "another peer's address gives the same GUID; try another domain");
		return -EEXIST;
	}
	return 0;
}

static void ibgw_peer_init_vca(struct ibgw_peer *peer, enum ib_mtu mtu)
{
	struct ibgw_node *node = &peer->vca.node;
	struct ibgw_partition *part = peer->part;
	char vlan[sizeof(" VLAN 65535")] = "";

	peer->mtu_given = mtu;
	peer->heard = jiffies;
	peer->used = jiffies;
	peer->vca.partition = part->pkey;
	ibgw_vca_init(&peer->vca, &part->gw->fabric, &ibgw_peer_vca_ops,
		      ibgw_peer_guid(part, &peer->address),
		      mtu					      ?:
			      ibgw_ip_route_mtu(part, &peer->address) ?:
									UNROUTED_MTU);
	node->capabilities |= IB_PORT_CM_SUP;

	if (part->vlan)
		scnprintf(vlan, sizeof(vlan), " VLAN %u", part->vlan);
	if (ipv6_addr_v4mapped(&peer->address))
		scnprintf(node->description, sizeof(node->description), "RoCE %pI4%s",
			  &peer->address.s6_addr32[3], vlan);
	else
		scnprintf(node->description, sizeof(node->description), "RoCE %pI6c%s",
			  &peer->address, vlan);
}

static void ibgw_peer_set_prefix(struct ibgw_peer *peer, struct ibgw_prefix *prefix)
{
	lockdep_assert_held(&peer->part->gw->fabric.lock);
	list_del_init(&peer->idle);
	if (peer->prefix)
		WRITE_ONCE(peer->prefix->peers, peer->prefix->peers - 1);
	if (prefix)
		WRITE_ONCE(prefix->peers, prefix->peers + 1);
	WRITE_ONCE(peer->prefix, prefix);
}

/**
 * ibgw_peer_create() - Create a peer, and attach its virtual CA unless it is in a share
 * @part: the partition
 * @address: an address that no peer of @part has yet
 * @settings: its MTU and share
 * @prefix: the prefix in which it was learned, or NULL if it was added
 * @extack: for the reason of a refusal, or NULL
 *
 * Context: Under the fabric's lock.
 * Return: The peer, or an error pointer.
 */
struct ibgw_peer *ibgw_peer_create(struct ibgw_partition *part, const struct in6_addr *address,
				   const struct ibgw_peer_settings *settings,
				   struct ibgw_prefix *prefix, struct netlink_ext_ack *extack)
{
	int err = ibgw_peer_check_new(part, address, extack);
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_peer *peer;

	lockdep_assert_held(&part->gw->fabric.lock);
	if (err)
		return ERR_PTR(err);
	peer = kzalloc(sizeof(*peer), GFP_KERNEL);
	if (!peer)
		return ERR_PTR(-ENOMEM);
	refcount_set(&peer->refs, 1);
	peer->address = *address;
	peer->part = part;
	peer->share = settings->share;
	INIT_LIST_HEAD(&peer->idle);
	ibgw_peer_init_vca(peer, settings->mtu);

	err = xa_alloc(&gw->peers.all, &peer->index, NULL, xa_limit_31b, GFP_KERNEL);
	if (err)
		goto free;
	err = peer->share ? 0 : ibgw_vca_attach(&peer->vca);
	if (err)
		goto release_index;
	if (peer->share)
		ibgw_share_add_peer(peer);
	ibgw_peer_set_prefix(peer, prefix);
	ibgw_peer_link(peer);
	ibgw_incidents_end_for_peer(part, address);
	peer->reported = ibgw_peer_state(peer);
	ibgw_event_report_peer(peer, IBGW_EVENT_TYPE_PEER_ADDED);
	return peer;

release_index:
	xa_erase(&gw->peers.all, peer->index);
free:
	kfree(peer);
	return ERR_PTR(err);
}

/* The host is asked again, so that an address that it has just given up is soon free. */
static int ibgw_peer_check_owner(struct ibgw_partition *part, const struct in6_addr *address,
				 struct netlink_ext_ack *extack)
{
	bool taken;

	ibgw_packets_begin();
	taken = ibgw_address_is_hosts(part, address);
	if (taken)
		ibgw_address_mark_stale(part, address);
	ibgw_packets_end();
	if (taken) {
		NL_SET_ERR_MSG(extack, "an InfiniBand host has that address");
		return -EADDRINUSE;
	}
	return ibgw_ip_route_check_peer(part, address, extack);
}

/**
 * ibgw_peer_add() - Add a peer by configuration
 * @part: the partition
 * @address: the peer's address
 * @settings: its MTU and share, and whether to skip the check for another owner of @address
 * @extack: for the reason of a refusal, or NULL
 *
 * Adding a peer that was learned makes it permanent.
 *
 * Context: Under RTNL. Takes the fabric's lock.
 * Return: Zero, or a negative error number.
 */
int ibgw_peer_add(struct ibgw_partition *part, const struct in6_addr *address,
		  const struct ibgw_peer_settings *settings, struct netlink_ext_ack *extack)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_peer *peer;
	enum ib_mtu mtu;
	int err = 0;

	ASSERT_RTNL();
	mutex_lock(&gw->fabric.lock);
	peer = ibgw_peer_find(part, address);
	if (!peer) {
		err = (settings->forced ? 0 : ibgw_peer_check_owner(part, address, extack)) ?:
		      PTR_ERR_OR_ZERO(ibgw_peer_create(part, address, settings, NULL, extack));
	} else if (peer->prefix && peer->share != settings->share) {
		NL_SET_ERR_MSG(extack, "the peer was learned with another share; delete it first");
		err = -EEXIST;
	} else if (peer->prefix) {
		ibgw_peer_set_prefix(peer, NULL);
		peer->mtu_given = settings->mtu;
		mtu = settings->mtu ?: ibgw_ip_route_mtu(part, address);
		if (mtu && mtu != ibgw_peer_mtu(peer))
			ibgw_vca_set_mtu(&peer->vca, mtu);
	} else {
		NL_SET_ERR_MSG(extack, "the peer exists");
		err = -EEXIST;
	}
	mutex_unlock(&gw->fabric.lock);
	return err;
}

/**
 * ibgw_peer_destroy() - Remove a peer from the tables and from the subnet
 * @gw: the gateway
 * @peer: the peer
 *
 * Packets and cached flows may still refer to it; the last reference frees it.
 *
 * Context: Under the fabric's lock.
 */
void ibgw_peer_destroy(struct ibgw_gateway *gw, struct ibgw_peer *peer)
{
	lockdep_assert_held(&gw->fabric.lock);
	ibgw_event_report_peer(peer, IBGW_EVENT_TYPE_PEER_REMOVED);
	ibgw_peer_unlink(peer);
	ibgw_peer_set_prefix(peer, NULL);
	/* One in a share may live on at another gateway. */
	if (peer->share)
		peer->part->shared_peers--;
	else
		ibgw_peer_announce(gw, peer, true);
	if (ibgw_vca_attached(&peer->vca))
		ibgw_vca_detach(&peer->vca);
	ibgw_peer_put(peer);
}

/**
 * ibgw_peer_del() - Delete a peer, whether it was added or learned
 * @part: the partition
 * @address: the peer's address
 *
 * Context: Under RTNL. Takes the fabric's lock.
 * Return: Zero, or -ENOENT.
 */
int ibgw_peer_del(struct ibgw_partition *part, const struct in6_addr *address)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_peer *peer;

	ASSERT_RTNL();
	mutex_lock(&gw->fabric.lock);
	peer = ibgw_peer_find(part, address);
	if (peer)
		ibgw_peer_destroy(gw, peer);
	mutex_unlock(&gw->fabric.lock);
	return peer ? 0 : -ENOENT;
}

/**
 * ibgw_peers_remove() - Destroy all the peers of a partition
 * @part: the partition
 *
 * Context: Under the fabric's lock.
 */
void ibgw_peers_remove(struct ibgw_partition *part)
{
	struct ibgw_peer *peer;
	unsigned long index;

	lockdep_assert_held(&part->gw->fabric.lock);
	xa_for_each(&part->gw->peers.all, index, peer) {
		if (peer->part == part)
			ibgw_peer_destroy(part->gw, peer);
		cond_resched();
	}
}

/**
 * ibgw_peers_follow_routes() - Update the peers' MTUs and reachability if Linux's routes changed
 * @gw: the gateway
 *
 * Changing any interface's MTU or carrier counts as changing the IPv4 routes.
 *
 * Context: Under the fabric's lock.
 */
void ibgw_peers_follow_routes(struct ibgw_gateway *gw)
{
	struct net *net = dev_net(gw->dev);
	const int generations[IBGW_FAMILIES] = {
		[IBGW_IPV4] = rt_genid_ipv4(net),
		[IBGW_IPV6] = atomic_read(&net->ipv6.fib6_sernum),
	};
	struct ibgw_peer *peer;
	unsigned long index;
	enum ib_mtu mtu;

	lockdep_assert_held(&gw->fabric.lock);
	/* Check twice for each change, since the first check may come in the middle of it. */
	if (memcmp(generations, gw->peers.routes_seen, sizeof(generations)))
		gw->peers.route_looks_due = 2;
	if (!gw->peers.route_looks_due)
		return;
	gw->peers.route_looks_due--;
	memcpy(gw->peers.routes_seen, generations, sizeof(generations));

	xa_for_each(&gw->peers.all, index, peer) {
		mtu = peer->mtu_given ? 0 : ibgw_ip_route_mtu(peer->part, &peer->address);
		if (mtu && mtu != ibgw_peer_mtu(peer))
			ibgw_vca_set_mtu(&peer->vca, mtu);
		if (peer->share)
			WRITE_ONCE(peer->ownership.reachable,
				   ibgw_ip_route_leads_away(peer->part, &peer->address));
		cond_resched();
	}
}
