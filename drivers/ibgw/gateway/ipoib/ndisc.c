// SPDX-License-Identifier: GPL-2.0-or-later
#include "ndisc.h"

#include <net/addrconf.h>
#include <net/ip6_checksum.h>
#include <net/ndisc.h>

#include "gateway/lib/ip.h"
#include "gateway/lib/verdict.h"
#include "ipoib.h"
#include "link/lib/skb.h"
#include "neighbour.h"

#define ON_LINK_HOPS		255
#define OPTION_UNIT		8
#define OPTION_EXPERIMENTAL	253	/* RFC 4727; receivers skip it */

/* The address ends the option: on IPoIB, two bytes of padding come before it. */
static unsigned int ibgw_ndisc_option_len(unsigned int address_len)
{
	return ALIGN(sizeof(struct nd_opt_hdr) + address_len, OPTION_UNIT);
}

static __sum16 ibgw_ndisc_checksum(const struct ipv6hdr *ip)
{
	unsigned int len = ntohs(ip->payload_len);

	return csum_ipv6_magic(&ip->saddr, &ip->daddr, len, IPPROTO_ICMPV6,
			       csum_partial(ip + 1, len, 0));
}

/**
 * ibgw_ndisc_write() - Build a neighbour solicitation or advertisement for either link
 * @message: the operation and the IP addresses
 * @sender: the sender's link address
 * @len: the length of that address
 *
 * Context: Any; does not sleep.
 * Return: The IPv6 packet, or NULL if there is no memory.
 */
struct sk_buff *ibgw_ndisc_write(const struct ibgw_discovery *message, const void *sender,
				 unsigned int len)
{
	unsigned int options = ipv6_addr_any(&message->sender) ? 0 : ibgw_ndisc_option_len(len);
	struct sk_buff *skb = ibgw_skb_alloc(sizeof(struct ipv6hdr) + sizeof(struct nd_msg) +
					     options);
	struct ipv6hdr *ip;
	struct nd_msg *nd;

	if (!skb)
		return NULL;
	skb_reset_network_header(skb);
	ip = memset(skb->data, 0, skb->len);
	nd = (struct nd_msg *)(ip + 1);
	ip->version = 6;
	ip->payload_len = htons(sizeof(*nd) + options);
	ip->nexthdr = IPPROTO_ICMPV6;
	ip->hop_limit = ON_LINK_HOPS;
	ip->saddr = message->sender;
	if (message->request) {
		nd->icmph.icmp6_type = NDISC_NEIGHBOUR_SOLICITATION;
		nd->target = message->target;
		addrconf_addr_solict_mult(&message->target, &ip->daddr);
	} else {
		nd->icmph.icmp6_type = NDISC_NEIGHBOUR_ADVERTISEMENT;
		nd->icmph.icmp6_router = message->router;
		nd->icmph.icmp6_solicited = ibgw_ip_is_remote(&message->target);
		nd->icmph.icmp6_override = 1;
		nd->target = message->sender;
		ip->daddr = nd->icmph.icmp6_solicited ? message->target :
							in6addr_linklocal_allnodes;
	}
	if (options) {
		nd->opt[0] = message->request ? ND_OPT_SOURCE_LL_ADDR : ND_OPT_TARGET_LL_ADDR;
		nd->opt[1] = options / OPTION_UNIT;
		memcpy(nd->opt + options - len, sender, len);
	}
	nd->icmph.icmp6_cksum = ibgw_ndisc_checksum(ip);
	return skb;
}

static int ibgw_ndisc_icmp_type(const struct ipv6hdr *ip, unsigned int len)
{
	if (len <= sizeof(*ip) || ip->version != 6 || ip->nexthdr != IPPROTO_ICMPV6)
		return -1;
	return *(u8 *)(ip + 1);
}

bool ibgw_ndisc_is_discovery(const void *ip, unsigned int len)
{
	return ibgw_ndisc_icmp_type(ip, len) == NDISC_NEIGHBOUR_SOLICITATION ||
	       ibgw_ndisc_icmp_type(ip, len) == NDISC_NEIGHBOUR_ADVERTISEMENT;
}

/* The first whole option from @option on that holds a link address. */
static u8 *ibgw_ndisc_find_address(const u8 *option, const u8 *end)
{
	for (; end - option >= OPTION_UNIT; option += option[1] * OPTION_UNIT) {
		if (!option[1] || option[1] * OPTION_UNIT > end - option)
			break;
		if (option[0] == ND_OPT_SOURCE_LL_ADDR || option[0] == ND_OPT_TARGET_LL_ADDR)
			return (u8 *)option;
	}
	return NULL;
}

static enum ibgw_drop ibgw_ndisc_parse(struct ibgw_discovery *message, const struct ipv6hdr *ip,
				       unsigned int len)
{
	const struct nd_msg *nd = (struct nd_msg *)(ip + 1);

	if (len < sizeof(*ip) + sizeof(*nd))
		return IBGW_DROP_TRUNCATED;
	if (ntohs(ip->payload_len) != len - sizeof(*ip))
		return IBGW_DROP_BAD_LENGTH;
	/* The hop limit proves that no router has passed it on. */
	if (ip->hop_limit != ON_LINK_HOPS || nd->icmph.icmp6_code || ibgw_ndisc_checksum(ip) ||
	    !ibgw_ip_is_remote(&nd->target) || ipv6_addr_v4mapped(&nd->target) ||
	    ipv6_addr_v4mapped(&ip->saddr) || ipv6_addr_v4mapped(&ip->daddr))
		return IBGW_DROP_BAD_HEADER;
	message->request = nd->icmph.icmp6_type == NDISC_NEIGHBOUR_SOLICITATION;
	message->router = !message->request && nd->icmph.icmp6_router;
	message->sender = message->request ? ip->saddr : nd->target;
	message->target = message->request ? nd->target : ip->daddr;
	return IBGW_PASS;
}

