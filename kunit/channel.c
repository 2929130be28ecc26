// SPDX-License-Identifier: GPL-2.0-or-later
/* A link's channels, and the windows of their credits. */
#include "link/flow_control.h"
#include "link_fixture.h"

static void the_ends_agree_on_the_fewer_channels_and_a_qp_keeps_to_one(struct kunit *test)
{
	struct pair *pair = join(test, IBGW_MAX_CHANNELS, 4);
	u32 qpn, psn;

	KUNIT_EXPECT_EQ(test, pair->a.link.channel_count, 4);
	KUNIT_EXPECT_EQ(test, pair->b.link.channel_count, 4);
	for (psn = 0; psn < PACKETS / 4; psn++)
		for (qpn = 0; qpn < QPS; qpn++)
			send(test, &pair->a, 0, qpn, psn);
	WAIT_UNTIL(test, atomic_read(&pair->b.total) == PACKETS / 4 * QPS);
	for (qpn = 0; qpn < QPS; qpn++)
		KUNIT_EXPECT_EQ(test, pair->b.channels[qpn], BIT(qpn % 4));
	expect_order_and_no_drop(test, pair);

	/* Each channel starts its sequence and its credits again. */
	ibgw_link_retrain(&pair->b.link);
	WAIT_UNTIL(test, READ_ONCE(pair->a.downs) && READ_ONCE(pair->b.downs) && both_up(pair));
	for (qpn = 0; qpn < QPS; qpn++)
		WAIT_UNTIL(test, ibgw_channel_is_current(ibgw_link_channel(&pair->a.link, qpn)));
	for (qpn = 0; qpn < QPS; qpn++)
		send(test, &pair->a, 0, qpn, psn);
	WAIT_UNTIL(test, atomic_read(&pair->b.total) == (PACKETS / 4 + 1) * QPS);
	KUNIT_EXPECT_FALSE(test, pair->b.disordered);
}

static void a_channel_without_credits_holds_up_no_other(struct kunit *test)
{
	struct pair *pair = join(test, 2, 2);
	u32 psn;

	set_bit(1, &pair->b.refusing);
	for (psn = 0; psn < PACKETS; psn++) {
		send(test, &pair->a, 0, 1, psn);
		send(test, &pair->a, 0, 0, psn);
	}
	WAIT_UNTIL(test, READ_ONCE(pair->b.received[0]) == PACKETS);
	KUNIT_EXPECT_GT(test, ibgw_link_depth(&pair->a.link, 0), 0);
	KUNIT_EXPECT_EQ(test, pair->b.received[1], 0);

	clear_bit(1, &pair->b.refusing);
	local_bh_disable();
	ibgw_link_offer_again(&pair->b.link);
	local_bh_enable();
	WAIT_UNTIL(test, READ_ONCE(pair->b.received[1]) == PACKETS);
	expect_order_and_no_drop(test, pair);
}

/* As the switch does. Returns how many did not have to wait. */
static u32 send_together(struct kunit *test, struct end *end, u32 psn, u32 count)
{
	struct sk_buff_head packets;
	struct sk_buff *skb;
	u32 i;

	__skb_queue_head_init(&packets);
	for (i = 0; i < count; i++)
		__skb_queue_tail(&packets, make_packet(test, 0, i % 2, psn + i / 2));
	local_bh_disable();
	rcu_read_lock();
	ibgw_link_send_now(&end->link, 0, &packets);
	count -= skb_queue_len(&packets);
	while ((skb = __skb_dequeue(&packets)))
		ibgw_link_send(&end->link, skb, 4 * IBGW_LANE_LIMIT);
	rcu_read_unlock();
	local_bh_enable();
	return count;
}

