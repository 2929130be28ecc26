// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A stream's poll: the host's messages become the engine's WQEs, and the engine's jobs the
 * device's.
 */
#include "drain.h"
#include "gateway/lib/verdict.h"
#include "link/skb.h"
#include "link/stats.h"
#include "poll.h"
#include "relay/core/buffer.h"
#include "relay/core/channel.h"
#include "relay/core/ethernet.h"
#include "relay/core/objects.h"
#include "session.h"
#include "stream.h"
#include "transport/jobs.h"
#include "transport/wqe.h"
#include "wire/drop.h"
#include "wire/packet.h"

#define MAX_BORROWED 64

static struct ibgw_stream *ibgw_stream_of_transport(struct ibgw_transport *xp)
{
	return container_of(xp, struct ibgw_stream, xp);
}

/* Once the relay has flushed the QP, errors are of its own making. */
static void ibgw_stream_fail(struct ibgw_stream *stream)
{
	stream->failed |= stream->phase < IBGW_STREAM_FLUSHING;
	ibgw_session_end(stream->session, IBGW_ENDS_FAILED);
}

static void ibgw_stream_transport_wake(struct ibgw_transport *xp)
{
	ibgw_stream_kick(ibgw_stream_of_transport(xp));
}

static void ibgw_stream_transmit(struct ibgw_transport *xp, struct sk_buff *skb,
				 struct ibgw_packet *pkt, const struct ibgw_wqe *wqe)
{
	ibgw_relay_send_roce(ibgw_stream_of_transport(xp)->port,
			     &ibgw_stream_of_transport(xp)->session->addrs, skb, pkt);
}

/* The poll sees the engine's state. */
static void ibgw_stream_transport_event(struct ibgw_transport *xp, enum ib_event_type event)
{
}

static struct ibgw_wqe *ibgw_stream_get_send_wqe(struct ibgw_transport *xp, u32 index)
{
	struct ibgw_stream *stream = ibgw_stream_of_transport(xp);

	if (unlikely(stream->aborts))
		return index == stream->aborts ? NULL : &stream->abort;
	return index == stream->received ? NULL :
					   &stream->receives[index % IBGW_STREAM_RECEIVES].wqe;
}

static struct ibgw_relay_buffer *ibgw_stream_wqe_buffer(const struct ibgw_wqe *wqe)
{
	return container_of(wqe, struct ibgw_stream_receive, wqe)->buffer;
}

static enum ib_wc_status ibgw_stream_send_read(struct ibgw_transport *xp,
					       const struct ibgw_wqe *wqe, u32 offset, void *data,
					       u32 len)
{
	if (unlikely(ibgw_stream_of_transport(xp)->aborts))
		memset(data, 0, len);
	else
		memcpy(data, ibgw_stream_wqe_buffer(wqe)->data + offset, len);
	return IB_WC_SUCCESS;
}

/* While it has no buffer, the device makes the host wait. */
static void ibgw_stream_send_done(struct ibgw_transport *xp, struct ibgw_wqe *wqe,
				  enum ib_wc_status status)
{
	struct ibgw_stream *stream = ibgw_stream_of_transport(xp);

	if (status) {
		stream->peer_timed_out |= status == IB_WC_RETRY_EXC_ERR;
		return;
	}
	if (unlikely(stream->aborts)) {
		ibgw_drain_post_peer_abort(stream);
		return;
	}
	WRITE_ONCE(stream->delivered, stream->delivered + 1);
	stream->refusal_start = jiffies;
	if (stream->phase >= IBGW_STREAM_DELIVERING)
		return;
	if (ibgw_channel_post_recv(stream->port, &stream->channel, ibgw_stream_wqe_buffer(wqe)))
		ibgw_stream_fail(stream);
	else
		stream->posted++;
}

const struct ibgw_transport_ops ibgw_stream_transport_ops = {
	.wake = ibgw_stream_transport_wake,
	.transmit = ibgw_stream_transmit,
	.event = ibgw_stream_transport_event,
	.get_send_wqe = ibgw_stream_get_send_wqe,
	.send_read = ibgw_stream_send_read,
	.send_done = ibgw_stream_send_done,
};

static bool ibgw_stream_job_reads(const struct ibgw_job *job)
{
	return job->wqe.opcode == IB_WR_RDMA_READ || ibgw_wqe_is_atomic(&job->wqe);
}

