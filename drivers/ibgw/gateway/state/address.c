// SPDX-License-Identifier: GPL-2.0-or-later
#include "address.h"

#include "gateway.h"
#include "gateway/lib/ip.h"
#include "gateway/lib/table.h"
#include "host.h"
#include "partition.h"

#define AGE		(300 * HZ)
#define PROBES		3
/* Enough to ask about a full table within its age, and no burst that a VL would notice. */
#define PROBES_PER_S	256
/* Of one host. Any more are corrected by their own packets, or at their age. */
#define DOUBTED_AT_ONCE	128

static u32 key_of(const struct ibgw_partition *part, const struct in6_addr *ip)
{
	return ibgw_table_address_key(&part->gw->addresses.table, ip, part->slot);
}

static u32 alias_of(const struct ibgw_gateway *gw, const struct ibgw_host *host)
{
	return ibgw_table_key(&gw->addresses.table, ether_addr_to_u64(host->mac), 0, 0);
}

static struct ibgw_address *find(struct ibgw_partition *part, const struct in6_addr *ip)
{
	struct ibgw_address *address;

	ibgw_table_for_each_possible(&part->gw->addresses.table, address, key_of(part, ip))
		if (address->entry.slot == part->slot && ipv6_addr_equal(&address->ip, ip))
			return address;
	return NULL;
}

const struct ibgw_address *ibgw_address_find(struct ibgw_partition *part, const struct in6_addr *ip)
{
	return find(part, ip);
}

/* Zero unless @host has said that it has @ip. */
u32 ibgw_address_qpn(struct ibgw_partition *part, const struct ibgw_host *host,
		     const struct in6_addr *ip)
{
	const struct ibgw_address *address = find(part, ip);

	return ibgw_address_is_at(address, host) ? READ_ONCE(address->ipoib_qpn) : 0;
}

/* Another gateway looks like a host too, but the addresses that it speaks for are on Ethernet. */
bool ibgw_address_is_hosts(struct ibgw_partition *part, const struct in6_addr *ip)
{
	const struct ibgw_address *address = find(part, ip);
	const struct ibgw_host *host = address ? ibgw_host_by_mac(part->gw, address->owner) : NULL;
	u32 qpn = address ? READ_ONCE(address->ipoib_qpn) : 0;

	return host && ibgw_host_is_present(host) && !READ_ONCE(address->silent) && qpn &&
	       qpn != IBGW_IPOIB_QPN && !ibgw_gateway_is_port_guid(ibgw_host_guid(host));
}

static void remove(struct ibgw_gateway *gw, struct ibgw_address *address)
{
	lockdep_assert_held(&gw->addresses.table.lock);
	ibgw_host_lose_address(gw, address->owner, &address->ip);
	list_del(&address->doubt);
	ibgw_table_del(&gw->addresses.table, &address->entry);
}

/* In place of @former, if any, which needs no room. */
static enum ibgw_drop add(struct ibgw_partition *part, const struct ibgw_host *host,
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
	INIT_LIST_HEAD(&address->doubt);
	ibgw_table_insert(&gw->addresses.table, &address->entry, part->slot, key_of(part, ip));
	ibgw_table_alias(&gw->addresses.table, &address->entry, alias_of(gw, host));
	if (former) {
		ibgw_count(gw->stats, IBGW_ADDRESSES_MOVED);
		remove(gw, former);
	}
	*added = address;
	return IBGW_PASS;
}

static void restart_age(struct ibgw_gateway *gw, struct ibgw_address *address, bool silent)
{
	WRITE_ONCE(address->heard, jiffies);
	WRITE_ONCE(address->silent, silent);
	address->qpn_doubted = false;
	address->probes = 0;
	list_del_init(&address->doubt);
	ibgw_table_put_last(&gw->addresses.table, &address->entry);
}

static void doubt(struct ibgw_gateway *gw, struct ibgw_address *address)
{
	if (list_empty(&address->doubt))
		list_add_tail(&address->doubt, &gw->addresses.stale);
}

/* An address has left @qpn. If its interface was made anew, the others have done so too. */
static void doubt_qpn(struct ibgw_gateway *gw, const struct ibgw_host *host, u32 qpn)
{
	unsigned int budget = DOUBTED_AT_ONCE;
	struct ibgw_address *address;

	ibgw_table_for_each_alias(&gw->addresses.table, address, alias_of(gw, host)) {
		if (!budget--)
			break;
		if (ibgw_address_is_at(address, host) && address->ipoib_qpn == qpn) {
			address->qpn_doubted = true;
			doubt(gw, address);
		}
	}
}

