// SPDX-License-Identifier: GPL-2.0-or-later
#include "host.h"

#include <linux/etherdevice.h>
#include <linux/siphash.h>
#include <linux/slab.h>

#include "address.h"
#include "gateway.h"
#include "gateway/cache/flow_cache.h"
#include "gateway/lib/ip.h"
#include "gateway/lib/quota.h"
#include "switch/forward.h"

#define MAC_MULTICAST		0x01
#define MAC_LOCAL		0x02
#define LEAST_BUCKETS		512

/* The switch's table and the subnet manager's events show most changes much sooner. */
#define REFRESH_INTERVAL	(300UL * HZ)
#define RETRY_INTERVAL		(5 * HZ)
/* Idle connections outlive a link that is down, and need their host's address when it is back. */
#define ABSENCE_LIMIT		(600 * HZ)

/* From the port's GUID, with a fixed key, so that every gateway gives a host the same address. */
void ibgw_host_mac(const struct in6_addr *gid, u16 pkey, u8 *mac)
{
	static const siphash_key_t public_key;

	u64_to_ether_addr(siphash_2u64(get_unaligned_be64(&gid->s6_addr32[2]),
				       pkey & ~IBGW_PKEY_FULL, &public_key), mac);
	mac[0] = (mac[0] & ~MAC_MULTICAST) | MAC_LOCAL;
}

static u32 ibgw_host_hash(const struct ibgw_gateway *gw, const u8 *mac)
{
	return ibgw_gateway_hash(gw, get_unaligned_be48(mac));
}

static struct ibgw_host *ibgw_host_find(struct ibgw_gateway *gw, const u8 *mac)
{
	struct ibgw_host *host;

	lockdep_assert(rcu_read_lock_any_held() || lockdep_is_held(&gw->hosts.by_lid.xa_lock));
	ibgw_hash_for_each_possible(&gw->hosts.by_mac, host, hash, ibgw_host_hash(gw, mac))
		if (ether_addr_equal_unaligned(host->mac, mac))
			return host;
	return NULL;
}

/**
 * ibgw_host_by_mac() - Look up a host by the MAC address that stands for it
 * @gw: the gateway
 * @mac: the address
 *
 * Context: RCU.
 * Return: the host, or NULL if it is unknown or has no LID.
 */
const struct ibgw_host *ibgw_host_by_mac(struct ibgw_gateway *gw, const u8 *mac)
{
	const struct ibgw_host *host = ibgw_host_find(gw, mac);

	lockdep_assert(rcu_read_lock_any_held());
	return host && likely(host->lid) ? host : NULL;
}

static struct ibgw_host *ibgw_host_find_gid(struct ibgw_partition *part, const struct in6_addr *gid)
{
	struct ibgw_host *host;
	u8 mac[ETH_ALEN];

	ibgw_host_mac(gid, part->pkey, mac);
	host = ibgw_host_find(part->gw, mac);
	return host && host->pkey == part->pkey && ipv6_addr_equal(&host->gid, gid) ? host : NULL;
}

/**
 * ibgw_host_by_gid() - Look up a host by its GID
 * @part: the partition
 * @gid: the host's GID
 *
 * Context: RCU.
 * Return: the host, or NULL if it is unknown or has no LID.
 */
const struct ibgw_host *ibgw_host_by_gid(struct ibgw_partition *part, const struct in6_addr *gid)
{
	const struct ibgw_host *host = ibgw_host_find_gid(part, gid);

	lockdep_assert(rcu_read_lock_any_held());
	return host && host->lid ? host : NULL;
}

static unsigned long ibgw_host_lid_index(const struct ibgw_host *host)
{
	return ibgw_host_index(host->pkey, host->lid);
}

