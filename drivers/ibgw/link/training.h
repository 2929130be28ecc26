/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For the link's poll, or whoever has paused it. */
#ifndef IBGW_LINK_TRAINING_H
#define IBGW_LINK_TRAINING_H

#include "link.h"

void ibgw_training_restart(struct ibgw_link *link);
void ibgw_training_poll(struct ibgw_link *link);
void ibgw_training_hello(struct ibgw_link *link, const struct sk_buff *skb);
bool ibgw_training_admits(struct ibgw_link *link, const struct ibgw_frame *frame);
void ibgw_training_send_hello(struct ibgw_link *link, u8 flags);

#endif /* IBGW_LINK_TRAINING_H */
