/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A gateway's piece of the subnet: a root switch with the external ports, and virtual CAs that are
 * attached to it directly or through leaf switches. It is a tree, and no packet turns back in it.
 *
 * Packets read its tables under RCU. Management datagrams wait for a worker, which holds the lock.
 */
#ifndef IBGW_SWITCH_FABRIC_H
#define IBGW_SWITCH_FABRIC_H

#include <linux/mutex.h>
#include <uapi/linux/ibgw.h>

#include "mgmt/node.h"

#define IBGW_EXTPORTS		8
#define IBGW_HCA_PORT		(IBGW_EXTPORTS + 1)
#define IBGW_DIRECT_VCAS	17
/* Every switch has an entry for every LID, so the leaves are as few and as wide as can be. */
#define IBGW_LEAVES		64
#define IBGW_LEAF_VCAS		(IBGW_MAX_SWITCH_PORTS - 1)
#define IBGW_MAX_WAITING_MADS	256
#define IBGW_MAX_VCAS		(IBGW_DIRECT_VCAS + IBGW_LEAVES * IBGW_LEAF_VCAS)

#define IBGW_ROOT_PORTS		(IBGW_HCA_PORT + IBGW_DIRECT_VCAS + IBGW_LEAVES)
/* The depth of a VL's queue from which ops->congested is called. */
#define IBGW_CONGESTED		SZ_32K
#define IBGW_ANY_LID		IBGW_LID_PERMISSIVE

/* What is added to a fabric's GUID, which is its root's, for its other fixed nodes. */
enum ibgw_guid_offset {
	IBGW_GUID_HCA = 1,
	IBGW_GUID_GATEWAY_PORT,
	IBGW_GUID_FIRST_LEAF,
};

struct ibgw_fabric;
struct ibgw_vca;

struct ibgw_vca_ops {
	/* These run under the fabric's lock. Returns false if it has no use for @mad. */
	bool (*mad)(struct ibgw_vca *vca, const struct ib_mad *mad, u16 slid);
	void (*event)(struct ibgw_vca *vca, enum ib_event_type event);
};

/* A virtual CA. */
struct ibgw_vca {
	struct ibgw_node node;
	struct ibgw_port port;
	struct ibgw_fabric *fabric;
	const struct ibgw_vca_ops *ops;
	u16 partition;		/* that it sends in; its owner sets it first */
	u16 pkey;		/* its membership of that, or zero */
};

struct ibgw_switch {
	struct ibgw_node node;
	struct ibgw_fabric *fabric;
	u64 sent_tid;
	unsigned long last_trap;
	u8 traps_in_burst;
	u8 trap_tries;
	u8 renewals;
	u8 vcas;				/* that are attached to it */
	struct ibgw_traffic __percpu *traffic;	/* of each port */
	struct ibgw_forwarding tables;
	struct ibgw_port ports[];
};

/* The external ports that wait for room in one queue. They are woken round robin. */
struct ibgw_waiters {
	unsigned long ports;
	u8 first;
};

/* How packets queue at the external ports. Never changed once the fabric has it. */
struct ibgw_queueing {
	struct ibgw_thresholds limits[IBGW_PRIORITIES];
	u32 largest_size;
	u32 stall_ms;
	struct ibgw_classes vls;	/* unless the subnet manager has its own arbitration */
	struct ibgw_congestion congestion;
	u8 priority_of_sl[IBGW_SLS];
	u8 lossless;			/* the priorities that have PFC */
};

/* An external port: one of the root's first, with a link over a carrier or to the local HCA. */
struct ibgw_extport {
	struct ibgw_link link;
	struct ibgw_fabric *fabric;
	struct ibgw_port *port;
	u8 given_speed;
	u32 went_down;		/* since the worker last looked */
	struct ibgw_waiters waiters[IBGW_DATA_VLS];
};

/* What forwarding knows of a packet's origin. */
struct ibgw_fwd_ctx {
	struct ibgw_fabric *fabric;
	struct ibgw_packet *pkt;	/* NULL unless it came from a link */
	bool from_ethernet;
};

struct ibgw_fabric_ops {
	/* As a link's receive_list. What has no cached flow goes to ibgw_extport_receive(). */
	unsigned int (*fast_path)(struct ibgw_extport *extport, struct sk_buff_head *packets);
	/* In a link's poll: takes a checked packet for a virtual CA that is not for its agents. */
	void (*receive)(struct ibgw_vca *vca, struct sk_buff *skb, struct ibgw_packet *pkt);
	/*
	 * Under the fabric's lock, and it may sleep: packets to or from @lid, which may be
	 * IBGW_ANY_LID, may no longer take the route that they had. See route.h.
	 */
	void (*route_changed)(struct ibgw_fabric *fabric, u16 lid);
	/* A packet from Ethernet makes a VL @depth deep: at least IBGW_CONGESTED or xoff. */
	void (*congested)(struct ibgw_extport *extport, u8 vl, u8 priority, u32 depth);
	/* With bottom halves off: a VL that somebody waited for has room, or is gone. */
	void (*writable)(struct ibgw_fabric *fabric);
	/* Under RTNL: a link that had a rate is gone. */
	void (*rates_changed)(struct ibgw_fabric *fabric);
	/* In a link's poll; see struct ibgw_link_ops. */
	void (*stalled)(struct ibgw_extport *extport, u8 vl, bool stalled);
	/* In a link's poll: the CA for a packet with no DLID, or for a group that it is not in. */
	struct ibgw_vca *(*find_by_gid)(struct ibgw_fabric *fabric, const struct in6_addr *dgid,
					u16 pkey);
	/* Under the fabric's lock, after every wake and at each of several ticks a second. */
	void (*work)(struct ibgw_fabric *fabric, bool tick);
};

