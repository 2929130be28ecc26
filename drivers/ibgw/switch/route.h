/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The route between an external port and a virtual CA, for the flow cache. Looking one up checks
 * all that forward.c checks, but counts and sends nothing. The fabric's route_changed() tells when
 * it is to be looked up again. What it points at lasts as long as the fabric.
 */
#ifndef IBGW_SWITCH_ROUTE_H
#define IBGW_SWITCH_ROUTE_H

#include "fabric.h"

struct ibgw_switch_route {
	struct ibgw_port *port;			/* the root's, at the link */
	struct ibgw_traffic __percpu *outer;	/* that port's */
	struct ibgw_traffic __percpu *inner;	/* the root's port's, toward the CA */
	struct ibgw_traffic __percpu *leaf;	/* a leaf's, or NULL */
	u8 vl;					/* toward the link */
};

bool ibgw_switch_route_to_vca(struct ibgw_switch_route *route, struct ibgw_port *port,
			      struct ibgw_vca *vca, const struct ibgw_ib_path *path);
bool ibgw_switch_route_from_vca(struct ibgw_switch_route *route, struct ibgw_vca *vca,
				const struct ibgw_ib_path *path);

static inline bool ibgw_switch_route_equal(const struct ibgw_switch_route *a,
					   const struct ibgw_switch_route *b)
{
	return a->port == b->port && a->inner == b->inner && a->leaf == b->leaf && a->vl == b->vl;
}

/* At every port but the link's. */
static __always_inline void ibgw_switch_route_count_inside(const struct ibgw_switch_route *route,
							   bool to_ca, unsigned int packets,
							   unsigned int bytes)
{
	ibgw_traffic_count(route->inner, to_ca, packets, bytes);
	if (route->leaf)
		ibgw_traffic_count(route->leaf, to_ca, packets, bytes);
}

/* At the link's port, for packets that came from the link and have no congestion bit. */
static __always_inline void ibgw_switch_route_count_arrivals(const struct ibgw_switch_route *route,
							     struct ibgw_stats __percpu *stats,
							     unsigned int packets,
							     unsigned int bytes)
{
	u8 port = route->port->number;

	ibgw_count_port(stats, port, false, IBGW_PORT_PACKETS, packets);
	ibgw_count_port(stats, port, false, IBGW_PORT_BYTES, bytes);
	ibgw_traffic_count(route->outer, false, packets, bytes);
}

#endif /* IBGW_SWITCH_ROUTE_H */
