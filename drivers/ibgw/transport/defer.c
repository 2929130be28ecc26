// SPDX-License-Identifier: GPL-2.0-or-later
/* A deferring responder's receiving side: requests become jobs. */
#include "internal.h"

static bool has_room(const struct ibgw_deferred *jobs)
{
	return jobs->end_waiting - jobs->first_waiting < IBGW_WAITING_JOBS;
}

static void add(struct ibgw_transport *xp, const struct ibgw_job *job,
		const struct ibgw_packet *pkt)
{
	struct ibgw_job *added = ibgw_waiting_job(xp->deferred, xp->deferred->end_waiting++);
	bool fresh = ibgw_bth_psn(pkt->bth) == xp->responder.expected_psn;

	*added = *job;
	added->work.first_psn = ibgw_bth_psn(pkt->bth);
	added->msn = ibgw_psn_add(xp->responder.msn, fresh && pkt->flags & IBGW_OP_LAST);
}

static u8 refuse_oversize(struct ibgw_deferred *jobs)
{
	jobs->met_oversize = true;
	return IBGW_NAK_INVALID;
}

/* A receiver is told the length of what came with immediate data, so that cannot be in pieces. */
static u8 check_write(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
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
		return refuse_oversize(xp->deferred);
	return IBGW_KIND_ACK;
}

static bool open_job(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	const struct ibgw_responder *resp = &xp->responder;
	struct ibgw_deferred *jobs = xp->deferred;
	struct ibgw_job *job = &jobs->open;

	*job = (struct ibgw_job) { .work = { .opcode = IB_WR_SEND } };
	if (pkt->flags & IBGW_OP_WRITE) {
		job->work.opcode = IB_WR_RDMA_WRITE;
		job->work.address = resp->address + resp->offset;
		job->work.key = resp->rkey;
	}
	return jobs->ops->buffer_get(xp, job, pkt->flags & IBGW_OP_LAST ? pkt->payload_len :
									   jobs->largest);
}

static void close_job(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	struct ibgw_job *job = &xp->deferred->open;

	if (pkt->flags & (IBGW_OP_IMM | IBGW_OP_IETH))
		job->work.immediate = *ibgw_packet_immediate(pkt);
	if (pkt->flags & IBGW_OP_IETH)
		job->work.opcode = IB_WR_SEND_WITH_INV;
	else if (pkt->flags & IBGW_OP_IMM)
		job->work.opcode = pkt->flags & IBGW_OP_SEND ? IB_WR_SEND_WITH_IMM :
							       IB_WR_RDMA_WRITE_WITH_IMM;
	if (pkt->bth->flags & IBGW_BTH_SOLICITED)
		job->work.flags = IB_SEND_SOLICITED;
	add(xp, job, pkt);
	job->buffer = NULL;
}

static u8 take_message(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	struct ibgw_deferred *jobs = xp->deferred;
	u8 syndrome = pkt->flags & IBGW_OP_WRITE ? check_write(xp, pkt) : IBGW_KIND_ACK;
	struct ibgw_job *job = &jobs->open;

	if (syndrome)
		return syndrome;
	if (xp->responder.offset + pkt->payload_len > jobs->largest && pkt->flags & IBGW_OP_SEND)
		return refuse_oversize(jobs);
	if (!job->buffer && !open_job(xp, pkt))
		return IBGW_KIND_RNR;

	memcpy(job->data + job->work.length, ibgw_packet_payload(pkt), pkt->payload_len);
	job->work.length += pkt->payload_len;
	xp->responder.offset += pkt->payload_len;
	if (pkt->flags & IBGW_OP_LAST ||
	    (pkt->flags & IBGW_OP_WRITE && job->work.length == jobs->largest))
		close_job(xp, pkt);
	return IBGW_KIND_ACK;
}

static struct ibgw_job read_job(const struct ibgw_packet *pkt)
{
	const struct ibgw_reth *reth = ibgw_packet_extension(pkt);

	return (struct ibgw_job) { .work = { .opcode = IB_WR_RDMA_READ,
					     .address = be64_to_cpu(reth->address),
					     .key = be32_to_cpu(reth->rkey),
					     .length = be32_to_cpu(reth->length) },
				   .first = true,
				   .last = true };
}

static struct ibgw_job atomic_job(const struct ibgw_packet *pkt)
{
	const struct ibgw_atomic_eth *atomic = ibgw_packet_extension(pkt);
	bool compare = pkt->bth->opcode == (IBGW_RC | IBGW_COMPARE_SWAP);

	return (struct ibgw_job) { .work = { .opcode = compare ? IB_WR_ATOMIC_CMP_AND_SWP :
								 IB_WR_ATOMIC_FETCH_AND_ADD,
					     .address = be64_to_cpu(atomic->address),
					     .key = be32_to_cpu(atomic->rkey),
					     .length = IBGW_ATOMIC_LEN,
					     .swap_add = be64_to_cpu(atomic->swap_add),
					     .compare = be64_to_cpu(atomic->compare) } };
}

