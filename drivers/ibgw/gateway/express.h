/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Established flows. Once a packet has crossed, what became of it is remembered by its headers, and
 * later ones that look the same skip the switch and the tables. Nothing is judged here that the
 * long way has not judged: a packet that differs in any way takes that.
 *
 * A flow is good only while the fabric's generation is its own, and so are its pointers. It never
 * changes, so CPUs share it without writing. All of this is under RCU, with bottom halves off.
 */
#ifndef IBGW_GATEWAY_EXPRESS_H
#define IBGW_GATEWAY_EXPRESS_H

#include "ipoib.h"
#include "peer.h"
#include "rewrite.h"
#include "wire/template.h"

#define IBGW_MAX_EXPRESS	32768
#define IBGW_EXPRESS_BITS	15
/* Flows keep no time, so all are forgotten this often. It also ends what no change announces. */
#define IBGW_EXPRESS_LIFETIME	(10 * HZ)

enum ibgw_express_origin {
	IBGW_FROM_CABLE,
	IBGW_FROM_NETDEV,
	IBGW_FROM_SHORTCUT,
};

/* Two words for where it came from, one of the BTH, and one or four of IP addresses. */
#define IBGW_SHORT_KEY	4
#define IBGW_LONG_KEY	7

struct ibgw_express_key {
	u64 words[IBGW_LONG_KEY];
};

/* See shortcut.h. */
struct ibgw_route {
	struct dst_entry *dst;		/* held; NULL if the flow goes through the stack */
	struct in6_addr next_hop;
	u32 cookie;
	u32 mtu;
	bool known;
};

struct ibgw_express {
	struct hlist_node hash;
	int generation;
	u16 mtu;			/* the largest payload */
	u8 priority;
	u8 key_words;
	struct ibgw_express_key key;
	struct ibgw_peer *peer;
	struct ibgw_flow_stats *meter;	/* NULL while telemetry is off */
	struct ibgw_way way;
	struct ibgw_template template;
	struct ethhdr eth;		/* at the netdev */
	u32 batch_limit;		/* toward RoCE, in bytes */
	struct ibgw_route route;
	u8 slot;			/* its partition's */
	struct rcu_head rcu;
};

/* express_table.c. Adding copies @flow in place of any with its key, and takes its route. */
int ibgw_express_init(struct ibgw_gateway *gw);
void ibgw_express_destroy(struct ibgw_gateway *gw);
void ibgw_express_age(struct ibgw_gateway *gw);
void ibgw_express_add(struct ibgw_gateway *gw, const struct ibgw_express *flow);

/* express.c. These two return false, with the packet unchanged, if they do not take it. */
bool ibgw_express_to_roce(struct ibgw_extport *extport, struct sk_buff *skb,
			  struct ibgw_packet *pkt);
bool ibgw_express_from_netdev(struct ibgw_gateway *gw, struct sk_buff *skb,
			      const struct ethhdr *eth);
/* For a packet that fits its flow. */
void ibgw_express_to_ib(struct ibgw_gateway *gw, const struct ibgw_express *flow,
			struct sk_buff *skb, struct ibgw_packet *pkt);

/* The long way calls these. Toward InfiniBand, the draft precedes the translation. */
void ibgw_express_learn_to_roce(struct ibgw_peer *peer, const struct sk_buff *skb,
				const struct ibgw_packet *pkt, const struct ibgw_roce_path *path,
				const struct ethhdr *eth, struct ibgw_flow_stats *meter);
bool ibgw_express_draft_to_ib(struct ibgw_express *flow, const struct sk_buff *skb,
			      const struct ibgw_packet *pkt, const struct ibgw_ib_path *path,
			      const struct ethhdr *eth);
void ibgw_express_learn_to_ib(struct ibgw_express *flow);

/* Before the long way looks anything up. */
static inline void ibgw_express_missed(struct ibgw_gateway *gw)
{
	__this_cpu_write(gw->cpu->generation, ibgw_fabric_generation(&gw->fabric));
}

/* The service, the P_Key, the congestion bits and the QPN, with @origin in place of the flags. */
static __always_inline u64 ibgw_express_bth(const struct ibgw_packet *pkt,
					    enum ibgw_express_origin origin)
{
	return (get_unaligned_be64(pkt->bth) & 0xe000ffffffffffffULL) |
	       (u64)(origin << 2 | pkt->format) << 48;
}

