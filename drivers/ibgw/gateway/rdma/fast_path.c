// SPDX-License-Identifier: GPL-2.0-or-later
#include "fast_path.h"

#include <linux/if_vlan.h>

#include "from_uplink.h"
#include "gateway/io/deliver.h"
#include "link/lib/timing.h"
#include "link/lib/tx_queue.h"
#include "link/lib/xmit.h"
#include "prefetch.h"
#include "shortcut.h"
#include "switch/extport.h"

static DEFINE_PER_CPU(u32, ibgw_last_hash);

/* The state of one list from a link. */
struct ibgw_link_list {
	struct ibgw_gateway *gw;
	u8 port;
	struct ibgw_burst burst;
	unsigned int headroom;		/* that the burst needs in front of its IP headers */
	unsigned int longest;		/* packet that its route takes, from the LRH on */
	u32 priority;			/* its skb->priority at the uplink */
	bool may_list;			/* its uplink needs no more than a finished frame */
	bool listed;			/* and the run's neighbour has given the header */
	struct ethhdr eth __aligned(2);	/* the run's */

	/* The burst's packets that have yet to go, by one of its two ways. */
	struct sk_buff_head frames;
	struct list_head for_stack;
	u32 cost;
};

static noinline void ibgw_to_roce_send(struct ibgw_link_list *list)
{
	list->cost = 0;
	if (!skb_queue_empty(&list->frames))
		ibgw_xmit_list(list->burst.hop.out, &list->frames);
	if (list_empty(&list->for_stack))
		return;
	netif_receive_skb_list(&list->for_stack);
	INIT_LIST_HEAD(&list->for_stack);
}

static noinline void ibgw_to_roce_end_burst(struct ibgw_link_list *list)
{
	struct ibgw_burst *burst = &list->burst;
	const struct ibgw_tally *tally = &burst->tally;
	const struct ibgw_flow *flow = burst->flow;
	struct ibgw_gateway *gw = list->gw;

	if (!flow)
		return;
	ibgw_tally_count(tally, gw, false);
	ibgw_switch_route_count_arrivals(&flow->route, gw->stats, tally->packets,
					 ibgw_tally_bytes(tally, sizeof(struct ibgw_lrh)));
	ibgw_deliver_count(gw, flow->priority, tally->packets,
			   ibgw_tally_bytes(tally, ibgw_flow_roce_len(flow)));
	if (burst->obstacle)
		ibgw_obstacle_count(gw, burst->obstacle, tally->packets);
	else
		ibgw_burst_count_shortcut(burst);
	ibgw_to_roce_send(list);
	burst->flow = NULL;
}

/* As vlan_do_receive() would. The priority selects a traffic class, and so a transmit queue. */
static u32 ibgw_to_roce_map_priority(const struct net_device *inside, u8 priority)
{
#if IS_ENABLED(CONFIG_VLAN_8021Q)
	if (is_vlan_dev(inside))
		return READ_ONCE(vlan_dev_priv(inside)->ingress_priority_map[priority]);
#endif
	return priority;
}

static noinline void ibgw_to_roce_begin_burst(struct ibgw_link_list *list,
					      const struct ibgw_flow *flow)
{
	const struct ibgw_hop *hop = &list->burst.hop;

	ibgw_to_roce_end_burst(list);
	ibgw_burst_begin(&list->burst, flow, NULL);
	list->headroom = ETH_HLEN;
	list->longest = UINT_MAX;
	if (list->burst.obstacle)
		return;
	/* LL_RESERVED_SPACE() rounds up to more than virtio leaves, which would cost a copy. */
	list->headroom = max_t(unsigned int, HH_DATA_ALIGN(hop->out->hard_header_len),
			       hop->out->hard_header_len + READ_ONCE(hop->out->needed_headroom));
	list->longest = max(hop->mtu, ibgw_flow_roce_len(flow)) - ibgw_flow_roce_len(flow) +
			sizeof(struct ibgw_lrh);
	list->priority = ibgw_hop_priority(hop, ibgw_to_roce_map_priority(hop->in, flow->priority),
					   flow->traffic_class);
	list->may_list = hop->out->priv_flags & IFF_XMIT_DST_RELEASE &&
			 !ibgw_netdev_has_egress_filter(hop->out);
}

