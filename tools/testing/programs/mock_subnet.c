// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Preloaded, this changes how the subnet looks to a search by directed routes through ib_umad.
 *
 *   MOCK_HARDWARE   If it is set, no node's GUID looks as if it came from a MAC address.
 *   MOCK_DELAY_MS   Each question about a node or a port takes so long, and prints `asking`.
 */
#include <arpa/inet.h>
#include <rdma/ib_user_mad.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CLASS_DIRECTED	0x81
#define NODE_INFO	0x11
#define PORT_INFO	0x15

struct message {
	struct ib_user_mad_hdr header;
	uint8_t base_version, mgmt_class, before_attribute[14];
	uint16_t attribute;
	uint8_t before_guid[58], guid[8], rest[172];
};

static bool is_smp(const struct message *message, size_t len, uint16_t attribute)
{
	return len == sizeof(*message) && message->base_version == 1 &&
	       message->mgmt_class == CLASS_DIRECTED && ntohs(message->attribute) == attribute;
}

ssize_t read(int fd, void *buf, size_t nbytes)
{
	ssize_t got = syscall(SYS_read, fd, buf, nbytes);
	struct message *message = buf;

	if (getenv("MOCK_HARDWARE") && is_smp(message, got, NODE_INFO) &&
	    message->guid[3] == 0xff && message->guid[4] == 0xfe)
		message->guid[3] = message->guid[4] = 0;
	return got;
}

ssize_t write(int fd, const void *buf, size_t n)
{
	const char *delay = getenv("MOCK_DELAY_MS");

	if (delay && (is_smp(buf, n, NODE_INFO) || is_smp(buf, n, PORT_INFO))) {
		fputs("asking\n", stderr);
		usleep(strtoul(delay, NULL, 10) * 1000);
	}
	return syscall(SYS_write, fd, buf, n);
}
