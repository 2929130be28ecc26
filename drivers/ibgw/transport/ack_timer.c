// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The requester's ACK timer. Programs choose its period for hardware, and a software link can
 * keep a packet waiting for far longer. So it runs only for packets that asked for an answer, and
 * does not expire while they can be seen to wait.
 */
#include <linux/hash.h>

#include "ack_timer.h"
#include "wire/headers.h"

#define MIN_TIMEOUT		2UL	/* jiffies: one may be nearly over */
/* About the least timeout that ConnectX keeps to, whatever it is asked for. */
#define LONGEST_BACKOFF		(HZ / 2UL)
/* For how long one answer says something about its path. */
#define PATH_MEMORY		(2UL * HZ)
#define LONGEST_CONGESTION	(60UL * HZ)

static unsigned long ibgw_ack_timer_period(const struct ibgw_transport *xp)
{
	unsigned long length = nsecs_to_jiffies(ibgw_timeout_ns(xp->timeout)) + MIN_TIMEOUT;

	return max(length, min(length << xp->requester.timer.backoff, LONGEST_BACKOFF));
}

/* With some jitter, or QPs that lost packets in one burst would repeat that burst. */
static void ibgw_ack_timer_set_deadline(struct ibgw_transport *xp, unsigned long from,
					unsigned long length)
{
	xp->requester.timer.deadline = from + length +
		reciprocal_scale(hash_32(xp->qpn ^ from << 8, 32), min(length, PATH_MEMORY) / 2);
}

static void ibgw_ack_timer_restart(struct ibgw_transport *xp)
{
	ibgw_ack_timer_set_deadline(xp, ibgw_transport_now(xp), ibgw_ack_timer_period(xp));
}

/* A packet has asked for an answer, and no earlier one waits for its own. */
void ibgw_ack_timer_start(struct ibgw_transport *xp)
{
	struct ibgw_requester *req = &xp->requester;
	struct ibgw_ack_timer *timer = &req->timer;

	timer->asked_at = ibgw_transport_now(xp);
	timer->timed_at = timer->asked_at;
	timer->timed_psn = req->ack_req_psn;
	if (!req->retries_used)
		timer->silent_since = timer->asked_at;
	ibgw_ack_timer_restart(xp);
}

/* Any answer, even a useless one, shows that the path still works through what we sent. */
void ibgw_ack_timer_note_response(struct ibgw_transport *xp)
{
	WRITE_ONCE(xp->path->asked_at, xp->requester.timer.asked_at);
	WRITE_ONCE(xp->path->answered_at, ibgw_transport_now(xp));
}

/* The oldest unacknowledged PSN has moved. The retries that it took are still counted. */
void ibgw_ack_timer_progress(struct ibgw_transport *xp)
{
	struct ibgw_requester *req = &xp->requester;
	struct ibgw_ack_timer *timer = &req->timer;
	unsigned long now = ibgw_transport_now(xp);

	ibgw_ack_timer_note_response(xp);
	/* As in Karn's algorithm, the backoff lasts until an answer has come without a retry. */
	if (unlikely(req->retries_used))
		WRITE_ONCE(xp->path->recovered_at, now);
	else
		timer->backoff = 0;
	if (ibgw_psn_diff(req->unacked_psn, timer->timed_psn) >= 0) {
		timer->asked_at = timer->timed_at;
		timer->timed_at = now;
		timer->timed_psn = req->ack_req_psn;
	}
	timer->silent_since = now;
	timer->was_queued = false;
	ibgw_ack_timer_restart(xp);
}

/* The timer starts over once the request has left this machine's own queue. */
static bool ibgw_ack_timer_queued_locally(struct ibgw_transport *xp)
{
	struct ibgw_ack_timer *timer = &xp->requester.timer;
	bool was_queued = timer->was_queued;

	timer->was_queued = xp->ops->request_queued && xp->ops->request_queued(xp);
	if (!was_queued && !timer->was_queued)
		return false;
	ibgw_ack_timer_restart(xp);
	return true;
}

/* The others are read only once a deadline has passed, so their writers share no cache line. */
static const struct ibgw_path_history *ibgw_ack_timer_next_path(const struct ibgw_transport *xp,
								const struct ibgw_path_history *at)
{
	return at->next == xp->path ? NULL : at->next;
}

/*
 * While the path answers requests from before our last progress or retry, our turn has not come.
 * There are only so many of those, so this cannot hide a dead peer for good.
 */
static bool ibgw_ack_timer_queued_on_path(struct ibgw_transport *xp)
{
	struct ibgw_ack_timer *timer = &xp->requester.timer;
	const struct ibgw_path_history *path;

	for (path = xp->path; path; path = ibgw_ack_timer_next_path(xp, path)) {
		unsigned long asked_at = READ_ONCE(path->asked_at);
		unsigned long answered_at = READ_ONCE(path->answered_at);
		unsigned long allowance = max(ibgw_ack_timer_period(xp),
					      min(2 * (answered_at - asked_at), PATH_MEMORY));

		if (ibgw_transport_now(xp) - answered_at >= allowance ||
		    (time_after(asked_at, timer->silent_since) &&
		     time_after(asked_at, timer->asked_at)))
			continue;
		ibgw_ack_timer_set_deadline(xp, answered_at, allowance);
		return true;
	}
	return false;
}

/* Only while the timer runs. */
bool ibgw_ack_timer_expired(struct ibgw_transport *xp)
{
	struct ibgw_ack_timer *timer = &xp->requester.timer;
	unsigned long now = ibgw_transport_now(xp);

	if (time_before(now, timer->deadline) || ibgw_ack_timer_queued_locally(xp) ||
	    ibgw_ack_timer_queued_on_path(xp))
		return false;
	timer->backoff += timer->backoff < ilog2(LONGEST_BACKOFF);
	return true;
}

/* Other QPs lose packets on the path and recover, so our losses do not show a dead peer. */
bool ibgw_ack_timer_path_congested(const struct ibgw_transport *xp)
{
	unsigned long silence = ibgw_transport_now(xp) - xp->requester.timer.silent_since;
	const struct ibgw_path_history *path;

	if (silence >= LONGEST_CONGESTION)
		return false;
	for (path = xp->path; path; path = ibgw_ack_timer_next_path(xp, path)) {
		unsigned long recovered_at = READ_ONCE(path->recovered_at);

		if (ibgw_transport_now(xp) - recovered_at < min(silence, PATH_MEMORY))
			return true;
	}
	return false;
}
