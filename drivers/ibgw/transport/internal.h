/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_TRANSPORT_INTERNAL_H
#define IBGW_TRANSPORT_INTERNAL_H

#include "deferred.h"

/* transport.c */
struct sk_buff *ibgw_transport_packet(struct ibgw_transport *xp, struct ibgw_packet *pkt,
				      enum ibgw_operation operation, u32 qpn, u32 psn, u32 len);

/* requester.c */
void ibgw_requester_init(struct ibgw_requester *req);
bool ibgw_requester_output(struct ibgw_transport *xp);
bool ibgw_requester_flush(struct ibgw_transport *xp);
void ibgw_requester_complete(struct ibgw_transport *xp, enum ib_wc_status status);
void ibgw_requester_fail(struct ibgw_transport *xp, enum ib_wc_status status);
void ibgw_requester_retry(struct ibgw_transport *xp);

/* timeout.c */
void ibgw_ack_timer_start(struct ibgw_transport *xp);
void ibgw_ack_timer_heard(struct ibgw_transport *xp);
void ibgw_ack_timer_progress(struct ibgw_transport *xp);
bool ibgw_ack_timer_expired(struct ibgw_transport *xp);
bool ibgw_path_congested(const struct ibgw_transport *xp);

/* acknowledge.c */
enum ibgw_drop ibgw_requester_input(struct ibgw_transport *xp, const struct ibgw_packet *pkt);

/* responder.c */
enum ibgw_drop ibgw_responder_input(struct ibgw_transport *xp, const struct ibgw_packet *pkt);
void ibgw_responder_open_write(struct ibgw_transport *xp, const struct ibgw_reth *reth);
bool ibgw_responder_write_fits(const struct ibgw_transport *xp, const struct ibgw_packet *pkt);

/* defer.c and jobs.c */
u8 ibgw_deferred_take(struct ibgw_transport *xp, const struct ibgw_packet *pkt, u32 *psns);
void ibgw_deferred_repeat(struct ibgw_transport *xp, const struct ibgw_packet *pkt);
bool ibgw_deferred_output(struct ibgw_transport *xp);

/* response.c */
struct sk_buff *ibgw_response_packet(struct ibgw_transport *xp, struct ibgw_packet *pkt,
				     enum ibgw_operation operation, u32 psn, u32 len, u32 msn);
bool ibgw_responder_send_ack(struct ibgw_transport *xp, u32 psn, u8 syndrome, u32 msn);
bool ibgw_responder_output(struct ibgw_transport *xp);
void ibgw_responder_acknowledge(struct ibgw_transport *xp, u32 psn, u8 syndrome);
void ibgw_responder_fail(struct ibgw_transport *xp, u32 psn, u8 syndrome);
struct ibgw_response *ibgw_response_add(struct ibgw_transport *xp, u32 length);
void ibgw_response_take_back(struct ibgw_transport *xp);
void ibgw_response_replay(struct ibgw_transport *xp, const struct ibgw_packet *request);

static inline unsigned long ibgw_transport_now(const struct ibgw_transport *xp)
{
	return READ_ONCE(*xp->clock);
}

static inline struct ibgw_job *ibgw_waiting_job(struct ibgw_deferred *jobs, u32 index)
{
	return &jobs->waiting[index % IBGW_WAITING_JOBS];
}

static inline struct ibgw_job *ibgw_running_job(struct ibgw_deferred *jobs, u32 index)
{
	return &jobs->running[index % IBGW_RUNNING_JOBS];
}

static inline enum ibgw_operation ibgw_read_operation(bool first, bool last)
{
	if (last)
		return first ? IBGW_READ_ONLY : IBGW_READ_LAST;
	return first ? IBGW_READ_FIRST : IBGW_READ_MIDDLE;
}

static inline u32 ibgw_packets_for(const struct ibgw_transport *xp, u32 length)
{
	return length ? DIV_ROUND_UP(length, xp->mtu) : 1;
}

/* For an access to memory that has just failed: whether it is to be tried again. */
static inline bool ibgw_memory_pending(struct ibgw_transport *xp)
{
	return xp->ops->memory_pending && xp->ops->memory_pending(xp);
}

static inline bool ibgw_work_reads_nothing(const struct ibgw_work *work)
{
	return work->opcode == IB_WR_ATOMIC_WRITE || work->opcode == IB_WR_FLUSH;
}

/* Whether only its own response completes it, and no later acknowledgment. */
static inline bool ibgw_work_reads(const struct ibgw_work *work)
{
	return work->opcode == IB_WR_RDMA_READ || ibgw_work_reads_nothing(work) ||
	       ibgw_work_is_atomic(work);
}

static inline u32 ibgw_work_end_psn(const struct ibgw_work *work)
{
	return ibgw_psn_add(work->first_psn, work->packets);
}

#endif /* IBGW_TRANSPORT_INTERNAL_H */
