// SPDX-License-Identifier: GPL-2.0-or-later
/* verbs-flush { serve | run } ADDRESS: prints how each FLUSH ends. It needs rdma-core 45 to run. */
#include <rdma/rdma_cma.h>

#include "verbs_pair.h"

#define PORT "7476"

/* Debian 12's headers lack these. The call is the member that follows wr_atomic_write. */
#define ACCESS_FLUSH_GLOBAL	(1 << 8)
#define QP_WITH_FLUSH		(1 << 11)
enum placement { GLOBAL = 1, PERSISTENT };
enum level { RANGE, WHOLE_REGION };
typedef void flush_call(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, size_t len,
			uint8_t placement, uint8_t level);

struct grant {
	uint64_t address;
	uint32_t rkey;
};

static struct rdma_cm_id *open_endpoint(const char *address, int flags)
{
	struct rdma_addrinfo *info, hints = { .ai_flags = flags, .ai_port_space = RDMA_PS_TCP };
	struct rdma_cm_id *id;

	MUST(rdma_getaddrinfo(address, PORT, &hints, &info) || rdma_create_ep(&id, info, NULL, NULL));
	return id;
}

static void make_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr_ex init = {
		.cap = { DEPTH, DEPTH, 1, 1 }, .qp_type = IBV_QPT_RC, .sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_SEND_OPS_FLAGS, .send_ops_flags = QP_WITH_FLUSH,
	};

	MUST(rdma_create_qp_ex(id, &init));
}

static void serve(const char *address)
{
	struct rdma_cm_id *id, *listener = open_endpoint(address, RAI_PASSIVE);
	struct grant grant = { (uintptr_t)source };
	struct ibv_mr *mr;

	MUST(rdma_listen(listener, 1));
	for (;;) {
		MUST(rdma_get_request(listener, &id));
		make_qp(id);
		mr = ibv_reg_mr(id->pd, source, REGION, IBV_ACCESS_LOCAL_WRITE | ACCESS_FLUSH_GLOBAL);
		MUST(!mr);
		grant.rkey = mr->rkey;
		MUST(rdma_accept(id, &(struct rdma_conn_param) { &grant, sizeof(grant), 1, 1 }));
	}
}

/* Each has a connection of its own, since a refusal ends it. */
static void flush(const char *address, uint64_t offset, size_t len, enum placement placement,
		  enum level level)
{
	struct rdma_cm_id *id = open_endpoint(address, 0);
	struct ibv_qp_ex *qp;
	struct grant grant;

	make_qp(id);
	MUST(rdma_connect(id, &(struct rdma_conn_param) { NULL, 0, 1, 1, .retry_count = 7 }));
	memcpy(&grant, id->event->param.conn.private_data, sizeof(grant));
	qp = ibv_qp_to_qp_ex(id->qp);
	ibv_wr_start(qp);
	((flush_call **)&qp->wr_atomic_write)[1](qp, grant.rkey, grant.address + offset, len,
						 placement, level);
	MUST(ibv_wr_complete(qp));
	puts(ibv_wc_status_str(await(id->send_cq)));
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "give `serve` or `run`, and an address");
	if (!strcmp(argv[1], "serve"))
		serve(argv[2]);
	flush(argv[2], 8, REGION - 8, GLOBAL, RANGE);
	flush(argv[2], 3UL * REGION, 12345678, GLOBAL, WHOLE_REGION);
	flush(argv[2], 8, REGION, GLOBAL, RANGE);
	flush(argv[2], 0, REGION, PERSISTENT, RANGE);
	return 0;
}
