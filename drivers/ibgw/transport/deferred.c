// SPDX-License-Identifier: GPL-2.0-or-later
/* A deferring responder's receiving side: requests become jobs. */
#include "deferred.h"
#include "responder.h"
#include "response.h"
#include "wire/headers.h"
#include "wire/opcode.h"

static bool ibgw_deferred_has_room(const struct ibgw_deferred *jobs)
{
	return jobs->end_waiting - jobs->first_waiting < IBGW_WAITING_JOBS;
}

static void ibgw_deferred_add_job(struct ibgw_transport *xp, const struct ibgw_job *job,
				  const struct ibgw_packet *pkt)
{
	struct ibgw_deferred *jobs = xp->deferred;
	struct ibgw_job *added = ibgw_deferred_waiting_job(jobs, jobs->end_waiting);
	bool is_new = ibgw_bth_psn(pkt->bth) == xp->responder.expected_psn;

	if (!ibgw_deferred_has_jobs(jobs))
		jobs->silent_since = ibgw_transport_now(xp);
	/* If its response is lost, rxe could take an ACK for that, and a NIC for a NAK. */
	if (ibgw_wqe_needs_response(&job->wqe))
		jobs->repeats_ack = false;
	jobs->end_waiting++;
	*added = *job;
	added->wqe.first_psn = ibgw_bth_psn(pkt->bth);
	added->msn = ibgw_psn_add(xp->responder.msn, is_new && pkt->flags & IBGW_OP_LAST);
}

static u8 ibgw_deferred_refuse_oversize(struct ibgw_deferred *jobs)
{
	jobs->saw_oversize = true;
	return IBGW_NAK_INVALID;
}

/* A WRITE with immediate data reports its length to the receiver, so it cannot be split. */
static u8 ibgw_deferred_check_write(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	const struct ibgw_reth *reth = ibgw_packet_extension(pkt);

	if (pkt->flags & IBGW_OP_FIRST) {
		if (be32_to_cpu(reth->length) > IBGW_MAX_MESSAGE)
			return IBGW_NAK_INVALID;
		ibgw_responder_open_write(xp, reth);
	}
	if (!ibgw_responder_write_fits(xp, pkt))
		return IBGW_NAK_INVALID;
	if (pkt->flags & IBGW_OP_IMM && xp->responder.length > xp->deferred->largest)
		return ibgw_deferred_refuse_oversize(xp->deferred);
	return IBGW_KIND_ACK;
}

static bool ibgw_deferred_open_job(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	const struct ibgw_responder *resp = &xp->responder;
	struct ibgw_deferred *jobs = xp->deferred;
	struct ibgw_job *job = &jobs->open;
	u32 size = pkt->flags & IBGW_OP_LAST ? pkt->payload_len : jobs->largest;

	*job = (struct ibgw_job) { .wqe = { .opcode = IB_WR_SEND } };
	if (pkt->flags & IBGW_OP_WRITE) {
		job->wqe.opcode = IB_WR_RDMA_WRITE;
		job->wqe.address = resp->address + resp->offset;
		job->wqe.key = resp->rkey;
		size = min(size, resp->length - resp->offset);
	}
	return jobs->ops->buffer_get(xp, job, size);
}

static void ibgw_deferred_close_job(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	struct ibgw_job *job = &xp->deferred->open;

	if (pkt->flags & (IBGW_OP_IMM | IBGW_OP_IETH))
		job->wqe.immediate = *ibgw_packet_immediate(pkt);
	if (pkt->flags & IBGW_OP_IETH)
		job->wqe.opcode = IB_WR_SEND_WITH_INV;
	else if (pkt->flags & IBGW_OP_IMM)
		job->wqe.opcode = pkt->flags & IBGW_OP_SEND ? IB_WR_SEND_WITH_IMM :
							      IB_WR_RDMA_WRITE_WITH_IMM;
	if (pkt->bth->flags & IBGW_BTH_SOLICITED)
		job->wqe.flags = IB_SEND_SOLICITED;
	if (job->wqe.length < job->size)
		xp->deferred->ops->buffer_trim(xp, job);
	ibgw_deferred_add_job(xp, job, pkt);
	job->buffer = NULL;
}

