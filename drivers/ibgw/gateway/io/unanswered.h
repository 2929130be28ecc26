/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The connection requests that peers do not answer. A REP counts as one too, since it awaits an
 * RTU. The counts go by address, because a relay keeps no peers for a prefix.
 */
#ifndef IBGW_GATEWAY_IO_UNANSWERED_H
#define IBGW_GATEWAY_IO_UNANSWERED_H

#include "gateway/lib/table.h"
#include "gateway/state/partition.h"

struct ibgw_cm_mad;
struct ibgw_gateway;

#define IBGW_MAX_OPEN_REQUESTS		16384
#define IBGW_MAX_UNANSWERED_PEERS	16384

/* Only the worker adds, changes and removes these, except that any answer clears `silent`. */
struct ibgw_unanswered_peer {
	struct ibgw_entry entry;
	struct in6_addr address;
	struct in6_addr host;		/* whose request was the last; the table's lock guards it */
	unsigned long requests;
	unsigned long last;		/* when one was last counted */
	u32 serial;			/* its place in a dump of its bucket */
	bool silent;			/* it has answered nothing since that was sent */
	bool reported;			/* `silent`, as of the last event */
};

struct ibgw_unanswered {
	struct ibgw_gateway *gw;
	struct ibgw_table requests;	/* in the order in which they are next looked at */
	struct ibgw_table peers;	/* in the order of their last unanswered request */
	u32 next_serial;
};

void ibgw_unanswered_to_peer(struct ibgw_partition *part, const struct in6_addr *peer,
			     const struct in6_addr *host, const struct ibgw_cm_mad *mad,
			     unsigned long now);
void ibgw_unanswered_from_peer(struct ibgw_partition *part, const struct in6_addr *peer,
			       const struct ibgw_cm_mad *mad, unsigned long now);
void ibgw_unanswered_heard(struct ibgw_partition *part, const struct in6_addr *peer,
			   unsigned long now);
struct ibgw_unanswered_peer *ibgw_unanswered_find(struct ibgw_partition *part,
						  const struct in6_addr *peer);
struct ibgw_unanswered_peer *ibgw_unanswered_next(struct ibgw_gateway *gw, unsigned long *index);
void ibgw_unanswered_age(struct ibgw_gateway *gw, unsigned long now);
int ibgw_unanswered_init(struct ibgw_gateway *gw);
void ibgw_unanswered_remove(struct ibgw_partition *part);
void ibgw_unanswered_destroy(struct ibgw_gateway *gw);

#endif /* IBGW_GATEWAY_IO_UNANSWERED_H */
