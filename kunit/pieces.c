// SPDX-License-Identifier: GPL-2.0-or-later
/* Splitting a packet and rejoining it. */
#include "link/lib/pieces.h"
#include "link/lib/skb.h"
#include "support.h"

#define LEN		4124
#define LINEAR_LEN	1000	/* of a packet in parts */

struct bytes {
	u8 sent[LEN];
	u8 received[LEN];
};

/* As a NIC's driver gives it: in a page, or with the rest in a second one. */
static struct sk_buff *paged_packet(struct kunit *test, const u8 *data, unsigned int linear)
{
	struct page *head = alloc_pages(GFP_KERNEL | __GFP_COMP, get_order(2 * LEN)), *rest;
	struct sk_buff *skb = build_skb(page_address(head), page_size(head));

	KUNIT_ASSERT_NOT_NULL(test, skb);
	skb_reserve(skb, IBGW_LINK_HEADROOM);
	skb_put_data(skb, data, linear);
	if (linear < LEN) {
		rest = alloc_page(GFP_KERNEL);
		memcpy(page_address(rest) + 8, data + linear, LEN - linear);
		skb_add_rx_frag(skb, 0, rest, 8, LEN - linear, PAGE_SIZE);
	}
	return skb;
}

/* Frees @packet before it reads the result. Returns the bytes that stayed in their pages. */
static unsigned int split_and_rejoin(struct kunit *test, struct sk_buff *packet, unsigned int size)
{
	struct sk_buff *whole = NULL, *piece;
	struct bytes *bytes = test->priv;
	unsigned int offset, shared;
	bool joined = true;

	local_bh_disable();
	for (offset = 0; offset < LEN; offset += size) {
		piece = ibgw_piece_cut(packet, offset, min(size, LEN - offset));
		if (whole)
			joined &= ibgw_piece_join(&whole, piece, LEN);
		else
			whole = piece;
	}
	local_bh_enable();
	kfree_skb(packet);

	KUNIT_EXPECT_TRUE(test, joined);
	KUNIT_EXPECT_EQ(test, whole->len, LEN);
	KUNIT_EXPECT_EQ(test, skb_copy_bits(whole, 0, bytes->received, LEN), 0);
	KUNIT_EXPECT_MEMEQ(test, bytes->received, bytes->sent, LEN);
	shared = whole->data_len;
	kfree_skb(whole);
	return shared;
}

static int make_bytes(struct kunit *test)
{
	struct bytes *bytes = kunit_kzalloc(test, sizeof(*bytes), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, bytes);
	get_random_bytes(bytes->sent, LEN);
	test->priv = bytes;
	return 0;
}

static void a_payload_in_pages_is_never_copied(struct kunit *test)
{
	static const unsigned int sizes[] = { 556, LINEAR_LEN, 1480, LEN - 1 };
	const struct bytes *bytes = test->priv;
	const unsigned int *size;

	for (size = sizes; size < sizes + ARRAY_SIZE(sizes); size++) {
		KUNIT_EXPECT_EQ(test, split_and_rejoin(test, paged_packet(test, bytes->sent, LEN),
						       *size), LEN);
		KUNIT_EXPECT_EQ(test, split_and_rejoin(test, paged_packet(test, bytes->sent,
									  LINEAR_LEN), *size), LEN);
	}
}

static void a_clone_and_tiny_pieces_are_copied(struct kunit *test)
{
	const struct bytes *bytes = test->priv;
	struct sk_buff *packet = paged_packet(test, bytes->sent, LEN);

	KUNIT_EXPECT_EQ(test, split_and_rejoin(test, skb_clone(packet, GFP_KERNEL), 1480), 0);
	KUNIT_EXPECT_EQ(test, split_and_rejoin(test, packet, 48), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_payload_in_pages_is_never_copied),
	KUNIT_CASE(a_clone_and_tiny_pieces_are_copied),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_pieces", .init = make_bytes, .test_cases = cases
};

kunit_test_suite(suite);
