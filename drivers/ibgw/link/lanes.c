// SPDX-License-Identifier: GPL-2.0-or-later
/* The lanes that transmit: their queues and credits, whose turn it is, and the watchdog. */
#include "lanes.h"

#include "internal.h"
#include "trace.h"
#include "training.h"
#include "transmit.h"

#define HIGH_LIMIT_UNIT	4096
#define NO_HIGH_LIMIT	255

static void ibgw_lanes_announce_room(struct ibgw_link *link, unsigned long drained)
{
	unsigned int vl;

	/* Pairs with the barrier in ibgw_link_await_room(). */
	smp_mb();
	for_each_set_bit(vl, &drained, IBGW_DATA_VLS) {
		struct ibgw_lane *lane = &link->lanes[vl];

		if (likely(ibgw_link_depth(link, vl) >= READ_ONCE(lane->wake_below)))
			continue;
		spin_lock(&lane->tx.lock);
		WRITE_ONCE(lane->wake_below, 0);
		spin_unlock(&lane->tx.lock);
		if (link->ops->writable)
			link->ops->writable(link, vl);
	}
}

static void ibgw_lanes_adopt_schedule(struct ibgw_link *link)
{
	spin_lock(&link->settings_lock);
	clear_bit(IBGW_LINK_RESCHEDULE, &link->flags);
	link->schedule = link->next_schedule;
	spin_unlock(&link->settings_lock);
}

