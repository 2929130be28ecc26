// SPDX-License-Identifier: GPL-2.0-or-later
#include "packet.h"

#include "parse.h"

#define IPV4_DONT_FRAGMENT	0x4000
#define IPV6_FLOW_LABEL		0xfffff

/**
 * ibgw_parse_ib() - Validate an InfiniBand packet's headers and lengths
 * @pkt: set to describe it
 * @head: the LRH, with up to %IBGW_PARSE_LEN contiguous bytes
 * @len: to the end of the ICRC, which is not checked
 *
 * Return: %IBGW_PASS, or why the packet must be dropped.
 */
enum ibgw_drop ibgw_parse_ib(struct ibgw_packet *pkt, u8 *head, unsigned int len)
{
	const struct ibgw_lrh *lrh = (struct ibgw_lrh *)head;
	unsigned int network_len = sizeof(*lrh);
	enum ibgw_drop drop;

	if (len < IBGW_MIN_PACKET)
		return IBGW_DROP_TRUNCATED;
	if (lrh->vl_version & IBGW_LRH_VERSION)
		return IBGW_DROP_BAD_HEADER;
	drop = ibgw_packet_check_length((be16_to_cpu(lrh->words) & IBGW_LRH_WORDS) * 4, len);
	if (drop)
		return drop;

	switch (lrh->sl_next & IBGW_LRH_NEXT) {
	case IBGW_LRH_NEXT_BTH:
		pkt->format = IBGW_IB_LOCAL;
		break;
	case IBGW_LRH_NEXT_GRH:
		drop = ibgw_packet_check_ipv6((struct ipv6hdr *)(lrh + 1), len - sizeof(*lrh),
					      IBGW_GRH_NEXT_BTH);
		if (drop)
			return drop;
		pkt->format = IBGW_IB_GLOBAL;
		network_len += IBGW_GRH_LEN;
		break;
	default:
		return IBGW_DROP_BAD_HEADER;
	}

	drop = ibgw_parse_transport(pkt, head, network_len, len);
	if (drop)
		return drop;
	/* VL15 needs no credits, so only subnet management may use it. */
	if ((ibgw_lrh_vl(lrh) == IBGW_VL15) != (ibgw_bth_qpn(pkt->bth) == IBGW_QPN_SMI))
		return IBGW_DROP_BAD_HEADER;
	return IBGW_PASS;
}

/**
 * ibgw_parse_roce() - Validate a RoCEv2 packet's headers and lengths
 * @pkt: set to describe it
 * @ip: the IP header, with up to %IBGW_PARSE_LEN contiguous bytes
 * @len: to the end of the ICRC, which is not checked
 *
 * Return: %IBGW_PASS, or why the packet must be dropped.
 */
enum ibgw_drop ibgw_parse_roce(struct ibgw_packet *pkt, u8 *ip, unsigned int len)
{
	return ibgw_parse_roce_of(pkt, ip, len, len && ((struct iphdr *)ip)->version == 4);
}

/**
 * ibgw_packet_view() - Describe a packet that this host built, without validating it
 * @pkt: set to describe it
 * @bth: where it starts
 * @len: from the BTH to the end of the ICRC
 */
void ibgw_packet_view(struct ibgw_packet *pkt, void *bth, unsigned int len)
{
	pkt->head = bth;
	pkt->bth = bth;
	pkt->len = len;
	pkt->flags = ibgw_opcodes[pkt->bth->opcode].flags;
	pkt->header_len = ibgw_opcodes[pkt->bth->opcode].header_len;
	pkt->payload_len = len - pkt->header_len - IBGW_ICRC_LEN -
			   FIELD_GET(IBGW_BTH_PAD, pkt->bth->flags);
}

/**
 * ibgw_packet_init() - Start a packet by writing its BTH and its pad
 * @pkt: set to describe it
 * @buffer: of ibgw_transport_len() bytes
 * @opcode: the BTH's
 * @qpn: the destination's
 * @psn: the BTH's
 * @payload_len: without the pad
 */
void ibgw_packet_init(struct ibgw_packet *pkt, void *buffer, u8 opcode, u32 qpn, u32 psn,
		      unsigned int payload_len)
{
	unsigned int pad = -payload_len & 3;
	struct ibgw_bth *bth = buffer;

	bth->opcode = opcode;
	bth->flags = IBGW_BTH_MIGRATED | FIELD_PREP(IBGW_BTH_PAD, pad);
	bth->qpn = cpu_to_be32(qpn & IBGW_24_BITS);
	bth->psn = cpu_to_be32(psn);
	ibgw_packet_view(pkt, bth, ibgw_transport_len(opcode, payload_len));
	memset(ibgw_packet_payload(pkt) + payload_len, 0, pad);
}

/**
 * ibgw_cnp_init() - Write a CNP from the BTH on
 * @pkt: set to describe it
 * @buffer: of %IBGW_CNP_PACKET_LEN bytes
 * @opcode: InfiniBand's for a CNP, or RoCEv2's
 * @qpn: of the sender that is to slow down
 */
void ibgw_cnp_init(struct ibgw_packet *pkt, void *buffer, u8 opcode, u32 qpn)
{
	struct ibgw_bth *bth = memset(buffer, 0, IBGW_CNP_PACKET_LEN);

	bth->opcode = opcode;
	bth->qpn = cpu_to_be32(IBGW_BTH_BECN | (qpn & IBGW_24_BITS));
	ibgw_packet_view(pkt, bth, IBGW_CNP_PACKET_LEN);
}

