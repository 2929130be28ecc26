/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What Linux's IP routes say about a peer. The switch's routes are in switch/route.h. */
#ifndef IBGW_GATEWAY_STATE_IP_ROUTE_H
#define IBGW_GATEWAY_STATE_IP_ROUTE_H

#include "peer.h"

int ibgw_ip_route_vrf(const struct ibgw_partition *part);
bool ibgw_ip_route_leads_away(struct ibgw_partition *part, const struct in6_addr *address);
int ibgw_ip_route_output(struct ibgw_partition *part, struct sk_buff *skb,
			 const struct in6_addr *address);
const struct net_device *ibgw_ip_route_dev(struct ibgw_partition *part,
					   const struct in6_addr *address);
bool ibgw_ip_route_dev_is_inward(const struct ibgw_partition *part, const struct net_device *dev);
bool ibgw_ip_route_by_subnet(struct ibgw_partition *part, const struct in6_addr *address,
			     struct in6_addr *next_hop);
bool ibgw_ip_route_peer_is_local(const struct ibgw_peer *peer);
int ibgw_ip_route_check_peer(struct ibgw_partition *part, const struct in6_addr *address,
			     struct netlink_ext_ack *extack);
enum ib_mtu ibgw_ip_route_mtu(struct ibgw_partition *part, const struct in6_addr *address);

#endif /* IBGW_GATEWAY_STATE_IP_ROUTE_H */
