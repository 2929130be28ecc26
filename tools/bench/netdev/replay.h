/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_BENCH_REPLAY_H
#define IBGW_BENCH_REPLAY_H

#include <linux/debugfs.h>

void ibgw_bench_replay_init(struct dentry *directory);

/* Between replays, this keeps frames moving through the interfaces that streams have used. */
void ibgw_bench_replay_idle(void);

#endif /* IBGW_BENCH_REPLAY_H */
