/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Giving a link packets, and asking how many wait. */
#ifndef IBGW_LINK_SEND_H
#define IBGW_LINK_SEND_H

#include "link.h"

bool ibgw_channel_queue(struct ibgw_channel *channel, struct sk_buff *skb, u32 limit);
void ibgw_channel_send(struct ibgw_channel *channel, struct sk_buff *skb, u32 limit);
void ibgw_link_send(struct ibgw_link *link, struct sk_buff *skb, u32 limit);
u32 ibgw_link_send_now(struct ibgw_link *link, u8 vl, struct sk_buff_head *packets);

bool ibgw_channel_await_room(struct ibgw_channel *channel, u8 vl, u32 stop, u32 resume);
bool ibgw_link_await_room(struct ibgw_link *link, u8 vl, u32 stop, u32 resume);

static inline u32 ibgw_lane_depth(const struct ibgw_lane *lane)
{
	return max((s32)(READ_ONCE(lane->entered) - READ_ONCE(lane->departed)), 0);
}

/* The bytes that wait on a data VL of one channel. */
static inline u32 ibgw_channel_depth(const struct ibgw_channel *channel, u8 vl)
{
	return ibgw_lane_depth(&channel->lanes[vl]);
}

/* The same for all channels. It reads what other CPUs write, so it is for packets that queue. */
static inline u32 ibgw_link_depth(const struct ibgw_link *link, u8 vl)
{
	unsigned int i, count = READ_ONCE(link->channel_count);
	u32 depth = 0;

	for (i = 0; i < count; i++)
		depth += ibgw_channel_depth(link->channels[i], vl);
	return depth;
}

/* Stands for the packet that a data VL was last given. */
static inline u32 ibgw_channel_position(const struct ibgw_channel *channel, u8 vl)
{
	return READ_ONCE(channel->lanes[vl].entered);
}

/* Whether the packet that ends at @position is still in the lane. */
static inline bool ibgw_channel_is_queued(const struct ibgw_channel *channel, u8 vl, u32 position)
{
	return position - 1 - READ_ONCE(channel->lanes[vl].departed) <
	       ibgw_channel_depth(channel, vl);
}

/* After a false answer, ops->writable is certain to be called by when the depth is @resume. */
static inline bool ibgw_channel_has_room(struct ibgw_channel *channel, u8 vl, u32 stop, u32 resume)
{
	return likely(ibgw_channel_depth(channel, vl) < stop) ||
	       ibgw_channel_await_room(channel, vl, stop, resume);
}

static inline bool ibgw_link_has_room(struct ibgw_link *link, u8 vl, u32 stop, u32 resume)
{
	return likely(ibgw_link_depth(link, vl) < stop) ||
	       ibgw_link_await_room(link, vl, stop, resume);
}

/* Management packets keep to the first channel, whose poll knows the link's state. */
static inline struct ibgw_channel *ibgw_link_channel_of(const struct ibgw_link *link,
							const struct sk_buff *skb)
{
	struct ibgw_lrh *lrh = ibgw_skb_lrh(skb);

	if (unlikely(ibgw_lrh_vl(lrh) == IBGW_VL15))
		return link->channels[0];
	return ibgw_link_channel(link, ibgw_bth_qpn(ibgw_lrh_bth(lrh)));
}

#endif /* IBGW_LINK_SEND_H */
