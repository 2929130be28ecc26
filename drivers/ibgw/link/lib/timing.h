/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The time that packets spend in a gateway. A few are sampled as they enter, and carry that moment
 * in skb->tstamp; for all the others it is zero. With bottom halves off.
 */
#ifndef IBGW_LINK_LIB_TIMING_H
#define IBGW_LINK_LIB_TIMING_H

#include <linux/skbuff.h>

#include "stats.h"

void ibgw_timing_set(struct ibgw_stats __percpu *stats, u32 every);
ktime_t ibgw_timing_sample(struct ibgw_stats __percpu *stats);
void ibgw_timing_record(struct ibgw_stats __percpu *stats, bool to_ib, ktime_t entered);

/* The upper bound of a bucket, which belongs to it. The last has none. */
static inline u64 ibgw_timing_bound(unsigned int bucket)
{
	return 256ULL << bucket;
}

static inline void ibgw_timing_enter(struct ibgw_stats __percpu *stats, struct sk_buff *skb)
{
	skb_set_delivery_time(skb, 0, 0);
	if (unlikely(__this_cpu_dec_return(stats->until_sample) <= 0))
		skb->tstamp = ibgw_timing_sample(stats);
}

static inline void ibgw_timing_leave(struct ibgw_stats __percpu *stats, struct sk_buff *skb)
{
	if (likely(!skb->tstamp))
		return;
	ibgw_timing_record(stats, true, skb->tstamp);
	skb->tstamp = 0;
}

/*
 * Routing clears skb->tstamp, so the CPU keeps it until the packet reaches an uplink's qdisc. Zero
 * if @skb is not the one.
 */
static inline ktime_t ibgw_timing_resume(struct ibgw_stats __percpu *stats,
					 const struct sk_buff *skb)
{
	if (likely(__this_cpu_read(stats->routing) != skb))
		return 0;
	__this_cpu_write(stats->routing, NULL);
	return __this_cpu_read(stats->routing_since);
}

/* Around giving Linux a packet. Without an uplink's qdisc, it has left when Linux returns. */
static inline ktime_t ibgw_timing_hand_over(struct ibgw_stats __percpu *stats, struct sk_buff *skb)
{
	ktime_t entered = skb->tstamp;

	if (unlikely(entered)) {
		skb->tstamp = 0;
		__this_cpu_write(stats->routing, skb);
		__this_cpu_write(stats->routing_since, entered);
	}
	return entered;
}

static inline void ibgw_timing_handed_over(struct ibgw_stats __percpu *stats,
					   const struct sk_buff *gone, ktime_t entered)
{
	if (unlikely(entered) && ibgw_timing_resume(stats, gone))
		ibgw_timing_record(stats, false, entered);
}

#endif /* IBGW_LINK_LIB_TIMING_H */
