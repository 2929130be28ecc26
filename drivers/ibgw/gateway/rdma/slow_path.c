// SPDX-License-Identifier: GPL-2.0-or-later
#include "slow_path.h"

#include <net/inet_ecn.h>

#include "cm.h"
#include "cm_probe.h"
#include "cnp.h"
#include "flow.h"
#include "gateway/io/deliver.h"
#include "gateway/io/group.h"
#include "gateway/io/incident.h"
#include "gateway/io/mgid.h"
#include "gateway/io/rewrite.h"
#include "gateway/io/standby.h"
#include "gateway/ipoib/arp_scan.h"
#include "gateway/ipoib/ipoib.h"
#include "gateway/lib/ip.h"
#include "gateway/lib/verdict.h"
#include "gateway/state/candidate.h"
#include "gateway/state/connection.h"
#include "gateway/state/flow_stats.h"
#include "gateway/state/gateway.h"
#include "gateway/state/host.h"
#include "gateway/state/peer.h"
#include "gateway/state/qp_pair.h"
#include "link/lib/stats.h"
#include "link/lib/tx_queue.h"
#include "qos/profile.h"
#include "qos/qos.h"
#include "switch/fabric.h"
#include "switch/forward.h"
#include "wire/headers.h"
#include "wire/packet.h"
#include "wire/translate.h"

#define HOP_LIMIT 64

/**
 * ibgw_slow_path_address_roce() - Choose the IP and UDP fields of a packet toward RoCE
 * @gw: the gateway
 * @path: receives the fields
 * @source: the InfiniBand host's address
 * @destination: the peer's or the group's address
 * @priority: selects the DSCP
 * @qpn: selects the UDP source port
 *
 * The packet is ECT(0), so that a queue on the way marks it and does not drop it.
 *
 * Context: Under RCU.
 */
void ibgw_slow_path_address_roce(struct ibgw_gateway *gw, struct ibgw_roce_path *path,
				 const struct in6_addr *source, const struct in6_addr *destination,
				 u8 priority, u32 qpn)
{
	path->source = *source;
	path->destination = *destination;
	path->source_port = ibgw_source_port(qpn);
	path->traffic_class = ibgw_qos_profile(&gw->qos)->dscp[priority] << IBGW_DSCP_SHIFT |
			      INET_ECN_ECT_0;
	path->hop_limit = HOP_LIMIT;
}

/* @peer is NULL for multicast. */
static enum ibgw_drop ibgw_slow_path_send_to_roce(struct ibgw_partition *part,
						  struct ibgw_peer *peer, struct sk_buff *skb,
						  struct ibgw_packet *pkt,
						  struct ibgw_roce_path *path, struct ethhdr *eth)
{
	struct ibgw_gateway *gw = part->gw;
	bool ipv4 = ipv6_addr_v4mapped(&path->destination);
	enum ibgw_drop drop = ibgw_rewrite_cow_to_roce(gw, skb, pkt, ipv4);

	if (unlikely(drop))
		return drop;
	eth->h_proto = ipv4 ? htons(ETH_P_IP) : htons(ETH_P_IPV6);
	if (likely(ibgw_gateway_has_telemetry(gw)))
		ibgw_flow_stats_packet(part, skb, pkt, &path->source, &path->destination, false,
				       ibgw_port_of_arrival(skb));
	if (peer)
		ibgw_flow_add_to_roce(peer, skb, pkt, path, eth);
	if (unlikely(pkt->bth->qpn & cpu_to_be32(IBGW_BTH_FECN)))
		path->traffic_class |= INET_ECN_CE;
	pkt->bth->qpn &= ~cpu_to_be32(IBGW_BTH_FECN | IBGW_BTH_BECN);
	drop = ibgw_rewrite_finish(gw, skb, pkt, ibgw_translate_to_roce(pkt, path), false);
	if (unlikely(drop))
		return drop;
	ibgw_count(gw->stats, IBGW_FLOW_CACHE_MISSES);
	ibgw_tx_queue_pin_qp(skb, &path->destination, ibgw_bth_qpn(pkt->bth));
	ibgw_deliver_packet(part, skb, eth, skb->priority);
	return IBGW_PASS;
}

static const struct ibgw_host *ibgw_slow_path_sender(struct ibgw_partition *part,
						     const struct ibgw_packet *pkt)
{
	return ibgw_host_by_lid(part, be16_to_cpu(ibgw_packet_lrh(pkt)->slid));
}

