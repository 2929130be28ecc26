// SPDX-License-Identifier: GPL-2.0-or-later
/* The lanes that transmit: their queues and credits, whose turn it is, and the watchdog. */
#include "lanes.h"

#include "internal.h"
#include "send.h"
#include "trace.h"
#include "transmit.h"

#define HIGH_LIMIT_UNIT	4096
#define NO_HIGH_LIMIT	255

/*
 * The channels that one poll sends for, under their tx_locks: its own, or all if they share a rate.
 * The first of them has the arbiters.
 */
struct ibgw_sender {
	struct ibgw_channel *const *channels;
	unsigned int count;
	u32 rate;
	/* For each VL that is ready, the channel whose packet is next. */
	struct ibgw_channel *next[IBGW_DATA_VLS];
	unsigned long drained[IBGW_MAX_CHANNELS];
};

static bool ibgw_lanes_take_waiter(spinlock_t *lock, u32 *wake_below, u32 depth)
{
	if (depth >= READ_ONCE(*wake_below))
		return false;
	spin_lock(lock);
	WRITE_ONCE(*wake_below, 0);
	spin_unlock(lock);
	return true;
}

static void ibgw_lanes_announce_room(struct ibgw_channel *channel, unsigned long drained)
{
	struct ibgw_link *link = channel->link;
	unsigned int vl;
	bool awaited;

	if (!drained)
		return;
	/* Pairs with the barriers in ibgw_channel_await_room() and ibgw_link_await_room(). */
	smp_mb();
	for_each_set_bit(vl, &drained, IBGW_DATA_VLS) {
		struct ibgw_lane *lane = &channel->lanes[vl];

		awaited = ibgw_lanes_take_waiter(&lane->tx.lock, &lane->wake_below,
						 ibgw_lane_depth(lane));
		if (unlikely(READ_ONCE(link->wake_below[vl])))
			awaited |= ibgw_lanes_take_waiter(&link->settings_lock,
							  &link->wake_below[vl],
							  ibgw_link_depth(link, vl));
		if (awaited && link->ops->writable)
			link->ops->writable(channel, vl);
	}
}

static void ibgw_lanes_adopt_schedule(struct ibgw_channel *channel)
{
	struct ibgw_link *link = channel->link;

	spin_lock(&link->settings_lock);
	channel->schedule_serial = link->schedule_serial;
	channel->schedule = link->schedule;
	spin_unlock(&link->settings_lock);
}

/* A lane that it finds empty is no longer backlogged, unless it is stalled. */
static __always_inline struct sk_buff *ibgw_lane_peek(struct ibgw_channel *channel,
						      unsigned int index)
{
	struct ibgw_lane *lane = &channel->lanes[index];

	lockdep_assert_held(&channel->tx_lock);
	if (skb_queue_empty(&lane->sending) && test_bit(index, &channel->backlogged)) {
		spin_lock(&lane->tx.lock);
		if (!skb_queue_empty(&lane->tx))
			skb_queue_splice_tail_init(&lane->tx, &lane->sending);
		else if (!lane->stalled)
			clear_bit(index, &channel->backlogged);
		spin_unlock(&lane->tx.lock);
	}
	return skb_peek(&lane->sending);
}

static __always_inline struct sk_buff *ibgw_lane_dequeue(struct ibgw_lane *lane)
{
	struct sk_buff *skb = __skb_dequeue(&lane->sending);

	WRITE_ONCE(lane->departed, lane->departed + ibgw_queue_cost(skb->len));
	return skb;
}

/* Only what it had: senders on other CPUs must not keep the poll here. Returns true if any. */
static bool ibgw_lane_discard(struct ibgw_channel *channel, unsigned int index,
			      enum ibgw_drop reason)
{
	struct ibgw_lane *lane = &channel->lanes[index];
	unsigned int count = skb_queue_len(&lane->sending) + skb_queue_len_lockless(&lane->tx), i;
	struct sk_buff *skb;

