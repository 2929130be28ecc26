/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_LINK_LIB_POOL_H
#define IBGW_LINK_LIB_POOL_H

#include <linux/skbuff.h>

struct page_pool;

/* An error, or NULL on a kernel without page pools. Its buffers may outlast it. */
struct page_pool *ibgw_buffers_create(void);
void ibgw_buffers_destroy(struct page_pool *pool);
/* An empty one with room for any packet, or NULL. One caller at a time, with bottom halves off. */
struct sk_buff *ibgw_buffers_take(struct page_pool *pool);

#endif /* IBGW_LINK_LIB_POOL_H */
