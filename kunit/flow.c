// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which cached flows each kind of change ends. Most changes concern only the first pair. A case
 * fails if a flow outlives its change, and also if a flow ends without cause.
 */
#include <net/ip6_route.h>

#include "flow_fixture.h"
#include "gateway/rdma/flow.h"
#include "gateway/rdma/inlet.h"
#include "gateway/state/connection.h"
#include "qos/uplink.h"

#define ROCE_DSCP	26

static void set_port_options(struct kunit *test, u8 port, u8 vls, u8 enforcement)
{
	modify_root(test, IB_SMP_ATTR_PORT_INFO, port,
		    offsetof(struct ib_port_info, operationalvl_pei_peo_fpi_fpo),
		    vls << 4 | enforcement);
}

static void set_switch_pkey(struct kunit *test, u8 port, unsigned int index, u16 pkey)
{
	modify16(test, root_port(test->priv, IBGW_HCA_PORT), IB_SMP_ATTR_PKEY_TABLE, port << 16,
		 index * sizeof(pkey), pkey);
}

static void a_sweep_a_new_host_and_a_new_peer_end_nothing(struct kunit *test)
{
	const struct in6_addr address = peer_address(PAIRS);
	struct ibgw_host_path new_host = path_of(FIRST);
	struct ibgw_gateway *gw = test->priv;

	configure(test);
	new_host.gid.s6_addr32[3] = htonl(1 + PAIRS);
	new_host.lid = SPARE_LID;
	set_path(test, new_host);
	hear(gw, SPARE_LID, host_address(PAIRS));
	route_lid(test, SPARE_LID, IBGW_HCA_PORT);
	set_top_lid(test, 100);
	set_switch_pkey(test, IBGW_HCA_PORT, 1, 0x8005);
	rtnl_lock();
	add_peer(test, PAIRS);
	KUNIT_EXPECT_EQ(test, ibgw_peer_del(gw->partitions, &address), 0);
	KUNIT_EXPECT_EQ(test, ibgw_qos_apply(&gw->qos, &gw->qos.settings, NULL), 0);
	rtnl_unlock();
	EXPECT_ENDED(test, 0);
	KUNIT_EXPECT_EQ(test, counter(gw, IBGW_FLOW_CACHE_INVALIDATIONS), 0);
}

static void a_host_gets_another_lid(struct kunit *test)
{
	struct ibgw_host_path path = path_of(FIRST);

	path.lid = SPARE_LID;
	set_path(test, path);
	EXPECT_ENDED(test, FIRST_PAIR);
	KUNIT_EXPECT_EQ(test, counter(test->priv, IBGW_FLOW_CACHE_INVALIDATIONS), KINDS);
}

static void another_host_takes_a_lid(struct kunit *test)
{
	struct ibgw_host_path path = path_of(FIRST);

	path.gid.s6_addr32[3] = htonl(1 + PAIRS);
	set_path(test, path);
	EXPECT_ENDED(test, FIRST_PAIR);
}

static void the_path_to_a_host_changes(struct kunit *test)
{
	struct ibgw_host_path path = path_of(FIRST);

	path.sl++;
	set_path(test, path);
	EXPECT_ENDED(test, TO_IB);
	path.mtu = IB_MTU_1024;
	set_path(test, path);
	EXPECT_ENDED(test, TO_IB);
}

/* Packets to it then need a GRH. */
static void a_hosts_gid_becomes_its_address(struct kunit *test)
{
	struct ibgw_host_path path = path_of(FIRST);

	path.gid = host_address(FIRST);
	set_path(test, path);
	EXPECT_ENDED(test, TO_IB);
}

static void a_host_is_forgotten(struct kunit *test)
{
	const struct ibgw_host_path path = path_of(FIRST);
	struct ibgw_gateway *gw = test->priv;

	local_bh_disable();
	ibgw_host_set_absent(gw->partitions, &path.gid);
	local_bh_enable();
	EXPECT_ENDED(test, 0);
	list_first_entry(&gw->hosts.absent, struct ibgw_host, absence)->absent_since -= 3600 * HZ;
	local_bh_disable();
	ibgw_host_set_absent(gw->partitions, &path.gid);
	local_bh_enable();
	EXPECT_ENDED(test, FIRST_PAIR);
}

