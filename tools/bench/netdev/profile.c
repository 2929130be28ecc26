// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Where the time goes. While `profiling` is set, a timer interrupts the work at random intervals,
 * which spoils its time. Reading `profile` takes the addresses that it found, each after its tag.
 * While `profile_all` is set too, the work is whatever the guest does, and not just batches.
 * User-mode Linux gives an address of zero for an interrupt that had to wait.
 */
#include "profile.h"

#include <linux/hrtimer.h>
#include <linux/ptrace.h>
#include <linux/random.h>
#include <asm/irq_regs.h>

#include "netdev.h"

#define HITS		100000
/* More than an interrupt takes to return. In User-mode Linux, it is a signal. */
#define LEAST_GAP_NS	(IS_ENABLED(CONFIG_UML) ? 30000 : 3000)
#define GAP_RANGE_NS	(IS_ENABLED(CONFIG_UML) ? 32768 : 8192)

int ibgw_bench_current_tag;

static struct hrtimer timer;
static bool profiling;

/* Only read while nothing is measured. */
static struct hit {
	unsigned long address;
	int tag;
} hits[HITS];
static unsigned int hit_count;

static ktime_t ibgw_bench_profile_gap(void)
{
	return LEAST_GAP_NS + get_random_u32() % GAP_RANGE_NS;
}

static enum hrtimer_restart ibgw_bench_profile_hit(struct hrtimer *unused)
{
	int tag = READ_ONCE(ibgw_bench_current_tag);

	if (hit_count < HITS && tag != IBGW_BENCH_UNTAGGED)
		hits[hit_count++] = (struct hit) { instruction_pointer(get_irq_regs()), tag };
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
		seq_printf(file, "%d %pS\n", hits[i].tag, (void *)hits[i].address);
	if (!seq_has_overflowed(file))
		hit_count = 0;
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(ibgw_bench_profile);

static int ibgw_bench_profile_set_all(void *unused, u64 on)
{
	mutex_lock(&ibgw_bench_lock);
	ibgw_bench_profile_tag(0);
	if (on)
		ibgw_bench_profile_begin();
	else
		ibgw_bench_profile_end();
	mutex_unlock(&ibgw_bench_lock);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(all_fops, NULL, ibgw_bench_profile_set_all, "%llu\n");

void ibgw_bench_profile_init(struct dentry *directory)
{
	hrtimer_setup(&timer, ibgw_bench_profile_hit, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_PINNED_HARD);
	debugfs_create_bool("profiling", 0600, directory, &profiling);
	debugfs_create_file_unsafe("profile_all", 0200, directory, NULL, &all_fops);
	debugfs_create_file("profile", 0400, directory, NULL, &ibgw_bench_profile_fops);
}
