// SPDX-License-Identifier: GPL-2.0-or-later
/* The pauses that a gateway sends, as an uplink's driver gets them. */
#include <linux/etherdevice.h>

#include "gateway.h"
#include "qos/uplink.h"
#include "wire/pause.h"

#define LOSSLESS	3

struct recorder {
	char frames[8];		/* P for a pause and R for a resume */
	atomic_t count;
	struct Qdisc sch;
};

static netdev_tx_t record(struct sk_buff *skb, struct net_device *dev)
{
	struct recorder *recorder = netdev_priv(dev);
	struct ibgw_pause pause;
	unsigned int index;

	if (ibgw_pause_read(&pause, skb->data, skb->len) && pause.priorities & BIT(LOSSLESS)) {
		index = atomic_fetch_inc(&recorder->count);
		if (index < sizeof(recorder->frames) - 1)
			recorder->frames[index] = pause.quanta[LOSSLESS] ? 'P' : 'R';
	}
	consume_skb(skb);
	return NETDEV_TX_OK;
}

static struct net_device *open_recorder(struct kunit *test)
{
	static const struct net_device_ops ops = { .ndo_start_xmit = record };
	struct net_device *dev = alloc_etherdev(sizeof(struct recorder));

	KUNIT_ASSERT_NOT_NULL(test, dev);
	dev->netdev_ops = &ops;
	dev->needs_free_netdev = true;
	dev->priv_flags |= IFF_NO_QUEUE;
	eth_hw_addr_random(dev);
	KUNIT_ASSERT_EQ(test, register_netdev(dev), 0);
	rtnl_lock();
	KUNIT_EXPECT_EQ(test, dev_open(dev, NULL), 0);
	rtnl_unlock();
	return dev;
}

/* The poll is scheduled on this CPU, so it cannot run while bottom halves are off. */
static void a_sender_pauses_while_the_poll_is_late_and_the_poll_resumes(struct kunit *test)
{
	struct ibgw_uplink *uplink = kunit_kzalloc(test, sizeof(*uplink), GFP_KERNEL);
	struct ibgw_cable *cable = kunit_kzalloc(test, sizeof(*cable), GFP_KERNEL);
	struct net_device *dev = open_recorder(test);
	struct recorder *recorder = netdev_priv(dev);
	struct ibgw_gateway *gw = test->priv;
	struct ibgw_qos *qos = &gw->qos;
	struct ibgw_thresholds limits;
	int at_xoff, near_full;
	const char *why;

	KUNIT_ASSERT_TRUE(test, uplink && cable);
	cable->port = &gw->fabric.root->ports[1];
	recorder->sch.dev_queue = netdev_get_tx_queue(dev, 0);
	uplink->sch = &recorder->sch;
	uplink->speed = 10000000;
	rtnl_lock();
	rcu_assign_pointer(qos->uplinks[0], uplink);
	qos->settings.pfc = BIT(LOSSLESS);
	KUNIT_EXPECT_EQ(test, ibgw_qos_apply(qos, &qos->settings, &why), 0);
	limits = ibgw_qos_plan(qos)->queueing.limits[LOSSLESS];
	rtnl_unlock();
	napi_synchronize(&qos->napi);

	ibgw_packets_begin();
	ibgw_pushback_crowded(qos, cable, 0, LOSSLESS, limits.xoff);
	at_xoff = atomic_read(&recorder->count);
	ibgw_pushback_crowded(qos, cable, 0, LOSSLESS, (limits.xoff + limits.size) / 2);
	qos->next_urging = 0;
	ibgw_pushback_crowded(qos, cable, 0, LOSSLESS, (limits.xoff + limits.size) / 2);
	near_full = atomic_read(&recorder->count);
	ibgw_packets_end();
	napi_synchronize(&qos->napi);

	KUNIT_EXPECT_EQ(test, at_xoff, 0);
	KUNIT_EXPECT_EQ(test, near_full, 3);
	KUNIT_EXPECT_STREQ(test, (const char *)recorder->frames, "RPPR");
	RCU_INIT_POINTER(qos->uplinks[0], NULL);
	unregister_netdev(dev);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_sender_pauses_while_the_poll_is_late_and_the_poll_resumes),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_pushback",
	.init = create_gateway,
	.exit = destroy_gateway,
	.test_cases = cases,
};

kunit_test_suite(suite);
