// SPDX-License-Identifier: GPL-2.0-or-later
/* Pings to many addresses at once, never in fragments. */
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "probes.h"

#define TRIES		3
#define TRY_SECONDS	0.5
#define MAX_ECHO	4200
/* The answers of thousands of peers would not fit in the socket, so it is read this often. */
#define BATCH		1024
/* Echoes to hosts that are gone stay in the socket's account until ARP gives up. */
#define BUFFER_SIZE	(16 << 20)

/* The same for ICMP and ICMPv6. */
struct message {
	uint8_t type, code;
	uint16_t checksum, id, sequence;
	uint32_t token, index;
	uint8_t filling[MAX_ECHO];
};

struct exchange {
	struct pollfd sockets[2];	/* IPv4's, then IPv6's */
	struct echo *echoes;
	size_t count;
	uint32_t token;
};

static int open_socket(int family)
{
	int fd = socket(family, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC,
			family == AF_INET ? IPPROTO_ICMP : IPPROTO_ICMPV6);
	const int size = BUFFER_SIZE, whole = IP_PMTUDISC_PROBE;

	if (fd < 0)
		return fd;
	setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size));
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size));
	setsockopt(fd, family == AF_INET ? SOL_IP : SOL_IPV6,
		   family == AF_INET ? IP_MTU_DISCOVER : IPV6_MTU_DISCOVER, &whole, sizeof(whole));
	return fd;
}

/* The filling is zeroes, which add nothing. */
static uint16_t checksum_of(const struct message *message)
{
	const uint16_t *words = (const uint16_t *)message;
	uint32_t sum = 0;

	for (size_t i = 0; i < offsetof(struct message, filling) / sizeof(*words); i++)
		sum += words[i];
	sum = (sum & 0xffff) + (sum >> 16);
	return ~(sum + (sum >> 16));
}

static void put_control(struct msghdr *header, int level, int type, const void *data, size_t len)
{
	struct cmsghdr *control = (void *)((char *)header->msg_control + header->msg_controllen);

	*control = (struct cmsghdr){ CMSG_LEN(len), level, type };
	memcpy(CMSG_DATA(control), data, len);
	header->msg_controllen += CMSG_SPACE(len);
}

/* One that cannot be sent stays unanswered. */
static void send_echo(const struct exchange *exchange, uint32_t index)
{
	const struct echo *echo = &exchange->echoes[index];
	bool ipv6 = echo->to.family == AF_INET6;
	const int traffic_class = echo->dscp << 2;
	int interface = echo->link ? rtnl_link_get_ifindex(echo->link) : 0;
	struct message message = { ipv6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO, .id = exchange->token,
				   .sequence = index, .token = exchange->token, .index = index };
	struct iovec data = { &message,
			      echo->size - (ipv6 ? sizeof(struct ip6_hdr) : sizeof(struct iphdr)) };
	struct in6_pktinfo from6 = { .ipi6_ifindex = interface };
	struct in_pktinfo from4 = { .ipi_ifindex = interface };
	struct sockaddr_in6 to6 = { AF_INET6 };
	struct sockaddr_in to4 = { AF_INET };
	struct cmsghdr control[8] = {};
	struct msghdr header = { ipv6 ? (void *)&to6 : &to4, ipv6 ? sizeof(to6) : sizeof(to4),
				 &data, 1, control };

	if (ipv6) {
		memcpy(&to6.sin6_addr, echo->to.bytes, sizeof(to6.sin6_addr));
		memcpy(&from6.ipi6_addr, echo->from.bytes, sizeof(from6.ipi6_addr));
		put_control(&header, SOL_IPV6, IPV6_PKTINFO, &from6, sizeof(from6));
	} else {
		memcpy(&to4.sin_addr, echo->to.bytes, sizeof(to4.sin_addr));
		memcpy(&from4.ipi_spec_dst, echo->from.bytes, sizeof(from4.ipi_spec_dst));
		put_control(&header, SOL_IP, IP_PKTINFO, &from4, sizeof(from4));
		message.checksum = checksum_of(&message);
	}
	put_control(&header, ipv6 ? SOL_IPV6 : SOL_IP, ipv6 ? IPV6_TCLASS : IP_TOS, &traffic_class,
		    sizeof(traffic_class));
	/* A kernel may lack IPv6. */
	if (exchange->sockets[ipv6].fd >= 0)
		sendmsg(exchange->sockets[ipv6].fd, &header, 0);
}

static void take_answers(struct exchange *exchange, bool ipv6)
{
	uint8_t packet[128];
	ssize_t len;

	while ((len = recv(exchange->sockets[ipv6].fd, packet, sizeof(packet), 0)) > 0) {
		size_t start = ipv6 ? 0 : (size_t)(packet[0] & 0xf) * 4;
		struct message message;

		if (len < start + offsetof(struct message, filling))
			continue;
		memcpy(&message, packet + start, offsetof(struct message, filling));
		if (message.type == (ipv6 ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY) &&
		    message.token == exchange->token && message.index < exchange->count)
			exchange->echoes[message.index].answered = true;
	}
}

static bool is_wanted(const struct echo *echo)
{
	return echo->size && !echo->answered &&
	       (!echo->after || (echo->after->answered && !echo->instead_of->answered));
}

static bool any_wanted(const struct exchange *exchange)
{
	for (size_t i = 0; i < exchange->count; i++)
		if (is_wanted(&exchange->echoes[i]))
			return true;
	return false;
}

static void try_once(struct exchange *exchange)
{
	double end, left;
	size_t sent = 0;

	for (size_t i = 0; i < exchange->count; i++) {
		if (!is_wanted(&exchange->echoes[i]))
			continue;
		send_echo(exchange, i);
		if (++sent % BATCH)
			continue;
		take_answers(exchange, false);
		take_answers(exchange, true);
	}
	end = seconds_now() + TRY_SECONDS;
	do {
		left = end - seconds_now();
		poll(exchange->sockets, 2, left > 0 ? (int)(left * 1000) + 1 : 0);
		take_answers(exchange, false);
		take_answers(exchange, true);
	} while (any_wanted(exchange) && left > 0);
}

/* Returns false, with a note, if it may not. */
bool echoes_exchange(struct echo *echoes, size_t count)
{
	struct exchange exchange = { .echoes = echoes, .count = count };

	if (!any_wanted(&exchange))
		return true;
	exchange.sockets[0] = (struct pollfd){ open_socket(AF_INET), POLLIN };
	if (exchange.sockets[0].fd < 0 || getrandom(&exchange.token, sizeof(exchange.token), 0) < 0)
		return NOTE(
			"not_checked", "ping",
			"Whether peers answer, and at their MTU, is unknown: asking needs root.");
	exchange.sockets[1] = (struct pollfd){ open_socket(AF_INET6), POLLIN };
	for (int tries = 0; tries < TRIES && any_wanted(&exchange); tries++)
		try_once(&exchange);
	neighbours_forget();
	close(exchange.sockets[0].fd);
	if (exchange.sockets[1].fd >= 0)
		close(exchange.sockets[1].fd);
	return true;
}
