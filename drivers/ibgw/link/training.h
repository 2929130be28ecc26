/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For the first channel's poll, or whoever has paused it. */
#ifndef IBGW_LINK_TRAINING_H
#define IBGW_LINK_TRAINING_H

#include "link.h"

void ibgw_training_init(struct ibgw_link *link);
void ibgw_training_poll(struct ibgw_link *link);
void ibgw_training_hello(struct ibgw_link *link, const struct sk_buff *skb);
void ibgw_training_link_up(struct ibgw_link *link);
void ibgw_training_send_hello(struct ibgw_link *link, u8 flags);
void ibgw_training_send_due_hello(struct ibgw_link *link);

#endif /* IBGW_LINK_TRAINING_H */
