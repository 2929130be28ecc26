// SPDX-License-Identifier: GPL-2.0-or-later
#include "cm_probe.h"

#include "cm.h"
#include "gateway/io/deliver.h"
#include "gateway/io/unanswered.h"
#include "gateway/ipoib/neighbour.h"
#include "gateway/lib/ip.h"
#include "gateway/state/address.h"
#include "gateway/state/gateway.h"
#include "gateway/state/host.h"
#include "gateway/state/ip_route.h"
#include "gateway/state/peer.h"
#include "gateway/state/prefix.h"
#include "link/lib/skb.h"
#include "qos/profile.h"
#include "slow_path.h"
#include "switch/forward.h"
#include "wire/cm.h"

ATOMIC_NOTIFIER_HEAD(ibgw_cm_probe_answers);

/* @peer is in6addr_any toward InfiniBand. Otherwise one peer could answer in another's name. */
static __be32 ibgw_cm_probe_id(const struct ibgw_partition *part, const struct in6_addr *peer,
			       u64 transaction)
{
	return cpu_to_be32(siphash_4u64(get_unaligned_be64(&peer->s6_addr32[0]),
					get_unaligned_be64(&peer->s6_addr32[2]), transaction,
					part->vlan, &part->gw->cm_probe_key));
}

static void ibgw_cm_probe_make(const struct ibgw_cm_probe *probe, const struct in6_addr *peer,
			       struct ibgw_cm_mad *mad)
{
	ibgw_cm_make_probe(mad, probe->transaction, probe->part->gw->port.node.guid, &probe->source,
			   &probe->destination);
	mad->ids.sender = ibgw_cm_probe_id(probe->part, peer, probe->transaction);
}

static const struct ibgw_host *ibgw_cm_probe_find_host(struct ibgw_partition *part,
						       const struct in6_addr *ip)
{
	const struct ibgw_address *address = ibgw_address_find(part, ip);

	return address ? ibgw_host_by_mac(part->gw, address->owner) : NULL;
}

/* As if it had come from the host that has the source address. @peer is NULL in a prefix. */
static void ibgw_cm_probe_deliver(const struct ibgw_cm_probe *probe, const struct ibgw_peer *peer,
				  struct sk_buff *skb)
{
	struct ibgw_partition *part = probe->part;
	const struct ibgw_host *host = ibgw_cm_probe_find_host(part, &probe->source);
	struct ethhdr eth __aligned(2);

	eth.h_proto = ibgw_ip_ethertype(&probe->destination);
	ether_addr_copy(eth.h_source, ibgw_host_mac_or_unknown(host));
	if (peer)
		ibgw_peer_mac(peer, eth.h_dest);
	else
		ether_addr_copy(eth.h_dest, ibgw_partition_dev(part)->dev_addr);
	/* A NIC takes RoCE only at its own MAC address, which the next try will then have. */
	if (is_broadcast_ether_addr(eth.h_dest))
		ibgw_neighbour_probe(part, &probe->destination);
	ibgw_deliver_packet(part, skb, &eth, probe->priority);
}

static int ibgw_cm_probe_send_to_roce(const struct ibgw_cm_probe *probe,
				      const struct ibgw_peer *peer)
{
	struct ibgw_roce_path path;
	struct ibgw_cm_mad mad;
	struct sk_buff *skb;

	ibgw_cm_probe_make(probe, &probe->destination, &mad);
	ibgw_slow_path_address_roce(probe->part->gw, &path, &probe->source, &probe->destination,
				    probe->priority, IBGW_QPN_GSI);
	skb = ibgw_cm_wrap_for_roce(&mad, &path, probe->priority);
	if (!skb)
		return -ENOMEM;
	skb->priority = probe->priority;
	if (probe->local)
		return ibgw_ip_route_output(probe->part, skb, &probe->destination);
	ibgw_cm_probe_deliver(probe, peer, skb);
	return 0;
}

/**
 * ibgw_cm_probe_peer() - Send a probe to a peer, or to an address of a prefix
 * @probe: the probe
 * @extack: for the reason of a refusal
 *
 * The answer to a local probe goes to Linux, where only a capture sees it.
 *
 * Context: RCU, with bottom halves off.
 * Return: Zero, or a negative error number.
 */
int ibgw_cm_probe_peer(const struct ibgw_cm_probe *probe, struct netlink_ext_ack *extack)
{
	const struct ibgw_peer *peer = ibgw_peer_find(probe->part, &probe->destination);

	lockdep_assert_in_softirq();
	if (!peer && !(ibgw_ip_is_remote(&probe->destination) &&
		       ibgw_prefix_of(probe->part, &probe->destination))) {
		NL_SET_ERR_MSG(extack, "that address is no peer, and in no prefix");
		return -ENOENT;
	}
	if (!ibgw_ip_is_remote(&probe->source)) {
		NL_SET_ERR_MSG(extack, "the source is not a unicast address");
		return -EINVAL;
	}
	return ibgw_cm_probe_send_to_roce(probe, peer);
}

