// SPDX-License-Identifier: GPL-2.0-or-later
#include "partition.h"

#include "gateway.h"
#include "peer.h"

#define SOLICITATIONS_PER_S	20
/* As many as a gateway has peers, so that they can all come at once. */
#define LEARNED_PER_S		IBGW_MAX_PEERS

/* These need RCU, RTNL or the fabric's lock. The first partition from @slot on, if any. */
struct ibgw_partition *ibgw_partition_from(struct ibgw_gateway *gw, unsigned int slot)
{
	/* Pairs with ibgw_partition_add(). */
	u64 rest = (u64)smp_load_acquire(&gw->partitions_used) >> slot;

	return rest ? &gw->partitions[slot + __ffs64(rest)] : NULL;
}

struct ibgw_partition *ibgw_partition_after(const struct ibgw_partition *part)
{
	return ibgw_partition_from(part->gw, part - part->gw->partitions + 1);
}

struct ibgw_partition *ibgw_partition_by_vlan(struct ibgw_gateway *gw, u16 vlan)
{
	struct ibgw_partition *part;

	ibgw_for_each_partition(gw, part)
		if (part->vlan == vlan)
			break;
	return part;
}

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
static bool spend(struct ibgw_rate_limit *allowance, int each_second)
{
	unsigned long since = READ_ONCE(allowance->since);

	if (!time_in_range(jiffies, since, since + HZ)) {
		WRITE_ONCE(allowance->since, jiffies);
		atomic_set(&allowance->spent, 0);
	}
	return atomic_add_unless(&allowance->spent, 1, each_second);
}

bool ibgw_partition_may_solicit(struct ibgw_partition *part)
{
	return spend(&part->solicitations, SOLICITATIONS_PER_S);
}

bool ibgw_partition_may_learn(struct ibgw_partition *part)
{
	if (spend(&part->learning, LEARNED_PER_S))
		return true;
	ibgw_count(part->gw->stats, IBGW_LEARNING_LIMITED);
	return false;
}

void ibgw_partitions_follow_keys(struct ibgw_gateway *gw)
{
	struct ibgw_partition *part;

	ibgw_for_each_partition(gw, part)
		WRITE_ONCE(part->membership, ibgw_node_membership(&gw->port.node, part->pkey));
}