static void ibgw_host_revalidate_source(struct ibgw_flow_cache *cache, const struct ibgw_host *host,
					const struct ibgw_host *successor, enum ibgw_family family,
					bool datagram)
{
	const struct in6_addr *old = ibgw_host_source(host, family, datagram);
	const struct in6_addr *new = ibgw_host_source(successor, family, datagram);
	u32 tag;

	if (!old || (new && ipv6_addr_equal(old, new)))
		return;
	tag = ibgw_flow_cache_source_tag(cache, host->slot, host->lid, old, datagram);
	ibgw_flow_cache_revalidate_source(cache, tag);
}

/* Only the SA changes a host's path, but any packet may change its addresses. */
static void ibgw_host_revalidate_flows(struct ibgw_gateway *gw, const struct ibgw_host *host,
				       const struct ibgw_host *successor)
{
	enum ibgw_family family;

	if (!successor || memcmp(host, successor, offsetof(struct ibgw_host, usual))) {
		ibgw_flow_cache_revalidate_host(&gw->flow_cache, host->lid);
		return;
	}
	for (family = 0; family < IBGW_FAMILIES; family++) {
		ibgw_host_revalidate_source(&gw->flow_cache, host, successor, family, false);
		ibgw_host_revalidate_source(&gw->flow_cache, host, successor, family, true);
	}
}

/* @successor is the copy that has taken its place, or NULL. */
static void ibgw_host_retire(struct ibgw_gateway *gw, struct ibgw_host *host,
			     const struct ibgw_host *successor)
{
	/* Unless another has its place already. */
	if (host->lid)
		__xa_cmpxchg(&gw->hosts.by_lid, ibgw_host_lid_index(host), host, NULL, GFP_ATOMIC);
	WRITE_ONCE(gw->hosts.count, gw->hosts.count - ibgw_host_is_present(host));
	ibgw_host_revalidate_flows(gw, host, successor);
	kfree_rcu(host, rcu);
}

static void ibgw_host_del(struct ibgw_gateway *gw, struct ibgw_host *host)
{
	lockdep_assert_held(&gw->hosts.by_lid.xa_lock);
	hlist_del_rcu(&host->hash);
	list_del(&host->stale);
	list_del(&host->absence);
	ibgw_quota_uncharge(&gw->hosts.quota, host->slot);
	ibgw_host_retire(gw, host, NULL);
}

static void ibgw_host_replace_link(struct list_head *old, struct list_head *new)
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
static struct ibgw_host *ibgw_host_replace(struct ibgw_gateway *gw, struct ibgw_host *old,
					   const struct ibgw_host *wanted)
{
	struct ibgw_host *host;

	lockdep_assert_held(&gw->hosts.by_lid.xa_lock);
	if (old && !memcmp(old, wanted, offsetof(struct ibgw_host, hash)))
		return old;
	host = kmemdup(wanted, sizeof(*host), GFP_ATOMIC | __GFP_NOWARN);
	if (!host)
		return NULL;
	if (host->lid && xa_is_err(__xa_store(&gw->hosts.by_lid, ibgw_host_lid_index(host), host,
					      GFP_ATOMIC | __GFP_NOWARN))) {
		kfree(host);
		return NULL;
	}

	ibgw_host_replace_link(old ? &old->stale : NULL, &host->stale);
	ibgw_host_replace_link(old ? &old->absence : NULL, &host->absence);
	WRITE_ONCE(gw->hosts.count, gw->hosts.count + ibgw_host_is_present(host));
	if (old) {
		hlist_replace_rcu(&old->hash, &host->hash);
		ibgw_host_retire(gw, old, host);
	} else {
		host->key = ibgw_host_hash(gw, host->mac);
		ibgw_hash_add(&gw->hosts.by_mac, &host->hash);
		ibgw_quota_charge(&gw->hosts.quota, host->slot);
	}
	return host;
}

/* A host whose LID has gone to another keeps its addresses, as it may only have a new LID. */
static bool ibgw_host_clear_lid(struct ibgw_gateway *gw, struct ibgw_host *old)
{
	struct ibgw_host *host, wanted = *old;

	wanted.lid = 0;
	host = ibgw_host_replace(gw, old, &wanted);
	if (!host)
		return false;
	list_move(&host->stale, &gw->hosts.stale);
	set_bit(IBGW_DUE_RESOLVE, &gw->due);
	return true;
}

