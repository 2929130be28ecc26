/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_BENCH_BUFFERS_H
#define IBGW_BENCH_BUFFERS_H

#include <linux/skbuff.h>

struct ibgw_bench_buffers {
	struct page **pages;
	unsigned int page_count;
	unsigned int page;
	unsigned int offset;
	unsigned int size;	/* of each buffer */
};

int ibgw_bench_buffers_init(struct ibgw_bench_buffers *buffers, unsigned int frame_len);
void ibgw_bench_buffers_destroy(struct ibgw_bench_buffers *buffers);
struct sk_buff *ibgw_bench_buffers_next(struct ibgw_bench_buffers *buffers);
void ibgw_bench_buffers_chill(const struct sk_buff_head *frames);

#endif /* IBGW_BENCH_BUFFERS_H */
