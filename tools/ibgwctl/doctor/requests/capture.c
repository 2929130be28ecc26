// SPDX-License-Identifier: GPL-2.0-or-later
/* Watching all interfaces for the requests to peers and their answers, to see where they stop. */
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <pcap/pcap.h>
#include <unistd.h>

#include "requests.h"
#include "wire/cm.h"

#define BUFFER_SIZE	(8 << 20)
#define SNAP_LEN	512
#define ICMP_LEN	8
#define IPV4_LEN	sizeof(struct iphdr)
#define IPV6_LEN	sizeof(struct ipv6hdr)

/* RoCEv2 for QP1, and "destination unreachable" about any. The kernel passes no data packet. */
static const char filter[] =
	"(ip and udp[2:2] = 4791 and udp[12:4] & 0xffffff = 1) or "
	"(ip6 and ip6[6] = 17 and ip6[42:2] = 4791 and ip6[52:4] & 0xffffff = 1) or "
	"(ip and icmp[0] = 3 and icmp[17] = 17 and icmp[30:2] = 4791) or "
	"(ip6 and ip6[6] = 58 and ip6[40] = 1 and ip6[54] = 17 and ip6[90:2] = 4791)";

/* Negative without the right to capture. */
int capture_open(void)
{
	const struct sockaddr_ll everywhere = { AF_PACKET, htons(ETH_P_ALL) };
	int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const int size = BUFFER_SIZE;
	struct sock_fprog attached;
	struct bpf_program program;
	pcap_t *compiler;

	if (fd < 0)
		return fd;
	compiler = pcap_open_dead(DLT_RAW, SNAP_LEN);
	if (!compiler || pcap_compile(compiler, &program, filter, true, PCAP_NETMASK_UNKNOWN))
		fail("cannot compile a capture filter");
	attached = (struct sock_fprog){ program.bf_len, (struct sock_filter *)program.bf_insns };
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size));
	if (setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &attached, sizeof(attached)) ||
	    bind(fd, (const struct sockaddr *)&everywhere, sizeof(everywhere)))
		fail("cannot watch the interfaces: %s", strerror(errno));
	pcap_freecode(&program);
	pcap_close(compiler);
	return fd;
}

static void take_mad(struct request_set *set, const struct ibgw_cm_mad *mad,
		     const struct sockaddr_ll *where)
{
	uint64_t transaction = be64toh(mad->transaction);
	struct rtnl_link *link = link_at(where->sll_ifindex);
	uint32_t token = transaction;
	struct request *request = request_of(set, token);

	if (transaction >> 32 != module_port_id() || !request || request->way != WAY_TO_PEER)
		return;
	if (ibgw_cm_attribute(mad) == IBGW_CM_REQ && where->sll_pkttype == PACKET_OUTGOING)
		request->left_by = link;
	/* A switch may flood an answer that is for another router. */
	if (ibgw_cm_attribute(mad) != IBGW_CM_REJ ||
	    (where->sll_pkttype == PACKET_OTHERHOST && !request->path->bridge))
		return;
	request->answer_at = link;
	if (try_of(set, token)->local)
		request_answered(set, token, wall_clock_ns());
}

/* The source of an IP header, or else its destination. */
static struct ip_prefix address_in(const uint8_t *header, bool ipv4, bool source)
{
	const struct ipv6hdr *ip6 = (const struct ipv6hdr *)header;
	const struct iphdr *ip = (const struct iphdr *)header;

	if (ipv4)
		return ip_from(AF_INET, source ? &ip->saddr : &ip->daddr);
	return ip_from(AF_INET6, source ? &ip6->saddr : &ip6->daddr);
}

/* NULL for the codes that say nothing about the port. */
static const char *icmp_meaning(bool ipv4, uint8_t code)
{
	static const char *const ipv4_codes[16] = {
		[3] = "port unreachable", [9] = "prohibited", [10] = "prohibited",
		[13] = "prohibited"
	};
	static const char *const ipv6_codes[16] = { [1] = "prohibited", [4] = "port unreachable" };

	return code < ARRAY_SIZE(ipv4_codes) ? (ipv4 ? ipv4_codes : ipv6_codes)[code] : NULL;
}

/* An error need not quote more than the UDP header, so it goes by the addresses and the DSCP. */
static void take_icmp(struct request_set *set, const uint8_t *packet, size_t len, bool ipv4)
{
	size_t header_len = ipv4 ? IPV4_LEN : IPV6_LEN;
	const uint8_t *quoted = packet + header_len + ICMP_LEN;
	struct ip_prefix from, to;
	unsigned int dscp;

	if (len < 2 * header_len + ICMP_LEN)
		return;
	from = address_in(quoted, ipv4, true);
	to = address_in(quoted, ipv4, false);
	dscp = ipv4 ? quoted[1] >> 2 : (quoted[0] & 0xf) << 2 | quoted[1] >> 6;
	for_each_request(request, set) {
		if (request->way != WAY_TO_PEER || !request->sent ||
		    !ip_within(&to, &request->to) || !ip_within(&from, &request->from) ||
		    dscp != priority_dscp(request->path->gateway, request->priority))
			continue;
		request->icmp = icmp_meaning(ipv4, packet[header_len + 1]);
		request->icmp_from = address_in(packet, ipv4, true);
	}
}

static void take_packet(struct request_set *set, uint8_t *packet, size_t len,
			const struct sockaddr_ll *where)
{
	bool ipv4 = *packet >> 4 == 4;
	uint8_t protocol = ipv4 ? ((struct iphdr *)packet)->protocol :
				  ((struct ipv6hdr *)packet)->nexthdr;
	struct ibgw_packet view;

	if (protocol != IPPROTO_UDP) {
		if (where->sll_pkttype != PACKET_OUTGOING)
			take_icmp(set, packet, len, ipv4);
	} else if (!ibgw_parse_roce(&view, packet, len) && !ibgw_cm_check(&view)) {
		take_mad(set, (struct ibgw_cm_mad *)ibgw_packet_payload(&view), where);
	}
}

/* It returns now and then, since a busy fabric may have CM messages without end. */
void capture_receive(int fd, struct request_set *set)
{
	for (size_t left = 16 * set->count + 1024; left; left--) {
		_Alignas(uint64_t) uint8_t packet[SNAP_LEN];
		struct sockaddr_ll where = {};
		socklen_t where_len = sizeof(where);
		ssize_t len = recvfrom(fd, packet, sizeof(packet), 0, (struct sockaddr *)&where,
				       &where_len);

		if (len < 0)
			return;
		if (len >= IPV6_LEN)
			take_packet(set, packet, len, &where);
	}
}
