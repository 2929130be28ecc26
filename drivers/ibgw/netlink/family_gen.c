// SPDX-License-Identifier: GPL-2.0-or-later
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/ibgw.yaml */
/* YNL-GEN kernel source */

#include <net/netlink.h>
#include <net/genetlink.h>

#include "family_gen.h"

#include <uapi/linux/ibgw.h>

/* Common nested types */
const struct nla_policy ibgw_range_nl_policy[IBGW_A_RANGE_HELPER + 1] = {
	[IBGW_A_RANGE_FIRST] = NLA_POLICY_MIN(NLA_U16, 1),
	[IBGW_A_RANGE_LAST] = NLA_POLICY_MIN(NLA_U16, 1),
	[IBGW_A_RANGE_HELPER] = NLA_POLICY_MAX(NLA_U8, 3),
};

/* IBGW_CMD_GATEWAY_NEW - do */
static const struct nla_policy ibgw_gateway_new_nl_policy[IBGW_A_ID + 1] = {
	[IBGW_A_NAME] = { .type = NLA_NUL_STRING, .len = 15, },
	[IBGW_A_DOMAIN] = NLA_POLICY_MAX(NLA_U32, IBGW_NL_MAX_DOMAIN),
	[IBGW_A_SPEED] = NLA_POLICY_MAX(NLA_U32, 4),
	[IBGW_A_ID] = NLA_POLICY_RANGE(NLA_U32, 1, IBGW_NL_MAX_ID),
};

/* IBGW_CMD_GATEWAY_DEL - do */
static const struct nla_policy ibgw_gateway_del_nl_policy[IBGW_A_IFINDEX + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
};

/* IBGW_CMD_GATEWAY_GET - do */
static const struct nla_policy ibgw_gateway_get_do_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_GATEWAY_GET - dump */
static const struct nla_policy ibgw_gateway_get_dump_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_PORT_NEW - do */
static const struct nla_policy ibgw_port_new_nl_policy[IBGW_A_RATE + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_CARRIER_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_SPEED] = NLA_POLICY_MAX(NLA_U32, 4),
	[IBGW_A_RATE] = { .type = NLA_U64, },
	[IBGW_A_PORT] = NLA_POLICY_RANGE(NLA_U32, 1, IBGW_NL_MAX_CARRIER_PORT),
};

/* IBGW_CMD_PORT_DEL - do */
static const struct nla_policy ibgw_port_del_nl_policy[IBGW_A_PORT + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_PORT] = { .type = NLA_U32, },
};

/* IBGW_CMD_PORT_GET - dump */
static const struct nla_policy ibgw_port_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_PEER_NEW - do */
static const struct nla_policy ibgw_peer_new_nl_policy[IBGW_A_FORCE + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_ADDRESS] = NLA_POLICY_RANGE(NLA_BINARY, 4, 16),
	[IBGW_A_MTU] = { .type = NLA_U32, },
	[IBGW_A_VLAN] = NLA_POLICY_MAX(NLA_U32, 4094),
	[IBGW_A_SHARE] = NLA_POLICY_RANGE(NLA_U32, 1, IBGW_NL_MAX_SHARE),
	[IBGW_A_FORCE] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_PEER_DEL - do */
static const struct nla_policy ibgw_peer_del_nl_policy[IBGW_A_VLAN + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_ADDRESS] = NLA_POLICY_RANGE(NLA_BINARY, 4, 16),
	[IBGW_A_VLAN] = NLA_POLICY_MAX(NLA_U32, 4094),
};

/* IBGW_CMD_PEER_GET - dump */
static const struct nla_policy ibgw_peer_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_HOST_GET - dump */
static const struct nla_policy ibgw_host_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_STATS_GET - do */
static const struct nla_policy ibgw_stats_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_CAPTURE_START - do */
static const struct nla_policy ibgw_capture_start_nl_policy[IBGW_A_PORT + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_PORT] = { .type = NLA_U32, },
};

