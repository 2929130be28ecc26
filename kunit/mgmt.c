// SPDX-License-Identifier: GPL-2.0-or-later
/* The management agent's refusals and traps, and directed routes that OpenSM never sends. */
#include <kunit/test.h>

#include "mgmt/agent.h"
#include "mgmt/directed.h"
#include "mgmt/keys.h"

#define PORTS 3

struct fixture {
	struct ibgw_node node;
	struct ibgw_port ports[PORTS + 1];
	struct ibgw_forwarding tables;
	struct ib_smp smp;
};

static void event(struct ibgw_node *node, enum ib_event_type type)
{
}

static const struct ibgw_node_ops ops = { .event = event };

static int make_switch(struct kunit *test)
{
	struct fixture *fixture = kunit_kzalloc(test, sizeof(*fixture), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, fixture);
	ibgw_node_init(&fixture->node, &ops, 1, fixture->ports, PORTS, &fixture->tables);
	ibgw_port_set_link(&fixture->ports[1], true);
	test->priv = fixture;
	return 0;
}

static void free_switch(struct kunit *test)
{
	ibgw_forwarding_destroy(&((struct fixture *)test->priv)->tables);
}

/* With the data that is in the SMP already. Returns the status. */
static u16 ask(struct kunit *test, u8 method, __be16 attribute, u32 modifier)
{
	struct fixture *fixture = test->priv;

	ib_init_query_mad(&fixture->smp);
	fixture->smp.method = method;
	fixture->smp.attr_id = attribute;
	fixture->smp.attr_mod = cpu_to_be32(modifier);
	KUNIT_EXPECT_EQ(test,
			ibgw_agent_process(&fixture->ports[1], (struct ib_mad *)&fixture->smp, 1),
			IBGW_MAD_REPLY);
	return be16_to_cpu(fixture->smp.status);
}

static u16 set_state(struct kunit *test, u32 port, enum ib_port_state state)
{
	struct ib_port_info *info = (void *)((struct fixture *)test->priv)->smp.data;

	memset(info, 0, sizeof(*info));
	info->linkspeed_portstate = state;
	return ask(test, IB_MGMT_METHOD_SET, IB_SMP_ATTR_PORT_INFO, port);
}

static void a_port_becomes_active_only_by_way_of_armed(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	KUNIT_EXPECT_EQ(test, set_state(test, 1, IB_PORT_ACTIVE), IBGW_MAD_BAD_VALUE);
	KUNIT_EXPECT_EQ(test, fixture->ports[1].state, IB_PORT_INIT);
	KUNIT_EXPECT_EQ(test, set_state(test, 2, IB_PORT_ARMED), IBGW_MAD_BAD_VALUE);
	KUNIT_EXPECT_EQ(test, set_state(test, 1, IB_PORT_ARMED), 0);
	KUNIT_EXPECT_EQ(test, set_state(test, 1, IB_PORT_ACTIVE), 0);
	KUNIT_EXPECT_EQ(test, fixture->ports[1].state, IB_PORT_ACTIVE);
}

static void tables_are_bounded(struct kunit *test)
{
	const u8 set = IB_MGMT_METHOD_SET;
	struct fixture *fixture = test->priv;

	KUNIT_EXPECT_EQ(test, set_state(test, PORTS + 1, IB_PORT_NOP), IBGW_MAD_BAD_VALUE);
	KUNIT_EXPECT_EQ(test, ask(test, set, IB_SMP_ATTR_LINEAR_FORWARD_TABLE, 767), 0);
	KUNIT_EXPECT_EQ(test, ask(test, set, IB_SMP_ATTR_LINEAR_FORWARD_TABLE, 768),
			IBGW_MAD_BAD_VALUE);
	KUNIT_EXPECT_EQ(test, ask(test, set, IB_SMP_ATTR_PKEY_TABLE, 1), IBGW_MAD_BAD_VALUE);
	KUNIT_EXPECT_EQ(test, ask(test, set, IB_SMP_ATTR_NODE_INFO, 0), IBGW_MAD_UNSUPPORTED);

	memset(fixture->smp.data, 0xff, sizeof(fixture->smp.data));
	KUNIT_EXPECT_EQ(test, ask(test, set, IB_SMP_ATTR_SWITCH_INFO, 0), IBGW_MAD_BAD_VALUE);
	KUNIT_EXPECT_EQ(test, ask(test, set, IB_SMP_ATTR_MCAST_FORWARD_TABLE, 1 << 28),
			IBGW_MAD_BAD_VALUE);
	KUNIT_EXPECT_EQ(test, ask(test, set, IB_SMP_ATTR_MCAST_FORWARD_TABLE, 511), 0);
	KUNIT_EXPECT_EQ(test, ibgw_node_multicast_ports(&fixture->node, U16_MAX, 0),
			GENMASK(PORTS, 0));
}