static __always_inline struct sk_buff *ibgw_lane_peek(struct ibgw_lane *lane)
{
	if (skb_queue_empty(&lane->sending) && !skb_queue_empty_lockless(&lane->tx)) {
		spin_lock(&lane->tx.lock);
		skb_queue_splice_tail_init(&lane->tx, &lane->sending);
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

/* Only what it had: senders on other CPUs must not keep the poll here. */
static void ibgw_lane_discard(struct ibgw_link *link, unsigned int index, enum ibgw_drop reason)
{
	struct ibgw_lane *lane = &link->lanes[index];
	unsigned int count = skb_queue_len(&lane->sending) + skb_queue_len_lockless(&lane->tx);
	struct sk_buff *skb;

	if (!count)
		return;
	while (count-- && ibgw_lane_peek(lane)) {
		skb = ibgw_lane_dequeue(lane);
		ibgw_count_priority(link->stats, skb->priority % IBGW_PRIORITIES, IBGW_PRIO_DROPS,
				    1);
		ibgw_link_drop(link, skb, reason);
	}
	ibgw_lanes_announce_room(link, BIT(index));
}

static void ibgw_lane_set_stalled(struct ibgw_link *link, u8 vl, bool stalled)
{
	struct ibgw_lane *lane = &link->lanes[vl];

	lane->awaits_credits = false;
	lane->waited_ticks = 0;
	if (lane->stalled == stalled)
		return;
	lane->stalled = stalled;
	trace_ibgw_vl_state(ibgw_stats_owner(link->stats), vl, stalled ? "flowing" : "stalled",
			    stalled ? "stalled" : "flowing");
	ibgw_count_many(link->stats, IBGW_STALLED_VLS, stalled);
	if (link->ops->stalled)
		link->ops->stalled(link, vl, stalled);
}

/* Counting ticks, not time, keeps a pause of this machine from looking like a stall. */
void ibgw_lanes_tick(struct ibgw_link *link)
{
	unsigned int limit = DIV_ROUND_UP(READ_ONCE(link->stall_ms), IBGW_TICK_MS);
	u8 vl;

	for (vl = 0; vl < IBGW_DATA_VLS; vl++)
		if (link->lanes[vl].awaits_credits && limit &&
		    ++link->lanes[vl].waited_ticks > limit)
			ibgw_lane_set_stalled(link, vl, true);
}

static noinline void ibgw_lane_count_stall(struct ibgw_link *link, struct ibgw_lane *lane,
					   const struct sk_buff *skb)
{
	lane->awaits_credits = true;
	ibgw_count(link->stats, IBGW_LINK_CREDIT_STALLS);
	ibgw_count_priority(link->stats, skb->priority % IBGW_PRIORITIES, IBGW_PRIO_CREDIT_STALLS,
			    1);
}

static __always_inline bool ibgw_lane_is_ready(struct ibgw_link *link, struct ibgw_lane *lane)
{
	const struct sk_buff *skb = ibgw_lane_peek(lane);

	if (!skb)
		return false;
	if (likely(ibgw_credits_cover(&lane->credits, skb->len))) {
		lane->awaits_credits = false;
		lane->waited_ticks = 0;
		return true;
	}
	if (!lane->awaits_credits)
		ibgw_lane_count_stall(link, lane, skb);
	return false;
}

static u8 ibgw_lanes_find_ready(struct ibgw_link *link)
{
	u8 vl, ready = 0;

	for (vl = 0; vl < IBGW_DATA_VLS; vl++) {
		struct ibgw_lane *lane = &link->lanes[vl];

		if (unlikely(lane->stalled) && ibgw_credits_cover(&lane->credits, IBGW_MAX_PACKET))
			ibgw_lane_set_stalled(link, vl, false);
		if (unlikely(lane->stalled))
			ibgw_lane_discard(link, vl, IBGW_DROP_VL_STALLED);
		else if (ibgw_lane_is_ready(link, lane))
			ready |= BIT(vl);
	}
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
static bool ibgw_lanes_low_is_due(const struct ibgw_link *link, u8 ready)
{
	const struct ibgw_schedule *schedule = &link->schedule;

	return schedule->high_limit != NO_HIGH_LIMIT &&
	       link->high_bytes > schedule->high_limit * HIGH_LIMIT_UNIT &&
	       ready & ibgw_lanes_weighted_members(&schedule->low);
}

static noinline u8 ibgw_lanes_arbitrate(struct ibgw_link *link, u8 ready)
{
	const struct ibgw_schedule *schedule = &link->schedule;
	int vl = ibgw_lanes_low_is_due(link, ready) ? -1 :
					   ibgw_arbiter_pick(&link->high, &schedule->high, ready);
	unsigned int len;

	if (vl >= 0) {
		len = skb_peek(&link->lanes[vl].sending)->len;
		ibgw_arbiter_charge(&link->high, &schedule->high, len);
		link->high_bytes = min_t(u32, link->high_bytes + len, S32_MAX);
		return vl;
	}
	vl = ibgw_arbiter_pick(&link->low, &schedule->low, ready);
	ibgw_arbiter_charge(&link->low, &schedule->low, skb_peek(&link->lanes[vl].sending)->len);
	link->high_bytes = 0;
	return vl;
}

/* Returns what is left of the budget. */
static int ibgw_lanes_send_data(struct ibgw_link *link, int budget)
{
	u8 vl, ready = ibgw_lanes_find_ready(link), drained = 0;
	u64 now = ready && link->rate ? ktime_get_ns() : 0;
	struct ibgw_lane *lane;
	struct sk_buff *skb;

	while (ready && budget > 0) {
		if (link->rate && link->next_departure > now) {
			if (!hrtimer_is_queued(&link->pace_timer))
				hrtimer_start(&link->pace_timer, link->next_departure,
					      HRTIMER_MODE_ABS);
			break;
		}
		vl = likely(is_power_of_2(ready)) ? __ffs(ready) :
						    ibgw_lanes_arbitrate(link, ready);
		lane = &link->lanes[vl];
		skb = ibgw_lane_dequeue(lane);
		ibgw_credits_spend(&lane->credits, skb->len);
		if (link->rate)
			link->next_departure = ibgw_pace(link->next_departure, now,
							 ibgw_shaper_slack(link->rate), skb->len,
							 link->rate);
		budget -= ibgw_transmit_packet(link, skb);
		drained |= BIT(vl);
		if (!ibgw_lane_is_ready(link, lane))
			ready &= ~BIT(vl);
	}
	if (drained)
		ibgw_lanes_announce_room(link, drained);
	return budget;
}

/* The budget counts frames, so that a carrier like veth can take them as fast as they come. */
bool ibgw_lanes_poll(struct ibgw_link *link, int budget)
{
	struct ibgw_lane *management = &link->lanes[IBGW_LANE_VL15];
	bool up = link->state == IBGW_LINK_UP;

	lockdep_assert_in_softirq();
	if (unlikely(link->hello_due) && link->running) {
		link->hello_due = false;
		ibgw_training_send_hello(link, up ? IBGW_HELLO_UP : 0);
	}
	if (unlikely(!up)) {
		ibgw_lanes_reset(link);
		return false;
	}
	if (unlikely(test_bit(IBGW_LINK_RESCHEDULE, &link->flags)))
		ibgw_lanes_adopt_schedule(link);
	if (link->flow_due)
		ibgw_transmit_credits(link);
	while (unlikely(ibgw_lane_peek(management)) && budget > 0)
		budget -= ibgw_transmit_packet(link, ibgw_lane_dequeue(management));
	return ibgw_lanes_send_data(link, budget) <= 0;
}

void ibgw_lanes_reset(struct ibgw_link *link)
{
	int i;

	link->tx_sequence = 0;
	for (i = 0; i < IBGW_LANES; i++) {
		ibgw_lane_discard(link, i, IBGW_DROP_LINK_DOWN);
		ibgw_lane_set_stalled(link, i, false);
	}
}
