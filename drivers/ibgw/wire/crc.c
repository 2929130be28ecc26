// SPDX-License-Identifier: GPL-2.0-or-later
#include "crc.h"

#define NETWORK_WORDS	(IBGW_MAX_NETWORK_LEN / 4)
#define POLYNOMIAL_ONE	0x80000000	/* x^0, with the bits reflected as CRC-32 has them */
#define VCRC_POLYNOMIAL	0xd008

/* The register after eight 0xff bytes, which stand for the LRH wherever routers rewrite it. */
#define MASKED_LRH_CRC	0xdebb20e3

/*
 * Fields that may change on the way count as ones. The masks are little-endian words, so the
 * first byte on the wire is rightmost.
 */
static const struct prefix_layout {
	u32 seed;
	u8 skip;
	u8 words;
	u32 variant[NETWORK_WORDS];
} layouts[] = {
	/* The VL. */
	[IBGW_IB_LOCAL] = { ~0U, 0, 2, { 0x000000f0 } },
	/* Traffic class and flow label; hop limit. */
	[IBGW_IB_GLOBAL] = { MASKED_LRH_CRC, sizeof(struct ibgw_lrh), 10,
			     { 0xffffff0f, 0xff000000 } },
	/* TOS; TTL and header checksum; UDP checksum. */
	[IBGW_ROCE_IPV4] = { MASKED_LRH_CRC, 0, 7,
			     { [0] = 0x0000ff00, [2] = 0xffff00ff, [6] = 0xffff0000 } },
	/* Traffic class and flow label; hop limit; UDP checksum. */
	[IBGW_ROCE_IPV6] = { MASKED_LRH_CRC, 0, 12,
			     { [0] = 0xffffff0f, [1] = 0xff000000, [11] = 0xffff0000 } },
};

u32 ibgw_word_shifts[IBGW_MAX_PACKET / 4] __ro_after_init;
u32 ibgw_byte_effects[4][256] __ro_after_init;

void ibgw_crc_init(void)
{
	static const u8 zeros[4];
	unsigned int i;

	for (i = 0; i < 4 * 256; i++)
		ibgw_byte_effects[i / 256][i % 256] = crc32_le(i % 256 << i / 256 * 8, zeros, 4);
	ibgw_word_shifts[0] = POLYNOMIAL_ONE;
	for (i = 1; i < ARRAY_SIZE(ibgw_word_shifts); i++)
		ibgw_word_shifts[i] = ibgw_crc_shift(ibgw_word_shifts[i - 1]);
}

static __always_inline u32 ibgw_icrc_prefix_as(const struct ibgw_packet *pkt,
					       enum ibgw_format format)
{
	const struct prefix_layout *layout = &layouts[format];
	const u8 *words = pkt->head + layout->skip;
	u32 crc = layout->seed;
	size_t i;

#pragma GCC unroll 12
	for (i = 0; i < layout->words; i++)
		crc = ibgw_crc_shift(crc ^
				     (get_unaligned_le32(words + 4 * i) | layout->variant[i]));
	return crc ^ get_unaligned_le32(words + 4 * i);
}

/* A copy for each format, with its masks as constants. */
u32 ibgw_icrc_prefix(const struct ibgw_packet *pkt)
{
	if (pkt->format == IBGW_IB_LOCAL)
		return ibgw_icrc_prefix_as(pkt, IBGW_IB_LOCAL);
	if (pkt->format == IBGW_ROCE_IPV4)
		return ibgw_icrc_prefix_as(pkt, IBGW_ROCE_IPV4);
	if (pkt->format == IBGW_ROCE_IPV6)
		return ibgw_icrc_prefix_as(pkt, IBGW_ROCE_IPV6);
	return ibgw_icrc_prefix_as(pkt, IBGW_IB_GLOBAL);
}

static u8 *ibgw_icrc_field(const struct ibgw_packet *pkt)
{
	return pkt->head + pkt->len - IBGW_ICRC_LEN;
}

u32 ibgw_icrc_before_psn(const struct ibgw_packet *pkt)
{
	u32 crc = ibgw_crc_shift(ibgw_icrc_prefix(pkt));

	/* The byte before the QPN may change on the way. */
	return ibgw_crc_shift(crc ^ (get_unaligned_le32(&pkt->bth->qpn) | 0xff));
}

static __always_inline u32 ibgw_icrc_compute(const struct ibgw_packet *pkt)
{
	const u8 *rest = (u8 *)pkt->bth + offsetof(struct ibgw_bth, psn);

	return ~ibgw_crc32(ibgw_icrc_before_psn(pkt), rest, ibgw_icrc_field(pkt) - rest);
}

/**
 * ibgw_icrc_seal() - Compute a packet's ICRC and store it
 * @pkt: contiguous, since all of it is read
 */
void ibgw_icrc_seal(const struct ibgw_packet *pkt)
{
	put_unaligned_le32(ibgw_icrc_compute(pkt), ibgw_icrc_field(pkt));
}

/**
 * ibgw_icrc_seal_summed() - Store a packet's ICRC without reading its payload again
 * @pkt: contiguous
 * @payload_crc: of the payload alone, from a register of zero
 */
void ibgw_icrc_seal_summed(const struct ibgw_packet *pkt, u32 payload_crc)
{
	const u8 *word = (u8 *)pkt->bth + offsetof(struct ibgw_bth, psn);
	const u8 *payload = ibgw_packet_payload(pkt), *pad = payload + pkt->payload_len;
	u32 crc = ibgw_icrc_before_psn(pkt);
	u8 *field = ibgw_icrc_field(pkt);

	for (; word < payload; word += sizeof(u32))
		crc = ibgw_crc_shift(crc ^ get_unaligned_le32(word));
	if (pad != field)
		payload_crc = crc32_le(payload_crc, pad, field - pad);
	crc = ibgw_icrc_carry(field + IBGW_ICRC_LEN - payload, crc);
	put_unaligned_le32(~(crc ^ payload_crc), field);
}

/**
 * ibgw_icrc_valid() - Check a packet's ICRC
 * @pkt: contiguous, since all of it is read
 *
 * Return: true if it is right.
 */
bool ibgw_icrc_valid(const struct ibgw_packet *pkt)
{
	return get_unaligned_le32(ibgw_icrc_field(pkt)) == ibgw_icrc_compute(pkt);
}

/* Only captures need it: on the link, the carrier's FCS does its job. Stored low byte first. */
u16 ibgw_vcrc(const u8 *packet, unsigned int len)
{
	u16 crc = 0xffff;
	int bit;

	while (len--) {
		crc ^= *packet++;
		for (bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? VCRC_POLYNOMIAL : 0);
	}
	return crc ^ 0xffff;
}
