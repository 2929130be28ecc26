// SPDX-License-Identifier: GPL-2.0-or-later
#include "host.h"

#include <linux/etherdevice.h>
#include <linux/siphash.h>

#include "address.h"
#include "gateway.h"
#include "gateway/cache/flow_cache.h"
#include "gateway/lib/ip.h"
#include "gateway/lib/quota.h"
#include "switch/forward.h"

#define MAC_MULTICAST		0x01
#define MAC_LOCAL		0x02

/* The switch's table and the subnet manager's events show most changes much sooner. */
#define REFRESH_INTERVAL	(300UL * HZ)
#define RETRY_INTERVAL		(5 * HZ)
/* Idle connections outlive a pulled cable, and need their host's address when it is back. */
#define ABSENCE_LIMIT		(600 * HZ)

/* From the port's GUID, with a fixed key, so that every gateway gives a host the same address. */
void ibgw_host_mac(const struct in6_addr *gid, u16 pkey, u8 *mac)
{
	static const siphash_key_t public_key;

	u64_to_ether_addr(siphash_2u64(get_unaligned_be64(&gid->s6_addr32[2]),
				       pkey & ~IBGW_PKEY_FULL, &public_key), mac);
	mac[0] = (mac[0] & ~MAC_MULTICAST) | MAC_LOCAL;
}

static u32 mac_hash(const struct ibgw_gateway *gw, const u8 *mac)
{
	return ibgw_gateway_hash(gw, get_unaligned_be48(mac));
}

static struct ibgw_host *find(struct ibgw_gateway *gw, const u8 *mac)
{
	struct ibgw_host *host;

	hash_for_each_possible_rcu(gw->hosts.by_mac, host, hash, mac_hash(gw, mac),
				   lockdep_is_held(&gw->hosts.by_lid.xa_lock))
		if (ether_addr_equal_unaligned(host->mac, mac))
			return host;
	return NULL;
}

const struct ibgw_host *ibgw_host_by_mac(struct ibgw_gateway *gw, const u8 *mac)
{
	const struct ibgw_host *host = find(gw, mac);

	return host && likely(host->lid) ? host : NULL;
}

static struct ibgw_host *find_gid(struct ibgw_partition *part, const struct in6_addr *gid)
{
	struct ibgw_host *host;
	u8 mac[ETH_ALEN];

	ibgw_host_mac(gid, part->pkey, mac);
	host = find(part->gw, mac);
	return host && host->pkey == part->pkey && ipv6_addr_equal(&host->gid, gid) ? host : NULL;
}

const struct ibgw_host *ibgw_host_by_gid(struct ibgw_partition *part, const struct in6_addr *gid)
{
	const struct ibgw_host *host = find_gid(part, gid);

	return host && host->lid ? host : NULL;
}

static unsigned long index_of(const struct ibgw_host *host)
{
	return ibgw_host_index(host->pkey, host->lid);
}

/* Each connection to another of its addresses changes `latest`, which only datagrams depend on. */
static void ibgw_host_revalidate_flows(struct ibgw_gateway *gw, const struct ibgw_host *host,
				       const struct ibgw_host *successor)
{
	if (successor && !memcmp(host, successor, offsetof(struct ibgw_host, latest)))
		ibgw_flow_cache_revalidate_datagrams(&gw->flow_cache, host->lid);
	else
		ibgw_flow_cache_revalidate_lid(&gw->flow_cache, host->lid);
}

/* @successor is the copy that has taken its place, or NULL. */
static void retire(struct ibgw_gateway *gw, struct ibgw_host *host,
		   const struct ibgw_host *successor)
{
	/* Unless another has its place already. */
	if (host->lid)
		__xa_cmpxchg(&gw->hosts.by_lid, index_of(host), host, NULL, GFP_ATOMIC);
	WRITE_ONCE(gw->hosts.count, gw->hosts.count - ibgw_host_is_present(host));
	ibgw_host_revalidate_flows(gw, host, successor);
	kfree_rcu(host, rcu);
}

