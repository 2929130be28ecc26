/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_BENCH_PROFILE_H
#define IBGW_BENCH_PROFILE_H

#include <linux/debugfs.h>

#define IBGW_BENCH_UNTAGGED	-1

extern int ibgw_bench_current_tag;

/* Says whose work follows. The profile leaves out what is untagged. */
static inline void ibgw_bench_profile_tag(int tag)
{
	WRITE_ONCE(ibgw_bench_current_tag, tag);
}

void ibgw_bench_profile_init(struct dentry *directory);

/* Around a batch or a replay, under ibgw_bench_lock. */
void ibgw_bench_profile_begin(void);
void ibgw_bench_profile_end(void);

#endif /* IBGW_BENCH_PROFILE_H */
