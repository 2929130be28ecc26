// SPDX-License-Identifier: GPL-2.0-or-later
/* A deferring responder's sending side: starting jobs, and answering for those that are done. */
#include "internal.h"

/* 41 ms. It only keeps a requester from running out of retries while a job waits. */
#define STALL_TIMER 24

/* What is left of a read after @len bytes. */
static void skip(const struct ibgw_transport *xp, struct ibgw_job *job, u32 len)
{
	job->work.first_psn = ibgw_psn_add(job->work.first_psn, len / xp->mtu);
	job->work.address += len;
	job->work.length -= len;
	job->first = false;
}

static bool start_next(struct ibgw_transport *xp)
{
	struct ibgw_deferred *jobs = xp->deferred;
	struct ibgw_job *next = ibgw_waiting_job(jobs, jobs->first_waiting);
	struct ibgw_job *job = ibgw_running_job(jobs, jobs->end_running);

	if (jobs->first_waiting == jobs->end_waiting ||
	    jobs->end_running - jobs->first_running == IBGW_RUNNING_JOBS)
		return false;
	if (next->cancelled) {
		jobs->first_waiting++;
		return true;
	}
	*job = *next;
	job->work.length = min(next->work.length, jobs->largest);
	if (!job->buffer && !job->done && !jobs->ops->buffer_get(xp, job, job->work.length))
		return false;
	job->last = job->work.length == next->work.length;
	if (job->last)
		jobs->first_waiting++;
	else
		skip(xp, next, job->work.length);

	jobs->end_running++;
	if (!job->done)
		job->work.status = jobs->ops->start(xp, job);
	job->done |= !!job->work.status;
	return true;
}

struct ibgw_job *ibgw_deferred_complete(struct ibgw_transport *xp, enum ib_wc_status status)
{
	struct ibgw_deferred *jobs = xp->deferred;
	struct ibgw_job *job;
	u32 index;

	for (index = jobs->first_running; index != jobs->end_running; index++) {
		job = ibgw_running_job(jobs, index);
		if (job->done)
			continue;
		job->done = true;
		job->work.status = status;
		return job;
	}
	return NULL;
}

/* The NAK takes the place of an ACK that was due, which may be for what has not been done. */
static void fail(struct ibgw_transport *xp, const struct ibgw_job *job)
{
	u8 syndrome = IBGW_NAK_OPERATION;

	if (job->work.status == IB_WC_REM_ACCESS_ERR)
		syndrome = IBGW_NAK_ACCESS;
	else if (job->work.status == IB_WC_REM_INV_REQ_ERR)
		syndrome = IBGW_NAK_INVALID;
	ibgw_responder_fail(xp, job->work.first_psn, syndrome);
	xp->deferred->stopped = true;
	xp->deferred->withholding = true;
}

static bool answer_read(struct ibgw_transport *xp, struct ibgw_job *job)
{
	u32 len = min(xp->mtu, job->work.length - job->answered);
	bool last = job->last && job->answered + len == job->work.length;
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_response_packet(xp, &pkt, ibgw_read_operation(job->first, last),
						   job->work.first_psn, len, job->msn);

	if (!skb)
		return false;
	memcpy(ibgw_packet_payload(&pkt), job->data + job->answered, len);
	job->answered += len;
	job->work.first_psn = ibgw_psn_add(job->work.first_psn, 1);
	job->first = false;
	xp->ops->transmit(xp, skb, &pkt, NULL);
	return true;
}

/* Without a buffer it is a repeat, whose result is in its `compare`. */
static bool answer_atomic(struct ibgw_transport *xp, struct ibgw_job *job)
{
	u64 original = job->buffer ? *(u64 *)job->data : job->work.compare;
	struct ibgw_deferred *jobs = xp->deferred;
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_response_packet(xp, &pkt, IBGW_ATOMIC_ACK, job->work.first_psn,
						   0, job->msn);

	if (!skb)
		return false;
	if (job->buffer) {
		jobs->results[jobs->atomics % IBGW_MAX_RD_ATOMIC].psn = job->work.first_psn;
		jobs->results[jobs->atomics++ % IBGW_MAX_RD_ATOMIC].original = original;
	}
	((struct ibgw_atomic_ack *)ibgw_packet_extension(&pkt))->original = cpu_to_be64(original);
	xp->ops->transmit(xp, skb, &pkt, NULL);
	return true;
}

/* The next job's answer will do for this one too, if that is ready and certain. */
static bool answer_message(struct ibgw_transport *xp, const struct ibgw_job *job)
{
	struct ibgw_deferred *jobs = xp->deferred;
	const struct ibgw_job *next = ibgw_running_job(jobs, jobs->first_running + 1);
	struct ibgw_responder *resp = &xp->responder;

	if (jobs->first_running + 1 != jobs->end_running && next->done && !next->work.status &&
	    !ibgw_work_reads(&next->work))
		return true;
	if (resp->ack_syndrome == IBGW_ACK_UNCOUNTED &&
	    ibgw_psn_diff(resp->ack_psn, job->work.first_psn) <= 0)
		resp->ack_due = false;
	return ibgw_responder_send_ack(xp, job->work.first_psn, IBGW_ACK_UNCOUNTED, job->msn);
}

static bool answer(struct ibgw_transport *xp, struct ibgw_job *job)
{
	struct ibgw_deferred *jobs = xp->deferred;
	bool sent = true;

	if (job->work.status) {
		fail(xp, job);
		return true;
	}
	if (ibgw_work_is_atomic(&job->work))
		sent = answer_atomic(xp, job);
	else if (job->work.opcode != IB_WR_RDMA_READ)
		sent = answer_message(xp, job);
	else if (!job->cancelled)
		sent = answer_read(xp, job);
	if (!sent || (job->work.opcode == IB_WR_RDMA_READ && !job->cancelled &&
		      job->answered < job->work.length))
		return sent;
	if (job->buffer)
		jobs->ops->buffer_put(xp, job);
	jobs->first_running++;
	return true;
}

static bool stall(struct ibgw_transport *xp, u32 psn, u32 msn)
{
	bool due = xp->deferred->stall_due;

	xp->deferred->stall_due = false;
	return due && ibgw_responder_send_ack(xp, psn, IBGW_KIND_RNR | STALL_TIMER, msn);
}

/* While it is busy. */
bool ibgw_deferred_output(struct ibgw_transport *xp)
{
	struct ibgw_deferred *jobs = xp->deferred;
	struct ibgw_job *oldest = ibgw_running_job(jobs, jobs->first_running);

	if (!ibgw_deferred_has_jobs(jobs))
		return stall(xp, xp->responder.ack_psn, xp->responder.msn);
	if (start_next(xp))
		return true;
	if (jobs->first_running != jobs->end_running && !oldest->done)
		return stall(xp, oldest->work.first_psn, oldest->msn);
	jobs->stall_due = false;
	return jobs->first_running != jobs->end_running && answer(xp, oldest);
}
