// SPDX-License-Identifier: GPL-2.0-or-later
/* On-demand paging, on QPs that allow no RNR retry: verbs-paging DEVICE CASE */
#include <errno.h>
#include <pthread.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "verbs_pair.h"

/* Beyond what one fault brings in, and not aligned to any page. */
#define MESSAGE		((2 << 20) + 5000)
#define SKEW		1000
#define AREA		(8 << 20)

static uint8_t *map_at(void *address, size_t len, int protection)
{
	void *area = mmap(address, len, protection,
			  MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);

	MUST(area == MAP_FAILED);
	/* A huge page would bring in more than was touched. Not every kernel has them. */
	madvise(area, len, MADV_NOHUGEPAGE);
	return area;
}

static struct ibv_mr *make_region(void)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, map_at(NULL, AREA, PROT_READ | PROT_WRITE), AREA,
				       ALL_ACCESS | IBV_ACCESS_ON_DEMAND);

	MUST(!mr);
	return mr;
}

static uint8_t *at(const struct ibv_mr *mr, size_t offset)
{
	return (uint8_t *)mr->addr + offset;
}

static bool is_in_memory(const struct ibv_mr *mr, size_t offset)
{
	unsigned char state;

	MUST(mincore(at(mr, offset), 1, &state));
	return state & 1;
}

/* A send needs a receive, which is posted at the far region. */
static enum ibv_wc_status transfer(const struct pair *pair, enum ibv_wr_opcode opcode,
				   const struct ibv_mr *near, const struct ibv_mr *far, uint32_t len)
{
	struct ibv_sge sge = { (uintptr_t)at(near, SKEW), len, near->lkey };
	struct ibv_sge place = { (uintptr_t)at(far, SKEW), len, far->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge, .num_sge = 1, .opcode = opcode };
	struct ibv_recv_wr *refused, receive = { .sg_list = &place, .num_sge = 1 };
	enum ibv_wc_status status;

	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		wr.wr.atomic = (typeof(wr.wr.atomic)) { place.addr, 1, 0, far->rkey };
	else
		wr.wr.rdma = (typeof(wr.wr.rdma)) { place.addr, far->rkey };
	MUST(opcode == IBV_WR_SEND && ibv_post_recv(pair->qp[1], &receive, &refused));
	MUST(ibv_post_send(pair->qp[0], &wr, &bad));
	status = await(pair->cq[0]);
	return opcode == IBV_WR_SEND && !status ? await(pair->cq[1]) : status;
}

static void fill(const struct ibv_mr *mr, uint32_t seed)
{
	for (size_t i = SKEW; i < SKEW + MESSAGE; i += 509)
		*at(mr, i) = i / 509 + seed;
}

static void discard(const struct ibv_mr *mr)
{
	MUST(madvise(mr->addr, AREA, MADV_DONTNEED));
}

static void every_operation_finds_its_pages(void)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ
	};
	struct ibv_mr *near = make_region(), *far = make_region();
	struct pair pair = make_pair();

	EXPECT(!is_in_memory(near, 0));
	for (int i = 0; i < 3; i++) {
		fill(opcodes[i] == IBV_WR_RDMA_READ ? far : near, i);
		EXPECT(!transfer(&pair, opcodes[i], near, far, MESSAGE));
		EXPECT(*at(near, SKEW + 509) == 2 + i);
		EXPECT(!memcmp(near->addr, far->addr, SKEW + MESSAGE + SKEW));
		EXPECT(!is_in_memory(near, AREA - (1 << 20)) && !is_in_memory(far, AREA - (1 << 20)));
		discard(near);
		discard(far);
	}
	/* Its response misses a page each time, and yet it is carried out only once. */
	for (uint64_t count = 0; count < 3; count++) {
		EXPECT(!transfer(&pair, IBV_WR_ATOMIC_FETCH_AND_ADD, near, far, sizeof(count)));
		EXPECT(!memcmp(at(near, SKEW), &count, sizeof(count)));
		discard(near);
	}
}

