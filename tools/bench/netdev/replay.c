// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Sends streams of packets through Linux as fast as it takes them, and times that. The streams take
 * turns, in slices. Each batch enters as a list from a NAPI poll, and ends in a transmit ring.
 * Filling the buffers and emptying the ring are the driver's work, and the only time that does not
 * count. In debugfs:
 *
 *   stream	write a file's path, to add its stream; or an empty line, to remove all
 *   slice_us	how long a slice lasts
 *   replay	write how many slices each stream is to have; this returns when they are over
 *   slices	a line for each of those
 *   streams	a line for each stream, on what has crossed
 *
 * One CPU has to do all the work, so the guest must have no other.
 */
#include "replay.h"

#include <linux/etherdevice.h>
#include <linux/netfilter.h>
#include <linux/rtnetlink.h>
#include <linux/sched/signal.h>

#include "profile.h"
#include "splice.h"

#define STREAMS		4
#define SLICES		16384
#define PATIENCE	(5 * HZ)
#define NET_SOFTIRQS	(BIT(NET_RX_SOFTIRQ) | BIT(NET_TX_SOFTIRQ))
/* The profile's tags are the numbers of the streams, and this. */
#define BACKGROUND	STREAMS

struct port {
	struct ibgw_bench_end end;	/* `other` is NULL unless it is a carrier */
	struct napi_struct napi;
	struct sk_buff_head batch;
};

struct source {
	struct ibgw_bench_stream *stream;
	struct ibgw_bench_buffers buffers;
};

struct slice {
	u32 stream;
	u32 packets;
	u64 ns;
	u64 background_ns;	/* timers, RCU, other tasks, and the real ends' own frames */
};

/* ibgw_bench_lock guards all of these. */
static struct port ports[IBGW_BENCH_DEVICES];
static struct source sources[STREAMS];
static unsigned int source_count;
static struct slice slices[SLICES];
static unsigned int slice_count;
/* When a poll ended with other softirqs than the network's waiting, or zero. */
static u64 interrupted;

static u32 slice_us = 20000;

static int ibgw_bench_replay_poll(struct napi_struct *napi, int budget)
{
	struct port *port = container_of(napi, struct port, napi);
	struct sk_buff_head *batch = &port->batch;
	int count = skb_queue_len(batch);
	LIST_HEAD(list);

	if (!budget)
		return 0;
	/* A driver links its list as it builds the buffers. The queue has the same links. */
	if (count) {
		list.next = &skb_peek(batch)->list;
		list.prev = &skb_peek_tail(batch)->list;
		list.next->prev = &list;
		list.prev->next = &list;
		__skb_queue_head_init(batch);
	}
	netif_receive_skb_list(&list);
	count = min(count, budget - 1);
	napi_complete_done(napi, count);
	if (local_softirq_pending() & ~NET_SOFTIRQS)
		interrupted = ktime_get_ns();
	return count;
}

/* Frees what belongs to @stream, which may be NULL, and passes the rest on. */
static void ibgw_bench_replay_sink(struct port *port, struct ibgw_bench_stream *stream)
{
	struct sk_buff_head frames;
	struct sk_buff *skb;
	bool passes;

	ibgw_bench_empty_ring(port->end.bdev, &frames);
	while ((skb = __skb_dequeue(&frames))) {
		if (port->end.other)
			passes = ibgw_bench_end_receive(&port->end, skb, stream);
		else
			passes = !stream || !ibgw_bench_stream_take(stream, skb, 0, 0, skb->len);
		if (passes)
			ibgw_bench_enqueue(skb);
		else
			napi_consume_skb(skb, IBGW_BENCH_BATCH);
	}
}

/* The credits that @stream earns are part of its cost, so they come with its next batch. */
static void ibgw_bench_replay_sink_all(struct ibgw_bench_stream *stream)
{
	struct port *port, *egress = stream ? &ports[stream->header->egress] : NULL;

	lockdep_assert_held(&ibgw_bench_lock);
	for (port = ports; port < ports + ARRAY_SIZE(ports); port++)
		ibgw_bench_replay_sink(port, port == egress ? stream : NULL);
	for (port = ports; port < ports + ARRAY_SIZE(ports); port++)
		if (port->end.other)
			ibgw_bench_end_return_credits(&port->end, port == egress ? &port->batch :
						      &port->end.bdev->rx_queue);
}