/* Only hosts that have left the subnet are evicted, beginning with the first that did. */
static bool ibgw_host_make_room(struct ibgw_partition *part)
{
	struct ibgw_gateway *gw = part->gw;

	while (!ibgw_quota_has_room(&gw->hosts.quota, part->slot, IBGW_MAX_HOSTS)) {
		if (list_empty(&gw->hosts.absent))
			return false;
		ibgw_host_del(gw, list_first_entry(&gw->hosts.absent, struct ibgw_host, absence));
	}
	return true;
}

static enum ibgw_drop ibgw_host_set_path_locked(struct ibgw_partition *part,
						const struct ibgw_host_path *path)
{
	struct ibgw_host *old, *host, wanted = { .pkey = part->pkey, .slot = part->slot };
	struct ibgw_gateway *gw = part->gw;

	ibgw_host_mac(&path->gid, part->pkey, wanted.mac);
	old = ibgw_host_find(gw, wanted.mac);
	/* The prefix may change; another host with the same MAC address is refused. */
	if (old && (old->pkey != part->pkey ||
		    ibgw_host_guid(old) != get_unaligned_be64(&path->gid.s6_addr32[2])))
		return IBGW_DROP_HOST_TABLE_FULL;
	host = xa_load(&gw->hosts.by_lid, ibgw_host_index(part->pkey, path->lid));
	if (host && host != old && !ibgw_host_clear_lid(gw, host))
		return IBGW_DROP_NO_MEMORY;
	if (old)
		wanted = *old;
	else if (!ibgw_host_make_room(part))
		return IBGW_DROP_HOST_TABLE_FULL;

	wanted.gid = path->gid;
	wanted.lid = path->lid;
	wanted.sl = path->sl;
	wanted.mtu = path->mtu;
	wanted.confirmed = path->confirmed;
	wanted.absent = false;
	host = ibgw_host_replace(gw, old, &wanted);
	if (!host)
		return IBGW_DROP_NO_MEMORY;
	list_del_init(&host->absence);
	host->due = jiffies + (path->confirmed ? REFRESH_INTERVAL : RETRY_INTERVAL);
	host->port = ibgw_fabric_port_toward(&gw->fabric, host->lid);
	return IBGW_PASS;
}

/**
 * ibgw_host_set_path() - Add a host, or change its path
 * @part: the partition
 * @path: what the SA, or a packet, has shown
 *
 * Another host that had the LID loses it, and becomes stale.
 *
 * Context: Bottom halves off.
 * Return: %IBGW_PASS, or why not.
 */
enum ibgw_drop ibgw_host_set_path(struct ibgw_partition *part, const struct ibgw_host_path *path)
{
	enum ibgw_drop drop;

	lockdep_assert_in_softirq();
	xa_lock(&part->gw->hosts.by_lid);
	drop = ibgw_host_set_path_locked(part, path);
	xa_unlock(&part->gw->hosts.by_lid);
	return drop;
}

static struct ibgw_host *ibgw_host_mark_absent(struct ibgw_gateway *gw, struct ibgw_host *old)
{
	struct ibgw_host *host, wanted = *old;

	wanted.confirmed = false;
	wanted.absent = true;
	wanted.absent_since = jiffies;
	host = ibgw_host_replace(gw, old, &wanted);
	if (host)
		list_add_tail(&host->absence, &gw->hosts.absent);
	return host;
}

/**
 * ibgw_host_set_absent() - Record that the SA has no path to a host
 * @part: the partition
 * @gid: the host's GID
 *
 * Its packets still cross, should it return. The SA is asked again, at doubling intervals.
 *
 * Context: Bottom halves off.
 */
