/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_SWITCH_MAD_H
#define IBGW_SWITCH_MAD_H

#include "fabric.h"

void ibgw_fabric_queue_mad(const struct ibgw_fwd_ctx *ctx, struct ibgw_port *port,
			   struct sk_buff *skb);
void ibgw_fabric_send_mad(struct ibgw_fabric *fabric, struct ibgw_port *port, struct sk_buff *skb);
bool ibgw_fabric_process_mad(struct ibgw_fabric *fabric);

#endif /* IBGW_SWITCH_MAD_H */
