// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which cached flows each kind of change ends. Two hosts each talk to a peer of their own through
 * the local HCA's port, and the test is the subnet manager. Most changes concern only the first
 * pair. A case fails if a flow outlives its change, and also if a flow ends without cause.
 */
#include "gateway.h"
#include "gateway/control/peer_ops.h"
#include "gateway/rdma/flow.h"
#include "gateway/rdma/shortcut_dev.h"
#include "gateway/state/connection.h"
#include "gateway/state/qp_pair.h"
#include "mgmt/agent.h"
#include "qos/uplink.h"
#include "switch/extport.h"
#include "switch/internal.h"
#include "switch/topology.h"
#include "wire/cm.h"
#include "wire/crc.h"

#define FIRST		0
#define SECOND		1
#define PAIRS		2
#define QPN		17
#define QKEY		0x1234
#define FIRST_SL	3
#define SPARE_LID	9
#define ROCE_DSCP	26
#define SWITCH_INFO_TOP	6	/* the offset of LinearFDBTop */

/* The flows of the first pair. Those of the second are the next three bits. */
#define RC_TO_ROCE	BIT(0)
#define UD_TO_ROCE	BIT(1)
#define TO_IB		BIT(2)
#define KINDS		3
#define TO_ROCE		(RC_TO_ROCE | UD_TO_ROCE)
#define FIRST_PAIR	(TO_ROCE | TO_IB)
#define BOTH_PAIRS	(FIRST_PAIR | FIRST_PAIR << KINDS)

static const u16 host_lids[PAIRS] = { 6, 5 }, peer_lids[PAIRS] = { 21, 20 };
static const u8 sls[PAIRS] = { FIRST_SL, 0 };

static struct in6_addr address_of(u32 network, u32 number)
{
	struct in6_addr address;

	ipv6_addr_set_v4mapped(htonl(network + 1 + number), &address);
	return address;
}

static struct in6_addr host_address(u32 number)
{
	return address_of(0xc0000200, number);
}

static struct in6_addr peer_address(u32 pair)
{
	return address_of(0xc6336400, pair);
}

/* Only the test removes peers. */
static struct ibgw_peer *peer_of(struct ibgw_gateway *gw, u32 pair)
{
	const struct in6_addr address = peer_address(pair);
	struct ibgw_peer *peer;

	rcu_read_lock();
	peer = ibgw_peer_find(gw->partitions, &address);
	rcu_read_unlock();
	return peer;
}

static struct ibgw_port *root_port(struct ibgw_gateway *gw, u8 number)
{
	return &gw->fabric.root->ports[number];
}

/* The gateway port has the first. */
static u8 port_toward_peer(u32 pair)
{
	return IBGW_FIRST_VCA_PORT + 1 + pair;
}

static struct ibgw_host_path path_of(u32 pair)
{
	struct ibgw_host_path path = { host_address(pair), host_lids[pair], sls[pair], IB_MTU_4096,
				       .confirmed = true };

	/* Only the subnet prefix keeps the GID from being the host's address. */
	path.gid.s6_addr16[0] = htons(0xfe80);
	return path;
}

static void set_path(struct kunit *test, struct ibgw_host_path path)
{
	struct ibgw_gateway *gw = test->priv;
	enum ibgw_drop drop;

	ibgw_packets_begin();
	drop = ibgw_host_set_path(gw->partitions, &path);
	ibgw_packets_end();
	KUNIT_EXPECT_EQ(test, drop, IBGW_PASS);
}

static void hear(struct ibgw_gateway *gw, u16 lid, struct in6_addr address)
{
	ibgw_packets_begin();
	ibgw_address_heard(gw->partitions, ibgw_host_by_lid(gw->partitions, lid), &address, QPN,
			   false);
	ibgw_packets_end();
}

