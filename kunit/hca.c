// SPDX-License-Identifier: GPL-2.0-or-later
/* What the kernel's own users expect of verbs, on an HCA whose one QP is connected to itself. */
#include <linux/highmem.h>

#include "hca/hca.h"
#include "hca/queue/cq.h"
#include "link/channel.h"
#include "support.h"

#define LID		1
#define DEPTH		8
#define MEMORY		SZ_64K
#define ACCESS		(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC)

struct fixture {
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
	((struct fixture *)context)->notifications++;
}

static struct ib_qp *make_qp(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	struct ib_qp_init_attr init = {
		.send_cq = fixture->cq, .recv_cq = fixture->cq, .cap = { DEPTH, DEPTH, 1, 1 },
		.sq_sig_type = IB_SIGNAL_ALL_WR, .qp_type = IB_QPT_RC,
	};
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT, .port_num = 1, .qp_access_flags = ACCESS,
		.path_mtu = IB_MTU_4096, .max_dest_rd_atomic = 1, .max_rd_atomic = 1,
		.ah_attr = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = 1, .ib.dlid = LID },
	};
	struct ib_qp *qp = ib_create_qp(fixture->pd, &init);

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

static int make_fixture(struct kunit *test)
{
	struct fixture *fixture = kunit_kzalloc(test, sizeof(*fixture), GFP_KERNEL);
	const struct ib_cq_init_attr cq_attr = { .cqe = 4 * DEPTH };
	struct rnd_state rng;

	KUNIT_ASSERT_NOT_NULL(test, fixture);
	/* kmalloc() aligns a power of two to its size. */
	fixture->memory = kunit_kmalloc(test, MEMORY, GFP_KERNEL);
	fixture->inbox = kunit_kzalloc(test, MEMORY, GFP_KERNEL);
	KUNIT_ASSERT_TRUE(test, fixture->memory && fixture->inbox);
	prandom_seed_state(&rng, 1);
	prandom_bytes_state(&rng, fixture->memory, MEMORY);

	fixture->hca = ibgw_hca_create("ibgw_kunit", 1, NULL);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, fixture->hca);
	test->priv = fixture;
	WRITE_ONCE(fixture->hca->node.lid, LID);
	fixture->pd = ib_alloc_pd(&fixture->hca->ibdev, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, fixture->pd);
	fixture->cq = ib_create_cq(&fixture->hca->ibdev, notified, NULL, fixture, &cq_attr);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, fixture->cq);
	fixture->mr = ib_alloc_mr(fixture->pd, IB_MR_TYPE_MEM_REG, 2);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, fixture->mr);
	fixture->qp = make_qp(test);
	return 0;
}

static void destroy_fixture(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	if (!fixture)
		return;
	if (fixture->qp)
		ib_destroy_qp(fixture->qp);
	if (!IS_ERR_OR_NULL(fixture->mr))
		ib_dereg_mr(fixture->mr);
	if (!IS_ERR_OR_NULL(fixture->cq))
		ib_destroy_cq(fixture->cq);
	if (!IS_ERR(fixture->pd))
		ib_dealloc_pd(fixture->pd);
	ibgw_hca_wait_removed(fixture->hca);
	ibgw_hca_put(fixture->hca);
}

/* Returns the opcode of its completion. */
static enum ib_wc_opcode perform(struct kunit *test, const struct ib_send_wr *wr)
{
	struct fixture *fixture = test->priv;
	struct ib_wc wc;

	KUNIT_ASSERT_EQ(test, ib_post_send(fixture->qp, wr, NULL), 0);
	WAIT_UNTIL(test, ib_poll_cq(fixture->cq, 1, &wc) == 1);
	KUNIT_ASSERT_EQ(test, wc.status, IB_WC_SUCCESS);
	return wc.opcode;
}

/* Page @first without its first word, and then page @second without its last. */
static void map(struct kunit *test, u32 page_size, u32 first, u32 second)
{
	struct fixture *fixture = test->priv;
	u32 len = page_size - sizeof(u64);
	struct scatterlist sg[2];

	sg_init_table(sg, ARRAY_SIZE(sg));
	sg_set_buf(&sg[0], fixture->memory + first * page_size + sizeof(u64), len);
	sg_set_buf(&sg[1], fixture->memory + second * page_size, len);
	KUNIT_ASSERT_EQ(test, ib_dma_map_sg(fixture->pd->device, sg, 2, DMA_BIDIRECTIONAL), 2);
	KUNIT_ASSERT_EQ(test, ib_map_mr_sg(fixture->mr, sg, 2, NULL, page_size), 2);
}

