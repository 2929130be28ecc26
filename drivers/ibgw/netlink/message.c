// SPDX-License-Identifier: GPL-2.0-or-later
/* What the commands share: reading requests, and writing replies and dumps. */
#include "message.h"

#include <linux/rtnetlink.h>
#include <linux/sizes.h>

#include "family.h"

/* A gateway's counters, with their names, need more than a page. */
#define REPLY_SIZE SKB_WITH_OVERHEAD(SZ_8K - NLMSG_HDRLEN - GENL_HDRLEN)

struct ibgw_gateway *ibgw_nl_find_gateway(struct net *net, struct nlattr **attrs,
					  struct netlink_ext_ack *extack)
{
	struct ibgw_gateway *gw;
	struct net_device *dev;

	ASSERT_RTNL();
	if (!attrs || !attrs[IBGW_A_IFINDEX]) {
		NL_SET_ERR_MSG(extack, "the request names no gateway");
		return ERR_PTR(-EINVAL);
	}
	dev = __dev_get_by_index(net, nla_get_u32(attrs[IBGW_A_IFINDEX]));
	if (!dev) {
		NL_SET_ERR_MSG(extack, "there is no such interface");
		return ERR_PTR(-ENODEV);
	}
	gw = ibgw_gateway_of_netdev(dev);
	if (!gw) {
		NL_SET_ERR_MSG(extack, "that interface is not a gateway");
		return ERR_PTR(-EINVAL);
	}
	return gw;
}

int ibgw_nl_handle(struct genl_info *info, ibgw_nl_handler *handler)
{
	struct ibgw_gateway *gw;
	int err;

	rtnl_lock();
	gw = ibgw_nl_find_gateway(genl_info_net(info), info->attrs, info->extack);
	err = IS_ERR(gw) ? PTR_ERR(gw) : handler(gw, info);
	rtnl_unlock();
	return err;
}

static int ibgw_nl_message_finish(struct sk_buff *message, void *header, ibgw_nl_filler *fill,
				  struct ibgw_gateway *gw, const void *object)
{
	if (!header || fill(message, gw, object)) {
		genlmsg_cancel(message, header);
		return -EMSGSIZE;
	}
	genlmsg_end(message, header);
	return 0;
}

int ibgw_nl_reply(struct genl_info *info, ibgw_nl_filler *fill, struct ibgw_gateway *gw,
		  const void *object)
{
	struct sk_buff *message = genlmsg_new(REPLY_SIZE, GFP_KERNEL);
	int err;

	if (!message)
		return -ENOMEM;
	err = ibgw_nl_message_finish(message,
				     genlmsg_put_reply(message, info, &ibgw_family, 0,
						       info->genlhdr->cmd),
				     fill, gw, object);
	if (!err)
		return genlmsg_reply(message, info);
	nlmsg_free(message);
	return err;
}

int ibgw_nl_dump_one(struct sk_buff *message, struct netlink_callback *cb, ibgw_nl_filler *fill,
		     struct ibgw_gateway *gw, const void *object)
{
	const struct genlmsghdr *request = nlmsg_data(cb->nlh);

	return ibgw_nl_message_finish(message,
				      genlmsg_put(message, NETLINK_CB(cb->skb).portid,
						  cb->nlh->nlmsg_seq, &ibgw_family, NLM_F_MULTI,
						  request->cmd),
				      fill, gw, object);
}

/* Objects keep their indexes, so one that exists throughout a dump is listed exactly once. */
int ibgw_nl_dump(struct sk_buff *message, struct netlink_callback *cb, ibgw_nl_finder find,
		 ibgw_nl_filler *fill)
{
	unsigned long index = cb->args[0];
	struct ibgw_gateway *gw;
	const void *object = NULL;

	rtnl_lock();
	gw = ibgw_nl_find_gateway(sock_net(cb->skb->sk), ibgw_dump_attrs(cb), cb->extack);
	rcu_read_lock();
	while (!IS_ERR(gw) && (object = find(gw, &index)) &&
	       !ibgw_nl_dump_one(message, cb, fill, gw, object))
		cb->args[0] = ++index;
	rcu_read_unlock();
	rtnl_unlock();
	if (object && !message->len)
		return -EMSGSIZE;
	return IS_ERR(gw) ? PTR_ERR(gw) : message->len;
}

/* An absent attribute leaves @setting as it is. */
void ibgw_nl_take_u32(struct genl_info *info, int type, u32 *setting)
{
	if (info->attrs[type])
		*setting = nla_get_u32(info->attrs[type]);
}

static_assert((int)IBGW_SPEED_XDR == IBGW_LINK_XDR);

int ibgw_nl_get_speed(struct genl_info *info, u8 *speed)
{
	*speed = info->attrs[IBGW_A_SPEED] ? nla_get_u32(info->attrs[IBGW_A_SPEED]) :
					     IBGW_SPEED_ANY;
	if (*speed > IBGW_LINK_FASTEST) {
		GENL_SET_ERR_MSG(info, "this kernel does not know XDR");
		return -EOPNOTSUPP;
	}
	return 0;
}

int ibgw_nl_get_ip(struct genl_info *info, int type, struct in6_addr *address)
{
	const struct nlattr *attr = info->attrs[type];

	if (attr && nla_len(attr) == sizeof(struct in_addr)) {
		ipv6_addr_set_v4mapped(nla_get_in_addr(attr), address);
	} else if (attr && nla_len(attr) == sizeof(*address)) {
		*address = nla_get_in6_addr(attr);
	} else {
		GENL_SET_ERR_MSG(info, "the request has no IP address");
		return -EINVAL;
	}
	return 0;
}

int ibgw_nl_put_ip(struct sk_buff *message, int type, const struct in6_addr *address)
{
	if (ipv6_addr_v4mapped(address))
		return nla_put_in_addr(message, type, address->s6_addr32[3]);
	return nla_put_in6_addr(message, type, address);
}

int ibgw_nl_put_rate(struct sk_buff *message, int type, u32 rate)
{
	return rate ? nla_put_u64_64bit(message, type, rate * 1000ULL, IBGW_A_PAD) : 0;
}

int ibgw_nl_put_counter(struct sk_buff *message, int type, const char *name, u64 value)
{
	struct nlattr *nest = nla_nest_start(message, type);

	if (!nest || nla_put_string(message, IBGW_A_COUNTER_NAME, name) ||
	    nla_put_u64_64bit(message, IBGW_A_COUNTER_VALUE, value, IBGW_A_COUNTER_PAD))
		return -EMSGSIZE;
	nla_nest_end(message, nest);
	return 0;
}
