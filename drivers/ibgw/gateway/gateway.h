/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A gateway: a fabric whose virtual CAs stand for RoCE peers, and the netdev through which their
 * packets reach Linux. Its memory is the netdev's. RTNL guards its configuration.
 *
 * Packets are handled under RCU with bottom halves off. A function that returns a verdict has taken
 * its packet if that is IBGW_PASS, and otherwise leaves it to ibgw_drop_or_queue(). Functions
 * whose names end in _work or _tick run under the fabric's lock.
 */
#ifndef IBGW_GATEWAY_GATEWAY_H
#define IBGW_GATEWAY_GATEWAY_H

#include <linux/hashtable.h>
#include <linux/siphash.h>
#include <linux/xarray.h>

#include "meter.h"
#include "partition.h"
#include "qos/qos.h"
#include "table.h"

#define IBGW_MAX_GATEWAYS	8
#define IBGW_MAX_PREFIXES	64
#define IBGW_MAX_ADDRESSES	16384
#define IBGW_MAX_DOMAIN		0xfff
#define IBGW_GUID_DOMAIN	0x00fff00000000000ULL
#define IBGW_MAX_ID		0x7fff
#define IBGW_MAX_SHARES		16
#define IBGW_MAX_SHORTCUTS	8
#define IBGW_HCA_SUFFIX		"_ib"
/* The same for every virtual CA, and above any QPN that the software HCA hands out. */
#define IBGW_IPOIB_QPN		0xff0001

struct ibgw_hca;
struct ibgw_host;
struct ibgw_prefix;

/* Work that should not wait for the next tick. */
enum ibgw_due {
	IBGW_DUE_RETRY,
	IBGW_DUE_RESOLVE,
	IBGW_DUE_LEARN,
	IBGW_DUE_ANNOUNCE,
	IBGW_DUE_GROUPS,
	IBGW_DUE_SHARES,
	IBGW_DUE_CLAIMS,
};

/* Takes the place of the switch, for all that the netdev transmits. The relay is one. */
struct ibgw_bypass {
	enum ibgw_drop (*transmit)(struct ibgw_bypass *bypass, struct sk_buff *skb);
	/* Under RTNL. */
	void (*remove)(struct ibgw_bypass *bypass);
	bool up;
};

/* See express.h. */
struct ibgw_express_table {
	struct hlist_head *buckets;
	u64 seed;
	/* Guards changes to the buckets and the counts, with bottom halves off. */
	spinlock_t lock ____cacheline_aligned_in_smp;
	struct ibgw_quota quota;
	unsigned int count;
	int weeded;		/* the worker's, like the next: the generation at its last look */
	unsigned long expiry;
};

/* The groups that wait to be joined or left. Partitions take turns. */
struct ibgw_group_queues {
	struct list_head waiting[IBGW_MAX_PARTITIONS];
	unsigned long busy;	/* a bit for each list that is in use */
	unsigned long last_review;
	u8 turn;
};

/* With bottom halves off. */
struct ibgw_gateway_cpu {
	struct list_head batch;		/* for Linux to receive together, all of one priority */
	u32 batch_bytes;
	u8 batch_priority;
	int generation;			/* the fabric's, as the present packet set out */
};

struct ibgw_gateway {
	struct ibgw_qos qos;	/* first, for ibgw_qos_of() */
	struct net_device *dev;
	struct ibgw_stats __percpu *stats;
	struct ibgw_hca *hca;
	struct ibgw_gateway_cpu __percpu *cpu;
	struct ibgw_bypass __rcu *bypass;
	struct net_device *shortcuts[IBGW_MAX_SHORTCUTS];
	unsigned int shortcut_count;
	u64 guid;
	u16 domain;
	u16 id;			/* zero if its GUID is random */
	bool mtu_raised;	/* for a bridge */
	unsigned long due;
	struct ibgw_fabric fabric;

	/* The fabric's lock guards changes to this group. Packets read it under RCU. */
	struct ibgw_vca port;	/* speaks IPoIB for the netdev, and asks the SA for all */
	struct ibgw_sa_client sa;
	unsigned long partitions_used;	/* RTNL guards changes too */
	struct ibgw_partition partitions[IBGW_MAX_PARTITIONS];
	u32 shares_owned;		/* a bit for each, by its number */
	unsigned long next_vacancy;	/* the peer to ask the SA about next */
	unsigned int vacancy_queries;	/* such questions that are under way */
	DECLARE_HASHTABLE(peers_by_address, 10);
	struct xarray peers;
	unsigned int peer_count;
	struct ibgw_quota peer_quota;
	u64 hash_seed;			/* odd; it never changes */
	struct ibgw_prefix __rcu *prefixes[IBGW_MAX_PREFIXES];
	struct socket *probe_sockets[IBGW_MAX_PARTITIONS][IBGW_FAMILIES];
	siphash_key_t probe_key;
	int routes_seen[IBGW_FAMILIES];
	u8 route_looks_due;
	unsigned long next_second;
	u8 reported[IBGW_HCA_PORT];	/* each port's state */

