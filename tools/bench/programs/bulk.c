// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * READs or WRITEs on one RC connection, by a program that sleeps and makes few system calls.
 *
 *   bulk-bench serve ADDRESS
 *   bulk-bench read|write ADDRESS
 *
 * For each number on standard input, it transfers for that many seconds, and prints the bytes and
 * the nanoseconds. At the end of the input, both ends check their data.
 */
#include <arpa/inet.h>
#include <err.h>
#include <rdma/rdma_verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PORT		7477
#define MESSAGE		65536
#define READS		16
/* One call posts a chain of requests, and only the last of them wakes the program. */
#define CHAIN		128
#define CHAINS		2
#define RETRIES		7
#define WAIT_MS		30000
#define ACCESS		(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

#define MUST(call) do { if (call) err(1, "%s", #call); } while (0)

/* The private data of the request and of the reply. */
struct terms {
	uint64_t address;
	uint32_t rkey;
	uint32_t reading;
} __attribute__((packed));

static _Alignas(4096) uint64_t words[MESSAGE / sizeof(uint64_t)];
static struct rdma_cm_id *id;
static struct ibv_mr *mr;

static uint64_t pattern(size_t index)
{
	return (index + 1) * 0x9e3779b97f4a7c15;
}

static void verify(void)
{
	for (size_t i = 0; i < MESSAGE / sizeof(*words); i++)
		if (words[i] != pattern(i))
			errx(1, "word %zu is wrong", i);
}

static struct rdma_conn_param prepare(struct terms *terms, bool has_data)
{
	struct ibv_qp_init_attr init = { .cap = { CHAINS * CHAIN, 1, 1, 1 }, .qp_type = IBV_QPT_RC };

	for (size_t i = 0; has_data && i < MESSAGE / sizeof(*words); i++)
		words[i] = pattern(i);
	MUST(rdma_create_qp(id, NULL, &init));
	mr = ibv_reg_mr(id->pd, words, MESSAGE, ACCESS);
	MUST(!mr);
	terms->address = (uintptr_t)words;
	terms->rkey = mr->rkey;
	return (struct rdma_conn_param) {
		.private_data = terms, .private_data_len = sizeof(*terms),
		.responder_resources = READS, .initiator_depth = READS, .retry_count = RETRIES,
	};
}

static struct terms their_terms(void)
{
	if (id->event->param.conn.private_data_len < sizeof(struct terms))
		errx(1, "the other end is not bulk-bench");
	return *(const struct terms *)id->event->param.conn.private_data;
}

static void serve(struct sockaddr *address)
{
	struct rdma_cm_id *listener = id;
	struct rdma_conn_param parameters;
	struct rdma_cm_event *event;
	struct terms terms;

	MUST(rdma_bind_addr(listener, address) || rdma_listen(listener, 1));
	MUST(rdma_get_request(listener, &id));
	terms = their_terms();
	parameters = prepare(&terms, terms.reading);
	MUST(rdma_accept(id, &parameters));
	MUST(rdma_get_cm_event(id->channel, &event));
	rdma_ack_cm_event(event);
}

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void transfer(struct ibv_send_wr *chain, double seconds)
{
	long long start = now(), end = start + (long long)(seconds * 1e9), posted = 0, done = 0;
	struct ibv_send_wr *bad;
	struct ibv_wc wc;

	do {
		for (; posted < done + CHAINS && (!posted || now() < end); posted++)
			MUST(ibv_post_send(id->qp, chain, &bad));
		MUST(rdma_get_send_comp(id, &wc) != 1);
		if (wc.status)
			errx(1, "a request failed: %s", ibv_wc_status_str(wc.status));
	} while (++done < posted || now() < end);
	printf("%lld %lld\n", done * CHAIN * MESSAGE, now() - start);
	fflush(stdout);
}

static void run(struct sockaddr *address, bool reading)
{
	static struct ibv_send_wr chain[CHAIN];
	struct terms terms = { .reading = reading };
	struct rdma_conn_param parameters;
	static struct ibv_sge sge;
	char line[32];

	MUST(rdma_resolve_addr(id, NULL, address, WAIT_MS) || rdma_resolve_route(id, WAIT_MS));
	parameters = prepare(&terms, !reading);
	MUST(rdma_connect(id, &parameters));
	terms = their_terms();
	sge = (struct ibv_sge) { (uintptr_t)words, MESSAGE, mr->lkey };
	for (int i = 0; i < CHAIN; i++)
		chain[i] = (struct ibv_send_wr) {
			.next = i + 1 < CHAIN ? &chain[i + 1] : NULL,
			.send_flags = i + 1 < CHAIN ? 0 : IBV_SEND_SIGNALED,
			.sg_list = &sge, .num_sge = 1,
			.opcode = reading ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
			.wr.rdma = { terms.address, terms.rkey },
		};
	while (fgets(line, sizeof(line), stdin))
		transfer(chain, strtod(line, NULL));
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htobe16(PORT) };

	if (argc != 3 || inet_pton(AF_INET, argv[2], &address.sin_addr) != 1)
		errx(2, "the source has the usage");
	MUST(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP));
	if (!strcmp(argv[1], "serve"))
		serve((struct sockaddr *)&address);
	else
		run((struct sockaddr *)&address, !strcmp(argv[1], "read"));
	rdma_disconnect(id);
	verify();
	return 0;
}
