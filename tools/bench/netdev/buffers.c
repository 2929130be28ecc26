// SPDX-License-Identifier: GPL-2.0-or-later
/* A NIC's receive ring: fragments of pages, which are used again once Linux has let go of them. */
#include "buffers.h"

#define RING_SIZE	1024
#define ORDER		3
#define PAGE_LEN	(PAGE_SIZE << ORDER)
#define HEADROOM	(NET_SKB_PAD + NET_IP_ALIGN)
#define LINE_LEN	64
/* What net_prefetch() fetches of each frame. */
#define WARM_LEN	128

int ibgw_bench_buffers_init(struct ibgw_bench_buffers *buffers, unsigned int frame_len)
{
	buffers->size = SKB_DATA_ALIGN(HEADROOM + frame_len) +
			SKB_DATA_ALIGN(sizeof(struct skb_shared_info));
	buffers->page_count = DIV_ROUND_UP(RING_SIZE, PAGE_LEN / buffers->size);
	buffers->offset = PAGE_LEN;
	buffers->pages = kcalloc(buffers->page_count, sizeof(*buffers->pages), GFP_KERNEL);
	return buffers->pages ? 0 : -ENOMEM;
}

void ibgw_bench_buffers_destroy(struct ibgw_bench_buffers *buffers)
{
	unsigned int i;

	for (i = 0; buffers->pages && i < buffers->page_count; i++)
		if (buffers->pages[i])
			put_page(buffers->pages[i]);
	kfree(buffers->pages);
}

static bool ibgw_bench_buffers_turn_page(struct ibgw_bench_buffers *buffers)
{
	struct page **page;

	buffers->page = (buffers->page + 1) % buffers->page_count;
	page = &buffers->pages[buffers->page];
	if (!*page || page_ref_count(*page) > 1) {
		if (*page)
			put_page(*page);
		*page = dev_alloc_pages(ORDER);
	}
	buffers->offset = *page ? 0 : PAGE_LEN;
	return *page;
}

/* Returns an empty buffer, or NULL. Bottom halves must be off. */
struct sk_buff *ibgw_bench_buffers_next(struct ibgw_bench_buffers *buffers)
{
	struct sk_buff *skb;
	struct page *page;

	if (buffers->offset + buffers->size > PAGE_LEN && !ibgw_bench_buffers_turn_page(buffers))
		return NULL;
	page = buffers->pages[buffers->page];
	skb = napi_build_skb(page_address(page) + buffers->offset, buffers->size);
	if (!skb)
		return NULL;
	get_page(page);
	buffers->offset += buffers->size;
	skb_reserve(skb, HEADROOM);
	return skb;
}

/* Leaves the frames as a NIC that writes to memory does, and a driver that reads the headers. */
void ibgw_bench_buffers_chill(const struct sk_buff_head *frames)
{
	const struct sk_buff *skb;
	const u8 *line;

	skb_queue_walk(frames, skb)
		for (line = PTR_ALIGN(skb_mac_header(skb) + WARM_LEN, LINE_LEN);
		     line < skb_tail_pointer(skb); line += LINE_LEN)
			asm volatile("clflush %0" : : "m" (*line));
	/* The flushes must be over before the clock starts. */
	asm volatile("mfence" : : : "memory");
}
