// SPDX-License-Identifier: GPL-2.0-or-later
/* RoCEv2 to and from the gateway's netdev. The relay is its end, so it checks and makes ICRCs. */
#include "gateway/learn.h"
#include "gateway/rdma.h"
#include "gateway/share.h"
#include "session.h"
#include "wire/crc.h"
#include "wire/translate.h"

static const struct ibgw_peer_settings *settings_of(struct ibgw_partition *part,
						    const struct in6_addr *address,
						    struct ibgw_peer_settings *own)
{
	const struct ibgw_peer *peer = part ? ibgw_peer_find(part, address) : NULL;
	const struct ibgw_prefix *prefix;

	if (peer) {
		*own = (struct ibgw_peer_settings) { ibgw_peer_mtu(peer), peer->share };
		return own;
	}
	prefix = part && ibgw_address_is_remote(address) ? ibgw_prefix_of(part, address) : NULL;
	return prefix ? &prefix->settings : NULL;
}

/* A relay learns nothing: every address in a prefix counts as a peer. */
bool ibgw_dock_admits(struct ibgw_dock *dock, const struct in6_addr *peer)
{
	struct ibgw_peer_settings own;
	const struct ibgw_peer_settings *settings;

	settings = settings_of(ibgw_partition_by_vlan(dock->gw, 0), peer, &own);
	return settings && (!settings->share || ibgw_share_owned(dock->gw, settings->share));
}

/* Zero if it is no peer, or there is no way to it. */
enum ib_mtu ibgw_dock_peer_mtu(struct ibgw_dock *dock, const struct in6_addr *address)
{
	struct ibgw_partition *part = ibgw_partition_by_vlan(dock->gw, 0);
	const struct ibgw_peer_settings *settings;
	struct ibgw_peer_settings own;

	settings = settings_of(part, address, &own);
	if (!settings || !ibgw_dock_admits(dock, address) || !ibgw_route_leads_away(part, address))
		return 0;
	return settings->mtu ?: ibgw_route_mtu(part, address);
}

static void count(struct ibgw_partition *part, const struct ibgw_ends *ends,
		  const struct sk_buff *skb, const struct ibgw_packet *pkt, bool to_ib)
{
	struct ibgw_stats __percpu *stats = part->gw->stats;

	if (ibgw_bth_qpn(pkt->bth) == IBGW_QPN_GSI) {
		ibgw_count(stats, to_ib ? IBGW_CM_TO_IB : IBGW_CM_TO_ROCE);
		return;
	}
	ibgw_count(stats, to_ib ? IBGW_TO_IB_PACKETS : IBGW_TO_ROCE_PACKETS);
	ibgw_count_many(stats, to_ib ? IBGW_TO_IB_BYTES : IBGW_TO_ROCE_BYTES, pkt->payload_len);
	if (ibgw_gateway_meters(part->gw))
		ibgw_flow_stats_packet(part, skb, pkt, to_ib ? &ends->peer : &ends->host,
				       to_ib ? &ends->host : &ends->peer, to_ib, 0);
}

/* Takes a packet that lacks network headers and ICRC. Only a MAD may be sent while transmitting. */
void ibgw_dock_send(struct ibgw_dock *dock, const struct ibgw_ends *ends, struct sk_buff *skb,
		    struct ibgw_packet *pkt)
{
	struct ibgw_partition *part = ibgw_partition_by_vlan(dock->gw, 0);
	__be16 ethertype = ibgw_ethertype(&ends->peer);
	struct ethhdr eth __aligned(2) = { .h_proto = ethertype };
	struct ibgw_gateway *gw = dock->gw;
	u32 qpn = ibgw_bth_qpn(pkt->bth);
	struct ibgw_roce_path path;

	if (unlikely(!part || !netif_running(gw->dev))) {
		ibgw_fabric_drop(&gw->fabric, skb, part ? IBGW_DROP_NETDEV_DOWN :
							  IBGW_DROP_UNKNOWN_VLAN);
		return;
	}
	ibgw_path_to_roce(gw, &path, &ends->host, &ends->peer, ends->priority, qpn);
	ibgw_address_roce(pkt, &path);
	ibgw_skb_follow(skb, pkt);
	ibgw_icrc_seal(pkt);
	skb->priority = ends->priority;
	count(part, ends, skb, pkt, false);

