// SPDX-License-Identifier: GPL-2.0-or-later
/* The family's commands and policies. */
#include "family.h"

#include "gateway/learn.h"
#include "relay/relay.h"

#define ADDRESS_POLICY NLA_POLICY_RANGE(NLA_BINARY, sizeof(struct in_addr), sizeof(struct in6_addr))
#define VLAN_POLICY	NLA_POLICY_MAX(NLA_U32, VLAN_N_VID - 2)
#define SHARE_POLICY	NLA_POLICY_RANGE(NLA_U32, 1, IBGW_MAX_SHARES)

static const struct nla_policy gateway_new_policy[] = {
	[IBGW_A_NAME] = { .type = NLA_NUL_STRING, .len = IFNAMSIZ - 1 },
	[IBGW_A_DOMAIN] = NLA_POLICY_MAX(NLA_U32, IBGW_MAX_DOMAIN),
	[IBGW_A_ID] = NLA_POLICY_RANGE(NLA_U32, 1, IBGW_MAX_ID),
	[IBGW_A_SPEED] = NLA_POLICY_MAX(NLA_U32, IBGW_SPEED_XDR),
};

static const struct nla_policy gateway_policy[] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
};

static const struct nla_policy get_policy[] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_AS_SET] = { .type = NLA_FLAG },
};

static const struct nla_policy port_new_policy[] = {
	[IBGW_A_PORT] = NLA_POLICY_RANGE(NLA_U32, 1, IBGW_EXTPORTS),
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_CARRIER_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_SPEED] = NLA_POLICY_MAX(NLA_U32, IBGW_SPEED_XDR),
	[IBGW_A_RATE] = { .type = NLA_U64 },
};

static const struct nla_policy port_set_policy[] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_PORT] = { .type = NLA_U32 },
	[IBGW_A_RATE] = { .type = NLA_U64 },
};

static const struct nla_policy port_policy[] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_PORT] = { .type = NLA_U32 },
};

static const struct nla_policy peer_new_policy[] = {
	[IBGW_A_VLAN] = VLAN_POLICY,
	[IBGW_A_SHARE] = SHARE_POLICY,
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_ADDRESS] = ADDRESS_POLICY,
	[IBGW_A_MTU] = { .type = NLA_U32 },
	[IBGW_A_FORCE] = { .type = NLA_FLAG },
};

static const struct nla_policy peer_policy[] = {
	[IBGW_A_VLAN] = VLAN_POLICY,
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_ADDRESS] = ADDRESS_POLICY,
};

static const struct nla_policy prefix_new_policy[] = {
	[IBGW_A_VLAN] = VLAN_POLICY,
	[IBGW_A_SHARE] = SHARE_POLICY,
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_ADDRESS] = ADDRESS_POLICY,
	[IBGW_A_PREFIX_LEN] = NLA_POLICY_MAX(NLA_U32, 128),
	[IBGW_A_MTU] = { .type = NLA_U32 },
	[IBGW_A_LIMIT] = NLA_POLICY_RANGE(NLA_U32, 1, IBGW_MAX_PEERS),
	[IBGW_A_AGE] = NLA_POLICY_MIN(NLA_U32, 1),
};

static const struct nla_policy prefix_policy[] = {
	[IBGW_A_VLAN] = VLAN_POLICY,
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_ADDRESS] = ADDRESS_POLICY,
	[IBGW_A_PREFIX_LEN] = NLA_POLICY_MAX(NLA_U32, 128),
};

static const struct nla_policy qos_set_policy[] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_TRUST] = NLA_POLICY_MAX(NLA_U32, IBGW_TRUST_PCP),
	[IBGW_A_STORM_MS] = { .type = NLA_U32 },
	[IBGW_A_STALL_MS] = { .type = NLA_U32 },
};

static const struct nla_policy priority_set_policy[] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_PRIORITY] = NLA_POLICY_MAX(NLA_U32, IBGW_PRIORITIES - 1),
	[IBGW_A_SL] = { .type = NLA_U8 },
	[IBGW_A_ECN_MIN] = { .type = NLA_U32 },
	[IBGW_A_ECN_MAX] = { .type = NLA_U32 },
	[IBGW_A_ECN_PERCENT] = NLA_POLICY_MAX(NLA_U32, 100),
	[IBGW_A_XON] = { .type = NLA_U32 },
	[IBGW_A_XOFF] = { .type = NLA_U32 },
	[IBGW_A_HEADROOM] = { .type = NLA_U32 },
};

