// SPDX-License-Identifier: GPL-2.0-or-later
/* A link's life, and its poll. */
#include "internal.h"

static int link_poll(struct napi_struct *napi, int budget)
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
	more |= ibgw_transmit_poll(link, budget);
	rcu_read_unlock();

	if (more)
		return budget;
	napi_complete(napi);
	return 0;
}

static void schedule_poll(struct ibgw_link *link)
{
	local_bh_disable();
	napi_schedule(&link->napi);
	local_bh_enable();
}

static void kick_work(struct work_struct *work)
{
	schedule_poll(container_of(work, struct ibgw_link, kick));
}

void ibgw_link_kick(struct ibgw_link *link)
{
	/*
	 * The MAD layer posts with interrupts off. A softirq raised there would wait for the next
	 * interrupt, since nothing on the way out runs it.
	 */
	if (irqs_disabled())
		queue_work(system_highpri_wq, &link->kick);
	else
		schedule_poll(link);
}

static void tick_expired(struct timer_list *timer)
{
	struct ibgw_link *link = timer_container_of(link, timer, tick_timer);

	set_bit(IBGW_LINK_TICK, &link->flags);
	napi_schedule(&link->napi);
}

static void gap_expired(struct timer_list *timer)
{
	struct ibgw_link *link = timer_container_of(link, timer, gap_timer);

	napi_schedule(&link->napi);
}

static enum hrtimer_restart pace_expired(struct hrtimer *timer)
{
	napi_schedule(&container_of(timer, struct ibgw_link, pace_timer)->napi);
	return HRTIMER_NORESTART;
}

/* Takes effect at the next tick, so that the reply to whoever asked for it still gets out. */
void ibgw_link_retrain(struct ibgw_link *link)
{
	set_bit(IBGW_LINK_RETRAIN, &link->flags);
}

/* Disabling waits for the next tick too. */
void ibgw_link_enable(struct ibgw_link *link, bool enable)
{
	assign_bit(IBGW_LINK_ENABLED, &link->flags, enable);
	if (enable)
		ibgw_link_kick(link);
}

/* The link starts disabled, but polls: an HCA needs that even with no cable. */
int ibgw_link_init(struct ibgw_link *link, const struct ibgw_link_ops *ops,
		   struct ibgw_stats __percpu *stats)
{
	int i;

	link->napi_dev = alloc_netdev_dummy(0);
	if (!link->napi_dev)
		return -ENOMEM;

	link->ops = ops;
	link->stats = stats;
	INIT_WORK(&link->kick, kick_work);
	timer_setup(&link->tick_timer, tick_expired, 0);
	timer_setup(&link->gap_timer, gap_expired, 0);
	hrtimer_setup(&link->pace_timer, pace_expired, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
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

	netif_napi_add(link->napi_dev, &link->napi, link_poll);
	napi_enable(&link->napi);
	return 0;
}

/* The link is unplugged, and its owner sends no more. Only the poll arms the timers. */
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
