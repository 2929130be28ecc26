/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_SWITCH_FORWARD_H
#define IBGW_SWITCH_FORWARD_H

#include "fabric.h"

bool ibgw_fabric_in_group(struct ibgw_vca *vca, u16 mlid);
u8 ibgw_fabric_port_toward(struct ibgw_fabric *fabric, u16 dlid);
void ibgw_port_ingress(const struct ibgw_fwd_ctx *ctx, struct ibgw_port *port, struct sk_buff *skb);
void ibgw_port_egress(const struct ibgw_fwd_ctx *ctx, u8 in, struct ibgw_port *port,
		      struct sk_buff *skb);
void ibgw_vca_send(struct ibgw_vca *vca, struct sk_buff *skb);
void ibgw_vca_forward(struct ibgw_vca *vca, struct sk_buff *skb);

#endif /* IBGW_SWITCH_FORWARD_H */
