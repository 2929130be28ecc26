// SPDX-License-Identifier: GPL-2.0-or-later
/* Commands on a gateway's shortcuts. */
#include "gateway/shortcut.h"
#include "family.h"

static int change(struct ibgw_gateway *gw, struct genl_info *info)
{
	const struct nlattr *index = info->attrs[IBGW_A_UPLINK_IFINDEX];
	struct net_device *dev;

	if (!index)
		return ibgw_nl_refuse(info->extack, -EINVAL, "the request names no interface");
	dev = __dev_get_by_index(genl_info_net(info), nla_get_u32(index));
	if (!dev)
		return ibgw_nl_refuse(info->extack, -ENODEV, "there is no such interface");
	if (info->genlhdr->cmd == IBGW_CMD_SHORTCUT_NEW)
		return ibgw_shortcut_add(gw, dev, info->extack);
	return ibgw_nl_refuse(info->extack, ibgw_shortcut_del(gw, dev),
			      "the interface has no shortcut of that gateway");
}

int ibgw_nl_shortcut_new_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, change);
}

int ibgw_nl_shortcut_del_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, change);
}

static const void *find_shortcut(struct ibgw_gateway *gw, unsigned long *index)
{
	for (; *index < IBGW_MAX_SHORTCUTS; ++*index)
		if (gw->shortcuts[*index])
			return gw->shortcuts[*index];
	return NULL;
}

static int fill_shortcut(struct sk_buff *message, struct ibgw_gateway *gw, const void *object)
{
	const struct net_device *dev = object;

	return nla_put_u32(message, IBGW_A_UPLINK_IFINDEX, dev->ifindex) ||
	       nla_put_string(message, IBGW_A_UPLINK, dev->name);
}

int ibgw_nl_shortcut_get_dumpit(struct sk_buff *message, struct netlink_callback *cb)
{
	return ibgw_nl_dump(message, cb, find_shortcut, fill_shortcut);
}