static bool ibgw_stream_buffer_get(struct ibgw_transport *xp, struct ibgw_job *job, u32 size)
{
	struct ibgw_stream *stream = ibgw_stream_of_transport(xp);
	struct ibgw_relay_buffer *buffer = NULL;
	bool kind = ibgw_stream_job_reads(job);

	if (!stream->reserved_in_use[kind]) {
		stream->reserved_in_use[kind] = true;
		buffer = stream->reserved[kind];
	} else if (stream->borrowed < MAX_BORROWED) {
		buffer = ibgw_relay_buffer_get(stream->port, size, GFP_ATOMIC);
		stream->borrowed += !!buffer;
	}
	job->buffer = buffer;
	job->data = buffer ? buffer->data : NULL;
	ibgw_count_many(xp->stats, IBGW_RELAY_BUFFER_WAITS, !buffer);
	return buffer;
}

static void ibgw_stream_buffer_put(struct ibgw_transport *xp, struct ibgw_job *job)
{
	struct ibgw_stream *stream = ibgw_stream_of_transport(xp);
	bool kind = ibgw_stream_job_reads(job);

	if (job->buffer == stream->reserved[kind]) {
		stream->reserved_in_use[kind] = false;
	} else {
		ibgw_relay_buffer_put(stream->port, job->buffer);
		stream->borrowed--;
	}
}

static u32 ibgw_stream_ib_psns(const struct ibgw_stream *stream, u32 length)
{
	return length > stream->ib_mtu ? DIV_ROUND_UP(length, stream->ib_mtu) : 1;
}

/* The key and the address are the host's own, as the peer gave them. */
static enum ib_wc_status ibgw_stream_start_job(struct ibgw_transport *xp, struct ibgw_job *job)
{
	struct ibgw_stream *stream = ibgw_stream_of_transport(xp);
	const struct ibgw_wqe *wqe = &job->wqe;
	struct ib_sge sge = ibgw_relay_buffer_to_device(stream->port, job->buffer, wqe->length);
	union {
		struct ib_send_wr send;
		struct ib_rdma_wr rdma;
		struct ib_atomic_wr atomic;
	} wr = { .rdma = { .wr = { .sg_list = &sge,
				   .num_sge = !!wqe->length,
				   .opcode = wqe->opcode,
				   .send_flags = wqe->flags },
			   .remote_addr = wqe->address,
			   .rkey = wqe->key } };

	if (wqe->opcode == IB_WR_SEND_WITH_INV) {
		if (!(stream->port->device->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS))
			return IB_WC_REM_INV_REQ_ERR;
		wr.send.ex.invalidate_rkey = be32_to_cpu(wqe->immediate);
	} else if (ibgw_wqe_is_atomic(wqe)) {
		wr.atomic = (struct ib_atomic_wr) {
			.wr = wr.send,
			.remote_addr = wqe->address,
			.rkey = wqe->key,
			.compare_add = wqe->opcode == IB_WR_ATOMIC_CMP_AND_SWP ? wqe->compare :
										 wqe->swap_add,
			.swap = wqe->swap_add,
		};
	} else {
		wr.send.ex.imm_data = wqe->immediate;
	}
	if (ib_post_send(stream->channel.qp, &wr.send, NULL))
		return IB_WC_GENERAL_ERR;
	stream->ib_sent += ibgw_stream_ib_psns(stream, wqe->length);
	return IB_WC_SUCCESS;
}

const struct ibgw_deferred_ops ibgw_stream_job_ops = {
	.buffer_get = ibgw_stream_buffer_get,
	.buffer_put = ibgw_stream_buffer_put,
	.start = ibgw_stream_start_job,
};

/* A completion does not say whether a message was solicited, and an extra event does no harm. */
static void ibgw_stream_queue_message(struct ibgw_stream *stream, const struct ib_wc *wc)
{
	struct ibgw_stream_receive *receive;

	receive = &stream->receives[stream->received % IBGW_STREAM_RECEIVES];
	WRITE_ONCE(stream->received, stream->received + 1);
	receive->wqe = (struct ibgw_wqe) {
		.opcode = wc->wc_flags & IB_WC_WITH_IMM ? IB_WR_SEND_WITH_IMM : IB_WR_SEND,
		.flags = IB_SEND_SOLICITED,
		.length = min(wc->byte_len, receive->buffer->size),
		.immediate = wc->ex.imm_data,
	};
	stream->ib_received += ibgw_stream_ib_psns(stream, receive->wqe.length);
	ibgw_relay_buffer_to_cpu(stream->port, receive->buffer, receive->wqe.length);
}

