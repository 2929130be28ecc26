/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_MGMT_VL_H
#define IBGW_MGMT_VL_H

#include "node.h"

void ibgw_node_init_sl_maps(struct ibgw_node *node, struct ibgw_sl_map *maps);
void ibgw_port_apply_arbitration(const struct ibgw_port *port, struct ibgw_link *link,
				 const struct ibgw_classes *fallback);

/* Each handles a Get or a Set in place, and returns the MAD status. */
u16 ibgw_sma_sl_map(struct ibgw_node *node, struct ib_smp *smp);
u16 ibgw_sma_arbitration(struct ibgw_port *arrival, struct ib_smp *smp);

#endif /* IBGW_MGMT_VL_H */
