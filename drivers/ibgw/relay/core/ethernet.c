// SPDX-License-Identifier: GPL-2.0-or-later
/* Which addresses are a relay's peers, and sending RoCEv2 to them through the gateway's netdev. */
#include "ethernet.h"
#include "gateway/io/deliver.h"
#include "gateway/rdma/slow_path.h"
#include "gateway/state/ip_route.h"
#include "link/lib/skb.h"
#include "link/lib/stats.h"
#include "link/lib/tx_queue.h"
#include "wire/crc.h"
#include "wire/drop.h"
#include "wire/headers.h"
#include "wire/opcode.h"

static const struct ibgw_peer_settings *ibgw_relay_peer_settings(struct ibgw_partition *part,
								 const struct in6_addr *address,
								 struct ibgw_peer_settings *own)
{
	const struct ibgw_peer *peer = ibgw_peer_find(part, address);
	const struct ibgw_prefix *prefix;

	lockdep_assert(rcu_read_lock_any_held());
	if (peer) {
		*own = (struct ibgw_peer_settings) { ibgw_peer_mtu(peer), peer->share };
		return own;
	}
	prefix = ibgw_ip_is_remote(address) ? ibgw_prefix_of(part, address) : NULL;
	return prefix ? &prefix->settings : NULL;
}

/* A relay learns nothing: every address in a prefix counts as a peer. */
bool ibgw_relay_admits_peer(struct ibgw_relay_port *port, const struct in6_addr *peer)
{
	struct ibgw_peer_settings own;
	const struct ibgw_peer_settings *settings;

	settings = ibgw_relay_peer_settings(port->part, peer, &own);
	return settings && (!settings->share || ibgw_gateway_owns_share(port->gw, settings->share));
}

/* Zero if it is no peer, or there is no route to it. */
enum ib_mtu ibgw_relay_peer_mtu(struct ibgw_relay_port *port, const struct in6_addr *address)
{
	struct ibgw_partition *part = port->part;
	const struct ibgw_peer_settings *settings;
	struct ibgw_peer_settings own;

	settings = ibgw_relay_peer_settings(part, address, &own);
	if (!settings || !ibgw_relay_admits_peer(port, address) ||
	    !ibgw_ip_route_leads_away(part, address))
		return 0;
	return settings->mtu ?: ibgw_ip_route_mtu(part, address);
}

void ibgw_relay_count_packet(struct ibgw_partition *part, const struct ibgw_relay_addrs *addrs,
			     const struct sk_buff *skb, const struct ibgw_packet *pkt, bool to_ib)
{
	struct ibgw_stats __percpu *stats = part->gw->stats;

	if (ibgw_bth_qpn(pkt->bth) == IBGW_QPN_GSI) {
		ibgw_count(stats, to_ib ? IBGW_CM_TO_IB : IBGW_CM_TO_ROCE);
		return;
	}
	if (unlikely(pkt->flags & IBGW_OP_CNP))
		return;
	ibgw_count(stats, to_ib ? IBGW_TO_IB_PACKETS : IBGW_TO_ROCE_PACKETS);
	ibgw_count_many(stats, to_ib ? IBGW_TO_IB_BYTES : IBGW_TO_ROCE_BYTES, pkt->payload_len);
	if (ibgw_gateway_has_telemetry(part->gw))
		ibgw_flow_stats_packet(part, skb, pkt, to_ib ? &addrs->peer : &addrs->host,
				       to_ib ? &addrs->host : &addrs->peer, to_ib, 0);
}

/*
 * Takes a packet that lacks network headers and ICRC. Only a MAD may be sent from within
 * ibgw_relay_transmit(). With a @batch_limit, the caller must call ibgw_deliver_flush().
 */
void ibgw_relay_send_roce(struct ibgw_relay_port *port, const struct ibgw_relay_addrs *addrs,
			  struct sk_buff *skb, struct ibgw_packet *pkt, u32 batch_limit)
{
	struct ibgw_partition *part = port->part;
	__be16 ethertype = ibgw_ip_ethertype(&addrs->peer);
	struct ethhdr eth __aligned(2) = { .h_proto = ethertype };
	struct ibgw_gateway *gw = port->gw;
	u32 qpn = ibgw_bth_qpn(pkt->bth);
	struct ibgw_roce_path path;

	lockdep_assert_in_softirq();
	lockdep_assert(rcu_read_lock_any_held());
	if (unlikely(!netif_running(gw->dev))) {
		ibgw_skb_drop(gw->stats, skb, IBGW_DROP_NETDEV_DOWN);
		return;
	}
	ibgw_slow_path_address_roce(gw, &path, &addrs->host, &addrs->peer, addrs->priority, qpn);
	ibgw_address_roce(pkt, &path);
	ibgw_skb_follow(skb, pkt);
	ibgw_icrc_seal(pkt);
	skb->priority = addrs->priority;
	ibgw_tx_queue_pin_qp(skb, &addrs->peer, qpn);
	ibgw_relay_count_packet(part, addrs, skb, pkt, false);

	ether_addr_copy(eth.h_source, ibgw_host_mac_or_unknown(NULL));
	if (qpn == IBGW_QPN_MULTICAST)
		ibgw_ip_multicast_mac(&addrs->peer, eth.h_dest);
	else
		ether_addr_copy(eth.h_dest, ibgw_partition_dev(part)->dev_addr);
	if (qpn == IBGW_QPN_GSI)
		ibgw_deliver_deferred(part, skb, &eth);
	else if (batch_limit)
		ibgw_deliver_batched(part, skb, &eth, batch_limit);
	else
		ibgw_deliver_packet(part, skb, &eth, addrs->priority);
}

/* For a packet that ibgw_relay_transmit() has checked. */
void ibgw_relay_parse_roce(struct sk_buff *skb, struct ibgw_packet *pkt,
			   struct ibgw_relay_addrs *addrs)
{
	ibgw_parse_roce(pkt, skb->data, skb->len);
	ibgw_ip_addresses(pkt->head, &addrs->peer, &addrs->host);
	addrs->priority = skb->priority;
}
