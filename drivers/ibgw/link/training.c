// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Bringing a link up, and noticing that it died. Each end draws a new epoch whenever it starts
 * over, and is up once the other end has repeated that epoch.
 */
#include "training.h"

#include <linux/etherdevice.h>
#include <linux/moduleparam.h>
#include <linux/random.h>

#include "carrier.h"
#include "channel.h"
#include "internal.h"
#include "trace.h"
#include "transmit.h"

#define MIN_SILENT_TICKS 3U

static unsigned int link_timeout_ms = 3000;
module_param(link_timeout_ms, uint, 0644);
MODULE_PARM_DESC(link_timeout_ms, "Silence after which a link goes down (default 3000, least 600)");

static_assert(sizeof(struct ibgw_hello) <= IBGW_PARSE_LEN);

static void ibgw_training_put_congestion(struct ibgw_link *link, struct ibgw_hello_congestion *out)
{
	u32 words[IBGW_DCQCN_WORDS];
	int i;

	spin_lock(&link->settings_lock);
	memcpy(words, &link->wanted_congestion.params, sizeof(words));
	out->cnp_sl = link->wanted_congestion.cnp_sl;
	spin_unlock(&link->settings_lock);
	for (i = 0; i < ARRAY_SIZE(words); i++)
		out->params[i] = cpu_to_be32(words[i]);
}

