/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A responder for RC whose memory is not at hand. Requests become jobs of at most one buffer each,
 * which the owner carries out in order and completes later. A request's last packet is acknowledged
 * only after that. The engine's receive_ and remote_ operations are not used.
 *
 * A NAK ends the far QP, which may still be owed the owner's own messages. So it is withheld, and
 * the request is answered with RNR, until the owner calls ibgw_deferred_stop().
 */
#ifndef IBGW_TRANSPORT_DEFERRED_H
#define IBGW_TRANSPORT_DEFERRED_H

#include "transport.h"

#define IBGW_WAITING_JOBS	256
#define IBGW_RUNNING_JOBS	32

struct ibgw_job {
	struct ibgw_work work;	/* first_psn is that of its first answer: an ACK, or data */
	void *data;		/* the owner sets these two */
	void *buffer;
	u32 msn;
	u32 answered;		/* bytes of a read */
	bool first;		/* piece of a read */
	bool last;
	bool done;
	bool cancelled;
};

struct ibgw_deferred_ops {
	/* Gives @job room for @size bytes. With no job running, a read must not be refused. */
	bool (*buffer_get)(struct ibgw_transport *xp, struct ibgw_job *job, u32 size);
	void (*buffer_put)(struct ibgw_transport *xp, struct ibgw_job *job);
	/* After success, ibgw_deferred_complete() follows. */
	enum ib_wc_status (*start)(struct ibgw_transport *xp, struct ibgw_job *job);
};

/* Zeroed memory, of which the owner sets the first two. */
struct ibgw_deferred {
	const struct ibgw_deferred_ops *ops;
	u32 largest;		/* job: a power of two, and at least an MTU */
	bool met_oversize;

	struct ibgw_job open;	/* being filled, if it has a buffer */
	bool stopped;
	bool withholding;	/* the NAK in the responder */
	bool stall_due;		/* the requester repeats what the oldest job still waits with */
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

/* In place of ibgw_transport_input(). */
enum ibgw_drop ibgw_deferred_input(struct ibgw_transport *xp, const struct ibgw_packet *pkt);
/* Of the oldest job that was started. */
struct ibgw_job *ibgw_deferred_complete(struct ibgw_transport *xp, enum ib_wc_status status);
/* Takes no more requests. Returns true if one was unanswered, whose NAK is then sent. */
bool ibgw_deferred_stop(struct ibgw_transport *xp);
/* Gives all buffers back. Nothing uses them any more. */
void ibgw_deferred_release(struct ibgw_transport *xp);

static inline bool ibgw_deferred_has_jobs(const struct ibgw_deferred *jobs)
{
	return !jobs->stopped && (jobs->first_waiting != jobs->end_waiting ||
				  jobs->first_running != jobs->end_running);
}

/* Whether the responder's own answer has to wait. */
static inline bool ibgw_deferred_busy(const struct ibgw_deferred *jobs)
{
	return jobs && (jobs->withholding || ibgw_deferred_has_jobs(jobs));
}

#endif /* IBGW_TRANSPORT_DEFERRED_H */
