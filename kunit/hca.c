// SPDX-License-Identifier: GPL-2.0-or-later
/* What the kernel's own users expect of verbs, on an HCA whose one QP is connected to itself. */
#include "hca/objects.h"
#include "support.h"

#define LID		1
#define DEPTH		8
#define MEMORY		SZ_64K
#define ACCESS		(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC)

struct bench {
	struct ibgw_hca *hca;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_mr *mr;
	struct ib_qp *qp;
	unsigned int notifications;
	u8 *memory;
	u8 *inbox;
};

static void notified(struct ib_cq *cq, void *context)
{
	((struct bench *)context)->notifications++;
}

static struct ib_qp *make_qp(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct ib_qp_init_attr init = {
		.send_cq = bench->cq, .recv_cq = bench->cq, .cap = { DEPTH, DEPTH, 1, 1 },
		.sq_sig_type = IB_SIGNAL_ALL_WR, .qp_type = IB_QPT_RC,
	};
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT, .port_num = 1, .qp_access_flags = ACCESS,
		.path_mtu = IB_MTU_4096, .max_dest_rd_atomic = 1, .max_rd_atomic = 1,
		.ah_attr = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = 1, .ib.dlid = LID },
	};
	struct ib_qp *qp = ib_create_qp(bench->pd, &init);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, qp);
	attr.dest_qp_num = qp->qp_num;
	KUNIT_EXPECT_EQ(test, 0, ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX |
					      IB_QP_PORT | IB_QP_ACCESS_FLAGS));
	attr.qp_state = IB_QPS_RTR;
	KUNIT_EXPECT_EQ(test, 0, ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU |
					      IB_QP_DEST_QPN | IB_QP_RQ_PSN | IB_QP_MIN_RNR_TIMER |
					      IB_QP_MAX_DEST_RD_ATOMIC));
	attr.qp_state = IB_QPS_RTS;
	KUNIT_EXPECT_EQ(test, 0, ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_TIMEOUT |
					      IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_SQ_PSN |
					      IB_QP_MAX_QP_RD_ATOMIC));
	return qp;
}

static int make_bench(struct kunit *test)
{
	struct bench *bench = kunit_kzalloc(test, sizeof(*bench), GFP_KERNEL);
	const struct ib_cq_init_attr cq_attr = { .cqe = 4 * DEPTH };
	struct rnd_state dice;

	KUNIT_ASSERT_NOT_NULL(test, bench);
	/* kmalloc() aligns a power of two to its size. */
	bench->memory = kunit_kmalloc(test, MEMORY, GFP_KERNEL);
	bench->inbox = kunit_kzalloc(test, MEMORY, GFP_KERNEL);
	KUNIT_ASSERT_TRUE(test, bench->memory && bench->inbox);
	prandom_seed_state(&dice, 1);
	prandom_bytes_state(&dice, bench->memory, MEMORY);

	bench->hca = ibgw_hca_create("ibgw_kunit", 1, NULL);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, bench->hca);
	test->priv = bench;
	WRITE_ONCE(bench->hca->node.lid, LID);
	bench->pd = ib_alloc_pd(&bench->hca->ibdev, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, bench->pd);
	bench->cq = ib_create_cq(&bench->hca->ibdev, notified, NULL, bench, &cq_attr);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, bench->cq);
	bench->mr = ib_alloc_mr(bench->pd, IB_MR_TYPE_MEM_REG, 2);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, bench->mr);
	bench->qp = make_qp(test);
	return 0;
}

static void destroy_bench(struct kunit *test)
{
	struct bench *bench = test->priv;

	if (!bench)
		return;
	if (bench->qp)
		ib_destroy_qp(bench->qp);
	if (!IS_ERR_OR_NULL(bench->mr))
		ib_dereg_mr(bench->mr);
	if (!IS_ERR_OR_NULL(bench->cq))
		ib_destroy_cq(bench->cq);
	if (!IS_ERR(bench->pd))
		ib_dealloc_pd(bench->pd);
	ibgw_hca_wait_removed(bench->hca);
	ibgw_hca_put(bench->hca);
}

/* Returns the opcode of its completion. */
static enum ib_wc_opcode perform(struct kunit *test, const struct ib_send_wr *wr)
{
	struct bench *bench = test->priv;
	struct ib_wc wc;

	KUNIT_ASSERT_EQ(test, ib_post_send(bench->qp, wr, NULL), 0);
	WAIT_UNTIL(test, ib_poll_cq(bench->cq, 1, &wc) == 1);
	KUNIT_ASSERT_EQ(test, wc.status, IB_WC_SUCCESS);
	return wc.opcode;
}