static bool clear_state_change(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	memset(fixture->smp.data, 0, sizeof(fixture->smp.data));
	fixture->smp.data[11] = 0x04;
	KUNIT_EXPECT_EQ(test, ask(test, IB_MGMT_METHOD_SET, IB_SMP_ATTR_SWITCH_INFO, 0), 0);
	return !fixture->tables.port_state_changed;
}

static void a_change_during_a_sweep_is_not_cleared_by_it(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	ask(test, IB_MGMT_METHOD_GET, IB_SMP_ATTR_SWITCH_INFO, 0);
	ibgw_port_set_link(&fixture->ports[2], true);
	KUNIT_EXPECT_FALSE(test, clear_state_change(test));
	ask(test, IB_MGMT_METHOD_GET, IB_SMP_ATTR_SWITCH_INFO, 0);
	KUNIT_EXPECT_TRUE(test, clear_state_change(test));
}

static void a_directed_route_returns_the_way_it_came(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	struct ib_smp *smp = &fixture->smp;
	u16 next = 0;

	smp->dr_slid = IB_LID_PERMISSIVE;
	smp->dr_dlid = IB_LID_PERMISSIVE;
	smp->hop_cnt = 2;
	smp->hop_ptr = 1;
	smp->initial_path[2] = 3;
	KUNIT_EXPECT_EQ(test, ibgw_dr_receive(&fixture->ports[1], smp, &next), IBGW_DR_PORT);
	KUNIT_EXPECT_EQ(test, next, 3);
	KUNIT_EXPECT_EQ(test, ibgw_dr_receive(&fixture->ports[2], smp, &next), IBGW_DR_ARRIVED);

	smp->status = IB_SMP_DIRECTION;
	KUNIT_EXPECT_EQ(test, ibgw_dr_reply(smp, &next), IBGW_DR_PORT);
	KUNIT_EXPECT_EQ(test, next, 2);
	KUNIT_EXPECT_EQ(test, ibgw_dr_receive(&fixture->ports[3], smp, &next), IBGW_DR_PORT);
	KUNIT_EXPECT_EQ(test, next, 1);
}

static void hops_beyond_the_path_are_discarded(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	u16 next;

	fixture->smp.hop_cnt = IB_SMP_MAX_PATH_HOPS;
	fixture->smp.hop_ptr = IB_SMP_MAX_PATH_HOPS;
	KUNIT_EXPECT_EQ(test, ibgw_dr_receive(fixture->ports, &fixture->smp, &next),
			IBGW_DR_DISCARD);
	fixture->smp.hop_cnt = 1;
	fixture->smp.status = IB_SMP_DIRECTION;
	KUNIT_EXPECT_EQ(test, ibgw_dr_receive(fixture->ports, &fixture->smp, &next),
			IBGW_DR_DISCARD);
}

static bool admits(struct ibgw_node *node, u8 method, u64 mkey)
{
	const struct ib_smp smp = { .method = method, .mkey = cpu_to_be64(mkey) };

	return ibgw_mkey_admits(node, &smp, 1);
}

