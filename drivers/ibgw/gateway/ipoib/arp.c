// SPDX-License-Identifier: GPL-2.0-or-later
#include "arp.h"

#include <net/arp.h>

#include "gateway/lib/verdict.h"
#include "ipoib.h"
#include "link/lib/skb.h"
#include "neighbour.h"

static unsigned int ibgw_arp_len(unsigned int address_len)
{
	return sizeof(struct arphdr) + 2 * (address_len + sizeof(__be32));
}

static struct arphdr ibgw_arp_make_header(unsigned int address_len, bool request)
{
	return (struct arphdr) {
		.ar_hrd = address_len == ETH_ALEN ? htons(ARPHRD_ETHER) : htons(ARPHRD_INFINIBAND),
		.ar_pro = htons(ETH_P_IP),
		.ar_hln = address_len,
		.ar_pln = sizeof(__be32),
		.ar_op = request ? htons(ARPOP_REQUEST) : htons(ARPOP_REPLY),
	};
}

/**
 * ibgw_arp_write() - Build an ARP packet for either link
 * @message: the operation and the IP addresses
 * @sender: the sender's link address
 * @target: the target's link address
 * @len: the length of a link address, which selects Ethernet or InfiniBand
 *
 * Context: Any; does not sleep.
 * Return: The packet, without a link header, or NULL if there is no memory.
 */
struct sk_buff *ibgw_arp_write(const struct ibgw_discovery *message, const void *sender,
			       const void *target, unsigned int len)
{
	const struct arphdr header = ibgw_arp_make_header(len, message->request);
	struct sk_buff *skb = ibgw_skb_alloc(ibgw_arp_len(len));

	if (!skb)
		return NULL;
	__skb_trim(skb, 0);
	skb_put_data(skb, &header, sizeof(header));
	skb_put_data(skb, sender, len);
	skb_put_data(skb, &message->sender.s6_addr32[3], sizeof(__be32));
	skb_put_data(skb, target, len);
	skb_put_data(skb, &message->target.s6_addr32[3], sizeof(__be32));
	return skb;
}

static enum ibgw_drop ibgw_arp_parse(struct ibgw_discovery *message, const u8 *arp,
				     unsigned int len, unsigned int address_len)
{
	const u8 *sender_ip = arp + sizeof(struct arphdr) + address_len;
	struct arphdr expected;

	if (len < ibgw_arp_len(address_len))
		return IBGW_DROP_TRUNCATED;
	message->request = get_unaligned_be16(arp + offsetof(struct arphdr, ar_op)) ==
			   ARPOP_REQUEST;
	message->router = false;
	expected = ibgw_arp_make_header(address_len, message->request);
	if (memcmp(arp, &expected, sizeof(expected)))
		return IBGW_DROP_BAD_HEADER;
	ipv6_addr_set_v4mapped(get_unaligned((__be32 *)sender_ip), &message->sender);
	ipv6_addr_set_v4mapped(get_unaligned((__be32 *)(sender_ip + sizeof(__be32) + address_len)),
			       &message->target);
	return IBGW_PASS;
}

/**
 * ibgw_arp_receive() - Handle an ARP packet from InfiniBand
 * @part: the partition
 * @skb: the verified datagram
 * @arrival: how it arrived; this fills in the sender's link address
 *
 * Context: Under RCU, with bottom halves off.
 * Return: A verdict; see verdict.h.
 */
enum ibgw_drop ibgw_arp_receive(struct ibgw_partition *part, struct sk_buff *skb,
				struct ibgw_arrival *arrival)
{
	const u8 *arp = ibgw_ipoib_body(arrival->pkt);
	struct ibgw_discovery message;
	enum ibgw_drop drop = ibgw_arp_parse(&message, arp, ibgw_ipoib_body_len(arrival->pkt),
					     sizeof(*arrival->sender));

	arrival->sender = (struct ibgw_ipoib_address *)(arp + sizeof(struct arphdr));
	return ibgw_verdict_consume(drop ?: ibgw_neighbour_from_ib(part, &message, arrival), skb);
}

/**
 * ibgw_arp_transmit() - Handle an ARP packet from Ethernet
 * @part: the partition
 * @skb: the packet, from its ARP header on
 * @eth: its Ethernet header
 * @host: the host that the frame is addressed to, or NULL
 *
 * Context: Under RCU, with bottom halves off.
 * Return: A verdict; see verdict.h.
 */
enum ibgw_drop ibgw_arp_transmit(struct ibgw_partition *part, struct sk_buff *skb,
				 const struct ethhdr *eth, const struct ibgw_host *host)
{
	struct ibgw_discovery message;
	enum ibgw_drop drop;

	if (skb_linearize(skb))
		return IBGW_DROP_NO_MEMORY;
	drop = ibgw_arp_parse(&message, skb->data, skb->len, ETH_ALEN);
	return ibgw_verdict_consume(drop ?: ibgw_neighbour_from_ethernet(part, &message, eth, host),
				    skb);
}
