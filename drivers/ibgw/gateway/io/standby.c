// SPDX-License-Identifier: GPL-2.0-or-later
#include "standby.h"

#include <net/addrconf.h>
#include <net/route.h>

#include "gateway/lib/ip.h"
#include "gateway/lib/quota.h"
#include "gateway/state/gateway.h"
#include "gateway/state/partition.h"
#include "gateway/state/peer.h"
#include "gateway/state/prefix.h"

/* What one partition's peers and prefixes say. */
struct ibgw_standby_summary {
	const struct ibgw_peer *first;	/* of those that some gateway has */
	u32 shares;			/* a bit for each; the lowest is for peers in none */
};

static bool ibgw_standby_peer_is_remote(const struct ibgw_peer *peer)
{
	return ibgw_peer_is_away(peer) && READ_ONCE(peer->ownership.remote_address);
}

static bool ibgw_standby_peer_precedes(const struct ibgw_peer *peer, const struct ibgw_peer *other)
{
	if (peer->share != other->share)
		return peer->share < other->share;
	return ipv6_addr_cmp(&peer->address, &other->address) < 0;
}

/* A peer in no share comes first, since no other gateway is known to reach it. */
static bool ibgw_standby_is_forwarder(const struct ibgw_partition *part,
				      const struct ibgw_standby_summary *summary)
{
	const struct ibgw_gateway *gw = part->gw;

	if (gw->peers.quota.used[part->slot] > part->shared_peers)
		return true;
	if (summary->first)
		return !ibgw_peer_is_away(summary->first);
	return !summary->shares || ibgw_gateway_owns_share(gw, __ffs(summary->shares));
}

static void ibgw_standby_sum_up_peers(struct ibgw_gateway *gw,
				      struct ibgw_standby_summary *summaries)
{
	struct ibgw_standby_summary *summary;
	const struct ibgw_peer *peer;
	unsigned long index;

	xa_for_each(&gw->peers.all, index, peer) {
		summary = &summaries[peer->part->slot];
		summary->shares |= BIT(peer->share);
		if ((!ibgw_peer_is_away(peer) || ibgw_standby_peer_is_remote(peer)) &&
		    (!summary->first || ibgw_standby_peer_precedes(peer, summary->first)))
			summary->first = peer;
	}
}

void ibgw_standby_choose_forwarders(struct ibgw_gateway *gw)
{
	struct ibgw_standby_summary summaries[IBGW_MAX_PARTITIONS] = {};
	const struct ibgw_prefix *prefix;
	struct ibgw_partition *part;
	unsigned long index;

	lockdep_assert_held(&gw->fabric.lock);
	if (ibgw_peers_any_shared(&gw->peers))
		ibgw_standby_sum_up_peers(gw, summaries);
	for (index = 0; index < IBGW_MAX_PREFIXES; index++) {
		prefix = rcu_dereference_protected(gw->prefixes[index],
						   lockdep_is_held(&gw->fabric.lock));
		if (prefix && prefix->settings.share)
			summaries[prefix->part->slot].shares |= BIT(prefix->settings.share);
	}
	ibgw_for_each_partition(gw, part)
		WRITE_ONCE(part->standby, !ibgw_standby_is_forwarder(part, &summaries[part->slot]));
}

/* Under RCU. A bridged gateway is never a standby, as no other forwards the same frames. */
bool ibgw_standby_is_set(const struct ibgw_partition *part)
{
	return READ_ONCE(part->standby) && !ibgw_partition_is_bridged(part);
}

static bool ibgw_standby_is_routable_group(const struct in6_addr *address)
{
	return ibgw_ip_is_multicast(address) && !ibgw_ip_is_link_local(address);
}

static bool ibgw_standby_is_own_address(const struct ibgw_partition *part,
					const struct in6_addr *address)
{
	struct net_device *dev = ibgw_partition_dev(part);

	if (ibgw_ip_is_any(address))
		return true;
	if (!ipv6_addr_v4mapped(address))
		return ipv6_mod_enabled() && ipv6_chk_addr(dev_net(dev), address, dev, false);
	return inet_addr_type_dev_table(dev_net(dev), dev, address->s6_addr32[3]) == RTN_LOCAL;
}

/* Whether another gateway passes on this IP packet from Ethernet, RoCEv2 or not. Under RCU. */
bool ibgw_standby_skips(struct ibgw_partition *part, const struct sk_buff *skb)
{
	struct in6_addr source, destination;
	const struct ibgw_peer *peer;

	ibgw_ip_addresses(skb->data, &source, &destination);
	if (!ibgw_standby_is_routable_group(&destination) || ibgw_partition_is_bridged(part))
		return false;
	peer = ibgw_peer_find(part, &source);
	if (peer && ibgw_standby_peer_is_remote(peer))
		return true;
	/* RDMA waits until some gateway has its sender, which each has to learn for that. */
	if ((peer && !ibgw_peer_is_away(peer)) || ibgw_ip_is_roce(skb))
		return false;
	return ibgw_standby_is_set(part) && !ibgw_standby_is_own_address(part, &source);
}

/* For a datagram that another gateway passes on, which is no drop. */
enum ibgw_drop ibgw_standby_consume(struct ibgw_partition *part, struct sk_buff *skb)
{
	ibgw_count(part->gw->stats, IBGW_STANDBY_MULTICAST);
	consume_skb(skb);
	return IBGW_PASS;
}

/*
 * A standby's own programs still hear IP multicast from InfiniBand, but with no hop left for its
 * router. @skb starts at its network header, which is the gateway's to write.
 */
void ibgw_standby_confine_multicast(struct ibgw_partition *part, struct sk_buff *skb,
				    const struct ethhdr *eth)
{
	struct iphdr *ip = (struct iphdr *)skb->data;
	struct in6_addr source, destination;

	if (!ibgw_standby_is_set(part) ||
	    (eth->h_proto != htons(ETH_P_IP) && eth->h_proto != htons(ETH_P_IPV6)))
		return;
	ibgw_ip_addresses(ip, &source, &destination);
	if (!ibgw_standby_is_routable_group(&destination))
		return;
	ibgw_count(part->gw->stats, IBGW_STANDBY_MULTICAST);
	if (ibgw_ip_is_v4(ip)) {
		csum_replace2(&ip->check, htons(ip->ttl << 8), htons(1 << 8));
		ip->ttl = 1;
	} else {
		((struct ipv6hdr *)ip)->hop_limit = 1;
	}
}