static u8 ibgw_deferred_execute_message(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	struct ibgw_deferred *jobs = xp->deferred;
	u8 syndrome = pkt->flags & IBGW_OP_WRITE ? ibgw_deferred_check_write(xp, pkt) :
						   IBGW_KIND_ACK;
	struct ibgw_job *job = &jobs->open;

	if (syndrome)
		return syndrome;
	if (xp->responder.offset + pkt->payload_len > jobs->largest && pkt->flags & IBGW_OP_SEND)
		return ibgw_deferred_refuse_oversize(jobs);
	if (!job->buffer && !ibgw_deferred_open_job(xp, pkt))
		return IBGW_KIND_RNR;

	if (pkt->payload_len)
		memcpy(jobs->ops->buffer_at(job, job->wqe.length), ibgw_packet_payload(pkt),
		       pkt->payload_len);
	job->wqe.length += pkt->payload_len;
	xp->responder.offset += pkt->payload_len;
	if (pkt->flags & IBGW_OP_LAST ||
	    (pkt->flags & IBGW_OP_WRITE && job->wqe.length == jobs->largest))
		ibgw_deferred_close_job(xp, pkt);
	return IBGW_KIND_ACK;
}

static struct ibgw_job ibgw_deferred_make_read_job(const struct ibgw_packet *pkt)
{
	const struct ibgw_reth *reth = ibgw_packet_extension(pkt);

	return (struct ibgw_job) {
		.wqe.opcode = IB_WR_RDMA_READ,
		.wqe.address = be64_to_cpu(reth->address),
		.wqe.key = be32_to_cpu(reth->rkey),
		.wqe.length = be32_to_cpu(reth->length),
		.first = true,
		.last = true,
	};
}

static struct ibgw_job ibgw_deferred_make_atomic_job(const struct ibgw_packet *pkt)
{
	const struct ibgw_atomic_eth *atomic = ibgw_packet_extension(pkt);
	bool compare = pkt->bth->opcode == (IBGW_RC | IBGW_COMPARE_SWAP);

	return (struct ibgw_job) {
		.wqe.opcode = compare ? IB_WR_ATOMIC_CMP_AND_SWP : IB_WR_ATOMIC_FETCH_AND_ADD,
		.wqe.address = be64_to_cpu(atomic->address),
		.wqe.key = be32_to_cpu(atomic->rkey),
		.wqe.length = IBGW_ATOMIC_LEN,
		.wqe.swap_add = be64_to_cpu(atomic->swap_add),
		.wqe.compare = be64_to_cpu(atomic->compare),
	};
}

/* @pkt has the expected PSN, and fits the sequence. */
u8 ibgw_deferred_execute(struct ibgw_transport *xp, const struct ibgw_packet *pkt, u32 *psns)
{
	bool atomic = pkt->flags & IBGW_OP_ATOMIC;
	struct ibgw_job job;

	if (!ibgw_deferred_has_room(xp->deferred))
		return IBGW_KIND_RNR;
	if (pkt->flags & (IBGW_OP_SEND | IBGW_OP_WRITE))
		return ibgw_deferred_execute_message(xp, pkt);
	if (pkt->flags & (IBGW_OP_ATOMIC_WRITE | IBGW_OP_FLUSH))
		return IBGW_NAK_INVALID;
	if (!(xp->access & (atomic ? IB_ACCESS_REMOTE_ATOMIC : IB_ACCESS_REMOTE_READ))) {
		xp->deferred->saw_atomic = atomic;
		return IBGW_NAK_INVALID;
	}

	job = atomic ? ibgw_deferred_make_atomic_job(pkt) : ibgw_deferred_make_read_job(pkt);
	if (job.wqe.length > IBGW_MAX_MESSAGE ||
	    (atomic && !IS_ALIGNED(job.wqe.address, IBGW_ATOMIC_LEN)))
		return IBGW_NAK_INVALID;
	*psns = ibgw_transport_count_packets(xp, job.wqe.length);
	ibgw_deferred_add_job(xp, &job, pkt);
	return IBGW_KIND_ACK;
}

static bool ibgw_deferred_will_respond(struct ibgw_transport *xp, u32 psn)
{
	const struct ibgw_job *job;
	u32 i;

	for (i = 0; (job = ibgw_deferred_job_at(xp->deferred, i)); i++)
		if (ibgw_wqe_needs_response(&job->wqe) && !job->cancelled &&
		    ibgw_psn_diff(psn, job->wqe.first_psn) >= 0 &&
		    ibgw_psn_diff(psn, job->wqe.first_psn) <
			    ibgw_transport_count_packets(xp, job->wqe.length - job->answered))
			return true;
	return false;
}

/* A read is made again. Its requester discards all data behind the gap, and will ask for it too. */
static void ibgw_deferred_duplicate_read(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	struct ibgw_job *job, again = ibgw_deferred_make_read_job(pkt);
	u32 i, psn = ibgw_bth_psn(pkt->bth);

	if (again.wqe.length > IBGW_MAX_MESSAGE || !(xp->access & IB_ACCESS_REMOTE_READ) ||
	    ibgw_transport_count_packets(xp, again.wqe.length) >
		    ibgw_psn_diff(xp->responder.expected_psn, psn))
		return;
	for (i = 0; (job = ibgw_deferred_job_at(xp->deferred, i)); i++)
		if (job->wqe.opcode == IB_WR_RDMA_READ &&
		    ibgw_psn_diff(job->wqe.first_psn, psn) > 0)
			job->cancelled = true;
	ibgw_deferred_add_job(xp, &again, pkt);
}

