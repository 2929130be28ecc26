// SPDX-License-Identifier: GPL-2.0-or-later
#include "from_uplink.h"

#include <linux/if_vlan.h>
#include <net/sock.h>
#include <net/xfrm.h>

#include "gateway/io/deliver.h"
#include "inlet.h"
#include "link/lib/timing.h"
#include "prefetch.h"

/* The state of one list. */
struct ibgw_uplink_list {
	struct ibgw_inlet *inlet;
	struct ibgw_gateway *gw;	/* the burst's */
	struct ibgw_burst burst;
	struct ibgw_egress egress;
};

static noinline void ibgw_from_uplink_end_burst(struct ibgw_uplink_list *list)
{
	struct ibgw_burst *burst = &list->burst;
	const struct ibgw_tally *tally = &burst->tally;

	if (burst->flow && tally->packets) {
		unsigned int header_len = ETH_HLEN + ibgw_flow_roce_len(burst->flow);

		ibgw_tally_count(tally, list->gw, true);
		dev_sw_netstats_tx_add(list->gw->dev, tally->packets,
				       ibgw_tally_bytes(tally, header_len));
		ibgw_burst_count_shortcut(burst);
		ibgw_inlet_mark_used(list->inlet);
	}
	burst->flow = NULL;
}

static noinline void ibgw_from_uplink_begin_burst(struct ibgw_uplink_list *list,
						  struct ibgw_flow *flow, struct sk_buff *skb)
{
	struct ibgw_burst *burst = &list->burst;

	ibgw_from_uplink_end_burst(list);
	list->gw = flow->part->gw;
	ibgw_burst_begin(burst, flow, skb->dev);
	/* Past an observer, a flow gets a route only from a packet that the observer let by. */
	if (burst->needs_route && !burst->observed && ibgw_flow_may_look_up_route(flow)) {
		ibgw_hop_look_up(flow, skb, skb->dev);
		ibgw_burst_begin(burst, flow, skb->dev);
	}
	if (!burst->obstacle)
		return;
	if (!burst->by_route)
		WRITE_ONCE(*ibgw_inlet_hint(list->inlet, skb->data), NULL);
	burst->flow = NULL;
}

/* False if Linux would not send the flow's packets to its host. */
static __always_inline bool ibgw_from_uplink_start_run(struct ibgw_uplink_list *list,
						       struct ibgw_run *run, struct ibgw_flow *flow,
						       struct sk_buff *skb)
{
	struct ibgw_hop *hop = &list->burst.hop;
	const void *address;

	if (unlikely(!ibgw_burst_fits(&list->burst, flow))) {
		ibgw_from_uplink_begin_burst(list, flow, skb);
		if (!list->burst.flow)
			return false;
	}
	address = ibgw_hop_address(hop, skb->data);
	if (!ibgw_hop_has_neighbour(hop, address) && !ibgw_hop_find_neighbour(hop, address))
		return false;
	if (unlikely(!ether_addr_equal(hop->neigh->ha, flow->eth.h_dest)))
		return false;
	ibgw_run_start(run, flow);
	return true;
}

/* Whether the netdev would give the packet its flow's priority, when that follows the PCP. */
static noinline bool ibgw_from_uplink_has_priority(const struct ibgw_burst *burst,
						   const struct sk_buff *skb)
{
	u32 priority = ibgw_hop_priority(&burst->hop, skb->priority, burst->flow->traffic_class);

	if (is_vlan_dev(burst->hop.out))
		priority = vlan_dev_get_egress_qos_mask(burst->hop.out, priority) >>
			   VLAN_PRIO_SHIFT;
	return burst->observed || priority % IBGW_PRIORITIES == burst->flow->priority;
}

