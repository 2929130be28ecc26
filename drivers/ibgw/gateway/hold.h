/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the worker does for the packets that wait. */
#ifndef IBGW_GATEWAY_HOLD_H
#define IBGW_GATEWAY_HOLD_H

#include "gateway.h"

/* The packets that may wait behind the first of their flows. */
#define IBGW_MAX_FOLLOWERS 512

void ibgw_hold_retry(struct ibgw_gateway *gw, bool tick);

#endif /* IBGW_GATEWAY_HOLD_H */
