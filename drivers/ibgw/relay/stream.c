// SPDX-License-Identifier: GPL-2.0-or-later
/* A stream's life. */
#include "stream.h"

#define INBOX_LIMIT	1024
#define RNR_TIMER	12	/* 0.64 ms */

/* From any context. */
void ibgw_stream_kick(struct ibgw_stream *stream)
{
	bool may_enable = !in_hardirq() && !irqs_disabled();

	if (may_enable)
		local_bh_disable();
	napi_schedule(&stream->napi);
	if (may_enable)
		local_bh_enable();
}

static void wake(struct ibgw_channel *channel)
{
	ibgw_stream_kick(container_of(channel, struct ibgw_stream, channel));
}

/* Devices differ in which of the two errors they give for a request that the QP does not allow. */
static void event(struct ibgw_channel *channel, enum ib_event_type event)
{
	struct ibgw_stream *stream = container_of(channel, struct ibgw_stream, channel);

	if (event == IB_EVENT_COMM_EST) {
		ib_cm_notify(stream->session->cm_id, event);
		return;
	}
	if (event == IB_EVENT_QP_ACCESS_ERR)
		set_bit(IBGW_FAULT_REMOTE_ACCESS, &stream->faults);
	else if (event == IB_EVENT_QP_REQ_ERR)
		set_bit(IBGW_FAULT_BAD_REQUEST, &stream->faults);
	else if (event != IB_EVENT_QP_FATAL && event != IB_EVENT_CQ_ERR)
		return;
	ibgw_session_end(stream->session, IBGW_ENDS_FAILED);
}

/* Data shows that a peer is ready, though its message of that may be lost. */
enum ibgw_drop ibgw_stream_input(struct ibgw_dock *dock, const struct ibgw_ends *ends,
				 struct sk_buff *skb, u32 qpn)
{
	struct ibgw_session *session = xa_load(&dock->sessions, qpn);
	struct ibgw_stream *stream = session ? rcu_dereference(session->stream) : NULL;

	if (unlikely(!stream || !ibgw_session_is_between(session, ends)))
		return IBGW_DROP_UNKNOWN_QP;
	if (unlikely(skb_queue_len_lockless(&stream->inbox) >= INBOX_LIMIT))
		return IBGW_DROP_QUEUE_FULL;
	if (unlikely(!READ_ONCE(stream->started)) &&
	    READ_ONCE(session->roce.said) & BIT(IBGW_WORD_REPLY))
		ibgw_session_hear(session, &session->roce, IBGW_WORD_READY, NULL);
	spin_lock(&stream->inbox.lock);
	__skb_queue_tail(&stream->inbox, skb);
	spin_unlock(&stream->inbox.lock);
	napi_schedule(&stream->napi);
	return IBGW_PASS;
}

static int take_buffers(struct ibgw_stream *stream)
{
	u32 size = stream->jobs.largest;
	int i;

	for (i = 0; i < IBGW_STREAM_RECEIVES; i++) {
		stream->receives[i].buffer = ibgw_buffer_get(stream->dock, size, GFP_KERNEL);
		if (!stream->receives[i].buffer)
			return -ENOBUFS;
	}
	for (i = 0; i < ARRAY_SIZE(stream->own); i++) {
		stream->own[i] = ibgw_buffer_get(stream->dock, size, GFP_KERNEL);
		if (!stream->own[i])
			return -ENOBUFS;
	}
	return 0;
}

/* What a failure leaves is for ibgw_stream_finish(). */
int ibgw_stream_create(struct ibgw_session *session)
{
	struct ibgw_stream *stream = kvzalloc(sizeof(*stream), GFP_KERNEL);
	struct ibgw_dock *dock = session->dock;

	if (!stream)
		return -ENOMEM;
	stream->napi_dev = alloc_netdev_dummy(0);
	if (!stream->napi_dev) {
		kvfree(stream);
		return -ENOMEM;
	}
	stream->session = session;
	stream->dock = dock;
	stream->channel.wake = wake;
	stream->channel.event = event;
	stream->jobs.ops = &ibgw_stream_job_ops;
	stream->jobs.largest = dock->relay->settings.message;
	skb_queue_head_init(&stream->inbox);
	ibgw_transport_init(&stream->xp, &ibgw_stream_transport_ops, IBGW_RC, dock->gw->stats);
	stream->xp.deferred = &stream->jobs;
	netif_napi_add(stream->napi_dev, &stream->napi, ibgw_stream_poll);
	rcu_assign_pointer(session->stream, stream);

	return take_buffers(stream) ?:
	       ibgw_channel_open(dock->pd, dock->port, &stream->channel, IB_QPT_RC,
				 IBGW_STREAM_SENDS, IBGW_STREAM_RECEIVES);
}

