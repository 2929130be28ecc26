/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One relayed connection, or one exchange of QPNs for datagrams. It has two legs, each with a CM
 * dialogue of its own. Messages pass between them in the wire's format, with the relay's own QPNs,
 * PSNs and limits in place of the far end's.
 *
 * One work item opens it, and another closes and frees it. Both may sleep, and every wait has a
 * limit. In between, its stream runs alone. A receiver may take any time, so the closing work does
 * not sleep for that, but queues itself again.
 */
#ifndef IBGW_RELAY_SESSION_H
#define IBGW_RELAY_SESSION_H

#include <rdma/ib_mad.h>
#include <rdma/ibta_vol1_c12.h>

#include "dock.h"
#include "transport/deferred.h"
#include "wire/cm.h"

#define IBGW_CM_VERSION		2
/* What a rejection is of. */
#define IBGW_REJECTS_REPLY	1
#define IBGW_REJECTS_OTHER	2
/* For a host to take a late rejection before the CM's next message. */
#define IBGW_REJECT_LEAD_MS	100

union ibgw_cm_message {
	struct ibgw_cm_mad mad;
	struct ib_mad_hdr header;
	struct cm_req_msg req;
	struct cm_rep_msg rep;
	struct cm_rej_msg rej;
	struct cm_rtu_msg rtu;
	struct cm_dreq_msg dreq;
	struct cm_sidr_req_msg sidr_req;
	struct cm_sidr_rep_msg sidr_rep;
};

/* The two messages of an exchange for datagrams count as a request and a reply. */
enum ibgw_word {
	IBGW_WORD_REQUEST,
	IBGW_WORD_REPLY,
	IBGW_WORD_READY,
	IBGW_WORD_REJECT,
	IBGW_WORD_DISCONNECT,
	IBGW_WORD_DISCONNECTED,
	IBGW_WORDS
};

struct ibgw_session;

struct ibgw_leg {
	/* Fills in the header and the IDs. */
	int (*say)(struct ibgw_session *session, enum ibgw_word word,
		   union ibgw_cm_message *message);
	unsigned long said;	/* a bit for each word; the work items write it */
	bool unaware;		/* of a failure, since its end's QP could not be made to fail */
	unsigned long heard;	/* under the session's lock; each message stays as it first came */
	union ibgw_cm_message messages[IBGW_WORDS];
};

/* Why a session ends. */
enum ibgw_ending {
	IBGW_NOT_ENDING,
	IBGW_ENDS_WELL,
	IBGW_ENDS_REFUSED,
	IBGW_ENDS_FAILED,
};

/* What has become of its data. */
enum ibgw_outcome {
	IBGW_OUTCOME_ORDERLY,
	IBGW_OUTCOME_FAILED,
	IBGW_OUTCOME_DISCARDED,		/* a failure too */
};

struct ibgw_session {
	struct rcu_head rcu;
	struct hlist_node by_requester;	/* if the peer is the client */
	struct ibgw_dock *dock;
	struct ibgw_ends ends;
	u32 qpn;			/* its index, and its QP on Ethernet */
	bool datagram;
	struct ibgw_leg ib, roce;
	struct ibgw_leg *client, *server;
	struct work_struct open;
	struct delayed_work close;
	unsigned long close_pause;	/* this and the next three are the closing work's */
	bool parted;
	bool silent;			/* toward the host, until free_time */
	unsigned long free_time;
	struct list_head orphan;	/* this and the next are orphan.c's */
	u32 port;
	wait_queue_head_t wait;
	u32 ending;			/* enum ibgw_ending; the first to set it wins */
	u16 refusal;			/* the reason in a rejection of the relay's own */
	u8 mtu;				/* the largest on Ethernet */
	struct ibgw_stream __rcu *stream;

	struct ib_cm_id *cm_id;
	struct sa_path_rec path;	/* to the host */
	union ib_gid claimed_gid;	/* in a host's request */

	spinlock_t lock;		/* guards `heard` and the rest, with bottom halves off */
	union ibgw_cm_message last;	/* on Ethernet, to be sent again */
};

static inline bool ibgw_leg_heard(const struct ibgw_leg *leg, enum ibgw_word word)
{
	/* Pairs with ibgw_session_hear(): the message is written. */
	return smp_load_acquire(&leg->heard) & BIT(word);
}

static inline bool ibgw_leg_is_established(const struct ibgw_leg *leg)
{
	return ibgw_leg_heard(leg, IBGW_WORD_READY) || leg->said & BIT(IBGW_WORD_READY);
}

static inline bool ibgw_session_is_between(const struct ibgw_session *session,
					   const struct ibgw_ends *ends)
{
	return ipv6_addr_equal(&session->ends.peer, &ends->peer) &&
	       ipv6_addr_equal(&session->ends.host, &ends->host);
}

