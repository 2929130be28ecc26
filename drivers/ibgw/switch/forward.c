// SPDX-License-Identifier: GPL-2.0-or-later
/* Forwarding, hop by hop, through the tables that the subnet manager wrote. */
#include "forward.h"

#include "internal.h"
#include "link/send.h"
#include "mad.h"
#include "mgmt/keys.h"
#include "queue.h"
#include "wire/cm.h"

static __always_inline void ibgw_port_drop(const struct ibgw_fwd_ctx *ctx, struct ibgw_port *port,
					   struct sk_buff *skb, enum ibgw_drop reason)
{
	ibgw_port_count_drop(port, reason);
	ibgw_fabric_drop(ctx->fabric, skb, reason);
}

/**
 * ibgw_fabric_in_group() - Tell whether the switch forwards a group to a virtual CA
 * @vca: the virtual CA
 * @mlid: a multicast LID
 *
 * The subnet manager writes the table some time after it has answered the join.
 *
 * Context: Under RCU.
 * Return: true if the multicast forwarding table has the CA's port.
 */
bool ibgw_fabric_in_group(struct ibgw_vca *vca, u16 mlid)
{
	struct ibgw_port *far = rcu_dereference(vca->port.peer);

	return far && ibgw_node_multicast_ports(far->node, mlid, round_down(far->number, 64)) &
			      BIT_ULL(far->number % 64);
}

/**
 * ibgw_fabric_port_toward() - Look up a LID in the root's forwarding table
 * @fabric: the fabric
 * @dlid: any LID
 *
 * Context: Any.
 * Return: The number of the root's port for @dlid, or zero.
 */
u8 ibgw_fabric_port_toward(struct ibgw_fabric *fabric, u16 dlid)
{
	const struct ibgw_port *port = ibgw_lft_lookup(&fabric->root->node, dlid);

	return port ? port->number : 0;
}

/* Everything for QP0 and QP1 but connection management. */
static bool ibgw_packet_is_for_agents(struct sk_buff *skb, struct ibgw_packet *pkt)
{
	u8 class, *field;

	if (likely(ibgw_bth_qpn(pkt->bth) > IBGW_QPN_GSI))
		return false;
	if (ibgw_bth_qpn(pkt->bth) == IBGW_QPN_SMI)
		return true;
	field = skb_header_pointer(skb, ibgw_packet_payload(pkt) - skb->data +
				   offsetof(struct ib_mad_hdr, mgmt_class), 1, &class);
	return !field || *field != IBGW_CLASS_CM;
}

static void ibgw_vca_ingress(const struct ibgw_fwd_ctx *ctx, struct ibgw_port *port,
			     struct sk_buff *skb)
{
	struct ibgw_vca *vca = ibgw_vca_of(port->node);
	const struct ibgw_lrh *lrh = ibgw_skb_lrh(skb);
	u16 dlid = be16_to_cpu(lrh->dlid);

	if (unlikely(!ibgw_node_has_lid(port->node, dlid) && ibgw_lid_is_unicast(dlid)))
		ibgw_port_drop(ctx, port, skb, IBGW_DROP_WRONG_LID);
	else if (unlikely(ibgw_lrh_vl(lrh) == IBGW_VL15))
		ibgw_fabric_queue_mad(ctx, port, skb);
	else if (unlikely(!ctx->pkt))
		/* From Ethernet and back to it: that is a job for Linux, and could loop. */
		ibgw_port_drop(ctx, port, skb, IBGW_DROP_FORBIDDEN);
	else if (unlikely(ibgw_packet_is_for_agents(skb, ctx->pkt)))
		ibgw_fabric_queue_mad(ctx, port, skb);
	else
		ctx->fabric->ops->receive(vca, skb, ctx->pkt);
}