struct ibgw_fabric {
	const struct ibgw_fabric_ops *ops;
	struct ibgw_stats __percpu *stats;
	u8 speed;				/* of its own links; the owner sets it first */
	struct ibgw_switch *root;
	/* By the port that they came in at, or 0 from within. Each one's own lock guards it. */
	struct sk_buff_head mads[IBGW_HCA_PORT + 1];
	struct delayed_work tick;
	struct workqueue_struct *queue;
	struct work_struct work;
	/* How many callers have stopped each priority's packets for the virtual CAs. */
	atomic_t backpressure[IBGW_PRIORITIES];
	struct ibgw_waiters backpressure_waiters[IBGW_PRIORITIES];

	/* Guards the rest, and every node in the fabric. Taken after RTNL. */
	struct mutex lock;
	struct ibgw_switch *leaves[IBGW_LEAVES];
	u8 leaf_count;
	u64 new_leaf_tid;			/* the root's trap that is only about new leaves */
	u8 quiet_ticks;				/* since the last SMP or trap, up to U8_MAX */
	unsigned long traps_wait_since;
	struct ibgw_port *to_retrain;
	u8 last_mad_port;			/* the port whose MAD was taken last */
	const struct ibgw_queueing __rcu *queueing;	/* set before the first link */
	struct ibgw_arbitration arbitration[IBGW_HCA_PORT];
	struct ibgw_sl_map *sl_maps;
};

int ibgw_fabric_init(struct ibgw_fabric *fabric, const struct ibgw_fabric_ops *ops, u64 guid,
		     const char *name, struct ibgw_stats __percpu *stats);
void ibgw_fabric_stop(struct ibgw_fabric *fabric);
void ibgw_fabric_destroy(struct ibgw_fabric *fabric);

/* Of a packet that came from a link. */
static inline u8 ibgw_port_of_arrival(const struct sk_buff *skb)
{
	return skb_get_queue_mapping(skb);
}

static_assert((int)IBGW_PORT_STATE_DOWN == IB_PORT_DOWN);
static_assert((int)IBGW_PORT_STATE_ACTIVE == IB_PORT_ACTIVE);

static inline enum ibgw_port_state ibgw_port_state(const struct ibgw_port *port)
{
	return READ_ONCE(port->disabled) ? IBGW_PORT_STATE_DISABLED : READ_ONCE(port->state);
}

/**
 * ibgw_packets_begin() - Enter the context that packets are handled in
 *
 * That is under RCU, with bottom halves off. It lasts until ibgw_packets_end().
 *
 * Context: Any but a hard interrupt.
 */
static inline void ibgw_packets_begin(void)
{
	local_bh_disable();
	rcu_read_lock();
}

static inline void ibgw_packets_end(void)
{
	rcu_read_unlock();
	local_bh_enable();
}

/**
 * ibgw_fabric_wake() - Have the worker run, and call ops->work
 * @fabric: a fabric that has not been stopped
 *
 * Context: Any.
 */
static inline void ibgw_fabric_wake(struct ibgw_fabric *fabric)
{
	queue_work(fabric->queue, &fabric->work);
}

static __always_inline void ibgw_fabric_drop(struct ibgw_fabric *fabric, struct sk_buff *skb,
					     enum ibgw_drop reason)
{
	ibgw_skb_drop(fabric->stats, skb, reason);
}

/**
 * ibgw_vca_path() - Fill in the path of a packet from a virtual CA, without a GRH
 * @vca: the sender, which gives the SLID and the P_Key
 * @dlid: the destination
 * @sl: the service level
 * @path: gets the result
 *
 * Context: Any.
 */
static inline void ibgw_vca_path(const struct ibgw_vca *vca, u16 dlid, u8 sl,
				 struct ibgw_ib_path *path)
{
	path->dlid = dlid;
	path->slid = READ_ONCE(vca->node.lid);
	path->pkey = READ_ONCE(vca->pkey);
	path->sl = sl;
	path->vl = sl % IBGW_DATA_VLS;
	path->global = false;
}

static inline bool ibgw_vca_attached(const struct ibgw_vca *vca)
{
	return rcu_access_pointer(vca->port.peer);
}

static inline bool ibgw_vca_active(const struct ibgw_vca *vca)
{
	return READ_ONCE(vca->port.state) == IB_PORT_ACTIVE;
}

#endif /* IBGW_SWITCH_FABRIC_H */
