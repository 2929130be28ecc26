/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Warnings about NICs, for the client's on_warning. None fails, or changes the client's reason. */
#ifndef IBGW_LIBIBGW_NIC_WARN_H
#define IBGW_LIBIBGW_NIC_WARN_H

#include "netlink/client.h"

struct config;

void ibgw_warn_of_uplink(const struct ibgw_client *client, unsigned int index);
void ibgw_warn_of_peer(const struct ibgw_client *client, const char *gateway, unsigned int vlan,
		       const void *peer, size_t size);
/* These cover the uplinks, and the interfaces that lead to the peers. */
void ibgw_warn_of_gateway(const struct ibgw_client *client, const char *gateway);
void ibgw_warn_of_config(const struct config *config);

#endif /* IBGW_LIBIBGW_NIC_WARN_H */
