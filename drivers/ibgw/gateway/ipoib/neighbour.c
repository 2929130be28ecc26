// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the gateway does with a request for a link address, or a reply. A router replies for its
 * peers itself, and a bridge lets them reply. Either way a peer's address is its virtual CA's.
 */
#include "neighbour.h"

#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "arp.h"
#include "gateway/io/deliver.h"
#include "gateway/io/incident.h"
#include "gateway/lib/ip.h"
#include "gateway/state/address.h"
#include "gateway/state/bridge.h"
#include "gateway/state/candidate.h"
#include "gateway/state/gateway.h"
#include "gateway/state/host.h"
#include "gateway/state/ip_route.h"
#include "gateway/state/partition.h"
#include "gateway/state/peer.h"
#include "gateway/state/station.h"
#include "ipoib.h"
#include "link/lib/stats.h"
#include "mgmt/node.h"
#include "ndisc.h"
#include "resolve.h"
#include "switch/fabric.h"
#include "wire/headers.h"
#include "wire/packet.h"

/* As in Linux's ARP: an answer that follows another within this time is not believed. */
#define LOCK_TIME HZ

/*
 * Sends @message to @host, or without one to the broadcast group. The sender's link address is @qpn
 * of @peer's virtual CA, or without a peer of the gateway port.
 */
static enum ibgw_drop ibgw_neighbour_send_ib(struct ibgw_partition *part,
					     const struct ibgw_discovery *message,
					     struct ibgw_peer *peer, u32 qpn,
					     const struct ibgw_host *host)
{
	struct ibgw_ipoib_address sender = { cpu_to_be32(qpn) }, target = {};
	bool arp = ipv6_addr_v4mapped(&message->sender);
	struct ibgw_destination to;
	struct in6_addr gid;
	struct sk_buff *skb;
	enum ibgw_drop drop = ibgw_ipoib_destination(part, host, &message->target, &to) ?:
			      ibgw_ipoib_apply_peer_pkey(peer, &to);

	if (drop)
		return drop;
	ibgw_node_gid(peer ? &peer->vca.node : &part->gw->port.node, &gid);
	memcpy(sender.gid, &gid, sizeof(gid));
	if (host) {
		target.qpn = cpu_to_be32(to.qpn);
		memcpy(target.gid, &host->gid, sizeof(host->gid));
	}
	skb = arp ? ibgw_arp_write(message, &sender, &target, sizeof(sender)) :
		    ibgw_ndisc_write(message, &sender, sizeof(sender));
	if (!skb)
		return IBGW_DROP_NO_MEMORY;
	drop = ibgw_ipoib_send(part, skb, arp ? htons(ETH_P_ARP) : htons(ETH_P_IPV6), &to);
	consume_skb(skb);
	return drop;
}

/* Without @destination, it is broadcast or multicast. */
static enum ibgw_drop ibgw_neighbour_send_ethernet(struct ibgw_partition *part,
						   const struct ibgw_discovery *message,
						   const u8 *source, const u8 *destination)
{
	bool arp = ipv6_addr_v4mapped(&message->sender);
	struct ethhdr eth __aligned(2) = { .h_proto = arp ? htons(ETH_P_ARP) : htons(ETH_P_IPV6) };
	struct sk_buff *skb;

	ether_addr_copy(eth.h_source, source);
	if (destination)
		ether_addr_copy(eth.h_dest, destination);
	skb = arp ? ibgw_arp_write(message, source, eth.h_dest, ETH_ALEN) :
		    ibgw_ndisc_write(message, source, ETH_ALEN);
	if (!skb)
		return IBGW_DROP_NO_MEMORY;
	if (!arp && ipv6_addr_is_multicast(&ipv6_hdr(skb)->daddr))
		ipv6_eth_mc_map(&ipv6_hdr(skb)->daddr, eth.h_dest);
	else if (!destination)
		eth_broadcast_addr(eth.h_dest);
	ibgw_deliver_deferred(part, skb, &eth);
	return IBGW_PASS;
}

static struct ibgw_discovery ibgw_neighbour_make_reply(const struct ibgw_discovery *request)
{
	return (struct ibgw_discovery) { .sender = request->target, .target = request->sender };
}

static u32 ibgw_neighbour_sender_qpn(const struct ibgw_arrival *arrival)
{
	return be32_to_cpu(arrival->sender->qpn) & IBGW_24_BITS;
}