void ibgw_bench_replay_idle(void)
{
	local_bh_disable();
	ibgw_bench_replay_sink_all(NULL);
	local_bh_enable();
}

static int ibgw_bench_replay_fill_link(struct source *source, struct port *port)
{
	unsigned int len = source->stream->header->packet_len;
	unsigned int count = IBGW_BENCH_BATCH / ibgw_bench_end_frames(&port->end, len);
	int err = 0;

	while (count-- && !err && ibgw_bench_end_has_credit(&port->end, len))
		err = ibgw_bench_end_send(&port->end, ibgw_bench_stream_next(source->stream), len,
					  &source->buffers, &port->batch);
	return err;
}

static int ibgw_bench_replay_fill_ethernet(struct source *source, struct port *port)
{
	struct ibgw_bench_stream *stream = source->stream;
	struct sk_buff *skb;

	while (skb_queue_len(&port->batch) < IBGW_BENCH_BATCH) {
		skb = ibgw_bench_buffers_next(&source->buffers);
		if (!skb)
			return -ENOMEM;
		skb_put_data(skb, ibgw_bench_stream_next(stream), stream->header->packet_len);
		skb->protocol = eth_type_trans(skb, port->end.bdev->dev);
		__skb_queue_tail(&port->batch, skb);
	}
	return 0;
}

static int ibgw_bench_replay_fill(struct source *source)
{
	const struct ibgw_bench_stream_header *header = source->stream->header;
	struct port *port = &ports[header->ingress];
	int err;

	/* Linux has left the last poll to ksoftirqd. */
	if (!skb_queue_empty(&port->batch))
		return 0;
	err = header->from_link ? ibgw_bench_replay_fill_link(source, port) :
				  ibgw_bench_replay_fill_ethernet(source, port);
	if (header->cold)
		ibgw_bench_buffers_chill(&port->batch);
	return err;
}

static bool ibgw_bench_replay_has_background(void)
{
	int i;

	for (i = 0; i < IBGW_BENCH_DEVICES; i++)
		if (!skb_queue_empty_lockless(&ibgw_bench_devices[i].rx_queue))
			return true;
	return local_softirq_pending() || need_resched();
}

/* Bottom halves are off before and after. */
static void ibgw_bench_replay_run_background(struct slice *slice)
{
	u64 start = ktime_get_ns();
	int i;

	ibgw_bench_profile_tag(BACKGROUND);
	local_bh_enable();
	for (i = 0; i < IBGW_BENCH_DEVICES; i++)
		ibgw_bench_receive_all(&ibgw_bench_devices[i]);
	cond_resched();
	local_bh_disable();
	slice->background_ns += ktime_get_ns() - start;
}

static void ibgw_bench_replay_schedule(struct port *port)
{
	if (!skb_queue_empty(&port->batch))
		napi_schedule(&port->napi);
}

/* Returns the time at its end. Bottom halves are off before and after. */
static u64 ibgw_bench_replay_run_batch(struct ibgw_bench_stream *stream, struct slice *slice)
{
	u64 start, end;

	if (ibgw_bench_replay_has_background())
		ibgw_bench_replay_run_background(slice);
	ibgw_bench_replay_schedule(&ports[stream->header->egress]);
	ibgw_bench_replay_schedule(&ports[stream->header->ingress]);
	interrupted = 0;

	start = ktime_get_ns();
	ibgw_bench_profile_tag(slice->stream);
	local_bh_enable();
	local_bh_disable();
	ibgw_bench_profile_tag(IBGW_BENCH_UNTAGGED);
	end = ktime_get_ns();

	slice->ns += (interrupted ?: end) - start;
	slice->background_ns += end - (interrupted ?: end);
	ibgw_bench_replay_sink_all(stream);
	return end;
}