/* A write or an invalidation names the peer's key. If the device let it pass, it is not done. */
static void ibgw_stream_handle_recv(struct ibgw_stream *stream, const struct ib_wc *wc)
{
	bool keyed = wc->status ? wc->status == IB_WC_LOC_ACCESS_ERR :
				  wc->opcode != IB_WC_RECV || wc->wc_flags & IB_WC_WITH_INVALIDATE;

	stream->posted--;
	if (keyed)
		set_bit(IBGW_FAULT_REMOTE_ACCESS, &stream->faults);
	else if (wc->status == IB_WC_LOC_LEN_ERR)
		set_bit(IBGW_FAULT_TOO_LARGE, &stream->faults);
	stream->recv_failed |= keyed || wc->status;
	if (!stream->recv_failed) {
		ibgw_stream_queue_message(stream, wc);
		return;
	}
	stream->recv_discards += !wc->status;
	ibgw_stream_fail(stream);
}

static void ibgw_stream_handle_wc(struct ibgw_stream *stream, const struct ib_wc *wc)
{
	struct ibgw_job *job;

	if (wc->wr_id == IBGW_WR_RECEIVE) {
		ibgw_stream_handle_recv(stream, wc);
		return;
	}
	stream->host_failed |= ibgw_wc_is_refusal(wc);
	if (wc->wr_id == IBGW_WR_ABORT) {
		stream->aborting_host = false;
		return;
	}
	job = ibgw_jobs_complete(&stream->xp, wc->status);
	if (wc->status) {
		ibgw_stream_fail(stream);
	} else if (job) {
		stream->ib_acked += ibgw_stream_ib_psns(stream, job->wqe.length);
		ibgw_relay_buffer_to_cpu(stream->port, job->buffer, job->wqe.length);
	}
}

static void ibgw_stream_handle_packet(struct ibgw_stream *stream, struct sk_buff *skb)
{
	struct ibgw_packet pkt;
	struct ibgw_relay_addrs addrs;
	enum ibgw_drop drop;

	ibgw_relay_parse_roce(skb, &pkt, &addrs);
	drop = ibgw_verdict_consume(ibgw_deferred_input(&stream->xp, &pkt), skb);
	if (drop)
		ibgw_skb_drop(stream->port->gw->stats, skb, drop);
}

static struct sk_buff *ibgw_stream_dequeue(struct ibgw_stream *stream)
{
	struct sk_buff *skb;

	spin_lock(&stream->rx_queue.lock);
	skb = __skb_dequeue(&stream->rx_queue);
	spin_unlock(&stream->rx_queue.lock);
	return skb;
}

/* An uplink that is full stops its priority here, just as it withholds a port's credits. */
static bool ibgw_stream_is_backpressured(struct ibgw_stream *stream)
{
	const struct ibgw_fabric *fabric = &stream->port->gw->fabric;

	if (likely(!atomic_read(&fabric->backpressure[stream->session->addrs.priority])))
		return false;
	ibgw_transport_wake_at(&stream->xp, jiffies + 1);
	return true;
}

int ibgw_stream_poll(struct napi_struct *napi, int budget)
{
	struct ibgw_stream *stream = container_of(napi, struct ibgw_stream, napi);
	int completions = 0, inputs = 0, outputs = 0;
	struct sk_buff *skb;
	struct ib_wc wc;

	if (!budget)
		return 0;
	if (likely(!stream->jobs.nak_deferred))
		stream->refusal_start = jiffies;
	rcu_read_lock();
	for (; completions < budget && ibgw_channel_poll(&stream->channel, &wc); completions++)
		ibgw_stream_handle_wc(stream, &wc);
	for (; inputs < budget && (skb = ibgw_stream_dequeue(stream)); inputs++)
		ibgw_stream_handle_packet(stream, skb);
	while (outputs < budget && !ibgw_stream_is_backpressured(stream) &&
	       ibgw_transport_output(&stream->xp))
		outputs++;

	if (unlikely(stream->xp.state == IB_QPS_ERR || stream->jobs.nak_deferred))
		ibgw_stream_fail(stream);
	if (unlikely(READ_ONCE(stream->session->ending)))
		ibgw_drain_advance(stream);
	rcu_read_unlock();
	if (max3(completions, inputs, outputs) == budget)
		return budget;
	napi_complete(napi);
	return 0;
}
