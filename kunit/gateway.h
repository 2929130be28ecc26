/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A real gateway with no subnet manager, as a suite's test->priv. */
#ifndef IBGW_KUNIT_GATEWAY_H
#define IBGW_KUNIT_GATEWAY_H

#include <linux/rtnetlink.h>

#include "gateway/io/pending.h"
#include "gateway/setup.h"
#include "gateway/state/gateway.h"
#include "support.h"

static inline int create_gateway(struct kunit *test)
{
	const struct ibgw_gateway_settings settings = { .name = "ibgw_kunit" };

	KUNIT_ASSERT_EQ(test, ibgw_gateway_create(&init_net, &settings, NULL), 0);
	rtnl_lock();
	test->priv = ibgw_gateway_of_netdev(__dev_get_by_name(&init_net, settings.name));
	rtnl_unlock();
	return 0;
}

static inline void destroy_gateway(struct kunit *test)
{
	unregister_netdev(((struct ibgw_gateway *)test->priv)->dev);
}

/* Filling the largest tables takes too long under the sanitizers. Returns the new limit. */
static inline u32 lower_limit(struct kunit *test, struct ibgw_table *table, u32 usual, u32 limit)
{
	KUNIT_EXPECT_EQ(test, table->limit, usual);
	table->limit = limit;
	return limit;
}

/* Offers a packet from @slid as the gateway port does. Returns true if it had others ahead. */
static inline bool offer_to_queue_in(struct ibgw_partition *part, u16 slid, bool *queued)
{
	const struct ibgw_ib_path path = { .slid = slid,
					   .dlid = IBGW_LID_MULTICAST,
					   .pkey = part->pkey | IBGW_PKEY_FULL };
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_skb_alloc_packet(&pkt, IBGW_SEND_ONLY, 0, 0, 0);
	bool behind;

	ibgw_skb_seal(skb, &pkt, &path);
	ibgw_packets_begin();
	behind = ibgw_pending_order(gw, skb, NULL);
	*queued = ibgw_pending_add(gw, skb, NULL, IBGW_DROP_UNKNOWN_HOST);
	ibgw_packets_end();
	if (!*queued)
		kfree_skb(skb);
	return behind;
}

static inline bool offer_to_queue(struct ibgw_gateway *gw, u16 slid, bool *queued)
{
	return offer_to_queue_in(gw->partitions, slid, queued);
}

#endif /* IBGW_KUNIT_GATEWAY_H */