static void an_idle_link_sends_without_its_polls_and_overtakes_nothing(struct kunit *test)
{
	struct pair *pair = join(test, 2, 2);
	struct ibgw_channel **channels = pair->a.link.channels;

	WAIT_UNTIL(test, ibgw_credits_left(&channels[0]->lanes[0].credits) &&
		   ibgw_credits_left(&channels[1]->lanes[0].credits));
	napi_disable(&channels[0]->napi);
	napi_disable(&channels[1]->napi);
	KUNIT_EXPECT_EQ(test, send_together(test, &pair->a, 0, 8), 8);
	/* This one waits for the poll, and so must the later ones of its channel. */
	send(test, &pair->a, 0, 0, 4);
	KUNIT_EXPECT_EQ(test, send_together(test, &pair->a, 5, 1), 0);
	send(test, &pair->a, 0, 1, 4);
	send(test, &pair->a, 0, 1, 5);
	KUNIT_EXPECT_EQ(test, send_together(test, &pair->a, 6, 2), 0);
	napi_enable(&channels[0]->napi);
	napi_enable(&channels[1]->napi);
	ibgw_link_kick(&pair->a.link);
	WAIT_UNTIL(test, atomic_read(&pair->b.total) == 14 && !ibgw_link_depth(&pair->a.link, 0));

	/* More than its credits cover. */
	KUNIT_EXPECT_LT(test, send_together(test, &pair->a, 7, 2 * PACKETS), 2 * PACKETS);
	WAIT_UNTIL(test, atomic_read(&pair->b.total) == 14 + 2 * PACKETS);
	expect_order_and_no_drop(test, pair);
}

static void the_channels_share_a_rate_and_keep_their_order_when_it_ends(struct kunit *test)
{
	const u32 rate = 10000, sent = 2 * PACKETS;
	struct pair *pair = join(test, 2, 2);
	u64 began, most;
	u32 received;

	ibgw_link_set_rate(&pair->a.link, rate);
	WAIT_UNTIL(test, READ_ONCE(pair->a.link.rate));
	began = ktime_get_ns();
	KUNIT_EXPECT_EQ(test, send_together(test, &pair->a, 0, sent), 0);
	WAIT_UNTIL(test, READ_ONCE(pair->b.received[0]) > 40 &&
		   READ_ONCE(pair->b.received[1]) > 40);
	received = atomic_read(&pair->b.total);
	most = div64_u64((ktime_get_ns() - began + ibgw_shaper_slack(rate)) * rate,
			 USEC_PER_SEC * BITS_PER_BYTE * PAYLOAD);
	KUNIT_EXPECT_LE(test, received, most + 1);

	ibgw_link_set_rate(&pair->a.link, 0);
	WAIT_UNTIL(test, atomic_read(&pair->b.total) == sent);
	expect_order_and_no_drop(test, pair);
}

/* Has end b measure @blocks in one interval, on a lane of a channel whose poll is paused. */
static u32 window_after(struct pair *pair, u8 index, u8 vl, u32 blocks)
{
	struct ibgw_channel *channel = pair->b.link.channels[index];
	struct ibgw_rx_lane *lane = &channel->rx_lanes[vl];

	local_bh_disable();
	rcu_read_lock();
	pair->b.link.round_trip_us = IBGW_MAX_ROUND_TRIP_US;
	lane->measured_us = ktime_to_us(ktime_get()) - 2 * IBGW_MAX_ROUND_TRIP_US;
	lane->arrived = blocks;
	ibgw_flow_control_send(channel);
	rcu_read_unlock();
	local_bh_enable();
	return lane->credits.window;
}

