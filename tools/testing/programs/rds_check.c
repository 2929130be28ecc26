// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Verified traffic over the kernel's RDS, on its RDMA transport.
 *
 *	rds-check serve LOCAL
 *	rds-check run LOCAL REMOTE
 *
 * The server inverts every byte that it is given: a message comes back as a message, and a region
 * is fetched with an RDMA READ and put back with an RDMA WRITE. The client checks the result.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include <linux/rds.h>

#define SERVER_PORT	4000
#define PAGE		4096
#define LARGEST_MESSAGE	100000		/* fits a socket's default buffer */
#define LARGEST_REGION	(1 << 20)	/* RDS's limit */
#define BURST		64
#define ROUNDS		4
#define COUNT(array)	(sizeof(array) / sizeof((array)[0]))

struct received {
	struct sockaddr_in sender;
	size_t len;
	rds_rdma_cookie_t cookie;	/* of a region that the sender offers, or 0 */
	bool completion;		/* no message, but the success of our own RDMA */
};

static int sock;
static uint8_t message[LARGEST_MESSAGE];
static uint8_t region[LARGEST_REGION] __attribute__((aligned(PAGE)));

static struct sockaddr_in parse_address(const char *text, uint16_t port)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(port) };

	if (inet_pton(AF_INET, text, &address.sin_addr) != 1)
		errx(2, "%s is not an IPv4 address", text);
	return address;
}

static void open_socket(struct sockaddr_in local)
{
	int transport = RDS_TRANS_IB;

	sock = socket(AF_RDS, SOCK_SEQPACKET, 0);
	if (sock < 0)
		err(1, "socket");
	/* Otherwise RDS may choose TCP. */
	if (setsockopt(sock, SOL_RDS, SO_RDS_TRANSPORT, &transport, sizeof(transport)))
		err(1, "choosing the RDMA transport");
	if (bind(sock, (struct sockaddr *)&local, sizeof(local)))
		err(1, "bind");
}

/* Sends @len bytes of message[], with a control message of @type unless @args is NULL. */
static void transmit(struct sockaddr_in to, size_t len, int type, const void *args, size_t size)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct rds_rdma_args))] = {};
	struct iovec iov = { message, len };
	struct msghdr header = { &to, sizeof(to), &iov, 1 };

	if (args) {
		struct cmsghdr *cmsg = (struct cmsghdr *)control;

		*cmsg = (struct cmsghdr) { CMSG_LEN(size), SOL_RDS, type };
		memcpy(CMSG_DATA(cmsg), args, size);
		header.msg_control = control;
		header.msg_controllen = CMSG_SPACE(size);
	}
	if (sendmsg(sock, &header, 0) != len)
		err(1, "sending %zu bytes", len);
}

static struct received receive(void)
{
	_Alignas(struct cmsghdr) char control[256];
	struct iovec iov = { message, sizeof(message) };
	struct received got = {};
	struct msghdr header = { &got.sender, sizeof(got.sender), &iov, 1, control,
				 sizeof(control) };
	ssize_t len = recvmsg(sock, &header, 0);
	struct rds_rdma_notify notify;
	struct cmsghdr *cmsg;

	if (len < 0)
		err(1, "recvmsg");
	got.len = len;
	for (cmsg = CMSG_FIRSTHDR(&header); cmsg; cmsg = CMSG_NXTHDR(&header, cmsg)) {
		if (cmsg->cmsg_type == RDS_CMSG_RDMA_DEST) {
			memcpy(&got.cookie, CMSG_DATA(cmsg), sizeof(got.cookie));
		} else if (cmsg->cmsg_type == RDS_CMSG_RDMA_STATUS) {
			memcpy(&notify, CMSG_DATA(cmsg), sizeof(notify));
			if (notify.status != RDS_RDMA_SUCCESS)
				errx(1, "RDMA ended with status %d", notify.status);
			got.completion = true;
		}
	}
	return got;
}

static void invert(uint8_t *data, size_t len)
{
	for (size_t i = 0; i < len; i++)
		data[i] = ~data[i];
}

