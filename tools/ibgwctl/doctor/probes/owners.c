// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Asking a link who has an IP address. Linux would keep only one answer, so these are raw frames.
 * Nothing waits for the answers: they collect in the sockets while the doctor does its other work.
 */
#include <linux/filter.h>
#include <linux/if_arp.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <netinet/icmp6.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "probes.h"

#define ON_LINK_HOPS	255
#define OPTION_UNIT	8
#define MAX_FRAME	256
#define BUFFER_SIZE	(4 << 20)
/* The bytes that end a solicited-node group's link address, and its IPv6 address. */
#define GROUP_MAC_BYTES	4
#define GROUP_GID_BYTES	10

/* An IPoIB address is longer than the structure allows for. */
union packet_address {
	struct sockaddr_ll link;
	uint8_t bytes[offsetof(struct sockaddr_ll, sll_addr) + MAX_HARDWARE_LEN];
};

struct echo_message {
	uint8_t type, code;
	uint16_t checksum;
	uint32_t token;
};

/* For one protocol: on all interfaces, or on one port of a bridge. */
struct listener {
	struct listener *next;
	struct rtnl_link *port;
	uint16_t protocol;
	int fd;
};

static struct listener *listeners;
static struct question *questions;

/* Only ARP's replies, or ICMP, so that RDMA at full rate neither fills it nor is copied. */
static int open_listener(uint16_t protocol, struct rtnl_link *port)
{
	bool arp = protocol == ETH_P_ARP, ipv4 = protocol == ETH_P_IP;
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_PROTOCOL),
		BPF_JUMP(BPF_JMP | BPF_JEQ, protocol, 0, 3),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, arp	? offsetof(struct arphdr, ar_op) + 1 :
						   ipv4 ? offsetof(struct iphdr, protocol) :
							  offsetof(struct ip6_hdr, ip6_nxt)),
		BPF_JUMP(BPF_JMP | BPF_JEQ,
			 arp ? ARPOP_REPLY : ipv4 ? IPPROTO_ICMP : IPPROTO_ICMPV6, 0, 1),
		BPF_STMT(BPF_RET, MAX_FRAME),
		BPF_STMT(BPF_RET, 0),
	};
	const struct sock_fprog filter = { sizeof(code) / sizeof(*code), code };
	/* A bridge takes its ports' frames before any one protocol's socket sees them. */
	const struct sockaddr_ll on = { AF_PACKET, htons(port ? ETH_P_ALL : protocol),
					port ? rtnl_link_get_ifindex(port) : 0 };
	int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const int size = BUFFER_SIZE;

	if (fd < 0)
		return fd;
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size));
	if (!setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) &&
	    !bind(fd, (const struct sockaddr *)&on, sizeof(on)))
		return fd;
	close(fd);
	return -1;
}

static int socket_for(uint16_t protocol, struct rtnl_link *link)
{
	struct rtnl_link *port = link_master(link, "bridge") ? link : NULL;
	struct listener *listener = listeners;

	while (listener && (listener->protocol != protocol || listener->port != port))
		listener = listener->next;
	if (!listener) {
		listener = zeroed(1, sizeof(*listener));
		*listener = (struct listener){ listeners, port, protocol,
					       open_listener(protocol, port) };
		listeners = listener;
	}
	return listener->fd;
}

struct hardware_address hardware_from(const void *bytes, size_t len)
{
	struct hardware_address address = { len <= MAX_HARDWARE_LEN ? len : 0 };

	memcpy(address.bytes, bytes, address.len);
	return address;
}

struct hardware_address hardware_of(struct nl_addr *address)
{
	return address ? hardware_from(nl_addr_get_binary_addr(address),
					   nl_addr_get_len(address)) :
			 (struct hardware_address){};
}

/* An IPoIB address starts with flags, which change with the interface's mode. */
bool same_hardware(const struct hardware_address *a, const struct hardware_address *b)
{
	size_t start = a->len == MAX_HARDWARE_LEN;

	return a->len == b->len && !memcmp(a->bytes + start, b->bytes + start, a->len - start);
}

/* One that cannot be sent stays unanswered. */
static bool send_frame(const struct question *question, uint16_t protocol,
		       const struct hardware_address *to, const void *frame, size_t len)
{
	union packet_address address = { { AF_PACKET, htons(protocol),
					   rtnl_link_get_ifindex(question->link),
					   .sll_halen = to->len } };
	int fd = socket_for(protocol, question->link);

	memcpy(address.bytes + offsetof(struct sockaddr_ll, sll_addr), to->bytes, to->len);
	if (fd >= 0)
		sendto(fd, frame, len, 0, (struct sockaddr *)&address, sizeof(address));
	return fd >= 0;
}

