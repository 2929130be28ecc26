/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Under RCU with bottom halves off, and but for the first two under the channel's tx_lock. */
#ifndef IBGW_LINK_TRANSMIT_H
#define IBGW_LINK_TRANSMIT_H

#include "link.h"

DECLARE_PER_CPU(bool, ibgw_in_medium);

void ibgw_transmit_control(struct ibgw_channel *channel, struct sk_buff *skb,
			   enum ibgw_frame_type type);
int ibgw_transmit_packet(struct ibgw_channel *channel, struct sk_buff *skb);
u32 ibgw_transmit_in_place(struct ibgw_channel *channel, struct ibgw_tx_credits *credits,
			   struct sk_buff_head *packets);
void ibgw_transmit_flush(struct ibgw_channel *channel);

/* A carrier's tunnel may be routed through a gateway, and a tx_lock is held then. */
static inline bool ibgw_transmit_is_nested(void)
{
	return __this_cpu_read(ibgw_in_medium);
}

static inline void ibgw_transmit_lock(struct ibgw_channel *channel)
	__acquires(&channel->tx_lock)
{
	spin_lock(&channel->tx_lock);
}

/* Gives the medium the frames that were made meanwhile. */
static inline void ibgw_transmit_unlock(struct ibgw_channel *channel)
	__releases(&channel->tx_lock)
{
	if (!skb_queue_empty(&channel->frames))
		ibgw_transmit_flush(channel);
	spin_unlock(&channel->tx_lock);
}

#endif /* IBGW_LINK_TRANSMIT_H */
