/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of a link share. All of it runs in the poll, unless it says so. */
#ifndef IBGW_LINK_INTERNAL_H
#define IBGW_LINK_INTERNAL_H

#include "link.h"

#define IBGW_TICK_MS		200
#define IBGW_VL15_LIMIT		64
#define IBGW_GAP_LIMIT		512
/* More than every VL's window of credits, even in pieces on the smallest carrier. */
#define IBGW_INBOX_LIMIT	((IBGW_DATA_VLS + 1) * IBGW_CREDIT_WINDOW)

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

/* Takes a frame, on any CPU. Whoever found the inbox empty has told the poll. */
static __always_inline void ibgw_link_input(struct ibgw_link *link, struct sk_buff *skb)
{
	bool first;

	if (unlikely(skb_queue_len_lockless(&link->inbox) >= IBGW_INBOX_LIMIT)) {
		ibgw_link_drop(link, skb, IBGW_DROP_QUEUE_FULL);
		return;
	}
	ibgw_timing_enter(link->stats, skb);
	spin_lock(&link->inbox.lock);
	first = !skb_queue_len(&link->inbox);
	__skb_queue_tail(&link->inbox, skb);
	spin_unlock(&link->inbox.lock);
	if (first)
		napi_schedule(&link->napi);
}

/* NULL for a VL that does not exist. */
static inline struct ibgw_lane *ibgw_link_lane(struct ibgw_link *link, u8 vl)
{
	if (vl == IBGW_VL15)
		return &link->lanes[IBGW_LANE_VL15];
	return vl < IBGW_DATA_VLS ? &link->lanes[vl] : NULL;
}

static inline void ibgw_link_tap(struct ibgw_link *link, const struct sk_buff *skb, bool outgoing)
{
	struct ibgw_tap *tap = rcu_dereference(link->tap);

	if (unlikely(tap))
		tap->packet(tap, skb, outgoing);
}

#endif /* IBGW_LINK_INTERNAL_H */