void ibgw_host_set_absent(struct ibgw_partition *part, const struct in6_addr *gid)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_host *host;

	lockdep_assert_in_softirq();
	xa_lock(&gw->hosts.by_lid);
	host = ibgw_host_find_gid(part, gid);
	if (host && !host->absent)
		host = ibgw_host_mark_absent(gw, host);
	if (host && time_after(jiffies, host->absent_since + ABSENCE_LIMIT))
		ibgw_host_del(gw, host);
	else if (host)
		host->due = jiffies + min(jiffies - host->absent_since, REFRESH_INTERVAL);
	xa_unlock(&gw->hosts.by_lid);
}

/* No cached flow depends on it, so it changes in place. */
void ibgw_host_set_qpn(struct ibgw_gateway *gw, const u8 *mac, u32 ipoib_qpn)
{
	struct ibgw_host *host;

	lockdep_assert_in_softirq();
	xa_lock(&gw->hosts.by_lid);
	host = ibgw_host_find(gw, mac);
	if (host)
		WRITE_ONCE(host->ipoib_qpn, ipoib_qpn);
	xa_unlock(&gw->hosts.by_lid);
}

static bool ibgw_host_source_is_unroutable(const struct in6_addr *address)
{
	return ipv6_addr_any(address) || ibgw_ip_is_link_local(address);
}

/* Connections from a usual address have no record, so it must be the usual one if it returns. */
static bool ibgw_host_may_become_usual(const struct ibgw_host *host, const struct in6_addr *address)
{
	enum ibgw_family family = ibgw_ip_family(address);
	const struct in6_addr *lost = &host->lost[family];
	unsigned long since = host->lost_since[family];

	return ipv6_addr_any(&host->usual[family]) && !ibgw_ip_is_link_local(address) &&
	       (ipv6_addr_any(lost) || ipv6_addr_equal(lost, address) ||
		!time_in_range(jiffies, since, since + ABSENCE_LIMIT));
}

/*
 * For address.c. @preferred makes it the source of datagrams. So does having none but a link-local
 * one, which IPv6 often speaks from first and no router passes on.
 */
void ibgw_host_gain_address(struct ibgw_gateway *gw, const u8 *mac, const struct in6_addr *address,
			    bool preferred)
{
	enum ibgw_family family = ibgw_ip_family(address);
	struct ibgw_host *old, wanted;

	lockdep_assert_in_softirq();
	xa_lock(&gw->hosts.by_lid);
	old = ibgw_host_find(gw, mac);
	if (old) {
		wanted = *old;
		if (ibgw_host_may_become_usual(old, address))
			wanted.usual[family] = *address;
		if (preferred || ibgw_host_source_is_unroutable(&wanted.latest[family]))
			wanted.latest[family] = *address;
		ibgw_host_replace(gw, old, &wanted);
	}
	xa_unlock(&gw->hosts.by_lid);
}

/* For address.c. */
void ibgw_host_lose_address(struct ibgw_gateway *gw, const u8 *mac, const struct in6_addr *address)
{
	enum ibgw_family family = ibgw_ip_family(address);
	struct ibgw_host *old, wanted;
	struct in6_addr *usual = &wanted.usual[family], *latest = &wanted.latest[family];

	lockdep_assert_in_softirq();
	xa_lock(&gw->hosts.by_lid);
	old = ibgw_host_find(gw, mac);
	if (old) {
		wanted = *old;
		if (ipv6_addr_equal(latest, address))
			*latest = ipv6_addr_equal(usual, address) ? in6addr_any : *usual;
		if (ipv6_addr_equal(usual, address)) {
			*usual = in6addr_any;
			wanted.lost[family] = *address;
			wanted.lost_since[family] = jiffies;
		}
		ibgw_host_replace(gw, old, &wanted);
	}
	xa_unlock(&gw->hosts.by_lid);
}

/* Whether connections that the gateway has no record of may depend on @address. Under RCU. */
bool ibgw_host_needs_address(struct ibgw_gateway *gw, const u8 *mac, const struct in6_addr *address)
{
	const struct ibgw_host *host = ibgw_host_find(gw, mac);

	return host && ipv6_addr_equal(&host->usual[ibgw_ip_family(address)], address);
}