/* The port to the virtual CA that has a packet's DGID, if the packet has just come from a link. */
static struct ibgw_port *ibgw_switch_port_by_gid(const struct ibgw_fwd_ctx *ctx,
						 struct ibgw_port *port)
{
	const struct ipv6hdr *grh = ctx->pkt ? ibgw_packet_grh(ctx->pkt) : NULL;
	struct ibgw_fabric *fabric = ctx->fabric;
	struct ibgw_vca *vca;

	if (!grh || port->node != &fabric->root->node)
		return NULL;
	vca = fabric->ops->find_by_gid(fabric, &grh->daddr, be16_to_cpu(ctx->pkt->bth->pkey));
	return vca ? rcu_dereference(vca->port.peer) : NULL;
}

static void ibgw_switch_multicast_ports(const struct ibgw_fwd_ctx *ctx, struct ibgw_port *port,
					u16 mlid, unsigned long *ports)
{
	const struct ibgw_port *by_gid = ibgw_switch_port_by_gid(ctx, port);
	unsigned int first;

	for (first = 0; first <= port->node->last_port; first += 64)
		bitmap_from_u64(ports + first / BITS_PER_LONG,
				ibgw_node_multicast_ports(port->node, mlid, first));
	if (by_gid && by_gid->node == port->node)
		__set_bit(by_gid->number, ports);
	__clear_bit(port->number, ports);
	__clear_bit(0, ports);
}

static void ibgw_switch_replicate(const struct ibgw_fwd_ctx *ctx, struct ibgw_port *port,
				  struct sk_buff *skb, u16 mlid)
{
	DECLARE_BITMAP(ports, IBGW_MAX_SWITCH_PORTS + 1);
	struct ibgw_fwd_ctx branch = *ctx;
	struct ibgw_packet view;
	struct sk_buff *copy;
	unsigned int number;

	ibgw_switch_multicast_ports(ctx, port, mlid, ports);
	for_each_set_bit(number, ports, port->node->last_port + 1) {
		copy = skb_clone(skb, GFP_ATOMIC);
		if (!copy) {
			ibgw_port_drop(ctx, port, skb, IBGW_DROP_NO_MEMORY);
			return;
		}
		/* Whoever gets a copy may change the view of it. */
		if (ctx->pkt) {
			view = *ctx->pkt;
			branch.pkt = &view;
		}
		ibgw_port_egress(&branch, port->number, &port->node->ports[number], copy);
	}
	consume_skb(skb);
}

/*
 * A subnet manager gives the nodes its LID first, writes the tables next, and arms new ports last.
 * A trap or a query that falls in between is sent again, and is no error of its port's.
 */
static bool ibgw_lft_entry_is_pending(const struct ibgw_fwd_ctx *ctx, struct ibgw_port *port,
				      u16 dlid)
{
	const struct ibgw_port *sender = rcu_dereference(port->peer) ?: port;

	if (READ_ONCE(port->state) < IB_PORT_ARMED || dlid == READ_ONCE(port->node->sm_lid))
		return true;
	return !ctx->pkt && !ctx->from_ethernet && dlid == READ_ONCE(sender->node->sm_lid);
}

static void ibgw_switch_forward(const struct ibgw_fwd_ctx *ctx, struct ibgw_port *port,
				struct sk_buff *skb)
{
	const struct ibgw_lrh *lrh = ibgw_skb_lrh(skb);
	u16 dlid = be16_to_cpu(lrh->dlid);
	struct ibgw_port *out = dlid ? ibgw_lft_lookup(port->node, dlid) :
				       ibgw_switch_port_by_gid(ctx, port);

	if (likely(out && out->number && out != port))
		ibgw_port_egress(ctx, port->number, out, skb);
	else if (ibgw_lid_is_multicast(dlid) && ibgw_lrh_vl(lrh) != IBGW_VL15)
		ibgw_switch_replicate(ctx, port, skb, dlid);
	else if (port->number && (dlid == IBGW_LID_PERMISSIVE || (out && !out->number)))
		ibgw_fabric_queue_mad(ctx, port, skb);
	else if (ibgw_lft_entry_is_pending(ctx, port, dlid))
		ibgw_port_drop(ctx, port, skb, IBGW_DROP_PORT_INACTIVE);
	else
		ibgw_port_drop(ctx, port, skb, IBGW_DROP_NO_ROUTE);
}

