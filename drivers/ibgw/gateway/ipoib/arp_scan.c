// SPDX-License-Identifier: GPL-2.0-or-later
#include "arp_scan.h"

#include <linux/inetdevice.h>
#include <net/ip6_checksum.h>

#include "gateway/state/gateway.h"
#include "gateway/state/partition.h"
#include "gateway/state/prefix.h"
#include "ipoib.h"
#include "link/lib/skb.h"
#include "neighbour.h"
#include "switch/fabric.h"

#define PER_TICK	64
#define MAX_REQUESTS	65536
#define HOLDOFF		(10 * HZ)

/**
 * ibgw_arp_scan_request() - Have the worker scan the partition once the last scan's holdoff ends
 * @part: the partition
 *
 * Context: Any.
 */
void ibgw_arp_scan_request(struct ibgw_partition *part)
{
	WRITE_ONCE(part->arp_scan.due, true);
}

/**
 * ibgw_arp_scan_end_holdoff() - Let the next scan start without waiting
 * @part: the partition
 *
 * Context: Under the fabric's lock.
 */
void ibgw_arp_scan_end_holdoff(struct ibgw_partition *part)
{
	lockdep_assert_held(&part->gw->fabric.lock);
	part->arp_scan.not_before = jiffies;
}

/* From a peer's address, so that each host answers from the one that it would connect from. */
static void ibgw_arp_scan_ping_all(struct ibgw_partition *part, const struct in6_addr *source)
{
	struct ibgw_destination to;
	struct sk_buff *skb;
	struct {
		struct ipv6hdr ip;
		struct icmp6hdr icmp;
	} *echo;

	if (!ibgw_partition_may_solicit(part) || ibgw_ipoib_destination(part, NULL, NULL, &to))
		return;
	skb = ibgw_skb_alloc(sizeof(*echo));
	if (!skb)
		return;
	echo = (void *)skb->data;
	*echo = (typeof(*echo)) {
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

/**
 * ibgw_arp_scan_find_sender() - Look for the IP address of a packet's unknown sender
 * @part: the partition
 * @destination: the peer that the packet was for; IPv4 requests a scan, and IPv6 pings all hosts
 *
 * Context: Under RCU, with bottom halves off.
 */
void ibgw_arp_scan_find_sender(struct ibgw_partition *part, const struct in6_addr *destination)
{
	lockdep_assert_in_softirq();
	if (ipv6_addr_v4mapped(destination))
		ibgw_arp_scan_request(part);
	else
		ibgw_arp_scan_ping_all(part, destination);
}

/* The netdev's own subnets, or on a bridge the prefixes. A missing one has size zero. */
static u64 ibgw_arp_scan_find_range(struct ibgw_partition *part, unsigned int number, u32 *first)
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

/**
 * ibgw_arp_scan_tick() - Send the next ARP requests of a scan that is running or due
 * @part: the partition
 *
 * Context: Under the fabric's lock.
 */
void ibgw_arp_scan_tick(struct ibgw_partition *part)
{
	struct ibgw_arp_scan *scan = &part->arp_scan;
	struct in6_addr target;
	int budget = PER_TICK;
	u32 first;

	lockdep_assert_held(&part->gw->fabric.lock);
	if (!scan->running) {
		if (!READ_ONCE(scan->due) || time_before(jiffies, scan->not_before) ||
		    !netif_carrier_ok(part->gw->dev))
			return;
		*scan = (struct ibgw_arp_scan) { .running = true };
	}
	ibgw_packets_begin();
	while (budget && scan->range < IBGW_MAX_PREFIXES && scan->sent < MAX_REQUESTS) {
		if (scan->offset >= ibgw_arp_scan_find_range(part, scan->range, &first)) {
			scan->range++;
			scan->offset = 0;
			continue;
		}
		ipv6_addr_set_v4mapped(htonl(first + scan->offset++), &target);
		ibgw_neighbour_request(part, &target, NULL);
		scan->sent++;
		budget--;
	}
	ibgw_packets_end();
	if (budget) {
		scan->running = false;
		scan->not_before = jiffies + HOLDOFF;
		WRITE_ONCE(scan->due, false);
	}
}