static void remove(struct ibgw_gateway *gw, struct ibgw_host *host)
{
	lockdep_assert_held(&gw->hosts.by_lid.xa_lock);
	hash_del_rcu(&host->hash);
	list_del(&host->doubt);
	list_del(&host->absence);
	ibgw_quota_uncharge(&gw->hosts.quota, host->slot);
	retire(gw, host, NULL);
}

static void take_place(struct list_head *old, struct list_head *new)
{
	if (old && !list_empty(old))
		list_replace(old, new);
	else
		INIT_LIST_HEAD(new);
}

/*
 * Puts a copy of @wanted in place of @old, if any. No other host has its LID. Returns the host that
 * is now in the tables, or NULL if they are unchanged for want of memory.
 */
static struct ibgw_host *replace(struct ibgw_gateway *gw, struct ibgw_host *old,
				 const struct ibgw_host *wanted)
{
	struct ibgw_host *host;

	lockdep_assert_held(&gw->hosts.by_lid.xa_lock);
	if (old && !memcmp(old, wanted, offsetof(struct ibgw_host, hash)))
		return old;
	host = kmemdup(wanted, sizeof(*host), GFP_ATOMIC | __GFP_NOWARN);
	if (!host)
		return NULL;
	if (host->lid && xa_is_err(__xa_store(&gw->hosts.by_lid, index_of(host), host,
					      GFP_ATOMIC | __GFP_NOWARN))) {
		kfree(host);
		return NULL;
	}

	take_place(old ? &old->doubt : NULL, &host->doubt);
	take_place(old ? &old->absence : NULL, &host->absence);
	WRITE_ONCE(gw->hosts.count, gw->hosts.count + ibgw_host_is_present(host));
	if (old) {
		hlist_replace_rcu(&old->hash, &host->hash);
		retire(gw, old, host);
	} else {
		hash_add_rcu(gw->hosts.by_mac, &host->hash, mac_hash(gw, host->mac));
		ibgw_quota_charge(&gw->hosts.quota, host->slot);
	}
	return host;
}

/* A host whose LID has gone to another keeps its addresses, as it may only have a new LID. */
static bool displace(struct ibgw_gateway *gw, struct ibgw_host *old)
{
	struct ibgw_host *host, wanted = *old;

	wanted.lid = 0;
	host = replace(gw, old, &wanted);
	if (!host)
		return false;
	list_move(&host->doubt, &gw->hosts.stale);
	set_bit(IBGW_DUE_RESOLVE, &gw->due);
	return true;
}

/* Only hosts that have left the subnet give way, beginning with the first that did. */
static bool make_room(struct ibgw_partition *part)
{
	struct ibgw_gateway *gw = part->gw;

	while (!ibgw_quota_has_room(&gw->hosts.quota, part->slot, IBGW_MAX_HOSTS)) {
		if (list_empty(&gw->hosts.absent))
			return false;
		remove(gw, list_first_entry(&gw->hosts.absent, struct ibgw_host, absence));
	}
	return true;
}

static enum ibgw_drop set_path(struct ibgw_partition *part, const struct ibgw_host_path *path)
{
	struct ibgw_host *old, *host, wanted = { .pkey = part->pkey, .slot = part->slot };
	struct ibgw_gateway *gw = part->gw;

	ibgw_host_mac(&path->gid, part->pkey, wanted.mac);
	old = find(gw, wanted.mac);
	/* The prefix may change; another host with the same MAC address is refused. */
	if (old && (old->pkey != part->pkey ||
		    ibgw_host_guid(old) != get_unaligned_be64(&path->gid.s6_addr32[2])))
		return IBGW_DROP_HOST_TABLE_FULL;
	host = xa_load(&gw->hosts.by_lid, ibgw_host_index(part->pkey, path->lid));
	if (host && host != old && !displace(gw, host))
		return IBGW_DROP_NO_MEMORY;
	if (old)
		wanted = *old;
	else if (!make_room(part))
		return IBGW_DROP_HOST_TABLE_FULL;

