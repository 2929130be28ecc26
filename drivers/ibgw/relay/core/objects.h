/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A relay, and its relay ports: all that it holds of an RDMA device for one partition, while that
 * device is present. Packets find the ports under RCU. Nothing that uses a port takes RTNL, because
 * a port may be destroyed under it.
 */
#ifndef IBGW_RELAY_CORE_OBJECTS_H
#define IBGW_RELAY_CORE_OBJECTS_H

#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <rdma/ib_cm.h>

#include "gateway/state/gateway.h"
#include "mgmt/node.h"
#include "pool.h"
#include "qos/qos.h"

#define IBGW_MAX_PROXY_QPS	128
#define IBGW_PROXY_QP_SLOTS	(IBGW_MAX_PROXY_QPS + 1)	/* and the listener */
/* No table has more than 1,024 entries and every hash is seeded, so none needs to grow. */
#define IBGW_RELAY_HASH_BITS	8
/* An entry is evicted only to make room, and only when it has been idle for so long. */
#define IBGW_RELAY_MIN_IDLE	(60 * HZ)

#define IBGW_MAX_SERVICES		64
#define IBGW_MAX_RELAY_CONNECTIONS	16384
#define IBGW_DEFAULT_RELAY_CONNECTIONS	8192
#define IBGW_LEAST_RELAY_MESSAGE	SZ_8K
#define IBGW_MAX_RELAY_MESSAGE		SZ_256K
#define IBGW_MAX_RELAY_SGES		(IBGW_MAX_RELAY_MESSAGE / IBGW_CHUNK_SIZE)
/* An NVMe target with pages of 64 KiB invites a little more than that. */
#define IBGW_DEFAULT_RELAY_MESSAGE	SZ_128K
#define IBGW_DEFAULT_RELAY_BUFFERS	SZ_512M
/* In messages: what one connection takes at the least, and some to spare. */
#define IBGW_LEAST_RELAY_BUFFERS	16
/* In bytes: the staging must hold the largest request. */
#define IBGW_LEAST_HELPER_BUFFERS	SZ_8M

struct ibgw_relay_service {
	u16 first;
	u16 last;
	u8 helper;		/* enum ibgw_helper_id */
};

struct ibgw_relay_settings {
	char device[IB_DEVICE_NAME_MAX];
	u32 port;
	u32 max_connections;
	u32 message;
	u32 buffers;
	unsigned int service_count;
	struct ibgw_relay_service services[IBGW_MAX_SERVICES];
};

struct ibgw_relay_device;
struct ibgw_relay_port;

/* It outlasts its device, and gets new ports when one of that name appears. */
struct ibgw_relay {
	struct ibgw_bypass bypass;
	struct ibgw_gateway *gw;
	struct ibgw_relay_settings settings;
	spinlock_t name_lock;		/* guards settings.device, which follows a renaming */
	/* For each service, the helper for want of which a connection has failed. */
	u8 missing_helpers[IBGW_MAX_SERVICES];

	/* relays_lock guards changes to this group. */
	struct list_head all;
	struct ibgw_relay_device *device;
	bool atomics;			/* the device posts them for the kernel */
	bool awaits_port;		/* its device is back, but a local program has busy_port */
	u16 busy_port;
	unsigned long partitions;	/* a bit for each slot of the gateway */
	struct ibgw_relay_port __rcu *ports[IBGW_MAX_PARTITIONS];

	struct kref ref;		/* the gateway's, and each closer's */
	atomic_t closers;		/* while there are any, it refuses requests */
	atomic_t undrained;		/* sessions */
	wait_queue_head_t drained;

	struct page_pool *skb_pools[];	/* each CPU's, for the packets that its polls build */
};

struct ibgw_proxy_qp;

enum ibgw_datagrams_due {
	IBGW_DATAGRAMS_DUE_PENDING,
	IBGW_DATAGRAMS_DUE_GROUPS,
};

struct ibgw_datagrams {
	struct work_struct work;
	struct sk_buff_head rx_queue;	/* its lock guards it: packets come on any CPU */
	/* Any context sets these bits, so that the work need not look at what has not changed. */
	unsigned long due;
	DECLARE_BITMAP(woken, IBGW_PROXY_QP_SLOTS);

	struct mutex lock;		/* guards the rest */
	struct sk_buff_head pending;	/* for a host, a group or a QP */
	unsigned int pending_count[2];	/* to InfiniBand and to RoCE: each has its own limit */
	struct list_head proxy_qps;	/* most recently used first */
	DECLARE_HASHTABLE(proxy_table, IBGW_RELAY_HASH_BITS);
	struct ibgw_proxy_qp *slots[IBGW_PROXY_QP_SLOTS];
	unsigned int proxy_count;
	struct ibgw_proxy_qp *listener;	/* the QP that is in the groups */
	struct list_head groups;
	DECLARE_HASHTABLE(group_table, IBGW_RELAY_HASH_BITS);
	unsigned int group_count;
	bool groups_full;		/* at the last sync */
	unsigned long next_sync;
	u16 pkey_index;			/* that the QPs were given */
	bool stopped;
};

