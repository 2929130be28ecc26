/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the fabric calls in its gateway: the events, and the work that may sleep. */
#ifndef IBGW_GATEWAY_WORKER_H
#define IBGW_GATEWAY_WORKER_H

#include "gateway/state/gateway.h"

extern const struct ibgw_vca_ops ibgw_gateway_port_ops;
void ibgw_gateway_age_flows(struct work_struct *work);
void ibgw_gateway_sa_send(struct ibgw_sa_client *sa, struct sk_buff *skb);
extern const struct ibgw_fabric_ops ibgw_gateway_fabric_ops;

#endif /* IBGW_GATEWAY_WORKER_H */
