// SPDX-License-Identifier: GPL-2.0-or-later
#include "cm.h"

#include "cm_probe.h"
#include "gateway/io/deliver.h"
#include "gateway/io/incident.h"
#include "gateway/io/unanswered.h"
#include "gateway/ipoib/arp_scan.h"
#include "gateway/ipoib/neighbour.h"
#include "gateway/lib/ip.h"
#include "gateway/lib/verdict.h"
#include "gateway/state/address.h"
#include "gateway/state/candidate.h"
#include "gateway/state/connection.h"
#include "gateway/state/gateway.h"
#include "gateway/state/host.h"
#include "gateway/state/partition.h"
#include "gateway/state/peer.h"
#include "gateway/state/qp_pair.h"
#include "link/lib/skb.h"
#include "link/lib/stats.h"
#include "link/lib/tx_queue.h"
#include "mgmt/node.h"
#include "qos/profile.h"
#include "qos/qos.h"
#include "slow_path.h"
#include "switch/fabric.h"
#include "switch/forward.h"
#include "wire/cm.h"
#include "wire/crc.h"
#include "wire/headers.h"
#include "wire/packet.h"

/* A CM message on its way across the gateway. */
struct ibgw_cm_transit {
	struct ibgw_gateway *gw;
	struct ibgw_partition *part;
	struct ibgw_peer *peer;		/* NULL if it came to the gateway port */
	const struct ibgw_host *host;	/* NULL if a request alone names its sender */
	struct in6_addr host_address;
	u16 host_lid;
	u8 sl;
	u8 priority;			/* the connection gets its request's */
	bool from_roce;
	struct ibgw_cm_mad mad;
};

/**
 * ibgw_cm_wrap() - Put a copy of a CM MAD in a new datagram between GSI QPs
 * @mad: the message
 * @pkt: receives a view of the packet
 *
 * Context: Any; does not sleep.
 * Return: The packet, yet to be addressed and sealed, or NULL if there is no memory.
 */
struct sk_buff *ibgw_cm_wrap(const struct ibgw_cm_mad *mad, struct ibgw_packet *pkt)
{
	static const struct ibgw_datagram gsi = { IBGW_QPN_GSI, IBGW_QPN_GSI, IBGW_QKEY_GSI };
	struct sk_buff *skb = ibgw_skb_alloc_datagram(pkt, &gsi, sizeof(*mad));

	if (skb)
		memcpy(ibgw_packet_payload(pkt), mad, sizeof(*mad));
	return skb;
}

/* The same as a finished RoCEv2 packet. It rewrites the path in @mad, if that is a request. */
struct sk_buff *ibgw_cm_wrap_for_roce(struct ibgw_cm_mad *mad, const struct ibgw_roce_path *path,
				      u8 priority)
{
	struct ibgw_packet pkt;
	struct sk_buff *skb;

	ibgw_cm_to_roce(mad, path, priority);
	skb = ibgw_cm_wrap(mad, &pkt);
	if (!skb)
		return NULL;
	ibgw_address_roce(&pkt, path);
	ibgw_skb_follow(skb, &pkt);
	ibgw_icrc_seal(&pkt);
	ibgw_tx_queue_pin_qp(skb, &path->destination, IBGW_QPN_GSI);
	return skb;
}

/* Makes a RoCEv2 packet contiguous, parses it anew, and checks its ICRC. */
enum ibgw_drop ibgw_cm_verify_roce(struct sk_buff *skb, struct ibgw_packet *pkt)
{
	if (skb_linearize(skb))
		return IBGW_DROP_NO_MEMORY;
	return ibgw_parse_roce(pkt, skb->data, skb->len) ?:
	       ibgw_icrc_valid(pkt) ? IBGW_PASS : IBGW_DROP_BAD_ICRC;
}

/*
 * A RoCE requester chooses its timeout with no thought of the subnet, and would have used up its
 * retries before another gateway had taken over. It gets the subnet's, if that is longer.
 */
static void ibgw_cm_extend_for_failover(struct ibgw_cm_transit *message)
{
	if (message->peer && message->peer->share)
		ibgw_cm_allow_for(&message->mad, READ_ONCE(message->gw->port.node.subnet_timeout));
}

static enum ibgw_drop ibgw_cm_send_to_roce(struct ibgw_cm_transit *message)
{
	const struct ibgw_peer *peer = message->peer;
	struct ethhdr eth __aligned(2);
	struct ibgw_roce_path path;
	struct sk_buff *skb;