/* False if a filter, a tunnel, an offload or IPsec has left something that Linux would act on. */
static __always_inline bool ibgw_from_uplink_is_plain(const struct ibgw_inlet *inlet,
						      struct sk_buff *skb)
{
#ifdef CONFIG_NET_SWITCHDEV
	if (skb->offload_l3_fwd_mark)
		return false;
#endif
	/* A named interface's shortcut passes marks by, as it does the rules that read them. */
	return (likely(!skb->mark) || READ_ONCE(inlet->owner)) && !skb->_skb_refdst &&
	       !skb_sk_is_prefetched(skb) && !secpath_exists(skb) &&
	       skb->ip_summed != CHECKSUM_PARTIAL && !skb_is_gso(skb);
}

/* Of an IPv4 header without options, for which ip_fast_csum() would still loop. */
static __always_inline bool ibgw_from_uplink_has_checksum(const u8 *ip)
{
	const u32 *words = (u32 *)ip;
	u64 sum = (u64)words[0] + words[1] + words[2] + words[3] + words[4];

	return !csum_fold(csum_add((__force __wsum)sum, (__force __wsum)(sum >> 32)));
}

static __always_inline bool ibgw_from_uplink_may_forward(const struct ibgw_packet *pkt)
{
	if (unlikely(pkt->format != IBGW_ROCE_IPV4))
		return ((struct ipv6hdr *)pkt->head)->hop_limit > 1;
	return ((struct iphdr *)pkt->head)->ttl > 1 && ibgw_from_uplink_has_checksum(pkt->head);
}

/* Returns false, with the packet unchanged, if it is for Linux. */
static __always_inline bool ibgw_from_uplink_take(struct ibgw_uplink_list *list,
						  struct ibgw_run *run, struct sk_buff *skb,
						  bool ipv4)
{
	struct ibgw_flow_key key __uninitialized;
	struct ibgw_gateway *gw;
	struct ibgw_packet pkt;
	struct ibgw_flow *flow;

	if (unlikely(!ibgw_from_uplink_is_plain(list->inlet, skb) || !ibgw_run_pull(skb) ||
		     ibgw_parse_roce_of(&pkt, skb->data, skb->len, ipv4) ||
		     !ibgw_from_uplink_may_forward(&pkt)))
		return false;
	ibgw_flow_key_from_shortcut(&key, skb->dev->ifindex, &pkt);
	if (!ibgw_run_has_key(run, &key)) {
		ibgw_run_end(run, &list->burst.tally, true);
		gw = READ_ONCE(*ibgw_inlet_hint(list->inlet, pkt.head));
		flow = likely(gw) ? ibgw_flow_find(gw, &key) : NULL;
		if (unlikely(!flow || !ibgw_from_uplink_start_run(list, run, flow, skb)))
			return false;
	}
	flow = run->flow;
	if (unlikely(pkt.len > list->burst.hop.mtu || !ibgw_flow_accepts(flow, &pkt) ||
		     (flow->trusts_pcp && !ibgw_from_uplink_has_priority(&list->burst, skb))))
		return false;

	gw = list->gw;
	ibgw_scrub(skb);
	ibgw_timing_enter(gw->stats, skb);
	skb->dev = gw->dev;
	skb->ip_summed = CHECKSUM_NONE;
	skb->priority = flow->priority;
	ibgw_run_to_ib(run, gw, skb, &pkt, &list->egress);
	return true;
}

/* Most lists are for one gateway. */
static void ibgw_from_uplink_prefetch(struct ibgw_inlet *inlet, const struct list_head *packets)
{
	const struct sk_buff *skb = list_first_entry(packets, struct sk_buff, list);
	struct ibgw_gateway *gw;

	if (skb->dev != inlet->handler.dev)
		return;
	gw = READ_ONCE(*ibgw_inlet_hint(inlet, skb->data));
	if (gw && ibgw_prefetch_pays(gw))
		ibgw_prefetch_from_uplink(gw, packets);
}

/**
 * ibgw_from_uplink() - Send packets to InfiniBand by the shortcut, or else give them back to Linux
 * @inlet: that has labelled them
 * @packets: all are taken, and keep their order
 *
 * Context: Under RCU, with bottom halves off.
 */