static enum ibgw_drop ibgw_neighbour_learn_host(struct ibgw_partition *part,
						const struct ibgw_arrival *arrival,
						const struct ibgw_host **host)
{
	const struct ibgw_lrh *lrh = ibgw_packet_lrh(arrival->pkt);
	enum ibgw_drop drop;
	struct in6_addr gid;

	*host = ibgw_host_by_lid(part, be16_to_cpu(lrh->slid));
	if (!arrival->sender)
		return IBGW_PASS;
	/* The gateway would otherwise send IP packets to a host's management QPs. */
	if (ibgw_neighbour_sender_qpn(arrival) <= IBGW_QPN_GSI)
		return IBGW_DROP_FORBIDDEN;
	memcpy(&gid, arrival->sender->gid, sizeof(gid));
	if (!*host || !(*host)->confirmed || !ipv6_addr_equal(&(*host)->gid, &gid)) {
		drop = ibgw_resolve_gid(part, &gid, lrh);
		if (drop)
			return drop;
		*host = ibgw_host_by_gid(part, &gid);
	}
	if (!*host)
		return IBGW_DROP_UNKNOWN_HOST;
	if (READ_ONCE((*host)->ipoib_qpn) != ibgw_neighbour_sender_qpn(arrival))
		ibgw_host_set_qpn(part->gw, (*host)->mac, ibgw_neighbour_sender_qpn(arrival));
	return IBGW_PASS;
}

static struct ibgw_discovery ibgw_neighbour_make_announcement(const struct in6_addr *address,
							      bool router)
{
	bool arp = ipv6_addr_v4mapped(address);

	return (struct ibgw_discovery) { *address, arp ? *address : in6addr_any, arp, router };
}

/* A machine with two ports in the subnet answers from both, and the first answer stands. */
static bool ibgw_neighbour_is_second_reply(const struct ibgw_discovery *message,
					   const struct ibgw_host *host,
					   const struct ibgw_address *known)
{
	return !message->request && !ipv6_addr_equal(&message->sender, &message->target) &&
	       !ibgw_ip_is_multicast(&message->target) && known &&
	       !ibgw_address_is_at(known, host) && READ_ONCE(known->ipoib_qpn) &&
	       !READ_ONCE(known->silent) &&
	       time_before(jiffies, READ_ONCE(known->heard) + LOCK_TIME);
}

/*
 * Two hosts have the address, or it has moved, or one machine has answered on two ports. Only
 * asking them can tell. Another gateway's claims are for Ethernet hosts, which move at a failover.
 */
static void ibgw_neighbour_note_contest(struct ibgw_partition *part,
					const struct ibgw_address *known,
					const struct ibgw_host *claimant, u32 qpn)
{
	struct ibgw_incident_report report = { IBGW_INCIDENT_TYPE_CONTESTED };
	const struct ibgw_host *owner;

	if (!known || ibgw_address_is_at(known, claimant) || ibgw_ip_is_link_local(&known->ip) ||
	    qpn == IBGW_IPOIB_QPN || ibgw_gateway_is_port_guid(ibgw_host_guid(claimant)))
		return;
	owner = ibgw_host_by_mac(part->gw, known->owner);
	if (!owner || !ibgw_address_is_hosts(part, &known->ip))
		return;
	report.address = known->ip;
	report.guids[0] = ibgw_host_guid(owner);
	report.guids[1] = ibgw_host_guid(claimant);
	ibgw_incident_report(part, &report);
}

/*
 * Ethernet's neighbour caches hear of each new owner, as they may remember one that the gateway has
 * forgotten. A bridge passes a request on, so it need not add to one from a new address; nor could
 * it tell whether that is a router's, which IPv6 hosts would then stop using.
 */
static enum ibgw_drop ibgw_neighbour_learn_address(struct ibgw_partition *part,
						   const struct ibgw_discovery *message,
						   const struct ibgw_host *host, u32 qpn,
						   const struct ibgw_address *known)
{
	bool router = message->request ? known && READ_ONCE(known->router) : message->router;
	const struct ibgw_discovery announcement =
		ibgw_neighbour_make_announcement(&message->sender, router);
	enum ibgw_drop drop = ibgw_address_heard(part, host, &message->sender, qpn, router);

	if (drop)
		return drop;
	if (known ? !ibgw_address_is_at(known, host) :
		    !message->request || !ibgw_partition_is_bridged(part))
		ibgw_neighbour_send_ethernet(part, &announcement, host->mac, NULL);
	ibgw_peer_mark_stale(part, &message->sender);
	return IBGW_PASS;
}

