/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Validation of InfiniBand and RoCEv2 packets, and the building of their network headers. */
#ifndef IBGW_WIRE_PACKET_H
#define IBGW_WIRE_PACKET_H

#include "drop.h"
#include "opcode.h"

/* A parser reads no further than this, or than the packet's length if that is less. */
#define IBGW_PARSE_LEN (IBGW_MAX_NETWORK_LEN + sizeof(struct ibgw_bth) + sizeof(struct ibgw_deth))

enum ibgw_format {
	IBGW_IB_LOCAL,
	IBGW_IB_GLOBAL,
	IBGW_ROCE_IPV4,
	IBGW_ROCE_IPV6,
};

/* A view of a packet whose lengths agree with each other. */
struct ibgw_packet {
	u8 *head;		/* the LRH, or the IP header */
	struct ibgw_bth *bth;
	u16 len;		/* from head to the end of the ICRC */
	u16 payload_len;	/* without the pad */
	u16 flags;		/* enum ibgw_opcode_flags */
	u8 header_len;		/* the BTH and its extensions */
	u8 format;
};

struct ibgw_ib_path {
	u16 dlid;
	u16 slid;
	u16 pkey;
	u8 sl;
	u8 vl;
	bool global;		/* the rest is for the GRH */
	u8 traffic_class;
	u8 hop_limit;
	u32 flow_label;
	struct in6_addr sgid;
	struct in6_addr dgid;
};

/* IPv4 addresses are mapped into IPv6, as in RoCEv2's GIDs. */
struct ibgw_roce_path {
	struct in6_addr source;
	struct in6_addr destination;
	u16 source_port;
	u8 traffic_class;
	u8 hop_limit;
};

enum ibgw_drop ibgw_parse_ib(struct ibgw_packet *pkt, u8 *lrh, unsigned int len);
enum ibgw_drop ibgw_parse_roce(struct ibgw_packet *pkt, u8 *ip, unsigned int len);

void ibgw_address_ib(struct ibgw_packet *pkt, const struct ibgw_ib_path *path);
void ibgw_address_roce(struct ibgw_packet *pkt, const struct ibgw_roce_path *path);

void ibgw_packet_init(struct ibgw_packet *pkt, void *bth, u8 opcode, u32 qpn, u32 psn,
		      unsigned int payload_len);
void ibgw_cnp_init(struct ibgw_packet *pkt, void *bth, u8 opcode, u32 qpn);
void ibgw_packet_view(struct ibgw_packet *pkt, void *bth, unsigned int len);

#define IBGW_CNP_PACKET_LEN (sizeof(struct ibgw_bth) + IBGW_CNP_LEN + IBGW_ICRC_LEN)

/* Data of a connection: what a CNP can slow down. */
static inline bool ibgw_packet_is_flow(const struct ibgw_packet *pkt)
{
	return pkt->payload_len && !(pkt->flags & (IBGW_OP_DETH | IBGW_OP_CNP));
}

/* From the BTH to the end of the ICRC. */
static inline unsigned int ibgw_transport_len(u8 opcode, unsigned int payload_len)
{
	return ibgw_opcodes[opcode].header_len + ALIGN(payload_len, 4) + IBGW_ICRC_LEN;
}

static inline unsigned int ibgw_network_len(const struct ibgw_packet *pkt)
{
	return (u8 *)pkt->bth - pkt->head;
}

static inline struct ibgw_lrh *ibgw_packet_lrh(const struct ibgw_packet *pkt)
{
	return (struct ibgw_lrh *)pkt->head;
}

static inline struct ipv6hdr *ibgw_packet_grh(const struct ibgw_packet *pkt)
{
	if (pkt->format != IBGW_IB_GLOBAL)
		return NULL;
	return (struct ipv6hdr *)(ibgw_packet_lrh(pkt) + 1);
}

/* The DETH, RETH, AETH or AtomicETH: no opcode has two of them. */
static inline void *ibgw_packet_extension(const struct ibgw_packet *pkt)
{
	return pkt->bth + 1;
}

static inline u8 *ibgw_packet_payload(const struct ibgw_packet *pkt)
{
	return (u8 *)pkt->bth + pkt->header_len;
}

/* The immediate data, or the key to invalidate. */
static inline __be32 *ibgw_packet_immediate(const struct ibgw_packet *pkt)
{
	return (__be32 *)ibgw_packet_payload(pkt) - 1;
}

/* @pkt is contiguous. ib_core would log each one of another base version, without any limit. */
static inline bool ibgw_packet_is_mad(const struct ibgw_packet *pkt)
{
	return pkt->bth->opcode == (IBGW_UD | IBGW_SEND_ONLY) && pkt->payload_len == IBGW_MAD_LEN &&
	       *ibgw_packet_payload(pkt) == IBGW_MAD_VERSION;
}

#endif /* IBGW_WIRE_PACKET_H */
