// SPDX-License-Identifier: GPL-2.0-or-later
/* The peer's requests: the engine's jobs get buffers, and become the device's work requests. */
#include "to_host.h"

#include "backlog.h"
#include "link/lib/stats.h"
#include "transport/jobs.h"

/* What a connection's jobs of one kind may hold. It covers the round trip of any fabric. */
#define MAX_BUFFERED		SZ_1M
/* Nothing announces that memory is back, or that others have left a connection a larger share. */
#define STAGING_RETRY		(HZ / 20)

static struct ibgw_job_buffers *ibgw_to_host_buffers(struct ibgw_stream *stream,
						     const struct ibgw_job *job)
{
	return ibgw_wqe_needs_response(&job->wqe) ? &stream->reads : &stream->writes;
}

/* A first buffer is one that comes back without any other being needed. */
static bool ibgw_to_host_buffer_get(struct ibgw_transport *xp, struct ibgw_job *job, u32 size)
{
	struct ibgw_stream *stream = ibgw_stream_of_transport(xp);
	struct ibgw_job_buffers *held = ibgw_to_host_buffers(stream, job);
	bool first = held == &stream->reads ? !held->bytes : !ibgw_deferred_has_jobs(xp->deferred);

	job->size = size ?: 1;
	if (likely(held->bytes < MAX_BUFFERED))
		job->buffer = ibgw_pool_claim(&stream->port->pool, &held->claim,
					      ibgw_buffer_chunks(size),
					      first ? IBGW_POOL_FIRST_MESSAGE :
						      IBGW_POOL_FURTHER_MESSAGE);
	ibgw_count_many(xp->stats, IBGW_RELAY_BUFFER_WAITS, !job->buffer && !held->waiting);
	held->waiting = !job->buffer;
	if (job->buffer)
		held->bytes += job->size;
	return job->buffer;
}

static void ibgw_to_host_buffer_trim(struct ibgw_transport *xp, struct ibgw_job *job)
{
	struct ibgw_stream *stream = ibgw_stream_of_transport(xp);
	u32 size = job->wqe.length ?: 1;

	ibgw_pool_put(&stream->port->pool,
		      ibgw_buffer_split(job->buffer, ibgw_buffer_chunks(size)));
	stream->writes.bytes -= job->size - size;
	job->size = size;
}

static void ibgw_to_host_buffer_put(struct ibgw_transport *xp, struct ibgw_job *job)
{
	struct ibgw_stream *stream = ibgw_stream_of_transport(xp);

	ibgw_to_host_buffers(stream, job)->bytes -= job->size;
	ibgw_pool_put(&stream->port->pool, job->buffer);
}

static void *ibgw_to_host_buffer_at(const struct ibgw_job *job, u32 offset)
{
	const struct ibgw_chunk *chunk = ibgw_buffer_seek(job->buffer, &offset);

	return chunk->data + offset;
}

static bool ibgw_to_host_is_send(const struct ibgw_job *job)
{
	return job->wqe.opcode == IB_WR_SEND || job->wqe.opcode == IB_WR_SEND_WITH_IMM ||
	       job->wqe.opcode == IB_WR_SEND_WITH_INV;
}

/* False if the job has to wait, and so have all behind it. */
static bool ibgw_to_host_stage(struct ibgw_stream *stream, struct ibgw_job *job)
{
	struct ibgw_request *request = ibgw_staging_admit(stream->staging, job->buffer,
							  job->wqe.length);

	switch (PTR_ERR_OR_ZERO(request)) {
	case 0:
		job->context = request;
		return true;
	case -ENOMEM:
	case -EAGAIN:
		ibgw_transport_wake_at(&stream->xp, jiffies + STAGING_RETRY);
		return false;
	case -EMSGSIZE:
		__set_bit(IBGW_PEER_FAULT_TOO_LARGE, &stream->peer_faults);
		break;
	default:
		__set_bit(IBGW_PEER_FAULT_MALFORMED, &stream->peer_faults);
	}
	job->wqe.status = IB_WC_REM_INV_REQ_ERR;
	return true;
}

