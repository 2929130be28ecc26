// SPDX-License-Identifier: GPL-2.0-or-later
#include "dcqcn.h"

/* The paper's values, which are for this rate. It names no hyper step, and no least rate. */
#define PAPER_RATE		40000000
#define PAPER_INTERVAL_US	50
#define PAPER_TIMER_US		55
#define PAPER_GAIN		256
/* With the paper's five, a link idles for four more periods before the additive step begins. */
#define STAGES			1
/*
 * The byte counter's period at the line rate. With the paper's 40, a bystander that was cut hardly
 * ever gets to the hyper step. With two or fewer, that step makes the queue swing on a long path.
 */
#define BYTE_INTERVALS		4
/* Of the line rate. The paper's 1000 leaves a link idle for long after an incast's first burst. */
#define ADDITIVE_PARTS		250
#define HYPER_PARTS		100
#define LEAST_PARTS		400
/* Below this, the gaps between packets would be a good part of a connection's timeout. */
#define LEAST_RATE_FLOOR	250

#define LONGEST_US		10000000
#define LEAST_BYTES		8192
#define MOST_BYTES		BIT(30)
/* A flow that has been idle for so many periods starts anew, which bounds the work of one call. */
#define CATCH_UP_LIMIT		1024

/* The queue's thresholds are bytes, so a slower link takes that much longer to show an effect. */
static u32 ibgw_dcqcn_scale_time(u32 microseconds, u32 rate)
{
	return rate < PAPER_RATE ? div_u64((u64)microseconds * PAPER_RATE, rate) : microseconds;
}

static u32 ibgw_dcqcn_scale_bytes(u32 interval_us, u32 rate)
{
	u64 bytes = BYTE_INTERVALS * ibgw_bytes_in(interval_us, rate);

	if (bytes < LEAST_BYTES)
		return LEAST_BYTES;
	return bytes < MOST_BYTES ? bytes : MOST_BYTES;
}

/**
 * ibgw_dcqcn_derive() - Scale the parameters that are zero to the line rate
 * @params: with a rate that is not zero
 */
void ibgw_dcqcn_derive(struct ibgw_dcqcn_params *params)
{
	u32 rate = params->rate;

	params->interval_us = params->interval_us ?: ibgw_dcqcn_scale_time(PAPER_INTERVAL_US, rate);
	params->alpha_us = params->alpha_us ?: params->interval_us +
		params->interval_us * (PAPER_TIMER_US - PAPER_INTERVAL_US) / PAPER_INTERVAL_US;
	params->increase_us = params->increase_us ?: params->alpha_us;
	params->increase_bytes = params->increase_bytes ?:
		ibgw_dcqcn_scale_bytes(params->interval_us, rate);
	params->additive_step = params->additive_step ?: rate / ADDITIVE_PARTS;
	params->hyper_step = params->hyper_step ?: rate / HYPER_PARTS;
	params->least_rate = params->least_rate ?:
		rate > LEAST_PARTS * LEAST_RATE_FLOOR ? rate / LEAST_PARTS : LEAST_RATE_FLOOR;
	params->gain = params->gain ?: PAPER_GAIN;
	params->stages = params->stages ?: STAGES;
}

static bool ibgw_dcqcn_in_range(u32 value, u32 least, u32 most)
{
	return value >= least && value <= most;
}

/**
 * ibgw_dcqcn_check() - Check that the parameters are safe to compute with
 * @params: from a user, or from the far end of a link
 * @extack: gets the reason for a refusal; may be NULL
 *
 * Return: 0 or -EINVAL.
 */
int ibgw_dcqcn_check(const struct ibgw_dcqcn_params *params, struct netlink_ext_ack *extack)
{
	if (!ibgw_dcqcn_in_range(params->rate, IBGW_LEAST_RATE, IBGW_MAX_RATE)) {
		NL_SET_ERR_MSG(extack, "a rate must be from 1 Mbit/s to 1600 Gbit/s");
		return -EINVAL;
	}
	if (!ibgw_dcqcn_in_range(params->interval_us, 1, LONGEST_US) ||
	    !ibgw_dcqcn_in_range(params->alpha_us, 1, LONGEST_US) ||
	    !ibgw_dcqcn_in_range(params->increase_us, 1, LONGEST_US)) {
		NL_SET_ERR_MSG(extack, "a time must be from 1 us to 10 s");
		return -EINVAL;
	}
	if (params->alpha_us < params->interval_us) {
		NL_SET_ERR_MSG(extack,
			       "with alpha-us below interval-us, alpha would decay under congestion");
		return -EINVAL;
	}
	if (!ibgw_dcqcn_in_range(params->increase_bytes, LEAST_BYTES, MOST_BYTES)) {
		NL_SET_ERR_MSG(extack, "increase-bytes must be from 8 KiB to 1 GiB");
		return -EINVAL;
	}
	if (!ibgw_dcqcn_in_range(params->additive_step, 1, IBGW_MAX_RATE) ||
	    !ibgw_dcqcn_in_range(params->hyper_step, 1, IBGW_MAX_RATE)) {
		NL_SET_ERR_MSG(extack, "a step must be from 1 kbit/s to 1600 Gbit/s");
		return -EINVAL;
	}
	if (!ibgw_dcqcn_in_range(params->least_rate, 1, params->rate)) {
		NL_SET_ERR_MSG(extack, "least-rate must be from 1 kbit/s up to the rate");
		return -EINVAL;
	}
	if (!ibgw_dcqcn_in_range(params->gain, 2, 65536) ||
	    !ibgw_dcqcn_in_range(params->stages, 1, 255)) {
		NL_SET_ERR_MSG(extack, "gain must be from 2 to 65536, and stages from 1 to 255");
		return -EINVAL;
	}
	return 0;
}

