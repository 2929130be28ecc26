/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Nodes and ports as a subnet manager sees them: the HCA, the switches and the virtual CAs alike.
 *
 * Nothing in mgmt/ locks. Only a switch's agent and a node's ops may sleep. A node's owner
 * serialises all calls for it, and the data path reads single fields with READ_ONCE().
 */
#ifndef IBGW_MGMT_NODE_H
#define IBGW_MGMT_NODE_H

#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#include "link/link.h"

#define IBGW_PKEYS		32
#define IBGW_VENDOR_ID		0x020000	/* locally administered */
#define IBGW_UNICAST_LIDS	IBGW_LID_MULTICAST
#define IBGW_MULTICAST_LIDS	0x4000
#define IBGW_MULTICAST_BLOCK	32		/* LIDs */
#define IBGW_MAX_SWITCH_PORTS	254
#define IBGW_NO_PORT		0xff
#define IBGW_SLS		16
#define IBGW_ARBITRATION_ENTRIES 8
#define IBGW_EIGHT_VLS		4		/* PortInfo's code for 1, 2, 4 and 8 is 1 to 4 */

/* PortInfo's bits. */
#define IBGW_ENFORCE_INBOUND	0x08
#define IBGW_ENFORCE_OUTBOUND	0x04

enum ibgw_port_counter {
	IBGW_PORT_XMIT_BYTES,
	IBGW_PORT_RCV_BYTES,
	IBGW_PORT_XMIT_UNICAST,
	IBGW_PORT_RCV_UNICAST,
	IBGW_PORT_XMIT_MULTICAST,
	IBGW_PORT_RCV_MULTICAST,
	IBGW_PORT_LINK_DOWNED,
	IBGW_PORT_RCV_ERRORS,
	IBGW_PORT_RELAY_ERRORS,
	IBGW_PORT_XMIT_DISCARDS,
	IBGW_PORT_OVERRUNS,
	IBGW_PORT_VL15_DROPPED,
	IBGW_PORT_XMIT_CONSTRAINTS,
	IBGW_PORT_RCV_CONSTRAINTS,
	IBGW_PORT_COUNTERS
};

/* The first four counters. A link's two ends see each pair swapped. */
struct ibgw_traffic {
	u64 counts[IBGW_PORT_XMIT_MULTICAST];
};

struct ibgw_sl_map {
	u8 vls[IBGW_SLS];	/* VL15 means that the SL is dropped */
};

struct ibgw_vl_weight {
	u8 vl;
	u8 weight;
};

struct ibgw_arbitration {
	struct ibgw_vl_weight low[IBGW_ARBITRATION_ENTRIES];
	struct ibgw_vl_weight high[IBGW_ARBITRATION_ENTRIES];
	u8 high_limit;
};

struct ibgw_port {
	struct ibgw_node *node;
	u8 number;
	u8 state;		/* enum ib_port_state */
	bool disabled;
	u8 mtu_cap;
	u8 neighbor_mtu;
	u8 speed;		/* enum ibgw_link_speed */
	u8 hoq_life;		/* only kept for the subnet manager, like thresholds */
	u8 thresholds;
	u8 operational_vls;	/* PortInfo's code */
	u8 enforcement;		/* of pkeys[], which only a switch's external ports use */
	struct ibgw_arbitration *arbitration;	/* only where there are queues: at a link */

	/* A switch port's far end: across a link, or a port in the same gateway. */
	struct ibgw_link __rcu *link;
	struct ibgw_port __rcu *peer;
	u16 pkeys[IBGW_PKEYS];

	/* A counter is the sum of the two. Inside a gateway, a port may share its far end's. */
	atomic64_t counters[IBGW_PORT_COUNTERS];
	struct ibgw_traffic __percpu *traffic;
	bool mirrors_traffic;
};

/* For each LID, a bit for each port. */
struct ibgw_multicast_block {
	u64 ports[IBGW_MULTICAST_BLOCK][BITS_TO_U64(IBGW_MAX_SWITCH_PORTS + 1)];
};