static void one_packet_may_miss_many_pages(void)
{
	struct ibv_mr *far = make_region();
	struct ibv_sge places[SCATTER];
	struct ibv_recv_wr *refused, receive = { .sg_list = places, .num_sge = SCATTER };
	struct pair pair = make_pair();

	for (int i = 0; i < SCATTER; i++) {
		places[i] = (struct ibv_sge) { (uintptr_t)at(far, i * AREA / SCATTER), 1, far->lkey };
		source[i] = i + 1;
	}
	MUST(ibv_post_recv(pair.qp[1], &receive, &refused));
	MUST(post(&pair, (struct request) { IBV_WR_SEND, SCATTER }));
	EXPECT(!await(pair.cq[0]) && !await(pair.cq[1]));
	for (int i = 0; i < SCATTER; i++)
		EXPECT(*at(far, i * AREA / SCATTER) == i + 1);
}

static void write_byte(const struct pair *pair, const struct ibv_mr *far, uint8_t byte)
{
	source[SKEW] = byte;
	EXPECT(!transfer(pair, IBV_WR_RDMA_WRITE, source_mr, far, 1));
	EXPECT(*at(far, SKEW) == byte);
}

static void a_region_follows_the_mappings(void)
{
	struct ibv_mr *far = make_region();
	struct pair pair = make_pair();
	int written[2], status;
	uint8_t *moved;

	/* A read maps the page of zeros, which a write must not use. */
	EXPECT(!transfer(&pair, IBV_WR_RDMA_READ, source_mr, far, 1));
	EXPECT(!is_in_memory(far, 1 << 20));
	write_byte(&pair, far, 1);
	EXPECT(!map_at(NULL, AREA, PROT_READ)[SKEW]);

	moved = mremap(far->addr, AREA, AREA, MREMAP_MAYMOVE | MREMAP_FIXED,
		       map_at(NULL, AREA, PROT_NONE));
	MUST(moved == MAP_FAILED);
	map_at(far->addr, AREA, PROT_READ | PROT_WRITE);
	write_byte(&pair, far, 2);
	EXPECT(moved[SKEW] == 1);

	MUST(pipe(written));
	if (!fork())
		_exit(read(written[0], &status, 1) != 1 || *at(far, SKEW) != 2);
	write_byte(&pair, far, 3);
	MUST(write(written[1], "", 1) != 1 || wait(&status) < 0);
	EXPECT(!status);
}

static enum ibv_wc_status outcome(enum ibv_wr_opcode opcode, const struct ibv_mr *near,
				  const struct ibv_mr *far)
{
	struct pair pair = make_pair();
	enum ibv_wc_status status = transfer(&pair, opcode, near, far, sizeof(uint64_t));

	destroy_pair(&pair);
	return status;
}

static void missing_memory_is_an_error(void)
{
	struct ibv_mr *mr = make_region();

	EXPECT(outcome(IBV_WR_RDMA_WRITE, source_mr, mr) == IBV_WC_SUCCESS);
	MUST(mprotect(mr->addr, AREA, PROT_READ));
	EXPECT(outcome(IBV_WR_RDMA_READ, source_mr, mr) == IBV_WC_SUCCESS);
	EXPECT(outcome(IBV_WR_RDMA_WRITE, source_mr, mr) == IBV_WC_REM_ACCESS_ERR);
	EXPECT(outcome(IBV_WR_ATOMIC_FETCH_AND_ADD, source_mr, mr) == IBV_WC_REM_ACCESS_ERR);
	EXPECT(outcome(IBV_WR_SEND, source_mr, mr) == IBV_WC_REM_OP_ERR);
	EXPECT(outcome(IBV_WR_RDMA_READ, mr, target_mr) == IBV_WC_LOC_PROT_ERR);
	map_at(mr->addr, AREA, PROT_NONE);
	EXPECT(outcome(IBV_WR_RDMA_READ, source_mr, mr) == IBV_WC_REM_ACCESS_ERR);
	EXPECT(outcome(IBV_WR_RDMA_WRITE, mr, target_mr) == IBV_WC_LOC_PROT_ERR);
	EXPECT(!ibv_reg_mr(pd, NULL, SIZE_MAX, ALL_ACCESS | IBV_ACCESS_ON_DEMAND));
}

