/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The InfiniBand hosts that a gateway has learned. An RC packet names its sender only by LID, so
 * this is what gives it an IP address. Entries never age, since a connection may idle for ever.
 */
#ifndef IBGW_GATEWAY_HOST_H
#define IBGW_GATEWAY_HOST_H

#include "gateway.h"

#define IBGW_MAX_HOSTS		4096
#define IBGW_HOST_ADDRESSES	8
#define IBGW_MAX_LOOKUPS	256

/* Never changed once it is in the tables: a changed copy takes its place. */
struct ibgw_host {
	struct hlist_node hash;
	u8 mac[ETH_ALEN];	/* stands for it on Ethernet */
	u16 pkey;		/* its partition, without the membership bit */
	u16 lid;
	u8 sl;
	u8 mtu;			/* enum ib_mtu, of the path to it */
	u32 ipoib_qpn;
	bool confirmed;		/* by the SA, and not only by a packet's source LID */
	u8 address_count;
	struct in6_addr gid;
	/* The source of its connections, unless they are in gw->connections. It never changes. */
	struct in6_addr usual[IBGW_FAMILIES];
	struct in6_addr latest[IBGW_FAMILIES];	/* the source of its datagrams */
	struct in6_addr addresses[IBGW_HOST_ADDRESSES];		/* oldest first */
	struct rcu_head rcu;
};

struct ibgw_host_path {
	struct in6_addr gid;
	u16 lid;
	u8 sl;
	u8 mtu;
	bool confirmed;
};

void ibgw_hosts_init(struct ibgw_gateway *gw);
void ibgw_hosts_remove(struct ibgw_partition *part);
void ibgw_host_mac(const struct in6_addr *gid, u16 pkey, u8 *mac);

/* Under RCU. */
const struct ibgw_host *ibgw_host_by_mac(struct ibgw_gateway *gw, const u8 *mac);
const struct ibgw_host *ibgw_host_by_gid(struct ibgw_partition *part, const struct in6_addr *gid);

/* With bottom halves off. */
enum ibgw_drop ibgw_host_set_path(struct ibgw_partition *part, const struct ibgw_host_path *path);
void ibgw_host_note_address(struct ibgw_partition *part, const struct in6_addr *gid, u32 ipoib_qpn,
			    const struct in6_addr *address);

/* A peer's RDMA went to @ip at @host. */
static inline void ibgw_address_used(struct ibgw_partition *part, const struct ibgw_host *host,
				     const struct in6_addr *ip)
{
	ibgw_host_note_address(part, &host->gid, 0, ip);
}

/* resolve.c */
enum ibgw_drop ibgw_resolve(struct ibgw_partition *part, const struct in6_addr *gid,
			    const struct ibgw_lrh *lrh);
void ibgw_resolve_work(struct ibgw_gateway *gw);
void ibgw_hosts_doubt(struct ibgw_gateway *gw);

/* sweep.c */
void ibgw_sweep_for(struct ibgw_partition *part, const struct in6_addr *destination);
void ibgw_sweep_soon(struct ibgw_partition *part);
void ibgw_sweep_allow(struct ibgw_partition *part);
void ibgw_sweep_tick(struct ibgw_partition *part);

/* Linux routes a packet whatever its source MAC address, so an unknown sender's can pass too. */
static inline const u8 *ibgw_host_mac_or_unknown(const struct ibgw_host *host)
{
	static const u8 unknown[ETH_ALEN] __aligned(2) = { 0x02 };

	return host ? host->mac : unknown;
}

/* The default partition comes first, which keeps the tree shallow. */
static inline unsigned long ibgw_host_index(u16 pkey, u16 lid)
{
	return (unsigned long)(~pkey & ~IBGW_PKEY_FULL & U16_MAX) << 16 | lid;
}

static inline const struct ibgw_host *ibgw_host_by_lid(struct ibgw_partition *part, u16 lid)
{
	return xa_load(&part->gw->hosts, ibgw_host_index(part->pkey, lid));
}

#endif /* IBGW_GATEWAY_HOST_H */