/* IBGW_CMD_PREFIX_NEW - do */
static const struct nla_policy ibgw_prefix_new_nl_policy[IBGW_A_SHARE + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_ADDRESS] = NLA_POLICY_RANGE(NLA_BINARY, 4, 16),
	[IBGW_A_PREFIX_LEN] = NLA_POLICY_MAX(NLA_U32, 128),
	[IBGW_A_MTU] = { .type = NLA_U32, },
	[IBGW_A_LIMIT] = NLA_POLICY_RANGE(NLA_U32, 1, IBGW_NL_MAX_LIMIT),
	[IBGW_A_AGE] = NLA_POLICY_MIN(NLA_U32, 1),
	[IBGW_A_VLAN] = NLA_POLICY_MAX(NLA_U32, 4094),
	[IBGW_A_SHARE] = NLA_POLICY_RANGE(NLA_U32, 1, IBGW_NL_MAX_SHARE),
};

/* IBGW_CMD_PREFIX_DEL - do */
static const struct nla_policy ibgw_prefix_del_nl_policy[IBGW_A_VLAN + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_ADDRESS] = NLA_POLICY_RANGE(NLA_BINARY, 4, 16),
	[IBGW_A_PREFIX_LEN] = NLA_POLICY_MAX(NLA_U32, 128),
	[IBGW_A_VLAN] = NLA_POLICY_MAX(NLA_U32, 4094),
};

/* IBGW_CMD_PREFIX_GET - dump */
static const struct nla_policy ibgw_prefix_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_PORT_SET - do */
static const struct nla_policy ibgw_port_set_nl_policy[IBGW_A_RATE + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_PORT] = { .type = NLA_U32, },
	[IBGW_A_RATE] = { .type = NLA_U64, },
};

/* IBGW_CMD_QOS_SET - do */
static const struct nla_policy ibgw_qos_set_nl_policy[IBGW_A_STALL_MS + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_TRUST] = NLA_POLICY_MAX(NLA_U32, 1),
	[IBGW_A_STORM_MS] = { .type = NLA_U32, },
	[IBGW_A_STALL_MS] = { .type = NLA_U32, },
};

/* IBGW_CMD_QOS_GET - do */
static const struct nla_policy ibgw_qos_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_PRIORITY_SET - do */
static const struct nla_policy ibgw_priority_set_nl_policy[IBGW_A_HEADROOM + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_PRIORITY] = NLA_POLICY_MAX(NLA_U32, IBGW_NL_MAX_PRIORITY),
	[IBGW_A_SL] = { .type = NLA_U8, },
	[IBGW_A_ECN_MIN] = { .type = NLA_U32, },
	[IBGW_A_ECN_MAX] = { .type = NLA_U32, },
	[IBGW_A_ECN_PERCENT] = NLA_POLICY_MAX(NLA_U32, 100),
	[IBGW_A_XON] = { .type = NLA_U32, },
	[IBGW_A_XOFF] = { .type = NLA_U32, },
	[IBGW_A_HEADROOM] = { .type = NLA_U32, },
};

/* IBGW_CMD_PRIORITY_GET - dump */
static const struct nla_policy ibgw_priority_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_UPLINK_GET - dump */
static const struct nla_policy ibgw_uplink_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_CONGESTION_SET - do */
static const struct nla_policy ibgw_congestion_set_nl_policy[IBGW_A_MAX_FLOWS + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_ENABLED] = NLA_POLICY_MAX(NLA_U32, 1),
	[IBGW_A_RATE] = { .type = NLA_U64, },
	[IBGW_A_INTERVAL_US] = { .type = NLA_U32, },
	[IBGW_A_ALPHA_US] = { .type = NLA_U32, },
	[IBGW_A_INCREASE_US] = { .type = NLA_U32, },
	[IBGW_A_INCREASE_BYTES] = { .type = NLA_U32, },
	[IBGW_A_ADDITIVE_STEP] = { .type = NLA_U64, },
	[IBGW_A_HYPER_STEP] = { .type = NLA_U64, },
	[IBGW_A_LEAST_RATE] = { .type = NLA_U64, },
	[IBGW_A_GAIN] = { .type = NLA_U32, },
	[IBGW_A_STAGES] = { .type = NLA_U32, },
	[IBGW_A_MAX_FLOWS] = { .type = NLA_U32, },
	[IBGW_A_AGE] = { .type = NLA_U32, },
};