static void ibgw_packet_resize_network(struct ibgw_packet *pkt, enum ibgw_format format,
				       unsigned int len)
{
	pkt->len += len - ibgw_network_len(pkt);
	pkt->head = (u8 *)pkt->bth - len;
	pkt->format = format;
}

static void ibgw_packet_put_ipv6(struct ipv6hdr *ip, u8 traffic_class, u32 flow_label,
				 unsigned int len, u8 next_header, u8 hop_limit)
{
	put_unaligned_be32(6U << 28 | (u32)traffic_class << 20 | (flow_label & IPV6_FLOW_LABEL),
			   ip);
	ip->payload_len = cpu_to_be16(len - sizeof(*ip));
	ip->nexthdr = next_header;
	ip->hop_limit = hop_limit;
}

/**
 * ibgw_address_ib() - Write an LRH and any GRH in front of the BTH
 * @pkt: has up to %IBGW_MAX_NETWORK_LEN bytes of room in front of its BTH
 * @path: where it goes
 *
 * The headers replace any that are there. This also sets the P_Key, but leaves the ICRC alone.
 */
void ibgw_address_ib(struct ibgw_packet *pkt, const struct ibgw_ib_path *path)
{
	const struct ibgw_lrh *lrh;
	struct ipv6hdr *grh;
	u32 lane = FIELD_PREP(IBGW_LRH_VL, path->vl) << 8 | FIELD_PREP(IBGW_LRH_SL, path->sl) |
		   (path->global ? IBGW_LRH_NEXT_GRH : IBGW_LRH_NEXT_BTH);

	if (path->global)
		ibgw_packet_resize_network(pkt, IBGW_IB_GLOBAL, sizeof(*lrh) + IBGW_GRH_LEN);
	else
		ibgw_packet_resize_network(pkt, IBGW_IB_LOCAL, sizeof(*lrh));

	/* As whole words, which the CRC can read back without a stall. */
	put_unaligned_be32(lane << 16 | path->dlid, pkt->head);
	put_unaligned_be32(pkt->len / 4 << 16 | path->slid, pkt->head + 4);
	pkt->bth->pkey = cpu_to_be16(path->pkey);

	grh = ibgw_packet_grh(pkt);
	if (!grh)
		return;
	ibgw_packet_put_ipv6(grh, path->traffic_class, path->flow_label, pkt->len - sizeof(*lrh),
			     IBGW_GRH_NEXT_BTH, path->hop_limit);
	grh->saddr = path->sgid;
	grh->daddr = path->dgid;
}

/* Sums values held in registers, as reading back the header's fresh stores would stall. */
static void ibgw_packet_put_ipv4(u8 *ip, const struct ibgw_roce_path *path, unsigned int len)
{
	u32 first = IBGW_IPV4_NO_OPTIONS << 24 | path->traffic_class << 16 | len;
	u32 third = (u32)path->hop_limit << 24 | IPPROTO_UDP << 16;
	u32 source = be32_to_cpu(path->source.s6_addr32[3]);
	u32 destination = be32_to_cpu(path->destination.s6_addr32[3]);
	u64 sum = (u64)first + IPV4_DONT_FRAGMENT + third + source + destination;

	sum = (sum & 0xffff) + (sum >> 16);
	sum = (sum & 0xffff) + (sum >> 16);
	sum += sum >> 16;

	put_unaligned_be32(first, ip);
	put_unaligned_be32(IPV4_DONT_FRAGMENT, ip + 4);
	put_unaligned_be32(third | (u16)~sum, ip + 8);
	put_unaligned_be32(source, ip + 12);
	put_unaligned_be32(destination, ip + 16);
}

/**
 * ibgw_address_roce() - Write IP and UDP headers in front of the BTH
 * @pkt: has up to %IBGW_MAX_NETWORK_LEN bytes of room in front of its BTH
 * @path: where it goes
 *
 * The headers replace any that are there. This also sets the P_Key, but leaves the ICRC alone.
 */
void ibgw_address_roce(struct ibgw_packet *pkt, const struct ibgw_roce_path *path)
{
	unsigned int udp_len = pkt->len - ibgw_network_len(pkt) + sizeof(struct udphdr);
	u8 *udp = (u8 *)pkt->bth - sizeof(struct udphdr);
	struct ipv6hdr *ip;

	if (ipv6_addr_v4mapped(&path->destination)) {
		ibgw_packet_resize_network(pkt, IBGW_ROCE_IPV4,
					   sizeof(struct iphdr) + sizeof(struct udphdr));
		ibgw_packet_put_ipv4(pkt->head, path, pkt->len);
	} else {
		ibgw_packet_resize_network(pkt, IBGW_ROCE_IPV6,
					   sizeof(*ip) + sizeof(struct udphdr));
		ip = (struct ipv6hdr *)pkt->head;
		ibgw_packet_put_ipv6(ip, path->traffic_class, 0, pkt->len, IPPROTO_UDP,
				     path->hop_limit);
		ip->saddr = path->source;
		ip->daddr = path->destination;
	}
	put_unaligned_be32((u32)path->source_port << 16 | IBGW_ROCE_PORT, udp);
	put_unaligned_be32(udp_len << 16, udp + 4);
	pkt->bth->pkey = cpu_to_be16(IBGW_PKEY_DEFAULT);
}
