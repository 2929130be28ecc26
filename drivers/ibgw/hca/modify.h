/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_MODIFY_H
#define IBGW_HCA_MODIFY_H

#include <rdma/ib_verbs.h>

extern const struct ib_device_ops ibgw_modify_ops;

#endif /* IBGW_HCA_MODIFY_H */
