/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For the link's poll, or whoever has paused it. */
#ifndef IBGW_LINK_TRANSMIT_H
#define IBGW_LINK_TRANSMIT_H

#include "link.h"

void ibgw_transmit_body(struct ibgw_link *link, struct sk_buff *skb, enum ibgw_frame_type type,
			unsigned int offset, unsigned int packet_len);
int ibgw_transmit_packet(struct ibgw_link *link, struct sk_buff *skb);
void ibgw_transmit_credits(struct ibgw_link *link);

#endif /* IBGW_LINK_TRANSMIT_H */
