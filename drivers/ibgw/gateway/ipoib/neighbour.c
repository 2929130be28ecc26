// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the gateway does about a question for a link address, or an answer. A router answers for its
 * peers itself, and a bridge lets them answer. Either way a peer's address is its virtual CA's.
 */
#include "neighbour.h"

#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "arp.h"
#include "gateway/io/deliver.h"
#include "gateway/lib/ip.h"
#include "gateway/state/address.h"
#include "gateway/state/bridge.h"
#include "gateway/state/candidate.h"
#include "gateway/state/gateway.h"
#include "gateway/state/host.h"
#include "gateway/state/partition.h"
#include "gateway/state/peer.h"
#include "gateway/state/ip_route.h"
#include "gateway/state/station.h"
#include "ipoib.h"
#include "ndisc.h"
#include "resolve.h"

/* As in Linux's ARP: an answer that follows another within this time is not believed. */
#define LOCK_TIME HZ

/*
 * Says that the sender is at a QP of @peer's virtual CA, or without one of the gateway port: to
 * @host, or without one to everybody.
 */
static enum ibgw_drop say_on_ib(struct ibgw_partition *part, const struct ibgw_discovery *message,
				struct ibgw_peer *peer, u32 qpn, const struct ibgw_host *host)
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

/* Without @destination, to everybody whom it may concern. */
static enum ibgw_drop say_on_ethernet(struct ibgw_partition *part,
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

static struct ibgw_discovery answer_to(const struct ibgw_discovery *request)
{
	return (struct ibgw_discovery) { .sender = request->target, .target = request->sender };
}

static u32 sender_qpn(const struct ibgw_arrival *arrival)
{
	return be32_to_cpu(arrival->sender->qpn) & IBGW_24_BITS;
}

static enum ibgw_drop learn_host(struct ibgw_partition *part, const struct ibgw_arrival *arrival,
				 const struct ibgw_host **host)
{
	const struct ibgw_lrh *lrh = ibgw_packet_lrh(arrival->pkt);
	enum ibgw_drop drop;
	struct in6_addr gid;

	*host = ibgw_host_by_lid(part, be16_to_cpu(lrh->slid));
	if (!arrival->sender)
		return IBGW_PASS;
	/* The gateway would otherwise send IP packets to a host's management QPs. */
	if (sender_qpn(arrival) <= IBGW_QPN_GSI)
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
	if (READ_ONCE((*host)->ipoib_qpn) != sender_qpn(arrival))
		ibgw_host_set_qpn(part->gw, (*host)->mac, sender_qpn(arrival));
	return IBGW_PASS;
}

static struct ibgw_discovery announcement_of(const struct in6_addr *address, bool router)
{
	bool arp = ipv6_addr_v4mapped(address);

	return (struct ibgw_discovery) { *address, arp ? *address : in6addr_any, arp, router };
}

/* A machine with two ports in the subnet answers from both, and the first answer stands. */
static bool is_second_answer(const struct ibgw_discovery *message, const struct ibgw_host *host,
			     const struct ibgw_address *known)
{
	return !message->request && !ipv6_addr_equal(&message->sender, &message->target) &&
	       !ibgw_ip_is_multicast(&message->target) && known &&
	       !ibgw_address_is_at(known, host) && READ_ONCE(known->ipoib_qpn) &&
	       !READ_ONCE(known->silent) &&
	       time_before(jiffies, READ_ONCE(known->heard) + LOCK_TIME);
}

/*
 * Ethernet's neighbour caches hear of each new owner, as they may remember one that the gateway has
 * forgotten. A bridge passes a request on, so it need not add to one from a new address; nor could
 * it tell whether that is a router's, which IPv6 hosts would then stop using.
 */
static enum ibgw_drop learn_address(struct ibgw_partition *part,
				    const struct ibgw_discovery *message,
				    const struct ibgw_host *host, u32 qpn,
				    const struct ibgw_address *known)
{
	bool router = message->request ? known && READ_ONCE(known->router) : message->router;
	const struct ibgw_discovery news = announcement_of(&message->sender, router);
	enum ibgw_drop drop = ibgw_address_heard(part, host, &message->sender, qpn, router);

	if (drop)
		return drop;
	if (known ? !ibgw_address_is_at(known, host) :
		    !message->request || !ibgw_partition_is_bridged(part))
		say_on_ethernet(part, &news, host->mac, NULL);
	ibgw_peer_mark_stale(part, &message->sender);
	return IBGW_PASS;
}

/* A saved configuration may add any address, and must not take one from its owner. */
static bool may_speak_for(const struct ibgw_peer *peer)
{
	if (READ_ONCE(peer->prefix))
		return true;
	ibgw_address_mark_stale(peer->part, &peer->address);
	return !ibgw_address_is_hosts(peer->part, &peer->address) &&
	       !ibgw_ip_route_check_peer(peer->part, &peer->address, NULL);
}

static enum ibgw_drop answer_for_peer(struct ibgw_partition *part,
				      const struct ibgw_discovery *request,
				      const struct ibgw_host *host, struct ibgw_peer *peer)
{
	const struct ibgw_discovery answer = answer_to(request);

	if (ibgw_peer_is_away(peer))
		return IBGW_PASS;
	/* The host asks the SA for this GID at once. It will hear when the SA knows it. */
	if (!ibgw_vca_active(&peer->vca))
		return IBGW_DROP_PEER_INACTIVE;
	ibgw_count(part->gw->stats, IBGW_ARP_PROXIED);
	return say_on_ib(part, &answer, peer, IBGW_IPOIB_QPN, host);
}

static u64 sender_guid(const struct ibgw_arrival *arrival)
{
	return arrival->sender ? get_unaligned_be64(arrival->sender->gid + sizeof(u64)) : 0;
}

/* Another gateway announces a peer that both have. It is no host. */
static bool is_from_peer(struct ibgw_partition *part, const struct ibgw_discovery *message,
			 const struct ibgw_arrival *arrival)
{
	const struct ibgw_peer *peer = ibgw_peer_find(part, &message->sender);

	return peer && peer->vca.node.guid == sender_guid(arrival);
}

/* The host that another gateway looks for may soon answer one of this gateway's peers. */
static void follow_sibling(struct ibgw_partition *part, const struct ibgw_discovery *message,
			   const struct ibgw_arrival *arrival)
{
	if (message->request && READ_ONCE(part->shared_peers) &&
	    ibgw_gateway_is_port_guid(sender_guid(arrival)) && !ibgw_ip_is_any(&message->sender) &&
	    !ipv6_addr_equal(&message->sender, &ibgw_bridge_own_ipv6))
		ibgw_neighbour_solicit(part, &message->target);
}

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
	bool to_one;

	if (is_from_peer(part, message, arrival))
		return IBGW_PASS;
	if (!ibgw_ipoib_may_reach(peer, arrival->pkt))
		return IBGW_DROP_BAD_PKEY;
	drop = learn_host(part, arrival, &host);
	if (!drop && arrival->sender && ibgw_ip_is_remote(&message->sender)) {
		known = ibgw_address_find(part, &message->sender);
		if (is_second_answer(message, host, known))
			return IBGW_PASS;
		drop = learn_address(part, message, host, sender_qpn(arrival), known);
	}
	if (drop)
		return drop;
	follow_sibling(part, message, arrival);
	if (peer && message->request && !announcement && !ibgw_partition_is_bridged(part) &&
	    may_speak_for(peer))
		return answer_for_peer(part, message, host, peer);
	/* An answer shows that the target has asked for this host, and may soon want RDMA. */
	if (!peer && !announcement && !ibgw_ip_is_any(&message->sender))
		ibgw_candidate_add(part, &message->target);
	/* A host that is only known by its LID has no MAC address to tell. */
	if (!host && !ibgw_ip_is_any(&message->sender))
		return IBGW_DROP_UNKNOWN_HOST;

	to_one = !message->request &&
		 ibgw_ipoib_ethernet_destination(part, peer ?: arrival->peer,
						 ibgw_bth_qpn(arrival->pkt->bth), station);
	return say_on_ethernet(part, message, ibgw_host_mac_or_unknown(host),
			       to_one ? station : NULL);
}

