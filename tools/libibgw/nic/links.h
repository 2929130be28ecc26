/* SPDX-License-Identifier: GPL-2.0-or-later */
/* This namespace's interfaces with their devices, and which of them a gateway's traffic uses. */
#ifndef IBGW_LIBIBGW_NIC_LINKS_H
#define IBGW_LIBIBGW_NIC_LINKS_H

#include <linux/rtnetlink.h>

#include "netlink/client.h"

/* Its texts point into the message, and are empty if that lacks them. */
struct ibgw_link {
	struct ibgw_link *next;
	struct nl_msg *message;		/* the kernel's RTM_NEWLINK */
	const char *name, *kind;
	const char *bus, *device;	/* as sysfs and devlink name them */
	int index, master, lower;
	unsigned int vlan;
	bool used;
};

#define for_each_ibgw_link(each, links) \
	for (struct ibgw_link *(each) = (links); (each); (each) = (each)->next)
/* @many is a route's RTA_MULTIPATH, or NULL. */
#define for_each_next_hop(hop, many, left) \
	for ((left) = (many) ? nla_len(many) : 0, (hop) = (many) ? nla_data(many) : NULL; \
	     (left) >= (int)sizeof(*(hop)) && RTNH_OK(hop, left); \
	     (left) -= RTNH_ALIGN((hop)->rtnh_len), (hop) = RTNH_NEXT(hop))

/* @links starts as NULL, and must be freed even after a failure. */
int ibgw_links_load(struct ibgw_client *client, struct ibgw_link **links);
void ibgw_links_free(struct ibgw_link **links);
struct ibgw_link *ibgw_link_at(struct ibgw_link *links, int index);
struct ibgw_link *ibgw_link_named(struct ibgw_link *links, const char *name);
const struct ifinfomsg *ibgw_link_header(const struct ibgw_link *link);
struct nlattr *ibgw_link_attribute(const struct ibgw_link *link, int type);
struct nlattr *ibgw_link_info(const struct ibgw_link *link, int type);
/* NULL unless it is a port of a master of that kind. */
struct ibgw_link *ibgw_link_master(struct ibgw_link *links, const struct ibgw_link *link,
				   const char *kind);
/* Each marks an interface as used, with all beneath it that get its packets unwrapped. */
void ibgw_links_use(struct ibgw_link *links, struct ibgw_link *link);
void ibgw_links_use_toward(struct ibgw_link *links, const char *gateway, unsigned int vlan,
			   const void *peer, size_t size);

#endif /* IBGW_LIBIBGW_NIC_LINKS_H */
