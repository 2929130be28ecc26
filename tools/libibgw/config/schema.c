// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The file's keys. Stored files omit defaults, so a new default needs a new version. The ranges are
 * the kernel's, repeated so that a fault is found before anything changes.
 */
#include <assert.h>
#include <linux/dcbnl.h>
#include <stddef.h>

#include "model.h"
#include "netlink/relay.h"

#define ID		(KEY_IDENTITY | KEY_REQUIRED)
#define OPTION		(KEY_FIXED | KEY_SPARSE)
#define KBIT		1000ULL
#define MBIT		1000000ULL
#define MAX_RATE	(1600000 * MBIT)
#define MAX_VLAN	4094
#define MAX_PEERS	16000
#define MAX_FLOWS	262144
#define DAY		86400
#define MAX_WATCHDOG_MS	60000
#define MAX_TIMER_US	10000000
#define SL_OF_PATH	255
#define DEFAULT_PKEY	0x7fff

#define AUTO		.keyword = "auto"
#define SPEED		{ "speed", TYPE_CHOICE, OPTION, IBGW_A_SPEED, .choices = ibgw_speeds }
#define RATE		{ "rate", TYPE_RATE, 0, IBGW_A_RATE, MBIT, MAX_RATE, .keyword = "none" }
#define DEPTH(name, attribute) { name, TYPE_SIZE, 0, attribute, 1, MAX_BUFFER, AUTO }

static const struct key gateway_keys[] = {
	[GATEWAY_NAME] = { "name", TYPE_NAME, ID, IBGW_A_NAME },
	[GATEWAY_DOMAIN] = { "domain", TYPE_NUMBER, OPTION, IBGW_A_DOMAIN, 0, 4095 },
	[GATEWAY_ID] = { "id", TYPE_NUMBER, OPTION, IBGW_A_ID, 1, 32767, .keyword = "none" },
	[GATEWAY_SPEED] = SPEED,
	{}
};

static const struct key port_keys[] = {
	[PORT_NUMBER] = { "port", TYPE_NUMBER, KEY_IDENTITY, IBGW_A_PORT, 1, 8, AUTO },
	[PORT_CARRIER] = { "carrier", TYPE_NAME, KEY_REQUIRED | KEY_FIXED, IBGW_A_CARRIER },
	[PORT_SPEED] = SPEED,
	[PORT_RATE] = RATE,
	{}
};

static const struct key uplink_keys[] = {
	[QDISC_INTERFACE] = { "interface", TYPE_NAME, ID, IBGW_A_UPLINK },
	{ "mode", TYPE_CHOICE, KEY_FIXED, IBGW_A_PAUSE_MODE, .choices = ibgw_pause_modes },
	RATE,
	{}
};

static const struct key qdisc_keys[] = {
	[QDISC_INTERFACE] = { "interface", TYPE_NAME, ID, IBGW_A_UPLINK },
	RATE,
	{ "limit", TYPE_SIZE, 0, IBGW_A_SIZE, 128 << 10, 1 << 30, MAX_BUFFER },
	{}
};

static const struct key qos_keys[] = {
	{ "trust", TYPE_CHOICE, 0, IBGW_A_TRUST, .choices = ibgw_trusts },
	{ "storm-ms", TYPE_NUMBER, 0, IBGW_A_STORM_MS, 1, MAX_WATCHDOG_MS, 200, "off" },
	{ "stall-ms", TYPE_NUMBER, 0, IBGW_A_STALL_MS, 600, MAX_WATCHDOG_MS, 1000, "off" },
	{}
};

static const struct key pfc_keys[] = {
	{ "prio-pfc", TYPE_PRIORITIES, 0, offsetof(struct ieee_pfc, pfc_en), 0, PRIORITIES - 1,
	  1 << 3, .width = 1 },
	{ "delay", TYPE_NUMBER, 0, offsetof(struct ieee_pfc, delay), 0, UINT16_MAX, .width = 2 },
	{}
};

static const char *const algorithms[] = { "strict", "cbs", "ets", NULL };
static const uint32_t in_order[PRIORITIES] = { 0, 1, 2, 3, 4, 5, 6, 7 };
static const uint32_t default_shares[PRIORITIES] = { 17, 17, 17, 17, 16, 16 };
static const uint32_t default_algorithms[PRIORITIES] = { [0 ... 5] = IEEE_8021QAZ_TSA_ETS };

#define ETS(name, type, member, most) \
	name, type, KEY_EIGHT, offsetof(struct ieee_ets, member), 0, most, .width = 1

