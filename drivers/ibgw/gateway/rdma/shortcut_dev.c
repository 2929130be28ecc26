// SPDX-License-Identifier: GPL-2.0-or-later
#include "shortcut_dev.h"

#include <linux/if_arp.h>
#include <linux/rtnetlink.h>

#include "gateway/cache/flow_cache.h"
#include "gateway/state/gateway.h"
#include "shortcut.h"

static struct net_device **ibgw_shortcut_find_slot(struct ibgw_gateway *gw,
						   const struct net_device *dev)
{
	int i;

	for (i = 0; i < IBGW_MAX_SHORTCUTS; i++)
		if (gw->shortcuts->devs[i] == dev)
			return &gw->shortcuts->devs[i];
	return NULL;
}

static int ibgw_shortcut_check_new(struct ibgw_gateway *gw, struct net_device *dev,
				   struct netlink_ext_ack *extack)
{
	if (dev->type != ARPHRD_ETHER ||
	    ibgw_gateway_of_netdev(is_vlan_dev(dev) ? vlan_dev_real_dev(dev) : dev)) {
		NL_SET_ERR_MSG(extack, "that is not an Ethernet interface toward RoCE hosts");
		return -EINVAL;
	}
	if (ibgw_shortcut_owner(dev)) {
		NL_SET_ERR_MSG(extack, "the interface has a shortcut already");
		return -EEXIST;
	}
	if (netdev_is_rx_handler_busy(dev) || dev->priv_flags & IFF_NO_RX_HANDLER) {
		NL_SET_ERR_MSG(extack,
			       "a bridge, a bond or its like takes its frames; name the interface above it");
		return -EBUSY;
	}
	if (!ibgw_shortcut_find_slot(gw, NULL)) {
		NL_SET_ERR_MSG(extack,
			       "the gateway has its limit of "
			       __stringify(IBGW_MAX_SHORTCUTS) " shortcuts");
		return -ENOSPC;
	}
	return 0;
}

/**
 * ibgw_shortcut_add() - Give an Ethernet interface the gateway's shortcut
 * @gw: the gateway
 * @dev: the interface
 * @extack: for the reason of a refusal, or NULL
 *
 * It holds no reference: an interface leaves the list when it unregisters, or changes namespace.
 *
 * Context: Under RTNL.
 * Return: Zero, or a negative error number.
 */
int ibgw_shortcut_add(struct ibgw_gateway *gw, struct net_device *dev,
		      struct netlink_ext_ack *extack)
{
	int err = ibgw_shortcut_check_new(gw, dev, extack) ?:
		  netdev_rx_handler_register(dev, ibgw_shortcut_receive, gw);

	ASSERT_RTNL();
	if (err)
		return err;
	*ibgw_shortcut_find_slot(gw, NULL) = dev;
	WRITE_ONCE(gw->shortcuts->count, gw->shortcuts->count + 1);
	ibgw_flow_cache_refresh_all(&gw->flow_cache);
	return 0;
}

/**
 * ibgw_shortcut_del() - Take the gateway's shortcut from an interface
 * @gw: the gateway
 * @dev: the interface, or NULL
 *
 * Context: Under RTNL.
 * Return: Zero, or -ENOENT.
 */
int ibgw_shortcut_del(struct ibgw_gateway *gw, struct net_device *dev)
{
	ASSERT_RTNL();
	if (ibgw_shortcut_owner(dev) != gw)
		return -ENOENT;
	*ibgw_shortcut_find_slot(gw, dev) = NULL;
	WRITE_ONCE(gw->shortcuts->count, gw->shortcuts->count - 1);
	netdev_rx_handler_unregister(dev);
	ibgw_flow_cache_refresh_all(&gw->flow_cache);
	return 0;
}

/**
 * ibgw_shortcuts_remove() - Take the gateway's shortcut from every interface
 * @gw: the gateway
 *
 * Context: Under RTNL.
 */
void ibgw_shortcuts_remove(struct ibgw_gateway *gw)
{
	int i;

	for (i = 0; i < IBGW_MAX_SHORTCUTS; i++)
		ibgw_shortcut_del(gw, gw->shortcuts->devs[i]);
}

static int ibgw_shortcut_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info);

	if (event == NETDEV_UNREGISTER && ibgw_shortcut_owner(dev))
		ibgw_shortcut_del(ibgw_shortcut_owner(dev), dev);
	return NOTIFY_DONE;
}

struct notifier_block ibgw_shortcut_notifier = {
	.notifier_call = ibgw_shortcut_netdev_event,
};