static void a_host_loses_its_address(struct kunit *test)
{
	hear(test->priv, host_lids[SECOND], host_address(FIRST));
	EXPECT_ENDED(test, TO_ROCE);
}

static void a_hosts_datagrams_get_another_source(struct kunit *test)
{
	const struct in6_addr other = host_address(PAIRS);
	struct ibgw_gateway *gw = test->priv;

	hear(gw, host_lids[FIRST], other);
	EXPECT_ENDED(test, 0);
	ibgw_packets_begin();
	ibgw_address_used(gw->partitions, ibgw_host_by_lid(gw->partitions, host_lids[FIRST]),
			  &other);
	ibgw_packets_end();
	EXPECT_ENDED(test, UD_TO_ROCE);
}

static void connect(struct ibgw_gateway *gw, u32 qpn, struct in6_addr address)
{
	const struct ibgw_cm_mad mad = request_from(qpn);

	ibgw_packets_begin();
	ibgw_connection_open(gw, peer_of(gw, FIRST), &mad,
			     ibgw_host_by_lid(gw->partitions, host_lids[FIRST]), &address);
	ibgw_packets_end();
}

/* Leaves the first pair's RC flow with the source of a connection that has been closed. */
static void connect_and_close(struct kunit *test)
{
	const struct ibgw_cm_mad mad = { .attribute = htons(IBGW_CM_DREQ),
					 .ids.sender = htonl(QPN) };
	struct ibgw_gateway *gw = test->priv;

	connect(gw, QPN, host_address(PAIRS));
	send_all(gw);
	ibgw_packets_begin();
	ibgw_connection_follow(gw, peer_of(gw, FIRST), &mad,
			       ibgw_host_by_lid(gw->partitions, host_lids[FIRST]), true);
	ibgw_packets_end();
	EXPECT_ENDED(test, 0);
}

static void a_qp_connects_to_another_address_and_back(struct kunit *test)
{
	connect(test->priv, QPN + 1, host_address(PAIRS));
	EXPECT_ENDED(test, 0);
	connect(test->priv, QPN, host_address(PAIRS));
	EXPECT_ENDED(test, RC_TO_ROCE);
	connect(test->priv, QPN, host_address(FIRST));
	EXPECT_ENDED(test, RC_TO_ROCE);
}

static void a_closed_connection_expires(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	connect_and_close(test);
	mutex_lock(&gw->fabric.lock);
	ibgw_connections_age(gw, jiffies + 3600 * HZ);
	mutex_unlock(&gw->fabric.lock);
	EXPECT_ENDED(test, RC_TO_ROCE);
}

static void a_closed_connection_is_evicted(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	connect_and_close(test);
	gw->connections.limit = 1;
	connect(gw, QPN + 1, host_address(PAIRS));
	EXPECT_ENDED(test, RC_TO_ROCE);
}

static void a_peer_is_deleted(struct kunit *test)
{
	const struct in6_addr address = peer_address(FIRST);
	struct ibgw_gateway *gw = test->priv;

	rtnl_lock();
	KUNIT_EXPECT_EQ(test, ibgw_peer_del(gw->partitions, &address), 0);
	rtnl_unlock();
	EXPECT_ENDED(test, FIRST_PAIR);
}

static void a_peer_gets_another_mtu(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	mutex_lock(&gw->fabric.lock);
	ibgw_vca_set_mtu(&peer_of(gw, FIRST)->vca, IB_MTU_1024);
	mutex_unlock(&gw->fabric.lock);
	EXPECT_ENDED(test, FIRST_PAIR);
}

static void a_peer_gets_another_lid(struct kunit *test)
{
	set_peer_lid(test, FIRST, SPARE_LID);
	EXPECT_ENDED(test, FIRST_PAIR);
}

static void set_lmc(struct kunit *test, u8 lmc)
{
	modify8(test, &peer_of(test->priv, FIRST)->vca.port, IB_SMP_ATTR_PORT_INFO, 0,
		offsetof(struct ib_port_info, mkeyprot_resv_lmc), lmc);
}