	/* The xarray's lock guards changes to this group, with bottom halves off. */
	DECLARE_HASHTABLE(hosts_by_mac, 10);
	struct xarray hosts;
	unsigned int host_count;	/* of those that are present */
	struct ibgw_quota host_quota;
	struct list_head doubted_hosts;	/* to ask the SA about */
	struct list_head absent_hosts;	/* in the order in which they left */

	/* Each of the rest has its own lock. */
	struct ibgw_express_table express;
	struct ibgw_flow_stats_table meters;
	struct ibgw_table addresses;	/* of the hosts */
	struct list_head doubted_addresses;	/* that table's lock guards it */
	struct ibgw_table lookups;	/* hosts that the SA is asked about */
	struct list_head wanted_lookups;	/* that table's lock guards it */
	struct ibgw_table candidates;	/* addresses that may become peers */
	struct ibgw_table stations;	/* hosts beyond a bridge */
	struct ibgw_table connections;	/* those from a host's other addresses */
	struct ibgw_table groups;
	struct ibgw_group_queues group_queues;	/* that table's lock guards them */
	struct ibgw_table flows;	/* for congestion notices */
	struct ibgw_table held;		/* flows whose packets wait */
	struct ibgw_quota followers;	/* behind each flow's first; that table's lock guards it */
};

struct ibgw_gateway_settings {
	const char *name;
	u16 domain;
	u16 id;
	u8 speed;
};

static inline struct ibgw_gateway *ibgw_gateway_of(struct ibgw_fabric *fabric)
{
	return container_of(fabric, struct ibgw_gateway, fabric);
}

/* For a hashtable whose keys a sender chooses: without the seed, none can make a bucket long. */
static inline u32 ibgw_gateway_hash(const struct ibgw_gateway *gw, u64 key)
{
	return upper_32_bits(key * gw->hash_seed);
}

/* These need RCU, RTNL or the fabric's lock. The first partition from @slot on, if any. */
static inline struct ibgw_partition *ibgw_partition_from(struct ibgw_gateway *gw, unsigned int slot)
{
	/* Pairs with ibgw_partition_add(). */
	u64 rest = (u64)smp_load_acquire(&gw->partitions_used) >> slot;

	return rest ? &gw->partitions[slot + __ffs64(rest)] : NULL;
}

static inline struct ibgw_partition *ibgw_partition_after(const struct ibgw_partition *part)
{
	return ibgw_partition_from(part->gw, part - part->gw->partitions + 1);
}

static inline struct ibgw_partition *ibgw_partition_by_vlan(struct ibgw_gateway *gw, u16 vlan)
{
	struct ibgw_partition *part;

	for (part = ibgw_partition_from(gw, 0); part; part = ibgw_partition_after(part))
		if (part->vlan == vlan)
			break;
	return part;
}

static inline struct ibgw_partition *ibgw_partition_by_pkey(struct ibgw_gateway *gw, u16 pkey)
{
	struct ibgw_partition *part;

	for (part = ibgw_partition_from(gw, 0); part; part = ibgw_partition_after(part))
		if (part->pkey == (pkey & ~IBGW_PKEY_FULL))
			break;
	return part;
}

/* From the gateway port. */
static inline void ibgw_partition_path(const struct ibgw_partition *part, u16 dlid, u8 sl,
				       struct ibgw_ib_path *path)
{
	ibgw_vca_path(&part->gw->port, dlid, sl, path);
	path->pkey = READ_ONCE(part->membership);
}

/* A verdict for an intact packet that may pass soon. It is dropped for @reason if it does not. */
static inline enum ibgw_drop ibgw_wait(enum ibgw_drop reason)
{
	return reason | IBGW_DROP_UNLESS_SOON;
}

/* For callers whose verdict on a message is their verdict on its packet. */
static inline enum ibgw_drop ibgw_consume_unless(enum ibgw_drop drop, struct sk_buff *skb)
{
	if (!drop)
		consume_skb(skb);
	return drop;
}

static inline void ibgw_gateway_wake(struct ibgw_gateway *gw, enum ibgw_due work)
{
	/* A worker that is running may take the bit at once, and must then find the work. */
	smp_mb__before_atomic();
	set_bit(work, &gw->due);
	ibgw_fabric_wake(&gw->fabric);
}

static inline bool ibgw_gateway_bypass_up(const struct ibgw_gateway *gw)
{
	const struct ibgw_bypass *bypass;
	bool up;

	rcu_read_lock();
	bypass = rcu_dereference(gw->bypass);
	up = bypass && READ_ONCE(bypass->up);
	rcu_read_unlock();
	return up;
}

static inline bool ibgw_gateway_meters(const struct ibgw_gateway *gw)
{
	return READ_ONCE(gw->meters.settings.enabled);
}

