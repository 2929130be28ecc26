// SPDX-License-Identifier: GPL-2.0-or-later
#include "prefetch.h"

#define PACKETS		NAPI_POLL_WEIGHT
/* How far along a chain it looks. */
#define CANDIDATES	3
#define HOT_LEN		offsetof(struct ibgw_flow, entry.key.words[IBGW_SHORT_KEY_WORDS])

struct ibgw_prefetch {
	unsigned int count;
	u32 digests[PACKETS];
	union {
		struct hlist_head *chain;
		const struct ibgw_flow *flow;
	} at[PACKETS];
};

static __always_inline u32 ibgw_prefetch_digest(const struct ibgw_flow_key *key)
{
	u64 sum = key->words[0] + key->words[2] + key->words[3];

	return sum ^ sum >> 32;
}

static __always_inline void ibgw_prefetch_add(struct ibgw_prefetch *list, struct ibgw_gateway *gw,
					      const struct ibgw_flow_key *key)
{
	const struct ibgw_flow_cache *cache = &gw->flow_cache;
	u32 digest = ibgw_prefetch_digest(key), hash;
	struct hlist_head *chain;

	if (list->count && list->digests[list->count - 1] == digest)
		return;
	hash = likely(key->count == IBGW_SHORT_KEY_WORDS) ?
		       ibgw_flow_cache_hash(cache, key, IBGW_SHORT_KEY_WORDS) :
		       ibgw_flow_cache_hash(cache, key, IBGW_LONG_KEY_WORDS);
	chain = ibgw_buckets_chain(ibgw_hash_buckets(&cache->by_key), hash);
	__builtin_prefetch(chain);
	list->digests[list->count] = digest;
	list->at[list->count++].chain = chain;
}

static __always_inline const struct ibgw_flow *ibgw_prefetch_flow(struct hlist_node *node)
{
	const struct ibgw_flow *flow = hlist_entry_safe(node, struct ibgw_flow, entry.node);
	unsigned int offset;

	if (flow)
#pragma GCC unroll 4
		for (offset = 0; offset < HOT_LEN; offset += L1_CACHE_BYTES)
			__builtin_prefetch((void *)flow + offset);
	return flow;
}

static __always_inline void ibgw_prefetch_counters(const struct ibgw_flow *flow)
{
	__builtin_prefetch(rcu_access_pointer(flow->stats), 1);
	if (flow->route.leaf)
		__builtin_prefetch(this_cpu_ptr(flow->route.leaf), 1);
	if (ibgw_flow_touch_is_due(flow)) {
		__builtin_prefetch(&flow->peer->part);
		__builtin_prefetch(&flow->peer->used, 1);
	}
}

static void ibgw_prefetch_flows(struct ibgw_prefetch *list)
{
	unsigned int i, left, round;
	const struct ibgw_flow *flow;
	struct hlist_node *node;

	for (i = 0; i < list->count; i++)
		list->at[i].flow =
			ibgw_prefetch_flow(rcu_dereference(hlist_first_rcu(list->at[i].chain)));
	for (round = 0; round < CANDIDATES && list->count; round++) {
		for (i = 0, left = 0; i < list->count; i++) {
			flow = list->at[i].flow;
			if (!flow)
				continue;
			if (ibgw_prefetch_digest(&flow->entry.key) == list->digests[i]) {
				ibgw_prefetch_counters(flow);
				continue;
			}
			list->digests[left] = list->digests[i];
			node = rcu_dereference(hlist_next_rcu(&flow->entry.node));
			list->at[left++].flow = ibgw_prefetch_flow(node);
		}
		list->count = left;
	}
}

/* For the first of @packets, which have arrived at @port. */
void ibgw_prefetch_from_link(struct ibgw_gateway *gw, const struct sk_buff_head *packets, u8 port)
{
	struct ibgw_prefetch list __uninitialized;
	struct ibgw_flow_key key __uninitialized;
	const struct sk_buff *skb;

	list.count = 0;
	skb_queue_walk(packets, skb) {
		ibgw_flow_key_from_link(&key, skb, port);
		ibgw_prefetch_add(&list, gw, &key);
		if (list.count == PACKETS)
			break;
	}
	ibgw_prefetch_flows(&list);
}

/* For the first of an inlet's @packets, whose headers have not been checked. */
void ibgw_prefetch_from_uplink(struct ibgw_gateway *gw, const struct list_head *packets)
{
	struct ibgw_prefetch list __uninitialized;
	struct ibgw_flow_key key __uninitialized;
	const struct sk_buff *skb;
	struct ibgw_packet pkt;

	list.count = 0;
	list_for_each_entry(skb, packets, list) {
		bool ipv4 = ibgw_ip_is_v4((struct iphdr *)skb->data);
		unsigned int len = ipv4 ? IBGW_ROCE_IPV4_LEN : IBGW_ROCE_IPV6_LEN;

		if (skb_headlen(skb) < len + sizeof(*pkt.bth))
			continue;
		pkt.head = skb->data;
		pkt.bth = (struct ibgw_bth *)(skb->data + len);
		pkt.format = ipv4 ? IBGW_ROCE_IPV4 : IBGW_ROCE_IPV6;
		ibgw_flow_key_from_shortcut(&key, skb->dev->ifindex, &pkt);
		ibgw_prefetch_add(&list, gw, &key);
		if (list.count == PACKETS)
			break;
	}
	ibgw_prefetch_flows(&list);
}
