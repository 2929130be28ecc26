/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For a channel's poll. */
#ifndef IBGW_LINK_FLOW_CONTROL_H
#define IBGW_LINK_FLOW_CONTROL_H

#include "link.h"

/* What all the windows of a link together may have beyond the base window. */
#define IBGW_SPARE_BLOCKS (SZ_32M / IBGW_BLOCK_LEN)

void ibgw_flow_control_receive(struct ibgw_channel *channel, u8 type, const struct sk_buff *body);
void ibgw_flow_control_send(struct ibgw_channel *channel);

/* These need the channel's tx_lock too. */
void ibgw_flow_control_reset(struct ibgw_channel *channel);
void ibgw_flow_control_tick(struct ibgw_channel *channel);

#endif /* IBGW_LINK_FLOW_CONTROL_H */
