// SPDX-License-Identifier: GPL-2.0-or-later
/* From packets to frames, and from frames to the medium. */
#include "transmit.h"

#include <linux/etherdevice.h>

#include "channel.h"
#include "internal.h"
#include "link/lib/pieces.h"
#include "link/lib/tx_queue.h"
#include "link/lib/xmit.h"

DEFINE_PER_CPU(bool, ibgw_in_medium);

static __always_inline void ibgw_transmit_prepare(struct sk_buff *skb, struct net_device *carrier,
						  u32 hash)
{
	skb->dev = carrier;
	skb->protocol = htons(IBGW_ETHERTYPE);
	skb->ip_summed = CHECKSUM_NONE;
	skb->priority = 0;
	ibgw_tx_queue_pin(skb, hash);
}

/* The far end counts a frame that is lost here. */
static __always_inline void ibgw_transmit_prepared(struct net_device *carrier,
						   struct sk_buff_head *frames)
{
	__this_cpu_write(ibgw_in_medium, true);
	ibgw_xmit_list(carrier, frames);
	__this_cpu_write(ibgw_in_medium, false);
}

static void ibgw_transmit_on_carrier(struct ibgw_channel *channel, struct net_device *carrier)
{
	struct sk_buff *skb;

	skb_queue_walk(&channel->frames, skb) {
		ether_addr_copy(eth_hdr(skb)->h_source, carrier->dev_addr);
		ibgw_transmit_prepare(skb, carrier, channel->tx_hash);
	}
	ibgw_transmit_prepared(carrier, &channel->frames);
}

static void ibgw_transmit_to_twin(struct ibgw_channel *channel, struct ibgw_link *twin)
{
	struct ibgw_channel *far = twin->channels[channel->index & (twin->channel_limit - 1)];
	struct sk_buff *skb;

	skb_queue_walk(&channel->frames, skb) {
		eth_zero_addr(eth_hdr(skb)->h_source);
		__skb_pull(skb, ETH_HLEN);
		ibgw_timing_enter(twin->stats, skb);
	}
	if (ibgw_channel_input_list(far, &channel->frames))
		__napi_schedule(&far->napi);
}

void ibgw_transmit_flush(struct ibgw_channel *channel)
{
	struct ibgw_link *link = channel->link;
	struct net_device *carrier = rcu_dereference(link->carrier);
	struct ibgw_link *twin = rcu_dereference(link->twin);
	struct sk_buff *skb;

	lockdep_assert_held(&channel->tx_lock);
	if (likely(carrier))
		ibgw_transmit_on_carrier(channel, carrier);
	else if (twin)
		ibgw_transmit_to_twin(channel, twin);
	else
		while ((skb = __skb_dequeue(&channel->frames)))
			ibgw_link_drop(link, skb, IBGW_DROP_LINK_DOWN);
}

/* @skb holds the frame's body, behind IBGW_FRAME_HEADROOM bytes that are private to it. */
static __always_inline struct ethhdr *ibgw_transmit_push(struct ibgw_channel *channel,
							 struct sk_buff *skb,
							 enum ibgw_frame_type type,
							 unsigned int offset,
							 unsigned int packet_len)
{
	unsigned int body_len = skb->len;
	struct ethhdr *eth = __skb_push(skb, IBGW_FRAME_HEADROOM);
	struct ibgw_frame *frame = (struct ibgw_frame *)(eth + 1);

	skb_reset_mac_header(skb);
	skb->network_header = skb->mac_header + ETH_HLEN;

	lockdep_assert_held(&channel->tx_lock);
	frame->version = IBGW_FRAME_VERSION;
	frame->type = type;
	frame->body_len = cpu_to_be16(body_len);
	frame->sender = channel->training.epoch;
	frame->receiver = channel->training.far_epoch;
	frame->sequence = type == IBGW_FRAME_HELLO ? 0 : cpu_to_be16(channel->tx_sequence++);
	frame->offset = cpu_to_be16(offset);
	frame->packet_len = cpu_to_be16(packet_len);
	frame->channel = channel->index;
	frame->reserved = 0;

	ether_addr_copy(eth->h_dest, channel->link->far_address);
	eth->h_proto = htons(IBGW_ETHERTYPE);
	return eth;
}

