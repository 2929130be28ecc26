// SPDX-License-Identifier: GPL-2.0-or-later
/* From frames to packets: order, rejoining, and the credits that received packets hold. */
#include "receive.h"

#include "channel.h"
#include "flow_control.h"
#include "internal.h"
#include "link/lib/pieces.h"
#include "training.h"

/*
 * veth and its like deliver on the sending CPU, so frames overtake each other whenever the
 * sender's poll migrates. A gap is a loss only after this long, or IBGW_GAP_LIMIT later frames.
 */
#define GAP_WAIT_MS	20
/* As much of a hello or a flow frame as is ever read. */
#define CONTROL_LEN	128
/* A frame further behind than this is ahead, after the loss of more than any windows allow. */
#define MOST_LATE	8192

static_assert(IBGW_INBOX_LIMIT + IBGW_WIDEST_WINDOW + MOST_LATE <= U16_MAX);
static_assert(sizeof(struct ibgw_channel_flow) <= CONTROL_LEN);

static const struct ibgw_frame *ibgw_skb_frame(const struct sk_buff *skb)
{
	return (struct ibgw_frame *)skb->data;
}

static int ibgw_receive_distance(const struct ibgw_channel *channel, const struct sk_buff *skb)
{
	u16 distance = be16_to_cpu(ibgw_skb_frame(skb)->sequence) - channel->rx_sequence;

	return (u16)(distance + MOST_LATE) - MOST_LATE;
}

static noinline void ibgw_receive_keep(struct ibgw_channel *channel, unsigned int index,
				       struct sk_buff *skb)
{
	struct ibgw_rx_lane *lane = &channel->rx_lanes[index];
	struct ibgw_link *link = channel->link;

	if (index != IBGW_LANE_VL15 && atomic_read(&link->refused_bytes) >= IBGW_REFUSED_LIMIT) {
		ibgw_credits_release(&lane->credits, skb->len);
		ibgw_link_drop(link, skb, IBGW_DROP_QUEUE_FULL);
		return;
	}
	atomic_add(skb->truesize, &link->refused_bytes);
	__skb_queue_tail(&lane->refused, skb);
}

static __always_inline enum ibgw_drop ibgw_receive_admit(struct ibgw_channel *channel, int index,
							 const struct sk_buff *skb)
{
	struct ibgw_rx_lane *lane;

	if (unlikely(index < 0))
		return IBGW_DROP_BAD_HEADER;
	lane = &channel->rx_lanes[index];
	if (unlikely(index == IBGW_LANE_VL15))
		return skb_queue_len(&lane->refused) < IBGW_VL15_LIMIT ? IBGW_PASS :
									 IBGW_DROP_VL15_FULL;
	if (unlikely(!ibgw_credits_reserve(&lane->credits, skb->len)))
		return IBGW_DROP_LINK_NO_CREDIT;
	lane->arrived += ibgw_blocks(skb->len);
	return IBGW_PASS;
}

static __always_inline void ibgw_receive_packet(struct ibgw_channel *channel, struct sk_buff *skb)
{
	int index = ibgw_lane_index(ibgw_lrh_vl(ibgw_skb_lrh(skb)));
	enum ibgw_drop drop = ibgw_receive_admit(channel, index, skb);

	ibgw_link_tap(channel->link, skb, false);
	if (unlikely(drop)) {
		ibgw_link_drop(channel->link, skb, drop);
		return;
	}
	WRITE_ONCE(channel->to_review, channel->to_review | BIT(index));
	if (unlikely(!skb_queue_empty(&channel->rx_lanes[index].refused)))
		ibgw_receive_keep(channel, index, skb);
	else
		__skb_queue_tail(&channel->rx_lanes[index].fresh, skb);
}

static __always_inline void ibgw_receive_drop_partial(struct ibgw_channel *channel)
{
	if (likely(!channel->partial))
		return;
	ibgw_link_drop(channel->link, channel->partial, IBGW_DROP_LINK_INCOMPLETE);
	channel->partial = NULL;
}

static void ibgw_receive_rejoin(struct ibgw_channel *channel, struct sk_buff *piece,
				unsigned int offset, unsigned int packet_len)
{
	struct sk_buff *packet = channel->partial;
	enum ibgw_drop drop = IBGW_PASS;

	if (!offset) {
		ibgw_receive_drop_partial(channel);
		channel->partial = piece;
		channel->partial_len = packet_len;
		return;
	}
	if (!packet || offset != packet->len || packet_len != channel->partial_len)
		drop = IBGW_DROP_LINK_INCOMPLETE;
	else if (!ibgw_piece_join(&channel->partial, piece, packet_len))
		drop = IBGW_DROP_NO_MEMORY;
	if (unlikely(drop)) {
		ibgw_receive_drop_partial(channel);
		ibgw_link_drop(channel->link, piece, drop);
		return;
	}

	packet = channel->partial;
	if (packet->len < packet_len)
		return;
	channel->partial = NULL;
	ibgw_count(channel->link->stats, IBGW_LINK_REJOINED);
	if (pskb_may_pull(packet, min_t(unsigned int, packet_len, IBGW_PARSE_LEN)))
		ibgw_receive_packet(channel, packet);
	else
		ibgw_link_drop(channel->link, packet, IBGW_DROP_NO_MEMORY);
}

