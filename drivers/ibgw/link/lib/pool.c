// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Recycled buffers for large packets. kmalloc() would round them up to twice their size, and on
 * most kernels clear all of that, which costs more than copying the payload.
 */
#include "pool.h"

#include "skb.h"

#ifdef CONFIG_PAGE_POOL
#define BUFFER_SIZE	(SKB_DATA_ALIGN(IBGW_LINK_HEADROOM + IBGW_MAX_PACKET) + \
			 SKB_DATA_ALIGN(sizeof(struct skb_shared_info)))
#define BUFFER_ORDER	get_order(BUFFER_SIZE)
/* A page of 16 KiB holds three buffers, and one of 64 KiB fourteen. */
#define SHARES_PAGES	(2 * BUFFER_SIZE <= PAGE_SIZE)
#define KEPT_BUFFERS	256

struct page_pool *ibgw_buffers_create(void)
{
	const struct page_pool_params params = {
		.flags = SHARES_PAGES ? IBGW_PP_FLAG_PAGE_FRAG : 0,
		.order = BUFFER_ORDER,
		.pool_size = KEPT_BUFFERS,
		.nid = NUMA_NO_NODE,
	};

	return page_pool_create(&params);
}

struct sk_buff *ibgw_buffers_take(struct page_pool *pool)
{
	unsigned int offset = 0;
	struct sk_buff *skb;
	struct page *page;

	page = SHARES_PAGES ? page_pool_dev_alloc_frag(pool, &offset, BUFFER_SIZE) :
			      page_pool_dev_alloc_pages(pool);
	if (!page)
		return NULL;
	skb = build_skb(page_address(page) + offset, SHARES_PAGES ? BUFFER_SIZE : page_size(page));
	if (skb)
		skb_mark_for_recycle(skb);
	else
		page_pool_put_full_page(pool, page, false);
	return skb;
}

void ibgw_buffers_destroy(struct page_pool *pool)
{
	page_pool_destroy(pool);
}
#else
struct page_pool *ibgw_buffers_create(void)
{
	return NULL;
}

struct sk_buff *ibgw_buffers_take(struct page_pool *pool)
{
	return NULL;
}

void ibgw_buffers_destroy(struct page_pool *pool)
{
}
#endif
