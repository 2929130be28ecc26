// SPDX-License-Identifier: GPL-2.0-or-later
#include "translate.h"

#include "crc.h"

/**
 * ibgw_may_cross() - Decide whether a valid packet may be translated
 * @pkt: from either side
 * @mtu: the largest payload that the other side takes, in bytes
 *
 * Packets for QP1 must also pass ibgw_cm_check(). A CNP differs on each side, and is rebuilt.
 *
 * Return: %IBGW_PASS, or why the packet must be dropped.
 */
enum ibgw_drop ibgw_may_cross(const struct ibgw_packet *pkt, unsigned int mtu)
{
	if (ibgw_bth_qpn(pkt->bth) == IBGW_QPN_SMI)
		return IBGW_DROP_FORBIDDEN;
	if (pkt->flags & IBGW_OP_CNP)
		return IBGW_DROP_UNSUPPORTED;
	if (ibgw_bth_qpn(pkt->bth) == IBGW_QPN_MULTICAST && !(pkt->flags & IBGW_OP_DETH))
		return IBGW_DROP_BAD_HEADER;
	if (pkt->payload_len > mtu)
		return IBGW_DROP_OVERSIZE;
	return IBGW_PASS;
}

/*
 * A CRC is linear. Two packets that differ only in their first bytes have CRCs that differ by
 * what those bytes did to the register, carried over as many zeros as there are bytes in common.
 */
static __le32 ibgw_translate_correction(const struct ibgw_packet *pkt, u32 old_prefix)
{
	return cpu_to_le32(ibgw_icrc_carry(pkt->len - ibgw_network_len(pkt),
					   old_prefix ^ ibgw_icrc_prefix(pkt)));
}

/**
 * ibgw_translate_to_roce() - Replace InfiniBand's network headers in place
 * @pkt: has up to %IBGW_MAX_NETWORK_LEN bytes of room in front of its BTH
 * @path: where it goes
 *
 * A packet that arrived damaged leaves with a wrong ICRC, for the far end to reject.
 *
 * Return: the value to XOR into the ICRC.
 */
__le32 ibgw_translate_to_roce(struct ibgw_packet *pkt, const struct ibgw_roce_path *path)
{
	u32 old_prefix = ibgw_icrc_prefix(pkt);

	ibgw_address_roce(pkt, path);
	return ibgw_translate_correction(pkt, old_prefix);
}

/**
 * ibgw_translate_to_ib() - Replace RoCEv2's network headers in place
 * @pkt: has up to %IBGW_MAX_NETWORK_LEN bytes of room in front of its BTH
 * @path: where it goes
 *
 * A packet that arrived damaged leaves with a wrong ICRC, for the far end to reject.
 *
 * Return: the value to XOR into the ICRC.
 */
__le32 ibgw_translate_to_ib(struct ibgw_packet *pkt, const struct ibgw_ib_path *path)
{
	u32 old_prefix = ibgw_icrc_prefix(pkt);

	ibgw_address_ib(pkt, path);
	return ibgw_translate_correction(pkt, old_prefix);
}
