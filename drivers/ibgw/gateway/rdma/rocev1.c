// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * RoCEv1 is a GRH directly behind the Ethernet header. A bridge forwards it to the netdev. No
 * router does, so a protocol handler takes the frames that were sent to this machine as one.
 */
#include "rocev1.h"

#include <linux/if_arp.h>
#include <linux/rtnetlink.h>
#include <net/l3mdev.h>

#include "gateway/io/incident.h"
#include "gateway/state/gateway.h"
#include "gateway/state/ip_route.h"
#include "gateway/state/peer.h"
#include "gateway/state/prefix.h"
#include "link/lib/skb.h"
#include "wire/headers.h"

/* The gateways of all namespaces. RTNL guards changes, and the handler reads it under RCU. */
static LIST_HEAD(watchers);

/* A GID that stands for an IP address has the form in which the gateway keeps those. */
static enum ibgw_drop ibgw_rocev1_parse(const struct sk_buff *skb,
					struct ibgw_incident_report *report)
{
	struct ipv6hdr grh;

	if (skb_copy_bits(skb, 0, &grh, sizeof(grh)))
		return IBGW_DROP_TRUNCATED;
	if (grh.version != 6 || grh.nexthdr != IBGW_GRH_NEXT_BTH || !ibgw_ip_is_remote(&grh.saddr))
		return IBGW_DROP_BAD_HEADER;
	*report = (struct ibgw_incident_report) { IBGW_INCIDENT_TYPE_ROCEV1, grh.saddr, grh.daddr };
	return IBGW_PASS;
}

/**
 * ibgw_rocev1_transmit() - Note the sender of a RoCEv1 frame that a bridge forwards to a host
 * @part: the partition
 * @skb: the frame, from its GRH on
 *
 * Context: Under RCU, with bottom halves off.
 * Return: Why to drop the frame; never IBGW_PASS.
 */
enum ibgw_drop ibgw_rocev1_transmit(struct ibgw_partition *part, const struct sk_buff *skb)
{
	struct ibgw_incident_report report;
	enum ibgw_drop drop = ibgw_rocev1_parse(skb, &report);

	if (drop)
		return drop;
	ibgw_incident_report(part, &report);
	return IBGW_DROP_ROCEV1;
}

static bool ibgw_rocev1_shares_routes(const struct ibgw_partition *part,
				      const struct net_device *dev)
{
	return net_eq(dev_net(dev), dev_net(part->gw->dev)) &&
	       ibgw_ip_route_vrf(part) == l3mdev_master_ifindex_rcu(dev);
}

/* Where RoCEv2 would have gone. The routes do not tell relays apart, but their peers may. */
static struct ibgw_partition *ibgw_rocev1_find_partition(const struct net_device *dev,
							 const struct ibgw_incident_report *report)
{
	struct ibgw_partition *part, *first = NULL;
	const struct net_device *out = NULL;
	struct ibgw_gateway *gw;

	if (!ibgw_ip_is_remote(&report->host) || ibgw_ip_is_link_local(&report->host))
		return NULL;
	list_for_each_entry_rcu(gw, &watchers, rocev1_watcher) {
		ibgw_for_each_partition(gw, part) {
			if (!ibgw_rocev1_shares_routes(part, dev))
				continue;
			/* They all have the routes of @dev, so one lookup serves them. */
			out = out ?: ibgw_ip_route_dev(part, &report->host);
			if (!out)
				return NULL;
			if (!ibgw_ip_route_dev_is_inward(part, out))
				continue;
			if (ibgw_peer_find(part, &report->address) ||
			    ibgw_prefix_of(part, &report->address))
				return part;
			first = first ?: part;
		}
	}
	return first;
}

static int ibgw_rocev1_receive(struct sk_buff *skb, struct net_device *dev,
			       struct packet_type *handler, struct net_device *orig_dev)
{
	struct ibgw_partition *part = NULL;
	struct ibgw_incident_report report;

	if (skb->pkt_type == PACKET_HOST && dev->type == ARPHRD_ETHER &&
	    !ibgw_rocev1_parse(skb, &report))
		part = ibgw_rocev1_find_partition(dev, &report);
	if (part) {
		ibgw_incident_report(part, &report);
		ibgw_skb_drop(part->gw->stats, skb, IBGW_DROP_ROCEV1);
	} else {
		kfree_skb_reason(skb, SKB_DROP_REASON_UNHANDLED_PROTO);
	}
	return NET_RX_DROP;
}

/* For no one interface, since all of that one's packets would then be compared with it. */
static struct packet_type rocev1_handler __read_mostly = {
	.type = cpu_to_be16(ETH_P_IBOE),
	.func = ibgw_rocev1_receive,
};

void ibgw_rocev1_watch(struct ibgw_gateway *gw)
{
	ASSERT_RTNL();
	if (list_empty(&watchers))
		dev_add_pack(&rocev1_handler);
	list_add_tail_rcu(&gw->rocev1_watcher, &watchers);
}

/* Waits until the handler no longer uses @gw. */
void ibgw_rocev1_unwatch(struct ibgw_gateway *gw)
{
	ASSERT_RTNL();
	list_del_rcu(&gw->rocev1_watcher);
	if (list_empty(&watchers))
		__dev_remove_pack(&rocev1_handler);
	synchronize_net();
}
