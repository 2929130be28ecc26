/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What differs between IPv4 and IPv6. An IPv4 address is kept mapped into IPv6, as in a GID. */
#ifndef IBGW_GATEWAY_LIB_IP_H
#define IBGW_GATEWAY_LIB_IP_H

#include <linux/etherdevice.h>
#include <linux/if_vlan.h>
#include <net/dsfield.h>
#include <net/if_inet6.h>
#include <net/ip.h>
#include <net/ipv6.h>

#include "wire/packet.h"

enum ibgw_family {
	IBGW_IPV4,
	IBGW_IPV6,
	IBGW_FAMILIES
};

static inline enum ibgw_family ibgw_ip_family(const struct in6_addr *address)
{
	return ipv6_addr_v4mapped(address) ? IBGW_IPV4 : IBGW_IPV6;
}

static inline __be16 ibgw_ip_ethertype(const struct in6_addr *address)
{
	return ipv6_addr_v4mapped(address) ? htons(ETH_P_IP) : htons(ETH_P_IPV6);
}

static inline bool ibgw_ip_is_any(const struct in6_addr *address)
{
	return ipv6_addr_v4mapped(address) ? !address->s6_addr32[3] : ipv6_addr_any(address);
}

static inline bool ibgw_ip_is_multicast(const struct in6_addr *address)
{
	return ipv6_addr_v4mapped(address) ? ipv4_is_multicast(address->s6_addr32[3]) :
					     ipv6_addr_is_multicast(address);
}

static inline bool ibgw_ip_is_link_local(const struct in6_addr *address)
{
	return ipv6_addr_v4mapped(address) ? ipv4_is_local_multicast(address->s6_addr32[3]) :
					     __ipv6_addr_needs_scope_id(__ipv6_addr_type(address));
}

/* Whether another host could have it. */
static inline bool ibgw_ip_is_remote(const struct in6_addr *address)
{
	__be32 ipv4 = address->s6_addr32[3];

	if (ipv6_addr_v4mapped(address))
		return !ipv4_is_zeronet(ipv4) && !ipv4_is_loopback(ipv4) &&
		       !ipv4_is_multicast(ipv4) && !ipv4_is_lbcast(ipv4);
	return !ipv6_addr_any(address) && !ipv6_addr_loopback(address) &&
	       !ipv6_addr_is_multicast(address);
}

static inline void ibgw_ip_multicast_mac(const struct in6_addr *group, u8 *mac)
{
	if (ipv6_addr_v4mapped(group))
		ip_eth_mc_map(group->s6_addr32[3], mac);
	else
		ipv6_eth_mc_map(group, mac);
}

static inline u16 ibgw_skb_vlan(const struct sk_buff *skb)
{
	return skb_vlan_tag_present(skb) ? skb_vlan_tag_get_id(skb) : 0;
}

static inline bool ibgw_ip_is_v4(const void *header)
{
	return ((const struct iphdr *)header)->version == 4;
}

static inline void ibgw_ip_addresses(const void *header, struct in6_addr *source,
				     struct in6_addr *destination)
{
	const struct ipv6hdr *ipv6 = header;
	const struct iphdr *ipv4 = header;

	if (ibgw_ip_is_v4(header)) {
		ipv6_addr_set_v4mapped(ipv4->saddr, source);
		ipv6_addr_set_v4mapped(ipv4->daddr, destination);
	} else {
		*source = ipv6->saddr;
		*destination = ipv6->daddr;
	}
}

/* Where a header of @protocol starts, if it follows the IP header directly; otherwise zero. */
static inline unsigned int ibgw_ip_transport_offset(const struct sk_buff *skb, u8 protocol)
{
	const struct iphdr *ip = ip_hdr(skb);

	if (!ibgw_ip_is_v4(ip))
		return ipv6_hdr(skb)->nexthdr == protocol ? sizeof(struct ipv6hdr) : 0;
	return ip->protocol == protocol && !(ip->frag_off & htons(IP_OFFSET)) ? ip_hdrlen(skb) : 0;
}

/* Everything that goes to RoCEv2's port is judged as RoCEv2, so none slips through as IP. */
static inline bool ibgw_ip_is_roce(const struct sk_buff *skb)
{
	unsigned int offset = ibgw_ip_transport_offset(skb, IPPROTO_UDP);
	__be16 copy, *port;

	if (!offset)
		return false;
	port = skb_header_pointer(skb, offset + offsetof(struct udphdr, dest), sizeof(copy), &copy);
	return port && *port == htons(IBGW_ROCE_PORT);
}

/* Of a RoCEv2 packet: its DSCP and ECN. */
static __always_inline u8 ibgw_ip_traffic_class(const struct ibgw_packet *pkt)
{
	return pkt->format == IBGW_ROCE_IPV4 ? ipv4_get_dsfield((void *)pkt->head) :
					       ipv6_get_dsfield((void *)pkt->head);
}

#endif /* IBGW_GATEWAY_LIB_IP_H */
