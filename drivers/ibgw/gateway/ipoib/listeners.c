// SPDX-License-Identifier: GPL-2.0-or-later
#include "listeners.h"

#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/ip6_checksum.h>
#include <net/mld.h>

#include "gateway/io/deliver.h"
#include "gateway/io/group.h"
#include "gateway/lib/ip.h"
#include "gateway/state/bridge.h"
#include "gateway/state/gateway.h"
#include "gateway/state/partition.h"
#include "link/lib/skb.h"
#include "switch/fabric.h"

/* The first two are RFC 3376's defaults. */
#define QUERY_INTERVAL_S	125
#define MEMBERSHIP_TIME		(260 * HZ)
#define RESPONSE_MS		1000
#define LEAVE_TIME		(2 * HZ)
#define LOCAL_TIME		(2 * HZ)
#define ROBUSTNESS		2

struct ibgw_igmp_query {
	struct iphdr ip;
	u8 router_alert[4];
	struct igmpv3_query igmp;
};

struct ibgw_mld_query {
	struct ipv6hdr ip;
	u8 hop_by_hop[8];
	struct mld2_query mld;
};

static void ibgw_listeners_write_igmp(struct ibgw_igmp_query *query, const struct in6_addr *group,
				      const struct in6_addr *destination)
{
	*query = (struct ibgw_igmp_query){
		.ip = { .version = 4,
			.ihl = offsetof(struct ibgw_igmp_query, igmp) / 4,
			.ttl = 1,
			.tot_len = htons(sizeof(*query)),
			.protocol = IPPROTO_IGMP,
			.daddr = destination->s6_addr32[3] },
		.router_alert = { IPOPT_RA, sizeof(query->router_alert) },
		.igmp = { .type = IGMP_HOST_MEMBERSHIP_QUERY,
			  .code = RESPONSE_MS / 100,
			  .group = group->s6_addr32[3],
			  .qrv = ROBUSTNESS,
			  .qqic = QUERY_INTERVAL_S },
	};
	query->igmp.csum = ip_compute_csum(&query->igmp, sizeof(query->igmp));
	ip_send_check(&query->ip);
}

static void ibgw_listeners_write_mld(struct ibgw_mld_query *query, const struct in6_addr *group,
				     const struct in6_addr *destination)
{
	*query = (struct ibgw_mld_query){
		.ip = { .version = 6,
			.payload_len = htons(sizeof(*query) - sizeof(query->ip)),
			.nexthdr = NEXTHDR_HOP,
			.hop_limit = 1,
			.saddr = ibgw_bridge_own_ipv6,
			.daddr = *destination },
		.hop_by_hop = { IPPROTO_ICMPV6, 0, IPV6_TLV_ROUTERALERT, 2, 0, 0, IPV6_TLV_PADN },
		.mld = { .mld2q_type = ICMPV6_MGM_QUERY,
			 .mld2q_mrc = htons(RESPONSE_MS),
			 .mld2q_mca = *group,
			 .mld2q_qrv = ROBUSTNESS,
			 .mld2q_qqic = QUERY_INTERVAL_S },
	};
	query->mld.mld2q_cksum = csum_ipv6_magic(&query->ip.saddr, destination, sizeof(query->mld),
						 IPPROTO_ICMPV6,
						 csum_partial(&query->mld, sizeof(query->mld), 0));
}

/* About @group, or about all if that is zero. It also tells the bridge to send every group here. */
static void ibgw_listeners_query(struct ibgw_partition *part, const struct in6_addr *group)
{
	struct ethhdr eth __aligned(2) = { .h_proto = ibgw_ip_ethertype(group) };
	struct in6_addr destination = *group;
	bool ipv4 = ipv6_addr_v4mapped(group);
	struct sk_buff *skb = ibgw_skb_alloc(ipv4 ? sizeof(struct ibgw_igmp_query) :
						    sizeof(struct ibgw_mld_query));

	if (!skb)
		return;
	if (ipv4 && ibgw_ip_is_any(group))
		destination.s6_addr32[3] = htonl(INADDR_ALLHOSTS_GROUP);
	else if (ibgw_ip_is_any(group))
		destination = in6addr_linklocal_allnodes;
	if (ipv4)
		ibgw_listeners_write_igmp((void *)skb->data, group, &destination);
	else
		ibgw_listeners_write_mld((void *)skb->data, group, &destination);
	ibgw_bridge_own_mac(part->gw, eth.h_source);
	ibgw_ip_multicast_mac(&destination, eth.h_dest);
	ibgw_deliver_deferred(part, skb, &eth);
}

static void ibgw_listeners_read_group(struct in6_addr *group, const u8 *field, unsigned int len)
{
	ipv6_addr_set_v4mapped(0, group);
	memcpy(group->s6_addr + sizeof(*group) - len, field, len);
}

/* After a leave, any listeners that remain answer the query. */
static void ibgw_listeners_update(struct ibgw_partition *part, const u8 *field,
				  unsigned int address_len, bool leaving)
{
	struct in6_addr group;

	ibgw_listeners_read_group(&group, field, address_len);
	if (!leaving)
		ibgw_group_listen(part, &group, MEMBERSHIP_TIME, false);
	else if (ibgw_group_listen(part, &group, LEAVE_TIME, true))
		ibgw_listeners_query(part, &group);
}

