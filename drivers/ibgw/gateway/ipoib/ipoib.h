/* SPDX-License-Identifier: GPL-2.0-or-later */
/* IP over InfiniBand, in datagram mode. */
#ifndef IBGW_GATEWAY_IPOIB_IPOIB_H
#define IBGW_GATEWAY_IPOIB_IPOIB_H

#include "gateway/state/gateway.h"

struct ibgw_ipoib_address {
	__be32 qpn;		/* the top byte offers connected mode, which we never take up */
	u8 gid[16];
} __packed;

/* Where on the subnet a datagram goes. */
struct ibgw_destination {
	struct ibgw_ib_path path;
	u32 qpn;
	u8 priority;
};

enum ibgw_drop ibgw_ipoib_destination(struct ibgw_partition *part, const struct ibgw_host *host,
				      const struct in6_addr *ip, struct ibgw_destination *to);
enum ibgw_drop ibgw_ipoib_send(struct ibgw_partition *part, const struct sk_buff *body,
			       __be16 ethertype, const struct ibgw_destination *to);
enum ibgw_drop ibgw_ipoib_apply_peer_pkey(struct ibgw_peer *peer, struct ibgw_destination *to);
enum ibgw_drop ibgw_ipoib_transmit(struct ibgw_partition *part, struct sk_buff *skb,
				   const struct ibgw_host *host);
bool ibgw_ipoib_ethernet_destination(struct ibgw_partition *part, const struct ibgw_peer *peer,
				     u32 qpn, u8 *mac);
bool ibgw_ipoib_may_reach(struct ibgw_peer *peer, const struct ibgw_packet *pkt);
enum ibgw_drop ibgw_ipoib_receive(struct ibgw_partition *part, const struct ibgw_peer *peer,
				  struct sk_buff *skb, struct ibgw_packet *pkt);

static inline void *ibgw_ipoib_body(const struct ibgw_packet *pkt)
{
	return ibgw_packet_payload(pkt) + IBGW_IPOIB_HEADER_LEN;
}

static inline unsigned int ibgw_ipoib_body_len(const struct ibgw_packet *pkt)
{
	return pkt->payload_len - IBGW_IPOIB_HEADER_LEN;
}

static inline bool ibgw_ipoib_has_qkey(const struct ibgw_partition *part,
				       const struct ibgw_packet *pkt)
{
	const struct ibgw_deth *deth = ibgw_packet_extension(pkt);

	return pkt->flags & IBGW_OP_DETH && ibgw_broadcast_joined(part) &&
	       be32_to_cpu(deth->qkey) == READ_ONCE(part->broadcast.qkey);
}

/* A peer may have a QP with IPoIB's number; the Q_Key tells them apart. */
static inline bool ibgw_ipoib_is_datagram(const struct ibgw_partition *part,
					  const struct ibgw_packet *pkt)
{
	return ibgw_bth_qpn(pkt->bth) == IBGW_IPOIB_QPN && ibgw_ipoib_has_qkey(part, pkt);
}

/* Hosts take such a datagram for IP, whether or not the gateway port is in their group. */
static inline bool ibgw_ipoib_may_pass_for_ip(const struct ibgw_partition *part,
					      const struct ibgw_packet *pkt)
{
	const struct ibgw_deth *deth = ibgw_packet_extension(pkt);

	return pkt->flags & IBGW_OP_DETH &&
	       be32_to_cpu(deth->qkey) == READ_ONCE(part->broadcast.qkey);
}

#endif /* IBGW_GATEWAY_IPOIB_IPOIB_H */