static void an_mkey_guards_by_its_level_until_its_lease_runs_out(struct kunit *test)
{
	struct ibgw_node *node = &((struct fixture *)test->priv)->node;
	const struct ib_smp keyless = {};
	u8 level;

	KUNIT_EXPECT_TRUE(test, admits(node, IB_MGMT_METHOD_SET, 1));
	node->mkey = cpu_to_be64(7);
	for (level = 0; level < 4; level++) {
		node->mkey_protection = level;
		KUNIT_EXPECT_TRUE(test, admits(node, IB_MGMT_METHOD_SET, 7));
		KUNIT_EXPECT_FALSE(test, admits(node, IB_MGMT_METHOD_SET, 1));
		KUNIT_EXPECT_EQ(test, admits(node, IB_MGMT_METHOD_GET, 1), level < 2);
		KUNIT_EXPECT_EQ(test, !!ibgw_mkey_read(node, &keyless), !level);
	}
	KUNIT_EXPECT_EQ(test, node->mkey_violations, 6);

	node->mkey_lease = cpu_to_be16(1000);
	KUNIT_EXPECT_FALSE(test, admits(node, IB_MGMT_METHOD_GET, 1));
	KUNIT_EXPECT_TRUE(test, admits(node, IB_MGMT_METHOD_GET, 7));
	node->mkey_lease_end = jiffies;
	KUNIT_EXPECT_FALSE(test, admits(node, IB_MGMT_METHOD_GET, 1));
	node->mkey_lease_end = jiffies;
	KUNIT_EXPECT_TRUE(test, admits(node, IB_MGMT_METHOD_GET, 1));
	KUNIT_EXPECT_FALSE(test, admits(node, IB_MGMT_METHOD_SET, 1));
}

static void a_port_enforces_membership_at_any_index(struct kunit *test)
{
	static const struct { u16 entry, pkey; bool in, out; } rules[] = {
		{ 0x8005, 0x8005, true, true }, { 0x8005, 0x0005, true, true },
		{ 0x0005, 0x8005, false, true }, { 0x0005, 0x0005, true, false },
		{ 0x8005, 0x8006, false, false }, { 0x8000, 0x8000, false, false },
	};
	struct { struct ibgw_lrh lrh; struct ibgw_bth bth; } packet = {};
	struct ibgw_port *port = &((struct fixture *)test->priv)->ports[1];
	int i, index;

	port->enforcement = IBGW_ENFORCE_INBOUND | IBGW_ENFORCE_OUTBOUND;
	for (index = 0; index < IBGW_PKEYS; index += IBGW_PKEYS - 1) {
		for (i = 0; i < ARRAY_SIZE(rules); i++) {
			port->pkeys[index] = rules[i].entry;
			packet.bth.pkey = cpu_to_be16(rules[i].pkey);
			KUNIT_EXPECT_EQ(test, rules[i].in,
					ibgw_port_admits(port, &packet.lrh, IBGW_ENFORCE_INBOUND));
			KUNIT_EXPECT_EQ(test, rules[i].out,
					ibgw_port_admits(port, &packet.lrh, IBGW_ENFORCE_OUTBOUND));
		}
	}
	KUNIT_EXPECT_EQ(test, atomic64_read(&port->counters[IBGW_PORT_RCV_CONSTRAINTS]), 6);
}

static struct ibgw_node *make_active_ca(struct kunit *test)
{
	struct fixture *fixture = test->priv;

	memset(fixture, 0, sizeof(*fixture));
	ibgw_node_init(&fixture->node, &ops, 1, fixture->ports, 1, NULL);
	fixture->node.lid = 2;
	fixture->node.sm_lid = 1;
	fixture->node.mkey = cpu_to_be64(7);
	ibgw_port_set_link(fixture->ports, true);
	ibgw_port_set_state(fixture->ports, IB_PORT_ACTIVE);
	return &fixture->node;
}

