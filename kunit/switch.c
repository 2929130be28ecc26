// SPDX-License-Identifier: GPL-2.0-or-later
/* Forwarding through both tiers, with tables written by hand. */
#include <linux/rtnetlink.h>

#include "mgmt/agent.h"
#include "mgmt/sma.h"
#include "support.h"
#include "switch/forward.h"
#include "switch/internal.h"
#include "switch/topology.h"
#include "switch/trap.h"

#define LID		77
#define MLID		0xc005
#define FAR		IBGW_DIRECT_VCAS	/* the first one behind a leaf */

struct fixture {
	struct ibgw_fabric fabric;
	struct ibgw_stats __percpu *stats;
	struct ibgw_vca *vcas;
	u32 received;
};

static void receive(struct ibgw_vca *vca, struct sk_buff *skb, struct ibgw_packet *pkt)
{
	container_of(vca->fabric, struct fixture, fabric)->received++;
	consume_skb(skb);
}

static void idle(struct ibgw_fabric *fabric)
{
}

static void work(struct ibgw_fabric *fabric, bool tick)
{
}

static void route_changed(struct ibgw_fabric *fabric, u16 lid)
{
}

static const struct ibgw_vca_ops vca_ops;
static const struct ibgw_fabric_ops fabric_ops = {
	.receive = receive, .route_changed = route_changed, .writable = idle, .work = work
};

static int attach(struct fixture *fixture, int index)
{
	int err;

	mutex_lock(&fixture->fabric.lock);
	ibgw_vca_init(&fixture->vcas[index], &fixture->fabric, &vca_ops, index, IB_MTU_1024);
	err = ibgw_vca_attach(&fixture->vcas[index]);
	mutex_unlock(&fixture->fabric.lock);
	return err;
}

static void activate(struct ibgw_switch *sw)
{
	int number;

	for (number = 1; number <= sw->node.last_port; number++)
		sw->ports[number].state = IB_PORT_ACTIVE;
	sw->tables.unicast_top = LID;
}

static int build(struct kunit *test)
{
	struct fixture *fixture = kunit_kzalloc(test, sizeof(*fixture), GFP_KERNEL);
	int i;

	KUNIT_ASSERT_NOT_NULL(test, fixture);
	fixture->vcas = kvcalloc(IBGW_MAX_VCAS + 1, sizeof(*fixture->vcas), GFP_KERNEL);
	fixture->stats = ibgw_stats_alloc("kunit");
	KUNIT_ASSERT_EQ(test,
			ibgw_fabric_init(&fixture->fabric, &fabric_ops, 1, "", fixture->stats), 0);
	test->priv = fixture;
	for (i = 0; i <= FAR; i++) {
		KUNIT_ASSERT_EQ(test, attach(fixture, i), 0);
		fixture->vcas[i].port.state = IB_PORT_ACTIVE;
	}
	activate(fixture->fabric.root);
	activate(fixture->fabric.leaves[0]);
	fixture->vcas[FAR].node.lid = LID;
	fixture->fabric.root->tables.unicast[LID] = IBGW_FIRST_LEAF_PORT;
	fixture->fabric.leaves[0]->tables.unicast[LID] = 2;
	return 0;
}

static void take_down(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	rtnl_lock();
	ibgw_fabric_stop(&fixture->fabric);
	ibgw_fabric_destroy(&fixture->fabric);
	rtnl_unlock();
	free_percpu(fixture->stats);
	kvfree(fixture->vcas);
}

/* As if from the link at port 1. Returns why it was dropped, if it was. */
static enum ibgw_drop arrive(struct kunit *test, u16 dlid)
{
	const struct ibgw_ib_path path = { .dlid = dlid };
	struct fixture *fixture = test->priv;
	struct ibgw_packet pkt;
	const struct ibgw_fwd_ctx ctx = { &fixture->fabric, &pkt };
	struct sk_buff *skb = ibgw_skb_alloc_packet(&pkt, IBGW_SEND_ONLY, 17, 0, 0);
	enum ibgw_drop drop = IBGW_DROP_COUNT - 1;

	KUNIT_ASSERT_NOT_NULL(test, skb);
	ibgw_skb_seal(skb, &pkt, &path);
	local_bh_disable();
	rcu_read_lock();
	memset(this_cpu_ptr(fixture->stats), 0, sizeof(*fixture->stats));
	ibgw_port_ingress(&ctx, &fixture->fabric.root->ports[1], skb);
	while (drop && !this_cpu_read(fixture->stats->drops[drop]))
		drop--;
	rcu_read_unlock();
	local_bh_enable();
	return drop;
}

