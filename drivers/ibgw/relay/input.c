// SPDX-License-Identifier: GPL-2.0-or-later
/* What Linux routes to a relay's netdev: checking RoCEv2 packets, and passing them on. */
#include "gateway/io/incident.h"
#include "gateway/lib/verdict.h"
#include "gateway/rdma/cm_probe.h"
#include "input.h"
#include "relay/cm/roce_side.h"
#include "relay/core/ethernet.h"
#include "relay/core/sibling.h"
#include "relay/datagram/datagram.h"
#include "relay/session/table.h"
#include "relay/stream/backlog.h"
#include "wire/cm.h"
#include "wire/crc.h"
#include "wire/headers.h"
#include "wire/opcode.h"
#include "wire/packet.h"
#include "wire/translate.h"

static enum ibgw_drop ibgw_relay_parse_packet(struct sk_buff *skb, struct ibgw_packet *pkt,
					      struct ibgw_relay_addrs *addrs)
{
	enum ibgw_drop drop = skb_linearize(skb) ? IBGW_DROP_NO_MEMORY :
						   ibgw_parse_roce(pkt, skb->data, skb->len);

	if (drop)
		return drop;
	ibgw_ip_addresses(pkt->head, &addrs->peer, &addrs->host);
	addrs->priority = skb->priority;
	if (ibgw_ip_is_v4(pkt->head) != ipv6_addr_v4mapped(&addrs->peer) ||
	    ibgw_ip_family(&addrs->peer) != ibgw_ip_family(&addrs->host))
		return IBGW_DROP_BAD_HEADER;
	return IBGW_PASS;
}

/* Returns the port that is to take the packet, or NULL if that is the partition's own. */
static struct ibgw_relay_port *ibgw_relay_find_port(const struct ibgw_partition *part,
						    const struct ibgw_relay_addrs *addrs,
						    const struct ibgw_packet *pkt,
						    struct ibgw_session **session)
{
	const struct ibgw_cm_mad *mad = (void *)ibgw_packet_payload(pkt);
	u32 qpn = ibgw_bth_qpn(pkt->bth);

	*session = NULL;
	if (unlikely(qpn == IBGW_QPN_GSI)) {
		if (ibgw_cm_check(pkt))
			return NULL;
		*session = ibgw_roce_side_find_session(part, addrs, mad);
		if (!*session && ibgw_cm_is_request(mad))
			return ibgw_sibling_for_request(part, addrs, ibgw_cm_service_id(mad));
	} else if (!(pkt->flags & IBGW_OP_DETH)) {
		*session = ibgw_session_by_qpn(part, addrs, qpn);
	} else if (qpn != IBGW_QPN_MULTICAST) {
		return ibgw_sibling_for_pair(part, addrs);
	}
	return *session ? (*session)->port : NULL;
}

static enum ibgw_drop ibgw_relay_check_packet(struct ibgw_relay_port *port,
					      const struct ibgw_relay_addrs *addrs,
					      const struct ibgw_packet *pkt)
{
	if (!port)
		return IBGW_DROP_PORT_INACTIVE;
	if (!ibgw_relay_admits_peer(port, &addrs->peer)) {
		if (!ibgw_prefix_of(port->part, &addrs->peer))
			ibgw_incident_no_peer(port->part, IBGW_INCIDENT_TYPE_UNKNOWN_SOURCE,
					      &addrs->peer, &addrs->host);
		return IBGW_DROP_UNKNOWN_PEER;
	}
	if (!ibgw_pkey_match(IBGW_PKEY_DEFAULT, be16_to_cpu(pkt->bth->pkey)))
		return IBGW_DROP_BAD_PKEY;
	if (!ibgw_icrc_valid(pkt))
		return IBGW_DROP_BAD_ICRC;
	if (unlikely(pkt->bth->opcode == IBGW_ROCE_CNP) && ibgw_bth_qpn(pkt->bth) > IBGW_QPN_GSI)
		return IBGW_PASS;
	return ibgw_may_cross(pkt, IBGW_MAX_PAYLOAD);
}

/*
 * @skb is IP, with its headers contiguous. The relay ends the packet's path, so it checks the ICRC.
 */
enum ibgw_drop ibgw_relay_transmit(struct ibgw_bypass *bypass, struct sk_buff *skb)
{
	struct ibgw_relay *relay = container_of(bypass, struct ibgw_relay, bypass);
	struct ibgw_partition *part = ibgw_partition_by_vlan(relay->gw, ibgw_skb_vlan(skb));
	struct ibgw_relay_addrs addrs;
	struct ibgw_session *session;
	struct ibgw_relay_port *port;
	struct ibgw_packet pkt;
	enum ibgw_drop drop;

	lockdep_assert_in_softirq();
	if (unlikely(!ibgw_ip_is_roce(skb))) {
		/* Linux's own reports of membership are for nobody here. */
		ibgw_ip_addresses(skb->data, &addrs.peer, &addrs.host);
		return ibgw_verdict_consume(ibgw_ip_is_multicast(&addrs.host) ?
						    IBGW_PASS :
						    IBGW_DROP_UNSUPPORTED,
					    skb);
	}
	drop = part ? ibgw_relay_parse_packet(skb, &pkt, &addrs) : IBGW_DROP_UNKNOWN_VLAN;
	if (unlikely(drop))
		return drop;
	port = ibgw_relay_find_port(part, &addrs, &pkt, &session) ?:
	       rcu_dereference(relay->ports[part->slot]);
	drop = ibgw_relay_check_packet(port, &addrs, &pkt);
	if (unlikely(drop))
		return drop;

	if (unlikely(ibgw_bth_qpn(pkt.bth) == IBGW_QPN_GSI) &&
	    ibgw_cm_probe_is_answer(part, skb, &pkt))
		return ibgw_cm_probe_take_from_roce(part, skb);
	ibgw_relay_count_packet(port->part, &addrs, skb, &pkt, true);
	if (unlikely(ibgw_bth_qpn(pkt.bth) == IBGW_QPN_GSI)) {
		/* Only a connection shows this, since a host answers in the request's version. */
		if (session)
			ibgw_incident_end(part, IBGW_INCIDENT_TYPE_ROCEV1, &addrs.peer);
		drop = ibgw_cm_check(&pkt) ?:
		       ibgw_roce_side_input(port, session, &addrs,
					    (void *)ibgw_packet_payload(&pkt));
		return ibgw_verdict_consume(drop, skb);
	}
	if (pkt.flags & IBGW_OP_DETH)
		return ibgw_datagram_input(port, skb);
	return session ? ibgw_backlog_add(session, skb) : IBGW_DROP_UNKNOWN_QP;
}

u32 ibgw_relay_backlog(struct ibgw_bypass *bypass, u8 priority)
{
	return ibgw_siblings_backlog(&container_of(bypass, struct ibgw_relay, bypass)->gw->qos,
				     priority);
}
