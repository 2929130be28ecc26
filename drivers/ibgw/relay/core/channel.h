/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_RELAY_CORE_CHANNEL_H
#define IBGW_RELAY_CORE_CHANNEL_H

#include <rdma/ib_verbs.h>

#include "objects.h"

/* A completion's wr_id. */
enum ibgw_wr_id {
	IBGW_WR_SEND,
	IBGW_WR_RECEIVE,
	IBGW_WR_ABORT,
};

/* A QP with a CQ of its own. @wake may be called in any context. */
struct ibgw_channel {
	struct ib_cq *cq;
	struct ib_qp *qp;
	void (*wake)(struct ibgw_channel *channel);
	void (*event)(struct ibgw_channel *channel, enum ib_event_type event);
};

int ibgw_channel_open(struct ib_pd *pd, u32 port_num, struct ibgw_channel *channel,
		      enum ib_qp_type type, u32 sends, u32 receives);
int ibgw_channel_start_ud(struct ibgw_channel *channel, u32 port_num, u32 qkey);
void ibgw_channel_close(struct ibgw_channel *channel);
int ibgw_channel_post_recv(struct ibgw_relay_port *port, struct ibgw_channel *channel,
			   struct ibgw_relay_buffer *buffer);
bool ibgw_channel_poll(struct ibgw_channel *channel, struct ib_wc *wc);

#endif /* IBGW_RELAY_CORE_CHANNEL_H */
