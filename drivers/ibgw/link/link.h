/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One end of a point-to-point InfiniBand link.
 *
 * A link has several channels. Each keeps its own order and credits, and does its work in its own
 * NAPI poll, so they can run on different CPUs. The first channel's poll also trains the link.
 */
#ifndef IBGW_LINK_LINK_H
#define IBGW_LINK_LINK_H

#include <linux/hrtimer.h>
#include <linux/netdevice.h>
#include <linux/smp.h>
#include <linux/timer.h>
#include <linux/workqueue.h>

#include "link/lib/skb.h"
#include "link/lib/timing.h"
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

struct ibgw_channel;
struct ibgw_link;

/*
 * Called from the channels' polls, several at once, except for carrier_gone. Only the first
 * channel calls changed, congestion_changed and tick. Those after dropped are optional.
 */
struct ibgw_link_ops {
	/*
	 * Takes what it can from the head of one VL's packets, and returns their blocks. It is
	 * offered the rest after ibgw_link_offer_again().
	 */
	unsigned int (*receive)(struct ibgw_channel *channel, struct sk_buff_head *packets);
	void (*changed)(struct ibgw_link *link, bool up);
	/* The carrier is being unregistered; under RTNL, after the link has let go of it. */
	void (*carrier_gone)(struct ibgw_link *link);
	/* Also from whoever sends. */
	void (*dropped)(struct ibgw_link *link, enum ibgw_drop reason);
	/* The owner's own work. Returns true if more of it could be done at once. */
	bool (*poll)(struct ibgw_channel *channel, int budget);
	/* A lane or a VL that had no room has some again. From any channel's poll. */
	void (*writable)(struct ibgw_channel *channel, u8 vl);
	/* The watchdog has begun to discard on a VL's first channel, or ceased on its last. */
	void (*stalled)(struct ibgw_link *link, u8 vl, bool stalled);
	/* link->congestion has other values. */
	void (*congestion_changed)(struct ibgw_link *link);
	void (*tick)(struct ibgw_link *link);
};

/* Sees every whole packet that crosses a link, on several CPUs at once. */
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

/* What holds for one training. Each channel works from a copy. */
struct ibgw_training {
	u32 serial;
	__be32 epoch;
	__be32 far_epoch;
	bool has_channels;	/* so the far end also takes channel flow frames */
};

/* One VL of one channel, outbound. */
struct ibgw_lane {
	/* The queue's lock guards this group: anyone may send. */
	struct sk_buff_head tx;
	u32 entered;			/* bytes, ever */
	u32 wake_below;			/* the depth that somebody waits for, or zero */

	/* The channel's tx_lock guards the rest, but its poll raises the limit without. */
	struct sk_buff_head sending;	/* taken from tx */
	u32 departed;
	struct ibgw_tx_credits credits;
	u32 sent_at_tick;
	bool awaits_credits;		/* it has packets but no credits */
	bool stalled;			/* and has had for too long */
	unsigned int waited_ticks;
};

/* One VL of one channel, inbound. It belongs to the channel's poll. */
struct ibgw_rx_lane {
	struct sk_buff_head fresh;	/* for receive_list in this poll; none is refused then */
	struct sk_buff_head refused;	/* by the owner, or behind one that was */
	struct ibgw_rx_credits credits;
	u32 arrived;			/* blocks, since measured_us */
	u32 measured_us;
};

/* See placement.c. The channel's poll writes it, and the others read it. */
struct ibgw_placement {
	unsigned long reviewed;
	int cpu;		/* where it runs while it takes much of a CPU, or -1 */
	bool pinned;		/* its poll is sent there */
};

struct ibgw_channel {
	struct ibgw_link *link;
	u8 index;
	u32 tx_hash;
	struct ibgw_training training;	/* the poll writes it, under tx_lock */
	struct ibgw_placement placement;

	struct napi_struct napi ____cacheline_aligned_in_smp;
	call_single_data_t schedule_there;
	struct work_struct schedule_there_rt;
	struct work_struct kick;
	struct timer_list gap_timer;
	struct sk_buff_head inbox;	/* its lock guards it: frames arrive on any CPU */
	u32 inbox_limit;
	int origin;			/* the CPU that last scheduled the poll */
	unsigned long backlogged;	/* the lanes that may have packets, or are stalled */

	/* This group belongs to the poll. The first channel's tick clears heard. */
	u16 rx_sequence ____cacheline_aligned_in_smp;
	bool heard;
	bool in_step;			/* the last frame was of this training, and due */
	bool rx_late;			/* or it was behind rx_sequence */
	bool flow_due;
	u32 ticks;			/* the link's, as far as it has acted on them */
	u32 polled;			/* frames, ever, for tracing */
	u64 work_ns;			/* in its polls, since the placement was reviewed */
	bool streamed;			/* since its last tick */
	__be32 echo;			/* the far end's probe, to answer */
	unsigned long to_review;	/* the inbound lanes that got packets, or still have some */
	struct sk_buff_head arrived;	/* taken from the inbox */
	struct sk_buff_head early;	/* ahead of a missing frame, in order */
	unsigned long gap_deadline;
	struct sk_buff *partial;	/* the packet being rejoined */
	u16 partial_len;		/* as it will be */
	struct ibgw_rx_lane rx_lanes[IBGW_LANES];

