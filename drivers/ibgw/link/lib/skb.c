// SPDX-License-Identifier: GPL-2.0-or-later
#include "skb.h"

#include "pool.h"
#include "wire/crc.h"

#define LEAST_POOLED (IBGW_MAX_PAYLOAD / 2)

/*
 * A module cannot add reasons, so these are the nearest of those that Linux 6.1 has. Only TCP has
 * any for packets out of order, and they would mislead.
 */
static const enum skb_drop_reason core_reasons[IBGW_DROP_COUNT] = {
	[IBGW_DROP_TRUNCATED]		= SKB_DROP_REASON_PKT_TOO_SMALL,
	[IBGW_DROP_BAD_LENGTH]		= SKB_DROP_REASON_DEV_HDR,
	[IBGW_DROP_BAD_HEADER]		= SKB_DROP_REASON_DEV_HDR,
	[IBGW_DROP_UNKNOWN_OPCODE]	= SKB_DROP_REASON_UNHANDLED_PROTO,
	[IBGW_DROP_OVERSIZE]		= SKB_DROP_REASON_PKT_TOO_BIG,
	[IBGW_DROP_BAD_ICRC]		= SKB_DROP_REASON_SKB_CSUM,
	[IBGW_DROP_BAD_PKEY]		= SKB_DROP_REASON_SOCKET_FILTER,
	[IBGW_DROP_BAD_QKEY]		= SKB_DROP_REASON_SOCKET_FILTER,
	[IBGW_DROP_BAD_MAD]		= SKB_DROP_REASON_INVALID_PROTO,
	[IBGW_DROP_NO_MEMORY]		= SKB_DROP_REASON_NOMEM,
	[IBGW_DROP_QUEUE_FULL]		= SKB_DROP_REASON_FULL_RING,
	[IBGW_DROP_LINK_DOWN]		= SKB_DROP_REASON_DEV_READY,
	[IBGW_DROP_LINK_BAD_FRAME]	= SKB_DROP_REASON_DEV_HDR,
	[IBGW_DROP_LINK_STRANGER]	= SKB_DROP_REASON_OTHERHOST,
	[IBGW_DROP_LINK_NO_CREDIT]	= SKB_DROP_REASON_FULL_RING,
	[IBGW_DROP_VL15_FULL]		= SKB_DROP_REASON_FULL_RING,
	[IBGW_DROP_PORT_INACTIVE]	= SKB_DROP_REASON_DEV_READY,
	[IBGW_DROP_NO_ROUTE]		= SKB_DROP_REASON_IP_OUTNOROUTES,
	[IBGW_DROP_WRONG_LID]		= SKB_DROP_REASON_OTHERHOST,
	[IBGW_DROP_UNKNOWN_QP]		= SKB_DROP_REASON_NO_SOCKET,
	[IBGW_DROP_QP_STATE]		= SKB_DROP_REASON_NO_SOCKET,
	[IBGW_DROP_NO_RECEIVE]		= SKB_DROP_REASON_SOCKET_RCVBUFF,
	[IBGW_DROP_UNKNOWN_PEER]	= SKB_DROP_REASON_NEIGH_FAILED,
	[IBGW_DROP_UNKNOWN_HOST]	= SKB_DROP_REASON_NEIGH_FAILED,
	[IBGW_DROP_PEER_INACTIVE]	= SKB_DROP_REASON_DEV_READY,
	[IBGW_DROP_HOST_TABLE_FULL]	= SKB_DROP_REASON_NOMEM,
	[IBGW_DROP_NETDEV_DOWN]		= SKB_DROP_REASON_DEV_READY,
	[IBGW_DROP_FORBIDDEN]		= SKB_DROP_REASON_SOCKET_FILTER,
	[IBGW_DROP_UNSUPPORTED]		= SKB_DROP_REASON_UNHANDLED_PROTO,
	[IBGW_DROP_CM_MTU]		= SKB_DROP_REASON_PKT_TOO_BIG,
	[IBGW_DROP_CM_ADDRESS]		= SKB_DROP_REASON_IP_INADDRERRORS,
	[IBGW_DROP_NO_GROUP]		= SKB_DROP_REASON_IP_OUTNOROUTES,
	[IBGW_DROP_BUFFER_FULL]		= SKB_DROP_REASON_QDISC_DROP,
	[IBGW_DROP_HEADROOM_FULL]	= SKB_DROP_REASON_QDISC_DROP,
	[IBGW_DROP_PAUSE_STORM]		= SKB_DROP_REASON_QDISC_DROP,
	[IBGW_DROP_VL_STALLED]		= SKB_DROP_REASON_QDISC_DROP,
	[IBGW_DROP_SL_UNMAPPED]		= SKB_DROP_REASON_IP_OUTNOROUTES,
	[IBGW_DROP_BAD_MKEY]		= SKB_DROP_REASON_SOCKET_FILTER,
	[IBGW_DROP_PARTITION]		= SKB_DROP_REASON_SOCKET_FILTER,
	[IBGW_DROP_UNKNOWN_VLAN]	= SKB_DROP_REASON_OTHERHOST,
	[IBGW_DROP_WRONG_VLAN]		= SKB_DROP_REASON_OTHERHOST,
	[IBGW_DROP_NO_SERVICE]		= SKB_DROP_REASON_NO_SOCKET,
	[IBGW_DROP_RELAY_FULL]		= SKB_DROP_REASON_NOMEM,
	[IBGW_DROP_CM_TABLE_FULL]	= SKB_DROP_REASON_NOMEM,
	[IBGW_DROP_ADDRESS_TABLE_FULL]	= SKB_DROP_REASON_NOMEM,
	[IBGW_DROP_STATION_TABLE_FULL]	= SKB_DROP_REASON_NOMEM,
	[IBGW_DROP_ROCEV1]		= SKB_DROP_REASON_UNHANDLED_PROTO,
};