/* Returns the region's address. */
static u64 register_region(struct kunit *test)
{
	struct ib_mr *mr = ((struct fixture *)test->priv)->mr;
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
	struct fixture *fixture = test->priv;
	u32 len = page_size - sizeof(u64);
	struct ib_sge sge = { (uintptr_t)fixture->inbox, 2 * len, fixture->pd->local_dma_lkey };
	const struct ib_rdma_wr wr = {
		.wr = { .opcode = IB_WR_RDMA_READ, .sg_list = &sge, .num_sge = 1 },
		.remote_addr = address, .rkey = fixture->mr->rkey,
	};

	perform(test, &wr.wr);
	KUNIT_EXPECT_EQ(test, 0, memcmp(fixture->inbox,
					fixture->memory + first * page_size + sizeof(u64), len));
	KUNIT_EXPECT_EQ(test, 0, memcmp(fixture->inbox + len, fixture->memory + second * page_size,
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
	struct ib_qp *qp = ((struct fixture *)test->priv)->qp;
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
	struct fixture *fixture = test->priv;
	struct ib_sge sge = { (uintptr_t)fixture->inbox, sizeof(u64), fixture->pd->local_dma_lkey };
	struct ib_atomic_wr wr = {
		.wr.opcode = IB_WR_MASKED_ATOMIC_FETCH_AND_ADD, .wr.sg_list = &sge, .wr.num_sge = 1,
		.compare_add = 2,
	};
	u64 *word = (u64 *)fixture->memory + 1;

	*word = 5;
	map(test, SZ_4K, 0, 2);
	wr.remote_addr = register_region(test);
	wr.rkey = fixture->mr->rkey;
	KUNIT_EXPECT_EQ(test, perform(test, &wr.wr), IB_WC_MASKED_FETCH_ADD);
	KUNIT_EXPECT_EQ(test, *word, 7);
	wr.compare_add_mask = U64_MAX;
	KUNIT_EXPECT_EQ(test, ib_post_send(fixture->qp, &wr.wr, NULL), -EINVAL);

	wr.wr.opcode = IB_WR_MASKED_ATOMIC_CMP_AND_SWP;
	wr.compare_add = 7;
	wr.swap = 9;
	KUNIT_EXPECT_EQ(test, ib_post_send(fixture->qp, &wr.wr, NULL), -EINVAL);
	wr.swap_mask = U64_MAX;
	KUNIT_EXPECT_EQ(test, perform(test, &wr.wr), IB_WC_MASKED_COMP_SWAP);
	KUNIT_EXPECT_EQ(test, *word, 9);
	KUNIT_EXPECT_EQ(test, *(u64 *)fixture->inbox, 7);
}

/* As a packet does that has arrived in a poll which is not yet over. */
static void complete_on(struct fixture *fixture, struct ib_qp *qp, u64 id)
{
	const struct ib_wc wc = { .wr_id = id, .qp = qp };

	spin_lock_bh(&to_qp(qp)->engine->lock);
	ibgw_cq_push(fixture->cq, &wc, false);
	spin_unlock_bh(&to_qp(qp)->engine->lock);
}

/* A completion points to its QP, and IPoIB follows that pointer. */
static void a_qp_takes_its_completions_with_it(struct kunit *test)
{
	struct ib_qp *destroyed = make_qp(test), *reset = make_qp(test);
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RESET };
	struct fixture *fixture = test->priv;
	struct ib_wc wcs[3];
	int id;

	for (id = 0; id < 2; id++) {
		complete_on(fixture, destroyed, U64_MAX);
		complete_on(fixture, fixture->qp, id);
		complete_on(fixture, reset, U64_MAX);
	}
	ib_destroy_qp(destroyed);
	KUNIT_EXPECT_EQ(test, ib_modify_qp(reset, &attr, IB_QP_STATE), 0);
	KUNIT_EXPECT_EQ(test, ib_poll_cq(fixture->cq, ARRAY_SIZE(wcs), wcs), 2);
	for (id = 0; id < 2; id++)
		KUNIT_EXPECT_EQ(test, wcs[id].wr_id, id);
	ib_destroy_qp(reset);
}

/* ib_free_cq() cancels the handler's work before it tells the driver. */
static void no_notification_outlasts_a_cqs_last_qp(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	ib_req_notify_cq(fixture->cq, IB_CQ_NEXT_COMP);
	complete_on(fixture, fixture->qp, 0);
	ib_destroy_qp(fixture->qp);
	fixture->qp = NULL;
	KUNIT_EXPECT_EQ(test, READ_ONCE(fixture->notifications), 1);
}

#define PIECE 1001

/* As the link does. False if the caller still has @skb. */
static bool offer(struct ibgw_channel *channel, struct sk_buff *skb)
{
	struct sk_buff_head packets;

	__skb_queue_head_init(&packets);
	__skb_queue_tail(&packets, skb);
	channel->link->ops->receive(channel, &packets);
	return !__skb_dequeue(&packets);
}

/* A SEND to the QP, in pieces behind its headers. Byte @at is damaged, unless that is zero. */
static void receive_in_pieces(struct kunit *test, unsigned int at)
{
	const struct ibgw_ib_path path = { .dlid = LID, .slid = LID, .pkey = IBGW_PKEY_DEFAULT };
	struct fixture *fixture = test->priv;
	struct ibgw_channel *channel = to_qp(fixture->qp)->engine->channel;
	struct sk_buff *whole, *skb = ibgw_skb_alloc(IBGW_PARSE_LEN);
	struct ibgw_packet pkt;
	struct page *page;
	unsigned int len;

	whole = ibgw_skb_alloc_packet(&pkt, IBGW_RC | IBGW_SEND_ONLY, fixture->qp->qp_num, 0,
				      SZ_4K);
	KUNIT_ASSERT_TRUE(test, whole && skb);
	memcpy(ibgw_packet_payload(&pkt), fixture->memory, SZ_4K);
	ibgw_skb_seal(whole, &pkt, &path);
	whole->data[at] ^= at ? IBGW_BTH_SOLICITED : 0;
	memcpy(skb->data, whole->data, skb->len);
	while ((len = min_t(unsigned int, whole->len - skb->len, PIECE))) {
		page = alloc_page(GFP_KERNEL);
		KUNIT_ASSERT_NOT_NULL(test, page);
		memcpy_to_page(page, 1, whole->data + skb->len, len);
		skb_add_rx_frag(skb, skb_shinfo(skb)->nr_frags, page, 1, len, PAGE_SIZE);
	}
	consume_skb(whole);

	skb_get(skb);
	local_bh_disable();
	KUNIT_EXPECT_TRUE(test, offer(channel, skb));
	ibgw_channel_kick(channel);
	local_bh_enable();
	KUNIT_EXPECT_EQ(test, skb_headlen(skb), IBGW_PARSE_LEN);
	consume_skb(skb);
}

static void only_a_packet_whose_pieces_are_all_sound_reaches_memory(struct kunit *test)
{
	/* In the BTH, the linear part, the first and last pieces, and the ICRC. */
	static const unsigned int damage[] = { 9, 30, 500, 4100, 4119 };
	struct fixture *fixture = test->priv;
	struct ib_sge sge = { (uintptr_t)fixture->inbox + 3, SZ_4K, fixture->pd->local_dma_lkey };
	const struct ib_recv_wr wr = { .sg_list = &sge, .num_sge = 1 };
	struct ib_wc wc;
	int i;

	WRITE_ONCE(fixture->hca->port.state, IB_PORT_ACTIVE);
	KUNIT_ASSERT_EQ(test, ib_post_recv(fixture->qp, &wr, NULL), 0);
	for (i = 0; i < ARRAY_SIZE(damage); i++)
		receive_in_pieces(test, damage[i]);
	KUNIT_EXPECT_EQ(test, ibgw_stats_drops(fixture->hca->stats, IBGW_DROP_BAD_ICRC), i);
	KUNIT_EXPECT_NULL(test, memchr_inv(fixture->inbox, 0, MEMORY));
	KUNIT_EXPECT_EQ(test, ib_poll_cq(fixture->cq, 1, &wc), 0);

	receive_in_pieces(test, 0);
	KUNIT_ASSERT_EQ(test, ib_poll_cq(fixture->cq, 1, &wc), 1);
	KUNIT_EXPECT_EQ(test, wc.status, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, memcmp(fixture->inbox + 3, fixture->memory, SZ_4K), 0);
}

static bool offer_multicast(struct kunit *test, struct ibgw_channel *channel)
{
	const struct ibgw_ib_path path = { .dlid = IBGW_LID_MULTICAST, .global = true };
	const struct ibgw_datagram ud = { .destination_qpn = IBGW_QPN_MULTICAST };
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_skb_alloc_datagram(&pkt, &ud, 0);
	bool taken;

	KUNIT_ASSERT_NOT_NULL(test, skb);
	ibgw_skb_seal(skb, &pkt, &path);
	local_bh_disable();
	taken = offer(channel, skb);
	local_bh_enable();
	if (!taken)
		consume_skb(skb);
	return taken;
}

static void poll_engine(struct ibgw_channel *channel)
{
	local_bh_disable();
	rcu_read_lock();
	channel->link->ops->poll(channel, NAPI_POLL_WEIGHT);
	rcu_read_unlock();
	local_bh_enable();
}

/* The test takes the poll's place. Multicast always passes through an inbox. */
static void a_full_inbox_holds_the_link_back_until_it_is_emptied(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	struct ibgw_channel *channel = to_qp(fixture->qp)->engine->channel;
	int i;

	napi_disable(&channel->napi);
	WRITE_ONCE(fixture->hca->port.state, IB_PORT_ACTIVE);
	for (i = 0; i < NAPI_POLL_WEIGHT; i++)
		KUNIT_EXPECT_TRUE(test, offer_multicast(test, channel));
	poll_engine(channel);
	KUNIT_EXPECT_FALSE(test, offer_multicast(test, channel));
	/* QPs that had helped to fill it must not run before the link has had its turn. */
	to_qp(fixture->qp)->engine->looped_to = BIT(channel->index);
	poll_engine(channel);
	KUNIT_EXPECT_TRUE(test, to_qp(fixture->qp)->engine->backlogged);
	KUNIT_EXPECT_TRUE(test, offer_multicast(test, channel));
	poll_engine(channel);
	napi_enable(&channel->napi);
	KUNIT_EXPECT_EQ(test, ibgw_port_counter(&fixture->hca->port, IBGW_PORT_RCV_MULTICAST),
			i + 1);
}

/* The periods are so long that the QP stays limited. */
static void a_limited_qps_timers_stand_still_until_it_is_answered(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	const struct ib_rdma_wr read = { .wr.opcode = IB_WR_RDMA_READ };
	struct ibgw_qp *qp = to_qp(fixture->qp);
	struct ibgw_dcqcn_params *params = &qp->engine->congestion.params;
	struct ibgw_dcqcn *flow = &qp->pace.dcqcn;

	*params = (struct ibgw_dcqcn_params) { .rate = 100000, .interval_us = 9000000 };
	ibgw_dcqcn_derive(params);
	ibgw_dcqcn_cnp(flow, params, ktime_get_ns());
	perform(test, &read.wr);
	WAIT_UNTIL(test, READ_ONCE(flow->unacked_psn) == 1 && !READ_ONCE(flow->waiting_since));

	WRITE_ONCE(qp->xp.remote_qpn, fixture->qp->qp_num + 1);
	KUNIT_ASSERT_EQ(test, ib_post_send(fixture->qp, &read.wr, NULL), 0);
	WAIT_UNTIL(test, READ_ONCE(flow->waiting_since));
}

static void the_system_image_guid_can_be_set(struct kunit *test)
{
	struct ibgw_hca *hca = ((struct fixture *)test->priv)->hca;
	struct ib_device_modify change = { .sys_image_guid = 7 };

	KUNIT_EXPECT_EQ(test, ib_modify_device(&hca->ibdev, IB_DEVICE_MODIFY_SYS_IMAGE_GUID,
					       &change), 0);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(hca->ibdev.attrs.sys_image_guid), 7);
	KUNIT_EXPECT_EQ(test, hca->node.system_guid, 7);
}

static void a_port_that_reports_a_second_capability_mask_has_one(struct kunit *test)
{
	struct ib_port_attr attr;

	KUNIT_ASSERT_EQ(test, ib_query_port(((struct fixture *)test->priv)->pd->device, 1, &attr),
			0);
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
	KUNIT_CASE(only_a_packet_whose_pieces_are_all_sound_reaches_memory),
	KUNIT_CASE(a_full_inbox_holds_the_link_back_until_it_is_emptied),
	KUNIT_CASE(a_limited_qps_timers_stand_still_until_it_is_answered),
	KUNIT_CASE(the_system_image_guid_can_be_set),
	KUNIT_CASE(a_port_that_reports_a_second_capability_mask_has_one),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_hca", .init = make_fixture, .exit = destroy_fixture, .test_cases = cases
};

kunit_test_suite(suite);