/* NULL if the sender's address is unknown. */
static const struct in6_addr *ibgw_slow_path_source(struct ibgw_gateway *gw,
						    const struct ibgw_peer *peer,
						    const struct ibgw_host *host,
						    const struct ibgw_packet *pkt)
{
	enum ibgw_family family = ibgw_ip_family(&peer->address);
	const struct ipv6hdr *grh = ibgw_packet_grh(pkt);
	bool datagram = pkt->flags & IBGW_OP_DETH;
	const struct in6_addr *source = NULL;

	/* Programs that swap addresses themselves use GIDs as IPv6 addresses. */
	if (unlikely(grh) && family == IBGW_IPV6 && ipv6_addr_equal(&grh->daddr, &peer->address))
		return &grh->saddr;
	if (unlikely(!host))
		return NULL;
	if (!datagram && unlikely(READ_ONCE(gw->connections.count)))
		source = ibgw_connection_source(gw, peer, host, ibgw_bth_qpn(pkt->bth));
	return source ?: ibgw_host_source(host, family, datagram);
}

/**
 * ibgw_slow_path_to_roce() - Translate a packet for a peer, and cache its flow if possible
 * @gw: the gateway
 * @peer: the peer whose virtual CA received it
 * @skb: the packet, from its LRH on
 * @pkt: a parsed view of @skb
 *
 * CM messages and CNPs are handed to cm.c and cnp.c.
 *
 * Context: Under RCU, with bottom halves off.
 * Return: A verdict; see verdict.h.
 */
enum ibgw_drop ibgw_slow_path_to_roce(struct ibgw_gateway *gw, struct ibgw_peer *peer,
				      struct sk_buff *skb, struct ibgw_packet *pkt)
{
	enum ibgw_drop drop = ibgw_may_cross(pkt, ibgw_mtu_bytes(ibgw_peer_mtu(peer)));
	u32 qpn = ibgw_bth_qpn(pkt->bth);
	struct ethhdr eth __aligned(2);
	const struct in6_addr *source;
	const struct ibgw_host *host;
	struct ibgw_roce_path path;

	lockdep_assert_in_softirq();
	if (unlikely(drop) && !(pkt->flags & IBGW_OP_CNP))
		return drop;
	if (unlikely(qpn == IBGW_QPN_GSI))
		return ibgw_cm_forward_to_roce(gw, peer, skb);
	host = ibgw_slow_path_sender(peer->part, pkt);
	source = ibgw_slow_path_source(gw, peer, host, pkt);
	if (unlikely(!source)) {
		ibgw_arp_scan_find_sender(peer->part, &peer->address);
		return IBGW_DROP_UNKNOWN_HOST;
	}
	ibgw_peer_sent_to(peer);
	ibgw_peer_mac(peer, eth.h_dest);
	ether_addr_copy(eth.h_source, ibgw_host_mac_or_unknown(host));
	if (unlikely(pkt->flags & IBGW_OP_CNP))
		return ibgw_cnp_to_roce(gw, peer, skb, source, &eth);
	/* RoCE has no use for BECN on other packets. */
	if (unlikely(pkt->bth->qpn & cpu_to_be32(IBGW_BTH_BECN)))
		ibgw_cnp_send_to_peer(gw, peer, qpn, source, &eth, true);
	ibgw_qp_pair_used(gw, peer, qpn);
	ibgw_slow_path_address_roce(gw, &path, source, &peer->address, skb->priority, qpn);
	return ibgw_slow_path_send_to_roce(peer->part, peer, skb, pkt, &path, &eth);
}

/**
 * ibgw_slow_path_multicast_to_roce() - Translate a datagram for an RDMA multicast group
 * @part: the partition
 * @skb: the packet, from its LRH on; it has a GRH
 * @pkt: a parsed view of @skb
 *
 * Nothing sends a datagram again, so it is queued during the ARP scan for its sender's address.
 *
 * Context: Under RCU, with bottom halves off.
 * Return: A verdict; see verdict.h.
 */
enum ibgw_drop ibgw_slow_path_multicast_to_roce(struct ibgw_partition *part, struct sk_buff *skb,
						struct ibgw_packet *pkt)
{
	enum ibgw_drop drop = ibgw_may_cross(pkt, IBGW_MAX_PAYLOAD);
	const struct ibgw_host *host = ibgw_slow_path_sender(part, pkt);
	struct ethhdr eth __aligned(2);
	struct ibgw_roce_path path;
	struct in6_addr group;

