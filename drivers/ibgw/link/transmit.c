// SPDX-License-Identifier: GPL-2.0-or-later
/* From packets to frames, and from frames to the medium. */
#include "transmit.h"

#include <linux/etherdevice.h>

#include "channel.h"
#include "internal.h"
#include "pieces.h"
#include "tx_queue.h"
#include "xmit.h"

DEFINE_PER_CPU(bool, ibgw_in_medium);

static void ibgw_transmit_on_carrier(struct ibgw_channel *channel, struct net_device *carrier)
{
	struct sk_buff *skb;

	skb_queue_walk(&channel->frames, skb) {
		ether_addr_copy(eth_hdr(skb)->h_source, carrier->dev_addr);
		skb->dev = carrier;
		skb->protocol = htons(IBGW_ETHERTYPE);
		skb->ip_summed = CHECKSUM_NONE;
		skb->priority = 0;
		ibgw_tx_queue_pin(skb, channel->tx_hash);
	}
	/* The far end counts a frame that is lost here. */
	__this_cpu_write(ibgw_in_medium, true);
	ibgw_xmit_list(carrier, &channel->frames);
	__this_cpu_write(ibgw_in_medium, false);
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
static __always_inline void ibgw_transmit_frame(struct ibgw_channel *channel, struct sk_buff *skb,
						enum ibgw_frame_type type, unsigned int offset,
						unsigned int packet_len)
{
	unsigned int body_len = skb->len;
	struct ibgw_frame *frame = __skb_push(skb, sizeof(*frame));
	struct ethhdr *eth;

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

	skb_reset_network_header(skb);
	eth = __skb_push(skb, ETH_HLEN);
	skb_reset_mac_header(skb);
	ether_addr_copy(eth->h_dest, channel->link->far_address);
	eth->h_proto = htons(IBGW_ETHERTYPE);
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

/* Returns the frames that it took. */
int ibgw_transmit_packet(struct ibgw_channel *channel, struct sk_buff *skb)
{
	struct ibgw_link *link = channel->link;
	unsigned int largest = min_t(unsigned int, ibgw_medium_mtu(link), READ_ONCE(link->far_mtu)) -
			       sizeof(struct ibgw_frame);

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
