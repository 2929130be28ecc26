/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_MEMORY_MW_H
#define IBGW_HCA_MEMORY_MW_H

#include <rdma/ib_verbs.h>

#include "hca/core/objects.h"

extern const struct ib_device_ops ibgw_mw_ops;

void ibgw_mw_unbind(struct ibgw_mw *mw);
bool ibgw_mw_bind(struct ibgw_qp *qp, struct ibgw_key *key, const struct ibgw_send_wqe *send);

#endif /* IBGW_HCA_MEMORY_MW_H */
