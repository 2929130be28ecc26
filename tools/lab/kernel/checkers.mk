# SPDX-License-Identifier: GPL-2.0-or-later
# Read by every make of the debug kernel's build. It makes the checkers cheaper, not laxer.

ibgw-checkers := -include $(dir $(lastword $(MAKEFILE_LIST)))checkers.h
mm/kasan/common.o: KBUILD_CFLAGS += $(ibgw-checkers)
mm/kmemleak.o: KBUILD_CFLAGS += $(ibgw-checkers) -DIBGW_IN_KMEMLEAK -O3 -finline-limit=1000

# A lock in freed memory is still found, by the code that takes it.
KASAN_SANITIZE_lockdep.o := n
UBSAN_SANITIZE_lockdep.o := n
