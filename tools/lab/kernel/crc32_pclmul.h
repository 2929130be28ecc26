/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_LAB_CRC32_PCLMUL_H
#define IBGW_LAB_CRC32_PCLMUL_H

#include <linux/types.h>

/* The assembly takes whole aligned blocks, and at least this much. */
#define BLOCK_LEN	16
#define LEAST_LEN	64

u32 crc32_pclmul_le_16(const u8 *data, size_t len, u32 crc);

#endif /* IBGW_LAB_CRC32_PCLMUL_H */