	for (i = 0; ibgw_lane_peek(channel, index) && i < count; i++) {
		skb = ibgw_lane_dequeue(lane);
		ibgw_count_priority(channel->link->stats, skb->priority % IBGW_PRIORITIES,
				    IBGW_PRIO_DROPS, 1);
		ibgw_link_drop(channel->link, skb, reason);
	}
	return i;
}

static void ibgw_lanes_report_stall(struct ibgw_link *link, u8 vl, bool stalled)
{
	trace_ibgw_vl_state(ibgw_stats_owner(link->stats), vl, stalled ? "flowing" : "stalled",
			    stalled ? "stalled" : "flowing");
	ibgw_count_many(link->stats, IBGW_STALLED_VLS, stalled);
	if (link->ops->stalled)
		link->ops->stalled(link, vl, stalled);
}

/* A VL counts as stalled while any of its lanes is. */
static void ibgw_lane_set_stalled(struct ibgw_channel *channel, u8 vl, bool stalled)
{
	struct ibgw_lane *lane = &channel->lanes[vl];
	struct ibgw_link *link = channel->link;

	lane->awaits_credits = false;
	lane->waited_ticks = 0;
	if (lane->stalled == stalled)
		return;
	lane->stalled = stalled;
	spin_lock(&link->settings_lock);
	link->stalled_lanes[vl] += stalled ? 1 : -1;
	if (link->stalled_lanes[vl] == stalled)
		ibgw_lanes_report_stall(link, vl, stalled);
	spin_unlock(&link->settings_lock);
}

/* Counting ticks, not time, keeps a pause of this machine from looking like a stall. */
void ibgw_lanes_tick(struct ibgw_channel *channel)
{
	unsigned int limit = DIV_ROUND_UP(READ_ONCE(channel->link->stall_ms), IBGW_TICK_MS);
	u8 vl;

	lockdep_assert_held(&channel->tx_lock);
	for (vl = 0; vl < IBGW_DATA_VLS; vl++)
		if (channel->lanes[vl].awaits_credits && limit &&
		    ++channel->lanes[vl].waited_ticks > limit)
			ibgw_lane_set_stalled(channel, vl, true);
}

static noinline void ibgw_lane_count_stall(struct ibgw_link *link, struct ibgw_lane *lane,
					   const struct sk_buff *skb)
{
	lane->awaits_credits = true;
	ibgw_count(link->stats, IBGW_LINK_CREDIT_STALLS);
	ibgw_count_priority(link->stats, skb->priority % IBGW_PRIORITIES, IBGW_PRIO_CREDIT_STALLS,
			    1);
}

/* The lane's first packet, if it has the credits. */
static __always_inline struct sk_buff *ibgw_lane_ready(struct ibgw_channel *channel, u8 vl)
{
	struct sk_buff *skb = ibgw_lane_peek(channel, vl);
	struct ibgw_lane *lane = &channel->lanes[vl];

	if (!skb)
		return NULL;
	if (likely(ibgw_credits_cover(&lane->credits, skb->len))) {
		lane->awaits_credits = false;
		lane->waited_ticks = 0;
		return skb;
	}
	if (!lane->awaits_credits)
		ibgw_lane_count_stall(channel->link, lane, skb);
	return NULL;
}

static bool ibgw_lanes_queued_before(struct sk_buff *one, struct sk_buff *other)
{
	return (s32)(ibgw_queued_cb(one)->order - ibgw_queued_cb(other)->order) < 0;
}

/* Of a VL's lanes that are ready, the one whose packet was queued first goes next. */
static __always_inline bool ibgw_sender_find_next(struct ibgw_sender *sender, u8 vl)
{
	struct sk_buff *skb, *oldest = NULL;
	unsigned int i;

	for (i = 0; i < sender->count; i++) {
		skb = likely(ibgw_channel_is_current(sender->channels[i])) ?
			      ibgw_lane_ready(sender->channels[i], vl) : NULL;
		if (skb && (!oldest || ibgw_lanes_queued_before(skb, oldest))) {
			oldest = skb;
			sender->next[vl] = sender->channels[i];
		}
	}
	return oldest;
}

