// SPDX-License-Identifier: GPL-2.0-or-later
#include "rewrite.h"

#include "gateway/state/gateway.h"

enum ibgw_drop ibgw_rewrite_copy_head(struct ibgw_gateway *gw, struct sk_buff *skb,
				      unsigned int headroom)
{
	ibgw_count(gw->stats, IBGW_PAYLOAD_COPIES);
	if ((!ibgw_rewrite_has_icrc_room(skb) && skb_linearize(skb)) || skb_cow(skb, headroom))
		return IBGW_DROP_NO_MEMORY;
	return IBGW_PASS;
}

/*
 * Pages beyond the linear part may be another buffer's, or a file's that a process spliced in, and
 * nothing reliably says so. They are never written: four bytes of our own take the ICRC's place.
 */
enum ibgw_drop ibgw_rewrite_paged_icrc(struct sk_buff *skb, __le32 correction)
{
	unsigned int offset = skb->len - IBGW_ICRC_LEN;
	__le32 *icrc = napi_alloc_frag_align(IBGW_ICRC_LEN, sizeof(*icrc));
	struct page *page;

	if (!icrc)
		return IBGW_DROP_NO_MEMORY;
	if (skb_copy_bits(skb, offset, icrc, IBGW_ICRC_LEN) || pskb_trim(skb, offset)) {
		skb_free_frag(icrc);
		return IBGW_DROP_NO_MEMORY;
	}
	*icrc ^= correction;
	page = virt_to_head_page(icrc);
	skb_add_rx_frag(skb, skb_shinfo(skb)->nr_frags, page, (void *)icrc - page_address(page),
			IBGW_ICRC_LEN, IBGW_ICRC_LEN);
	return IBGW_PASS;
}
