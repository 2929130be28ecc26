/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Linux's own, from the source tree that the native kernel is built from. See crc32.c. */
#include "arch/x86/crypto/crc32-pclmul_asm.S"
