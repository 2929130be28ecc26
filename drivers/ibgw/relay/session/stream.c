// SPDX-License-Identifier: GPL-2.0-or-later
/* Creating, connecting and finishing a stream, in its session's work items. */
#include "abort.h"
#include "link/stats.h"
#include "poll.h"
#include "qos/qos.h"
#include "relay/core/buffer.h"
#include "stream.h"
#include "wire/headers.h"
#include "wire/opcode.h"

#define RX_QUEUE_LIMIT	1024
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

static void ibgw_stream_channel_wake(struct ibgw_channel *channel)
{
	ibgw_stream_kick(container_of(channel, struct ibgw_stream, channel));
}

/* Devices differ in which of the two errors they give for a request that the QP does not allow. */
static void ibgw_stream_channel_event(struct ibgw_channel *channel, enum ib_event_type event)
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

/* Data shows that a peer is ready, though its RTU may be lost. */
enum ibgw_drop ibgw_stream_input(struct ibgw_relay_port *port, const struct ibgw_relay_addrs *addrs,
				 struct sk_buff *skb, u32 qpn)
{
	struct ibgw_session *session = xa_load(&port->sessions, qpn);
	struct ibgw_stream *stream = session ? rcu_dereference(session->stream) : NULL;

	lockdep_assert_in_softirq();
	if (unlikely(!stream || !ibgw_session_is_between(session, addrs)))
		return IBGW_DROP_UNKNOWN_QP;
	if (unlikely(skb_queue_len_lockless(&stream->rx_queue) >= RX_QUEUE_LIMIT))
		return IBGW_DROP_QUEUE_FULL;
	if (unlikely(!READ_ONCE(stream->started)) &&
	    READ_ONCE(session->roce.sent) & BIT(IBGW_MSG_REP))
		ibgw_session_receive(session, &session->roce, IBGW_MSG_RTU, NULL);
	spin_lock(&stream->rx_queue.lock);
	__skb_queue_tail(&stream->rx_queue, skb);
	spin_unlock(&stream->rx_queue.lock);
	napi_schedule(&stream->napi);
	return IBGW_PASS;
}

static int ibgw_stream_get_buffers(struct ibgw_stream *stream)
{
	u32 size = stream->jobs.largest;
	int i;

	for (i = 0; i < IBGW_STREAM_RECEIVES; i++) {
		stream->receives[i].buffer = ibgw_relay_buffer_get(stream->port, size, GFP_KERNEL);
		if (!stream->receives[i].buffer)
			return -ENOBUFS;
	}
	for (i = 0; i < ARRAY_SIZE(stream->reserved); i++) {
		stream->reserved[i] = ibgw_relay_buffer_get(stream->port, size, GFP_KERNEL);
		if (!stream->reserved[i])
			return -ENOBUFS;
	}
	return 0;
}

/* What a failure leaves is for ibgw_stream_finish(). */
int ibgw_stream_create(struct ibgw_session *session)
{
	struct ibgw_stream *stream = kvzalloc(sizeof(*stream), GFP_KERNEL);
	struct ibgw_relay_port *port = session->port;

	if (!stream)
		return -ENOMEM;
	stream->napi_dev = alloc_netdev_dummy(0);
	if (!stream->napi_dev) {
		kvfree(stream);
		return -ENOMEM;
	}
	stream->session = session;
	stream->port = port;
	stream->channel.wake = ibgw_stream_channel_wake;
	stream->channel.event = ibgw_stream_channel_event;
	stream->jobs.ops = &ibgw_stream_job_ops;
	stream->jobs.largest = port->relay->settings.message;
	skb_queue_head_init(&stream->rx_queue);
	ibgw_transport_init(&stream->xp, &ibgw_stream_transport_ops, IBGW_RC, port->gw->stats);
	stream->xp.deferred = &stream->jobs;
	netif_napi_add(stream->napi_dev, &stream->napi, ibgw_stream_poll);
	rcu_assign_pointer(session->stream, stream);

	return ibgw_stream_get_buffers(stream) ?:
	       ibgw_channel_open(port->pd, port->port_num, &stream->channel, IB_QPT_RC,
				 IBGW_STREAM_SENDS, IBGW_STREAM_RECEIVES);
}

u32 ibgw_stream_qpn(struct ibgw_session *session)
{
	return ibgw_stream_of(session)->channel.qp->qp_num;
}

/* ib_cm would allow remote reads and writes. Without any access, no key of this host's works. */
int ibgw_stream_modify_qp(struct ibgw_stream *stream, enum ib_qp_state state)
{
	const struct ibgw_stream_params *params = &stream->params;
	struct ib_qp_attr attr = { .qp_state = state };
	int mask, err = ib_cm_init_qp_attr(stream->session->cm_id, &attr, &mask);

	if (err)
		return err;
	if (mask & IB_QP_PATH_MTU)
		stream->ib_mtu = ibgw_mtu_bytes(attr.path_mtu);
	attr.qp_access_flags = 0;
	/* With any other, the device might acknowledge a new message as a duplicate. */
	attr.rq_psn = ibgw_psn_add(params->ib_psn, stream->ib_received);
	attr.sq_psn = ibgw_psn_add(attr.sq_psn, stream->ib_acked);
	attr.max_dest_rd_atomic = params->ib_resources;
	attr.max_rd_atomic = params->ib_reads;
	attr.min_rnr_timer = RNR_TIMER;
	attr.retry_cnt = params->retries;
	return ib_modify_qp(stream->channel.qp, &attr, mask);
}

