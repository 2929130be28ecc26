// SPDX-License-Identifier: GPL-2.0-or-later
/* What Linux routes to a relay's netdev: checking RoCEv2 packets, and passing them on. */
#include "gateway/lib/verdict.h"
#include "input.h"
#include "relay/core/ethernet.h"
#include "relay/core/objects.h"
#include "relay/datagram/datagram.h"
#include "relay/session/roce_side.h"
#include "relay/session/stream.h"
#include "wire/cm.h"
#include "wire/crc.h"
#include "wire/headers.h"
#include "wire/opcode.h"
#include "wire/packet.h"
#include "wire/translate.h"

static enum ibgw_drop ibgw_relay_check_packet(struct ibgw_relay_port *port, struct sk_buff *skb,
					      struct ibgw_packet *pkt,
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
	if (!ibgw_relay_admits_peer(port, &addrs->peer))
		return IBGW_DROP_UNKNOWN_PEER;
	if (!ibgw_pkey_match(IBGW_PKEY_DEFAULT, be16_to_cpu(pkt->bth->pkey)))
		return IBGW_DROP_BAD_PKEY;
	if (!ibgw_icrc_valid(pkt))
		return IBGW_DROP_BAD_ICRC;
	return ibgw_may_cross(pkt, IBGW_MAX_PAYLOAD);
}

/*
 * @skb is IP, with its headers contiguous. The relay ends the packet's path, so it checks the ICRC.
 */
enum ibgw_drop ibgw_relay_transmit(struct ibgw_bypass *bypass, struct sk_buff *skb)
{
	struct ibgw_relay *relay = container_of(bypass, struct ibgw_relay, bypass);
	struct ibgw_partition *part = ibgw_partition_by_vlan(relay->gw, 0);
	struct ibgw_relay_port *port = rcu_dereference(relay->port);
	struct ibgw_packet pkt;
	struct ibgw_relay_addrs addrs;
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
	if (unlikely(!part || ibgw_skb_vlan(skb)))
		return IBGW_DROP_UNKNOWN_VLAN;
	drop = port ? ibgw_relay_check_packet(port, skb, &pkt, &addrs) : IBGW_DROP_PORT_INACTIVE;
	if (unlikely(drop))
		return drop;

	ibgw_relay_count_packet(part, &addrs, skb, &pkt, true);
	if (ibgw_bth_qpn(pkt.bth) == IBGW_QPN_GSI)
		return ibgw_verdict_consume(ibgw_cm_check(&pkt) ?:
						    ibgw_roce_side_input(port, &addrs, &pkt),
					    skb);
	if (pkt.flags & IBGW_OP_DETH)
		return ibgw_datagram_input(port, skb);
	return ibgw_stream_input(port, &addrs, skb, ibgw_bth_qpn(pkt.bth));
}