void ibgw_from_uplink(struct ibgw_inlet *inlet, struct list_head *packets)
{
	struct ibgw_uplink_list list __uninitialized;
	struct ibgw_run run = {};
	struct sk_buff *skb, *next;
	bool taken;

	lockdep_assert_in_softirq();
	list.inlet = inlet;
	list.burst.flow = NULL;
	ibgw_egress_init(&list.egress);
	if (!list_is_singular(packets))
		ibgw_from_uplink_prefetch(inlet, packets);
	list_for_each_entry_safe(skb, next, packets, list) {
		skb_mark_not_on_list(skb);
		/* Linux also offers what has gone on to an interface above. */
		if (unlikely(skb->dev != inlet->handler.dev)) {
			kfree_skb_reason(skb, SKB_DROP_REASON_UNHANDLED_PROTO);
			continue;
		}
		taken = likely(ibgw_ip_is_v4((struct iphdr *)skb->data)) ?
				ibgw_from_uplink_take(&list, &run, skb, true) :
				ibgw_from_uplink_take(&list, &run, skb, false);
		if (unlikely(!taken)) {
			ibgw_run_end(&run, &list.burst.tally, true);
			ibgw_egress_flush(&list.egress);
			ibgw_inlet_give_back(skb);
		}
	}
	INIT_LIST_HEAD(packets);
	ibgw_run_end(&run, &list.burst.tally, true);
	ibgw_from_uplink_end_burst(&list);
	ibgw_egress_flush(&list.egress);
}

static noinline enum ibgw_obstacle ibgw_from_uplink_add_flow(struct ibgw_flow *model,
							     struct sk_buff *skb,
							     struct net_device *uplink)
{
	struct ibgw_hop hop = { .in = uplink, .ipv4 = !model->template.ipv6 };
	struct ibgw_gateway **hint, *gw = model->part->gw;
	struct ibgw_inlet *inlet;
	struct ibgw_flow_key key;
	struct ibgw_packet pkt;
	struct ibgw_flow *flow;

	inlet = ibgw_hop_suits(uplink) ? ibgw_inlet_find_or_request(uplink) : NULL;
	if (!inlet || ibgw_parse_roce(&pkt, skb->data, skb->len))
		return IBGW_OBSTACLE_UPLINK;
	ibgw_inlet_mark_used(inlet);
	ibgw_flow_key_from_shortcut(&key, uplink->ifindex, &pkt);
	flow = ibgw_flow_for_shortcut(model, &key, &pkt);
	if (!flow || !ibgw_flow_may_look_up_route(flow))
		return IBGW_OBSTACLE_ROUTE;
	hop.route = ibgw_flow_ip_route(flow);
	if (!ibgw_hop_check(&hop))
		ibgw_hop_look_up(flow, skb, uplink);
	hint = ibgw_inlet_hint(inlet, pkt.head);
	if (READ_ONCE(*hint) != gw)
		WRITE_ONCE(*hint, gw);
	return IBGW_OBSTACLE_ROUTE;
}

/* For ibgw_from_uplink_learn(). */
enum ibgw_obstacle ibgw_from_uplink_learn_unless_observed(struct ibgw_flow *model,
							  struct sk_buff *skb)
{
	const struct ibgw_partition *part = model->part;
	struct net_device *uplink = dev_get_by_index_rcu(dev_net(part->gw->dev), skb->skb_iif);
	bool ipv4 = !model->template.ipv6;
	enum ibgw_obstacle obstacle;

	lockdep_assert_in_softirq();
	if (!uplink)
		return IBGW_OBSTACLE_UPLINK;
	obstacle = ibgw_obstacle_observer(part, uplink, ipv4);
	if (obstacle && (!READ_ONCE(part->gw->shortcuts->count) ||
			 ibgw_inlet_owner(uplink) != part->gw))
		return obstacle;
	/* This refuses a VLAN in a tenant's namespace, whose indexes mean nothing in this one. */
	obstacle = ibgw_obstacle_barrier(part, true, ipv4, model->priority);
	if (obstacle)
		return obstacle;
	return ibgw_from_uplink_add_flow(model, skb, uplink);
}
