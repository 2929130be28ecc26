// SPDX-License-Identifier: GPL-2.0-or-later
#include "prefix.h"

#include "gateway.h"
#include "gateway/lib/ip.h"
#include "gateway/lib/quota.h"
#include "peer.h"

/* NULL if the slot is free, or another partition's. */
struct ibgw_prefix *ibgw_prefix_at(struct ibgw_partition *part, int slot)
{
	struct ibgw_prefix *prefix = rcu_dereference_check(part->gw->prefixes[slot],
							   lockdep_is_held(&part->gw->fabric.lock));

	return prefix && prefix->part == part ? prefix : NULL;
}

bool ibgw_prefix_contains(const struct ibgw_prefix *prefix, const struct in6_addr *address)
{
	return ibgw_ip_family(&prefix->address) == ibgw_ip_family(address) &&
	       ipv6_prefix_equal(&prefix->address, address, prefix->len);
}

/**
 * ibgw_prefix_of() - Find the prefix that contains an address
 * @part: the partition
 * @address: the IP address
 *
 * Context: RCU or the fabric's lock.
 * Return: the prefix, or NULL.
 */
struct ibgw_prefix *ibgw_prefix_of(struct ibgw_partition *part, const struct in6_addr *address)
{
	struct ibgw_prefix *prefix;
	int slot;

	for (slot = 0; slot < IBGW_MAX_PREFIXES; slot++) {
		prefix = ibgw_prefix_at(part, slot);
		if (prefix && ibgw_prefix_contains(prefix, address))
			return prefix;
	}
	return NULL;
}

/* A bit for the slot of each partition that has one. */
static unsigned long ibgw_prefixes_partitions(struct ibgw_gateway *gw)
{
	const struct ibgw_prefix *prefix;
	unsigned long partitions = 0;
	int slot;

	rcu_read_lock();
	for (slot = 0; slot < IBGW_MAX_PREFIXES; slot++) {
		prefix = rcu_dereference(gw->prefixes[slot]);
		if (prefix)
			partitions |= BIT(prefix->part->slot);
	}
	rcu_read_unlock();
	return partitions;
}

/* Whether any of the partition's prefixes is in a share. */
bool ibgw_prefixes_shared(struct ibgw_partition *part)
{
	int slot;

	lockdep_assert_held(&part->gw->fabric.lock);
	for (slot = 0; slot < IBGW_MAX_PREFIXES; slot++)
		if (ibgw_prefix_at(part, slot) && ibgw_prefix_at(part, slot)->settings.share)
			return true;
	return false;
}

/* The fabric has no ports beyond the limit, so other partitions' reserves are kept within it. */
bool ibgw_prefix_has_room(const struct ibgw_prefix *prefix)
{
	const unsigned int reserve = ibgw_quota_reserve(IBGW_MAX_PEERS);
	struct ibgw_gateway *gw = prefix->part->gw;
	const struct ibgw_quota *quota = &gw->peers.quota;
	unsigned long learners = ibgw_prefixes_partitions(gw);
	unsigned int slot, taken = READ_ONCE(quota->total);

	if (READ_ONCE(quota->used[prefix->part->slot]) >= reserve)
		for_each_set_bit(slot, &learners, IBGW_MAX_PARTITIONS)
			taken += reserve - min(READ_ONCE(quota->used[slot]), reserve);
	return READ_ONCE(prefix->peers) < prefix->limit && taken < IBGW_MAX_PEERS;
}