static u8 ibgw_sender_find_ready(struct ibgw_sender *sender)
{
	unsigned long backlogged = 0;
	unsigned int i, vl;
	u8 ready = 0;

	for (i = 0; i < sender->count; i++)
		backlogged |= READ_ONCE(sender->channels[i]->backlogged);
	for_each_set_bit(vl, &backlogged, IBGW_DATA_VLS)
		if (ibgw_sender_find_next(sender, vl))
			ready |= BIT(vl);
	return ready;
}

static u8 ibgw_lanes_weighted_members(const struct ibgw_classes *classes)
{
	u8 class, members = 0;

	for (class = 0; class < IBGW_PRIORITIES; class++)
		if (classes->weights[class])
			members |= classes->members[class];
	return members;
}

/* A limit of zero still lets one packet through. */
static bool ibgw_lanes_low_is_due(const struct ibgw_channel *channel, u8 ready)
{
	const struct ibgw_schedule *schedule = &channel->schedule;

	return schedule->high_limit != NO_HIGH_LIMIT &&
	       channel->high_bytes > schedule->high_limit * HIGH_LIMIT_UNIT &&
	       ready & ibgw_lanes_weighted_members(&schedule->low);
}

static unsigned int ibgw_sender_next_len(const struct ibgw_sender *sender, u8 vl)
{
	return skb_peek(&sender->next[vl]->lanes[vl].sending)->len;
}

static noinline u8 ibgw_sender_arbitrate(const struct ibgw_sender *sender, u8 ready)
{
	struct ibgw_channel *first = sender->channels[0];
	const struct ibgw_schedule *schedule = &first->schedule;
	unsigned int len;
	int vl;

	if (unlikely(first->schedule_serial != READ_ONCE(first->link->schedule_serial)))
		ibgw_lanes_adopt_schedule(first);
	vl = ibgw_lanes_low_is_due(first, ready) ? -1 :
	     ibgw_arbiter_pick(&first->high, &schedule->high, ready);
	if (vl >= 0) {
		len = ibgw_sender_next_len(sender, vl);
		ibgw_arbiter_charge(&first->high, &schedule->high, len);
		first->high_bytes = min_t(u32, first->high_bytes + len, S32_MAX);
		return vl;
	}
	vl = ibgw_arbiter_pick(&first->low, &schedule->low, ready);
	ibgw_arbiter_charge(&first->low, &schedule->low, ibgw_sender_next_len(sender, vl));
	first->high_bytes = 0;
	return vl;
}

/* Returns what is left of the budget. */
static int ibgw_sender_send_data(struct ibgw_sender *sender, int budget)
{
	struct ibgw_link *link = sender->channels[0]->link;
	u8 vl, ready = ibgw_sender_find_ready(sender);
	u64 now = ready && sender->rate ? ktime_get_ns() : 0;
	struct ibgw_channel *channel;
	struct sk_buff *skb;

	while (ready && budget > 0) {
		if (sender->rate && link->next_departure > now) {
			if (!hrtimer_is_queued(&link->pace_timer))
				hrtimer_start(&link->pace_timer, link->next_departure,
					      HRTIMER_MODE_ABS);
			break;
		}
		vl = likely(is_power_of_2(ready)) ? __ffs(ready) :
						    ibgw_sender_arbitrate(sender, ready);
		channel = sender->next[vl];
		skb = ibgw_lane_dequeue(&channel->lanes[vl]);
		ibgw_credits_spend(&channel->lanes[vl].credits, skb->len);
		if (sender->rate)
			link->next_departure = ibgw_pace(link->next_departure, now,
							 ibgw_shaper_slack(sender->rate), skb->len,
							 sender->rate);
		budget -= ibgw_transmit_packet(channel, skb);
		sender->drained[channel->index] |= BIT(vl);
		if (!ibgw_sender_find_next(sender, vl))
			ready &= ~BIT(vl);
	}
	return budget;
}

