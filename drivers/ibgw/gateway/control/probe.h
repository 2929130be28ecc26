/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Probing whether a host has an address. A bridge asks by ARP or neighbour discovery. A router
 * pings, as the host may be several hops away, with a cookie that only the real host gets to see.
 */
#ifndef IBGW_GATEWAY_CONTROL_PROBE_H
#define IBGW_GATEWAY_CONTROL_PROBE_H

#include <linux/siphash.h>

#include "gateway/state/partition.h"

struct ibgw_gateway;

/* The fabric's lock guards it. */
struct ibgw_prober {
	struct socket *sockets[IBGW_MAX_PARTITIONS][IBGW_FAMILIES];
	siphash_key_t key;
};

void ibgw_probe_send(struct ibgw_partition *part, const struct in6_addr *address);
bool ibgw_probe_next_answer(struct ibgw_partition *part, struct in6_addr *address);
void ibgw_prober_init(struct ibgw_gateway *gw);
void ibgw_prober_stop(struct ibgw_gateway *gw);
void ibgw_prober_destroy(struct ibgw_gateway *gw);

#endif /* IBGW_GATEWAY_CONTROL_PROBE_H */
