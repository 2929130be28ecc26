/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The arithmetic of queues: when to mark or pause, whose turn it is, and how fast to send. */
#ifndef IBGW_WIRE_QUEUE_H
#define IBGW_WIRE_QUEUE_H

#include "base.h"

/* As many as there are data VLs. A set of either fits a u8. */
#define IBGW_PRIORITIES		8
#define IBGW_LEAST_RATE		1000U		/* kbit/s */
#define IBGW_MAX_RATE		1600000000U

/* Depths in bytes. ECN starts at ecn_min, and PFC or the withholding of credits at xoff. */
struct ibgw_thresholds {
	u32 ecn_min;
	u32 ecn_max;
	u32 xon;
	u32 xoff;
	u32 size;
	u8 ecn_percent;		/* at ecn_max; zero turns marking off */
};

/* Queues in traffic classes. The queues of one class take turns. */
struct ibgw_classes {
	u8 members[IBGW_PRIORITIES];
	u16 weights[IBGW_PRIORITIES];	/* a class with none gets only what the others leave */
	u8 strict;			/* these go before all others, the highest first */
};

/* Start-time fair queueing, whose shares do not depend on the packets' sizes. */
struct ibgw_arbiter {
	u64 starts[IBGW_PRIORITIES];
	u64 now;
	u8 last_queue[IBGW_PRIORITIES];
	u8 last_class;
};

extern const struct ibgw_classes ibgw_equal_classes;

int ibgw_arbiter_pick(struct ibgw_arbiter *arbiter, const struct ibgw_classes *classes, u8 ready);
void ibgw_arbiter_charge(struct ibgw_arbiter *arbiter, const struct ibgw_classes *classes,
			 unsigned int len);

/* What a packet adds to a depth. The floor bounds the number of small buffers. */
static inline u32 ibgw_queue_cost(unsigned int len)
{
	return len < 256 ? 256 : len;
}

/* RED, on the present depth. @random is uniform. */
static inline bool ibgw_should_mark(const struct ibgw_thresholds *limits, u32 depth, u16 random)
{
	if (depth <= limits->ecn_min || !limits->ecn_percent)
		return false;
	return depth > limits->ecn_max ||
	       (u64)random * 100 * (limits->ecn_max - limits->ecn_min) <
	       ((u64)(depth - limits->ecn_min) * limits->ecn_percent << 16);
}

/* Rates are in kbit/s, and times in nanoseconds. */
static inline u64 ibgw_time_for(u32 bytes, u32 rate)
{
	return div_u64((u64)bytes * 8000000, rate);
}

static inline u64 ibgw_bytes_in(u32 microseconds, u32 rate)
{
	return div_u64((u64)microseconds * rate, 8000);
}

/* When the next packet may go. A sender that was woken late may catch up on @slack. */
static inline u64 ibgw_pace(u64 next, u64 now, u64 slack, u32 bytes, u32 rate)
{
	return (next + slack < now ? now - slack : next) + ibgw_time_for(bytes, rate);
}

/* For a shaper: a scheduler's tick, unless that would be a large burst. */
static inline u64 ibgw_shaper_slack(u32 rate)
{
	u64 burst = ibgw_time_for(128 * 1024, rate);

	return burst < 4000000 ? burst : 4000000;
}

#endif /* IBGW_WIRE_QUEUE_H */
