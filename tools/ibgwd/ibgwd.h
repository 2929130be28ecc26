/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of ibgwd share. Each interface has its own threads, and keeps no gateway state. */
#ifndef IBGW_IBGWD_IBGWD_H
#define IBGW_IBGWD_IBGWD_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <stdio.h>

#include "netlink/listings.h"

#define COUNT_OF(array)		(sizeof(array) / sizeof(*(array)))
#define EXIT_USAGE		2
/* A gRPC connection takes three descriptors, and a service gets 1,024. */
#define MAX_CONNECTIONS		200
#define MAX_STREAMS		256
#define MAX_TOP_FLOWS		1000

/* address.c */
union address {
	struct sockaddr any;	/* AF_UNSPEC if the interface is off */
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

#define ADDRESS_TEXT_SIZE	(INET6_ADDRSTRLEN + sizeof("[]:65535"))

bool parse_number(const char *text, uint32_t largest, uint32_t *number);
bool address_parse(const char *text, union address *address);
bool address_is_loopback(const union address *address);
bool address_same_host(const union address *a, const union address *b);
bool host_is_loopback(const char *host);
const char *address_text(const union address *address, char text[ADDRESS_TEXT_SIZE]);
int address_listen(const union address *address, const char *service);

/* options.c. They are fixed before any thread starts. */
struct options {
	union address http, grpc;
	const char *agentx;
	const char *certificate, *key;	/* PEM, or NULL */
	bool exposed;			/* beyond loopback, so reading needs the token too */
	uint32_t max_connections, max_streams, timeout, metric_flows;
};

extern struct options options;
void options_parse(int argc, char **argv);

/* secrets.c */
void token_load(const char *path);
bool token_exists(void);
bool token_matches(const char *authorization, size_t len);
void tls_load(const char *certificate_path, const char *key_path);

/* log.c */
char *printable(const char *bytes);
__attribute__((__format__(printf, 1, 2))) void log_info(const char *format, ...);
__attribute__((__format__(printf, 1, 2))) void log_limited(const char *format, ...);
__attribute__((__format__(printf, 2, 3), __noreturn__))
void die(int status, const char *format, ...);
void *must(void *allocated);
int64_t now_ms(void);

#endif /* IBGW_IBGWD_IBGWD_H */
