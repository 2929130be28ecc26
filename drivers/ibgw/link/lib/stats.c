// SPDX-License-Identifier: GPL-2.0-or-later
#include "stats.h"

#include "trace.h"

/* Scripts read these names: add to them, but never change one. */
static const char *const names[IBGW_COUNTER_COUNT] = {
	[IBGW_LINK_SPLIT]		= "link_split",
	[IBGW_LINK_REJOINED]		= "link_rejoined",
	[IBGW_LINK_CREDIT_STALLS]	= "link_credit_stalls",
	[IBGW_STALLED_VLS]		= "stalled_vls",
	[IBGW_RETRANSMISSIONS]		= "retransmissions",
	[IBGW_ACK_TIMEOUTS]		= "ack_timeouts",
	[IBGW_RNR_NAKS_RECEIVED]	= "rnr_naks_received",
	[IBGW_FECN_RECEIVED]		= "fecn_received",
	[IBGW_CNPS_SENT]		= "cnps_sent",
	[IBGW_CNPS_OBEYED]		= "cnps_obeyed",
	[IBGW_CNPS_IGNORED]		= "cnps_ignored",
	[IBGW_TO_ROCE_PACKETS]		= "to_roce_packets",
	[IBGW_TO_ROCE_BYTES]		= "to_roce_bytes",
	[IBGW_TO_IB_PACKETS]		= "to_ib_packets",
	[IBGW_TO_IB_BYTES]		= "to_ib_bytes",
	[IBGW_CM_TO_ROCE]		= "cm_to_roce",
	[IBGW_CM_TO_IB]			= "cm_to_ib",
	[IBGW_IPOIB_RX_PACKETS]		= "ipoib_rx_packets",
	[IBGW_IPOIB_TX_PACKETS]		= "ipoib_tx_packets",
	[IBGW_IPOIB_FRAGMENTED]		= "ipoib_fragmented",
	[IBGW_ARP_PROXIED]		= "arp_proxied",
	[IBGW_PAYLOAD_COPIES]		= "payload_copies",
	[IBGW_PEERS_LEARNED]		= "peers_learned",
	[IBGW_PEERS_AGED]		= "peers_aged",
	[IBGW_PEERS_REFUSED]		= "peers_refused",
	[IBGW_CNPS_TO_ROCE]		= "cnps_to_roce",
	[IBGW_CNPS_TO_IB]		= "cnps_to_ib",
	[IBGW_CNPS_FOR_UPLINK]		= "cnps_for_uplink",
	[IBGW_CNPS_TOO_SOON]		= "cnps_too_soon",
	[IBGW_UNKNOWN_SENDERS]		= "unknown_senders",
	[IBGW_FLOW_TABLE_FULL]		= "flow_table_full",
	[IBGW_LEARNING_LIMITED]		= "learning_limited",
	[IBGW_PEERS_TAKEN]		= "peers_taken",
	[IBGW_PEERS_WITHDRAWN]		= "peers_withdrawn",
	[IBGW_PEER_CONFLICTS]		= "peer_conflicts",
	[IBGW_UNMETERED_PACKETS]	= "unmetered_packets",
	[IBGW_RELAY_CONNECTIONS]	= "relay_connections",
	[IBGW_RELAY_REFUSALS]		= "relay_refusals",
	[IBGW_RELAY_FAILURES]		= "relay_failures",
	[IBGW_RELAY_IB_RDMA]		= "relay_ib_rdma",
	[IBGW_RELAY_TOO_LARGE]		= "relay_too_large",
	[IBGW_RELAY_BUFFER_WAITS]	= "relay_buffer_waits",
	[IBGW_RELAY_DISCARDS]		= "relay_discards",
	[IBGW_SHORTCUT_TO_ROCE]		= "shortcut_to_roce",
	[IBGW_SHORTCUT_TO_IB]		= "shortcut_to_ib",
	[IBGW_GROUP_TABLE_FULL]		= "group_table_full",
	[IBGW_STANDBY_MULTICAST]	= "standby_multicast",
	[IBGW_ADDRESSES_MOVED]		= "addresses_moved",
	[IBGW_LOOKUP_TABLE_FULL]	= "lookup_table_full",
	[IBGW_CANDIDATE_TABLE_FULL]	= "candidate_table_full",
	[IBGW_WAIT_TABLE_FULL]		= "wait_table_full",
	[IBGW_FLOW_CACHE_HITS]		= "flow_cache_hits",
	[IBGW_FLOW_CACHE_MISSES]	= "flow_cache_misses",
	[IBGW_FLOW_CACHE_EVICTIONS]	= "flow_cache_evictions",
	[IBGW_FLOW_CACHE_INVALIDATIONS]	= "flow_cache_invalidations",
	[IBGW_FLOW_CACHE_FULL]		= "flow_cache_full",
	[IBGW_RELAY_MALFORMED]		= "relay_malformed",
	[IBGW_RELAY_ATOMICS_REFUSED]	= "relay_atomics_refused",
	[IBGW_RELAY_STAGED_BYTES]	= "relay_staged_bytes",
	[IBGW_RELAY_STAGING_WAITS]	= "relay_staging_waits",
	[IBGW_RELAY_THROTTLES]		= "relay_throttles",
	[IBGW_RELAY_RATE_CUTS]		= "relay_rate_cuts",
	[IBGW_CM_UNANSWERED]		= "cm_unanswered",
	[IBGW_REQUEST_TABLE_FULL]	= "request_table_full",
	[IBGW_NO_SHORTCUT_FIREWALL]	= "no_shortcut_firewall",
	[IBGW_NO_SHORTCUT_CAPTURE]	= "no_shortcut_capture",
	[IBGW_NO_SHORTCUT_FILTER]	= "no_shortcut_filter",
	[IBGW_NO_SHORTCUT_RPS]		= "no_shortcut_rps",
	[IBGW_NO_SHORTCUT_VRF]		= "no_shortcut_vrf",
	[IBGW_NO_SHORTCUT_BRIDGE]	= "no_shortcut_bridge",
	[IBGW_NO_SHORTCUT_QDISC]	= "no_shortcut_qdisc",
	[IBGW_NO_SHORTCUT_IPSEC]	= "no_shortcut_ipsec",
	[IBGW_NO_SHORTCUT_UPLINK]	= "no_shortcut_uplink",
	[IBGW_NO_SHORTCUT_ROUTE]	= "no_shortcut_route",
};

