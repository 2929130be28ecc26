// SPDX-License-Identifier: GPL-2.0-or-later
/* The frames that carry credits, and the size of the windows that they grant. */
#include "flow_control.h"

#include "internal.h"
#include "transmit.h"

/* A message of 64 KiB after a pause should not have to wait for credits. */
#define LEAST_IDLE_WINDOW	(SZ_128K / IBGW_BLOCK_LEN)
/* Less than this between two measurements or two probes is chatter, and makes no queue. */
#define STREAM_BLOCKS		(SZ_8K / IBGW_BLOCK_LEN)

static u32 ibgw_flow_control_now(void)
{
	return ktime_to_us(ktime_get());
}

static u32 ibgw_flow_control_probe_age(const struct ibgw_link *link)
{
	return ibgw_flow_control_now() - be32_to_cpu(link->probe);
}

static u32 ibgw_flow_control_idle_window(const struct ibgw_link *link)
{
	return max_t(u32, IBGW_BASE_WINDOW / READ_ONCE(link->channel_count), LEAST_IDLE_WINDOW);
}

static u32 ibgw_flow_control_excess(u32 window)
{
	return max(window, IBGW_BASE_WINDOW) - IBGW_BASE_WINDOW;
}

/*
 * Takes up to @blocks of the link's spare ones, and returns how many. A channel gets only enough
 * for one widest window, so that its sequence numbers can tell apart all the frames under way.
 */
static u32 ibgw_flow_control_borrow(struct ibgw_channel *channel, u32 blocks)
{
	int spare = atomic_read(&channel->link->spare_blocks);

	blocks = min(blocks, ibgw_flow_control_excess(IBGW_WIDEST_WINDOW) -
			     (channel->inbox_limit - IBGW_INBOX_LIMIT));
	while (!atomic_try_cmpxchg(&channel->link->spare_blocks, &spare,
				   spare - min_t(u32, blocks, spare)))
		cpu_relax();
	blocks = min_t(u32, blocks, spare);
	WRITE_ONCE(channel->inbox_limit, channel->inbox_limit + blocks);
	return blocks;
}

static void ibgw_flow_control_repay(struct ibgw_channel *channel, u32 blocks)
{
	if (!blocks)
		return;
	WRITE_ONCE(channel->inbox_limit, channel->inbox_limit - blocks);
	atomic_add(blocks, &channel->link->spare_blocks);
}

/* The channels that carry streams share one, so that a carrier queues no more for many. */
static u32 ibgw_flow_control_surplus(struct ibgw_channel *channel, u32 arrived)
{
	unsigned long *streaming = &channel->link->streaming;

	if (arrived < STREAM_BLOCKS)
		return ibgw_flow_control_idle_window(channel->link);
	channel->streamed = true;
	if (!test_bit(channel->index, streaming))
		set_bit(channel->index, streaming);
	return IBGW_BASE_WINDOW / hweight_long(READ_ONCE(*streaming));
}

static void ibgw_flow_control_resize(struct ibgw_channel *channel, struct ibgw_rx_lane *lane,
				     u32 now)
{
	u32 round_trip = READ_ONCE(channel->link->round_trip_us), elapsed = now - lane->measured_us;
	struct ibgw_rx_credits *credits = &lane->credits;
	u32 had, wanted;

	if (elapsed < ibgw_credits_interval_us(round_trip))
		return;
	/* A lane that is silent between two of its neighbour's updates is not yet idle. */
	if (lane->arrived < STREAM_BLOCKS && elapsed < IBGW_TICK_MS * USEC_PER_MSEC / 2)
		return;
	ibgw_credits_resize(credits, ibgw_credits_in_path(lane->arrived, elapsed, round_trip),
			    ibgw_flow_control_surplus(channel, lane->arrived));
	lane->arrived = 0;
	lane->measured_us = now;

	had = ibgw_flow_control_excess(credits->granted);
	wanted = ibgw_flow_control_excess(credits->window);
	if (wanted <= had)
		return;
	credits->window = IBGW_BASE_WINDOW + had + ibgw_flow_control_borrow(channel, wanted - had);
	credits->granted = credits->window;
}