	wanted.gid = path->gid;
	wanted.lid = path->lid;
	wanted.sl = path->sl;
	wanted.mtu = path->mtu;
	wanted.confirmed = path->confirmed;
	wanted.absent = false;
	host = replace(gw, old, &wanted);
	if (!host)
		return IBGW_DROP_NO_MEMORY;
	list_del_init(&host->absence);
	host->due = jiffies + (path->confirmed ? REFRESH_INTERVAL : RETRY_INTERVAL);
	host->port = ibgw_fabric_port_toward(&gw->fabric, host->lid);
	return IBGW_PASS;
}

enum ibgw_drop ibgw_host_set_path(struct ibgw_partition *part, const struct ibgw_host_path *path)
{
	enum ibgw_drop drop;

	xa_lock(&part->gw->hosts.by_lid);
	drop = set_path(part, path);
	xa_unlock(&part->gw->hosts.by_lid);
	return drop;
}

static struct ibgw_host *begin_absence(struct ibgw_gateway *gw, struct ibgw_host *old)
{
	struct ibgw_host *host, wanted = *old;

	wanted.confirmed = false;
	wanted.absent = true;
	wanted.absent_since = jiffies;
	host = replace(gw, old, &wanted);
	if (host)
		list_add_tail(&host->absence, &gw->hosts.absent);
	return host;
}

/* Its packets still cross, should it return. The SA is asked again, at doubling intervals. */
void ibgw_host_set_absent(struct ibgw_partition *part, const struct in6_addr *gid)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_host *host;

	xa_lock(&gw->hosts.by_lid);
	host = find_gid(part, gid);
	if (host && !host->absent)
		host = begin_absence(gw, host);
	if (host && time_after(jiffies, host->absent_since + ABSENCE_LIMIT))
		remove(gw, host);
	else if (host)
		host->due = jiffies + min(jiffies - host->absent_since, REFRESH_INTERVAL);
	xa_unlock(&gw->hosts.by_lid);
}

/* No cached flow depends on it, so it changes in place. */
void ibgw_host_set_qpn(struct ibgw_gateway *gw, const u8 *mac, u32 ipoib_qpn)
{
	struct ibgw_host *host;

	xa_lock(&gw->hosts.by_lid);
	host = find(gw, mac);
	if (host)
		WRITE_ONCE(host->ipoib_qpn, ipoib_qpn);
	xa_unlock(&gw->hosts.by_lid);
}

static bool unset_or_local(const struct in6_addr *address)
{
	return ipv6_addr_any(address) || ibgw_ip_is_link_local(address);
}

/* Connections from a usual address have no record, so it must be the usual one if it returns. */
static bool may_become_usual(const struct ibgw_host *host, const struct in6_addr *address)
{
	enum ibgw_family family = ibgw_ip_family(address);
	const struct in6_addr *lost = &host->lost[family];
	unsigned long since = host->lost_since[family];

	return ipv6_addr_any(&host->usual[family]) && !ibgw_ip_is_link_local(address) &&
	       (ipv6_addr_any(lost) || ipv6_addr_equal(lost, address) ||
		!time_in_range(jiffies, since, since + ABSENCE_LIMIT));
}

/* IPv6 often speaks first from its link-local address, which no router passes on. */
void ibgw_host_gain_address(struct ibgw_gateway *gw, const u8 *mac, const struct in6_addr *address,
			    bool preferred)
{
	enum ibgw_family family = ibgw_ip_family(address);
	struct ibgw_host *old, wanted;

	xa_lock(&gw->hosts.by_lid);
	old = find(gw, mac);
	if (old) {
		wanted = *old;
		if (may_become_usual(old, address))
			wanted.usual[family] = *address;
		if (preferred || unset_or_local(&wanted.latest[family]))
			wanted.latest[family] = *address;
		replace(gw, old, &wanted);
	}
	xa_unlock(&gw->hosts.by_lid);
}

