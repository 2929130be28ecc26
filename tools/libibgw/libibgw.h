/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The netlink client that ibgwctl and ibgwd share. It prints nothing and never exits: a failure
 * returns NULL or a negative errno, and leaves its reason in the client. A client serves one thread.
 */
#ifndef IBGW_LIBIBGW_LIBIBGW_H
#define IBGW_LIBIBGW_LIBIBGW_H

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
};

/* client.c */
typedef void message_handler(struct nlmsghdr *message, void *context);
__attribute__((__format__(printf, 3, 4)))
int ibgw_fail(struct ibgw_client *client, int code, const char *format, ...);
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

/* rows.c */
enum field_kind {
	FIELD_NUMBER,
	FIELD_TEXT,
	FIELD_GUID,
	FIELD_PKEY,
	FIELD_MAC,
	FIELD_ADDRESS,
	FIELD_ADDRESSES,
	FIELD_STATE,
	FIELD_FLAG,
	FIELD_BITS,	/* the numbers of those that are set */
	FIELD_NUMBERS,	/* a list, from one attribute each */
	FIELD_COUNTERS,	/* those that the kernel names: an object, or in the row if the key is "" */
};

/* A list of them ends with a NULL key. */
struct field {
	const char *key;
	int attribute;
	enum field_kind kind;
	const char *const *states;	/* ends with NULL */
};

/* Owns @row. NULL says that the list starts again, so the rows so far are void. */
typedef void row_handler(struct json_object *row, void *context);

struct json_object *ibgw_text(const char *bytes, size_t len);
struct json_object *ibgw_read_row(struct nlmsghdr *message, const struct field *fields);
void ibgw_collect_row(struct json_object *row, void *array);
int ibgw_fetch_each(struct ibgw_client *client, struct nl_msg *request, uint8_t command, int flags,
		    const struct field *fields, row_handler *handler, void *context);
struct json_object *ibgw_fetch(struct ibgw_client *client, struct nl_msg *request, uint8_t command,
			       int flags, const struct field *fields);

/* listings.c: what `ibgwctl -j` shows. Each list of names ends with NULL. */
struct listing {
	const char *name;
	uint8_t command;
	int flags;	/* without NLM_F_DUMP, a gateway has one row */
	const struct field *fields;
};

extern const struct listing ibgw_listings[];
extern const struct field ibgw_event_fields[];
extern const char *const ibgw_speeds[], *const ibgw_pause_modes[], *const ibgw_trusts[],
	*const ibgw_roles[];
const struct listing *ibgw_listing(const char *name);
int ibgw_list_each(struct ibgw_client *client, const char *name, const char *gateway,
		   row_handler *handler, void *context);
struct json_object *ibgw_list(struct ibgw_client *client, const char *name, const char *gateway);

#endif /* IBGW_LIBIBGW_LIBIBGW_H */
