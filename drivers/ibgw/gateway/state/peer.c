// SPDX-License-Identifier: GPL-2.0-or-later
#include "peer.h"

#include <linux/bitfield.h>
#include <linux/siphash.h>

#include "address.h"
#include "gateway.h"
#include "gateway/lib/quota.h"
#include "partition.h"
#include "prefix.h"

#define GUID_IPV4	0x0200000000000000ULL
#define GUID_VLAN	0x00000fff00000000ULL
#define GUID_IPV6	0x0600000000000000ULL
#define GUID_HASH	0x00ffffffffffffffULL
#define LEAST_BUCKETS	64

/* By the GUID, so that two addresses that give the same one meet in a bucket. */
static u32 ibgw_peer_hash(const struct ibgw_partition *part, const struct in6_addr *address)
{
	return ibgw_gateway_hash(part->gw, ibgw_peer_guid(part, address));
}

/**
 * ibgw_peer_find() - Look up a peer by its address
 * @part: the partition
 * @address: the IP address
 *
 * Context: RCU or the fabric's lock.
 * Return: the peer, without a reference, or NULL.
 */
struct ibgw_peer *ibgw_peer_find(struct ibgw_partition *part, const struct in6_addr *address)
{
	u32 key = ibgw_peer_hash(part, address);
	struct ibgw_peer *peer;

	lockdep_assert(rcu_read_lock_any_held() || lockdep_is_held(&part->gw->fabric.lock));
	ibgw_hash_for_each_possible(&part->gw->peers.by_guid, peer, hash, key)
		if (ipv6_addr_equal(&peer->address, address) && peer->part == part)
			return peer;
	return NULL;
}

struct ibgw_peer *ibgw_peer_by_guid(struct ibgw_gateway *gw, u64 guid)
{
	struct ibgw_peer *peer;

	lockdep_assert_held(&gw->fabric.lock);
	ibgw_hash_for_each_possible(&gw->peers.by_guid, peer, hash, ibgw_gateway_hash(gw, guid))
		if (peer->vca.node.guid == guid)
			return peer;
	return NULL;
}

int ibgw_peers_init(struct ibgw_gateway *gw)
{
	xa_init_flags(&gw->peers.all, XA_FLAGS_ALLOC);
	return ibgw_hash_init(&gw->peers.by_guid, LEAST_BUCKETS,
			      IBGW_KEY_OFFSET(struct ibgw_peer, hash, key));
}

/* Lets packets find a peer whose index is reserved. */
void ibgw_peer_link(struct ibgw_peer *peer)
{
	struct ibgw_gateway *gw = peer->part->gw;

	lockdep_assert_held(&gw->fabric.lock);
	xa_store(&gw->peers.all, peer->index, peer, GFP_KERNEL);
	peer->key = ibgw_peer_hash(peer->part, &peer->address);
	ibgw_hash_add(&gw->peers.by_guid, &peer->hash);
	WRITE_ONCE(gw->peers.count, gw->peers.count + 1);
	gw->peers.ipv6_count += !ipv6_addr_v4mapped(&peer->address);
	WRITE_ONCE(gw->peers.in_share[peer->share], gw->peers.in_share[peer->share] + 1);
	ibgw_quota_charge(&gw->peers.quota, peer->part->slot);
	ibgw_hash_resize(&gw->peers.by_guid, gw->peers.count, NULL);
}

void ibgw_peer_unlink(struct ibgw_peer *peer)
{
	struct ibgw_gateway *gw = peer->part->gw;

	lockdep_assert_held(&gw->fabric.lock);
	hlist_del_rcu(&peer->hash);
	xa_erase(&gw->peers.all, peer->index);
	WRITE_ONCE(gw->peers.count, gw->peers.count - 1);
	gw->peers.ipv6_count -= !ipv6_addr_v4mapped(&peer->address);
	WRITE_ONCE(gw->peers.in_share[peer->share], gw->peers.in_share[peer->share] - 1);
	ibgw_quota_uncharge(&gw->peers.quota, peer->part->slot);
}