/* Ahead of their start, so that the fetches for several requests overlap. */
static void ibgw_to_host_stage_jobs(struct ibgw_stream *stream)
{
	struct ibgw_deferred *jobs = stream->xp.deferred;
	struct ibgw_job *job;

	for (; stream->staged != jobs->end_waiting && !stream->peer_faults && !jobs->stopped;
	     stream->staged++) {
		job = ibgw_deferred_waiting_job(jobs, stream->staged);
		if (ibgw_to_host_is_send(job) && !ibgw_to_host_stage(stream, job))
			return;
	}
}

static bool ibgw_to_host_may_start(struct ibgw_transport *xp, struct ibgw_job *job)
{
	struct ibgw_stream *stream = ibgw_stream_of_transport(xp);
	int err;

	if (stream->staging && stream->staged == xp->deferred->first_waiting)
		return false;
	if (!job->context)
		return stream->queues.room;
	err = ibgw_staging_open(stream->staging, job->context);
	if (err == -EIO)
		job->wqe.status = IB_WC_GENERAL_ERR;
	return err != -EAGAIN;
}

/* So that the helper can be named, if the connection fails for want of it. */
static void ibgw_to_host_recognise(struct ibgw_stream *stream, const struct ibgw_job *job)
{
	const struct ibgw_payload payload = ibgw_staging_payload(job->buffer, job->wqe.length);

	stream->missing_helper = ibgw_helper_recognise(&payload);
	stream->protocol_unknown = false;
}

/* The key and the address are the host's own, as the peer gave them. */
static enum ib_wc_status ibgw_to_host_start_job(struct ibgw_transport *xp, struct ibgw_job *job)
{
	struct ibgw_stream *stream = ibgw_stream_of_transport(xp);
	const struct ib_pd *pd = stream->queues.qp->pd;
	struct ib_sge sges[IBGW_MAX_RELAY_SGES] __uninitialized;
	const struct ibgw_wqe *wqe = &job->wqe;
	union {
		struct ib_send_wr send;
		struct ib_rdma_wr rdma;
		struct ib_atomic_wr atomic;
	} wr = { .rdma = { .wr = { .sg_list = sges,
				   .num_sge = ibgw_buffer_sges(job->buffer, wqe->length,
							       pd->local_dma_lkey, sges),
				   .opcode = wqe->opcode,
				   .send_flags = wqe->flags },
			   .remote_addr = wqe->address,
			   .rkey = wqe->key } };

	if (unlikely(stream->protocol_unknown) && ibgw_to_host_is_send(job))
		ibgw_to_host_recognise(stream, job);
	if (wqe->opcode == IB_WR_SEND_WITH_INV) {
		if (!(pd->device->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS))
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
	ibgw_buffer_to_device(pd->device, job->buffer, wqe->length);
	if (ibgw_queues_post(&stream->queues, &wr.send))
		return IB_WC_GENERAL_ERR;
	ibgw_backlog_job_started(stream);
	stream->ib_sent += ibgw_stream_ib_psns(stream, wqe->length);
	return IB_WC_SUCCESS;
}

const struct ibgw_deferred_ops ibgw_to_host_job_ops = {
	.buffer_get = ibgw_to_host_buffer_get,
	.buffer_trim = ibgw_to_host_buffer_trim,
	.buffer_put = ibgw_to_host_buffer_put,
	.buffer_at = ibgw_to_host_buffer_at,
	.may_start = ibgw_to_host_may_start,
	.start = ibgw_to_host_start_job,
};

/* Also while nothing can be sent to the peer. */
void ibgw_to_host_start_jobs(struct ibgw_stream *stream)
{
	struct ibgw_deferred *jobs = stream->xp.deferred;

	if (jobs->first_waiting == jobs->end_waiting || jobs->stopped) {
		/* The READ that made a claim may have been cancelled since. */
		ibgw_pool_withdraw(&stream->port->pool, &stream->reads.claim);
		return;
	}
	if (stream->staging)
		ibgw_to_host_stage_jobs(stream);
	while (ibgw_jobs_start_next(&stream->xp))
		;
}

void ibgw_to_host_complete(struct ibgw_stream *stream, const struct ib_wc *wc)
{
	const struct ibgw_job *job = ibgw_jobs_complete(&stream->xp, wc->status);

	if (!job || wc->status)
		return;
	ibgw_backlog_job_done(stream);
	stream->ib_acked += ibgw_stream_ib_psns(stream, job->wqe.length);
	if (ibgw_wqe_needs_response(&job->wqe))
		ibgw_buffer_to_cpu(stream->port->device, job->buffer, job->wqe.length);
}
