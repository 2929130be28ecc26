// SPDX-License-Identifier: GPL-2.0-or-later
#include "peer.h"

#include "address.h"
#include "learn.h"
#include "neighbour.h"
#include "share.h"

#define GUID_IPV4	0x0200000000000000ULL
#define GUID_VLAN	0x00000fff00000000ULL
#define GUID_IPV6	0x0600000000000000ULL
#define GUID_HASH	0x00ffffffffffffffULL

/* Until there is a route: what fits on any Ethernet. */
#define UNROUTED_MTU	IB_MTU_1024

static_assert(IBGW_MAX_PEERS < IBGW_MAX_VCAS);

static void peer_event(struct ibgw_vca *vca, enum ib_event_type event)
{
	struct ibgw_gateway *gw = ibgw_gateway_of(vca->fabric);

	if (event != IB_EVENT_PORT_ACTIVE)
		return;
	xa_set_mark(&gw->peers, ibgw_peer_of(vca)->index, IBGW_PEER_TO_ANNOUNCE);
	set_bit(IBGW_DUE_ANNOUNCE, &gw->due);
	set_bit(IBGW_DUE_RETRY, &gw->due);
	if (ibgw_peer_of(vca)->share)
		set_bit(IBGW_DUE_CLAIMS, &gw->due);
}

static const struct ibgw_vca_ops peer_ops = {
	.receive = ibgw_vca_receive,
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

	xa_for_each_marked(&gw->peers, index, peer, IBGW_PEER_TO_ANNOUNCE) {
		xa_clear_mark(&gw->peers, index, IBGW_PEER_TO_ANNOUNCE);
		if (ibgw_vca_active(&peer->vca))
			announce(gw, peer, false);
	}
}

/* By the GUID, so that two addresses that give the same one meet in a bucket. */
static u32 hash_of(const struct ibgw_partition *part, const struct in6_addr *address)
{
	return ibgw_gateway_hash(part->gw, ibgw_peer_guid(part, address));
}

struct ibgw_peer *ibgw_peer_find(struct ibgw_partition *part, const struct in6_addr *address)
{
	struct ibgw_peer *peer;

	hash_for_each_possible_rcu(part->gw->peers_by_address, peer, hash, hash_of(part, address),
				   lockdep_is_held(&part->gw->fabric.lock))
		if (ipv6_addr_equal(&peer->address, address) && peer->part == part)
			return peer;
	return NULL;
}

struct ibgw_peer *ibgw_peer_by_guid(struct ibgw_gateway *gw, u64 guid)
{
	struct ibgw_peer *peer;

	lockdep_assert_held(&gw->fabric.lock);
	hash_for_each_possible(gw->peers_by_address, peer, hash, ibgw_gateway_hash(gw, guid))
		if (peer->vca.node.guid == guid)
			return peer;
	return NULL;
}

static enum ibgw_peer_state relayed_state(const struct ibgw_peer *peer)
{
	const struct ibgw_gateway *gw = peer->part->gw;

	if (peer->part->vlan)
		return IBGW_PEER_STATE_EXCLUDED;
	if (peer->share && !ibgw_share_owned(gw, peer->share))
		return IBGW_PEER_STATE_STANDBY;
	if (!netif_running(gw->dev))
		return IBGW_PEER_STATE_OFFLINE;
	return netif_carrier_ok(gw->dev) && netif_oper_up(gw->dev) ? IBGW_PEER_STATE_ACTIVE :
								     IBGW_PEER_STATE_JOINING;
}

enum ibgw_peer_state ibgw_peer_state(const struct ibgw_peer *peer)
{
	const struct net_device *dev = peer->part->gw->dev;

	if (rcu_access_pointer(peer->part->gw->bypass))
		return relayed_state(peer);
	if (ibgw_peer_is_away(peer))
		return ibgw_share_wants(peer) ? IBGW_PEER_STATE_WAITING : IBGW_PEER_STATE_STANDBY;

