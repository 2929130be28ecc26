/* SPDX-License-Identifier: GPL-2.0-or-later */
/* ibgw's qdisc, as a gateway's uplink or alone. Stock tc cannot parse its options. */
#ifndef IBGW_LIBIBGW_NETLINK_QDISC_H
#define IBGW_LIBIBGW_NETLINK_QDISC_H

#include "client.h"

struct ibgw_qdisc {
	uint32_t gateway;	/* its interface's index, or zero for a qdisc alone */
	const char *name;
	uint32_t index;
};

/* @options is from ibgw_request(), with a rate, a pause mode or a size. These free it. */
int ibgw_qdisc_add(struct ibgw_client *client, const struct ibgw_qdisc *qdisc,
		   struct nl_msg *options);
int ibgw_qdisc_set(struct ibgw_client *client, const struct ibgw_qdisc *qdisc,
		   struct nl_msg *options);
int ibgw_qdisc_del(struct ibgw_client *client, const struct ibgw_qdisc *qdisc);
/* Fails, saying how to remove the root qdisc of another kind that the interface has. */
int ibgw_qdisc_in_the_way(struct ibgw_client *client, const char *name);

/* A gateway's qdiscs outlive it. List them before it goes, and remove them after. */
struct json_object *ibgw_qdiscs_of(struct ibgw_client *client, struct nl_msg *about_gateway);
int ibgw_qdiscs_remove(struct ibgw_client *client, struct json_object *qdiscs);

#endif /* IBGW_LIBIBGW_NETLINK_QDISC_H */
