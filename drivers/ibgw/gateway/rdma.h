/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RDMA packets across the gateway. */
#ifndef IBGW_GATEWAY_RDMA_H
#define IBGW_GATEWAY_RDMA_H

#include "host.h"
#include "peer.h"

#define IBGW_MAX_CONNECTIONS 8192

struct ibgw_cm_mad;

/* rdma.c */
enum ibgw_drop ibgw_rdma_to_roce(struct ibgw_gateway *gw, struct ibgw_peer *peer,
				 struct sk_buff *skb, struct ibgw_packet *pkt);
enum ibgw_drop ibgw_rdma_multicast_to_roce(struct ibgw_partition *part, struct sk_buff *skb,
					   struct ibgw_packet *pkt);
enum ibgw_drop ibgw_rdma_to_ib(struct ibgw_partition *part, struct sk_buff *skb,
			       const struct ethhdr *eth, const struct ibgw_host *host);
void ibgw_path_to_roce(struct ibgw_gateway *gw, struct ibgw_roce_path *path,
		       const struct in6_addr *source, const struct in6_addr *destination,
		       u8 priority, u32 qpn);

/* connect.c */
struct sk_buff *ibgw_cm_wrap(const struct ibgw_cm_mad *mad, struct ibgw_packet *pkt);
enum ibgw_drop ibgw_connect_to_roce(struct ibgw_gateway *gw, struct ibgw_peer *peer,
				    struct sk_buff *skb);
enum ibgw_drop ibgw_connect_to_ib(struct ibgw_gateway *gw, struct ibgw_peer *peer,
				  const struct ibgw_host *host, struct sk_buff *skb);
enum ibgw_drop ibgw_connect_misdirected(struct ibgw_partition *part, struct sk_buff *skb);

/* connection.c */
const struct in6_addr *ibgw_connection_source(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
					      const struct ibgw_host *host, u32 qpn);
enum ibgw_drop ibgw_connection_open(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
				    const struct ibgw_cm_mad *mad, const struct ibgw_host *host,
				    const struct in6_addr *address);
void ibgw_connection_follow(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
			    const struct ibgw_cm_mad *mad, const struct ibgw_host *host,
			    bool from_roce);
void ibgw_connections_age(struct ibgw_gateway *gw, unsigned long now);

/* Everything that goes to RoCEv2's port is judged as RoCEv2, so none slips through as IP. */
static inline bool ibgw_is_roce(const struct sk_buff *skb)
{
	unsigned int offset = ibgw_transport_offset(skb, IPPROTO_UDP);
	__be16 copy, *port;

	if (!offset)
		return false;
	port = skb_header_pointer(skb, offset + offsetof(struct udphdr, dest), sizeof(copy), &copy);
	return port && *port == htons(IBGW_ROCE_PORT);
}

#endif /* IBGW_GATEWAY_RDMA_H */
