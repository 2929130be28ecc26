// SPDX-License-Identifier: GPL-2.0-or-later
/* The packets that a replay sends, and the checks of those that come out at the other side. */
#include "stream.h"

#include <linux/crc32.h>
#include <linux/fs.h>
#include <linux/vmalloc.h>
#include <net/ip.h>

#include "netdev.h"

/* A prime, so that the packets that are kept come from every place in a batch. */
#define KEEP_ONE_IN	1021

struct roce_headers {
	struct ethhdr eth;
	struct iphdr ip;
	struct udphdr udp;
	struct ibgw_bth bth;
} __packed __aligned(2);

struct ib_headers {
	struct ibgw_lrh lrh;
	struct ibgw_bth bth;
} __packed;

/* A NIC advances the IPv4 ID too, and the ICRC covers it. */
static void ibgw_bench_stream_number(const struct ibgw_bench_stream *stream, void *packet, u32 psn)
{
	struct roce_headers *roce = packet;
	struct ib_headers *ib = packet;

	if (stream->header->from_link) {
		ib->bth.psn = cpu_to_be32(psn);
	} else {
		roce->bth.psn = cpu_to_be32(psn);
		roce->ip.id = cpu_to_be16(psn);
	}
}

/* A CRC is linear, so a change to a packet changes its ICRC by the CRC of that change. */
static int ibgw_bench_stream_find_changes(struct ibgw_bench_stream *stream)
{
	unsigned int len = stream->header->packet_len - IBGW_ICRC_LEN, bit;
	u8 *change = kzalloc(len, GFP_KERNEL);

	if (!change)
		return -ENOMEM;
	for (bit = 0; bit < IBGW_BENCH_PSN_BITS; bit++) {
		ibgw_bench_stream_number(stream, change, BIT(bit));
		stream->icrc_change[bit] = crc32_le(0, change, len);
	}
	kfree(change);
	return 0;
}

static bool ibgw_bench_stream_is_valid(const struct ibgw_bench_stream_header *header, size_t len)
{
	return len >= sizeof(*header) && header->ingress < IBGW_BENCH_DEVICES &&
	       header->egress < IBGW_BENCH_DEVICES && header->flow_count &&
	       header->packet_len >= IBGW_BENCH_HEAD_LEN + IBGW_ICRC_LEN &&
	       header->packet_len <= IBGW_BENCH_LONGEST &&
	       len == sizeof(*header) + ALIGN(header->packet_len, sizeof(u32)) +
		      (size_t)header->flow_count * sizeof(struct ibgw_bench_flow);
}

/* Returns the length. The caller frees @contents even after a failure. */
static ssize_t ibgw_bench_stream_read(const char *path, void **contents)
{
	struct file *file = filp_open(path, O_RDONLY, 0);
	loff_t position = 0, len;

	if (IS_ERR(file))
		return PTR_ERR(file);
	len = i_size_read(file_inode(file));
	*contents = vmalloc(len ?: 1);
	len = *contents ? kernel_read(file, *contents, len, &position) : -ENOMEM;
	filp_close(file, NULL);
	return len;
}

struct ibgw_bench_stream *ibgw_bench_stream_load(const char *path)
{
	struct ibgw_bench_stream *stream = vzalloc(sizeof(*stream));
	void *contents = NULL;
	ssize_t len;
	int err;

	if (!stream)
		return ERR_PTR(-ENOMEM);
	len = ibgw_bench_stream_read(path, &contents);
	stream->header = contents;
	if (len < 0)
		err = len;
	else if (!ibgw_bench_stream_is_valid(stream->header, len))
		err = -EINVAL;
	else
		err = ibgw_bench_stream_find_changes(stream);
	if (err) {
		ibgw_bench_stream_free(stream);
		return ERR_PTR(err);
	}
	stream->packet = contents + sizeof(*stream->header);
	stream->flows = (void *)stream->packet + ALIGN(stream->header->packet_len, sizeof(u32));
	prandom_seed_state(&stream->random, 1);
	return stream;
}

void ibgw_bench_stream_free(struct ibgw_bench_stream *stream)
{
	vfree(stream->header);
	vfree(stream);
}

/*
 * Returns a packet that lasts until the next call. Its flow is drawn at random, because the CPU
 * would learn a fixed order and fetch each flow's state ahead of its packet.
 */