static u32 ibgw_flow_control_advertise(struct ibgw_channel *channel, struct ibgw_rx_lane *lane)
{
	u32 had = ibgw_flow_control_excess(lane->credits.granted);
	u32 limit = ibgw_credits_advertise(&lane->credits);

	ibgw_flow_control_repay(channel, had - ibgw_flow_control_excess(lane->credits.granted));
	return limit;
}

static void ibgw_flow_control_put_short(struct ibgw_channel *channel, __be32 *entries)
{
	u32 vl, limit;

	for (vl = 0; vl < IBGW_DATA_VLS; vl++) {
		limit = ibgw_credits_advertise(&channel->rx_lanes[vl].credits);
		put_unaligned_be32(FIELD_PREP(IBGW_FLOW_FCTBS, channel->lanes[vl].credits.sent) |
				   FIELD_PREP(IBGW_FLOW_VL, vl) | FIELD_PREP(IBGW_FLOW_FCCL, limit),
				   &entries[vl]);
	}
}

/* The blocks that all channels have sent and received. */
static u32 ibgw_flow_control_carried(const struct ibgw_link *link)
{
	u32 i, vl, blocks = 0;

	for (i = 0; i < link->channel_count; i++)
		for (vl = 0; vl < IBGW_DATA_VLS; vl++)
			blocks += READ_ONCE(link->channels[i]->lanes[vl].credits.sent) +
				  READ_ONCE(link->channels[i]->rx_lanes[vl].credits.received);
	return blocks;
}

static void ibgw_flow_control_put(struct ibgw_channel *channel, struct ibgw_channel_flow *flow)
{
	struct ibgw_link *link = channel->link;
	u32 now = ibgw_flow_control_now();
	int vl;

	flow->probe = 0;
	if (!channel->index && link->probe_due) {
		link->probe_due = false;
		link->probe = cpu_to_be32(now | 1);
		flow->probe = link->probe;
	}
	flow->echo = channel->echo;
	channel->echo = 0;
	for (vl = 0; vl < IBGW_DATA_VLS; vl++) {
		struct ibgw_rx_lane *lane = &channel->rx_lanes[vl];

		ibgw_flow_control_resize(channel, lane, now);
		flow->vls[vl].fctbs = cpu_to_be32(channel->lanes[vl].credits.sent);
		flow->vls[vl].fccl = cpu_to_be32(ibgw_flow_control_advertise(channel, lane));
	}
}

void ibgw_flow_control_send(struct ibgw_channel *channel)
{
	bool has_channels = channel->training.has_channels;
	struct sk_buff *skb;

	if (!ibgw_channel_is_up(channel) ||
	    channel->index >= READ_ONCE(channel->link->channel_count))
		return;
	skb = ibgw_skb_alloc(has_channels ? sizeof(struct ibgw_channel_flow) :
					    IBGW_DATA_VLS * sizeof(__be32));
	if (!skb)
		return;
	channel->flow_due = false;

	/* What it says has been sent must be just what goes before it. */
	ibgw_transmit_lock(channel);
	if (has_channels)
		ibgw_flow_control_put(channel, (struct ibgw_channel_flow *)skb->data);
	else
		ibgw_flow_control_put_short(channel, (__be32 *)skb->data);
	ibgw_transmit_control(channel, skb,
			      has_channels ? IBGW_FRAME_CHANNEL_FLOW : IBGW_FRAME_FLOW);
	ibgw_transmit_unlock(channel);
}

/* Adopting the sender's total gives back the credits of packets that never arrived. */
static void ibgw_flow_control_update(struct ibgw_channel *channel, u8 vl, u32 fctbs, u32 fccl)
{
	struct ibgw_rx_credits *credits = &channel->rx_lanes[vl].credits;

	WRITE_ONCE(credits->received, fctbs);
	WRITE_ONCE(channel->lanes[vl].credits.limit, fccl);
	channel->flow_due |= ibgw_credits_update_due(credits);
}

