/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The transport engine: RC, UC and UD, from the BTH up. It knows nothing of verbs objects, links
 * or network headers, and reaches memory only through its owner, one packet's worth at a time.
 * An owner that has to wait for memory defers requests: see deferred.h.
 *
 * The owner serialises all calls for one engine, with bottom halves off. One that cannot deliver a
 * completion sets the error state from within send_done() or recv_done().
 */
#ifndef IBGW_TRANSPORT_TRANSPORT_H
#define IBGW_TRANSPORT_TRANSPORT_H

#include <linux/timer.h>
#include <rdma/ib_verbs.h>

#include "link/lib/stats.h"
#include "window.h"
#include "wire/drop.h"
#include "wire/headers.h"
#include "wire/opcode.h"
#include "wire/packet.h"
#include "wqe.h"

#define IBGW_MAX_RD_ATOMIC	128
#define IBGW_MAX_MESSAGE	BIT(30)		/* keeps a message within half the PSN space */
#define IBGW_RNR_RETRY_FOREVER	7
#define IBGW_ATOMIC_LEN		sizeof(u64)

struct ibgw_deferred;
struct ibgw_transport;

struct ibgw_transport_ops {
	/* Any context: ibgw_transport_output() has something to do. */
	void (*wake)(struct ibgw_transport *xp);
	/* Takes a packet that lacks only network headers and ICRC. @wqe is NULL for a response. */
	void (*transmit)(struct ibgw_transport *xp, struct sk_buff *skb, struct ibgw_packet *pkt,
			 const struct ibgw_wqe *wqe);
	/* Optional: whether the latest request that was transmitted still waits to leave. */
	bool (*request_queued)(struct ibgw_transport *xp);
	void (*event)(struct ibgw_transport *xp, enum ib_event_type event);

	/* The send queue, by a running index. NULL if nothing is posted there yet. */
	struct ibgw_wqe *(*get_send_wqe)(struct ibgw_transport *xp, u32 index);
	enum ib_wc_status (*send_read)(struct ibgw_transport *xp, const struct ibgw_wqe *wqe,
				       u32 offset, void *data, u32 len);
	enum ib_wc_status (*send_write)(struct ibgw_transport *xp, const struct ibgw_wqe *wqe,
					u32 offset, const void *data, u32 len);
	enum ib_wc_status (*send_local)(struct ibgw_transport *xp, const struct ibgw_wqe *wqe);
	void (*send_done)(struct ibgw_transport *xp, struct ibgw_wqe *wqe,
			  enum ib_wc_status status);

	/* The receive queue. get_recv_wqe() keeps giving the same WQE until recv_done(). */
	bool (*get_recv_wqe)(struct ibgw_transport *xp);
	enum ib_wc_status (*recv_write)(struct ibgw_transport *xp, u32 offset, const void *data,
					u32 len);
	void (*recv_done)(struct ibgw_transport *xp, const struct ibgw_packet *last, u32 len,
			  enum ib_wc_status status);

	/* Memory that the far end names. Each returns false if it may not. Words never tear. */
	bool (*remote_check)(struct ibgw_transport *xp, u32 rkey, u64 address, u32 len, int access);
	bool (*remote_read)(struct ibgw_transport *xp, u32 rkey, u64 address, void *data, u32 len);
	bool (*remote_write)(struct ibgw_transport *xp, u32 rkey, u64 address, const void *data,
			     u32 len);
	bool (*remote_atomic)(struct ibgw_transport *xp, const struct ibgw_atomic_eth *request,
			      bool compare, u64 *original);
	bool (*remote_invalidate)(struct ibgw_transport *xp, u32 rkey);

	/*
	 * Optional: whether the access that has just failed only missed a page. If so, the owner
	 * calls ibgw_transport_resume() and wakes the engine when it is worth trying again.
	 */
	bool (*memory_pending)(struct ibgw_transport *xp);
};

/* The latest responses to any QP of one path, in jiffies. It only ever delays a timeout. */
struct ibgw_path_history {
	unsigned long answered_at;
	unsigned long asked_at;		/* of that answer's request */
	unsigned long recovered_at;	/* the last answer that took a retry */
	/* A ring, if engines that are not serialised with these have the same path. Or NULL. */
	const struct ibgw_path_history *next;
};

struct ibgw_ack_timer {
	unsigned long deadline;
	unsigned long silent_since;
	unsigned long asked_at;		/* nothing unanswered was sent before it */
	unsigned long timed_at;		/* and nothing from timed_psn on before this */
	u32 timed_psn;
	u8 backoff;
	bool was_queued;
};

