/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The netlink client that ibgwctl and ibgwd share. It prints nothing and never exits: a failure
 * returns NULL or a negative errno, and leaves its reason in the client. A client serves one thread.
 */
#ifndef IBGW_LIBIBGW_NETLINK_CLIENT_H
#define IBGW_LIBIBGW_NETLINK_CLIENT_H

#include <json.h>
#include <linux/ibgw.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <stdbool.h>
#include <stdint.h>

enum ibgw_lock_step { IBGW_LOCK_AWAITED, IBGW_LOCK_TAKEN, IBGW_LOCK_DONE };

/* It starts as zeroes, and connects when first used. */
struct ibgw_client {
	struct nl_sock *socket;
	int family;
	int code;		/* the last failure's errno */
	uint32_t offset;	/* in its request, of the attribute that the kernel blamed; or zero */
	char reason[1024];	/* its text, which may hold any bytes that a user gave */
	/* If set, it hears of each try at the configuration's lock. A failure ends the job. */
	int (*on_lock)(struct ibgw_client *client, enum ibgw_lock_step step);
	/* If set, it hears of each connection, for which the module may just have been loaded. */
	void (*on_connect)(void);
	/* If set, it hears of what a job leaves undone without failing. */
	void (*on_warning)(const char *text);
};

typedef void message_handler(struct nlmsghdr *message, void *context);
__attribute__((__format__(printf, 3, 4)))
int ibgw_fail(struct ibgw_client *client, int code, const char *format, ...);
__attribute__((__format__(printf, 2, 3)))
void ibgw_warn(const struct ibgw_client *client, const char *format, ...);
int ibgw_connect_to(struct ibgw_client *client, const char *family);
int ibgw_connect(struct ibgw_client *client);
void ibgw_close(struct ibgw_client *client);
struct nl_msg *ibgw_request(void);
struct nl_msg *ibgw_request_on(struct ibgw_client *client, const char *gateway);
int ibgw_post(struct ibgw_client *client, struct nl_msg *request, uint8_t command, int flags);
int ibgw_send(struct ibgw_client *client, struct nl_msg *request, uint8_t command, int flags,
	      message_handler *handler, void *context);
int ibgw_route(struct ibgw_client *client, struct nl_msg *request);
int ibgw_subscribe(struct ibgw_client *client, const char *group);
int ibgw_receive(struct ibgw_client *client, message_handler *handler, void *context);
uint64_t attribute_number(const struct nlattr *attr);
struct nlattr *attribute_in(const struct nlattr *nest, int type);

#endif /* IBGW_LIBIBGW_NETLINK_CLIENT_H */