/* A flow starts at its own link's rate, if that has one. */
static void ibgw_training_get_congestion(struct ibgw_link *link,
					 const struct ibgw_hello_congestion *in)
{
	struct ibgw_dcqcn_params *params = &link->congestion.params;
	const struct ibgw_congestion before = link->congestion;
	u32 words[IBGW_DCQCN_WORDS];
	int i;

	for (i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = be32_to_cpu(in->params[i]);
	memcpy(params, words, sizeof(words));
	if (params->rate)
		params->rate = max(params->rate, link->rate);
	if (params->rate && ibgw_dcqcn_check(params, NULL))
		params->rate = 0;
	link->congestion.cnp_sl = FIELD_GET(IBGW_LRH_SL >> 4, in->cnp_sl);
	if (link->ops->congestion_changed && (link->congestion.cnp_sl != before.cnp_sl ||
					      memcmp(params, &before.params, sizeof(*params))))
		link->ops->congestion_changed(link);
}

void ibgw_training_send_hello(struct ibgw_link *link, u8 flags)
{
	struct sk_buff *skb = ibgw_skb_alloc(sizeof(struct ibgw_hello));
	struct ibgw_hello *hello;

	if (!skb)
		return;
	hello = (struct ibgw_hello *)skb->data;
	*hello = (struct ibgw_hello) {
		.flags = flags,
		.data_vls = IBGW_DATA_VLS,
		.mtu = cpu_to_be16(ibgw_medium_mtu(link)),
		.speed = link->wanted_speed,
		.channels = link->channel_limit,
		.rate = cpu_to_be32(READ_ONCE(link->wanted_rate)),
	};
	ibgw_training_put_congestion(link, &hello->congestion);
	ibgw_transmit_lock(link->channels[0]);
	ibgw_transmit_control(link->channels[0], skb, IBGW_FRAME_HELLO);
	ibgw_transmit_unlock(link->channels[0]);
}

void ibgw_training_send_due_hello(struct ibgw_link *link)
{
	if (!link->running)
		return;
	link->hello_due = false;
	ibgw_training_send_hello(link, link->state == IBGW_LINK_UP ? IBGW_HELLO_UP : 0);
}

static void ibgw_training_set_state(struct ibgw_link *link, enum ibgw_link_state state)
{
	static const char *const names[] = { "polling", "training", "up" };
	const struct net_device *carrier;

	/* Only the poll changes it, and that runs under RCU. */
	if (state == link->state)
		return;
	carrier = rcu_dereference(link->carrier);
	trace_ibgw_link_state(ibgw_stats_owner(link->stats), carrier ? carrier->ifindex : 0,
			      names[link->state], names[state]);
	WRITE_ONCE(link->state, state);
}

static __be32 ibgw_training_draw_epoch(void)
{
	return cpu_to_be32(get_random_u32() | 1);
}

/* The channels' copies start out as an earlier training's, so their polls take this one up. */
void ibgw_training_init(struct ibgw_link *link)
{
	link->training.serial = 1;
	link->training.epoch = ibgw_training_draw_epoch();
	link->channel_count = 1;
	eth_broadcast_addr(link->far_address);
	link->hello_due = true;
}

static void ibgw_training_wake_channels(struct ibgw_link *link, unsigned int count)
{
	unsigned int i;

	for (i = 1; i < count; i++)
		ibgw_placement_schedule(link->channels[i]);
}

/* @far_channels is from the hello that brought @far_epoch. */
static void ibgw_training_begin(struct ibgw_link *link, __be32 epoch, __be32 far_epoch,
				u8 far_channels)
{
	spin_lock(&link->settings_lock);
	WRITE_ONCE(link->channel_count,
		   rounddown_pow_of_two(clamp_t(u8, far_channels, 1, link->channel_limit)));
	link->training.epoch = epoch;
	link->training.far_epoch = far_epoch;
	link->training.has_channels = far_channels;
	WRITE_ONCE(link->training.serial, link->training.serial + 1);
	spin_unlock(&link->settings_lock);

	WRITE_ONCE(link->round_trip_us, 0);
	link->probe = 0;
	link->probe_due = true;
	link->hello_due = true;
	ibgw_channel_follow_training(link->channels[0]);
	ibgw_training_wake_channels(link, link->channel_limit);
}

static void ibgw_training_restart(struct ibgw_link *link)
{
	bool was_up = link->state == IBGW_LINK_UP;

	ibgw_training_set_state(link, IBGW_LINK_POLLING);
	eth_broadcast_addr(link->far_address);
	link->silent_ticks = 0;
	ibgw_training_begin(link, ibgw_training_draw_epoch(), 0, 0);
	if (was_up)
		link->ops->changed(link, false);
}

void ibgw_training_link_up(struct ibgw_link *link)
{
	ibgw_training_set_state(link, IBGW_LINK_UP);
	link->hello_due = true;
	link->ops->changed(link, true);
	/* Each has credits to send. */
	ibgw_training_wake_channels(link, link->channel_count);
}

/* The lower of the two. Zero is an end that takes any. */
static u8 ibgw_training_negotiate_speed(u8 ours, u8 theirs)
{
	u8 speed = min_not_zero(ours, theirs);

	return clamp_t(u8, speed, IBGW_LINK_EDR, IBGW_LINK_FASTEST);
}

/* A rate binds both directions, as a real link's does. */
static void ibgw_training_negotiate_rate(struct ibgw_link *link, u32 theirs)
{
	u32 rate = min_not_zero(READ_ONCE(link->wanted_rate), theirs);

	WRITE_ONCE(link->far_rate, theirs);
	WRITE_ONCE(link->rate, rate ? clamp(rate, IBGW_LEAST_RATE, IBGW_MAX_RATE) : 0);
}

static void ibgw_training_read_params(struct ibgw_link *link, const struct ibgw_hello *hello,
				      unsigned int len)
{
	struct ibgw_hello whole = {};

	memcpy(&whole, hello, min_t(unsigned int, len, sizeof(whole)));
	ibgw_training_negotiate_rate(link, be32_to_cpu(whole.rate));
	ibgw_training_get_congestion(link, &whole.congestion);
}

/* @skb is a checked hello frame. */
void ibgw_training_hello(struct ibgw_link *link, const struct sk_buff *skb)
{
	const struct ibgw_frame *frame = (struct ibgw_frame *)skb->data;
	const struct ibgw_hello *hello = (struct ibgw_hello *)(frame + 1);
	const u8 *source = eth_hdr(skb)->h_source;
	bool known = frame->sender == link->training.far_epoch;

	if (hello->flags & IBGW_HELLO_GOODBYE) {
		if (known)
			ibgw_training_restart(link);
		return;
	}
	if (!hello->data_vls || be16_to_cpu(hello->mtu) < ETH_MIN_MTU) {
		ibgw_link_drop(link, NULL, IBGW_DROP_LINK_BAD_FRAME);
		return;
	}
	/* Our own echo, or a third station on the segment. */
	if (frame->sender == link->training.epoch ||
	    (link->state == IBGW_LINK_UP && !known &&
	     !ether_addr_equal(source, link->far_address))) {
		ibgw_link_drop(link, NULL, IBGW_DROP_LINK_STRANGER);
		return;
	}

	if (!known) {
		if (link->state == IBGW_LINK_UP)
			ibgw_training_restart(link);
		ibgw_training_set_state(link, IBGW_LINK_TRAINING);
		ibgw_training_begin(link, link->training.epoch, frame->sender, hello->channels);
	}
	ether_addr_copy(link->far_address, source);
	WRITE_ONCE(link->far_mtu, be16_to_cpu(hello->mtu));
	WRITE_ONCE(link->speed, ibgw_training_negotiate_speed(link->wanted_speed, hello->speed));
	ibgw_training_read_params(link, hello, skb->len - sizeof(*frame));

	/* An end that no longer hears us keeps nothing alive. */
	if (frame->receiver != link->training.epoch)
		return;
	link->silent_ticks = 0;
	if (link->state != IBGW_LINK_UP)
		ibgw_training_link_up(link);
	else if (!(hello->flags & IBGW_HELLO_UP))
		link->hello_due = true;
}

/* Notes what the channels have received since the last tick. */
static void ibgw_training_count_ticks(struct ibgw_link *link)
{
	bool late = false;
	int i;

	for (i = 0; i < link->channel_count; i++) {
		struct ibgw_channel *channel = link->channels[i];

		if (READ_ONCE(channel->heard)) {
			WRITE_ONCE(channel->heard, false);
			link->silent_ticks = 0;
		}
		late |= READ_ONCE(channel->rx_late);
	}
	/* One damaged sequence number can make all later frames look late. */
	link->late_ticks = late ? link->late_ticks + 1 : 0;
}

/* Counting ticks, not time, keeps a pause of this machine from looking like the other's death. */
static void ibgw_training_tick(struct ibgw_link *link)
{
	unsigned int limit = max(READ_ONCE(link_timeout_ms) / IBGW_TICK_MS, MIN_SILENT_TICKS);
	bool retrain = test_and_clear_bit(IBGW_LINK_RETRAIN, &link->flags);

	if (link->running && !test_bit(IBGW_LINK_ENABLED, &link->flags)) {
		ibgw_training_send_hello(link, IBGW_HELLO_GOODBYE);
		link->running = false;
		retrain = true;
	}
	ibgw_training_count_ticks(link);
	if (retrain || link->late_ticks > limit ||
	    (link->state != IBGW_LINK_POLLING && ++link->silent_ticks > limit))
		ibgw_training_restart(link);

	link->hello_due = true;
	WRITE_ONCE(link->ticks, link->ticks + 1);
	ibgw_training_wake_channels(link, link->channel_count);
	if (link->ops->tick)
		link->ops->tick(link);
}

void ibgw_training_poll(struct ibgw_link *link)
{
	bool ready = ibgw_medium_ready(link);

	lockdep_assert_in_softirq();
	if (unlikely(test_bit(IBGW_LINK_RESET, &link->flags) || (link->running && !ready))) {
		clear_bit(IBGW_LINK_RESET, &link->flags);
		link->running = false;
		ibgw_training_restart(link);
	}
	if (unlikely(test_bit(IBGW_LINK_NEW_PARAMS, &link->flags)) &&
	    test_and_clear_bit(IBGW_LINK_NEW_PARAMS, &link->flags)) {
		ibgw_training_negotiate_rate(link, link->far_rate);
		link->hello_due = true;
	}
	if (unlikely(test_bit(IBGW_LINK_TICK, &link->flags))) {
		clear_bit(IBGW_LINK_TICK, &link->flags);
		ibgw_training_tick(link);
	}
	if (unlikely(!link->running))
		link->running = ready && test_bit(IBGW_LINK_ENABLED, &link->flags);
	if (unlikely(!timer_pending(&link->tick_timer)))
		mod_timer(&link->tick_timer, jiffies + msecs_to_jiffies(IBGW_TICK_MS));
}
