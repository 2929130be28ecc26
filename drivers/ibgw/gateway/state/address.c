// SPDX-License-Identifier: GPL-2.0-or-later
#include "address.h"

#include <linux/slab.h>

#include "gateway.h"
#include "gateway/lib/ip.h"
#include "gateway/lib/table.h"
#include "host.h"
#include "partition.h"

#define AGE		(300 * HZ)
#define PROBES		3
/* Enough to ask about a full table within its age, and no burst that would fill a VL. */
#define PROBES_PER_S	256
/* Of one host. Any more are corrected by their own packets, or at their age. */
#define STALE_AT_ONCE	128

static u32 ibgw_address_key(const struct ibgw_partition *part, const struct in6_addr *ip)
{
	return ibgw_table_address_key(&part->gw->addresses.table, ip, part->slot);
}

static u32 ibgw_address_alias(const struct ibgw_gateway *gw, const struct ibgw_host *host)
{
	return ibgw_table_key(&gw->addresses.table, ether_addr_to_u64(host->mac), 0, 0);
}

static struct ibgw_address *ibgw_address_lookup(struct ibgw_partition *part,
						const struct in6_addr *ip)
{
	struct ibgw_address *address;

	ibgw_table_for_each_possible(&part->gw->addresses.table, address,
				     ibgw_address_key(part, ip))
		if (address->entry.slot == part->slot && ipv6_addr_equal(&address->ip, ip))
			return address;
	return NULL;
}

/**
 * ibgw_address_find() - Look up an InfiniBand host's address
 * @part: the partition
 * @ip: the IP address
 *
 * Context: RCU.
 * Return: the entry, or NULL.
 */
const struct ibgw_address *ibgw_address_find(struct ibgw_partition *part, const struct in6_addr *ip)
{
	return ibgw_address_lookup(part, ip);
}

/**
 * ibgw_address_qpn() - Find the IPoIB QPN of an address
 * @part: the partition
 * @host: the host
 * @ip: the IP address
 *
 * Context: RCU.
 * Return: zero unless @host has said that it has @ip.
 */
u32 ibgw_address_qpn(struct ibgw_partition *part, const struct ibgw_host *host,
		     const struct in6_addr *ip)
{
	const struct ibgw_address *address = ibgw_address_lookup(part, ip);

	return ibgw_address_is_at(address, host) ? READ_ONCE(address->ipoib_qpn) : 0;
}

/**
 * ibgw_address_is_hosts() - Test whether an InfiniBand host answers for an address
 * @part: the partition
 * @ip: the IP address
 *
 * Another gateway looks like a host too, but the addresses that it proxies are on Ethernet.
 *
 * Context: RCU.
 * Return: true if its owner is present, and is no gateway.
 */
bool ibgw_address_is_hosts(struct ibgw_partition *part, const struct in6_addr *ip)
{
	const struct ibgw_address *address = ibgw_address_lookup(part, ip);
	const struct ibgw_host *host = address ? ibgw_host_by_mac(part->gw, address->owner) : NULL;
	u32 qpn = address ? READ_ONCE(address->ipoib_qpn) : 0;

	return host && ibgw_host_is_present(host) && !READ_ONCE(address->silent) && qpn &&
	       qpn != IBGW_IPOIB_QPN && !ibgw_gateway_is_port_guid(ibgw_host_guid(host));
}

static void ibgw_address_del(struct ibgw_gateway *gw, struct ibgw_address *address)
{
	lockdep_assert_held(&gw->addresses.table.lock);
	ibgw_host_lose_address(gw, address->owner, &address->ip);
	list_del(&address->stale);
	ibgw_table_del(&gw->addresses.table, &address->entry);
}

/* In place of @former, if any, which needs no room. */
static enum ibgw_drop ibgw_address_add(struct ibgw_partition *part, const struct ibgw_host *host,
				       const struct in6_addr *ip, struct ibgw_address *former,
				       struct ibgw_address **added)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_address *address;

	if (!former && !ibgw_table_has_room(&gw->addresses.table, part->slot))
		return IBGW_DROP_ADDRESS_TABLE_FULL;
	address = kzalloc(sizeof(*address), GFP_ATOMIC | __GFP_NOWARN);
	if (!address)
		return IBGW_DROP_NO_MEMORY;
	address->ip = *ip;
	ether_addr_copy(address->owner, host->mac);
	address->heard = jiffies;
	INIT_LIST_HEAD(&address->stale);
	ibgw_table_insert(&gw->addresses.table, &address->entry, part->slot,
			  ibgw_address_key(part, ip));
	ibgw_table_alias(&gw->addresses.table, &address->entry, ibgw_address_alias(gw, host));
	if (former) {
		ibgw_count(gw->stats, IBGW_ADDRESSES_MOVED);
		ibgw_address_del(gw, former);
	}
	*added = address;
	return IBGW_PASS;
}

