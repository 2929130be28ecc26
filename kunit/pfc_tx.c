// SPDX-License-Identifier: GPL-2.0-or-later
/* The pauses that a gateway sends, as an uplink's driver gets them. */
#include <linux/etherdevice.h>

#include "gateway.h"
#include "qos/pfc_tx.h"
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

struct fixture {
	struct ibgw_qos *qos;
	struct net_device *dev;		/* the uplink's, which starts down */
	struct recorder *recorder;
	struct ibgw_uplink uplink;
	struct ibgw_extport extport;
	struct ibgw_thresholds limits;
};

static struct fixture *add_uplink(struct kunit *test)
{
	static const struct net_device_ops ops = { .ndo_start_xmit = record };
	struct fixture *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);
	struct ibgw_gateway *gw = test->priv;

	KUNIT_ASSERT_NOT_NULL(test, f);
	f->dev = alloc_etherdev(sizeof(struct recorder));
	KUNIT_ASSERT_NOT_NULL(test, f->dev);
	f->dev->netdev_ops = &ops;
	f->dev->needs_free_netdev = true;
	f->dev->priv_flags |= IFF_NO_QUEUE;
	eth_hw_addr_random(f->dev);
	KUNIT_ASSERT_EQ(test, register_netdev(f->dev), 0);

	f->qos = &gw->qos;
	f->extport.port = &gw->fabric.root->ports[1];
	f->recorder = netdev_priv(f->dev);
	f->recorder->sch.dev_queue = netdev_get_tx_queue(f->dev, 0);
	f->uplink.sch = &f->recorder->sch;
	f->uplink.speed = 10000000;
	rtnl_lock();
	rcu_assign_pointer(f->qos->uplinks[0], &f->uplink);
	f->qos->settings.pfc = BIT(LOSSLESS);
	KUNIT_EXPECT_EQ(test, ibgw_qos_apply(f->qos, &f->qos->settings, NULL), 0);
	f->limits = ibgw_qos_profile(f->qos)->queueing.limits[LOSSLESS];
	rtnl_unlock();
	napi_synchronize(&f->qos->napi);
	return f;
}

static void open_uplink(struct kunit *test, struct fixture *f)
{
	rtnl_lock();
	KUNIT_EXPECT_EQ(test, dev_open(f->dev, NULL), 0);
	rtnl_unlock();
}

static void expect_frames_and_remove(struct kunit *test, struct fixture *f, const char *frames)
{
	napi_synchronize(&f->qos->napi);
	KUNIT_EXPECT_STREQ(test, (const char *)f->recorder->frames, frames);
	RCU_INIT_POINTER(f->qos->uplinks[0], NULL);
	unregister_netdev(f->dev);
}

static void fill_half_the_headroom(struct fixture *f)
{
	f->qos->next_direct_pause = 0;
	ibgw_pfc_tx_congested(f->qos, &f->extport, 0, LOSSLESS,
			      (f->limits.xoff + f->limits.size) / 2);
}

/* The poll is scheduled on this CPU, so it cannot run while bottom halves are off. */
static void a_sender_pauses_while_the_poll_is_late_and_the_poll_resumes(struct kunit *test)
{
	struct fixture *f = add_uplink(test);
	int at_xoff, near_full;

	open_uplink(test, f);
	ibgw_packets_begin();
	ibgw_pfc_tx_congested(f->qos, &f->extport, 0, LOSSLESS, f->limits.xoff);
	at_xoff = atomic_read(&f->recorder->count);
	fill_half_the_headroom(f);
	fill_half_the_headroom(f);
	near_full = atomic_read(&f->recorder->count);
	ibgw_packets_end();

	KUNIT_EXPECT_EQ(test, at_xoff, 0);
	KUNIT_EXPECT_EQ(test, near_full, 3);
	expect_frames_and_remove(test, f, "RPPR");
}

/* The poll is stopped meanwhile, or it would find the lane empty and end the congestion. */
static void an_uplink_that_comes_up_in_congestion_gets_a_resume_first(struct kunit *test)
{
	struct fixture *f = add_uplink(test);

	napi_disable(&f->qos->napi);
	ibgw_packets_begin();
	fill_half_the_headroom(f);
	ibgw_packets_end();
	open_uplink(test, f);
	napi_enable(&f->qos->napi);
	ibgw_packets_begin();
	fill_half_the_headroom(f);
	ibgw_packets_end();
	expect_frames_and_remove(test, f, "RPR");
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_sender_pauses_while_the_poll_is_late_and_the_poll_resumes),
	KUNIT_CASE(an_uplink_that_comes_up_in_congestion_gets_a_resume_first),
	{}
};

static struct kunit_suite suite = {
	.name = "ibgw_pfc_tx",
	.init = create_gateway,
	.exit = destroy_gateway,
	.test_cases = cases,
};

kunit_test_suite(suite);
