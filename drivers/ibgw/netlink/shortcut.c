// SPDX-License-Identifier: GPL-2.0-or-later
/* Commands on a gateway's shortcuts. */
#include "family_gen.h"
#include "gateway/rdma/inlet.h"
#include "gateway/rdma/shortcut.h"
#include "message.h"

static int ibgw_nl_shortcut_change(struct ibgw_gateway *gw, struct genl_info *info)
{
	const struct nlattr *index = info->attrs[IBGW_A_UPLINK_IFINDEX];
	struct net_device *dev;
	int err;

	if (!index) {
		GENL_SET_ERR_MSG(info, "the request names no interface");
		return -EINVAL;
	}
	dev = __dev_get_by_index(genl_info_net(info), nla_get_u32(index));
	if (!dev) {
		GENL_SET_ERR_MSG(info, "there is no such interface");
		return -ENODEV;
	}
	if (info->genlhdr->cmd == IBGW_CMD_SHORTCUT_NEW)
		return ibgw_shortcut_add(gw, dev, info->extack);
	err = ibgw_shortcut_del(gw, dev);
	if (err)
		GENL_SET_ERR_MSG(info, "the interface has no shortcut of that gateway");
	return err;
}

int ibgw_nl_shortcut_new_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_shortcut_change);
}

int ibgw_nl_shortcut_del_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_shortcut_change);
}

static const void *ibgw_nl_shortcut_find(struct ibgw_gateway *gw, unsigned long *index)
{
	for (; *index < IBGW_MAX_SHORTCUTS; ++*index)
		if (gw->shortcuts->devs[*index])
			return gw->shortcuts->devs[*index];
	return NULL;
}

static int ibgw_nl_shortcut_fill(struct sk_buff *message, struct ibgw_gateway *gw,
				 const void *object)
{
	const struct net_device *dev = object;

	return nla_put_u32(message, IBGW_A_UPLINK_IFINDEX, dev->ifindex) ||
	       nla_put_string(message, IBGW_A_UPLINK, dev->name);
}

int ibgw_nl_shortcut_get_dumpit(struct sk_buff *message, struct netlink_callback *cb)
{
	return ibgw_nl_dump(message, cb, ibgw_nl_shortcut_find, ibgw_nl_shortcut_fill);
}
