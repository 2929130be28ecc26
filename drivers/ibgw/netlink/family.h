/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The generic netlink family. Documentation/netlink/ibgw.yaml specifies it. */
#ifndef IBGW_NETLINK_FAMILY_H
#define IBGW_NETLINK_FAMILY_H

#include <net/genetlink.h>
#include <uapi/linux/ibgw.h>

extern struct genl_family ibgw_family;

int ibgw_netlink_init(void);
void ibgw_netlink_exit(void);

#endif /* IBGW_NETLINK_FAMILY_H */
