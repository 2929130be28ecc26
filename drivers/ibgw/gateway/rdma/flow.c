// SPDX-License-Identifier: GPL-2.0-or-later
#include "flow.h"

#include <net/dst.h>

#include "flow_key.h"
#include "gateway/cache/flow_cache.h"
#include "gateway/io/deliver.h"
#include "gateway/io/pending.h"
#include "gateway/lib/ip.h"
#include "gateway/state/connection.h"
#include "gateway/state/flow_stats.h"
#include "gateway/state/gateway.h"
#include "gateway/state/host.h"
#include "gateway/state/peer.h"
#include "gateway/state/qp_pair.h"
#include "link/lib/tx_queue.h"

#define LOOKUP_PAUSE	(HZ / 4)
#define TOUCHES_IN_AGE	16
#define LONGEST_TOUCH	(8 * HZ)

static const struct ibgw_host *ibgw_flow_host(const struct ibgw_flow *flow)
{
	return ibgw_host_by_lid(flow->part, flow->entry.tags[IBGW_FLOW_BY_HOST]);
}

static bool ibgw_flow_has_source(const struct ibgw_flow *flow, const struct ibgw_host *host)
{
	const struct ibgw_peer *peer = flow->peer;
	const struct in6_addr *source = NULL;

	if (!flow->datagram)
		source = ibgw_connection_peek_source(peer->part->gw, peer, host, flow->qpn);
	if (!source)
		source = ibgw_host_source(host, ibgw_ip_family(&peer->address),
					  flow->datagram);
	return source && ipv6_addr_equal(source, &flow->host_address);
}

static bool ibgw_flow_to_roce_is_current(const struct ibgw_flow *flow,
					 const struct ibgw_qos_profile *profile)
{
	struct ibgw_peer *peer = flow->peer;
	const struct ibgw_host *host = ibgw_flow_host(flow);
	const struct ibgw_ib_path path = { .dlid = flow->entry.tags[IBGW_FLOW_BY_PEER],
					   .pkey = flow->pkey };
	struct ibgw_switch_route route;

	return ibgw_switch_route_to_vca(&route, flow->route.port, &peer->vca, &path) &&
	       ibgw_switch_route_equal(&route, &flow->route) &&
	       ibgw_pkey_match(READ_ONCE(peer->vca.pkey), flow->pkey) &&
	       flow->mtu == ibgw_mtu_bytes(ibgw_peer_mtu(peer)) &&
	       host && ether_addr_equal_unaligned(host->mac, flow->eth.h_source) &&
	       ibgw_flow_has_source(flow, host) &&
	       flow->priority == profile->queueing.priority_of_sl[flow->sl] &&
	       flow->traffic_class >> IBGW_DSCP_SHIFT == profile->dscp[flow->priority] &&
	       flow->batch_limit == ibgw_deliver_batch_limit(profile, flow->priority);
}

/* The netdev classifies each packet before the lookup, but the shortcut skips that. */
static bool ibgw_flow_has_priority(const struct ibgw_flow *flow,
				   const struct ibgw_qos_profile *profile)
{
	u8 dscp = flow->traffic_class >> IBGW_DSCP_SHIFT;

	if (flow->origin != IBGW_FROM_SHORTCUT)
		return true;
	return flow->trusts_pcp == profile->trust_pcp &&
	       (flow->trusts_pcp || flow->priority == profile->priority_of_dscp[dscp]);
}

static bool ibgw_flow_to_ib_is_current(const struct ibgw_flow *flow,
				       const struct ibgw_qos_profile *profile)
{
	struct ibgw_peer *peer = flow->peer;
	const struct ibgw_host *host = ibgw_flow_host(flow);
	struct ibgw_switch_route route;
	struct ibgw_ib_path path;

	if (!host || !ether_addr_equal_unaligned(host->mac, flow->eth.h_dest) ||
	    ibgw_host_is_named_by_gid(host, &flow->host_address) ||
	    rcu_access_pointer(peer->part->gw->bypass) ||
	    ibgw_peer_path(peer, host->lid, host->sl, &path) != &peer->vca)
		return false;
	ibgw_path_prioritise(profile, flow->priority, &path);
	return path.slid == flow->entry.tags[IBGW_FLOW_BY_PEER] && path.pkey == flow->pkey &&
	       path.sl == flow->sl && flow->mtu == ibgw_flow_mtu_to_ib(peer, host) &&
	       ibgw_switch_route_from_vca(&route, &peer->vca, &path) &&
	       ibgw_switch_route_equal(&route, &flow->route) &&
	       ibgw_flow_has_priority(flow, profile);
}

