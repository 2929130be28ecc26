/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_BENCH_STREAM_H
#define IBGW_BENCH_STREAM_H

#include <linux/prandom.h>
#include <linux/seq_file.h>

#include "wire/headers.h"

#define IBGW_BENCH_HEAD_LEN	64
#define IBGW_BENCH_PSN_BITS	24
#define IBGW_BENCH_KEPT		16
#define IBGW_BENCH_LONGEST	(ETH_HLEN + IBGW_MAX_PACKET)

/* A stream's file has this, then its first packet, and then a struct ibgw_bench_flow for each. */
struct ibgw_bench_stream_header {
	u32 ingress;		/* the numbers of interfaces */
	u32 egress;
	u32 from_link;		/* a packet starts with an LRH, and otherwise with Ethernet */
	u32 to_link;
	u32 packet_len;
	u32 flow_count;
	u32 first_qpn;		/* each flow has the next */
	u32 cold;		/* see ibgw_bench_buffers_chill() */
};

struct ibgw_bench_flow {
	u8 head[IBGW_BENCH_HEAD_LEN];	/* with a PSN and an IPv4 ID of zero */
	u32 icrc;			/* of the next packet */
	u32 sent;
	u32 expected;
};

struct ibgw_bench_stream {
	struct ibgw_bench_stream_header *header;
	u8 *packet;
	struct ibgw_bench_flow *flows;
	u32 icrc_change[IBGW_BENCH_PSN_BITS];	/* when that bit of the PSN and the ID changes */
	struct rnd_state random;

	u64 sent;
	u64 crossed;
	u64 out_of_order;
	unsigned int arriving_len;	/* what has come of a packet that is in pieces */
	struct ibgw_bench_kept {
		unsigned int len;
		u8 bytes[IBGW_BENCH_LONGEST];
	} kept[IBGW_BENCH_KEPT], *keeping;
	unsigned int kept_count;
};

struct ibgw_bench_stream *ibgw_bench_stream_load(const char *path);
void ibgw_bench_stream_free(struct ibgw_bench_stream *stream);
const u8 *ibgw_bench_stream_next(struct ibgw_bench_stream *stream);
bool ibgw_bench_stream_take(struct ibgw_bench_stream *stream, const struct sk_buff *skb,
			    unsigned int start, unsigned int offset, unsigned int packet_len);
void ibgw_bench_stream_show(const struct ibgw_bench_stream *stream, struct seq_file *file);

#endif /* IBGW_BENCH_STREAM_H */
