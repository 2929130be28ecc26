/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The counters of a gateway or an HCA. Documentation/reference/counters.md explains each. */
#ifndef IBGW_LINK_LIB_STATS_H
#define IBGW_LINK_LIB_STATS_H

#include <linux/ktime.h>
#include <linux/percpu.h>

#include "wire/drop.h"
#include "wire/queue.h"

enum ibgw_counter {
	IBGW_LINK_SPLIT,
	IBGW_LINK_REJOINED,
	IBGW_LINK_CREDIT_STALLS,
	IBGW_STALLED_VLS,

	IBGW_FIRST_HCA_COUNTER,
	IBGW_RETRANSMISSIONS = IBGW_FIRST_HCA_COUNTER,
	IBGW_ACK_TIMEOUTS,
	IBGW_RNR_NAKS_RECEIVED,
	IBGW_FECN_RECEIVED,
	IBGW_CNPS_SENT,
	IBGW_CNPS_OBEYED,
	IBGW_CNPS_IGNORED,

	IBGW_FIRST_GATEWAY_COUNTER,
	IBGW_TO_ROCE_PACKETS = IBGW_FIRST_GATEWAY_COUNTER,
	IBGW_TO_ROCE_BYTES,
	IBGW_TO_IB_PACKETS,
	IBGW_TO_IB_BYTES,
	IBGW_CM_TO_ROCE,
	IBGW_CM_TO_IB,
	IBGW_IPOIB_RX_PACKETS,
	IBGW_IPOIB_TX_PACKETS,
	IBGW_IPOIB_FRAGMENTED,
	IBGW_ARP_PROXIED,
	IBGW_PAYLOAD_COPIES,
	IBGW_PEERS_LEARNED,
	IBGW_PEERS_AGED,
	IBGW_PEERS_REFUSED,
	IBGW_CNPS_TO_ROCE,
	IBGW_CNPS_TO_IB,
	IBGW_CNPS_FOR_UPLINK,
	IBGW_CNPS_TOO_SOON,
	IBGW_UNKNOWN_SENDERS,
	IBGW_FLOW_TABLE_FULL,
	IBGW_LEARNING_LIMITED,
	IBGW_PEERS_TAKEN,
	IBGW_PEERS_WITHDRAWN,
	IBGW_PEER_CONFLICTS,
	IBGW_UNMETERED_PACKETS,
	IBGW_RELAY_CONNECTIONS,
	IBGW_RELAY_REFUSALS,
	IBGW_RELAY_FAILURES,
	IBGW_RELAY_IB_RDMA,
	IBGW_RELAY_TOO_LARGE,
	IBGW_RELAY_BUFFER_WAITS,
	IBGW_RELAY_DISCARDS,
	IBGW_SHORTCUT_TO_ROCE,
	IBGW_SHORTCUT_TO_IB,
	IBGW_GROUP_TABLE_FULL,
	IBGW_STANDBY_MULTICAST,
	IBGW_ADDRESSES_MOVED,
	IBGW_LOOKUP_TABLE_FULL,
	IBGW_CANDIDATE_TABLE_FULL,
	IBGW_WAIT_TABLE_FULL,
	IBGW_FLOW_CACHE_HITS,
	IBGW_FLOW_CACHE_MISSES,
	IBGW_FLOW_CACHE_EVICTIONS,
	IBGW_FLOW_CACHE_INVALIDATIONS,
	IBGW_FLOW_CACHE_FULL,
	IBGW_RELAY_MALFORMED,
	IBGW_RELAY_ATOMICS_REFUSED,
	IBGW_RELAY_STAGED_BYTES,
	IBGW_RELAY_STAGING_WAITS,
	IBGW_RELAY_THROTTLES,
	IBGW_RELAY_RATE_CUTS,
	IBGW_CM_UNANSWERED,
	IBGW_REQUEST_TABLE_FULL,
	IBGW_NO_SHORTCUT_FIREWALL,
	IBGW_NO_SHORTCUT_CAPTURE,
	IBGW_NO_SHORTCUT_FILTER,
	IBGW_NO_SHORTCUT_RPS,
	IBGW_NO_SHORTCUT_VRF,
	IBGW_NO_SHORTCUT_BRIDGE,
	IBGW_NO_SHORTCUT_QDISC,
	IBGW_NO_SHORTCUT_IPSEC,
	IBGW_NO_SHORTCUT_UPLINK,
	IBGW_NO_SHORTCUT_ROUTE,
	IBGW_COUNTER_COUNT
};

enum ibgw_priority_counter {
	IBGW_PRIO_TO_IB_PACKETS,
	IBGW_PRIO_TO_IB_BYTES,
	IBGW_PRIO_TO_ETH_PACKETS,
	IBGW_PRIO_TO_ETH_BYTES,
	IBGW_PRIO_DROPS,
	IBGW_PRIO_PAUSES_SENT,
	IBGW_PRIO_PAUSING_US,
	IBGW_PRIO_PAUSES_RECEIVED,
	IBGW_PRIO_PAUSED_US,
	IBGW_PRIO_PAUSE_STORMS,
	IBGW_PRIO_CREDIT_STALLS,
	IBGW_PRIO_CREDIT_HOLDS,
	IBGW_PRIO_FECN_MARKS,
	IBGW_PRIO_CE_MARKS,

