/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Peers on demand. An address within a prefix becomes a candidate when traffic names it, and a peer
 * once it has answered a probe. It stays one for as long as it goes on answering.
 */
#ifndef IBGW_GATEWAY_LEARN_H
#define IBGW_GATEWAY_LEARN_H

#include "peer.h"

#define IBGW_MAX_CANDIDATES	1024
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

/* prefix.c. Changes are made under RTNL. */
int ibgw_prefix_add(const struct ibgw_prefix *wanted, struct netlink_ext_ack *extack);
int ibgw_prefix_del(const struct ibgw_prefix *wanted);
struct ibgw_prefix *ibgw_prefix_of(struct ibgw_partition *part, const struct in6_addr *address);
/* A bit for the slot of each partition that has one. */
unsigned long ibgw_prefixes_partitions(struct ibgw_gateway *gw);
/* Under the fabric's lock. */
bool ibgw_prefixes_shared(struct ibgw_partition *part);
void ibgw_prefixes_remove(struct ibgw_partition *part);

/* learn.c. The first two return false if no peer can come of it. */
bool ibgw_learn(struct ibgw_partition *part, const struct in6_addr *address);
bool ibgw_learn_answered(struct ibgw_partition *part, const struct in6_addr *address,
			 const u8 *mac);
void ibgw_learn_doubt(struct ibgw_partition *part, const struct in6_addr *address);
void ibgw_learn_work(struct ibgw_gateway *gw);
void ibgw_learn_age(struct ibgw_gateway *gw);

/* probe.c; under the fabric's lock, apart from closing, which must not hold RTNL either */
void ibgw_probe_send(struct ibgw_partition *part, const struct in6_addr *address);
bool ibgw_probe_next_answer(struct ibgw_partition *part, struct in6_addr *address);
void ibgw_probe_silence(struct ibgw_gateway *gw);
void ibgw_probe_close(struct ibgw_gateway *gw);

#endif /* IBGW_GATEWAY_LEARN_H */
