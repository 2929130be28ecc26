// SPDX-License-Identifier: GPL-2.0-or-later
/* The tables of a gateway and its HCA, at and beyond their limits. The worker is kept waiting. */
#include <rdma/ib_verbs.h>

#include "gateway.h"
#include "gateway/io/group.h"
#include "gateway/ipoib/resolve.h"
#include "gateway/lib/verdict.h"
#include "hca/hca.h"
#include "mgmt/agent.h"
#include "switch/mad.h"

#define BEYOND 10

static struct in6_addr nth(u32 number)
{
	struct in6_addr address;

	ipv6_addr_set_v4mapped(htonl(0x0a000001 + number), &address);
	return address;
}

typedef bool adder(struct ibgw_partition *part, u32 number);

/* Returns how many were taken. The partition's rate limit has a test of its own. */
static u32 add_many(struct ibgw_gateway *gw, adder *add, u32 count, const unsigned int *size,
		    u32 *largest)
{
	u32 number, taken = 0;

	mutex_lock(&gw->fabric.lock);
	for (number = 0; number < count; number++) {
		gw->partitions[0].learning.since = jiffies - 2 * HZ;
		ibgw_packets_begin();
		taken += add(gw->partitions, number);
		ibgw_packets_end();
	}
	*largest = *size;
	mutex_unlock(&gw->fabric.lock);
	return taken;
}

static void overfill(struct kunit *test, adder *add, const unsigned int *size, u32 limit,
		     bool makes_room)
{
	u32 largest, taken = add_many(test->priv, add, limit + BEYOND, size, &largest);

	KUNIT_EXPECT_EQ(test, largest, limit);
	KUNIT_EXPECT_EQ(test, taken, makes_room ? limit + BEYOND : limit);
}

static bool add_group(struct ibgw_partition *part, u32 number)
{
	const struct in6_addr mgid = nth(number);

	return ibgw_group_listen_mgid(part, &mgid, 60 * HZ, false);
}

static void groups_beyond_the_limit_are_refused(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;
	u32 largest, taken = add_many(gw, add_group, IBGW_MAX_GROUPS + BEYOND,
				      &gw->groups->table.count, &largest);

	/* The gateway may have some of its own. */
	KUNIT_EXPECT_EQ(test, largest, IBGW_MAX_GROUPS);
	KUNIT_EXPECT_TRUE(test, taken <= IBGW_MAX_GROUPS && taken > IBGW_MAX_GROUPS - BEYOND);
}

static bool add_lookup(struct ibgw_partition *part, u32 number)
{
	const struct in6_addr gid = nth(number);

	return ibgw_resolve_gid(part, &gid, NULL) == ibgw_verdict_wait(IBGW_DROP_UNKNOWN_HOST);
}

static void hosts_beyond_the_lookups_wait_their_turn(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	overfill(test, add_lookup, &gw->resolver->lookups.count, IBGW_MAX_LOOKUPS, true);
}

static bool add_pending_queue(struct ibgw_partition *part, u32 number)
{
	bool queued;

	offer_to_queue(part->gw, number + 1, &queued);
	return queued;
}

static void pending_queues_beyond_the_limit_are_refused(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	overfill(test, add_pending_queue, &gw->pending->queues.count, IBGW_MAX_PENDING_QUEUES,
		 false);
}

static void queue_mad(struct ibgw_gateway *gw, u8 port_of_arrival)
{
	static const struct ibgw_ib_path path;
	static const struct ib_mad mad;
	struct sk_buff *skb = ibgw_mad_build_packet(&mad, &path, IBGW_QPN_SMI);
	struct ibgw_packet pkt = {};
	const struct ibgw_fwd_ctx ctx = { &gw->fabric, &pkt };

	skb_set_queue_mapping(skb, port_of_arrival);
	ibgw_fabric_queue_mad(&ctx, gw->port.node.ports, skb);
}

static bool add_mad(struct ibgw_partition *part, u32 number)
{
	queue_mad(part->gw, 1);
	return !ibgw_stats_drops(part->gw->stats, IBGW_DROP_VL15_FULL);
}

static void mads_beyond_the_limit_are_dropped(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	overfill(test, add_mad, &gw->fabric.mads[1].qlen, IBGW_MAX_WAITING_MADS, false);
}

static void a_flood_of_mads_holds_up_no_other_port(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;
	struct sk_buff_head *waiting = gw->fabric.mads;
	int i;

	mutex_lock(&gw->fabric.lock);
	ibgw_packets_begin();
	for (i = 0; i < IBGW_MAX_WAITING_MADS + BEYOND; i++)
		queue_mad(gw, 1);
	queue_mad(gw, IBGW_HCA_PORT);
	ibgw_packets_end();
	KUNIT_EXPECT_EQ(test, skb_queue_len(&waiting[IBGW_HCA_PORT]), 1);
	for (i = 0; i < 2; i++)
		ibgw_fabric_process_mad(&gw->fabric);
	KUNIT_EXPECT_EQ(test, skb_queue_len(&waiting[IBGW_HCA_PORT]), 0);
	KUNIT_EXPECT_EQ(test, skb_queue_len(&waiting[1]), IBGW_MAX_WAITING_MADS - 1);
	mutex_unlock(&gw->fabric.lock);
}

static void forget_answer(struct ibgw_sa_client *sa, const union ibgw_sa_record *question,
			  const union ibgw_sa_record *answer)
{
}

static bool add_query(struct ibgw_partition *part, u32 number)
{
	return ibgw_sa_node(&part->gw->sa, number, forget_answer);
}

static void queries_beyond_the_limit_are_refused(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	overfill(test, add_query, &gw->sa.outstanding, IBGW_SA_QUERIES, false);
}