/* Begins a burst that goes through the stack, and that no other flow fits. */
static noinline void ibgw_to_roce_divert(struct ibgw_link_list *list, const struct ibgw_flow *flow)
{
	struct ibgw_burst *burst = &list->burst;

	ibgw_to_roce_end_burst(list);
	burst->flow = flow;
	burst->tally = (struct ibgw_tally) {};
	burst->obstacle = IBGW_OBSTACLE_ROUTE;
	burst->hop.route.dst = ERR_PTR(-EHOSTUNREACH);
	list->longest = UINT_MAX;
}

/* False unless the neighbour has cached a plain Ethernet header. */
static __always_inline bool ibgw_to_roce_copy_header(struct ethhdr *eth, const struct hh_cache *hh)
{
	unsigned int sequence;

	/* Pairs with eth_header_cache(): the header is written. */
	if (unlikely(smp_load_acquire(&hh->hh_len) != ETH_HLEN))
		return false;
	do {
		sequence = read_seqbegin(&hh->hh_lock);
		memcpy(eth, (u8 *)hh->hh_data + HH_DATA_OFF(ETH_HLEN), ETH_HLEN);
	} while (read_seqretry(&hh->hh_lock, sequence));
	return true;
}

static __always_inline bool ibgw_to_roce_find_next_hop(struct ibgw_link_list *list,
						       const struct ibgw_flow *flow)
{
	struct ibgw_hop *hop = &list->burst.hop;
	const void *address = ibgw_hop_address(hop, flow->template.headers);

	if (!ibgw_hop_has_neighbour(hop, address)) {
		if (unlikely(!ibgw_hop_find_neighbour(hop, address)))
			return false;
		list->listed = list->may_list &&
			       ibgw_to_roce_copy_header(&list->eth, &hop->neigh->hh);
	}
	/* A list is for one transmit queue. */
	if (!skb_queue_empty(&list->frames) &&
	    (!list->listed || (hop->out->real_num_tx_queues > 1 &&
			       __skb_peek(&list->frames)->hash != flow->tx_hash)))
		ibgw_to_roce_send(list);
	return true;
}

static __always_inline void ibgw_to_roce_address(struct ibgw_link_list *list,
						 const struct ibgw_flow *flow)
{
	list->eth = flow->eth;
	if (ibgw_partition_is_bridged(flow->part))
		ibgw_peer_mac(flow->peer, list->eth.h_dest);
	else
		ether_addr_copy(list->eth.h_dest, ibgw_partition_dev(flow->part)->dev_addr);
}

static __always_inline void ibgw_to_roce_start_run(struct ibgw_link_list *list,
						   struct ibgw_run *run, struct ibgw_flow *flow)
{
	if (unlikely(!ibgw_burst_fits(&list->burst, flow)))
		ibgw_to_roce_begin_burst(list, flow);
	if (!list->burst.obstacle && unlikely(!ibgw_to_roce_find_next_hop(list, flow)))
		ibgw_to_roce_divert(list, flow);
	if (list->burst.obstacle)
		ibgw_to_roce_address(list, flow);
	ibgw_run_start(run, flow);
}

static noinline void ibgw_to_roce_output(const struct ibgw_hop *hop, struct sk_buff *skb)
{
	skb_dst_set_noref(skb, hop->route.dst);
	neigh_output(hop->neigh, skb, false);
}

/* Does all that Linux's forwarding does to the packet. */
static __always_inline void ibgw_to_roce_forward(struct ibgw_link_list *list, struct sk_buff *skb)
{
	const struct ibgw_hop *hop = &list->burst.hop;

	skb_reset_network_header(skb);
	if (likely(hop->ipv4)) {
		ip_decrease_ttl((struct iphdr *)skb->data);
		skb_set_transport_header(skb, sizeof(struct iphdr));
		skb->protocol = htons(ETH_P_IP);
	} else {
		((struct ipv6hdr *)skb->data)->hop_limit--;
		skb_set_transport_header(skb, sizeof(struct ipv6hdr));
		skb->protocol = htons(ETH_P_IPV6);
	}
	skb->dev = hop->out;
	skb->skb_iif = hop->in->ifindex;
	skb->priority = list->priority;
	if (unlikely(!list->listed)) {
		ibgw_to_roce_output(hop, skb);
		return;
	}
	memcpy(__skb_push(skb, ETH_HLEN), &list->eth, ETH_HLEN);
	skb_reset_mac_header(skb);
	__skb_queue_tail(&list->frames, skb);
}

