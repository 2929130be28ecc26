/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_SWITCH_INTERNAL_H
#define IBGW_SWITCH_INTERNAL_H

#include "fabric.h"

#define IBGW_FIRST_VCA_PORT	(IBGW_HCA_PORT + 1)
#define IBGW_FIRST_LEAF_PORT	(IBGW_FIRST_VCA_PORT + IBGW_DIRECT_VCAS)
#define IBGW_LEAF_UPLINK	1

/* A packet on its way through the fabric. */
struct ibgw_fwd_ctx {
	struct ibgw_fabric *fabric;
	struct ibgw_packet *pkt;	/* NULL unless it came from a cable */
	bool from_ethernet;
};

static inline struct ibgw_vca *ibgw_vca_of(struct ibgw_node *node)
{
	return container_of(node, struct ibgw_vca, node);
}

static inline struct ibgw_switch *switch_of(struct ibgw_node *node)
{
	return container_of(node, struct ibgw_switch, node);
}

static inline struct ibgw_port *ibgw_far_port(struct ibgw_fabric *fabric, struct ibgw_port *port)
{
	return rcu_dereference_protected(port->peer, lockdep_is_held(&fabric->lock));
}

static inline struct ibgw_extport *ibgw_extport_of(struct ibgw_link *link)
{
	return container_of(link, struct ibgw_extport, link);
}

static inline struct ibgw_port *ibgw_unicast_port(struct ibgw_node *node, u16 dlid)
{
	const struct ibgw_forwarding *tables = node->forwarding;
	u8 number;

	if (dlid > READ_ONCE(tables->unicast_top))
		return NULL;
	number = READ_ONCE(tables->unicast[dlid]);
	return number <= node->last_port ? &node->ports[number] : NULL;
}

static inline u64 ibgw_multicast_ports(const struct ibgw_node *node, u16 mlid)
{
	return READ_ONCE(node->forwarding->multicast[mlid - IBGW_LID_MULTICAST]);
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
	/* A notice has BECN too. */
	if (unlikely(bth->qpn & cpu_to_be32(IBGW_BTH_FECN | IBGW_BTH_BECN)))
		ibgw_count_port(stats, port, out, IBGW_PORT_CONGESTION_EVENTS, 1);
}

static inline void ibgw_count_forwarded(struct ibgw_stats __percpu *stats,
					const struct sk_buff *skb)
{
	u8 priority = skb->priority;

	ibgw_count_priority(stats, priority, IBGW_PRIO_TO_IB_BYTES, skb->len);
	ibgw_count_priority(stats, priority, IBGW_PRIO_TO_IB_PACKETS, 1);
}

/* queue.c; under RCU, with bottom halves off */
enum ibgw_drop ibgw_extport_send(const struct ibgw_fwd_ctx *ctx, u8 in,
				 struct ibgw_extport *extport, struct sk_buff *skb);
u8 ibgw_extport_vl(const struct ibgw_port *port, u8 in, u8 sl);
bool ibgw_extport_may_pass(struct ibgw_extport *extport, struct sk_buff *skb);
void ibgw_waiters_wake(struct ibgw_fabric *fabric, struct ibgw_waiters *waiters);

/* forward.c; likewise. @in is the number of the port by which a switch got the packet. */
void ibgw_port_enter(const struct ibgw_fwd_ctx *ctx, struct ibgw_port *port,
		     struct sk_buff *skb);
void ibgw_port_leave(const struct ibgw_fwd_ctx *ctx, u8 in, struct ibgw_port *port,
		     struct sk_buff *skb);

/* manage.c */
void ibgw_manage_queue(const struct ibgw_fwd_ctx *ctx, struct ibgw_port *port,
		       struct sk_buff *skb);
void ibgw_manage_send(struct ibgw_fabric *fabric, struct ibgw_port *port, struct sk_buff *skb);
bool ibgw_manage_next(struct ibgw_fabric *fabric);

/* trap.c */
void ibgw_node_report(struct ibgw_fabric *fabric, struct ibgw_node *node);

/* topology.c */
struct ibgw_switch *ibgw_switch_alloc(struct ibgw_fabric *fabric, u64 guid, u8 ports);
void ibgw_switch_free(struct ibgw_switch *sw);
void ibgw_port_retrain(struct ibgw_fabric *fabric, struct ibgw_port *port);

/* extport.c */
bool ibgw_extports_sync(struct ibgw_fabric *fabric);
void ibgw_extport_configure(struct ibgw_extport *extport);

#endif /* IBGW_SWITCH_INTERNAL_H */
