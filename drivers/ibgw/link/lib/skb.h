/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Packets in socket buffers. skb->data is at the LRH, and the buffer ends with the ICRC. */
#ifndef IBGW_LINK_LIB_SKB_H
#define IBGW_LINK_LIB_SKB_H

#include <linux/if_ether.h>
#include <linux/skbuff.h>

#include "stats.h"
#include "wire/frame.h"
#include "wire/packet.h"

#define IBGW_FRAME_HEADROOM	(ETH_HLEN + sizeof(struct ibgw_frame))

/* Enough for a carrier's own needs, and for the packet to become RoCEv2 and be routed. */
#define IBGW_LINK_HEADROOM	(NET_SKB_PAD + ALIGN(IBGW_FRAME_HEADROOM, 4))

struct ibgw_datagram {
	u32 source_qpn;
	u32 destination_qpn;
	u32 qkey;
};

struct sk_buff *ibgw_skb_alloc(unsigned int len);
struct sk_buff *ibgw_skb_alloc_pooled(struct page_pool *pool, struct ibgw_packet *pkt, u8 opcode,
				      u32 qpn, u32 psn, unsigned int payload_len);
struct sk_buff *ibgw_skb_alloc_datagram(struct ibgw_packet *pkt, const struct ibgw_datagram *ud,
					unsigned int payload_len);
struct sk_buff *ibgw_skb_alloc_cnp(struct ibgw_packet *pkt, u8 opcode, u32 qpn);
void ibgw_skb_seal(struct sk_buff *skb, struct ibgw_packet *pkt, const struct ibgw_ib_path *path);
enum ibgw_drop ibgw_skb_parse(struct sk_buff *skb, struct ibgw_packet *pkt);
enum ibgw_drop ibgw_skb_verify(struct sk_buff *skb, struct ibgw_packet *pkt);
enum skb_drop_reason ibgw_skb_drop_reason(enum ibgw_drop reason);

/**
 * ibgw_skb_drop() - Count a drop, and free the packet so that dropwatch and perf see it
 * @stats: the counters of the gateway or HCA
 * @skb: the packet, or NULL to count only
 * @reason: why, without flags
 *
 * The tracepoints ibgw:ibgw_drop and skb:kfree_skb give their return address as the location. So
 * this is always inlined, and a wrapper must be too.
 *
 * Context: Any but a hard interrupt.
 */
static __always_inline void ibgw_skb_drop(struct ibgw_stats __percpu *stats, struct sk_buff *skb,
					  enum ibgw_drop reason)
{
	ibgw_count_drops(stats, reason, 1);
	kfree_skb_reason(skb, ibgw_skb_drop_reason(reason));
	/* After a tail call, the location would be in the caller's caller. */
	barrier();
}

static inline struct sk_buff *ibgw_skb_alloc_packet(struct ibgw_packet *pkt, u8 opcode, u32 qpn,
						    u32 psn, unsigned int payload_len)
{
	return ibgw_skb_alloc_pooled(NULL, pkt, opcode, qpn, psn, payload_len);
}

/* For a buffer that enters from Linux: it keeps no socket, route or mark, but its time. */
static __always_inline void ibgw_scrub(struct sk_buff *skb)
{
	ktime_t entered = skb->tstamp;

	skb_orphan(skb);
	skb_scrub_packet(skb, true);
	skb->tstamp = entered;
}

static inline struct ibgw_lrh *ibgw_skb_lrh(const struct sk_buff *skb)
{
	return (struct ibgw_lrh *)skb->data;
}

/* Makes skb->data follow pkt->head after the network headers have changed. */
static inline void ibgw_skb_follow(struct sk_buff *skb, const struct ibgw_packet *pkt)
{
	if (pkt->head < skb->data)
		skb_push(skb, skb->data - pkt->head);
	else
		__skb_pull(skb, pkt->head - skb->data);
}

#endif /* IBGW_LINK_LIB_SKB_H */
