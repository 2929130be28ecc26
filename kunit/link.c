// SPDX-License-Identifier: GPL-2.0-or-later
/* A link of one channel: its credits, its watchdog and its limits. */
#include "link/receive.h"
#include "link_fixture.h"

static int join_by_one_channel(struct kunit *test)
{
	join(test, 1, 1);
	return 0;
}

static void a_full_receiver_stops_data_but_not_management(struct kunit *test)
{
	struct pair *pair = test->priv;
	u32 psn;

	set_bit(0, &pair->b.refusing);
	for (psn = 0; psn < PACKETS; psn++)
		send(test, &pair->a, 0, 0, psn);
	send(test, &pair->a, IBGW_VL15, 0, 0);
	WAIT_UNTIL(test, READ_ONCE(pair->b.management) &&
		   READ_ONCE(pair->a.link.channels[0]->lanes[0].awaits_credits));
	KUNIT_EXPECT_GT(test, ibgw_link_depth(&pair->a.link, 0), 100 * PAYLOAD);

	clear_bit(0, &pair->b.refusing);
	ibgw_link_kick(&pair->b.link);
	WAIT_UNTIL(test, atomic_read(&pair->b.total) == PACKETS);
	expect_order_and_no_drop(test, pair);
}

static void a_stalled_lane_holds_up_no_other_and_is_dropped_until_it_moves(struct kunit *test)
{
	struct pair *pair = test->priv;
	struct ibgw_lane *lane = &pair->a.link.channels[0]->lanes[0];
	u32 psn;

	set_bit(0, &pair->b.refusing);
	for (psn = 0; psn < PACKETS; psn++)
		send(test, &pair->a, 0, 0, psn);
	WAIT_UNTIL(test, READ_ONCE(lane->awaits_credits));
	send(test, &pair->a, 5, 0, 0);
	WAIT_UNTIL(test, atomic_read(&pair->b.total) == 1);

	WRITE_ONCE(pair->a.link.stall_ms, IBGW_LEAST_STALL_MS);
	WAIT_UNTIL(test, READ_ONCE(lane->stalled) && !ibgw_link_depth(&pair->a.link, 0));
	clear_bit(0, &pair->b.refusing);
	ibgw_link_kick(&pair->b.link);
	WAIT_UNTIL(test, !READ_ONCE(lane->stalled));
	send(test, &pair->a, 0, 0, 0);
	WAIT_UNTIL(test, atomic_read(&pair->b.total) +
		   ibgw_stats_drops(pair->stats, IBGW_DROP_VL_STALLED) == PACKETS + 2);
	KUNIT_EXPECT_GT(test, ibgw_stats_drops(pair->stats, IBGW_DROP_VL_STALLED), 100);
	KUNIT_EXPECT_EQ(test, ibgw_stats_counter(pair->stats, IBGW_STALLED_VLS), 1);
}

static void both_ends_see_a_retraining(struct kunit *test)
{
	struct pair *pair = test->priv;

	ibgw_link_retrain(&pair->a.link);
	WAIT_UNTIL(test, READ_ONCE(pair->a.downs) && READ_ONCE(pair->b.downs) && both_up(pair));
	send(test, &pair->b, 0, 0, 0);
	WAIT_UNTIL(test, atomic_read(&pair->a.total));
}

/* Gives end b the smallest packets, @gap ahead of the frame that it expects, and none from a. */
static u64 drops_after(struct kunit *test, u32 count, u8 vl, u16 gap, enum ibgw_drop reason)
{
	struct pair *pair = test->priv;
	struct ibgw_channel *channel = pair->b.link.channels[0];
	u64 before = ibgw_stats_drops(pair->stats, reason);
	u16 sequence = channel->rx_sequence + gap;
	struct ibgw_frame *frame;
	struct sk_buff *skb;

	local_bh_disable();
	rcu_read_lock();
	while (count--) {
		skb = ibgw_skb_alloc(sizeof(*frame) + IBGW_MIN_PACKET);
		frame = memset(skb->data, 0, skb->len);
		*frame = (struct ibgw_frame) {
			.version = IBGW_FRAME_VERSION, .type = IBGW_FRAME_PACKET,
			.body_len = htons(IBGW_MIN_PACKET), .packet_len = htons(IBGW_MIN_PACKET),
			.sender = channel->training.far_epoch, .receiver = channel->training.epoch,
			.sequence = htons(sequence++),
		};
		((struct ibgw_lrh *)(frame + 1))->vl_version = FIELD_PREP(IBGW_LRH_VL, vl);
		ibgw_channel_input(channel, skb);
	}
	/* However long this takes, the gap does not time out. */
	while (ibgw_receive_poll(channel, 1))
		channel->gap_deadline = jiffies + 60 * HZ;
	channel->gap_deadline = jiffies + 60 * HZ;
	rcu_read_unlock();
	local_bh_enable();
	return ibgw_stats_drops(pair->stats, reason) - before;
}

/* With both polls paused, the test owns their state. */
static void each_queue_takes_its_limit_and_drops_the_next(struct kunit *test)
{
	struct pair *pair = test->priv;

	napi_disable(&pair->a.link.channels[0]->napi);
	napi_disable(&pair->b.link.channels[0]->napi);
	pair->b.refusing_all = true;
	drops_after(test, 0, 0, 0, IBGW_DROP_QUEUE_FULL);
	KUNIT_EXPECT_EQ(test, drops_after(test, IBGW_VL15_LIMIT + 1, IBGW_VL15, 0,
					  IBGW_DROP_VL15_FULL), 1);
	KUNIT_EXPECT_EQ(test, drops_after(test, IBGW_BASE_WINDOW + 1, 0, 0,
					  IBGW_DROP_LINK_NO_CREDIT), 1);
	KUNIT_EXPECT_EQ(test, drops_after(test, IBGW_GAP_LIMIT, 1, 1,
					  IBGW_DROP_LINK_LOST_FRAME), 0);
	KUNIT_EXPECT_EQ(test, drops_after(test, 1, 1, IBGW_GAP_LIMIT + 1,
					  IBGW_DROP_LINK_LOST_FRAME), 1);
	/* The loss of all that a channel's windows allow is still a gap. */
	KUNIT_EXPECT_EQ(test, drops_after(test, 1, 1, IBGW_INBOX_LIMIT + IBGW_WIDEST_WINDOW,
					  IBGW_DROP_LINK_LATE_FRAME), 0);
	atomic_add(IBGW_REFUSED_LIMIT, &pair->b.link.refused_bytes);
	KUNIT_EXPECT_EQ(test, drops_after(test, 1, 2, 0, IBGW_DROP_QUEUE_FULL), 1);
	atomic_sub(IBGW_REFUSED_LIMIT, &pair->b.link.refused_bytes);
	KUNIT_EXPECT_EQ(test, drops_after(test, IBGW_INBOX_LIMIT + 1, 0, 0,
					  IBGW_DROP_QUEUE_FULL), 1);
	napi_enable(&pair->a.link.channels[0]->napi);
	napi_enable(&pair->b.link.channels[0]->napi);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(each_queue_takes_its_limit_and_drops_the_next),
	KUNIT_CASE(a_full_receiver_stops_data_but_not_management),
	KUNIT_CASE(a_stalled_lane_holds_up_no_other_and_is_dropped_until_it_moves),
	KUNIT_CASE(both_ends_see_a_retraining),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_link", .init = join_by_one_channel, .exit = part, .test_cases = cases
};

kunit_test_suite(suite);
