// SPDX-License-Identifier: GPL-2.0-or-later
/* A stream's poll: the host's messages become the engine's work, and its jobs the device's. */
#include "stream.h"
#include "transport/jobs.h"

#define MAX_BORROWED 64

static struct ibgw_stream *stream_of(struct ibgw_transport *xp)
{
	return container_of(xp, struct ibgw_stream, xp);
}

/* Once the relay has flushed the QP, errors are of its own making. */
static void fail(struct ibgw_stream *stream)
{
	stream->failed |= stream->phase < IBGW_STREAM_FLUSHING;
	ibgw_session_end(stream->session, IBGW_ENDS_FAILED);
}

static void wake(struct ibgw_transport *xp)
{
	ibgw_stream_kick(stream_of(xp));
}

static void transmit(struct ibgw_transport *xp, struct sk_buff *skb, struct ibgw_packet *pkt,
		     const struct ibgw_wqe *wqe)
{
	ibgw_dock_send(stream_of(xp)->dock, &stream_of(xp)->session->ends, skb, pkt);
}

/* The poll sees the engine's state. */
static void event(struct ibgw_transport *xp, enum ib_event_type event)
{
}

static struct ibgw_wqe *work_at(struct ibgw_transport *xp, u32 index)
{
	struct ibgw_stream *stream = stream_of(xp);

	if (unlikely(stream->aborts))
		return index == stream->aborts ? NULL : &stream->abort;
	return index == stream->received ? NULL :
					   &stream->receives[index % IBGW_STREAM_RECEIVES].wqe;
}

static struct ibgw_buffer *buffer_of(const struct ibgw_wqe *wqe)
{
	return container_of(wqe, struct ibgw_stream_receive, wqe)->buffer;
}

static enum ib_wc_status send_read(struct ibgw_transport *xp, const struct ibgw_wqe *wqe,
				   u32 offset, void *data, u32 len)
{
	if (unlikely(stream_of(xp)->aborts))
		memset(data, 0, len);
	else
		memcpy(data, buffer_of(wqe)->data + offset, len);
	return IB_WC_SUCCESS;
}

/* While it has no buffer, the device makes the host wait. */
static void send_done(struct ibgw_transport *xp, struct ibgw_wqe *wqe, enum ib_wc_status status)
{
	struct ibgw_stream *stream = stream_of(xp);

	if (status) {
		stream->peer_timed_out |= status == IB_WC_RETRY_EXC_ERR;
		return;
	}
	if (unlikely(stream->aborts)) {
		ibgw_stream_post_abort(stream);
		return;
	}
	WRITE_ONCE(stream->delivered, stream->delivered + 1);
	stream->refusal_start = jiffies;
	if (stream->phase >= IBGW_STREAM_DELIVERING)
		return;
	if (ibgw_channel_receive(stream->dock, &stream->channel, buffer_of(wqe)))
		fail(stream);
	else
		stream->posted++;
}

const struct ibgw_transport_ops ibgw_stream_transport_ops = {
	.wake = wake,
	.transmit = transmit,
	.event = event,
	.get_send_wqe = work_at,
	.send_read = send_read,
	.send_done = send_done,
};

static bool has_answer(const struct ibgw_job *job)
{
	return job->wqe.opcode == IB_WR_RDMA_READ || ibgw_wqe_is_atomic(&job->wqe);
}

static bool buffer_get(struct ibgw_transport *xp, struct ibgw_job *job, u32 size)
{
	struct ibgw_stream *stream = stream_of(xp);
	struct ibgw_buffer *buffer = NULL;
	bool kind = has_answer(job);

	if (!stream->own_in_use[kind]) {
		stream->own_in_use[kind] = true;
		buffer = stream->own[kind];
	} else if (stream->borrowed < MAX_BORROWED) {
		buffer = ibgw_buffer_get(stream->dock, size, GFP_ATOMIC);
		stream->borrowed += !!buffer;
	}
	job->buffer = buffer;
	job->data = buffer ? buffer->data : NULL;
	ibgw_count_many(xp->stats, IBGW_RELAY_BUFFER_WAITS, !buffer);
	return buffer;
}

static void buffer_put(struct ibgw_transport *xp, struct ibgw_job *job)
{
	struct ibgw_stream *stream = stream_of(xp);
	bool kind = has_answer(job);

	if (job->buffer == stream->own[kind]) {
		stream->own_in_use[kind] = false;
	} else {
		ibgw_buffer_put(stream->dock, job->buffer);
		stream->borrowed--;
	}
}

