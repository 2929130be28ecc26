/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Two links joined to each other. A packet's QPN is below QPS, and its PSN counts that QP's. */
#ifndef IBGW_KUNIT_LINK_FIXTURE_H
#define IBGW_KUNIT_LINK_FIXTURE_H

#include <linux/rtnetlink.h>

#include "link/carrier.h"
#include "link/channel.h"
#include "link/internal.h"
#include "link/send.h"
#include "support.h"

#define PAYLOAD		2048
#define PACKETS		400	/* more than a window of credits */
#define QPS		8

struct end {
	struct ibgw_link link;
	unsigned long refusing;	/* the channels whose VL0 takes nothing */
	bool refusing_all;
	bool disordered;
	u32 received[QPS];
	unsigned long channels[QPS];
	atomic_t total;
	u32 management;
	u32 downs;
};

struct pair {
	struct end a, b;
	struct ibgw_stats __percpu *stats;
};

static inline bool take(struct ibgw_channel *channel, struct sk_buff *skb)
{
	struct end *end = container_of(channel->link, struct end, link);
	struct ibgw_bth *bth = (struct ibgw_bth *)(ibgw_skb_lrh(skb) + 1);
	u8 vl = ibgw_lrh_vl(ibgw_skb_lrh(skb));
	u32 qpn = ibgw_bth_qpn(bth) % QPS;

	if (end->refusing_all || (!vl && test_bit(channel->index, &end->refusing)))
		return false;
	if (vl == IBGW_VL15) {
		WRITE_ONCE(end->management, end->management + 1);
	} else {
		if (ibgw_bth_psn(bth) != end->received[qpn])
			end->disordered = true;
		WRITE_ONCE(end->received[qpn], end->received[qpn] + 1);
		set_bit(channel->index, &end->channels[qpn]);
		atomic_inc_return(&end->total);
	}
	consume_skb(skb);
	return true;
}

static inline unsigned int receive(struct ibgw_channel *channel, struct sk_buff_head *packets)
{
	return ibgw_channel_take_each(channel, packets, take);
}

static inline void changed(struct ibgw_link *link, bool up)
{
	container_of(link, struct end, link)->downs += !up;
}

static inline void dropped(struct ibgw_link *link, enum ibgw_drop reason)
{
}

static inline bool both_up(struct pair *pair)
{
	return READ_ONCE(pair->a.link.state) == IBGW_LINK_UP &&
	       READ_ONCE(pair->b.link.state) == IBGW_LINK_UP;
}

static inline struct pair *join(struct kunit *test, unsigned int a, unsigned int b)
{
	static const struct ibgw_link_ops ops = { .receive = receive, .changed = changed,
						  .dropped = dropped };
	struct pair *pair = kunit_kzalloc(test, sizeof(*pair), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, pair);
	pair->stats = ibgw_stats_alloc("kunit");
	KUNIT_ASSERT_EQ(test, ibgw_link_init_channels(&pair->a.link, &ops, pair->stats, a), 0);
	KUNIT_ASSERT_EQ(test, ibgw_link_init_channels(&pair->b.link, &ops, pair->stats, b), 0);
	/* How long a case takes must not decide whether the watchdog drops its packets. */
	pair->a.link.stall_ms = 0;
	test->priv = pair;
	rtnl_lock();
	ibgw_link_pair(&pair->a.link, &pair->b.link);
	rtnl_unlock();
	ibgw_link_enable(&pair->a.link, true);
	ibgw_link_enable(&pair->b.link, true);
	WAIT_UNTIL(test, both_up(pair));
	return pair;
}

static inline void part(struct kunit *test)
{
	struct pair *pair = test->priv;

	if (!pair)
		return;
	rtnl_lock();
	ibgw_link_unplug(&pair->a.link);
	ibgw_link_unplug(&pair->b.link);
	rtnl_unlock();
	ibgw_link_destroy(&pair->a.link);
	ibgw_link_destroy(&pair->b.link);
	free_percpu(pair->stats);
}

static inline struct sk_buff *make_packet(struct kunit *test, u8 vl, u32 qpn, u32 psn)
{
	const struct ibgw_ib_path path = { .vl = vl };
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_skb_alloc_packet(&pkt, IBGW_SEND_ONLY, qpn, psn, PAYLOAD);

	KUNIT_ASSERT_NOT_NULL(test, skb);
	ibgw_skb_seal(skb, &pkt, &path);
	return skb;
}

static inline void send(struct kunit *test, struct end *end, u8 vl, u32 qpn, u32 psn)
{
	struct sk_buff *skb = make_packet(test, vl, qpn, psn);

	local_bh_disable();
	ibgw_link_send(&end->link, skb, 4 * IBGW_LANE_LIMIT);
	local_bh_enable();
}

static inline void expect_order_and_no_drop(struct kunit *test, const struct pair *pair)
{
	enum ibgw_drop reason;

	KUNIT_EXPECT_FALSE(test, pair->b.disordered);
	for (reason = 0; reason < IBGW_DROP_COUNT; reason++)
		KUNIT_EXPECT_EQ(test, ibgw_stats_drops(pair->stats, reason), 0);
}

#endif /* IBGW_KUNIT_LINK_FIXTURE_H */