static bool ibgw_flow_is_current(const struct ibgw_flow_entry *entry)
{
	const struct ibgw_flow *flow = container_of(entry, struct ibgw_flow, entry);
	const struct ibgw_qos_profile *profile = ibgw_qos_profile(&flow->part->gw->qos);

	return flow->origin == IBGW_FROM_LINK ? ibgw_flow_to_roce_is_current(flow, profile) :
						ibgw_flow_to_ib_is_current(flow, profile);
}

static void ibgw_flow_replace_dst(struct ibgw_flow *flow, struct dst_entry *dst)
{
	dst_release(unrcu_pointer(xchg(&flow->dst, RCU_INITIALIZER(dst))));
}

/* Takes the reference to the route's dst_entry, which is NULL if Linux has none that will do. */
void ibgw_flow_set_ip_route(struct ibgw_flow *flow, struct ibgw_ip_route route)
{
	spin_lock(&flow->route_lock);
	ibgw_flow_replace_dst(flow, NULL);
	/* Pairs with ibgw_flow_ip_route(). */
	smp_store_release(&flow->cookie, route.cookie);
	ibgw_flow_replace_dst(flow, route.dst);
	WRITE_ONCE(flow->next_lookup, jiffies + (route.dst ? 0 : LOOKUP_PAUSE));
	spin_unlock(&flow->route_lock);
}

u32 ibgw_flow_change_shape(struct ibgw_flow *flow, u32 shape)
{
	u32 part = ibgw_shape_correction(&flow->template, shape);

	atomic64_set(&flow->correction, (u64)shape << 32 | part);
	return part;
}

/* Only a learned peer's times are read, against its age. A bridged one may change its address. */
static u32 ibgw_flow_touch_period(const struct ibgw_peer *peer)
{
	const struct ibgw_prefix *prefix = READ_ONCE(peer->prefix);
	u64 period = prefix ? (u64)READ_ONCE(prefix->age) * HZ / TOUCHES_IN_AGE : LONGEST_TOUCH;

	if (ibgw_partition_is_bridged(peer->part))
		return IBGW_USE_PRECISION;
	return clamp_t(u64, period, IBGW_USE_PRECISION, LONGEST_TOUCH);
}

/* What a flow's packets do only now and then, so that most need not read its peer. */
void ibgw_flow_touch(struct ibgw_flow *flow)
{
	WRITE_ONCE(flow->next_touch, jiffies + flow->touch_period);
	if (flow->origin == IBGW_FROM_LINK)
		ibgw_peer_sent_to(flow->peer);
	else
		ibgw_peer_used(flow->peer, flow->eth.h_source);
}

static void ibgw_flow_set_stats(struct ibgw_flow *flow, struct ibgw_flow_stats *stats)
{
	ibgw_flow_stats_put(unrcu_pointer(xchg(&flow->stats, RCU_INITIALIZER(stats))));
}

/* For a packet whose flow has no entry in the telemetry's table, or one that has left it. */
void ibgw_flow_count_detached(struct ibgw_flow *flow, const struct ibgw_packet *pkt)
{
	bool to_ib = flow->origin != IBGW_FROM_LINK;
	struct ibgw_partition *part = flow->part;
	const struct in6_addr *host = &flow->host_address, *peer = &flow->peer->address;
	struct ibgw_flow_stats *stats = NULL;
	unsigned int events;

	if (ibgw_gateway_has_telemetry(part->gw)) {
		stats = ibgw_flow_stats_lookup(part, to_ib ? peer : host, to_ib ? host : peer,
					       flow->qpn, to_ib);
		events = stats ? ibgw_flow_stats_count(stats, pkt, flow->priority) :
				 ibgw_packet_is_nak(pkt) << IBGW_PORT_NAKS;
		if (events)
			ibgw_flow_stats_events(part->gw, stats, flow->route.port->number, to_ib,
					       events);
	}
	if (stats && refcount_inc_not_zero(&stats->refs))
		ibgw_flow_set_stats(flow, stats);
	else if (rcu_access_pointer(flow->stats))
		ibgw_flow_set_stats(flow, NULL);
}

/* Linux does not announce every change that bears on a route, so the shortcut asks it again. */
static void ibgw_flow_refresh(struct ibgw_flow_entry *entry, bool used)
{
	struct ibgw_flow *flow = container_of(entry, struct ibgw_flow, entry);

	ibgw_flow_replace_dst(flow, NULL);
	if (used && entry->tags[IBGW_FLOW_BY_QP])
		ibgw_qp_pair_used(flow->part->gw, flow->peer, flow->qpn);
}

