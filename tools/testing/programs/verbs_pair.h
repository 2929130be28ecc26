/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Two RC QPs of one InfiniBand device, connected to each other; and their memory. */
#ifndef IBGW_VERBS_PAIR_H
#define IBGW_VERBS_PAIR_H

#include <err.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REGION		65536
#define FILLER		0x5a
#define DEPTH		16
#define SCATTER		16
#define ACK_TIMEOUT	18
#define ALL_ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | \
			 IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

#define MUST(call) do { if (call) err(1, "%s", #call); } while (0)
#define EXPECT(condition) do { if (!(condition)) errx(1, "not so: %s", #condition); } while (0)

struct pair {
	struct ibv_cq *cq[2];
	struct ibv_qp *qp[2];
};

/* The middle third is registered, and the rest must never change. */
static _Alignas(4096) uint8_t memory[3 * REGION];
static uint8_t source[REGION];
static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_mr *source_mr, *target_mr;

static inline void open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL), **device = devices;

	while (*device && strcmp(ibv_get_device_name(*device), name) != 0)
		device++;
	MUST(!*device);
	context = ibv_open_device(*device);
	MUST(!context);
	pd = ibv_alloc_pd(context);
	source_mr = ibv_reg_mr(pd, source, REGION, ALL_ACCESS);
	target_mr = ibv_reg_mr(pd, memory + REGION, REGION, ALL_ACCESS);
	MUST(!source_mr || !target_mr);
	ibv_free_device_list(devices);
}

static inline uint16_t own_lid(void)
{
	struct ibv_port_attr port;

	MUST(ibv_query_port(context, 1, &port));
	return port.lid;
}

static inline void start_receiving(struct ibv_qp *qp, uint32_t far)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = ALL_ACCESS,
		.path_mtu = IBV_MTU_1024, .dest_qp_num = far, .max_dest_rd_atomic = 1,
		.ah_attr = { .dlid = own_lid(), .port_num = 1 },
	};

	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			   IBV_QP_ACCESS_FLAGS));
	attr.qp_state = IBV_QPS_RTR;
	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			   IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
}

static inline void start_sending(struct ibv_qp *qp, uint8_t timeout)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTS, .max_rd_atomic = 1, .timeout = timeout, .retry_cnt = 7
	};

	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
			   IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC));
}

/* Takes a new UD QP to RTS. */
static inline void start_datagrams(struct ibv_qp *qp, uint16_t pkey_index, uint32_t qkey)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = qkey, .pkey_index = pkey_index
	};

	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
	attr.qp_state = IBV_QPS_RTR;
	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	attr.qp_state = IBV_QPS_RTS;
	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
}

/* Both QPs are left in RTR. */
static inline struct pair make_receiving_pair(void)
{
	struct pair pair;

	for (int i = 0; i < 2; i++) {
		struct ibv_qp_init_attr init = { .cap = { DEPTH, DEPTH, 2, SCATTER },
						 .qp_type = IBV_QPT_RC,
						 .sq_sig_all = 1 };

		pair.cq[i] = ibv_create_cq(context, 4 * DEPTH, NULL, NULL, 0);
		init.send_cq = pair.cq[i];
		init.recv_cq = pair.cq[i];
		pair.qp[i] = ibv_create_qp(pd, &init);
		MUST(!pair.qp[i]);
	}
	start_receiving(pair.qp[0], pair.qp[1]->qp_num);
	start_receiving(pair.qp[1], pair.qp[0]->qp_num);
	return pair;
}

static inline struct pair make_pair(void)
{
	struct pair pair = make_receiving_pair();

	start_sending(pair.qp[0], ACK_TIMEOUT);
	start_sending(pair.qp[1], ACK_TIMEOUT);
	return pair;
}

static inline void destroy_pair(const struct pair *pair)
{
	for (int i = 0; i < 2; i++)
		MUST(ibv_destroy_qp(pair->qp[i]) || ibv_destroy_cq(pair->cq[i]));
}

struct request {
	enum ibv_wr_opcode opcode;
	uint32_t len;
	int offset;
	uint32_t lkey;
	uint32_t rkey;
	const void *remote;	/* in place of the offset */
};

static inline int post(const struct pair *pair, struct request request)
{
	struct ibv_sge sge = { (uintptr_t)source, request.len, request.lkey ?: source_mr->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge, .num_sge = 1, .opcode = request.opcode }, *bad;

	wr.wr.rdma.remote_addr = (uintptr_t)(request.remote ?: memory + REGION + request.offset);
	if (request.opcode == IBV_WR_SEND_WITH_INV)
		wr.invalidate_rkey = request.rkey;
	else if (request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		wr.wr.atomic.rkey = request.rkey ?: target_mr->rkey;
	else
		wr.wr.rdma.rkey = request.rkey ?: target_mr->rkey;
	return ibv_post_send(pair->qp[0], &wr, &bad);
}

static inline void post_receive(const struct pair *pair, uint32_t len)
{
	struct ibv_sge sge = { (uintptr_t)(memory + REGION), len, target_mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	MUST(ibv_post_recv(pair->qp[1], &wr, &bad));
}

static inline enum ibv_wc_status await(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	while (!ibv_poll_cq(cq, 1, &wc))
		usleep(1000);
	return wc.status;
}

static inline void expect_untouched(const char *after, size_t from, size_t to)
{
	for (size_t i = from; i < to; i++)
		if (memory[i] != FILLER)
			errx(1, "%s changed byte %zu", after, i);
}

/* Small numbers are the dangerous ones, as indexes, counts and opcodes. */
static inline void scribble_on_rings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int rings = 0;
	char line[256];

	while (fgets(line, sizeof(line), maps)) {
		uint32_t *start, *end;

		if (!strstr(line, "uverbs") || sscanf(line, "%p-%p", &start, &end) != 2)
			continue;
		rings++;
		/*
		 * The first two words are the ring's shape, which only rdma-core would trip over.
		 */
		for (long count = (end - start) / 8; count; count--)
			start[2 + random() % (end - start - 2)] = random() % 2 ? random() % 64 :
										 random();
	}
	fclose(maps);
	MUST(!rings);
}

struct test_case {
	const char *name;
	void (*run)(void);
};

#define CASE(function) { #function, function }

static inline int run_named_case(const struct test_case *cases, const char *name)
{
	for (; cases->name; cases++) {
		if (!strcmp(cases->name, name)) {
			cases->run();
			return 0;
		}
	}
	errx(2, "there is no case `%s`", name);
}

/* For a program whose arguments are a device and the name of a case. */
static inline int run_case(const struct test_case *cases, int argc, char **argv)
{
	if (argc != 3)
		errx(2, "name a device and a case");
	open_device(argv[1]);
	return run_named_case(cases, argv[2]);
}

#endif /* IBGW_VERBS_PAIR_H */
