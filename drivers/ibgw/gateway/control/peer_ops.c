// SPDX-License-Identifier: GPL-2.0-or-later
#include "peer_ops.h"

#include <net/ip6_fib.h>

#include "gateway/ipoib/neighbour.h"
#include "gateway/lib/ip.h"
#include "gateway/state/address.h"
#include "gateway/state/event.h"
#include "gateway/state/gateway.h"
#include "gateway/state/peer.h"
#include "gateway/state/ip_route.h"
#include "share.h"
#include "switch/topology.h"

/* Until there is a route: what fits on any Ethernet. */
#define UNROUTED_MTU IB_MTU_1024

static_assert(IBGW_MAX_PEERS < IBGW_MAX_VCAS);

static void peer_event(struct ibgw_vca *vca, enum ib_event_type event)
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

static const struct ibgw_vca_ops peer_ops = {
	.event = peer_event,
};

static void announce(struct ibgw_gateway *gw, struct ibgw_peer *peer, bool gone)
{
	if (!netif_running(gw->dev))
		return;
	ibgw_packets_begin();
	ibgw_neighbour_announce(peer, gone);
	ibgw_packets_end();
}

void ibgw_peers_announce(struct ibgw_gateway *gw)
{
	struct ibgw_peer *peer;
	unsigned long index;

	xa_for_each_marked(&gw->peers.all, index, peer, IBGW_PEER_TO_ANNOUNCE) {
		xa_clear_mark(&gw->peers.all, index, IBGW_PEER_TO_ANNOUNCE);
		if (ibgw_vca_active(&peer->vca))
			announce(gw, peer, false);
	}
}

static int check_new(struct ibgw_partition *part, const struct in6_addr *address,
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

static void describe(struct ibgw_peer *peer, enum ib_mtu mtu)
{
	struct ibgw_node *node = &peer->vca.node;
	struct ibgw_partition *part = peer->part;
	char vlan[sizeof(" VLAN 65535")] = "";

	peer->mtu_given = mtu;
	peer->heard = jiffies;
	peer->used = jiffies;
	peer->vca.partition = part->pkey;
	ibgw_vca_init(&peer->vca, &part->gw->fabric, &peer_ops,
		      ibgw_peer_guid(part, &peer->address),
		      mtu ?: ibgw_ip_route_mtu(part, &peer->address) ?: UNROUTED_MTU);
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

static void set_prefix(struct ibgw_peer *peer, struct ibgw_prefix *prefix)
{
	list_del_init(&peer->idle);
	if (peer->prefix)
		WRITE_ONCE(peer->prefix->peers, peer->prefix->peers - 1);
	if (prefix)
		WRITE_ONCE(prefix->peers, prefix->peers + 1);
	WRITE_ONCE(peer->prefix, prefix);
}

/* There is no peer with @address yet. */
struct ibgw_peer *ibgw_peer_create(struct ibgw_partition *part, const struct in6_addr *address,
				   const struct ibgw_peer_settings *settings,
				   struct ibgw_prefix *prefix, struct netlink_ext_ack *extack)
{
	int err = check_new(part, address, extack);
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_peer *peer;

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
	describe(peer, settings->mtu);

	err = xa_alloc(&gw->peers.all, &peer->index, NULL, xa_limit_31b, GFP_KERNEL);
	if (err)
		goto free;
	err = peer->share ? 0 : ibgw_vca_attach(&peer->vca);
	if (err)
		goto release_index;
	if (peer->share)
		ibgw_share_add_peer(peer);
	set_prefix(peer, prefix);
	ibgw_peer_link(peer);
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
static int check_owner(struct ibgw_partition *part, const struct in6_addr *address,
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

/* Adding a peer that was learned makes it stay. */
int ibgw_peer_add(struct ibgw_partition *part, const struct in6_addr *address,
		  const struct ibgw_peer_settings *settings, struct netlink_ext_ack *extack)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_peer *peer;
	enum ib_mtu mtu;
	int err = 0;

	mutex_lock(&gw->fabric.lock);
	peer = ibgw_peer_find(part, address);
	if (!peer) {
		err = (settings->forced ? 0 : check_owner(part, address, extack)) ?:
		      PTR_ERR_OR_ZERO(ibgw_peer_create(part, address, settings, NULL, extack));
	} else if (peer->prefix && peer->share != settings->share) {
		NL_SET_ERR_MSG(extack, "the peer was learned with another share; delete it first");
		err = -EEXIST;
	} else if (peer->prefix) {
		set_prefix(peer, NULL);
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

void ibgw_peer_destroy(struct ibgw_gateway *gw, struct ibgw_peer *peer)
{
	ibgw_event_report_peer(peer, IBGW_EVENT_TYPE_PEER_REMOVED);
	ibgw_peer_unlink(peer);
	set_prefix(peer, NULL);
	/* One in a share may live on at another gateway. */
	if (peer->share)
		peer->part->shared_peers--;
	else
		announce(gw, peer, true);
	if (ibgw_vca_attached(&peer->vca))
		ibgw_vca_detach(&peer->vca);
	ibgw_peer_put(peer);
}

int ibgw_peer_del(struct ibgw_partition *part, const struct in6_addr *address)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_peer *peer;

	mutex_lock(&gw->fabric.lock);
	peer = ibgw_peer_find(part, address);
	if (peer)
		ibgw_peer_destroy(gw, peer);
	mutex_unlock(&gw->fabric.lock);
	return peer ? 0 : -ENOENT;
}

void ibgw_peers_remove(struct ibgw_partition *part)
{
	struct ibgw_peer *peer;
	unsigned long index;

	xa_for_each(&part->gw->peers.all, index, peer)
		if (peer->part == part)
			ibgw_peer_destroy(part->gw, peer);
}

/* Changing any interface's MTU or carrier counts as changing the IPv4 routes. */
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

	/* Twice for each change, since the first look may come in the middle of it. */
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
	}
}