static void ibgw_deferred_duplicate_atomic(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	struct ibgw_deferred *jobs = xp->deferred;
	struct ibgw_job job = ibgw_deferred_make_atomic_job(pkt);
	u32 age, slot;

	for (age = 1; age <= min_t(u32, jobs->atomics, IBGW_MAX_RD_ATOMIC); age++) {
		slot = (jobs->atomics - age) % IBGW_MAX_RD_ATOMIC;
		if (jobs->results[slot].psn != ibgw_bth_psn(pkt->bth))
			continue;
		job.wqe.compare = jobs->results[slot].original;
		job.done = true;
		ibgw_deferred_add_job(xp, &job, pkt);
		return;
	}
}

/* After a timeout a requester may repeat just its oldest packet, and not the one that waits. */
static bool ibgw_deferred_is_stalled_by(const struct ibgw_packet *pkt, u32 psn)
{
	return ibgw_psn_diff(ibgw_bth_psn(pkt->bth), psn) <= 0;
}

void ibgw_deferred_duplicate(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	struct ibgw_deferred *jobs = xp->deferred;
	const struct ibgw_job *oldest = ibgw_deferred_job_at(jobs, 0);

	if (pkt->flags & (IBGW_OP_SEND | IBGW_OP_WRITE))
		jobs->stall_due |= oldest && !ibgw_wqe_needs_response(&oldest->wqe) &&
				   ibgw_deferred_is_stalled_by(pkt, oldest->wqe.first_psn);
	else if (!ibgw_deferred_has_room(jobs) ||
		 ibgw_deferred_will_respond(xp, ibgw_bth_psn(pkt->bth)))
		return;
	else if (pkt->flags & IBGW_OP_READ)
		ibgw_deferred_duplicate_read(xp, pkt);
	else if (pkt->flags & IBGW_OP_ATOMIC)
		ibgw_deferred_duplicate_atomic(xp, pkt);
}

/**
 * ibgw_deferred_input() - process a packet, in place of ibgw_transport_input()
 * @xp: an engine with a deferring responder
 * @pkt: as for ibgw_transport_input()
 *
 * Context: Serialised by the owner, with bottom halves off.
 * Return: IBGW_PASS, or the reason under which the caller counts a drop. With `owner_retries`,
 * IBGW_DROP_NO_RECEIVE means that the packet has had no effect.
 */
enum ibgw_drop ibgw_deferred_input(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	struct ibgw_deferred *jobs = xp->deferred;
	bool was_failing = xp->responder.failing;
	enum ibgw_drop drop;

	if (jobs->nak_deferred && !(pkt->flags & IBGW_OP_RESPONSE)) {
		u32 psn = xp->responder.ack_psn;

		if (ibgw_deferred_has_jobs(jobs))
			psn = ibgw_deferred_job_at(jobs, 0)->wqe.first_psn;
		jobs->stall_due |= ibgw_deferred_is_stalled_by(pkt, psn);
	}
	drop = ibgw_transport_input(xp, pkt);
	jobs->nak_deferred |= xp->responder.failing && !was_failing;
	return drop;
}

/**
 * ibgw_deferred_stop() - accept no more requests, and let a deferred NAK go
 * @xp: an engine with a deferring responder
 *
 * A NAK acknowledges all before it, so it names the oldest request that is not done.
 *
 * Context: Serialised by the owner, with bottom halves off.
 * Return: true if a request was unanswered, whose NAK is then sent.
 */
bool ibgw_deferred_stop(struct ibgw_transport *xp)
{
	struct ibgw_deferred *jobs = xp->deferred;

	if (ibgw_deferred_has_jobs(jobs))
		ibgw_responder_fail(xp, ibgw_deferred_job_at(jobs, 0)->wqe.first_psn,
				    IBGW_NAK_OPERATION);
	jobs->stopped = true;
	jobs->nak_deferred = false;
	return xp->responder.failing;
}

/**
 * ibgw_deferred_release() - give the buffers of all jobs back to the owner
 * @xp: an engine that has stopped, and whose buffers no device uses any more
 */
void ibgw_deferred_release(struct ibgw_transport *xp)
{
	struct ibgw_deferred *jobs = xp->deferred;
	struct ibgw_job *job;
	u32 i;

	for (i = 0; (job = ibgw_deferred_job_at(jobs, i)); i++)
		if (job->buffer)
			jobs->ops->buffer_put(xp, job);
	if (jobs->open.buffer)
		jobs->ops->buffer_put(xp, &jobs->open);
}
