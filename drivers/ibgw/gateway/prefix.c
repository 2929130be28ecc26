// SPDX-License-Identifier: GPL-2.0-or-later
/* The prefixes within which peers are learned. Those of one partition never overlap. */
#include "learn.h"

/* NULL if the slot is free, or another partition's. */
static struct ibgw_prefix *prefix_at(struct ibgw_partition *part, int slot)
{
	struct ibgw_prefix *prefix = rcu_dereference_check(part->gw->prefixes[slot],
							   lockdep_is_held(&part->gw->fabric.lock));

	return prefix && prefix->part == part ? prefix : NULL;
}

static bool contains(const struct ibgw_prefix *prefix, const struct in6_addr *address)
{
	return ibgw_family_of(&prefix->address) == ibgw_family_of(address) &&
	       ipv6_prefix_equal(&prefix->address, address, prefix->len);
}

struct ibgw_prefix *ibgw_prefix_of(struct ibgw_partition *part, const struct in6_addr *address)
{
	struct ibgw_prefix *prefix;
	int slot;

	for (slot = 0; slot < IBGW_MAX_PREFIXES; slot++) {
		prefix = prefix_at(part, slot);
		if (prefix && contains(prefix, address))
			return prefix;
	}
	return NULL;
}

unsigned long ibgw_prefixes_partitions(struct ibgw_gateway *gw)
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

bool ibgw_prefixes_shared(struct ibgw_partition *part)
{
	int slot;

	for (slot = 0; slot < IBGW_MAX_PREFIXES; slot++)
		if (prefix_at(part, slot) && prefix_at(part, slot)->settings.share)
			return true;
	return false;
}

static int find_slot(struct ibgw_gateway *gw, const struct ibgw_prefix *wanted,
		     struct netlink_ext_ack *extack)
{
	int slot, found = -ENOSPC;

	for (slot = IBGW_MAX_PREFIXES - 1; slot >= 0; slot--) {
		const struct ibgw_prefix *prefix = prefix_at(wanted->part, slot);

		if (!rcu_access_pointer(gw->prefixes[slot])) {
			found = slot;
		} else if (prefix && (contains(prefix, &wanted->address) ||
				      contains(wanted, &prefix->address))) {
			NL_SET_ERR_MSG(extack, "the prefix overlaps one that the gateway has");
			return -EEXIST;
		}
	}
	if (found < 0)
		NL_SET_ERR_MSG(extack,
			       "the gateway has its limit of "
			       __stringify(IBGW_MAX_PREFIXES) " prefixes");
	return found;
}

int ibgw_prefix_add(const struct ibgw_prefix *wanted, struct netlink_ext_ack *extack)
{
	struct ibgw_gateway *gw = wanted->part->gw;
	struct ibgw_prefix *prefix;
	struct in6_addr network;
	int slot;

	ipv6_addr_prefix(&network, &wanted->address, wanted->len);
	if (!ipv6_addr_equal(&network, &wanted->address)) {
		NL_SET_ERR_MSG(extack, "the address has bits set beyond the prefix's length");
		return -EINVAL;
	}
	if (ibgw_address_is_multicast(&network)) {
		NL_SET_ERR_MSG(extack, "a multicast prefix holds no peers");
		return -EINVAL;
	}
	prefix = kmemdup(wanted, sizeof(*prefix), GFP_KERNEL);
	if (!prefix)
		return -ENOMEM;
	INIT_LIST_HEAD(&prefix->idle);

	mutex_lock(&gw->fabric.lock);
	slot = find_slot(gw, wanted, extack);
	if (slot >= 0)
		rcu_assign_pointer(gw->prefixes[slot], prefix);
	else
		kfree(prefix);
	mutex_unlock(&gw->fabric.lock);
	return min(slot, 0);
}

static void destroy(struct ibgw_partition *part, int slot)
{
	struct ibgw_prefix *prefix = prefix_at(part, slot);
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_peer *peer;
	unsigned long index;

	RCU_INIT_POINTER(gw->prefixes[slot], NULL);
	xa_for_each(&gw->peers, index, peer)
		if (peer->prefix == prefix)
			ibgw_peer_destroy(gw, peer);
	kfree_rcu(prefix, rcu);
}

/* With the peers that were learned in it. */
int ibgw_prefix_del(const struct ibgw_prefix *wanted)
{
	struct ibgw_gateway *gw = wanted->part->gw;
	int slot, err = -ENOENT;

	mutex_lock(&gw->fabric.lock);
	for (slot = 0; slot < IBGW_MAX_PREFIXES && err; slot++) {
		const struct ibgw_prefix *prefix = prefix_at(wanted->part, slot);

		if (prefix && prefix->len == wanted->len &&
		    ipv6_addr_equal(&prefix->address, &wanted->address)) {
			destroy(wanted->part, slot);
			err = 0;
		}
	}
	mutex_unlock(&gw->fabric.lock);
	return err;
}

void ibgw_prefixes_remove(struct ibgw_partition *part)
{
	int slot;

	for (slot = 0; slot < IBGW_MAX_PREFIXES; slot++)
		if (prefix_at(part, slot))
			destroy(part, slot);
}
