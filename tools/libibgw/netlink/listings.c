// SPDX-License-Identifier: GPL-2.0-or-later
/* What can be listed, and under which keys. Scripts depend on the keys: only add to them. */
#include <errno.h>
#include <string.h>

#include "listings.h"

#define DUMP_TRIES 5

static const char *const memberships[] = { "none", "limited", "full", NULL };
const char *const ibgw_trusts[] = { "dscp", "pcp", NULL };
const char *const ibgw_roles[] = { "standby", "owner", NULL };
const char *const ibgw_pause_modes[] = { "pfc", "pause", NULL };
static const char *const event_types[] = {
	"pause_storm", "pause_restored", "vl_stalled", "vl_restored", "port_changed", "peer_added",
	"peer_changed", "peer_removed", "subnet_up", "subnet_down", "relay_ib_rdma",
	"relay_too_large", "relay_discards", "relay_malformed", "relay_atomic", "peer_no_answer",
	"peer_silence_ended", NULL
};
const char *const ibgw_speeds[] = { "any", "edr", "hdr", "ndr", "xdr", NULL };
static const char *const directions[] = { "to_roce", "to_ib", NULL };
static const char *const relay_states[] = { "absent", "down", "no_ipoib", "active", NULL };
static const char *const origins[] = { "added", "learned", NULL };
static const char *const port_states[] = { "disabled", "down", "init", "armed", "active", NULL };
static const char *const peer_states[] = {
	"down", "init", "armed", "offline", "joining", "active", "excluded", "standby", "waiting",
	NULL
};

static const struct field gateway_fields[] = {
	{ "name", IBGW_A_NAME, FIELD_TEXT },
	{ "hca", IBGW_A_HCA, FIELD_TEXT },
	{ "guid", IBGW_A_GUID, FIELD_GUID },
	{ "lid", IBGW_A_LID, FIELD_NUMBER },
	{ "sm_lid", IBGW_A_SM_LID, FIELD_NUMBER },
	{ "domain", IBGW_A_DOMAIN, FIELD_NUMBER },
	{ "peers", IBGW_A_PEERS, FIELD_NUMBER },
	{ "hosts", IBGW_A_HOSTS, FIELD_NUMBER },
	{ "groups", IBGW_A_GROUPS, FIELD_NUMBER },
	{ "speed", IBGW_A_SPEED, FIELD_STATE, ibgw_speeds },
	{ "id", IBGW_A_ID, FIELD_NUMBER },
	{}
};

static const struct field port_fields[] = {
	{ "port", IBGW_A_PORT, FIELD_NUMBER },
	{ "carrier", IBGW_A_CARRIER, FIELD_TEXT },
	{ "hca", IBGW_A_HCA, FIELD_TEXT },
	{ "state", IBGW_A_PORT_STATE, FIELD_STATE, port_states },
	{ "speed", IBGW_A_SPEED, FIELD_STATE, ibgw_speeds },
	{ "rate", IBGW_A_RATE, FIELD_NUMBER },
	{ "channels", IBGW_A_CHANNELS, FIELD_NUMBER },
	{}
};

static const struct field peer_fields[] = {
	{ "address", IBGW_A_ADDRESS, FIELD_ADDRESS },
	{ "guid", IBGW_A_GUID, FIELD_GUID },
	{ "lid", IBGW_A_LID, FIELD_NUMBER },
	{ "mtu", IBGW_A_MTU, FIELD_NUMBER },
	{ "state", IBGW_A_PEER_STATE, FIELD_STATE, peer_states },
	{ "origin", IBGW_A_ORIGIN, FIELD_STATE, origins },
	{ "vlan", IBGW_A_VLAN, FIELD_NUMBER },
	{ "membership", IBGW_A_MEMBERSHIP, FIELD_STATE, memberships },
	{ "share", IBGW_A_SHARE, FIELD_NUMBER },
	{ "unanswered", IBGW_A_UNANSWERED, FIELD_NUMBER },
	{}
};

