// SPDX-License-Identifier: GPL-2.0-or-later
/* The switches and virtual CAs of a fabric, and the links between them. */
#include "topology.h"

#include "extport.h"
#include "internal.h"

static struct ibgw_fabric *ibgw_fabric_of(struct ibgw_node *node)
{
	return node->forwarding ? ibgw_switch_of(node)->fabric : ibgw_vca_of(node)->fabric;
}

static void ibgw_vca_update_pkey(struct ibgw_vca *vca)
{
	WRITE_ONCE(vca->pkey, ibgw_node_membership(&vca->node, vca->partition));
}

static void ibgw_fabric_node_event(struct ibgw_node *node, enum ib_event_type event)
{
	struct ibgw_vca *vca;

	if (node->forwarding)
		return;
	vca = ibgw_vca_of(node);
	if (event == IB_EVENT_PKEY_CHANGE)
		ibgw_vca_update_pkey(vca);
	if (vca->ops->event)
		vca->ops->event(vca, event);
}

/* The reply may have to leave by this port first. */
static void ibgw_fabric_defer_retrain(struct ibgw_port *port)
{
	ibgw_fabric_of(port->node)->to_retrain = port;
}

static void ibgw_fabric_reschedule(struct ibgw_port *port)
{
	struct ibgw_extport *extport = ibgw_extport_at(ibgw_fabric_of(port->node), port->number);

	if (extport)
		ibgw_extport_configure(extport);
}

static void ibgw_fabric_lids_changed(struct ibgw_node *node, u16 lid, u8 lmc)
{
	struct ibgw_fabric *fabric = ibgw_fabric_of(node);
	u16 first = lid >> lmc << lmc;

	lockdep_assert_held(&fabric->lock);
	for (lid = first; lid < first + BIT(lmc); lid++)
		fabric->ops->route_changed(fabric, lid);
}

/* The link to a virtual CA carries only that one's packets. Any other may carry anybody's. */
static void ibgw_fabric_port_changed(struct ibgw_port *port)
{
	struct ibgw_fabric *fabric = ibgw_fabric_of(port->node);
	struct ibgw_port *end = port->node->forwarding ? ibgw_port_peer(fabric, port) : port;

	lockdep_assert_held(&fabric->lock);
	if (end && !end->node->forwarding)
		ibgw_fabric_lids_changed(end->node, end->node->lid, end->node->lmc);
	else
		fabric->ops->route_changed(fabric, IBGW_ANY_LID);
}

static const struct ibgw_node_ops ibgw_fabric_node_ops = {
	.event = ibgw_fabric_node_event,
	.retrain = ibgw_fabric_defer_retrain,
	.reschedule = ibgw_fabric_reschedule,
	.lids_changed = ibgw_fabric_lids_changed,
	.port_changed = ibgw_fabric_port_changed,
};

struct ibgw_switch *ibgw_switch_alloc(struct ibgw_fabric *fabric, u64 guid, u8 ports)
{
	struct ibgw_switch *sw = kvzalloc(struct_size(sw, ports, ports + 1), GFP_KERNEL);
	int number;

	if (!sw)
		return NULL;
	sw->traffic = __alloc_percpu((ports + 1) * sizeof(*sw->traffic), sizeof(*sw->traffic));
	if (!sw->traffic) {
		kvfree(sw);
		return NULL;
	}
	sw->fabric = fabric;
	ibgw_node_init(&sw->node, &ibgw_fabric_node_ops, guid, sw->ports, ports, &sw->tables);
	sw->ports[0].speed = fabric->speed ?: IBGW_LINK_EDR;
	for (number = 1; number <= ports; number++)
		sw->ports[number].traffic = sw->traffic + number;
	return sw;
}

void ibgw_switch_free(struct ibgw_switch *sw)
{
	if (!sw)
		return;
	ibgw_forwarding_destroy(&sw->tables);
	free_percpu(sw->traffic);
	kvfree(sw);
}

static void ibgw_ports_set_link(struct ibgw_port *a, struct ibgw_port *b, bool up)
{
	ibgw_port_set_link(a, up);
	ibgw_port_set_link(b, up);
}

/* OpenSM bounces a link whose MTU it has to change, so each starts with the right one. */
static void ibgw_ports_train(struct ibgw_port *a, struct ibgw_port *b)
{
	ibgw_ports_set_link(a, b, false);
	a->neighbor_mtu = min(a->mtu_cap, b->mtu_cap);
	b->neighbor_mtu = a->neighbor_mtu;
	ibgw_ports_set_link(a, b, !a->disabled && !b->disabled);
}

void ibgw_port_retrain(struct ibgw_fabric *fabric, struct ibgw_port *port)
{
	struct ibgw_link *link = rcu_dereference_protected(port->link,
							   lockdep_is_held(&fabric->lock));
	struct ibgw_port *far = ibgw_port_peer(fabric, port);

	lockdep_assert_held(&fabric->lock);
	if (link) {
		ibgw_link_enable(link, !port->disabled);
		ibgw_link_retrain(link);
	} else if (far) {
		ibgw_ports_train(port, far);
	}
}

