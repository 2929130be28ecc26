/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_QP_H
#define IBGW_HCA_QP_H

#include <rdma/ib_verbs.h>

extern const struct ib_device_ops ibgw_qp_ops;

#endif /* IBGW_HCA_QP_H */