struct ibgw_forwarding {
	u8 unicast[IBGW_UNICAST_LIDS];
	/* Each is NULL until a group in it has a port, and then lasts as long as the switch. */
	struct ibgw_multicast_block *multicast[IBGW_MULTICAST_LIDS / IBGW_MULTICAST_BLOCK];
	u16 unicast_top;
	u8 life_time;
	bool port_state_changed;
	bool change_unread;		/* it has come since SwitchInfo was last read */
};

struct ibgw_node_ops {
	void (*event)(struct ibgw_node *node, enum ib_event_type event);
	/* The subnet manager took the port down, or changed port->disabled. */
	void (*retrain)(struct ibgw_port *port);
	/* It changed port->arbitration. */
	void (*reschedule)(struct ibgw_port *port);
	/*
	 * For an owner that caches routes; both may be NULL. After the change: packets to or from
	 * the LIDs of @lid and @lmc, or packets through @port, may no longer pass as they did.
	 */
	void (*lids_changed)(struct ibgw_node *node, u16 lid, u8 lmc);
	void (*port_changed)(struct ibgw_port *port);
};

/* A key violation that waits for its trap. Any CPU may record one. */
struct ibgw_violation {
	unsigned long taken;	/* bit 0, which guards the details, until the trap is built */
	u16 trap;		/* its number, once the details are written */
	u8 details[54];
};

enum ibgw_change {
	IBGW_CHANGE_CAPABILITIES	= BIT(0),
	IBGW_CHANGE_DESCRIPTION		= BIT(1),
	IBGW_CHANGE_SYSTEM_GUID		= BIT(2),
};

/* What a CA has changed of its own accord, and so has to tell the subnet manager. */
struct ibgw_changes {
	u8 waiting;
	u8 trapped;		/* what the latest trap is about */
	u8 tries;
};

/* Every CA here has one port and a switch has one address, so the address is the node's. */
struct ibgw_node {
	const struct ibgw_node_ops *ops;
	u64 guid;
	u64 system_guid;
	char description[IB_DEVICE_NODE_DESC_MAX];
	struct ibgw_forwarding *forwarding;	/* only a switch has it */
	struct ibgw_port *ports;		/* from port 0 on a switch, from port 1 on a CA */
	u8 last_port;
	struct ibgw_sl_map *sl_maps;		/* only a node with links has them */

	u16 lid;
	u8 lmc;
	u16 sm_lid;
	u8 sm_sl;
	u8 subnet_timeout;
	u32 capabilities;
	__be64 gid_prefix;
	__be64 mkey;
	__be16 mkey_lease;
	u8 mkey_protection;
	bool mkey_lease_running;
	unsigned long mkey_lease_end;
	u16 mkey_violations;
	u16 pkey_violations;
	u16 qkey_violations;
	u16 pkeys[IBGW_PKEYS];

	u64 trap_tid;
	bool trap_pending;			/* until the subnet manager represses it */
	unsigned long last_trap;		/* of a change or a violation */
	struct ibgw_changes changes;
	struct ibgw_violation violation;

	u32 node_info_queries;			/* since its owner last cleared this */
	unsigned long last_node_info_query;
};

void ibgw_node_init(struct ibgw_node *node, const struct ibgw_node_ops *ops, u64 guid,
		    struct ibgw_port *ports, u8 last_port, struct ibgw_forwarding *forwarding);
void ibgw_forwarding_destroy(struct ibgw_forwarding *tables);
struct ibgw_port *ibgw_node_port(struct ibgw_node *node, unsigned int number);
int ibgw_node_find_pkey(const struct ibgw_node *node, u16 pkey);
u16 ibgw_node_membership(const struct ibgw_node *node, u16 partition);
void ibgw_node_gid(const struct ibgw_node *node, struct in6_addr *gid);
void ibgw_node_changed(struct ibgw_node *node, enum ibgw_change change);

void ibgw_port_set_link(struct ibgw_port *port, bool up);
void ibgw_port_set_state(struct ibgw_port *port, enum ib_port_state state);
u8 ibgw_port_phys_state(const struct ibgw_port *port);
u64 ibgw_port_counter(const struct ibgw_port *port, enum ibgw_port_counter counter);
void ibgw_port_mirror(struct ibgw_port *port, const struct ibgw_port *far);
void ibgw_port_count_drop(struct ibgw_port *port, enum ibgw_drop reason);

