/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The key of a flow: two words for where its packets come from, one of their BTH, and one or four
 * of IP addresses. These functions write all of a key that is read, so the fast path declares its
 * keys __uninitialized, which spares it CONFIG_INIT_STACK_ALL_ZERO's string instruction.
 */
#ifndef IBGW_GATEWAY_RDMA_FLOW_KEY_H
#define IBGW_GATEWAY_RDMA_FLOW_KEY_H

#include <net/inet_ecn.h>

#include "gateway/cache/flow_cache.h"
#include "gateway/lib/ip.h"
#include "switch/fabric.h"

enum ibgw_flow_origin {
	IBGW_FROM_LINK,
	IBGW_FROM_NETDEV,
	IBGW_FROM_SHORTCUT,
};

/* The service, the P_Key, the congestion bits and the QPN, with @origin in place of the flags. */
static __always_inline u64 ibgw_flow_key_bth(const struct ibgw_packet *pkt,
					     enum ibgw_flow_origin origin)
{
	return (get_unaligned_be64(pkt->bth) & 0xe000ffffffffffffULL) |
	       (u64)(origin << 2 | pkt->format) << 48;
}

static __always_inline u32 ibgw_flow_key_source_port(const struct ibgw_packet *pkt)
{
	return (__force u16)((struct udphdr *)pkt->bth - 1)->source;
}

/* All but the first two words, of a RoCEv2 packet. */
static __always_inline void ibgw_flow_key_roce(struct ibgw_flow_key *key,
					       const struct ibgw_packet *pkt,
					       enum ibgw_flow_origin origin)
{
	key->words[2] = ibgw_flow_key_bth(pkt, origin);
	if (likely(pkt->format == IBGW_ROCE_IPV4)) {
		key->words[3] = get_unaligned((u64 *)(pkt->head + offsetof(struct iphdr, saddr)));
		key->count = IBGW_SHORT_KEY_WORDS;
		return;
	}
	memcpy(&key->words[3], pkt->head + offsetof(struct ipv6hdr, saddr),
	       2 * sizeof(struct in6_addr));
	key->count = IBGW_LONG_KEY_WORDS;
}

/* Of any packet with the least length. No flow has the key of one with a GRH. */
static __always_inline void ibgw_flow_key_from_link(struct ibgw_flow_key *key,
						    const struct sk_buff *skb, u8 port)
{
	const struct ibgw_packet pkt = { .bth = (struct ibgw_bth *)(ibgw_skb_lrh(skb) + 1),
					 .format = IBGW_IB_LOCAL };

	/* The LRH without its length. */
	key->words[0] = get_unaligned_be64(skb->data) & ~((u64)IBGW_LRH_WORDS << 16);
	key->words[1] = port;
	key->words[2] = ibgw_flow_key_bth(&pkt, IBGW_FROM_LINK);
	key->words[3] = 0;
	key->count = IBGW_SHORT_KEY_WORDS;
}

static __always_inline void ibgw_flow_key_from_netdev(struct ibgw_flow_key *key,
						      const struct sk_buff *skb,
						      const struct ibgw_packet *pkt,
						      const struct ethhdr *eth)
{
	key->words[0] = get_unaligned((u64 *)eth);
	key->words[1] = (u64)get_unaligned((u32 *)eth + 2) << 32 |
			ibgw_flow_key_source_port(pkt) << 16 | skb->priority << VLAN_PRIO_SHIFT |
			ibgw_skb_vlan(skb);
	ibgw_flow_key_roce(key, pkt, IBGW_FROM_NETDEV);
}

/* All that Linux may route it by, with IPv6's flow label, and the ECN field that it counts by. */
static __always_inline void ibgw_flow_key_from_shortcut(struct ibgw_flow_key *key, int index,
							const struct ibgw_packet *pkt)
{
	key->words[0] = (u64)index << 32 | ibgw_flow_key_source_port(pkt);
	key->words[1] = likely(pkt->format == IBGW_ROCE_IPV4) ?
				((struct iphdr *)pkt->head)->tos :
				get_unaligned((u32 *)pkt->head);
	ibgw_flow_key_roce(key, pkt, IBGW_FROM_SHORTCUT);
}

#endif /* IBGW_GATEWAY_RDMA_FLOW_KEY_H */