static void wide_windows_are_bounded_and_idle_lanes_give_them_back(struct kunit *test)
{
	struct pair *pair = join(test, 8, 8);
	struct ibgw_link *link = &pair->b.link;
	u32 i, total = 0;

	for (i = 0; i < 8; i++)
		WAIT_UNTIL(test, ibgw_channel_is_current(link->channels[i]));
	for (i = 0; i < 8; i++)
		napi_disable(&link->channels[i]->napi);
	KUNIT_EXPECT_EQ(test, window_after(pair, 0, 0, S32_MAX), IBGW_WIDEST_WINDOW);
	KUNIT_EXPECT_EQ(test, window_after(pair, 0, 1, S32_MAX), IBGW_BASE_WINDOW);
	/* Two channels with streams have half the surplus each. */
	KUNIT_EXPECT_LE(test, window_after(pair, 1, 1, 64), IBGW_BASE_WINDOW / 2 + 32);
	for (i = 0; i < 8; i++) {
		window_after(pair, i, 0, S32_MAX);
		total += link->channels[i]->rx_lanes[0].credits.granted - IBGW_BASE_WINDOW;
	}
	KUNIT_EXPECT_EQ(test, total, IBGW_SPARE_BLOCKS);
	for (i = 0; i < 8; i++)
		napi_enable(&link->channels[i]->napi);
	ibgw_link_kick(link);

	WAIT_UNTIL(test, atomic_read(&link->spare_blocks) == IBGW_SPARE_BLOCKS);
	KUNIT_EXPECT_EQ(test, READ_ONCE(link->channels[0]->inbox_limit), IBGW_INBOX_LIMIT);
	KUNIT_EXPECT_EQ(test, pair->b.downs, 0);
}

#define DELAY_US	50
#define RUN_US		20000

/*
 * One lane in steps of a microsecond, behind a carrier that takes @blocks_per_us. Returns the
 * blocks that arrive in the second half of the run.
 */
static u32 simulate(struct ibgw_rx_credits *receiver, u32 blocks_per_us)
{
	u32 forward[DELAY_US] = {}, back[DELAY_US] = {};
	u32 now, blocks, arrived = 0, measured = 0, delivered = 0;
	struct ibgw_tx_credits sender = {};

	*receiver = (struct ibgw_rx_credits) {};
	ibgw_credits_resize(receiver, 0, IBGW_BASE_WINDOW);
	for (now = 0; now < RUN_US; now++) {
		blocks = forward[now % DELAY_US];
		receiver->received += blocks;
		arrived += blocks;
		delivered += now < RUN_US / 2 ? 0 : blocks;

		sender.limit = back[now % DELAY_US] ?: sender.limit;
		forward[now % DELAY_US] = min_t(u32, ibgw_credits_left(&sender), blocks_per_us);
		sender.sent += forward[now % DELAY_US];

		back[now % DELAY_US] = 0;
		if (!ibgw_credits_update_due(receiver))
			continue;
		if (now - measured >= ibgw_credits_interval_us(2 * DELAY_US)) {
			blocks = ibgw_credits_in_path(arrived, now - measured, 2 * DELAY_US);
			ibgw_credits_resize(receiver, blocks, IBGW_BASE_WINDOW);
			measured = now;
			arrived = 0;
		}
		back[now % DELAY_US] = ibgw_credits_advertise(receiver);
	}
	return delivered;
}

static void the_window_never_limits_400_gbit_at_100_us_and_queues_little(struct kunit *test)
{
	const u32 fast = DIV_ROUND_UP(400000, BITS_PER_BYTE * IBGW_BLOCK_LEN), slow = fast / 40;
	struct ibgw_rx_credits receiver;

	KUNIT_EXPECT_EQ(test, simulate(&receiver, fast), fast * RUN_US / 2);
	KUNIT_EXPECT_EQ(test, simulate(&receiver, slow), slow * RUN_US / 2);
	KUNIT_EXPECT_LE(test, receiver.window - slow * (2 * DELAY_US + IBGW_ROUND_TRIP_MARGIN_US),
			IBGW_BASE_WINDOW);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(the_ends_agree_on_the_fewer_channels_and_a_qp_keeps_to_one),
	KUNIT_CASE(a_channel_without_credits_holds_up_no_other),
	KUNIT_CASE(an_idle_link_sends_without_its_polls_and_overtakes_nothing),
	KUNIT_CASE(the_channels_share_a_rate_and_keep_their_order_when_it_ends),
	KUNIT_CASE(wide_windows_are_bounded_and_idle_lanes_give_them_back),
	KUNIT_CASE(the_window_never_limits_400_gbit_at_100_us_and_queues_little),
	{}
};

static struct kunit_suite suite = { .name = "ibgw_channel", .exit = part, .test_cases = cases };
kunit_test_suite(suite);