static void ask(struct kunit *test, struct ibgw_port *port, struct ib_smp *smp, u8 method)
{
	struct ibgw_gateway *gw = test->priv;

	smp->method = method;
	mutex_lock(&gw->fabric.lock);
	KUNIT_EXPECT_EQ(test, ibgw_agent_process(port, (struct ib_mad *)smp, 1), IBGW_MAD_REPLY);
	mutex_unlock(&gw->fabric.lock);
	KUNIT_EXPECT_EQ(test, be16_to_cpu(smp->status), 0);
}

/* Gets an attribute of the node that has @port, and sets it with @len other bytes at @offset. */
static void modify(struct kunit *test, struct ibgw_port *port, __be16 attribute, u32 modifier,
		   size_t offset, const void *bytes, size_t len)
{
	struct ib_smp smp = { .attr_id = attribute, .attr_mod = cpu_to_be32(modifier) };
	struct ib_port_info *info = (struct ib_port_info *)smp.data;

	ib_init_query_mad(&smp);
	ask(test, port, &smp, IB_MGMT_METHOD_GET);
	if (attribute == IB_SMP_ATTR_PORT_INFO) {
		info->linkspeed_portstate = IB_PORT_NOP;
		info->portphysstate_linkdown = 0;
	}
	memcpy(smp.data + offset, bytes, len);
	ask(test, port, &smp, IB_MGMT_METHOD_SET);
}

static void modify8(struct kunit *test, struct ibgw_port *port, __be16 attribute, u32 modifier,
		    size_t offset, u8 value)
{
	modify(test, port, attribute, modifier, offset, &value, 1);
}

static void modify_root(struct kunit *test, __be16 attribute, u32 modifier, size_t offset, u8 value)
{
	modify8(test, root_port(test->priv, IBGW_HCA_PORT), attribute, modifier, offset, value);
}

static void modify16(struct kunit *test, struct ibgw_port *port, __be16 attribute, u32 modifier,
		     size_t offset, u16 value)
{
	const __be16 field = cpu_to_be16(value);

	modify(test, port, attribute, modifier, offset, &field, sizeof(field));
}

static void route_lid(struct kunit *test, u16 lid, u8 port)
{
	modify_root(test, IB_SMP_ATTR_LINEAR_FORWARD_TABLE, 0, lid, port);
}

static void set_top_lid(struct kunit *test, u8 lid)
{
	modify_root(test, IB_SMP_ATTR_SWITCH_INFO, 0, SWITCH_INFO_TOP + 1, lid);
}

static void set_peer_lid(struct kunit *test, u32 pair, u16 lid)
{
	modify16(test, &peer_of(test->priv, pair)->vca.port, IB_SMP_ATTR_PORT_INFO, 0,
		 offsetof(struct ib_port_info, lid), lid);
}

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

static void activate(struct kunit *test, struct ibgw_port *port)
{
	u8 state;

	for (state = IB_PORT_ARMED; state <= IB_PORT_ACTIVE; state++)
		modify(test, port, IB_SMP_ATTR_PORT_INFO, port->number,
		       offsetof(struct ib_port_info, linkspeed_portstate), &state, 1);
}

static void configure(struct kunit *test)
{
	u32 pair;

	set_top_lid(test, peer_lids[FIRST]);
	for (pair = 0; pair < PAIRS; pair++) {
		set_peer_lid(test, pair, peer_lids[pair]);
		route_lid(test, peer_lids[pair], port_toward_peer(pair));
		route_lid(test, host_lids[pair], IBGW_HCA_PORT);
		set_path(test, path_of(pair));
		hear(test->priv, host_lids[pair], host_address(pair));
	}
}

static struct sk_buff *alloc_packet(struct ibgw_packet *pkt, bool datagram)
{
	const struct ibgw_datagram ud = { QPN, QPN, QKEY };

	return datagram ? ibgw_skb_alloc_datagram(pkt, &ud, 0) :
			  ibgw_skb_alloc_packet(pkt, IBGW_SEND_ONLY, QPN, 0, 0);
}

