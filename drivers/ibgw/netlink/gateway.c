// SPDX-License-Identifier: GPL-2.0-or-later
/* Commands on gateways as a whole. */
#include "gateway.h"

#include <linux/rtnetlink.h>

#include "family_gen.h"
#include "gateway/io/group.h"
#include "gateway/setup.h"
#include "hca/hca.h"
#include "message.h"

int ibgw_nl_gateway_new_doit(struct sk_buff *request, struct genl_info *info)
{
	struct nlattr *name = info->attrs[IBGW_A_NAME], *domain = info->attrs[IBGW_A_DOMAIN];
	struct ibgw_gateway_settings settings = { .domain = domain ? nla_get_u32(domain) : 0 };
	int err = ibgw_nl_get_speed(info, &settings.speed);

	if (err)
		return err;
	if (!name) {
		GENL_SET_ERR_MSG(info, "the request has no name");
		return -EINVAL;
	}
	settings.name = nla_data(name);
	settings.id = info->attrs[IBGW_A_ID] ? nla_get_u32(info->attrs[IBGW_A_ID]) : 0;
	return ibgw_gateway_create(genl_info_net(info), &settings, info->extack);
}

static int ibgw_nl_gateway_del(struct ibgw_gateway *gw, struct genl_info *info)
{
	ibgw_hca_get(gw->hca);
	info->user_ptr[0] = gw->hca;
	unregister_netdevice(gw->dev);
	return 0;
}

/* The RDMA device cannot go under RTNL, but it is gone when the command returns. */
int ibgw_nl_gateway_del_doit(struct sk_buff *request, struct genl_info *info)
{
	int err = ibgw_nl_handle(info, ibgw_nl_gateway_del);

	if (!err) {
		ibgw_hca_wait_removed(info->user_ptr[0]);
		ibgw_hca_put(info->user_ptr[0]);
	}
	return err;
}

int ibgw_nl_put_hca(struct sk_buff *message, struct ibgw_gateway *gw)
{
	char name[IB_DEVICE_NAME_MAX];

	if (gw->hca->link.unplugged)
		return 0;
	/* It may be renamed meanwhile, and so is measured only after it is copied. */
	strscpy(name, gw->hca->ibdev.name, sizeof(name));
	return nla_put_string(message, IBGW_A_HCA, name);
}

static int ibgw_nl_gateway_fill(struct sk_buff *message, struct ibgw_gateway *gw,
				const void *unused)
{
	const struct ibgw_node *root = &gw->fabric.root->node;

	return nla_put_u32(message, IBGW_A_IFINDEX, gw->dev->ifindex) ||
	       nla_put_string(message, IBGW_A_NAME, gw->dev->name) ||
	       nla_put_u32(message, IBGW_A_DOMAIN, gw->domain) ||
	       (gw->id && nla_put_u32(message, IBGW_A_ID, gw->id)) ||
	       nla_put_u64_64bit(message, IBGW_A_GUID, root->guid, IBGW_A_PAD) ||
	       nla_put_u16(message, IBGW_A_LID, READ_ONCE(root->lid)) ||
	       nla_put_u16(message, IBGW_A_SM_LID, READ_ONCE(root->sm_lid)) ||
	       ibgw_nl_put_hca(message, gw) ||
	       nla_put_u32(message, IBGW_A_PEERS, READ_ONCE(gw->peers.count)) ||
	       nla_put_u32(message, IBGW_A_HOSTS, READ_ONCE(gw->hosts.count)) ||
	       nla_put_u32(message, IBGW_A_SPEED, gw->fabric.speed) ||
	       nla_put_u32(message, IBGW_A_GROUPS, READ_ONCE(gw->groups->table.count));
}

static int ibgw_nl_gateway_get(struct ibgw_gateway *gw, struct genl_info *info)
{
	return ibgw_nl_reply(info, ibgw_nl_gateway_fill, gw, NULL);
}

int ibgw_nl_gateway_get_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_gateway_get);
}

int ibgw_nl_gateway_get_dumpit(struct sk_buff *message, struct netlink_callback *cb)
{
	struct net *net = sock_net(cb->skb->sk);
	struct net_device *dev;
	long position = 0;

	rtnl_lock();
	cb->seq = net->dev_base_seq;
	for_each_netdev(net, dev) {
		struct ibgw_gateway *gw = ibgw_gateway_of_netdev(dev);

		if (!gw || position++ < cb->args[0])
			continue;
		if (ibgw_nl_dump_one(message, cb, ibgw_nl_gateway_fill, gw, NULL))
			break;
		cb->args[0] = position;
	}
	if (message->len)
		nl_dump_check_consistent(cb, nlmsg_hdr(message));
	rtnl_unlock();
	return message->len;
}

static int ibgw_nl_stats_fill(struct sk_buff *message, struct ibgw_gateway *gw, const void *unused)
{
	int i, err = 0;

	for (i = 0; i < IBGW_COUNTER_COUNT && !err; i++)
		if (ibgw_counter_of_gateway(i))
			err = ibgw_nl_put_counter(message, IBGW_A_COUNTER, ibgw_counter_name(i),
						  ibgw_stats_counter(gw->stats, i));
	for (i = IBGW_PASS + 1; i < IBGW_DROP_COUNT && !err; i++)
		err = ibgw_nl_put_counter(message, IBGW_A_DROP, ibgw_drop_name(i),
					  ibgw_stats_drops(gw->stats, i));
	return err;
}

static int ibgw_nl_stats_get(struct ibgw_gateway *gw, struct genl_info *info)
{
	return ibgw_nl_reply(info, ibgw_nl_stats_fill, gw, NULL);
}

int ibgw_nl_stats_get_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_stats_get);
}
