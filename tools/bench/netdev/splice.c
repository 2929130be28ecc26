// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Splices a replay into a link that is up. The real ends keep exchanging hellos and management
 * packets. The sequence and the credits now end here on both sides, so that packets can be added
 * for one end and taken from it without the other knowing. On one CPU, a link has one channel.
 */
#include "splice.h"

#include <linux/etherdevice.h>

#define FLOW_INTERVAL	(HZ / 5)
#define STREAM_VL	0

void ibgw_bench_splice(struct ibgw_bench_end *a, struct ibgw_bench_end *b)
{
	a->other = b;
	b->other = a;
	ibgw_bench_add_ring(a->bdev);
	ibgw_bench_add_ring(b->bdev);
}

/* Until it is, frames pass unchanged. */
bool ibgw_bench_end_is_ready(const struct ibgw_bench_end *end)
{
	return end->known && end->other->known;
}

static void ibgw_bench_end_read_flow(struct ibgw_bench_end *end, const struct sk_buff *skb,
				     const struct ibgw_bench_frame *header)
{
	struct ibgw_bench_end *other = end->other;
	bool ready = ibgw_bench_end_is_ready(end);
	struct ibgw_channel_flow flow;
	int vl;

	if (header->frame.type != IBGW_FRAME_CHANNEL_FLOW ||
	    skb_copy_bits(skb, sizeof(*header), &flow, sizeof(flow)))
		return;
	for (vl = 0; vl < IBGW_BENCH_VLS; vl++) {
		end->lanes[vl].rx.received = be32_to_cpu(flow.vls[vl].fctbs);
		end->lanes[vl].tx.limit = be32_to_cpu(flow.vls[vl].fccl);
		if (ready)
			continue;
		other->lanes[vl].tx.sent = end->lanes[vl].rx.received;
		other->lanes[vl].rx.advertised = end->lanes[vl].tx.limit;
		ibgw_credits_resize(&other->lanes[vl].rx, 0, IBGW_BASE_WINDOW);
		other->lanes[vl].rx.granted = IBGW_BASE_WINDOW;
	}
	if (ready) {
		end->echo = flow.probe ?: end->echo;
		return;
	}
	other->header = *header;
	other->sequence = be16_to_cpu(header->frame.sequence);
	other->flow_due = jiffies;
	other->measured = ktime_get();
	other->known = true;
}

/* A packet is charged with its first piece, and its room is free again at once. */
static void ibgw_bench_end_charge(struct ibgw_bench_end *end, const struct sk_buff *skb,
				  unsigned int len, bool passed_on)
{
	struct ibgw_lrh lrh;
	u8 vl;

	if (skb_copy_bits(skb, sizeof(struct ibgw_bench_frame), &lrh, sizeof(lrh)))
		return;
	vl = ibgw_lrh_vl(&lrh);
	if (vl >= IBGW_BENCH_VLS)
		return;
	end->lanes[vl].rx.received += ibgw_blocks(len);
	end->lanes[vl].arrived += ibgw_blocks(len);
	if (passed_on)
		ibgw_credits_spend(&end->other->lanes[vl].tx, len);
}

/*
 * Takes a frame from @end's real end, and gives @stream, which may be NULL, what belongs to it.
 * Returns true if the frame is to go on to the other real end.
 */
bool ibgw_bench_end_receive(struct ibgw_bench_end *end, struct sk_buff *skb,
			    struct ibgw_bench_stream *stream)
{
	bool ready = ibgw_bench_end_is_ready(end), passes;
	struct ibgw_bench_frame header;
	unsigned int offset, len;

	if (skb_copy_bits(skb, 0, &header, sizeof(header)) ||
	    header.eth.h_proto != htons(IBGW_ETHERTYPE) || header.frame.type == IBGW_FRAME_HELLO)
		return true;

	offset = be16_to_cpu(header.frame.offset);
	len = be16_to_cpu(header.frame.packet_len);
	if (header.frame.type == IBGW_FRAME_PACKET) {
		passes = !stream ||
			 !ibgw_bench_stream_take(stream, skb, sizeof(header), offset, len);
		if (!offset)
			ibgw_bench_end_charge(end, skb, len, passes);
	} else {
		passes = !ready;
		ibgw_bench_end_read_flow(end, skb, &header);
	}
	if (!passes || !end->other->known)
		return passes;
	if (skb_ensure_writable(skb, sizeof(header)))
		return false;
	((struct ibgw_bench_frame *)skb->data)->frame.sequence = htons(end->other->sequence++);
	return true;
}

