/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A gateway: a fabric whose virtual CAs stand for RoCE peers, and the netdev through which their
 * packets reach Linux. Its memory is the netdev's. RTNL guards its configuration.
 *
 * Packets are handled under RCU with bottom halves off. Functions whose names end in _work or
 * _tick run under the fabric's lock, and the worker calls those in _age once a second.
 */
#ifndef IBGW_GATEWAY_STATE_GATEWAY_H
#define IBGW_GATEWAY_STATE_GATEWAY_H

#include "address.h"
#include "flow_stats.h"
#include "gateway/cache/flow_cache.h"
#include "gateway/lib/table.h"
#include "host.h"
#include "partition.h"
#include "peer.h"
#include "prefix.h"
#include "qos/qos.h"

struct ibgw_batch;
struct ibgw_groups;
struct ibgw_hca;
struct ibgw_pending;
struct ibgw_prober;
struct ibgw_resolver;
struct ibgw_shortcuts;
struct ibgw_takeover;
struct ibgw_unanswered;

#define IBGW_MAX_DOMAIN		0xfff
#define IBGW_GUID_DOMAIN	0x00fff00000000000ULL
#define IBGW_MAX_ID		0x7fff
/* The same for every virtual CA, and above any QPN that the software HCA hands out. */
#define IBGW_IPOIB_QPN		0xff0001

/* Work that should not wait for the next tick. */
enum ibgw_due {
	IBGW_DUE_RETRY,
	IBGW_DUE_RESOLVE,
	IBGW_DUE_LEARN,
	IBGW_DUE_ANNOUNCE,
	IBGW_DUE_GROUPS,
	IBGW_DUE_SHARES,
	IBGW_DUE_ADVERTS,
	IBGW_DUE_PEER_AGEING,
};

/* Takes the place of the switch, for all that the netdev transmits. The relay is one. */
struct ibgw_bypass {
	enum ibgw_drop (*transmit)(struct ibgw_bypass *bypass, struct sk_buff *skb);
	/* As in struct ibgw_qos. */
	u32 (*backlog)(struct ibgw_bypass *bypass, u8 priority);
	/* Under RTNL. */
	void (*remove)(struct ibgw_bypass *bypass);
	bool up;
};

struct ibgw_gateway {
	struct ibgw_qos qos;	/* first, for ibgw_qos_of() */
	struct net_device *dev;
	struct ibgw_stats __percpu *stats;
	struct ibgw_hca *hca;
	struct ibgw_bypass __rcu *bypass;
	u64 guid;
	u64 hash_seed;		/* odd; it never changes */
	siphash_key_t cm_probe_key;
	u16 domain;
	u16 id;			/* zero if its GUID is random */
	bool mtu_raised;	/* for a bridge */
	unsigned long due;	/* a bit for each enum ibgw_due */

	/* The parts that the folders above state/ own. They have the gateway's lifetime. */
	struct ibgw_batch __percpu *batch;
	struct ibgw_pending *pending;
	struct ibgw_groups *groups;
	struct ibgw_resolver *resolver;
	struct ibgw_prober *prober;
	struct ibgw_takeover *takeover;
	struct ibgw_shortcuts *shortcuts;
	struct ibgw_unanswered *unanswered;
	struct list_head rocev1_watcher;

	/* The fabric's lock guards changes to this group. Packets read it under RCU. */
	struct ibgw_fabric fabric;
	struct ibgw_vca port;		/* speaks IPoIB for the netdev, and asks the SA for all */
	struct ibgw_sa_client sa;
	unsigned long partitions_used;	/* RTNL guards changes too */
	struct ibgw_partition partitions[IBGW_MAX_PARTITIONS];
	struct ibgw_peer_table peers;
	struct ibgw_prefix __rcu *prefixes[IBGW_MAX_PREFIXES];
	u32 shares_owned;		/* a bit for each, by its number */
	unsigned long next_second;	/* when the tables are next aged */
	u8 reported[IBGW_HCA_PORT];	/* each port's state in the last event */

	struct work_struct flow_ageing;	/* the worker queues it once a second */

	/* Each of the rest has its own lock. */
	struct ibgw_flow_cache flow_cache;
	struct ibgw_flow_stats_table flow_stats;
	struct ibgw_host_table hosts;
	struct ibgw_address_table addresses;
	struct ibgw_table candidates;
	struct ibgw_table stations;
	struct ibgw_table connections;
	struct ibgw_table qp_pairs;
	struct ibgw_table incidents;
	/* The lock of `incidents` guards changes to these. */
	unsigned long next_incident;	/* a serial number */
	unsigned long incident_types;	/* a bit for each type that it may have */
};

extern struct rtnl_link_ops ibgw_gateway_link_ops;
struct ibgw_gateway *ibgw_gateway_of_netdev(struct net_device *dev);
bool ibgw_gateway_is_port_guid(u64 guid);
u64 ibgw_gateway_make_guid(u16 domain, u16 id);
void ibgw_gateway_wake(struct ibgw_gateway *gw, enum ibgw_due work);
bool ibgw_gateway_bypass_up(const struct ibgw_gateway *gw);
u32 ibgw_gateway_bypass_backlog(struct ibgw_qos *qos, u8 priority);
void ibgw_gateway_set_bypass(struct ibgw_gateway *gw, struct ibgw_bypass *bypass);

static inline struct ibgw_gateway *ibgw_gateway_of(struct ibgw_fabric *fabric)
{
	return container_of(fabric, struct ibgw_gateway, fabric);
}

/* For a hashtable whose keys a sender chooses: without the seed, none can make a bucket long. */
static inline u32 ibgw_gateway_hash(const struct ibgw_gateway *gw, u64 key)
{
	return upper_32_bits(key * gw->hash_seed);
}

static inline bool ibgw_gateway_has_telemetry(const struct ibgw_gateway *gw)
{
	return READ_ONCE(gw->flow_stats.settings.enabled);
}

static inline bool ibgw_gateway_owns_share(const struct ibgw_gateway *gw, u8 share)
{
	return READ_ONCE(gw->shares_owned) & BIT(share);
}

#endif /* IBGW_GATEWAY_STATE_GATEWAY_H */