static const struct field unanswered_fields[] = {
	{ "address", IBGW_A_ADDRESS, FIELD_ADDRESS },
	{ "vlan", IBGW_A_VLAN, FIELD_NUMBER },
	{ "requests", IBGW_A_UNANSWERED, FIELD_NUMBER },
	{ "silent", IBGW_A_SILENT, FIELD_FLAG },
	{ "host", IBGW_A_SOURCE, FIELD_ADDRESS },
	{ "age", IBGW_A_AGE, FIELD_NUMBER },
	{}
};

static const struct field prefix_fields[] = {
	{ "address", IBGW_A_ADDRESS, FIELD_ADDRESS },
	{ "length", IBGW_A_PREFIX_LEN, FIELD_NUMBER },
	{ "peers", IBGW_A_PEERS, FIELD_NUMBER },
	{ "max", IBGW_A_LIMIT, FIELD_NUMBER },
	{ "age", IBGW_A_AGE, FIELD_NUMBER },
	{ "mtu", IBGW_A_MTU, FIELD_NUMBER },
	{ "vlan", IBGW_A_VLAN, FIELD_NUMBER },
	{ "share", IBGW_A_SHARE, FIELD_NUMBER },
	{}
};

static const struct field host_fields[] = {
	{ "addresses", IBGW_A_ADDRESS, FIELD_ADDRESSES },
	{ "guid", IBGW_A_GUID, FIELD_GUID },
	{ "lid", IBGW_A_LID, FIELD_NUMBER },
	{ "mtu", IBGW_A_MTU, FIELD_NUMBER },
	{ "sl", IBGW_A_SL, FIELD_NUMBER },
	{ "pkey", IBGW_A_PKEY, FIELD_PKEY },
	{ "mac", IBGW_A_MAC, FIELD_MAC },
	{ "vlan", IBGW_A_VLAN, FIELD_NUMBER },
	{}
};

static const struct field partition_fields[] = {
	{ "pkey", IBGW_A_PKEY, FIELD_PKEY },
	{ "vlan", IBGW_A_VLAN, FIELD_NUMBER },
	{ "guid", IBGW_A_GUID, FIELD_GUID },
	{ "membership", IBGW_A_MEMBERSHIP, FIELD_STATE, memberships },
	{ "joined", IBGW_A_JOINED, FIELD_FLAG },
	{}
};

static const struct field share_fields[] = {
	{ "share", IBGW_A_SHARE, FIELD_NUMBER },
	{ "role", IBGW_A_ROLE, FIELD_STATE, ibgw_roles },
	{ "peers", IBGW_A_PEERS, FIELD_NUMBER },
	{ "attached", IBGW_A_ATTACHED, FIELD_NUMBER },
	{ "active", IBGW_A_ACTIVE, FIELD_NUMBER },
	{}
};

static const struct field uplink_fields[] = {
	{ "name", IBGW_A_UPLINK, FIELD_TEXT },
	{ "gateway", IBGW_A_NAME, FIELD_TEXT },
	{ "mode", IBGW_A_PAUSE_MODE, FIELD_STATE, ibgw_pause_modes },
	{ "offloaded", IBGW_A_OFFLOADED, FIELD_FLAG },
	{ "line_rate", IBGW_A_LINE_RATE, FIELD_NUMBER },
	{ "rate", IBGW_A_RATE, FIELD_NUMBER },
	{ "limit", IBGW_A_SIZE, FIELD_NUMBER },
	{ "paused", IBGW_A_PAUSED, FIELD_BITS },
	{ "storming", IBGW_A_STORMING, FIELD_BITS },
	{ "pauses_received", IBGW_A_PAUSES_RECEIVED, FIELD_NUMBER },
	{}
};

static const struct field congestion_fields[] = {
	{ "enabled", IBGW_A_ENABLED, FIELD_FLAG },
	{ "rate", IBGW_A_RATE, FIELD_NUMBER },
	{ "interval_us", IBGW_A_INTERVAL_US, FIELD_NUMBER },
	{ "alpha_us", IBGW_A_ALPHA_US, FIELD_NUMBER },
	{ "increase_us", IBGW_A_INCREASE_US, FIELD_NUMBER },
	{ "increase_bytes", IBGW_A_INCREASE_BYTES, FIELD_NUMBER },
	{ "additive_step", IBGW_A_ADDITIVE_STEP, FIELD_NUMBER },
	{ "hyper_step", IBGW_A_HYPER_STEP, FIELD_NUMBER },
	{ "least_rate", IBGW_A_LEAST_RATE, FIELD_NUMBER },
	{ "gain", IBGW_A_GAIN, FIELD_NUMBER },
	{ "stages", IBGW_A_STAGES, FIELD_NUMBER },
	{ "flows", IBGW_A_FLOWS, FIELD_NUMBER },
	{ "max_flows", IBGW_A_MAX_FLOWS, FIELD_NUMBER },
	{ "age", IBGW_A_AGE, FIELD_NUMBER },
	{}
};