static void unicast_follows_the_tables_and_never_turns_back(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	KUNIT_EXPECT_EQ(test, arrive(test, LID), IBGW_PASS);
	KUNIT_EXPECT_EQ(test, arrive(test, LID - 1), IBGW_DROP_NO_ROUTE);
	KUNIT_EXPECT_EQ(test, arrive(test, IBGW_LID_MULTICAST - 1), IBGW_DROP_NO_ROUTE);
	fixture->vcas[FAR].port.state = IB_PORT_INIT;
	KUNIT_EXPECT_EQ(test, arrive(test, LID), IBGW_DROP_PORT_INACTIVE);
	fixture->fabric.leaves[0]->tables.unicast[LID] = 1;
	KUNIT_EXPECT_EQ(test, arrive(test, LID), IBGW_DROP_NO_ROUTE);
	fixture->fabric.root->tables.unicast[LID] = IBGW_FIRST_VCA_PORT;
	KUNIT_EXPECT_EQ(test, arrive(test, LID), IBGW_DROP_WRONG_LID);
	KUNIT_EXPECT_EQ(test, fixture->received, 1);
}

/* Adds a port to MLID, as a subnet manager does. */
static void join(struct kunit *test, struct ibgw_switch *sw, u8 number)
{
	const u32 group = MLID - IBGW_LID_MULTICAST;
	struct ib_smp smp = { .attr_id = IB_SMP_ATTR_MCAST_FORWARD_TABLE,
			      .attr_mod = cpu_to_be32((u32)number / 16 << 28 | group / 32),
			      .method = IB_MGMT_METHOD_GET };

	KUNIT_EXPECT_EQ(test, ibgw_sma_request(sw->ports, &smp), 0);
	((__be16 *)smp.data)[group % 32] |= cpu_to_be16(BIT(number % 16));
	smp.method = IB_MGMT_METHOD_SET;
	KUNIT_EXPECT_EQ(test, ibgw_sma_request(sw->ports, &smp), 0);
}

static void multicast_reaches_each_member_once(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	join(test, fixture->fabric.root, 1);
	join(test, fixture->fabric.root, IBGW_FIRST_VCA_PORT);
	join(test, fixture->fabric.root, IBGW_FIRST_LEAF_PORT);
	join(test, fixture->fabric.leaves[0], 1);
	join(test, fixture->fabric.leaves[0], 2);
	KUNIT_EXPECT_EQ(test, arrive(test, MLID), IBGW_PASS);
	KUNIT_EXPECT_EQ(test, fixture->received, 2);
}

static void expect_packets_at_the_last_port(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	struct ibgw_vca *last = &fixture->vcas[IBGW_MAX_VCAS - 1];
	struct ibgw_switch *root = fixture->fabric.root;
	struct ibgw_switch *leaf = fixture->fabric.leaves[IBGW_LEAVES - 1];

	activate(root);
	activate(leaf);
	last->port.state = IB_PORT_ACTIVE;
	last->node.lid = LID;
	root->tables.unicast[LID] = IBGW_ROOT_PORTS;
	leaf->tables.unicast[LID] = IBGW_MAX_SWITCH_PORTS;
	KUNIT_EXPECT_EQ(test, arrive(test, LID), IBGW_PASS);
	join(test, root, IBGW_ROOT_PORTS);
	join(test, leaf, IBGW_MAX_SWITCH_PORTS);
	KUNIT_EXPECT_EQ(test, arrive(test, MLID), IBGW_PASS);
	KUNIT_EXPECT_EQ(test, fixture->received, 2);
	rcu_read_lock();
	KUNIT_EXPECT_TRUE(test, ibgw_fabric_in_group(last, MLID));
	KUNIT_EXPECT_FALSE(test, ibgw_fabric_in_group(last - 64, MLID));
	rcu_read_unlock();
}

static u64 relay_errors(struct fixture *fixture, u8 number)
{
	return ibgw_port_counter(&fixture->fabric.root->ports[number], IBGW_PORT_RELAY_ERRORS);
}

/* An SMP, at port @number of the root. */
static void enter_smp(struct kunit *test, const struct ibgw_fwd_ctx *ctx, u8 number, u16 dlid)
{
	const struct ibgw_ib_path path = { .dlid = dlid, .pkey = IBGW_PKEY_DEFAULT };
	const struct ib_mad mad = {};
	struct sk_buff *skb = ibgw_mad_build_packet(&mad, &path, IBGW_QPN_SMI);

	KUNIT_ASSERT_NOT_NULL(test, skb);
	ibgw_packets_begin();
	ibgw_port_ingress(ctx, &ctx->fabric->root->ports[number], skb);
	ibgw_packets_end();
}

