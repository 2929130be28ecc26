// SPDX-License-Identifier: GPL-2.0-or-later
#include "send.h"

#include "internal.h"
#include "transmit.h"

/* Linux limits how deep transmissions nest, and the sender may be under a bridge and a VLAN. */
#define MOST_CARRIER_LEVELS 2

/**
 * ibgw_channel_queue() - Queue a packet on the VL that its LRH names, without scheduling the poll
 * @channel: from ibgw_link_channel()
 * @skb: taken whatever happens. Its priority names the counters that a stall goes to.
 * @limit: the lane's depth in bytes from which the packet is dropped instead
 *
 * A poll turns to its lanes after it has called its owner, so this saves the owner a second poll.
 *
 * Context: With bottom halves off.
 * Return: true if the poll has yet to learn of the lane. Otherwise it waits for credits or time.
 */
bool ibgw_channel_queue(struct ibgw_channel *channel, struct sk_buff *skb, u32 limit)
{
	int index = ibgw_lane_index(ibgw_lrh_vl(ibgw_skb_lrh(skb)));
	struct ibgw_link *link = channel->link;
	struct ibgw_lane *lane;
	bool first;

	lockdep_assert_in_softirq();
	if (unlikely(READ_ONCE(link->state) != IBGW_LINK_UP)) {
		ibgw_link_drop(link, skb, IBGW_DROP_LINK_DOWN);
		return false;
	}
	if (unlikely(index < 0 || ibgw_lane_depth(&channel->lanes[index]) >= limit)) {
		ibgw_link_drop(link, skb, IBGW_DROP_QUEUE_FULL);
		return false;
	}
	lane = &channel->lanes[index];
	ibgw_queued_cb(skb)->order = unlikely(READ_ONCE(link->rate)) ?
					     atomic_inc_return(&link->queued) :
					     atomic_read(&link->queued);
	spin_lock(&lane->tx.lock);
	first = !skb_queue_len(&lane->tx);
	WRITE_ONCE(lane->entered, lane->entered + ibgw_queue_cost(skb->len));
	__skb_queue_tail(&lane->tx, skb);
	if (first)
		set_bit(index, &channel->backlogged);
	spin_unlock(&lane->tx.lock);
	return first;
}

/**
 * ibgw_channel_send() - Queue a packet, and have the channel's poll send it
 * @channel: from ibgw_link_channel()
 * @skb: as for ibgw_channel_queue()
 * @limit: likewise
 *
 * Context: With bottom halves off.
 */
void ibgw_channel_send(struct ibgw_channel *channel, struct sk_buff *skb, u32 limit)
{
	if (ibgw_channel_queue(channel, skb, limit))
		ibgw_placement_schedule(channel);
}

/**
 * ibgw_link_send() - Queue a packet on the channel of its destination QP
 * @link: the link
 * @skb: as for ibgw_channel_send(), with its headers contiguous
 * @limit: as for ibgw_channel_send()
 *
 * Context: With bottom halves off.
 */
void ibgw_link_send(struct ibgw_link *link, struct sk_buff *skb, u32 limit)
{
	ibgw_channel_send(ibgw_link_channel_of(link, skb), skb, limit);
}

static __always_inline u32 ibgw_channel_send_now(struct ibgw_channel *channel, u8 vl,
						 struct sk_buff_head *packets)
{
	struct ibgw_lane *lane = &channel->lanes[vl];
	struct sk_buff *skb;
	u32 bytes = 0;

	if (unlikely(test_bit(vl, &channel->backlogged)))
		return 0;
	ibgw_transmit_lock(channel);
	if (likely(ibgw_channel_is_up(channel))) {
		bytes = ibgw_transmit_in_place(channel, &lane->credits, packets);
		while ((skb = skb_peek(packets)) && ibgw_credits_cover(&lane->credits, skb->len)) {
			__skb_unlink(skb, packets);
			ibgw_credits_spend(&lane->credits, skb->len);
			bytes += skb->len;
			ibgw_transmit_packet(channel, skb);
		}
	}
	ibgw_transmit_unlock(channel);
	return bytes;
}

