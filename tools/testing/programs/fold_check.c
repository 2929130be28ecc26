// SPDX-License-Identifier: GPL-2.0-or-later
/* Compares wire/fold.c with the tables, for the width of vector that is the argument. */
#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "wire/crc.h"
#include "wire/fold.h"

#ifdef __x86_64__
#define ROOM	8192
#define FILLER	0x5a

/* ROOM bytes between two pages that fault. */
static u8 *guarded(void)
{
	size_t page = getpagesize();
	u8 *all = mmap(NULL, ROOM + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (all == MAP_FAILED || mprotect(all + page, ROOM, PROT_READ | PROT_WRITE))
		err(1, "mmap");
	return all + page;
}

static void check(u8 *room, size_t offset, const u8 *from, size_t len)
{
	u32 seed = random(), expected = crc32_le(seed, from, len);

	memset(room, FILLER, ROOM);
	if (ibgw_fold(seed, NULL, from, len) != expected)
		errx(1, "the CRC of %zu bytes is wrong", len);
	if (ibgw_fold(seed, room + offset, from, len) != expected)
		errx(1, "the CRC of a copy of %zu bytes is wrong", len);
	for (size_t i = 0; i < ROOM; i++)
		if (room[i] != (i - offset < len ? from[i - offset] : FILLER))
			errx(1, "byte %zu is wrong after a copy of %zu to %zu", i, len, offset);
}

int main(int argc, char **argv)
{
	long width = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
	u8 *from = guarded(), *to = guarded();

	if (width != IBGW_FOLD_XMM && width != IBGW_FOLD_YMM && width != IBGW_FOLD_ZMM)
		errx(2, "give a width: 16, 32 or 64");
	ibgw_crc_init();
	ibgw_fold_init(width);
	for (size_t i = 0; i < ROOM; i++)
		from[i] = random();
	for (size_t len = IBGW_FOLD_LEAST_LEN; len <= IBGW_MAX_PACKET; len++) {
		check(to, ROOM - len, from, len);
		check(to, random() % width, from + ROOM - len, len);
	}
	return 0;
}
#else
int main(void)
{
	errx(2, "only x86-64 folds");
}
#endif
