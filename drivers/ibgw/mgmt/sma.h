/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_MGMT_SMA_H
#define IBGW_MGMT_SMA_H

#include "node.h"

/* Handles a Get or a Set in place, and returns the MAD status. */
u16 ibgw_sma_request(struct ibgw_port *port, struct ib_smp *smp);

#endif /* IBGW_MGMT_SMA_H */