/* gateway.c */
int ibgw_gateway_module_init(void);
void ibgw_gateway_module_exit(void);
int ibgw_gateway_create(struct net *net, const struct ibgw_gateway_settings *settings,
			struct netlink_ext_ack *extack);
struct ibgw_gateway *ibgw_gateway_of_netdev(struct net_device *dev);
bool ibgw_guid_is_gateways(u64 guid);
int ibgw_gateway_start(struct ibgw_gateway *gw);
void ibgw_gateway_stop(struct ibgw_gateway *gw);

/* worker.c */
extern const struct ibgw_fabric_ops ibgw_gateway_fabric_ops;
extern const struct ibgw_vca_ops ibgw_gateway_port_ops;
void ibgw_gateway_sa_send(struct ibgw_sa_client *sa, struct sk_buff *skb);

/* dispatch.c. @eth is NULL for a packet from InfiniBand. One from Ethernet keeps its VLAN tag. */
void ibgw_vca_receive(struct ibgw_vca *vca, struct sk_buff *skb,
		      struct ibgw_packet *pkt);
enum ibgw_drop ibgw_from_ethernet(struct ibgw_gateway *gw, struct sk_buff *skb,
				  const struct ethhdr *eth);
void ibgw_drop_or_queue(struct ibgw_gateway *gw, struct sk_buff *skb, const struct ethhdr *eth,
			enum ibgw_drop verdict);
enum ibgw_drop ibgw_dispatch_again(struct ibgw_gateway *gw, struct sk_buff *skb,
				   const struct ethhdr *eth);

/* hold.c; @eth likewise */
#define IBGW_MAX_HELD_FLOWS 512

bool ibgw_hold(struct ibgw_gateway *gw, struct sk_buff *skb, const struct ethhdr *eth,
	       enum ibgw_drop reason);
enum ibgw_drop ibgw_hold_look_ahead(struct ibgw_gateway *gw, const struct sk_buff *skb,
				    const struct ethhdr *eth);
void ibgw_hold_destroy(struct ibgw_gateway *gw);

static inline enum ibgw_drop ibgw_hold_order(struct ibgw_gateway *gw, const struct sk_buff *skb,
					     const struct ethhdr *eth)
{
	return unlikely(READ_ONCE(gw->held.count)) ? ibgw_hold_look_ahead(gw, skb, eth) : IBGW_PASS;
}

/* netdev.c */
void ibgw_netdev_setup(struct net_device *dev);
void ibgw_netdev_forward(struct ibgw_partition *part, struct sk_buff *skb, const struct ethhdr *eth,
			 u8 priority);
void ibgw_netdev_inject(struct ibgw_partition *part, struct sk_buff *skb, const struct ethhdr *eth);
/* In a cable's poll, which flushes. The batch goes sooner if it reaches @limit bytes. */
void ibgw_netdev_batch(struct ibgw_partition *part, struct sk_buff *skb, const struct ethhdr *eth,
		       u32 limit);
void ibgw_netdev_send_batch(struct ibgw_gateway *gw);

static inline void ibgw_netdev_flush(struct ibgw_gateway *gw)
{
	if (__this_cpu_read(gw->cpu->batch_bytes))
		ibgw_netdev_send_batch(gw);
}

static inline void ibgw_count_to_ethernet(struct ibgw_gateway *gw, const struct sk_buff *skb)
{
	struct ibgw_stats __percpu *stats = gw->stats;
	u8 priority = skb->priority;

	ibgw_count_priority(stats, priority, IBGW_PRIO_TO_ETH_BYTES, skb->len);
	ibgw_count_priority(stats, priority, IBGW_PRIO_TO_ETH_PACKETS, 1);
}

/* report.c; under the fabric's lock */
void ibgw_report_subnet(struct ibgw_gateway *gw, bool up);
void ibgw_report_work(struct ibgw_gateway *gw, bool tick);

/* ethtool.c */
extern const struct ethtool_ops ibgw_ethtool_ops;

/* broadcast.c */
void ibgw_broadcast_init(struct ibgw_partition *part);
void ibgw_broadcast_leave(struct ibgw_partition *part);
void ibgw_broadcast_event(struct ibgw_gateway *gw, enum ib_event_type event);
bool ibgw_broadcast_settled(const struct ibgw_partition *part);
void ibgw_broadcast_work(struct ibgw_gateway *gw);

/* bridge.c */
#define IBGW_MAX_STATIONS 4096

extern struct notifier_block ibgw_bridge_notifier;
extern const struct in6_addr ibgw_bridge_own_ipv6;
unsigned int ibgw_bridge_mtu(const struct ibgw_partition *part);
void ibgw_bridge_own_mac(const struct ibgw_gateway *gw, u8 *mac);

#endif /* IBGW_GATEWAY_GATEWAY_H */
