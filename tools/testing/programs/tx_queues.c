// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * tx-queues QUEUES IFACE...: counts the RoCEv2 over IPv4 that the interfaces transmit, by QP, queue
 * and sending CPU. Pause frames count as QP 0 of 0.0.0.0. It prints a row when it first has a
 * packet, and again whenever the count has doubled.
 *
 * Only a socket's filter sees the queue and the CPU, so there is a socket for each pair of them.
 */
#include <arpa/inet.h>
#include <err.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST_TAPS	64
#define MOST_QPS	256
#define ROCE_PORT	4791
#define QPN_MASK	0xffffff

#define MUST(call) do { if (call) err(1, "%s", #call); } while (0)

struct headers {
	struct iphdr ip;
	struct udphdr udp;
	uint32_t opcode_to_pkey, qpn;
};

static struct tap {
	const char *interface;
	unsigned int queue, cpu;
	struct {
		uint32_t address, qpn;
		unsigned long packets;
	} rows[MOST_QPS];
} taps[MOST_TAPS];

static int open_tap(const struct tap *tap)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_PKTTYPE),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 0, 5),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_QUEUE),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, tap->queue, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_CPU),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, tap->cpu, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, sizeof(struct headers)),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_fprog filter = { sizeof(code) / sizeof(code[0]), code };
	struct sockaddr_ll address = { AF_PACKET, htons(ETH_P_ALL),
				       (int)if_nametoindex(tap->interface) };
	int descriptor = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK, 0), room = 16 << 20;

	MUST(descriptor < 0 || !address.sll_ifindex);
	MUST(setsockopt(descriptor, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)));
	MUST(setsockopt(descriptor, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)));
	MUST(bind(descriptor, (struct sockaddr *)&address, sizeof(address)));
	return descriptor;
}

static void count(struct tap *tap, uint32_t address, uint32_t qpn)
{
	unsigned long packets;
	int at = 0;

	while (tap->rows[at].packets &&
	       (tap->rows[at].address != address || tap->rows[at].qpn != qpn))
		if (++at == MOST_QPS)
			errx(1, "there are too many QPs");
	tap->rows[at].address = address;
	tap->rows[at].qpn = qpn;
	packets = ++tap->rows[at].packets;
	if (!(packets & (packets - 1)))
		printf("{\"to\":\"%s\",\"qpn\":%u,\"nic\":\"%s\",\"queue\":%u,\"cpu\":%u,"
		       "\"packets\":%lu}\n", inet_ntoa((struct in_addr){ address }), qpn,
		       tap->interface, tap->queue, tap->cpu, packets);
}

static void drain(struct tap *tap, int descriptor)
{
	struct sockaddr_ll from = {};
	socklen_t from_len = sizeof(from);
	struct headers packet;
	ssize_t len;

	while ((len = recvfrom(descriptor, &packet, sizeof(packet), 0, (struct sockaddr *)&from,
			       &from_len)) >= 0) {
		if (from.sll_protocol == htons(ETH_P_PAUSE))
			count(tap, INADDR_ANY, 0);
		else if (len == sizeof(packet) && packet.ip.version == IPVERSION &&
			 packet.ip.protocol == IPPROTO_UDP && packet.udp.dest == htons(ROCE_PORT))
			count(tap, packet.ip.daddr, ntohl(packet.qpn) & QPN_MASK);
	}
}

int main(int argc, char **argv)
{
	unsigned int cpus = sysconf(_SC_NPROCESSORS_ONLN);
	unsigned int queues = argc > 2 ? strtoul(argv[1], NULL, 10) : 0;
	unsigned int total = (argc - 2) * queues * cpus;
	struct pollfd sockets[MOST_TAPS];

	if (!total || total > MOST_TAPS)
		errx(2, "the source has the usage");
	for (unsigned int at = 0; at < total; at++) {
		taps[at].interface = argv[2 + at / cpus / queues];
		taps[at].queue = at / cpus % queues;
		taps[at].cpu = at % cpus;
		sockets[at] = (struct pollfd){ open_tap(&taps[at]), POLLIN };
	}
	puts("watching");
	for (;;) {
		fflush(stdout);
		MUST(poll(sockets, total, -1) < 0);
		for (unsigned int at = 0; at < total; at++)
			if (sockets[at].revents)
				drain(&taps[at], sockets[at].fd);
	}
}