/* Takes a translated packet. A full uplink applies backpressure, but cannot to what waits here. */
static __always_inline void ibgw_to_roce_queue(struct ibgw_link_list *list,
					       const struct ibgw_flow *flow, struct sk_buff *skb)
{
	ktime_t entered = ibgw_timing_hand_over(list->gw->stats, skb);

	ibgw_tx_queue_pin(skb, flow->tx_hash);
	list->cost += ibgw_queue_cost(skb->len + ETH_HLEN);
	if (likely(!list->burst.obstacle)) {
		ibgw_to_roce_forward(list, skb);
	} else {
		skb->priority = flow->priority;
		ibgw_deliver_push_header(flow->part, skb, &list->eth);
		list_add_tail(&skb->list, &list->for_stack);
	}
	if (unlikely(entered || list->cost >= flow->batch_limit)) {
		ibgw_to_roce_send(list);
		ibgw_timing_handed_over(list->gw->stats, skb, entered);
	}
}

/* The key covers the rest of what ibgw_parse_ib() checks. */
static __always_inline bool ibgw_to_roce_accepts(struct ibgw_gateway *gw,
						 const struct ibgw_flow *flow,
						 const struct sk_buff *skb, struct ibgw_packet *pkt)
{
	return (be16_to_cpu(ibgw_skb_lrh(skb)->words) & IBGW_LRH_WORDS) * 4 == skb->len &&
	       !ibgw_parse_transport(pkt, skb->data, sizeof(struct ibgw_lrh), skb->len) &&
	       pkt->payload_len <= flow->mtu &&
	       !atomic_read(&gw->fabric.backpressure[flow->priority]);
}

/* Returns false, with the packet unchanged, if it is for the switch. */
static __always_inline bool ibgw_to_roce_take(struct ibgw_link_list *list, struct ibgw_run *run,
					      struct sk_buff *skb)
{
	struct ibgw_flow_key key __uninitialized;
	struct ibgw_gateway *gw = list->gw;
	struct ibgw_flow *flow = run->flow;
	struct ibgw_packet pkt;
	enum ibgw_drop drop;
	__le32 correction;

	ibgw_flow_key_from_link(&key, skb, list->port);
	if (!ibgw_run_has_key(run, &key)) {
		ibgw_run_end(run, &list->burst.tally, false);
		flow = ibgw_flow_find(gw, &key);
		if (unlikely(!flow || !netif_running(gw->dev)))
			return false;
		ibgw_to_roce_start_run(list, run, flow);
	}
	if (unlikely(!ibgw_to_roce_accepts(gw, flow, skb, &pkt)))
		return false;
	if (unlikely(skb->len > list->longest)) {
		ibgw_run_end(run, &list->burst.tally, false);
		ibgw_to_roce_divert(list, flow);
		ibgw_to_roce_address(list, flow);
		ibgw_run_start(run, flow);
	}

	correction = ibgw_flow_correction(flow, &pkt);
	drop = ibgw_rewrite_cow(gw, skb, &pkt, list->headroom + ibgw_flow_roce_len(flow));
	if (likely(!drop)) {
		ibgw_stamp_roce_headers(&flow->template, &pkt);
		drop = ibgw_rewrite_apply(skb, &pkt, correction);
	}
	if (unlikely(drop)) {
		ibgw_fabric_drop(&gw->fabric, skb, drop);
		return true;
	}
	ibgw_run_add(run, gw, &pkt, false);
	if (unlikely(list->burst.needs_route) && ibgw_flow_may_look_up_route(flow)) {
		/* A multipath route would go by the hash of the carrier's tunnel. */
		skb_clear_hash(skb);
		ibgw_hop_look_up(flow, skb, list->burst.hop.in);
		ibgw_run_end(run, &list->burst.tally, false);
	}
	ibgw_to_roce_queue(list, flow, skb);
	return true;
}

/**
 * ibgw_fast_path_to_roce() - Take packets from InfiniBand, and translate those of cached flows
 * @extport: where they arrived
 * @packets: of one VL, each with its headers contiguous
 *
 * It gives the others to the switch, and stops at one that the switch has no room for.
 *
 * Context: In a channel's poll.
 * Return: the blocks that it has taken.
 */