	eth.h_proto = ibgw_ip_ethertype(&peer->address);
	ibgw_peer_mac(peer, eth.h_dest);
	ether_addr_copy(eth.h_source, ibgw_host_mac_or_unknown(message->host));
	ibgw_slow_path_address_roce(message->gw, &path, &message->host_address, &peer->address,
				    message->priority, IBGW_QPN_GSI);
	ibgw_cm_extend_for_failover(message);
	skb = ibgw_cm_wrap_for_roce(&message->mad, &path, message->priority);
	if (!skb)
		return IBGW_DROP_NO_MEMORY;
	ibgw_unanswered_to_peer(message->part, &peer->address, &message->host_address,
				&message->mad, jiffies);
	/* A request must not be overtaken, and a rejection is made while transmitting. */
	if (message->from_roce)
		ibgw_deliver_deferred(message->part, skb, &eth);
	else
		ibgw_deliver_packet(message->part, skb, &eth, message->priority);
	return IBGW_PASS;
}

/* Without a GRH, or the host would put one on every packet of the connection. */
static enum ibgw_drop ibgw_cm_send_to_ib(struct ibgw_cm_transit *message)
{
	struct ibgw_vca *vca = &message->gw->port;
	struct ibgw_ib_path path;
	struct ibgw_packet pkt;
	struct sk_buff *skb;

	ibgw_partition_path(message->part, message->host_lid, message->sl, &path);
	if (message->peer)
		vca = ibgw_peer_source(message->peer, &path);
	if (!vca)
		return IBGW_DROP_PEER_INACTIVE;
	if (message->from_roce) {
		ibgw_node_gid(&vca->node, &path.sgid);
		put_unaligned_be64(message->peer->vca.node.guid, &path.sgid.s6_addr32[2]);
		path.dgid = message->host->gid;
		ibgw_cm_to_ib(&message->mad, &path);
		ibgw_cm_extend_for_failover(message);
	}
	skb = ibgw_cm_wrap(&message->mad, &pkt);
	if (!skb)
		return IBGW_DROP_NO_MEMORY;
	ibgw_skb_seal(skb, &pkt, &path);
	skb->priority = message->priority;
	if (message->from_roce)
		ibgw_vca_forward(vca, skb);
	else
		ibgw_vca_send(vca, skb);
	return IBGW_PASS;
}

static enum ibgw_cm_reason ibgw_cm_reject_reason(enum ibgw_drop drop)
{
	switch (drop) {
	case IBGW_DROP_CM_MTU:
		return IBGW_CM_REJ_BAD_MTU;
	case IBGW_DROP_CM_TABLE_FULL:
		return IBGW_CM_REJ_NO_RESOURCES;
	default:
		return IBGW_CM_REJ_UNSUPPORTED;
	}
}

static enum ibgw_drop ibgw_cm_refuse(struct ibgw_cm_transit *message, enum ibgw_drop drop,
				     u8 largest_mtu)
{
	if (ibgw_cm_attribute(&message->mad) != IBGW_CM_REQ)
		return drop;
	ibgw_cm_reject(&message->mad, ibgw_cm_reject_reason(drop), largest_mtu);
	if (message->from_roce)
		ibgw_cm_send_to_roce(message);
	else
		ibgw_cm_send_to_ib(message);
	return drop;
}

/* Both ends are waiting by now, so both are told. */
static enum ibgw_drop ibgw_cm_refuse_reply(struct ibgw_cm_transit *message, enum ibgw_drop drop)
{
	const struct ibgw_cm_mad reply = message->mad;

	ibgw_cm_reject_instead(&message->mad, ibgw_cm_reject_reason(drop));
	ibgw_cm_send_to_ib(message);
	message->mad = reply;
	ibgw_cm_reject(&message->mad, ibgw_cm_reject_reason(drop), 0);
	ibgw_cm_send_to_roce(message);
	return drop;
}

/* IP would cross inside it, behind the firewall's back. Linux listens even in datagram mode. */
static enum ibgw_drop ibgw_cm_check_service(struct ibgw_cm_transit *message)
{
	return ibgw_cm_is_for_ipoib(&message->mad) ?
		       ibgw_cm_refuse(message, IBGW_DROP_FORBIDDEN, 0) :
		       IBGW_PASS;
}

