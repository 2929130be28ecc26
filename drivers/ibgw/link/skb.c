// SPDX-License-Identifier: GPL-2.0-or-later
#include "skb.h"

#include "pool.h"
#include "wire/crc.h"

#define LEAST_POOLED (IBGW_MAX_PAYLOAD / 2)

static struct sk_buff *alloc_with_headroom(struct page_pool *pool, unsigned int headroom,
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

/* A buffer of @len bytes, with room in front for a link's frame. */
struct sk_buff *ibgw_skb_alloc(unsigned int len)
{
	return alloc_with_headroom(NULL, IBGW_LINK_HEADROOM, len);
}

/* A packet from the BTH on. The caller fills in the extensions and the payload, and seals it. */
struct sk_buff *ibgw_skb_alloc_pooled(struct page_pool *pool, struct ibgw_packet *pkt, u8 opcode,
				      u32 qpn, u32 psn, unsigned int payload_len)
{
	struct sk_buff *skb = alloc_with_headroom(pool, IBGW_LINK_HEADROOM + IBGW_MAX_NETWORK_LEN,
						  ibgw_transport_len(opcode, payload_len));

	if (skb)
		ibgw_packet_init(pkt, skb->data, opcode, qpn, psn, payload_len);
	return skb;
}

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

struct sk_buff *ibgw_skb_alloc_cnp(struct ibgw_packet *pkt, u8 opcode, u32 qpn)
{
	struct sk_buff *skb = alloc_with_headroom(NULL, IBGW_LINK_HEADROOM + IBGW_MAX_NETWORK_LEN,
						  IBGW_NOTICE_LEN);

	if (skb)
		ibgw_cnp_init(pkt, skb->data, opcode, qpn);
	return skb;
}

void ibgw_skb_seal(struct sk_buff *skb, struct ibgw_packet *pkt, const struct ibgw_ib_path *path)
{
	ibgw_address_ib(pkt, path);
	ibgw_skb_follow(skb, pkt);
	ibgw_icrc_seal(pkt);
}

/* Validates the headers; the payload stays where it is, unread. */
enum ibgw_drop ibgw_skb_parse(struct sk_buff *skb, struct ibgw_packet *pkt)
{
	if (!pskb_may_pull(skb, min_t(unsigned int, skb->len, IBGW_PARSE_LEN)))
		return IBGW_DROP_NO_MEMORY;
	return ibgw_parse_ib(pkt, skb->data, skb->len);
}

/* For a packet's final receiver: makes it contiguous, validates it and checks its ICRC. */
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
