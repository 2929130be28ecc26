/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_RELAY_CORE_QUEUES_H
#define IBGW_RELAY_CORE_QUEUES_H

#include <rdma/ib_verbs.h>

/* A completion's wr_id. */
enum ibgw_wr_id {
	IBGW_WR_SEND,
	IBGW_WR_ABORT,
	IBGW_WR_REGISTER,
	IBGW_WR_INVALIDATE,
	IBGW_WR_RECEIVE,	/* plus its slot, on a shared receive queue */
};

/* A QP with a CQ of its own. The callbacks may be called in any context. */
struct ibgw_queues {
	struct ib_cq *cq;
	struct ib_qp *qp;
	u32 room;		/* for ibgw_queues_post(); the owner sets and restores it */
	void (*wake)(struct ibgw_queues *queues);
	void (*event)(struct ibgw_queues *queues, enum ib_event_type event);
};

struct ibgw_queues_shape {
	enum ib_qp_type type;
	u32 sends;
	u32 send_sges;
	u32 receives;		/* the depth of the shared queue, if it has one */
	struct ib_srq *srq;
};

int ibgw_queues_open(struct ib_pd *pd, u32 port_num, struct ibgw_queues *queues,
		     const struct ibgw_queues_shape *shape);
int ibgw_queues_start_ud(struct ibgw_queues *queues, u32 port_num, u16 pkey_index, u32 qkey);
void ibgw_queues_close(struct ibgw_queues *queues);
bool ibgw_queues_poll(struct ibgw_queues *queues, struct ib_wc *wc);

static inline int ibgw_queues_post(struct ibgw_queues *queues, const struct ib_send_wr *wr)
{
	int err = ib_post_send(queues->qp, wr, NULL);

	queues->room -= !err;
	return err;
}

#endif /* IBGW_RELAY_CORE_QUEUES_H */
