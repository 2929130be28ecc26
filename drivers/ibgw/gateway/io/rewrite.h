/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Translating a packet in its own buffer: new headers, and a corrected ICRC. */
#ifndef IBGW_GATEWAY_IO_REWRITE_H
#define IBGW_GATEWAY_IO_REWRITE_H

#include "gateway/state/gateway.h"
#include "wire/translate.h"

enum ibgw_drop ibgw_rewrite_copy_head(struct ibgw_gateway *gw, struct sk_buff *skb,
				      unsigned int headroom);
enum ibgw_drop ibgw_rewrite_paged_icrc(struct sk_buff *skb, __le32 correction);

static inline bool ibgw_rewrite_has_icrc_room(const struct sk_buff *skb)
{
	return !skb_is_nonlinear(skb) ||
	       (!skb_has_frag_list(skb) && skb_shinfo(skb)->nr_frags < MAX_SKB_FRAGS);
}

/* Afterwards the buffer's linear part is ours to write, with @room in front of the BTH. */
static __always_inline enum ibgw_drop ibgw_rewrite_cow(struct ibgw_gateway *gw, struct sk_buff *skb,
						       struct ibgw_packet *pkt, unsigned int room)
{
	unsigned int network_len = ibgw_network_len(pkt);

	if (likely(!skb_cloned(skb) && (u8 *)pkt->bth - skb->head >= room &&
		   ibgw_rewrite_has_icrc_room(skb)))
		return IBGW_PASS;
	if (ibgw_rewrite_copy_head(gw, skb, max(room, network_len) - network_len))
		return IBGW_DROP_NO_MEMORY;
	pkt->head = skb->data;
	pkt->bth = (struct ibgw_bth *)(skb->data + network_len);
	return IBGW_PASS;
}

static __always_inline enum ibgw_drop ibgw_rewrite_cow_to_roce(struct ibgw_gateway *gw,
							       struct sk_buff *skb,
							       struct ibgw_packet *pkt, bool ipv4)
{
	return ibgw_rewrite_cow(gw, skb, pkt,
				ETH_HLEN + sizeof(struct udphdr) +
					(ipv4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr)));
}

static __always_inline enum ibgw_drop ibgw_rewrite_cow_to_ib(struct ibgw_gateway *gw,
							     struct sk_buff *skb,
							     struct ibgw_packet *pkt, bool global)
{
	return ibgw_rewrite_cow(gw, skb, pkt,
				IBGW_FRAME_HEADROOM + sizeof(struct ibgw_lrh) +
					(global ? IBGW_GRH_LEN : 0));
}

/* After either translation, which gave @correction. */
static __always_inline enum ibgw_drop ibgw_rewrite_apply(struct sk_buff *skb,
							 const struct ibgw_packet *pkt,
							 __le32 correction)
{
	skb->data = pkt->head;
	skb->len = pkt->len;
	if (unlikely(skb_is_nonlinear(skb)))
		return ibgw_rewrite_paged_icrc(skb, correction);
	ibgw_icrc_correct(pkt, correction);
	return IBGW_PASS;
}

/* The same, and it counts the packet. */
static __always_inline enum ibgw_drop ibgw_rewrite_finish(struct ibgw_gateway *gw,
							  struct sk_buff *skb,
							  const struct ibgw_packet *pkt,
							  __le32 correction, bool to_ib)
{
	if (ibgw_rewrite_apply(skb, pkt, correction))
		return IBGW_DROP_NO_MEMORY;
	ibgw_count(gw->stats, to_ib ? IBGW_TO_IB_PACKETS : IBGW_TO_ROCE_PACKETS);
	ibgw_count_many(gw->stats, to_ib ? IBGW_TO_IB_BYTES : IBGW_TO_ROCE_BYTES, pkt->payload_len);
	return IBGW_PASS;
}

#endif /* IBGW_GATEWAY_IO_REWRITE_H */
