// SPDX-License-Identifier: GPL-2.0-or-later
#include "timing.h"

#include <linux/random.h>

/* How often a CPU looks again while sampling is off, should it have missed the change. */
#define IDLE_PACKETS 1024

/**
 * ibgw_timing_set() - Choose how many packets are timed
 * @stats: the counters of the gateway or HCA
 * @every: one packet in so many, on average; zero for none
 */
void ibgw_timing_set(struct ibgw_stats __percpu *stats, u32 every)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		WRITE_ONCE(per_cpu_ptr(stats, cpu)->sample_every, every);
		WRITE_ONCE(per_cpu_ptr(stats, cpu)->until_sample, 0);
	}
}

/* The gaps are random, or a message of as many packets would always have the same one timed. */
ktime_t ibgw_timing_sample(struct ibgw_stats __percpu *stats)
{
	u32 every = __this_cpu_read(stats->sample_every);

	lockdep_assert_in_softirq();
	__this_cpu_write(stats->until_sample,
			 every ? 1 + reciprocal_scale(get_random_u32(), 2 * every - 1) :
				 IDLE_PACKETS);
	return every ? ktime_get() : 0;
}

/**
 * ibgw_timing_record() - Add a packet that leaves now to the histogram
 * @stats: the counters of the gateway or HCA
 * @to_ib: its direction
 * @entered: when it entered, by ktime_get()
 *
 * Context: With bottom halves off.
 */
void ibgw_timing_record(struct ibgw_stats __percpu *stats, bool to_ib, ktime_t entered)
{
	u64 ns = max_t(s64, ktime_get() - entered, 1);
	unsigned int bucket = fls64(div64_u64(ns - 1, ibgw_timing_bound(0)));

	lockdep_assert_in_softirq();
	__this_cpu_inc(stats->times[to_ib].buckets[min(bucket, IBGW_TIME_BUCKETS - 1)]);
	__this_cpu_add(stats->times[to_ib].sum_ns, ns);
}