/* IBGW_CMD_CONGESTION_GET - do */
static const struct nla_policy ibgw_congestion_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_PARTITION_NEW - do */
static const struct nla_policy ibgw_partition_new_nl_policy[IBGW_A_VLAN + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_PKEY] = { .type = NLA_U16, },
	[IBGW_A_VLAN] = NLA_POLICY_MAX(NLA_U32, 4094),
};

/* IBGW_CMD_PARTITION_DEL - do */
static const struct nla_policy ibgw_partition_del_nl_policy[IBGW_A_VLAN + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_PKEY] = { .type = NLA_U16, },
	[IBGW_A_VLAN] = NLA_POLICY_MAX(NLA_U32, 4094),
};

/* IBGW_CMD_PARTITION_GET - dump */
static const struct nla_policy ibgw_partition_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_SHARE_SET - do */
static const struct nla_policy ibgw_share_set_nl_policy[IBGW_A_ROLE + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_SHARE] = NLA_POLICY_RANGE(NLA_U32, 1, IBGW_NL_MAX_SHARE),
	[IBGW_A_ROLE] = NLA_POLICY_MAX(NLA_U32, 1),
};

/* IBGW_CMD_SHARE_GET - dump */
static const struct nla_policy ibgw_share_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_TELEMETRY_SET - do */
static const struct nla_policy ibgw_telemetry_set_nl_policy[IBGW_A_SAMPLE + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_ENABLED] = NLA_POLICY_MAX(NLA_U32, 1),
	[IBGW_A_SAMPLE] = { .type = NLA_U32, },
	[IBGW_A_MAX_FLOWS] = { .type = NLA_U32, },
	[IBGW_A_AGE] = NLA_POLICY_MIN(NLA_U32, 1),
};

/* IBGW_CMD_TELEMETRY_GET - do */
static const struct nla_policy ibgw_telemetry_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_FLOW_GET - dump */
static const struct nla_policy ibgw_flow_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_LATENCY_GET - dump */
static const struct nla_policy ibgw_latency_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_RELAY_NEW - do */
static const struct nla_policy ibgw_relay_new_nl_policy[IBGW_A_SERVICE_RANGE + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_HCA] = { .type = NLA_NUL_STRING, .len = 63, },
	[IBGW_A_PORT] = { .type = NLA_U32, },
	[IBGW_A_SERVICE] = NLA_POLICY_MIN(NLA_U16, 1),
	[IBGW_A_SERVICE_RANGE] = NLA_POLICY_NESTED(ibgw_range_nl_policy),
	[IBGW_A_LIMIT] = NLA_POLICY_RANGE(NLA_U32, 1, IBGW_NL_MAX_CONNECTIONS),
	[IBGW_A_MESSAGE] = { .type = NLA_U32, },
	[IBGW_A_SIZE] = { .type = NLA_U32, },
};

/* IBGW_CMD_RELAY_DEL - do */
static const struct nla_policy ibgw_relay_del_nl_policy[IBGW_A_FORCE + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_FORCE] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_RELAY_GET - dump */
static const struct nla_policy ibgw_relay_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_SHORTCUT_NEW - do */
static const struct nla_policy ibgw_shortcut_new_nl_policy[IBGW_A_UPLINK_IFINDEX + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_UPLINK_IFINDEX] = { .type = NLA_U32, },
};

/* IBGW_CMD_SHORTCUT_DEL - do */
static const struct nla_policy ibgw_shortcut_del_nl_policy[IBGW_A_UPLINK_IFINDEX + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_UPLINK_IFINDEX] = { .type = NLA_U32, },
};

/* IBGW_CMD_SHORTCUT_GET - dump */
static const struct nla_policy ibgw_shortcut_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_UNANSWERED_GET - dump */
static const struct nla_policy ibgw_unanswered_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_PROBE_SEND - do */
static const struct nla_policy ibgw_probe_send_nl_policy[IBGW_A_LOCAL + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_VLAN] = NLA_POLICY_MAX(NLA_U32, 4094),
	[IBGW_A_DIRECTION] = NLA_POLICY_MAX(NLA_U8, 1),
	[IBGW_A_SOURCE] = { .type = NLA_BINARY, },
	[IBGW_A_DESTINATION] = { .type = NLA_BINARY, },
	[IBGW_A_PRIORITY] = NLA_POLICY_MAX(NLA_U32, IBGW_NL_MAX_PRIORITY),
	[IBGW_A_TOKEN] = { .type = NLA_U32, },
	[IBGW_A_LOCAL] = { .type = NLA_FLAG, },
};

