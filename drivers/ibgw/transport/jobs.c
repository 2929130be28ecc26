// SPDX-License-Identifier: GPL-2.0-or-later
/* A deferring responder's sending side: starting jobs, and answering for those that are done. */
#include "jobs.h"
#include "response.h"
#include "wire/headers.h"
#include "wire/opcode.h"
#include "wire/packet.h"
#include "wqe.h"

/* 41 ms. It only keeps a requester from running out of retries while a job waits. */
#define STALL_TIMER	24
/* A tenth of the ACK timeout that a client takes from the relay's REP. */
#define ACK_REPEAT_TIME	(HZ / 10)

/* What is left of a read after @len bytes. */
static void ibgw_job_skip(const struct ibgw_transport *xp, struct ibgw_job *job, u32 len)
{
	job->wqe.first_psn = ibgw_psn_add(job->wqe.first_psn, len / xp->mtu);
	job->wqe.address += len;
	job->wqe.length -= len;
	job->first = false;
}

/**
 * ibgw_jobs_start_next() - start the first job that waits
 * @xp: an engine with a deferring responder
 *
 * This sends nothing, so the owner may call it while it cannot transmit.
 *
 * Context: Serialised by the owner, with bottom halves off.
 * Return: false if there is none, or it has to wait longer.
 */
bool ibgw_jobs_start_next(struct ibgw_transport *xp)
{
	struct ibgw_deferred *jobs = xp->deferred;
	struct ibgw_job *next = ibgw_deferred_waiting_job(jobs, jobs->first_waiting);
	struct ibgw_job *job = ibgw_deferred_running_job(jobs, jobs->end_running);

	if (jobs->first_waiting == jobs->end_waiting || jobs->stopped || jobs->start_failed ||
	    jobs->end_running - jobs->first_running == IBGW_RUNNING_JOBS ||
	    !jobs->ops->may_start(xp, next))
		return false;
	if (next->cancelled) {
		jobs->first_waiting++;
		return true;
	}
	*job = *next;
	job->wqe.length = min(next->wqe.length, jobs->largest);
	if (!job->buffer && !job->done && !jobs->ops->buffer_get(xp, job, job->wqe.length))
		return false;
	job->last = job->wqe.length == next->wqe.length;
	if (job->last)
		jobs->first_waiting++;
	else
		ibgw_job_skip(xp, next, job->wqe.length);

	jobs->end_running++;
	if (!job->done && !job->wqe.status)
		job->wqe.status = jobs->ops->start(xp, job);
	jobs->start_failed = job->wqe.status;
	job->done |= jobs->start_failed;
	return true;
}

/**
 * ibgw_jobs_complete() - record the result of the oldest job that is still running
 * @xp: an engine with a deferring responder
 * @status: an error becomes a deferred NAK
 *
 * Context: Serialised by the owner, with bottom halves off.
 * Return: the job, or NULL if none was running.
 */
struct ibgw_job *ibgw_jobs_complete(struct ibgw_transport *xp, enum ib_wc_status status)
{
	struct ibgw_deferred *jobs = xp->deferred;
	struct ibgw_job *job;
	u32 index;

	for (index = jobs->first_running; index != jobs->end_running; index++) {
		job = ibgw_deferred_running_job(jobs, index);
		if (job->done)
			continue;
		job->done = true;
		job->wqe.status = status;
		return job;
	}
	return NULL;
}

/* The NAK takes the place of an ACK that was due, which may be for what has not been done. */
static void ibgw_job_fail(struct ibgw_transport *xp, const struct ibgw_job *job)
{
	u8 syndrome = IBGW_NAK_OPERATION;

	if (job->wqe.status == IB_WC_REM_ACCESS_ERR)
		syndrome = IBGW_NAK_ACCESS;
	else if (job->wqe.status == IB_WC_REM_INV_REQ_ERR)
		syndrome = IBGW_NAK_INVALID;
	ibgw_responder_fail(xp, job->wqe.first_psn, syndrome);
	xp->deferred->stopped = true;
	xp->deferred->nak_deferred = true;
}

static bool ibgw_job_respond_read(struct ibgw_transport *xp, struct ibgw_job *job)
{
	u32 len = min(xp->mtu, job->wqe.length - job->answered);
	bool last = job->last && job->answered + len == job->wqe.length;
	struct ibgw_packet pkt;
	struct sk_buff *skb =
		ibgw_response_alloc_packet(xp, &pkt, ibgw_response_read_operation(job->first, last),
					   job->wqe.first_psn, len, job->msn);

	if (!skb)
		return false;
	memcpy(ibgw_packet_payload(&pkt), xp->deferred->ops->buffer_at(job, job->answered), len);
	job->answered += len;
	job->wqe.first_psn = ibgw_psn_add(job->wqe.first_psn, 1);
	job->first = false;
	xp->ops->transmit(xp, skb, &pkt, NULL);
	return true;
}