/* Whether the host's datagrams would come from an address that it no longer answers for. */
static bool latest_is_silent(struct ibgw_partition *part, const struct ibgw_host *host,
			     const struct in6_addr *ip)
{
	const struct ibgw_address *latest = find(part, &host->latest[ibgw_ip_family(ip)]);

	return latest && latest->silent && !ibgw_ip_is_link_local(ip);
}

/* @host has said, in ARP or neighbour discovery, that it has @ip. */
enum ibgw_drop ibgw_address_heard(struct ibgw_partition *part, const struct ibgw_host *host,
				  const struct in6_addr *ip, u32 ipoib_qpn, bool router)
{
	struct ibgw_gateway *gw = part->gw;
	enum ibgw_drop drop = IBGW_PASS;
	struct ibgw_address *address;

	spin_lock(&gw->addresses.table.lock);
	address = find(part, ip);
	if (!ibgw_address_is_at(address, host))
		drop = add(part, host, ip, address, &address);
	else if (address->ipoib_qpn && address->ipoib_qpn != ipoib_qpn)
		doubt_qpn(gw, host, address->ipoib_qpn);
	if (!drop) {
		WRITE_ONCE(address->ipoib_qpn, ipoib_qpn);
		WRITE_ONCE(address->router, router);
		restart_age(gw, address, false);
		ibgw_host_gain_address(gw, host->mac, ip, latest_is_silent(part, host, ip));
	}
	spin_unlock(&gw->addresses.table.lock);
	return drop;
}

/*
 * Only the sender says that @host has @ip. So this takes no address from another host, and a new
 * one stays only if the host then answers for it. No interface answers for a GID.
 */
void ibgw_address_used(struct ibgw_partition *part, const struct ibgw_host *host,
		       const struct in6_addr *ip)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_address *address;

	if (!ibgw_ip_is_remote(ip))
		return;
	spin_lock(&gw->addresses.table.lock);
	address = find(part, ip);
	if (!address && ibgw_partition_may_solicit(part) && !add(part, host, ip, NULL, &address) &&
	    !ipv6_addr_equal(ip, &host->gid))
		doubt(gw, address);
	if (ibgw_address_is_at(address, host))
		ibgw_host_gain_address(gw, host->mac, ip, true);
	spin_unlock(&gw->addresses.table.lock);
}

/* Something suggests that @ip is no longer its owner's, who keeps it by answering. */
void ibgw_address_mark_stale(struct ibgw_partition *part, const struct in6_addr *ip)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_address *address = find(part, ip);

	if (!address || READ_ONCE(address->silent))
		return;
	spin_lock(&gw->addresses.table.lock);
	address = find(part, ip);
	if (address)
		doubt(gw, address);
	spin_unlock(&gw->addresses.table.lock);
}

/* Up to @most of the host's addresses, the newest first. */
unsigned int ibgw_addresses_of(struct ibgw_gateway *gw, const struct ibgw_host *host,
			       struct in6_addr *newest, unsigned int most)
{
	const struct ibgw_address *address;
	unsigned int count = 0;

	spin_lock_bh(&gw->addresses.table.lock);
	ibgw_table_for_each_alias(&gw->addresses.table, address, alias_of(gw, host)) {
		if (count == most)
			break;
		if (ibgw_address_is_at(address, host) && !address->silent)
			newest[count++] = address->ip;
	}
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
		if (list_empty(&address->doubt)) {
			list_add_tail(&address->doubt, due);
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

	*probe = (struct ibgw_address_probe) {};
	spin_lock(&gw->addresses.table.lock);
	address = list_first_entry_or_null(due, struct ibgw_address, doubt);
	if (address && address->probes < PROBES) {
		list_move_tail(&address->doubt, &gw->addresses.stale);
		probe->part = &gw->partitions[address->entry.slot];
		probe->ip = address->ip;
		if (++address->probes < PROBES && address->ipoib_qpn && !address->qpn_doubted)
			probe->owner = ibgw_host_by_mac(gw, address->owner);
	} else if (address && ibgw_host_needs_address(gw, address->owner, &address->ip)) {
		restart_age(gw, address, true);
	} else if (address) {
		remove(gw, address);
	}
	spin_unlock(&gw->addresses.table.lock);
	return address;
}

void ibgw_addresses_remove(struct ibgw_partition *part)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_entry *entry;

	do {
		spin_lock_bh(&gw->addresses.table.lock);
		entry = ibgw_table_first(&gw->addresses.table, part->slot);
		if (entry)
			remove(gw, container_of(entry, struct ibgw_address, entry));
		spin_unlock_bh(&gw->addresses.table.lock);
		cond_resched();
	} while (entry);
}

int ibgw_addresses_init(struct ibgw_gateway *gw)
{
	INIT_LIST_HEAD(&gw->addresses.stale);
	return ibgw_table_init(&gw->addresses.table, IBGW_MAX_ADDRESSES);
}
