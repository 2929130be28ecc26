// SPDX-License-Identifier: GPL-2.0-or-later
#include "route.h"

#include "internal.h"
#include "mgmt/keys.h"
#include "queue.h"

static bool ibgw_switch_route_passes(const struct ibgw_port *port, u16 pkey, u8 direction)
{
	return READ_ONCE(port->state) >= IB_PORT_ARMED &&
	       (!(READ_ONCE(port->enforcement) & direction) ||
		ibgw_port_has_pkey(port, pkey, direction));
}

/*
 * Follows a data packet from where it enters *@in. Returns the CA's port that it reaches, or the
 * port by which it leaves for a link; *@in is then where it entered the root. NULL for a drop.
 */
static struct ibgw_port *ibgw_switch_route_follow(struct ibgw_port **in,
						  const struct ibgw_ib_path *path)
{
	struct ibgw_port *out;

	/* The fabric is a tree, and no packet turns back. */
	while (*in && ibgw_switch_route_passes(*in, path->pkey, IBGW_ENFORCE_INBOUND)) {
		if (!(*in)->node->forwarding)
			return *in;
		out = path->dlid ? ibgw_lft_lookup((*in)->node, path->dlid) : NULL;
		if (!out || !out->number || out == *in ||
		    !ibgw_switch_route_passes(out, path->pkey, IBGW_ENFORCE_OUTBOUND))
			break;
		if (rcu_access_pointer(out->link))
			return out;
		*in = rcu_dereference(out->peer);
	}
	return NULL;
}

static bool ibgw_switch_route_fill(struct ibgw_switch_route *route, struct ibgw_port *port,
				   struct ibgw_vca *vca, u8 vl)
{
	const struct ibgw_port *far = rcu_dereference(vca->port.peer);
	bool direct = far && far->node == port->node;

	if (!far)
		return false;
	route->port = port;
	route->outer = port->traffic;
	route->inner = direct ? far->traffic : far->node->ports[IBGW_LEAF_UPLINK].traffic;
	route->leaf = direct ? NULL : far->traffic;
	route->vl = vl;
	return true;
}

/**
 * ibgw_switch_route_to_vca() - Look up the route of a data packet from a link
 * @route: gets the result
 * @port: the root's port at which the packet arrives
 * @vca: the virtual CA that it is meant for
 * @path: its DLID and P_Key
 *
 * Context: Under RCU.
 * Return: false unless the packet would reach @vca.
 */
bool ibgw_switch_route_to_vca(struct ibgw_switch_route *route, struct ibgw_port *port,
			      struct ibgw_vca *vca, const struct ibgw_ib_path *path)
{
	struct ibgw_port *in = port;

	return rcu_access_pointer(port->link) &&
	       ibgw_switch_route_follow(&in, path) == &vca->port &&
	       ibgw_node_has_lid(&vca->node, path->dlid) &&
	       ibgw_switch_route_fill(route, port, vca, 0);
}

/**
 * ibgw_switch_route_from_vca() - Look up the route of a data packet from a virtual CA
 * @route: gets the result
 * @vca: the sender
 * @path: the packet's DLID, P_Key and SL
 *
 * Context: Under RCU.
 * Return: false unless the packet would leave by a link.
 */
bool ibgw_switch_route_from_vca(struct ibgw_switch_route *route, struct ibgw_vca *vca,
				const struct ibgw_ib_path *path)
{
	struct ibgw_port *in = rcu_dereference(vca->port.peer);
	struct ibgw_port *out = ibgw_switch_route_follow(&in, path);
	u8 vl;

	if (!out || !out->node->forwarding || READ_ONCE(vca->port.state) < IB_PORT_ARMED)
		return false;
	vl = ibgw_extport_vl(out, in->number, path->sl);
	return vl != IBGW_VL15 && ibgw_switch_route_fill(route, out, vca, vl);
}