static void ibgw_dcqcn_increase(struct ibgw_dcqcn *flow, const struct ibgw_dcqcn_params *params)
{
	u32 by_time = flow->time_stage, by_bytes = flow->byte_stage;

	if (by_time > params->stages && by_bytes > params->stages)
		flow->target += params->hyper_step;
	else if (by_time >= params->stages || by_bytes >= params->stages)
		flow->target += params->additive_step;
	if (flow->target > params->rate)
		flow->target = params->rate;

	/* Rounding up, so that it gets there. */
	flow->rate = (flow->target + flow->rate + 1) / 2;
	if (flow->rate >= params->rate)
		memset(flow, 0, sizeof(*flow));
}

/**
 * ibgw_dcqcn_advance() - Let a flow's rate recover, by time and by bytes
 * @flow: its state
 * @params: have passed ibgw_dcqcn_check()
 * @now: in nanoseconds
 * @bytes_sent: since the last call
 *
 * The timers are not real ones: whoever needs the rate catches up on them with this.
 */
void ibgw_dcqcn_advance(struct ibgw_dcqcn *flow, const struct ibgw_dcqcn_params *params, u64 now,
			u32 bytes_sent)
{
	u64 alpha_period = params->alpha_us * 1000ULL, period = params->increase_us * 1000ULL;

	if (!flow->rate)
		return;
	now = flow->waiting_since ?: now;
	if (now > flow->increase_due + CATCH_UP_LIMIT * period) {
		memset(flow, 0, sizeof(*flow));
		return;
	}
	if (now > flow->alpha_due + CATCH_UP_LIMIT * alpha_period)
		flow->alpha_due = now - CATCH_UP_LIMIT * alpha_period;
	for (; now >= flow->alpha_due; flow->alpha_due += alpha_period)
		flow->alpha -= flow->alpha / params->gain;

	while (flow->rate && now >= flow->increase_due) {
		flow->increase_due += period;
		flow->time_stage++;
		ibgw_dcqcn_increase(flow, params);
	}
	if (!flow->rate)
		return;
	flow->bytes += bytes_sent;
	if (flow->bytes >= params->increase_bytes) {
		flow->bytes %= params->increase_bytes;
		flow->byte_stage++;
		ibgw_dcqcn_increase(flow, params);
	}
}

/**
 * ibgw_dcqcn_follow_acks() - Keep a flow from recovering while its packets are held up
 * @flow: its state
 * @now: in nanoseconds
 * @unacked_psn: its oldest packet that has not been acknowledged
 * @waiting: whether it has asked for an acknowledgment that has not come
 *
 * The paper takes a time without CNPs as a sign of room. But packets that flow control holds back
 * are not marked until they move on, and an incast's senders take turns at that. Each would regain
 * between two turns what it gave up in one. So the time of a wait counts only once an
 * acknowledgment has ended it, and never if a CNP comes first.
 *
 * A sender that does not call this follows the paper.
 */
void ibgw_dcqcn_follow_acks(struct ibgw_dcqcn *flow, u64 now, u32 unacked_psn, bool waiting)
{
	if (!waiting)
		flow->waiting_since = 0;
	else if (!flow->waiting_since || unacked_psn != flow->unacked_psn)
		flow->waiting_since = now;
	flow->unacked_psn = unacked_psn;
}

/**
 * ibgw_dcqcn_cnp() - Cut a flow's rate for a CNP
 * @flow: its state
 * @params: have passed ibgw_dcqcn_check()
 * @now: in nanoseconds
 *
 * This ends a wait, so a sender that calls ibgw_dcqcn_follow_acks() does so again afterwards.
 */
void ibgw_dcqcn_cnp(struct ibgw_dcqcn *flow, const struct ibgw_dcqcn_params *params, u64 now)
{
	u32 rate, alpha;

	ibgw_dcqcn_advance(flow, params, now, 0);
	rate = flow->rate ?: params->rate;
	alpha = flow->rate ? flow->alpha : IBGW_ALPHA_ONE;

	*flow = (struct ibgw_dcqcn) {
		.target = rate,
		.rate = rate - (u32)((u64)rate * alpha / IBGW_ALPHA_ONE / 2),
		.alpha = alpha + (IBGW_ALPHA_ONE - alpha) / params->gain,
		.alpha_due = now + params->alpha_us * 1000ULL,
		.increase_due = now + params->increase_us * 1000ULL,
	};
	if (flow->rate < params->least_rate)
		flow->rate = params->least_rate;
}
