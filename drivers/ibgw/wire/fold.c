// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Multiplying 16 bytes by a power of x moves them further into the message without changing its
 * CRC, so a message can be folded onto its last 16 bytes. The multiplier sets the pace, and stores
 * cost nothing beside it. Linux has no CRC that copies, and 6.12's uses only 16-byte vectors.
 */
#include "fold.h"

#include "crc.h"

#ifdef __x86_64__
#define LANE	16

/* For the two halves of each lane. */
struct multipliers {
	u64 halves[IBGW_FOLD_ZMM / sizeof(u64)];
};

static enum ibgw_fold_width fold_width __ro_after_init;
static struct multipliers by_lane __ro_after_init;
static struct multipliers by_vector __ro_after_init;
static struct multipliers by_round __ro_after_init;

static void ibgw_fold_set_distance(struct multipliers *multipliers, unsigned int bytes)
{
	size_t i;

	/* A product of reflected operands comes out one bit low. */
	for (i = 0; i < ARRAY_SIZE(multipliers->halves); i++)
		multipliers->halves[i] = (u64)ibgw_word_shifts[bytes / 4 + 1 - i % 2 * 2] << 1;
}

/* After ibgw_crc_init(). The CPU must have what @width needs. */
void ibgw_fold_init(enum ibgw_fold_width width)
{
	fold_width = width;
	ibgw_fold_set_distance(&by_lane, LANE);
	ibgw_fold_set_distance(&by_vector, width);
	ibgw_fold_set_distance(&by_round, 4 * width);
}

/*
 * Registers 0 to 3 hold four sums, so that their multiplications overlap. 4 has the multipliers,
 * and 5 and 6 are scratch. \v is the registers' name, and \mov and \xor are the mnemonics for them.
 */
#define FOLD_CODE								\
	".macro take v, mov, offset, into\n"					\
	"	\\mov \\offset(%[from], %[at]), %%\\v\\into\n"			\
	"	.if %c[copy]\n"							\
	"	\\mov %%\\v\\into, \\offset(%[to], %[at])\n"			\
	"	.endif\n"							\
	".endm\n"								\
	".macro fold v, xor, sum, onto\n"					\
	"	vpclmulqdq $0x00, %%\\v\\()4, %%\\v\\sum, %%\\v\\()5\n"		\
	"	vpclmulqdq $0x11, %%\\v\\()4, %%\\v\\sum, %%\\v\\sum\n"		\
	"	\\xor %%\\v\\onto, %%\\v\\()5, %%\\v\\()5\n"			\
	"	\\xor %%\\v\\()5, %%\\v\\sum, %%\\v\\sum\n"			\
	".endm\n"								\
	".macro rounds v, mov, xor\n"						\
	"	.irp i, 0, 1, 2, 3\n"						\
	"	take \\v, \\mov, \\i*%c[width], \\i\n"				\
	"	.endr\n"							\
	"	vmovd %[crc], %%xmm5\n"						\
	"	\\xor %%\\v\\()5, %%\\v\\()0, %%\\v\\()0\n"			\
	"	\\mov %[by_round], %%\\v\\()4\n"				\
	"	jmp 2f\n"							\
	"1:	.irp i, 0, 1, 2, 3\n"						\
	"	take \\v, \\mov, \\i*%c[width], 6\n"				\
	"	fold \\v, \\xor, \\i, 6\n"					\
	"	.endr\n"							\
	"2:	add $4*%c[width], %[at]\n"					\
	"	cmp %[rounds_end], %[at]\n"					\
	"	jb 1b\n"							\
	"	\\mov %[by_vector], %%\\v\\()4\n"				\
	"	.irp i, 1, 2, 3\n"						\
	"	fold \\v, \\xor, 0, \\i\n"					\
	"	.endr\n"							\
	"	\\mov %%\\v\\()0, (%[sum])\n"					\
	".endm\n"								\
	".if %c[width] == 64\n"							\
	"	rounds zmm, vmovdqu64, vpxorq\n"				\
	".elseif %c[width] == 32\n"						\
	"	rounds ymm, vmovdqu, vpxor\n"					\
	".else\n"								\
	"	rounds xmm, vmovdqu, vpxor\n"					\
	".endif\n"								\
	/* The vector's other lanes, and then the lanes after the last round. */ \
	"	vmovdqu %[by_lane], %%xmm4\n"					\
	"	.irp offset, 16, 32, 48\n"					\
	"	.if \\offset < %c[width]\n"					\
	"	vmovdqu \\offset(%[sum]), %%xmm6\n"				\
	"	fold xmm, vpxor, 0, 6\n"					\
	"	.endif\n"							\
	"	.endr\n"							\
	"	jmp 4f\n"							\
	"3:	take xmm, vmovdqu, 0, 6\n"					\
	"	fold xmm, vpxor, 0, 6\n"					\
	"	add $16, %[at]\n"						\
	"4:	cmp %[lanes_end], %[at]\n"					\
	"	jb 3b\n"							\
	"	vmovdqu %%xmm0, (%[sum])\n"					\
	"	vzeroupper\n"							\
	".purgem take; .purgem fold; .purgem rounds\n"

