// SPDX-License-Identifier: GPL-2.0-or-later
#include "prefix_ops.h"

#include <linux/rtnetlink.h>

#include "gateway/lib/ip.h"
#include "gateway/state/gateway.h"
#include "gateway/state/prefix.h"
#include "peer_ops.h"

static int ibgw_prefix_find_slot(struct ibgw_gateway *gw, const struct ibgw_prefix *wanted,
				 struct netlink_ext_ack *extack)
{
	int slot, found = -ENOSPC;

	for (slot = IBGW_MAX_PREFIXES - 1; slot >= 0; slot--) {
		const struct ibgw_prefix *prefix = ibgw_prefix_at(wanted->part, slot);

		if (!rcu_access_pointer(gw->prefixes[slot])) {
			found = slot;
		} else if (prefix && (ibgw_prefix_contains(prefix, &wanted->address) ||
				      ibgw_prefix_contains(wanted, &prefix->address))) {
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

/**
 * ibgw_prefix_add() - Let the gateway learn peers within a prefix
 * @wanted: the prefix, its partition and its settings; it is copied
 * @extack: for the reason of a refusal, or NULL
 *
 * Context: Under RTNL. Takes the fabric's lock.
 * Return: Zero, or a negative error number.
 */
int ibgw_prefix_add(const struct ibgw_prefix *wanted, struct netlink_ext_ack *extack)
{
	struct ibgw_gateway *gw = wanted->part->gw;
	struct ibgw_prefix *prefix;
	struct in6_addr network;
	int slot;

	ASSERT_RTNL();
	ipv6_addr_prefix(&network, &wanted->address, wanted->len);
	if (!ipv6_addr_equal(&network, &wanted->address)) {
		NL_SET_ERR_MSG(extack, "the address has bits set beyond the prefix's length");
		return -EINVAL;
	}
	if (ibgw_ip_is_multicast(&network)) {
		NL_SET_ERR_MSG(extack, "a multicast prefix holds no peers");
		return -EINVAL;
	}
	prefix = kmemdup(wanted, sizeof(*prefix), GFP_KERNEL);
	if (!prefix)
		return -ENOMEM;
	INIT_LIST_HEAD(&prefix->idle);

	mutex_lock(&gw->fabric.lock);
	slot = ibgw_prefix_find_slot(gw, wanted, extack);
	if (slot >= 0)
		rcu_assign_pointer(gw->prefixes[slot], prefix);
	else
		kfree(prefix);
	mutex_unlock(&gw->fabric.lock);
	return min(slot, 0);
}

static void ibgw_prefix_destroy(struct ibgw_partition *part, int slot)
{
	struct ibgw_prefix *prefix = ibgw_prefix_at(part, slot);
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_peer *peer;
	unsigned long index;

	RCU_INIT_POINTER(gw->prefixes[slot], NULL);
	xa_for_each(&gw->peers.all, index, peer) {
		if (peer->prefix == prefix)
			ibgw_peer_destroy(gw, peer);
		cond_resched();
	}
	kfree_rcu(prefix, rcu);
}

/**
 * ibgw_prefix_del() - Delete a prefix, with the peers that were learned in it
 * @wanted: its partition, address and length
 *
 * Context: Under RTNL. Takes the fabric's lock.
 * Return: Zero, or -ENOENT.
 */
int ibgw_prefix_del(const struct ibgw_prefix *wanted)
{
	struct ibgw_gateway *gw = wanted->part->gw;
	int slot, err = -ENOENT;

	ASSERT_RTNL();
	mutex_lock(&gw->fabric.lock);
	for (slot = 0; slot < IBGW_MAX_PREFIXES && err; slot++) {
		const struct ibgw_prefix *prefix = ibgw_prefix_at(wanted->part, slot);

		if (prefix && prefix->len == wanted->len &&
		    ipv6_addr_equal(&prefix->address, &wanted->address)) {
			ibgw_prefix_destroy(wanted->part, slot);
			err = 0;
		}
	}
	mutex_unlock(&gw->fabric.lock);
	return err;
}

/**
 * ibgw_prefixes_remove() - Delete all the prefixes of a partition, with their peers
 * @part: the partition
 *
 * Context: Under the fabric's lock.
 */
void ibgw_prefixes_remove(struct ibgw_partition *part)
{
	int slot;

	lockdep_assert_held(&part->gw->fabric.lock);
	for (slot = 0; slot < IBGW_MAX_PREFIXES; slot++)
		if (ibgw_prefix_at(part, slot))
			ibgw_prefix_destroy(part, slot);
}