/* Each end keeps the MTU that the request names, and packets cannot be cut up on the way. */
static enum ibgw_drop ibgw_cm_check_mtu(struct ibgw_cm_transit *message)
{
	u8 largest = ibgw_peer_mtu(message->peer);

	if (message->host)
		largest = min(largest, message->host->mtu);
	if (ibgw_cm_attribute(&message->mad) == IBGW_CM_REQ &&
	    ibgw_cm_req_mtu(&message->mad) > largest)
		return ibgw_cm_refuse(message, IBGW_DROP_CM_MTU, largest);
	return IBGW_PASS;
}

static enum ibgw_drop ibgw_cm_unwrap(struct ibgw_cm_transit *message, const struct ibgw_packet *pkt)
{
	enum ibgw_drop drop = ibgw_cm_check(pkt);

	if (!drop)
		memcpy(&message->mad, ibgw_packet_payload(pkt), sizeof(message->mad));
	return drop;
}

static enum ibgw_drop ibgw_cm_track(struct ibgw_cm_transit *message)
{
	const struct ibgw_cm_mad *mad = &message->mad;
	const struct ibgw_host *host = message->host;
	struct ibgw_gateway *gw = message->gw;
	u16 kind = ibgw_cm_attribute(mad);
	enum ibgw_drop drop = IBGW_PASS;

	if (message->from_roce)
		ibgw_address_used(message->part, host, &message->host_address);
	if (message->from_roce && (kind == IBGW_CM_REQ || kind == IBGW_CM_REP))
		drop = ibgw_connection_open(gw, message->peer, mad, host, &message->host_address);
	else if (host)
		ibgw_connection_follow(gw, message->peer, mad, host, message->from_roce);
	if (drop == IBGW_DROP_CM_TABLE_FULL)
		return kind == IBGW_CM_REP ? ibgw_cm_refuse_reply(message, drop) :
					     ibgw_cm_refuse(message, drop, 0);
	if (!drop)
		ibgw_qp_pair_snoop(gw, message->peer, message->host_lid, mad, message->from_roce);
	return drop;
}

static enum ibgw_drop ibgw_cm_forward(struct ibgw_cm_transit *message, struct sk_buff *skb)
{
	enum ibgw_drop drop = ibgw_cm_check_service(message)	 ?:
				      ibgw_cm_check_mtu(message) ?:
								   ibgw_cm_track(message);

	if (!drop)
		drop = message->from_roce ? ibgw_cm_send_to_ib(message) :
					    ibgw_cm_send_to_roce(message);
	if (drop)
		return drop;
	ibgw_count(message->gw->stats, message->from_roce ? IBGW_CM_TO_IB : IBGW_CM_TO_ROCE);
	consume_skb(skb);
	return IBGW_PASS;
}

static enum ibgw_drop ibgw_cm_read_from_ib(struct ibgw_cm_transit *message, struct sk_buff *skb)
{
	struct ibgw_packet pkt;
	enum ibgw_drop drop = ibgw_skb_verify(skb, &pkt) ?: ibgw_cm_unwrap(message, &pkt);

	if (drop)
		return drop;
	message->host_lid = be16_to_cpu(ibgw_packet_lrh(&pkt)->slid);
	message->sl = ibgw_lrh_sl(ibgw_packet_lrh(&pkt));
	message->priority = skb->priority;
	message->host = ibgw_host_by_lid(message->part, message->host_lid);
	return ibgw_lid_is_unicast(message->host_lid) ? IBGW_PASS : IBGW_DROP_WRONG_LID;
}

/**
 * ibgw_cm_forward_to_roce() - Rewrite a host's CM message for a peer, or reject it
 * @gw: the gateway
 * @peer: the receiver
 * @skb: the packet, from its LRH on
 *
 * Context: Under RCU, with bottom halves off.
 * Return: A verdict; see verdict.h.
 */
enum ibgw_drop ibgw_cm_forward_to_roce(struct ibgw_gateway *gw, struct ibgw_peer *peer,
				       struct sk_buff *skb)
{
	struct ibgw_cm_transit message = { .gw = gw, .part = peer->part, .peer = peer };
	enum ibgw_family family = ibgw_ip_family(&peer->address);
	enum ibgw_drop drop = ibgw_cm_read_from_ib(&message, skb);
	struct in6_addr destination;

