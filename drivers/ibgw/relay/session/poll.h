/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_RELAY_SESSION_POLL_H
#define IBGW_RELAY_SESSION_POLL_H

#include <linux/netdevice.h>

#include "transport/deferred.h"
#include "transport/transport.h"

extern const struct ibgw_transport_ops ibgw_stream_transport_ops;
extern const struct ibgw_deferred_ops ibgw_stream_job_ops;

int ibgw_stream_poll(struct napi_struct *napi, int budget);

#endif /* IBGW_RELAY_SESSION_POLL_H */
