/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_QUEUE_SEND_QUEUE_H
#define IBGW_HCA_QUEUE_SEND_QUEUE_H

#include <rdma/ib_verbs.h>
#include <rdma/rdma_user_rxe.h>

#include "hca/core/objects.h"
#include "transport/transport.h"
#include "transport/wqe.h"

extern const struct ib_device_ops ibgw_sq_ops;

int ibgw_sq_create(struct ibgw_send_queue *sq, struct ib_qp_cap *cap, struct ib_udata *udata,
		   struct mminfo *info);
void ibgw_sq_destroy(struct ibgw_send_queue *sq);
void ibgw_sq_reset(struct ibgw_send_queue *sq);
struct ibgw_wqe *ibgw_sq_get_wqe(struct ibgw_transport *xp, u32 index);
void ibgw_sq_complete(struct ibgw_transport *xp, struct ibgw_wqe *wqe, enum ib_wc_status status);

#endif /* IBGW_HCA_QUEUE_SEND_QUEUE_H */
