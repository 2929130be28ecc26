// SPDX-License-Identifier: GPL-2.0-or-later
/* The switches and virtual CAs of a fabric, and the links between them. */
#include "topology.h"

#include "extport.h"
#include "internal.h"

static struct ibgw_fabric *fabric_of(struct ibgw_node *node)
{
	return node->forwarding ? ibgw_switch_of(node)->fabric : ibgw_vca_of(node)->fabric;
}

static void find_membership(struct ibgw_vca *vca)
{
	WRITE_ONCE(vca->pkey, ibgw_node_membership(&vca->node, vca->partition));
}

static void node_event(struct ibgw_node *node, enum ib_event_type event)
{
	struct ibgw_vca *vca;

	if (node->forwarding)
		return;
	vca = ibgw_vca_of(node);
	if (event == IB_EVENT_PKEY_CHANGE)
		find_membership(vca);
	if (vca->ops->event)
		vca->ops->event(vca, event);
}

/* The reply may have to leave by this port first. */
static void node_retrain(struct ibgw_port *port)
{
	fabric_of(port->node)->to_retrain = port;
}

static void node_reschedule(struct ibgw_port *port)
{
	struct ibgw_extport *extport = ibgw_extport_at(fabric_of(port->node), port->number);

	if (extport)
		ibgw_extport_configure(extport);
}

static void ibgw_fabric_lids_changed(struct ibgw_node *node, u16 lid, u8 lmc)
{
	struct ibgw_fabric *fabric = fabric_of(node);
	u16 first = lid >> lmc << lmc;

	for (lid = first; lid < first + BIT(lmc); lid++)
		fabric->ops->route_changed(fabric, lid);
}

/* The link to a virtual CA carries only that one's packets. Any other may carry anybody's. */
static void ibgw_fabric_port_changed(struct ibgw_port *port)
{
	struct ibgw_fabric *fabric = fabric_of(port->node);
	struct ibgw_port *end = port->node->forwarding ? ibgw_port_peer(fabric, port) : port;

	if (end && !end->node->forwarding)
		ibgw_fabric_lids_changed(end->node, end->node->lid, end->node->lmc);
	else
		fabric->ops->route_changed(fabric, IBGW_ANY_LID);
}

static const struct ibgw_node_ops node_ops = {
	.event = node_event,
	.retrain = node_retrain,
	.reschedule = node_reschedule,
	.lids_changed = ibgw_fabric_lids_changed,
	.port_changed = ibgw_fabric_port_changed,
};

struct ibgw_switch *ibgw_switch_alloc(struct ibgw_fabric *fabric, u64 guid, u8 ports)
{
	struct ibgw_switch *sw = kvzalloc(sizeof(*sw), GFP_KERNEL);
	int number;

	if (!sw)
		return NULL;
	sw->traffic = __alloc_percpu((ports + 1) * sizeof(*sw->traffic), sizeof(*sw->traffic));
	if (!sw->traffic) {
		kvfree(sw);
		return NULL;
	}
	sw->fabric = fabric;
	ibgw_node_init(&sw->node, &node_ops, guid, sw->ports, ports, &sw->tables);
	sw->ports[0].speed = fabric->speed ?: IBGW_LINK_EDR;
	for (number = 1; number <= ports; number++)
		sw->ports[number].traffic = sw->traffic + number;
	return sw;
}

void ibgw_switch_free(struct ibgw_switch *sw)
{
	if (sw)
		free_percpu(sw->traffic);
	kvfree(sw);
}

static void set_both(struct ibgw_port *a, struct ibgw_port *b, bool up)
{
	ibgw_port_set_link(a, up);
	ibgw_port_set_link(b, up);
}

/* OpenSM bounces a link whose MTU it has to change, so each starts with the right one. */
static void train(struct ibgw_port *a, struct ibgw_port *b)
{
	set_both(a, b, false);
	a->neighbor_mtu = min(a->mtu_cap, b->mtu_cap);
	b->neighbor_mtu = a->neighbor_mtu;
	set_both(a, b, !a->disabled && !b->disabled);
}

