/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Shared receive queues. A burst needs over a hundred receives of the largest message, which no
 * connection could keep for itself. So the connections of one service share them.
 *
 * A receive that has completed belongs to the stream that polled it, and so does its slot, until
 * the stream posts it again or detaches it. Meanwhile it is parked, and the queue is one short.
 */
#ifndef IBGW_RELAY_CORE_SRQ_H
#define IBGW_RELAY_CORE_SRQ_H

#include "buffer.h"
#include "queues.h"
#include "objects.h"

/* With a stream's sends, their completions fill a CQ of 256 entries. */
#define IBGW_SRQ_DEPTH	192
#define IBGW_NO_SLOT	(-1)

struct ibgw_request;

struct ibgw_receive {
	struct ibgw_transfer transfer;
	int slot;
	/* The rest is the stream's. */
	struct list_head undelivered;
	struct list_head parked;
	unsigned long parked_at;
	struct ibgw_request *answers;
};

struct ibgw_relay_srq {
	struct list_head link;		/* the port's srqs_lock guards this and the next */
	unsigned int users;
	struct ibgw_relay_port *port;
	const struct ibgw_relay_service *service;
	struct ib_srq *ib;
	bool failed;			/* or has lost receives, so it gets no more users */
	u32 depth;
	atomic_t posted;		/* of those that no stream has polled yet */
	struct ibgw_receive *slots[IBGW_SRQ_DEPTH];
};

struct ibgw_relay_srq *ibgw_relay_srq_get(struct ibgw_relay_port *port,
					  const struct ibgw_relay_service *service);
void ibgw_relay_srq_put(struct ibgw_relay_srq *srq);
struct ibgw_receive *ibgw_relay_srq_complete(struct ibgw_relay_srq *srq, const struct ib_wc *wc);
bool ibgw_relay_srq_detach(struct ibgw_relay_srq *srq, struct ibgw_receive *receive,
			   enum ibgw_pool_class class);
void ibgw_relay_srq_release(struct ibgw_relay_srq *srq, struct ibgw_receive *receive);
bool ibgw_relay_srq_discard(struct ibgw_relay_srq *srq, const struct ib_wc *wc);
bool ibgw_relay_srq_is_starved(const struct ibgw_relay_srq *srq);

#endif /* IBGW_RELAY_CORE_SRQ_H */
