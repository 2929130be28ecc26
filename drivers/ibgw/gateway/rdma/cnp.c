// SPDX-License-Identifier: GPL-2.0-or-later
#include "cnp.h"

#include "gateway/io/deliver.h"
#include "gateway/lib/ip.h"
#include "gateway/lib/verdict.h"
#include "gateway/state/flow_stats.h"
#include "gateway/state/gateway.h"
#include "gateway/state/partition.h"
#include "gateway/state/peer.h"
#include "gateway/state/qp_pair.h"
#include "link/lib/skb.h"
#include "link/lib/stats.h"
#include "link/lib/tx_queue.h"
#include "qos/profile.h"
#include "qos/qos.h"
#include "slow_path.h"
#include "switch/fabric.h"
#include "switch/forward.h"
#include "wire/crc.h"
#include "wire/headers.h"
#include "wire/packet.h"

/* For so long after its last CNP, a peer is trusted to answer CE itself. */
#define TRUST_TIME (10 * HZ)

static bool ibgw_cnp_is_due(struct ibgw_gateway *gw, struct ibgw_qp_pair *pair, bool to_ib)
{
	s64 now = ktime_get_ns(), next = atomic64_read(&pair->next_cnp[to_ib]);
	u64 interval = (u64)ibgw_qos_profile(&gw->qos)->dcqcn.interval_us * NSEC_PER_USEC;

	WRITE_ONCE(pair->used, jiffies);
	return now >= next &&
	       atomic64_try_cmpxchg(&pair->next_cnp[to_ib], &next, now + interval);
}

/**
 * ibgw_cnp_send_to_peer() - Send a RoCEv2 CNP, at most once in each DCQCN interval for a QP
 * @gw: the gateway
 * @peer: the peer
 * @qpn: the peer's QP that is to slow down
 * @source: the source address that a packet of the connection would get
 * @eth: the MAC addresses that it would get; this sets the protocol
 * @only_if_paced: send nothing if the QP pair table has no room, since nothing can then pace the
 *   CNPs; false for a CNP that an HCA has paced already
 *
 * Context: Under RCU, with bottom halves off.
 */
void ibgw_cnp_send_to_peer(struct ibgw_gateway *gw, struct ibgw_peer *peer, u32 qpn,
			   const struct in6_addr *source, struct ethhdr *eth, bool only_if_paced)
{
	const struct ibgw_qos_profile *profile = ibgw_qos_profile(&gw->qos);
	struct ibgw_roce_path path;
	struct ibgw_packet pkt;
	struct ibgw_qp_pair *pair;
	struct sk_buff *skb;

	lockdep_assert_in_softirq();
	if (!ibgw_profile_controls_congestion(profile))
		return;
	pair = ibgw_qp_pair_get(gw, peer, qpn);
	if (pair ? !ibgw_cnp_is_due(gw, pair, false) : only_if_paced) {
		ibgw_count_many(gw->stats, IBGW_CNPS_TOO_SOON, !!pair);
		return;
	}
	skb = ibgw_skb_alloc_cnp(&pkt, IBGW_ROCE_CNP, qpn);
	if (!skb) {
		ibgw_count_drop(gw->stats, IBGW_DROP_NO_MEMORY);
		return;
	}
	ibgw_slow_path_address_roce(gw, &path, source, &peer->address, profile->cnp_priority, qpn);
	ibgw_address_roce(&pkt, &path);
	ibgw_skb_follow(skb, &pkt);
	ibgw_icrc_seal(&pkt);
	eth->h_proto = ibgw_ip_ethertype(&peer->address);
	ibgw_count(gw->stats, IBGW_CNPS_TO_ROCE);
	ibgw_flow_stats_cnp(peer->part, source, &peer->address, qpn, false);
	ibgw_tx_queue_pin_qp(skb, &peer->address, qpn);
	ibgw_deliver_packet(peer->part, skb, eth, profile->cnp_priority);
}

