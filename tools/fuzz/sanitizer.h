/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Of the C library, zlib and the sanitizer, whose own headers do not mix with the kernel's. */
#ifndef IBGW_FUZZ_SANITIZER_H
#define IBGW_FUZZ_SANITIZER_H

#include <linux/types.h>

void *calloc(size_t count, size_t size);
void free(void *object);
void __noreturn abort(void);
__printf(2, 3) int dprintf(int fd, const char *format, ...);
unsigned long crc32_z(unsigned long crc, const u8 *data, size_t len);
void __asan_poison_memory_region(const void *start, size_t len);
void __asan_unpoison_memory_region(const void *start, size_t len);

#endif /* IBGW_FUZZ_SANITIZER_H */
