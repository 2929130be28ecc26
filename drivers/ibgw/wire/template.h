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

/* The parts of a difference: of all the lengths, by IP version; and of IPv4's bytes 4 to 6. */
extern u32 ibgw_length_effects[2][IBGW_TRANSPORT_WORDS + 1];
extern u32 ibgw_id_effects[3][256];

/* After ibgw_crc_init(). */
void ibgw_templates_init(void);
void ibgw_template_to_roce(struct ibgw_template *template, const struct ibgw_packet *pkt,
			   const struct ibgw_roce_path *path);
void ibgw_template_to_ib(struct ibgw_template *template, const struct ibgw_packet *pkt,
			 const struct ibgw_ib_path *path);

/* @len is from the BTH to the ICRC's end. */
static __always_inline u32 ibgw_arrival_effect(const struct ibgw_packet *pkt, unsigned int len)
{
	const u8 *ip = pkt->head;

	if (pkt->format == IBGW_ROCE_IPV6)
		return ibgw_length_effects[true][len / 4];
	return ibgw_length_effects[false][len / 4] ^ ibgw_id_effects[0][ip[4]] ^
	       ibgw_id_effects[1][ip[5]] ^ ibgw_id_effects[2][ip[6]];
}

/* Of the ICRC, toward RoCE. Only @len, as above, makes it differ between a flow's packets. */
static __always_inline __le32 ibgw_roce_correction(const struct ibgw_template *template,
						   unsigned int len)
{
	return cpu_to_le32(ibgw_icrc_carry(len, template->difference ^
						ibgw_length_effects[template->ipv6][len / 4]));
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

/* These two do what translate.h's do. */
static __always_inline __le32 ibgw_stamp_roce(const struct ibgw_template *template,
					      struct ibgw_packet *pkt)
{
	ibgw_stamp_roce_headers(template, pkt);
	return ibgw_roce_correction(template, pkt->len - ibgw_network_len(pkt));
}

static __always_inline __le32 ibgw_stamp_ib(const struct ibgw_template *template,
					    struct ibgw_packet *pkt)
{
	unsigned int len = pkt->len - ibgw_network_len(pkt);
	u32 difference = template->difference ^ ibgw_arrival_effect(pkt, len);
	struct ibgw_lrh *lrh = (struct ibgw_lrh *)pkt->bth - 1;

	memcpy(lrh, template->headers, sizeof(*lrh));
	lrh->words = cpu_to_be16((len + sizeof(*lrh)) / 4);
	pkt->bth->pkey = template->pkey;
	pkt->format = IBGW_IB_LOCAL;
	pkt->head = (u8 *)lrh;
	pkt->len = len + sizeof(*lrh);
	return cpu_to_le32(ibgw_icrc_carry(len, difference));
}

/* The ICRC does not cover it. */
static inline void ibgw_template_set_vl(struct ibgw_template *template, u8 vl)
{
	((struct ibgw_lrh *)template->headers)->vl_version = FIELD_PREP(IBGW_LRH_VL, vl);
}

#endif /* IBGW_WIRE_TEMPLATE_H */
