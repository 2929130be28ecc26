/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_MGMT_PORT_INFO_H
#define IBGW_MGMT_PORT_INFO_H

#include "node.h"

u16 ibgw_port_capabilities2(const struct ibgw_port *port);

/* Handles a Get or a Set in place, and returns the MAD status. */
u16 ibgw_sma_port_info(struct ibgw_port *arrival, struct ib_smp *smp);

#endif /* IBGW_MGMT_PORT_INFO_H */
