// SPDX-License-Identifier: GPL-2.0-or-later
/* From packets to frames, split for small carriers, and the frames that return credits. */
#include "transmit.h"

#include <linux/etherdevice.h>

#include "internal.h"
#include "tx_queue.h"

static __always_inline void ibgw_transmit_on_carrier(struct net_device *carrier,
						     struct sk_buff *skb)
{
	ether_addr_copy(eth_hdr(skb)->h_source, carrier->dev_addr);
	skb->dev = carrier;
	skb->protocol = htons(IBGW_ETHERTYPE);
	skb->ip_summed = CHECKSUM_NONE;
	skb->priority = 0;

	/* A link must keep its order, so every frame has to pick the same queue of the carrier. */
	ibgw_tx_queue_pin(skb, IBGW_ETHERTYPE);
	/* The far end counts a frame that is lost here. */
	dev_queue_xmit(skb);
}

/* Takes a frame whose header is private to it, and has room for an Ethernet header. */
static __always_inline void ibgw_transmit_on_medium(struct ibgw_link *link, struct sk_buff *skb)
{
	struct net_device *carrier = rcu_dereference(link->carrier);
	struct ibgw_link *twin = rcu_dereference(link->twin);
	struct ethhdr *eth;

	skb_reset_network_header(skb);
	eth = __skb_push(skb, ETH_HLEN);
	skb_reset_mac_header(skb);
	ether_addr_copy(eth->h_dest, link->far_address);
	eth->h_proto = htons(IBGW_ETHERTYPE);

	if (carrier) {
		ibgw_transmit_on_carrier(carrier, skb);
	} else if (twin) {
		eth_zero_addr(eth->h_source);
		__skb_pull(skb, ETH_HLEN);
		ibgw_link_input(twin, skb);
	} else {
		ibgw_link_drop(link, skb, IBGW_DROP_LINK_DOWN);
	}
}

static __always_inline void ibgw_transmit_frame(struct ibgw_link *link, struct sk_buff *skb,
						enum ibgw_frame_type type, unsigned int offset,
						unsigned int packet_len)
{
	unsigned int body_len = skb->len;
	struct ibgw_frame *frame = __skb_push(skb, sizeof(*frame));

	frame->version = IBGW_FRAME_VERSION;
	frame->type = type;
	frame->body_len = cpu_to_be16(body_len);
	frame->sender = link->epoch;
	frame->receiver = link->far_epoch;
	frame->sequence = type == IBGW_FRAME_HELLO ? 0 : cpu_to_be16(link->tx_sequence++);
	frame->offset = cpu_to_be16(offset);
	frame->packet_len = cpu_to_be16(packet_len);
	frame->reserved = 0;
	ibgw_transmit_on_medium(link, skb);
}

/* @skb holds the frame's body, behind IBGW_FRAME_HEADROOM bytes that are private to it. */
void ibgw_transmit_body(struct ibgw_link *link, struct sk_buff *skb, enum ibgw_frame_type type,
			unsigned int offset, unsigned int packet_len)
{
	ibgw_transmit_frame(link, skb, type, offset, packet_len);
}

static noinline void ibgw_transmit_split(struct ibgw_link *link, struct sk_buff *skb,
					 unsigned int largest)
{
	unsigned int offset, len;
	struct sk_buff *piece;

	for (offset = 0; offset < skb->len; offset += len) {
		len = min(largest, skb->len - offset);
		piece = ibgw_skb_alloc(len);
		if (!piece) {
			ibgw_link_drop(link, skb, IBGW_DROP_NO_MEMORY);
			return;
		}
		skb_copy_bits(skb, offset, piece->data, len);
		ibgw_transmit_body(link, piece, IBGW_FRAME_PACKET, offset, skb->len);
	}
	ibgw_count(link->stats, IBGW_LINK_SPLIT);
	consume_skb(skb);
}

/* Returns the frames that it took. */
int ibgw_transmit_packet(struct ibgw_link *link, struct sk_buff *skb)
{
	unsigned int largest = min_t(unsigned int, ibgw_medium_mtu(link), link->far_mtu) -
			       sizeof(struct ibgw_frame);
	unsigned int len = skb->len;

	ibgw_timing_leave(link->stats, skb);
	ibgw_link_tap(link, skb, true);
	if (unlikely(len > largest)) {
		ibgw_transmit_split(link, skb, largest);
		return DIV_ROUND_UP(len, largest);
	}
	if (unlikely(skb_cow_head(skb, IBGW_FRAME_HEADROOM)))
		ibgw_link_drop(link, skb, IBGW_DROP_NO_MEMORY);
	else
		ibgw_transmit_frame(link, skb, IBGW_FRAME_PACKET, 0, len);
	return 1;
}

void ibgw_transmit_credits(struct ibgw_link *link)
{
	struct sk_buff *skb = ibgw_skb_alloc(IBGW_DATA_VLS * sizeof(__be32));
	int vl;

	if (!skb)
		return;

	for (vl = 0; vl < IBGW_DATA_VLS; vl++) {
		struct ibgw_credits *credits = &link->lanes[vl].credits;

		credits->advertised = ibgw_credits_limit(credits);
		put_unaligned_be32(FIELD_PREP(IBGW_FLOW_FCTBS, credits->sent) |
				   FIELD_PREP(IBGW_FLOW_VL, vl) |
				   FIELD_PREP(IBGW_FLOW_FCCL, credits->advertised),
				   skb->data + vl * sizeof(__be32));
	}
	link->flow_due = false;
	ibgw_transmit_body(link, skb, IBGW_FRAME_FLOW, 0, 0);
}