const struct field ibgw_event_fields[] = {
	{ "time_ns", IBGW_A_TIME, FIELD_NUMBER },
	{ "gateway", IBGW_A_NAME, FIELD_TEXT },
	{ "event", IBGW_A_EVENT_TYPE, FIELD_STATE, event_types },
	{ "uplink", IBGW_A_UPLINK, FIELD_TEXT },
	{ "priority", IBGW_A_PRIORITY, FIELD_NUMBER },
	{ "port", IBGW_A_PORT, FIELD_NUMBER },
	{ "vl", IBGW_A_VL, FIELD_NUMBER },
	{ "port_state", IBGW_A_PORT_STATE, FIELD_STATE, port_states },
	{ "address", IBGW_A_ADDRESS, FIELD_ADDRESS },
	{ "vlan", IBGW_A_VLAN, FIELD_NUMBER },
	{ "peer_state", IBGW_A_PEER_STATE, FIELD_STATE, peer_states },
	{ "source", IBGW_A_SOURCE, FIELD_ADDRESS },
	{ "destination", IBGW_A_DESTINATION, FIELD_ADDRESS },
	{ "messages", IBGW_A_MESSAGES, FIELD_NUMBER },
	{}
};

static const struct field qos_fields[] = {
	{ "trust", IBGW_A_TRUST, FIELD_STATE, ibgw_trusts },
	{ "storm_ms", IBGW_A_STORM_MS, FIELD_NUMBER },
	{ "stall_ms", IBGW_A_STALL_MS, FIELD_NUMBER },
	{}
};

static const struct field priority_fields[] = {
	{ "priority", IBGW_A_PRIORITY, FIELD_NUMBER },
	{ "sl", IBGW_A_SL, FIELD_NUMBER },
	{ "dscp", IBGW_A_DSCP, FIELD_NUMBER },
	{ "pfc", IBGW_A_PFC, FIELD_FLAG },
	{ "ecn_min", IBGW_A_ECN_MIN, FIELD_NUMBER },
	{ "ecn_max", IBGW_A_ECN_MAX, FIELD_NUMBER },
	{ "ecn_percent", IBGW_A_ECN_PERCENT, FIELD_NUMBER },
	{ "xon", IBGW_A_XON, FIELD_NUMBER },
	{ "xoff", IBGW_A_XOFF, FIELD_NUMBER },
	{ "headroom", IBGW_A_HEADROOM, FIELD_NUMBER },
	{ "size", IBGW_A_SIZE, FIELD_NUMBER },
	{ "to_ib", IBGW_A_DEPTH_TO_IB, FIELD_NUMBER },
	{ "to_eth", IBGW_A_DEPTH_TO_ETH, FIELD_NUMBER },
	{}
};

static const struct field stats_fields[] = {
	{ "", IBGW_A_COUNTER, FIELD_COUNTERS },
	{ "drops", IBGW_A_DROP, FIELD_COUNTERS },
	{}
};

static const struct field priority_stats_fields[] = {
	{ "priority", IBGW_A_PRIORITY, FIELD_NUMBER },
	{ "", IBGW_A_COUNTER, FIELD_COUNTERS },
	{}
};

static const struct field port_stats_fields[] = {
	{ "port", IBGW_A_PORT, FIELD_NUMBER },
	{ "", IBGW_A_COUNTER, FIELD_COUNTERS },
	{}
};

static const struct field telemetry_fields[] = {
	{ "enabled", IBGW_A_ENABLED, FIELD_FLAG },
	{ "sample", IBGW_A_SAMPLE, FIELD_NUMBER },
	{ "flows", IBGW_A_FLOWS, FIELD_NUMBER },
	{ "max_flows", IBGW_A_MAX_FLOWS, FIELD_NUMBER },
	{ "age", IBGW_A_AGE, FIELD_NUMBER },
	{}
};

