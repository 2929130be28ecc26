/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_CORE_QUOTA_H
#define IBGW_HCA_CORE_QUOTA_H

#include <rdma/ib_verbs.h>

#include "device.h"

extern const int ibgw_hca_limits[IBGW_OBJECT_KINDS];

int ibgw_hca_quota_charge(struct ib_device *ibdev, enum ibgw_object kind);
void ibgw_hca_quota_uncharge(struct ib_device *ibdev, enum ibgw_object kind);

#endif /* IBGW_HCA_CORE_QUOTA_H */