static const char *const priority_names[IBGW_PRIO_COUNTERS] = {
	[IBGW_PRIO_TO_IB_PACKETS]	= "to_ib_packets",
	[IBGW_PRIO_TO_IB_BYTES]		= "to_ib_bytes",
	[IBGW_PRIO_TO_ETH_PACKETS]	= "to_eth_packets",
	[IBGW_PRIO_TO_ETH_BYTES]	= "to_eth_bytes",
	[IBGW_PRIO_DROPS]		= "drops",
	[IBGW_PRIO_PAUSES_SENT]		= "pauses_sent",
	[IBGW_PRIO_PAUSING_US]		= "pausing_us",
	[IBGW_PRIO_PAUSES_RECEIVED]	= "pauses_received",
	[IBGW_PRIO_PAUSED_US]		= "paused_us",
	[IBGW_PRIO_PAUSE_STORMS]	= "pause_storms",
	[IBGW_PRIO_CREDIT_STALLS]	= "credit_stalls",
	[IBGW_PRIO_CREDIT_HOLDS]	= "credit_holds",
	[IBGW_PRIO_FECN_MARKS]		= "fecn_marks",
	[IBGW_PRIO_CE_MARKS]		= "ce_marks",
	[IBGW_PRIO_PEAK_TO_IB]		= "peak_to_ib",
	[IBGW_PRIO_PEAK_TO_ETH]		= "peak_to_eth",
};