struct ibgw_relay_hosts {
	struct ib_event_handler events;

	spinlock_t lock;		/* guards the rest, with bottom halves off */
	struct list_head lru;		/* most recently used first */
	DECLARE_HASHTABLE(by_address, IBGW_RELAY_HASH_BITS);
	DECLARE_HASHTABLE(by_gid, IBGW_RELAY_HASH_BITS);
	DECLARE_HASHTABLE(by_lid, IBGW_RELAY_HASH_BITS);
	unsigned int count;
	u64 invalid_before;		/* in jiffies: older paths are not used, */
	u64 refresh_time;		/* or are asked for again by the tick */
	u64 last_answer;		/* of the SA */
	union ib_gid unknown_gids[16];	/* senders whose IP address the tick is to find */
	unsigned int unknown_count;
};

struct ibgw_relay_port {
	struct list_head all;
	struct ibgw_relay *relay;
	struct ibgw_gateway *gw;
	struct ibgw_partition *part;
	struct ib_device *device;
	u32 port_num;
	struct ib_pd *pd;		/* it has no key that a remote host could use */
	struct ib_sa_client sa;
	struct packet_type arp;
	struct delayed_work tick;
	struct ibgw_pool pool;
	struct mutex srqs_lock;		/* guards the list, and its members' users */
	struct list_head srqs;
	atomic_t backlog[IBGW_PRIORITIES];	/* bytes of packets that wait for the streams */
	struct ibgw_datagrams datagrams;
	struct ibgw_relay_hosts hosts;
	u32 seed;			/* of its hashes */
	wait_queue_head_t changed;	/* a host was resolved, or a session has gone */

	/* The tick writes these. */
	u64 port_guid;
	u16 pkey;
	u16 pkey_index;
	u8 mtu;				/* the port's */
	int ipoib_index;		/* in the gateway's namespace */
	u32 ipoib_qkey;
	enum ibgw_relay_state state;
	bool needs_carrier;
	bool sibling_has_uplinks;
	unsigned long queried_at;	/* the device, for the port's state */
	unsigned long outage_at;	/* the last tick that found one */
	bool keepalives_due;
	unsigned long next_scan;
	u32 scanned;			/* addresses so far, while an ARP scan runs */
	bool scan_due;			/* anyone sets it */

	/* The lock of session.c's table guards these. */
	struct list_head sessions;	/* read under RCU */
	unsigned int session_count;

	/* ibgw_sessions_stop() writes these two. */
	bool stopping;
	unsigned long stop_time;	/* when sessions cease to wait for receivers */
	atomic_t discards;
};

/* The addresses of a packet on Ethernet. */
struct ibgw_relay_addrs {
	struct in6_addr host;		/* on InfiniBand; or a group, toward it */
	struct in6_addr peer;		/* or a group, toward Ethernet */
	u8 priority;
};

/* Under RCU. @port is never NULL in the loop. */
#define ibgw_for_each_port_of_relay(relay, port) \
	for (int __slot = 0; ((port) = ibgw_relay_next_port(relay, &__slot));)

static inline struct ibgw_relay_port *ibgw_relay_next_port(const struct ibgw_relay *relay,
							   int *slot)
{
	struct ibgw_relay_port *port = NULL;

	while (!port && *slot < IBGW_MAX_PARTITIONS)
		port = rcu_dereference(relay->ports[(*slot)++]);
	return port;
}

static inline u8 ibgw_relay_port_priority(struct ibgw_relay_port *port, u8 sl)
{
	u8 priority;

	rcu_read_lock();
	priority = ibgw_qos_profile(&port->gw->qos)->queueing.priority_of_sl[sl % IBGW_SLS];
	rcu_read_unlock();
	return priority;
}

static inline void ibgw_datagrams_wake(struct ibgw_relay_port *port)
{
	queue_work(system_dfl_wq, &port->datagrams.work);
}

/* What the pending datagrams wait for may have happened. */
static inline void ibgw_datagrams_retry(struct ibgw_relay_port *port)
{
	set_bit(IBGW_DATAGRAMS_DUE_PENDING, &port->datagrams.due);
	ibgw_datagrams_wake(port);
}

static inline u32 ibgw_relay_port_hash(const struct ibgw_relay_port *port,
				       const struct in6_addr *address, u32 number)
{
	return jhash2((__force const u32 *)address->s6_addr32, ARRAY_SIZE(address->s6_addr32),
		      port->seed + number);
}

static inline bool ibgw_relay_port_stopping(const struct ibgw_relay_port *port)
{
	/* Pairs with ibgw_sessions_stop(): the time is written. */
	return smp_load_acquire(&port->stopping);
}

#endif /* IBGW_RELAY_CORE_OBJECTS_H */
