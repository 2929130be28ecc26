/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the fuzzers of kernel code share. They are programs, but see only the kernel's headers. */
#ifndef IBGW_FUZZ_FUZZ_H
#define IBGW_FUZZ_FUZZ_H

#include "link/lib/skb.h"

/* Each target has one. */
void fuzz(const u8 *data, size_t len);

/* kernel.c. A copy has @headroom bytes before it, and no byte after it may be touched. */
void fuzz_failed(const char *claim, const char *file, int line);
long fuzz_idle(void);
void fuzz_unreached(void);
u8 *fuzz_copy(const void *data, size_t len, size_t headroom);
struct sk_buff *fuzz_skb(const void *data, size_t len);

#define MUST(claim) ((claim) ? (void)0 : fuzz_failed(#claim, __FILE__, __LINE__))

/* For a target with state. Each step is a byte of options, a 16-bit length, and that many bytes. */
struct fuzz_step {
	u8 options;
	u16 len;
	const u8 *data;
};

static inline bool fuzz_next(struct fuzz_step *step, const u8 **data, size_t *len)
{
	const size_t header = sizeof(step->options) + sizeof(step->len);

	if (*len < header)
		return false;
	step->options = **data;
	step->len = min_t(size_t, get_unaligned_be16(*data + 1), *len - header);
	step->data = *data + header;
	*data += header + step->len;
	*len -= header + step->len;
	return true;
}

#endif /* IBGW_FUZZ_FUZZ_H */