static inline void ibgw_node_lids_changed(struct ibgw_node *node, u16 lid, u8 lmc)
{
	if (node->ops->lids_changed)
		node->ops->lids_changed(node, lid, lmc);
}

/* A switch's port 0 stands for all of its ports. */
static inline void ibgw_port_changed(struct ibgw_port *port)
{
	if (port->node->ops->port_changed)
		port->node->ops->port_changed(port);
}

/* For a new setting. Nothing passes a port before it is armed, and that is when most are made. */
static inline void ibgw_port_reconfigured(struct ibgw_port *port)
{
	if (port->state >= IB_PORT_ARMED)
		ibgw_port_changed(port);
}

/* A bit for each of a switch's 64 ports from @first on, which is a multiple of 64. */
static inline u64 ibgw_node_multicast_ports(const struct ibgw_node *node, u16 mlid, u8 first)
{
	unsigned int group = mlid - IBGW_LID_MULTICAST;
	const struct ibgw_multicast_block *block;

	/* Pairs with ibgw_sma_mft_set(). */
	block = smp_load_acquire(&node->forwarding->multicast[group / IBGW_MULTICAST_BLOCK]);
	return block ? READ_ONCE(block->ports[group % IBGW_MULTICAST_BLOCK][first / 64]) : 0;
}

/* On a CA, both port numbers are zero. */
static inline struct ibgw_sl_map *ibgw_node_sl_map(const struct ibgw_node *node, u8 in, u8 out)
{
	return &node->sl_maps[out * (node->last_port + 1) + in];
}

/* A data VL that @port operates, or IBGW_VL15 if the SL is to be dropped. */
static inline u8 ibgw_port_vl(const struct ibgw_port *port, const struct ibgw_sl_map *map, u8 sl)
{
	u8 vl = READ_ONCE(map->vls[sl]);

	return vl == IBGW_VL15 ? vl : vl & (BIT(READ_ONCE(port->operational_vls) - 1) - 1);
}

static inline bool ibgw_node_has_lid(const struct ibgw_node *node, u16 lid)
{
	return lid && lid >> READ_ONCE(node->lmc) == READ_ONCE(node->lid) >> READ_ONCE(node->lmc);
}

/* Subnet management needs only a link; the rest waits until the port is armed. */
static inline bool ibgw_port_passes(const struct ibgw_port *port, const struct ibgw_lrh *lrh)
{
	return READ_ONCE(port->state) >= (ibgw_lrh_vl(lrh) == IBGW_VL15 ? IB_PORT_INIT :
									  IB_PORT_ARMED);
}

/* With bottom halves off. */
static __always_inline void ibgw_traffic_count(struct ibgw_traffic __percpu *traffic, bool out,
					       unsigned int packets, unsigned int bytes)
{
	__this_cpu_add(traffic->counts[out ? IBGW_PORT_XMIT_BYTES : IBGW_PORT_RCV_BYTES], bytes);
	__this_cpu_add(traffic->counts[out ? IBGW_PORT_XMIT_UNICAST : IBGW_PORT_RCV_UNICAST],
		       packets);
}

static inline void ibgw_port_count(struct ibgw_port *port, const struct sk_buff *skb,
				   enum ibgw_port_counter bytes, enum ibgw_port_counter unicast,
				   enum ibgw_port_counter multicast)
{
	u16 dlid = be16_to_cpu(ibgw_skb_lrh(skb)->dlid);

	atomic64_add(skb->len, &port->counters[bytes]);
	atomic64_inc(&port->counters[ibgw_lid_is_multicast(dlid) ? multicast : unicast]);
}

static inline void ibgw_port_count_xmit(struct ibgw_port *port, const struct sk_buff *skb)
{
	ibgw_port_count(port, skb, IBGW_PORT_XMIT_BYTES, IBGW_PORT_XMIT_UNICAST,
			IBGW_PORT_XMIT_MULTICAST);
}

static inline void ibgw_port_count_rcv(struct ibgw_port *port, const struct sk_buff *skb)
{
	ibgw_port_count(port, skb, IBGW_PORT_RCV_BYTES, IBGW_PORT_RCV_UNICAST,
			IBGW_PORT_RCV_MULTICAST);
}

#endif /* IBGW_MGMT_NODE_H */
