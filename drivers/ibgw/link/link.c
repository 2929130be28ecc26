// SPDX-License-Identifier: GPL-2.0-or-later
/* A link's life, its poll, and what other contexts may ask of it. */
#include "link.h"

#include "internal.h"
#include "lanes.h"
#include "receive.h"
#include "training.h"

static int ibgw_link_poll(struct napi_struct *napi, int budget)
{
	struct ibgw_link *link = container_of(napi, struct ibgw_link, napi);
	bool more;

	if (!budget)
		return 0;

	rcu_read_lock();
	ibgw_training_poll(link);
	more = ibgw_receive_poll(link, budget);
	if (link->ops->poll)
		more |= link->ops->poll(link, budget);
	more |= ibgw_lanes_poll(link, budget);
	rcu_read_unlock();

	if (more)
		return budget;
	napi_complete(napi);
	return 0;
}

static void ibgw_link_schedule_poll(struct ibgw_link *link)
{
	local_bh_disable();
	napi_schedule(&link->napi);
	local_bh_enable();
}

static void ibgw_link_kick_work(struct work_struct *work)
{
	ibgw_link_schedule_poll(container_of(work, struct ibgw_link, kick));
}

/**
 * ibgw_link_kick() - Have the link's poll run soon
 * @link: the link
 *
 * Context: Any, until the link's memory is freed.
 */
void ibgw_link_kick(struct ibgw_link *link)
{
	/*
	 * The MAD layer posts with interrupts off. A softirq raised there would wait for the next
	 * interrupt, since nothing on the way out runs it.
	 */
	if (irqs_disabled())
		queue_work(system_highpri_wq, &link->kick);
	else
		ibgw_link_schedule_poll(link);
}

static void ibgw_link_tick_expired(struct timer_list *timer)
{
	struct ibgw_link *link = timer_container_of(link, timer, tick_timer);

	set_bit(IBGW_LINK_TICK, &link->flags);
	napi_schedule(&link->napi);
}

static void ibgw_link_gap_expired(struct timer_list *timer)
{
	struct ibgw_link *link = timer_container_of(link, timer, gap_timer);

	napi_schedule(&link->napi);
}

static enum hrtimer_restart ibgw_link_pace_expired(struct hrtimer *timer)
{
	napi_schedule(&container_of(timer, struct ibgw_link, pace_timer)->napi);
	return HRTIMER_NORESTART;
}

/**
 * ibgw_link_retrain() - Take the link down and train it again
 * @link: the link
 *
 * It takes effect at the next tick, so that the reply to whoever asked for it still gets out.
 *
 * Context: Any, until the link's memory is freed.
 */
void ibgw_link_retrain(struct ibgw_link *link)
{
	set_bit(IBGW_LINK_RETRAIN, &link->flags);
}

/**
 * ibgw_link_enable() - Let the link train, or take it down
 * @link: the link
 * @enable: false waits for the next tick, as ibgw_link_retrain() does
 *
 * Context: Any, until the link's memory is freed.
 */
void ibgw_link_enable(struct ibgw_link *link, bool enable)
{
	assign_bit(IBGW_LINK_ENABLED, &link->flags, enable);
	if (enable)
		ibgw_link_kick(link);
}

/**
 * ibgw_link_send() - Queue a packet on the VL that its LRH names
 * @link: the link
 * @skb: taken whatever happens. Its priority names the counters that a stall goes to.
 * @limit: the depth in bytes from which the packet is dropped instead
 *
 * Context: With bottom halves off.
 */
void ibgw_link_send(struct ibgw_link *link, struct sk_buff *skb, u32 limit)
{
	struct ibgw_lane *lane = ibgw_link_lane(link, ibgw_lrh_vl(ibgw_skb_lrh(skb)));
	bool first;

	lockdep_assert_in_softirq();
	if (unlikely(READ_ONCE(link->state) != IBGW_LINK_UP)) {
		ibgw_link_drop(link, skb, IBGW_DROP_LINK_DOWN);
		return;
	}
	if (unlikely(!lane || ibgw_lane_depth(lane) >= limit)) {
		ibgw_link_drop(link, skb, IBGW_DROP_QUEUE_FULL);
		return;
	}
	spin_lock(&lane->tx.lock);
	first = !skb_queue_len(&lane->tx);
	WRITE_ONCE(lane->entered, lane->entered + ibgw_queue_cost(skb->len));
	__skb_queue_tail(&lane->tx, skb);
	spin_unlock(&lane->tx.lock);
	/* Otherwise the poll knows of the lane, and waits for credits or for its time. */
	if (first)
		napi_schedule(&link->napi);
}

/**
 * ibgw_link_await_room() - Ask for ops->writable when a lane has drained
 * @link: the link
 * @vl: a data VL
 * @stop: the depth in bytes from which the lane counts as full
 * @resume: the depth below which to call
 *
 * Of several waiters, the one with the highest @resume decides. The others ask again.
 *
 * Context: With bottom halves off.
 * Return: true if the lane has room already, and then the call may never come.
 */
