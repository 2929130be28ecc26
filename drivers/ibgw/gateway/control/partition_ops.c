// SPDX-License-Identifier: GPL-2.0-or-later
#include "partition_ops.h"

#include <linux/if_vlan.h>
#include <linux/rtnetlink.h>

#include "gateway/io/broadcast.h"
#include "gateway/io/unanswered.h"
#include "gateway/lib/quota.h"
#include "gateway/lib/table.h"
#include "gateway/state/flow_stats.h"
#include "gateway/state/gateway.h"
#include "gateway/state/host.h"
#include "gateway/state/partition.h"
#include "mgmt/node.h"
#include "peer_ops.h"
#include "prefix_ops.h"

/* OpenSM's, until a join tells the partition's own. */
#define USUAL_IPOIB_QKEY 0x0b1b

/* Directly below, and not by way of another VLAN, which may be in a tenant's namespace. */
static struct ibgw_gateway *ibgw_vlan_lower_gateway(struct net_device *dev)
{
#if IS_ENABLED(CONFIG_VLAN_8021Q)
	if (is_vlan_dev(dev) && vlan_dev_vlan_proto(dev) == htons(ETH_P_8021Q))
		return ibgw_gateway_of_netdev(vlan_dev_priv(dev)->real_dev);
#endif
	return NULL;
}

static struct net_device *ibgw_partition_find_netdev(struct ibgw_gateway *gw, u16 vlan)
{
	struct net_device *dev = NULL;

	rcu_read_lock();
	if (vlan)
		dev = __vlan_find_dev_deep_rcu(gw->dev, htons(ETH_P_8021Q), vlan);
	rcu_read_unlock();
	return dev && ibgw_vlan_lower_gateway(dev) == gw ? dev : gw->dev;
}

/*
 * Whoever may configure a VLAN interface can send in any VLAN: with reorder_hdr off, Linux hands
 * down the tag that the sender wrote as if it were the interface's. Nothing tells us of that flag
 * in time, but an interface always goes down as it changes its namespace.
 */
static int ibgw_vlan_check_open(struct net_device *dev, const struct netdev_notifier_info *info)
{
	const struct user_namespace *owner = dev_net(dev)->user_ns;
	const struct ibgw_gateway *gw = ibgw_vlan_lower_gateway(dev);

	if (!gw || owner == &init_user_ns || owner == dev_net(gw->dev)->user_ns)
		return 0;
	NL_SET_ERR_MSG_MOD(info->extack,
			   "a user namespace may not have a gateway's VLAN; give it a veth");
	return -EPERM;
}

/* A grace period follows an interface's unregistering, so no reference is needed. */
static int ibgw_vlan_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info);
	struct ibgw_partition *part;
	struct ibgw_gateway *gw;

	if (event == NETDEV_PRE_UP)
		return notifier_from_errno(ibgw_vlan_check_open(dev, info));
	if (event != NETDEV_REGISTER && event != NETDEV_UNREGISTER)
		return NOTIFY_DONE;
	gw = ibgw_vlan_lower_gateway(dev);
	part = gw ? ibgw_partition_by_vlan(gw, vlan_dev_vlan_id(dev)) : NULL;
	if (part && part->vlan)
		rcu_assign_pointer(part->dev, event == NETDEV_REGISTER ? dev : gw->dev);
	return NOTIFY_DONE;
}

struct notifier_block ibgw_vlan_notifier = {
	.notifier_call = ibgw_vlan_event,
};

static int ibgw_partition_check_new(struct ibgw_gateway *gw, u16 pkey, u16 vlan,
				    struct netlink_ext_ack *extack)
{
	if (!pkey) {
		NL_SET_ERR_MSG(extack, "that P_Key names no partition");
		return -EINVAL;
	}
	if (ibgw_partition_by_pkey(gw, pkey)) {
		NL_SET_ERR_MSG(extack, "that partition has a VLAN already");
		return -EEXIST;
	}
	if (ibgw_partition_by_vlan(gw, vlan)) {
		NL_SET_ERR_MSG(extack, "that VLAN has a partition already");
		return -EEXIST;
	}
	if (hweight_long(gw->partitions_used) == IBGW_MAX_PARTITIONS) {
		NL_SET_ERR_MSG(extack,
			       "the gateway has its limit of "
			       __stringify(IBGW_MAX_PARTITIONS) " partitions");
		return -ENOSPC;
	}
	return 0;
}

/**
 * ibgw_partition_add() - Join a partition of the subnet to a VLAN of the netdev
 * @gw: the gateway
 * @pkey: its P_Key; the membership bit is ignored
 * @vlan: the VLAN ID, or zero for untagged frames
 * @extack: for the reason of a refusal, or NULL
 *
 * Context: Under RTNL. Takes the fabric's lock.
 * Return: Zero, or a negative error number.
 */
int ibgw_partition_add(struct ibgw_gateway *gw, u16 pkey, u16 vlan, struct netlink_ext_ack *extack)
{
	struct ibgw_partition *part;
	unsigned int slot;
	int err;

	ASSERT_RTNL();
	pkey &= ~IBGW_PKEY_FULL;
	err = ibgw_partition_check_new(gw, pkey, vlan, extack);
	if (err)
		return err;

	mutex_lock(&gw->fabric.lock);
	slot = ffz(gw->partitions_used);
	part = &gw->partitions[slot];
	*part = (struct ibgw_partition) {
		.gw = gw,
		.pkey = pkey,
		.vlan = vlan,
		.slot = slot,
		.membership = ibgw_node_membership(&gw->port.node, pkey),
		.broadcast.qkey = USUAL_IPOIB_QKEY,
		.arp_scan.not_before = jiffies,
		.next_query = jiffies,
	};
	RCU_INIT_POINTER(part->dev, ibgw_partition_find_netdev(gw, vlan));
	ibgw_broadcast_init(part);
	/* Pairs with ibgw_partition_from(). */
	smp_store_release(&gw->partitions_used, gw->partitions_used | BIT(slot));
	mutex_unlock(&gw->fabric.lock);
	return 0;
}

/**
 * ibgw_partition_del() - Delete a partition with all that is in it
 * @part: the partition
 *
 * It waits for a grace period. The worker leaves the partition's groups when it finds it gone.
 *
 * Context: Under RTNL. Takes the fabric's lock.
 */
void ibgw_partition_del(struct ibgw_partition *part)
{
	struct ibgw_gateway *gw = part->gw;

	ASSERT_RTNL();
	mutex_lock(&gw->fabric.lock);
	ibgw_prefixes_remove(part);
	ibgw_peers_remove(part);
	ibgw_broadcast_leave(part);
	WRITE_ONCE(gw->partitions_used, gw->partitions_used & ~BIT(part - gw->partitions));
	mutex_unlock(&gw->fabric.lock);

	synchronize_net();
	ibgw_table_flush(&gw->connections, part->slot);
	ibgw_table_flush(&gw->qp_pairs, part->slot);
	ibgw_unanswered_remove(part);
	ibgw_flow_stats_remove(part);
	ibgw_hosts_remove(part);
	ibgw_table_flush(&gw->stations, part->slot);
	ibgw_table_flush(&gw->candidates, part->slot);
	ibgw_table_flush(&gw->incidents, part->slot);
}