/* A saved configuration may add any address, and must not take one from its owner. */
static bool ibgw_neighbour_may_proxy(const struct ibgw_peer *peer)
{
	if (READ_ONCE(peer->prefix))
		return true;
	ibgw_address_mark_stale(peer->part, &peer->address);
	return !ibgw_address_is_hosts(peer->part, &peer->address) &&
	       !ibgw_ip_route_check_peer(peer->part, &peer->address, NULL);
}

static enum ibgw_drop ibgw_neighbour_proxy_peer(struct ibgw_partition *part,
						const struct ibgw_discovery *request,
						const struct ibgw_host *host,
						struct ibgw_peer *peer)
{
	const struct ibgw_discovery answer = ibgw_neighbour_make_reply(request);

	if (ibgw_peer_is_away(peer))
		return IBGW_PASS;
	/* The host asks the SA for this GID at once. It will hear when the SA knows it. */
	if (!ibgw_vca_active(&peer->vca))
		return IBGW_DROP_PEER_INACTIVE;
	ibgw_count(part->gw->stats, IBGW_ARP_PROXIED);
	return ibgw_neighbour_send_ib(part, &answer, peer, IBGW_IPOIB_QPN, host);
}

static u64 ibgw_neighbour_sender_guid(const struct ibgw_arrival *arrival)
{
	return arrival->sender ? get_unaligned_be64(arrival->sender->gid + sizeof(u64)) : 0;
}

/* Another gateway announces a peer that both have. It is no host. */
static bool ibgw_neighbour_is_from_peer(struct ibgw_partition *part,
					const struct ibgw_discovery *message,
					const struct ibgw_arrival *arrival)
{
	const struct ibgw_peer *peer = ibgw_peer_find(part, &message->sender);

	return peer && peer->vca.node.guid == ibgw_neighbour_sender_guid(arrival);
}

/* The host that another gateway resolves may soon answer one of this gateway's peers. */
static void ibgw_neighbour_snoop_gateway(struct ibgw_partition *part,
					 const struct ibgw_discovery *message,
					 const struct ibgw_arrival *arrival)
{
	if (message->request && READ_ONCE(part->shared_peers) &&
	    ibgw_gateway_is_port_guid(ibgw_neighbour_sender_guid(arrival)) &&
	    !ibgw_ip_is_any(&message->sender) &&
	    !ipv6_addr_equal(&message->sender, &ibgw_bridge_own_ipv6))
		ibgw_neighbour_solicit(part, &message->target);
}

/**
 * ibgw_neighbour_from_ib() - Learn from a host's request or reply, and answer it or pass it on
 * @part: the partition
 * @message: the parsed message
 * @arrival: how it arrived
 *
 * Context: Under RCU, with bottom halves off.
 * Return: IBGW_PASS, or why to drop the packet that it came in. That stays the caller's either way.
 */
enum ibgw_drop ibgw_neighbour_from_ib(struct ibgw_partition *part,
				      const struct ibgw_discovery *message,
				      const struct ibgw_arrival *arrival)
{
	struct ibgw_peer *peer = ibgw_peer_find(part, &message->target);
	bool announcement = ipv6_addr_equal(&message->sender, &message->target);
	u8 station[ETH_ALEN] __aligned(2);
	const struct ibgw_address *known;
	const struct ibgw_host *host;
	enum ibgw_drop drop;
	bool unicast;

	lockdep_assert_in_softirq();
	if (ibgw_neighbour_is_from_peer(part, message, arrival))
		return IBGW_PASS;
	if (!ibgw_ipoib_may_reach(peer, arrival->pkt))
		return IBGW_DROP_BAD_PKEY;
	drop = ibgw_neighbour_learn_host(part, arrival, &host);
	if (!drop && arrival->sender && ibgw_ip_is_remote(&message->sender)) {
		known = ibgw_address_find(part, &message->sender);
		ibgw_neighbour_note_contest(part, known, host, ibgw_neighbour_sender_qpn(arrival));
		if (ibgw_neighbour_is_second_reply(message, host, known))
			return IBGW_PASS;
		drop = ibgw_neighbour_learn_address(part, message, host,
						    ibgw_neighbour_sender_qpn(arrival), known);
	}
	if (drop)
		return drop;
	ibgw_neighbour_snoop_gateway(part, message, arrival);
	if (peer && message->request && !announcement && !ibgw_partition_is_bridged(part) &&
	    ibgw_neighbour_may_proxy(peer))
		return ibgw_neighbour_proxy_peer(part, message, host, peer);
	if (message->request && !announcement)
		ibgw_incident_no_peer(part, IBGW_INCIDENT_TYPE_UNRESOLVED, &message->target,
				      &message->sender);
	/* An answer shows that the target has asked for this host, and may soon want RDMA. */
	if (!peer && !announcement && !ibgw_ip_is_any(&message->sender))
		ibgw_candidate_add(part, &message->target);
	/* A host that is only known by its LID has no MAC address to tell. */
	if (!host && !ibgw_ip_is_any(&message->sender))
		return IBGW_DROP_UNKNOWN_HOST;

	unicast = !message->request &&
		 ibgw_ipoib_ethernet_destination(part, peer ?: arrival->peer,
						 ibgw_bth_qpn(arrival->pkt->bth), station);
	return ibgw_neighbour_send_ethernet(part, message, ibgw_host_mac_or_unknown(host),
					    unicast ? station : NULL);
}

