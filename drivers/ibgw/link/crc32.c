// SPDX-License-Identifier: GPL-2.0-or-later
/* CRC-32 by the CPU's own instructions, which only the crypto API reaches. */
#include "crc32.h"

#include <crypto/hash.h>

#include "wire/template.h"

/* Below this, tables are done before the vector registers are saved. */
#define LEAST_LEN 256

/* NULL if the kernel has none, and then the tables do it all. */
static struct crypto_shash *engine __ro_after_init;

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

	if (len < LEAST_LEN || !engine)
		return crc32_le(crc, data, len);
	hash.desc.tfm = engine;
	*(u32 *)shash_desc_ctx(&hash.desc) = crc;
	if (crypto_shash_update(&hash.desc, data, len))
		return crc32_le(crc, data, len);
	return *(u32 *)shash_desc_ctx(&hash.desc);
}

/* A key would be the whole transform's, so the register is set and read as the hash's state. */
static bool __init ibgw_crc32_state_is_register(void)
{
	static const u8 sample[LEAST_LEN + 3] = "123456789";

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
}

void ibgw_crc32_exit(void)
{
	crypto_free_shash(engine);
}
