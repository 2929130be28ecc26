/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_QUEUE_RECEIVE_QUEUE_H
#define IBGW_HCA_QUEUE_RECEIVE_QUEUE_H

#include <rdma/ib_verbs.h>
#include <rdma/rdma_user_rxe.h>

#include "hca/core/objects.h"
#include "transport/transport.h"
#include "wire/packet.h"

extern const struct ib_device_ops ibgw_rq_ops;

int ibgw_rq_create(struct ibgw_receive_queue *rq, struct ib_pd *pd, u32 *max_wr, u32 max_sge,
		   struct ib_udata *udata, struct mminfo *info);
bool ibgw_rq_get_wqe(struct ibgw_transport *xp);
void ibgw_rq_complete(struct ibgw_transport *xp, const struct ibgw_packet *last, u32 len,
		      enum ib_wc_status status);
bool ibgw_rq_flush(struct ibgw_qp *qp);

#endif /* IBGW_HCA_QUEUE_RECEIVE_QUEUE_H */