/* The number of the trap that is due @seconds after the last, or zero. The fixture keeps it. */
static u16 trap_after(struct kunit *test, unsigned long seconds)
{
	struct fixture *fixture = test->priv;
	struct ibgw_packet pkt;
	struct sk_buff *skb;

	fixture->node.last_trap = jiffies - seconds * HZ;
	skb = ibgw_trap_build_change(&fixture->node);
	if (!skb)
		return 0;
	KUNIT_ASSERT_EQ(test, ibgw_skb_verify(skb, &pkt), IBGW_PASS);
	memcpy(&fixture->smp, ibgw_packet_payload(&pkt), sizeof(fixture->smp));
	kfree_skb(skb);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(fixture->smp.mkey), 0);
	return be16_to_cpu(((struct ib_mad_notice_attr *)fixture->smp.data)->trap_num);
}

static enum ibgw_mad_verdict repress(struct kunit *test, u64 mkey)
{
	struct fixture *fixture = test->priv;

	fixture->smp.method = IB_MGMT_METHOD_TRAP_REPRESS;
	fixture->smp.mkey = cpu_to_be64(mkey);
	return ibgw_agent_process(fixture->ports, (struct ib_mad *)&fixture->smp, 1);
}

static void each_change_is_trapped_until_it_is_repressed(struct kunit *test)
{
	struct ib_mad_notice_attr *notice = (void *)((struct fixture *)test->priv)->smp.data;
	struct ibgw_node *node = make_active_ca(test);

	KUNIT_EXPECT_EQ(test, trap_after(test, 2), 0);
	node->system_guid = 9;
	ibgw_node_changed(node, IBGW_CHANGE_SYSTEM_GUID);
	ibgw_node_changed(node, IBGW_CHANGE_DESCRIPTION);
	KUNIT_EXPECT_EQ(test, trap_after(test, 2), 144);
	KUNIT_EXPECT_EQ(test, notice->details.ntc_144.change_flags, IB_NOTICE_TRAP_NODE_DESC_CHG);
	KUNIT_EXPECT_EQ(test, repress(test, 1), IBGW_MAD_BAD_MKEY);
	KUNIT_EXPECT_EQ(test, trap_after(test, 2), 144);
	KUNIT_EXPECT_EQ(test, repress(test, 7), IBGW_MAD_CONSUMED);

	KUNIT_EXPECT_EQ(test, trap_after(test, 2), 145);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(notice->details.ntc_145.new_sys_guid), 9);
	KUNIT_EXPECT_EQ(test, repress(test, 7), IBGW_MAD_CONSUMED);
	KUNIT_EXPECT_EQ(test, trap_after(test, 2), 0);
}

static void an_unanswered_trap_keeps_to_the_subnet_timeout_and_ends(struct kunit *test)
{
	struct ibgw_node *node = make_active_ca(test);
	int i;

	node->subnet_timeout = 26;	/* 275 s */
	ibgw_node_changed(node, IBGW_CHANGE_CAPABILITIES);
	for (i = 0; i < 3; i++) {
		KUNIT_EXPECT_EQ(test, trap_after(test, 200), 0);
		KUNIT_EXPECT_EQ(test, trap_after(test, 300), 144);
	}
	KUNIT_EXPECT_EQ(test, trap_after(test, 300), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_port_becomes_active_only_by_way_of_armed),
	KUNIT_CASE(tables_are_bounded),
	KUNIT_CASE(a_change_during_a_sweep_is_not_cleared_by_it),
	KUNIT_CASE(an_mkey_guards_by_its_level_until_its_lease_runs_out),
	KUNIT_CASE(a_port_enforces_membership_at_any_index),
	KUNIT_CASE(each_change_is_trapped_until_it_is_repressed),
	KUNIT_CASE(an_unanswered_trap_keeps_to_the_subnet_timeout_and_ends),
	KUNIT_CASE(a_directed_route_returns_the_way_it_came),
	KUNIT_CASE(hops_beyond_the_path_are_discarded),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_mgmt", .init = make_switch, .exit = free_switch, .test_cases = cases
};

kunit_test_suite(suite);
