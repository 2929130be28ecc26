// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One checked READ or WRITE on each of many QPs, all posted at once. Prints the seconds they took.
 *
 *   verbs-load serve ADDRESS
 *   verbs-load read|write ADDRESS QPS BYTES [READS]
 *
 * One connection is made by rdma_cm, and the other QPs take its path. They may each have READS
 * reads under way, and have perftest's timeout of 67 ms unless ACK_TIMEOUT gives another code.
 */
#include <arpa/inet.h>
#include <err.h>
#include <rdma/rdma_verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PORT		7476
#define MOST_QPS	1024
#define MOST_READS	16
#define RETRIES		7
#define WAIT_MS		30000
#define ACCESS		(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

#define MUST(call) do { if (call) err(1, "%s", #call); } while (0)

static struct terms {
	uint64_t address;
	uint32_t rkey;
	uint32_t reading;
	uint32_t count;
	uint32_t bytes;
	uint32_t qpns[MOST_QPS];
} terms[2], *const ours = &terms[0], *const theirs = &terms[1];

static struct rdma_cm_id *id;
static struct ibv_mr *terms_mr, *mr;
static struct ibv_cq *cq;
static struct ibv_qp *qps[MOST_QPS];
static uint64_t *words;
static size_t word_count;

static uint64_t pattern(size_t index)
{
	return (index + 1) * 0x9e3779b97f4a7c15;
}

static void verify(void)
{
	for (size_t i = 0; i < word_count; i++)
		if (words[i] != pattern(i))
			errx(1, "word %zu is wrong", i);
}

static void succeed(const struct ibv_wc *wc)
{
	if (wc->status)
		errx(1, "a request failed: %s", ibv_wc_status_str(wc->status));
}

static void expect_terms(void)
{
	MUST(rdma_post_recv(id, NULL, theirs, sizeof(*theirs), terms_mr));
}

static void hear(void)
{
	struct ibv_wc wc;

	MUST(rdma_get_recv_comp(id, &wc) != 1);
	succeed(&wc);
	expect_terms();
}

static void tell(void)
{
	struct ibv_wc wc;

	MUST(rdma_post_send(id, NULL, ours, sizeof(*ours), terms_mr, IBV_SEND_SIGNALED));
	MUST(rdma_get_send_comp(id, &wc) != 1);
	succeed(&wc);
}

static void make_qps(bool has_data)
{
	word_count = (size_t)ours->count * ours->bytes / sizeof(*words);
	words = calloc(word_count, sizeof(*words));
	MUST(!words);
	for (size_t i = 0; has_data && i < word_count; i++)
		words[i] = pattern(i);
	mr = ibv_reg_mr(id->pd, words, word_count * sizeof(*words), ACCESS);
	cq = ibv_create_cq(id->verbs, MOST_QPS, NULL, NULL, 0);
	MUST(!mr || !cq);
	ours->address = (uintptr_t)words;
	ours->rkey = mr->rkey;
	for (uint32_t i = 0; i < ours->count; i++) {
		struct ibv_qp_init_attr init = { .send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1 },
						 .qp_type = IBV_QPT_RC, .sq_sig_all = 1 };

		qps[i] = ibv_create_qp(id->pd, &init);
		MUST(!qps[i]);
		ours->qpns[i] = qps[i]->qp_num;
	}
}

static void connect_qps(uint8_t reads)
{
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		struct ibv_qp_attr attr = { .qp_state = state };
		int mask;

		MUST(rdma_init_qp_attr(id, &attr, &mask));
		attr.qp_access_flags = ACCESS;
		attr.max_rd_atomic = reads;
		attr.max_dest_rd_atomic = MOST_READS;
		attr.timeout = strtoul(getenv("ACK_TIMEOUT") ?: "14", NULL, 10);
		attr.retry_cnt = RETRIES;
		for (uint32_t i = 0; i < ours->count; i++) {
			attr.dest_qp_num = theirs->qpns[i];
			MUST(ibv_modify_qp(qps[i], &attr, mask));
		}
	}
}

static struct rdma_conn_param prepare(void)
{
	struct ibv_qp_init_attr init = { .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC };

	MUST(rdma_create_qp(id, NULL, &init));
	terms_mr = rdma_reg_msgs(id, terms, sizeof(terms));
	MUST(!terms_mr);
	expect_terms();
	return (struct rdma_conn_param) { .retry_count = RETRIES, .rnr_retry_count = RETRIES };
}

static void serve(struct sockaddr *address)
{
	struct rdma_cm_id *listener = id;
	struct rdma_conn_param parameters;
	struct rdma_cm_event *event;

	MUST(rdma_bind_addr(listener, address) || rdma_listen(listener, 1));
	MUST(rdma_get_request(listener, &id));
	parameters = prepare();
	MUST(rdma_accept(id, &parameters));
	hear();
	*ours = *theirs;
	make_qps(ours->reading);
	connect_qps(MOST_READS);
	tell();
	MUST(rdma_get_cm_event(id->channel, &event));
	rdma_ack_cm_event(event);
	rdma_disconnect(id);
	verify();
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void transfer(void)
{
	double start = seconds();
	struct ibv_wc wc;

	for (uint32_t i = 0; i < ours->count; i++) {
		size_t offset = (size_t)i * ours->bytes;
		struct ibv_sge sge = { ours->address + offset, ours->bytes, mr->lkey };
		struct ibv_send_wr *bad, wr = {
			.sg_list = &sge, .num_sge = 1,
			.opcode = ours->reading ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
			.wr.rdma = { theirs->address + offset, theirs->rkey },
		};

		MUST(ibv_post_send(qps[i], &wr, &bad));
	}
	for (uint32_t i = 0; i < ours->count; i++) {
		while (!ibv_poll_cq(cq, 1, &wc))
			usleep(2000);
		succeed(&wc);
	}
	printf("%.3f\n", seconds() - start);
}

static void run(struct sockaddr *address, uint8_t reads)
{
	struct rdma_conn_param parameters;

	MUST(rdma_resolve_addr(id, NULL, address, WAIT_MS) || rdma_resolve_route(id, WAIT_MS));
	parameters = prepare();
	MUST(rdma_connect(id, &parameters));
	make_qps(!ours->reading);
	tell();
	hear();
	connect_qps(reads);
	transfer();
	rdma_disconnect(id);
	verify();
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htobe16(PORT) };
	bool serving = argc == 3 && !strcmp(argv[1], "serve");

	if ((!serving && argc < 5) || inet_pton(AF_INET, argv[2], &address.sin_addr) != 1)
		errx(2, "the source has the usage");
	MUST(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP));
	if (serving) {
		serve((struct sockaddr *)&address);
		return 0;
	}
	ours->reading = !strcmp(argv[1], "read");
	ours->count = strtoul(argv[3], NULL, 10);
	ours->bytes = strtoul(argv[4], NULL, 10);
	if (ours->count > MOST_QPS || ours->bytes % sizeof(*words))
		errx(2, "too many QPs, or a part of a word");
	run((struct sockaddr *)&address, argc > 5 ? strtoul(argv[5], NULL, 10) : MOST_READS);
	return 0;
}
