/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/ibgw.yaml */
/* YNL-GEN kernel header */

#ifndef _LINUX_IBGW_GEN_H
#define _LINUX_IBGW_GEN_H

#include <net/netlink.h>
#include <net/genetlink.h>

#include <uapi/linux/ibgw.h>

#define IBGW_NL_MAX_DOMAIN		4095
#define IBGW_NL_MAX_ID			32767
#define IBGW_NL_MAX_CARRIER_PORT	8
#define IBGW_NL_MAX_LIMIT		16000
#define IBGW_NL_MAX_CONNECTIONS		16384
#define IBGW_NL_MAX_PRIORITY		7
#define IBGW_NL_MAX_SHARE		16

/* Common nested types */
extern const struct nla_policy ibgw_range_nl_policy[IBGW_A_RANGE_HELPER + 1];

/* Ops table for ibgw */
extern const struct genl_split_ops ibgw_nl_ops[43];

int ibgw_nl_gateway_new_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_gateway_del_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_gateway_get_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_gateway_get_dumpit(struct sk_buff *skb,
			       struct netlink_callback *cb);
int ibgw_nl_port_new_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_port_del_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_port_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int ibgw_nl_peer_new_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_peer_del_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_peer_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int ibgw_nl_host_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int ibgw_nl_stats_get_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_capture_start_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_capture_stop_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_prefix_new_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_prefix_del_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_prefix_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int ibgw_nl_port_set_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_qos_set_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_qos_get_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_priority_set_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_priority_get_dumpit(struct sk_buff *skb,
				struct netlink_callback *cb);
int ibgw_nl_uplink_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int ibgw_nl_congestion_set_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_congestion_get_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_partition_new_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_partition_del_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_partition_get_dumpit(struct sk_buff *skb,
				 struct netlink_callback *cb);
int ibgw_nl_share_set_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_share_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int ibgw_nl_telemetry_set_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_telemetry_get_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_flow_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int ibgw_nl_latency_get_dumpit(struct sk_buff *skb,
			       struct netlink_callback *cb);
int ibgw_nl_relay_new_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_relay_del_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_relay_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int ibgw_nl_shortcut_new_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_shortcut_del_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_shortcut_get_dumpit(struct sk_buff *skb,
				struct netlink_callback *cb);
int ibgw_nl_unanswered_get_dumpit(struct sk_buff *skb,
				  struct netlink_callback *cb);
int ibgw_nl_probe_send_doit(struct sk_buff *skb, struct genl_info *info);
int ibgw_nl_incident_get_dumpit(struct sk_buff *skb,
				struct netlink_callback *cb);

#endif /* _LINUX_IBGW_GEN_H */