static void ibgw_receive_in_order(struct ibgw_channel *channel, struct sk_buff *skb)
{
	const struct ibgw_frame *frame = ibgw_skb_frame(skb);
	unsigned int packet_len = be16_to_cpu(frame->packet_len);

	channel->rx_sequence++;
	__skb_pull(skb, sizeof(*frame));
	if (frame->type != IBGW_FRAME_PACKET) {
		ibgw_flow_control_receive(channel, frame->type, skb);
		consume_skb(skb);
	} else if (unlikely(packet_len < IBGW_MIN_PACKET)) {
		ibgw_link_drop(channel->link, skb, IBGW_DROP_TRUNCATED);
	} else if (unlikely(packet_len > IBGW_MAX_PACKET)) {
		ibgw_link_drop(channel->link, skb, IBGW_DROP_OVERSIZE);
	} else if (skb->len == packet_len) {
		ibgw_receive_drop_partial(channel);
		ibgw_receive_packet(channel, skb);
	} else {
		ibgw_receive_rejoin(channel, skb, be16_to_cpu(frame->offset), packet_len);
	}
}

static void ibgw_receive_start_gap_timer(struct ibgw_channel *channel)
{
	channel->gap_deadline = jiffies + msecs_to_jiffies(GAP_WAIT_MS);
	mod_timer(&channel->gap_timer, channel->gap_deadline);
}

static void ibgw_receive_release_early(struct ibgw_channel *channel)
{
	struct sk_buff *skb;
	bool moved = false;

	while ((skb = skb_peek(&channel->early)) && !ibgw_receive_distance(channel, skb)) {
		__skb_unlink(skb, &channel->early);
		ibgw_receive_in_order(channel, skb);
		moved = true;
	}
	if (skb && moved)
		ibgw_receive_start_gap_timer(channel);
}

static void ibgw_receive_skip_gap(struct ibgw_channel *channel)
{
	int lost = ibgw_receive_distance(channel, skb_peek(&channel->early));

	ibgw_count_drops(channel->link->stats, IBGW_DROP_LINK_LOST_FRAME, lost);
	channel->link->ops->dropped(channel->link, IBGW_DROP_LINK_LOST_FRAME);
	channel->rx_sequence += lost;
	ibgw_receive_drop_partial(channel);
	ibgw_receive_release_early(channel);
}

static void ibgw_receive_queue_early(struct ibgw_channel *channel, struct sk_buff *skb, int ahead)
{
	struct sk_buff *before;

	if (skb_queue_empty(&channel->early))
		ibgw_receive_start_gap_timer(channel);
	skb_queue_reverse_walk(&channel->early, before) {
		if (ibgw_receive_distance(channel, before) == ahead) {
			ibgw_link_drop(channel->link, skb, IBGW_DROP_LINK_LATE_FRAME);
			return;
		}
		if (ibgw_receive_distance(channel, before) < ahead)
			break;
	}
	__skb_queue_after(&channel->early, before, skb);
	if (skb_queue_len(&channel->early) > IBGW_GAP_LIMIT)
		ibgw_receive_skip_gap(channel);
}

/* Leaves the frame trimmed, with its header and any control body or LRH contiguous. */
static enum ibgw_drop ibgw_receive_check_frame(struct sk_buff *skb)
{
	const struct ibgw_frame *frame;
	unsigned int body_len, contiguous;
	enum ibgw_drop drop;

	if (skb->len < sizeof(*frame))
		return IBGW_DROP_TRUNCATED;
	if (!pskb_may_pull(skb, sizeof(*frame)))
		return IBGW_DROP_NO_MEMORY;
	frame = ibgw_skb_frame(skb);
	drop = ibgw_frame_check(frame, skb->len);
	if (drop)
		return drop;

	body_len = be16_to_cpu(frame->body_len);
	if (frame->type != IBGW_FRAME_PACKET)
		contiguous = CONTROL_LEN;
	else
		contiguous = frame->offset ? 0 : IBGW_PARSE_LEN;
	if (pskb_trim(skb, sizeof(*frame) + body_len) ||
	    !pskb_may_pull(skb, sizeof(*frame) + min(body_len, contiguous)))
		return IBGW_DROP_NO_MEMORY;
	return IBGW_PASS;
}

