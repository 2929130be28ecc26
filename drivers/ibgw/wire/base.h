/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that wire/ may use from its surroundings, so that it builds in user space too. */
#ifndef IBGW_WIRE_BASE_H
#define IBGW_WIRE_BASE_H

#ifdef __KERNEL__
#include <linux/bitfield.h>
#include <linux/bits.h>
#include <linux/cache.h>
#include <linux/crc32.h>
#include <linux/kernel.h>
#include <linux/math64.h>
#include <linux/netlink.h>
#include <linux/string.h>
#include <net/ipv6.h>
#else
#include "kernel_api.h"
#endif

#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/udp.h>

/* crc32_le(), by the fastest means for a payload. */
u32 ibgw_crc32(u32 crc, const u8 *data, size_t len);

#endif /* IBGW_WIRE_BASE_H */