	ether_addr_copy(eth.h_source, ibgw_host_mac_or_unknown(NULL));
	if (qpn == IBGW_QPN_MULTICAST)
		ibgw_multicast_mac(&ends->peer, eth.h_dest);
	else
		ether_addr_copy(eth.h_dest, gw->dev->dev_addr);
	if (qpn == IBGW_QPN_GSI)
		ibgw_netdev_inject(part, skb, &eth);
	else
		ibgw_netdev_forward(part, skb, &eth, ends->priority);
}

void ibgw_dock_view(struct sk_buff *skb, struct ibgw_packet *pkt, struct ibgw_ends *ends)
{
	ibgw_parse_roce(pkt, skb->data, skb->len);
	ibgw_ip_addresses(pkt->head, &ends->peer, &ends->host);
	ends->priority = skb->priority;
}

static enum ibgw_drop check(struct ibgw_dock *dock, struct sk_buff *skb, struct ibgw_packet *pkt,
			    struct ibgw_ends *ends)
{
	enum ibgw_drop drop = skb_linearize(skb) ? IBGW_DROP_NO_MEMORY :
						   ibgw_parse_roce(pkt, skb->data, skb->len);

	if (drop)
		return drop;
	ibgw_ip_addresses(pkt->head, &ends->peer, &ends->host);
	ends->priority = skb->priority;
	if (ibgw_is_ipv4(pkt->head) != ipv6_addr_v4mapped(&ends->peer) ||
	    ibgw_family_of(&ends->peer) != ibgw_family_of(&ends->host))
		return IBGW_DROP_BAD_HEADER;
	if (!ibgw_dock_admits(dock, &ends->peer))
		return IBGW_DROP_UNKNOWN_PEER;
	if (!ibgw_pkey_match(IBGW_PKEY_DEFAULT, be16_to_cpu(pkt->bth->pkey)))
		return IBGW_DROP_BAD_PKEY;
	if (!ibgw_icrc_valid(pkt))
		return IBGW_DROP_BAD_ICRC;
	return ibgw_may_cross(pkt, IBGW_MAX_PAYLOAD);
}

/* @skb is IP, with its headers contiguous. */
enum ibgw_drop ibgw_relay_transmit(struct ibgw_bypass *bypass, struct sk_buff *skb)
{
	struct ibgw_relay *relay = container_of(bypass, struct ibgw_relay, bypass);
	struct ibgw_partition *part = ibgw_partition_by_vlan(relay->gw, 0);
	struct ibgw_dock *dock = rcu_dereference(relay->dock);
	struct ibgw_packet pkt;
	struct ibgw_ends ends;
	enum ibgw_drop drop;

	if (unlikely(!ibgw_is_roce(skb))) {
		/* Linux's own reports of membership are for nobody here. */
		ibgw_ip_addresses(skb->data, &ends.peer, &ends.host);
		return ibgw_consume_unless(ibgw_address_is_multicast(&ends.host) ?
					   IBGW_PASS : IBGW_DROP_UNSUPPORTED, skb);
	}
	if (unlikely(!part || ibgw_vlan_of(skb)))
		return IBGW_DROP_UNKNOWN_VLAN;
	drop = dock ? check(dock, skb, &pkt, &ends) : IBGW_DROP_PORT_INACTIVE;
	if (unlikely(drop))
		return drop;

	count(part, &ends, skb, &pkt, true);
	if (ibgw_bth_qpn(pkt.bth) == IBGW_QPN_GSI)
		return ibgw_consume_unless(ibgw_cm_check(&pkt) ?:
					   ibgw_roce_leg_input(dock, &ends, &pkt), skb);
	if (pkt.flags & IBGW_OP_DETH)
		return ibgw_datagram_input(dock, skb);
	return ibgw_stream_input(dock, &ends, skb, ibgw_bth_qpn(pkt.bth));
}
