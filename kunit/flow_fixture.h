/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A gateway with cached flows, as a suite's test->priv. Two hosts each talk to a peer of their own
 * through the local HCA's port, and the test is the subnet manager.
 */
#ifndef IBGW_KUNIT_FLOW_FIXTURE_H
#define IBGW_KUNIT_FLOW_FIXTURE_H

#include "gateway.h"
#include "gateway/control/peer_ops.h"
#include "gateway/rdma/flow.h"
#include "mgmt/agent.h"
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

static inline struct in6_addr address_of(u32 network, u32 number)
{
	struct in6_addr address;

	ipv6_addr_set_v4mapped(htonl(network + 1 + number), &address);
	return address;
}

static inline struct in6_addr host_address(u32 number)
{
	return address_of(0xc0000200, number);
}

static inline struct in6_addr peer_address(u32 pair)
{
	return address_of(0xc6336400, pair);
}

/* Under RTNL. */
static inline void add_peer(struct kunit *test, u32 number)
{
	const struct ibgw_peer_settings settings = { .mtu = IB_MTU_4096, .forced = true };
	const struct in6_addr address = peer_address(number);
	struct ibgw_gateway *gw = test->priv;

	KUNIT_EXPECT_EQ(test, ibgw_peer_add(gw->partitions, &address, &settings, NULL), 0);
}

/* Only the test removes peers. */
static inline struct ibgw_peer *peer_of(struct ibgw_gateway *gw, u32 pair)
{
	const struct in6_addr address = peer_address(pair);
	struct ibgw_peer *peer;

	rcu_read_lock();
	peer = ibgw_peer_find(gw->partitions, &address);
	rcu_read_unlock();
	return peer;
}

static inline struct ibgw_port *root_port(struct ibgw_gateway *gw, u8 number)
{
	return &gw->fabric.root->ports[number];
}

/* The gateway port has the first. */
static inline u8 port_toward_peer(u32 pair)
{
	return IBGW_FIRST_VCA_PORT + 1 + pair;
}

static inline struct ibgw_host_path path_of(u32 pair)
{
	struct ibgw_host_path path = { host_address(pair), host_lids[pair], sls[pair], IB_MTU_4096,
				       .confirmed = true };

	/* Only the subnet prefix keeps the GID from being the host's address. */
	path.gid.s6_addr16[0] = htons(0xfe80);
	return path;
}

static inline void set_path(struct kunit *test, struct ibgw_host_path path)
{
	struct ibgw_gateway *gw = test->priv;
	enum ibgw_drop drop;

	ibgw_packets_begin();
	drop = ibgw_host_set_path(gw->partitions, &path);
	ibgw_packets_end();
	KUNIT_EXPECT_EQ(test, drop, IBGW_PASS);
}

static inline void hear(struct ibgw_gateway *gw, u16 lid, struct in6_addr address)
{
	ibgw_packets_begin();
	ibgw_address_heard(gw->partitions, ibgw_host_by_lid(gw->partitions, lid), &address, QPN,
			   false);
	ibgw_packets_end();
}

static inline void ask(struct kunit *test, struct ibgw_port *port, struct ib_smp *smp, u8 method)
{
	struct ibgw_gateway *gw = test->priv;

	smp->method = method;
	mutex_lock(&gw->fabric.lock);
	KUNIT_EXPECT_EQ(test, ibgw_agent_process(port, (struct ib_mad *)smp, 1), IBGW_MAD_REPLY);
	mutex_unlock(&gw->fabric.lock);
	KUNIT_EXPECT_EQ(test, be16_to_cpu(smp->status), 0);
}

/* Gets an attribute of the node that has @port, and sets it with @len other bytes at @offset. */
static inline void modify(struct kunit *test, struct ibgw_port *port, __be16 attribute,
			  u32 modifier, size_t offset, const void *bytes, size_t len)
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

static inline void modify8(struct kunit *test, struct ibgw_port *port, __be16 attribute,
			   u32 modifier, size_t offset, u8 value)
{
	modify(test, port, attribute, modifier, offset, &value, 1);
}

static inline void modify_root(struct kunit *test, __be16 attribute, u32 modifier, size_t offset,
			       u8 value)
{
	modify8(test, root_port(test->priv, IBGW_HCA_PORT), attribute, modifier, offset, value);
}

static inline void modify16(struct kunit *test, struct ibgw_port *port, __be16 attribute,
			    u32 modifier, size_t offset, u16 value)
{
	const __be16 field = cpu_to_be16(value);

	modify(test, port, attribute, modifier, offset, &field, sizeof(field));
}

