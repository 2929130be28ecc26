// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Gives the native kernel the "crc32" that x86 kernels have, from the same assembly in Linux's
 * source. User-mode Linux has only tables, which would hide every other difference between two
 * software RDMA devices. Its programs are other processes of the host, and it never preempts
 * itself, so the vector registers are free.
 *
 * That assembly has only 16-byte vectors. Where the CPU multiplies wider ones, rxe gets the same
 * loop as ibgw's HCA, so that neither has the faster CRC.
 */
#include <crypto/internal/hash.h>
#include <linux/crc32.h>
#include <linux/module.h>
#include <asm/cpufeature.h>

#include "crc32_pclmul.h"
#include "wire/crc.c"
#include "wire/fold.c"

/* Only wire/crc.c's functions for packets call it, and this module has no use for them. */
u32 ibgw_crc32(u32 crc, const u8 *data, size_t len)
{
	return crc32_le(crc, data, len);
}

/* The key is the register's first value, and zero without one. */
static int ibgw_lab_crc32_set_key(struct crypto_shash *hash, const u8 *key, unsigned int len)
{
	if (len != sizeof(u32))
		return -EINVAL;
	*(u32 *)crypto_shash_ctx(hash) = get_unaligned_le32(key);
	return 0;
}

static int ibgw_lab_crc32_init(struct shash_desc *desc)
{
	*(u32 *)shash_desc_ctx(desc) = *(u32 *)crypto_shash_ctx(desc->tfm);
	return 0;
}

static int ibgw_lab_crc32_update(struct shash_desc *desc, const u8 *data, unsigned int len)
{
	unsigned int before = PTR_ALIGN(data, BLOCK_LEN) - data, blocks;
	u32 *crc = shash_desc_ctx(desc);

	if (fold_width && len >= IBGW_FOLD_LEAST_LEN) {
		*crc = ibgw_fold(*crc, NULL, data, len);
		return 0;
	}
	if (len >= LEAST_LEN + BLOCK_LEN - 1) {
		blocks = round_down(len - before, BLOCK_LEN);
		*crc = crc32_pclmul_le_16(data + before, blocks, crc32_le(*crc, data, before));
		data += before + blocks;
		len -= before + blocks;
	}
	*crc = crc32_le(*crc, data, len);
	return 0;
}

static int ibgw_lab_crc32_final(struct shash_desc *desc, u8 *digest)
{
	put_unaligned_le32(*(u32 *)shash_desc_ctx(desc), digest);
	return 0;
}

static struct shash_alg algorithm = {
	.setkey = ibgw_lab_crc32_set_key,
	.init = ibgw_lab_crc32_init,
	.update = ibgw_lab_crc32_update,
	.final = ibgw_lab_crc32_final,
	.descsize = sizeof(u32),
	.digestsize = sizeof(u32),
	.base = {
		.cra_name = "crc32",
		.cra_driver_name = "crc32-pclmul",
		.cra_priority = 200,
		.cra_flags = CRYPTO_ALG_OPTIONAL_KEY,
		.cra_blocksize = 1,
		.cra_ctxsize = sizeof(u32),
		.cra_module = THIS_MODULE,
	},
};

/* It lives as long as its guest. The kernel tests it on registration, and warns if it is wrong. */
static int __init ibgw_lab_crc32_load(void)
{
	if (!boot_cpu_has(X86_FEATURE_PCLMULQDQ) || !boot_cpu_has(X86_FEATURE_XMM4_1))
		return -ENODEV;
	ibgw_crc_init();
	if (boot_cpu_has(X86_FEATURE_AVX2) && boot_cpu_has(X86_FEATURE_VPCLMULQDQ))
		ibgw_fold_init(boot_cpu_has(X86_FEATURE_AVX512F) ? IBGW_FOLD_ZMM : IBGW_FOLD_YMM);
	return crypto_register_shash(&algorithm);
}
module_init(ibgw_lab_crc32_load);

MODULE_DESCRIPTION("CRC-32 by PCLMULQDQ, for the native kernel of ibgw's lab");
MODULE_LICENSE("GPL");