static void send_to_roce(struct ibgw_gateway *gw, u32 pair, bool datagram)
{
	const struct ibgw_ib_path path = { .slid = host_lids[pair], .dlid = peer_lids[pair],
					   .sl = sls[pair], .pkey = IBGW_PKEY_DEFAULT };
	struct ibgw_extport *extport = ibgw_extport_at(&gw->fabric, IBGW_HCA_PORT);
	struct ibgw_packet pkt;
	struct sk_buff *skb = alloc_packet(&pkt, datagram);

	ibgw_skb_seal(skb, &pkt, &path);
	if (!extport->link.ops->receive(&extport->link, skb))
		kfree_skb(skb);
	extport->link.ops->poll(&extport->link, 0);
}

static struct sk_buff *roce_packet(struct ibgw_packet *pkt, u32 pair, u8 dscp)
{
	const struct ibgw_roce_path path = { .source = peer_address(pair),
					     .destination = host_address(pair),
					     .traffic_class = dscp << IBGW_DSCP_SHIFT };
	struct sk_buff *skb = alloc_packet(pkt, false);

	ibgw_address_roce(pkt, &path);
	ibgw_skb_follow(skb, pkt);
	ibgw_icrc_seal(pkt);
	skb_reset_network_header(skb);
	return skb;
}

static struct ethhdr eth_toward(u32 pair)
{
	const struct ibgw_host_path path = path_of(pair);
	struct ethhdr eth = { .h_proto = htons(ETH_P_IP) };

	ibgw_host_mac(&path.gid, IBGW_DEFAULT_PARTITION, eth.h_dest);
	return eth;
}

/* Priority 0 takes the SL of the host's path. */
static void send_to_ib(struct ibgw_gateway *gw, u32 pair, u8 priority)
{
	struct ibgw_packet pkt;
	struct sk_buff *skb = roce_packet(&pkt, pair, 0);

	*(struct ethhdr *)skb_push(skb, ETH_HLEN) = eth_toward(pair);
	skb->dev = gw->dev;
	skb->priority = priority;
	gw->dev->netdev_ops->ndo_start_xmit(skb, gw->dev);
}

static u64 counter(struct ibgw_gateway *gw, enum ibgw_counter counter)
{
	return ibgw_stats_counter(gw->stats, counter);
}

/* Sends a packet of each flow, and returns a bit for each one that did not take the fast path. */
static u32 send_all(struct ibgw_gateway *gw)
{
	u32 missed = 0, i;
	u64 hits;

	for (i = 0; i < PAIRS * KINDS; i++) {
		hits = counter(gw, IBGW_FLOW_CACHE_HITS);
		ibgw_packets_begin();
		if (BIT(i % KINDS) == TO_IB)
			send_to_ib(gw, i / KINDS, 0);
		else
			send_to_roce(gw, i / KINDS, BIT(i % KINDS) == UD_TO_ROCE);
		ibgw_packets_end();
		missed |= (counter(gw, IBGW_FLOW_CACHE_HITS) == hits) << i;
	}
	return missed;
}

/* A macro, so that a failure names its line. */
#define EXPECT_ENDED(test, flows) do {				\
	struct kunit *case_ = (test);				\
								\
	KUNIT_EXPECT_EQ(case_, send_all(case_->priv), flows);	\
} while (0)

