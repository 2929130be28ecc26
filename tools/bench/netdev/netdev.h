/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_BENCH_NETDEV_H
#define IBGW_BENCH_NETDEV_H

#include <linux/mutex.h>
#include <linux/netdevice.h>

#define IBGW_BENCH_DEVICES	12
#define IBGW_BENCH_BATCH	64

struct ibgw_bench_dev {
	struct net_device *dev;
	struct ibgw_bench_dev *peer;
	struct sk_buff_head rx_queue;
	u8 pfc;

	/* Once this is set, frames wait in a ring, as in a NIC. The transmit lock guards these. */
	bool has_ring;
	struct sk_buff_head tx_posted;		/* sent with xmit_more */
	struct sk_buff_head tx_ring;		/* the doorbell has been rung for these */
};

extern struct ibgw_bench_dev ibgw_bench_devices[IBGW_BENCH_DEVICES];

/* Whoever holds it delivers all frames. It guards the samples and all that a replay uses. */
extern struct mutex ibgw_bench_lock;

void ibgw_bench_enqueue(struct sk_buff *skb);
void ibgw_bench_receive_all(struct ibgw_bench_dev *bdev);
void ibgw_bench_add_ring(struct ibgw_bench_dev *bdev);
void ibgw_bench_empty_ring(struct ibgw_bench_dev *bdev, struct sk_buff_head *frames);

#endif /* IBGW_BENCH_NETDEV_H */
