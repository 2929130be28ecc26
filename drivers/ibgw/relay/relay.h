/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A gateway's attachment to any InfiniBand port, through kernel verbs, the CM and the SA alone. */
#ifndef IBGW_RELAY_RELAY_H
#define IBGW_RELAY_RELAY_H

#include "gateway/gateway.h"

#define IBGW_MAX_SERVICES		64
#define IBGW_MAX_RELAY_CONNECTIONS	1024
#define IBGW_DEFAULT_RELAY_CONNECTIONS	128
#define IBGW_LEAST_RELAY_MESSAGE	SZ_8K
#define IBGW_MAX_RELAY_MESSAGE		SZ_256K
#define IBGW_DEFAULT_RELAY_MESSAGE	SZ_64K
#define IBGW_DEFAULT_RELAY_BUFFERS	SZ_256M
/* In messages: what one connection takes at the least, and some to spare. */
#define IBGW_LEAST_RELAY_BUFFERS	32

struct ibgw_relay_settings {
	char device[IB_DEVICE_NAME_MAX];
	u32 port;
	u32 max_connections;
	u32 message;
	u32 buffers;
	unsigned int service_count;
	u16 services[IBGW_MAX_SERVICES];
};

struct ibgw_dock;

/* It outlasts its device, and docks again when one of that name appears. */
struct ibgw_relay {
	struct ibgw_bypass bypass;
	struct ibgw_gateway *gw;
	struct ibgw_relay_settings settings;
	struct list_head all;
	struct ibgw_dock __rcu *dock;

	struct kref ref;		/* the gateway's, and each closer's */
	atomic_t closers;		/* while there are any, it refuses requests */
	atomic_t undrained;		/* sessions */
	wait_queue_head_t drained;
};

struct ibgw_relay_status {
	enum ibgw_relay_state state;
	char ipoib[IFNAMSIZ];
	u32 connections;
	u32 stand_ins;
	u32 groups;
	u32 buffers_used;
};

/* Under RTNL. After -EADDRINUSE, @service is the index of the one at fault. */
int ibgw_relay_add(struct ibgw_gateway *gw, const struct ibgw_relay_settings *settings,
		   struct netlink_ext_ack *extack, unsigned int *service);
struct ibgw_relay *ibgw_relay_of(struct ibgw_gateway *gw);
/* Discards what receivers do not take at once. To avoid that, close the relay and wait first. */
void ibgw_relay_del(struct ibgw_bypass *bypass);
/* Ends its connections. Until ibgw_relay_reopen(), it takes no new ones and is not freed. */
void ibgw_relay_close(struct ibgw_relay *relay);
/* Not under RTNL. */
bool ibgw_relay_wait_drained(struct ibgw_relay *relay, unsigned long timeout);
void ibgw_relay_reopen(struct ibgw_relay *relay);
/* Under RCU. */
void ibgw_relay_status(const struct ibgw_relay *relay, struct ibgw_relay_status *status);

int ibgw_relay_module_init(void);
void ibgw_relay_module_exit(void);

#endif /* IBGW_RELAY_RELAY_H */