/* One object of each kind, or the error of the first that is refused. */
struct objects {
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_srq *srq;
	struct ib_qp *qp;
	struct ib_mr *mr;
	struct ib_ah *ah;
	bool attached;
};

static union ib_gid group = { .raw = { 0xff, 0x12 } };

static int make_objects(struct ib_device *device, struct objects *made, u32 depth)
{
	struct ib_srq_init_attr srq = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ib_qp_init_attr qp = { .cap = { depth, 1, 1, 1 }, .qp_type = IB_QPT_UD };
	struct rdma_ah_attr ah = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = 1, .ib.dlid = 1 };
	const struct ib_cq_init_attr cq = { .cqe = 1 };
	int err;

	made->pd = ib_alloc_pd(device, 0);
	made->cq = ib_create_cq(device, NULL, NULL, NULL, &cq);
	err = PTR_ERR_OR_ZERO(made->pd) ?: PTR_ERR_OR_ZERO(made->cq);
	if (err)
		return err;
	qp.send_cq = made->cq;
	qp.recv_cq = made->cq;
	made->srq = ib_create_srq(made->pd, &srq);
	made->qp = ib_create_qp(made->pd, &qp);
	made->mr = ib_alloc_mr(made->pd, IB_MR_TYPE_MEM_REG, 1);
	made->ah = rdma_create_ah(made->pd, &ah, 0);
	err = PTR_ERR_OR_ZERO(made->srq) ?: PTR_ERR_OR_ZERO(made->qp) ?:
	      PTR_ERR_OR_ZERO(made->mr) ?: PTR_ERR_OR_ZERO(made->ah) ?:
	      ib_attach_mcast(made->qp, &group, IBGW_LID_MULTICAST);
	made->attached = !err;
	return err;
}

static void destroy_objects(const struct objects *made)
{
	if (made->attached)
		ib_detach_mcast(made->qp, &group, IBGW_LID_MULTICAST);
	if (!IS_ERR_OR_NULL(made->ah))
		rdma_destroy_ah(made->ah, 0);
	if (!IS_ERR_OR_NULL(made->mr))
		ib_dereg_mr(made->mr);
	if (!IS_ERR_OR_NULL(made->qp))
		ib_destroy_qp(made->qp);
	if (!IS_ERR_OR_NULL(made->srq))
		ib_destroy_srq(made->srq);
	if (!IS_ERR(made->cq))
		ib_destroy_cq(made->cq);
	if (!IS_ERR(made->pd))
		ib_dealloc_pd(made->pd);
}

/* So many real ones would not fit in a guest, so all but the last are only counted. */
static void an_hca_has_as_many_objects_as_it_reports(struct kunit *test)
{
	struct ibgw_hca *hca = ((struct ibgw_gateway *)test->priv)->hca;
	const struct ib_device_attr *attr = &hca->ibdev.attrs;
	const int limits[IBGW_OBJECT_KINDS] = {
		[IBGW_OBJECT_PD] = attr->max_pd, [IBGW_OBJECT_AH] = attr->max_ah,
		[IBGW_OBJECT_CQ] = attr->max_cq, [IBGW_OBJECT_SRQ] = attr->max_srq,
		[IBGW_OBJECT_QP] = attr->max_qp, [IBGW_OBJECT_KEY] = attr->max_mr,
		[IBGW_OBJECT_ATTACHMENT] = attr->max_total_mcast_qp_attach,
	};
	int kind, needed, counted;

	for (kind = 0; kind < IBGW_OBJECT_KINDS; kind++) {
		struct objects last = {}, excess = {};

		/* A kernel's PD has a key of its own. */
		needed = kind == IBGW_OBJECT_KEY ? 2 : 1;
		counted = limits[kind] - needed - atomic_read(&hca->objects[kind]);
		atomic_add(counted, &hca->objects[kind]);
		KUNIT_EXPECT_EQ_MSG(test, make_objects(&hca->ibdev, &last, 1), 0, "kind %d", kind);
		KUNIT_EXPECT_EQ_MSG(test, make_objects(&hca->ibdev, &excess, 1), -ENOMEM, "kind %d",
				    kind);
		destroy_objects(&excess);
		destroy_objects(&last);
		KUNIT_EXPECT_EQ(test, atomic_read(&hca->objects[kind]), limits[kind] - needed);
		atomic_sub(counted, &hca->objects[kind]);
	}
}

static void a_queue_is_as_deep_as_the_hca_reports(struct kunit *test)
{
	struct ib_device *device = &((struct ibgw_gateway *)test->priv)->hca->ibdev;
	struct objects deepest = {}, deeper = {};

	KUNIT_EXPECT_EQ(test, make_objects(device, &deepest, device->attrs.max_qp_wr), 0);
	KUNIT_EXPECT_EQ(test, make_objects(device, &deeper, device->attrs.max_qp_wr + 1), -EINVAL);
	destroy_objects(&deeper);
	destroy_objects(&deepest);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(groups_beyond_the_limit_are_refused),
	KUNIT_CASE(hosts_beyond_the_lookups_wait_their_turn),
	KUNIT_CASE(pending_queues_beyond_the_limit_are_refused),
	KUNIT_CASE(mads_beyond_the_limit_are_dropped),
	KUNIT_CASE(a_flood_of_mads_holds_up_no_other_port),
	KUNIT_CASE(queries_beyond_the_limit_are_refused),
	KUNIT_CASE(an_hca_has_as_many_objects_as_it_reports),
	KUNIT_CASE(a_queue_is_as_deep_as_the_hca_reports),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_limits", .init = create_gateway, .exit = destroy_gateway, .test_cases = cases
};

kunit_test_suite(suite);
