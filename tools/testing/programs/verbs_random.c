// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Random verbs on random objects, with the rings scribbled on: verbs-random DEVICE SEED COUNT
 * Most arguments make sense, so that the rest meet QPs that are at work. A child makes each round
 * of calls and dies with its objects. It may crash, since rdma-core trusts the rings.
 * It prints how many calls were made, how many succeeded, and how many completions were good.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "verbs_pair.h"

#define SLOTS		4
#define ROUND		400
#define ROUND_SECONDS	60
#define QKEY		7
#define ANY(array)	((array)[random() % (sizeof(array) / sizeof(typeof(*(array))))])

static struct tally {
	unsigned long calls, successes, completions;
} *tally;

static struct ibv_cq *cqs[SLOTS];
static struct ibv_qp *qps[SLOTS];
static struct ibv_srq *srqs[SLOTS];
static struct ibv_mr *mrs[SLOTS];
static struct ibv_mw *mws[SLOTS];
static struct ibv_ah *ahs[SLOTS];
static uint16_t lid;

static uint32_t mostly(uint32_t sensible)
{
	if (random() % 24)
		return sensible;
	return (uint32_t)(1ULL << random() % 33) - random() % 2;
}

/* The same, but what is accepted takes little memory. */
static uint32_t size(uint32_t sensible)
{
	uint32_t wanted = mostly(sensible);

	return wanted > 256 && wanted < 1 << 21 ? wanted % 256 : wanted;
}

static uint64_t place(void)
{
	return (uintptr_t)memory + REGION + mostly(random() % (REGION / 16) * 8);
}

static uint32_t key(void)
{
	struct ibv_mr *mr = ANY(mrs);
	struct ibv_mw *mw = ANY(mws);

	if (random() % 8)
		return mostly(target_mr->rkey);
	return mw && random() % 2 ? mw->rkey : mr ? mr->rkey : 0;
}

static int scatter(struct ibv_sge *sges)
{
	int count = (int)(random() % 3);

	for (int i = 0; i < count; i++)
		sges[i] = (struct ibv_sge) { place(), mostly(8 << random() % 10), key() };
	return count;
}

/* Only this device and nobody: other hosts' QPs are not this program's to disturb. */
static struct ibv_ah_attr address(void)
{
	return (struct ibv_ah_attr) { .dlid = random() % 16 ? lid : 0xbfff, .sl = mostly(0),
				      .is_global = random() % 8 == 0, .port_num = mostly(1),
				      .grh = { .sgid_index = mostly(0), .hop_limit = 1 } };
}

static int churn_cq(void)
{
	struct ibv_cq **cq = &ANY(cqs);

	if (!*cq)
		return !(*cq = ibv_create_cq(context, (int)size(32), NULL, NULL, (int)mostly(0)));
	if (random() % 2)
		return random() % 2 ? ibv_resize_cq(*cq, (int)size(1 + random() % 64)) :
				      ibv_req_notify_cq(*cq, (int)(random() % 2));
	return ibv_destroy_cq(*cq) || (*cq = NULL);
}

static int churn_srq(void)
{
	struct ibv_srq_init_attr init = { .attr = { size(DEPTH), size(2), mostly(2) } };
	struct ibv_srq **srq = &ANY(srqs);

	if (!*srq)
		return !(*srq = ibv_create_srq(pd, &init));
	if (random() % 4)
		return ibv_modify_srq(*srq, &init.attr, (int)(random() % 4)) ||
		       ibv_query_srq(*srq, &init.attr);
	return ibv_destroy_srq(*srq) || (*srq = NULL);
}

static int churn_mr(void)
{
	struct ibv_mr **mr = &ANY(mrs);

	if (*mr)
		return ibv_dereg_mr(*mr) || (*mr = NULL);
	*mr = ibv_reg_mr(pd, memory + REGION, 1 + random() % REGION,
			 mostly(ALL_ACCESS | IBV_ACCESS_MW_BIND));
	return !*mr;
}