void ibgw_host_lose_address(struct ibgw_gateway *gw, const u8 *mac, const struct in6_addr *address)
{
	enum ibgw_family family = ibgw_ip_family(address);
	struct ibgw_host *old, wanted;
	struct in6_addr *usual = &wanted.usual[family], *latest = &wanted.latest[family];

	xa_lock(&gw->hosts.by_lid);
	old = find(gw, mac);
	if (old) {
		wanted = *old;
		if (ipv6_addr_equal(latest, address))
			*latest = ipv6_addr_equal(usual, address) ? in6addr_any : *usual;
		if (ipv6_addr_equal(usual, address)) {
			*usual = in6addr_any;
			wanted.lost[family] = *address;
			wanted.lost_since[family] = jiffies;
		}
		replace(gw, old, &wanted);
	}
	xa_unlock(&gw->hosts.by_lid);
}

/* Whether connections that the gateway has no record of may depend on @address. Under RCU. */
bool ibgw_host_needs_address(struct ibgw_gateway *gw, const u8 *mac, const struct in6_addr *address)
{
	const struct ibgw_host *host = find(gw, mac);

	return host && ipv6_addr_equal(&host->usual[ibgw_ip_family(address)], address);
}

static void review(struct ibgw_gateway *gw, bool doubt_all)
{
	struct ibgw_host *host;
	unsigned int bucket;
	u8 port;

	xa_lock_bh(&gw->hosts.by_lid);
	hash_for_each(gw->hosts.by_mac, bucket, host, hash) {
		port = host->lid ? ibgw_fabric_port_toward(&gw->fabric, host->lid) : 0;
		if (list_empty(&host->doubt) &&
		    (doubt_all || port != host->port || time_after_eq(jiffies, host->due)))
			list_add_tail(&host->doubt, &gw->hosts.stale);
		host->port = port;
	}
	xa_unlock_bh(&gw->hosts.by_lid);
}

void ibgw_hosts_mark_stale(struct ibgw_gateway *gw)
{
	review(gw, true);
}

/* Once a second. The subnet manager reroutes a LID when its port moves, leaves or returns. */
void ibgw_hosts_age(struct ibgw_gateway *gw)
{
	review(gw, false);
}

bool ibgw_hosts_take_stale(struct ibgw_gateway *gw, struct in6_addr *gid, u16 *pkey)
{
	struct ibgw_host *host;

	xa_lock_bh(&gw->hosts.by_lid);
	host = list_first_entry_or_null(&gw->hosts.stale, struct ibgw_host, doubt);
	if (host) {
		list_del_init(&host->doubt);
		host->due = jiffies + RETRY_INTERVAL;
		*gid = host->gid;
		*pkey = host->pkey;
	}
	xa_unlock_bh(&gw->hosts.by_lid);
	return host;
}

/* Here, since lockdep gives all xarrays that one file initialises the same class. */
void ibgw_hosts_init(struct ibgw_gateway *gw)
{
	xa_init_flags(&gw->hosts.by_lid, XA_FLAGS_LOCK_BH);
	INIT_LIST_HEAD(&gw->hosts.stale);
	INIT_LIST_HEAD(&gw->hosts.absent);
}

void ibgw_hosts_remove(struct ibgw_partition *part)
{
	struct ibgw_gateway *gw = part->gw;
	struct hlist_node *next;
	struct ibgw_host *host;
	unsigned int bucket;

	ibgw_addresses_remove(part);
	xa_lock_bh(&gw->hosts.by_lid);
	hash_for_each_safe(gw->hosts.by_mac, bucket, next, host, hash)
		if (host->slot == part->slot)
			remove(gw, host);
	xa_unlock_bh(&gw->hosts.by_lid);
}

const struct ibgw_host *ibgw_host_by_lid(struct ibgw_partition *part, u16 lid)
{
	return xa_load(&part->gw->hosts.by_lid, ibgw_host_index(part->pkey, lid));
}
