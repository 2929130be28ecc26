// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Slowing a host that sends faster than its peer receives. Verbs cannot stop one QP of a shared
 * receive queue, so this goes in stages:
 *
 * 1. At first each message is detached from its receive, and the queue stays full.
 * 2. Beyond an allowance, messages keep their receives. The queue runs empty, and the device
 *    answers with RNR NAKs.
 * 3. If that lasts and other connections share the queue, this QP's NAKs get the longest timer, and
 *    a few receives are freed. The others use those, and lose them only to this host's retries.
 * 4. If that has used up too much memory, the host's QP is made to fail. The peer can still have
 *    every message that was acknowledged.
 */
#include "throttle.h"

#include "link/lib/stats.h"

#define ALLOWANCE	128	/* chunks */
#define PATIENCE	(HZ / 4)
#define REVIEW_INTERVAL	(HZ / 50)
#define LONGEST_RNR	0	/* 655 ms */
/* Of the budget for messages, and of the receives. */
#define LARGEST_SHARE	8
#define STARVATION_TIME	(2 * HZ)

static void ibgw_throttle_set_timer_work(struct work_struct *work)
{
	struct ibgw_stream *stream = container_of(work, struct ibgw_stream, throttle.set_timer);
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_RTS,
		.min_rnr_timer = READ_ONCE(stream->throttle.slowed) ? LONGEST_RNR : IBGW_RNR_TIMER,
	};

	/* It fails only for a QP in the error state, which sends no NAKs. */
	ib_modify_qp(stream->queues.qp, &attr, IB_QP_STATE | IB_QP_MIN_RNR_TIMER);
}

void ibgw_throttle_init(struct ibgw_stream *stream)
{
	INIT_LIST_HEAD(&stream->throttle.parked);
	INIT_WORK(&stream->throttle.set_timer, ibgw_throttle_set_timer_work);
}

static bool ibgw_throttle_detach(struct ibgw_stream *stream, struct ibgw_receive *message,
				 u32 limit, enum ibgw_pool_class class)
{
	u32 chunks = stream->throttle.detached + ibgw_buffer_chunks(message->transfer.wqe.length);

	if (chunks > limit || !ibgw_relay_srq_detach(stream->srq, message, class))
		return false;
	stream->throttle.detached = chunks;
	return true;
}

/* For a message that has just arrived. */
void ibgw_throttle_charge(struct ibgw_stream *stream, struct ibgw_receive *message)
{
	if (ibgw_throttle_detach(stream, message, ALLOWANCE,
				 stream->throttle.detached ? IBGW_POOL_FURTHER_MESSAGE :
							     IBGW_POOL_FIRST_MESSAGE))
		return;
	message->parked_at = jiffies;
	list_add_tail(&message->parked, &stream->throttle.parked);
}

void ibgw_throttle_uncharge(struct ibgw_stream *stream, struct ibgw_receive *message)
{
	if (message->slot == IBGW_NO_SLOT)
		stream->throttle.detached -= ibgw_buffer_chunks(message->transfer.wqe.length);
	else
		list_del(&message->parked);
}

static void ibgw_throttle_set_slowed(struct ibgw_stream *stream, bool slowed)
{
	if (stream->throttle.slowed == slowed)
		return;
	WRITE_ONCE(stream->throttle.slowed, slowed);
	ibgw_count_many(stream->xp.stats, IBGW_RELAY_THROTTLES, slowed);
	queue_work(system_dfl_wq, &stream->throttle.set_timer);
}

/* The newest go first, so that the oldest goes on showing how long the peer has been behind. */
static void ibgw_throttle_free_receives(struct ibgw_stream *stream)
{
	u32 limit = stream->port->pool.limits[IBGW_POOL_FIRST_MESSAGE] / LARGEST_SHARE;
	/* Once the QP has failed no more come, and all that it took must go back. */
	bool last = stream->phase >= IBGW_STREAM_FLUSHING;
	struct ibgw_receive *message, *next;

	list_for_each_entry_safe_reverse(message, next, &stream->throttle.parked, parked) {
		if (!last && !ibgw_relay_srq_is_starved(stream->srq))
			return;
		if (!ibgw_throttle_detach(stream, message, last ? U32_MAX : limit,
					  last ? IBGW_POOL_FIRST_MESSAGE :
						 IBGW_POOL_FURTHER_MESSAGE))
			return;
		list_del(&message->parked);
	}
}

/* At the end of a poll, while ibgw_throttle_is_active(). */
void ibgw_throttle_review(struct ibgw_stream *stream)
{
	struct ibgw_throttle *throttle = &stream->throttle;
	const struct ibgw_receive *oldest = list_first_entry_or_null(&throttle->parked,
								     struct ibgw_receive, parked);
	bool to_blame;

	if (!oldest) {
		ibgw_throttle_set_slowed(stream, false);
		return;
	}
	ibgw_transport_wake_at(&stream->xp, jiffies + REVIEW_INTERVAL);
	to_blame = time_after(jiffies, oldest->parked_at + PATIENCE) &&
		   ibgw_relay_srq_is_starved(stream->srq);
	if (to_blame && !throttle->slowed) {
		ibgw_throttle_set_slowed(stream, true);
		throttle->next_release = jiffies + REVIEW_INTERVAL;
		throttle->starving_since = jiffies;
	}
	/* The host must have had a NAK with the long timer, or it would take these too. */
	if (to_blame && time_after_eq(jiffies, throttle->next_release) &&
	    !work_busy(&throttle->set_timer)) {
		throttle->next_release = jiffies + REVIEW_INTERVAL;
		ibgw_throttle_free_receives(stream);
	}
	if (!to_blame || !ibgw_relay_srq_is_starved(stream->srq) ||
	    throttle->delivered != stream->delivered ||
	    ibgw_stream_undelivered(stream) < stream->srq->depth / LARGEST_SHARE)
		throttle->starving_since = jiffies;
	throttle->delivered = stream->delivered;
	if (time_after(jiffies, throttle->starving_since + STARVATION_TIME)) {
		throttle->overrun = true;
		ibgw_stream_fail(stream);
	}
}

/* After the poll has stopped. */
void ibgw_throttle_stop(struct ibgw_stream *stream)
{
	cancel_work_sync(&stream->throttle.set_timer);
}
