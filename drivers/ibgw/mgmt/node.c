// SPDX-License-Identifier: GPL-2.0-or-later
#include "node.h"

#include <linux/slab.h>

#include "trace.h"

#define DEFAULT_GID_PREFIX 0xfe80000000000000ULL

/**
 * ibgw_node_init() - Set up a CA or a switch as it is before any subnet manager has seen it
 * @node: zeroed
 * @ops: the owner's callbacks
 * @guid: the node's, and its system image's
 * @ports: zeroed; from port 0 on a switch, and from port 1 on a CA
 * @last_port: the highest port number
 * @forwarding: zeroed tables, which make the node a switch, or NULL
 *
 * Context: Before @node is in use.
 */
void ibgw_node_init(struct ibgw_node *node, const struct ibgw_node_ops *ops, u64 guid,
		    struct ibgw_port *ports, u8 last_port, struct ibgw_forwarding *forwarding)
{
	unsigned int number;

	node->ops = ops;
	node->guid = guid;
	node->system_guid = guid;
	node->ports = ports;
	node->last_port = last_port;
	node->forwarding = forwarding;
	node->gid_prefix = cpu_to_be64(DEFAULT_GID_PREFIX);
	node->capabilities = IB_PORT_SYS_IMAGE_GUID_SUP | IB_PORT_EXTENDED_SPEEDS_SUP |
			     IB_PORT_CAP_MASK2_SUP;
	/* IPoIB reads index 0 once, before any subnet manager has written the table. */
	node->pkeys[0] = IBGW_PKEY_DEFAULT;

	for (number = forwarding ? 0 : 1; number <= last_port; number++) {
		struct ibgw_port *port = ibgw_node_port(node, number);

		port->node = node;
		port->number = number;
		port->state = number ? IB_PORT_DOWN : IB_PORT_ACTIVE;
		port->mtu_cap = IB_MTU_4096;
		port->neighbor_mtu = IB_MTU_4096;
		port->speed = IBGW_LINK_EDR;
		port->operational_vls = IBGW_EIGHT_VLS;
	}
	if (forwarding) {
		memset(forwarding->unicast, IBGW_NO_PORT, sizeof(forwarding->unicast));
		node->capabilities |= IB_PORT_TRAP_SUP;
	}
}

/* Frees what the subnet manager has added to a switch's tables, which nothing uses any more. */
void ibgw_forwarding_destroy(struct ibgw_forwarding *tables)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(tables->multicast); i++)
		kfree(tables->multicast[i]);
}

/**
 * ibgw_node_port() - Look up a node's port
 * @node: the node
 * @number: any port number
 *
 * Context: Any.
 * Return: The port, or NULL if @node has no such port.
 */
struct ibgw_port *ibgw_node_port(struct ibgw_node *node, unsigned int number)
{
	if (number > node->last_port)
		return NULL;
	if (node->forwarding)
		return &node->ports[number];
	return number ? &node->ports[number - 1] : NULL;
}

/**
 * ibgw_node_find_pkey() - Find the entry of a node's P_Key table that admits a packet
 * @node: the receiver
 * @pkey: the packet's key
 *
 * Context: Any.
 * Return: The entry's index, a full membership's if there is one, or -ENOENT.
 */
int ibgw_node_find_pkey(const struct ibgw_node *node, u16 pkey)
{
	int i, found = -ENOENT;

	for (i = 0; i < IBGW_PKEYS; i++) {
		u16 own = READ_ONCE(node->pkeys[i]);

		if (!ibgw_pkey_match(own, pkey))
			continue;
		if (own & IBGW_PKEY_FULL)
			return i;
		found = i;
	}
	return found;
}

/**
 * ibgw_node_membership() - Find the P_Key that a node sends with in a partition
 * @node: the sender
 * @partition: the partition's key, whose membership bit is ignored
 *
 * Context: Any.
 * Return: The key, or zero if @node is no member.
 */
u16 ibgw_node_membership(const struct ibgw_node *node, u16 partition)
{
	int index = ibgw_node_find_pkey(node, partition | IBGW_PKEY_FULL);

	return index < 0 ? 0 : READ_ONCE(node->pkeys[index]);
}

/**
 * ibgw_node_gid() - Compose a node's only GID
 * @node: the node
 * @gid: gets the subnet prefix and the GUID
 *
 * Context: Any.
 */
void ibgw_node_gid(const struct ibgw_node *node, struct in6_addr *gid)
{
	put_unaligned(READ_ONCE(node->gid_prefix), (__be64 *)gid->s6_addr);
	put_unaligned_be64(node->guid, gid->s6_addr + sizeof(__be64));
}

/**
 * ibgw_node_changed() - Note a change that a CA must report with trap 144 or 145
 * @node: the CA
 * @change: what its owner has changed
 *
 * A subnet manager reads everything when a link comes up, and PortInfo once more as it activates
 * the port. A change that it is yet to read is not noted, since the trap would only cost the subnet
 * another sweep.
 *
 * Context: Serialised by the node's owner.
 */
void ibgw_node_changed(struct ibgw_node *node, enum ibgw_change change)
{
	if (node->ports->state >= (change == IBGW_CHANGE_CAPABILITIES ? IB_PORT_ACTIVE :
									IB_PORT_INIT))
		node->changes.waiting |= change;
}

