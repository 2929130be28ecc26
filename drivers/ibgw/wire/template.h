/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Translation for the later packets of a flow, from what its first one became. Of all that the ICRC
 * covers before the QPN, they may differ from that one in their lengths, their opcode and flags,
 * and IPv4's ID and DF. Neither side may have a GRH.
 */
#ifndef IBGW_WIRE_TEMPLATE_H
#define IBGW_WIRE_TEMPLATE_H

#include "crc.h"

#define IBGW_ROCE_IPV4_LEN	(sizeof(struct iphdr) + sizeof(struct udphdr))
#define IBGW_ROCE_IPV6_LEN	(sizeof(struct ipv6hdr) + sizeof(struct udphdr))
#define IBGW_TRANSPORT_WORDS	((IBGW_MAX_TRANSPORT_LEN + IBGW_MAX_PAYLOAD + IBGW_ICRC_LEN) / 4)

struct ibgw_template {
	u8 headers[IBGW_ROCE_IPV6_LEN];
	u32 difference;		/* between the two prefixes, without the part of what may differ */
	u32 ipv4_sum;		/* of the header, without its length */
	__be16 pkey;
	bool ipv6;
};

/* The parts of a difference: of all the lengths, by IP version; and of IPv4's flags. */
extern u32 ibgw_length_effects[2][IBGW_TRANSPORT_WORDS + 1];
extern u32 ibgw_flags_effects[256];
/* The parts of a correction, for each length: of each four bits of IPv4's ID, the lowest first. */
extern u32 ibgw_id_corrections[IBGW_TRANSPORT_WORDS + 1][4][16];

/* After ibgw_crc_init(). */
void ibgw_templates_init(void);
void ibgw_template_to_roce(struct ibgw_template *template, const struct ibgw_packet *pkt,
			   const struct ibgw_roce_path *path);
void ibgw_template_to_ib(struct ibgw_template *template, const struct ibgw_packet *pkt,
			 const struct ibgw_ib_path *path);

/*
 * A packet's shape is all that its correction depends on, apart from its template and IPv4's ID.
 * That is the length from the BTH to the ICRC's end, and the flags of an IPv4 header that it has.
 */
static __always_inline u32 ibgw_packet_shape(const struct ibgw_packet *pkt)
{
	u32 len = pkt->len - ibgw_network_len(pkt);

	if (pkt->format != IBGW_ROCE_IPV4)
		return len;
	return pkt->head[offsetof(struct iphdr, frag_off)] << 16 | len;
}

static __always_inline u32 ibgw_shape_effect(bool ipv6, u32 shape)
{
	return ibgw_length_effects[ipv6][(u16)shape / 4] ^ ibgw_flags_effects[shape >> 16];
}

/* This part takes a multiplication, and most of a flow's packets have the same. */
static __always_inline u32 ibgw_shape_correction(const struct ibgw_template *template, u32 shape)
{
	return ibgw_icrc_carry((u16)shape,
			       template->difference ^ ibgw_shape_effect(template->ipv6, shape));
}

static __always_inline u32 ibgw_id_correction(const struct ibgw_packet *pkt)
{
	u32 (*parts)[16] = ibgw_id_corrections[(pkt->len - ibgw_network_len(pkt)) / 4];
	const u8 *id = pkt->head + offsetof(struct iphdr, id);

	if (pkt->format != IBGW_ROCE_IPV4)
		return 0;
	return parts[0][id[1] & 0xf] ^ parts[1][id[1] >> 4] ^ parts[2][id[0] & 0xf] ^
	       parts[3][id[0] >> 4];
}

static __always_inline void ibgw_stamp_roce_headers(const struct ibgw_template *template,
						    struct ibgw_packet *pkt)
{
	unsigned int len = pkt->len - sizeof(struct ibgw_lrh);
	__be16 udp_len = cpu_to_be16(len + sizeof(struct udphdr));
	u8 *bth = (u8 *)pkt->bth;
	bool ipv6 = template->ipv6;

	if (likely(!ipv6)) {
		struct iphdr *ip = (struct iphdr *)(bth - IBGW_ROCE_IPV4_LEN);
		u32 sum = template->ipv4_sum + len + IBGW_ROCE_IPV4_LEN;

		memcpy(bth - IBGW_ROCE_IPV4_LEN, template->headers, IBGW_ROCE_IPV4_LEN);
		ip->tot_len = cpu_to_be16(len + IBGW_ROCE_IPV4_LEN);
		ip->check = (__force __sum16)cpu_to_be16(~(sum + (sum >> 16)) & 0xffff);
		pkt->head = (u8 *)ip;
	} else {
		pkt->head = memcpy(bth - IBGW_ROCE_IPV6_LEN, template->headers, IBGW_ROCE_IPV6_LEN);
		((struct ipv6hdr *)pkt->head)->payload_len = udp_len;
	}
	((struct udphdr *)bth - 1)->len = udp_len;
	pkt->bth->pkey = template->pkey;
	pkt->format = ipv6 ? IBGW_ROCE_IPV6 : IBGW_ROCE_IPV4;
	pkt->len = len + ibgw_network_len(pkt);
}

static __always_inline void ibgw_stamp_ib_headers(const struct ibgw_template *template,
						  struct ibgw_packet *pkt)
{
	unsigned int len = pkt->len - ibgw_network_len(pkt);
	struct ibgw_lrh *lrh = (struct ibgw_lrh *)pkt->bth - 1;

	memcpy(lrh, template->headers, sizeof(*lrh));
	lrh->words = cpu_to_be16((len + sizeof(*lrh)) / 4);
	pkt->bth->pkey = template->pkey;
	pkt->format = IBGW_IB_LOCAL;
	pkt->head = (u8 *)lrh;
	pkt->len = len + sizeof(*lrh);
}

/* These two do what translate.h's do, by the same steps as the fast path. */
static __always_inline __le32 ibgw_stamp_roce(const struct ibgw_template *template,
					      struct ibgw_packet *pkt)
{
	u32 correction = ibgw_shape_correction(template, ibgw_packet_shape(pkt));

	ibgw_stamp_roce_headers(template, pkt);
	return cpu_to_le32(correction);
}

static __always_inline __le32 ibgw_stamp_ib(const struct ibgw_template *template,
					    struct ibgw_packet *pkt)
{
	u32 correction = ibgw_shape_correction(template, ibgw_packet_shape(pkt)) ^
			 ibgw_id_correction(pkt);

	ibgw_stamp_ib_headers(template, pkt);
	return cpu_to_le32(correction);
}

/* The ICRC does not cover it. */
static inline void ibgw_template_set_vl(struct ibgw_template *template, u8 vl)
{
	((struct ibgw_lrh *)template->headers)->vl_version = FIELD_PREP(IBGW_LRH_VL, vl);
}

#endif /* IBGW_WIRE_TEMPLATE_H */