	lockdep_assert_in_softirq();
	if (drop)
		return drop;
	if (ibgw_standby_is_set(part))
		return ibgw_standby_consume(part, skb);
	if (!host || ipv6_addr_any(&host->latest[IBGW_IPV4])) {
		ibgw_arp_scan_request(part);
		return ibgw_verdict_wait(IBGW_DROP_UNKNOWN_HOST);
	}
	ibgw_mgid_to_ipv4(&ibgw_packet_grh(pkt)->daddr, &group);
	ibgw_slow_path_address_roce(part->gw, &path, &host->latest[IBGW_IPV4], &group,
				    skb->priority, ibgw_deth_source(ibgw_packet_extension(pkt)));
	ibgw_ip_multicast_mac(&group, eth.h_dest);
	ether_addr_copy(eth.h_source, host->mac);
	return ibgw_slow_path_send_to_roce(part, NULL, skb, pkt, &path, &eth);
}

/* Only what would not be sent again soon waits for its peer. */
static enum ibgw_drop ibgw_slow_path_wait_if_datagram(const struct ibgw_packet *pkt,
						      enum ibgw_drop reason)
{
	return pkt->flags & IBGW_OP_DETH ? ibgw_verdict_wait(reason) : reason;
}

static enum ibgw_drop ibgw_slow_path_admit(const struct ibgw_peer *peer,
					   const struct ibgw_host *host,
					   const struct ibgw_packet *pkt,
					   const struct ibgw_ib_path *path)
{
	/* On Ethernet the VLAN names the partition, and the key is always the default. */
	if (unlikely(!ibgw_pkey_match(IBGW_PKEY_DEFAULT, be16_to_cpu(pkt->bth->pkey)) ||
		     !path->pkey))
		return IBGW_DROP_BAD_PKEY;
	/* That would put IP packets on the subnet behind the firewall's back. */
	if (unlikely(ibgw_ipoib_may_pass_for_ip(peer->part, pkt)))
		return IBGW_DROP_FORBIDDEN;
	return ibgw_may_cross(pkt, ibgw_flow_mtu_to_ib(peer, host));
}

static enum ibgw_drop ibgw_slow_path_group_path(struct ibgw_peer *peer,
						const struct ibgw_packet *pkt,
						const struct in6_addr *group,
						struct ibgw_ib_path *path)
{
	struct in6_addr mgid;
	enum ibgw_drop drop;

	if (ibgw_bth_qpn(pkt->bth) != IBGW_QPN_MULTICAST || !ipv6_addr_v4mapped(group) ||
	    !ibgw_ip_is_multicast(group))
		return IBGW_DROP_UNSUPPORTED;
	ibgw_mgid_for_rdma(peer->part, group, &mgid);
	drop = ibgw_group_send_path(peer->part, &mgid, path);
	if (drop)
		return drop;
	put_unaligned_be64(peer->vca.node.guid, &path->sgid.s6_addr32[2]);
	return ibgw_peer_source(peer, path) ? IBGW_PASS : IBGW_DROP_PEER_INACTIVE;
}

/* A packet for a GID gets a GRH, which is where its receiver looks for the sender's address. */
static void ibgw_slow_path_add_grh_for_gid(const struct ibgw_peer *peer,
					   const struct ibgw_host *host,
					   const struct in6_addr *destination,
					   struct ibgw_ib_path *path)
{
	if (!ibgw_host_is_named_by_gid(host, destination))
		return;
	path->global = true;
	path->traffic_class = 0;
	path->flow_label = 0;
	path->hop_limit = HOP_LIMIT;
	path->sgid = peer->address;
	path->dgid = *destination;
}

static enum ibgw_drop ibgw_slow_path_translate_to_ib(struct ibgw_gateway *gw, struct sk_buff *skb,
						     struct ibgw_packet *pkt,
						     struct ibgw_ib_path *path)
{
	enum ibgw_drop drop = ibgw_rewrite_cow_to_ib(gw, skb, pkt, path->global);

	if (unlikely(drop))
		return drop;
	__vlan_hwaccel_clear_tag(skb);
	if (unlikely(INET_ECN_is_ce(ibgw_ip_traffic_class(pkt))))
		pkt->bth->qpn |= cpu_to_be32(IBGW_BTH_FECN);
	return ibgw_rewrite_finish(gw, skb, pkt, ibgw_translate_to_ib(pkt, path), true);
}