static void ibgw_address_restart_age(struct ibgw_gateway *gw, struct ibgw_address *address,
				     bool silent)
{
	WRITE_ONCE(address->heard, jiffies);
	WRITE_ONCE(address->silent, silent);
	address->qpn_stale = false;
	address->probes = 0;
	list_del_init(&address->stale);
	ibgw_table_put_last(&gw->addresses.table, &address->entry);
}

static void ibgw_address_set_stale(struct ibgw_gateway *gw, struct ibgw_address *address)
{
	if (list_empty(&address->stale))
		list_add_tail(&address->stale, &gw->addresses.stale);
}

/* An address has left @qpn. If its interface was made anew, the others have done so too. */
static void ibgw_address_set_qpn_stale(struct ibgw_gateway *gw, const struct ibgw_host *host,
				       u32 qpn)
{
	unsigned int budget = STALE_AT_ONCE;
	struct ibgw_address *address;

	ibgw_table_for_each_alias(&gw->addresses.table, address, ibgw_address_alias(gw, host)) {
		if (!budget--)
			return;
		if (ibgw_address_is_at(address, host) && address->ipoib_qpn == qpn) {
			address->qpn_stale = true;
			ibgw_address_set_stale(gw, address);
		}
	}
}

/* Whether the host's datagrams would come from an address that it no longer answers for. */
static bool ibgw_address_latest_is_silent(struct ibgw_partition *part, const struct ibgw_host *host,
					  const struct in6_addr *ip)
{
	const struct ibgw_address *latest = ibgw_address_lookup(part,
								&host->latest[ibgw_ip_family(ip)]);

	return latest && latest->silent && !ibgw_ip_is_link_local(ip);
}

/**
 * ibgw_address_heard() - Record that a host has given an address in ARP or neighbour discovery
 * @part: the partition
 * @host: the host
 * @ip: the IP address
 * @ipoib_qpn: of the interface that has @ip
 * @router: the flag of a neighbour advertisement
 *
 * It takes the address from any other host.
 *
 * Context: RCU, with bottom halves off.
 * Return: %IBGW_PASS, or why not.
 */
enum ibgw_drop ibgw_address_heard(struct ibgw_partition *part, const struct ibgw_host *host,
				  const struct in6_addr *ip, u32 ipoib_qpn, bool router)
{
	struct ibgw_gateway *gw = part->gw;
	enum ibgw_drop drop = IBGW_PASS;
	struct ibgw_address *address;

	lockdep_assert_in_softirq();
	spin_lock(&gw->addresses.table.lock);
	address = ibgw_address_lookup(part, ip);
	if (!ibgw_address_is_at(address, host))
		drop = ibgw_address_add(part, host, ip, address, &address);
	else if (address->ipoib_qpn && address->ipoib_qpn != ipoib_qpn)
		ibgw_address_set_qpn_stale(gw, host, address->ipoib_qpn);
	if (!drop) {
		WRITE_ONCE(address->ipoib_qpn, ipoib_qpn);
		WRITE_ONCE(address->router, router);
		ibgw_address_restart_age(gw, address, false);
		ibgw_host_gain_address(gw, host->mac, ip,
				       ibgw_address_latest_is_silent(part, host, ip));
	}
	spin_unlock(&gw->addresses.table.lock);
	return drop;
}

/**
 * ibgw_address_used() - Record that a peer's RDMA went to an address at a host
 * @part: the partition
 * @host: the host
 * @ip: the IP address
 *
 * Only the sender says that @host has @ip. So this takes no address from another host, and a new
 * one stays only if the host then answers for it. No interface answers for a GID.
 *
 * Context: RCU, with bottom halves off.
 */
void ibgw_address_used(struct ibgw_partition *part, const struct ibgw_host *host,
		       const struct in6_addr *ip)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_address *address;

	lockdep_assert_in_softirq();
	if (!ibgw_ip_is_remote(ip))
		return;
	spin_lock(&gw->addresses.table.lock);
	address = ibgw_address_lookup(part, ip);
	if (!address && ibgw_partition_may_solicit(part) &&
	    !ibgw_address_add(part, host, ip, NULL, &address) && !ipv6_addr_equal(ip, &host->gid))
		ibgw_address_set_stale(gw, address);
	if (ibgw_address_is_at(address, host))
		ibgw_host_gain_address(gw, host->mac, ip, true);
	spin_unlock(&gw->addresses.table.lock);
}

