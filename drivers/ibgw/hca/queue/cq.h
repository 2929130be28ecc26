/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_QUEUE_CQ_H
#define IBGW_HCA_QUEUE_CQ_H

#include <rdma/ib_verbs.h>

#include "hca/core/device.h"
#include "hca/core/objects.h"

extern const struct ib_device_ops ibgw_cq_ops;

void ibgw_cq_push(struct ib_cq *ibcq, const struct ib_wc *wc, bool solicited);
void ibgw_cq_notify_all(struct ibgw_engine *engine);
void ibgw_cq_purge_qp(struct ibgw_qp *qp);

#endif /* IBGW_HCA_QUEUE_CQ_H */