static enum ibgw_drop ibgw_slow_path_send_to_ib(struct ibgw_vca *entry,
						const struct ibgw_peer *peer, struct sk_buff *skb,
						struct ibgw_packet *pkt, struct ibgw_ib_path *path,
						const struct in6_addr *destination)
{
	struct ibgw_gateway *gw = peer->part->gw;
	enum ibgw_drop drop = ibgw_slow_path_translate_to_ib(gw, skb, pkt, path);

	if (unlikely(drop))
		return drop;
	ibgw_count(gw->stats, IBGW_FLOW_CACHE_MISSES);
	if (likely(ibgw_gateway_has_telemetry(gw)))
		ibgw_flow_stats_packet(peer->part, skb, pkt, &peer->address, destination, true,
				       ibgw_fabric_port_toward(&gw->fabric, path->dlid));
	ibgw_vca_forward(entry, skb);
	return IBGW_PASS;
}

/**
 * ibgw_slow_path_to_ib() - Translate a RoCEv2 packet, and cache its flow if possible
 * @part: the partition
 * @skb: the packet, from its IP header on
 * @pkt: a parsed view of @skb
 * @eth: its Ethernet header
 * @host: the receiver, or NULL for multicast
 *
 * CM messages and CNPs are handed to cm.c and cnp.c.
 *
 * Context: Under RCU, with bottom halves off.
 * Return: A verdict; see verdict.h.
 */
enum ibgw_drop ibgw_slow_path_to_ib(struct ibgw_partition *part, struct sk_buff *skb,
				    struct ibgw_packet *pkt, const struct ethhdr *eth,
				    const struct ibgw_host *host)
{
	struct ibgw_gateway *gw = part->gw;
	struct in6_addr source, destination;
	struct ibgw_ib_path path;
	struct ibgw_vca *entry;
	struct ibgw_peer *peer;
	enum ibgw_drop drop;

	lockdep_assert_in_softirq();
	ibgw_ip_addresses(pkt->head, &source, &destination);
	if (unlikely(ibgw_ip_is_v4(pkt->head) != ipv6_addr_v4mapped(&source) ||
		     ibgw_ip_family(&source) != ibgw_ip_family(&destination)))
		return IBGW_DROP_BAD_HEADER;
	if (unlikely(ibgw_bth_qpn(pkt->bth) == IBGW_QPN_GSI) &&
	    ibgw_cm_probe_is_answer(part, skb, pkt))
		return ibgw_cm_probe_take_from_roce(part, skb);
	peer = ibgw_peer_find(part, &source);
	if (unlikely(!peer)) {
		ibgw_incident_no_peer(part, IBGW_INCIDENT_TYPE_UNKNOWN_SOURCE, &source,
				      &destination);
		return ibgw_candidate_add(part, &source) ?
			       ibgw_slow_path_wait_if_datagram(pkt, IBGW_DROP_UNKNOWN_PEER) :
			       IBGW_DROP_UNKNOWN_PEER;
	}
	ibgw_peer_used(peer, eth->h_source);
	entry = ibgw_peer_path(peer, host ? host->lid : 0, host ? host->sl : 0, &path);
	if (unlikely(!entry))
		return ibgw_slow_path_wait_if_datagram(pkt, IBGW_DROP_PEER_INACTIVE);
	if (likely(host))
		ibgw_slow_path_add_grh_for_gid(peer, host, &destination, &path);

	drop = ibgw_slow_path_admit(peer, host, pkt, &path);
	if (unlikely(drop == IBGW_DROP_UNSUPPORTED) && host && pkt->flags & IBGW_OP_CNP)
		return ibgw_cnp_to_ib(gw, peer, skb, &path);
	if (unlikely(drop))
		return drop;
	if (unlikely(host && ibgw_bth_qpn(pkt->bth) == IBGW_QPN_GSI))
		return ibgw_cm_forward_to_ib(gw, peer, host, skb);
	/* A CM message does not show this, since a host answers in the request's version. */
	ibgw_incident_end(part, IBGW_INCIDENT_TYPE_ROCEV1, &source);
	if (unlikely(!host)) {
		drop = ibgw_slow_path_group_path(peer, pkt, &destination, &path);
		if (drop)
			return drop;
		/* The gateway port is the group's member, and a switch sends nothing back to it. */
		entry = &gw->port;
	}
	ibgw_path_prioritise(ibgw_qos_profile(&gw->qos), skb->priority, &path);
	if (entry == &peer->vca)
		ibgw_flow_add_to_ib(peer, host, skb, pkt, &path, eth);
	return ibgw_slow_path_send_to_ib(entry, peer, skb, pkt, &path, &destination);
}
