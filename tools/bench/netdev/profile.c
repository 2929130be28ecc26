// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Where a batch's instructions go. While `profiling` is set, a timer interrupts each batch at
 * random intervals, which spoils its time. Reading `profile` takes the addresses that it found.
 */
#include "profile.h"

#include <linux/hrtimer.h>
#include <linux/ptrace.h>
#include <linux/random.h>
#include <asm/irq_regs.h>

#define HITS		100000
#define LEAST_GAP_NS	3000	/* more than an interrupt takes to return */
#define GAP_RANGE_NS	8192

static struct hrtimer timer;
static bool profiling;

/* Only read while nothing is measured. */
static unsigned long hits[HITS];
static unsigned int hit_count;

static ktime_t ibgw_bench_profile_gap(void)
{
	return LEAST_GAP_NS + get_random_u32() % GAP_RANGE_NS;
}

static enum hrtimer_restart ibgw_bench_profile_hit(struct hrtimer *unused)
{
	if (hit_count < HITS)
		hits[hit_count++] = instruction_pointer(get_irq_regs());
	hrtimer_set_expires(&timer, ktime_get() + ibgw_bench_profile_gap());
	return HRTIMER_RESTART;
}

void ibgw_bench_profile_begin(void)
{
	if (READ_ONCE(profiling))
		hrtimer_start(&timer, ibgw_bench_profile_gap(), HRTIMER_MODE_REL_PINNED_HARD);
}

void ibgw_bench_profile_end(void)
{
	hrtimer_cancel(&timer);
}

static int ibgw_bench_profile_show(struct seq_file *file, void *unused)
{
	unsigned int i;

	for (i = 0; i < hit_count; i++)
		seq_printf(file, "%pS\n", (void *)hits[i]);
	if (!seq_has_overflowed(file))
		hit_count = 0;
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(ibgw_bench_profile);

void ibgw_bench_profile_init(struct dentry *directory)
{
	hrtimer_setup(&timer, ibgw_bench_profile_hit, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_PINNED_HARD);
	debugfs_create_bool("profiling", 0600, directory, &profiling);
	debugfs_create_file("profile", 0400, directory, NULL, &ibgw_bench_profile_fops);
}