static __always_inline void ibgw_transmit_frame(struct ibgw_channel *channel, struct sk_buff *skb,
						enum ibgw_frame_type type, unsigned int offset,
						unsigned int packet_len)
{
	ibgw_transmit_push(channel, skb, type, offset, packet_len);
	__skb_queue_tail(&channel->frames, skb);
}

/* @skb is from ibgw_skb_alloc(), and holds the frame's body. */
void ibgw_transmit_control(struct ibgw_channel *channel, struct sk_buff *skb,
			   enum ibgw_frame_type type)
{
	ibgw_transmit_frame(channel, skb, type, 0, 0);
}

static noinline int ibgw_transmit_split(struct ibgw_channel *channel, struct sk_buff *skb,
					unsigned int largest)
{
	unsigned int offset, len, frames = 0;
	struct sk_buff *piece;

	for (offset = 0; offset < skb->len; offset += len, frames++) {
		len = min(largest, skb->len - offset);
		piece = ibgw_piece_cut(skb, offset, len);
		if (!piece) {
			ibgw_link_drop(channel->link, skb, IBGW_DROP_NO_MEMORY);
			return frames + 1;
		}
		ibgw_transmit_frame(channel, piece, IBGW_FRAME_PACKET, offset, skb->len);
	}
	ibgw_count(channel->link->stats, IBGW_LINK_SPLIT);
	napi_consume_skb(skb, 1);
	return frames;
}

/* The longest body of a frame. */
static __always_inline unsigned int ibgw_transmit_largest(struct ibgw_link *link)
{
	return min_t(unsigned int, ibgw_medium_mtu(link), READ_ONCE(link->far_mtu)) -
	       sizeof(struct ibgw_frame);
}

/*
 * Makes frames of @packets where they are, in one pass, for as long as each has @credits and is one
 * frame as it stands. The channel has no other frames. Returns the bytes that it has taken.
 */
u32 ibgw_transmit_in_place(struct ibgw_channel *channel, struct ibgw_tx_credits *credits,
			   struct sk_buff_head *packets)
{
	struct ibgw_link *link = channel->link;
	struct net_device *carrier = rcu_dereference(link->carrier);
	unsigned int len, largest = ibgw_transmit_largest(link);
	u32 bytes = 0, hash = channel->tx_hash;
	struct sk_buff *skb;
	struct ethhdr *eth;

	if (unlikely(!carrier || rcu_access_pointer(link->tap)))
		return 0;
	skb_queue_walk(packets, skb) {
		len = skb->len;
		if (unlikely(len > largest || !ibgw_credits_cover(credits, len) ||
			     skb_cloned(skb) || skb_headroom(skb) < IBGW_FRAME_HEADROOM)) {
			while (skb_peek(packets) != skb)
				__skb_queue_tail(&channel->frames, __skb_dequeue(packets));
			return bytes;
		}
		ibgw_credits_spend(credits, len);
		bytes += len;
		ibgw_timing_leave(link->stats, skb);
		eth = ibgw_transmit_push(channel, skb, IBGW_FRAME_PACKET, 0, len);
		ether_addr_copy(eth->h_source, carrier->dev_addr);
		ibgw_transmit_prepare(skb, carrier, hash);
	}
	ibgw_transmit_prepared(carrier, packets);
	return bytes;
}

/* Returns the frames that it took. */
int ibgw_transmit_packet(struct ibgw_channel *channel, struct sk_buff *skb)
{
	struct ibgw_link *link = channel->link;
	unsigned int largest = ibgw_transmit_largest(link);

	ibgw_timing_leave(link->stats, skb);
	ibgw_link_tap(link, skb, true);
	if (unlikely(skb->len > largest))
		return ibgw_transmit_split(channel, skb, largest);
	if (unlikely(skb_cow_head(skb, IBGW_FRAME_HEADROOM)))
		ibgw_link_drop(link, skb, IBGW_DROP_NO_MEMORY);
	else
		ibgw_transmit_frame(channel, skb, IBGW_FRAME_PACKET, 0, skb->len);
	return 1;
}
