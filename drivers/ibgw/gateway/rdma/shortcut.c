// SPDX-License-Identifier: GPL-2.0-or-later
#include "shortcut.h"

#include <linux/if_vlan.h>

#include "inlet.h"

/**
 * ibgw_burst_begin() - Decide whether a flow's packets, and their like, take the shortcut
 * @burst: gets the answer in its obstacle
 * @flow: the flow
 * @uplink: where the packets have arrived, or NULL if they go toward RoCE
 *
 * Context: Under RCU, with bottom halves off.
 */
void ibgw_burst_begin(struct ibgw_burst *burst, const struct ibgw_flow *flow,
		      struct net_device *uplink)
{
	const struct ibgw_partition *part = flow->part;
	bool ipv4 = !flow->template.ipv6;
	enum ibgw_obstacle observer = ibgw_obstacle_observer(part, uplink, ipv4);
	struct ibgw_hop *hop = &burst->hop;
	struct ibgw_gateway *gw = part->gw;

	lockdep_assert_in_softirq();
	burst->flow = flow;
	burst->tally = (struct ibgw_tally) {};
	burst->observed = observer;
	burst->by_route = false;
	burst->needs_route = false;
	if (observer &&
	    (uplink ? ibgw_inlet_owner(uplink) != gw : !READ_ONCE(gw->shortcuts->count)))
		burst->obstacle = observer;
	else
		burst->obstacle = ibgw_obstacle_barrier(part, uplink, ipv4, flow->priority);
	if (burst->obstacle)
		return;

	burst->by_route = true;
	hop->route = ibgw_flow_ip_route(flow);
	hop->in = uplink ?: ibgw_partition_dev(part);
	hop->ipv4 = ipv4;
	burst->needs_route = !ibgw_hop_check(hop);
	if (burst->needs_route || (uplink && hop->out != ibgw_partition_dev(part)))
		burst->obstacle = observer ?: IBGW_OBSTACLE_ROUTE;
	else if (observer && !uplink && ibgw_inlet_owner(hop->out) != gw)
		burst->obstacle = observer;
}

static void ibgw_shortcut_count_vlan(struct net_device *vlan, bool sent, unsigned int packets,
				     unsigned int bytes)
{
#if IS_ENABLED(CONFIG_VLAN_8021Q)
	struct vlan_pcpu_stats *stats = this_cpu_ptr(vlan_dev_priv(vlan)->vlan_pcpu_stats);

	u64_stats_update_begin(&stats->syncp);
	u64_stats_add(sent ? &stats->tx_packets : &stats->rx_packets, packets);
	u64_stats_add(sent ? &stats->tx_bytes : &stats->rx_bytes,
		      sent ? bytes + packets * ETH_HLEN : bytes);
	u64_stats_update_end(&stats->syncp);
#endif
}

/* For a burst that has taken the shortcut: its own counter, and those of Linux that it missed. */
void ibgw_burst_count_shortcut(const struct ibgw_burst *burst)
{
	const struct ibgw_flow *flow = burst->flow;
	bool to_ib = flow->origin != IBGW_FROM_LINK;
	struct net_device *inside = to_ib ? burst->hop.out : burst->hop.in;
	unsigned int bytes = ibgw_tally_bytes(&burst->tally, ibgw_flow_roce_len(flow));
	unsigned int packets = burst->tally.packets;

	ibgw_count_packets(flow->part->gw->stats,
			   to_ib ? IBGW_SHORTCUT_TO_IB : IBGW_SHORTCUT_TO_ROCE, packets);
	ibgw_hop_count(&burst->hop, flow->traffic_class, packets, bytes);
	if (is_vlan_dev(inside))
		ibgw_shortcut_count_vlan(inside, to_ib, packets, bytes);
}