/**
 * ibgw_skb_drop_reason() - Tell what the kernel's tools should call a drop
 * @reason: one of ibgw's, without flags
 *
 * Return: the nearest of the core's reasons, or %SKB_DROP_REASON_NOT_SPECIFIED.
 */
enum skb_drop_reason ibgw_skb_drop_reason(enum ibgw_drop reason)
{
	return core_reasons[reason] ?: SKB_DROP_REASON_NOT_SPECIFIED;
}

static struct sk_buff *ibgw_skb_alloc_with_headroom(struct page_pool *pool, unsigned int headroom,
						    unsigned int len)
{
	struct sk_buff *skb = pool && len >= LEAST_POOLED ? ibgw_buffers_take(pool) : NULL;

	skb = skb ?: alloc_skb(headroom + len, GFP_ATOMIC | __GFP_NOWARN);
	if (skb) {
		skb_reserve(skb, headroom);
		skb_put(skb, len);
	}
	return skb;
}

/**
 * ibgw_skb_alloc() - Allocate a buffer with room in front for a link's frame
 * @len: its length. The bytes are not cleared.
 *
 * Context: Any.
 * Return: the buffer, or NULL if there is no memory.
 */
struct sk_buff *ibgw_skb_alloc(unsigned int len)
{
	return ibgw_skb_alloc_with_headroom(NULL, IBGW_LINK_HEADROOM, len);
}

/**
 * ibgw_skb_alloc_pooled() - Start a packet, from the BTH on
 * @pool: for large packets, or NULL
 * @pkt: set to describe the packet
 * @opcode: the BTH's
 * @qpn: the destination's
 * @psn: the BTH's
 * @payload_len: without the pad
 *
 * The caller fills in the extension headers and the payload, and calls ibgw_skb_seal().
 *
 * Context: Any. A pool takes one caller at a time, with bottom halves off.
 * Return: the buffer, or NULL if there is no memory.
 */
struct sk_buff *ibgw_skb_alloc_pooled(struct page_pool *pool, struct ibgw_packet *pkt, u8 opcode,
				      u32 qpn, u32 psn, unsigned int payload_len)
{
	struct sk_buff *skb =
		ibgw_skb_alloc_with_headroom(pool, IBGW_LINK_HEADROOM + IBGW_MAX_NETWORK_LEN,
					     ibgw_transport_len(opcode, payload_len));

	if (skb)
		ibgw_packet_init(pkt, skb->data, opcode, qpn, psn, payload_len);
	return skb;
}

