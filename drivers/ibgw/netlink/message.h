/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_NETLINK_MESSAGE_H
#define IBGW_NETLINK_MESSAGE_H

#include <net/genetlink.h>
#include <uapi/linux/ibgw.h>

#include "gateway/state/gateway.h"

/* Handlers and fillers run under RTNL. */
typedef int ibgw_nl_handler(struct ibgw_gateway *gw, struct genl_info *info);
typedef int ibgw_nl_filler(struct sk_buff *message, struct ibgw_gateway *gw, const void *object);

int ibgw_nl_handle(struct genl_info *info, ibgw_nl_handler *handler);
int ibgw_nl_reply(struct genl_info *info, ibgw_nl_filler *fill, struct ibgw_gateway *gw,
		  const void *object);
int ibgw_nl_dump_one(struct sk_buff *message, struct netlink_callback *cb, ibgw_nl_filler *fill,
		     struct ibgw_gateway *gw, const void *object);
/* Gives the first object at or after *@index, and its index. Under RTNL and RCU. */
typedef const void *(*ibgw_nl_finder)(struct ibgw_gateway *gw, unsigned long *index);
int ibgw_nl_dump(struct sk_buff *message, struct netlink_callback *cb, ibgw_nl_finder find,
		 ibgw_nl_filler *fill);

struct ibgw_gateway *ibgw_nl_find_gateway(struct net *net, struct nlattr **attrs,
					  struct netlink_ext_ack *extack);
void ibgw_nl_take_u32(struct genl_info *info, int type, u32 *setting);
int ibgw_nl_get_speed(struct genl_info *info, u8 *speed);
int ibgw_nl_get_ip(struct genl_info *info, int type, struct in6_addr *address);
int ibgw_nl_put_ip(struct sk_buff *message, int type, const struct in6_addr *address);
/* A rate of zero is left out. */
int ibgw_nl_put_rate(struct sk_buff *message, int type, u32 rate);
int ibgw_nl_put_counter(struct sk_buff *message, int type, const char *name, u64 value);

static inline int ibgw_nl_get_address(struct genl_info *info, struct in6_addr *address)
{
	return ibgw_nl_get_ip(info, IBGW_A_ADDRESS, address);
}

static inline int ibgw_nl_put_address(struct sk_buff *message, const struct in6_addr *address)
{
	return ibgw_nl_put_ip(message, IBGW_A_ADDRESS, address);
}

/* Whether a request wants the values that were set, and not those in effect. */
static inline bool ibgw_nl_as_set(struct nlattr **attrs)
{
	return attrs && attrs[IBGW_A_AS_SET];
}

#endif /* IBGW_NETLINK_MESSAGE_H */
