// SPDX-License-Identifier: GPL-2.0-or-later
/* IP packets, to and from IPoIB. They begin or end here, so their ICRCs are computed in full. */
#include "ipoib.h"

#include "arp.h"
#include "gateway/io/deliver.h"
#include "gateway/io/fragment.h"
#include "gateway/io/group.h"
#include "gateway/io/mgid.h"
#include "gateway/lib/ip.h"
#include "gateway/lib/verdict.h"
#include "gateway/state/address.h"
#include "gateway/state/bridge.h"
#include "gateway/state/gateway.h"
#include "gateway/state/host.h"
#include "gateway/state/ip_route.h"
#include "gateway/state/partition.h"
#include "gateway/state/peer.h"
#include "gateway/state/prefix.h"
#include "gateway/state/station.h"
#include "link/lib/skb.h"
#include "link/lib/stats.h"
#include "ndisc.h"
#include "neighbour.h"
#include "qos/profile.h"
#include "qos/qos.h"
#include "switch/fabric.h"
#include "switch/forward.h"
#include "wire/headers.h"
#include "wire/packet.h"

/* A frame names only the port. Its interface is the one with @ip, or with the router's address. */
static u32 ibgw_ipoib_find_qpn(struct ibgw_partition *part, const struct ibgw_host *host,
			       const struct in6_addr *ip)
{
	u32 qpn = ibgw_address_qpn(part, host, ip);
	struct in6_addr router;

	if (!qpn && !ibgw_partition_is_bridged(part) && ibgw_ip_route_by_subnet(part, ip, &router))
		qpn = ibgw_address_qpn(part, host, &router);
	return qpn ?: READ_ONCE(host->ipoib_qpn);
}

/**
 * ibgw_ipoib_destination() - Find the path and the QP for a datagram from the gateway port
 * @part: the partition
 * @host: the receiver, or NULL for the broadcast group
 * @ip: the address at @host, which selects one of its interfaces
 * @to: receives the result
 *
 * IPoIB does not mind which port sends.
 *
 * Context: Under RCU, with bottom halves off.
 * Return: IBGW_PASS, or why nothing can be sent there.
 */
enum ibgw_drop ibgw_ipoib_destination(struct ibgw_partition *part, const struct ibgw_host *host,
				      const struct in6_addr *ip, struct ibgw_destination *to)
{
	if (!ibgw_broadcast_joined(part))
		return IBGW_DROP_PORT_INACTIVE;
	to->priority = 0;
	if (!host) {
		ibgw_group_path(part, &part->broadcast.mgid, READ_ONCE(part->broadcast.mlid),
				&to->path);
		to->qpn = IBGW_QPN_MULTICAST;
		return IBGW_PASS;
	}
	ibgw_partition_path(part, host->lid, host->sl, &to->path);
	to->qpn = ibgw_ipoib_find_qpn(part, host, ip);
	return to->qpn ? IBGW_PASS : IBGW_DROP_UNKNOWN_HOST;
}

/**
 * ibgw_ipoib_send() - Send a copy of a packet as an IPoIB datagram
 * @part: the partition
 * @body: the packet, which stays the caller's
 * @ethertype: its protocol
 * @to: from ibgw_ipoib_destination()
 *
 * Context: Under RCU, with bottom halves off.
 * Return: IBGW_PASS, or IBGW_DROP_NO_MEMORY.
 */
enum ibgw_drop ibgw_ipoib_send(struct ibgw_partition *part, const struct sk_buff *body,
			       __be16 ethertype, const struct ibgw_destination *to)
{
	u32 qkey = READ_ONCE(part->broadcast.qkey);
	const struct ibgw_datagram ud = { IBGW_IPOIB_QPN, to->qpn, qkey };
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_skb_alloc_datagram(&pkt, &ud, IBGW_IPOIB_HEADER_LEN + body->len);

	lockdep_assert_in_softirq();
	if (!skb)
		return IBGW_DROP_NO_MEMORY;
	put_unaligned_be32((u32)ntohs(ethertype) << 16, ibgw_packet_payload(&pkt));
	skb_copy_bits(body, 0, ibgw_ipoib_body(&pkt), body->len);
	ibgw_skb_seal(skb, &pkt, &to->path);
	ibgw_count(part->gw->stats, IBGW_IPOIB_TX_PACKETS);
	skb->priority = to->priority;
	skb->tstamp = body->tstamp;
	ibgw_vca_forward(&part->gw->port, skb);
	return IBGW_PASS;
}