/* IBGW_CMD_INCIDENT_GET - dump */
static const struct nla_policy ibgw_incident_get_nl_policy[IBGW_A_AS_SET + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32, },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG, },
};

/* Ops table for ibgw */
const struct genl_split_ops ibgw_nl_ops[43] = {
	{
		.cmd		= IBGW_CMD_GATEWAY_NEW,
		.doit		= ibgw_nl_gateway_new_doit,
		.policy		= ibgw_gateway_new_nl_policy,
		.maxattr	= IBGW_A_ID,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_GATEWAY_DEL,
		.doit		= ibgw_nl_gateway_del_doit,
		.policy		= ibgw_gateway_del_nl_policy,
		.maxattr	= IBGW_A_IFINDEX,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_GATEWAY_GET,
		.doit		= ibgw_nl_gateway_get_doit,
		.policy		= ibgw_gateway_get_do_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_GATEWAY_GET,
		.dumpit		= ibgw_nl_gateway_get_dumpit,
		.policy		= ibgw_gateway_get_dump_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= IBGW_CMD_PORT_NEW,
		.doit		= ibgw_nl_port_new_doit,
		.policy		= ibgw_port_new_nl_policy,
		.maxattr	= IBGW_A_RATE,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_PORT_DEL,
		.doit		= ibgw_nl_port_del_doit,
		.policy		= ibgw_port_del_nl_policy,
		.maxattr	= IBGW_A_PORT,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_PORT_GET,
		.dumpit		= ibgw_nl_port_get_dumpit,
		.policy		= ibgw_port_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= IBGW_CMD_PEER_NEW,
		.doit		= ibgw_nl_peer_new_doit,
		.policy		= ibgw_peer_new_nl_policy,
		.maxattr	= IBGW_A_FORCE,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_PEER_DEL,
		.doit		= ibgw_nl_peer_del_doit,
		.policy		= ibgw_peer_del_nl_policy,
		.maxattr	= IBGW_A_VLAN,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_PEER_GET,
		.dumpit		= ibgw_nl_peer_get_dumpit,
		.policy		= ibgw_peer_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= IBGW_CMD_HOST_GET,
		.dumpit		= ibgw_nl_host_get_dumpit,
		.policy		= ibgw_host_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= IBGW_CMD_STATS_GET,
		.doit		= ibgw_nl_stats_get_doit,
		.policy		= ibgw_stats_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_CAPTURE_START,
		.doit		= ibgw_nl_capture_start_doit,
		.policy		= ibgw_capture_start_nl_policy,
		.maxattr	= IBGW_A_PORT,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd	= IBGW_CMD_CAPTURE_STOP,
		.doit	= ibgw_nl_capture_stop_doit,
		.flags	= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_PREFIX_NEW,
		.doit		= ibgw_nl_prefix_new_doit,
		.policy		= ibgw_prefix_new_nl_policy,
		.maxattr	= IBGW_A_SHARE,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_PREFIX_DEL,
		.doit		= ibgw_nl_prefix_del_doit,
		.policy		= ibgw_prefix_del_nl_policy,
		.maxattr	= IBGW_A_VLAN,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_PREFIX_GET,
		.dumpit		= ibgw_nl_prefix_get_dumpit,
		.policy		= ibgw_prefix_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= IBGW_CMD_PORT_SET,
		.doit		= ibgw_nl_port_set_doit,
		.policy		= ibgw_port_set_nl_policy,
		.maxattr	= IBGW_A_RATE,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_QOS_SET,
		.doit		= ibgw_nl_qos_set_doit,
		.policy		= ibgw_qos_set_nl_policy,
		.maxattr	= IBGW_A_STALL_MS,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_QOS_GET,
		.doit		= ibgw_nl_qos_get_doit,
		.policy		= ibgw_qos_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_PRIORITY_SET,
		.doit		= ibgw_nl_priority_set_doit,
		.policy		= ibgw_priority_set_nl_policy,
		.maxattr	= IBGW_A_HEADROOM,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_PRIORITY_GET,
		.dumpit		= ibgw_nl_priority_get_dumpit,
		.policy		= ibgw_priority_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= IBGW_CMD_UPLINK_GET,
		.dumpit		= ibgw_nl_uplink_get_dumpit,
		.policy		= ibgw_uplink_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= IBGW_CMD_CONGESTION_SET,
		.doit		= ibgw_nl_congestion_set_doit,
		.policy		= ibgw_congestion_set_nl_policy,
		.maxattr	= IBGW_A_MAX_FLOWS,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_CONGESTION_GET,
		.doit		= ibgw_nl_congestion_get_doit,
		.policy		= ibgw_congestion_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_PARTITION_NEW,
		.doit		= ibgw_nl_partition_new_doit,
		.policy		= ibgw_partition_new_nl_policy,
		.maxattr	= IBGW_A_VLAN,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_PARTITION_DEL,
		.doit		= ibgw_nl_partition_del_doit,
		.policy		= ibgw_partition_del_nl_policy,
		.maxattr	= IBGW_A_VLAN,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_PARTITION_GET,
		.dumpit		= ibgw_nl_partition_get_dumpit,
		.policy		= ibgw_partition_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= IBGW_CMD_SHARE_SET,
		.doit		= ibgw_nl_share_set_doit,
		.policy		= ibgw_share_set_nl_policy,
		.maxattr	= IBGW_A_ROLE,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_SHARE_GET,
		.dumpit		= ibgw_nl_share_get_dumpit,
		.policy		= ibgw_share_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= IBGW_CMD_TELEMETRY_SET,
		.doit		= ibgw_nl_telemetry_set_doit,
		.policy		= ibgw_telemetry_set_nl_policy,
		.maxattr	= IBGW_A_SAMPLE,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_TELEMETRY_GET,
		.doit		= ibgw_nl_telemetry_get_doit,
		.policy		= ibgw_telemetry_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_FLOW_GET,
		.dumpit		= ibgw_nl_flow_get_dumpit,
		.policy		= ibgw_flow_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= IBGW_CMD_LATENCY_GET,
		.dumpit		= ibgw_nl_latency_get_dumpit,
		.policy		= ibgw_latency_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= IBGW_CMD_RELAY_NEW,
		.doit		= ibgw_nl_relay_new_doit,
		.policy		= ibgw_relay_new_nl_policy,
		.maxattr	= IBGW_A_SERVICE_RANGE,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_RELAY_DEL,
		.doit		= ibgw_nl_relay_del_doit,
		.policy		= ibgw_relay_del_nl_policy,
		.maxattr	= IBGW_A_FORCE,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_RELAY_GET,
		.dumpit		= ibgw_nl_relay_get_dumpit,
		.policy		= ibgw_relay_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= IBGW_CMD_SHORTCUT_NEW,
		.doit		= ibgw_nl_shortcut_new_doit,
		.policy		= ibgw_shortcut_new_nl_policy,
		.maxattr	= IBGW_A_UPLINK_IFINDEX,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_SHORTCUT_DEL,
		.doit		= ibgw_nl_shortcut_del_doit,
		.policy		= ibgw_shortcut_del_nl_policy,
		.maxattr	= IBGW_A_UPLINK_IFINDEX,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_SHORTCUT_GET,
		.dumpit		= ibgw_nl_shortcut_get_dumpit,
		.policy		= ibgw_shortcut_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= IBGW_CMD_UNANSWERED_GET,
		.dumpit		= ibgw_nl_unanswered_get_dumpit,
		.policy		= ibgw_unanswered_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= IBGW_CMD_PROBE_SEND,
		.doit		= ibgw_nl_probe_send_doit,
		.policy		= ibgw_probe_send_nl_policy,
		.maxattr	= IBGW_A_LOCAL,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= IBGW_CMD_INCIDENT_GET,
		.dumpit		= ibgw_nl_incident_get_dumpit,
		.policy		= ibgw_incident_get_nl_policy,
		.maxattr	= IBGW_A_AS_SET,
		.flags		= GENL_CMD_CAP_DUMP,
	},
};