static inline void route_lid(struct kunit *test, u16 lid, u8 port)
{
	modify_root(test, IB_SMP_ATTR_LINEAR_FORWARD_TABLE, 0, lid, port);
}

static inline void set_top_lid(struct kunit *test, u8 lid)
{
	modify_root(test, IB_SMP_ATTR_SWITCH_INFO, 0, SWITCH_INFO_TOP + 1, lid);
}

static inline void set_peer_lid(struct kunit *test, u32 pair, u16 lid)
{
	modify16(test, &peer_of(test->priv, pair)->vca.port, IB_SMP_ATTR_PORT_INFO, 0,
		 offsetof(struct ib_port_info, lid), lid);
}

static inline void activate(struct kunit *test, struct ibgw_port *port)
{
	u8 state;

	for (state = IB_PORT_ARMED; state <= IB_PORT_ACTIVE; state++)
		modify8(test, port, IB_SMP_ATTR_PORT_INFO, port->number,
			offsetof(struct ib_port_info, linkspeed_portstate), state);
}

static inline void configure(struct kunit *test)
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

static inline struct sk_buff *alloc_packet(struct ibgw_packet *pkt, bool datagram)
{
	const struct ibgw_datagram ud = { QPN, QPN, QKEY };

	return datagram ? ibgw_skb_alloc_datagram(pkt, &ud, 0) :
			  ibgw_skb_alloc_packet(pkt, IBGW_SEND_ONLY, QPN, 0, 0);
}

static inline void send_to_roce(struct ibgw_gateway *gw, u32 pair, bool datagram)
{
	const struct ibgw_ib_path path = { .slid = host_lids[pair], .dlid = peer_lids[pair],
					   .sl = sls[pair], .pkey = IBGW_PKEY_DEFAULT };
	struct ibgw_extport *extport = ibgw_extport_at(&gw->fabric, IBGW_HCA_PORT);
	struct ibgw_packet pkt;
	struct sk_buff *skb = alloc_packet(&pkt, datagram);
	struct sk_buff_head packets;

	ibgw_skb_seal(skb, &pkt, &path);
	__skb_queue_head_init(&packets);
	__skb_queue_tail(&packets, skb);
	extport->link.ops->receive(extport->link.channels[0], &packets);
	__skb_queue_purge(&packets);
}

static inline struct sk_buff *roce_packet(struct ibgw_packet *pkt, u32 pair, u8 dscp)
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

static inline struct ethhdr eth_toward(u32 pair)
{
	const struct ibgw_host_path path = path_of(pair);
	struct ethhdr eth = { .h_proto = htons(ETH_P_IP) };

	ibgw_host_mac(&path.gid, IBGW_DEFAULT_PARTITION, eth.h_dest);
	return eth;
}

/* Priority 0 takes the SL of the host's path. */
static inline void send_to_ib(struct ibgw_gateway *gw, u32 pair, u8 priority)
{
	struct ibgw_packet pkt;
	struct sk_buff *skb = roce_packet(&pkt, pair, 0);

	*(struct ethhdr *)skb_push(skb, ETH_HLEN) = eth_toward(pair);
	skb->dev = gw->dev;
	skb->priority = priority;
	gw->dev->netdev_ops->ndo_start_xmit(skb, gw->dev);
}

static inline u64 counter(struct ibgw_gateway *gw, enum ibgw_counter counter)
{
	return ibgw_stats_counter(gw->stats, counter);
}

/* Sends a packet of each flow, and returns a bit for each one that did not take the fast path. */
static inline u32 send_all(struct ibgw_gateway *gw)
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

static inline int create_flows(struct kunit *test)
{
	struct ibgw_gateway *gw;
	u32 pair;

	create_gateway(test);
	gw = test->priv;
	rtnl_lock();
	KUNIT_EXPECT_EQ(test, dev_open(gw->dev, NULL), 0);
	for (pair = 0; pair < PAIRS; pair++)
		add_peer(test, pair);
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

/* The first peer's request from @qpn, which is also its communication ID. */
static inline struct ibgw_cm_mad request_from(u32 qpn)
{
	struct ibgw_cm_mad mad = { .attribute = htons(IBGW_CM_REQ), .ids.sender = htonl(qpn) };

	mad.req.qpn_resources = htonl(qpn << 8);
	return mad;
}

static inline void age(struct ibgw_gateway *gw, unsigned int seconds)
{
	while (seconds--)
		ibgw_flow_cache_age(&gw->flow_cache);
}

#endif /* IBGW_KUNIT_FLOW_FIXTURE_H */