static int create_flows(struct kunit *test)
{
	const struct ibgw_peer_settings settings = { .mtu = IB_MTU_4096, .forced = true };
	struct ibgw_gateway *gw;
	struct in6_addr address;
	u32 pair;

	create_gateway(test);
	gw = test->priv;
	rtnl_lock();
	KUNIT_EXPECT_EQ(test, dev_open(gw->dev, NULL), 0);
	for (pair = 0; pair < PAIRS; pair++) {
		address = peer_address(pair);
		KUNIT_EXPECT_EQ(test, ibgw_peer_add(gw->partitions, &address, &settings, NULL), 0);
	}
	rtnl_unlock();
	WAIT_UNTIL(test, READ_ONCE(root_port(gw, IBGW_HCA_PORT)->state) == IB_PORT_INIT);
	configure(test);
	activate(test, root_port(gw, IBGW_HCA_PORT));
	for (pair = 0; pair < PAIRS; pair++) {
		activate(test, root_port(gw, port_toward_peer(pair)));
		activate(test, &peer_of(gw, pair)->vca.port);
	}
	KUNIT_ASSERT_EQ(test, send_all(gw), BOTH_PAIRS);
	KUNIT_ASSERT_EQ(test, send_all(gw), 0);
	return 0;
}

static void hits_and_misses_add_up_to_the_translated_packets(struct kunit *test)
{
	struct ibgw_gateway *gw = test->priv;

	send_all(gw);
	KUNIT_EXPECT_EQ(test, counter(gw, IBGW_FLOW_CACHE_MISSES), PAIRS * KINDS);
	KUNIT_EXPECT_EQ(test, counter(gw, IBGW_FLOW_CACHE_HITS), 2 * PAIRS * KINDS);
	KUNIT_EXPECT_EQ(test, counter(gw, IBGW_TO_ROCE_PACKETS) + counter(gw, IBGW_TO_IB_PACKETS),
			3 * PAIRS * KINDS);
}

static void a_sweep_a_new_host_and_a_new_peer_end_nothing(struct kunit *test)
{
	const struct ibgw_peer_settings settings = { .mtu = IB_MTU_4096, .forced = true };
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
	KUNIT_EXPECT_EQ(test, ibgw_peer_add(gw->partitions, &address, &settings, NULL), 0);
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

/* The first peer's request from @qpn, which is also its communication ID. */
static struct ibgw_cm_mad request_from(u32 qpn)
{
	struct ibgw_cm_mad mad = { .attribute = htons(IBGW_CM_REQ), .ids.sender = htonl(qpn) };

	mad.req.qpn_resources = htonl(qpn << 8);
	return mad;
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
	modify(test, &peer_of(test->priv, FIRST)->vca.port, IB_SMP_ATTR_PORT_INFO, 0,
	       offsetof(struct ib_port_info, mkeyprot_resv_lmc), &lmc, 1);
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
	const struct ibgw_peer_settings settings = { .mtu = IB_MTU_4096, .forced = true };
	const struct in6_addr first = peer_address(FIRST);
	struct ibgw_gateway *gw = test->priv;
	struct in6_addr address;
	struct ibgw_port *ports;
	u32 number;

	rtnl_lock();
	ibgw_peer_del(gw->partitions, &first);
	for (number = PAIRS; number < IBGW_DIRECT_VCAS; number++) {
		address = peer_address(number);
		ibgw_peer_add(gw->partitions, &address, &settings, NULL);
	}
	ibgw_peer_add(gw->partitions, &first, &settings, NULL);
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
	struct ibgw_ip_route *route = kzalloc(sizeof(*route), GFP_KERNEL);
	struct ibgw_flow *flow;
	bool had;

	ibgw_packets_begin();
	flow = flow_to_ib(gw, false, false);
	had = rcu_access_pointer(flow->ip_route);
	ibgw_flow_set_ip_route(flow, route);
	ibgw_packets_end();
	return had;
}

static void age(struct ibgw_gateway *gw, unsigned int seconds)
{
	while (seconds--)
		ibgw_flow_cache_age(&gw->flow_cache);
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
	KUNIT_CASE(flows_do_not_depend_on_telemetry),
	KUNIT_CASE(only_its_own_pending_packets_delay_a_flow),
	KUNIT_CASE(the_fast_path_keeps_a_qp_pair_in_use),
	KUNIT_CASE(the_worker_evicts_idle_flows),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_flow", .init = create_flows, .exit = destroy_gateway, .test_cases = cases
};

kunit_test_suite(suite);
