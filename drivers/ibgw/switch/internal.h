/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Inline helpers that the files of switch/ share. */
#ifndef IBGW_SWITCH_INTERNAL_H
#define IBGW_SWITCH_INTERNAL_H

#include "fabric.h"

#define IBGW_FIRST_VCA_PORT	(IBGW_HCA_PORT + 1)
#define IBGW_FIRST_LEAF_PORT	(IBGW_FIRST_VCA_PORT + IBGW_DIRECT_VCAS)
#define IBGW_LEAF_UPLINK	1

static inline struct ibgw_vca *ibgw_vca_of(struct ibgw_node *node)
{
	return container_of(node, struct ibgw_vca, node);
}

static inline struct ibgw_switch *ibgw_switch_of(struct ibgw_node *node)
{
	return container_of(node, struct ibgw_switch, node);
}

static inline struct ibgw_port *ibgw_port_peer(struct ibgw_fabric *fabric, struct ibgw_port *port)
{
	return rcu_dereference_protected(port->peer, lockdep_is_held(&fabric->lock));
}

static inline struct ibgw_extport *ibgw_extport_of(struct ibgw_link *link)
{
	return container_of(link, struct ibgw_extport, link);
}

static inline struct ibgw_port *ibgw_lft_lookup(struct ibgw_node *node, u16 dlid)
{
	const struct ibgw_forwarding *tables = node->forwarding;
	u8 number;

	if (dlid > READ_ONCE(tables->unicast_top))
		return NULL;
	number = READ_ONCE(tables->unicast[dlid]);
	return number <= node->last_port ? &node->ports[number] : NULL;
}

/* Of the first 64 ports. Those of the root include every link, and the gateway port. */
static inline u64 ibgw_mft_lookup(const struct ibgw_node *node, u16 mlid)
{
	return ibgw_node_multicast_ports(node, mlid, 0);
}

static_assert(IBGW_HCA_PORT == IBGW_COUNTED_PORTS);

/* For a data packet. Unlike InfiniBand's own counters, these cannot be reset from the subnet. */
static inline void ibgw_extport_count(const struct ibgw_extport *extport, const struct sk_buff *skb,
				      bool out)
{
	const struct ibgw_bth *bth = ibgw_lrh_bth(ibgw_skb_lrh(skb));
	struct ibgw_stats __percpu *stats = extport->link.stats;
	u8 port = extport->port->number;

	ibgw_count_port(stats, port, out, IBGW_PORT_PACKETS, 1);
	ibgw_count_port(stats, port, out, IBGW_PORT_BYTES, skb->len);
	/* A CNP has BECN too. */
	if (unlikely(bth->qpn & cpu_to_be32(IBGW_BTH_FECN | IBGW_BTH_BECN)))
		ibgw_count_port(stats, port, out, IBGW_PORT_CONGESTION_EVENTS, 1);
}

static inline void ibgw_fabric_count_to_ib(struct ibgw_stats __percpu *stats,
					   const struct sk_buff *skb)
{
	u8 priority = skb->priority;

	ibgw_count_priority(stats, priority, IBGW_PRIO_TO_IB_BYTES, skb->len);
	ibgw_count_priority(stats, priority, IBGW_PRIO_TO_IB_PACKETS, 1);
}

#endif /* IBGW_SWITCH_INTERNAL_H */