static const struct field flow_fields[] = {
	{ "direction", IBGW_A_DIRECTION, FIELD_STATE, directions },
	{ "source", IBGW_A_SOURCE, FIELD_ADDRESS },
	{ "destination", IBGW_A_DESTINATION, FIELD_ADDRESS },
	{ "vlan", IBGW_A_VLAN, FIELD_NUMBER },
	{ "qpn", IBGW_A_QPN, FIELD_NUMBER },
	{ "priority", IBGW_A_PRIORITY, FIELD_NUMBER },
	{ "packets", IBGW_A_PACKETS, FIELD_NUMBER },
	{ "bytes", IBGW_A_BYTES, FIELD_NUMBER },
	{ "naks", IBGW_A_NAKS, FIELD_NUMBER },
	{ "retransmissions", IBGW_A_RETRANSMISSIONS, FIELD_NUMBER },
	{ "congestion_events", IBGW_A_CONGESTION_EVENTS, FIELD_NUMBER },
	{ "idle_ms", IBGW_A_IDLE_MS, FIELD_NUMBER },
	{}
};

static const struct field latency_fields[] = {
	{ "direction", IBGW_A_DIRECTION, FIELD_STATE, directions },
	{ "count", IBGW_A_PACKETS, FIELD_NUMBER },
	{ "sum_ns", IBGW_A_SUM_NS, FIELD_NUMBER },
	{ "bounds_ns", IBGW_A_BOUND_NS, FIELD_NUMBERS },
	{ "buckets", IBGW_A_BUCKET, FIELD_NUMBERS },
	{}
};

static const struct field relayed_fields[] = {
	{ "vlan", IBGW_A_RELAYED_VLAN, FIELD_NUMBER },
	{ "state", IBGW_A_RELAYED_STATE, FIELD_STATE, relay_states },
	{ "ipoib", IBGW_A_RELAYED_IPOIB, FIELD_TEXT },
	{ "connections", IBGW_A_RELAYED_CONNECTIONS, FIELD_NUMBER },
	{}
};

static const struct field relay_fields[] = {
	{ "device", IBGW_A_HCA, FIELD_TEXT },
	{ "port", IBGW_A_PORT, FIELD_NUMBER },
	{ "state", IBGW_A_RELAY_STATE, FIELD_STATE, relay_states },
	{ "ipoib", IBGW_A_IPOIB, FIELD_TEXT },
	{ "services", IBGW_A_SERVICE, FIELD_SERVICES },
	{ "connections", IBGW_A_CONNECTIONS, FIELD_NUMBER },
	{ "max_connections", IBGW_A_LIMIT, FIELD_NUMBER },
	{ "stand_ins", IBGW_A_STAND_INS, FIELD_NUMBER },
	{ "groups", IBGW_A_GROUPS, FIELD_NUMBER },
	{ "message", IBGW_A_MESSAGE, FIELD_NUMBER },
	{ "buffers", IBGW_A_SIZE, FIELD_NUMBER },
	{ "used", IBGW_A_USED, FIELD_NUMBER },
	{ "staging", IBGW_A_STAGING, FIELD_NUMBER },
	{ "atomics", IBGW_A_ATOMICS, FIELD_FLAG },
	{ "missing_helpers", IBGW_A_MISSING_HELPER, FIELD_SERVICES },
	{ "partitions", IBGW_A_RELAY_PARTITION, FIELD_ROWS, .nested = relayed_fields },
	{}
};

static const struct field shortcut_fields[] = {
	{ "name", IBGW_A_UPLINK, FIELD_TEXT },
	{}
};

static const char *const incident_types[] = {
	"rocev1", "unknown_source", "unknown_destination", "unresolved", "contested", NULL
};

