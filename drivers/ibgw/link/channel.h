/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_LINK_CHANNEL_H
#define IBGW_LINK_CHANNEL_H

#include "link.h"

void ibgw_channel_kick(struct ibgw_channel *channel);

/* The rest is for the link itself. */
struct ibgw_channel *ibgw_channel_create(struct ibgw_link *link, u8 index);
void ibgw_channel_free(struct ibgw_channel *channel);
void ibgw_channel_follow_training(struct ibgw_channel *channel);
void ibgw_channel_input(struct ibgw_channel *channel, struct sk_buff *skb);
bool ibgw_channel_input_list(struct ibgw_channel *channel, struct sk_buff_head *frames);
void ibgw_channel_run(struct ibgw_channel *channel);

/* For a frame from its header on. The channel's poll refuses one that names another. */
static inline struct ibgw_channel *ibgw_channel_of_frame(const struct ibgw_link *link,
							 struct sk_buff *skb)
{
	const struct ibgw_frame *frame;

	if (unlikely(!pskb_may_pull(skb, sizeof(*frame))))
		return link->channels[0];
	frame = (struct ibgw_frame *)skb->data;
	return link->channels[frame->channel & (link->channel_limit - 1)];
}

#endif /* IBGW_LINK_CHANNEL_H */