static void ibgw_flow_control_get_short(struct ibgw_channel *channel, const struct sk_buff *body)
{
	unsigned int offset;
	u32 entry, sent, limit;
	u8 vl;

	ibgw_transmit_lock(channel);
	for (offset = 0; offset < body->len; offset += sizeof(__be32)) {
		entry = get_unaligned_be32(body->data + offset);
		vl = FIELD_GET(IBGW_FLOW_VL, entry);
		if (vl >= IBGW_DATA_VLS)
			continue;
		sent = channel->lanes[vl].credits.sent;
		limit = ibgw_credits_widen(sent, FIELD_GET(IBGW_FLOW_FCCL, entry));
		ibgw_flow_control_update(channel, vl,
					 ibgw_credits_widen(channel->rx_lanes[vl].credits.received,
							    FIELD_GET(IBGW_FLOW_FCTBS, entry)),
					 limit - sent > IBGW_BASE_WINDOW ? sent : limit);
	}
	ibgw_transmit_unlock(channel);
}

/*
 * A loaded link's round trip includes the queue that its window makes, and to follow that would
 * widen the window without end. So it may be longer than the last only if the link has been quiet
 * since the last echo.
 */
static void ibgw_flow_control_take_echo(struct ibgw_link *link)
{
	u32 us = clamp_t(s32, ibgw_flow_control_probe_age(link), 1, IBGW_MAX_ROUND_TRIP_US);
	u32 carried = ibgw_flow_control_carried(link);

	if (carried - link->carried < STREAM_BLOCKS || !link->round_trip_us ||
	    us < link->round_trip_us)
		WRITE_ONCE(link->round_trip_us, us);
	link->carried = carried;
	link->probe = 0;
}

/* @body is checked and contiguous. */
void ibgw_flow_control_receive(struct ibgw_channel *channel, u8 type, const struct sk_buff *body)
{
	const struct ibgw_channel_flow *flow = (struct ibgw_channel_flow *)body->data;
	u8 vl;

	if (type == IBGW_FRAME_FLOW) {
		ibgw_flow_control_get_short(channel, body);
		return;
	}
	for (vl = 0; vl < IBGW_DATA_VLS; vl++)
		ibgw_flow_control_update(channel, vl, be32_to_cpu(flow->vls[vl].fctbs),
					 be32_to_cpu(flow->vls[vl].fccl));
	if (flow->probe) {
		channel->echo = flow->probe;
		channel->flow_due = true;
	}
	if (flow->echo && !channel->index && flow->echo == channel->link->probe)
		ibgw_flow_control_take_echo(channel->link);
}

/* An idle lane gives its credits up, so that the far end can lend the room to another. */
void ibgw_flow_control_tick(struct ibgw_channel *channel)
{
	u32 keep = ibgw_flow_control_idle_window(channel->link);
	struct ibgw_link *link = channel->link;
	int vl;

	lockdep_assert_held(&channel->tx_lock);
	for (vl = 0; vl < IBGW_DATA_VLS; vl++) {
		struct ibgw_lane *lane = &channel->lanes[vl];

		if (channel->training.has_channels && lane->credits.sent == lane->sent_at_tick)
			ibgw_credits_forfeit(&lane->credits, keep);
		lane->sent_at_tick = lane->credits.sent;
	}
	if (!channel->streamed && test_bit(channel->index, &link->streaming))
		clear_bit(channel->index, &link->streaming);
	channel->streamed = false;
	channel->flow_due = true;
	/* A probe may take longer than a tick. */
	if (!channel->index)
		link->probe_due = !link->probe ||
				  ibgw_flow_control_probe_age(link) > IBGW_MAX_ROUND_TRIP_US;
}

void ibgw_flow_control_reset(struct ibgw_channel *channel)
{
	u32 window = ibgw_flow_control_idle_window(channel->link), now = ibgw_flow_control_now();
	int vl;

	lockdep_assert_held(&channel->tx_lock);
	for (vl = 0; vl < IBGW_DATA_VLS; vl++) {
		struct ibgw_rx_lane *lane = &channel->rx_lanes[vl];

		ibgw_flow_control_repay(channel, ibgw_flow_control_excess(lane->credits.granted));
		lane->credits = (struct ibgw_rx_credits) { .granted = window };
		ibgw_credits_resize(&lane->credits, 0, window);
		lane->arrived = 0;
		lane->measured_us = now;
		channel->lanes[vl].credits = (struct ibgw_tx_credits) {};
	}
	clear_bit(channel->index, &channel->link->streaming);
	channel->echo = 0;
	channel->flow_due = true;
}
