// SPDX-License-Identifier: GPL-2.0-or-later
#include "shortcut_dev.h"

#include <linux/if_arp.h>
#include <linux/rtnetlink.h>

#include "gateway/cache/flow_cache.h"
#include "gateway/state/gateway.h"
#include "shortcut.h"

static struct net_device **slot_of(struct ibgw_gateway *gw, const struct net_device *dev)
{
	int i;

	for (i = 0; i < IBGW_MAX_SHORTCUTS; i++)
		if (gw->shortcuts->devs[i] == dev)
			return &gw->shortcuts->devs[i];
	return NULL;
}

static int check_new(struct ibgw_gateway *gw, struct net_device *dev,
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
	if (!slot_of(gw, NULL)) {
		NL_SET_ERR_MSG(extack,
			       "the gateway has its limit of "
			       __stringify(IBGW_MAX_SHORTCUTS) " shortcuts");
		return -ENOSPC;
	}
	return 0;
}

/* It holds no reference: an interface leaves the list when it unregisters, or changes namespace. */
int ibgw_shortcut_add(struct ibgw_gateway *gw, struct net_device *dev,
		      struct netlink_ext_ack *extack)
{
	int err = check_new(gw, dev, extack) ?:
		  netdev_rx_handler_register(dev, ibgw_shortcut_receive, gw);

	if (err)
		return err;
	*slot_of(gw, NULL) = dev;
	WRITE_ONCE(gw->shortcuts->count, gw->shortcuts->count + 1);
	ibgw_flow_cache_refresh_all(&gw->flow_cache);
	return 0;
}

int ibgw_shortcut_del(struct ibgw_gateway *gw, struct net_device *dev)
{
	if (ibgw_shortcut_owner(dev) != gw)
		return -ENOENT;
	*slot_of(gw, dev) = NULL;
	WRITE_ONCE(gw->shortcuts->count, gw->shortcuts->count - 1);
	netdev_rx_handler_unregister(dev);
	ibgw_flow_cache_refresh_all(&gw->flow_cache);
	return 0;
}

void ibgw_shortcuts_remove(struct ibgw_gateway *gw)
{
	int i;

	for (i = 0; i < IBGW_MAX_SHORTCUTS; i++)
		ibgw_shortcut_del(gw, gw->shortcuts->devs[i]);
}

static int netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info);

	if (event == NETDEV_UNREGISTER && ibgw_shortcut_owner(dev))
		ibgw_shortcut_del(ibgw_shortcut_owner(dev), dev);
	return NOTIFY_DONE;
}

struct notifier_block ibgw_shortcut_notifier = {
	.notifier_call = netdev_event,
};