static const struct nla_policy congestion_set_policy[] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_ENABLED] = NLA_POLICY_MAX(NLA_U32, 1),
	[IBGW_A_RATE] = { .type = NLA_U64 },
	[IBGW_A_INTERVAL_US] = { .type = NLA_U32 },
	[IBGW_A_ALPHA_US] = { .type = NLA_U32 },
	[IBGW_A_INCREASE_US] = { .type = NLA_U32 },
	[IBGW_A_INCREASE_BYTES] = { .type = NLA_U32 },
	[IBGW_A_ADDITIVE_STEP] = { .type = NLA_U64 },
	[IBGW_A_HYPER_STEP] = { .type = NLA_U64 },
	[IBGW_A_LEAST_RATE] = { .type = NLA_U64 },
	[IBGW_A_GAIN] = { .type = NLA_U32 },
	[IBGW_A_STAGES] = { .type = NLA_U32 },
	[IBGW_A_MAX_FLOWS] = { .type = NLA_U32 },
	[IBGW_A_AGE] = { .type = NLA_U32 },
};

static const struct nla_policy partition_policy[] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_PKEY] = { .type = NLA_U16 },
	[IBGW_A_VLAN] = VLAN_POLICY,
};

static const struct nla_policy share_set_policy[] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_SHARE] = SHARE_POLICY,
	[IBGW_A_ROLE] = NLA_POLICY_MAX(NLA_U32, IBGW_ROLE_OWNER),
};

static const struct nla_policy telemetry_set_policy[] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_ENABLED] = NLA_POLICY_MAX(NLA_U32, 1),
	[IBGW_A_SAMPLE] = { .type = NLA_U32 },
	[IBGW_A_MAX_FLOWS] = NLA_POLICY_MAX(NLA_U32, IBGW_MAX_FLOW_STATS),
	[IBGW_A_AGE] = NLA_POLICY_MIN(NLA_U32, 1),
};

static const struct nla_policy relay_new_policy[] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_HCA] = { .type = NLA_NUL_STRING, .len = IB_DEVICE_NAME_MAX - 1 },
	[IBGW_A_PORT] = { .type = NLA_U32 },
	[IBGW_A_SERVICE] = NLA_POLICY_MIN(NLA_U16, 1),
	[IBGW_A_LIMIT] = NLA_POLICY_RANGE(NLA_U32, 1, IBGW_MAX_RELAY_CONNECTIONS),
	[IBGW_A_MESSAGE] = { .type = NLA_U32 },
	[IBGW_A_SIZE] = { .type = NLA_U32 },
};

static const struct nla_policy relay_del_policy[] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_FORCE] = { .type = NLA_FLAG },
};

static const struct nla_policy shortcut_policy[] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_UPLINK_IFINDEX] = { .type = NLA_U32 },
};

#define POLICY(name)	.policy = name##_policy, .maxattr = ARRAY_SIZE(name##_policy) - 1
/* Not in a user namespace: a gateway registers an RDMA device for the whole machine. */
#define PRIVILEGED	.flags = GENL_ADMIN_PERM

