/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The generic netlink family. Documentation/netlink/ibgw.yaml specifies it. */
#ifndef IBGW_NETLINK_FAMILY_H
#define IBGW_NETLINK_FAMILY_H

#include <net/genetlink.h>
#include <uapi/linux/ibgw.h>

#include "family_gen.h"
#include "gateway/gateway.h"

extern struct genl_family ibgw_family;

/* family.c */
int ibgw_netlink_init(void);
void ibgw_netlink_exit(void);

/* message.c. Handlers and fillers run under RTNL. */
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
int ibgw_nl_get_speed(struct genl_info *info, u8 *speed);
int ibgw_nl_get_address(struct genl_info *info, struct in6_addr *address);
int ibgw_nl_put_ip(struct sk_buff *message, int type, const struct in6_addr *address);
/* A rate of zero is left out. */
int ibgw_nl_put_rate(struct sk_buff *message, int type, u32 rate);
int ibgw_nl_put_counter(struct sk_buff *message, int type, const char *name, u64 value);

static inline int ibgw_nl_put_address(struct sk_buff *message, const struct in6_addr *address)
{
	return ibgw_nl_put_ip(message, IBGW_A_ADDRESS, address);
}

/* Whether a request wants the values that were set, and not those in effect. */
static inline bool ibgw_nl_as_set(struct nlattr **attrs)
{
	return attrs && attrs[IBGW_A_AS_SET];
}

/* gateway.c */
int ibgw_nl_put_hca(struct sk_buff *message, struct ibgw_gateway *gw);

/* port.c */
struct ibgw_extport *ibgw_nl_get_cable(struct ibgw_gateway *gw, struct genl_info *info);

/* partition.c */
int ibgw_nl_get_vlan(struct ibgw_gateway *gw, struct genl_info *info, struct ibgw_partition **part);
int ibgw_nl_put_membership(struct sk_buff *message, u16 pkey);

/* qos.c */
void ibgw_nl_take_u32(struct genl_info *info, int type, u32 *setting);
int ibgw_nl_apply(struct ibgw_gateway *gw, struct genl_info *info,
		  const struct ibgw_qos_settings *settings);

/* event.c */
extern struct notifier_block ibgw_event_notifier;

/* capture.c */
extern struct notifier_block ibgw_capture_notifier;

#endif /* IBGW_NETLINK_FAMILY_H */