/* @a is the nearer to the root. */
static void ibgw_ports_connect(struct ibgw_port *a, struct ibgw_port *b)
{
	a->speed = a->node->ports[0].speed;
	b->speed = a->speed;
	ibgw_port_mirror(b, a);
	rcu_assign_pointer(a->peer, b);
	rcu_assign_pointer(b->peer, a);
	ibgw_ports_train(a, b);
}

static struct ibgw_port *ibgw_switch_find_free_port(struct ibgw_switch *sw, unsigned int first,
						    unsigned int count)
{
	struct ibgw_port *port;

	if (sw->vcas == count)
		return NULL;
	for (port = &sw->ports[first]; port < &sw->ports[first + count]; port++)
		if (!rcu_access_pointer(port->peer) && !port->disabled)
			return port;
	return NULL;
}

/* A leaf stays until the fabric goes, so a pointer to a switch's port never dangles. */
static int ibgw_fabric_add_leaf(struct ibgw_fabric *fabric, int index)
{
	struct ibgw_node *root = &fabric->root->node;
	struct ibgw_switch *leaf = ibgw_switch_alloc(fabric,
						     root->guid + IBGW_GUID_FIRST_LEAF + index,
						     IBGW_MAX_SWITCH_PORTS);
	bool other_news = root->trap_pending && root->trap_tid != fabric->new_leaf_tid;

	lockdep_assert_held(&fabric->lock);
	if (!leaf)
		return -ENOMEM;
	leaf->node.system_guid = root->guid;
	scnprintf(leaf->node.description, sizeof(leaf->node.description), "%.55s leaf %d",
		  root->description, index + 1);
	fabric->leaves[fabric->leaf_count++] = leaf;
	ibgw_ports_connect(&root->ports[IBGW_FIRST_LEAF_PORT + index],
			   &leaf->ports[IBGW_LEAF_UPLINK]);
	if (!other_news)
		fabric->new_leaf_tid = root->trap_tid;
	return 0;
}

/**
 * ibgw_vca_init() - Set up a virtual CA, without attaching it
 * @vca: zeroed, apart from its partition
 * @fabric: the fabric that it will be attached to
 * @ops: its owner's callbacks
 * @guid: its node's and its port's
 * @mtu: its port's MTUCap
 *
 * Context: Any: the fabric does not know @vca yet.
 */
void ibgw_vca_init(struct ibgw_vca *vca, struct ibgw_fabric *fabric,
		   const struct ibgw_vca_ops *ops, u64 guid, enum ib_mtu mtu)
{
	vca->fabric = fabric;
	vca->ops = ops;
	ibgw_node_init(&vca->node, &ibgw_fabric_node_ops, guid, &vca->port, 1, NULL);
	vca->port.mtu_cap = mtu;
	ibgw_vca_update_pkey(vca);
}

/**
 * ibgw_vca_attach() - Link a virtual CA to a free switch port
 * @vca: a virtual CA that is not attached
 *
 * A leaf switch is added if need be. The CA's port stays in Init until the subnet manager, which
 * learns of it by the next trap, activates it.
 *
 * Context: Under the fabric's lock.
 * Return: 0, -ENOMEM, or -ENOSPC if no port is free.
 */
int ibgw_vca_attach(struct ibgw_vca *vca)
{
	struct ibgw_fabric *fabric = vca->fabric;
	struct ibgw_port *port = ibgw_switch_find_free_port(fabric->root, IBGW_FIRST_VCA_PORT,
							    IBGW_DIRECT_VCAS);
	int i;

	lockdep_assert_held(&fabric->lock);
	for (i = 0; !port && i < IBGW_LEAVES; i++) {
		if (!fabric->leaves[i] && ibgw_fabric_add_leaf(fabric, i))
			return -ENOMEM;
		port = ibgw_switch_find_free_port(fabric->leaves[i], IBGW_LEAF_UPLINK + 1,
						  IBGW_LEAF_VCAS);
	}
	if (!port)
		return -ENOSPC;
	ibgw_switch_of(port->node)->vcas++;
	ibgw_ports_connect(port, &vca->port);
	return 0;
}

/**
 * ibgw_vca_detach() - Unlink a virtual CA from its switch
 * @vca: an attached virtual CA. Packets may use it for one more RCU grace period.
 *
 * Context: Under the fabric's lock.
 */
void ibgw_vca_detach(struct ibgw_vca *vca)
{
	struct ibgw_port *far = ibgw_port_peer(vca->fabric, &vca->port);

	lockdep_assert_held(&vca->fabric->lock);
	ibgw_ports_set_link(far, &vca->port, false);
	ibgw_port_mirror(&vca->port, NULL);
	ibgw_switch_of(far->node)->vcas--;
	RCU_INIT_POINTER(far->peer, NULL);
	RCU_INIT_POINTER(vca->port.peer, NULL);
}

/**
 * ibgw_vca_set_mtu() - Change a virtual CA's MTUCap
 * @vca: the virtual CA
 * @mtu: the new value
 *
 * The link is retrained, because a subnet manager reads a port's capabilities again only when its
 * link comes up.
 *
 * Context: Under the fabric's lock.
 */
void ibgw_vca_set_mtu(struct ibgw_vca *vca, enum ib_mtu mtu)
{
	lockdep_assert_held(&vca->fabric->lock);
	WRITE_ONCE(vca->port.mtu_cap, mtu);
	ibgw_port_retrain(vca->fabric, &vca->port);
}