static noinline int ibgw_sender_send_paced(struct ibgw_sender *sender, struct ibgw_link *link,
					   int budget)
{
	unsigned int i;

	sender->channels = link->channels;
	sender->count = READ_ONCE(link->channel_count);
	spin_lock(&link->pace_lock);
	for (i = 0; i < sender->count; i++) {
		spin_lock_nest_lock(&link->channels[i]->tx_lock, &link->pace_lock);
		/* sparse cannot count locks in a loop. */
		__release(&link->channels[i]->tx_lock);
	}
	budget = ibgw_sender_send_data(sender, budget);
	for (i = 0; i < sender->count; i++) {
		__acquire(&link->channels[i]->tx_lock);
		ibgw_transmit_unlock(link->channels[i]);
	}
	spin_unlock(&link->pace_lock);
	/* What remains may be another channel's, and this poll goes on only for its own. */
	for (i = 0; budget <= 0 && i < sender->count; i++)
		if (READ_ONCE(link->channels[i]->backlogged))
			ibgw_placement_schedule(link->channels[i]);
	return budget;
}

/* Sends what needs no credits, and empties the lanes that have waited too long for theirs. */
static int ibgw_lanes_send_exempt(struct ibgw_channel *channel, unsigned long *drained, int budget)
{
	unsigned long backlogged = READ_ONCE(channel->backlogged);
	struct ibgw_lane *management = &channel->lanes[IBGW_LANE_VL15];
	unsigned int vl;

	while (unlikely(ibgw_lane_peek(channel, IBGW_LANE_VL15)) && budget > 0)
		budget -= ibgw_transmit_packet(channel, ibgw_lane_dequeue(management));
	for_each_set_bit(vl, &backlogged, IBGW_DATA_VLS) {
		if (likely(!channel->lanes[vl].stalled))
			continue;
		if (ibgw_credits_cover(&channel->lanes[vl].credits, IBGW_MAX_PACKET))
			ibgw_lane_set_stalled(channel, vl, false);
		else if (ibgw_lane_discard(channel, vl, IBGW_DROP_VL_STALLED))
			*drained |= BIT(vl);
	}
	return budget;
}

/* The budget counts frames, so that a carrier like veth can take them as fast as they come. */
bool ibgw_lanes_poll(struct ibgw_channel *channel, int budget)
{
	struct ibgw_link *link = channel->link;
	struct ibgw_sender sender = {
		.channels = &link->channels[channel->index],
		.count = 1,
		.rate = READ_ONCE(link->rate),
	};
	int i, left;

	lockdep_assert_in_softirq();
	if (unlikely(!ibgw_channel_is_current(channel)))
		return true;
	if (unlikely(READ_ONCE(link->state) != IBGW_LINK_UP ||
		     channel->index >= READ_ONCE(link->channel_count))) {
		ibgw_lanes_reset(channel);
		return false;
	}
	ibgw_transmit_lock(channel);
	left = ibgw_lanes_send_exempt(channel, &sender.drained[channel->index], budget);
	if (likely(!sender.rate))
		left = ibgw_sender_send_data(&sender, left);
	ibgw_transmit_unlock(channel);
	if (unlikely(sender.rate))
		left = ibgw_sender_send_paced(&sender, link, left);
	channel->polled += budget - left;

	for (i = 0; i < link->channel_limit; i++)
		ibgw_lanes_announce_room(link->channels[i], sender.drained[i]);
	return left <= 0;
}

void ibgw_lanes_reset(struct ibgw_channel *channel)
{
	unsigned long drained = 0;
	int i;

	ibgw_transmit_lock(channel);
	for (i = 0; i < IBGW_LANES; i++) {
		ibgw_lane_set_stalled(channel, i, false);
		if (ibgw_lane_discard(channel, i, IBGW_DROP_LINK_DOWN))
			drained |= BIT(i);
	}
	ibgw_transmit_unlock(channel);
	ibgw_lanes_announce_room(channel, drained);
}