/* A chain at a time, so that no packet waits for the whole table. @visit may delete its host. */
static void ibgw_hosts_walk(struct ibgw_gateway *gw,
			    void (*visit)(struct ibgw_gateway *gw, struct ibgw_host *host, u8 arg),
			    u8 arg)
{
	struct hlist_head *chain;
	struct hlist_node *next;
	struct ibgw_host *host;
	unsigned int i;

	lockdep_assert_held(&gw->fabric.lock);
	for (i = 0; (chain = ibgw_hash_chain_at(&gw->hosts.by_mac, i)); i++) {
		if (hlist_empty(chain))
			continue;
		xa_lock_bh(&gw->hosts.by_lid);
		hlist_for_each_entry_safe(host, next, chain, hash)
			visit(gw, host, arg);
		xa_unlock_bh(&gw->hosts.by_lid);
		cond_resched();
	}
}

static void ibgw_host_check_stale(struct ibgw_gateway *gw, struct ibgw_host *host, u8 anyway)
{
	u8 port = host->lid ? ibgw_fabric_port_toward(&gw->fabric, host->lid) : 0;

	if (list_empty(&host->stale) &&
	    (anyway || port != host->port || time_after_eq(jiffies, host->due)))
		list_add_tail(&host->stale, &gw->hosts.stale);
	host->port = port;
}

/* Stale hosts wait in turn for the worker to ask the SA about them. */
void ibgw_hosts_mark_stale(struct ibgw_gateway *gw)
{
	ibgw_hosts_walk(gw, ibgw_host_check_stale, true);
}

/* Once a second. The subnet manager reroutes a LID when its port moves, leaves or returns. */
void ibgw_hosts_age(struct ibgw_gateway *gw)
{
	ibgw_hosts_walk(gw, ibgw_host_check_stale, false);
	ibgw_hash_resize(&gw->hosts.by_mac, READ_ONCE(gw->hosts.quota.total),
			 &gw->hosts.by_lid.xa_lock);
}

/* For the worker. Gives the GID and the P_Key of the next stale host, if there is one. */
bool ibgw_hosts_take_stale(struct ibgw_gateway *gw, struct in6_addr *gid, u16 *pkey)
{
	struct ibgw_host *host;

	xa_lock_bh(&gw->hosts.by_lid);
	host = list_first_entry_or_null(&gw->hosts.stale, struct ibgw_host, stale);
	if (host) {
		list_del_init(&host->stale);
		host->due = jiffies + RETRY_INTERVAL;
		*gid = host->gid;
		*pkey = host->pkey;
	}
	xa_unlock_bh(&gw->hosts.by_lid);
	return host;
}

/* Here, since lockdep gives all xarrays that one file initialises the same class. */
int ibgw_hosts_init(struct ibgw_gateway *gw)
{
	xa_init_flags(&gw->hosts.by_lid, XA_FLAGS_LOCK_BH);
	INIT_LIST_HEAD(&gw->hosts.stale);
	INIT_LIST_HEAD(&gw->hosts.absent);
	return ibgw_hash_init(&gw->hosts.by_mac, LEAST_BUCKETS,
			      IBGW_KEY_OFFSET(struct ibgw_host, hash, key));
}

static void ibgw_host_del_in_slot(struct ibgw_gateway *gw, struct ibgw_host *host, u8 slot)
{
	if (host->slot == slot)
		ibgw_host_del(gw, host);
}

/* With their addresses. It takes the fabric's lock. */
void ibgw_hosts_remove(struct ibgw_partition *part)
{
	ibgw_addresses_remove(part);
	mutex_lock(&part->gw->fabric.lock);
	ibgw_hosts_walk(part->gw, ibgw_host_del_in_slot, part->slot);
	mutex_unlock(&part->gw->fabric.lock);
}

/* Under RCU. NULL if no host has it. */
const struct ibgw_host *ibgw_host_by_lid(struct ibgw_partition *part, u16 lid)
{
	return xa_load(&part->gw->hosts.by_lid, ibgw_host_index(part->pkey, lid));
}
