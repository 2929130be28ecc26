/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_MGMT_PMA_H
#define IBGW_MGMT_PMA_H

#include "node.h"

/* Handles a Get or a Set in place, and returns the MAD status. */
u16 ibgw_pma_request(struct ibgw_port *port, struct ib_mad *request);

#endif /* IBGW_MGMT_PMA_H */
