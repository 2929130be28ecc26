// SPDX-License-Identifier: GPL-2.0-or-later
#include "fragment.h"

#include <linux/random.h>
#include <net/tcp.h>

#include "gateway/lib/ip.h"
#include "link/lib/skb.h"

#define FRAGMENT_UNIT 8

static u8 *ibgw_mss_find(struct tcphdr *tcp)
{
	u8 *option = (u8 *)(tcp + 1), *end = (u8 *)tcp + __tcp_hdrlen(tcp);

	while (end - option >= TCPOLEN_MSS && option[0] != TCPOPT_EOL) {
		if (option[0] == TCPOPT_MSS && option[1] == TCPOLEN_MSS)
			return option + 2;
		option += option[0] == TCPOPT_NOP ? 1 : max_t(u8, option[1], 2);
	}
	return NULL;
}

/**
 * ibgw_mss_clamp() - Lower the MSS of a TCP SYN to what an MTU allows
 * @skb: the packet, which stays the caller's
 * @mtu: for IP packets
 *
 * Anything that is no sound SYN is left for its receiver to judge.
 *
 * Context: Any.
 * Return: %IBGW_PASS or %IBGW_DROP_NO_MEMORY.
 */
enum ibgw_drop ibgw_mss_clamp(struct sk_buff *skb, unsigned int mtu)
{
	unsigned int offset = ibgw_ip_transport_offset(skb, IPPROTO_TCP);
	u16 largest = mtu - offset - sizeof(struct tcphdr), offered;
	struct tcphdr *tcp, copy;
	u8 *field;

	tcp = offset ? skb_header_pointer(skb, offset, sizeof(copy), &copy) : NULL;
	if (!tcp || !tcp->syn || offset + __tcp_hdrlen(tcp) > skb->len)
		return IBGW_PASS;
	if (skb_ensure_writable(skb, offset + max_t(size_t, __tcp_hdrlen(tcp), sizeof(*tcp))))
		return IBGW_DROP_NO_MEMORY;

	tcp = (struct tcphdr *)(skb->data + offset);
	field = ibgw_mss_find(tcp);
	offered = field ? get_unaligned_be16(field) : 0;
	if (offered <= largest)
		return IBGW_PASS;
	put_unaligned_be16(largest, field);
	/* At an odd offset, the field's bytes count in the other halves of two words. */
	if ((field - (u8 *)tcp) & 1)
		csum_replace2(&tcp->check, htons(swab16(offered)), htons(swab16(largest)));
	else
		csum_replace2(&tcp->check, htons(offered), htons(largest));
	return IBGW_PASS;
}

static enum ibgw_drop ibgw_fragment_ipv4(struct sk_buff *skb, unsigned int mtu,
					 struct sk_buff_head *fragments)
{
	struct ip_frag_state state;
	struct sk_buff *fragment;

	/* A sender that forbade fragments may have given all its packets the same ID. */
	if (!ip_hdr(skb)->id && !ip_is_fragment(ip_hdr(skb)))
		ip_hdr(skb)->id = htons(get_random_u16());
	if (mtu < ip_hdrlen(skb) + FRAGMENT_UNIT)
		return IBGW_DROP_OVERSIZE;
	ip_frag_init(skb, ip_hdrlen(skb), IBGW_LINK_HEADROOM, mtu - ip_hdrlen(skb), false, &state);
	while (state.left) {
		fragment = ip_frag_next(skb, &state);
		if (IS_ERR(fragment))
			return IBGW_DROP_NO_MEMORY;
		__skb_queue_tail(fragments, fragment);
	}
	return IBGW_PASS;
}

/* The kernel's own code cannot split what is a fragment already. */
static enum ibgw_drop ibgw_fragment_ipv6(struct sk_buff *skb, unsigned int mtu,
					 struct sk_buff_head *fragments)
{
	struct frag_hdr whole = { .identification = htonl(get_random_u32()) }, *header;
	unsigned int start, done, len;
	struct sk_buff *fragment;
	u8 *next_header;
	int kept = ip6_find_1stfragopt(skb, &next_header);

	if (kept < 0 || mtu < kept + sizeof(whole) + FRAGMENT_UNIT)
		return IBGW_DROP_OVERSIZE;
	start = kept;
	whole.nexthdr = *next_header;
	if (*next_header == NEXTHDR_FRAGMENT) {
		memcpy(&whole, skb->data + kept, sizeof(whole));
		start += sizeof(whole);
	}
	*next_header = NEXTHDR_FRAGMENT;

	for (done = 0; start + done < skb->len; done += len) {
		len = min_t(unsigned int, skb->len - start - done,
			    round_down(mtu - kept - sizeof(whole), FRAGMENT_UNIT));
		fragment = ibgw_skb_alloc(kept + sizeof(whole) + len);
		if (!fragment)
			return IBGW_DROP_NO_MEMORY;
		skb_reset_network_header(fragment);
		memcpy(fragment->data, skb->data, kept);
		ipv6_hdr(fragment)->payload_len = htons(fragment->len - sizeof(struct ipv6hdr));
		header = memcpy(fragment->data + kept, &whole, sizeof(whole));
		header->frag_off = htons((ntohs(whole.frag_off) + done) |
					 (start + done + len < skb->len ? IP6_MF : 0));
		memcpy(header + 1, skb->data + start + done, len);
		__skb_queue_tail(fragments, fragment);
	}
	return IBGW_PASS;
}

/**
 * ibgw_fragment_packet() - Split an IP packet into fragments
 * @skb: longer than @mtu; it stays the caller's
 * @mtu: for IP packets
 * @fragments: an empty queue, which gets all of them or none
 *
 * Context: Any.
 * Return: %IBGW_PASS, or why not.
 */
enum ibgw_drop ibgw_fragment_packet(struct sk_buff *skb, unsigned int mtu,
				    struct sk_buff_head *fragments)
{
	enum ibgw_drop drop;

	if (skb_ensure_writable(skb, skb->len))
		return IBGW_DROP_NO_MEMORY;
	drop = ibgw_ip_is_v4(skb->data) ? ibgw_fragment_ipv4(skb, mtu, fragments) :
					  ibgw_fragment_ipv6(skb, mtu, fragments);
	/* The drop is the whole packet's, and its caller's to report. */
	while (drop && !skb_queue_empty(fragments))
		consume_skb(__skb_dequeue(fragments));
	return drop;
}