/* With a routable subnet prefix, a port's GID is an IPv6 address that no IPoIB interface has. */
static bool is_gid(const struct ibgw_partition *part, const struct in6_addr *address)
{
	return get_unaligned((__be64 *)address) == READ_ONCE(part->gw->port.node.gid_prefix) &&
	       !ibgw_ip_is_link_local(address) && !ipv6_addr_v4mapped(address);
}

static enum ibgw_drop answer_for_gid(struct ibgw_partition *part,
				     const struct ibgw_discovery *request, const u8 *asker)
{
	const struct ibgw_discovery answer = answer_to(request);
	enum ibgw_drop drop = ibgw_resolve_gid(part, &request->target, NULL);
	const struct ibgw_host *host = ibgw_host_by_gid(part, &request->target);

	if (!host)
		return drop ?: IBGW_DROP_UNKNOWN_HOST;
	return say_on_ethernet(part, &answer, host->mac, asker);
}

static bool for_gateway(const struct ibgw_partition *part, const struct ethhdr *eth)
{
	u8 own[ETH_ALEN] __aligned(2);

	ibgw_bridge_own_mac(part->gw, own);
	return ether_addr_equal(eth->h_dest, own);
}

/* Requests go to everybody even if the sender knows whom to ask, as that host may have moved. */
enum ibgw_drop ibgw_neighbour_from_ethernet(struct ibgw_partition *part,
					    const struct ibgw_discovery *message,
					    const struct ethhdr *eth, const struct ibgw_host *host)
{
	struct ibgw_peer *peer = ibgw_peer_find(part, &message->sender);
	enum ibgw_drop drop = IBGW_PASS;
	u32 qpn = IBGW_IPOIB_QPN;

	if (peer && ibgw_ip_route_peer_is_local(peer))
		peer = NULL;
	ibgw_address_mark_stale(part, &message->sender);
	if (message->request && is_gid(part, &message->target))
		return answer_for_gid(part, message, eth->h_source);
	if (message->request)
		host = NULL;
	if (ibgw_partition_is_bridged(part)) {
		bool probed = for_gateway(part, eth);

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
	return say_on_ib(part, message, peer, qpn, host);
}

/* Asks @host, or without one the subnet, in the gateway's own name. */
void ibgw_neighbour_request(struct ibgw_partition *part, const struct in6_addr *target,
			    const struct ibgw_host *host)
{
	struct ibgw_discovery request = { ibgw_bridge_own_ipv6, *target, .request = true };

	/* From no address, since the gateway may have none there. The answer still comes. */
	if (ipv6_addr_v4mapped(target))
		ipv6_addr_set_v4mapped(0, &request.sender);
	if (is_gid(part, target))
		ibgw_resolve_gid(part, target, NULL);
	else
		say_on_ib(part, &request, NULL, IBGW_IPOIB_QPN, host);
}

/* For a packet whose sender remembers a host that the gateway does not. */
void ibgw_neighbour_solicit(struct ibgw_partition *part, const struct in6_addr *target)
{
	if (ibgw_ip_is_remote(target) && ibgw_partition_may_solicit(part))
		ibgw_neighbour_request(part, target, NULL);
}

/* Asks beyond the bridge, in the gateway's own name. */
void ibgw_neighbour_probe(struct ibgw_partition *part, const struct in6_addr *target)
{
	struct ibgw_discovery request = { ibgw_bridge_own_ipv6, *target, .request = true };
	u8 own[ETH_ALEN] __aligned(2);

	if (ipv6_addr_v4mapped(target))
		ipv6_addr_set_v4mapped(0, &request.sender);
	ibgw_bridge_own_mac(part->gw, own);
	say_on_ethernet(part, &request, own, NULL);
}

/*
 * Corrects the hosts that have the peer in their caches, and answers those that are waiting. When
 * it is @gone they are sent to the gateway port, since IP to a GID that has vanished would be lost.
 */
void ibgw_neighbour_announce(struct ibgw_peer *peer, bool gone)
{
	const struct ibgw_discovery message = announcement_of(&peer->address, false);
	struct ibgw_partition *part = peer->part;
	u8 mac[ETH_ALEN] __aligned(2);
	u32 qpn = IBGW_IPOIB_QPN;

	/* One that is gone has no prefix, so a host that has taken its address keeps it. */
	if (!may_speak_for(peer) && !(gone && ibgw_ip_route_peer_is_local(peer)))
		return;
	if (!gone)
		ibgw_address_mark_stale(part, &peer->address);
	ibgw_peer_mac(peer, mac);
	if (gone && ibgw_partition_is_bridged(part) && !is_broadcast_ether_addr(mac))
		ibgw_station_learn(part, mac, &qpn);
	say_on_ib(part, &message, gone ? NULL : peer, qpn, NULL);
}

/* Once a second. Silence means nothing while the gateway is cut off from the subnet. */
void ibgw_neighbours_age(struct ibgw_gateway *gw)
{
	LIST_HEAD(due);		/* the address table's lock guards it */
	struct ibgw_address_probe probe;
	bool more;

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
