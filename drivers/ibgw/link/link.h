/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One end of a point-to-point InfiniBand link.
 *
 * A link does all its work in its own NAPI poll, so its protocol state needs no lock. Other
 * contexts only queue buffers or set request bits, and schedule the poll.
 */
#ifndef IBGW_LINK_LINK_H
#define IBGW_LINK_LINK_H

#include <linux/hrtimer.h>
#include <linux/netdevice.h>
#include <linux/timer.h>
#include <linux/workqueue.h>

#include "skb.h"
#include "timing.h"
#include "wire/credit.h"

#define IBGW_DATA_VLS		IBGW_PRIORITIES
#define IBGW_LANE_VL15		IBGW_DATA_VLS
#define IBGW_LANES		(IBGW_DATA_VLS + 1)
#define IBGW_MIN_CARRIER_MTU	576

/* Bytes that a lane takes from senders that neither wait for room nor have a limit of their own. */
#define IBGW_LANE_LIMIT		SZ_1M
/* Longer than the two ticks that lost frames can delay credits by. */
#define IBGW_DEFAULT_STALL_MS	1000
#define IBGW_LEAST_STALL_MS	600

struct ibgw_link;

/* Called from the link's poll, except for carrier_gone. Those after dropped are optional. */
struct ibgw_link_ops {
	/* Takes a packet, or returns false to be offered it again after ibgw_link_kick(). */
	bool (*receive)(struct ibgw_link *link, struct sk_buff *skb);
	void (*changed)(struct ibgw_link *link, bool up);
	/* The carrier is being unregistered; under RTNL, after the link has let go of it. */
	void (*carrier_gone)(struct ibgw_link *link);
	void (*dropped)(struct ibgw_link *link, enum ibgw_drop reason);
	/* The owner's own work. Returns true if more of it could be done at once. */
	bool (*poll)(struct ibgw_link *link, int budget);
	/* A lane that had no room has some again. */
	void (*writable)(struct ibgw_link *link, u8 vl);
	/* The watchdog has begun or ceased to discard what a lane is given. */
	void (*stalled)(struct ibgw_link *link, u8 vl, bool stalled);
	void (*tick)(struct ibgw_link *link);
};

/* Sees every whole packet that crosses a link. */
struct ibgw_tap {
	void (*packet)(struct ibgw_tap *tap, const struct sk_buff *skb, bool outgoing);
	/* The link is going away; under RTNL. */
	void (*closed)(struct ibgw_tap *tap);
};

enum ibgw_link_state {
	IBGW_LINK_POLLING,	/* no hello has arrived */
	IBGW_LINK_TRAINING,	/* hellos arrive, but do not yet repeat our epoch */
	IBGW_LINK_UP,
};

enum ibgw_link_flag {
	IBGW_LINK_ENABLED,
	IBGW_LINK_RETRAIN,	/* at the next tick */
	IBGW_LINK_TICK,
	IBGW_LINK_RESET,	/* the medium has failed, however briefly */
	IBGW_LINK_RESCHEDULE,
	IBGW_LINK_NEW_PARAMS,	/* a hello must tell the far end at once */
};

/* InfiniBand's two arbitration tables. VL15 goes before both. */
struct ibgw_schedule {
	struct ibgw_classes high;
	struct ibgw_classes low;	/* has every data VL */
	u8 high_limit;			/* between two low packets, in 4 KiB; 255 for no limit */
};

/* What a gateway tells the HCAs at its ports. A rate of zero turns congestion control off. */
struct ibgw_congestion {
	struct ibgw_dcqcn_params params;
	u8 cnp_sl;
};

struct ibgw_lane {
	/* The queue's lock guards this group: anyone may send. */
	struct sk_buff_head tx;
	u32 entered;			/* bytes, ever */
	u32 wake_below;			/* the depth that somebody waits for, or zero */

	/* The rest belongs to the poll. */
	struct sk_buff_head sending;	/* taken from tx */
	u32 departed;
	struct sk_buff_head rx;
	struct ibgw_credits credits;
	bool awaits_credits;		/* it has packets but no credits */
	bool stalled;			/* and has had for too long */
	unsigned int waited_ticks;
};