	/* Guards the rest, and keeps frames in order as far as the medium. */
	spinlock_t tx_lock ____cacheline_aligned_in_smp;
	u16 tx_sequence;
	struct sk_buff_head frames;	/* for the medium, before the lock is released */
	u32 schedule_serial;
	struct ibgw_schedule schedule;
	struct ibgw_arbiter high;
	struct ibgw_arbiter low;
	u32 high_bytes;			/* since the last low packet */
	struct ibgw_lane lanes[IBGW_LANES];
};

struct ibgw_link {
	const struct ibgw_link_ops *ops;
	struct ibgw_stats __percpu *stats;
	struct ibgw_channel *channels[IBGW_MAX_CHANNELS];
	u8 channel_limit;		/* how many exist: a power of two */
	unsigned long flags;
	u8 wanted_speed;		/* set before the link is enabled */
	u32 wanted_rate;		/* kbit/s, or zero for no limit */
	u32 stall_ms;			/* zero turns the watchdog off */

	/* Written under RTNL. The medium is a carrier, or another link in this kernel. */
	struct net_device __rcu *carrier;
	struct ibgw_link __rcu *twin;
	struct ibgw_tap __rcu *tap;
	struct packet_type handler;
	netdevice_tracker tracker;
	struct list_head attached;
	bool unplugged;

	/* The first channel's poll writes this group. */
	enum ibgw_link_state state;
	struct ibgw_training training;	/* under settings_lock */
	u8 channel_count;		/* how many both ends have */
	u8 far_address[ETH_ALEN] __aligned(2);
	u16 far_mtu;
	u8 speed;
	struct ibgw_congestion congestion;	/* the far end's, checked */
	u32 far_rate;
	u32 rate;			/* the lower of the two ends' */
	u32 ticks;
	u32 round_trip_us;
	__be32 probe;			/* the time in the last one that was sent */
	u32 carried;			/* blocks, as of the last echo */
	unsigned int silent_ticks;
	unsigned int late_ticks;
	bool running;
	bool probe_due;
	bool hello_due;

	spinlock_t settings_lock;	/* guards changes to this group */
	u32 schedule_serial;
	struct ibgw_schedule schedule;
	struct ibgw_congestion wanted_congestion;
	u32 wake_below[IBGW_DATA_VLS];	/* as a lane's, for the sum of a VL's lanes */
	u8 stalled_lanes[IBGW_DATA_VLS];

	unsigned long streaming;	/* the channels that receive more than chatter */
	struct net_device *napi_dev;
	struct timer_list tick_timer;

	/* The blocks by which windows may still exceed the base window. */
	atomic_t spare_blocks ____cacheline_aligned_in_smp;
	atomic_t refused_bytes;		/* the memory of the packets that the owner has refused */

	/* With a rate, the channels send as one. This guards the rest, and the first's arbiters. */
	spinlock_t pace_lock ____cacheline_aligned_in_smp;
	u64 next_departure;
	struct hrtimer pace_timer;
	atomic_t queued;		/* packets, ever: their order over all channels */
};

int ibgw_link_init(struct ibgw_link *link, const struct ibgw_link_ops *ops,
		   struct ibgw_stats __percpu *stats);
int ibgw_link_init_channels(struct ibgw_link *link, const struct ibgw_link_ops *ops,
			    struct ibgw_stats __percpu *stats, unsigned int channels);
void ibgw_link_destroy(struct ibgw_link *link);

void ibgw_link_kick(struct ibgw_link *link);
void ibgw_link_offer_again(struct ibgw_link *link);
void ibgw_link_enable(struct ibgw_link *link, bool enable);
void ibgw_link_retrain(struct ibgw_link *link);

void ibgw_link_set_schedule(struct ibgw_link *link, const struct ibgw_schedule *schedule);
void ibgw_link_set_congestion(struct ibgw_link *link, const struct ibgw_congestion *congestion);
void ibgw_link_set_rate(struct ibgw_link *link, u32 rate);

/* The channel that carries a QP's packets. */
static inline struct ibgw_channel *ibgw_link_channel(const struct ibgw_link *link, u32 qpn)
{
	return link->channels[qpn & (READ_ONCE(link->channel_count) - 1)];
}

/* For an ops->receive that handles one packet at a time. @take returns false to leave one. */
static __always_inline unsigned int
ibgw_channel_take_each(struct ibgw_channel *channel, struct sk_buff_head *packets,
		       bool (*take)(struct ibgw_channel *channel, struct sk_buff *skb))
{
	unsigned int blocks = 0, len;
	struct sk_buff *skb;

	while ((skb = __skb_dequeue(packets))) {
		len = skb->len;
		if (!take(channel, skb)) {
			__skb_queue_head(packets, skb);
			break;
		}
		blocks += ibgw_blocks(len);
	}
	return blocks;
}

#endif /* IBGW_LINK_LINK_H */
