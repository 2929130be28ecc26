// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Round trips of a small SEND, between two programs that sleep while they wait. perftest either
 * polls, which two programs on one CPU cannot, or misses events there.
 *
 *   echo-bench serve|call ADDRESS TOS PAUSE_US	the caller prints each trip's ns
 */
#include <arpa/inet.h>
#include <err.h>
#include <rdma/rdma_verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define PORT		7476
#define TRIPS		320
#define WARM_UP		20
#define SIGNAL_EVERY	16
#define RESOLVE_MS	10000

#define MUST(call) do { if (call) err(1, "%s", #call); } while (0)

static struct {
	uint64_t out[8], in[8];
} memory;
static struct rdma_cm_id *id;
static struct ibv_mr *mr;

static void establish(const char *address, uint8_t tos, bool serves)
{
	struct sockaddr_in name = { AF_INET, htons(PORT), { inet_addr(address) } };
	struct ibv_qp_init_attr attr = { .cap = { 4 * SIGNAL_EVERY, TRIPS, 1, 1 },
					 .qp_type = IBV_QPT_RC };

	MUST(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP));
	MUST(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos)));
	if (serves)
		MUST(rdma_bind_addr(id, (struct sockaddr *)&name) || rdma_listen(id, 1) ||
		     rdma_get_request(id, &id));
	else
		MUST(rdma_resolve_addr(id, NULL, (struct sockaddr *)&name, RESOLVE_MS) ||
		     rdma_resolve_route(id, RESOLVE_MS));
	MUST(rdma_create_qp(id, NULL, &attr));
	mr = rdma_reg_msgs(id, &memory, sizeof(memory));
	MUST(!mr);
	for (int i = 0; i < TRIPS; i++)
		MUST(rdma_post_recv(id, NULL, memory.in, sizeof(memory.in), mr));
	MUST(serves ? rdma_accept(id, NULL) : rdma_connect(id, NULL));
}

static void send_number(uint64_t trip)
{
	struct ibv_wc wc = {};

	MUST(ibv_poll_cq(id->send_cq, 1, &wc) < 0 || wc.status);
	memory.out[7] = trip;
	MUST(rdma_post_send(id, NULL, memory.out, sizeof(memory.out), mr,
			    trip % SIGNAL_EVERY ? 0 : IBV_SEND_SIGNALED));
}

static void receive_number(uint64_t trip)
{
	struct ibv_wc wc;

	MUST(rdma_get_recv_comp(id, &wc) != 1 || wc.status);
	if (memory.in[7] != trip)
		errx(1, "message %lu came as %lu", trip, memory.in[7]);
}

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(int argc, char **argv)
{
	bool serves = argc > 1 && !strcmp(argv[1], "serve");
	struct rdma_cm_event *event;
	long ns[TRIPS], pause;

	if (argc != 5)
		errx(2, "the source has the usage");
	establish(argv[2], strtoul(argv[3], NULL, 0), serves);
	pause = serves ? 0 : strtol(argv[4], NULL, 10);
	for (int trip = 0; trip < TRIPS; trip++) {
		if (pause)
			usleep(pause);
		ns[trip] = now();
		(serves ? receive_number : send_number)(trip + 1);
		(serves ? send_number : receive_number)(trip + 1);
		ns[trip] = now() - ns[trip];
	}
	for (int trip = WARM_UP; trip < TRIPS && !serves; trip++)
		printf("%ld\n", ns[trip]);
	/* Until the caller hangs up, it may need the last message again. */
	return serves ? rdma_get_cm_event(id->channel, &event) : rdma_disconnect(id);
}