static void a_peer_loses_the_other_lids_of_its_lmc(struct kunit *test)
{
	set_lmc(test, 2);
	set_peer_lid(test, FIRST, peer_lids[FIRST] + 1);
	EXPECT_ENDED(test, TO_IB);
	set_lmc(test, 0);
	EXPECT_ENDED(test, TO_ROCE);
}

/* Returns the ports of the leaf switch that the first peer is then behind. */
static struct ibgw_port *move_behind_leaf(struct kunit *test)
{
	const struct in6_addr first = peer_address(FIRST);
	struct ibgw_gateway *gw = test->priv;
	struct ibgw_port *ports;
	u32 number;

	rtnl_lock();
	ibgw_peer_del(gw->partitions, &first);
	for (number = PAIRS; number < IBGW_DIRECT_VCAS; number++)
		add_peer(test, number);
	add_peer(test, FIRST);
	rtnl_unlock();
	KUNIT_ASSERT_NOT_NULL(test, gw->fabric.leaves[0]);
	ports = gw->fabric.leaves[0]->ports;

	set_peer_lid(test, FIRST, peer_lids[FIRST]);
	route_lid(test, peer_lids[FIRST], IBGW_FIRST_LEAF_PORT);
	modify8(test, ports, IB_SMP_ATTR_SWITCH_INFO, 0, SWITCH_INFO_TOP + 1, peer_lids[FIRST]);
	modify8(test, ports, IB_SMP_ATTR_LINEAR_FORWARD_TABLE, 0, host_lids[FIRST],
		IBGW_LEAF_UPLINK);
	modify8(test, ports, IB_SMP_ATTR_LINEAR_FORWARD_TABLE, 0, peer_lids[FIRST],
		IBGW_LEAF_UPLINK + 1);
	activate(test, root_port(gw, IBGW_FIRST_LEAF_PORT));
	activate(test, &ports[IBGW_LEAF_UPLINK]);
	activate(test, &ports[IBGW_LEAF_UPLINK + 1]);
	activate(test, &peer_of(gw, FIRST)->vca.port);
	return ports;
}

static void a_leaf_switch_changes(struct kunit *test)
{
	struct ibgw_port *leaf = move_behind_leaf(test);

	EXPECT_ENDED(test, FIRST_PAIR);
	EXPECT_ENDED(test, 0);
	modify8(test, leaf, IB_SMP_ATTR_LINEAR_FORWARD_TABLE, 0, host_lids[FIRST], IBGW_NO_PORT);
	EXPECT_ENDED(test, TO_IB);
	modify8(test, leaf, IB_SMP_ATTR_PORT_INFO, IBGW_LEAF_UPLINK,
		offsetof(struct ib_port_info, operationalvl_pei_peo_fpi_fpo), IBGW_ENFORCE_INBOUND);
	EXPECT_ENDED(test, FIRST_PAIR);
}

static void a_peer_becomes_a_limited_member_and_then_none(struct kunit *test)
{
	struct ibgw_port *port = &peer_of(test->priv, FIRST)->vca.port;

	modify16(test, port, IB_SMP_ATTR_PKEY_TABLE, 0, 0, IBGW_DEFAULT_PARTITION);
	EXPECT_ENDED(test, TO_IB);
	modify16(test, port, IB_SMP_ATTR_PKEY_TABLE, 0, 0, 0);
	EXPECT_ENDED(test, FIRST_PAIR);
}

static void a_lid_is_rerouted(struct kunit *test)
{
	route_lid(test, host_lids[FIRST], 1);
	EXPECT_ENDED(test, TO_IB);
	route_lid(test, peer_lids[FIRST], IBGW_NO_PORT);
	EXPECT_ENDED(test, FIRST_PAIR);
}

static void the_forwarding_table_is_cut_short(struct kunit *test)
{
	set_top_lid(test, peer_lids[FIRST] - 1);
	EXPECT_ENDED(test, TO_ROCE);
}