/* Without a buffer it is a repeat, whose result is in its `compare`. */
static bool ibgw_job_respond_atomic(struct ibgw_transport *xp, struct ibgw_job *job)
{
	struct ibgw_deferred *jobs = xp->deferred;
	u64 original = job->buffer ? *(u64 *)jobs->ops->buffer_at(job, 0) : job->wqe.compare;
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_response_alloc_packet(xp, &pkt, IBGW_ATOMIC_ACK,
							 job->wqe.first_psn, 0, job->msn);

	if (!skb)
		return false;
	if (job->buffer) {
		jobs->results[jobs->atomics % IBGW_MAX_RD_ATOMIC].psn = job->wqe.first_psn;
		jobs->results[jobs->atomics++ % IBGW_MAX_RD_ATOMIC].original = original;
	}
	((struct ibgw_atomic_ack *)ibgw_packet_extension(&pkt))->original = cpu_to_be64(original);
	xp->ops->transmit(xp, skb, &pkt, NULL);
	return true;
}

/* The next job's answer will do for this one too, if that is ready and certain. */
static bool ibgw_job_acknowledge(struct ibgw_transport *xp, const struct ibgw_job *job)
{
	struct ibgw_deferred *jobs = xp->deferred;
	const struct ibgw_job *next = ibgw_deferred_running_job(jobs, jobs->first_running + 1);
	struct ibgw_responder *resp = &xp->responder;

	if (jobs->first_running + 1 != jobs->end_running && next->done && !next->wqe.status &&
	    !ibgw_wqe_needs_response(&next->wqe))
		return true;
	if (resp->ack_syndrome == IBGW_ACK_UNCOUNTED &&
	    ibgw_psn_diff(resp->ack_psn, job->wqe.first_psn) <= 0)
		resp->ack_due = false;
	return ibgw_responder_send_ack(xp, job->wqe.first_psn, IBGW_ACK_UNCOUNTED, job->msn);
}

static bool ibgw_job_respond(struct ibgw_transport *xp, struct ibgw_job *job)
{
	struct ibgw_deferred *jobs = xp->deferred;
	bool sent = true;

	if (job->wqe.status) {
		ibgw_job_fail(xp, job);
		return true;
	}
	if (ibgw_wqe_is_atomic(&job->wqe))
		sent = ibgw_job_respond_atomic(xp, job);
	else if (job->wqe.opcode != IB_WR_RDMA_READ)
		sent = ibgw_job_acknowledge(xp, job);
	else if (!job->cancelled)
		sent = ibgw_job_respond_read(xp, job);
	if (!sent || (job->wqe.opcode == IB_WR_RDMA_READ && !job->cancelled &&
		      job->answered < job->wqe.length))
		return sent;
	if (job->buffer)
		jobs->ops->buffer_put(xp, job);
	jobs->answered_msn = job->msn;
	jobs->silent_since = ibgw_transport_now(xp);
	jobs->first_running++;
	return true;
}

static bool ibgw_jobs_send_stall_rnr(struct ibgw_transport *xp, u32 psn, u32 msn)
{
	bool due = xp->deferred->stall_due;

	xp->deferred->stall_due = false;
	return due && ibgw_responder_send_ack(xp, psn, IBGW_KIND_RNR | STALL_TIMER, msn);
}

/* rxe restarts its timer for any ACK, and a NIC ignores a duplicate. */
static bool ibgw_jobs_repeat_ack(struct ibgw_transport *xp, const struct ibgw_job *oldest)
{
	struct ibgw_deferred *jobs = xp->deferred;
	unsigned long now = ibgw_transport_now(xp);
	bool due;

	if (!jobs->repeats_ack)
		return false;
	due = time_after_eq(now, jobs->silent_since + ACK_REPEAT_TIME);
	if (due)
		jobs->silent_since = now;
	ibgw_transport_wake_at(xp, jobs->silent_since + ACK_REPEAT_TIME);
	return due && ibgw_responder_send_ack(xp, ibgw_psn_add(oldest->wqe.first_psn, -1),
					      IBGW_ACK_UNCOUNTED, jobs->answered_msn);
}

/* Only while ibgw_deferred_busy(). */
bool ibgw_jobs_output(struct ibgw_transport *xp)
{
	struct ibgw_deferred *jobs = xp->deferred;
	struct ibgw_job *oldest;

	if (!ibgw_deferred_has_jobs(jobs))
		return ibgw_jobs_send_stall_rnr(xp, xp->responder.ack_psn, xp->responder.msn);
	if (ibgw_jobs_start_next(xp))
		return true;
	oldest = ibgw_deferred_job_at(jobs, 0);
	if (jobs->first_running == jobs->end_running || !oldest->done)
		return ibgw_jobs_send_stall_rnr(xp, oldest->wqe.first_psn, oldest->msn) ||
		       ibgw_jobs_repeat_ack(xp, oldest);
	jobs->stall_due = false;
	return ibgw_job_respond(xp, oldest);
}
