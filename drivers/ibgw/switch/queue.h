/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_SWITCH_QUEUE_H
#define IBGW_SWITCH_QUEUE_H

#include "fabric.h"
#include "route.h"

/* Packets from Ethernet for one port, VL and priority, which leave together. */
struct ibgw_egress {
	struct sk_buff_head packets;
	struct ibgw_fabric *fabric;
	struct ibgw_port *port;
	struct ibgw_traffic __percpu *traffic;	/* the port's */
	u32 bytes;
	u8 vl;
	u8 priority;
};

void ibgw_waiters_wake(struct ibgw_fabric *fabric, struct ibgw_waiters *waiters);
void ibgw_fabric_set_backpressure(struct ibgw_fabric *fabric, u8 priority, bool on);
u8 ibgw_extport_vl(const struct ibgw_port *port, u8 in, u8 sl);
bool ibgw_extport_may_forward(struct ibgw_extport *extport, struct sk_buff *skb);
enum ibgw_drop ibgw_extport_send(const struct ibgw_fwd_ctx *ctx, u8 in,
				 struct ibgw_extport *extport, struct sk_buff *skb);
void ibgw_egress_send(struct ibgw_egress *egress);

static inline void ibgw_egress_init(struct ibgw_egress *egress)
{
	__skb_queue_head_init(&egress->packets);
}

/* In the same RCU section as the packets were added in. It can be used again afterwards. */
static inline void ibgw_egress_flush(struct ibgw_egress *egress)
{
	if (!skb_queue_empty(&egress->packets))
		ibgw_egress_send(egress);
}

/**
 * ibgw_switch_route_send() - Send a packet from Ethernet by a route that was looked up earlier
 * @route: from ibgw_switch_route_from_vca()
 * @fabric: the fabric that it belongs to
 * @skb: a unicast data packet with the route's VL and no congestion bit. It is always taken.
 * @egress: keeps it until ibgw_egress_flush(), or until a packet for somewhere else comes
 *
 * The caller counts it with ibgw_switch_route_count_inside().
 *
 * Context: Under RCU, with bottom halves off.
 */
static __always_inline void ibgw_switch_route_send(const struct ibgw_switch_route *route,
						   struct ibgw_fabric *fabric, struct sk_buff *skb,
						   struct ibgw_egress *egress)
{
	if (skb_queue_empty(&egress->packets) ||
	    unlikely(egress->port != route->port || egress->vl != route->vl ||
		     egress->priority != skb->priority)) {
		ibgw_egress_flush(egress);
		egress->fabric = fabric;
		egress->port = route->port;
		egress->traffic = route->outer;
		egress->bytes = 0;
		egress->vl = route->vl;
		egress->priority = skb->priority;
	}
	egress->bytes += skb->len;
	__skb_queue_tail(&egress->packets, skb);
}

#endif /* IBGW_SWITCH_QUEUE_H */
