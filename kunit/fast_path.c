// SPDX-License-Identifier: GPL-2.0-or-later
/* Cached flows beside the gateway's counters, telemetry, pending packets and ageing. */
#include "flow_fixture.h"
#include "gateway/state/qp_pair.h"

static void hits_and_misses_add_up_to_the_translated_packets(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	send_all(gw);
	KUNIT_EXPECT_EQ(test, counter(gw, IBGW_FLOW_CACHE_MISSES), PAIRS * KINDS);
	KUNIT_EXPECT_EQ(test, counter(gw, IBGW_FLOW_CACHE_HITS), 2 * PAIRS * KINDS);
	KUNIT_EXPECT_EQ(test, counter(gw, IBGW_TO_ROCE_PACKETS) + counter(gw, IBGW_TO_IB_PACKETS),
			3 * PAIRS * KINDS);
}

static u64 packets_in_flow_stats(struct ibgw_gateway *gw)
{
	const struct ibgw_flow_stats *stats;
	unsigned long index;
	u64 packets = 0;

	rcu_read_lock();
	xa_for_each(&gw->flow_stats.list, index, stats)
		packets += atomic64_read(&stats->packets);
	rcu_read_unlock();
	return packets;
}

static void set_telemetry(struct ibgw_gateway *gw, bool enabled, u32 limit)
{
	struct ibgw_telemetry_settings settings = gw->flow_stats.settings;

	settings.enabled = enabled;
	settings.limit = limit;
	rtnl_lock();
	ibgw_flow_stats_set(gw, &settings);
	rtnl_unlock();
}

static void flows_do_not_depend_on_telemetry(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	set_telemetry(gw, false, IBGW_MAX_FLOW_STATS);
	EXPECT_ENDED(test, 0);
	KUNIT_EXPECT_EQ(test, packets_in_flow_stats(gw), 0);

	/* The first pair's RC and UD flows toward RoCE share the one entry. */
	set_telemetry(gw, true, 1);
	EXPECT_ENDED(test, 0);
	KUNIT_EXPECT_EQ(test, packets_in_flow_stats(gw), 2);
	KUNIT_EXPECT_EQ(test, counter(gw, IBGW_UNMETERED_PACKETS), PAIRS * KINDS - 2);
	set_peer_lid(test, SECOND, SPARE_LID);
	set_peer_lid(test, SECOND, peer_lids[SECOND]);
	EXPECT_ENDED(test, FIRST_PAIR << KINDS);
	EXPECT_ENDED(test, 0);

	set_telemetry(gw, true, IBGW_MAX_FLOW_STATS);
	EXPECT_ENDED(test, 0);
	KUNIT_EXPECT_EQ(test, packets_in_flow_stats(gw), 3 * 2 + PAIRS * KINDS);
}

static void make_wait(struct ibgw_gateway *gw, u32 pair, u8 protocol)
{
	const struct ethhdr eth = eth_toward(pair % PAIRS);
	struct ibgw_packet pkt;
	struct sk_buff *skb = roce_packet(&pkt, pair, 0);

	ip_hdr(skb)->protocol = protocol;
	ibgw_packets_begin();
	if (!ibgw_pending_add(gw, skb, &eth, IBGW_DROP_UNKNOWN_PEER))
		kfree_skb(skb);
	ibgw_packets_end();
}

static void end_flows_to_ib(struct kunit *test, u32 pair)
{
	struct ibgw_host_path path = path_of(pair);

	path.mtu = IB_MTU_1024;
	set_path(test, path);
}

static void only_its_own_pending_packets_delay_a_flow(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	mutex_lock(&gw->fabric.lock);
	make_wait(gw, PAIRS, IPPROTO_UDP);
	make_wait(gw, FIRST, IPPROTO_ICMP);
	EXPECT_ENDED(test, 0);
	end_flows_to_ib(test, FIRST);
	end_flows_to_ib(test, SECOND);
	make_wait(gw, SECOND, IPPROTO_UDP);
	EXPECT_ENDED(test, TO_IB | TO_IB << KINDS);
	EXPECT_ENDED(test, TO_IB << KINDS);
	KUNIT_EXPECT_EQ(test, gw->pending->backlog.total, 2);

	/* Had the first of the three added a flow, a new packet could have passed the others. */
	ibgw_pending_retry(gw, true);
	EXPECT_ENDED(test, TO_IB << KINDS);
	EXPECT_ENDED(test, 0);
	mutex_unlock(&gw->fabric.lock);
}

static void the_fast_path_keeps_a_qp_pair_in_use(struct kunit *test)
{
	struct ibgw_cm_mad mad = request_from(QPN);
	struct ibgw_gateway *gw = test->priv;
	const unsigned long start = jiffies;
	struct ibgw_qp_pair *pair;

	mutex_lock(&gw->fabric.lock);
	ibgw_packets_begin();
	ibgw_qp_pair_snoop(gw, peer_of(gw, FIRST), host_lids[FIRST], &mad, true);
	mad.attribute = htons(IBGW_CM_REP);
	mad.ids.receiver = mad.ids.sender;
	ibgw_qp_pair_snoop(gw, peer_of(gw, FIRST), host_lids[FIRST], &mad, false);
	pair = ibgw_qp_pair_find(gw, peer_of(gw, FIRST), QPN);
	ibgw_packets_end();
	pair->used -= 3600 * HZ;
	EXPECT_ENDED(test, 0);
	age(gw, IBGW_FLOW_REFRESH_S);
	KUNIT_EXPECT_TRUE(test, time_after_eq(pair->used, start));
	mutex_unlock(&gw->fabric.lock);
}

static void the_worker_evicts_idle_flows(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	age(gw, 30);
	WAIT_UNTIL(test, counter(gw, IBGW_FLOW_CACHE_EVICTIONS) == PAIRS * KINDS);
	EXPECT_ENDED(test, BOTH_PAIRS);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(hits_and_misses_add_up_to_the_translated_packets),
	KUNIT_CASE(flows_do_not_depend_on_telemetry),
	KUNIT_CASE(only_its_own_pending_packets_delay_a_flow),
	KUNIT_CASE(the_fast_path_keeps_a_qp_pair_in_use),
	KUNIT_CASE(the_worker_evicts_idle_flows),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_fast_path", .init = create_flows, .exit = destroy_gateway,
	.test_cases = cases
};

kunit_test_suite(suite);