/**
 * ibgw_ndisc_parse_ipoib() - Check and read a neighbour solicitation or advertisement on IPoIB
 * @message: gets the operation and the IP addresses
 * @ip: the contiguous packet, for which ibgw_ndisc_is_discovery() holds
 * @len: its length
 * @sender: is pointed at the sender's link address, if the packet has one
 *
 * Context: Any.
 * Return: IBGW_PASS, or why to drop the packet.
 */
enum ibgw_drop ibgw_ndisc_parse_ipoib(struct ibgw_discovery *message, const struct ipv6hdr *ip,
				      unsigned int len, const struct ibgw_ipoib_address **sender)
{
	const unsigned int option_len = ibgw_ndisc_option_len(sizeof(**sender));
	enum ibgw_drop drop = ibgw_ndisc_parse(message, ip, len);
	const u8 *option;

	if (drop)
		return drop;
	option = ibgw_ndisc_find_address(((struct nd_msg *)(ip + 1))->opt, (u8 *)ip + len);
	if (option && option[1] * OPTION_UNIT != option_len)
		return IBGW_DROP_BAD_HEADER;
	if (option)
		*sender = (void *)option + option_len - sizeof(**sender);
	return IBGW_PASS;
}

/**
 * ibgw_ndisc_receive() - Handle a neighbour solicitation or advertisement from InfiniBand
 * @part: the partition
 * @skb: the verified datagram
 * @arrival: how it arrived; this fills in the sender's link address, if the message has one
 *
 * Context: Under RCU, with bottom halves off.
 * Return: A verdict; see verdict.h.
 */
enum ibgw_drop ibgw_ndisc_receive(struct ibgw_partition *part, struct sk_buff *skb,
				  struct ibgw_arrival *arrival)
{
	struct ibgw_discovery message;
	enum ibgw_drop drop = ibgw_ndisc_parse_ipoib(&message, ibgw_ipoib_body(arrival->pkt),
						     ibgw_ipoib_body_len(arrival->pkt),
						     &arrival->sender);

	return ibgw_verdict_consume(drop ?: ibgw_neighbour_from_ib(part, &message, arrival), skb);
}

/**
 * ibgw_ndisc_transmit() - Handle a neighbour solicitation or advertisement from Ethernet
 * @part: the partition
 * @skb: the packet, from its IPv6 header on
 * @eth: its Ethernet header
 * @host: the host that the frame is addressed to, or NULL
 *
 * Context: Under RCU, with bottom halves off.
 * Return: A verdict; see verdict.h.
 */
enum ibgw_drop ibgw_ndisc_transmit(struct ibgw_partition *part, struct sk_buff *skb,
				   const struct ethhdr *eth, const struct ibgw_host *host)
{
	struct ibgw_discovery message;
	enum ibgw_drop drop;

	if (skb_linearize(skb))
		return IBGW_DROP_NO_MEMORY;
	drop = ibgw_ndisc_parse(&message, ipv6_hdr(skb), skb->len);
	return ibgw_verdict_consume(drop ?: ibgw_neighbour_from_ethernet(part, &message, eth, host),
				    skb);
}

/**
 * ibgw_ndisc_hide_addresses() - Hide the link addresses in router discovery and redirects
 * @skb: any IP packet with contiguous headers
 *
 * A host ignores a router's message whose link address has the other link's length. Without one, it
 * solicits the address.
 *
 * Context: Any; does not sleep.
 * Return: IBGW_PASS, or why to drop the packet. It stays the caller's either way.
 */
enum ibgw_drop ibgw_ndisc_hide_addresses(struct sk_buff *skb)
{
	int type = ibgw_ndisc_icmp_type(ipv6_hdr(skb), skb_headlen(skb));
	unsigned int fixed = sizeof(struct ipv6hdr);
	struct icmp6hdr *icmp;
	u8 *option;

	if (type == NDISC_ROUTER_SOLICITATION)
		fixed += sizeof(struct rs_msg);
	else if (type == NDISC_ROUTER_ADVERTISEMENT)
		fixed += sizeof(struct ra_msg);
	else if (type == NDISC_REDIRECT)
		fixed += sizeof(struct rd_msg);
	else
		return IBGW_PASS;
	if (skb->len < fixed)
		return IBGW_DROP_TRUNCATED;
	if (skb_ensure_writable(skb, skb->len))
		return IBGW_DROP_NO_MEMORY;

	icmp = (struct icmp6hdr *)(ipv6_hdr(skb) + 1);
	for (option = skb->data + fixed;
	     (option = ibgw_ndisc_find_address(option, skb_tail_pointer(skb)));) {
		__be16 before = get_unaligned((__be16 *)option);

		option[0] = OPTION_EXPERIMENTAL;
		csum_replace2(&icmp->icmp6_cksum, before, get_unaligned((__be16 *)option));
	}
	return IBGW_PASS;
}
