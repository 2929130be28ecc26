// SPDX-License-Identifier: GPL-2.0-or-later
/* A link's life, and its settings. */
#include "link.h"

#include <linux/moduleparam.h>
#include <linux/random.h>

#include "channel.h"
#include "flow_control.h"
#include "internal.h"
#include "training.h"

static unsigned int link_channels = IBGW_MAX_CHANNELS;
module_param(link_channels, uint, 0644);
MODULE_PARM_DESC(link_channels, "Most channels of a new link, if there are as many CPUs (default 16)");

/**
 * ibgw_link_kick() - Have the polls of all a link's channels run soon
 * @link: the link
 *
 * Context: Any, until the link is destroyed.
 */
void ibgw_link_kick(struct ibgw_link *link)
{
	int i;

	for (i = 0; i < link->channel_limit; i++)
		ibgw_channel_kick(link->channels[i]);
}

/**
 * ibgw_link_offer_again() - Have the channels offer the packets that the owner refused
 * @link: the link
 *
 * The first to run may take all the room, so they start at random. Taking turns could fall into
 * step with the turns that the owner gives its links.
 *
 * Context: With bottom halves off, after a barrier that pairs with one before the refusal.
 */
void ibgw_link_offer_again(struct ibgw_link *link)
{
	unsigned int i, first = link->channel_limit > 1 ? get_random_u32() : 0;
	struct ibgw_channel *channel;

	for (i = 0; i < link->channel_limit; i++) {
		channel = link->channels[(first + i) % link->channel_limit];
		if (READ_ONCE(channel->to_review))
			ibgw_placement_schedule(channel);
	}
}

static void ibgw_link_tick_expired(struct timer_list *timer)
{
	struct ibgw_link *link = timer_container_of(link, timer, tick_timer);

	set_bit(IBGW_LINK_TICK, &link->flags);
	ibgw_placement_schedule(link->channels[0]);
}

static enum hrtimer_restart ibgw_link_pace_expired(struct hrtimer *timer)
{
	struct ibgw_link *link = container_of(timer, struct ibgw_link, pace_timer);
	int i;

	/* Each, because the rate may have been lifted since. */
	for (i = 0; i < link->channel_limit; i++)
		if (READ_ONCE(link->channels[i]->backlogged))
			ibgw_placement_schedule(link->channels[i]);
	return HRTIMER_NORESTART;
}

/**
 * ibgw_link_retrain() - Take the link down and train it again
 * @link: the link
 *
 * It takes effect at the next tick, so that the reply to whoever asked for it still gets out.
 *
 * Context: Any, until the link is destroyed.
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
 * Context: Any, until the link is destroyed.
 */
void ibgw_link_enable(struct ibgw_link *link, bool enable)
{
	assign_bit(IBGW_LINK_ENABLED, &link->flags, enable);
	if (enable)
		ibgw_link_kick(link);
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
	link->schedule = *schedule;
	WRITE_ONCE(link->schedule_serial, link->schedule_serial + 1);
	spin_unlock_bh(&link->settings_lock);
}

/**
 * ibgw_link_set_rate() - Limit the link in both directions
 * @link: the link
 * @rate: in kbit/s, or zero for no limit. The lower of the two ends' limits applies.
 *
 * Context: Any, until the link is destroyed.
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

static void ibgw_link_free_channels(struct ibgw_link *link)
{
	int i;

	for (i = 0; i < link->channel_limit; i++)
		__netif_napi_del(&link->channels[i]->napi);
	synchronize_net();
	for (i = 0; i < link->channel_limit; i++)
		ibgw_channel_free(link->channels[i]);
	ibgw_free_netdev_dummy(link->napi_dev);
}

/* As ibgw_link_init(), with @channels a power of two up to IBGW_MAX_CHANNELS. */
int ibgw_link_init_channels(struct ibgw_link *link, const struct ibgw_link_ops *ops,
			    struct ibgw_stats __percpu *stats, unsigned int channels)
{
	int i;

	link->napi_dev = alloc_netdev_dummy(0);
	if (!link->napi_dev)
		return -ENOMEM;

	link->ops = ops;
	link->stats = stats;
	timer_setup(&link->tick_timer, ibgw_link_tick_expired, 0);
	hrtimer_setup(&link->pace_timer, ibgw_link_pace_expired, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	link->stall_ms = IBGW_DEFAULT_STALL_MS;
	spin_lock_init(&link->settings_lock);
	spin_lock_init(&link->pace_lock);
	atomic_set(&link->spare_blocks, IBGW_SPARE_BLOCKS);
	link->schedule.low = ibgw_equal_classes;
	ibgw_training_init(link);

	for (i = 0; i < channels; i++) {
		link->channels[i] = ibgw_channel_create(link, i);
		if (!link->channels[i]) {
			ibgw_link_free_channels(link);
			return -ENOMEM;
		}
		link->channel_limit++;
	}
	for (i = 0; i < channels; i++)
		napi_enable(&link->channels[i]->napi);
	return 0;
}

/**
 * ibgw_link_init() - Start a link, disabled and without a medium
 * @link: zeroed memory
 * @ops: the owner's callbacks
 * @stats: the owner's counters, which must outlast the link
 *
 * The polls run from now on, because an HCA needs them even with no carrier.
 *
 * Context: May sleep.
 * Return: 0 or -ENOMEM.
 */
int ibgw_link_init(struct ibgw_link *link, const struct ibgw_link_ops *ops,
		   struct ibgw_stats __percpu *stats)
{
	unsigned int most = min(READ_ONCE(link_channels), num_online_cpus());

	return ibgw_link_init_channels(link, ops, stats,
				       rounddown_pow_of_two(clamp(most, 1U, IBGW_MAX_CHANNELS)));
}

/**
 * ibgw_link_destroy() - Stop the polls, and free the packets that still wait
 * @link: unplugged, and its owner sends no more
 *
 * Only the polls arm the timers, so they stay stopped.
 *
 * Context: May sleep.
 */
void ibgw_link_destroy(struct ibgw_link *link)
{
	int i;

	for (i = 0; i < link->channel_limit; i++)
		napi_disable(&link->channels[i]->napi);
	timer_delete_sync(&link->tick_timer);
	hrtimer_cancel(&link->pace_timer);
	ibgw_link_free_channels(link);
}