unsigned int ibgw_fast_path_to_roce(struct ibgw_extport *extport, struct sk_buff_head *packets)
{
	struct ibgw_link_list list __uninitialized;
	unsigned int blocks = 0, len;
	struct ibgw_run run = {};
	struct sk_buff *skb;

	list.gw = ibgw_gateway_of(extport->fabric);
	list.port = extport->port->number;
	list.burst.flow = NULL;
	list.cost = 0;
	__skb_queue_head_init(&list.frames);
	INIT_LIST_HEAD(&list.for_stack);
	if (ibgw_prefetch_pays(list.gw) && skb_queue_len(packets) > 1)
		ibgw_prefetch_from_link(list.gw, packets, list.port);
	while ((skb = __skb_dequeue(packets))) {
		len = skb->len;
		if (unlikely(!ibgw_to_roce_take(&list, &run, skb))) {
			/* The slow path may end the flow. */
			ibgw_run_end(&run, &list.burst.tally, false);
			ibgw_to_roce_send(&list);
			if (!ibgw_extport_receive(extport, skb)) {
				__skb_queue_head(packets, skb);
				break;
			}
		}
		blocks += ibgw_blocks(len);
	}
	ibgw_run_end(&run, &list.burst.tally, false);
	ibgw_to_roce_end_burst(&list);
	return blocks;
}

/*
 * The netdev gets a run one packet at a time. So the last packet's chain is tried first, which the
 * CPU can read before it has the key.
 */
static __always_inline struct ibgw_flow *ibgw_from_netdev_find(struct ibgw_gateway *gw,
							       const struct ibgw_flow_key *key,
							       unsigned int words)
{
	struct ibgw_flow_cache *cache = &gw->flow_cache;
	struct ibgw_flow_entry *entry;
	u32 hash;

	entry = ibgw_flow_cache_search_chain(cache, key, words, __this_cpu_read(ibgw_last_hash));
	if (!entry) {
		hash = ibgw_flow_cache_hash(cache, key, words);
		__this_cpu_write(ibgw_last_hash, hash);
		entry = ibgw_flow_cache_search_chain(cache, key, words, hash);
	}
	return entry ? container_of(entry, struct ibgw_flow, entry) : NULL;
}

static __always_inline bool ibgw_from_netdev_take(struct ibgw_gateway *gw, struct sk_buff *skb,
						  const struct ethhdr *eth, bool ipv4)
{
	struct ibgw_egress egress __uninitialized;
	struct ibgw_flow_key key __uninitialized;
	struct ibgw_tally tally = {};
	struct ibgw_packet pkt;
	struct ibgw_flow *flow;
	struct ibgw_run run;

	if (ibgw_parse_roce_of(&pkt, skb->data, skb->len, ipv4))
		return false;
	ibgw_flow_key_from_netdev(&key, skb, &pkt, eth);
	flow = ibgw_from_netdev_find(gw, &key, ipv4 ? IBGW_SHORT_KEY_WORDS : IBGW_LONG_KEY_WORDS);
	if (unlikely(!flow || !ibgw_flow_accepts(flow, &pkt) || eth->h_proto != flow->eth.h_proto))
		return false;
	ibgw_obstacle_count(gw, ibgw_from_uplink_learn(gw, flow, skb, ipv4), 1);
	ibgw_scrub(skb);
	__vlan_hwaccel_clear_tag(skb);
	ibgw_egress_init(&egress);
	ibgw_run_start(&run, flow);
	ibgw_run_to_ib(&run, gw, skb, &pkt, &egress);
	ibgw_run_end(&run, &tally, true);
	ibgw_tally_count(&tally, gw, true);
	ibgw_egress_flush(&egress);
	return true;
}

/**
 * ibgw_fast_path_from_netdev() - Translate and send a packet from Linux, if its flow is cached
 * @gw: the gateway
 * @skb: any packet that the netdev transmits, at its network header
 * @eth: the header that it had
 *
 * Context: Under RCU, with bottom halves off.
 * Return: false, with the packet unchanged, if it is for the slow path.
 */
bool ibgw_fast_path_from_netdev(struct ibgw_gateway *gw, struct sk_buff *skb,
				const struct ethhdr *eth)
{
	if (unlikely(!ibgw_run_pull(skb)))
		return false;
	return likely(eth->h_proto == htons(ETH_P_IP)) ? ibgw_from_netdev_take(gw, skb, eth, true) :
							 ibgw_from_netdev_take(gw, skb, eth, false);
}
