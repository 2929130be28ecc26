/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_TRANSPORT_REQUESTER_H
#define IBGW_TRANSPORT_REQUESTER_H

#include <rdma/ib_verbs.h>

#include "transport.h"
#include "window.h"

void ibgw_requester_init(struct ibgw_requester *req);
void ibgw_requester_complete(struct ibgw_transport *xp, enum ib_wc_status status);
void ibgw_requester_fail(struct ibgw_transport *xp, enum ib_wc_status status);
bool ibgw_requester_flush(struct ibgw_transport *xp);
void ibgw_requester_retry(struct ibgw_transport *xp);
bool ibgw_requester_output(struct ibgw_transport *xp);

/**
 * ibgw_requester_slow_reads() - shrink the window for READs
 * @xp: an engine that has received a READ response with FECN
 */
static inline void ibgw_requester_slow_reads(struct ibgw_transport *xp)
{
	ibgw_window_mark(&xp->requester.read_window);
}

static inline bool ibgw_requester_awaits_response(const struct ibgw_requester *req)
{
	return req->ack_req_psn != req->unacked_psn;
}

#endif /* IBGW_TRANSPORT_REQUESTER_H */