static noinline u32 ibgw_link_send_now_by_channel(struct ibgw_link *link, u8 vl,
						  struct sk_buff_head *packets)
{
	struct sk_buff_head lists[IBGW_MAX_CHANNELS] __uninitialized;
	unsigned long used = 0;
	struct sk_buff *skb;
	unsigned int i;
	u32 bytes = 0;

	while ((skb = __skb_dequeue(packets))) {
		i = ibgw_link_channel_of(link, skb)->index;
		if (!__test_and_set_bit(i, &used))
			__skb_queue_head_init(&lists[i]);
		__skb_queue_tail(&lists[i], skb);
	}
	for_each_set_bit(i, &used, IBGW_MAX_CHANNELS) {
		bytes += ibgw_channel_send_now(link->channels[i], vl, &lists[i]);
		skb_queue_splice_tail(&lists[i], packets);
	}
	return bytes;
}

/**
 * ibgw_link_send_now() - Give the medium those packets that need not wait
 * @link: the link
 * @vl: the data VL that their LRHs name
 * @packets: at least one. Those that remain are for ibgw_link_send(), and each QP's are in order.
 *
 * A packet waits if its lane has others or lacks credits, and always if the link has a rate.
 *
 * Context: Under RCU, with bottom halves off.
 * Return: The bytes of the packets that it took.
 */
u32 ibgw_link_send_now(struct ibgw_link *link, u8 vl, struct sk_buff_head *packets)
{
	const struct net_device *carrier = rcu_dereference(link->carrier);

	lockdep_assert_in_softirq();
	if (unlikely(READ_ONCE(link->rate) || ibgw_transmit_is_nested() ||
		     (carrier && READ_ONCE(carrier->lower_level) > MOST_CARRIER_LEVELS)))
		return 0;
	if (READ_ONCE(link->channel_count) > 1 && skb_queue_len(packets) > 1)
		return ibgw_link_send_now_by_channel(link, vl, packets);
	return ibgw_channel_send_now(ibgw_link_channel_of(link, skb_peek(packets)), vl, packets);
}

/**
 * ibgw_channel_await_room() - Ask for ops->writable when a lane has drained
 * @channel: the channel
 * @vl: a data VL
 * @stop: the depth in bytes from which the lane counts as full
 * @resume: the depth below which to call
 *
 * Of several waiters, the one with the highest @resume decides. The others ask again.
 *
 * Context: With bottom halves off.
 * Return: true if the lane has room already, and then the call may never come.
 */
bool ibgw_channel_await_room(struct ibgw_channel *channel, u8 vl, u32 stop, u32 resume)
{
	struct ibgw_lane *lane = &channel->lanes[vl];

	lockdep_assert_in_softirq();
	spin_lock(&lane->tx.lock);
	WRITE_ONCE(lane->wake_below, max(lane->wake_below, resume));
	spin_unlock(&lane->tx.lock);
	/* Pairs with the barrier in ibgw_lanes_announce_room(). */
	smp_mb();
	return ibgw_lane_depth(lane) < stop;
}

/**
 * ibgw_link_await_room() - Ask for ops->writable when a VL has drained, over all channels
 * @link: the link
 * @vl: a data VL
 * @stop: as for ibgw_channel_await_room()
 * @resume: likewise
 *
 * Context: With bottom halves off.
 * Return: true if the VL has room already, and then the call may never come.
 */
bool ibgw_link_await_room(struct ibgw_link *link, u8 vl, u32 stop, u32 resume)
{
	lockdep_assert_in_softirq();
	spin_lock(&link->settings_lock);
	WRITE_ONCE(link->wake_below[vl], max(link->wake_below[vl], resume));
	spin_unlock(&link->settings_lock);
	/* Pairs with the barrier in ibgw_lanes_announce_room(). */
	smp_mb();
	return ibgw_link_depth(link, vl) < stop;
}
