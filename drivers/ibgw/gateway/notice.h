/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Congestion notices across the gateway, and the state of the flows that they are for. */
#ifndef IBGW_GATEWAY_NOTICE_H
#define IBGW_GATEWAY_NOTICE_H

#include "rdma.h"

/* A connection, by its peer's QP. Readers use RCU, and the table's lock guards changes. */
struct ibgw_flow {
	struct ibgw_entry entry;
	struct in6_addr peer_address;
	u32 name;		/* the peer's QPN, or a request's ID while it is `requested` */
	u32 requester_qpn;
	u32 host_qpn;		/* zero unless it is `open` */
	__be32 peer_id;
	u16 host_lid;
	u8 state;
	unsigned long used;	/* when it was set up, or last had a notice or data */
	atomic64_t next_notice[2];	/* toward RoCE, and toward InfiniBand */
};

/* flow.c; under RCU, with bottom halves off */
struct ibgw_flow *ibgw_flow_find(struct ibgw_gateway *gw, const struct ibgw_peer *peer, u32 qpn);
struct ibgw_flow *ibgw_flow_get(struct ibgw_gateway *gw, const struct ibgw_peer *peer, u32 qpn);
void ibgw_flow_used(struct ibgw_gateway *gw, const struct ibgw_peer *peer, u32 qpn);
void ibgw_flow_snoop(struct ibgw_gateway *gw, const struct ibgw_peer *peer, u16 host_lid,
		     const struct ibgw_cm_mad *mad, bool from_roce);
/* Under the fabric's lock. */
void ibgw_flows_age(struct ibgw_gateway *gw);

/* notice.c. @source, @eth and @path are those that a packet of the flow would get. */
void ibgw_notify_peer(struct ibgw_gateway *gw, struct ibgw_peer *peer, u32 qpn,
		      const struct in6_addr *source, struct ethhdr *eth, bool only_if_spaced);
enum ibgw_drop ibgw_notice_to_roce(struct ibgw_gateway *gw, struct ibgw_peer *peer,
				   struct sk_buff *skb, const struct in6_addr *source,
				   struct ethhdr *eth);
enum ibgw_drop ibgw_notice_to_ib(struct ibgw_gateway *gw, struct ibgw_peer *peer,
				 struct sk_buff *skb, struct ibgw_ib_path *path);
void ibgw_uplink_marked(struct ibgw_qos *qos, const struct sk_buff *skb);

#endif /* IBGW_GATEWAY_NOTICE_H */