static enum ibgw_drop ibgw_ipoib_check_ip(const struct sk_buff *skb)
{
	const struct iphdr *ip = ip_hdr(skb);
	bool valid;

	if (skb->len < sizeof(*ip) || (!ibgw_ip_is_v4(ip) && skb->len < sizeof(struct ipv6hdr)))
		return IBGW_DROP_TRUNCATED;
	if (ibgw_ip_is_v4(ip))
		valid = ip_hdrlen(skb) >= sizeof(*ip) && ip_hdrlen(skb) <= skb->len &&
			ntohs(ip->tot_len) == skb->len;
	else
		valid = ntohs(ipv6_hdr(skb)->payload_len) + sizeof(struct ipv6hdr) == skb->len;
	return valid ? IBGW_PASS : IBGW_DROP_BAD_LENGTH;
}

/* Clamps the MSS, and moves @skb to @fragments, fragmented if it exceeds @mtu. */
static enum ibgw_drop ibgw_ipoib_clamp_and_fragment(struct ibgw_partition *part,
						    struct sk_buff *skb, unsigned int mtu,
						    struct sk_buff_head *fragments)
{
	unsigned int path_mtu = min_not_zero(ibgw_bridge_mtu(part),
					     0U + READ_ONCE(part->broadcast.mtu));
	enum ibgw_drop drop = ibgw_mss_clamp(skb, path_mtu) ?: ibgw_ndisc_hide_addresses(skb);

	__skb_queue_head_init(fragments);
	if (drop)
		return drop;
	if (skb->len <= mtu) {
		__skb_queue_tail(fragments, skb);
		return IBGW_PASS;
	}
	ibgw_count(part->gw->stats, IBGW_IPOIB_FRAGMENTED);
	return ibgw_verdict_consume(ibgw_fragment_packet(skb, mtu, fragments), skb);
}

/**
 * ibgw_ipoib_apply_peer_pkey() - Limit a datagram to the partition membership of its sender
 * @peer: the sender, or NULL if that is no peer
 * @to: the destination, whose P_Key may change
 *
 * The gateway port sends for a peer, but the peer's own membership decides who may receive it.
 *
 * Context: Under RCU.
 * Return: IBGW_PASS, or IBGW_DROP_BAD_PKEY if the peer is no member.
 */
enum ibgw_drop ibgw_ipoib_apply_peer_pkey(struct ibgw_peer *peer, struct ibgw_destination *to)
{
	struct ibgw_ib_path own;

	if (!peer || !ibgw_peer_source(peer, &own) ||
	    (!(own.pkey & IBGW_PKEY_FULL) && ibgw_ip_route_peer_is_local(peer)))
		return IBGW_PASS;
	to->path.pkey &= own.pkey;
	return own.pkey ? IBGW_PASS : IBGW_DROP_BAD_PKEY;
}

/**
 * ibgw_ipoib_transmit() - Send an IP packet from Ethernet to the subnet
 * @part: the partition
 * @skb: the packet, from its IP header on
 * @host: the receiver, or NULL for multicast and broadcast
 *
 * Link-local multicast floods, as it does on a switch that snoops. Other groups are joined to send.
 *
 * Context: Under RCU, with bottom halves off.
 * Return: A verdict; see verdict.h.
 */