/* Page @first without its first word, and then page @second without its last. */
static void map(struct kunit *test, u32 page_size, u32 first, u32 second)
{
	struct bench *bench = test->priv;
	u32 len = page_size - sizeof(u64);
	struct scatterlist sg[2];

	sg_init_table(sg, ARRAY_SIZE(sg));
	sg_set_buf(&sg[0], bench->memory + first * page_size + sizeof(u64), len);
	sg_set_buf(&sg[1], bench->memory + second * page_size, len);
	KUNIT_ASSERT_EQ(test, ib_dma_map_sg(bench->pd->device, sg, 2, DMA_BIDIRECTIONAL), 2);
	KUNIT_ASSERT_EQ(test, ib_map_mr_sg(bench->mr, sg, 2, NULL, page_size), 2);
}

/* Returns the region's address. */
static u64 register_region(struct kunit *test)
{
	struct ib_mr *mr = ((struct bench *)test->priv)->mr;
	const struct ib_send_wr invalidate = { .opcode = IB_WR_LOCAL_INV,
					       .ex.invalidate_rkey = mr->rkey };
	struct ib_reg_wr wr = { .wr.opcode = IB_WR_REG_MR, .mr = mr, .access = ACCESS };

	KUNIT_EXPECT_EQ(test, perform(test, &invalidate), IB_WC_LOCAL_INV);
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	wr.key = mr->rkey;
	KUNIT_EXPECT_EQ(test, perform(test, &wr.wr), IB_WC_REG_MR);
	return mr->iova;
}

static void expect_pages(struct kunit *test, u64 address, u32 page_size, u32 first, u32 second)
{
	struct bench *bench = test->priv;
	u32 len = page_size - sizeof(u64);
	struct ib_sge sge = { (uintptr_t)bench->inbox, 2 * len, bench->pd->local_dma_lkey };
	const struct ib_rdma_wr wr = {
		.wr = { .opcode = IB_WR_RDMA_READ, .sg_list = &sge, .num_sge = 1 },
		.remote_addr = address, .rkey = bench->mr->rkey,
	};

	perform(test, &wr.wr);
	KUNIT_EXPECT_EQ(test, 0, memcmp(bench->inbox,
					bench->memory + first * page_size + sizeof(u64), len));
	KUNIT_EXPECT_EQ(test, 0, memcmp(bench->inbox + len, bench->memory + second * page_size,
					len));
}

/* NVMe and iSER map with 4 KiB whatever PAGE_SIZE is, and RTRS with 128 KiB. */
static void a_region_has_pages_of_any_size(struct kunit *test)
{
	u32 page_size;

	for (page_size = SZ_1K; page_size <= MEMORY / 4; page_size *= 4) {
		map(test, page_size, 3, 1);
		expect_pages(test, register_region(test), page_size, 3, 1);
	}
}

/* iSER maps the next command's pages before it invalidates the last one's key. */
static void a_mapping_waits_for_its_registration(struct kunit *test)
{
	u64 address;

	map(test, SZ_4K, 3, 1);
	address = register_region(test);
	map(test, SZ_4K, 2, 0);
	expect_pages(test, address, SZ_4K, 3, 1);
	expect_pages(test, register_region(test), SZ_4K, 2, 0);
}

static void only_a_failed_post_names_a_request(struct kunit *test)
{
	struct ib_qp *qp = ((struct bench *)test->priv)->qp;
	struct ib_rdma_wr second = { .wr.opcode = IB_WR_RDMA_WRITE };
	const struct ib_rdma_wr first = { .wr.opcode = IB_WR_RDMA_WRITE, .wr.next = &second.wr };
	const struct ib_send_wr *bad = NULL;

	KUNIT_EXPECT_EQ(test, ib_post_send(qp, &first.wr, &bad), 0);
	KUNIT_EXPECT_NULL(test, bad);
	second.wr.opcode = IB_WR_RDMA_READ_WITH_INV;
	KUNIT_EXPECT_EQ(test, ib_post_send(qp, &first.wr, &bad), -EINVAL);
	KUNIT_EXPECT_PTR_EQ(test, bad, (const struct ib_send_wr *)&second.wr);
}