static struct ibgw_frame *ibgw_bench_end_put_header(struct ibgw_bench_end *end,
						    struct sk_buff *skb, unsigned int body_len)
{
	struct ibgw_bench_frame *header = skb_put_data(skb, &end->header, sizeof(*header));

	header->frame.body_len = cpu_to_be16(body_len);
	header->frame.sequence = cpu_to_be16(end->sequence++);
	skb->protocol = eth_type_trans(skb, end->bdev->dev);
	return &header->frame;
}

/* As a real end does, on a cable of no length. */
static void ibgw_bench_end_resize_windows(struct ibgw_bench_end *end)
{
	ktime_t now = ktime_get();
	u32 elapsed = min_t(s64, ktime_us_delta(now, end->measured), U32_MAX);
	struct ibgw_bench_lane *lane;

	if (elapsed < ibgw_credits_interval_us(0))
		return;
	for (lane = end->lanes; lane < end->lanes + IBGW_BENCH_VLS; lane++) {
		ibgw_credits_resize(&lane->rx, ibgw_credits_in_path(lane->arrived, elapsed, 0),
				    IBGW_BASE_WINDOW);
		lane->arrived = 0;
	}
	end->measured = now;
}

/* Adds a flow frame for the real end to @frames, whenever a real end would send one. */
void ibgw_bench_end_return_credits(struct ibgw_bench_end *end, struct sk_buff_head *frames)
{
	bool due = end->echo || time_after_eq(jiffies, end->flow_due);
	struct ibgw_channel_flow *flow;
	struct sk_buff *skb;
	int vl;

	for (vl = 0; vl < IBGW_BENCH_VLS; vl++)
		due |= ibgw_credits_update_due(&end->lanes[vl].rx);
	if (!due || !ibgw_bench_end_is_ready(end))
		return;
	skb = netdev_alloc_skb_ip_align(end->bdev->dev, sizeof(end->header) + sizeof(*flow));
	if (!skb)
		return;

	ibgw_bench_end_resize_windows(end);
	ibgw_bench_end_put_header(end, skb, sizeof(*flow));
	flow = skb_put_zero(skb, sizeof(*flow));
	swap(flow->echo, end->echo);
	for (vl = 0; vl < IBGW_BENCH_VLS; vl++) {
		flow->vls[vl].fctbs = cpu_to_be32(end->lanes[vl].tx.sent);
		flow->vls[vl].fccl = cpu_to_be32(ibgw_credits_advertise(&end->lanes[vl].rx));
	}
	end->flow_due = jiffies + FLOW_INTERVAL;
	skb_queue_tail(frames, skb);
}

static unsigned int ibgw_bench_end_longest_piece(const struct ibgw_bench_end *end)
{
	return READ_ONCE(end->bdev->dev->mtu) - sizeof(struct ibgw_frame);
}

/* How many frames a packet of @len bytes takes. */
unsigned int ibgw_bench_end_frames(const struct ibgw_bench_end *end, unsigned int len)
{
	return DIV_ROUND_UP(len, ibgw_bench_end_longest_piece(end));
}

bool ibgw_bench_end_has_credit(const struct ibgw_bench_end *end, unsigned int len)
{
	return ibgw_credits_cover(&end->lanes[STREAM_VL].tx, len);
}

int ibgw_bench_end_send(struct ibgw_bench_end *end, const u8 *packet, unsigned int len,
			struct ibgw_bench_buffers *buffers, struct sk_buff_head *frames)
{
	unsigned int offset, piece;
	struct ibgw_frame *frame;
	struct sk_buff *skb;

	ibgw_credits_spend(&end->lanes[STREAM_VL].tx, len);
	for (offset = 0; offset < len; offset += piece) {
		piece = min(len - offset, ibgw_bench_end_longest_piece(end));
		skb = ibgw_bench_buffers_next(buffers);
		if (!skb || skb_tailroom(skb) < sizeof(end->header) + piece) {
			kfree_skb(skb);
			return -ENOMEM;
		}
		frame = ibgw_bench_end_put_header(end, skb, piece);
		frame->type = IBGW_FRAME_PACKET;
		frame->offset = cpu_to_be16(offset);
		frame->packet_len = cpu_to_be16(len);
		skb_put_data(skb, packet + offset, piece);
		__skb_queue_tail(frames, skb);
	}
	return 0;
}