enum ibgw_drop ibgw_ipoib_transmit(struct ibgw_partition *part, struct sk_buff *skb,
				   const struct ibgw_host *host)
{
	struct in6_addr source, destination, mgid;
	struct sk_buff_head fragments;
	struct ibgw_destination to;
	enum ibgw_drop drop = ibgw_ipoib_check_ip(skb);

	lockdep_assert_in_softirq();
	if (drop)
		return drop;
	ibgw_ip_addresses(skb->data, &source, &destination);
	drop = ibgw_ipoib_destination(part, host, &destination, &to);
	if (drop)
		return drop;
	/* A host on Ethernet may remember the address from before the gateway was made. */
	if (host && ibgw_partition_is_bridged(part) && !ibgw_address_find(part, &destination) &&
	    ibgw_prefix_of(part, &destination))
		ibgw_neighbour_solicit(part, &destination);
	if (!host && ibgw_ip_is_multicast(&destination) && !ibgw_ip_is_link_local(&destination)) {
		ibgw_mgid_for_ip(part, &destination, &mgid);
		drop = ibgw_group_send_path(part, &mgid, &to.path);
	}
	to.priority = skb->priority;
	ibgw_path_prioritise(ibgw_qos_profile(&part->gw->qos), to.priority, &to.path);
	drop = drop ?: ibgw_ipoib_apply_peer_pkey(ibgw_peer_find(part, &source), &to) ?:
	       ibgw_ipoib_clamp_and_fragment(part, skb, READ_ONCE(part->broadcast.mtu), &fragments);
	if (drop)
		return drop;
	while ((skb = __skb_dequeue(&fragments))) {
		drop = ibgw_ipoib_send(part, skb,
				       ibgw_ip_is_v4(skb->data) ? htons(ETH_P_IP) :
								  htons(ETH_P_IPV6),
				       &to);
		if (ibgw_verdict_consume(drop, skb))
			ibgw_fabric_drop(&part->gw->fabric, skb, drop);
	}
	return IBGW_PASS;
}

/**
 * ibgw_ipoib_ethernet_destination() - Find the MAC address that a unicast datagram is for
 * @part: the partition
 * @peer: the peer whose virtual CA received it, or NULL for the gateway port
 * @qpn: the QP that it was sent to
 * @mac: receives the address
 *
 * Context: Under RCU, with bottom halves off.
 * Return: False if @qpn stands for no station beyond the bridge.
 */
bool ibgw_ipoib_ethernet_destination(struct ibgw_partition *part, const struct ibgw_peer *peer,
				     u32 qpn, u8 *mac)
{
	if (!peer && ibgw_partition_is_bridged(part) && qpn != IBGW_IPOIB_QPN)
		return ibgw_station_find(part, qpn, mac);
	if (peer)
		ibgw_peer_mac(peer, mac);
	else
		ether_addr_copy(mac, ibgw_partition_dev(part)->dev_addr);
	return true;
}

/**
 * ibgw_ipoib_may_reach() - Check a datagram's P_Key against its receiver's membership
 * @peer: the receiver, or NULL if that is no peer
 * @pkt: the datagram
 *
 * A host could otherwise reach any peer by way of the gateway port.
 *
 * Context: Under RCU.
 * Return: Whether it may pass.
 */
bool ibgw_ipoib_may_reach(struct ibgw_peer *peer, const struct ibgw_packet *pkt)
{
	struct ibgw_ib_path own;

	return !peer || !ibgw_peer_source(peer, &own) ||
	       ibgw_pkey_match(own.pkey, be16_to_cpu(pkt->bth->pkey)) ||
	       ibgw_ip_route_peer_is_local(peer);
}

/*
 * A packet from an address that no host has was forwarded, so its interface is the host's router.
 * One from another host's or interface's address may mean that the address has moved unannounced.
 */
static void ibgw_ipoib_check_sender(struct ibgw_partition *part, const struct ibgw_host *host,
				    const struct in6_addr *source, u32 qpn)
{
	const struct ibgw_address *address = ibgw_address_find(part, source);

	if (!address && qpn > IBGW_QPN_GSI && qpn != READ_ONCE(host->ipoib_qpn))
		ibgw_host_set_qpn(part->gw, host->mac, qpn);
	else if (address &&
		 (!ibgw_address_is_at(address, host) || qpn != READ_ONCE(address->ipoib_qpn)) &&
		 time_after(jiffies, READ_ONCE(address->heard) + HZ))
		ibgw_neighbour_solicit(part, source);
}

