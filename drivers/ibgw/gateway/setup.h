/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A gateway's life, which is its netdev's: creation, registration and teardown. */
#ifndef IBGW_GATEWAY_SETUP_H
#define IBGW_GATEWAY_SETUP_H

#include <linux/types.h>

struct net;
struct netlink_ext_ack;

#define IBGW_MAX_GATEWAYS	8
#define IBGW_HCA_SUFFIX		"_ib"

struct ibgw_gateway_settings {
	const char *name;
	u16 domain;
	u16 id;
	u8 speed;
};

int ibgw_gateway_create(struct net *net, const struct ibgw_gateway_settings *settings,
			struct netlink_ext_ack *extack);
int ibgw_gateway_module_init(void);
void ibgw_gateway_module_exit(void);

#endif /* IBGW_GATEWAY_SETUP_H */
