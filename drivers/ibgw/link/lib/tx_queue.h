/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A NIC keeps the order only within one transmit queue, and XPS chooses that queue by the CPU that
 * sends. A poll may run on any CPU, so packets that must stay in order name a CPU themselves.
 */
#ifndef IBGW_LINK_LIB_TX_QUEUE_H
#define IBGW_LINK_LIB_TX_QUEUE_H

#include <linux/hash.h>
#include <linux/skbuff.h>
#include <net/ipv6.h>

/* Mixed twice, since ibgw_tx_queue_pin() uses both halves, and QPNs come in even steps. */
static inline u32 ibgw_tx_queue_hash(const struct in6_addr *destination, u32 qpn)
{
	u32 hash = __hash_32(__hash_32(ipv6_addr_hash(destination)) + qpn);

	return __hash_32(hash ^ hash >> 16);
}

/**
 * ibgw_tx_queue_pin() - Make a packet's transmit queue independent of the CPU that sends it
 * @skb: a packet that Linux is about to forward or transmit
 * @hash: the same for all packets that must stay in order
 *
 * netdev_pick_tx() goes by the XPS map of skb->sender_cpu, then by a recorded receive queue, and
 * then by the hash, all within the packet's traffic class. Forwarding, bridges, VLANs and bonds
 * change none of the three. The CPU need not be online, as it only selects a map.
 *
 * Linux scales the hash's upper bits to a queue, so the CPU comes from the lower ones. A multipath
 * route would take the upper bits of an L4 hash too, and leave each next hop only some of its
 * queues. So this is not marked as one, and such a route hashes the headers itself.
 */
static __always_inline void ibgw_tx_queue_pin(struct sk_buff *skb, u32 hash)
{
	skb_set_queue_mapping(skb, 0);
	__skb_set_sw_hash(skb, hash, false);
#ifdef CONFIG_XPS
	skb->sender_cpu = ((u16)hash * nr_cpu_ids >> 16) + 1;
#endif
}

/* For a RoCEv2 packet whose hash no flow has kept. */
static inline void ibgw_tx_queue_pin_qp(struct sk_buff *skb, const struct in6_addr *destination,
					u32 qpn)
{
	ibgw_tx_queue_pin(skb, ibgw_tx_queue_hash(destination, qpn));
}

#endif /* IBGW_LINK_LIB_TX_QUEUE_H */
