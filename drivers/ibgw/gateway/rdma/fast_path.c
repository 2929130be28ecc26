// SPDX-License-Identifier: GPL-2.0-or-later
#include "fast_path.h"

#include "flow.h"
#include "flow_key.h"
#include "gateway/cache/flow_cache.h"
#include "gateway/io/deliver.h"
#include "gateway/io/rewrite.h"
#include "gateway/state/flow_stats.h"
#include "gateway/state/gateway.h"
#include "gateway/state/peer.h"
#include "link/tx_queue.h"
#include "shortcut.h"
#include "switch/queue.h"

/**
 * ibgw_fast_path_to_roce() - Translate and deliver a packet from InfiniBand, if its flow is cached
 * @extport: where it arrived
 * @skb: the packet
 * @pkt: its checked headers
 *
 * Context: In the link's poll.
 * Return: false, with the packet unchanged, if it is for the switch.
 */
bool ibgw_fast_path_to_roce(struct ibgw_extport *extport, struct sk_buff *skb,
			    struct ibgw_packet *pkt)
{
	struct ibgw_gateway *gw = ibgw_gateway_of(extport->fabric);
	struct ibgw_flow_key key __uninitialized;
	struct ethhdr eth __aligned(2);
	struct ibgw_flow *flow;
	enum ibgw_drop drop;

	ibgw_flow_key_from_link(&key, skb, pkt);
	flow = ibgw_flow_find(gw, &key);
	if (unlikely(!flow || pkt->payload_len > flow->mtu || !netif_running(gw->dev) ||
		     atomic_read(&gw->fabric.backpressure[flow->priority])))
		return false;
	skb->priority = flow->priority;
	ibgw_switch_route_count_arrival(&flow->route, gw->stats, pkt->len);
	ibgw_peer_sent_to(flow->peer);
	ibgw_fast_path_count(gw, flow, pkt, false);
	drop = ibgw_rewrite_cow_to_roce(gw, skb, pkt, !flow->template.ipv6) ?:
	       ibgw_rewrite_finish(gw, skb, pkt, ibgw_stamp_roce(&flow->template, pkt), false);
	if (unlikely(drop)) {
		ibgw_fabric_drop(&gw->fabric, skb, drop);
		return true;
	}
	ibgw_count(gw->stats, IBGW_FLOW_CACHE_HITS);
	ibgw_tx_queue_pin(skb, flow->tx_hash);
	if (!READ_ONCE(gw->shortcuts->count) || !ibgw_shortcut_to_roce(gw, flow, skb)) {
		eth = flow->eth;
		ibgw_peer_mac(flow->peer, eth.h_dest);
		ibgw_deliver_batched(flow->peer->part, skb, &eth, flow->batch_limit);
	}
	return true;
}

/**
 * ibgw_fast_path_from_netdev() - Translate and send a packet from Linux, if its flow is cached
 * @gw: the gateway
 * @skb: any packet that the netdev transmits, at its network header
 * @eth: the header that it had
 * @pkt: gets its headers for the slow path, or a NULL head if it is no sound RoCEv2
 *
 * Context: Under RCU, with bottom halves off.
 * Return: false, with the packet unchanged, if it is for the slow path.
 */
bool ibgw_fast_path_from_netdev(struct ibgw_gateway *gw, struct sk_buff *skb,
				const struct ethhdr *eth, struct ibgw_packet *pkt)
{
	struct ibgw_flow_key key __uninitialized;
	struct ibgw_flow *flow;

	if (!ibgw_fast_path_parse(skb, pkt)) {
		pkt->head = NULL;
		return false;
	}
	ibgw_flow_key_from_netdev(&key, skb, pkt, eth);
	flow = ibgw_flow_find(gw, &key);
	if (unlikely(!flow || !ibgw_flow_accepts(flow, pkt) || eth->h_proto != flow->eth.h_proto))
		return false;
	if (unlikely(READ_ONCE(gw->shortcuts->count)))
		ibgw_shortcut_learn(gw, flow, skb, pkt);
	ibgw_scrub(skb);
	ibgw_fast_path_to_ib(gw, flow, skb, pkt);
	return true;
}
