// SPDX-License-Identifier: GPL-2.0-or-later
#include "bridge.h"

#include "gateway.h"
#include "host.h"
#include "partition.h"

/* What the gateway speaks from. Being the highest, it wins no election as querier. */
const struct in6_addr ibgw_bridge_own_ipv6 = { .s6_addr = { 0xfe, 0x80, [8 ... 15] = 0xff } };

/* For the gateway's own questions. The netdev's address would lead the answers to the bridge. */
void ibgw_bridge_own_mac(const struct ibgw_gateway *gw, u8 *mac)
{
	struct in6_addr gid;

	ibgw_node_gid(&gw->port.node, &gid);
	ibgw_host_mac(&gid, 0, mac);
}

/* A bridge takes the smallest MTU of its ports. Zero if there is no bridge. */
unsigned int ibgw_bridge_mtu(const struct ibgw_partition *part)
{
	struct net_device *bridge;
	unsigned int mtu;

	rcu_read_lock();
	bridge = ibgw_partition_is_bridged(part) ?
			 netdev_master_upper_dev_get_rcu(ibgw_partition_dev(part)) :
			 NULL;
	mtu = bridge ? READ_ONCE(bridge->mtu) : 0;
	rcu_read_unlock();
	return mtu;
}

/* A bridge silently drops what is too large for a port, before the gateway could fragment it. */
static int ibgw_bridge_event(struct notifier_block *block, unsigned long event, void *data)
{
	struct ibgw_gateway *gw = ibgw_gateway_of_netdev(netdev_notifier_info_to_dev(data));
	const struct netdev_notifier_changeupper_info *change = data;

	if (!gw || event != NETDEV_CHANGEUPPER || !netif_is_bridge_master(change->upper_dev) ||
	    gw->dev->reg_state != NETREG_REGISTERED)
		return NOTIFY_DONE;
	if (change->linking) {
		gw->mtu_raised = gw->dev->mtu == IBGW_NETDEV_MTU &&
				 !dev_set_mtu(gw->dev, ETH_MAX_MTU);
	} else if (gw->mtu_raised && gw->dev->mtu == ETH_MAX_MTU) {
		gw->mtu_raised = false;
		dev_set_mtu(gw->dev, IBGW_NETDEV_MTU);
	}
	return NOTIFY_DONE;
}

struct notifier_block ibgw_bridge_notifier = {
	.notifier_call = ibgw_bridge_event,
};
