/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Moving a packet between InfiniBand and RoCEv2 without reading its payload. */
#ifndef IBGW_WIRE_TRANSLATE_H
#define IBGW_WIRE_TRANSLATE_H

#include "packet.h"

enum ibgw_drop ibgw_may_cross(const struct ibgw_packet *pkt, unsigned int mtu);

__le32 ibgw_translate_to_roce(struct ibgw_packet *pkt, const struct ibgw_roce_path *path);
__le32 ibgw_translate_to_ib(struct ibgw_packet *pkt, const struct ibgw_ib_path *path);

/* For a contiguous packet. */
static inline void ibgw_icrc_correct(const struct ibgw_packet *pkt, __le32 correction)
{
	u8 *icrc = pkt->head + pkt->len - IBGW_ICRC_LEN;

	put_unaligned_le32(get_unaligned_le32(icrc) ^ le32_to_cpu(correction), icrc);
}

/* One QP keeps one port, and so one ECMP path. RoCEv2 uses the dynamic range. */
static inline u16 ibgw_source_port(u32 qpn)
{
	return 0xc000 | ((qpn ^ qpn >> 14) & 0x3fff);
}

#endif /* IBGW_WIRE_TRANSLATE_H */
