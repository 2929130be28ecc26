/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The prefixes within which peers are learned. Those of one partition never overlap. */
#ifndef IBGW_GATEWAY_STATE_PREFIX_H
#define IBGW_GATEWAY_STATE_PREFIX_H

#include "peer.h"

#define IBGW_MAX_PREFIXES	64
#define IBGW_DEFAULT_AGE	300
#define IBGW_MAX_AGE		86400

struct ibgw_prefix {
	struct in6_addr address;
	u8 len;			/* counts the 96 bits before an IPv4 address too */
	struct ibgw_partition *part;
	struct ibgw_peer_settings settings;
	u32 limit;
	u32 age;		/* seconds of silence before a peer is probed again */
	u32 peers;
	struct list_head idle;	/* those that had no RDMA for their age, at the last look */
	struct rcu_head rcu;
};

struct ibgw_prefix *ibgw_prefix_at(struct ibgw_partition *part, int slot);
bool ibgw_prefix_contains(const struct ibgw_prefix *prefix, const struct in6_addr *address);
struct ibgw_prefix *ibgw_prefix_of(struct ibgw_partition *part, const struct in6_addr *address);
bool ibgw_prefixes_shared(struct ibgw_partition *part);
bool ibgw_prefix_has_room(const struct ibgw_prefix *prefix);

#endif /* IBGW_GATEWAY_STATE_PREFIX_H */