static void ibgw_flow_free(struct rcu_head *rcu)
{
	struct ibgw_flow *flow = container_of(rcu, struct ibgw_flow, entry.rcu);

	ibgw_flow_replace_dst(flow, NULL);
	ibgw_flow_set_stats(flow, NULL);
	ibgw_peer_put(flow->peer);
	kfree(flow);
}

const struct ibgw_flow_cache_ops ibgw_flow_ops = {
	.is_current = ibgw_flow_is_current,
	.refresh = ibgw_flow_refresh,
	.free = ibgw_flow_free,
};

/* Returns NULL if the cache has the key already, or no room. */
static struct ibgw_flow *ibgw_flow_alloc(struct ibgw_peer *peer, const struct ibgw_flow_key *key)
{
	struct ibgw_flow_cache *cache = &peer->part->gw->flow_cache;
	struct ibgw_flow *flow;

	if (ibgw_flow_cache_find(cache, key) || !ibgw_flow_cache_has_room(cache, peer->part->slot))
		return NULL;
	flow = kzalloc(sizeof(*flow), GFP_ATOMIC | __GFP_NOWARN);
	if (!flow || !refcount_inc_not_zero(&peer->refs)) {
		kfree(flow);
		return NULL;
	}
	flow->peer = peer;
	flow->part = peer->part;
	flow->touch_period = ibgw_flow_touch_period(peer);
	flow->next_touch = jiffies + flow->touch_period;
	flow->next_lookup = jiffies;
	spin_lock_init(&flow->route_lock);
	memcpy(flow->entry.key.words, key->words, key->count * sizeof(*key->words));
	flow->entry.key.count = key->count;
	flow->entry.slot = peer->part->slot;
	return flow;
}

static struct ibgw_flow *ibgw_flow_add(struct ibgw_flow *flow)
{
	if (ibgw_flow_cache_add(&flow->part->gw->flow_cache, &flow->entry))
		return flow;
	ibgw_flow_free(&flow->entry.rcu);
	return NULL;
}

/* What has a congestion bit, or may be management or IP, takes the slow path every time. */
static bool ibgw_packet_is_cacheable(const struct ibgw_packet *pkt)
{
	u32 qpn = be32_to_cpu(pkt->bth->qpn);

	return qpn > IBGW_QPN_GSI && qpn < IBGW_QPN_MULTICAST && qpn != IBGW_IPOIB_QPN;
}

static void ibgw_flow_tag_to_roce(struct ibgw_flow *flow, u16 host_lid, u16 peer_lid)
{
	const struct ibgw_flow_cache *cache = &flow->part->gw->flow_cache;
	u32 *tags = flow->entry.tags;
	u8 slot = flow->entry.slot;

	tags[IBGW_FLOW_BY_HOST] = host_lid;
	tags[IBGW_FLOW_BY_PEER] = peer_lid;
	tags[IBGW_FLOW_BY_SOURCE] = ibgw_flow_cache_source_tag(cache, slot, host_lid,
							       &flow->host_address, flow->datagram);
	if (!flow->datagram)
		tags[IBGW_FLOW_BY_QP] = ibgw_flow_cache_qp_tag(cache, slot, &flow->peer->address,
							       flow->qpn);
}

/* For a packet that the slow path is about to translate with @path and @eth. */
void ibgw_flow_add_to_roce(struct ibgw_peer *peer, const struct sk_buff *skb,
			   const struct ibgw_packet *pkt, const struct ibgw_roce_path *path,
			   const struct ethhdr *eth)
{
	const struct ibgw_lrh *lrh = ibgw_packet_lrh(pkt);
	struct ibgw_gateway *gw = peer->part->gw;
	struct ibgw_switch_route route;
	struct ibgw_flow_key key;
	struct ibgw_ib_path came;
	struct ibgw_flow *flow;

	if (!ibgw_packet_is_cacheable(pkt) || pkt->format != IBGW_IB_LOCAL)
		return;
	came.dlid = be16_to_cpu(lrh->dlid);
	came.pkey = be16_to_cpu(pkt->bth->pkey);
	if (!ibgw_switch_route_to_vca(&route, &gw->fabric.root->ports[ibgw_port_of_arrival(skb)],
				      &peer->vca, &came))
		return;
	ibgw_flow_key_from_link(&key, skb, ibgw_port_of_arrival(skb));
	flow = ibgw_flow_alloc(peer, &key);
	if (!flow)
		return;

	flow->origin = IBGW_FROM_LINK;
	flow->route = route;
	flow->eth = *eth;
	flow->mtu = ibgw_mtu_bytes(ibgw_peer_mtu(peer));
	flow->priority = skb->priority;
	flow->batch_limit = ibgw_deliver_batch_limit(ibgw_qos_profile(&gw->qos), flow->priority);
	flow->host_address = path->source;
	flow->qpn = ibgw_bth_qpn(pkt->bth);
	flow->tx_hash = ibgw_tx_queue_hash(&path->destination, flow->qpn);
	flow->pkey = came.pkey;
	flow->sl = ibgw_lrh_sl(lrh);
	flow->traffic_class = path->traffic_class;
	flow->datagram = pkt->flags & IBGW_OP_DETH;
	ibgw_flow_tag_to_roce(flow, be16_to_cpu(lrh->slid), came.dlid);
	ibgw_template_to_roce(&flow->template, pkt, path);
	ibgw_flow_add(flow);
}