static const struct genl_ops commands[] = {
	{ .cmd = IBGW_CMD_GATEWAY_NEW, .doit = ibgw_nl_gateway_new, POLICY(gateway_new),
	  PRIVILEGED },
	{ .cmd = IBGW_CMD_GATEWAY_DEL, .doit = ibgw_nl_gateway_del, POLICY(gateway),
	  PRIVILEGED },
	{ .cmd = IBGW_CMD_GATEWAY_GET, .doit = ibgw_nl_gateway_get, .dumpit = ibgw_nl_gateway_dump,
	  POLICY(get) },
	{ .cmd = IBGW_CMD_PORT_NEW, .doit = ibgw_nl_port_new, POLICY(port_new), PRIVILEGED },
	{ .cmd = IBGW_CMD_PORT_DEL, .doit = ibgw_nl_port_del, POLICY(port), PRIVILEGED },
	{ .cmd = IBGW_CMD_PORT_GET, .dumpit = ibgw_nl_port_dump, POLICY(get) },
	{ .cmd = IBGW_CMD_PEER_NEW, .doit = ibgw_nl_peer_new, POLICY(peer_new), PRIVILEGED },
	{ .cmd = IBGW_CMD_PEER_DEL, .doit = ibgw_nl_peer_del, POLICY(peer), PRIVILEGED },
	{ .cmd = IBGW_CMD_PEER_GET, .dumpit = ibgw_nl_peer_dump, POLICY(get) },
	{ .cmd = IBGW_CMD_HOST_GET, .dumpit = ibgw_nl_host_dump, POLICY(get) },
	{ .cmd = IBGW_CMD_STATS_GET, .doit = ibgw_nl_stats_get, POLICY(get) },
	{ .cmd = IBGW_CMD_CAPTURE_START, .doit = ibgw_nl_capture_start, POLICY(port),
	  PRIVILEGED },
	{ .cmd = IBGW_CMD_CAPTURE_STOP, .doit = ibgw_nl_capture_stop, PRIVILEGED },
	{ .cmd = IBGW_CMD_PREFIX_NEW, .doit = ibgw_nl_prefix_new, POLICY(prefix_new),
	  PRIVILEGED },
	{ .cmd = IBGW_CMD_PREFIX_DEL, .doit = ibgw_nl_prefix_del, POLICY(prefix), PRIVILEGED },
	{ .cmd = IBGW_CMD_PREFIX_GET, .dumpit = ibgw_nl_prefix_dump, POLICY(get) },
	{ .cmd = IBGW_CMD_PORT_SET, .doit = ibgw_nl_port_set, POLICY(port_set), PRIVILEGED },
	{ .cmd = IBGW_CMD_QOS_SET, .doit = ibgw_nl_qos_set, POLICY(qos_set), PRIVILEGED },
	{ .cmd = IBGW_CMD_QOS_GET, .doit = ibgw_nl_qos_get, POLICY(get) },
	{ .cmd = IBGW_CMD_PRIORITY_SET, .doit = ibgw_nl_priority_set, POLICY(priority_set),
	  PRIVILEGED },
	{ .cmd = IBGW_CMD_PRIORITY_GET, .dumpit = ibgw_nl_priority_dump, POLICY(get) },
	{ .cmd = IBGW_CMD_UPLINK_GET, .dumpit = ibgw_nl_uplink_dump, POLICY(get) },
	{ .cmd = IBGW_CMD_CONGESTION_SET, .doit = ibgw_nl_congestion_set, POLICY(congestion_set),
	  PRIVILEGED },
	{ .cmd = IBGW_CMD_CONGESTION_GET, .doit = ibgw_nl_congestion_get, POLICY(get) },
	{ .cmd = IBGW_CMD_PARTITION_NEW, .doit = ibgw_nl_partition_new, POLICY(partition),
	  PRIVILEGED },
	{ .cmd = IBGW_CMD_PARTITION_DEL, .doit = ibgw_nl_partition_del, POLICY(partition),
	  PRIVILEGED },
	{ .cmd = IBGW_CMD_PARTITION_GET, .dumpit = ibgw_nl_partition_dump, POLICY(get) },
	{ .cmd = IBGW_CMD_SHARE_SET, .doit = ibgw_nl_share_set, POLICY(share_set), PRIVILEGED },
	{ .cmd = IBGW_CMD_SHARE_GET, .dumpit = ibgw_nl_share_dump, POLICY(get) },
	{ .cmd = IBGW_CMD_TELEMETRY_SET, .doit = ibgw_nl_telemetry_set, POLICY(telemetry_set),
	  PRIVILEGED },
	{ .cmd = IBGW_CMD_TELEMETRY_GET, .doit = ibgw_nl_telemetry_get, POLICY(get) },
	{ .cmd = IBGW_CMD_FLOW_GET, .dumpit = ibgw_nl_flow_dump, POLICY(get) },
	{ .cmd = IBGW_CMD_LATENCY_GET, .dumpit = ibgw_nl_latency_dump, POLICY(get) },
	{ .cmd = IBGW_CMD_RELAY_NEW, .doit = ibgw_nl_relay_new, POLICY(relay_new), PRIVILEGED },
	{ .cmd = IBGW_CMD_RELAY_DEL, .doit = ibgw_nl_relay_del, POLICY(relay_del), PRIVILEGED },
	{ .cmd = IBGW_CMD_RELAY_GET, .dumpit = ibgw_nl_relay_dump, POLICY(get) },
	{ .cmd = IBGW_CMD_SHORTCUT_NEW, .doit = ibgw_nl_shortcut_change, POLICY(shortcut),
	  PRIVILEGED },
	{ .cmd = IBGW_CMD_SHORTCUT_DEL, .doit = ibgw_nl_shortcut_change, POLICY(shortcut),
	  PRIVILEGED },
	{ .cmd = IBGW_CMD_SHORTCUT_GET, .dumpit = ibgw_nl_shortcut_dump, POLICY(get) },
};

static const struct genl_multicast_group groups[] = { { .name = IBGW_MCGRP_EVENTS } };

struct genl_family ibgw_family __ro_after_init = {
	.name = IBGW_FAMILY_NAME,
	.version = IBGW_FAMILY_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.ops = commands,
	.n_ops = ARRAY_SIZE(commands),
	.mcgrps = groups,
	.n_mcgrps = ARRAY_SIZE(groups),
};

int __init ibgw_netlink_init(void)
{
	int err = netlink_register_notifier(&ibgw_capture_notifier);

	if (err)
		return err;
	err = genl_register_family(&ibgw_family);
	if (err)
		netlink_unregister_notifier(&ibgw_capture_notifier);
	else
		atomic_notifier_chain_register(&ibgw_events, &ibgw_event_notifier);
	return err;
}

void ibgw_netlink_exit(void)
{
	atomic_notifier_chain_unregister(&ibgw_events, &ibgw_event_notifier);
	genl_unregister_family(&ibgw_family);
	netlink_unregister_notifier(&ibgw_capture_notifier);
}