struct ibgw_link {
	const struct ibgw_link_ops *ops;
	struct ibgw_stats __percpu *stats;
	unsigned long flags;
	u8 wanted_speed;		/* set before the link is enabled */
	u32 wanted_rate;		/* kbit/s, or zero for no limit */
	u32 stall_ms;			/* zero turns the watchdog off */
	spinlock_t settings_lock;	/* guards the next two */
	struct ibgw_schedule next_schedule;
	struct ibgw_congestion wanted_congestion;

	/* Written under RTNL. The medium is a carrier, or another link in this kernel. */
	struct net_device __rcu *carrier;
	struct ibgw_link __rcu *twin;
	struct ibgw_tap __rcu *tap;
	struct packet_type handler;
	netdevice_tracker tracker;
	struct list_head attached;
	bool unplugged;

	struct net_device *napi_dev;
	struct napi_struct napi;
	struct work_struct kick;
	struct timer_list tick_timer;
	struct timer_list gap_timer;
	struct hrtimer pace_timer;
	struct sk_buff_head inbox;	/* its lock guards it: frames arrive on any CPU */

	/* The rest belongs to the poll. */
	enum ibgw_link_state state;
	bool running;
	__be32 epoch;
	__be32 far_epoch;
	u8 far_address[ETH_ALEN];
	u16 far_mtu;
	u8 speed;
	struct ibgw_congestion congestion;	/* the far end's, checked */
	u32 far_rate;
	u32 rate;			/* the lower of the two ends' */
	unsigned int silent_ticks;
	bool hello_due;
	bool flow_due;

	struct ibgw_schedule schedule;
	struct ibgw_arbiter high;
	struct ibgw_arbiter low;
	u32 high_bytes;			/* since the last low packet */
	u64 next_departure;

	u16 tx_sequence;
	u16 rx_sequence;
	bool rx_late;			/* the last frame was behind rx_sequence */
	unsigned int late_ticks;
	struct sk_buff_head arrived;	/* taken from the inbox */
	struct sk_buff_head early;	/* ahead of a missing frame, in order */
	unsigned long gap_deadline;
	struct sk_buff *partial;	/* the packet being rejoined */
	u16 partial_len;
	struct ibgw_lane lanes[IBGW_LANES];
};

int ibgw_link_init(struct ibgw_link *link, const struct ibgw_link_ops *ops,
		   struct ibgw_stats __percpu *stats);
void ibgw_link_destroy(struct ibgw_link *link);

void ibgw_link_kick(struct ibgw_link *link);
void ibgw_link_enable(struct ibgw_link *link, bool enable);
void ibgw_link_retrain(struct ibgw_link *link);

void ibgw_link_send(struct ibgw_link *link, struct sk_buff *skb, u32 limit);
bool ibgw_link_await_room(struct ibgw_link *link, u8 vl, u32 stop, u32 resume);

void ibgw_link_set_schedule(struct ibgw_link *link, const struct ibgw_schedule *schedule);
void ibgw_link_set_congestion(struct ibgw_link *link, const struct ibgw_congestion *congestion);
void ibgw_link_set_rate(struct ibgw_link *link, u32 rate);

static inline u32 ibgw_lane_depth(const struct ibgw_lane *lane)
{
	return max((s32)(READ_ONCE(lane->entered) - READ_ONCE(lane->departed)), 0);
}

/* The bytes that wait on a data VL. */
static inline u32 ibgw_link_depth(const struct ibgw_link *link, u8 vl)
{
	return ibgw_lane_depth(&link->lanes[vl]);
}

/* Stands for the packet that a data VL was last given. */
static inline u32 ibgw_link_position(const struct ibgw_link *link, u8 vl)
{
	return READ_ONCE(link->lanes[vl].entered);
}

/* Whether the packet that ends at @position is still in the lane. */
static inline bool ibgw_link_is_queued(const struct ibgw_link *link, u8 vl, u32 position)
{
	return position - 1 - READ_ONCE(link->lanes[vl].departed) < ibgw_link_depth(link, vl);
}

/* After a false answer, ops->writable is certain to be called by when the depth is @resume. */
static inline bool ibgw_link_has_room(struct ibgw_link *link, u8 vl, u32 stop, u32 resume)
{
	return likely(ibgw_link_depth(link, vl) < stop) ||
	       ibgw_link_await_room(link, vl, stop, resume);
}

#endif /* IBGW_LINK_LINK_H */