static void a_port_begins_to_enforce_partitions(struct kunit *test)
{
	set_port_options(test, port_toward_peer(FIRST), IBGW_EIGHT_VLS, IBGW_ENFORCE_OUTBOUND);
	EXPECT_ENDED(test, TO_ROCE);
	set_port_options(test, IBGW_HCA_PORT, IBGW_EIGHT_VLS, IBGW_ENFORCE_OUTBOUND);
	EXPECT_ENDED(test, FIRST_PAIR | TO_IB << KINDS);
}

static void a_port_loses_a_pkey(struct kunit *test)
{
	set_switch_pkey(test, port_toward_peer(FIRST), 0, IBGW_PKEY_DEFAULT);
	set_port_options(test, port_toward_peer(FIRST), IBGW_EIGHT_VLS, IBGW_ENFORCE_INBOUND);
	EXPECT_ENDED(test, 0);
	set_switch_pkey(test, port_toward_peer(FIRST), 0, 0);
	EXPECT_ENDED(test, TO_IB);
}

static void an_sl_gets_another_vl(struct kunit *test)
{
	/* Each byte has two SLs. */
	modify_root(test, IB_SMP_ATTR_SL_TO_VL_TABLE, port_toward_peer(FIRST) << 8 | IBGW_HCA_PORT,
		    FIRST_SL / 2, 0x11);
	EXPECT_ENDED(test, TO_IB);
}

static void a_link_gets_fewer_vls(struct kunit *test)
{
	set_port_options(test, IBGW_HCA_PORT, 1, 0);
	EXPECT_ENDED(test, TO_IB);
}

static void a_link_goes_down(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	mutex_lock(&gw->fabric.lock);
	ibgw_port_set_link(root_port(gw, IBGW_HCA_PORT), false);
	mutex_unlock(&gw->fabric.lock);
	EXPECT_ENDED(test, BOTH_PAIRS);
}

static void a_port_is_deleted(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	rtnl_lock();
	ibgw_extport_remove(ibgw_extport_at(&gw->fabric, IBGW_HCA_PORT));
	rtnl_unlock();
	KUNIT_EXPECT_EQ(test, gw->flow_cache.quota.total, 0);
}

static void apply(struct kunit *test, const struct ibgw_qos_settings *settings)
{
	rtnl_lock();
	KUNIT_EXPECT_EQ(test, ibgw_qos_apply(&((struct ibgw_gateway *)test->priv)->qos, settings,
					     NULL), 0);
	rtnl_unlock();
}

static void a_priority_gets_another_dscp_or_sl(struct kunit *test)
{
	struct ibgw_qos_settings settings = ((struct ibgw_gateway *)test->priv)->qos.settings;

	settings.dscp_entries[ROCE_DSCP + 1] = BIT(FIRST_SL);
	apply(test, &settings);
	EXPECT_ENDED(test, TO_ROCE);
	settings.priorities[0].sl = 0;
	apply(test, &settings);
	EXPECT_ENDED(test, TO_IB);
	/* SL 3 then stands for priority 4. */
	swap(settings.priorities[FIRST_SL].sl, settings.priorities[FIRST_SL + 1].sl);
	apply(test, &settings);
	EXPECT_ENDED(test, TO_ROCE);
}

static netdev_tx_t discard(struct sk_buff *skb, struct net_device *dev)
{
	consume_skb(skb);
	return NETDEV_TX_OK;
}

static struct net_device *add_ethernet(struct kunit *test)
{
	static const struct net_device_ops ops = { .ndo_start_xmit = discard };
	struct net_device *dev = alloc_etherdev(0);

	KUNIT_ASSERT_NOT_NULL(test, dev);
	dev->netdev_ops = &ops;
	dev->needs_free_netdev = true;
	eth_hw_addr_random(dev);
	KUNIT_ASSERT_EQ(test, register_netdev(dev), 0);
	return dev;
}

/* The batches of a lossless priority then have to fit its headroom. */
static void an_uplink_comes_and_goes(struct kunit *test)
{
	struct net_device *dev = add_ethernet(test);
	struct ibgw_uplink *uplink = kunit_kzalloc(test, sizeof(*uplink), GFP_KERNEL);
	struct Qdisc *sch = kunit_kzalloc(test, sizeof(*sch), GFP_KERNEL);
	struct ibgw_qos *qos = &((struct ibgw_gateway *)test->priv)->qos;

	sch->dev_queue = netdev_get_tx_queue(dev, 0);
	uplink->sch = sch;
	rcu_assign_pointer(qos->uplinks[0], uplink);
	apply(test, &qos->settings);
	EXPECT_ENDED(test, TO_ROCE);
	RCU_INIT_POINTER(qos->uplinks[0], NULL);
	apply(test, &qos->settings);
	EXPECT_ENDED(test, TO_ROCE);
	unregister_netdev(dev);
}