/**
 * ibgw_cm_probe_host() - Send a probe to an InfiniBand host that the gateway has learned
 * @probe: the probe
 * @extack: for the reason of a refusal
 *
 * It leaves from the virtual CA of the peer that has the source address, and from the gateway port
 * if there is no such peer.
 *
 * Context: RCU, with bottom halves off.
 * Return: Zero, or a negative error number.
 */
int ibgw_cm_probe_host(struct ibgw_cm_probe *probe, struct netlink_ext_ack *extack)
{
	struct ibgw_partition *part = probe->part;
	const struct ibgw_host *host = ibgw_cm_probe_find_host(part, &probe->destination);
	struct ibgw_peer *peer = ibgw_peer_find(part, &probe->source);
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_vca *vca = &gw->port;
	struct ibgw_ib_path path;
	struct ibgw_cm_mad mad;
	struct ibgw_packet pkt;
	struct sk_buff *skb;

	lockdep_assert_in_softirq();
	if (!host || !ibgw_host_is_present(host)) {
		NL_SET_ERR_MSG(extack, "the gateway knows no host with that address");
		return -ENOENT;
	}
	ibgw_partition_path(part, host->lid, host->sl, &path);
	if (peer && ibgw_vca_active(&peer->vca))
		vca = ibgw_peer_source(peer, &path) ?: vca;
	if (!ibgw_vca_active(vca) || !path.pkey) {
		NL_SET_ERR_MSG(extack, "the sender is not active in the partition");
		return -ENETDOWN;
	}
	ibgw_path_prioritise(ibgw_qos_profile(&gw->qos), probe->priority, &path);
	ibgw_node_gid(&vca->node, &path.sgid);
	path.dgid = host->gid;
	ibgw_cm_probe_make(probe, &in6addr_any, &mad);
	ibgw_cm_to_ib(&mad, &path);
	skb = ibgw_cm_wrap(&mad, &pkt);
	if (!skb)
		return -ENOMEM;
	ibgw_skb_seal(skb, &pkt, &path);
	skb->priority = probe->priority;
	probe->port = ibgw_fabric_port_toward(&gw->fabric, host->lid);
	ibgw_vca_forward(vca, skb);
	return 0;
}

static bool ibgw_cm_probe_is_rejected_by(const struct ibgw_partition *part,
					 const struct in6_addr *peer, const struct ibgw_cm_mad *mad)
{
	return ibgw_cm_attribute(mad) == IBGW_CM_REJ &&
	       mad->ids.receiver == ibgw_cm_probe_id(part, peer, be64_to_cpu(mad->transaction));
}

static void ibgw_cm_probe_report(struct ibgw_partition *part, const struct ibgw_cm_mad *mad,
				 u8 priority)
{
	struct ibgw_cm_probe_answer answer = {
		.gateway = part->gw->dev,
		.transaction = be64_to_cpu(mad->transaction),
		.priority = priority,
	};

	atomic_notifier_call_chain(&ibgw_cm_probe_answers, 0, &answer);
}

/* For a checked message. Returns true if it answers a probe, and so must go no further. */
bool ibgw_cm_probe_take_from_ib(struct ibgw_partition *part, const struct ibgw_cm_mad *mad,
				u8 priority)
{
	if (!ibgw_cm_probe_is_rejected_by(part, &in6addr_any, mad))
		return false;
	ibgw_cm_probe_report(part, mad, priority);
	return true;
}

/* For a RoCEv2 packet to QP1, of which only the headers need be contiguous. */
bool ibgw_cm_probe_is_answer(struct ibgw_partition *part, const struct sk_buff *skb,
			     const struct ibgw_packet *pkt)
{
	struct in6_addr peer, host;
	struct ibgw_cm_mad mad;

	ibgw_ip_addresses(pkt->head, &peer, &host);
	return pkt->payload_len == sizeof(mad) &&
	       !skb_copy_bits(skb, ibgw_packet_payload(pkt) - skb->data, &mad, sizeof(mad)) &&
	       ibgw_cm_probe_is_rejected_by(part, &peer, &mad);
}

/**
 * ibgw_cm_probe_take_from_roce() - Report a peer's answer to a probe
 * @part: the partition
 * @skb: a packet that ibgw_cm_probe_is_answer() has recognised, from its IP header on
 *
 * It does not count as the peer's use of RDMA, or a doctor that runs often would keep every learned
 * peer from making room.
 *
 * Context: RCU, with bottom halves off.
 * Return: A verdict; see verdict.h.
 */
enum ibgw_drop ibgw_cm_probe_take_from_roce(struct ibgw_partition *part, struct sk_buff *skb)
{
	struct in6_addr peer, host;
	struct ibgw_packet pkt;
	enum ibgw_drop drop = ibgw_cm_verify_roce(skb, &pkt) ?: ibgw_cm_check(&pkt);

	if (drop)
		return drop;
	ibgw_ip_addresses(pkt.head, &peer, &host);
	ibgw_unanswered_heard(part, &peer, jiffies);
	ibgw_cm_probe_report(part, (void *)ibgw_packet_payload(&pkt), skb->priority);
	consume_skb(skb);
	return IBGW_PASS;
}
