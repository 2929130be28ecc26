// SPDX-License-Identifier: GPL-2.0-or-later
/* DCQCN against sequences worked from the paper's equations, and an incast's patterns. */
#include "support.h"
#include "wire/dcqcn.h"

#define LINE	40000000
#define PERIOD	55000ULL

static struct ibgw_dcqcn_params defaults(u32 rate)
{
	struct ibgw_dcqcn_params params = { .rate = rate };

	ibgw_dcqcn_derive(&params);
	return params;
}

static struct ibgw_dcqcn_params paper(void)
{
	struct ibgw_dcqcn_params params = {
		.rate = LINE,
		.increase_bytes = 10000000,
		.additive_step = 40000,
		.stages = 5,
	};

	ibgw_dcqcn_derive(&params);
	return params;
}

static u32 five_places(const struct ibgw_dcqcn *flow)
{
	return ((u64)flow->alpha * 100000 + IBGW_ALPHA_ONE / 2) / IBGW_ALPHA_ONE;
}

/* While alpha is 1, (1 - g)alpha + g is 1 too. */
static void each_cnp_halves_a_new_flow_down_to_the_least_rate(struct kunit *test)
{
	static const u32 rates[] = { 20000000, 10000000, 5000000, 2500000, 1250000, 625000, 312500,
				     156250, 100000, 100000 };
	const struct ibgw_dcqcn_params params = paper();
	struct ibgw_dcqcn flow = {};
	int i;

	for (i = 0; i < ARRAY_SIZE(rates); i++) {
		ibgw_dcqcn_cnp(&flow, &params, i * 50000ULL);
		KUNIT_EXPECT_EQ(test, flow.rate, rates[i]);
		KUNIT_EXPECT_EQ(test, flow.target, i ? rates[i - 1] : LINE);
		KUNIT_EXPECT_EQ(test, flow.alpha, IBGW_ALPHA_ONE);
	}
}

/* From Rc = 10 and Rt = 20 Gb/s: four averagings, and then 40 Mb/s more on Rt before each. */
static void additive_increase_follows_fast_recovery(struct kunit *test)
{
	static const u32 rates[] = { 15000000, 17500000, 18750000, 19375000, 19707500, 19893750,
				     20006875 };
	const struct ibgw_dcqcn_params params = paper();
	struct ibgw_dcqcn flow = {}, idle;
	int i;

	ibgw_dcqcn_cnp(&flow, &params, 0);
	ibgw_dcqcn_cnp(&flow, &params, 0);
	idle = flow;
	for (i = 0; i < ARRAY_SIZE(rates); i++) {
		ibgw_dcqcn_advance(&flow, &params, (i + 1) * PERIOD - 1, 0);
		KUNIT_EXPECT_EQ(test, flow.rate, i ? rates[i - 1] : 10000000);
		ibgw_dcqcn_advance(&flow, &params, (i + 1) * PERIOD, 0);
		KUNIT_EXPECT_EQ(test, flow.rate, rates[i]);
	}
	ibgw_dcqcn_advance(&idle, &params, i * PERIOD, 0);
	KUNIT_EXPECT_MEMEQ(test, &idle, &flow, sizeof(flow));
}

/* After 100 quiet periods alpha is (255/256)^100 = 0.67612, and Rc is 20 + 0.04 * 95 Gb/s. */
static void a_quiet_flow_is_cut_by_less(struct kunit *test)
{
	const struct ibgw_dcqcn_params params = paper();
	struct ibgw_dcqcn flow = {};

	ibgw_dcqcn_cnp(&flow, &params, 0);
	ibgw_dcqcn_cnp(&flow, &params, 0);
	ibgw_dcqcn_advance(&flow, &params, 100 * PERIOD, 0);
	KUNIT_EXPECT_EQ(test, five_places(&flow), 67612);
	KUNIT_EXPECT_EQ(test, DIV_ROUND_CLOSEST(flow.rate, 10), 2380000);

	ibgw_dcqcn_cnp(&flow, &params, 100 * PERIOD);
	KUNIT_EXPECT_EQ(test, DIV_ROUND_CLOSEST(flow.rate, 100), 157542);
	KUNIT_EXPECT_EQ(test, five_places(&flow), 67738);
	KUNIT_EXPECT_EQ(test, flow.time_stage, 0);
}

/* Six timer stages and five of bytes add 40 Mb/s seven times, and the next 400. */
static void hyper_increase_needs_both_counters(struct kunit *test)
{
	const struct ibgw_dcqcn_params params = paper();
	struct ibgw_dcqcn flow = {};
	int i;

	ibgw_dcqcn_cnp(&flow, &params, 0);
	ibgw_dcqcn_cnp(&flow, &params, 0);
	ibgw_dcqcn_advance(&flow, &params, 6 * PERIOD, 0);
	for (i = 0; i < 11; i++)
		ibgw_dcqcn_advance(&flow, &params, 6 * PERIOD, 5000000);
	KUNIT_EXPECT_EQ(test, flow.target, 20280000);
	ibgw_dcqcn_advance(&flow, &params, 6 * PERIOD, 5000000);
	KUNIT_EXPECT_EQ(test, flow.target, 20680000);

	ibgw_dcqcn_advance(&flow, &params, 200 * PERIOD, 0);
	KUNIT_EXPECT_EQ(test, flow.rate, 0);
}

/*
 * One of eight senders whose links a full queue holds. In its turn a batch of its packets passes in
 * one interval, which draws a CNP and four acknowledgments, and each of those lets it send again.
 */