void ibgw_port_ingress(const struct ibgw_fwd_ctx *ctx, struct ibgw_port *port, struct sk_buff *skb)
{
	const struct ibgw_lrh *lrh = ibgw_skb_lrh(skb);

	lockdep_assert_in_softirq();
	/* An SMP proves that the link is up, though the worker may not have heard of it yet. */
	if (unlikely(!ibgw_port_passes(port, lrh)) && ibgw_lrh_vl(lrh) != IBGW_VL15) {
		ibgw_port_drop(ctx, port, skb, IBGW_DROP_PORT_INACTIVE);
		return;
	}
	if (unlikely(!ibgw_port_admits(port, ibgw_skb_lrh(skb), IBGW_ENFORCE_INBOUND))) {
		ibgw_fabric_drop(ctx->fabric, skb, IBGW_DROP_PARTITION);
		return;
	}
	ibgw_port_count_rcv(port, skb);
	if (port->node->forwarding)
		ibgw_switch_forward(ctx, port, skb);
	else
		ibgw_vca_ingress(ctx, port, skb);
}

/* @in is the number of the port by which the switch got the packet. */
void ibgw_port_egress(const struct ibgw_fwd_ctx *ctx, u8 in, struct ibgw_port *port,
		      struct sk_buff *skb)
{
	struct ibgw_link *link = rcu_dereference(port->link);
	struct ibgw_port *far = rcu_dereference(port->peer);
	enum ibgw_drop drop;

	lockdep_assert_in_softirq();
	if (unlikely(!ibgw_port_passes(port, ibgw_skb_lrh(skb)) || (!link && !far))) {
		ibgw_port_drop(ctx, port, skb, IBGW_DROP_PORT_INACTIVE);
		return;
	}
	if (unlikely(!ibgw_port_admits(port, ibgw_skb_lrh(skb), IBGW_ENFORCE_OUTBOUND))) {
		ibgw_fabric_drop(ctx->fabric, skb, IBGW_DROP_PARTITION);
		return;
	}
	if (link && likely(ibgw_lrh_vl(ibgw_skb_lrh(skb)) != IBGW_VL15)) {
		drop = ibgw_extport_send(ctx, in, ibgw_extport_of(link), skb);
		if (unlikely(drop))
			ibgw_port_drop(ctx, port, skb, drop);
		return;
	}
	ibgw_port_count_xmit(port, skb);
	if (link)
		ibgw_link_send(link, skb, IBGW_LANE_LIMIT);
	else
		ibgw_port_ingress(ctx, far, skb);
}

/**
 * ibgw_vca_send() - Send a packet of the gateway's own from a virtual CA
 * @vca: the sender
 * @skb: a complete InfiniBand packet, which is taken whatever happens
 *
 * Context: Under RCU, with bottom halves off.
 */
void ibgw_vca_send(struct ibgw_vca *vca, struct sk_buff *skb)
{
	const struct ibgw_fwd_ctx ctx = { vca->fabric };

	ibgw_port_egress(&ctx, 0, &vca->port, skb);
}

/**
 * ibgw_vca_forward() - Send a packet that came from Ethernet from a virtual CA
 * @vca: the sender
 * @skb: a complete InfiniBand packet, which is taken whatever happens
 *
 * Unlike ibgw_vca_send(), this keeps to the buffer limits of skb->priority, and the packet cannot
 * reach the fabric's management agents.
 *
 * Context: Under RCU, with bottom halves off.
 */
void ibgw_vca_forward(struct ibgw_vca *vca, struct sk_buff *skb)
{
	const struct ibgw_fwd_ctx ctx = { vca->fabric, .from_ethernet = true };

	ibgw_fabric_count_to_ib(vca->fabric->stats, skb);
	ibgw_port_egress(&ctx, 0, &vca->port, skb);
}