static enum ibgw_drop ibgw_cnp_check(struct ibgw_gateway *gw, const struct ibgw_packet *pkt,
				     u8 opcode)
{
	if (pkt->bth->opcode != opcode ||
	    !ibgw_profile_controls_congestion(ibgw_qos_profile(&gw->qos)))
		return IBGW_DROP_UNSUPPORTED;
	return ibgw_bth_qpn(pkt->bth) <= IBGW_QPN_GSI ? IBGW_DROP_FORBIDDEN : IBGW_PASS;
}

/**
 * ibgw_cnp_to_roce() - Verify a host's CNP, and send the peer one in its place
 * @gw: the gateway
 * @peer: the receiver
 * @skb: the CNP, from its LRH on
 * @source: the source address that a packet of the connection would get
 * @eth: the MAC addresses that it would get; this sets the protocol
 *
 * Context: Under RCU, with bottom halves off.
 * Return: A verdict; see verdict.h.
 */
enum ibgw_drop ibgw_cnp_to_roce(struct ibgw_gateway *gw, struct ibgw_peer *peer,
				struct sk_buff *skb, const struct in6_addr *source,
				struct ethhdr *eth)
{
	const struct in6_addr from = *source;	/* it may be in the buffer, which may move */
	struct ibgw_packet pkt;
	enum ibgw_drop drop = ibgw_skb_verify(skb, &pkt) ?: ibgw_cnp_check(gw, &pkt, IBGW_CNP);

	if (!drop)
		ibgw_cnp_send_to_peer(gw, peer, ibgw_bth_qpn(pkt.bth), &from, eth, false);
	return ibgw_verdict_consume(drop, skb);
}

static enum ibgw_drop ibgw_cnp_send_to_host(struct ibgw_gateway *gw, struct ibgw_peer *peer,
					    u32 qpn, const struct in6_addr *address,
					    struct ibgw_ib_path *path, enum ibgw_counter counter)
{
	const struct ibgw_qos_profile *profile = ibgw_qos_profile(&gw->qos);
	struct ibgw_packet pkt;
	struct ibgw_vca *entry = ibgw_peer_source(peer, path);
	struct sk_buff *skb;

	if (!entry)
		return IBGW_DROP_PEER_INACTIVE;
	skb = ibgw_skb_alloc_cnp(&pkt, IBGW_CNP, qpn);
	if (!skb)
		return IBGW_DROP_NO_MEMORY;
	skb->priority = profile->cnp_priority;
	ibgw_path_prioritise(profile, profile->cnp_priority, path);
	ibgw_skb_seal(skb, &pkt, path);
	ibgw_count(gw->stats, counter);
	ibgw_flow_stats_cnp(peer->part, &peer->address, address, qpn, true);
	ibgw_vca_forward(entry, skb);
	return IBGW_PASS;
}

/**
 * ibgw_cnp_to_ib() - Verify a peer's CNP, and send the host one in its place
 * @gw: the gateway
 * @peer: the sender
 * @skb: the CNP, from its IP header on
 * @path: the path that a packet of the connection would get; this changes it
 *
 * Context: Under RCU, with bottom halves off.
 * Return: A verdict; see verdict.h.
 */
enum ibgw_drop ibgw_cnp_to_ib(struct ibgw_gateway *gw, struct ibgw_peer *peer, struct sk_buff *skb,
			      struct ibgw_ib_path *path)
{
	struct in6_addr source, destination;
	struct ibgw_packet pkt;
	enum ibgw_drop drop = skb_linearize(skb) ? IBGW_DROP_NO_MEMORY :
						   ibgw_parse_roce(&pkt, skb->data, skb->len);

	lockdep_assert_in_softirq();
	if (!drop)
		drop = ibgw_icrc_valid(&pkt) ? ibgw_cnp_check(gw, &pkt, IBGW_ROCE_CNP) :
					       IBGW_DROP_BAD_ICRC;
	if (drop)
		return drop;
	WRITE_ONCE(peer->last_cnp, jiffies | 1);
	ibgw_ip_addresses(pkt.head, &source, &destination);
	return ibgw_verdict_consume(ibgw_cnp_send_to_host(gw, peer, ibgw_bth_qpn(pkt.bth),
							  &destination, path, IBGW_CNPS_TO_IB),
				    skb);
}

