// SPDX-License-Identifier: GPL-2.0-or-later
/* The packets of established flows, and what makes a flow established. */
#include "shortcut.h"

/* Every cable may have a batch under way when an uplink fills, and all must fit the headroom. */
#define BATCHES_IN_HEADROOM (2 * IBGW_HCA_PORT)

static __always_inline void key_from_cable(struct ibgw_express_key *key, const struct sk_buff *skb,
					   const struct ibgw_packet *pkt)
{
	/* The LRH without its length. */
	key->words[0] = get_unaligned_be64(pkt->head) & ~((u64)IBGW_LRH_WORDS << 16);
	key->words[1] = ibgw_port_of_arrival(skb);
	key->words[2] = ibgw_express_bth(pkt, IBGW_FROM_CABLE);
	key->words[3] = 0;
}

static __always_inline unsigned int key_from_netdev(struct ibgw_express_key *key,
						    const struct sk_buff *skb,
						    const struct ibgw_packet *pkt,
						    const struct ethhdr *eth)
{
	key->words[0] = get_unaligned((u64 *)eth);
	key->words[1] = (u64)get_unaligned((u32 *)eth + 2) << 32 |
			ibgw_express_source_port(pkt) << 16 | skb->priority << VLAN_PRIO_SHIFT |
			ibgw_vlan_of(skb);
	return ibgw_express_key_roce(key, pkt, IBGW_FROM_NETDEV);
}

static __always_inline void meter(struct ibgw_gateway *gw, const struct ibgw_express *flow,
				  const struct ibgw_packet *pkt, bool to_ib)
{
	unsigned int events =
		flow->meter ? ibgw_flow_stats_count(flow->meter, pkt, flow->priority) : 0;

	if (unlikely(events))
		ibgw_flow_stats_events(gw, flow->meter, flow->way.extport->port->number, to_ib,
				       events);
}

bool ibgw_express_to_roce(struct ibgw_extport *extport, struct sk_buff *skb,
			  struct ibgw_packet *pkt)
{
	struct ibgw_gateway *gw = ibgw_gateway_of(extport->fabric);
	const struct ibgw_express *flow;
	struct ibgw_express_key key;
	struct ethhdr eth __aligned(2);
	enum ibgw_drop drop;

	key_from_cable(&key, skb, pkt);
	flow = ibgw_express_find(gw, &key, IBGW_SHORT_KEY);
	if (unlikely(!flow || pkt->payload_len > flow->mtu || !netif_running(gw->dev) ||
		     atomic_read(&gw->fabric.holds[flow->priority]))) {
		ibgw_express_missed(gw);
		return false;
	}
	skb->priority = flow->priority;
	ibgw_way_count_arrival(&flow->way, pkt->len);
	ibgw_peer_sent_to(flow->peer);
	meter(gw, flow, pkt, false);
	drop = ibgw_own_head_to_roce(gw, skb, pkt, !flow->template.ipv6) ?:
	       ibgw_finish_rewrite(gw, skb, pkt, ibgw_stamp_roce(&flow->template, pkt), false);
	if (unlikely(drop)) {
		ibgw_fabric_drop(&gw->fabric, skb, drop);
	} else if (!READ_ONCE(gw->shortcut_count) || !ibgw_shortcut_to_roce(gw, flow, skb)) {
		eth = flow->eth;
		ibgw_peer_mac(flow->peer, eth.h_dest);
		ibgw_netdev_batch(flow->peer->part, skb, &eth, flow->batch_limit);
	}
	return true;
}

void ibgw_express_to_ib(struct ibgw_gateway *gw, const struct ibgw_express *flow,
			struct sk_buff *skb, struct ibgw_packet *pkt)
{
	enum ibgw_drop drop;

	if (unlikely(jiffies - READ_ONCE(flow->peer->heard) > IBGW_USE_PRECISION))
		ibgw_peer_used(flow->peer, flow->eth.h_source);
	__vlan_hwaccel_clear_tag(skb);
	drop = ibgw_own_head_to_ib(gw, skb, pkt, false) ?:
	       ibgw_finish_rewrite(gw, skb, pkt, ibgw_stamp_ib(&flow->template, pkt), true);
	if (unlikely(drop)) {
		ibgw_fabric_drop(&gw->fabric, skb, drop);
		return;
	}
	meter(gw, flow, pkt, true);
	ibgw_way_forward(&flow->way, skb);
}

