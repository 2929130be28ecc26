// SPDX-License-Identifier: GPL-2.0-or-later
#include "dispatch.h"

#include "gateway/control/advert.h"
#include "gateway/io/group.h"
#include "gateway/io/mgid.h"
#include "gateway/io/pending.h"
#include "gateway/io/standby.h"
#include "gateway/ipoib/arp.h"
#include "gateway/ipoib/ipoib.h"
#include "gateway/ipoib/listeners.h"
#include "gateway/ipoib/ndisc.h"
#include "gateway/ipoib/neighbour.h"
#include "gateway/lib/ip.h"
#include "gateway/rdma/cm.h"
#include "gateway/rdma/rocev1.h"
#include "gateway/rdma/slow_path.h"
#include "gateway/state/gateway.h"
#include "gateway/state/host.h"
#include "gateway/state/partition.h"
#include "gateway/state/peer.h"
#include "link/lib/skb.h"
#include "switch/fabric.h"
#include "wire/headers.h"
#include "wire/packet.h"

static enum ibgw_drop ibgw_dispatch_to_gateway_port(struct ibgw_gateway *gw, struct sk_buff *skb,
						    struct ibgw_packet *pkt)
{
	const struct ipv6hdr *grh = ibgw_packet_grh(pkt);
	u16 pkey = be16_to_cpu(pkt->bth->pkey);
	struct ibgw_partition *part = ibgw_partition_by_pkey(gw, pkey);

	if (!part || !ibgw_pkey_match(READ_ONCE(part->membership), pkey))
		return IBGW_DROP_BAD_PKEY;
	if (ibgw_bth_qpn(pkt->bth) == IBGW_QPN_GSI)
		return ibgw_cm_reject_misdirected(part, skb);
	if (ibgw_bth_qpn(pkt->bth) != IBGW_QPN_MULTICAST)
		return ibgw_ipoib_receive(part, NULL, skb, pkt);
	if (!grh)
		return IBGW_DROP_BAD_HEADER;
	if (!ibgw_group_has_listener(part, &grh->daddr))
		return IBGW_DROP_NO_GROUP;
	if (ibgw_mgid_is_for_adverts(&grh->daddr))
		return ibgw_advert_receive(part, skb);
	if (ibgw_mgid_is_for_rdma(&grh->daddr))
		return ibgw_slow_path_multicast_to_roce(part, skb, pkt);
	return ibgw_ipoib_receive(part, NULL, skb, pkt);
}

static enum ibgw_drop ibgw_dispatch_from_ib(struct ibgw_gateway *gw, struct ibgw_vca *vca,
					    struct sk_buff *skb, struct ibgw_packet *pkt)
{
	struct ibgw_peer *peer;

	lockdep_assert_in_softirq();
	if (unlikely(!netif_running(gw->dev)))
		return IBGW_DROP_NETDEV_DOWN;
	if (unlikely(vca == &gw->port))
		return ibgw_dispatch_to_gateway_port(gw, skb, pkt);

	/* A peer may be a member of other partitions too, but it has only the one VLAN. */
	if (unlikely(!ibgw_pkey_match(READ_ONCE(vca->pkey), be16_to_cpu(pkt->bth->pkey))))
		return IBGW_DROP_BAD_PKEY;
	peer = ibgw_peer_of(vca);
	if (ibgw_ipoib_is_datagram(peer->part, pkt))
		return ibgw_ipoib_receive(peer->part, peer, skb, pkt);
	return ibgw_slow_path_to_roce(gw, peer, skb, pkt);
}

void ibgw_dispatch_from_vca(struct ibgw_vca *vca, struct sk_buff *skb, struct ibgw_packet *pkt)
{
	struct ibgw_gateway *gw = ibgw_gateway_of(vca->fabric);
	enum ibgw_drop verdict = vca == &gw->port ? ibgw_pending_order(gw, skb, NULL) : IBGW_PASS;

	if (likely(!verdict))
		verdict = ibgw_dispatch_from_ib(gw, vca, skb, pkt);
	if (unlikely(verdict))
		ibgw_dispatch_drop_or_queue(gw, skb, NULL, verdict);
}

/* Leaves the headers contiguous, and the packet without Ethernet's padding. */
static enum ibgw_drop ibgw_dispatch_prepare_ip(struct sk_buff *skb, __be16 ethertype)
{
	bool ipv4 = ethertype == htons(ETH_P_IP);