u32 ibgw_stream_qpn(struct ibgw_session *session)
{
	return ibgw_stream_of(session)->channel.qp->qp_num;
}

/* ib_cm would allow remote reads and writes. Without any access, no key of this host's works. */
int ibgw_stream_move_qp(struct ibgw_stream *stream, enum ib_qp_state state)
{
	const struct ibgw_terms *terms = &stream->terms;
	struct ib_qp_attr attr = { .qp_state = state };
	int mask, err = ib_cm_init_qp_attr(stream->session->cm_id, &attr, &mask);

	if (err)
		return err;
	if (mask & IB_QP_PATH_MTU)
		stream->ib_mtu = ibgw_mtu_bytes(attr.path_mtu);
	attr.qp_access_flags = 0;
	/* With any other, the device might acknowledge a new message as a duplicate. */
	attr.rq_psn = ibgw_psn_add(terms->ib_psn, stream->ib_received);
	attr.sq_psn = ibgw_psn_add(attr.sq_psn, stream->ib_acked);
	attr.max_dest_rd_atomic = terms->ib_resources;
	attr.max_rd_atomic = terms->ib_reads;
	attr.min_rnr_timer = RNR_TIMER;
	attr.retry_cnt = terms->retries;
	return ib_modify_qp(stream->channel.qp, &attr, mask);
}

static void set_engine(struct ibgw_stream *stream, const struct ibgw_terms *terms)
{
	bool atomics = stream->dock->device->attrs.atomic_cap != IB_ATOMIC_NONE;
	struct ibgw_transport *xp = &stream->xp;

	xp->qpn = stream->session->qpn;
	xp->remote_qpn = terms->peer_qpn;
	xp->mtu = ibgw_mtu_bytes(terms->mtu);
	if (terms->ib_reads)
		xp->access = IB_ACCESS_REMOTE_READ | (atomics ? IB_ACCESS_REMOTE_ATOMIC : 0);
	xp->timeout = terms->timeout;
	xp->retry_limit = terms->retries;
	/* The host has been told of success, so a receiver's wish for fewer can reach nobody. */
	xp->rnr_retry_limit = IBGW_RNR_RETRY_FOREVER;
	xp->rnr_timer = RNR_TIMER;
	xp->responder.expected_psn = terms->receive_psn;
	ibgw_transport_set_send_psn(xp, terms->send_psn);
	ibgw_transport_set_state(xp, IB_QPS_RTS);
}

int ibgw_stream_connect(struct ibgw_session *session, const struct ibgw_terms *terms)
{
	struct ibgw_stream *stream = ibgw_stream_of(session);
	int err;

	if (terms->peer_qpn <= IBGW_QPN_GSI || terms->peer_qpn == IBGW_QPN_MULTICAST)
		return -EINVAL;
	set_engine(stream, terms);
	stream->terms = *terms;
	err = ibgw_stream_move_qp(stream, IB_QPS_INIT);
	while (!err && stream->posted < IBGW_STREAM_RECEIVES)
		err = ibgw_channel_receive(stream->dock, &stream->channel,
					   stream->receives[stream->posted++].buffer);
	return err ?: ibgw_stream_move_qp(stream, IB_QPS_RTR) ?:
	       ibgw_stream_move_qp(stream, IB_QPS_RTS);
}

void ibgw_stream_start(struct ibgw_session *session)
{
	struct ibgw_stream *stream = ibgw_stream_of(session);

	WRITE_ONCE(stream->started, true);
	napi_enable(&stream->napi);
	ibgw_stream_kick(stream);
}