/* The same toward InfiniBand. While its queue has others waiting, later ones must not overtake. */
void ibgw_flow_add_to_ib(struct ibgw_peer *peer, const struct ibgw_host *host,
			 const struct sk_buff *skb, const struct ibgw_packet *pkt,
			 const struct ibgw_ib_path *path, const struct ethhdr *eth)
{
	struct ibgw_switch_route route;
	struct ibgw_flow_key key;
	struct in6_addr source;
	struct ibgw_flow *flow;

	if (!ibgw_packet_is_cacheable(pkt) || path->global ||
	    ibgw_pending_order(peer->part->gw, skb, eth) ||
	    !ibgw_switch_route_from_vca(&route, &peer->vca, path))
		return;
	ibgw_flow_key_from_netdev(&key, skb, pkt, eth);
	flow = ibgw_flow_alloc(peer, &key);
	if (!flow)
		return;

	flow->origin = IBGW_FROM_NETDEV;
	flow->route = route;
	flow->eth = *eth;
	flow->mtu = ibgw_flow_mtu_to_ib(peer, host);
	flow->priority = skb->priority;
	ibgw_ip_addresses(pkt->head, &source, &flow->host_address);
	flow->qpn = ibgw_bth_qpn(pkt->bth);
	flow->pkey = path->pkey;
	flow->sl = path->sl;
	flow->entry.tags[IBGW_FLOW_BY_HOST] = path->dlid;
	flow->entry.tags[IBGW_FLOW_BY_PEER] = path->slid;
	ibgw_template_to_ib(&flow->template, pkt, path);
	ibgw_template_set_vl(&flow->template, route.vl);
	ibgw_flow_add(flow);
}

/* With such a @flow, @model has few packets from now on, if any. */
static struct ibgw_flow *ibgw_flow_shadow(struct ibgw_flow *model, struct ibgw_flow *flow)
{
	if (flow && !READ_ONCE(model->entry.shadowed))
		WRITE_ONCE(model->entry.shadowed, true);
	return flow;
}

/*
 * Returns the flow that has @key, and does to a packet at an Ethernet interface what @model does at
 * the netdev. It is added if need be. NULL if it cannot be.
 */
struct ibgw_flow *ibgw_flow_for_shortcut(struct ibgw_flow *model,
					 const struct ibgw_flow_key *key,
					 const struct ibgw_packet *pkt)
{
	struct ibgw_gateway *gw = model->peer->part->gw;
	struct ibgw_flow *flow = ibgw_flow_find(gw, key);

	if (flow && flow->peer == model->peer && flow->priority == model->priority &&
	    !memcmp(&flow->eth, &model->eth, sizeof(flow->eth)))
		return ibgw_flow_shadow(model, flow);
	if (flow)
		ibgw_flow_cache_del(&gw->flow_cache, &flow->entry);
	flow = ibgw_flow_alloc(model->peer, key);
	if (!flow)
		return NULL;

	flow->origin = IBGW_FROM_SHORTCUT;
	flow->route = model->route;
	flow->template = model->template;
	flow->eth = model->eth;
	flow->mtu = model->mtu;
	flow->priority = model->priority;
	flow->host_address = model->host_address;
	flow->qpn = model->qpn;
	flow->pkey = model->pkey;
	flow->sl = model->sl;
	flow->traffic_class = ibgw_ip_traffic_class(pkt);
	flow->trusts_pcp = ibgw_qos_profile(&gw->qos)->trust_pcp;
	memcpy(flow->entry.tags, model->entry.tags, sizeof(flow->entry.tags));
	return ibgw_flow_shadow(model, ibgw_flow_add(flow));
}