static void ibgw_stream_setup_transport(struct ibgw_stream *stream,
					const struct ibgw_stream_params *params)
{
	bool atomics = stream->port->device->attrs.atomic_cap != IB_ATOMIC_NONE;
	struct ibgw_transport *xp = &stream->xp;

	xp->qpn = stream->session->qpn;
	xp->remote_qpn = params->peer_qpn;
	xp->mtu = ibgw_mtu_bytes(params->mtu);
	if (params->ib_reads)
		xp->access = IB_ACCESS_REMOTE_READ | (atomics ? IB_ACCESS_REMOTE_ATOMIC : 0);
	xp->timeout = params->timeout;
	xp->retry_limit = params->retries;
	/*
	 * The host has been told of success, so a lower limit from the receiver could be reported
	 * to nobody.
	 */
	xp->rnr_retry_limit = IBGW_RNR_RETRY_FOREVER;
	xp->rnr_timer = RNR_TIMER;
	xp->responder.expected_psn = params->receive_psn;
	ibgw_transport_set_send_psn(xp, params->send_psn);
	ibgw_transport_set_state(xp, IB_QPS_RTS);
}

int ibgw_stream_connect(struct ibgw_session *session, const struct ibgw_stream_params *params)
{
	struct ibgw_stream *stream = ibgw_stream_of(session);
	int err;

	if (params->peer_qpn <= IBGW_QPN_GSI || params->peer_qpn == IBGW_QPN_MULTICAST)
		return -EINVAL;
	ibgw_stream_setup_transport(stream, params);
	stream->params = *params;
	err = ibgw_stream_modify_qp(stream, IB_QPS_INIT);
	while (!err && stream->posted < IBGW_STREAM_RECEIVES)
		err = ibgw_channel_post_recv(stream->port, &stream->channel,
					     stream->receives[stream->posted++].buffer);
	return err ?: ibgw_stream_modify_qp(stream, IB_QPS_RTR) ?:
	       ibgw_stream_modify_qp(stream, IB_QPS_RTS);
}

void ibgw_stream_start(struct ibgw_session *session)
{
	struct ibgw_stream *stream = ibgw_stream_of(session);

	WRITE_ONCE(stream->started, true);
	napi_enable(&stream->napi);
	ibgw_stream_kick(stream);
}

static void ibgw_stream_report_faults(struct ibgw_stream *stream)
{
	const struct ibgw_relay_addrs *addrs = &stream->session->addrs;
	struct ibgw_gateway *gw = stream->port->gw;
	struct ibgw_event event = { .gateway = gw->dev, .source = &addrs->host,
				    .destination = &addrs->peer };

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
static u32 ibgw_stream_count_discards(struct ibgw_stream *stream)
{
	u32 count = ibgw_stream_undelivered(stream) + stream->recv_discards;
	struct ib_wc wc;

	while (stream->channel.qp && ib_poll_cq(stream->channel.cq, 1, &wc) > 0)
		count += wc.wr_id == IBGW_WR_RECEIVE && !wc.status;
	return count;
}

static void ibgw_stream_report_discards(struct ibgw_stream *stream, u32 count)
{
	const struct ibgw_relay_addrs *addrs = &stream->session->addrs;
	struct ibgw_gateway *gw = stream->port->gw;
	struct ibgw_event event = { .gateway = gw->dev, .type = IBGW_EVENT_TYPE_RELAY_DISCARDS,
				    .source = &addrs->host, .destination = &addrs->peer,
				    .messages = count };

	if (!count)
		return;
	ibgw_count_many(gw->stats, IBGW_RELAY_DISCARDS, count);
	atomic_add(count, &stream->port->discards);
	atomic_notifier_call_chain(&ibgw_events, 0, &event);
}

/* The device has refused the request that was at fault, unless that is among those discarded. */
static bool ibgw_stream_host_knows(const struct ibgw_stream *stream)
{
	return stream->host_failed || (READ_ONCE(stream->faults) && !stream->recv_discards);
}

/* Short of a timeout, the engine fails by a refusal, and that ends the QPs at both its ends. */
static bool ibgw_stream_peer_knows(const struct ibgw_stream *stream)
{
	return stream->xp.state == IB_QPS_ERR && !stream->peer_timed_out;
}

/* After ibgw_drain_step() has returned true. Only now is it certain what was lost. */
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
	discards = ibgw_stream_count_discards(stream);
	failed = discards || stream->failed ||
		 (stream->started && session->ending == IBGW_ENDS_FAILED);
	if (failed && !ibgw_stream_host_knows(stream))
		ibgw_abort_after_reset(stream);
	session->ib.unaware = failed && !ibgw_stream_host_knows(stream);
	session->roce.unaware = failed && !ibgw_stream_peer_knows(stream);
	RCU_INIT_POINTER(session->stream, NULL);
	ibgw_channel_close(&stream->channel);
	ibgw_transport_destroy(&stream->xp);
	/* Its grace period also ends the packets that had found the stream. */
	netif_napi_del(&stream->napi);
	ibgw_free_netdev_dummy(stream->napi_dev);
	ibgw_stream_report_faults(stream);
	ibgw_stream_report_discards(stream, discards);
	if (discards)
		outcome = IBGW_OUTCOME_DISCARDED;
	else if (stream->failed)
		outcome = IBGW_OUTCOME_FAILED;

	skb_queue_purge(&stream->rx_queue);
	ibgw_deferred_release(&stream->xp);
	for (i = 0; i < IBGW_STREAM_RECEIVES; i++)
		ibgw_relay_buffer_put(stream->port, stream->receives[i].buffer);
	for (i = 0; i < ARRAY_SIZE(stream->reserved); i++)
		ibgw_relay_buffer_put(stream->port, stream->reserved[i]);
	kvfree(stream);
	return outcome;
}
