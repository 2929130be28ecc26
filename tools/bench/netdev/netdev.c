// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Pairs of Ethernet interfaces for measuring one hop. Like a NIC, each hands over its frames in
 * batches, in fresh buffers. One thread delivers one interface's frames at a time, so whatever
 * happens until the softirqs end is the work of forwarding that batch, without the sender's or the
 * receiver's.
 *
 * Interface N is paired with N ^ 1. In debugfs, ibgw_bench has:
 *
 *   watch	write an interface's number, to measure what it receives
 *   samples	a line for each batch since then
 *   cpu	where the thread runs
 *   as_list	whether a batch enters Linux as one list, as it does from a NIC with NAPI
 *   profile	see profile.c
 *
 * replay.c has the rest, which makes its own traffic.
 */
#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/etherdevice.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/sched/task_stack.h>
#include <net/dcbnl.h>
#include <trace/events/kmem.h>

#include "netdev.h"
#include "profile.h"
#include "replay.h"

#define DEVICES		IBGW_BENCH_DEVICES
#define BATCH		IBGW_BENCH_BATCH
#define QUEUE_LIMIT	4096
#define SAMPLES		200
#define ROUND_US	500
#define MAX_WAIT_ROUNDS	20
#define LOSSLESS_LIMIT	2

/* An instruction that does nothing, and that programs/accesses.c recognises. */
#define MARK(number)	({ asm volatile("nopl 0x1b6d0000 + " #number "(%%rax)" ::: "memory"); })

struct sample {
	u32 entered;
	u32 left;
	u32 same_buffer;	/* of those that left */
	u32 allocations;
	u64 ns;
};

struct ibgw_bench_dev ibgw_bench_devices[DEVICES];
DEFINE_MUTEX(ibgw_bench_lock);	/* netdev.h says what it guards */

static struct task_struct *thread;
static struct dentry *directory;
static bool as_list;

/* ibgw_bench_lock guards these. */
static struct sample samples[SAMPLES];
static unsigned int sample_count;
static unsigned int watched = DEVICES;

/* Only the thread uses these. */
static struct sample *open_sample;
static struct sk_buff_head transmitted;

static bool ibgw_bench_measuring(void)
{
	return current == thread && open_sample;
}

static struct ibgw_bench_dev *ibgw_bench_dev(const struct net_device *dev)
{
	return &ibgw_bench_devices[*(int *)netdev_priv(dev)];
}

/* Puts a frame that has been transmitted on the wire to the other interface of its pair. */
void ibgw_bench_enqueue(struct sk_buff *skb)
{
	struct ibgw_bench_dev *peer = ibgw_bench_dev(skb->dev)->peer;
	struct sk_buff *copy = NULL;

	if (skb_queue_len_lockless(&peer->rx_queue) < QUEUE_LIMIT)
		copy = netdev_alloc_skb_ip_align(peer->dev, skb->len);
	if (copy) {
		skb_copy_bits(skb, 0, skb_put(copy, skb->len), skb->len);
		copy->protocol = eth_type_trans(copy, peer->dev);
		skb_queue_tail(&peer->rx_queue, copy);
	}
	consume_skb(skb);
}

static netdev_tx_t ibgw_bench_start_xmit(struct sk_buff *skb, struct net_device *dev)
{
	struct ibgw_bench_dev *bdev = ibgw_bench_dev(dev);

	if (bdev->has_ring) {
		__skb_queue_tail(&bdev->tx_posted, skb);
		if (!netdev_xmit_more())
			skb_queue_splice_tail_init(&bdev->tx_posted, &bdev->tx_ring);
	} else if (ibgw_bench_measuring()) {
		__skb_queue_tail(&transmitted, skb);
	} else {
		ibgw_bench_enqueue(skb);
	}
	return NETDEV_TX_OK;
}

void ibgw_bench_add_ring(struct ibgw_bench_dev *bdev)
{
	netif_tx_lock_bh(bdev->dev);
	bdev->has_ring = true;
	netif_tx_unlock_bh(bdev->dev);
}

/* Bottom halves must be off. */
void ibgw_bench_empty_ring(struct ibgw_bench_dev *bdev, struct sk_buff_head *frames)
{
	struct netdev_queue *queue = netdev_get_tx_queue(bdev->dev, 0);

	__skb_queue_head_init(frames);
	if (skb_queue_empty_lockless(&bdev->tx_ring))
		return;
	__netif_tx_lock(queue, smp_processor_id());
	skb_queue_splice_init(&bdev->tx_ring, frames);
	__netif_tx_unlock(queue);
}