bool ibgw_express_from_netdev(struct ibgw_gateway *gw, struct sk_buff *skb,
			      const struct ethhdr *eth)
{
	const struct ibgw_express *flow;
	struct ibgw_express_key key;
	struct ibgw_packet pkt;

	if (!ibgw_express_parse(skb, &pkt))
		return false;
	flow = ibgw_express_find(gw, &key, key_from_netdev(&key, skb, &pkt, eth));
	if (unlikely(!flow || !ibgw_express_fits(flow, &pkt) || eth->h_proto != flow->eth.h_proto))
		return false;
	if (unlikely(READ_ONCE(gw->shortcut_count)))
		ibgw_shortcut_learn(gw, flow, skb, &pkt);
	ibgw_scrub(skb);
	ibgw_express_to_ib(gw, flow, skb, &pkt);
	return true;
}

/* What has a congestion bit, or may be management or IP, is looked at every time. */
static bool is_plain(const struct ibgw_packet *pkt)
{
	u32 qpn = be32_to_cpu(pkt->bth->qpn);

	return qpn > IBGW_QPN_GSI && qpn < IBGW_QPN_MULTICAST && qpn != IBGW_IPOIB_QPN;
}

/* A flow that found no meter asks again. */
static void learn(struct ibgw_express *flow)
{
	struct ibgw_gateway *gw = flow->peer->part->gw;

	flow->slot = flow->peer->part->slot;
	if (flow->way.extport && (flow->meter || !ibgw_gateway_meters(gw)) &&
	    ibgw_way_find(&flow->way, &flow->peer->vca))
		ibgw_express_add(gw, flow);
}

/* The switch holds packets back for a full uplink, which it cannot do for those in a batch. */
static u32 batch_limit(struct ibgw_gateway *gw, u8 priority)
{
	const struct ibgw_qos_profile *profile = ibgw_qos_profile(&gw->qos);
	const struct ibgw_thresholds *limits = &profile->queueing.limits[priority];

	if (!profile->has_uplinks || !(profile->queueing.lossless & BIT(priority)))
		return U32_MAX;
	return (limits->size - limits->xoff) / BATCHES_IN_HEADROOM;
}

void ibgw_express_learn_to_roce(struct ibgw_peer *peer, const struct sk_buff *skb,
				const struct ibgw_packet *pkt, const struct ibgw_roce_path *path,
				const struct ethhdr *eth, struct ibgw_flow_stats *meter)
{
	struct ibgw_gateway *gw = peer->part->gw;
	struct ibgw_express flow = {
		.generation = __this_cpu_read(gw->cpu->generation),
		.mtu = ibgw_mtu_bytes(ibgw_peer_mtu(peer)),
		.priority = skb->priority,
		.key_words = IBGW_SHORT_KEY,
		.peer = peer,
		.meter = meter,
		.way.extport = ibgw_extport_at(&gw->fabric, ibgw_port_of_arrival(skb)),
		.eth = *eth,
		.batch_limit = batch_limit(gw, skb->priority),
	};

	if (!is_plain(pkt) || pkt->format != IBGW_IB_LOCAL)
		return;
	key_from_cable(&flow.key, skb, pkt);
	ibgw_template_to_roce(&flow.template, pkt, path);
	learn(&flow);
}

bool ibgw_express_draft_to_ib(struct ibgw_express *flow, const struct sk_buff *skb,
			      const struct ibgw_packet *pkt, const struct ibgw_ib_path *path,
			      const struct ethhdr *eth)
{
	if (path->global || !is_plain(pkt) || !ibgw_express_fits(flow, pkt))
		return false;
	flow->generation = __this_cpu_read(flow->peer->part->gw->cpu->generation);
	flow->priority = skb->priority;
	flow->eth = *eth;
	flow->key_words = key_from_netdev(&flow->key, skb, pkt, eth);
	ibgw_template_to_ib(&flow->template, pkt, path);
	return true;
}

void ibgw_express_learn_to_ib(struct ibgw_express *flow)
{
	ibgw_template_set_vl(&flow->template, flow->way.vl);
	learn(flow);
}
