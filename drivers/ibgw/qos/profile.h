/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an operator asked for, and the maps and thresholds that follow from it. */
#ifndef IBGW_QOS_PROFILE_H
#define IBGW_QOS_PROFILE_H

#include <linux/dcbnl.h>
#include <linux/if_vlan.h>

#include "switch/fabric.h"

#define IBGW_DSCPS		64
#define IBGW_MAX_BUFFER		SZ_64M
#define IBGW_MAX_WATCHDOG_MS	60000
#define IBGW_SL_OF_PATH		0xff
#define IBGW_MAX_QP_PAIRS	262144
#define IBGW_MAX_FLOW_AGE	86400

/* A size of zero is derived. */
struct ibgw_priority_settings {
	u32 ecn_min;
	u32 ecn_max;
	u32 xon;
	u32 xoff;
	u32 headroom;
	u8 ecn_percent;
	u8 sl;			/* or IBGW_SL_OF_PATH */
	u8 buffer;
};

struct ibgw_qos_settings {
	struct ibgw_priority_settings priorities[IBGW_PRIORITIES];
	u32 buffer_sizes[IBGW_PRIORITIES];
	struct ieee_ets ets;
	u8 dscp_entries[IBGW_DSCPS];	/* the priorities that dcbnl's table has for each */
	u8 default_entries;
	u8 pfc;
	u16 delay_bits;
	bool trust_pcp;
	u32 storm_ms;
	u32 stall_ms;

	bool control_congestion;
	struct ibgw_dcqcn_params dcqcn;
	u32 max_flows;
	u32 flow_age;			/* seconds */
};

/* What the thresholds depend on. Speeds are in kbit/s. */
struct ibgw_ethernet {
	unsigned int uplinks;
	unsigned int mtu;
	u32 fastest;
	u64 total_speed;
	u32 bottleneck;		/* the lowest rate of any port or uplink */
};

/* Never changed once it is in use. */
struct ibgw_qos_profile {
	struct ibgw_queueing queueing;
	struct ibgw_classes classes;
	u8 priority_of_dscp[IBGW_DSCPS];
	u8 dscp[IBGW_PRIORITIES];
	u8 sl[IBGW_PRIORITIES];
	bool trust_pcp;
	bool has_uplinks;
	u64 storm_ns;
	struct ibgw_dcqcn_params dcqcn;	/* even if congestion control is off */
	u8 cnp_priority;
	u32 max_flows;
	unsigned long flow_age;		/* jiffies */
	struct rcu_head rcu;
};

void ibgw_settings_default(struct ibgw_qos_settings *settings);
/* @profile is zeroed memory. Returns -EINVAL if the settings cannot work. */
int ibgw_profile_derive(struct ibgw_qos_profile *profile, const struct ibgw_qos_settings *settings,
			const struct ibgw_ethernet *ethernet, struct netlink_ext_ack *extack);

/* For a frame on its way out. What decides is the same in all of a QP's packets. */
static __always_inline u8 ibgw_classify(const struct ibgw_qos_profile *profile,
					const struct sk_buff *skb)
{
	bool ipv4 = skb->protocol == htons(ETH_P_IP);
	__be16 copy, *start = skb_header_pointer(skb, ETH_HLEN, sizeof(copy), &copy);

	if (likely(start && !profile->trust_pcp && (ipv4 || skb->protocol == htons(ETH_P_IPV6))))
		return profile->priority_of_dscp[(ntohs(*start) >> (ipv4 ? 2 : 6)) % IBGW_DSCPS];
	if (skb_vlan_tag_present(skb))
		return skb_vlan_tag_get_prio(skb);
	if (start && eth_type_vlan(skb->protocol))
		return ntohs(*start) >> VLAN_PRIO_SHIFT;
	return skb->priority % IBGW_PRIORITIES;
}

static inline bool ibgw_profile_controls_congestion(const struct ibgw_qos_profile *profile)
{
	return profile->queueing.congestion.params.rate;
}

static inline u8 ibgw_profile_sl(const struct ibgw_qos_profile *profile, u8 priority, u8 path_sl)
{
	u8 sl = profile->sl[priority % IBGW_PRIORITIES];

	return sl == IBGW_SL_OF_PATH ? path_sl : sl;
}

static inline void ibgw_path_prioritise(const struct ibgw_qos_profile *profile, u8 priority,
					struct ibgw_ib_path *path)
{
	path->sl = ibgw_profile_sl(profile, priority, path->sl);
	path->vl = path->sl % IBGW_DATA_VLS;
}

#endif /* IBGW_QOS_PROFILE_H */
