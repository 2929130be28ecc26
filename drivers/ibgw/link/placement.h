/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which CPU runs a channel's poll. With bottom halves off, or in an interrupt. */
#ifndef IBGW_LINK_PLACEMENT_H
#define IBGW_LINK_PLACEMENT_H

#include <linux/sched/clock.h>

#include "link.h"

void ibgw_placement_init(struct ibgw_channel *channel);
void ibgw_placement_review(struct ibgw_channel *channel);
bool ibgw_placement_send_away(struct ibgw_channel *channel);

/* Returns true if the caller now owns the poll, and is to run or schedule it on this CPU. */
static inline bool ibgw_placement_claim(struct ibgw_channel *channel)
{
	if (!napi_schedule_prep(&channel->napi))
		return false;
	channel->origin = smp_processor_id();
	return likely(!channel->placement.pinned) || !ibgw_placement_send_away(channel);
}

static inline void ibgw_placement_schedule(struct ibgw_channel *channel)
{
	if (ibgw_placement_claim(channel))
		__napi_schedule(&channel->napi);
}

/* Around each poll. A link with one channel has nothing to place. */
static inline u64 ibgw_placement_begin_poll(const struct ibgw_channel *channel)
{
	return channel->link->channel_limit > 1 ? local_clock() : 0;
}

static inline void ibgw_placement_end_poll(struct ibgw_channel *channel, u64 began)
{
	if (!began)
		return;
	channel->work_ns += local_clock() - began;
	if (unlikely(time_after(jiffies, channel->placement.reviewed)))
		ibgw_placement_review(channel);
}

#endif /* IBGW_LINK_PLACEMENT_H */