static void a_route_that_is_yet_to_be_written_is_no_relay_error(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	const struct ibgw_fwd_ctx own = { &fixture->fabric };
	const struct ibgw_fwd_ctx forwarded = { &fixture->fabric, .from_ethernet = true };

	fixture->vcas[0].node.sm_lid = LID - 1;
	enter_smp(test, &own, IBGW_FIRST_VCA_PORT, LID - 1);
	KUNIT_EXPECT_EQ(test, relay_errors(fixture, IBGW_FIRST_VCA_PORT), 0);
	enter_smp(test, &own, IBGW_FIRST_VCA_PORT, LID - 2);
	enter_smp(test, &forwarded, IBGW_FIRST_VCA_PORT, LID - 1);
	KUNIT_EXPECT_EQ(test, relay_errors(fixture, IBGW_FIRST_VCA_PORT), 2);

	/* The switch has no LID, so its own worker sends no trap. */
	fixture->fabric.root->node.sm_lid = LID - 1;
	enter_smp(test, &own, 0, LID - 1);
	enter_smp(test, &forwarded, 1, LID - 1);
	KUNIT_EXPECT_EQ(test, relay_errors(fixture, 0) + relay_errors(fixture, 1), 0);

	fixture->fabric.root->ports[IBGW_FIRST_VCA_PORT + 1].state = IB_PORT_INIT;
	enter_smp(test, &own, IBGW_FIRST_VCA_PORT + 1, LID - 2);
	KUNIT_EXPECT_EQ(test, relay_errors(fixture, IBGW_FIRST_VCA_PORT + 1), 0);
}

static void the_fabric_fills_up_and_reuses_ports(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	int i;

	for (i = FAR + 1; i < IBGW_MAX_VCAS; i++)
		KUNIT_ASSERT_EQ(test, attach(fixture, i), 0);
	KUNIT_EXPECT_EQ(test, attach(fixture, i), -ENOSPC);
	expect_packets_at_the_last_port(test);
	mutex_lock(&fixture->fabric.lock);
	ibgw_vca_detach(&fixture->vcas[500]);
	mutex_unlock(&fixture->fabric.lock);
	KUNIT_EXPECT_EQ(test, attach(fixture, i), 0);
}

/* How many traps the switches have sent in all, once SMPs have been absent for @ticks. */
static int traps_after(struct ibgw_fabric *fabric, u8 ticks)
{
	fabric->quiet_ticks = ticks;
	ibgw_fabric_send_traps(fabric);
	return fabric->root->traps_in_burst + fabric->leaves[0]->traps_in_burst;
}

static void traps_about_leaves_wait_for_the_end_of_a_sweep(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	struct ibgw_fabric *fabric = &fixture->fabric;
	struct ibgw_switch *root = fabric->root, *leaf = fabric->leaves[0];

	mutex_lock(&fabric->lock);
	traps_after(fabric, 0);
	root->node.lid = 1;
	root->node.sm_lid = 1;
	leaf->node.lid = 1;
	leaf->node.sm_lid = 1;
	/* The root's own peers do not wait, and their trap stands for the leaf's. */
	KUNIT_EXPECT_EQ(test, traps_after(fabric, U8_MAX), 1);
	root->node.trap_pending = false;
	KUNIT_EXPECT_EQ(test, traps_after(fabric, 2), 1);
	KUNIT_EXPECT_EQ(test, traps_after(fabric, 3), 2);

	/* One that the subnet manager has dealt with. */
	ibgw_vca_detach(&fixture->vcas[FAR]);
	leaf->tables.port_state_changed = false;
	KUNIT_EXPECT_EQ(test, traps_after(fabric, U8_MAX), 2);

	/* SMPs that never end. */
	KUNIT_EXPECT_EQ(test, ibgw_vca_attach(&fixture->vcas[FAR]), 0);
	KUNIT_EXPECT_EQ(test, traps_after(fabric, 0), 2);
	fabric->traps_wait_since -= 3 * HZ;
	KUNIT_EXPECT_EQ(test, traps_after(fabric, 0), 3);
	mutex_unlock(&fabric->lock);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(unicast_follows_the_tables_and_never_turns_back),
	KUNIT_CASE(multicast_reaches_each_member_once),
	KUNIT_CASE(a_route_that_is_yet_to_be_written_is_no_relay_error),
	KUNIT_CASE(the_fabric_fills_up_and_reuses_ports),
	KUNIT_CASE(traps_about_leaves_wait_for_the_end_of_a_sweep),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_switch", .init = build, .exit = take_down, .test_cases = cases
};

kunit_test_suite(suite);
