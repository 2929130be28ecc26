// SPDX-License-Identifier: GPL-2.0-or-later
/* From frames to packets: order, rejoining, and the credits that received packets hold. */
#include "receive.h"

#include "internal.h"
#include "training.h"

/*
 * veth and its like deliver on the sending CPU, so frames overtake each other whenever the
 * sender's poll migrates. A gap is a loss only after this long, or IBGW_GAP_LIMIT later frames.
 */
#define GAP_WAIT_MS	20

static const struct ibgw_frame *ibgw_skb_frame(const struct sk_buff *skb)
{
	return (struct ibgw_frame *)skb->data;
}

static s16 ibgw_receive_distance(const struct ibgw_link *link, const struct sk_buff *skb)
{
	return be16_to_cpu(ibgw_skb_frame(skb)->sequence) - link->rx_sequence;
}

static __always_inline void ibgw_receive_packet(struct ibgw_link *link, struct sk_buff *skb)
{
	struct ibgw_lane *lane = ibgw_link_lane(link, ibgw_lrh_vl(ibgw_skb_lrh(skb)));
	enum ibgw_drop drop = IBGW_PASS;

	ibgw_link_tap(link, skb, false);
	if (unlikely(!lane))
		drop = IBGW_DROP_BAD_HEADER;
	else if (lane == &link->lanes[IBGW_LANE_VL15])
		drop = skb_queue_len(&lane->rx) < IBGW_VL15_LIMIT ? IBGW_PASS : IBGW_DROP_VL15_FULL;
	else if (unlikely(!ibgw_credits_reserve(&lane->credits, skb->len)))
		drop = IBGW_DROP_LINK_NO_CREDIT;

	if (drop)
		ibgw_link_drop(link, skb, drop);
	else
		__skb_queue_tail(&lane->rx, skb);
}

static void ibgw_receive_drop_partial(struct ibgw_link *link)
{
	if (likely(!link->partial))
		return;
	ibgw_link_drop(link, link->partial, IBGW_DROP_LINK_INCOMPLETE);
	link->partial = NULL;
}

static void ibgw_receive_rejoin(struct ibgw_link *link, struct sk_buff *piece, unsigned int offset,
				unsigned int packet_len)
{
	struct sk_buff *packet;

	if (!offset) {
		ibgw_receive_drop_partial(link);
		link->partial = ibgw_skb_alloc(packet_len);
		link->partial_len = 0;
		if (!link->partial) {
			ibgw_link_drop(link, piece, IBGW_DROP_NO_MEMORY);
			return;
		}
		link->partial->tstamp = piece->tstamp;
	}
	packet = link->partial;
	if (!packet || offset != link->partial_len || packet_len != packet->len) {
		ibgw_receive_drop_partial(link);
		ibgw_link_drop(link, piece, IBGW_DROP_LINK_INCOMPLETE);
		return;
	}

	skb_copy_bits(piece, 0, packet->data + offset, piece->len);
	link->partial_len += piece->len;
	consume_skb(piece);
	if (link->partial_len == packet_len) {
		link->partial = NULL;
		ibgw_count(link->stats, IBGW_LINK_REJOINED);
		ibgw_receive_packet(link, packet);
	}
}

static void ibgw_receive_credits(struct ibgw_link *link, const struct sk_buff *skb)
{
	unsigned int offset;

	for (offset = 0; offset < skb->len; offset += sizeof(__be32)) {
		u32 entry = get_unaligned_be32(skb->data + offset);
		u8 vl = FIELD_GET(IBGW_FLOW_VL, entry);

		if (vl >= IBGW_DATA_VLS)
			continue;
		ibgw_credits_update(&link->lanes[vl].credits, FIELD_GET(IBGW_FLOW_FCTBS, entry),
				    FIELD_GET(IBGW_FLOW_FCCL, entry));
		link->flow_due |= ibgw_credits_update_due(&link->lanes[vl].credits);
	}
}