static u32 ib_psns(const struct ibgw_stream *stream, u32 length)
{
	return length > stream->ib_mtu ? DIV_ROUND_UP(length, stream->ib_mtu) : 1;
}

/* The key and the address are the host's own, as the peer gave them. */
static enum ib_wc_status start(struct ibgw_transport *xp, struct ibgw_job *job)
{
	struct ibgw_stream *stream = stream_of(xp);
	const struct ibgw_wqe *wqe = &job->wqe;
	struct ib_sge sge = ibgw_buffer_lend(stream->dock, job->buffer, wqe->length);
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
		if (!(stream->dock->device->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS))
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
	stream->ib_sent += ib_psns(stream, wqe->length);
	return IB_WC_SUCCESS;
}

const struct ibgw_deferred_ops ibgw_stream_job_ops = {
	.buffer_get = buffer_get,
	.buffer_put = buffer_put,
	.start = start,
};

/* A completion does not say whether a message was solicited, and an extra event does no harm. */
static void take_message(struct ibgw_stream *stream, const struct ib_wc *wc)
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
	stream->ib_received += ib_psns(stream, receive->wqe.length);
	ibgw_buffer_reclaim(stream->dock, receive->buffer, receive->wqe.length);
}

/* A write or an invalidation names the peer's key. If the device let it pass, it is not done. */
static void take_receive(struct ibgw_stream *stream, const struct ib_wc *wc)
{
	bool keyed = wc->status ? wc->status == IB_WC_LOC_ACCESS_ERR :
				  wc->opcode != IB_WC_RECV || wc->wc_flags & IB_WC_WITH_INVALIDATE;

	stream->posted--;
	if (keyed)
		set_bit(IBGW_FAULT_REMOTE_ACCESS, &stream->faults);
	else if (wc->status == IB_WC_LOC_LEN_ERR)
		set_bit(IBGW_FAULT_TOO_LARGE, &stream->faults);
	stream->cut |= keyed || wc->status;
	if (!stream->cut) {
		take_message(stream, wc);
		return;
	}
	stream->cut_off += !wc->status;
	fail(stream);
}

static void take_completion(struct ibgw_stream *stream, const struct ib_wc *wc)
{
	struct ibgw_job *job;

	if (wc->wr_id == IBGW_WR_RECEIVE) {
		take_receive(stream, wc);
		return;
	}
	stream->host_failed |= ibgw_wc_is_refusal(wc);
	if (wc->wr_id == IBGW_WR_ABORT) {
		stream->aborting_host = false;
		return;
	}
	job = ibgw_jobs_complete(&stream->xp, wc->status);
	if (wc->status) {
		fail(stream);
	} else if (job) {
		stream->ib_acked += ib_psns(stream, job->wqe.length);
		ibgw_buffer_reclaim(stream->dock, job->buffer, job->wqe.length);
	}
}

static void take_packet(struct ibgw_stream *stream, struct sk_buff *skb)
{
	struct ibgw_packet pkt;
	struct ibgw_ends ends;
	enum ibgw_drop drop;

	ibgw_dock_view(skb, &pkt, &ends);
	drop = ibgw_consume_unless(ibgw_deferred_input(&stream->xp, &pkt), skb);
	if (drop)
		ibgw_fabric_drop(&stream->dock->gw->fabric, skb, drop);
}

static struct sk_buff *next_packet(struct ibgw_stream *stream)
{
	struct sk_buff *skb;

	spin_lock(&stream->inbox.lock);
	skb = __skb_dequeue(&stream->inbox);
	spin_unlock(&stream->inbox.lock);
	return skb;
}

/* An uplink that is full holds a priority back, as it would a port's credits. */
static bool is_held(struct ibgw_stream *stream)
{
	if (likely(!atomic_read(&stream->dock->gw->fabric.holds[stream->session->ends.priority])))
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
		take_completion(stream, &wc);
	for (; inputs < budget && (skb = next_packet(stream)); inputs++)
		take_packet(stream, skb);
	while (outputs < budget && !is_held(stream) && ibgw_transport_output(&stream->xp))
		outputs++;
	rcu_read_unlock();

	if (unlikely(stream->xp.state == IB_QPS_ERR || stream->jobs.nak_deferred))
		fail(stream);
	if (unlikely(READ_ONCE(stream->session->ending)))
		ibgw_stream_advance(stream);
	if (max3(completions, inputs, outputs) == budget)
		return budget;
	napi_complete(napi);
	return 0;
}