/* RFC 5227's probe. It is from no address, so it changes no neighbour cache. */
static bool send_arp(const struct question *question)
{
	const struct hardware_address own = hardware_of(rtnl_link_get_addr(question->link));
	const struct hardware_address all = hardware_of(rtnl_link_get_broadcast(question->link));
	const struct arphdr header = { htons(rtnl_link_get_arptype(question->link)),
				       htons(ETH_P_IP), own.len, sizeof(struct in_addr),
				       htons(ARPOP_REQUEST) };
	uint8_t frame[MAX_FRAME] = {}, *end = mempcpy(frame, &header, sizeof(header));

	end = mempcpy(end, own.bytes, own.len);
	end = mempcpy(end + header.ar_pln + own.len, question->address.bytes, header.ar_pln);
	return send_frame(question, ETH_P_ARP, &all, frame, end - frame);
}

/* @len is even. */
static uint16_t checksum_of(uint32_t sum, const void *data, size_t len)
{
	for (const uint16_t *word = data; len; len -= sizeof(*word))
		sum += *word++;
	sum = (sum & 0xffff) + (sum >> 16);
	return ~(sum + (sum >> 16));
}

static bool send_icmpv6(const struct question *question, const struct hardware_address *to,
			const void *destination, const void *message, size_t len)
{
	struct {
		struct ip6_hdr ip;
		struct nd_neighbor_solicit icmp;
	} frame = {};

	frame.ip.ip6_vfc = 6 << 4;
	frame.ip.ip6_plen = htons(len);
	frame.ip.ip6_nxt = IPPROTO_ICMPV6;
	frame.ip.ip6_hlim = ON_LINK_HOPS;
	memcpy(&frame.ip.ip6_src, question->from.bytes, sizeof(struct in6_addr));
	memcpy(&frame.ip.ip6_dst, destination, sizeof(struct in6_addr));
	memcpy(&frame.icmp, message, len);
	frame.icmp.nd_ns_cksum = checksum_of(htons(len + IPPROTO_ICMPV6),
					     (char *)&frame + offsetof(struct ip6_hdr, ip6_src),
					     2 * sizeof(struct in6_addr) + len);
	return send_frame(question, ETH_P_IPV6, to, &frame, sizeof(frame.ip) + len);
}

/* As in duplicate address detection. RFC 2464 and RFC 4391 give the group's link addresses. */
static bool send_solicitation(const struct question *question)
{
	struct hardware_address to = hardware_of(rtnl_link_get_broadcast(question->link));
	size_t taken = to.len == ETH_ALEN ? GROUP_MAC_BYTES : GROUP_GID_BYTES;
	struct nd_neighbor_solicit message = { { ND_NEIGHBOR_SOLICIT } };
	uint8_t group[sizeof(struct in6_addr)] = { 0xff, 0x02, [11] = 0x01, 0xff };

	memcpy(&message.nd_ns_target, question->address.bytes, sizeof(message.nd_ns_target));
	memcpy(group + 13, question->address.bytes + 13, 3);
	if (to.len == ETH_ALEN)
		memset(to.bytes, 0x33, ETH_ALEN);
	else if (to.len == MAX_HARDWARE_LEN)
		to.bytes[6] = 0x60;
	else
		return true;
	memcpy(to.bytes + to.len - taken, group + sizeof(group) - taken, taken);
	return send_icmpv6(question, &to, group, &message, sizeof(message));
}

static bool send_echo(const struct question *question)
{
	struct {
		struct iphdr ip;
		struct echo_message icmp;
	} frame = { { .version = 4, .ihl = sizeof(frame.ip) / 4, .tot_len = htons(sizeof(frame)),
		      .ttl = 1, .protocol = IPPROTO_ICMP },
		    { ICMP_ECHO, .token = question->token } };

	if (question->address.family == AF_INET6) {
		frame.icmp.type = ICMP6_ECHO_REQUEST;
		return send_icmpv6(question, &question->to, question->address.bytes, &frame.icmp,
				   sizeof(frame.icmp));
	}
	memcpy(&frame.ip.saddr, question->from.bytes, sizeof(frame.ip.saddr));
	memcpy(&frame.ip.daddr, question->address.bytes, sizeof(frame.ip.daddr));
	frame.ip.check = checksum_of(0, &frame.ip, sizeof(frame.ip));
	frame.icmp.checksum = checksum_of(0, &frame.icmp, sizeof(frame.icmp));
	return send_frame(question, ETH_P_IP, &question->to, &frame, sizeof(frame));
}