/* With a routable subnet prefix, a port's GID is an IPv6 address that no IPoIB interface has. */
static bool ibgw_neighbour_is_gid(const struct ibgw_partition *part, const struct in6_addr *address)
{
	return get_unaligned((__be64 *)address) == READ_ONCE(part->gw->port.node.gid_prefix) &&
	       !ibgw_ip_is_link_local(address) && !ipv6_addr_v4mapped(address);
}

static enum ibgw_drop ibgw_neighbour_proxy_gid(struct ibgw_partition *part,
					       const struct ibgw_discovery *request,
					       const u8 *requester)
{
	const struct ibgw_discovery answer = ibgw_neighbour_make_reply(request);
	enum ibgw_drop drop = ibgw_resolve_gid(part, &request->target, NULL);
	const struct ibgw_host *host = ibgw_host_by_gid(part, &request->target);

	if (!host)
		return drop ?: IBGW_DROP_UNKNOWN_HOST;
	return ibgw_neighbour_send_ethernet(part, &answer, host->mac, requester);
}

static bool ibgw_neighbour_is_for_gateway(const struct ibgw_partition *part,
					  const struct ethhdr *eth)
{
	u8 own[ETH_ALEN] __aligned(2);

	ibgw_bridge_own_mac(part->gw, own);
	return ether_addr_equal(eth->h_dest, own);
}

/**
 * ibgw_neighbour_from_ethernet() - Pass a request or reply from Ethernet on to the subnet
 * @part: the partition
 * @message: the parsed message
 * @eth: its Ethernet header
 * @host: the host that the frame is addressed to, or NULL
 *
 * Requests are broadcast even if the sender knows whom to ask, as that host may have moved.
 *
 * Context: Under RCU, with bottom halves off.
 * Return: IBGW_PASS, or why to drop the packet that it came in. That stays the caller's either way.
 */
enum ibgw_drop ibgw_neighbour_from_ethernet(struct ibgw_partition *part,
					    const struct ibgw_discovery *message,
					    const struct ethhdr *eth, const struct ibgw_host *host)
{
	struct ibgw_peer *peer = ibgw_peer_find(part, &message->sender);
	enum ibgw_drop drop = IBGW_PASS;
	u32 qpn = IBGW_IPOIB_QPN;

	lockdep_assert_in_softirq();
	if (peer && ibgw_ip_route_peer_is_local(peer))
		peer = NULL;
	ibgw_address_mark_stale(part, &message->sender);
	if (message->request && ibgw_neighbour_is_gid(part, &message->target))
		return ibgw_neighbour_proxy_gid(part, message, eth->h_source);
	if (message->request)
		host = NULL;
	if (ibgw_partition_is_bridged(part)) {
		bool probed = ibgw_neighbour_is_for_gateway(part, eth);

		if (peer)
			ibgw_peer_heard(peer, eth->h_source);
		/* The host will hear of a new peer when it is active, and not before. */
		if ((!peer && (host || probed) &&
		     ibgw_candidate_answered(part, &message->sender, eth->h_source)) || probed)
			return IBGW_PASS;
		if (!peer)
			drop = ibgw_station_learn(part, eth->h_source, &qpn);
	}
	if (drop)
		return drop;
	if (peer && !ibgw_vca_active(&peer->vca))
		return IBGW_DROP_PEER_INACTIVE;
	return ibgw_neighbour_send_ib(part, message, peer, qpn, host);
}

