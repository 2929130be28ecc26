// SPDX-License-Identifier: GPL-2.0-or-later
/* A stream's poll: the device's completions, the peer's packets, and then the packets to send. */
#include "poll.h"

#include "backlog.h"
#include "drain.h"
#include "gateway/io/deliver.h"
#include "relay/core/sibling.h"
#include "throttle.h"
#include "to_host.h"
#include "to_peer.h"

#define WC_BATCH 8

static void ibgw_stream_handle_wc(struct ibgw_stream *stream, const struct ib_wc *wc)
{
	if (wc->wr_id >= IBGW_WR_RECEIVE) {
		ibgw_to_peer_receive(stream, wc);
		return;
	}
	stream->host_failed |= ibgw_wc_is_refusal(wc);
	if (wc->wr_id == IBGW_WR_ABORT) {
		stream->aborting_host = false;
		return;
	}
	stream->queues.room++;
	if (wc->wr_id == IBGW_WR_SEND)
		ibgw_to_host_complete(stream, wc);
	else if (wc->wr_id == IBGW_WR_INVALIDATE)
		ibgw_staging_invalidated(stream->staging, !wc->status);
	if (wc->status)
		ibgw_stream_fail(stream);
}

/* Only after the CQ's event, since most polls are for packets. True if there may be more. */
static noinline_for_stack bool ibgw_stream_poll_cq(struct ibgw_stream *stream, int budget)
{
	struct ib_wc wcs[WC_BATCH] __uninitialized;
	struct ib_cq *cq = stream->queues.cq;
	bool ended = completion_done(&stream->last_wqe);
	int i, count;

	do {
		count = ib_poll_cq(cq, WC_BATCH, wcs);
		for (i = 0; i < count; i++)
			ibgw_stream_handle_wc(stream, &wcs[i]);
		budget -= WC_BATCH;
	} while (count == WC_BATCH && budget > 0);
	stream->receives_ended = ended && count < WC_BATCH;
	if (count < WC_BATCH &&
	    ib_req_notify_cq(cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS) <= 0)
		return false;
	WRITE_ONCE(stream->cq_due, true);
	return true;
}

static int ibgw_stream_backpressure_ended(struct wait_queue_entry *entry, unsigned int mode,
					  int flags, void *key)
{
	list_del_init_careful(&entry->entry);
	ibgw_stream_kick(container_of(entry, struct ibgw_stream, backpressure));
	return 1;
}

/* An uplink that is full stops its priority here, just as it withholds a port's credits. */
static bool ibgw_stream_is_backpressured(struct ibgw_stream *stream, const atomic_t *holders)
{
	if (likely(!atomic_read(holders)))
		return false;
	if (list_empty_careful(&stream->backpressure.entry))
		add_wait_queue(&ibgw_backpressure_ended, &stream->backpressure);
	/* Pairs with the uplink's wq_has_sleeper(). */
	smp_mb();
	return atomic_read(holders);
}

/* Returns the engine's steps. rxe answers no CE, so an uplink's mark itself counts as a CNP. */
static int ibgw_stream_output(struct ibgw_stream *stream, struct ibgw_qos *qos, int budget)
{
	const atomic_t *holders = &qos->fabric->backpressure[stream->session->addrs.priority];
	unsigned int marks = __this_cpu_read(ibgw_uplink_marks);
	int steps;

	stream->xp.pool = stream->port->relay->skb_pools[smp_processor_id()];
	for (steps = 0; steps < budget && !ibgw_stream_is_backpressured(stream, holders); steps++) {
		stream->xp.hold_payloads = unlikely(ibgw_pace_is_limited(&stream->pace)) &&
					   !ibgw_pace_allows(&stream->pace);
		if (!ibgw_transport_output(&stream->xp))
			break;
	}
	ibgw_deliver_flush(stream->port->gw);
	if (unlikely(marks != __this_cpu_read(ibgw_uplink_marks)))
		ibgw_stream_cut_rate(stream);
	return steps;
}

static int ibgw_stream_poll(struct napi_struct *napi, int budget)
{
	struct ibgw_stream *stream = container_of(napi, struct ibgw_stream, napi);
	struct ibgw_deferred *jobs = stream->xp.deferred;
	struct ibgw_qos *qos;
	bool more = false;
	int steps;

	if (!budget)
		return 0;
	if (likely(!jobs->nak_deferred))
		stream->refusal_start = jiffies;
	rcu_read_lock();
	qos = ibgw_sibling_qos(stream->port);
	stream->profile = ibgw_qos_profile(qos);
	stream->batch_limit = ibgw_deliver_batch_limit(stream->profile,
						       stream->session->addrs.priority);
	if (READ_ONCE(stream->cq_due) && xchg(&stream->cq_due, false))
		more = ibgw_stream_poll_cq(stream, budget);
	more |= ibgw_backlog_poll(stream, budget);
	if (!list_empty(&stream->unqueued))
		ibgw_to_peer_queue_messages(stream);
	if (unlikely(READ_ONCE(stream->keepalive_due)))
		ibgw_to_peer_post_keepalive(stream);
	ibgw_to_host_start_jobs(stream);
	steps = ibgw_stream_output(stream, qos, budget);
	/* The jobs that have been answered have made room for a held request. */
	more |= steps == budget || (steps && !skb_queue_empty(&stream->backlog.held));

	if (unlikely(stream->xp.state == IB_QPS_ERR || jobs->nak_deferred))
		ibgw_stream_fail(stream);
	if (unlikely(ibgw_throttle_is_active(stream)))
		ibgw_throttle_review(stream);
	if (unlikely(READ_ONCE(stream->session->ending))) {
		ibgw_drain_advance(stream);
		ibgw_deliver_flush(stream->port->gw);
	}
	rcu_read_unlock();
	if (more)
		return budget;
	napi_complete(napi);
	return 0;
}

void ibgw_stream_poll_init(struct ibgw_stream *stream)
{
	init_waitqueue_func_entry(&stream->backpressure, ibgw_stream_backpressure_ended);
	INIT_LIST_HEAD(&stream->backpressure.entry);
	netif_napi_add(stream->napi_dev, &stream->napi, ibgw_stream_poll);
}

/* What schedules the poll afterwards has no effect. */
void ibgw_stream_poll_stop(struct ibgw_stream *stream)
{
	if (stream->started)
		napi_disable(&stream->napi);
	remove_wait_queue(&ibgw_backpressure_ended, &stream->backpressure);
}
