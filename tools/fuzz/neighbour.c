// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An input is read as ARP and as neighbour discovery, from each side. In place of neighbour.c, a
 * message that passes is written for the other side, where it must pass too.
 */
#include <net/ip6_checksum.h>

#include "fuzz.h"
#include "gateway/ipoib/arp.h"
#include "gateway/ipoib/ipoib.h"
#include "gateway/ipoib/ndisc.h"
#include "gateway/ipoib/neighbour.h"
#include "gateway/state/host.h"
#include "gateway/state/partition.h"

static struct ibgw_discovery heard;
static struct ibgw_ipoib_address heard_sender;

enum ibgw_drop ibgw_neighbour_from_ib(struct ibgw_partition *part,
				      const struct ibgw_discovery *message,
				      const struct ibgw_arrival *arrival)
{
	if (arrival->sender)
		heard_sender = *arrival->sender;
	return ibgw_neighbour_from_ethernet(part, message, NULL, NULL);
}

enum ibgw_drop ibgw_neighbour_from_ethernet(struct ibgw_partition *part,
					    const struct ibgw_discovery *message,
					    const struct ethhdr *eth, const struct ibgw_host *host)
{
	heard = *message;
	return IBGW_PASS;
}

static enum ibgw_drop from_ib(const u8 *data, size_t len, bool arp)
{
	struct sk_buff *skb = fuzz_skb(data, len);
	const struct ibgw_packet pkt = {
		.bth = (struct ibgw_bth *)(skb->data - IBGW_IPOIB_HEADER_LEN),
		.payload_len = len + IBGW_IPOIB_HEADER_LEN,
	};
	struct ibgw_arrival arrival = { .pkt = &pkt };
	enum ibgw_drop drop = (arp ? ibgw_arp_receive : ibgw_ndisc_receive)(NULL, skb, &arrival);

	if (drop)
		kfree_skb(skb);
	return drop;
}

static enum ibgw_drop from_ethernet(const u8 *data, size_t len, bool arp)
{
	struct sk_buff *skb = fuzz_skb(data, len);
	enum ibgw_drop drop = arp ? ibgw_arp_transmit(NULL, skb, NULL, NULL) :
				    ibgw_ndisc_transmit(NULL, skb, NULL, NULL);

	if (drop)
		kfree_skb(skb);
	return drop;
}

static void relay(const u8 *data, size_t len, bool arp, bool to_ib)
{
	unsigned int address_len = to_ib ? sizeof(heard_sender) : ETH_ALEN;
	struct ibgw_discovery first;
	struct sk_buff *skb;

	if ((to_ib ? from_ethernet : from_ib)(data, len, arp))
		return;
	first = heard;
	skb = arp ? ibgw_arp_write(&first, &heard_sender, &heard_sender, address_len) :
		    ibgw_ndisc_write(&first, &heard_sender, address_len);
	MUST(!(to_ib ? from_ib : from_ethernet)(skb->data, skb->len, arp));
	MUST(heard.request == first.request && ipv6_addr_equal(&heard.sender, &first.sender));
	kfree_skb(skb);
}

/* Mutation seldom leaves a checksum right. An odd flow label keeps the wrong one. */
static void mend_checksum(struct ipv6hdr *ip, size_t len)
{
	struct icmp6hdr *icmp = (struct icmp6hdr *)(ip + 1);

	if (len < sizeof(*ip) + sizeof(*icmp) || ip->flow_lbl[2] & 1)
		return;
	len -= sizeof(*ip);
	icmp->icmp6_cksum = 0;
	icmp->icmp6_cksum = csum_ipv6_magic(&ip->saddr, &ip->daddr, len, IPPROTO_ICMPV6,
					    csum_partial(icmp, len, 0));
}

void fuzz(const u8 *data, size_t len)
{
	struct sk_buff *skb = fuzz_skb(data, len);
	__sum16 sum;

	relay(data, len, true, true);
	relay(data, len, true, false);
	mend_checksum(ipv6_hdr(skb), len);
	if (ibgw_ndisc_skb_is_discovery(skb)) {
		relay(skb->data, len, false, true);
		relay(skb->data, len, false, false);
	}
	sum = ip_compute_csum(skb->data, len);
	ibgw_ndisc_hide_addresses(skb);
	MUST(ip_compute_csum(skb->data, len) == sum);
	kfree_skb(skb);
}