static enum ibgw_drop ibgw_ipoib_to_ethernet(struct ibgw_partition *part,
					     const struct ibgw_peer *peer, struct sk_buff *skb,
					     const struct ibgw_packet *pkt, __be16 ethertype)
{
	const struct ibgw_host *host = ibgw_host_by_lid(part,
							be16_to_cpu(ibgw_packet_lrh(pkt)->slid));
	struct ethhdr eth __aligned(2) = { .h_proto = ethertype };
	struct in6_addr source, destination;
	u32 qpn = ibgw_bth_qpn(pkt->bth);
	u8 priority = skb->priority;
	struct sk_buff_head fragments;
	enum ibgw_drop drop;

	__skb_pull(skb, (u8 *)ibgw_ipoib_body(pkt) - skb->data);
	__skb_trim(skb, ibgw_ipoib_body_len(pkt));
	skb_reset_network_header(skb);
	drop = ibgw_ipoib_check_ip(skb);
	if (drop)
		return drop;
	ibgw_ip_addresses(skb->data, &source, &destination);
	if (!ibgw_ipoib_may_reach(ibgw_peer_find(part, &destination), pkt))
		return IBGW_DROP_BAD_PKEY;
	/* What came to a peer may be the answer to an ARP scan's ping. */
	if (peer && (!host || (ipv6_addr_any(&host->usual[ibgw_ip_family(&source)]) &&
			       !ibgw_address_qpn(part, host, &source))))
		ibgw_neighbour_solicit(part, &source);
	else if (host && qpn != IBGW_QPN_MULTICAST)
		ibgw_ipoib_check_sender(part, host, &source,
					ibgw_deth_source(ibgw_packet_extension(pkt)));

	ether_addr_copy(eth.h_source, ibgw_host_mac_or_unknown(host));
	if (ibgw_ip_is_multicast(&destination))
		ibgw_ip_multicast_mac(&destination, eth.h_dest);
	else if (qpn == IBGW_QPN_MULTICAST)
		eth_broadcast_addr(eth.h_dest);
	else if (!ibgw_ipoib_ethernet_destination(part, peer, qpn, eth.h_dest))
		return IBGW_DROP_UNKNOWN_QP;

	/* These are still the link's. */
	skb_clear_hash(skb);
	skb_set_queue_mapping(skb, 0);

	/* A router sees to its own MTUs, but a bridge just drops. */
	drop = ibgw_ipoib_clamp_and_fragment(part, skb, ibgw_bridge_mtu(part) ?: ETH_MAX_MTU,
					     &fragments);
	while (!drop && (skb = __skb_dequeue(&fragments)))
		ibgw_deliver_packet(part, skb, &eth, priority);
	return drop;
}

/**
 * ibgw_ipoib_receive() - Verify an IPoIB datagram, and handle it or pass it to Linux
 * @part: the partition
 * @peer: the peer whose virtual CA received it, or NULL for the gateway port
 * @skb: the packet
 * @pkt: a parsed view of @skb
 *
 * Context: Under RCU, with bottom halves off.
 * Return: A verdict; see verdict.h.
 */
enum ibgw_drop ibgw_ipoib_receive(struct ibgw_partition *part, const struct ibgw_peer *peer,
				  struct sk_buff *skb, struct ibgw_packet *pkt)
{
	struct ibgw_arrival arrival = { pkt, peer };
	enum ibgw_drop drop;
	__be16 ethertype;

	lockdep_assert_in_softirq();
	if (pkt->bth->opcode != (IBGW_UD | IBGW_SEND_ONLY))
		return IBGW_DROP_UNKNOWN_QP;
	if (!ibgw_ipoib_has_qkey(part, pkt))
		return IBGW_DROP_BAD_QKEY;
	if (!ibgw_lid_is_unicast(be16_to_cpu(ibgw_packet_lrh(pkt)->slid)))
		return IBGW_DROP_WRONG_LID;
	if (pkt->payload_len < IBGW_IPOIB_HEADER_LEN)
		return IBGW_DROP_TRUNCATED;
	drop = skb_cow_head(skb, 0) ? IBGW_DROP_NO_MEMORY : ibgw_skb_verify(skb, pkt);
	if (drop)
		return drop;

	ethertype = get_unaligned((__be16 *)ibgw_packet_payload(pkt));
	if (ethertype == htons(ETH_P_ARP))
		drop = ibgw_arp_receive(part, skb, &arrival);
	else if (ethertype != htons(ETH_P_IP) && ethertype != htons(ETH_P_IPV6))
		drop = IBGW_DROP_UNSUPPORTED;
	else if (ibgw_ndisc_is_discovery(ibgw_ipoib_body(pkt), ibgw_ipoib_body_len(pkt)))
		drop = ibgw_ndisc_receive(part, skb, &arrival);
	else
		drop = ibgw_ipoib_to_ethernet(part, peer, skb, pkt, ethertype);
	if (!drop)
		ibgw_count(part->gw->stats, IBGW_IPOIB_RX_PACKETS);
	return drop;
}
