/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_PORT_H
#define IBGW_HCA_PORT_H

#include <rdma/ib_verbs.h>

#include "mgmt/node.h"

extern const struct ibgw_node_ops ibgw_hca_node_ops;
extern const struct ib_device_ops ibgw_hca_port_ops;

#endif /* IBGW_HCA_PORT_H */