/**
 * ibgw_neighbour_request() - Ask the subnet for a link address, as the gateway itself
 * @part: the partition
 * @target: the address that is asked for
 * @host: the host to ask, or NULL to broadcast
 *
 * Context: Under RCU, with bottom halves off.
 */
void ibgw_neighbour_request(struct ibgw_partition *part, const struct in6_addr *target,
			    const struct ibgw_host *host)
{
	struct ibgw_discovery request = { ibgw_bridge_own_ipv6, *target, .request = true };

	lockdep_assert_in_softirq();
	/* From no address, since the gateway may have none there. The answer still comes. */
	if (ipv6_addr_v4mapped(target))
		ipv6_addr_set_v4mapped(0, &request.sender);
	if (ibgw_neighbour_is_gid(part, target))
		ibgw_resolve_gid(part, target, NULL);
	else
		ibgw_neighbour_send_ib(part, &request, NULL, IBGW_IPOIB_QPN, host);
}

/**
 * ibgw_neighbour_solicit() - Broadcast a request, within the partition's rate limit
 * @part: the partition
 * @target: the address that is asked for
 *
 * This is for a packet whose sender remembers a host that the gateway does not.
 *
 * Context: Under RCU, with bottom halves off.
 */
void ibgw_neighbour_solicit(struct ibgw_partition *part, const struct in6_addr *target)
{
	if (ibgw_ip_is_remote(target) && ibgw_partition_may_solicit(part))
		ibgw_neighbour_request(part, target, NULL);
}

/**
 * ibgw_neighbour_probe() - Ask beyond the bridge for a link address, as the gateway itself
 * @part: the partition
 * @target: the address that is asked for
 *
 * Context: Under RCU, with bottom halves off.
 */
void ibgw_neighbour_probe(struct ibgw_partition *part, const struct in6_addr *target)
{
	struct ibgw_discovery request = { ibgw_bridge_own_ipv6, *target, .request = true };
	u8 own[ETH_ALEN] __aligned(2);

	lockdep_assert_in_softirq();
	if (ipv6_addr_v4mapped(target))
		ipv6_addr_set_v4mapped(0, &request.sender);
	ibgw_bridge_own_mac(part->gw, own);
	ibgw_neighbour_send_ethernet(part, &request, own, NULL);
}

/**
 * ibgw_neighbour_announce() - Broadcast a peer's link address to the subnet
 * @peer: the peer
 * @gone: direct the hosts to the gateway port, since IP to a GID that has vanished would be lost
 *
 * This corrects the hosts that have the peer in their caches, and answers those that are waiting.
 *
 * Context: Under RCU, with bottom halves off.
 */
void ibgw_neighbour_announce(struct ibgw_peer *peer, bool gone)
{
	const struct ibgw_discovery message = ibgw_neighbour_make_announcement(&peer->address,
									       false);
	struct ibgw_partition *part = peer->part;
	u8 mac[ETH_ALEN] __aligned(2);
	u32 qpn = IBGW_IPOIB_QPN;

	lockdep_assert_in_softirq();
	/* One that is gone has no prefix, so a host that has taken its address keeps it. */
	if (!ibgw_neighbour_may_proxy(peer) && !(gone && ibgw_ip_route_peer_is_local(peer)))
		return;
	if (!gone)
		ibgw_address_mark_stale(part, &peer->address);
	ibgw_peer_mac(peer, mac);
	if (gone && ibgw_partition_is_bridged(part) && !is_broadcast_ether_addr(mac))
		ibgw_station_learn(part, mac, &qpn);
	ibgw_neighbour_send_ib(part, &message, gone ? NULL : peer, qpn, NULL);
}

/**
 * ibgw_neighbours_age() - Probe the hosts' addresses that are stale or have long been silent
 * @gw: the gateway
 *
 * It does nothing while the gateway is cut off from the subnet, when silence means nothing.
 *
 * Context: Under the fabric's lock, once a second.
 */
void ibgw_neighbours_age(struct ibgw_gateway *gw)
{
	LIST_HEAD(due);		/* the address table's lock guards it */
	struct ibgw_address_probe probe;
	bool more;

	lockdep_assert_held(&gw->fabric.lock);
	if (!netif_running(gw->dev) || !netif_carrier_ok(gw->dev))
		return;
	ibgw_addresses_collect(gw, &due);
	do {
		ibgw_packets_begin();
		more = ibgw_address_next_probe(gw, &due, &probe);
		if (probe.part)
			ibgw_neighbour_request(probe.part, &probe.ip, probe.owner);
		ibgw_packets_end();
	} while (more);
}