/* Sends a copy of @asked, and returns it. Returns NULL if that needs root. */
struct question *question_ask(const struct question *asked)
{
	struct question *question = zeroed(1, sizeof(*question));

	*question = *asked;
	question->next = questions;
	questions = question;
	if (question->to.len)
		return getrandom(&question->token, sizeof(question->token), 0) > 0 &&
		       send_echo(question) ? question : NULL;
	if (question->address.family == AF_INET)
		return send_arp(question) ? question : NULL;
	return send_solicitation(question) ? question : NULL;
}

/* @token is NULL unless it answers an echo. */
static void take_answer(int index, struct ip_prefix address, const uint32_t *token,
			struct hardware_address owner)
{
	for (struct question *question = questions; question; question = question->next) {
		bool known = !owner.len || question->count == MAX_OWNERS;

		if (rtnl_link_get_ifindex(question->link) != index ||
		    !ip_within(&address, &question->address) ||
		    (question->to.len ? !token || *token != question->token : token != NULL))
			continue;
		for (size_t i = 0; i < question->count; i++)
			known |= same_hardware(&question->owners[i], &owner);
		if (!known)
			question->owners[question->count++] = owner;
	}
}

static void read_arp(const struct sockaddr_ll *from, const uint8_t *frame, size_t len)
{
	const struct arphdr *arp = (const void *)frame;
	const uint8_t *sender = frame + sizeof(*arp);

	if (len >= sizeof(*arp) && arp->ar_pro == htons(ETH_P_IP) &&
	    len >= sizeof(*arp) + arp->ar_hln + sizeof(struct in_addr))
		take_answer(from->sll_ifindex, ip_from(AF_INET, sender + arp->ar_hln), NULL,
			    hardware_from(sender, arp->ar_hln));
}

/* The address ends its option: on IPoIB, two bytes of padding come before it. */
static void read_advertisement(const struct sockaddr_ll *from, const uint8_t *message, size_t len)
{
	const struct nd_neighbor_advert *advert = (const void *)message;
	size_t wanted = from->sll_hatype == ARPHRD_INFINIBAND ? MAX_HARDWARE_LEN : ETH_ALEN;

	for (size_t at = sizeof(*advert), size; at + OPTION_UNIT <= len; at += size) {
		size = (size_t)message[at + 1] * OPTION_UNIT;
		if (!size || at + size > len)
			return;
		if (message[at] == ND_OPT_TARGET_LINKADDR && size > wanted)
			take_answer(from->sll_ifindex, ip_from(AF_INET6, &advert->nd_na_target),
				    NULL, hardware_from(message + at + size - wanted, wanted));
	}
}

static void read_icmp(const struct sockaddr_ll *from, const uint8_t *frame, size_t len)
{
	bool ipv4 = from->sll_protocol == htons(ETH_P_IP);
	size_t start = ipv4 ? (size_t)(frame[0] & 0xf) * 4 : sizeof(struct ip6_hdr);
	const struct echo_message *icmp = (const void *)(frame + start);

	if (start < sizeof(struct iphdr) || len < start + sizeof(*icmp))
		return;
	if (!ipv4 && icmp->type == ND_NEIGHBOR_ADVERT)
		read_advertisement(from, frame + start, len - start);
	else if (icmp->type == (ipv4 ? ICMP_ECHOREPLY : ICMP6_ECHO_REPLY))
		take_answer(from->sll_ifindex,
			    ipv4 ? ip_from(AF_INET, frame + offsetof(struct iphdr, saddr)) :
				   ip_from(AF_INET6, frame + offsetof(struct ip6_hdr, ip6_src)),
			    &icmp->token, hardware_from(from->sll_addr, from->sll_halen));
}

/* Takes the answers that have come so far. The bound is for a link that never falls quiet. */
void questions_collect(void)
{
	for (const struct listener *listener = listeners; listener; listener = listener->next) {
		for (int left = BUFFER_SIZE / MAX_FRAME; left && listener->fd >= 0; left--) {
			uint8_t frame[MAX_FRAME] __attribute__((__aligned__(4)));
			union packet_address from = {};
			socklen_t size = sizeof(from);
			ssize_t len = recvfrom(listener->fd, frame, sizeof(frame), 0,
					       (struct sockaddr *)&from, &size);

			if (len <= 0)
				break;
			if (from.link.sll_pkttype == PACKET_OUTGOING)
				continue;
			if (listener->protocol == ETH_P_ARP)
				read_arp(&from.link, frame, len);
			else
				read_icmp(&from.link, frame, len);
		}
	}
}