/* The gateway acts on the first three, and keeps the others for an LLDP agent. */
static const struct key ets_keys[] = {
	[ETS_PRIO_TC] = { ETS("prio-tc", TYPE_NUMBER, prio_tc, 7), .default_eight = in_order },
	[ETS_TSA] = { ETS("tc-tsa", TYPE_CHOICE, tc_tsa, 0), .choices = algorithms,
		      .default_eight = default_algorithms },
	[ETS_BANDWIDTH] = { ETS("tc-bw", TYPE_NUMBER, tc_tx_bw, UINT8_MAX),
			    .default_eight = default_shares },
	{ "willing", TYPE_FLAG, 0, offsetof(struct ieee_ets, willing), .width = 1 },
	{ ETS("pg-bw", TYPE_NUMBER, tc_rx_bw, UINT8_MAX) },
	{ ETS("reco-prio-tc", TYPE_NUMBER, reco_prio_tc, UINT8_MAX) },
	{ ETS("reco-tc-tsa", TYPE_CHOICE, tc_reco_tsa, 0), .choices = algorithms,
	  .keyword = "vendor", .keyword_value = IEEE_8021QAZ_TSA_VENDOR },
	{ ETS("reco-tc-bw", TYPE_NUMBER, tc_reco_bw, UINT8_MAX) },
	{}
};

static const struct key app_keys[] = {
	[APP_DSCP] = { "dscp", TYPE_NUMBER, ID, 0, 0, DSCPS - 1, 0, "default", DEFAULT_DSCP },
	[APP_PRIORITY] = { "priority", TYPE_NUMBER, ID, 0, 0, PRIORITIES - 1 },
	{}
};

static const struct key priority_keys[] = {
	[PRIORITY_NUMBER] = { "priority", TYPE_NUMBER, ID, IBGW_A_PRIORITY, 0, PRIORITIES - 1 },
	[PRIORITY_SL] = { "sl", TYPE_NUMBER, 0, IBGW_A_SL, 0, 15, 0, "path", SL_OF_PATH,
			  .width = 1 },
	[PRIORITY_ECN_MIN] = DEPTH("ecn-min", IBGW_A_ECN_MIN),
	[PRIORITY_ECN_MAX] = DEPTH("ecn-max", IBGW_A_ECN_MAX),
	[PRIORITY_ECN_PERCENT] = { "ecn-percent", TYPE_NUMBER, 0, IBGW_A_ECN_PERCENT, 0, 100, 20 },
	[PRIORITY_XON] = DEPTH("xon", IBGW_A_XON),
	[PRIORITY_XOFF] = DEPTH("xoff", IBGW_A_XOFF),
	/* The kernel keeps any for a priority that is not lossless. */
	{ "headroom", TYPE_SIZE, 0, IBGW_A_HEADROOM, 1, UINT32_MAX, AUTO },
	{}
};

static const struct key buffer_keys[] = {
	[BUFFER_OF_PRIORITY] = { "prio-buffer", TYPE_NUMBER, KEY_EIGHT,
				 offsetof(struct dcbnl_buffer, prio2buffer), 0, PRIORITIES - 1,
				 .default_eight = in_order, .width = 1 },
	[BUFFER_SIZES] = { "buffer-size", TYPE_SIZE, KEY_EIGHT,
			   offsetof(struct dcbnl_buffer, buffer_size), 1, MAX_BUFFER, AUTO },
	{}
};

#define TIMER(name, attribute)	{ name, TYPE_NUMBER, 0, attribute, 1, MAX_TIMER_US, AUTO }
#define FLOW_LIMIT		{ "max-flows", TYPE_NUMBER, 0, IBGW_A_MAX_FLOWS, 0, MAX_FLOWS, \
				  MAX_FLOWS, .default_v1 = 16384 }
#define STEP(name, attribute)	{ name, TYPE_RATE, 0, attribute, KBIT, MAX_RATE, AUTO }

static const struct key congestion_keys[] = {
	[CONGESTION_ENABLED] = { "enabled", TYPE_FLAG, 0, IBGW_A_ENABLED, .default_value = true },
	[CONGESTION_RATE] = { "rate", TYPE_RATE, 0, IBGW_A_RATE, MBIT, MAX_RATE, AUTO },
	[CONGESTION_LEAST_RATE] = STEP("least-rate", IBGW_A_LEAST_RATE),
	[CONGESTION_INTERVAL] = TIMER("interval-us", IBGW_A_INTERVAL_US),
	[CONGESTION_ALPHA] = TIMER("alpha-us", IBGW_A_ALPHA_US),
	TIMER("increase-us", IBGW_A_INCREASE_US),
	{ "increase-bytes", TYPE_SIZE, 0, IBGW_A_INCREASE_BYTES, 8 << 10, 1 << 30, AUTO },
	STEP("additive-step", IBGW_A_ADDITIVE_STEP),
	STEP("hyper-step", IBGW_A_HYPER_STEP),
	{ "gain", TYPE_NUMBER, 0, IBGW_A_GAIN, 2, 65536, AUTO },
	{ "stages", TYPE_NUMBER, 0, IBGW_A_STAGES, 1, 255, AUTO },
	FLOW_LIMIT,
	{ "age", TYPE_NUMBER, 0, IBGW_A_AGE, 1, DAY, 60 },
	{}
};