static enum ibgw_drop refuse(struct ibgw_bypass *bypass, struct sk_buff *skb)
{
	return IBGW_DROP_UNSUPPORTED;
}

static void set_bypass(struct ibgw_gateway *gw, struct ibgw_bypass *bypass)
{
	rtnl_lock();
	ibgw_gateway_set_bypass(gw, bypass);
	rtnl_unlock();
}

static void a_relay_takes_the_netdev(struct kunit *test)
{
	static struct ibgw_bypass bypass = { .transmit = refuse };

	set_bypass(test->priv, &bypass);
	EXPECT_ENDED(test, TO_IB | TO_IB << KINDS);
	set_bypass(test->priv, NULL);
}

/* Under RCU: the first pair's flow toward InfiniBand, at the netdev or at a shortcut. */
static struct ibgw_flow *flow_to_ib(struct ibgw_gateway *gw, bool shortcut, bool add)
{
	const struct ethhdr eth = eth_toward(FIRST);
	struct ibgw_flow_key key;
	struct ibgw_packet pkt;
	struct sk_buff *skb = roce_packet(&pkt, FIRST, 0);
	struct ibgw_flow *flow;

	ibgw_flow_key_from_netdev(&key, skb, &pkt, &eth);
	flow = ibgw_flow_find(gw, &key);
	ibgw_flow_key_from_shortcut(&key, 1, &pkt);
	if (shortcut)
		flow = add ? ibgw_flow_for_shortcut(flow, &key, &pkt) :
			     ibgw_flow_find(gw, &key);
	kfree_skb(skb);
	return flow;
}

static bool has_shortcut_flow(struct ibgw_gateway *gw, bool add)
{
	bool found;

	ibgw_packets_begin();
	found = flow_to_ib(gw, true, add);
	ibgw_packets_end();
	return found;
}

static void a_shortcuts_packets_get_another_priority(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;
	struct ibgw_qos_settings settings = gw->qos.settings;

	KUNIT_EXPECT_TRUE(test, has_shortcut_flow(gw, true));
	apply(test, &settings);
	KUNIT_EXPECT_TRUE(test, has_shortcut_flow(gw, false));
	settings.trust_pcp = true;
	apply(test, &settings);
	KUNIT_EXPECT_FALSE(test, has_shortcut_flow(gw, false));

	settings.trust_pcp = false;
	apply(test, &settings);
	KUNIT_EXPECT_TRUE(test, has_shortcut_flow(gw, true));
	settings.dscp_entries[0] = BIT(1);
	apply(test, &settings);
	KUNIT_EXPECT_FALSE(test, has_shortcut_flow(gw, false));
}

/* As when the VLAN's egress map has changed, which nothing tells the gateway. */
static void a_shortcut_follows_the_priority_that_the_netdev_sees(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;
	struct ibgw_qos_settings settings = gw->qos.settings;
	const struct ethhdr eth = eth_toward(FIRST);
	struct ibgw_flow *model, *flow;
	struct ibgw_flow_key key;
	struct ibgw_packet pkt;
	struct sk_buff *skb;

	settings.trust_pcp = true;
	apply(test, &settings);
	KUNIT_EXPECT_TRUE(test, has_shortcut_flow(gw, true));

	ibgw_packets_begin();
	send_to_ib(gw, FIRST, 1);
	skb = roce_packet(&pkt, FIRST, 0);
	skb->priority = 1;
	ibgw_flow_key_from_netdev(&key, skb, &pkt, &eth);
	model = ibgw_flow_find(gw, &key);
	ibgw_flow_key_from_shortcut(&key, 1, &pkt);
	flow = model ? ibgw_flow_for_shortcut(model, &key, &pkt) : NULL;
	KUNIT_EXPECT_TRUE(test, flow && flow->priority == 1 && flow == ibgw_flow_find(gw, &key));
	KUNIT_EXPECT_TRUE(test, model && model->entry.shadowed);
	ibgw_packets_end();
	kfree_skb(skb);
}

