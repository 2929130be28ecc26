/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The data of one connection: the device's RC QP on one side, and the transport engine on the
 * other. A NAPI poll owns both, so they need no lock. Other contexts only queue packets, and
 * schedule it.
 */
#ifndef IBGW_RELAY_STREAM_STREAM_H
#define IBGW_RELAY_STREAM_STREAM_H

#include <linux/netdevice.h>
#include <linux/skbuff.h>
#include <rdma/ib_verbs.h>

#include "relay/core/queues.h"
#include "relay/core/objects.h"
#include "relay/core/srq.h"
#include "relay/session/session.h"
#include "relay/staging/staging.h"
#include "transport/deferred.h"
#include "transport/pace.h"
#include "transport/transport.h"
#include "transport/wqe.h"
#include "wire/drop.h"

/* The jobs, the staging's registrations, and the one that aborts the host. */
#define IBGW_STREAM_SENDS	63
#define IBGW_RNR_TIMER		12	/* 0.64 ms */
#define IBGW_RESPONSE_TIME	(2 * HZ)
/* No region has the key, and none could hold the range, which wraps. */
#define IBGW_BAD_KEY		0
#define IBGW_BAD_ADDRESS	U64_MAX

/* In this order. See drain.c. */
enum ibgw_stream_phase {
	IBGW_STREAM_RUNNING,
	IBGW_STREAM_FINISHING_JOBS,
	IBGW_STREAM_DELIVERING,		/* the messages so far, while the QP still works */
	IBGW_STREAM_ABORTING_HOST,
	IBGW_STREAM_FLUSHING,		/* the closing work puts the QP in the error state */
	IBGW_STREAM_DELIVERING_REST,
	IBGW_STREAM_ABORTING_PEER,
	IBGW_STREAM_DRAINED,
};

/* What the host has done. */
enum ibgw_stream_fault {
	IBGW_FAULT_REMOTE_ACCESS,
	IBGW_FAULT_BAD_REQUEST,
	IBGW_FAULT_TOO_LARGE,
	IBGW_FAULT_MALFORMED,
};

/* What a helper has found in the peer's requests. */
enum ibgw_peer_fault {
	IBGW_PEER_FAULT_TOO_LARGE,
	IBGW_PEER_FAULT_MALFORMED,
};

/* What the two CM exchanges have negotiated. */
struct ibgw_stream_params {
	u32 ib_psn;		/* that the device's QP expects */
	u8 ib_reads;		/* that it may have under way */
	u8 ib_resources;
	u32 peer_qpn;
	u32 receive_psn;	/* from here on, of the RoCE side */
	u32 send_psn;
	u8 mtu;
	u8 timeout;
	u8 retries;
};

/* See backlog.c. The poll owns all but the first two fields. */
struct ibgw_backlog {
	struct sk_buff_head arrived;	/* its lock guards it: packets come on any CPU */
	atomic_t bytes;			/* that count as depth */
	struct sk_buff_head held;
	bool sends_rnr;			/* and holds no request */
	unsigned long rnr_since;
	u32 finished_jobs;		/* by then */
	unsigned long host_moved_at;	/* when the host began its present job */
	unsigned long job_time;		/* the longest that it has lately taken for one */
};

/* See throttle.c. */
struct ibgw_throttle {
	u32 detached;			/* chunks */
	struct list_head parked;	/* oldest first */
	bool slowed;			/* the QP is to have the longest RNR timer */
	bool overrun;
	struct work_struct set_timer;
	unsigned long next_release;
	unsigned long starving_since;	/* with no delivery, and no receive for the others */
	u32 delivered;			/* at the last review */
};

/* Of the jobs that carry data to the host, or of those that fetch it. */
struct ibgw_job_buffers {
	struct ibgw_pool_claim claim;
	u32 bytes;
	bool waiting;
};

struct ibgw_stream {
	struct ibgw_session *session;
	struct ibgw_relay_port *port;
	struct ibgw_relay_srq *srq;
	struct ibgw_staging *staging;	/* if the connection has a helper */
	struct ibgw_queues queues;
	struct net_device *napi_dev;
	struct napi_struct napi;
	struct wait_queue_entry backpressure;
	struct ibgw_backlog backlog;
	unsigned long faults;		/* any context may set one, like the next three */
	u32 cq_due;
	bool keepalive_due;
	struct work_struct establish;	/* tells ib_cm that the host has sent data */
	struct completion last_wqe;	/* the QP takes no more receives */
	bool connected;			/* so it could take receives */
	bool started;
	bool flushed;			/* the closing work writes it */
	struct ibgw_stream_params params;
	u32 ib_mtu;			/* in bytes */