/* rdma-core's rxe provider does not pass ibv_advise_mr() on yet. Returns an error's number. */
static int advise(const struct ibv_mr *mr, enum ibv_advise_mr_advice advice, uint32_t len)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, len, mr->lkey };
	const struct ib_uverbs_attr attrs[] = {
		{ UVERBS_ATTR_ADVISE_MR_PD_HANDLE, .data = pd->handle },
		{ UVERBS_ATTR_ADVISE_MR_ADVICE, sizeof(uint64_t), .data = advice },
		{ UVERBS_ATTR_ADVISE_MR_FLAGS, sizeof(uint64_t), .data = IBV_ADVISE_MR_FLAG_FLUSH },
		{ UVERBS_ATTR_ADVISE_MR_SGE_LIST, sizeof(sge), .data = (uintptr_t)&sge },
	};
	struct ib_uverbs_ioctl_hdr *request = alloca(sizeof(*request) + sizeof(attrs));

	*request = (struct ib_uverbs_ioctl_hdr) {
		sizeof(*request) + sizeof(attrs), UVERBS_OBJECT_MR, UVERBS_METHOD_ADVISE_MR,
		sizeof(attrs) / sizeof(*attrs), .driver_id = RDMA_DRIVER_RXE
	};
	memcpy(request->attrs, attrs, sizeof(attrs));
	return ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, request) ? errno : 0;
}

static void advice_brings_pages_in(void)
{
	struct ibv_mr *mr = make_region();

	EXPECT(!advise(mr, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, AREA) && !is_in_memory(mr, 0));
	EXPECT(!advise(mr, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, 1 << 20));
	EXPECT(is_in_memory(mr, 1 << 19) && !is_in_memory(mr, 1 << 20));
	EXPECT(advise(mr, IBV_ADVISE_MR_ADVICE_PREFETCH, AREA + 1) == EINVAL);
	EXPECT(advise(target_mr, IBV_ADVISE_MR_ADVICE_PREFETCH, 1) == EINVAL);
	map_at(mr->addr, AREA, PROT_NONE);
	EXPECT(advise(mr, IBV_ADVISE_MR_ADVICE_PREFETCH, 1) == EFAULT);
}

static atomic_bool finished;

/* Write protection keeps the data, and takes the pages from the HCA. */
static void *protect_by_forking(void *unused)
{
	while (!finished) {
		if (!fork())
			_exit(0);
		wait(NULL);
		usleep(100000);
	}
	return NULL;
}

static void pages_may_go_at_any_moment(void)
{
	struct ibv_mr *near = make_region(), *far = make_region();
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS, .max_rd_atomic = 1, .timeout = 18,
				    .retry_cnt = 7, .rnr_retry = 7, .min_rnr_timer = 1 };
	struct pair pair = make_receiving_pair();
	pthread_t thread;

	for (int i = 0; i < 2; i++)
		MUST(ibv_modify_qp(pair.qp[i], &attr, IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_SQ_PSN |
				   IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MIN_RNR_TIMER |
				   IBV_QP_MAX_QP_RD_ATOMIC));
	MUST(pthread_create(&thread, NULL, protect_by_forking, NULL));
	for (int round = 0; round < 8; round++) {
		fill(round % 2 ? far : near, round);
		EXPECT(!transfer(&pair, round % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, near, far,
				 MESSAGE / 16));
		EXPECT(!memcmp(at(near, SKEW), at(far, SKEW), MESSAGE / 16));
	}
	finished = true;
	MUST(pthread_join(thread, NULL));

	/* And so may the region and the QP, with a fault under way. */
	discard(far);
	MUST(post(&pair, (struct request) { IBV_WR_RDMA_WRITE, REGION, .rkey = far->rkey,
					    .remote = far->addr }));
	MUST(ibv_dereg_mr(far));
	destroy_pair(&pair);
}

static const struct test_case cases[] = {
	CASE(every_operation_finds_its_pages),
	CASE(one_packet_may_miss_many_pages),
	CASE(a_region_follows_the_mappings),
	CASE(missing_memory_is_an_error),
	CASE(advice_brings_pages_in),
	CASE(pages_may_go_at_any_moment),
	{ NULL },
};

int main(int argc, char **argv)
{
	return run_case(cases, argc, argv);
}
