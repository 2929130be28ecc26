// SPDX-License-Identifier: GPL-2.0-or-later
/* The payload stays in its pages if it can. Memory from kmalloc() or a clone's is copied. */
#include "pieces.h"

#include "skb.h"

/* Tiny pieces would let a packet's credits hold many times as much memory. */
#define LEAST_SHARED_PIECE	256

/* A clone's other owner may write to the buffer as soon as this one has been freed. */
static bool ibgw_piece_can_refer_to(const struct sk_buff *packet)
{
	return packet->head_frag && !skb_cloned(packet) && !skb_has_frag_list(packet) &&
	       skb_shinfo(packet)->nr_frags < MAX_SKB_FRAGS &&
	       !(skb_shinfo(packet)->flags & SKBFL_ZEROCOPY_ENABLE);
}

/* Adds what it still lacks of @len bytes from one part of the packet, and moves @offset on. */
static __always_inline void ibgw_piece_add(struct sk_buff *piece, unsigned int len,
					   const struct sk_buff *packet, unsigned int *offset,
					   struct page *page, unsigned int start, unsigned int size)
{
	unsigned int taken;

	if (*offset >= size) {
		*offset -= size;
		return;
	}
	taken = min(size - *offset, len - piece->len);
	ibgw_skb_share_page(piece, packet, page);
	skb_add_rx_frag(piece, skb_shinfo(piece)->nr_frags, page, start + *offset, taken, taken);
	*offset = 0;
}

/* As small as it can be. The tailroom lets a receiver in this kernel pull the headers. */
static struct sk_buff *ibgw_piece_alloc(unsigned int tailroom)
{
	unsigned int size = SKB_DATA_ALIGN(IBGW_LINK_HEADROOM + tailroom) +
			    SKB_DATA_ALIGN(sizeof(struct skb_shared_info));
	void *head = napi_alloc_frag(size);
	struct sk_buff *piece = head ? napi_build_skb(head, size) : NULL;

	if (likely(piece))
		skb_reserve(piece, IBGW_LINK_HEADROOM);
	else if (head)
		skb_free_frag(head);
	return piece;
}

/*
 * Even the first piece gets a buffer of its own. In the packet's, the later pieces would be its
 * tailroom, where MACsec and padding write.
 */
struct sk_buff *ibgw_piece_cut(const struct sk_buff *packet, unsigned int offset, unsigned int len)
{
	const skb_frag_t *frag = skb_shinfo(packet)->frags;
	struct sk_buff *piece;
	struct page *page;

	if (unlikely(!ibgw_piece_can_refer_to(packet))) {
		piece = ibgw_skb_alloc(len);
		if (piece)
			skb_copy_bits(packet, offset, piece->data, len);
		return piece;
	}
	piece = ibgw_piece_alloc(offset ? 0 : IBGW_PARSE_LEN);
	if (!piece)
		return NULL;
	skb_shinfo(piece)->flags |= SKBFL_SHARED_FRAG;
	page = virt_to_head_page(packet->head);
	ibgw_piece_add(piece, len, packet, &offset, page, packet->data - (u8 *)page_address(page),
		       skb_headlen(packet));
	for (; piece->len < len; frag++)
		ibgw_piece_add(piece, len, packet, &offset, skb_frag_page(frag), skb_frag_off(frag),
			       skb_frag_size(frag));
	return piece;
}

static noinline bool ibgw_piece_append_copy(struct sk_buff **partial, const struct sk_buff *piece,
					    unsigned int packet_len)
{
	struct sk_buff *old = *partial, *packet = old;

	if (skb_cloned(old) || skb_tailroom(old) < packet_len - old->len) {
		packet = ibgw_skb_alloc(packet_len);
		if (!packet)
			return false;
		__skb_trim(packet, old->len);
		skb_copy_bits(old, 0, packet->data, old->len);
		packet->tstamp = old->tstamp;
		consume_skb(old);
		*partial = packet;
	}
	skb_copy_bits(piece, 0, skb_put(packet, piece->len), piece->len);
	return true;
}

/* Takes @piece and may replace @partial, unless there is no memory. */
bool ibgw_piece_join(struct sk_buff **partial, struct sk_buff *piece, unsigned int packet_len)
{
	bool stolen = false;
	int growth;

	if (!((*partial)->len >= LEAST_SHARED_PIECE * (skb_shinfo(*partial)->nr_frags + 1) &&
	      skb_try_coalesce(*partial, piece, &stolen, &growth)) &&
	    !ibgw_piece_append_copy(partial, piece, packet_len))
		return false;
	kfree_skb_partial(piece, stolen);
	return true;
}