void ibgw_port_retrain(struct ibgw_fabric *fabric, struct ibgw_port *port)
{
	struct ibgw_link *link = rcu_dereference_protected(port->link,
							   lockdep_is_held(&fabric->lock));
	struct ibgw_port *far = ibgw_port_peer(fabric, port);

	if (link) {
		ibgw_link_enable(link, !port->disabled);
		ibgw_link_retrain(link);
	} else if (far) {
		train(port, far);
	}
}

/* @a is the nearer to the root. */
static void connect(struct ibgw_port *a, struct ibgw_port *b)
{
	a->speed = a->node->ports[0].speed;
	b->speed = a->speed;
	ibgw_port_mirror(b, a);
	rcu_assign_pointer(a->peer, b);
	rcu_assign_pointer(b->peer, a);
	train(a, b);
}

static struct ibgw_port *free_port(struct ibgw_switch *sw, unsigned int first, unsigned int count)
{
	struct ibgw_port *port;

	for (port = &sw->ports[first]; port < &sw->ports[first + count]; port++)
		if (!rcu_access_pointer(port->peer) && !port->disabled)
			return port;
	return NULL;
}

/* A leaf stays until the fabric goes, so a pointer to a switch's port never dangles. */
static int add_leaf(struct ibgw_fabric *fabric, int index)
{
	struct ibgw_node *root = &fabric->root->node;
	struct ibgw_switch *leaf = ibgw_switch_alloc(fabric,
						     root->guid + IBGW_GUID_FIRST_LEAF + index,
						     IBGW_MAX_SWITCH_PORTS);

	if (!leaf)
		return -ENOMEM;
	leaf->node.system_guid = root->guid;
	scnprintf(leaf->node.description, sizeof(leaf->node.description), "%.55s leaf %d",
		  root->description, index + 1);
	fabric->leaves[index] = leaf;
	connect(&root->ports[IBGW_FIRST_LEAF_PORT + index], &leaf->ports[IBGW_LEAF_UPLINK]);
	return 0;
}

/* @endpoint is zeroed memory. */
void ibgw_vca_init(struct ibgw_vca *vca, struct ibgw_fabric *fabric,
		   const struct ibgw_vca_ops *ops, u64 guid, enum ib_mtu mtu)
{
	vca->fabric = fabric;
	vca->ops = ops;
	ibgw_node_init(&vca->node, &node_ops, guid, &vca->port, 1, NULL);
	vca->port.mtu_cap = mtu;
	find_membership(vca);
}

int ibgw_vca_attach(struct ibgw_vca *vca)
{
	struct ibgw_fabric *fabric = vca->fabric;
	struct ibgw_port *port = free_port(fabric->root, IBGW_FIRST_VCA_PORT,
					   IBGW_DIRECT_VCAS);
	int i;

	lockdep_assert_held(&fabric->lock);
	for (i = 0; !port && i < IBGW_LEAVES; i++) {
		if (!fabric->leaves[i] && add_leaf(fabric, i))
			return -ENOMEM;
		port = free_port(fabric->leaves[i], IBGW_LEAF_UPLINK + 1, IBGW_LEAF_VCAS);
	}
	if (!port)
		return -ENOSPC;
	connect(port, &vca->port);
	return 0;
}

void ibgw_vca_detach(struct ibgw_vca *vca)
{
	struct ibgw_port *far = ibgw_port_peer(vca->fabric, &vca->port);

	set_both(far, &vca->port, false);
	ibgw_port_mirror(&vca->port, NULL);
	RCU_INIT_POINTER(far->peer, NULL);
	RCU_INIT_POINTER(vca->port.peer, NULL);
}

/* A subnet manager reads a port's abilities again only when its link comes up. */
void ibgw_vca_set_mtu(struct ibgw_vca *vca, enum ib_mtu mtu)
{
	WRITE_ONCE(vca->port.mtu_cap, mtu);
	ibgw_port_retrain(vca->fabric, &vca->port);
}
