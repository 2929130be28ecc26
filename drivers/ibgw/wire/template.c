// SPDX-License-Identifier: GPL-2.0-or-later
/* A CRC is linear, so each field has its own part in a difference, whatever the others hold. */
#include "template.h"

u32 ibgw_length_effects[2][IBGW_TRANSPORT_WORDS + 1] __ro_after_init;
u32 ibgw_flags_effects[256] __ro_after_init;
u32 ibgw_id_corrections[IBGW_TRANSPORT_WORDS + 1][4][16] __ro_after_init;

/* Room for a packet's headers, up to the P_Key. */
struct scratch {
	u8 network[IBGW_MAX_NETWORK_LEN];
	struct ibgw_bth bth;
} __packed;

static u32 ibgw_template_lengths_effect(bool ipv6, unsigned int len)
{
	u8 roce[IBGW_ROCE_IPV6_LEN] = {};
	unsigned int roce_len = ipv6 ? IBGW_ROCE_IPV6_LEN : IBGW_ROCE_IPV4_LEN;
	struct udphdr *udp = (struct udphdr *)(roce + roce_len) - 1;
	const struct ibgw_lrh lrh = { .words = cpu_to_be16((len + sizeof(lrh)) / 4) };

	udp->len = cpu_to_be16(len + sizeof(*udp));
	if (ipv6)
		((struct ipv6hdr *)roce)->payload_len = udp->len;
	else
		((struct iphdr *)roce)->tot_len = cpu_to_be16(len + roce_len);
	return crc32_le(0, roce, roce_len) ^ crc32_le(0, (const u8 *)&lrh, sizeof(lrh));
}

static u32 ibgw_template_ipv4_effect(u16 id, u8 flags)
{
	u8 roce[IBGW_ROCE_IPV4_LEN] = {};

	put_unaligned_be32((u32)id << 16 | flags << 8, roce + offsetof(struct iphdr, id));
	return crc32_le(0, roce, sizeof(roce));
}

void ibgw_templates_init(void)
{
	unsigned int i, words;
	u32 effect;

	for (i = 0; i <= IBGW_TRANSPORT_WORDS; i++) {
		ibgw_length_effects[false][i] = ibgw_template_lengths_effect(false, 4 * i);
		ibgw_length_effects[true][i] = ibgw_template_lengths_effect(true, 4 * i);
	}
	for (i = 0; i < 256; i++)
		ibgw_flags_effects[i] = ibgw_template_ipv4_effect(0, i);
	for (i = 0; i < 4 * 16; i++) {
		effect = ibgw_template_ipv4_effect(i % 16 << i / 16 * 4, 0);
		for (words = 1; words <= IBGW_TRANSPORT_WORDS; words++)
			ibgw_id_corrections[words][i / 16][i % 16] =
				ibgw_icrc_carry(4 * words, effect);
	}
}

static struct ibgw_packet ibgw_template_copy_packet(struct scratch *scratch,
						    const struct ibgw_packet *pkt)
{
	struct ibgw_packet copy = *pkt;

	scratch->bth = *pkt->bth;
	copy.bth = &scratch->bth;
	copy.head = (u8 *)copy.bth - ibgw_network_len(pkt);
	return copy;
}

static void ibgw_template_fill(struct ibgw_template *template, const struct ibgw_packet *from,
			       const struct ibgw_packet *to)
{
	memcpy(template->headers, to->head, ibgw_network_len(to));
	template->difference = ibgw_icrc_prefix(from) ^ ibgw_icrc_prefix(to);
	template->pkey = to->bth->pkey;
	template->ipv6 = from->format == IBGW_ROCE_IPV6 || to->format == IBGW_ROCE_IPV6;
}

/**
 * ibgw_template_to_roce() - Prepare ibgw_stamp_roce() for a flow from InfiniBand
 * @template: filled in
 * @pkt: the flow's first packet, which stays as it is
 * @path: where the flow goes
 */
void ibgw_template_to_roce(struct ibgw_template *template, const struct ibgw_packet *pkt,
			   const struct ibgw_roce_path *path)
{
	const struct iphdr *ip = (struct iphdr *)template->headers;
	unsigned int len = pkt->len - ibgw_network_len(pkt);
	struct scratch scratch;
	struct ibgw_packet roce = ibgw_template_copy_packet(&scratch, pkt);
	u32 sum;

	ibgw_address_roce(&roce, path);
	ibgw_template_fill(template, pkt, &roce);
	template->difference ^= ibgw_length_effects[template->ipv6][len / 4];
	/* In one's complement, adding an inverse subtracts. */
	sum = (0xffff ^ be16_to_cpu((__force __be16)ip->check)) + (0xffff ^ roce.len);
	template->ipv4_sum = (sum & 0xffff) + (sum >> 16);
}

/**
 * ibgw_template_to_ib() - Prepare ibgw_stamp_ib() for a flow from RoCEv2
 * @template: filled in
 * @pkt: the flow's first packet, which stays as it is
 * @path: where the flow goes
 */
void ibgw_template_to_ib(struct ibgw_template *template, const struct ibgw_packet *pkt,
			 const struct ibgw_ib_path *path)
{
	const u8 *id = pkt->head + offsetof(struct iphdr, id);
	struct scratch scratch;
	struct ibgw_packet ib = ibgw_template_copy_packet(&scratch, pkt);

	ibgw_address_ib(&ib, path);
	ibgw_template_fill(template, pkt, &ib);
	template->difference ^= ibgw_shape_effect(template->ipv6, ibgw_packet_shape(pkt));
	if (!template->ipv6)
		template->difference ^= ibgw_template_ipv4_effect(id[0] << 8 | id[1], 0);
}
