/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RoCE peers, each of which the subnet sees as a channel adapter. */
#ifndef IBGW_GATEWAY_STATE_PEER_H
#define IBGW_GATEWAY_STATE_PEER_H

#include <linux/refcount.h>
#include <linux/xarray.h>
#include <uapi/linux/ibgw.h>

#include "gateway/lib/hash.h"
#include "partition.h"
#include "switch/fabric.h"

struct ibgw_gateway;
struct ibgw_prefix;

#define IBGW_MAX_PEERS		16000
#define IBGW_MAX_SHARES		16
/* A peer's times are read in seconds, and every port that it talks to would write them. */
#define IBGW_USE_PRECISION	(HZ / 4)

/* Marks in gw->peers.all, so that the work for a packet need not look at every peer. */
#define IBGW_PEER_TO_ANNOUNCE	XA_MARK_1
#define IBGW_PEER_TO_ASK_ABOUT	XA_MARK_2

/* What an added peer, or all that are learned in a prefix, are given. */
struct ibgw_peer_settings {
	u8 mtu;			/* zero to follow the route */
	u8 share;		/* zero if it is always this gateway's */
	bool forced;		/* whoever else seems to have the address */
};

/* For a peer in a share, which has its virtual CA at one gateway at a time. See share.h. */
struct ibgw_ownership {
	bool reachable;
	bool asking;
	unsigned long not_before;	/* for the next question to the SA */
	unsigned long discovery_deadline;	/* see ibgw_share_watch_discovery() */
	/* Any CPU that hears another gateway's advertisement writes these. */
	bool contested;
	u32 remote_address;		/* the LID and the P_Key that it has there */
	unsigned long remote_heard;
};

struct ibgw_peer {
	struct hlist_node hash;
	u32 key;
	struct in6_addr address;
	struct ibgw_partition *part;
	bool mtu_given;
	u8 share;
	u8 reported;			/* its state in the last event */
	u32 index;			/* in gw->peers.all */
	struct ibgw_prefix *prefix;	/* in which it was learned; NULL if it was added */
	struct list_head idle;		/* in its prefix's list, or empty */
	/* Any CPU that hears from it writes these. */
	atomic64_t mac;
	unsigned long heard;
	u8 probes;			/* unanswered since */
	unsigned long used;		/* for RDMA */
	unsigned long last_cnp;		/* when it last sent a CNP, or zero */
	struct ibgw_ownership ownership;
	struct ibgw_vca vca;
	refcount_t refs;		/* the table's, and one for each cached flow */
	struct rcu_head rcu;
};

/* The fabric's lock guards changes. Packets read it under RCU. */
struct ibgw_peer_table {
	struct ibgw_hash by_guid;
	struct xarray all;
	unsigned int count;
	unsigned int ipv6_count;
	struct ibgw_quota quota;
	int routes_seen[IBGW_FAMILIES];	/* Linux's generations, when the MTUs were last read */
	u8 route_looks_due;
	u8 ticks_unseen;		/* since the worker last looked at them all */
	unsigned long last_probed;	/* an index in `all` */
	unsigned long next_ageing;	/* no learned peer becomes idle before this */
	unsigned int in_share[IBGW_MAX_SHARES + 1];	/* the first counts those in none */
};

struct ibgw_peer *ibgw_peer_find(struct ibgw_partition *part, const struct in6_addr *address);
struct ibgw_peer *ibgw_peer_by_guid(struct ibgw_gateway *gw, u64 guid);
int ibgw_peers_init(struct ibgw_gateway *gw);
void ibgw_peer_link(struct ibgw_peer *peer);
void ibgw_peer_unlink(struct ibgw_peer *peer);
void ibgw_peer_put(struct ibgw_peer *peer);
bool ibgw_peer_is_wanted(const struct ibgw_peer *peer);
enum ibgw_peer_state ibgw_peer_state(const struct ibgw_peer *peer);
u64 ibgw_peer_guid(const struct ibgw_partition *part, const struct in6_addr *address);
struct ibgw_vca *ibgw_peer_source(struct ibgw_peer *peer, struct ibgw_ib_path *path);
struct ibgw_vca *ibgw_peer_path(struct ibgw_peer *peer, u16 dlid, u8 sl, struct ibgw_ib_path *path);
void ibgw_peer_mark_stale(struct ibgw_partition *part, const struct in6_addr *address);

static inline struct ibgw_peer *ibgw_peer_of(struct ibgw_vca *vca)
{
	return container_of(vca, struct ibgw_peer, vca);
}

static inline enum ib_mtu ibgw_peer_mtu(const struct ibgw_peer *peer)
{
	return READ_ONCE(peer->vca.port.mtu_cap);
}

/* @mac is NULL, or where it was heard from beyond a bridge. */
static inline void ibgw_peer_heard(struct ibgw_peer *peer, const u8 *mac)
{
	WRITE_ONCE(peer->heard, jiffies);
	WRITE_ONCE(peer->probes, 0);
	if (mac)
		atomic64_set(&peer->mac, ether_addr_to_u64(mac));
}

/* For RDMA, from @mac. */
static inline void ibgw_peer_used(struct ibgw_peer *peer, const u8 *mac)
{
	ibgw_peer_heard(peer, ibgw_partition_is_bridged(peer->part) ? mac : NULL);
	WRITE_ONCE(peer->used, jiffies);
}

/* For RDMA toward it. UD and UC get no answer, and do not show that it is still there. */
static __always_inline void ibgw_peer_sent_to(struct ibgw_peer *peer)
{
	if (unlikely(jiffies - READ_ONCE(peer->used) > IBGW_USE_PRECISION))
		WRITE_ONCE(peer->used, jiffies);
}

/* Where its packets go from the netdev. Beyond a bridge, to everybody until it has been heard. */
static inline void ibgw_peer_mac(const struct ibgw_peer *peer, u8 *mac)
{
	if (ibgw_partition_is_bridged(peer->part))
		u64_to_ether_addr(atomic64_read(&peer->mac) ?: U64_MAX, mac);
	else
		ether_addr_copy(mac, ibgw_partition_dev(peer->part)->dev_addr);
}

static inline bool ibgw_peers_any_shared(const struct ibgw_peer_table *peers)
{
	return peers->in_share[0] < peers->count;
}

/* Its virtual CA is at another gateway, or at none. */
static inline bool ibgw_peer_is_away(const struct ibgw_peer *peer)
{
	return peer->share && !ibgw_vca_attached(&peer->vca);
}

#endif /* IBGW_GATEWAY_STATE_PEER_H */
