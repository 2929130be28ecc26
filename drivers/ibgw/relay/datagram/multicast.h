/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_RELAY_DATAGRAM_MULTICAST_H
#define IBGW_RELAY_DATAGRAM_MULTICAST_H

#include <rdma/ib_verbs.h>

#include "relay/core/objects.h"
#include "wire/drop.h"

enum ibgw_drop ibgw_relay_group_ah_attr(struct ibgw_relay_port *port,
					const struct in6_addr *address, struct rdma_ah_attr *to);
void ibgw_relay_groups_work(struct ibgw_relay_port *port);
void ibgw_relay_groups_destroy(struct ibgw_relay_port *port);

#endif /* IBGW_RELAY_DATAGRAM_MULTICAST_H */
