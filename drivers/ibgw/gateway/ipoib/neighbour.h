/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What ARP and IPv6's neighbour discovery have in common, apart from their formats. */
#ifndef IBGW_GATEWAY_IPOIB_NEIGHBOUR_H
#define IBGW_GATEWAY_IPOIB_NEIGHBOUR_H

#include "ipoib.h"

/* The sender tells its link address, and asks for the target's or answers the target. */
struct ibgw_discovery {
	struct in6_addr sender;		/* zero in a probe */
	struct in6_addr target;		/* zero or multicast in an answer to everybody */
	bool request;
	bool router;
};

/* How a message arrived from InfiniBand. */
struct ibgw_arrival {
	const struct ibgw_packet *pkt;
	const struct ibgw_peer *peer;			/* whose virtual CA it was for, if any */
	const struct ibgw_ipoib_address *sender;	/* IPv6 may leave it out */
};

enum ibgw_drop ibgw_neighbour_from_ib(struct ibgw_partition *part,
				      const struct ibgw_discovery *message,
				      const struct ibgw_arrival *arrival);
enum ibgw_drop ibgw_neighbour_from_ethernet(struct ibgw_partition *part,
					    const struct ibgw_discovery *message,
					    const struct ethhdr *eth, const struct ibgw_host *host);
void ibgw_neighbour_request(struct ibgw_partition *part, const struct in6_addr *target,
			    const struct ibgw_host *host);
void ibgw_neighbour_solicit(struct ibgw_partition *part, const struct in6_addr *target);
void ibgw_neighbour_probe(struct ibgw_partition *part, const struct in6_addr *target);
void ibgw_neighbour_announce(struct ibgw_peer *peer, bool gone);
void ibgw_neighbours_age(struct ibgw_gateway *gw);

#endif /* IBGW_GATEWAY_IPOIB_NEIGHBOUR_H */