/* A slice ends only when all its packets have crossed, so no work is left for the next. */
static int ibgw_bench_replay_slice(unsigned int number, struct slice *slice)
{
	struct ibgw_bench_stream *stream = sources[number].stream;
	u64 before = stream->crossed, end = ktime_get_ns() + (u64)slice_us * NSEC_PER_USEC;
	struct sk_buff_head *credits = &ports[stream->header->egress].batch;
	unsigned long deadline;
	int err;

	*slice = (struct slice) { .stream = number };
	local_bh_disable();
	do
		err = ibgw_bench_replay_fill(&sources[number]);
	while (ibgw_bench_replay_run_batch(stream, slice) < end && !err);

	deadline = jiffies + PATIENCE;
	while (!err && (stream->crossed != stream->sent || !skb_queue_empty(credits))) {
		ibgw_bench_replay_run_batch(stream, slice);
		err = time_after(jiffies, deadline) ? -ETIMEDOUT : 0;
	}
	local_bh_enable();
	slice->packets = stream->crossed - before;
	return err;
}

static unsigned int ibgw_bench_replay_count_ingress_hooks(void)
{
	const struct nf_hook_entries *entries;
	unsigned int i, count = 0;

	ASSERT_RTNL();
	rcu_read_lock();
	for (i = 0; i < IBGW_BENCH_DEVICES; i++) {
		entries = rcu_dereference(ibgw_bench_devices[i].dev->nf_hooks_ingress);
		count += entries ? entries->num_hook_entries : 0;
	}
	rcu_read_unlock();
	return count;
}

/*
 * A gateway's hook on its uplink makes Linux look for hooks and filters on every interface, which
 * a router without a gateway does not. That is turned off here. RTNL keeps the hooks as they are.
 */
static int ibgw_bench_replay_router_slice(unsigned int number, struct slice *slice)
{
	u64 start = ktime_get_ns(), waited;
	unsigned int i, hooks;
	int err;

	rtnl_lock();
	waited = ktime_get_ns() - start;
	hooks = ibgw_bench_replay_count_ingress_hooks();
	for (i = 0; i < hooks; i++)
		net_dec_ingress_queue();
	err = ibgw_bench_replay_slice(number, slice);
	for (i = 0; i < hooks; i++)
		net_inc_ingress_queue();
	start = ktime_get_ns();
	rtnl_unlock();
	slice->background_ns += waited + ktime_get_ns() - start;
	return err;
}

static int ibgw_bench_replay_next_slice(void)
{
	unsigned int number = slice_count % source_count;
	const struct ibgw_bench_stream_header *header = sources[number].stream->header;

	if (header->from_link || header->to_link)
		return ibgw_bench_replay_slice(number, &slices[slice_count]);
	return ibgw_bench_replay_router_slice(number, &slices[slice_count]);
}

static int ibgw_bench_replay_wait_for_links(void)
{
	unsigned long deadline = jiffies + PATIENCE;
	struct port *port;
	int i;

	for (port = ports; port < ports + ARRAY_SIZE(ports); port++) {
		while (port->end.other && !ibgw_bench_end_is_ready(&port->end)) {
			if (time_after(jiffies, deadline))
				return -ENOLINK;
			schedule_timeout_uninterruptible(1);
			ibgw_bench_replay_idle();
			for (i = 0; i < IBGW_BENCH_DEVICES; i++)
				ibgw_bench_receive_all(&ibgw_bench_devices[i]);
		}
	}
	return 0;
}

static int ibgw_bench_replay(void *unused, u64 rounds)
{
	int err = -EINVAL;

	mutex_lock(&ibgw_bench_lock);
	slice_count = 0;
	if (num_online_cpus() == 1 && rounds <= SLICES && rounds * source_count <= SLICES)
		err = ibgw_bench_replay_wait_for_links();
	ibgw_bench_profile_tag(IBGW_BENCH_UNTAGGED);
	ibgw_bench_profile_begin();
	for (; !err && slice_count < rounds * source_count; slice_count++) {
		err = ibgw_bench_replay_next_slice();
		if (fatal_signal_pending(current))
			err = -EINTR;
	}
	ibgw_bench_profile_end();
	mutex_unlock(&ibgw_bench_lock);
	return err;
}
DEFINE_DEBUGFS_ATTRIBUTE(replay_fops, NULL, ibgw_bench_replay, "%llu\n");

