// SPDX-License-Identifier: GPL-2.0-or-later
#include "arp_scan.h"

#include <linux/inetdevice.h>
#include <net/ip6_checksum.h>

#include "gateway/state/gateway.h"
#include "gateway/state/partition.h"
#include "gateway/state/prefix.h"
#include "ipoib.h"
#include "neighbour.h"

#define PER_TICK	64
#define LARGEST		65536
#define REST		(10 * HZ)

void ibgw_arp_scan_request(struct ibgw_partition *part)
{
	WRITE_ONCE(part->arp_scan.due, true);
}

/* Ends the rest after the last sweep. */
void ibgw_arp_scan_end_holdoff(struct ibgw_partition *part)
{
	part->arp_scan.not_before = jiffies;
}

/* In a peer's name, so that each host answers from the address that it would connect from. */
static void ping_all(struct ibgw_partition *part, const struct in6_addr *source)
{
	struct ibgw_destination to;
	struct sk_buff *skb;
	struct echo {
		struct ipv6hdr ip;
		struct icmp6hdr icmp;
	} *echo;

	if (!ibgw_partition_may_solicit(part) || ibgw_ipoib_destination(part, NULL, NULL, &to))
		return;
	skb = ibgw_skb_alloc(sizeof(*echo));
	if (!skb)
		return;
	echo = (struct echo *)skb->data;
	*echo = (struct echo) {
		.ip = { .version = 6, .payload_len = htons(sizeof(echo->icmp)),
			.nexthdr = IPPROTO_ICMPV6, .hop_limit = 1, .saddr = *source,
			.daddr = in6addr_linklocal_allnodes },
		.icmp.icmp6_type = ICMPV6_ECHO_REQUEST,
	};
	echo->icmp.icmp6_cksum = csum_ipv6_magic(source, &echo->ip.daddr, sizeof(echo->icmp),
						 IPPROTO_ICMPV6,
						 csum_partial(&echo->icmp, sizeof(echo->icmp), 0));
	ibgw_ipoib_send(part, skb, htons(ETH_P_IPV6), &to);
	consume_skb(skb);
}

/* For the unknown sender of a packet to @destination. */
void ibgw_arp_scan_find_sender(struct ibgw_partition *part, const struct in6_addr *destination)
{
	if (ipv6_addr_v4mapped(destination))
		ibgw_arp_scan_request(part);
	else
		ping_all(part, destination);
}

/* The netdev's own subnets, or on a bridge the prefixes. A missing one has size zero. */
static u64 find_range(struct ibgw_partition *part, unsigned int number, u32 *first)
{
	const struct in_device *in_dev = __in_dev_get_rcu(ibgw_partition_dev(part));
	const struct ibgw_prefix *prefix;
	const struct in_ifaddr *address;

	if (ibgw_partition_is_bridged(part)) {
		prefix = rcu_dereference(part->gw->prefixes[number]);
		if (!prefix || prefix->part != part || !ipv6_addr_v4mapped(&prefix->address))
			return 0;
		*first = ntohl(prefix->address.s6_addr32[3]);
		return BIT_ULL(sizeof(prefix->address) * BITS_PER_BYTE - prefix->len);
	}
	if (!in_dev)
		return 0;
	in_dev_for_each_ifa_rcu(address, in_dev) {
		if (!(address->ifa_flags & IFA_F_SECONDARY) && !number--) {
			*first = ntohl(address->ifa_address & address->ifa_mask);
			return ntohl(~address->ifa_mask) + 1ULL;
		}
	}
	return 0;
}

void ibgw_arp_scan_tick(struct ibgw_partition *part)
{
	struct ibgw_arp_scan *sweep = &part->arp_scan;
	struct in6_addr target;
	int budget = PER_TICK;
	u32 first;

	if (!sweep->running) {
		if (!READ_ONCE(sweep->due) || time_before(jiffies, sweep->not_before) ||
		    !netif_carrier_ok(part->gw->dev))
			return;
		*sweep = (struct ibgw_arp_scan) { .running = true };
	}
	ibgw_packets_begin();
	while (budget && sweep->range < IBGW_MAX_PREFIXES && sweep->sent < LARGEST) {
		if (sweep->offset >= find_range(part, sweep->range, &first)) {
			sweep->range++;
			sweep->offset = 0;
			continue;
		}
		ipv6_addr_set_v4mapped(htonl(first + sweep->offset++), &target);
		ibgw_neighbour_request(part, &target, NULL);
		sweep->sent++;
		budget--;
	}
	ibgw_packets_end();
	if (budget) {
		sweep->running = false;
		sweep->not_before = jiffies + REST;
		WRITE_ONCE(sweep->due, false);
	}
}
