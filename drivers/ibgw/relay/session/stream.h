/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The data of one connection: the device's RC QP on one side, and the transport engine on the
 * other. A NAPI poll owns both, so they need no lock. Other contexts only queue packets, and
 * schedule it.
 */
#ifndef IBGW_RELAY_SESSION_STREAM_H
#define IBGW_RELAY_SESSION_STREAM_H

#include <linux/netdevice.h>
#include <linux/skbuff.h>
#include <rdma/ib_verbs.h>

#include "message.h"
#include "relay/core/channel.h"
#include "relay/core/objects.h"
#include "session.h"
#include "transport/deferred.h"
#include "transport/transport.h"
#include "transport/wqe.h"
#include "wire/drop.h"

#define IBGW_STREAM_SENDS	(IBGW_RUNNING_JOBS + 1)	/* and the one that aborts the host */
/* The host's messages that may be on their way to the peer. */
#define IBGW_STREAM_RECEIVES	16
#define IBGW_RESPONSE_TIME	(2 * HZ)
/* No region has the key, and none could hold the range, which wraps. */
#define IBGW_BAD_KEY		0
#define IBGW_BAD_ADDRESS	U64_MAX

/* In this order. See drain.c. */
enum ibgw_stream_phase {
	IBGW_STREAM_RUNNING,
	IBGW_STREAM_FINISHING_JOBS,
	IBGW_STREAM_DELIVERING,		/* no receive is posted again, but the QP still works */
	IBGW_STREAM_ABORTING_HOST,
	IBGW_STREAM_FLUSHING,		/* the closing work puts the QP in the error state */
	IBGW_STREAM_DELIVERING_REST,
	IBGW_STREAM_ABORTING_PEER,
	IBGW_STREAM_DRAINED,
};

enum ibgw_stream_fault {
	IBGW_FAULT_REMOTE_ACCESS,
	IBGW_FAULT_BAD_REQUEST,
	IBGW_FAULT_TOO_LARGE,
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

struct ibgw_stream_receive {
	struct ibgw_wqe wqe;
	struct ibgw_relay_buffer *buffer;
};

struct ibgw_stream {
	struct ibgw_session *session;
	struct ibgw_relay_port *port;
	struct ibgw_channel channel;
	struct net_device *napi_dev;
	struct napi_struct napi;
	struct sk_buff_head rx_queue;	/* its lock guards it: packets come on any CPU */
	unsigned long faults;		/* any context may set one */
	bool started;
	bool flushed;			/* the closing work writes it */
	struct ibgw_stream_params params;
	u32 ib_mtu;			/* in bytes */

	/* The rest belongs to the poll, from its start until ibgw_stream_finish(). */
	u32 ib_sent;			/* PSNs so far, of what was posted to the device, */
	u32 ib_acked;			/* of what the host is known to have accepted, */
	u32 ib_received;		/* and of its messages */
	struct ibgw_transport xp;
	unsigned int posted;
	bool recv_failed;			/* a receive has failed, so no later one may pass */
	u32 recv_discards;			/* messages that the device took nonetheless */
	u32 delivered;			/* running indexes into the next */
	u32 received;
	struct ibgw_stream_receive receives[IBGW_STREAM_RECEIVES];
	/* For data from the peer and for answers, so that each gets on when the pool is empty. */
	struct ibgw_relay_buffer *reserved[2];
	bool reserved_in_use[2];
	unsigned int borrowed;
	struct ibgw_deferred jobs;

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
enum ibgw_drop ibgw_stream_input(struct ibgw_relay_port *port, const struct ibgw_relay_addrs *addrs,
				 struct sk_buff *skb, u32 qpn);
int ibgw_stream_create(struct ibgw_session *session);
u32 ibgw_stream_qpn(struct ibgw_session *session);
int ibgw_stream_modify_qp(struct ibgw_stream *stream, enum ib_qp_state state);
int ibgw_stream_connect(struct ibgw_session *session, const struct ibgw_stream_params *params);
void ibgw_stream_start(struct ibgw_session *session);
enum ibgw_outcome ibgw_stream_finish(struct ibgw_session *session);

/* In the session's work items. */
static inline struct ibgw_stream *ibgw_stream_of(struct ibgw_session *session)
{
	return rcu_dereference_protected(session->stream, true);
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

#endif /* IBGW_RELAY_SESSION_STREAM_H */