static __always_inline bool ibgw_receive_is_of_training(const struct ibgw_channel *channel,
							const struct ibgw_frame *frame)
{
	return frame->sender == channel->training.far_epoch &&
	       frame->receiver == channel->training.epoch;
}

/*
 * Most frames are the next, and carry a packet or a piece with nothing behind it. This has the
 * checks of ibgw_receive_frame(), against the training that the poll began with.
 */
static __always_inline bool ibgw_receive_is_expected(const struct ibgw_channel *channel,
						     const struct sk_buff *skb)
{
	const struct ibgw_frame *frame = ibgw_skb_frame(skb);
	unsigned int len = skb->len - sizeof(*frame), packet_len;

	if (skb_headlen(skb) < sizeof(*frame) + IBGW_MIN_PACKET ||
	    (skb_is_nonlinear(skb) && skb_headlen(skb) < sizeof(*frame) + IBGW_PARSE_LEN))
		return false;
	packet_len = be16_to_cpu(frame->packet_len);
	return frame->version == IBGW_FRAME_VERSION && frame->type == IBGW_FRAME_PACKET &&
	       be16_to_cpu(frame->body_len) == len && packet_len <= IBGW_MAX_PACKET &&
	       be16_to_cpu(frame->offset) + len <= packet_len && frame->channel == channel->index &&
	       ibgw_receive_is_of_training(channel, frame) &&
	       be16_to_cpu(frame->sequence) == channel->rx_sequence && channel->in_step &&
	       !skb_queue_len(&channel->early);
}

static __always_inline void ibgw_receive_expected(struct ibgw_channel *channel, struct sk_buff *skb)
{
	const struct ibgw_frame *frame = ibgw_skb_frame(skb);
	unsigned int packet_len = be16_to_cpu(frame->packet_len);

	WRITE_ONCE(channel->heard, true);
	channel->rx_sequence++;
	__skb_pull(skb, sizeof(*frame));
	if (skb->len == packet_len) {
		ibgw_receive_drop_partial(channel);
		ibgw_receive_packet(channel, skb);
	} else {
		ibgw_receive_rejoin(channel, skb, be16_to_cpu(frame->offset), packet_len);
	}
}

/* Whether a flow or packet frame belongs to this training. It may overtake the last hello. */
static enum ibgw_drop ibgw_receive_check_training(struct ibgw_channel *channel,
						  const struct ibgw_frame *frame)
{
	struct ibgw_link *link = channel->link;
	bool up = READ_ONCE(link->state) == IBGW_LINK_UP;

	if (unlikely(!ibgw_channel_is_current(channel)))
		ibgw_channel_follow_training(channel);
	if (unlikely(!ibgw_receive_is_of_training(channel, frame)))
		return up ? IBGW_DROP_LINK_STRANGER : IBGW_DROP_LINK_DOWN;
	if (unlikely(frame->channel != channel->index ||
		     frame->channel >= READ_ONCE(link->channel_count) ||
		     frame->type == (channel->training.has_channels ? IBGW_FRAME_FLOW :
								      IBGW_FRAME_CHANNEL_FLOW)))
		return IBGW_DROP_LINK_BAD_FRAME;
	WRITE_ONCE(channel->heard, true);
	if (unlikely(!up) && !channel->index)
		ibgw_training_link_up(link);
	return IBGW_PASS;
}

static noinline void ibgw_receive_frame(struct ibgw_channel *channel, struct sk_buff *skb)
{
	enum ibgw_drop drop = ibgw_receive_check_frame(skb);
	int ahead;

	if (!drop && ibgw_skb_frame(skb)->type == IBGW_FRAME_HELLO) {
		if (channel->link->running)
			ibgw_training_hello(channel->link, skb);
		consume_skb(skb);
		return;
	}
	drop = drop ?: ibgw_receive_check_training(channel, ibgw_skb_frame(skb));
	if (unlikely(drop)) {
		ibgw_link_drop(channel->link, skb, drop);
		return;
	}

	ahead = ibgw_receive_distance(channel, skb);
	channel->in_step = !ahead;
	if (likely(!ahead)) {
		WRITE_ONCE(channel->rx_late, false);
		ibgw_receive_in_order(channel, skb);
		ibgw_receive_release_early(channel);
	} else if (ahead > 0) {
		ibgw_receive_queue_early(channel, skb, ahead);
	} else {
		WRITE_ONCE(channel->rx_late, true);
		ibgw_link_drop(channel->link, skb, IBGW_DROP_LINK_LATE_FRAME);
	}
}

