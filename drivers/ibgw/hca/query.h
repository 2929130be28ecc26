/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_QUERY_H
#define IBGW_HCA_QUERY_H

#include <rdma/ib_verbs.h>

extern const struct ib_device_ops ibgw_query_ops;

void ibgw_hca_counters_init(void);

#endif /* IBGW_HCA_QUERY_H */