static void ibgw_bench_replay_use_port(unsigned int number, bool is_carrier)
{
	struct port *port = &ports[number];

	ibgw_bench_add_ring(port->end.bdev);
	if (is_carrier)
		ibgw_bench_splice(&port->end, &ports[number ^ 1].end);
}

static int ibgw_bench_replay_add(const char *path)
{
	const struct ibgw_bench_stream_header *header;
	struct source source = {};
	unsigned int frame_len;

	if (source_count == STREAMS)
		return -ENOSPC;
	source.stream = ibgw_bench_stream_load(path);
	if (IS_ERR(source.stream))
		return PTR_ERR(source.stream);

	header = source.stream->header;
	frame_len = header->packet_len;
	if (header->from_link)
		frame_len = min_t(unsigned int, frame_len + sizeof(struct ibgw_bench_frame),
				  ibgw_bench_devices[header->ingress].dev->mtu + ETH_HLEN);
	if (ibgw_bench_buffers_init(&source.buffers, frame_len)) {
		ibgw_bench_stream_free(source.stream);
		return -ENOMEM;
	}
	ibgw_bench_replay_use_port(header->ingress, header->from_link);
	ibgw_bench_replay_use_port(header->egress, header->to_link);
	sources[source_count++] = source;
	return 0;
}

static void ibgw_bench_replay_remove_all(void)
{
	while (source_count) {
		source_count--;
		ibgw_bench_buffers_destroy(&sources[source_count].buffers);
		ibgw_bench_stream_free(sources[source_count].stream);
	}
}

static ssize_t ibgw_bench_replay_write_stream(struct file *file, const char __user *text,
					      size_t len, loff_t *position)
{
	char *path = memdup_user_nul(text, min_t(size_t, len, PATH_MAX));
	int err = 0;

	if (IS_ERR(path))
		return PTR_ERR(path);
	mutex_lock(&ibgw_bench_lock);
	if (*strim(path))
		err = ibgw_bench_replay_add(path);
	else
		ibgw_bench_replay_remove_all();
	mutex_unlock(&ibgw_bench_lock);
	kfree(path);
	return err ?: len;
}

static const struct file_operations stream_fops = {
	.write = ibgw_bench_replay_write_stream,
};

static int ibgw_bench_slices_show(struct seq_file *file, void *unused)
{
	const struct slice *slice;

	mutex_lock(&ibgw_bench_lock);
	for (slice = slices; slice < slices + slice_count; slice++)
		seq_printf(file, "%u %u %llu %llu\n", slice->stream, slice->packets, slice->ns,
			   slice->background_ns);
	mutex_unlock(&ibgw_bench_lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(ibgw_bench_slices);

static int ibgw_bench_streams_show(struct seq_file *file, void *unused)
{
	unsigned int i;

	mutex_lock(&ibgw_bench_lock);
	for (i = 0; i < source_count; i++)
		ibgw_bench_stream_show(sources[i].stream, file);
	mutex_unlock(&ibgw_bench_lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(ibgw_bench_streams);

void ibgw_bench_replay_init(struct dentry *directory)
{
	int i;

	for (i = 0; i < IBGW_BENCH_DEVICES; i++) {
		ports[i].end.bdev = &ibgw_bench_devices[i];
		skb_queue_head_init(&ports[i].batch);
		netif_napi_add(ibgw_bench_devices[i].dev, &ports[i].napi, ibgw_bench_replay_poll);
		napi_enable(&ports[i].napi);
	}
	debugfs_create_file("stream", 0200, directory, NULL, &stream_fops);
	debugfs_create_u32("slice_us", 0600, directory, &slice_us);
	debugfs_create_file_unsafe("replay", 0200, directory, NULL, &replay_fops);
	debugfs_create_file("slices", 0400, directory, NULL, &ibgw_bench_slices_fops);
	debugfs_create_file("streams", 0400, directory, NULL, &ibgw_bench_streams_fops);
}
