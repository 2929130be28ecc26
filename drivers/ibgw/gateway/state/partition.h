/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A partition of the subnet, joined to a VLAN of the netdev. Addresses, peers, hosts and groups
 * mean something only within one. Each has a slot in its gateway, so a pointer to it never dangles;
 * a slot is reused only after a grace period, and after all that was in it has gone.
 */
#ifndef IBGW_GATEWAY_STATE_PARTITION_H
#define IBGW_GATEWAY_STATE_PARTITION_H

#include "gateway/lib/ip.h"
#include "gateway/lib/quota.h"
#include "mgmt/sa_client.h"

struct ibgw_gateway;

#define IBGW_DEFAULT_PARTITION	(IBGW_PKEY_DEFAULT & ~IBGW_PKEY_FULL)
#define IBGW_IPOIB_HEADER_LEN	4

/* IPoIB's broadcast group, whose parameters all groups share. Good while `joined`. */
struct ibgw_broadcast {
	struct ibgw_member_record record;
	struct in6_addr mgid;
	u32 qkey;
	u16 mlid;
	u16 mtu;		/* for IP packets */
	bool joined;
	bool join_due;
	bool joining;
	u8 refusals;
	unsigned long last_answer;
};

/* How far the partition's ARP scan has come. See ipoib/arp_scan.h. */
struct ibgw_arp_scan {
	unsigned long not_before;
	unsigned int range;
	u32 offset;
	u32 sent;
	bool running;
	bool due;		/* any CPU may set it */
};

/* So many in each second. The kernel's ratelimit also refuses whenever two CPUs ask at once. */
struct ibgw_rate_limit {
	unsigned long since;
	atomic_t spent;
};

/* The fabric's lock guards changes, apart from those of `dev`, which RTNL guards. */
struct ibgw_partition {
	struct ibgw_gateway *gw;
	struct net_device __rcu *dev;	/* Linux's interface for it: the VLAN's, or the gateway's */
	u16 pkey;			/* without the membership bit */
	u16 vlan;			/* zero for untagged frames */
	u16 membership;			/* the gateway port's key, or zero */
	u8 slot;			/* its index in the gateway */
	bool standby;			/* another gateway routes its multicast; see standby.h */
	unsigned int shared_peers;
	struct ibgw_broadcast broadcast;
	struct ibgw_arp_scan arp_scan;
	unsigned long next_query;
	struct ibgw_rate_limit learning;
	struct ibgw_rate_limit solicitations;
};

struct ibgw_partition *ibgw_partition_from(struct ibgw_gateway *gw, unsigned int slot);
struct ibgw_partition *ibgw_partition_next(struct ibgw_gateway *gw, unsigned int *slot);
struct ibgw_partition *ibgw_partition_by_vlan(struct ibgw_gateway *gw, u16 vlan);
struct ibgw_partition *ibgw_partition_by_pkey(struct ibgw_gateway *gw, u16 pkey);
void ibgw_partition_path(const struct ibgw_partition *part, u16 dlid, u8 sl,
			 struct ibgw_ib_path *path);
bool ibgw_partition_may_solicit(struct ibgw_partition *part);
bool ibgw_partition_may_learn(struct ibgw_partition *part);
void ibgw_partitions_follow_keys(struct ibgw_gateway *gw);

/* Under RCU, RTNL or the fabric's lock. @part is NULL after the last. */
#define ibgw_for_each_partition(gw, part) \
	for (unsigned int __slot = 0; ((part) = ibgw_partition_next(gw, &__slot));)

/* Under RCU. */
static inline struct net_device *ibgw_partition_dev(const struct ibgw_partition *part)
{
	return rcu_dereference(part->dev);
}

static inline bool ibgw_partition_is_bridged(const struct ibgw_partition *part)
{
	return netif_is_bridge_port(ibgw_partition_dev(part));
}

static inline bool ibgw_broadcast_joined(const struct ibgw_partition *part)
{
	/* Pairs with ibgw_broadcast_join_done(): the group's parameters are written. */
	return smp_load_acquire(&part->broadcast.joined);
}

#endif /* IBGW_GATEWAY_STATE_PARTITION_H */