/**
 * ibgw_address_mark_stale() - Have an address probed soon
 * @part: the partition
 * @ip: the IP address
 *
 * Something suggests that @ip is no longer its owner's, who keeps it by answering.
 *
 * Context: RCU, with bottom halves off.
 */
void ibgw_address_mark_stale(struct ibgw_partition *part, const struct in6_addr *ip)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_address *address = ibgw_address_lookup(part, ip);

	lockdep_assert_in_softirq();
	if (!address || READ_ONCE(address->silent))
		return;
	spin_lock(&gw->addresses.table.lock);
	address = ibgw_address_lookup(part, ip);
	if (address)
		ibgw_address_set_stale(gw, address);
	spin_unlock(&gw->addresses.table.lock);
}

/**
 * ibgw_addresses_of() - List a host's addresses
 * @gw: the gateway
 * @host: the host
 * @newest: receives them, the newest first
 * @most: the size of @newest
 *
 * Context: Takes the table's lock.
 * Return: how many were written.
 */
unsigned int ibgw_addresses_of(struct ibgw_gateway *gw, const struct ibgw_host *host,
			       struct in6_addr *newest, unsigned int most)
{
	const struct ibgw_address *address;
	unsigned int count = 0;

	spin_lock_bh(&gw->addresses.table.lock);
	ibgw_table_for_each_alias(&gw->addresses.table, address, ibgw_address_alias(gw, host)) {
		if (count == most)
			goto unlock;
		if (ibgw_address_is_at(address, host) && !address->silent)
			newest[count++] = address->ip;
	}
unlock:
	spin_unlock_bh(&gw->addresses.table.lock);
	return count;
}

/* Moves the addresses that are to be looked at in this second to @due. */
void ibgw_addresses_collect(struct ibgw_gateway *gw, struct list_head *due)
{
	unsigned int budget = PROBES_PER_S;
	struct ibgw_address *address;

	spin_lock_bh(&gw->addresses.table.lock);
	for (; budget && !list_empty(&gw->addresses.stale); budget--)
		list_move_tail(gw->addresses.stale.next, due);
	list_for_each_entry(address, &gw->addresses.table.order, entry.order) {
		if (!budget || time_before(jiffies, address->heard + AGE))
			break;
		if (list_empty(&address->stale)) {
			list_add_tail(&address->stale, due);
			budget--;
		}
	}
	spin_unlock_bh(&gw->addresses.table.lock);
}

/*
 * Takes the first of @due, and either fills in @probe or gives up on the address. Returns false if
 * there is none. Only the last probe goes to everybody, since a machine with two ports may answer
 * for the address from either.
 */
bool ibgw_address_next_probe(struct ibgw_gateway *gw, struct list_head *due,
			     struct ibgw_address_probe *probe)
{
	struct ibgw_address *address;

	lockdep_assert_in_softirq();
	*probe = (struct ibgw_address_probe) {};
	spin_lock(&gw->addresses.table.lock);
	address = list_first_entry_or_null(due, struct ibgw_address, stale);
	if (address && address->probes < PROBES) {
		list_move_tail(&address->stale, &gw->addresses.stale);
		probe->part = &gw->partitions[address->entry.slot];
		probe->ip = address->ip;
		if (++address->probes < PROBES && address->ipoib_qpn && !address->qpn_stale)
			probe->owner = ibgw_host_by_mac(gw, address->owner);
	} else if (address && ibgw_host_needs_address(gw, address->owner, &address->ip)) {
		ibgw_address_restart_age(gw, address, true);
	} else if (address) {
		ibgw_address_del(gw, address);
	}
	spin_unlock(&gw->addresses.table.lock);
	return address;
}

/* It may sleep. */
void ibgw_addresses_remove(struct ibgw_partition *part)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_entry *entry;

	do {
		spin_lock_bh(&gw->addresses.table.lock);
		entry = ibgw_table_first(&gw->addresses.table, part->slot);
		if (entry)
			ibgw_address_del(gw, container_of(entry, struct ibgw_address, entry));
		spin_unlock_bh(&gw->addresses.table.lock);
		cond_resched();
	} while (entry);
}

int ibgw_addresses_init(struct ibgw_gateway *gw)
{
	INIT_LIST_HEAD(&gw->addresses.stale);
	return ibgw_table_init(&gw->addresses.table, IBGW_MAX_ADDRESSES);
}