/* Gives a flow an IP route, and returns whether it still had one. */
static bool renew_ip_route(struct ibgw_gateway *gw)
{
	struct ibgw_ip_route route = { dst_clone(&init_net.ipv6.ip6_null_entry->dst) };
	struct ibgw_flow *flow;
	bool had;

	ibgw_packets_begin();
	flow = flow_to_ib(gw, false, false);
	had = rcu_access_pointer(flow->dst);
	ibgw_flow_set_ip_route(flow, route);
	ibgw_packets_end();
	return had;
}

static void ip_routes_end_with_a_shortcut_or_with_time_but_flows_stay(struct kunit *test)
{
	struct net_device *dev = add_ethernet(test);
	struct ibgw_gateway *gw = test->priv;

	rtnl_lock();
	/* The worker's ageing would end the routes too. */
	mutex_lock(&gw->fabric.lock);
	renew_ip_route(gw);
	KUNIT_EXPECT_TRUE(test, renew_ip_route(gw));
	KUNIT_EXPECT_EQ(test, ibgw_shortcut_add(gw, dev, NULL), 0);
	KUNIT_EXPECT_FALSE(test, renew_ip_route(gw));
	KUNIT_EXPECT_EQ(test, ibgw_shortcut_del(gw, dev), 0);
	KUNIT_EXPECT_FALSE(test, renew_ip_route(gw));
	age(gw, IBGW_FLOW_REFRESH_S);
	KUNIT_EXPECT_FALSE(test, renew_ip_route(gw));
	mutex_unlock(&gw->fabric.lock);
	rtnl_unlock();
	unregister_netdev(dev);
	EXPECT_ENDED(test, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_sweep_a_new_host_and_a_new_peer_end_nothing),
	KUNIT_CASE(a_host_gets_another_lid),
	KUNIT_CASE(another_host_takes_a_lid),
	KUNIT_CASE(the_path_to_a_host_changes),
	KUNIT_CASE(a_hosts_gid_becomes_its_address),
	KUNIT_CASE(a_host_is_forgotten),
	KUNIT_CASE(a_host_loses_its_address),
	KUNIT_CASE(a_hosts_datagrams_get_another_source),
	KUNIT_CASE(a_qp_connects_to_another_address_and_back),
	KUNIT_CASE(a_closed_connection_expires),
	KUNIT_CASE(a_closed_connection_is_evicted),
	KUNIT_CASE(a_peer_is_deleted),
	KUNIT_CASE(a_peer_gets_another_mtu),
	KUNIT_CASE(a_peer_gets_another_lid),
	KUNIT_CASE(a_peer_loses_the_other_lids_of_its_lmc),
	KUNIT_CASE(a_leaf_switch_changes),
	KUNIT_CASE(a_peer_becomes_a_limited_member_and_then_none),
	KUNIT_CASE(a_lid_is_rerouted),
	KUNIT_CASE(the_forwarding_table_is_cut_short),
	KUNIT_CASE(a_port_begins_to_enforce_partitions),
	KUNIT_CASE(a_port_loses_a_pkey),
	KUNIT_CASE(an_sl_gets_another_vl),
	KUNIT_CASE(a_link_gets_fewer_vls),
	KUNIT_CASE(a_link_goes_down),
	KUNIT_CASE(a_port_is_deleted),
	KUNIT_CASE(a_priority_gets_another_dscp_or_sl),
	KUNIT_CASE(an_uplink_comes_and_goes),
	KUNIT_CASE(a_relay_takes_the_netdev),
	KUNIT_CASE(a_shortcuts_packets_get_another_priority),
	KUNIT_CASE(a_shortcut_follows_the_priority_that_the_netdev_sees),
	KUNIT_CASE(ip_routes_end_with_a_shortcut_or_with_time_but_flows_stay),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_flow", .init = create_flows, .exit = destroy_gateway, .test_cases = cases
};

kunit_test_suite(suite);
