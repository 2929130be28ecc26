/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creating and destroying peers, and keeping the subnet's view of them current. */
#ifndef IBGW_GATEWAY_CONTROL_PEER_OPS_H
#define IBGW_GATEWAY_CONTROL_PEER_OPS_H

#include "gateway/state/peer.h"

struct ibgw_gateway;
struct ibgw_prefix;

void ibgw_peers_announce(struct ibgw_gateway *gw);
struct ibgw_peer *ibgw_peer_create(struct ibgw_partition *part, const struct in6_addr *address,
				   const struct ibgw_peer_settings *settings,
				   struct ibgw_prefix *prefix, struct netlink_ext_ack *extack);
int ibgw_peer_add(struct ibgw_partition *part, const struct in6_addr *address,
		  const struct ibgw_peer_settings *settings, struct netlink_ext_ack *extack);
void ibgw_peer_destroy(struct ibgw_gateway *gw, struct ibgw_peer *peer);
int ibgw_peer_del(struct ibgw_partition *part, const struct in6_addr *address);
void ibgw_peers_remove(struct ibgw_partition *part);
void ibgw_peers_follow_routes(struct ibgw_gateway *gw);

#endif /* IBGW_GATEWAY_CONTROL_PEER_OPS_H */
