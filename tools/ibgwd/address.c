// SPDX-License-Identifier: GPL-2.0-or-later
/* Addresses to listen on. They are never names, so what is loopback does not depend on DNS. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "ibgwd.h"

bool parse_number(const char *text, uint32_t largest, uint32_t *number)
{
	unsigned long long value = strtoull(text, NULL, 10);

	if (!*text || text[strspn(text, "0123456789")] || value > largest)
		return false;
	*number = value;
	return true;
}

/* 127.0.0.1, [::1] or localhost, in the first @len bytes. */
static bool parse_host(const char *text, size_t len, union address *address)
{
	char host[ADDRESS_TEXT_SIZE] = {};

	if (len >= sizeof(host))
		return false;
	memcpy(host, text, len);
	*address = (union address){ .v6 = {} };
	if (host[0] == '[' && host[len - 1] == ']') {
		host[len - 1] = '\0';
		address->any.sa_family = AF_INET6;
		return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr);
	}
	address->any.sa_family = AF_INET;
	return inet_pton(AF_INET, strcasecmp(host, "localhost") ? host : "127.0.0.1",
			 &address->v4.sin_addr);
}

bool address_parse(const char *text, union address *address)
{
	const char *colon = strrchr(text, ':');
	uint32_t port;

	if (!colon || !parse_number(colon + 1, UINT16_MAX, &port) ||
	    !parse_host(text, colon - text, address))
		return false;
	/* Both families keep it in the same place. */
	address->v4.sin_port = htons(port);
	return true;
}

bool address_is_loopback(const union address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

/* Of two that came to one socket. */
bool address_same_host(const union address *a, const union address *b)
{
	if (a->any.sa_family == AF_INET6)
		return IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
	return a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
}

/* @host is the value of a Host header. Any port will do, since a tunnel may change it. */
bool host_is_loopback(const char *host)
{
	union address address;

	return (address_parse(host, &address) || parse_host(host, strlen(host), &address)) &&
	       address_is_loopback(&address);
}

const char *address_text(const union address *address, char text[ADDRESS_TEXT_SIZE])
{
	bool v6 = address->any.sa_family == AF_INET6;
	char host[INET6_ADDRSTRLEN] = "";

	inet_ntop(address->any.sa_family,
		  v6 ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr, host,
		  sizeof(host));
	snprintf(text, ADDRESS_TEXT_SIZE, v6 ? "[%s]:%u" : "%s:%u", host,
		 ntohs(address->v4.sin_port));
	return text;
}

/* Logs the address with its port, which the kernel chooses if it is 0. */
int address_listen(const union address *address, const char *service)
{
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	union address bound = *address;
	socklen_t len = sizeof(bound);
	char text[ADDRESS_TEXT_SIZE];
	const int on = 1;

	address_text(address, text);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(fd, &address->any, len) || listen(fd, SOMAXCONN) ||
	    getsockname(fd, &bound.any, &len))
		die(EXIT_FAILURE, "cannot listen for %s on %s: %s", service, text, strerror(errno));
	log_info("%s on %s%s", service, address_text(&bound, text), options.key ? " with TLS" : "");
	return fd;
}