/* An uplink's tag need not be the netdev's. A guess between tenants could slow the wrong one. */
static struct ibgw_peer *ibgw_cnp_find_peer(struct ibgw_gateway *gw, const struct sk_buff *skb,
					    const struct in6_addr *address)
{
	struct ibgw_peer *peer, *found = NULL;
	struct ibgw_partition *part;
	unsigned int count = 0;

	ibgw_for_each_partition(gw, part) {
		peer = ibgw_peer_find(part, address);
		if (peer && part->vlan && part->vlan == ibgw_skb_vlan(skb))
			return peer;
		found = peer ?: found;
		count += !!peer;
	}
	return count == 1 ? found : NULL;
}

/* The peer that a frame with a connection's data is for, the QPN there, and its sender. */
static struct ibgw_peer *ibgw_cnp_parse_marked(struct ibgw_gateway *gw, const struct sk_buff *skb,
					       u32 *qpn, struct in6_addr *source)
{
	struct in6_addr destination;
	unsigned int len = skb->len - ETH_HLEN;
	u8 headers[IBGW_PARSE_LEN] __aligned(4);
	struct ibgw_packet pkt;

	if (eth_type_vlan(skb->protocol) ||
	    skb_copy_bits(skb, ETH_HLEN, headers, min_t(unsigned int, len, sizeof(headers))) ||
	    ibgw_parse_roce(&pkt, headers, len) || !ibgw_packet_is_flow(&pkt))
		return NULL;
	ibgw_ip_addresses(headers, source, &destination);
	*qpn = ibgw_bth_qpn(pkt.bth);
	return ibgw_cnp_find_peer(gw, skb, &destination);
}

static bool ibgw_cnp_peer_sends_own(const struct ibgw_peer *peer)
{
	unsigned long notified = READ_ONCE(peer->last_cnp);

	return notified && time_in_range(jiffies, notified - 1, notified + TRUST_TIME);
}

static void ibgw_cnp_send_for_mark(struct ibgw_gateway *gw, const struct sk_buff *skb)
{
	struct ibgw_ib_path path;
	struct in6_addr source;
	struct ibgw_qp_pair *pair;
	struct ibgw_peer *peer;
	enum ibgw_drop drop;
	u32 qpn;

	peer = ibgw_cnp_parse_marked(gw, skb, &qpn, &source);
	if (!peer || ibgw_cnp_peer_sends_own(peer))
		return;
	pair = ibgw_qp_pair_find(gw, peer, qpn);
	if (!pair || !pair->host_qpn) {
		ibgw_count(gw->stats, IBGW_UNKNOWN_SENDERS);
	} else if (ibgw_cnp_is_due(gw, pair, true)) {
		ibgw_vca_path(&peer->vca, pair->host_lid, 0, &path);
		drop = ibgw_cnp_send_to_host(gw, peer, pair->host_qpn, &source, &path,
					     IBGW_CNPS_FOR_UPLINK);
		if (drop)
			ibgw_count_drop(gw->stats, drop);
	}
}

/**
 * ibgw_cnp_uplink_marked() - Send a CNP to the host whose packet an uplink has marked CE
 * @qos: the gateway's QoS state
 * @skb: the marked frame, which stays the caller's
 *
 * Nothing is sent if the peer has lately sent CNPs of its own.
 *
 * Context: With bottom halves off, in the uplink's qdisc.
 */
void ibgw_cnp_uplink_marked(struct ibgw_qos *qos, const struct sk_buff *skb)
{
	struct ibgw_gateway *gw = container_of(qos, struct ibgw_gateway, qos);

	lockdep_assert_in_softirq();
	rcu_read_lock();
	/* A relay is the sender itself, and notices the mark. */
	if (ibgw_profile_controls_congestion(ibgw_qos_profile(qos)) &&
	    !rcu_access_pointer(gw->bypass))
		ibgw_cnp_send_for_mark(gw, skb);
	rcu_read_unlock();
}