void ibgw_port_set_state(struct ibgw_port *port, enum ib_port_state state)
{
	static const char *const names[] = { "", "down", "init", "armed", "active" };
	bool was_active = port->state == IB_PORT_ACTIVE, active = state == IB_PORT_ACTIVE;
	bool passed_data = port->state >= IB_PORT_ARMED;
	struct ibgw_node *node = port->node;

	if (state != port->state)
		trace_ibgw_port_state(node->description, port->number, names[port->state],
				      names[state]);
	WRITE_ONCE(port->state, state);
	if (passed_data && state < IB_PORT_ARMED)
		ibgw_port_changed(port);
	/* IPoIB flushes on every event, so there must be none without a change. */
	if (!node->forwarding && was_active != active)
		node->ops->event(node, was_active ? IB_EVENT_PORT_ERR : IB_EVENT_PORT_ACTIVE);
}

/**
 * ibgw_port_set_link() - Make a port's state follow its physical link
 * @port: the port
 * @up: whether the link is up
 *
 * After a change the port is in Init or Down, and a switch has trap 128 pending. This may call the
 * node's ops.
 *
 * Context: Serialised by the node's owner.
 */
void ibgw_port_set_link(struct ibgw_port *port, bool up)
{
	bool was_up = port->state != IB_PORT_DOWN;
	struct ibgw_node *node = port->node;

	if (up == was_up)
		return;
	/* A link within the gateway cannot fail: it goes with its peer, or to change its MTU. */
	if (!up && (port->disabled || !rcu_access_pointer(port->peer)))
		atomic64_inc(&port->counters[IBGW_PORT_LINK_DOWNED]);
	ibgw_port_set_state(port, up ? IB_PORT_INIT : IB_PORT_DOWN);
	if (node->forwarding) {
		node->forwarding->port_state_changed = true;
		node->forwarding->change_unread = true;
		node->trap_pending = true;
		node->trap_tid++;
	} else {
		node->changes.waiting = 0;
		node->trap_pending = false;
	}
}

/**
 * ibgw_port_phys_state() - Compute PortInfo's PortPhysicalState
 * @port: the port
 *
 * Context: Serialised by the node's owner.
 * Return: An enum ib_port_phys_state.
 */
u8 ibgw_port_phys_state(const struct ibgw_port *port)
{
	if (port->disabled)
		return IB_PORT_PHYS_STATE_DISABLED;
	return port->state == IB_PORT_DOWN ? IB_PORT_PHYS_STATE_POLLING :
					     IB_PORT_PHYS_STATE_LINK_UP;
}

/**
 * ibgw_port_count_drop() - Count a drop in the nearest of a port's standard counters
 * @port: the port
 * @reason: why; many reasons have no standard counter
 *
 * Context: Any.
 */
void ibgw_port_count_drop(struct ibgw_port *port, enum ibgw_drop reason)
{
	enum ibgw_port_counter counter;

	switch (reason) {
	case IBGW_DROP_TRUNCATED:
	case IBGW_DROP_BAD_LENGTH:
	case IBGW_DROP_BAD_HEADER:
	case IBGW_DROP_OVERSIZE:
	case IBGW_DROP_BAD_ICRC:
	case IBGW_DROP_LINK_BAD_FRAME:
	case IBGW_DROP_LINK_LOST_FRAME:
		counter = IBGW_PORT_RCV_ERRORS;
		break;
	case IBGW_DROP_NO_ROUTE:
	case IBGW_DROP_SL_UNMAPPED:
		counter = IBGW_PORT_RELAY_ERRORS;
		break;
	case IBGW_DROP_QUEUE_FULL:
	case IBGW_DROP_BUFFER_FULL:
	case IBGW_DROP_HEADROOM_FULL:
	case IBGW_DROP_VL_STALLED:
		counter = IBGW_PORT_XMIT_DISCARDS;
		break;
	case IBGW_DROP_LINK_NO_CREDIT:
		counter = IBGW_PORT_OVERRUNS;
		break;
	case IBGW_DROP_VL15_FULL:
		counter = IBGW_PORT_VL15_DROPPED;
		break;
	default:
		return;
	}
	atomic64_inc(&port->counters[counter]);
}

u64 ibgw_port_counter(const struct ibgw_port *port, enum ibgw_port_counter counter)
{
	u64 count = atomic64_read(&port->counters[counter]);

	if (port->traffic && counter < IBGW_PORT_XMIT_MULTICAST)
		count += ibgw_stats_sum(&port->traffic->counts[counter ^ port->mirrors_traffic]);
	return count;
}

/* Adds the shared counters to the port's own, or subtracts them. */
static void ibgw_port_fold_traffic(struct ibgw_port *port, s64 sign)
{
	int i;

	for (i = 0; port->traffic && i < IBGW_PORT_XMIT_MULTICAST; i++) {
		u64 shared = ibgw_stats_sum(&port->traffic->counts[i ^ port->mirrors_traffic]);

		atomic64_add(sign * shared, &port->counters[i]);
	}
}

/**
 * ibgw_port_mirror() - Let a port share the per-CPU traffic counters of its far end
 * @port: the port, whose counters keep their values
 * @far: the far end, or NULL to stop sharing
 *
 * Context: Serialised by the node's owner.
 */
void ibgw_port_mirror(struct ibgw_port *port, const struct ibgw_port *far)
{
	ibgw_port_fold_traffic(port, 1);
	port->traffic = far ? far->traffic : NULL;
	port->mirrors_traffic = true;
	ibgw_port_fold_traffic(port, -1);
}
