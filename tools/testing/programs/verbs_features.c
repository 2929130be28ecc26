// SPDX-License-Identifier: GPL-2.0-or-later
/* What rdma-core's own suite leaves out: verbs-features DEVICE CASE */
#include <endian.h>
#include <errno.h>
#include <sys/mman.h>

#include "verbs_pair.h"

#define SMALL_CQ	3
#define SHORT_TIMEOUT	12
#define QKEY		7

static void expect_event(enum ibv_event_type type, const void *object)
{
	struct ibv_async_event event;

	MUST(ibv_get_async_event(context, &event));
	if (event.event_type != type || event.element.qp != object)
		errx(1, "expected `%s`, not `%s`", ibv_event_type_str(type),
		     ibv_event_type_str(event.event_type));
	ibv_ack_async_event(&event);
}

static void a_refused_write_raises_an_event(void)
{
	struct pair pair = make_pair();

	MUST(post(&pair, (struct request) { IBV_WR_RDMA_WRITE, 8, .rkey = target_mr->rkey ^ 1 }));
	expect_event(IBV_EVENT_QP_ACCESS_ERR, pair.qp[1]);
	destroy_pair(&pair);
}

/* The data is taken when it is posted, from memory that needs no key, and waits for the queue. */
static void a_drained_queue_holds_inline_data_until_it_resumes(void)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };
	char text[] = "inline";
	struct ibv_sge sge = { (uintptr_t)text, sizeof(text) };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_INLINE
	};
	struct pair pair = make_pair(), other = make_pair();

	MUST(ibv_modify_qp(pair.qp[0], &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
	expect_event(IBV_EVENT_SQ_DRAINED, pair.qp[0]);
	post_receive(&pair, REGION);
	MUST(ibv_post_send(pair.qp[0], &wr, &bad));
	memset(text, 0, sizeof(text));

	/* QPs take turns, so a later request that completes shows that this one is waiting. */
	MUST(post(&other, (struct request) { IBV_WR_RDMA_READ, 8 }) || await(other.cq[0]));
	MUST(memory[REGION]);
	attr.qp_state = IBV_QPS_RTS;
	MUST(ibv_modify_qp(pair.qp[0], &attr, IBV_QP_STATE));
	MUST(await(pair.cq[1]) || strcmp((char *)memory + REGION, "inline") != 0);
}

static enum ibv_qp_state state_of(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	MUST(ibv_query_qp(qp, &attr, IBV_QP_STATE, &init));
	return attr.qp_state;
}

static void expect_overrun(const struct pair *pair, int end)
{
	expect_event(IBV_EVENT_CQ_ERR, pair->cq[end]);
	EXPECT(state_of(pair->qp[end]) == IBV_QPS_ERR);
	expect_event(IBV_EVENT_QP_FATAL, pair->qp[end]);
	for (int i = 0; i < SMALL_CQ; i++)
		EXPECT(await(pair->cq[end]) == IBV_WC_SUCCESS);
}

static void a_message_that_overruns_its_cq_is_not_acknowledged(void)
{
	struct ibv_qp_attr reset = { .qp_state = IBV_QPS_RESET };
	struct pair pair = make_receiving_pair();

	start_sending(pair.qp[0], SHORT_TIMEOUT);
	start_sending(pair.qp[1], ACK_TIMEOUT);
	MUST(ibv_resize_cq(pair.cq[1], SMALL_CQ) || pair.cq[1]->cqe != SMALL_CQ);
	for (int i = 0; i <= SMALL_CQ; i++) {
		post_receive(&pair, REGION);
		MUST(post(&pair, (struct request) { IBV_WR_SEND, 8 }));
	}
	expect_overrun(&pair, 1);
	/* A QP that closes sends any acknowledgment that it still owes. */
	MUST(ibv_modify_qp(pair.qp[1], &reset, IBV_QP_STATE));
	for (int i = 0; i < SMALL_CQ; i++)
		EXPECT(await(pair.cq[0]) == IBV_WC_SUCCESS);
	EXPECT(await(pair.cq[0]) == IBV_WC_RETRY_EXC_ERR);
}

static void a_sender_that_overruns_its_cq_fails(void)
{
	struct pair pair = make_pair();

	MUST(ibv_resize_cq(pair.cq[0], SMALL_CQ) || pair.cq[0]->cqe != SMALL_CQ);
	for (int i = 0; i <= SMALL_CQ; i++)
		MUST(post(&pair, (struct request) { IBV_WR_RDMA_WRITE, 8 }));
	expect_overrun(&pair, 0);
}

/* More are refused than the queue holds, and more are then sent, so the ring wraps both times. */
static void a_refused_request_is_never_sent(void)
{
	struct pair pair = make_receiving_pair();

	memset(memory, FILLER, sizeof(memory));
	for (int i = 0; i < 3 * DEPTH; i++)
		EXPECT(post(&pair, (struct request) { IBV_WR_RDMA_WRITE, 8, 8 }) == EINVAL);
	start_sending(pair.qp[0], ACK_TIMEOUT);
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < DEPTH; i++)
			MUST(post(&pair, (struct request) { IBV_WR_RDMA_WRITE, 8 }));
		for (int i = 0; i < DEPTH; i++)
			EXPECT(await(pair.cq[0]) == IBV_WC_SUCCESS);
	}
	EXPECT(!memory[REGION]);
	expect_untouched("a refused request", REGION + 8, sizeof(memory));
}