void ibgw_peer_put(struct ibgw_peer *peer)
{
	if (refcount_dec_and_test(&peer->refs))
		kfree_rcu(peer, rcu);
}

/* A gateway that has lost either side could only drop the peer's packets. */
bool ibgw_peer_is_wanted(const struct ibgw_peer *peer)
{
	const struct ibgw_gateway *gw = peer->part->gw;

	return ibgw_gateway_owns_share(gw, peer->share) && READ_ONCE(peer->ownership.reachable) &&
	       netif_running(gw->dev) && netif_carrier_ok(gw->dev);
}

static enum ibgw_peer_state ibgw_peer_relayed_state(const struct ibgw_peer *peer)
{
	const struct ibgw_gateway *gw = peer->part->gw;

	if (peer->share && !ibgw_gateway_owns_share(gw, peer->share))
		return IBGW_PEER_STATE_STANDBY;
	if (!netif_running(gw->dev))
		return IBGW_PEER_STATE_OFFLINE;
	return netif_carrier_ok(gw->dev) && netif_oper_up(gw->dev) ? IBGW_PEER_STATE_ACTIVE :
								     IBGW_PEER_STATE_JOINING;
}

/**
 * ibgw_peer_state() - Derive a peer's state from its port, its share and the netdev
 * @peer: the peer
 *
 * Context: RCU or the fabric's lock.
 * Return: the state that netlink reports.
 */
enum ibgw_peer_state ibgw_peer_state(const struct ibgw_peer *peer)
{
	const struct net_device *dev = peer->part->gw->dev;

	if (rcu_access_pointer(peer->part->gw->bypass))
		return ibgw_peer_relayed_state(peer);
	if (ibgw_peer_is_away(peer))
		return ibgw_peer_is_wanted(peer) ? IBGW_PEER_STATE_WAITING :
						   IBGW_PEER_STATE_STANDBY;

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

/**
 * ibgw_peer_guid() - Derive the GUID of the virtual CA for an address
 * @part: the partition
 * @address: the IP address
 *
 * The same on every gateway of a domain, and after every restart.
 *
 * Context: Any.
 * Return: the GUID, whether or not there is such a peer.
 */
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

/**
 * ibgw_peer_source() - Find where a peer's packets enter the subnet
 * @peer: the peer
 * @path: receives the peer's LID and P_Key
 *
 * Context: RCU or the fabric's lock.
 * Return: its virtual CA, or the gateway port while another gateway has that. NULL if it is on no
 * subnet.
 */
struct ibgw_vca *ibgw_peer_source(struct ibgw_peer *peer, struct ibgw_ib_path *path)
{
	u32 remote;

	if (likely(ibgw_vca_active(&peer->vca))) {
		path->slid = READ_ONCE(peer->vca.node.lid);
		path->pkey = READ_ONCE(peer->vca.pkey);
		return &peer->vca;
	}
	remote = READ_ONCE(peer->ownership.remote_address);
	path->slid = upper_16_bits(remote);
	path->pkey = lower_16_bits(remote);
	return path->slid ? &peer->part->gw->port : NULL;
}

/* The same, and fills in the rest of @path. */
struct ibgw_vca *ibgw_peer_path(struct ibgw_peer *peer, u16 dlid, u8 sl, struct ibgw_ib_path *path)
{
	ibgw_vca_path(&peer->vca, dlid, sl, path);
	return ibgw_peer_source(peer, path);
}

/* If an InfiniBand host has a learned peer's address, the peer must answer to stay. Under RCU. */
void ibgw_peer_mark_stale(struct ibgw_partition *part, const struct in6_addr *address)
{
	struct ibgw_peer *peer = ibgw_peer_find(part, address);
	const struct ibgw_prefix *prefix = peer ? READ_ONCE(peer->prefix) : NULL;

	if (!prefix || !ibgw_address_is_hosts(part, address))
		return;
	WRITE_ONCE(peer->heard, jiffies - prefix->age * HZ - 1);
	/* Pairs with the test_and_clear_bit() in ibgw_learn_age(). */
	smp_mb__before_atomic();
	set_bit(IBGW_DUE_PEER_AGEING, &part->gw->due);
}
