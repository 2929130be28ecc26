/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_CORE_SCHED_H
#define IBGW_HCA_CORE_SCHED_H

#include <rdma/ib_verbs.h>

#include "device.h"
#include "objects.h"

void ibgw_qp_enqueue(struct ibgw_qp *qp, struct list_head *list);
struct ibgw_qp *ibgw_qp_dequeue(struct ibgw_engine *engine, struct list_head *list);
void ibgw_qp_schedule(struct ibgw_qp *qp);
void ibgw_qp_wake(struct ibgw_qp *qp);
void ibgw_hca_wait_for_engines(struct ibgw_hca *hca);
void ibgw_qp_event(struct ibgw_qp *qp, enum ib_event_type type);

#endif /* IBGW_HCA_CORE_SCHED_H */