	IBGW_PRIO_FIRST_PEAK,
	IBGW_PRIO_PEAK_TO_IB = IBGW_PRIO_FIRST_PEAK,
	IBGW_PRIO_PEAK_TO_ETH,
	IBGW_PRIO_COUNTERS
};

/* Of each of a gateway's ports that can have a link, in each direction. */
enum ibgw_port_event {
	IBGW_PORT_PACKETS,
	IBGW_PORT_BYTES,
	IBGW_PORT_NAKS,
	IBGW_PORT_RETRANSMISSIONS,
	IBGW_PORT_CONGESTION_EVENTS,
	IBGW_PORT_EVENTS
};

#define IBGW_COUNTED_PORTS	9
#define IBGW_TIME_BUCKETS	24U

struct ibgw_times {
	u64 buckets[IBGW_TIME_BUCKETS];
	u64 sum_ns;
};

struct ibgw_stats {
	const char *owner;	/* its name, for tracing */
	u64 counters[IBGW_COUNTER_COUNT];
	u64 drops[IBGW_DROP_COUNT];
	u64 priorities[IBGW_PRIORITIES][IBGW_PRIO_COUNTERS];
	u64 ports[IBGW_COUNTED_PORTS][2][IBGW_PORT_EVENTS];

	/* See timing.h. */
	struct ibgw_times times[2];
	u32 sample_every;
	int until_sample;
	const struct sk_buff *routing;
	ktime_t routing_since;
};

/* @owner lasts as long as the counters. free_percpu() frees them. */
struct ibgw_stats __percpu *ibgw_stats_alloc(const char *owner);
void ibgw_count_drops(struct ibgw_stats __percpu *stats, enum ibgw_drop reason, unsigned int count);

static inline const char *ibgw_stats_owner(struct ibgw_stats __percpu *stats)
{
	return this_cpu_read(stats->owner);
}

static inline void ibgw_count(struct ibgw_stats __percpu *stats, enum ibgw_counter counter)
{
	this_cpu_inc(stats->counters[counter]);
}

static inline void ibgw_count_many(struct ibgw_stats __percpu *stats, enum ibgw_counter counter,
				   unsigned int amount)
{
	this_cpu_add(stats->counters[counter], amount);
}

/* The same with bottom halves off, which costs less on most processors. */
static __always_inline void ibgw_count_packets(struct ibgw_stats __percpu *stats,
					       enum ibgw_counter counter, unsigned int amount)
{
	__this_cpu_add(stats->counters[counter], amount);
}

static __always_inline void ibgw_count_drop(struct ibgw_stats __percpu *stats,
					    enum ibgw_drop reason)
{
	ibgw_count_drops(stats, reason, 1);
}

/* These three need bottom halves off. Other ports have no counters. */
static inline void ibgw_count_port(struct ibgw_stats __percpu *stats, unsigned int port, bool out,
				   enum ibgw_port_event event, unsigned int amount)
{
	if (likely(port - 1 < IBGW_COUNTED_PORTS))
		__this_cpu_add(stats->ports[port - 1][out][event], amount);
}

static inline void ibgw_count_priority(struct ibgw_stats __percpu *stats, u8 priority,
				       enum ibgw_priority_counter counter, u64 amount)
{
	__this_cpu_add(stats->priorities[priority][counter], amount);
}

static inline void ibgw_count_peak(struct ibgw_stats __percpu *stats, u8 priority,
				   enum ibgw_priority_counter counter, u32 depth)
{
	if (unlikely(depth > __this_cpu_read(stats->priorities[priority][counter])))
		__this_cpu_write(stats->priorities[priority][counter], depth);
}

static inline bool ibgw_counter_of_gateway(enum ibgw_counter counter)
{
	return counter < IBGW_FIRST_HCA_COUNTER || counter >= IBGW_FIRST_GATEWAY_COUNTER;
}

const char *ibgw_counter_name(enum ibgw_counter counter);
const char *ibgw_priority_counter_name(enum ibgw_priority_counter counter);
const char *ibgw_port_event_name(bool out, enum ibgw_port_event event);
void ibgw_stats_clear_port(struct ibgw_stats __percpu *stats, unsigned int port);

/* Over all CPUs. */
u64 ibgw_stats_sum(const u64 __percpu *parts);
u64 ibgw_stats_counter(struct ibgw_stats __percpu *stats, enum ibgw_counter counter);
u64 ibgw_stats_drops(struct ibgw_stats __percpu *stats, enum ibgw_drop reason);
u64 ibgw_stats_priority(struct ibgw_stats __percpu *stats, u8 priority,
			enum ibgw_priority_counter counter);

#endif /* IBGW_LINK_LIB_STATS_H */