	/* The rest belongs to the poll, from its start until ibgw_stream_finish(). */
	const struct ibgw_qos_profile *profile;	/* this and the next, for one run of it */
	u32 batch_limit;
	struct ibgw_transport xp;
	struct ibgw_pace pace;
	u32 ib_sent;			/* PSNs so far, of what was posted to the device, */
	u32 ib_acked;			/* and of what the host is known to have accepted */

	/* From the peer to the host. */
	struct ibgw_job_buffers writes, reads;
	u32 staged;			/* the first waiting job that the helper has not passed */
	unsigned long peer_faults;
	bool protocol_unknown;		/* a helper could serve it, and no SEND has come yet */
	u8 missing_helper;

	/* From the host to the peer. */
	struct list_head messages;	/* all that are undelivered */
	struct list_head unqueued;	/* those of them that are not yet among the next */
	struct list_head transfers;	/* for which the next has no room yet */
	struct ibgw_transfer *wqes[IBGW_MAX_WINDOW];
	u32 wqes_end;			/* a running index */
	u32 received, queued, delivered;	/* messages so far */
	struct ibgw_transfer keepalive;
	bool keepalive_posted;
	struct ibgw_throttle throttle;
	bool recv_failed;		/* a receive has failed, so no later one may pass */
	u32 recv_discards;		/* messages that the device took nonetheless */
	bool receives_ended;		/* the last has been polled */

	u32 owed;			/* messages that were queued when delivering began */
	u8 phase;
	unsigned long phase_start;
	unsigned long refusal_start;	/* or the last delivery since */
	bool failed;			/* a side has, perhaps after the session began to end */
	bool host_failed;		/* its QP has refused a request */
	bool peer_timed_out;		/* so its QP may still work */
	bool aborting_host;
	bool aborting_peer;
	u32 aborts;			/* from the first on, the engine's only WQE is this: */
	struct ibgw_wqe abort;
};

void ibgw_stream_kick(struct ibgw_stream *stream);
void ibgw_stream_fail(struct ibgw_stream *stream);
bool ibgw_stream_cut_rate(struct ibgw_stream *stream);
int ibgw_stream_create(struct ibgw_session *session);
u32 ibgw_stream_qpn(struct ibgw_session *session);
int ibgw_stream_modify_qp(struct ibgw_stream *stream, enum ib_qp_state state, u32 rq_psn);
int ibgw_stream_connect(struct ibgw_session *session);
void ibgw_stream_start(struct ibgw_session *session);
enum ibgw_outcome ibgw_stream_finish(struct ibgw_session *session);

/* In the session's work items. */
static inline struct ibgw_stream *ibgw_stream_of(struct ibgw_session *session)
{
	return rcu_dereference_protected(session->stream, true);
}

static inline struct ibgw_stream *ibgw_stream_of_transport(struct ibgw_transport *xp)
{
	return container_of(xp, struct ibgw_stream, xp);
}

/* In the poll. The rate is zero while congestion control is off. */
static inline const struct ibgw_dcqcn_params *ibgw_stream_dcqcn(const struct ibgw_stream *stream)
{
	return &stream->profile->queueing.congestion.params;
}

static inline u32 ibgw_stream_ib_psns(const struct ibgw_stream *stream, u32 length)
{
	return length > stream->ib_mtu ? DIV_ROUND_UP(length, stream->ib_mtu) : 1;
}

/* The messages that the device has acknowledged, and the peer has not. */
static inline u32 ibgw_stream_undelivered(const struct ibgw_stream *stream)
{
	return READ_ONCE(stream->received) - READ_ONCE(stream->delivered);
}

static inline bool ibgw_stream_host_disconnected(const struct ibgw_stream *stream)
{
	return ibgw_side_received(&stream->session->ib, IBGW_MSG_DREQ);
}

/* A QP that refuses a request enters the error state. */
static inline bool ibgw_wc_is_refusal(const struct ib_wc *wc)
{
	return wc->status == IB_WC_REM_ACCESS_ERR || wc->status == IB_WC_REM_INV_REQ_ERR ||
	       wc->status == IB_WC_REM_OP_ERR;
}

#endif /* IBGW_RELAY_STREAM_STREAM_H */