static enum ibv_wc_status outcome(const struct pair *pair, enum ibv_wr_opcode opcode, uint32_t rkey)
{
	post_receive(pair, REGION);
	MUST(post(pair, (struct request) { opcode, 8, .rkey = rkey }));
	return await(pair->cq[0]);
}

static void only_its_own_connection_invalidates_a_window(void)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, memory + REGION, REGION, ALL_ACCESS | IBV_ACCESS_MW_BIND);
	struct ibv_mw *window = ibv_alloc_mw(pd, IBV_MW_TYPE_2);
	struct ibv_send_wr *bad, bind = { .opcode = IBV_WR_BIND_MW };
	struct pair own = make_pair(), other = make_pair();
	uint32_t rkey;

	MUST(!mr || !window);
	rkey = ibv_inc_rkey(window->rkey);
	bind.bind_mw.mw = window;
	bind.bind_mw.rkey = rkey;
	bind.bind_mw.bind_info = (struct ibv_mw_bind_info) { mr, (uintptr_t)mr->addr, REGION,
							     IBV_ACCESS_REMOTE_WRITE };
	MUST(ibv_post_send(own.qp[1], &bind, &bad) || await(own.cq[1]));

	EXPECT(outcome(&other, IBV_WR_SEND_WITH_INV, rkey) == IBV_WC_REM_ACCESS_ERR);
	EXPECT(outcome(&own, IBV_WR_RDMA_WRITE, rkey) == IBV_WC_SUCCESS);
	EXPECT(outcome(&own, IBV_WR_SEND_WITH_INV, rkey) == IBV_WC_SUCCESS);
	EXPECT(outcome(&own, IBV_WR_RDMA_WRITE, rkey) == IBV_WC_REM_ACCESS_ERR);
}

static struct ibv_qp *make_sharing_qp(uint16_t pkey, struct ibv_srq *srq)
{
	struct ibv_cq *cq = ibv_create_cq(context, DEPTH, NULL, NULL, 0);
	struct ibv_qp_init_attr init = { .send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 2, 2 },
					 .srq = srq, .qp_type = IBV_QPT_UD };
	struct ibv_qp *qp = ibv_create_qp(pd, &init);

	MUST(!qp);
	start_datagrams(qp, ibv_get_pkey_index(context, 1, htobe16(pkey)), QKEY);
	return qp;
}

static struct ibv_qp *make_datagram_qp(uint16_t pkey)
{
	return make_sharing_qp(pkey, NULL);
}

static void send_datagram(struct ibv_qp *from, const struct ibv_qp *to, uint32_t qkey, bool global)
{
	struct ibv_ah_attr address = { .dlid = own_lid(), .is_global = global, .port_num = 1 };
	struct ibv_send_wr *bad, wr = { .opcode = IBV_WR_SEND };

	MUST(ibv_query_gid(context, 1, 0, &address.grh.dgid));
	wr.wr.ud = (typeof(wr.wr.ud)) { ibv_create_ah(pd, &address), to->qp_num, qkey };
	MUST(!wr.wr.ud.ah || ibv_post_send(from, &wr, &bad));
}

static void a_receive_with_no_place_for_the_grh_fails_its_qp(void)
{
	struct ibv_sge sge = { (uintptr_t)target_mr->addr, REGION, target_mr->lkey ^ 1 };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };
	struct ibv_qp *qp = make_datagram_qp(0xffff);

	MUST(ibv_post_recv(qp, &wr, &bad));
	send_datagram(qp, qp, QKEY, true);
	EXPECT(await(qp->recv_cq) == IBV_WC_LOC_PROT_ERR);
	EXPECT(state_of(qp) == IBV_QPS_ERR);
}

