/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Addresses that may become peers. A function that adds one returns false if no peer can come
 * of it.
 */
#ifndef IBGW_GATEWAY_STATE_CANDIDATE_H
#define IBGW_GATEWAY_STATE_CANDIDATE_H

#include "gateway/lib/table.h"
#include "partition.h"

struct ibgw_gateway;

#define IBGW_MAX_CANDIDATES	16000
#define IBGW_PEER_PROBES	3

/* The table is in the order in which they need attention. */
struct ibgw_candidate {
	struct ibgw_entry entry;
	struct in6_addr address;
	unsigned long due;
	u16 vlan;
	u8 mac[ETH_ALEN];
	u8 probes;
	bool answered;
};

bool ibgw_candidate_add(struct ibgw_partition *part, const struct in6_addr *address);
bool ibgw_candidate_answered(struct ibgw_partition *part, const struct in6_addr *address,
			     const u8 *mac);
bool ibgw_candidate_take_due(struct ibgw_gateway *gw, struct ibgw_candidate *copy);
void ibgw_candidate_del(struct ibgw_partition *part, const struct in6_addr *address);

#endif /* IBGW_GATEWAY_STATE_CANDIDATE_H */
