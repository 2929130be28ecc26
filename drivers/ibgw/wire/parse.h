/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps of packet.h's parsers. The fast path inlines them, and keeps the view in registers. */
#ifndef IBGW_WIRE_PARSE_H
#define IBGW_WIRE_PARSE_H

#include "packet.h"

#define IBGW_IPV4_NO_OPTIONS	0x45
#define IBGW_IPV4_FRAGMENT_BITS	0x3fff

static __always_inline enum ibgw_drop ibgw_parse_transport(struct ibgw_packet *pkt, u8 *head,
							   unsigned int network_len,
							   unsigned int len)
{
	struct ibgw_bth *bth = (struct ibgw_bth *)(head + network_len);
	const struct ibgw_opcode *op;
	unsigned int rest, pad;

	if (len < network_len + sizeof(*bth) + IBGW_ICRC_LEN)
		return IBGW_DROP_TRUNCATED;
	op = &ibgw_opcodes[bth->opcode];
	if (!op->flags)
		return IBGW_DROP_UNKNOWN_OPCODE;
	if (bth->flags & IBGW_BTH_VERSION)
		return IBGW_DROP_BAD_HEADER;
	if (len < network_len + op->header_len + IBGW_ICRC_LEN)
		return IBGW_DROP_TRUNCATED;

	rest = len - network_len - op->header_len - IBGW_ICRC_LEN;
	pad = FIELD_GET(IBGW_BTH_PAD, bth->flags);
	if (rest > IBGW_MAX_PAYLOAD)
		return IBGW_DROP_OVERSIZE;
	if (rest % 4 || pad > rest || (pad && !(op->flags & IBGW_OP_LAST)) ||
	    (rest && !(op->flags & IBGW_OP_PAYLOAD)))
		return IBGW_DROP_BAD_LENGTH;

	pkt->head = head;
	pkt->bth = bth;
	pkt->len = len;
	pkt->payload_len = rest - pad;
	pkt->flags = op->flags;
	pkt->header_len = op->header_len;
	return IBGW_PASS;
}

static inline enum ibgw_drop ibgw_packet_check_length(unsigned int claimed, unsigned int actual)
{
	if (claimed == actual)
		return IBGW_PASS;
	return claimed > actual ? IBGW_DROP_TRUNCATED : IBGW_DROP_BAD_LENGTH;
}

/* Checks an IPv6 header or a GRH, which @len includes. */
static inline enum ibgw_drop ibgw_packet_check_ipv6(const struct ipv6hdr *ip, unsigned int len,
						    u8 next_header)
{
	if (len < sizeof(*ip))
		return IBGW_DROP_TRUNCATED;
	if (ip->version != 6 || ip->nexthdr != next_header)
		return IBGW_DROP_BAD_HEADER;
	return ibgw_packet_check_length(be16_to_cpu(ip->payload_len), len - sizeof(*ip));
}

static inline enum ibgw_drop ibgw_packet_check_ipv4(const struct iphdr *ip, unsigned int len)
{
	if (*(const u8 *)ip != IBGW_IPV4_NO_OPTIONS || ip->protocol != IPPROTO_UDP ||
	    ip->frag_off & cpu_to_be16(IBGW_IPV4_FRAGMENT_BITS))
		return IBGW_DROP_BAD_HEADER;
	return ibgw_packet_check_length(be16_to_cpu(ip->tot_len), len);
}

/* As ibgw_parse_roce(), for one version of IP. */
static __always_inline enum ibgw_drop ibgw_parse_roce_of(struct ibgw_packet *pkt, u8 *ip,
							 unsigned int len, bool ipv4)
{
	const struct udphdr *udp;
	enum ibgw_drop drop;
	unsigned int ip_len;

	if (len < sizeof(struct iphdr))
		return IBGW_DROP_TRUNCATED;
	if (ipv4) {
		pkt->format = IBGW_ROCE_IPV4;
		ip_len = sizeof(struct iphdr);
		drop = ibgw_packet_check_ipv4((struct iphdr *)ip, len);
	} else {
		pkt->format = IBGW_ROCE_IPV6;
		ip_len = sizeof(struct ipv6hdr);
		drop = ibgw_packet_check_ipv6((struct ipv6hdr *)ip, len, IPPROTO_UDP);
	}
	if (drop)
		return drop;

	if (len < ip_len + sizeof(*udp))
		return IBGW_DROP_TRUNCATED;
	udp = (struct udphdr *)(ip + ip_len);
	if (udp->dest != cpu_to_be16(IBGW_ROCE_PORT))
		return IBGW_DROP_BAD_HEADER;
	drop = ibgw_packet_check_length(be16_to_cpu(udp->len), len - ip_len);
	if (drop)
		return drop;
	return ibgw_parse_transport(pkt, ip, ip_len + sizeof(*udp), len);
}

#endif /* IBGW_WIRE_PARSE_H */
