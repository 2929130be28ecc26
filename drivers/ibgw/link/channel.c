// SPDX-License-Identifier: GPL-2.0-or-later
/* A channel's life, its inbox and its poll. */
#include "channel.h"

#include <linux/bitrev.h>

#include "flow_control.h"
#include "internal.h"
#include "lanes.h"
#include "receive.h"
#include "trace.h"
#include "training.h"
#include "transmit.h"

/* Drops what remains of an earlier training, and starts from the link's present one. */
void ibgw_channel_follow_training(struct ibgw_channel *channel)
{
	struct ibgw_link *link = channel->link;

	ibgw_receive_reset(channel);
	/* Without a far end it took no packets, so any that it has are for the new one. */
	if (channel->training.far_epoch)
		ibgw_lanes_reset(channel);

	ibgw_transmit_lock(channel);
	spin_lock(&link->settings_lock);
	channel->training = link->training;
	spin_unlock(&link->settings_lock);
	channel->tx_sequence = 0;
	ibgw_flow_control_reset(channel);
	ibgw_transmit_unlock(channel);
}

static noinline void ibgw_channel_tick(struct ibgw_channel *channel)
{
	channel->ticks = READ_ONCE(channel->link->ticks);
	ibgw_transmit_lock(channel);
	ibgw_lanes_tick(channel);
	ibgw_flow_control_tick(channel);
	ibgw_transmit_unlock(channel);
}

/* Returns true if more could be done at once. */
static bool ibgw_channel_work(struct ibgw_channel *channel, int budget)
{
	u64 began = ibgw_placement_begin_poll(channel);
	struct ibgw_link *link = channel->link;
	u32 polled = channel->polled;
	bool more;

	rcu_read_lock();
	if (!channel->index)
		ibgw_training_poll(link);
	if (unlikely(!ibgw_channel_is_current(channel)))
		ibgw_channel_follow_training(channel);
	if (unlikely(channel->ticks != READ_ONCE(link->ticks)))
		ibgw_channel_tick(channel);

	more = ibgw_receive_poll(channel, budget);
	if (link->ops->poll)
		more |= link->ops->poll(channel, budget);
	if (!channel->index && unlikely(link->hello_due))
		ibgw_training_send_due_hello(link);
	if (unlikely(channel->flow_due))
		ibgw_flow_control_send(channel);
	if (READ_ONCE(channel->backlogged))
		more |= ibgw_lanes_poll(channel, budget);
	rcu_read_unlock();

	if (trace_ibgw_channel_poll_enabled())
		trace_ibgw_channel_poll(ibgw_stats_owner(link->stats), channel->index,
					channel->polled - polled);
	ibgw_placement_end_poll(channel, began);
	return more;
}

static int ibgw_channel_poll(struct napi_struct *napi, int budget)
{
	struct ibgw_channel *channel = container_of(napi, struct ibgw_channel, napi);

	if (!budget)
		return 0;
	/*
	 * Under load a poll never completes, so it has to move while it stays scheduled. By now
	 * this CPU's backlog has had a turn, for the budget that the last poll gave to a veth.
	 */
	if (!napi_disable_pending(napi) && ibgw_placement_send_away(channel))
		return 0;
	if (ibgw_channel_work(channel, budget))
		return budget;
	napi_complete(napi);
	return 0;
}

/* In place of scheduling the poll, after ibgw_channel_input_list() has returned true. */
void ibgw_channel_run(struct ibgw_channel *channel)
{
	lockdep_assert_in_softirq();
	if (unlikely(ibgw_transmit_is_nested()) || ibgw_channel_work(channel, NAPI_POLL_WEIGHT))
		__napi_schedule(&channel->napi);
	else
		napi_complete(&channel->napi);
}

/* Takes a frame, on any CPU. Whoever found the inbox empty has told the poll. */
void ibgw_channel_input(struct ibgw_channel *channel, struct sk_buff *skb)
{
	bool first;

	if (unlikely(skb_queue_len_lockless(&channel->inbox) >= READ_ONCE(channel->inbox_limit))) {
		ibgw_link_drop(channel->link, skb, IBGW_DROP_QUEUE_FULL);
		return;
	}
	ibgw_timing_enter(channel->link->stats, skb);
	spin_lock(&channel->inbox.lock);
	first = !skb_queue_len(&channel->inbox);
	__skb_queue_tail(&channel->inbox, skb);
	spin_unlock(&channel->inbox.lock);
	if (first)
		ibgw_placement_schedule(channel);
}

