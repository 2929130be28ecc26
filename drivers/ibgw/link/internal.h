/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of a link share. All of it runs in a channel's poll, unless it says so. */
#ifndef IBGW_LINK_INTERNAL_H
#define IBGW_LINK_INTERNAL_H

#include "link.h"
#include "placement.h"

#define IBGW_TICK_MS		200
#define IBGW_VL15_LIMIT		64
#define IBGW_GAP_LIMIT		512
/* More than every VL's base window, even in pieces on the smallest carrier. */
#define IBGW_INBOX_LIMIT	((IBGW_DATA_VLS + 1) * IBGW_BASE_WINDOW)
/* Credits count blocks, but a small packet may hold a whole buffer of the NIC's. */
#define IBGW_REFUSED_LIMIT	SZ_256M

/* In skb->cb, while a packet is in a lane. */
struct ibgw_queued_cb {
	u32 order;
};

static inline struct ibgw_queued_cb *ibgw_queued_cb(struct sk_buff *skb)
{
	return (struct ibgw_queued_cb *)skb->cb;
}

static __always_inline void ibgw_link_drop(struct ibgw_link *link, struct sk_buff *skb,
					   enum ibgw_drop reason)
{
	ibgw_skb_drop(link->stats, skb, reason);
	link->ops->dropped(link, reason);
}

static inline unsigned int ibgw_medium_mtu(struct ibgw_link *link)
{
	struct net_device *carrier = rcu_dereference(link->carrier);

	return carrier ? clamp(READ_ONCE(carrier->mtu), 1U * ETH_MIN_MTU, ETH_MAX_MTU) :
			 ETH_MAX_MTU;
}

static inline bool ibgw_channel_is_current(const struct ibgw_channel *channel)
{
	return channel->training.serial == READ_ONCE(channel->link->training.serial);
}

/* Whether it may send. In its poll, or under its tx_lock. */
static inline bool ibgw_channel_is_up(const struct ibgw_channel *channel)
{
	return READ_ONCE(channel->link->state) == IBGW_LINK_UP && ibgw_channel_is_current(channel);
}

/* Negative for a VL that does not exist. */
static inline int ibgw_lane_index(u8 vl)
{
	if (likely(vl < IBGW_DATA_VLS))
		return vl;
	return vl == IBGW_VL15 ? IBGW_LANE_VL15 : -1;
}

static inline void ibgw_link_tap(struct ibgw_link *link, const struct sk_buff *skb, bool outgoing)
{
	struct ibgw_tap *tap = rcu_dereference(link->tap);

	if (unlikely(tap))
		tap->packet(tap, skb, outgoing);
}

#endif /* IBGW_LINK_INTERNAL_H */
