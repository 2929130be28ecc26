/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Connections from another address than their host's usual one. A peer accepts a connection's
 * packets only from the address that it connected to, and they show nothing but a LID and its QPN.
 *
 * An entry's key is the peer's QPN, and its alias is the peer's communication ID. Those that may
 * be evicted come first in the table. One that is in use never is, however long it idles.
 */
#ifndef IBGW_GATEWAY_STATE_CONNECTION_H
#define IBGW_GATEWAY_STATE_CONNECTION_H

#include "host.h"
#include "peer.h"

struct ibgw_cm_mad;
struct ibgw_gateway;

#define IBGW_MAX_CONNECTIONS 32768

const struct in6_addr *ibgw_connection_peek_source(struct ibgw_gateway *gw,
						   const struct ibgw_peer *peer,
						   const struct ibgw_host *host, u32 qpn);
const struct in6_addr *ibgw_connection_source(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
					      const struct ibgw_host *host, u32 qpn);
enum ibgw_drop ibgw_connection_open(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
				    const struct ibgw_cm_mad *mad, const struct ibgw_host *host,
				    const struct in6_addr *address);
void ibgw_connection_follow(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
			    const struct ibgw_cm_mad *mad, const struct ibgw_host *host,
			    bool from_roce);
void ibgw_connections_age(struct ibgw_gateway *gw, unsigned long now);

#endif /* IBGW_GATEWAY_STATE_CONNECTION_H */