static const struct field incident_fields[] = {
	{ "type", IBGW_A_INCIDENT_TYPE, FIELD_STATE, incident_types },
	{ "address", IBGW_A_ADDRESS, FIELD_ADDRESS },
	{ "vlan", IBGW_A_VLAN, FIELD_NUMBER },
	{ "host", IBGW_A_HOST_ADDRESS, FIELD_ADDRESS },
	{ "owner", IBGW_A_GUID, FIELD_GUID },
	{ "claimant", IBGW_A_CLAIMANT, FIELD_GUID },
	{ "packets", IBGW_A_PACKETS, FIELD_NUMBER },
	{ "age", IBGW_A_AGE, FIELD_NUMBER },
	{ "idle_ms", IBGW_A_IDLE_MS, FIELD_NUMBER },
	{}
};

const struct listing ibgw_listings[] = {
	{ "gateway", IBGW_CMD_GATEWAY_GET, 0, gateway_fields },
	{ "port", IBGW_CMD_PORT_GET, NLM_F_DUMP, port_fields },
	{ "partition", IBGW_CMD_PARTITION_GET, NLM_F_DUMP, partition_fields },
	{ "peer", IBGW_CMD_PEER_GET, NLM_F_DUMP, peer_fields },
	{ "prefix", IBGW_CMD_PREFIX_GET, NLM_F_DUMP, prefix_fields },
	{ "unanswered", IBGW_CMD_UNANSWERED_GET, NLM_F_DUMP, unanswered_fields },
	{ "share", IBGW_CMD_SHARE_GET, NLM_F_DUMP, share_fields },
	{ "host", IBGW_CMD_HOST_GET, NLM_F_DUMP, host_fields },
	{ "uplink", IBGW_CMD_UPLINK_GET, NLM_F_DUMP, uplink_fields },
	{ "qos", IBGW_CMD_QOS_GET, 0, qos_fields },
	{ "priority", IBGW_CMD_PRIORITY_GET, NLM_F_DUMP, priority_fields },
	{ "priority-stats", IBGW_CMD_PRIORITY_GET, NLM_F_DUMP, priority_stats_fields },
	{ "congestion", IBGW_CMD_CONGESTION_GET, 0, congestion_fields },
	{ "stats", IBGW_CMD_STATS_GET, 0, stats_fields },
	{ "port-stats", IBGW_CMD_PORT_GET, NLM_F_DUMP, port_stats_fields },
	{ "telemetry", IBGW_CMD_TELEMETRY_GET, 0, telemetry_fields },
	{ "flow", IBGW_CMD_FLOW_GET, NLM_F_DUMP, flow_fields },
	{ "latency", IBGW_CMD_LATENCY_GET, NLM_F_DUMP, latency_fields },
	{ "relay", IBGW_CMD_RELAY_GET, NLM_F_DUMP, relay_fields },
	{ "shortcut", IBGW_CMD_SHORTCUT_GET, NLM_F_DUMP, shortcut_fields },
	{ "incident", IBGW_CMD_INCIDENT_GET, NLM_F_DUMP, incident_fields },
	{}
};

const struct listing *ibgw_listing(const char *name)
{
	for (const struct listing *listing = ibgw_listings; listing->name; listing++)
		if (!strcmp(name, listing->name))
			return listing;
	return NULL;
}

/* "gateway" and "uplink" take NULL for @gateway, and list the namespace's. */
int ibgw_list_each(struct ibgw_client *client, const char *name, const char *gateway,
		   row_handler *handler, void *context)
{
	const struct listing *listing = ibgw_listing(name);

	if (!listing)
		return ibgw_fail(client, ENOENT, "there is no listing `%s`", name);
	for (int tries = 1;; tries++) {
		struct nl_msg *request = gateway ? ibgw_request_on(client, gateway) : ibgw_request();
		int err;

		if (gateway && !request)
			return -client->code;
		err = ibgw_fetch_each(client, request, listing->command,
				      gateway ? listing->flags : NLM_F_DUMP, listing->fields,
				      handler, context);
		if (err != -EAGAIN || tries == DUMP_TRIES)
			return err;
		handler(NULL, context);
	}
}

/* The same as an array, which takes some kilobytes for each row. */
struct json_object *ibgw_list(struct ibgw_client *client, const char *name, const char *gateway)
{
	struct json_object *rows = json_object_new_array();

	if (!ibgw_list_each(client, name, gateway, ibgw_collect_row, rows))
		return rows;
	json_object_put(rows);
	return NULL;
}
