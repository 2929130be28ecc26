/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_LINK_CARRIER_H
#define IBGW_LINK_CARRIER_H

#include "link.h"

int ibgw_link_attach(struct ibgw_link *link, struct net_device *carrier,
		     struct netlink_ext_ack *extack);
void ibgw_link_pair(struct ibgw_link *a, struct ibgw_link *b);
void ibgw_link_unplug(struct ibgw_link *link);
bool ibgw_medium_ready(struct ibgw_link *link);

int ibgw_carrier_init(void);
void ibgw_carrier_exit(void);

#endif /* IBGW_LINK_CARRIER_H */