	lockdep_assert_in_softirq();
	if (drop)
		return drop;
	if (ibgw_cm_probe_take_from_ib(message.part, &message.mad, message.priority))
		return ibgw_verdict_consume(IBGW_PASS, skb);
	if (ibgw_cm_addresses(&message.mad, &message.host_address, &destination)) {
		if (!ipv6_addr_equal(&destination, &peer->address) ||
		    ibgw_ip_family(&message.host_address) != family)
			return ibgw_cm_refuse(&message, IBGW_DROP_CM_ADDRESS, 0);
	} else if (message.host && !ipv6_addr_any(&message.host->latest[family])) {
		message.host_address = message.host->latest[family];
	} else {
		ibgw_arp_scan_find_sender(peer->part, &peer->address);
		return ibgw_cm_refuse(&message, IBGW_DROP_UNKNOWN_HOST, 0);
	}
	return ibgw_cm_forward(&message, skb);
}

/**
 * ibgw_cm_reject_misdirected() - Reject a connection request that came to the gateway port
 * @part: the partition
 * @skb: the packet, from its LRH on
 *
 * The host took the gateway port for an address that was no peer when it asked. Its QP is bound to
 * the wrong LID, so this attempt is lost, but the next need not be.
 *
 * Context: Under RCU, with bottom halves off.
 * Return: A verdict; see verdict.h. Only the answer to a probe passes.
 */
enum ibgw_drop ibgw_cm_reject_misdirected(struct ibgw_partition *part, struct sk_buff *skb)
{
	struct ibgw_cm_transit message = { .gw = part->gw, .part = part };
	enum ibgw_drop drop = ibgw_cm_read_from_ib(&message, skb);
	struct in6_addr destination;
	struct ibgw_peer *peer;

	lockdep_assert_in_softirq();
	if (drop)
		return drop;
	if (ibgw_cm_probe_take_from_ib(message.part, &message.mad, message.priority))
		return ibgw_verdict_consume(IBGW_PASS, skb);
	if (ibgw_cm_addresses(&message.mad, &message.host_address, &destination)) {
		ibgw_incident_no_peer(part, IBGW_INCIDENT_TYPE_UNKNOWN_DESTINATION, &destination,
				      &message.host_address);
		peer = ibgw_peer_find(part, &destination);
		if (!peer)
			ibgw_candidate_add(part, &destination);
		else if (ibgw_vca_active(&peer->vca) && ibgw_partition_may_solicit(part))
			ibgw_neighbour_announce(peer, false);
	}
	return ibgw_cm_refuse(&message, IBGW_DROP_UNKNOWN_PEER, 0);
}

/**
 * ibgw_cm_forward_to_ib() - Rewrite a peer's CM message for a host, or reject it
 * @gw: the gateway
 * @peer: the sender
 * @host: the receiver
 * @skb: the packet, from its IP header on
 *
 * Context: Under RCU, with bottom halves off.
 * Return: A verdict; see verdict.h.
 */
enum ibgw_drop ibgw_cm_forward_to_ib(struct ibgw_gateway *gw, struct ibgw_peer *peer,
				     const struct ibgw_host *host, struct sk_buff *skb)
{
	struct ibgw_cm_transit message = {
		.gw = gw,
		.part = peer->part,
		.peer = peer,
		.host = host,
		.host_lid = host->lid,
		.sl = ibgw_profile_sl(ibgw_qos_profile(&gw->qos), skb->priority, host->sl),
		.priority = skb->priority,
		.from_roce = true,
	};
	struct in6_addr source, destination;
	struct ibgw_packet pkt;
	enum ibgw_drop drop;

	lockdep_assert_in_softirq();
	drop = ibgw_cm_verify_roce(skb, &pkt) ?: ibgw_cm_unwrap(&message, &pkt);
	if (drop)
		return drop;
	ibgw_ip_addresses(pkt.head, &source, &message.host_address);
	ibgw_unanswered_from_peer(peer->part, &peer->address, &message.mad, jiffies);

	/* Each end connects to the addresses inside the request, so NAT cannot work. */
	if (ibgw_cm_addresses(&message.mad, &source, &destination) &&
	    (!ipv6_addr_equal(&source, &peer->address) ||
	     !ipv6_addr_equal(&destination, &message.host_address)))
		return ibgw_cm_refuse(&message, IBGW_DROP_CM_ADDRESS, 0);
	return ibgw_cm_forward(&message, skb);
}
