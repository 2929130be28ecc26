/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_BENCH_SPLICE_H
#define IBGW_BENCH_SPLICE_H

#include "buffers.h"
#include "netdev.h"
#include "stream.h"
#include "wire/credit.h"
#include "wire/frame.h"

#define IBGW_BENCH_VLS	ARRAY_SIZE(((struct ibgw_channel_flow *)NULL)->vls)

struct ibgw_bench_frame {
	struct ethhdr eth;
	struct ibgw_frame frame;
} __packed;

/* What one real end of the link takes for the other. */
struct ibgw_bench_end {
	struct ibgw_bench_dev *bdev;		/* the real end's carrier */
	struct ibgw_bench_end *other;
	bool known;				/* the rest has been taken from a flow frame */
	struct ibgw_bench_frame header;
	u16 sequence;
	struct ibgw_bench_lane {
		struct ibgw_tx_credits tx;
		struct ibgw_rx_credits rx;
		u32 arrived;			/* blocks since `measured` */
	} lanes[IBGW_BENCH_VLS];
	ktime_t measured;
	unsigned long flow_due;
	__be32 echo;
};

void ibgw_bench_splice(struct ibgw_bench_end *a, struct ibgw_bench_end *b);
bool ibgw_bench_end_is_ready(const struct ibgw_bench_end *end);
bool ibgw_bench_end_receive(struct ibgw_bench_end *end, struct sk_buff *skb,
			    struct ibgw_bench_stream *stream);
void ibgw_bench_end_return_credits(struct ibgw_bench_end *end, struct sk_buff_head *frames);
unsigned int ibgw_bench_end_frames(const struct ibgw_bench_end *end, unsigned int len);
bool ibgw_bench_end_has_credit(const struct ibgw_bench_end *end, unsigned int len);
int ibgw_bench_end_send(struct ibgw_bench_end *end, const u8 *packet, unsigned int len,
			struct ibgw_bench_buffers *buffers, struct sk_buff_head *frames);

#endif /* IBGW_BENCH_SPLICE_H */
