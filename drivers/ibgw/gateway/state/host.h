/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The InfiniBand hosts that a gateway has learned. An RC packet names its sender only by LID, so
 * this is what gives it an IP address. A connection may idle for ever, so silence removes no host:
 * only the SA's answer does.
 */
#ifndef IBGW_GATEWAY_STATE_HOST_H
#define IBGW_GATEWAY_STATE_HOST_H

#include <linux/xarray.h>

#include "gateway/lib/hash.h"
#include "partition.h"

struct ibgw_gateway;

#define IBGW_MAX_HOSTS 16384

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

	/* The lock of gw->hosts.by_lid guards changes to the rest. */
	struct hlist_node hash;
	u32 key;
	struct list_head stale;		/* in gw->hosts.stale, or empty */
	struct list_head absence;	/* in gw->hosts.absent, or empty */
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

/* The lock of `by_lid` guards changes, with bottom halves off. Packets read it under RCU. */
struct ibgw_host_table {
	struct ibgw_hash by_mac;	/* the fabric's lock keeps it from being resized */
	struct xarray by_lid;
	unsigned int count;		/* of those that are present */
	struct ibgw_quota quota;
	struct list_head stale;		/* to ask the SA about */
	struct list_head absent;	/* in the order in which they left */
};

void ibgw_host_mac(const struct in6_addr *gid, u16 pkey, u8 *mac);
const struct ibgw_host *ibgw_host_by_mac(struct ibgw_gateway *gw, const u8 *mac);
const struct ibgw_host *ibgw_host_by_gid(struct ibgw_partition *part, const struct in6_addr *gid);
enum ibgw_drop ibgw_host_set_path(struct ibgw_partition *part, const struct ibgw_host_path *path);
void ibgw_host_set_absent(struct ibgw_partition *part, const struct in6_addr *gid);
void ibgw_host_set_qpn(struct ibgw_gateway *gw, const u8 *mac, u32 ipoib_qpn);
void ibgw_host_gain_address(struct ibgw_gateway *gw, const u8 *mac, const struct in6_addr *address,
			    bool preferred);
void ibgw_host_lose_address(struct ibgw_gateway *gw, const u8 *mac, const struct in6_addr *address);
bool ibgw_host_needs_address(struct ibgw_gateway *gw, const u8 *mac,
			     const struct in6_addr *address);
void ibgw_hosts_mark_stale(struct ibgw_gateway *gw);
void ibgw_hosts_age(struct ibgw_gateway *gw);
bool ibgw_hosts_take_stale(struct ibgw_gateway *gw, struct in6_addr *gid, u16 *pkey);
int ibgw_hosts_init(struct ibgw_gateway *gw);
void ibgw_hosts_remove(struct ibgw_partition *part);
const struct ibgw_host *ibgw_host_by_lid(struct ibgw_partition *part, u16 lid);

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

/* The address of its packets, outside a connection that has its own. NULL if unknown. */
static inline const struct in6_addr *ibgw_host_source(const struct ibgw_host *host,
						      enum ibgw_family family, bool datagram)
{
	const struct in6_addr *source = datagram ? &host->latest[family] : &host->usual[family];

	return ipv6_addr_any(source) ? NULL : source;
}

/* Programs that exchange addresses themselves use a routable GID as an IPv6 address. */
static inline bool ibgw_host_is_named_by_gid(const struct ibgw_host *host,
					     const struct in6_addr *address)
{
	return unlikely(ipv6_addr_equal(address, &host->gid)) &&
	       !ibgw_ip_is_link_local(address);
}

#endif /* IBGW_GATEWAY_STATE_HOST_H */