/**
 * ibgw_skb_alloc_datagram() - Start a UD send, with its BTH and DETH
 * @pkt: set to describe the packet
 * @ud: the QPNs and the Q_Key
 * @payload_len: without the pad
 *
 * The caller fills in the payload, and calls ibgw_skb_seal().
 *
 * Return: the buffer, or NULL if there is no memory.
 */
struct sk_buff *ibgw_skb_alloc_datagram(struct ibgw_packet *pkt, const struct ibgw_datagram *ud,
					unsigned int payload_len)
{
	struct sk_buff *skb = ibgw_skb_alloc_packet(pkt, IBGW_UD | IBGW_SEND_ONLY,
						    ud->destination_qpn, 0, payload_len);
	struct ibgw_deth *deth;

	if (!skb)
		return NULL;
	deth = ibgw_packet_extension(pkt);
	deth->qkey = cpu_to_be32(ud->qkey);
	deth->source_qpn = cpu_to_be32(ud->source_qpn);
	return skb;
}

/**
 * ibgw_skb_alloc_cnp() - Build a CNP that lacks only its network headers and ICRC
 * @pkt: set to describe the packet
 * @opcode: InfiniBand's for a CNP, or RoCEv2's
 * @qpn: of the sender that is to slow down
 *
 * Return: the buffer, or NULL if there is no memory.
 */
struct sk_buff *ibgw_skb_alloc_cnp(struct ibgw_packet *pkt, u8 opcode, u32 qpn)
{
	struct sk_buff *skb =
		ibgw_skb_alloc_with_headroom(NULL, IBGW_LINK_HEADROOM + IBGW_MAX_NETWORK_LEN,
					     IBGW_CNP_PACKET_LEN);

	if (skb)
		ibgw_cnp_init(pkt, skb->data, opcode, qpn);
	return skb;
}

/**
 * ibgw_skb_seal() - Finish a packet with its LRH, any GRH, its P_Key and its ICRC
 * @skb: from one of the allocators here
 * @pkt: the description that came with it
 * @path: where it goes
 */
void ibgw_skb_seal(struct sk_buff *skb, struct ibgw_packet *pkt, const struct ibgw_ib_path *path)
{
	ibgw_address_ib(pkt, path);
	ibgw_skb_follow(skb, pkt);
	ibgw_icrc_seal(pkt);
}

/**
 * ibgw_skb_parse() - Validate an InfiniBand packet's headers
 * @skb: starts at the LRH. The payload stays where it is, unread.
 * @pkt: set to point into @skb, until its head is reallocated
 *
 * Return: %IBGW_PASS, or why the caller must drop the packet.
 */
enum ibgw_drop ibgw_skb_parse(struct sk_buff *skb, struct ibgw_packet *pkt)
{
	if (!pskb_may_pull(skb, min_t(unsigned int, skb->len, IBGW_PARSE_LEN)))
		return IBGW_DROP_NO_MEMORY;
	return ibgw_parse_ib(pkt, skb->data, skb->len);
}

/**
 * ibgw_skb_verify() - Make a packet contiguous, validate it and check its ICRC
 * @skb: starts at the LRH
 * @pkt: set to point into @skb
 *
 * This reads the whole payload, so it is for a packet's final receiver.
 *
 * Return: %IBGW_PASS, or why the caller must drop the packet.
 */
enum ibgw_drop ibgw_skb_verify(struct sk_buff *skb, struct ibgw_packet *pkt)
{
	enum ibgw_drop drop;

	if (skb_linearize(skb))
		return IBGW_DROP_NO_MEMORY;
	drop = ibgw_parse_ib(pkt, skb->data, skb->len);
	if (drop)
		return drop;
	return ibgw_icrc_valid(pkt) ? IBGW_PASS : IBGW_DROP_BAD_ICRC;
}
