// SPDX-License-Identifier: GPL-2.0-or-later
/* The frames that carry credits, and the size of the windows that they grant. */
#include "flow_control.h"

#include "internal.h"
#include "transmit.h"

/* A message of 64 KiB after a pause should not have to wait for credits. */
#define LEAST_IDLE_WINDOW	(SZ_128K / IBGW_BLOCK_LEN)

static u32 ibgw_flow_control_now(void)
{
	return ktime_to_us(ktime_get());
}

static u32 ibgw_flow_control_idle_window(const struct ibgw_link *link)
{
	return max_t(u32, IBGW_BASE_WINDOW / READ_ONCE(link->channel_count), LEAST_IDLE_WINDOW);
}

static u32 ibgw_flow_control_excess(u32 window)
{
	return max(window, IBGW_BASE_WINDOW) - IBGW_BASE_WINDOW;
}

/* Takes up to @blocks of the link's spare ones, and returns how many. */
static u32 ibgw_flow_control_borrow(struct ibgw_channel *channel, u32 blocks)
{
	int spare = atomic_read(&channel->link->spare_blocks);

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

/*
 * The active channels share one base window, so that a slow carrier has to queue no more for many
 * channels than for one.
 */
static void ibgw_flow_control_resize(struct ibgw_channel *channel, struct ibgw_rx_lane *lane,
				     u32 now)
{
	const struct ibgw_link *link = channel->link;
	u32 least = IBGW_BASE_WINDOW / (READ_ONCE(link->active_channels) ?: 1);
	u32 round_trip = READ_ONCE(link->round_trip_us), elapsed = now - lane->measured_us;
	u32 window, had, wanted;

	if (elapsed < ibgw_credits_interval_us(round_trip))
		return;
	/* A lane that is silent between two of its neighbour's updates is not yet idle. */
	if (!lane->arrived && elapsed < max(IBGW_TICK_MS * USEC_PER_MSEC / 2, 4L * round_trip))
		return;
	window = lane->arrived ? ibgw_credits_window(lane->arrived, elapsed, round_trip, least) :
				 ibgw_flow_control_idle_window(link);
	lane->arrived = 0;
	lane->measured_us = now;

	had = ibgw_flow_control_excess(lane->credits.granted);
	wanted = ibgw_flow_control_excess(window);
	if (wanted > had) {
		window = IBGW_BASE_WINDOW + had + ibgw_flow_control_borrow(channel, wanted - had);
		lane->credits.granted = window;
	}
	lane->credits.window = window;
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
	int vl;

	for (vl = 0; vl < IBGW_DATA_VLS; vl++)
		put_unaligned_be32(FIELD_PREP(IBGW_FLOW_FCTBS, channel->lanes[vl].credits.sent) |
				   FIELD_PREP(IBGW_FLOW_VL, vl) |
				   FIELD_PREP(IBGW_FLOW_FCCL,
					      ibgw_credits_advertise(&channel->rx_lanes[vl].credits)),
				   &entries[vl]);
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

	credits->received = fctbs;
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
 * widen the window without end. So only a quiet link's round trip may be longer than the last.
 */
static void ibgw_flow_control_take_echo(struct ibgw_link *link)
{
	u32 us = clamp_t(s32, ibgw_flow_control_now() - be32_to_cpu(link->probe), 1,
			 IBGW_MAX_ROUND_TRIP_US);

	link->probe = 0;
	if (link->quiet || !link->round_trip_us || us < link->round_trip_us)
		WRITE_ONCE(link->round_trip_us, us);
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
	u32 keep = ibgw_flow_control_idle_window(channel->link), carried = 0;
	int vl;

	lockdep_assert_held(&channel->tx_lock);
	for (vl = 0; vl < IBGW_DATA_VLS; vl++) {
		struct ibgw_lane *lane = &channel->lanes[vl];

		if (channel->training.has_channels && lane->credits.sent == lane->sent_at_tick)
			ibgw_credits_forfeit(&lane->credits, keep);
		lane->sent_at_tick = lane->credits.sent;
		carried += lane->credits.sent + channel->rx_lanes[vl].credits.received;
	}
	WRITE_ONCE(channel->carried, carried);
	channel->flow_due = true;
}

/* In the first channel's poll. */
void ibgw_flow_control_tick_link(struct ibgw_link *link)
{
	u32 carried = 0;
	int i;

	for (i = 0; i < link->channel_count; i++)
		carried += READ_ONCE(link->channels[i]->carried);
	link->quiet = carried - link->carried < IBGW_BASE_WINDOW;
	link->carried = carried;
	/* A probe may take longer than a tick. */
	link->probe_due = !link->probe ||
			  ibgw_flow_control_now() - be32_to_cpu(link->probe) > IBGW_MAX_ROUND_TRIP_US;
}

void ibgw_flow_control_reset(struct ibgw_channel *channel)
{
	u32 window = ibgw_flow_control_idle_window(channel->link), now = ibgw_flow_control_now();
	int vl;

	lockdep_assert_held(&channel->tx_lock);
	for (vl = 0; vl < IBGW_DATA_VLS; vl++) {
		struct ibgw_rx_lane *lane = &channel->rx_lanes[vl];

		ibgw_flow_control_repay(channel, ibgw_flow_control_excess(lane->credits.granted));
		lane->credits = (struct ibgw_rx_credits) { .window = window, .granted = window };
		lane->arrived = 0;
		lane->measured_us = now;
		channel->lanes[vl].credits = (struct ibgw_tx_credits) {};
	}
	channel->echo = 0;
	channel->flow_due = true;
}