static void report_faults(struct ibgw_stream *stream)
{
	const struct ibgw_ends *ends = &stream->session->ends;
	struct ibgw_gateway *gw = stream->dock->gw;
	struct ibgw_event event = { .gateway = gw->dev, .source = &ends->host,
				    .destination = &ends->peer };

	if (stream->jobs.saw_oversize || test_bit(IBGW_FAULT_TOO_LARGE, &stream->faults)) {
		ibgw_count(gw->stats, IBGW_RELAY_TOO_LARGE);
		event.type = IBGW_EVENT_TYPE_RELAY_TOO_LARGE;
		if (stream->jobs.saw_oversize)
			swap(event.source, event.destination);
	} else if (stream->faults) {
		ibgw_count(gw->stats, IBGW_RELAY_IB_RDMA);
		event.type = IBGW_EVENT_TYPE_RELAY_IB_RDMA;
	} else {
		return;
	}
	atomic_notifier_call_chain(&ibgw_events, 0, &event);
}

/* A stream that never started has polled none of its completions. */
static u32 count_discards(struct ibgw_stream *stream)
{
	u32 count = ibgw_stream_owed(stream) + stream->cut_off;
	struct ib_wc wc;

	while (stream->channel.qp && ib_poll_cq(stream->channel.cq, 1, &wc) > 0)
		count += wc.wr_id == IBGW_WR_RECEIVE && !wc.status;
	return count;
}

static void report_discards(struct ibgw_stream *stream, u32 count)
{
	const struct ibgw_ends *ends = &stream->session->ends;
	struct ibgw_gateway *gw = stream->dock->gw;
	struct ibgw_event event = { .gateway = gw->dev, .type = IBGW_EVENT_TYPE_RELAY_DISCARDS,
				    .source = &ends->host, .destination = &ends->peer,
				    .messages = count };

	if (!count)
		return;
	ibgw_count_many(gw->stats, IBGW_RELAY_DISCARDS, count);
	atomic_add(count, &stream->dock->discards);
	atomic_notifier_call_chain(&ibgw_events, 0, &event);
}

/* The device has refused the request that was at fault, unless that is among those cut off. */
static bool host_knows(const struct ibgw_stream *stream)
{
	return stream->host_failed || (READ_ONCE(stream->faults) && !stream->cut_off);
}

/* Short of a timeout, the engine fails by a refusal, and that ends the QPs at both its ends. */
static bool peer_knows(const struct ibgw_stream *stream)
{
	return stream->xp.state == IB_QPS_ERR && !stream->peer_timed_out;
}

/* After ibgw_stream_drain() has returned true. Only now is it certain what was lost. */
enum ibgw_outcome ibgw_stream_finish(struct ibgw_session *session)
{
	struct ibgw_stream *stream = ibgw_stream_of(session);
	enum ibgw_outcome outcome = IBGW_OUTCOME_ORDERLY;
	u32 discards;
	bool failed;
	int i;

	if (!stream)
		return outcome;
	if (stream->started)
		napi_disable(&stream->napi);
	discards = count_discards(stream);
	failed = discards || stream->failed ||
		 (stream->started && session->ending == IBGW_ENDS_FAILED);
	if (failed && !host_knows(stream))
		ibgw_abort_anew(stream);
	session->ib.unaware = failed && !host_knows(stream);
	session->roce.unaware = failed && !peer_knows(stream);
	RCU_INIT_POINTER(session->stream, NULL);
	ibgw_channel_close(&stream->channel);
	ibgw_transport_destroy(&stream->xp);
	/* Its grace period also ends the packets that had found the stream. */
	netif_napi_del(&stream->napi);
	ibgw_free_netdev_dummy(stream->napi_dev);
	report_faults(stream);
	report_discards(stream, discards);
	if (discards)
		outcome = IBGW_OUTCOME_DISCARDED;
	else if (stream->failed)
		outcome = IBGW_OUTCOME_FAILED;

	skb_queue_purge(&stream->inbox);
	ibgw_deferred_release(&stream->xp);
	for (i = 0; i < IBGW_STREAM_RECEIVES; i++)
		ibgw_buffer_put(stream->dock, stream->receives[i].buffer);
	for (i = 0; i < ARRAY_SIZE(stream->own); i++)
		ibgw_buffer_put(stream->dock, stream->own[i]);
	kvfree(stream);
	return outcome;
}