static_assert(sizeof(congestion_keys) / sizeof(struct key) <= MAX_KEYS, "it has the most keys");

static const struct key telemetry_keys[] = {
	{ "enabled", TYPE_FLAG, 0, IBGW_A_ENABLED, .default_value = true },
	{ "sample", TYPE_NUMBER, 0, IBGW_A_SAMPLE, 0, 1000000, 64 },
	FLOW_LIMIT,
	{ "age", TYPE_NUMBER, 0, IBGW_A_AGE, 1, DAY, 300 },
	{}
};

static const struct key partition_keys[] = {
	[PARTITION_PKEY] = { "pkey", TYPE_PKEY, ID, IBGW_A_PKEY, 1, UINT16_MAX, .width = 2 },
	[PARTITION_VLAN] = { "vlan", TYPE_NUMBER, ID, IBGW_A_VLAN, 0, MAX_VLAN },
	{}
};

/* A partition takes its peers along, so they are made anew when their VLAN gets another P_Key. */
#define PEER_KEYS								\
	[PEER_VLAN] = { "vlan", TYPE_NUMBER, KEY_IDENTITY, IBGW_A_VLAN, 0, MAX_VLAN },	\
	[PEER_PKEY] = { "pkey", TYPE_PKEY, KEY_DERIVED | KEY_FIXED },			\
	{ "share", TYPE_NUMBER, OPTION, IBGW_A_SHARE, 1, 16, .keyword = "none" },		\
	{ "mtu", TYPE_MTU, OPTION, IBGW_A_MTU, 256, 4096, AUTO }

static const struct key peer_keys[] = {
	[PEER_ADDRESS] = { "address", TYPE_ADDRESS, ID, IBGW_A_ADDRESS },
	PEER_KEYS,
	{}
};

static const struct key prefix_keys[] = {
	[PEER_ADDRESS] = { "prefix", TYPE_PREFIX, ID, IBGW_A_ADDRESS },
	PEER_KEYS,
	{ "max", TYPE_NUMBER, KEY_FIXED, IBGW_A_LIMIT, 1, MAX_PEERS, MAX_PEERS,
	  .default_v1 = 1024 },
	{ "age", TYPE_NUMBER, KEY_FIXED, IBGW_A_AGE, 1, DAY, 300 },
	{}
};

static const struct key relay_keys[] = {
	[RELAY_DEVICE] = { "device", TYPE_DEVICE, KEY_REQUIRED | KEY_FIXED, IBGW_A_HCA },
	[RELAY_PORT] = { "port", TYPE_NUMBER, KEY_REQUIRED | KEY_FIXED, IBGW_A_PORT, 1,
			 UINT32_MAX },
	[RELAY_SERVICES] = { "services", TYPE_SERVICES, KEY_FIXED, IBGW_A_SERVICE },
	[RELAY_MESSAGE] = { "message", TYPE_SIZE, KEY_FIXED, IBGW_A_MESSAGE, 8 << 10,
			    IBGW_RELAY_MAX_MESSAGE, 128 << 10, .default_v1 = 64 << 10 },
	[RELAY_BUFFERS] = { "buffers", TYPE_SIZE, KEY_FIXED, IBGW_A_SIZE, 128 << 10, UINT32_MAX,
			    512 << 20, .default_v1 = 256 << 20 },
	{ "max-connections", TYPE_NUMBER, KEY_FIXED, IBGW_A_LIMIT, 1, IBGW_RELAY_MAX_CONNECTIONS,
	  8192, .default_v1 = 128 },
	{}
};

static const struct key shortcut_keys[] = {
	[QDISC_INTERFACE] = { "interface", TYPE_NAME, ID, IBGW_A_UPLINK },
	{}
};

#define MADE_BY(object)	.get = IBGW_CMD_##object##_GET, .add = IBGW_CMD_##object##_NEW, \
			.del = IBGW_CMD_##object##_DEL
#define SET_BY(object)	.permanent = true, .get = IBGW_CMD_##object##_GET, \
			.set = IBGW_CMD_##object##_SET
#define SET_BY_DCB(attribute) .permanent = true, .channel = CHANNEL_DCB, .set = (attribute)
#define THRESHOLDS	(1 << KIND_UPLINK | 1 << KIND_PFC | 1 << KIND_PRIORITY | 1 << KIND_BUFFER)