static int churn_mw(void)
{
	struct ibv_mw **mw = &ANY(mws);

	if (*mw)
		return ibv_dealloc_mw(*mw) || (*mw = NULL);
	return !(*mw = ibv_alloc_mw(pd, mostly(1 + random() % 2)));
}

static int churn_ah(void)
{
	struct ibv_ah_attr attr = address();
	struct ibv_ah **ah = &ANY(ahs);

	if (*ah)
		return ibv_destroy_ah(*ah) || (*ah = NULL);
	return !(*ah = ibv_create_ah(pd, &attr));
}

static int churn_qp(void)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
	struct ibv_qp_init_attr init = {
		.send_cq = ANY(cqs), .recv_cq = ANY(cqs), .srq = random() % 4 ? NULL : ANY(srqs),
		.cap = { size(DEPTH), size(DEPTH), size(2), size(2), size(64) },
		.qp_type = mostly(ANY(types)), .sq_sig_all = (int)(random() % 2),
	};
	struct ibv_qp **qp = &ANY(qps);

	if (*qp)
		return random() % 2 || ibv_destroy_qp(*qp) || (*qp = NULL);
	return !init.send_cq || !init.recv_cq || !(*qp = ibv_create_qp(pd, &init));
}

static int needed_for(const struct ibv_qp *qp, enum ibv_qp_state state)
{
	bool datagram = qp->qp_type == IBV_QPT_UD, reliable = qp->qp_type == IBV_QPT_RC;

	if (state == IBV_QPS_INIT)
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	if (state == IBV_QPS_RTR && !datagram)
		return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		       (reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
	if (state == IBV_QPS_RTS && qp->state == IBV_QPS_RTR)
		return IBV_QP_SQ_PSN | (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
						   IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0);
	return 0;
}

static uint32_t partner(const struct ibv_qp *qp)
{
	const struct ibv_qp *other = ANY(qps);

	return (other && random() % 4 == 0 ? other : qp)->qp_num;
}

static int modify(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = {
		.qp_state = state, .path_mtu = mostly(IBV_MTU_1024), .qkey = mostly(QKEY),
		/* The kernel cuts a wider PSN to this itself, and logs each. */
		.rq_psn = mostly(0) & 0xffffff, .sq_psn = mostly(0) & 0xffffff,
		.dest_qp_num = partner(qp),
		.qp_access_flags = mostly(ALL_ACCESS), .ah_attr = address(), .port_num = mostly(1),
		.pkey_index = mostly(0), .max_rd_atomic = mostly(2),
		.max_dest_rd_atomic = mostly(2),
		.min_rnr_timer = mostly(1), .timeout = mostly(8), .retry_cnt = mostly(1),
		.rnr_retry = mostly(1), .en_sqd_async_notify = random() % 2,
	};

	return ibv_modify_qp(qp, &attr, IBV_QP_STATE | needed_for(qp, state) | (int)mostly(0));
}

static int move_qp(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;
	int failed = ibv_query_qp(qp, &attr, IBV_QP_STATE, &init);

	if (random() % 8 == 0)
		return modify(qp, random() % (IBV_QPS_ERR + 1));
	if (qp->state == IBV_QPS_ERR)
		failed |= modify(qp, IBV_QPS_RESET);
	while (!failed && qp->state != IBV_QPS_RTS)
		failed = modify(qp, qp->state < IBV_QPS_RTS ? qp->state + 1 : IBV_QPS_RTS);
	return failed;
}

static int post_send(struct ibv_qp *qp)
{
	struct ibv_sge sges[2];
	struct ibv_send_wr *bad, wr = {
		.sg_list = sges, .num_sge = scatter(sges), .opcode = random() % 16,
		.send_flags = random() % 16, .invalidate_rkey = key(),
	};
	struct ibv_mw *mw = ANY(mws);
	struct ibv_mr *mr = ANY(mrs);

	if (random() % 2)
		wr.opcode %= IBV_WR_ATOMIC_CMP_AND_SWP;
	if (qp->qp_type == IBV_QPT_UD) {
		wr.wr.ud = (typeof(wr.wr.ud)) { ANY(ahs), partner(qp), mostly(QKEY) };
		if (!wr.wr.ud.ah)
			return 1;
	} else if (wr.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
		   wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic = (typeof(wr.wr.atomic)) { place(), 1, 2, key() };
	} else {
		wr.wr.rdma = (typeof(wr.wr.rdma)) { place(), key() };
	}
	if (wr.opcode == IBV_WR_BIND_MW) {
		struct ibv_mw_bind bind = { .bind_info = { mr, place(), mostly(64),
							   mostly(IBV_ACCESS_REMOTE_READ) } };

		if (!mw || !mr)
			return 1;
		if (mw->type == IBV_MW_TYPE_1)
			return ibv_bind_mw(qp, mw, &bind);
		wr.bind_mw = (typeof(wr.bind_mw)) { mw, ibv_inc_rkey(mw->rkey), bind.bind_info };
	}
	/* rdma-core itself would read inline data from a wild address. */
	for (int i = 0; i < wr.num_sge; i++)
		if (sges[i].addr - (uintptr_t)memory > 2UL * REGION || sges[i].length > REGION)
			wr.send_flags &= ~IBV_SEND_INLINE;
	return ibv_post_send(qp, &wr, &bad);
}

static int post_any_receive(struct ibv_qp *qp)
{
	struct ibv_sge sges[2];
	struct ibv_recv_wr wr = { .sg_list = sges, .num_sge = scatter(sges) }, *bad;

	return qp->srq ? ibv_post_srq_recv(qp->srq, &wr, &bad) : ibv_post_recv(qp, &wr, &bad);
}

static int poll_some(struct ibv_qp *qp)
{
	struct ibv_wc wcs[DEPTH];
	int count = ibv_poll_cq(random() % 2 ? qp->send_cq : qp->recv_cq, DEPTH, wcs);

	for (int i = 0; i < count; i++)
		tally->completions += !wcs[i].status;
	return count < 0;
}

static int join_or_leave(struct ibv_qp *qp)
{
	const union ibv_gid group = { { mostly(0xff), 0x12, [15] = random() % 2 } };

	return (random() % 2 ? ibv_attach_mcast : ibv_detach_mcast)(qp, &group, mostly(0xfffe));
}

static void make_call(bool may_scribble)
{
	static int (*const churns[])(void) = { churn_cq, churn_cq, churn_srq, churn_mr, churn_mw,
					       churn_ah, churn_qp, churn_qp };
	static int (*const uses[])(struct ibv_qp *) = { move_qp, move_qp, post_send, post_send,
							post_send, post_any_receive,
							post_any_receive, poll_some,
							join_or_leave };
	struct ibv_qp *qp = ANY(qps);

	tally->calls++;
	if (may_scribble && qp && random() % 32 == 0)
		scribble_on_rings();
	tally->successes += !(qp && random() % 6 ? ANY(uses)(qp) : ANY(churns)());
}

static void play_round(const char *device, unsigned long seed)
{
	srandom(seed);
	alarm(ROUND_SECONDS);
	memset(memory, FILLER, sizeof(memory));
	open_device(device);
	lid = own_lid();
	for (int i = 0; i < ROUND; i++)
		make_call(i > ROUND / 2);
	expect_untouched("a round", 0, REGION);
	expect_untouched("a round", 2UL * REGION, sizeof(memory));
	_exit(0);
}

int main(int argc, char **argv)
{
	int status;

	if (argc != 4)
		errx(2, "the source has the usage");
	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		     -1, 0);
	MUST(tally == MAP_FAILED);
	for (unsigned long seed = strtoul(argv[2], NULL, 10) << 16;
	     tally->calls < strtoul(argv[3], NULL, 10); seed++) {
		if (!fork())
			play_round(argv[1], seed);
		MUST(wait(&status) < 0);
		if (WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status) == SIGALRM)
			errx(1, "the round with seed %lu failed or hung", seed);
	}
	printf("%lu %lu %lu\n", tally->calls, tally->successes, tally->completions);
	return 0;
}