/* The first datagram only starts the fault. */
static void a_datagram_for_unmapped_memory_fails_its_qp(void)
{
	void *area = mmap(NULL, REGION, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr = ibv_reg_mr(pd, area, REGION, ALL_ACCESS | IBV_ACCESS_ON_DEMAND);
	struct ibv_sge sge = { (uintptr_t)area, REGION, mr ? mr->lkey : 0 };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };
	struct ibv_qp *qp = make_datagram_qp(0xffff), *sender = make_datagram_qp(0xffff);

	MUST(!mr || ibv_post_recv(qp, &wr, &bad));
	while (state_of(qp) != IBV_QPS_ERR) {
		send_datagram(sender, qp, QKEY, true);
		usleep(100000);
	}
	EXPECT(await(qp->recv_cq) == IBV_WC_LOC_PROT_ERR);
}

static void a_qp_leaves_a_group_as_often_as_it_joined(void)
{
	const union ibv_gid group = { { 0xff, 0x12, [15] = 1 } };
	struct ibv_qp *qp = make_datagram_qp(0xffff);

	MUST(ibv_attach_mcast(qp, &group, 0xc100) || ibv_attach_mcast(qp, &group, 0xc101));
	MUST(ibv_detach_mcast(qp, &group, 0xc100) || ibv_detach_mcast(qp, &group, 0xc101));
	MUST(ibv_destroy_qp(qp));
}

static void post_shared(struct ibv_srq *srq, uint64_t id)
{
	struct ibv_sge sge = { (uintptr_t)target_mr->addr, REGION, target_mr->lkey };
	struct ibv_recv_wr *bad, wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1 };

	MUST(ibv_post_srq_recv(srq, &wr, &bad));
}

static void expect_datagram_in(struct ibv_qp *qp, uint64_t id)
{
	struct ibv_wc wc;

	send_datagram(qp, qp, QKEY, false);
	while (!ibv_poll_cq(qp->recv_cq, 1, &wc))
		usleep(1000);
	EXPECT(!wc.status && wc.wr_id == id);
}

/* Its requests have wrapped around the end of the ring by then. */
static void a_resized_srq_keeps_its_requests(void)
{
	struct ibv_srq_init_attr init = { .attr = { 3, 1 } };
	struct ibv_srq *srq = ibv_create_srq(pd, &init);
	struct ibv_qp *qp = make_sharing_qp(0xffff, srq);
	uint64_t posted = 0, taken = 0;

	while (posted < 5) {
		post_shared(srq, posted++);
		if (taken < 2)
			expect_datagram_in(qp, taken++);
	}
	EXPECT(ibv_modify_srq(srq, &(struct ibv_srq_attr) { 2 }, IBV_SRQ_MAX_WR) == EINVAL);
	MUST(ibv_modify_srq(srq, &(struct ibv_srq_attr) { DEPTH }, IBV_SRQ_MAX_WR));
	while (posted < taken + DEPTH)
		post_shared(srq, posted++);
	while (taken < posted)
		expect_datagram_in(qp, taken++);
}

static uint32_t violations(void)
{
	struct ibv_port_attr port;

	MUST(ibv_query_port(context, 1, &port));
	return port.bad_pkey_cntr + port.qkey_viol_cntr;
}

/* Prints the LID, and the sender's and the receiver's QPN. */
static void send_with_keys(uint16_t pkey, uint32_t qkey)
{
	struct ibv_qp *from = make_datagram_qp(pkey), *to = make_datagram_qp(0xffff);
	uint32_t before = violations();

	send_datagram(from, to, qkey, false);
	while (violations() == before)
		usleep(1000);
	printf("%u %u %u\n", own_lid(), from->qp_num, to->qp_num);
}

static void send_in_partition_five(void)
{
	send_with_keys(0x8005, QKEY);
}

static void send_with_qkey_nine(void)
{
	send_with_keys(0xffff, 9);
}

static const struct test_case cases[] = {
	CASE(a_refused_write_raises_an_event),
	CASE(a_drained_queue_holds_inline_data_until_it_resumes),
	CASE(a_message_that_overruns_its_cq_is_not_acknowledged),
	CASE(a_sender_that_overruns_its_cq_fails),
	CASE(a_refused_request_is_never_sent),
	CASE(only_its_own_connection_invalidates_a_window),
	CASE(a_receive_with_no_place_for_the_grh_fails_its_qp),
	CASE(a_datagram_for_unmapped_memory_fails_its_qp),
	CASE(a_qp_leaves_a_group_as_often_as_it_joined),
	CASE(a_resized_srq_keeps_its_requests),
	CASE(send_in_partition_five),
	CASE(send_with_qkey_nine),
	{ NULL },
};

int main(int argc, char **argv)
{
	return run_case(cases, argc, argv);
}