static void ibgw_receive_in_order(struct ibgw_link *link, struct sk_buff *skb)
{
	const struct ibgw_frame *frame = ibgw_skb_frame(skb);
	unsigned int packet_len = be16_to_cpu(frame->packet_len);

	link->rx_sequence++;
	__skb_pull(skb, sizeof(*frame));
	if (frame->type == IBGW_FRAME_FLOW) {
		ibgw_receive_credits(link, skb);
		consume_skb(skb);
	} else if (unlikely(packet_len < IBGW_MIN_PACKET)) {
		ibgw_link_drop(link, skb, IBGW_DROP_TRUNCATED);
	} else if (unlikely(packet_len > IBGW_MAX_PACKET)) {
		ibgw_link_drop(link, skb, IBGW_DROP_OVERSIZE);
	} else if (likely(skb->len == packet_len)) {
		ibgw_receive_drop_partial(link);
		ibgw_receive_packet(link, skb);
	} else {
		ibgw_receive_rejoin(link, skb, be16_to_cpu(frame->offset), packet_len);
	}
}

static void ibgw_receive_start_gap_timer(struct ibgw_link *link)
{
	link->gap_deadline = jiffies + msecs_to_jiffies(GAP_WAIT_MS);
	mod_timer(&link->gap_timer, link->gap_deadline);
}

static void ibgw_receive_release_early(struct ibgw_link *link)
{
	struct sk_buff *skb;
	bool moved = false;

	while ((skb = skb_peek(&link->early)) && !ibgw_receive_distance(link, skb)) {
		__skb_unlink(skb, &link->early);
		ibgw_receive_in_order(link, skb);
		moved = true;
	}
	if (skb && moved)
		ibgw_receive_start_gap_timer(link);
}

static void ibgw_receive_skip_gap(struct ibgw_link *link)
{
	s16 lost = ibgw_receive_distance(link, skb_peek(&link->early));

	ibgw_count_drops(link->stats, IBGW_DROP_LINK_LOST_FRAME, lost);
	link->ops->dropped(link, IBGW_DROP_LINK_LOST_FRAME);
	link->rx_sequence += lost;
	ibgw_receive_drop_partial(link);
	ibgw_receive_release_early(link);
}

static void ibgw_receive_queue_early(struct ibgw_link *link, struct sk_buff *skb, s16 ahead)
{
	struct sk_buff *before;

	if (skb_queue_empty(&link->early))
		ibgw_receive_start_gap_timer(link);
	skb_queue_reverse_walk(&link->early, before) {
		if (ibgw_receive_distance(link, before) == ahead) {
			ibgw_link_drop(link, skb, IBGW_DROP_LINK_LATE_FRAME);
			return;
		}
		if (ibgw_receive_distance(link, before) < ahead)
			break;
	}
	__skb_queue_after(&link->early, before, skb);
	if (skb_queue_len(&link->early) > IBGW_GAP_LIMIT)
		ibgw_receive_skip_gap(link);
}

/* Leaves the frame trimmed, with its header and any control body or LRH contiguous. */
static enum ibgw_drop ibgw_receive_check_frame(struct sk_buff *skb)
{
	const unsigned int contiguous = sizeof(struct ibgw_frame) + IBGW_PARSE_LEN;
	enum ibgw_drop drop;

	if (skb->len < sizeof(struct ibgw_frame))
		return IBGW_DROP_TRUNCATED;
	if (!pskb_may_pull(skb, min(skb->len, contiguous)))
		return IBGW_DROP_NO_MEMORY;
	drop = ibgw_frame_check(ibgw_skb_frame(skb), skb->len);
	if (drop)
		return drop;
	if (pskb_trim(skb, sizeof(struct ibgw_frame) + be16_to_cpu(ibgw_skb_frame(skb)->body_len)))
		return IBGW_DROP_NO_MEMORY;
	return IBGW_PASS;
}

/* Most frames are the next, and a whole packet. This has every check of ibgw_receive_frame(). */
static __always_inline bool ibgw_receive_is_expected(const struct ibgw_link *link,
						     const struct sk_buff *skb)
{
	const struct ibgw_frame *frame = ibgw_skb_frame(skb);
	unsigned int len = skb->len - sizeof(*frame);

	return len >= IBGW_MIN_PACKET && len <= IBGW_MAX_PACKET &&
	       (!skb_is_nonlinear(skb) || skb_headlen(skb) >= sizeof(*frame) + IBGW_PARSE_LEN) &&
	       frame->version == IBGW_FRAME_VERSION && frame->type == IBGW_FRAME_PACKET &&
	       frame->body_len == cpu_to_be16(len) && frame->packet_len == cpu_to_be16(len) &&
	       !frame->offset && frame->sender == link->far_epoch &&
	       frame->receiver == link->epoch && !ibgw_receive_distance(link, skb) &&
	       link->state == IBGW_LINK_UP && !link->partial && !skb_queue_len(&link->early);
}

