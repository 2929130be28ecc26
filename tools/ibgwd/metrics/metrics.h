/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The page that Prometheus scrapes. */
#ifndef IBGW_IBGWD_METRICS_METRICS_H
#define IBGW_IBGWD_METRICS_METRICS_H

#include "ibgwd.h"

void metrics_write(FILE *out, struct ibgw_client *client);

#endif /* IBGW_IBGWD_METRICS_METRICS_H */
