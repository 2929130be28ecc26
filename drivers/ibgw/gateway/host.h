/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The InfiniBand hosts that a gateway has learned. An RC packet names its sender only by LID, so
 * this is what gives it an IP address. A connection may idle for ever, so silence removes no host:
 * only the SA's word does.
 */
#ifndef IBGW_GATEWAY_HOST_H
#define IBGW_GATEWAY_HOST_H

#include "gateway.h"

#define IBGW_MAX_HOSTS		4096
#define IBGW_MAX_LOOKUPS	256

/* One port, in one partition. */
struct ibgw_host {
	/* These never change once it is in the tables: a changed copy takes its place. */
	u8 mac[ETH_ALEN];	/* stands for it on Ethernet */
	u16 pkey;		/* its partition, without the membership bit */
	u16 lid;		/* zero after another host took it; packets then do not find it */
	u8 sl;
	u8 mtu;			/* enum ib_mtu, of the path to it */
	u8 slot;		/* its partition's */
	bool confirmed;		/* by the SA, and not only by a packet's source LID */
	bool absent;		/* the SA has no path to it; it may yet return */
	struct in6_addr gid;
	/* The source of its connections, unless they are in gw->connections. */
	struct in6_addr usual[IBGW_FAMILIES];
	struct in6_addr latest[IBGW_FAMILIES];	/* the source of its datagrams */

	/* The lock of gw->hosts guards changes to the rest. */
	struct hlist_node hash;
	struct list_head doubt;		/* in gw->doubted_hosts, or empty */
	struct list_head absence;	/* in gw->absent_hosts, or empty */
	unsigned long absent_since;
	/* A usual address that another host took, for which `usual` stays vacant for a while. */
	struct in6_addr lost[IBGW_FAMILIES];
	unsigned long lost_since[IBGW_FAMILIES];
	unsigned long due;		/* when the SA is next asked about it */
	u32 ipoib_qpn;			/* for destinations that are not among its addresses */
	u8 port;			/* the root switch's toward its LID, at the last look */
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
/* With their addresses. It may sleep. */
void ibgw_hosts_remove(struct ibgw_partition *part);
void ibgw_host_mac(const struct in6_addr *gid, u16 pkey, u8 *mac);

/* Under RCU. */
const struct ibgw_host *ibgw_host_by_mac(struct ibgw_gateway *gw, const u8 *mac);
const struct ibgw_host *ibgw_host_by_gid(struct ibgw_partition *part, const struct in6_addr *gid);

/* With bottom halves off. */
enum ibgw_drop ibgw_host_set_path(struct ibgw_partition *part, const struct ibgw_host_path *path);
void ibgw_host_set_absent(struct ibgw_partition *part, const struct in6_addr *gid);
void ibgw_host_set_qpn(struct ibgw_gateway *gw, const u8 *mac, u32 ipoib_qpn);
/* For address.c. @preferred makes it the source of datagrams. */
void ibgw_host_gain_address(struct ibgw_gateway *gw, const u8 *mac, const struct in6_addr *address,
			    bool preferred);
void ibgw_host_lose_address(struct ibgw_gateway *gw, const u8 *mac, const struct in6_addr *address);
bool ibgw_host_needs_address(struct ibgw_gateway *gw, const u8 *mac,
			     const struct in6_addr *address);

/* The worker's. Hosts in doubt wait in turn for the SA to be asked about them. */
void ibgw_hosts_doubt(struct ibgw_gateway *gw);
void ibgw_hosts_age(struct ibgw_gateway *gw);
bool ibgw_hosts_take_doubted(struct ibgw_gateway *gw, struct in6_addr *gid, u16 *pkey);

/* address.c, under RCU and with bottom halves off. A peer's RDMA went to @ip at that host. */
void ibgw_address_used(struct ibgw_partition *part, const struct ibgw_host *host,
		       const struct in6_addr *ip);

/* resolve.c */
enum ibgw_drop ibgw_resolve(struct ibgw_partition *part, const struct in6_addr *gid,
			    const struct ibgw_lrh *lrh);
void ibgw_resolve_work(struct ibgw_gateway *gw, bool tick);

/* sweep.c */
void ibgw_sweep_for(struct ibgw_partition *part, const struct in6_addr *destination);
void ibgw_sweep_soon(struct ibgw_partition *part);
void ibgw_sweep_allow(struct ibgw_partition *part);
void ibgw_sweep_tick(struct ibgw_partition *part);

/* Whether it is listed and counted. */
static inline bool ibgw_host_is_present(const struct ibgw_host *host)
{
	return host->lid && !host->absent;
}

static inline u64 ibgw_host_guid(const struct ibgw_host *host)
{
	return get_unaligned_be64(&host->gid.s6_addr32[2]);
}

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