static __always_inline void ibgw_receive_expected(struct ibgw_link *link, struct sk_buff *skb)
{
	link->silent_ticks = 0;
	link->rx_late = false;
	link->rx_sequence++;
	__skb_pull(skb, sizeof(struct ibgw_frame));
	ibgw_receive_packet(link, skb);
}

static noinline void ibgw_receive_frame(struct ibgw_link *link, struct sk_buff *skb)
{
	enum ibgw_drop drop = ibgw_receive_check_frame(skb);
	s16 ahead;

	if (unlikely(drop)) {
		ibgw_link_drop(link, skb, drop);
		return;
	}
	if (ibgw_skb_frame(skb)->type == IBGW_FRAME_HELLO) {
		if (link->running)
			ibgw_training_hello(link, skb);
		consume_skb(skb);
		return;
	}
	if (!ibgw_training_admits(link, ibgw_skb_frame(skb))) {
		ibgw_link_drop(link, skb, link->state == IBGW_LINK_UP ? IBGW_DROP_LINK_STRANGER :
									IBGW_DROP_LINK_DOWN);
		return;
	}

	ahead = ibgw_receive_distance(link, skb);
	if (likely(!ahead)) {
		link->rx_late = false;
		ibgw_receive_in_order(link, skb);
		ibgw_receive_release_early(link);
	} else if (ahead > 0) {
		ibgw_receive_queue_early(link, skb, ahead);
	} else {
		link->rx_late = true;
		ibgw_link_drop(link, skb, IBGW_DROP_LINK_LATE_FRAME);
	}
}

/* Returns true if the budget ran out before the lane did. */
static bool ibgw_receive_deliver(struct ibgw_link *link, struct ibgw_lane *lane, int budget)
{
	unsigned int blocks = 0, len;
	struct sk_buff *skb;

	for (; budget && (skb = __skb_dequeue(&lane->rx)); budget--) {
		len = skb->len;
		if (unlikely(!link->ops->receive(link, skb))) {
			__skb_queue_head(&lane->rx, skb);
			break;
		}
		blocks += ibgw_blocks(len);
	}
	if (lane != &link->lanes[IBGW_LANE_VL15]) {
		ibgw_credits_release(&lane->credits, blocks * IBGW_BLOCK_LEN);
		link->flow_due |= ibgw_credits_update_due(&lane->credits);
	}
	return !budget && !skb_queue_empty(&lane->rx);
}

bool ibgw_receive_poll(struct ibgw_link *link, int budget)
{
	struct sk_buff *skb;
	bool more;
	int i;

	lockdep_assert_in_softirq();
	if (skb_queue_empty(&link->arrived) && !skb_queue_empty_lockless(&link->inbox)) {
		spin_lock(&link->inbox.lock);
		skb_queue_splice_tail_init(&link->inbox, &link->arrived);
		spin_unlock(&link->inbox.lock);
	}
	for (i = 0; i < budget && (skb = __skb_dequeue(&link->arrived)); i++) {
		if (likely(ibgw_receive_is_expected(link, skb)))
			ibgw_receive_expected(link, skb);
		else
			ibgw_receive_frame(link, skb);
	}

	more = !skb_queue_empty(&link->arrived) || !skb_queue_empty_lockless(&link->inbox);
	if (unlikely(!skb_queue_empty(&link->early)) && !more &&
	    time_after_eq(jiffies, link->gap_deadline))
		ibgw_receive_skip_gap(link);

	for (i = IBGW_LANES - 1; i >= 0; i--)
		if (!skb_queue_empty(&link->lanes[i].rx))
			more |= ibgw_receive_deliver(link, &link->lanes[i], budget);
	return more;
}

void ibgw_receive_reset(struct ibgw_link *link)
{
	struct sk_buff *skb;
	int i;

	link->rx_sequence = 0;
	link->rx_late = false;
	ibgw_receive_drop_partial(link);
	while ((skb = __skb_dequeue(&link->early)))
		ibgw_link_drop(link, skb, IBGW_DROP_LINK_DOWN);
	for (i = 0; i < IBGW_LANES; i++)
		while ((skb = __skb_dequeue(&link->lanes[i].rx)))
			ibgw_link_drop(link, skb, IBGW_DROP_LINK_DOWN);
}
