/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The invariant and variant CRCs. */
#ifndef IBGW_WIRE_CRC_H
#define IBGW_WIRE_CRC_H

#include "packet.h"

/* The register after any bytes and their own CRC. */
#define IBGW_CRC_RESIDUE 0xdebb20e3

void ibgw_crc_init(void);

void ibgw_icrc_seal(const struct ibgw_packet *pkt);
void ibgw_icrc_seal_summed(const struct ibgw_packet *pkt, u32 payload_crc);
bool ibgw_icrc_valid(const struct ibgw_packet *pkt);
u16 ibgw_vcrc(const u8 *packet, unsigned int len);

/* The CRC register after the network headers, XORed with the BTH's word that has the P_Key. */
u32 ibgw_icrc_prefix(const struct ibgw_packet *pkt);
/* The register before the BTH's last word. No bit from there on may change on the way. */
u32 ibgw_icrc_before_psn(const struct ibgw_packet *pkt);

/* x^(32n) modulo the polynomial: multiplying by it runs the register over n zero words. */
extern u32 ibgw_word_shifts[IBGW_MAX_PACKET / 4];
/* What each byte of a word does. For a few words, calling crc32_le() costs more than its work. */
extern u32 ibgw_byte_effects[4][256];

/* Runs the register over one zero word. */
static __always_inline u32 ibgw_crc_shift(u32 crc)
{
	return ibgw_byte_effects[0][crc & 0xff] ^ ibgw_byte_effects[1][crc >> 8 & 0xff] ^
	       ibgw_byte_effects[2][crc >> 16 & 0xff] ^ ibgw_byte_effects[3][crc >> 24];
}

/*
 * Carry-less multiplication by the integer multiplier, because vector registers cost more to
 * save in the kernel than this takes. With only every fourth bit set, no column sums to more than
 * eight, so its carries stay in the three spare bits.
 */
static __always_inline u64 ibgw_crc_multiply(u32 a, u32 b)
{
	const u64 comb = 0x1111111111111111ULL;
	u64 a0 = a & comb, a1 = a & comb << 1, a2 = a & comb << 2, a3 = a & comb << 3;
	u64 b0 = b & comb, b1 = b & comb << 1, b2 = b & comb << 2, b3 = b & comb << 3;

	return ((a0 * b0 ^ a1 * b3 ^ a2 * b2 ^ a3 * b1) & comb) |
	       ((a0 * b1 ^ a1 * b0 ^ a2 * b3 ^ a3 * b2) & comb << 1) |
	       ((a0 * b2 ^ a1 * b1 ^ a2 * b0 ^ a3 * b3) & comb << 2) |
	       ((a0 * b3 ^ a1 * b2 ^ a2 * b1 ^ a3 * b0) & comb << 3);
}

/* What a difference between two prefixes has become, @len bytes from the BTH to the ICRC's end. */
static __always_inline u32 ibgw_icrc_carry(unsigned int len, u32 difference)
{
	u64 product = ibgw_crc_multiply(difference, ibgw_word_shifts[len / 4 - 1]) << 1;

	/* Reflected, the low half holds the terms of degree 32 and up. */
	return ibgw_crc_shift((u32)product) ^ (u32)(product >> 32);
}

#endif /* IBGW_WIRE_CRC_H */