/* An empty message follows the RDMA, and tells the client of it. */
static void start_rdma(const struct received *offer, uint32_t len, uint64_t flags)
{
	struct rds_iovec local = { (uintptr_t)region, len };
	struct rds_rdma_args args = {
		.cookie = offer->cookie,
		.remote_vec.bytes = len,
		.local_vec_addr = (uintptr_t)&local,
		.nr_local = 1,
		.flags = flags,
	};

	transmit(offer->sender, 0, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
}

static void serve_region(const struct received *offer)
{
	uint32_t len;

	memcpy(&len, message, sizeof(len));
	len = ntohl(len);
	if (offer->len != sizeof(len) || len > sizeof(region))
		errx(1, "the offer of a region is malformed");
	start_rdma(offer, len, RDS_RDMA_FENCE | RDS_RDMA_NOTIFY_ME);
	if (!receive().completion)
		errx(1, "a message came instead of the READ's completion");
	invert(region, len);
	start_rdma(offer, len, RDS_RDMA_READWRITE);
}

static void serve(void)
{
	puts("ready");
	fflush(stdout);
	for (;;) {
		struct received got = receive();

		if (got.cookie) {
			serve_region(&got);
		} else {
			invert(message, got.len);
			transmit(got.sender, got.len, 0, NULL, 0);
		}
	}
}

/* It does not repeat from page to page, so a misplaced page shows. */
static uint8_t pattern(uint32_t seed, uint32_t offset)
{
	return (seed * 0x85ebca6bU + offset) * 0x9e3779b1U >> 24;
}

static void fill(uint8_t *data, size_t len, uint32_t seed)
{
	for (size_t i = 0; i < len; i++)
		data[i] = pattern(seed, i);
}

static void expect_inverted(const char *what, const uint8_t *data, size_t len, uint32_t seed)
{
	for (size_t i = 0; i < len; i++)
		if (data[i] != (uint8_t)~pattern(seed, i))
			errx(1, "byte %zu of a %s of %zu is wrong", i, what, len);
}

static void expect_message(size_t len)
{
	struct received got = receive();

	if (got.len != len)
		errx(1, "expected a message of %zu bytes, not %zu", len, got.len);
}

static void check_messages(struct sockaddr_in server, size_t len, int count, uint32_t seed)
{
	for (int i = 0; i < count; i++) {
		fill(message, len, seed + i);
		transmit(server, len, 0, NULL, 0);
	}
	for (int i = 0; i < count; i++) {
		expect_message(len);
		expect_inverted("message", message, len, seed + i);
	}
}

static void check_region(struct sockaddr_in server, size_t offset, size_t len, uint32_t seed)
{
	struct rds_free_mr_args release = { .flags = RDS_RDMA_INVALIDATE };
	struct rds_get_mr_args map = {
		.vec = { (uintptr_t)region + offset, len },
		.cookie_addr = (uintptr_t)&release.cookie,
		.flags = RDS_RDMA_READWRITE,
	};
	uint32_t announced = htonl(len);

	fill(region + offset, len, seed);
	memcpy(message, &announced, sizeof(announced));
	transmit(server, sizeof(announced), RDS_CMSG_RDMA_MAP, &map, sizeof(map));
	expect_message(0);	/* it has been read */
	expect_message(0);	/* and written */
	expect_inverted("region", region + offset, len, seed);
	if (setsockopt(sock, SOL_RDS, RDS_FREE_MR, &release, sizeof(release)))
		err(1, "freeing a region");
}

/* RDS cuts messages into fragments of 4 KiB, and has one pool of MRs for small regions. */
static void run(struct sockaddr_in server)
{
	static const size_t sizes[] = { 1, PAGE - 1, PAGE, PAGE + 1, 32768, LARGEST_MESSAGE };
	static const struct {
		size_t offset, len;
	} regions[] = { { 7, 100 }, { PAGE - 1, 2 }, { 1001, 70001 }, { 0, LARGEST_REGION } };
	uint32_t seed = 0;

	for (int round = 0; round < ROUNDS; round++) {
		for (size_t i = 0; i < COUNT(sizes); i++)
			check_messages(server, sizes[i], 1, seed++);
		check_messages(server, 1000, BURST, seed);
		seed += BURST;
		for (size_t i = 0; i < COUNT(regions); i++)
			check_region(server, regions[i].offset, regions[i].len, seed++);
	}
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "serve")) {
		open_socket(parse_address(argv[2], SERVER_PORT));
		serve();
	} else if (argc == 4 && !strcmp(argv[1], "run")) {
		open_socket(parse_address(argv[2], 0));
		run(parse_address(argv[3], SERVER_PORT));
	} else {
		errx(2, "usage: rds-check { serve LOCAL | run LOCAL REMOTE }");
	}
	return 0;
}
