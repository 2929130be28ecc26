/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counters for each flow: the RDMA packets from one address to one QP at another. */
#ifndef IBGW_GATEWAY_STATE_FLOW_STATS_H
#define IBGW_GATEWAY_STATE_FLOW_STATS_H

#include <linux/refcount.h>
#include <linux/rhashtable-types.h>
#include <linux/siphash.h>
#include <linux/xarray.h>

#include "link/lib/skb.h"
#include "partition.h"

struct ibgw_gateway;

#define IBGW_MAX_FLOW_STATS	262144
#define IBGW_MAX_SAMPLE		1000000
#define IBGW_UNKNOWN_PSN	U32_MAX
/* A PSN that is further behind than this belongs to a new connection with the same QPN. */
#define IBGW_RESEND_WINDOW	65536

/* It is hashed and compared as bytes, and so has no padding. */
struct ibgw_flow_stats_key {
	struct in6_addr source;
	struct in6_addr destination;
	u32 qpn;
	u16 vlan;
	u16 to_ib;
} __aligned(SIPHASH_ALIGNMENT);

/* Any CPU that has a packet of the flow writes it, under RCU. */
struct ibgw_flow_stats {
	/* What a cached flow's packets use comes first, to be in one line. */
	atomic64_t packets;
	atomic64_t bytes;
	unsigned long used;
	u32 next_psn[2];	/* of requests, and of the data that answers reads */
	u8 priority;
	u8 slot;		/* its partition's */
	bool removed;		/* from the table; a cached flow then lets go of it */
	refcount_t refs;	/* the table's, and one for each cached flow */
	atomic64_t naks;
	atomic64_t retransmissions;
	atomic64_t congestion_events;
	struct rhash_head node;
	struct ibgw_flow_stats_key key;
	struct rcu_head rcu;
};

struct ibgw_telemetry_settings {
	bool enabled;
	u32 sample;
	u32 limit;
	u32 age;		/* seconds */
};

struct ibgw_flow_stats_table {
	struct ibgw_telemetry_settings settings;	/* RTNL guards changes */
	unsigned long oldest_use;			/* of any entry, when all were last seen */
	bool ready;					/* `by_key` is initialised */
	/* The xarray's lock guards changes to the rest, with bottom halves off. */
	struct rhashtable by_key;		/* packets read it under RCU */
	struct xarray list;			/* for dumps */
	u32 next_index;
	unsigned int count;
	struct ibgw_quota quota;
};

struct ibgw_flow_stats *ibgw_flow_stats_lookup(struct ibgw_partition *part,
					       const struct in6_addr *source,
					       const struct in6_addr *destination, u32 qpn,
					       bool to_ib);
void ibgw_flow_stats_events(struct ibgw_gateway *gw, struct ibgw_flow_stats *stats, u8 port,
			    bool out, unsigned int events);
void ibgw_flow_stats_packet(struct ibgw_partition *part, const struct sk_buff *skb,
			    const struct ibgw_packet *pkt, const struct in6_addr *source,
			    const struct in6_addr *destination, bool to_ib, u8 port);
void ibgw_flow_stats_cnp(struct ibgw_partition *part, const struct in6_addr *source,
			 const struct in6_addr *destination, u32 qpn, bool to_ib);
void ibgw_flow_stats_put(struct ibgw_flow_stats *stats);
void ibgw_flow_stats_remove(struct ibgw_partition *part);
bool ibgw_flow_stats_are_due(const struct ibgw_gateway *gw);
void ibgw_flow_stats_age(struct ibgw_gateway *gw);
void ibgw_flow_stats_set(struct ibgw_gateway *gw, const struct ibgw_telemetry_settings *settings);
int ibgw_flow_stats_init(struct ibgw_gateway *gw);
void ibgw_flow_stats_destroy(struct ibgw_gateway *gw);

static inline bool ibgw_packet_is_nak(const struct ibgw_packet *pkt)
{
	const struct ibgw_aeth *aeth = ibgw_packet_extension(pkt);

	return pkt->bth->opcode == (IBGW_RC | IBGW_ACK) &&
	       be32_to_cpu(aeth->syndrome_msn) >> 24 & IBGW_SYNDROME_KIND;
}

static __always_inline bool ibgw_flow_stats_is_resent(struct ibgw_flow_stats *stats,
						      const struct ibgw_packet *pkt)
{
	u32 *next = &stats->next_psn[!!(pkt->flags & IBGW_OP_RESPONSE)];
	u32 psn = ibgw_bth_psn(pkt->bth), expected = READ_ONCE(*next);
	s32 ahead = ibgw_psn_diff(psn, expected);

	if (unlikely(ahead < 0) && ahead >= -IBGW_RESEND_WINDOW && expected != IBGW_UNKNOWN_PSN)
		return true;
	WRITE_ONCE(*next, ibgw_psn_add(psn, 1));
	return false;
}

static __always_inline void ibgw_flow_stats_add_packets(struct ibgw_flow_stats *stats,
							unsigned int packets, unsigned int bytes,
							u8 priority)
{
	atomic64_add(packets, &stats->packets);
	atomic64_add(bytes, &stats->bytes);
	WRITE_ONCE(stats->used, jiffies);
	WRITE_ONCE(stats->priority, priority);
}

/* For each packet. Returns what is left for ibgw_flow_stats_events(). */
static __always_inline unsigned int ibgw_flow_stats_watch(struct ibgw_flow_stats *stats,
							  const struct ibgw_packet *pkt)
{
	if (pkt->bth->opcode == (IBGW_RC | IBGW_ACK))
		return ibgw_packet_is_nak(pkt) << IBGW_PORT_NAKS;
	if ((pkt->bth->opcode & IBGW_OPCODE_SERVICE) != IBGW_RC)
		return 0;
	return ibgw_flow_stats_is_resent(stats, pkt) << IBGW_PORT_RETRANSMISSIONS;
}

/* Both of those, for a packet that is not part of a run. */
static inline unsigned int ibgw_flow_stats_count(struct ibgw_flow_stats *stats,
						 const struct ibgw_packet *pkt, u8 priority)
{
	ibgw_flow_stats_add_packets(stats, 1, pkt->payload_len, priority);
	return ibgw_flow_stats_watch(stats, pkt);
}

#endif /* IBGW_GATEWAY_STATE_FLOW_STATS_H */