const u8 *ibgw_bench_stream_next(struct ibgw_bench_stream *stream)
{
	const struct ibgw_bench_stream_header *header = stream->header;
	u32 index = reciprocal_scale(prandom_u32_state(&stream->random), header->flow_count);
	struct ibgw_bench_flow *flow = &stream->flows[index];
	unsigned long changed = flow->sent ^ ibgw_psn_add(flow->sent, 1);
	unsigned int bit;

	memcpy(stream->packet, flow->head, sizeof(flow->head));
	ibgw_bench_stream_number(stream, stream->packet, flow->sent);
	if (!header->from_link)
		ip_send_check((void *)stream->packet + ETH_HLEN);
	put_unaligned_le32(flow->icrc, stream->packet + header->packet_len - IBGW_ICRC_LEN);

	for_each_set_bit(bit, &changed, IBGW_BENCH_PSN_BITS)
		flow->icrc ^= stream->icrc_change[bit];
	flow->sent ^= changed;
	stream->sent++;
	return stream->packet;
}

static bool ibgw_bench_stream_find_bth(const struct ibgw_bench_stream *stream,
				       const struct sk_buff *skb, unsigned int start,
				       struct ibgw_bth *bth)
{
	struct roce_headers roce;

	if (stream->header->to_link)
		return !skb_copy_bits(skb, start + sizeof(struct ibgw_lrh), bth, sizeof(*bth));
	if (skb_copy_bits(skb, start, &roce, sizeof(roce)))
		return false;
	*bth = roce.bth;
	return roce.eth.h_proto == htons(ETH_P_IP) && roce.ip.protocol == IPPROTO_UDP &&
	       roce.udp.dest == htons(IBGW_ROCE_PORT);
}

static bool ibgw_bench_stream_begin_packet(struct ibgw_bench_stream *stream,
					   const struct sk_buff *skb, unsigned int start)
{
	struct ibgw_bench_flow *flow;
	struct ibgw_bth bth;
	u32 index;

	if (!ibgw_bench_stream_find_bth(stream, skb, start, &bth))
		return false;
	index = ibgw_bth_qpn(&bth) - stream->header->first_qpn;
	if (index >= stream->header->flow_count)
		return false;

	flow = &stream->flows[index];
	stream->out_of_order += ibgw_bth_psn(&bth) != flow->expected;
	flow->expected = ibgw_psn_add(ibgw_bth_psn(&bth), 1);
	stream->keeping = NULL;
	/* The very first stays, because it takes the slow path. */
	if (!stream->crossed)
		stream->keeping = stream->kept;
	else if (!(stream->crossed % KEEP_ONE_IN))
		stream->keeping = &stream->kept[1 + stream->kept_count++ % (IBGW_BENCH_KEPT - 1)];
	return true;
}

/*
 * From @start on, @skb holds the piece at @offset of a packet. Returns whether that packet is one
 * of the stream's.
 */
bool ibgw_bench_stream_take(struct ibgw_bench_stream *stream, const struct sk_buff *skb,
			    unsigned int start, unsigned int offset, unsigned int packet_len)
{
	unsigned int len = skb->len - start;

	if (packet_len > IBGW_BENCH_LONGEST || offset + len > packet_len)
		return false;
	if (offset ? offset != stream->arriving_len :
		     !ibgw_bench_stream_begin_packet(stream, skb, start))
		return false;

	if (stream->keeping) {
		skb_copy_bits(skb, start, stream->keeping->bytes + offset, len);
		stream->keeping->len = offset + len;
	}
	stream->arriving_len = (offset + len) % packet_len;
	stream->crossed += !stream->arriving_len;
	return true;
}

/* One line: the three counts, and then each packet that was kept, in hexadecimal. */
void ibgw_bench_stream_show(const struct ibgw_bench_stream *stream, struct seq_file *file)
{
	const struct ibgw_bench_kept *kept;
	unsigned int i;

	seq_printf(file, "%llu %llu %llu", stream->sent, stream->crossed, stream->out_of_order);
	for (kept = stream->kept; kept < stream->kept + IBGW_BENCH_KEPT; kept++)
		for (i = 0; i < kept->len; i++)
			seq_printf(file, i ? "%02x" : " %02x", kept->bytes[i]);
	seq_putc(file, '\n');
}