static __always_inline u32 ibgw_express_source_port(const struct ibgw_packet *pkt)
{
	return (__force u16)((struct udphdr *)pkt->bth - 1)->source;
}

/* All but the first two words, of a RoCEv2 packet. Returns the number of words. */
static __always_inline unsigned int ibgw_express_key_roce(struct ibgw_express_key *key,
							  const struct ibgw_packet *pkt,
							  enum ibgw_express_origin origin)
{
	key->words[2] = ibgw_express_bth(pkt, origin);
	if (likely(pkt->format == IBGW_ROCE_IPV4)) {
		key->words[3] = get_unaligned((u64 *)(pkt->head + offsetof(struct iphdr, saddr)));
		return IBGW_SHORT_KEY;
	}
	memcpy(&key->words[3], pkt->head + offsetof(struct ipv6hdr, saddr),
	       2 * sizeof(struct in6_addr));
	return IBGW_LONG_KEY;
}

static __always_inline struct hlist_head *ibgw_express_bucket(struct ibgw_gateway *gw,
							      const struct ibgw_express_key *key,
							      unsigned int words)
{
	u64 sum = 0;
	unsigned int i;

	/* Not proof against chosen keys, so a bucket's length has a limit. */
#pragma GCC unroll 7
	for (i = 0; i < words; i++)
		sum = rol64(sum ^ key->words[i], 29) * gw->express.seed;
	return &gw->express.buckets[sum >> (64 - IBGW_EXPRESS_BITS)];
}

/* The third word tells the two lengths apart. */
static __always_inline bool ibgw_express_has_key(const struct ibgw_express *flow,
						 const struct ibgw_express_key *key,
						 unsigned int words)
{
	unsigned int i;

#pragma GCC unroll 7
	for (i = 0; i < words; i++)
		if (flow->key.words[i] != key->words[i])
			return false;
	return true;
}

static __always_inline const struct ibgw_express *
ibgw_express_find_as(struct ibgw_gateway *gw, const struct ibgw_express_key *key,
		     unsigned int words)
{
	const struct ibgw_express *flow;

	hlist_for_each_entry_rcu(flow, ibgw_express_bucket(gw, key, words), hash)
		if (likely(ibgw_express_has_key(flow, key, words)))
			break;
	return flow && flow->generation == atomic_read(&gw->fabric.generation) ? flow : NULL;
}

static __always_inline const struct ibgw_express *
ibgw_express_find(struct ibgw_gateway *gw, const struct ibgw_express_key *key, unsigned int words)
{
	return likely(words == IBGW_SHORT_KEY) ? ibgw_express_find_as(gw, key, IBGW_SHORT_KEY) :
						 ibgw_express_find_as(gw, key, IBGW_LONG_KEY);
}

/* Hosts take such a datagram for IP, whether or not the gateway port is in their group. */
static inline bool ibgw_may_be_ipoib(const struct ibgw_partition *part,
				     const struct ibgw_packet *pkt)
{
	const struct ibgw_deth *deth = ibgw_packet_extension(pkt);

	return pkt->flags & IBGW_OP_DETH &&
	       be32_to_cpu(deth->qkey) == READ_ONCE(part->broadcast.qkey);
}

/* What may differ between the RoCEv2 packets that have one key. */
static __always_inline bool ibgw_express_fits(const struct ibgw_express *flow,
					      const struct ibgw_packet *pkt)
{
	return likely(pkt->payload_len <= flow->mtu && !INET_ECN_is_ce(ibgw_traffic_class(pkt)) &&
		      !ibgw_may_be_ipoib(flow->peer->part, pkt));
}

/* Afterwards @pkt is a view of @skb, which starts at its IP header. */
static __always_inline bool ibgw_express_parse(struct sk_buff *skb, struct ibgw_packet *pkt)
{
	return likely(pskb_may_pull(skb, min_t(unsigned int, skb->len, IBGW_PARSE_LEN)) &&
		      !ibgw_parse_roce(pkt, skb->data, skb->len));
}

#endif /* IBGW_GATEWAY_EXPRESS_H */