/* The kernel's compiler keeps nothing in these registers, and refuses their names. */
#ifdef __SSE2__
#define FOLD_CLOBBERS "cc", "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6"
#else
#define FOLD_CLOBBERS "cc", "memory"
#endif

/* A macro, since the assembler needs its constants also where the compiler does not optimise. */
#define FOLD(bytes, copies) ({						\
	asm volatile(FOLD_CODE							\
		     : [at] "+&r" (at)						\
		     : [from] "r" (from), [to] "r" (to), [crc] "r" (crc),	\
		       [sum] "r" (sum), [lanes_end] "r" (lanes_end),		\
		       [rounds_end] "r" (rounds_end), [by_lane] "m" (by_lane),	\
		       [by_vector] "m" (by_vector), [by_round] "m" (by_round),	\
		       [width] "i" (bytes), [copy] "i" (copies)			\
		     : FOLD_CLOBBERS);						\
})

/**
 * ibgw_fold() - Continue a CRC-32, and copy the bytes in the same pass
 * @crc: of the bytes before
 * @to: where to copy them, or NULL
 * @from: the next bytes. Each is read once, so the CRC is the copy's even if they are changing.
 * @len: at least %IBGW_FOLD_LEAST_LEN
 *
 * Context: In the kernel, between kernel_fpu_begin() and kernel_fpu_end().
 * Return: what crc32_le() would.
 */
u32 ibgw_fold(u32 crc, u8 *to, const u8 *from, size_t len)
{
	size_t rounds_end = len & -(4 * (size_t)fold_width), lanes_end = len & -(size_t)LANE;
	u32 sum[IBGW_FOLD_ZMM / sizeof(u32)];
	size_t at = 0, i;

	if (fold_width == IBGW_FOLD_ZMM && to)
		FOLD(IBGW_FOLD_ZMM, true);
	else if (fold_width == IBGW_FOLD_ZMM)
		FOLD(IBGW_FOLD_ZMM, false);
	else if (fold_width == IBGW_FOLD_YMM && to)
		FOLD(IBGW_FOLD_YMM, true);
	else if (fold_width == IBGW_FOLD_YMM)
		FOLD(IBGW_FOLD_YMM, false);
	else if (to)
		FOLD(IBGW_FOLD_XMM, true);
	else
		FOLD(IBGW_FOLD_XMM, false);

	for (crc = 0, i = 0; i < LANE / sizeof(u32); i++)
		crc = ibgw_crc_shift(crc ^ sum[i]);
	if (to && at != len) {
		memcpy(to + at, from + at, len - at);
		from = to;
	}
	/* A packet is whole words, and crc32_le() would bring other tables into the cache. */
	for (; len - at >= sizeof(u32); at += sizeof(u32))
		crc = ibgw_crc_shift(crc ^ get_unaligned_le32(from + at));
	return at == len ? crc : crc32_le(crc, from + at, len - at);
}
#endif