const struct kind config_kinds[KINDS] = {
	[KIND_GATEWAY] = { "gateway", "gateways", gateway_keys, 8, .top = true, .exclusive = true,
			   MADE_BY(GATEWAY),
			   .loss = "the gateway is made anew: its connections end, its shares "
				   "start as standby, and its interface starts down, without "
				   "addresses or routes" },
	[KIND_PORT] = { "port", "ports", port_keys, 8, .exclusive = true,
			MADE_BY(PORT), .set = IBGW_CMD_PORT_SET, .depends = 1 << KIND_CONGESTION,
			.loss = "the port is made anew: its link goes down for a moment" },
	[KIND_UPLINK] = { "uplink", "uplinks", uplink_keys, 8, .exclusive = true,
			  .channel = CHANNEL_QDISC, .get = IBGW_CMD_UPLINK_GET,
			  .depends = THRESHOLDS | 1 << KIND_CONGESTION,
			  .loss = "the uplink is made anew: what it has queued is lost" },
	[KIND_QOS] = { "qos", "qos", qos_keys, SET_BY(QOS) },
	[KIND_PFC] = { "pfc", "pfc", pfc_keys, SET_BY_DCB(DCB_ATTR_IEEE_PFC),
		       .depends = THRESHOLDS },
	[KIND_ETS] = { "ets", "ets", ets_keys, SET_BY_DCB(DCB_ATTR_IEEE_ETS) },
	[KIND_APP] = { "app", "app", app_keys, (DSCPS + 1) * PRIORITIES, .channel = CHANNEL_DCB },
	[KIND_PRIORITY] = { "priority", "priorities", priority_keys, PRIORITIES,
			    SET_BY(PRIORITY), .depends = THRESHOLDS },
	[KIND_BUFFER] = { "buffer", "buffer", buffer_keys, SET_BY_DCB(DCB_ATTR_DCB_BUFFER),
			  .depends = THRESHOLDS },
	[KIND_CONGESTION] = { "congestion", "congestion", congestion_keys,
			      SET_BY(CONGESTION), .depends = 1 << KIND_PORT | 1 << KIND_UPLINK },
	[KIND_TELEMETRY] = { "telemetry", "telemetry", telemetry_keys, SET_BY(TELEMETRY) },
	[KIND_PARTITION] = { "partition", "partitions", partition_keys, 32, .exclusive = true,
			     MADE_BY(PARTITION) },
	[KIND_PREFIX] = { "prefix", "prefixes", prefix_keys, 64, .exclusive = true, MADE_BY(PREFIX),
			  .loss = "the prefix is made anew: its learned peers leave the subnet" },
	[KIND_PEER] = { "peer", "peers", peer_keys, MAX_PEERS, MADE_BY(PEER),
			.loss = "the peer is made anew: it leaves the subnet for a moment" },
	[KIND_RELAY] = { "relay", "relay", relay_keys, .exclusive = true, MADE_BY(RELAY),
			 .loss = "the relay is made anew: its connections end" },
	[KIND_SHORTCUT] = { "shortcut", "shortcuts", shortcut_keys, 8, .exclusive = true,
			    MADE_BY(SHORTCUT) },
	[KIND_QDISC] = { "qdisc", "qdiscs", qdisc_keys, 4096, .top = true, .channel = CHANNEL_QDISC,
			 .get = IBGW_CMD_UPLINK_GET },
};

/* The value of a key that a file leaves out. @item has its identity. */
union value config_default(const struct item *item, const struct key *key)
{
	union value value = {};

	if (key->default_eight)
		memcpy(value.eight, key->default_eight, sizeof(value.eight));
	else if (key == &priority_keys[PRIORITY_SL])
		value.number = number_at(item, PRIORITY_NUMBER) ?: SL_OF_PATH;
	else
		value.number = key->default_value;
	return value;
}

static struct item pair(enum kind_id kind, const char *gateway, uint64_t first, uint64_t second)
{
	struct item item = config_blank(kind, gateway);

	number_at(&item, 0) = first;
	number_at(&item, 1) = second;
	return item;
}

/* What a new gateway has of a kind, in order. Returns how many. */
size_t config_default_items(enum kind_id kind, const char *gateway, struct item items[PRIORITIES])
{
	switch (kind) {
	case KIND_PARTITION:
		items[0] = pair(kind, gateway, DEFAULT_PKEY, 0);
		return 1;
	case KIND_APP:
		items[0] = pair(kind, gateway, 26, 3);
		items[1] = pair(kind, gateway, 48, 6);
		return 2;
	case KIND_PRIORITY:
		for (int i = 0; i < PRIORITIES; i++)
			items[i] = pair(kind, gateway, i, i ?: SL_OF_PATH);
		return PRIORITIES;
	default:
		items[0] = config_blank(kind, gateway);
		return config_kinds[kind].permanent;
	}
}
