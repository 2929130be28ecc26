/* SPDX-License-Identifier: GPL-2.0-or-later */
/* InfiniBand's packet headers, and arithmetic on their fields. */
#ifndef IBGW_WIRE_HEADERS_H
#define IBGW_WIRE_HEADERS_H

#include "base.h"

#define IBGW_MAX_PAYLOAD	4096
#define IBGW_ICRC_LEN		4
#define IBGW_VCRC_LEN		2
#define IBGW_MAD_VERSION	1
#define IBGW_MAD_LEN		256
#define IBGW_ROCE_PORT		4791

#define IBGW_LID_MULTICAST	0xc000
#define IBGW_LID_PERMISSIVE	0xffff
#define IBGW_VL15		15
#define IBGW_PKEY_FULL		0x8000
#define IBGW_PKEY_DEFAULT	0xffff
#define IBGW_QPN_SMI		0
#define IBGW_QPN_GSI		1
#define IBGW_QPN_MULTICAST	0xffffff
#define IBGW_QKEY_GSI		0x80010000
#define IBGW_QKEY_CONTROLLED	0x80000000
#define IBGW_24_BITS		0xffffff

struct ibgw_lrh {
	u8 vl_version;
	u8 sl_next;
	__be16 dlid;
	__be16 words;		/* from LRH to ICRC */
	__be16 slid;
} __packed;

#define IBGW_LRH_VL		0xf0
#define IBGW_LRH_VERSION	0x0f
#define IBGW_LRH_SL		0xf0
#define IBGW_LRH_NEXT		0x03
#define IBGW_LRH_NEXT_BTH	2
#define IBGW_LRH_NEXT_GRH	3
#define IBGW_LRH_WORDS		0x07ff

/* The GRH has the layout of an IPv6 header. */
#define IBGW_GRH_LEN		sizeof(struct ipv6hdr)
#define IBGW_GRH_NEXT_BTH	0x1b

struct ibgw_bth {
	u8 opcode;
	u8 flags;
	__be16 pkey;
	__be32 qpn;		/* the top byte holds FECN and BECN */
	__be32 psn;		/* the top bit asks for an acknowledgment */
} __packed;

#define IBGW_BTH_SOLICITED	0x80
#define IBGW_BTH_MIGRATED	0x40
#define IBGW_BTH_PAD		0x30
#define IBGW_BTH_VERSION	0x0f
#define IBGW_BTH_ACK_REQUEST	0x80000000
#define IBGW_BTH_FECN		0x80000000	/* beside the QPN. The ICRC covers neither. */
#define IBGW_BTH_BECN		0x40000000

struct ibgw_deth {
	__be32 qkey;
	__be32 source_qpn;
} __packed;

struct ibgw_reth {
	__be64 address;
	__be32 rkey;
	__be32 length;
} __packed;

/* FLUSH has this before its RETH. */
struct ibgw_feth {
	__be32 bits;
	struct ibgw_reth reth;
} __packed;

#define IBGW_FETH_PLACEMENT	0x0f
#define IBGW_FETH_GLOBAL	0x01	/* a placement: visible to all, if not yet persistent */
#define IBGW_FETH_LEVEL		0x30
#define IBGW_FETH_REGION	0x10	/* a level: all of the key's memory, and not a range */

struct ibgw_atomic_eth {
	__be64 address;
	__be32 rkey;
	__be64 swap_add;
	__be64 compare;
} __packed;

struct ibgw_aeth {
	__be32 syndrome_msn;
} __packed;

struct ibgw_atomic_ack {
	struct ibgw_aeth aeth;
	__be64 original;
} __packed;

#define IBGW_SYNDROME_KIND	0xe0
#define IBGW_SYNDROME_VALUE	0x1f

enum ibgw_syndrome {
	IBGW_KIND_ACK		= 0x00,
	IBGW_ACK_UNCOUNTED	= 0x1f,	/* an ACK without end-to-end credits */
	IBGW_KIND_RNR		= 0x20,
	IBGW_NAK_SEQUENCE	= 0x60,
	IBGW_NAK_INVALID	= 0x61,
	IBGW_NAK_ACCESS		= 0x62,
	IBGW_NAK_OPERATION	= 0x63,
};

#define IBGW_MAX_NETWORK_LEN	(sizeof(struct ibgw_lrh) + IBGW_GRH_LEN)
#define IBGW_MAX_TRANSPORT_LEN	(sizeof(struct ibgw_bth) + sizeof(struct ibgw_atomic_eth))
#define IBGW_MIN_PACKET		(sizeof(struct ibgw_lrh) + sizeof(struct ibgw_bth) + IBGW_ICRC_LEN)
#define IBGW_MAX_PACKET		(IBGW_MAX_NETWORK_LEN + IBGW_MAX_TRANSPORT_LEN + \
				 IBGW_MAX_PAYLOAD + IBGW_ICRC_LEN)

static inline u8 ibgw_lrh_vl(const struct ibgw_lrh *lrh)
{
	return FIELD_GET(IBGW_LRH_VL, lrh->vl_version);
}

static inline u8 ibgw_lrh_sl(const struct ibgw_lrh *lrh)
{
	return FIELD_GET(IBGW_LRH_SL, lrh->sl_next);
}

/* Of a packet whose headers have been checked. */
static inline struct ibgw_bth *ibgw_lrh_bth(struct ibgw_lrh *lrh)
{
	bool global = (lrh->sl_next & IBGW_LRH_NEXT) == IBGW_LRH_NEXT_GRH;

	return (struct ibgw_bth *)((u8 *)(lrh + 1) + (global ? IBGW_GRH_LEN : 0));
}

static inline u32 ibgw_bth_qpn(const struct ibgw_bth *bth)
{
	return be32_to_cpu(bth->qpn) & IBGW_24_BITS;
}

static inline u32 ibgw_bth_psn(const struct ibgw_bth *bth)
{
	return be32_to_cpu(bth->psn) & IBGW_24_BITS;
}

static inline u32 ibgw_deth_source(const struct ibgw_deth *deth)
{
	return be32_to_cpu(deth->source_qpn) & IBGW_24_BITS;
}

static inline bool ibgw_lid_is_multicast(u16 lid)
{
	return lid >= IBGW_LID_MULTICAST && lid != IBGW_LID_PERMISSIVE;
}

static inline bool ibgw_lid_is_unicast(u16 lid)
{
	return lid && lid < IBGW_LID_MULTICAST;
}

/* Two limited members of a partition may not talk to each other. */
static inline bool ibgw_pkey_match(u16 a, u16 b)
{
	return (a & ~IBGW_PKEY_FULL) && !((a ^ b) & ~IBGW_PKEY_FULL) && ((a | b) & IBGW_PKEY_FULL);
}

static inline u32 ibgw_psn_add(u32 psn, u32 count)
{
	return (psn + count) & IBGW_24_BITS;
}

/* How far @a is ahead of @b; negative when it is behind. */
static inline s32 ibgw_psn_diff(u32 a, u32 b)
{
	return (s32)((a - b) << 8) >> 8;
}

/* MTUs travel as codes, from 1 for 256 bytes to 5 for 4096. */
static inline unsigned int ibgw_mtu_bytes(u8 code)
{
	return 128U << code;
}

/* Of the five bits in which the specification gives any timeout. */
static inline u64 ibgw_timeout_ns(u8 code)
{
	return 4096ULL << code;
}

#endif /* IBGW_WIRE_HEADERS_H */
