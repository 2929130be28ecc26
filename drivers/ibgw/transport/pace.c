// SPDX-License-Identifier: GPL-2.0-or-later
#include "pace.h"

#include "requester.h"
#include "wire/queue.h"

static enum hrtimer_restart ibgw_pace_timer_expired(struct hrtimer *timer)
{
	struct ibgw_transport *xp = container_of(timer, struct ibgw_pace, timer)->xp;

	xp->ops->wake(xp);
	return HRTIMER_NORESTART;
}

void ibgw_pace_init(struct ibgw_pace *pace, struct ibgw_transport *xp)
{
	pace->xp = xp;
	hrtimer_setup(&pace->timer, ibgw_pace_timer_expired, CLOCK_MONOTONIC,
		      HRTIMER_MODE_ABS_SOFT);
}

/**
 * ibgw_pace_cnp_is_due() - decide whether a marked packet is answered with a CNP
 * @pace: of the QP that received it
 * @params: the DCQCN parameters
 * @now: the time
 *
 * Return: true once in each interval.
 */
bool ibgw_pace_cnp_is_due(struct ibgw_pace *pace, const struct ibgw_dcqcn_params *params, u64 now)
{
	if (now < pace->next_cnp)
		return false;
	pace->next_cnp = now + (u64)params->interval_us * NSEC_PER_USEC;
	return true;
}

/**
 * ibgw_pace_cut() - lower the rate, for a CNP or its equivalent
 * @pace: of the QP that is to slow down
 * @params: the DCQCN parameters
 * @now: the time
 *
 * It does so once an interval, less some jitter. BECN may be on every acknowledgment, and a gateway
 * and the receiver may both answer one mark. Two cuts in a row would lower the target rate too.
 *
 * Return: false if it is too soon.
 */
bool ibgw_pace_cut(struct ibgw_pace *pace, const struct ibgw_dcqcn_params *params, u64 now)
{
	if (now < pace->next_cut)
		return false;
	pace->next_cut = now + (u64)params->interval_us * (NSEC_PER_USEC * 7 / 8);
	ibgw_dcqcn_cnp(&pace->dcqcn, params, now);
	return true;
}

/**
 * ibgw_pace_follow_acks() - let the rate recover only as the QP's requests are answered
 * @pace: of a QP that is limited
 *
 * An owner that wants this calls it after each cut, and whenever the QP has sent or received.
 */
void ibgw_pace_follow_acks(struct ibgw_pace *pace)
{
	const struct ibgw_requester *req = &pace->xp->requester;

	ibgw_dcqcn_follow_acks(&pace->dcqcn, ktime_get_ns(), req->unacked_psn,
			       ibgw_requester_awaits_response(req));
}

/**
 * ibgw_pace_allows() - tell whether the next packet may go
 * @pace: of a QP that is limited
 *
 * Return: false if it must wait, and its engine is then woken in time.
 */
bool ibgw_pace_allows(struct ibgw_pace *pace)
{
	if (ktime_get_ns() >= pace->next_packet)
		return true;
	if (!hrtimer_is_queued(&pace->timer))
		hrtimer_start(&pace->timer, pace->next_packet, HRTIMER_MODE_ABS_SOFT);
	return false;
}

/**
 * ibgw_pace_charge() - account for a packet with a payload
 * @pace: of a QP that is limited
 * @params: the DCQCN parameters; a rate of zero ends the limit
 * @len: the packet's bytes on the wire
 */
void ibgw_pace_charge(struct ibgw_pace *pace, const struct ibgw_dcqcn_params *params,
		      unsigned int len)
{
	u64 now = ktime_get_ns();

	if (params->rate)
		ibgw_dcqcn_advance(&pace->dcqcn, params, now, len);
	else
		pace->dcqcn.rate = 0;
	if (pace->dcqcn.rate)
		pace->next_packet = ibgw_pace(pace->next_packet, now,
					      ibgw_shaper_slack(params->rate), len,
					      pace->dcqcn.rate);
}