/* RDS posts its plain atomics in this form. */
static void an_atomic_may_have_masks_that_change_nothing(struct kunit *test)
{
	struct bench *bench = test->priv;
	struct ib_sge sge = { (uintptr_t)bench->inbox, sizeof(u64), bench->pd->local_dma_lkey };
	struct ib_atomic_wr wr = {
		.wr.opcode = IB_WR_MASKED_ATOMIC_FETCH_AND_ADD, .wr.sg_list = &sge, .wr.num_sge = 1,
		.compare_add = 2,
	};
	u64 *word = (u64 *)bench->memory + 1;

	*word = 5;
	map(test, SZ_4K, 0, 2);
	wr.remote_addr = register_region(test);
	wr.rkey = bench->mr->rkey;
	KUNIT_EXPECT_EQ(test, perform(test, &wr.wr), IB_WC_MASKED_FETCH_ADD);
	KUNIT_EXPECT_EQ(test, *word, 7);
	wr.compare_add_mask = U64_MAX;
	KUNIT_EXPECT_EQ(test, ib_post_send(bench->qp, &wr.wr, NULL), -EINVAL);

	wr.wr.opcode = IB_WR_MASKED_ATOMIC_CMP_AND_SWP;
	wr.compare_add = 7;
	wr.swap = 9;
	KUNIT_EXPECT_EQ(test, ib_post_send(bench->qp, &wr.wr, NULL), -EINVAL);
	wr.swap_mask = U64_MAX;
	KUNIT_EXPECT_EQ(test, perform(test, &wr.wr), IB_WC_MASKED_COMP_SWAP);
	KUNIT_EXPECT_EQ(test, *word, 9);
	KUNIT_EXPECT_EQ(test, *(u64 *)bench->inbox, 7);
}

/* As a packet does that has arrived in a poll which is not yet over. */
static void complete_on(struct bench *bench, struct ib_qp *qp, u64 id)
{
	const struct ib_wc wc = { .wr_id = id, .qp = qp };

	spin_lock_bh(&bench->hca->lock);
	ibgw_cq_push(bench->cq, &wc, false);
	spin_unlock_bh(&bench->hca->lock);
}

/* A completion points to its QP, and IPoIB follows that pointer. */
static void a_qp_takes_its_completions_with_it(struct kunit *test)
{
	struct ib_qp *destroyed = make_qp(test), *reset = make_qp(test);
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RESET };
	struct bench *bench = test->priv;
	struct ib_wc wcs[3];
	int id;

	for (id = 0; id < 2; id++) {
		complete_on(bench, destroyed, U64_MAX);
		complete_on(bench, bench->qp, id);
		complete_on(bench, reset, U64_MAX);
	}
	ib_destroy_qp(destroyed);
	KUNIT_EXPECT_EQ(test, ib_modify_qp(reset, &attr, IB_QP_STATE), 0);
	KUNIT_EXPECT_EQ(test, ib_poll_cq(bench->cq, ARRAY_SIZE(wcs), wcs), 2);
	for (id = 0; id < 2; id++)
		KUNIT_EXPECT_EQ(test, wcs[id].wr_id, id);
	ib_destroy_qp(reset);
}

/* ib_free_cq() cancels the handler's work before it tells the driver. */
static void no_notification_outlasts_a_cqs_last_qp(struct kunit *test)
{
	struct bench *bench = test->priv;

	ib_req_notify_cq(bench->cq, IB_CQ_NEXT_COMP);
	complete_on(bench, bench->qp, 0);
	ib_destroy_qp(bench->qp);
	bench->qp = NULL;
	KUNIT_EXPECT_EQ(test, READ_ONCE(bench->notifications), 1);
}

static void the_system_image_guid_can_be_set(struct kunit *test)
{
	struct ibgw_hca *hca = ((struct bench *)test->priv)->hca;
	struct ib_device_modify change = { .sys_image_guid = 7 };

	KUNIT_EXPECT_EQ(test, ib_modify_device(&hca->ibdev, IB_DEVICE_MODIFY_SYS_IMAGE_GUID,
					       &change), 0);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(hca->ibdev.attrs.sys_image_guid), 7);
	KUNIT_EXPECT_EQ(test, hca->node.system_guid, 7);
}

static void a_port_that_claims_a_second_capability_mask_has_one(struct kunit *test)
{
	struct ib_port_attr attr;

	KUNIT_ASSERT_EQ(test, ib_query_port(((struct bench *)test->priv)->pd->device, 1, &attr), 0);
	KUNIT_EXPECT_TRUE(test, attr.port_cap_flags & IB_PORT_CAP_MASK2_SUP);
	KUNIT_EXPECT_TRUE(test, attr.port_cap_flags2 & IB_PORT_LINK_SPEED_HDR_SUP);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_region_has_pages_of_any_size),
	KUNIT_CASE(a_mapping_waits_for_its_registration),
	KUNIT_CASE(only_a_failed_post_names_a_request),
	KUNIT_CASE(an_atomic_may_have_masks_that_change_nothing),
	KUNIT_CASE(a_qp_takes_its_completions_with_it),
	KUNIT_CASE(no_notification_outlasts_a_cqs_last_qp),
	KUNIT_CASE(the_system_image_guid_can_be_set),
	KUNIT_CASE(a_port_that_claims_a_second_capability_mask_has_one),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_hca", .init = make_bench, .exit = destroy_bench, .test_cases = cases
};

kunit_test_suite(suite);
