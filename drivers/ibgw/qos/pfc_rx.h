/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_QOS_PFC_RX_H
#define IBGW_QOS_PFC_RX_H

#include "uplink.h"

int ibgw_pfc_rx_handler(struct sk_buff *skb, struct net_device *dev, struct packet_type *tap,
			struct net_device *orig_dev);
/* Under the qdisc's lock. A qdisc that is being destroyed is reset without it. */
u64 ibgw_pfc_rx_review(struct ibgw_uplink *uplink, u64 now);
void ibgw_pfc_rx_reset(struct ibgw_uplink *uplink);

#endif /* IBGW_QOS_PFC_RX_H */