static u32 rate_after_turns(const struct ibgw_dcqcn_params *params, int turns, bool follows_acks)
{
	u64 interval = params->interval_us * 1000ULL, now;
	struct ibgw_dcqcn flow = {};
	u32 psn = 0;
	int turn, ack;

	for (turn = 1; turn <= turns; turn++) {
		now = turn * 8 * interval;
		ibgw_dcqcn_cnp(&flow, params, now);
		for (ack = 0; ack < 4; ack++, psn += 15) {
			if (follows_acks)
				ibgw_dcqcn_follow_acks(&flow, now, psn, true);
			ibgw_dcqcn_advance(&flow, params, now, 15 * 4096);
			now += interval / 4;
		}
		ibgw_dcqcn_advance(&flow, params, (turn + 1) * 8 * interval - 1, 0);
	}
	return flow.rate ?: params->rate;
}

/* By its timer alone, it is back where it was before each CNP, and the queue stays full. */
static void a_flow_that_is_held_between_its_cnps_comes_down_to_its_share(struct kunit *test)
{
	static const u32 rates[] = { 100000, 10000000, 100000000 };
	struct ibgw_dcqcn_params params;
	int i;

	for (i = 0; i < ARRAY_SIZE(rates); i++) {
		params = defaults(rates[i]);
		KUNIT_EXPECT_GT(test, rate_after_turns(&params, 100, false), rates[i] / 10 * 9);
		KUNIT_EXPECT_LE(test, rate_after_turns(&params, 3, true), rates[i] / 8);
	}
}

/* The rates and the timer's stages are those of additive_increase_follows_fast_recovery(). */
static void a_wait_counts_if_an_acknowledgment_ends_it_and_not_if_a_cnp_does(struct kunit *test)
{
	const struct ibgw_dcqcn_params params = paper();
	struct ibgw_dcqcn flow = {}, marked;

	ibgw_dcqcn_cnp(&flow, &params, 0);
	ibgw_dcqcn_cnp(&flow, &params, 0);
	ibgw_dcqcn_follow_acks(&flow, PERIOD, 0, true);
	ibgw_dcqcn_follow_acks(&flow, 3 * PERIOD, 0, true);
	ibgw_dcqcn_advance(&flow, &params, 3 * PERIOD, 0);
	KUNIT_EXPECT_EQ(test, flow.rate, 15000000);

	marked = flow;
	ibgw_dcqcn_cnp(&marked, &params, 3 * PERIOD);
	KUNIT_EXPECT_EQ(test, marked.target, 15000000);

	/* On a long path, another acknowledgment is always still to come. */
	ibgw_dcqcn_follow_acks(&flow, 3 * PERIOD, 16, true);
	ibgw_dcqcn_advance(&flow, &params, 5 * PERIOD, 0);
	KUNIT_EXPECT_EQ(test, flow.rate, 18750000);

	ibgw_dcqcn_follow_acks(&flow, 5 * PERIOD, 32, false);
	ibgw_dcqcn_advance(&flow, &params, 7 * PERIOD, 0);
	KUNIT_EXPECT_EQ(test, flow.rate, 20006875);
}

static unsigned int periods_to_recover(const struct ibgw_dcqcn_params *params)
{
	struct ibgw_dcqcn flow = {};
	unsigned int quarters = 0;
	int i;

	for (i = 0; i < 3; i++)
		ibgw_dcqcn_cnp(&flow, params, 0);
	while (flow.rate && flow.rate < params->rate / 8 * 7)
		ibgw_dcqcn_advance(&flow, params, ++quarters * params->increase_us * 250ULL,
				   ibgw_bytes_in(params->increase_us, flow.rate) / 4);
	return quarters / 4;
}

/* What was held behind an incast arrives at its own queue in bursts, and is marked there. */
static void a_bystander_that_was_cut_recovers_within_80_periods(struct kunit *test)
{
	static const u32 rates[] = { 100000, 10000000, 100000000 };
	struct ibgw_dcqcn_params params;
	int i;

	for (i = 0; i < ARRAY_SIZE(rates); i++) {
		params = defaults(rates[i]);
		KUNIT_EXPECT_LE(test, periods_to_recover(&params), 80);
	}
	params = paper();
	KUNIT_EXPECT_GT(test, periods_to_recover(&params), 400);
}

static void every_rate_gives_parameters_that_pass(struct kunit *test)
{
	struct ibgw_dcqcn_params params;
	u64 rate;

	for (rate = IBGW_LEAST_RATE; rate <= IBGW_MAX_RATE; rate = rate * 5 / 4) {
		params = defaults(rate);
		KUNIT_EXPECT_EQ(test, ibgw_dcqcn_check(&params, NULL), 0);
		params = (struct ibgw_dcqcn_params) { .rate = rate, .interval_us = 9000000 };
		ibgw_dcqcn_derive(&params);
		KUNIT_EXPECT_EQ(test, ibgw_dcqcn_check(&params, NULL), 0);
		params = (struct ibgw_dcqcn_params) { .rate = rate, .interval_us = 1 };
		ibgw_dcqcn_derive(&params);
		KUNIT_EXPECT_EQ(test, ibgw_dcqcn_check(&params, NULL), 0);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(each_cnp_halves_a_new_flow_down_to_the_least_rate),
	KUNIT_CASE(additive_increase_follows_fast_recovery),
	KUNIT_CASE(a_quiet_flow_is_cut_by_less),
	KUNIT_CASE(hyper_increase_needs_both_counters),
	KUNIT_CASE(a_flow_that_is_held_between_its_cnps_comes_down_to_its_share),
	KUNIT_CASE(a_wait_counts_if_an_acknowledgment_ends_it_and_not_if_a_cnp_does),
	KUNIT_CASE(a_bystander_that_was_cut_recovers_within_80_periods),
	KUNIT_CASE(every_rate_gives_parameters_that_pass),
	{}
};

static struct kunit_suite suite = { .name = "ibgw_dcqcn", .test_cases = cases };

kunit_test_suite(suite);
