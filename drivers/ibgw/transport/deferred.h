/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A responder for RC whose owner cannot reach the memory at once. Requests become jobs of at most
 * one buffer each, which the owner carries out in order and completes later. A request's last
 * packet is acknowledged only after that. The engine's operations on the receive queue and on
 * remote memory are not used.
 *
 * A NAK ends the far QP, which may still be owed the owner's own messages. So it is deferred, and
 * the request is answered with RNR, until the owner calls ibgw_deferred_stop().
 */
#ifndef IBGW_TRANSPORT_DEFERRED_H
#define IBGW_TRANSPORT_DEFERRED_H

#include <rdma/ib_verbs.h>

#include "transport.h"
#include "wire/drop.h"
#include "wire/packet.h"
#include "wqe.h"

#define IBGW_WAITING_JOBS	128
#define IBGW_RUNNING_JOBS	32

struct ibgw_job {
	struct ibgw_wqe wqe;	/* first_psn is that of its first answer: an ACK, or data */
	void *buffer;		/* this and the next two are the owner's */
	void *context;
	u32 size;
	u32 msn;
	u32 answered;		/* bytes of a read */
	bool first;		/* piece of a read */
	bool last;
	bool done;
	bool cancelled;
};

struct ibgw_deferred_ops {
	/* Gives @job room for @size bytes. After a refusal, the owner tries again in time. */
	bool (*buffer_get)(struct ibgw_transport *xp, struct ibgw_job *job, u32 size);
	/* The message is complete, and may need less room than it was given. */
	void (*buffer_trim)(struct ibgw_transport *xp, struct ibgw_job *job);
	void (*buffer_put)(struct ibgw_transport *xp, struct ibgw_job *job);
	/* The memory for one packet's payload, at a multiple of the MTU. */
	void *(*buffer_at)(const struct ibgw_job *job, u32 offset);
	/* For the first job that waits. The owner may also fail it, by its status. */
	bool (*may_start)(struct ibgw_transport *xp, struct ibgw_job *job);
	/* After success, ibgw_jobs_complete() follows. */
	enum ib_wc_status (*start)(struct ibgw_transport *xp, struct ibgw_job *job);
};

/* Zeroed memory, of which the owner sets the first four. */
struct ibgw_deferred {
	const struct ibgw_deferred_ops *ops;
	u32 largest;		/* a job's size: a power of two, and at least an MTU */
	/* A request that finds no room gets no RNR NAK, since the owner will offer it again. */
	bool owner_retries;
	/* While a message waits, the packet before its last is acknowledged again and again. */
	bool repeats_ack;
	bool saw_oversize;
	bool saw_atomic;	/* which the QP does not allow */

	struct ibgw_job open;	/* being filled, if it has a buffer */
	bool stopped;
	bool start_failed;	/* so no later job may start */
	bool nak_deferred;	/* the responder has a NAK that is not sent yet */
	bool stall_due;		/* the requester has resent an unfinished job's packet */
	u32 answered_msn;
	unsigned long silent_since;	/* while there are jobs */
	/* Rings, by running indexes. */
	u32 first_waiting, end_waiting;
	u32 first_running, end_running;
	u32 atomics;
	struct ibgw_job waiting[IBGW_WAITING_JOBS];
	struct ibgw_job running[IBGW_RUNNING_JOBS];
	struct {
		u64 original;
		u32 psn;
	} results[IBGW_MAX_RD_ATOMIC];
};

u8 ibgw_deferred_execute(struct ibgw_transport *xp, const struct ibgw_packet *pkt, u32 *psns);
void ibgw_deferred_duplicate(struct ibgw_transport *xp, const struct ibgw_packet *pkt);
enum ibgw_drop ibgw_deferred_input(struct ibgw_transport *xp, const struct ibgw_packet *pkt);
bool ibgw_deferred_stop(struct ibgw_transport *xp);
void ibgw_deferred_release(struct ibgw_transport *xp);

static inline struct ibgw_job *ibgw_deferred_waiting_job(struct ibgw_deferred *jobs, u32 index)
{
	return &jobs->waiting[index % IBGW_WAITING_JOBS];
}

static inline struct ibgw_job *ibgw_deferred_running_job(struct ibgw_deferred *jobs, u32 index)
{
	return &jobs->running[index % IBGW_RUNNING_JOBS];
}

/* The jobs from the oldest on, running and then waiting. NULL beyond them. */
static inline struct ibgw_job *ibgw_deferred_job_at(struct ibgw_deferred *jobs, u32 position)
{
	u32 running = jobs->end_running - jobs->first_running;

	if (position < running)
		return ibgw_deferred_running_job(jobs, jobs->first_running + position);
	position -= running;
	if (position < jobs->end_waiting - jobs->first_waiting)
		return ibgw_deferred_waiting_job(jobs, jobs->first_waiting + position);
	return NULL;
}

static inline bool ibgw_deferred_has_jobs(const struct ibgw_deferred *jobs)
{
	return !jobs->stopped && (jobs->first_waiting != jobs->end_waiting ||
				  jobs->first_running != jobs->end_running);
}

/* Whether the responder's own answer has to wait. */
static inline bool ibgw_deferred_busy(const struct ibgw_deferred *jobs)
{
	return jobs && (jobs->nak_deferred || ibgw_deferred_has_jobs(jobs));
}

#endif /* IBGW_TRANSPORT_DEFERRED_H */
