/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_QUEUE_AH_H
#define IBGW_HCA_QUEUE_AH_H

#include <rdma/ib_verbs.h>

#include "hca/core/objects.h"

extern const struct ib_device_ops ibgw_ah_ops;

int ibgw_av_from_attr(struct ibgw_av *av, const struct rdma_ah_attr *attr);
void ibgw_av_to_attr(const struct ibgw_av *av, struct rdma_ah_attr *attr);
bool ibgw_av_from_user_ah(struct ibgw_qp *qp, u32 number, struct ibgw_av *av);

#endif /* IBGW_HCA_QUEUE_AH_H */
