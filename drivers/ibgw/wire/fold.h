/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CRC-32 by x86-64's carry-less multiplication, which can copy the bytes as it reads them. */
#ifndef IBGW_WIRE_FOLD_H
#define IBGW_WIRE_FOLD_H

#include "base.h"

/* Four of the widest vectors. Below it, tables are also done before those are saved. */
#define IBGW_FOLD_LEAST_LEN	256

/* The bytes in a vector. */
enum ibgw_fold_width {
	IBGW_FOLD_NONE,
	IBGW_FOLD_XMM = 16,	/* needs AVX and PCLMULQDQ, */
	IBGW_FOLD_YMM = 32,	/* also AVX2 and VPCLMULQDQ, */
	IBGW_FOLD_ZMM = 64,	/* and also AVX512F */
};

void ibgw_fold_init(enum ibgw_fold_width width);
u32 ibgw_fold(u32 crc, u8 *to, const u8 *from, size_t len);

#endif /* IBGW_WIRE_FOLD_H */
