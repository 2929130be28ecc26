// SPDX-License-Identifier: GPL-2.0-or-later
#include "partition.h"

#include "gateway.h"
#include "peer.h"

#define SOLICITATIONS_PER_S	20
/* As many as a gateway has peers, so that they can all come at once. */
#define LEARNED_PER_S		IBGW_MAX_PEERS

/**
 * ibgw_partition_from() - Find the first partition from a slot on
 * @gw: the gateway
 * @slot: the first to look at
 *
 * Context: RCU, RTNL or the fabric's lock.
 * Return: the partition, or NULL.
 */
struct ibgw_partition *ibgw_partition_from(struct ibgw_gateway *gw, unsigned int slot)
{
	/* Pairs with ibgw_partition_add(). */
	u64 rest = (u64)smp_load_acquire(&gw->partitions_used) >> slot;

	return rest ? &gw->partitions[slot + __ffs64(rest)] : NULL;
}

/* The same, and moves @slot past it. */
struct ibgw_partition *ibgw_partition_next(struct ibgw_gateway *gw, unsigned int *slot)
{
	struct ibgw_partition *part = ibgw_partition_from(gw, *slot);

	if (part)
		*slot = part - gw->partitions + 1;
	return part;
}

/**
 * ibgw_partition_by_vlan() - Look up a partition by its VLAN
 * @gw: the gateway
 * @vlan: zero for untagged frames
 *
 * Context: RCU, RTNL or the fabric's lock.
 * Return: the partition, or NULL.
 */
struct ibgw_partition *ibgw_partition_by_vlan(struct ibgw_gateway *gw, u16 vlan)
{
	struct ibgw_partition *part;

	ibgw_for_each_partition(gw, part)
		if (part->vlan == vlan)
			break;
	return part;
}

/**
 * ibgw_partition_by_pkey() - Look up a partition by its P_Key
 * @gw: the gateway
 * @pkey: its membership bit is ignored
 *
 * Context: RCU, RTNL or the fabric's lock.
 * Return: the partition, or NULL.
 */
struct ibgw_partition *ibgw_partition_by_pkey(struct ibgw_gateway *gw, u16 pkey)
{
	struct ibgw_partition *part;

	ibgw_for_each_partition(gw, part)
		if (part->pkey == (pkey & ~IBGW_PKEY_FULL))
			break;
	return part;
}

/* From the gateway port. */
void ibgw_partition_path(const struct ibgw_partition *part, u16 dlid, u8 sl,
			 struct ibgw_ib_path *path)
{
	ibgw_vca_path(&part->gw->port, dlid, sl, path);
	path->pkey = READ_ONCE(part->membership);
}

/* Two CPUs that start a new second together may allow a few more. */
static bool ibgw_rate_limit_take(struct ibgw_rate_limit *limit, int each_second)
{
	unsigned long since = READ_ONCE(limit->since);

	if (!time_in_range(jiffies, since, since + HZ)) {
		WRITE_ONCE(limit->since, jiffies);
		atomic_set(&limit->spent, 0);
	}
	return atomic_add_unless(&limit->spent, 1, each_second);
}

/* Whether the rate limit allows asking the subnet for one more address. A yes is charged. */
bool ibgw_partition_may_solicit(struct ibgw_partition *part)
{
	return ibgw_rate_limit_take(&part->solicitations, SOLICITATIONS_PER_S);
}

/* The same for adding to a table what a packet has shown. */
bool ibgw_partition_may_learn(struct ibgw_partition *part)
{
	if (ibgw_rate_limit_take(&part->learning, LEARNED_PER_S))
		return true;
	ibgw_count(part->gw->stats, IBGW_LEARNING_LIMITED);
	return false;
}

/* After the gateway port's P_Key table may have changed. */
void ibgw_partitions_follow_keys(struct ibgw_gateway *gw)
{
	struct ibgw_partition *part;

	lockdep_assert_held(&gw->fabric.lock);
	ibgw_for_each_partition(gw, part)
		WRITE_ONCE(part->membership, ibgw_node_membership(&gw->port.node, part->pkey));
}