/*
 * Takes frames whose timing has begun. Returns true if the poll was idle and belongs on this CPU.
 * The caller then owns it, and must run or schedule it.
 */
bool ibgw_channel_input_list(struct ibgw_channel *channel, struct sk_buff_head *frames)
{
	struct sk_buff *skb;
	bool first;

	if (unlikely(skb_queue_len_lockless(&channel->inbox) >= READ_ONCE(channel->inbox_limit))) {
		while ((skb = __skb_dequeue(frames)))
			ibgw_link_drop(channel->link, skb, IBGW_DROP_QUEUE_FULL);
		return false;
	}
	spin_lock(&channel->inbox.lock);
	first = !skb_queue_len(&channel->inbox);
	skb_queue_splice_tail_init(frames, &channel->inbox);
	spin_unlock(&channel->inbox.lock);
	return first && ibgw_placement_claim(channel);
}

static void ibgw_channel_schedule_poll(struct ibgw_channel *channel)
{
	local_bh_disable();
	ibgw_placement_schedule(channel);
	local_bh_enable();
}

static void ibgw_channel_kick_work(struct work_struct *work)
{
	ibgw_channel_schedule_poll(container_of(work, struct ibgw_channel, kick));
}

/**
 * ibgw_channel_kick() - Have a channel's poll run soon
 * @channel: the channel
 *
 * Context: Any, until the link is destroyed.
 */
void ibgw_channel_kick(struct ibgw_channel *channel)
{
	/*
	 * The MAD layer posts with interrupts off. A softirq raised there would wait for the next
	 * interrupt, since nothing on the way out runs it.
	 */
	if (irqs_disabled())
		queue_work(system_highpri_wq, &channel->kick);
	else
		ibgw_channel_schedule_poll(channel);
}

static void ibgw_channel_gap_expired(struct timer_list *timer)
{
	struct ibgw_channel *channel = timer_container_of(channel, timer, gap_timer);

	ibgw_placement_schedule(channel);
}

/*
 * The top of each half spreads the channels evenly over transmit queues and XPS maps. A tunnel
 * takes its source port from the difference between the halves.
 */
static u32 ibgw_channel_tx_hash(u8 index)
{
	u32 spread = bitrev8(index);

	return ((spread | index) << 24 | spread << 8) ^ IBGW_ETHERTYPE;
}

/* Its poll is disabled. */
struct ibgw_channel *ibgw_channel_create(struct ibgw_link *link, u8 index)
{
	struct ibgw_channel *channel = kzalloc(sizeof(*channel), GFP_KERNEL);
	int i;

	if (!channel)
		return NULL;
	channel->link = link;
	channel->index = index;
	channel->tx_hash = ibgw_channel_tx_hash(index);
	channel->inbox_limit = IBGW_INBOX_LIMIT;
	channel->schedule = link->schedule;
	ibgw_placement_init(channel);
	INIT_WORK(&channel->kick, ibgw_channel_kick_work);
	timer_setup(&channel->gap_timer, ibgw_channel_gap_expired, 0);
	spin_lock_init(&channel->tx_lock);
	skb_queue_head_init(&channel->inbox);
	__skb_queue_head_init(&channel->arrived);
	__skb_queue_head_init(&channel->early);
	__skb_queue_head_init(&channel->frames);
	for (i = 0; i < IBGW_LANES; i++) {
		skb_queue_head_init(&channel->lanes[i].tx);
		__skb_queue_head_init(&channel->lanes[i].sending);
		__skb_queue_head_init(&channel->rx_lanes[i].fresh);
		__skb_queue_head_init(&channel->rx_lanes[i].refused);
	}
	netif_napi_add(link->napi_dev, &channel->napi, ibgw_channel_poll);
	return channel;
}

/* Its poll is disabled and deleted, and a grace period has passed. */
void ibgw_channel_free(struct ibgw_channel *channel)
{
	int i;

	timer_delete_sync(&channel->gap_timer);
	cancel_work_sync(&channel->kick);
	cancel_work_sync(&channel->schedule_there_rt);
	ibgw_receive_reset(channel);
	skb_queue_purge(&channel->inbox);
	__skb_queue_purge(&channel->arrived);
	for (i = 0; i < IBGW_LANES; i++) {
		skb_queue_purge(&channel->lanes[i].tx);
		__skb_queue_purge(&channel->lanes[i].sending);
	}
	kfree(channel);
}
