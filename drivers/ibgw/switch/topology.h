/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_SWITCH_TOPOLOGY_H
#define IBGW_SWITCH_TOPOLOGY_H

#include "fabric.h"

struct ibgw_switch *ibgw_switch_alloc(struct ibgw_fabric *fabric, u64 guid, u8 ports);
void ibgw_switch_free(struct ibgw_switch *sw);
void ibgw_port_retrain(struct ibgw_fabric *fabric, struct ibgw_port *port);
void ibgw_vca_init(struct ibgw_vca *vca, struct ibgw_fabric *fabric,
		   const struct ibgw_vca_ops *ops, u64 guid, enum ib_mtu mtu);
int ibgw_vca_attach(struct ibgw_vca *vca);
void ibgw_vca_detach(struct ibgw_vca *vca);
void ibgw_vca_set_mtu(struct ibgw_vca *vca, enum ib_mtu mtu);

#endif /* IBGW_SWITCH_TOPOLOGY_H */
