/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_BENCH_PROFILE_H
#define IBGW_BENCH_PROFILE_H

#include <linux/debugfs.h>

void ibgw_bench_profile_init(struct dentry *directory);

/* Around each batch, in the one thread that measures. */
void ibgw_bench_profile_begin(void);
void ibgw_bench_profile_end(void);

#endif /* IBGW_BENCH_PROFILE_H */