static inline __be64 ibgw_service_id(u16 port, bool datagram)
{
	return cpu_to_be64((datagram ? RDMA_IB_IP_PS_UDP : RDMA_IB_IP_PS_TCP) | port);
}

static inline u16 ibgw_word_attribute(enum ibgw_word word, bool datagram)
{
	static const u16 attributes[] = { IBGW_CM_REQ, IBGW_CM_REP, IBGW_CM_RTU, IBGW_CM_REJ,
					  IBGW_CM_DREQ, IBGW_CM_DREP };

	return datagram ? IBGW_CM_SIDR_REQ + word : attributes[word];
}

static inline struct ib_mad_hdr ibgw_cm_header(u16 attribute, __be64 transaction)
{
	return (struct ib_mad_hdr) {
		.base_version = IB_MGMT_BASE_VERSION,
		.mgmt_class = IB_MGMT_CLASS_CM,
		.class_version = IBGW_CM_VERSION,
		.method = IB_MGMT_METHOD_SEND,
		.tid = transaction,
		.attr_id = cpu_to_be16(attribute),
	};
}

/* session.c. Ending is for any context, and hearing for any but a hard interrupt. */
struct ibgw_session *ibgw_session_create(struct ibgw_dock *dock, const struct ibgw_ends *ends,
					 const union ibgw_cm_message *request,
					 struct ib_cm_id *cm_id, const union ib_gid *gid);
bool ibgw_session_hear(struct ibgw_session *session, struct ibgw_leg *leg, enum ibgw_word word,
		       const union ibgw_cm_message *message);
void ibgw_session_end(struct ibgw_session *session, enum ibgw_ending ending);
int ibgw_session_say(struct ibgw_session *session, struct ibgw_leg *leg, enum ibgw_word word,
		     union ibgw_cm_message *message);
bool ibgw_session_await(struct ibgw_session *session, struct ibgw_leg *leg, enum ibgw_word word);
struct ibgw_session *ibgw_session_by_requester(struct ibgw_dock *dock, const struct ibgw_ends *ends,
					       __be32 id);	/* under RCU */
bool ibgw_sessions_need_peers(struct ibgw_dock *dock);
void ibgw_sessions_end(struct ibgw_dock *dock, enum ibgw_ending ending);
void ibgw_sessions_stop(struct ibgw_dock *dock, enum ibgw_ending ending);

/* orphan.c */
void ibgw_orphan_adopt(struct ibgw_session *session);
void ibgw_orphans_evict(struct ib_device *device);
void ibgw_orphans_exit(void);

/* reject.c; sleeps */
void ibgw_reject_late(const struct ib_cm_id *cm_id, u32 port, struct sa_path_rec *path);

/* open.c */
void ibgw_session_open(struct work_struct *work);

/* ib_leg.c */
int ibgw_ib_leg_request(struct ib_cm_id *cm_id, const struct ib_cm_event *event);
int ibgw_ib_leg_event(struct ib_cm_id *cm_id, const struct ib_cm_event *event);
int ibgw_ib_leg_say(struct ibgw_session *session, enum ibgw_word word,
		    union ibgw_cm_message *message);

/* roce_leg.c */
enum ibgw_drop ibgw_roce_leg_input(struct ibgw_dock *dock, const struct ibgw_ends *ends,
				   const struct ibgw_packet *pkt);
int ibgw_roce_leg_say(struct ibgw_session *session, enum ibgw_word word,
		      union ibgw_cm_message *message);
void ibgw_roce_leg_repeat(struct ibgw_session *session);

/* What the two CM dialogues have settled. */
struct ibgw_terms {
	u32 ib_psn;		/* that the device's QP expects */
	u8 ib_reads;		/* that it may have under way */
	u8 ib_resources;
	u32 peer_qpn;
	u32 receive_psn;	/* from here on, of the leg on Ethernet */
	u32 send_psn;
	u8 mtu;
	u8 timeout;
	u8 retries;
};

/* stream.c; in the session's work items, apart from the input */
int ibgw_stream_create(struct ibgw_session *session);
u32 ibgw_stream_qpn(struct ibgw_session *session);
int ibgw_stream_connect(struct ibgw_session *session, const struct ibgw_terms *terms);
void ibgw_stream_start(struct ibgw_session *session);
enum ibgw_outcome ibgw_stream_finish(struct ibgw_session *session);
enum ibgw_drop ibgw_stream_input(struct ibgw_dock *dock, const struct ibgw_ends *ends,
				 struct sk_buff *skb, u32 qpn);

/* drain.c */
bool ibgw_stream_drain(struct ibgw_session *session);
bool ibgw_stream_needs_peer(struct ibgw_session *session);

#endif /* IBGW_RELAY_SESSION_H */