static void ibgw_bench_count_kmalloc(void *data, unsigned long site, const void *object,
				     size_t wanted, size_t given, gfp_t flags, int node)
{
	if (ibgw_bench_measuring())
		open_sample->allocations++;
}

static void ibgw_bench_count_cache_alloc(void *data, unsigned long site, const void *object,
					 struct kmem_cache *cache, gfp_t flags, int node)
{
	ibgw_bench_count_kmalloc(data, site, object, 0, 0, flags, node);
}

static void ibgw_bench_touch(const void *start, const void *end)
{
	for (start = PTR_ALIGN_DOWN(start, L1_CACHE_BYTES); start < end; start += L1_CACHE_BYTES)
		READ_ONCE(*(const u8 *)start);
}

/* Marks in a trace the memory that is private to this batch, and that a later batch may reuse. */
static void ibgw_bench_touch_own_memory(struct sk_buff **batch)
{
	int i;

	MARK(1);
	ibgw_bench_touch(task_stack_page(current), task_stack_page(current) + THREAD_SIZE);
	for (i = 0; i < BATCH; i++) {
		ibgw_bench_touch(batch[i], batch[i] + 1);
		ibgw_bench_touch(batch[i]->head, skb_shinfo(batch[i]) + 1);
	}
}

static void ibgw_bench_receive_batch(struct sk_buff **batch)
{
	LIST_HEAD(list);
	int i;

	if (!READ_ONCE(as_list)) {
		for (i = 0; i < BATCH; i++)
			netif_receive_skb(batch[i]);
		return;
	}
	for (i = 0; i < BATCH; i++)
		list_add_tail(&batch[i]->list, &list);
	netif_receive_skb_list(&list);
}

static void ibgw_bench_measure(struct ibgw_bench_dev *bdev, struct sample *sample)
{
	struct sk_buff *batch[BATCH], *skb;
	void *buffers[BATCH];
	u64 start;
	int i;

	*sample = (struct sample) { .entered = BATCH };
	for (i = 0; i < BATCH; i++) {
		batch[i] = skb_dequeue(&bdev->rx_queue);
		buffers[i] = batch[i]->head;
	}
	local_bh_disable();
	ibgw_bench_touch_own_memory(batch);
	open_sample = sample;
	ibgw_bench_profile_tag(0);
	ibgw_bench_profile_begin();
	start = ktime_get_ns();
	MARK(2);
	ibgw_bench_receive_batch(batch);
	local_bh_enable();
	MARK(3);
	sample->ns = ktime_get_ns() - start;
	ibgw_bench_profile_end();

	local_bh_disable();
	open_sample = NULL;
	while ((skb = __skb_dequeue(&transmitted))) {
		sample->left += skb->dev != bdev->dev;
		for (i = 0; i < BATCH; i++)
			sample->same_buffer += skb->dev != bdev->dev && skb->head == buffers[i];
		ibgw_bench_enqueue(skb);
	}
	local_bh_enable();
}

void ibgw_bench_receive_all(struct ibgw_bench_dev *bdev)
{
	unsigned int count = skb_queue_len_lockless(&bdev->rx_queue);

	local_bh_disable();
	while (count--)
		netif_receive_skb(skb_dequeue(&bdev->rx_queue));
	local_bh_enable();
}

static int ibgw_bench_thread(void *unused)
{
	unsigned int i, waited = 0;

	while (!kthread_should_stop()) {
		mutex_lock(&ibgw_bench_lock);
		ibgw_bench_replay_idle();
		for (i = 0; i < DEVICES; i++) {
			struct ibgw_bench_dev *bdev = &ibgw_bench_devices[i];

			if (i != watched || sample_count == SAMPLES) {
				ibgw_bench_receive_all(bdev);
			} else if (skb_queue_len_lockless(&bdev->rx_queue) >= BATCH) {
				ibgw_bench_measure(bdev, &samples[sample_count++]);
				waited = 0;
			} else if (++waited > MAX_WAIT_ROUNDS) {
				ibgw_bench_receive_all(bdev);
				waited = 0;
			}
		}
		mutex_unlock(&ibgw_bench_lock);
		usleep_range(ROUND_US, 2 * ROUND_US);
	}
	return 0;
}