static const char *const port_names[IBGW_PORT_EVENTS][2] = {
	[IBGW_PORT_PACKETS]		= { "rx_packets", "tx_packets" },
	[IBGW_PORT_BYTES]		= { "rx_bytes", "tx_bytes" },
	[IBGW_PORT_NAKS]		= { "rx_naks", "tx_naks" },
	[IBGW_PORT_RETRANSMISSIONS]	= { "rx_retransmissions", "tx_retransmissions" },
	[IBGW_PORT_CONGESTION_EVENTS]	= { "rx_congestion_events", "tx_congestion_events" },
};

struct ibgw_stats __percpu *ibgw_stats_alloc(const char *owner)
{
	struct ibgw_stats __percpu *stats = alloc_percpu(struct ibgw_stats);
	int cpu;

	if (stats)
		for_each_possible_cpu(cpu)
			per_cpu_ptr(stats, cpu)->owner = owner;
	return stats;
}

/**
 * ibgw_count_drops() - Count dropped packets, and trace the caller as their location
 * @stats: a gateway's or an HCA's counters
 * @reason: why, without flags
 * @count: how many
 *
 * It frees nothing; see ibgw_skb_drop().
 */
void ibgw_count_drops(struct ibgw_stats __percpu *stats, enum ibgw_drop reason, unsigned int count)
{
	this_cpu_add(stats->drops[reason], count);
	trace_ibgw_drop(ibgw_stats_owner(stats), ibgw_drop_name(reason), count, _RET_IP_);
}

/**
 * ibgw_stats_clear_port() - Zero the counters of one external port
 * @stats: a gateway's or an HCA's counters
 * @port: its number
 *
 * Context: While the port has no link, so that no CPU counts for it.
 */
void ibgw_stats_clear_port(struct ibgw_stats __percpu *stats, unsigned int port)
{
	int cpu;

	for_each_possible_cpu(cpu)
		memset(per_cpu_ptr(stats, cpu)->ports[port - 1], 0, sizeof(stats->ports[0]));
}

const char *ibgw_port_event_name(bool out, enum ibgw_port_event event)
{
	return port_names[event][out];
}

const char *ibgw_counter_name(enum ibgw_counter counter)
{
	return names[counter];
}

const char *ibgw_priority_counter_name(enum ibgw_priority_counter counter)
{
	return priority_names[counter];
}

static u64 ibgw_stats_combine(const u64 __percpu *parts, bool peak)
{
	u64 part, total = 0;
	int cpu;

	for_each_possible_cpu(cpu) {
		part = READ_ONCE(*per_cpu_ptr(parts, cpu));
		total = peak ? max(total, part) : total + part;
	}
	return total;
}

/**
 * ibgw_stats_sum() - Add up a per-CPU counter
 * @parts: each CPU's part
 *
 * Return: the sum. Packets may be counted while it is taken.
 */
u64 ibgw_stats_sum(const u64 __percpu *parts)
{
	return ibgw_stats_combine(parts, false);
}

/**
 * ibgw_stats_counter() - Read a counter
 * @stats: a gateway's or an HCA's counters
 * @counter: which
 *
 * Return: its sum over all CPUs.
 */
u64 ibgw_stats_counter(struct ibgw_stats __percpu *stats, enum ibgw_counter counter)
{
	return ibgw_stats_combine(&stats->counters[counter], false);
}

/**
 * ibgw_stats_drops() - Read a drop counter
 * @stats: a gateway's or an HCA's counters
 * @reason: which
 *
 * Return: its sum over all CPUs.
 */
u64 ibgw_stats_drops(struct ibgw_stats __percpu *stats, enum ibgw_drop reason)
{
	return ibgw_stats_combine(&stats->drops[reason], false);
}

/**
 * ibgw_stats_priority() - Read a priority's counter
 * @stats: a gateway's or an HCA's counters
 * @priority: from 0 to 7
 * @counter: which
 *
 * Return: its sum over all CPUs, or for a peak the highest of them.
 */
u64 ibgw_stats_priority(struct ibgw_stats __percpu *stats, u8 priority,
			enum ibgw_priority_counter counter)
{
	return ibgw_stats_combine(&stats->priorities[priority][counter],
				  counter >= IBGW_PRIO_FIRST_PEAK);
}