struct ibgw_requester {
	u32 oldest;		/* indexes: the first WQE not completed, */
	u32 sending;		/* the one that send_psn is in, */
	u32 unstarted;		/* and the first without PSNs */
	u32 unacked_psn;
	u32 send_psn;
	u32 ack_req_psn;		/* follows the last packet with AckReq, in this pass */
	u32 unsent_psn;		/* the first that has never been sent */
	u32 next_psn;
	u32 gap_psn;		/* the last response seen beyond a missing one */
	u8 reads;		/* work requests under way that are reads or atomics, */
	u8 read_requests;	/* and their unanswered requests: a long read makes several */
	u8 retries_used;
	u8 rnr_retries_used;
	bool in_gap;
	bool rnr_waiting;
	bool awaits_page;	/* and that wait is for our own memory */
	bool draining;
	unsigned long rnr_deadline;
	struct ibgw_ack_timer timer;
	struct ibgw_window send_window;
	struct ibgw_window read_window;
	/* The last PSN of each read request. hfi1 ignores a repeat that ends elsewhere. */
	DECLARE_BITMAP(read_ends, IBGW_MAX_WINDOW);
};

/* A read or an atomic that the responder may have to answer again. */
struct ibgw_response {
	u64 address;		/* or an atomic's original value */
	u32 rkey;
	u32 length;
	u32 first_psn;
	u32 packets;
	u32 msn;
	u32 start;		/* the packet that the latest request asked for first */
	u32 next;		/* equals packets when there is nothing to send */
	bool atomic;
	bool sent_once;
};

struct ibgw_responder {
	u32 expected_psn;
	u32 msn;
	u16 message;		/* IBGW_OP_SEND or IBGW_OP_WRITE while one is open */
	u32 offset;
	u64 address;
	u32 rkey;
	u32 length;

	bool established;
	bool failing;		/* a request was refused; take no more */
	bool nak_sent;		/* for the expected PSN */
	u32 last_seen_psn;		/* the last request seen since */
	bool awaits_page;	/* the expected request came, and has had no answer */
	u8 page_misses;		/* of that request */
	bool ack_due;
	u8 ack_syndrome;
	u32 ack_psn;

	struct ibgw_response *responses;	/* a ring, by running indexes */
	u32 ring_size;
	u32 accepted;
	u32 answering;		/* none before it has anything to send */
};

struct ibgw_transport {
	const struct ibgw_transport_ops *ops;
	struct ibgw_stats __percpu *stats;
	enum ibgw_service service;
	struct timer_list timer;
	const unsigned long *clock;	/* jiffies, unless a test simulates time */
	struct ibgw_path_history own_path;

	/* The owner sets these. */
	enum ib_qp_state state;
	u32 qpn;
	u32 remote_qpn;
	u32 qkey;
	u32 mtu;
	int access;
	u8 timeout;
	u8 retry_limit;
	u8 rnr_retry_limit;
	u8 rnr_timer;
	u8 max_reads;
	bool hold_payloads;		/* only packets without one are sent meanwhile */
	struct ibgw_deferred *deferred;
	struct page_pool *pool;		/* for large packets, or NULL */
	struct ibgw_path_history *path;	/* may be shared by engines that are serialised together */

	struct ibgw_requester requester;
	struct ibgw_responder responder;
};

void ibgw_transport_init(struct ibgw_transport *xp, const struct ibgw_transport_ops *ops,
			 enum ibgw_service service, struct ibgw_stats __percpu *stats);
void ibgw_transport_destroy(struct ibgw_transport *xp);
void ibgw_transport_reset(struct ibgw_transport *xp);
void ibgw_transport_set_send_psn(struct ibgw_transport *xp, u32 psn);
void ibgw_transport_set_state(struct ibgw_transport *xp, enum ib_qp_state state);
void ibgw_transport_wake_at(struct ibgw_transport *xp, unsigned long when);
void ibgw_transport_resume(struct ibgw_transport *xp);
struct sk_buff *ibgw_transport_alloc_packet(struct ibgw_transport *xp, struct ibgw_packet *pkt,
					    enum ibgw_operation operation, u32 qpn, u32 psn,
					    u32 len);
enum ibgw_drop ibgw_transport_input(struct ibgw_transport *xp, const struct ibgw_packet *pkt);
bool ibgw_transport_output(struct ibgw_transport *xp);

static inline unsigned long ibgw_transport_now(const struct ibgw_transport *xp)
{
	return READ_ONCE(*xp->clock);
}

static inline u32 ibgw_transport_count_packets(const struct ibgw_transport *xp, u32 length)
{
	return length ? DIV_ROUND_UP(length, xp->mtu) : 1;
}

/* For an access to memory that has just failed: whether it is to be tried again. */
static inline bool ibgw_transport_memory_pending(struct ibgw_transport *xp)
{
	return xp->ops->memory_pending && xp->ops->memory_pending(xp);
}

#endif /* IBGW_TRANSPORT_TRANSPORT_H */