/* Leaves in the lane's fresh packets those that the owner has no room for. */
static void ibgw_receive_offer(struct ibgw_channel *channel, unsigned int index)
{
	struct ibgw_rx_lane *lane = &channel->rx_lanes[index];
	unsigned int blocks = channel->link->ops->receive(channel, &lane->fresh);

	if (likely(index != IBGW_LANE_VL15))
		ibgw_credits_release(&lane->credits, blocks * IBGW_BLOCK_LEN);
}

/* Returns what is left of the budget. */
static int ibgw_receive_offer_again(struct ibgw_channel *channel, unsigned int index, int budget)
{
	struct ibgw_rx_lane *lane = &channel->rx_lanes[index];
	unsigned int freed = 0;
	struct sk_buff *skb;

	for (; budget && (skb = __skb_dequeue(&lane->refused)); budget--) {
		freed += skb->truesize;
		__skb_queue_tail(&lane->fresh, skb);
	}
	ibgw_receive_offer(channel, index);
	skb_queue_walk(&lane->fresh, skb)
		freed -= skb->truesize;
	budget += skb_queue_len(&lane->fresh);
	skb_queue_splice_init(&lane->fresh, &lane->refused);
	if (freed)
		atomic_sub(freed, &channel->link->refused_bytes);
	return budget;
}

/* Offers the packets that wait. Returns true if the budget ran out before the lane did. */
static bool ibgw_receive_review_lane(struct ibgw_channel *channel, unsigned int index, int budget)
{
	struct ibgw_rx_lane *lane = &channel->rx_lanes[index];
	struct sk_buff *skb;

	if (unlikely(!skb_queue_empty(&lane->refused))) {
		budget = ibgw_receive_offer_again(channel, index, budget);
	} else if (!skb_queue_empty(&lane->fresh)) {
		ibgw_receive_offer(channel, index);
		while ((skb = __skb_dequeue(&lane->fresh)))
			ibgw_receive_keep(channel, index, skb);
	}
	if (index != IBGW_LANE_VL15)
		channel->flow_due |= ibgw_credits_update_due(&lane->credits);
	if (!skb_queue_empty(&lane->refused))
		return !budget;
	WRITE_ONCE(channel->to_review, channel->to_review & ~BIT(index));
	return false;
}

bool ibgw_receive_poll(struct ibgw_channel *channel, int budget)
{
	unsigned long lanes;
	struct sk_buff *skb;
	bool more;
	int i;

	lockdep_assert_in_softirq();
	if (skb_queue_empty(&channel->arrived) && !skb_queue_empty_lockless(&channel->inbox)) {
		spin_lock(&channel->inbox.lock);
		skb_queue_splice_tail_init(&channel->inbox, &channel->arrived);
		spin_unlock(&channel->inbox.lock);
	}
	for (i = 0; i < budget && (skb = __skb_dequeue(&channel->arrived)); i++) {
		if (likely(ibgw_receive_is_expected(channel, skb)))
			ibgw_receive_expected(channel, skb);
		else
			ibgw_receive_frame(channel, skb);
	}
	channel->polled += i;

	more = !skb_queue_empty(&channel->arrived) || !skb_queue_empty_lockless(&channel->inbox);
	if (unlikely(!skb_queue_empty(&channel->early)) && !more &&
	    time_after_eq(jiffies, channel->gap_deadline))
		ibgw_receive_skip_gap(channel);

	for (lanes = channel->to_review; lanes; lanes &= ~BIT(i)) {
		i = __fls(lanes);
		more |= ibgw_receive_review_lane(channel, i, budget);
	}
	return more;
}

void ibgw_receive_reset(struct ibgw_channel *channel)
{
	struct sk_buff *skb;
	int i;

	channel->rx_sequence = 0;
	channel->in_step = false;
	WRITE_ONCE(channel->rx_late, false);
	ibgw_receive_drop_partial(channel);
	while ((skb = __skb_dequeue(&channel->early)))
		ibgw_link_drop(channel->link, skb, IBGW_DROP_LINK_DOWN);
	for (i = 0; i < IBGW_LANES; i++) {
		while ((skb = __skb_dequeue(&channel->rx_lanes[i].fresh)))
			ibgw_link_drop(channel->link, skb, IBGW_DROP_LINK_DOWN);
		while ((skb = __skb_dequeue(&channel->rx_lanes[i].refused))) {
			atomic_sub(skb->truesize, &channel->link->refused_bytes);
			ibgw_link_drop(channel->link, skb, IBGW_DROP_LINK_DOWN);
		}
	}
}
