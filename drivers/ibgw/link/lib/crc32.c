// SPDX-License-Identifier: GPL-2.0-or-later
/* CRC-32 by the CPU's own instructions: wire/fold.c where it can run, or else the crypto API. */
#include "crc32.h"

#include <crypto/hash.h>
#include <linux/instrumented.h>

#include "wire/crc.h"
#include "wire/fold.h"
#include "wire/template.h"

/* NULL if the kernel has none, and then the tables do it all. */
static struct crypto_shash *engine __ro_after_init;

#ifdef CONFIG_X86_64
#include <asm/cpufeature.h>
#include <asm/fpu/api.h>

static enum ibgw_fold_width width __ro_after_init;

static void __init ibgw_crc32_choose_width(void)
{
	if (!boot_cpu_has(X86_FEATURE_AVX) || !boot_cpu_has(X86_FEATURE_PCLMULQDQ))
		return;
	if (!boot_cpu_has(X86_FEATURE_AVX2) || !boot_cpu_has(X86_FEATURE_VPCLMULQDQ))
		width = IBGW_FOLD_XMM;
	else
		width = boot_cpu_has(X86_FEATURE_AVX512F) ? IBGW_FOLD_ZMM : IBGW_FOLD_YMM;
	ibgw_fold_init(width);
}

/* Returns false if it has done nothing. */
static bool ibgw_crc32_fold(u32 *crc, u8 *to, const u8 *from, size_t len)
{
	if (!width || !irq_fpu_usable())
		return false;
	/* KASAN does not see into assembly. */
	instrument_read(from, len);
	if (to)
		instrument_write(to, len);
	kernel_fpu_begin();
	*crc = ibgw_fold(*crc, to, from, len);
	kernel_fpu_end();
	return true;
}
#else
static void __init ibgw_crc32_choose_width(void)
{
}

static bool ibgw_crc32_fold(u32 *crc, u8 *to, const u8 *from, size_t len)
{
	return false;
}
#endif

/**
 * ibgw_crc32() - Continue a CRC-32, with the processor's help where the kernel has it
 * @crc: of the bytes before
 * @data: the next bytes
 * @len: how many
 *
 * Context: Any.
 * Return: what crc32_le() would.
 */
u32 ibgw_crc32(u32 crc, const u8 *data, size_t len)
{
	struct {
		struct shash_desc desc;
		u32 state;
	} hash;

	if (len < IBGW_FOLD_LEAST_LEN)
		return crc32_le(crc, data, len);
	if (ibgw_crc32_fold(&crc, NULL, data, len))
		return crc;
	if (!engine)
		return crc32_le(crc, data, len);
	hash.desc.tfm = engine;
	*(u32 *)shash_desc_ctx(&hash.desc) = crc;
	if (crypto_shash_update(&hash.desc, data, len))
		return crc32_le(crc, data, len);
	return *(u32 *)shash_desc_ctx(&hash.desc);
}

/**
 * ibgw_crc32_copy() - Copy bytes, and continue a CRC-32 over them
 * @crc: of the bytes before
 * @to: where they go
 * @from: may be changing, and the CRC is still that of the copy
 * @len: how many
 *
 * Context: Any.
 * Return: what crc32_le() would.
 */
u32 ibgw_crc32_copy(u32 crc, u8 *to, const u8 *from, size_t len)
{
	if (len >= IBGW_FOLD_LEAST_LEN && ibgw_crc32_fold(&crc, to, from, len))
		return crc;
	return ibgw_crc32(crc, memcpy(to, from, len), len);
}

/**
 * ibgw_skb_icrc_valid() - Check a packet's ICRC, wherever its bytes lie
 * @skb: ends with the ICRC
 * @pkt: points into the linear part of @skb
 *
 * Context: Any.
 * Return: true if it is right.
 */
bool ibgw_skb_icrc_valid(struct sk_buff *skb, const struct ibgw_packet *pkt)
{
	struct skb_seq_state state;
	unsigned int done, len;
	const u8 *data;
	u32 crc;

	if (!skb_is_nonlinear(skb))
		return ibgw_icrc_valid(pkt);
	crc = ibgw_icrc_before_psn(pkt);
	skb_prepare_seq_read(skb, (u8 *)&pkt->bth->psn - skb->data, skb->len, &state);
	for (done = 0; (len = skb_seq_read(done, &data, &state)); done += len)
		crc = ibgw_crc32(crc, data, len);
	return crc == IBGW_CRC_RESIDUE;
}

/* A key would be the whole transform's, so the register is set and read as the hash's state. */
static bool __init ibgw_crc32_state_is_register(void)
{
	static const u8 sample[IBGW_FOLD_LEAST_LEN + 3] = "123456789";

	return crypto_shash_descsize(engine) == sizeof(u32) &&
	       ibgw_crc32(1, sample, sizeof(sample)) == crc32_le(1, sample, sizeof(sample));
}

void __init ibgw_crc32_init(void)
{
	struct crypto_shash *found = crypto_alloc_shash("crc32", 0, 0);

	ibgw_crc_init();
	ibgw_templates_init();
	engine = IS_ERR(found) ? NULL : found;
	if (engine && !ibgw_crc32_state_is_register()) {
		crypto_free_shash(engine);
		engine = NULL;
	}
	/* Last, or the check above would not reach the engine. */
	ibgw_crc32_choose_width();
}

void ibgw_crc32_exit(void)
{
	crypto_free_shash(engine);
}