	if (!ipv4 && ethertype != htons(ETH_P_IPV6))
		return IBGW_DROP_UNSUPPORTED;
	if (!pskb_may_pull(skb, min_t(unsigned int, skb->len, IBGW_PARSE_LEN)))
		return IBGW_DROP_NO_MEMORY;
	if (skb->len < (ipv4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr)))
		return IBGW_DROP_TRUNCATED;
	if (ip_hdr(skb)->version != (ipv4 ? 4 : 6))
		return IBGW_DROP_BAD_HEADER;
	if (unlikely(skb->len <= ETH_ZLEN - ETH_HLEN) &&
	    pskb_trim(skb, ipv4 ? max_t(u16, ntohs(ip_hdr(skb)->tot_len), sizeof(struct iphdr)) :
				  ntohs(ipv6_hdr(skb)->payload_len) + sizeof(struct ipv6hdr)))
		return IBGW_DROP_NO_MEMORY;
	return IBGW_PASS;
}

static enum ibgw_drop ibgw_dispatch_roce(struct ibgw_partition *part, struct sk_buff *skb,
					 struct ibgw_packet *pkt, const struct ethhdr *eth,
					 const struct ibgw_host *host)
{
	enum ibgw_drop drop = pkt->head ? IBGW_PASS : ibgw_parse_roce(pkt, skb->data, skb->len);

	return drop ?: ibgw_slow_path_to_ib(part, skb, pkt, eth, host);
}

/* @skb starts at its network header. @pkt is a parsed view of it, or has a NULL head. */
enum ibgw_drop ibgw_dispatch_from_ethernet(struct ibgw_gateway *gw, struct sk_buff *skb,
					   const struct ethhdr *eth, struct ibgw_packet *pkt)
{
	struct in6_addr source, destination;
	const struct ibgw_host *host;
	struct ibgw_partition *part;
	struct ibgw_bypass *bypass;
	enum ibgw_drop drop;

	lockdep_assert_in_softirq();
	part = ibgw_partition_by_vlan(gw, ibgw_skb_vlan(skb));
	host = ibgw_host_by_mac(gw, eth->h_dest);
	bypass = rcu_dereference(gw->bypass);
	if (unlikely(bypass))
		return ibgw_dispatch_prepare_ip(skb, eth->h_proto) ?: bypass->transmit(bypass, skb);
	if (unlikely(!part))
		return IBGW_DROP_UNKNOWN_VLAN;
	if (unlikely(host && host->pkey != part->pkey))
		return IBGW_DROP_WRONG_VLAN;
	if (unlikely(eth->h_proto == htons(ETH_P_ARP)))
		return ibgw_arp_transmit(part, skb, eth, host);
	drop = ibgw_dispatch_prepare_ip(skb, eth->h_proto);
	/* Without a host, it is for another Ethernet station, and the bridge has flooded it. */
	if (unlikely(drop))
		return host && eth->h_proto == htons(ETH_P_IBOE) ? ibgw_rocev1_transmit(part, skb) :
								   drop;
	if (likely(host && ibgw_ip_is_roce(skb)))
		return ibgw_dispatch_roce(part, skb, pkt, eth, host);

	if (ibgw_ndisc_skb_is_discovery(skb))
		return ibgw_ndisc_transmit(part, skb, eth, host);
	if (!host && !is_multicast_ether_addr(eth->h_dest)) {
		ibgw_ip_addresses(skb->data, &source, &destination);
		ibgw_neighbour_solicit(part, &destination);
		return IBGW_DROP_UNKNOWN_HOST;
	}
	if (!host && ibgw_standby_skips(part, skb))
		return ibgw_standby_consume(part, skb);
	if (ibgw_ip_is_roce(skb))
		return ibgw_dispatch_roce(part, skb, pkt, eth, NULL);
	if (!host && ibgw_partition_is_bridged(part))
		ibgw_listeners_snoop(part, skb);
	return ibgw_ipoib_transmit(part, skb, host);
}

/* Takes a packet whose verdict is not IBGW_PASS. */
void ibgw_dispatch_drop_or_queue(struct ibgw_gateway *gw, struct sk_buff *skb,
				 const struct ethhdr *eth, enum ibgw_drop verdict)
{
	enum ibgw_drop reason = verdict & ~IBGW_VERDICT_WAIT;

	if (verdict == reason || !ibgw_pending_add(gw, skb, eth, reason))
		ibgw_fabric_drop(&gw->fabric, skb, reason);
}

/*
 * For a packet from the pending queue. None from InfiniBand needs to know which virtual CA it was
 * for.
 */
enum ibgw_drop ibgw_dispatch_retry(struct ibgw_gateway *gw, struct sk_buff *skb,
				   const struct ethhdr *eth)
{
	struct ibgw_packet pkt = {};

	if (eth)
		return ibgw_dispatch_from_ethernet(gw, skb, eth, &pkt);
	return ibgw_skb_parse(skb, &pkt) ?: ibgw_dispatch_from_ib(gw, &gw->port, skb, &pkt);
}