/* @pkt has the expected PSN, and fits the sequence. */
u8 ibgw_deferred_take(struct ibgw_transport *xp, const struct ibgw_packet *pkt, u32 *psns)
{
	bool atomic = pkt->flags & IBGW_OP_ATOMIC;
	struct ibgw_job job;

	if (!has_room(xp->deferred))
		return IBGW_KIND_RNR;
	if (pkt->flags & (IBGW_OP_SEND | IBGW_OP_WRITE))
		return take_message(xp, pkt);
	if (pkt->flags & (IBGW_OP_ATOMIC_WRITE | IBGW_OP_FLUSH) ||
	    !(xp->access & (atomic ? IB_ACCESS_REMOTE_ATOMIC : IB_ACCESS_REMOTE_READ)))
		return IBGW_NAK_INVALID;

	job = atomic ? atomic_job(pkt) : read_job(pkt);
	if (job.work.length > IBGW_MAX_MESSAGE ||
	    (atomic && !IS_ALIGNED(job.work.address, IBGW_ATOMIC_LEN)))
		return IBGW_NAK_INVALID;
	*psns = ibgw_packets_for(xp, job.work.length);
	add(xp, &job, pkt);
	return IBGW_KIND_ACK;
}

/* The jobs from the oldest on, running and then waiting. NULL beyond them. */
static struct ibgw_job *job_at(struct ibgw_deferred *jobs, u32 position)
{
	u32 running = jobs->end_running - jobs->first_running;

	if (position < running)
		return ibgw_running_job(jobs, jobs->first_running + position);
	position -= running;
	if (position < jobs->end_waiting - jobs->first_waiting)
		return ibgw_waiting_job(jobs, jobs->first_waiting + position);
	return NULL;
}

static bool will_answer(struct ibgw_transport *xp, u32 psn)
{
	const struct ibgw_job *job;
	u32 i;

	for (i = 0; (job = job_at(xp->deferred, i)); i++)
		if (ibgw_work_reads(&job->work) && !job->cancelled &&
		    ibgw_psn_diff(psn, job->work.first_psn) >= 0 &&
		    ibgw_psn_diff(psn, job->work.first_psn) <
			    ibgw_packets_for(xp, job->work.length - job->answered))
			return true;
	return false;
}

/* A read is made again. Its requester discards all data behind the gap, and will ask for it too. */
static void repeat_read(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	struct ibgw_job *job, again = read_job(pkt);
	u32 i, psn = ibgw_bth_psn(pkt->bth);

	if (again.work.length > IBGW_MAX_MESSAGE || !(xp->access & IB_ACCESS_REMOTE_READ) ||
	    ibgw_packets_for(xp, again.work.length) >
		    ibgw_psn_diff(xp->responder.expected_psn, psn))
		return;
	for (i = 0; (job = job_at(xp->deferred, i)); i++)
		if (job->work.opcode == IB_WR_RDMA_READ &&
		    ibgw_psn_diff(job->work.first_psn, psn) > 0)
			job->cancelled = true;
	add(xp, &again, pkt);
}

static void repeat_atomic(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	struct ibgw_deferred *jobs = xp->deferred;
	struct ibgw_job job = atomic_job(pkt);
	u32 age, slot;

	for (age = 1; age <= min_t(u32, jobs->atomics, IBGW_MAX_RD_ATOMIC); age++) {
		slot = (jobs->atomics - age) % IBGW_MAX_RD_ATOMIC;
		if (jobs->results[slot].psn != ibgw_bth_psn(pkt->bth))
			continue;
		job.work.compare = jobs->results[slot].original;
		job.done = true;
		add(xp, &job, pkt);
		return;
	}
}

/* After a timeout a requester may repeat just its oldest packet, and not the one that waits. */
static bool is_held_up_by(const struct ibgw_packet *pkt, u32 psn)
{
	return ibgw_psn_diff(ibgw_bth_psn(pkt->bth), psn) <= 0;
}

void ibgw_deferred_repeat(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	struct ibgw_deferred *jobs = xp->deferred;
	const struct ibgw_job *oldest = job_at(jobs, 0);

	if (pkt->flags & (IBGW_OP_SEND | IBGW_OP_WRITE))
		jobs->stall_due |= oldest && !ibgw_work_reads(&oldest->work) &&
				   is_held_up_by(pkt, oldest->work.first_psn);
	else if (!has_room(jobs) || will_answer(xp, ibgw_bth_psn(pkt->bth)))
		return;
	else if (pkt->flags & IBGW_OP_READ)
		repeat_read(xp, pkt);
	else if (pkt->flags & IBGW_OP_ATOMIC)
		repeat_atomic(xp, pkt);
}

enum ibgw_drop ibgw_deferred_input(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	struct ibgw_deferred *jobs = xp->deferred;
	bool was_failing = xp->responder.failing;
	enum ibgw_drop drop;

	if (jobs->withholding && !(pkt->flags & IBGW_OP_RESPONSE))
		jobs->stall_due |= is_held_up_by(pkt, ibgw_deferred_has_jobs(jobs) ?
						 job_at(jobs, 0)->work.first_psn :
						 xp->responder.ack_psn);
	drop = ibgw_transport_input(xp, pkt);
	jobs->withholding |= xp->responder.failing && !was_failing;
	return drop;
}

/* A NAK acknowledges all before it, so it has to name the oldest request that is not done. */
bool ibgw_deferred_stop(struct ibgw_transport *xp)
{
	struct ibgw_deferred *jobs = xp->deferred;

	if (ibgw_deferred_has_jobs(jobs))
		ibgw_responder_fail(xp, job_at(jobs, 0)->work.first_psn, IBGW_NAK_OPERATION);
	jobs->stopped = true;
	jobs->withholding = false;
	return xp->responder.failing;
}

void ibgw_deferred_release(struct ibgw_transport *xp)
{
	struct ibgw_deferred *jobs = xp->deferred;
	struct ibgw_job *job;
	u32 i;

	for (i = 0; (job = job_at(jobs, i)); i++)
		if (job->buffer)
			jobs->ops->buffer_put(xp, job);
	if (jobs->open.buffer)
		jobs->ops->buffer_put(xp, &jobs->open);
}
