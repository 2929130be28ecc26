/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_LINK_LIB_CRC32_H
#define IBGW_LINK_LIB_CRC32_H

#include <linux/skbuff.h>

#include "wire/packet.h"

/* Before any CRC of wire/, and after the last. */
void ibgw_crc32_init(void);
void ibgw_crc32_exit(void);

u32 ibgw_crc32_copy(u32 crc, u8 *to, const u8 *from, size_t len);
bool ibgw_skb_icrc_valid(struct sk_buff *skb, const struct ibgw_packet *pkt);

#endif /* IBGW_LINK_LIB_CRC32_H */