/* IGMPv3's records and MLDv2's differ only in the length of their addresses. */
static void ibgw_listeners_read_records(struct ibgw_partition *part, const u8 *report,
					const u8 *end, unsigned int address_len)
{
	const unsigned int fixed = offsetof(struct igmpv3_grec, grec_mca);
	unsigned int count = ntohs(((struct igmpv3_report *)report)->ngrec);
	const u8 *next = report + sizeof(struct igmpv3_report);

	while (count-- && end - next >= (long)(fixed + address_len)) {
		const struct igmpv3_grec *record = (struct igmpv3_grec *)next;
		unsigned int sources = ntohs(record->grec_nsrcs);
		u8 type = record->grec_type;

		ibgw_listeners_update(part, next + fixed, address_len,
				      type == IGMPV3_BLOCK_OLD_SOURCES ||
					      (!sources && (type == IGMPV3_MODE_IS_INCLUDE ||
							    type == IGMPV3_CHANGE_TO_INCLUDE)));
		next += fixed + (1 + sources) * address_len + record->grec_auxwords * sizeof(u32);
	}
}

/**
 * ibgw_listeners_snoop() - Learn group memberships from an IGMP or MLD report
 * @part: the partition
 * @skb: any multicast IP packet; it stays the caller's, and may be linearized
 *
 * Context: Under RCU, with bottom halves off.
 */
void ibgw_listeners_snoop(struct ibgw_partition *part, struct sk_buff *skb)
{
	bool ipv4 = ibgw_ip_is_v4(skb->data);
	const u8 *message;

	lockdep_assert_in_softirq();
	if ((ipv4 ? ip_mc_check_igmp(skb) : ipv6_mc_check_mld(skb)) || skb_linearize(skb))
		return;
	message = skb_transport_header(skb);
	if (ipv4 ? *message == IGMPV3_HOST_MEMBERSHIP_REPORT : *message == ICMPV6_MLD2_REPORT)
		ibgw_listeners_read_records(part, message, skb_tail_pointer(skb),
					    ipv4 ? sizeof(struct in_addr) :
						   sizeof(struct in6_addr));
	else if (ipv4 && (*message == IGMP_HOST_MEMBERSHIP_REPORT ||
			  *message == IGMPV2_HOST_MEMBERSHIP_REPORT ||
			  *message == IGMP_HOST_LEAVE_MESSAGE))
		ibgw_listeners_update(part, message + offsetof(struct igmphdr, group),
				      sizeof(struct in_addr), *message == IGMP_HOST_LEAVE_MESSAGE);
	else if (!ipv4 && (*message == ICMPV6_MGM_REPORT || *message == ICMPV6_MGM_REDUCTION))
		ibgw_listeners_update(part, message + offsetof(struct mld_msg, mld_mca),
				      sizeof(struct in6_addr), *message == ICMPV6_MGM_REDUCTION);
}

static void ibgw_listeners_add_local(struct ibgw_partition *part)
{
	const struct in_device *ipv4 = __in_dev_get_rcu(ibgw_partition_dev(part));
	const struct inet6_dev *ipv6 = __in6_dev_get(ibgw_partition_dev(part));
	const struct ip_mc_list *member4 = ipv4 ? rcu_dereference(ipv4->mc_list) : NULL;
	const struct ifmcaddr6 *member6 = ipv6 ? rcu_dereference(ipv6->mc_list) : NULL;
	struct in6_addr group;

	for (; member4; member4 = rcu_dereference(member4->next_rcu)) {
		ipv6_addr_set_v4mapped(member4->multiaddr, &group);
		ibgw_group_listen(part, &group, LOCAL_TIME, false);
	}
	for (; member6; member6 = rcu_dereference(member6->next))
		ibgw_group_listen(part, &member6->mca_addr, LOCAL_TIME, false);
}

/**
 * ibgw_listeners_tick() - Renew Linux's own memberships, and query a bridge's when that is due
 * @part: the partition
 *
 * Context: Under the fabric's lock.
 */
void ibgw_listeners_tick(struct ibgw_partition *part)
{
	bool up = netif_running(part->gw->dev) && netif_oper_up(part->gw->dev);
	struct in6_addr all;

	lockdep_assert_held(&part->gw->fabric.lock);
	ibgw_packets_begin();
	/* A VLAN that has no interface of its own has no listeners in Linux. */
	if (up && (!part->vlan || ibgw_partition_dev(part) != part->gw->dev))
		ibgw_listeners_add_local(part);
	if (!up || !ibgw_partition_is_bridged(part)) {
		part->next_query = jiffies + HZ / 5;	/* by when a bridge has enabled its port */
	} else if (time_after_eq(jiffies, part->next_query)) {
		part->next_query = jiffies + QUERY_INTERVAL_S * HZ;
		ipv6_addr_set_v4mapped(0, &all);
		ibgw_listeners_query(part, &all);
		ibgw_listeners_query(part, &in6addr_any);
	}
	ibgw_packets_end();
}

/**
 * ibgw_listeners_add_peers() - Listen to the solicited-node group of each IPv6 peer
 * @gw: the gateway
 *
 * This is for hosts beyond another switch, whose solicitations would not reach the gateway
 * otherwise.
 *
 * Context: Under the fabric's lock, once a second.
 */
void ibgw_listeners_add_peers(struct ibgw_gateway *gw)
{
	const struct ibgw_peer *peer;
	struct in6_addr group;
	unsigned long index;

	lockdep_assert_held(&gw->fabric.lock);
	ibgw_groups_allow_more(gw, gw->peers.ipv6_count);
	if (!gw->peers.ipv6_count)
		return;
	xa_for_each(&gw->peers.all, index, peer) {
		if (ipv6_addr_v4mapped(&peer->address))
			continue;
		addrconf_addr_solict_mult(&peer->address, &group);
		ibgw_group_listen(peer->part, &group, 2 * LOCAL_TIME, false);
	}
}