	switch (READ_ONCE(peer->vca.port.state)) {
	case IB_PORT_DOWN:
		return IBGW_PEER_STATE_DOWN;
	case IB_PORT_INIT:
		return IBGW_PEER_STATE_INIT;
	case IB_PORT_ARMED:
		return IBGW_PEER_STATE_ARMED;
	}
	if (!netif_running(dev))
		return IBGW_PEER_STATE_OFFLINE;
	if (!READ_ONCE(peer->vca.pkey) || !READ_ONCE(peer->part->membership))
		return IBGW_PEER_STATE_EXCLUDED;
	/* Linux starts the queues some time after the carrier comes, as it sets this state. */
	if (!netif_carrier_ok(dev) || !netif_oper_up(dev) || !ibgw_broadcast_joined(peer->part))
		return IBGW_PEER_STATE_JOINING;
	return IBGW_PEER_STATE_ACTIVE;
}

/* The same on every gateway of a domain, and after every restart. */
u64 ibgw_peer_guid(const struct ibgw_partition *part, const struct in6_addr *address)
{
	u64 scope = FIELD_PREP(IBGW_GUID_DOMAIN, part->gw->domain) |
		    FIELD_PREP(GUID_VLAN, part->vlan);
	static const siphash_key_t public_key;

	if (ipv6_addr_v4mapped(address))
		return GUID_IPV4 | scope | ntohl(address->s6_addr32[3]);
	return GUID_IPV6 | (siphash_3u64(get_unaligned_be64(&address->s6_addr32[0]),
					 get_unaligned_be64(&address->s6_addr32[2]), scope,
					 &public_key) & GUID_HASH);
}

static int check_new(struct ibgw_partition *part, const struct in6_addr *address,
		     struct netlink_ext_ack *extack)
{
	struct ibgw_gateway *gw = part->gw;

	if (!ibgw_address_is_remote(address)) {
		NL_SET_ERR_MSG(extack, "that is not the unicast address of another host");
		return -EINVAL;
	}
	if (gw->peer_count == IBGW_MAX_PEERS) {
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
		      mtu ?: ibgw_route_mtu(part, &peer->address) ?: UNROUTED_MTU);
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
	peer->address = *address;
	peer->part = part;
	peer->share = settings->share;
	INIT_LIST_HEAD(&peer->idle);
	describe(peer, settings->mtu);

	err = xa_alloc(&gw->peers, &peer->index, NULL, xa_limit_31b, GFP_KERNEL);
	if (err)
		goto free;
	err = peer->share ? 0 : ibgw_vca_attach(&peer->vca);
	if (err)
		goto release_index;
	if (peer->share)
		ibgw_share_enter(peer);
	set_prefix(peer, prefix);
	xa_store(&gw->peers, peer->index, peer, GFP_KERNEL);
	hash_add_rcu(gw->peers_by_address, &peer->hash, hash_of(part, address));
	WRITE_ONCE(gw->peer_count, gw->peer_count + 1);
	ibgw_quota_charge(&gw->peer_quota, part->slot);
	peer->reported = ibgw_peer_state(peer);
	ibgw_report_peer(peer, IBGW_EVENT_TYPE_PEER_ADDED);
	return peer;

release_index:
	xa_erase(&gw->peers, peer->index);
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
		ibgw_address_doubt(part, address);
	ibgw_packets_end();
	if (taken) {
		NL_SET_ERR_MSG(extack, "an InfiniBand host has that address");
		return -EADDRINUSE;
	}
	return ibgw_route_check_peer(part, address, extack);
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
		mtu = settings->mtu ?: ibgw_route_mtu(part, address);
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
	ibgw_report_peer(peer, IBGW_EVENT_TYPE_PEER_REMOVED);
	hash_del_rcu(&peer->hash);
	xa_erase(&gw->peers, peer->index);
	WRITE_ONCE(gw->peer_count, gw->peer_count - 1);
	ibgw_quota_uncharge(&gw->peer_quota, peer->part->slot);
	set_prefix(peer, NULL);
	/* One in a share may live on at another gateway. */
	if (peer->share)
		peer->part->shared_peers--;
	else
		announce(gw, peer, true);
	if (ibgw_vca_attached(&peer->vca))
		ibgw_vca_detach(&peer->vca);
	kfree_rcu(peer, rcu);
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

	xa_for_each(&part->gw->peers, index, peer)
		if (peer->part == part)
			ibgw_peer_destroy(part->gw, peer);
}