bool ibgw_link_await_room(struct ibgw_link *link, u8 vl, u32 stop, u32 resume)
{
	struct ibgw_lane *lane = &link->lanes[vl];

	lockdep_assert_in_softirq();
	spin_lock(&lane->tx.lock);
	WRITE_ONCE(lane->wake_below, max(lane->wake_below, resume));
	spin_unlock(&lane->tx.lock);
	/* Pairs with the barrier in ibgw_lanes_announce_room(). */
	smp_mb();
	return ibgw_link_depth(link, vl) < stop;
}

/**
 * ibgw_link_set_schedule() - Change the arbitration between the data VLs
 * @link: the link
 * @schedule: copied, and used from the next poll on
 *
 * Context: With interrupts on.
 */
void ibgw_link_set_schedule(struct ibgw_link *link, const struct ibgw_schedule *schedule)
{
	spin_lock_bh(&link->settings_lock);
	link->next_schedule = *schedule;
	set_bit(IBGW_LINK_RESCHEDULE, &link->flags);
	spin_unlock_bh(&link->settings_lock);
}

/**
 * ibgw_link_set_rate() - Limit the link in both directions
 * @link: the link
 * @rate: in kbit/s, or zero for no limit. The lower of the two ends' limits applies.
 *
 * Context: Any, until the link's memory is freed.
 */
void ibgw_link_set_rate(struct ibgw_link *link, u32 rate)
{
	WRITE_ONCE(link->wanted_rate, rate);
	/* A poll that is running may take the bit at once. */
	smp_mb__before_atomic();
	set_bit(IBGW_LINK_NEW_PARAMS, &link->flags);
	ibgw_link_kick(link);
}

/**
 * ibgw_link_set_congestion() - Tell the HCA at the far end how to control congestion
 * @link: the link
 * @congestion: copied, and sent in every hello
 *
 * Context: With interrupts on.
 */
void ibgw_link_set_congestion(struct ibgw_link *link, const struct ibgw_congestion *congestion)
{
	spin_lock_bh(&link->settings_lock);
	link->wanted_congestion = *congestion;
	set_bit(IBGW_LINK_NEW_PARAMS, &link->flags);
	spin_unlock_bh(&link->settings_lock);
	ibgw_link_kick(link);
}

/**
 * ibgw_link_init() - Start a link, disabled and without a medium
 * @link: zeroed memory
 * @ops: the owner's callbacks
 * @stats: the owner's counters, which must outlast the link
 *
 * The poll runs from now on, because an HCA needs it even with no carrier.
 *
 * Context: May sleep.
 * Return: 0 or -ENOMEM.
 */
int ibgw_link_init(struct ibgw_link *link, const struct ibgw_link_ops *ops,
		   struct ibgw_stats __percpu *stats)
{
	int i;

	link->napi_dev = alloc_netdev_dummy(0);
	if (!link->napi_dev)
		return -ENOMEM;

	link->ops = ops;
	link->stats = stats;
	INIT_WORK(&link->kick, ibgw_link_kick_work);
	timer_setup(&link->tick_timer, ibgw_link_tick_expired, 0);
	timer_setup(&link->gap_timer, ibgw_link_gap_expired, 0);
	hrtimer_setup(&link->pace_timer, ibgw_link_pace_expired, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	link->stall_ms = IBGW_DEFAULT_STALL_MS;
	spin_lock_init(&link->settings_lock);
	link->schedule.low = ibgw_equal_classes;
	skb_queue_head_init(&link->inbox);
	__skb_queue_head_init(&link->arrived);
	__skb_queue_head_init(&link->early);
	for (i = 0; i < IBGW_LANES; i++) {
		skb_queue_head_init(&link->lanes[i].tx);
		__skb_queue_head_init(&link->lanes[i].sending);
		__skb_queue_head_init(&link->lanes[i].rx);
	}
	ibgw_training_restart(link);

	netif_napi_add(link->napi_dev, &link->napi, ibgw_link_poll);
	napi_enable(&link->napi);
	return 0;
}

/**
 * ibgw_link_destroy() - Stop the poll, and free the packets that still wait
 * @link: unplugged, and its owner sends no more
 *
 * Only the poll arms the timers, so they stay stopped.
 *
 * Context: May sleep.
 */
void ibgw_link_destroy(struct ibgw_link *link)
{
	int i;

	napi_disable(&link->napi);
	timer_delete_sync(&link->tick_timer);
	timer_delete_sync(&link->gap_timer);
	hrtimer_cancel(&link->pace_timer);
	cancel_work_sync(&link->kick);
	netif_napi_del(&link->napi);
	ibgw_free_netdev_dummy(link->napi_dev);

	ibgw_receive_reset(link);
	skb_queue_purge(&link->inbox);
	__skb_queue_purge(&link->arrived);
	for (i = 0; i < IBGW_LANES; i++) {
		skb_queue_purge(&link->lanes[i].tx);
		__skb_queue_purge(&link->lanes[i].sending);
	}
}
