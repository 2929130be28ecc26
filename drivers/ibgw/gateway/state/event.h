/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Events for what has changed. A peer's state is derived, so the worker looks for its changes. */
#ifndef IBGW_GATEWAY_STATE_EVENT_H
#define IBGW_GATEWAY_STATE_EVENT_H

#include "peer.h"

struct ibgw_gateway;

void ibgw_event_report_subnet(struct ibgw_gateway *gw, bool up);
void ibgw_event_report_peer(const struct ibgw_peer *peer, enum ibgw_event_type type);
void ibgw_event_report_silence(const struct ibgw_partition *part, const struct in6_addr *peer,
			       bool silent);
void ibgw_event_work(struct ibgw_gateway *gw, bool peers);

#endif /* IBGW_GATEWAY_STATE_EVENT_H */