static int ibgw_bench_set_watched(void *unused, u64 number)
{
	mutex_lock(&ibgw_bench_lock);
	watched = min_t(u64, number, DEVICES);
	sample_count = 0;
	mutex_unlock(&ibgw_bench_lock);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(watch_fops, NULL, ibgw_bench_set_watched, "%llu\n");

static int ibgw_bench_set_cpu(void *unused, u64 cpu)
{
	return cpu < nr_cpu_ids ? set_cpus_allowed_ptr(thread, cpumask_of(cpu)) : -EINVAL;
}
DEFINE_DEBUGFS_ATTRIBUTE(cpu_fops, NULL, ibgw_bench_set_cpu, "%llu\n");

static int ibgw_bench_samples_show(struct seq_file *file, void *unused)
{
	const struct sample *sample;

	mutex_lock(&ibgw_bench_lock);
	for (sample = samples; sample < samples + sample_count; sample++)
		seq_printf(file, "%u %u %u %u %llu\n", sample->entered, sample->left,
			   sample->same_buffer, sample->allocations, sample->ns);
	mutex_unlock(&ibgw_bench_lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(ibgw_bench_samples);

static const struct net_device_ops ibgw_bench_netdev_ops = {
	.ndo_start_xmit = ibgw_bench_start_xmit,
};

/* For tests of an uplink that does its own PFC. The setting is stored, and has no effect. */
static int ibgw_bench_get_pfc(struct net_device *dev, struct ieee_pfc *pfc)
{
	pfc->pfc_cap = LOSSLESS_LIMIT;
	pfc->pfc_en = ibgw_bench_dev(dev)->pfc;
	return 0;
}

static int ibgw_bench_set_pfc(struct net_device *dev, struct ieee_pfc *pfc)
{
	if (hweight8(pfc->pfc_en) > LOSSLESS_LIMIT)
		return -EINVAL;
	ibgw_bench_dev(dev)->pfc = pfc->pfc_en;
	return 0;
}

static const struct dcbnl_rtnl_ops ibgw_bench_dcb_ops = {
	.ieee_getpfc = ibgw_bench_get_pfc,
	.ieee_setpfc = ibgw_bench_set_pfc,
};

static int ibgw_bench_add_dev(int number)
{
	struct net_device *dev = alloc_netdev(sizeof(number), "bench%d", NET_NAME_ENUM,
					      ether_setup);
	struct ibgw_bench_dev *bdev = &ibgw_bench_devices[number];
	int err;

	if (!dev)
		return -ENOMEM;
	*(int *)netdev_priv(dev) = number;
	eth_hw_addr_random(dev);
	dev->netdev_ops = &ibgw_bench_netdev_ops;
	dev->dcbnl_ops = &ibgw_bench_dcb_ops;
	dev->priv_flags |= IFF_NO_QUEUE;
	dev->features = NETIF_F_SG;
	dev->max_mtu = ETH_MAX_MTU;
	bdev->dev = dev;
	bdev->peer = &ibgw_bench_devices[number ^ 1];
	skb_queue_head_init(&bdev->rx_queue);
	__skb_queue_head_init(&bdev->tx_posted);
	__skb_queue_head_init(&bdev->tx_ring);
	err = register_netdev(dev);
	if (err)
		free_netdev(dev);
	return err;
}

/* It lives as long as its guest: there is no exit, and a failure leaves only idle interfaces. */
static int __init ibgw_bench_init(void)
{
	int i, err = 0;

	__skb_queue_head_init(&transmitted);
	for (i = 0; i < DEVICES && !err; i++)
		err = ibgw_bench_add_dev(i);
	if (IS_ENABLED(CONFIG_TRACEPOINTS)) {
		err = err ?: register_trace_kmalloc(ibgw_bench_count_kmalloc, NULL);
		err = err ?: register_trace_kmem_cache_alloc(ibgw_bench_count_cache_alloc, NULL);
	}
	thread = err ? ERR_PTR(err) : kthread_create(ibgw_bench_thread, NULL, KBUILD_MODNAME);
	if (WARN_ON(IS_ERR(thread)))
		return 0;
	sched_set_fifo(thread);
	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file_unsafe("watch", 0200, directory, NULL, &watch_fops);
	debugfs_create_file("samples", 0400, directory, NULL, &ibgw_bench_samples_fops);
	debugfs_create_file_unsafe("cpu", 0200, directory, NULL, &cpu_fops);
	debugfs_create_bool("as_list", 0600, directory, &as_list);
	ibgw_bench_profile_init(directory);
	ibgw_bench_replay_init(directory);
	wake_up_process(thread);
	return 0;
}
module_init(ibgw_bench_init);

MODULE_DESCRIPTION("Interfaces that measure the cost of forwarding, for ibgw's lab");
MODULE_LICENSE("GPL");
