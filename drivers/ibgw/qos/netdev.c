// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The netdev's transmit queues. By default they have no qdisc, and packets wait at the port that is
 * congested, where they hold up no other. With a qdisc they wait in that, as its user expects.
 */
#include "netdev.h"

#include <net/pkt_cls.h>
#include <net/pkt_sched.h>

#include "pfc_tx.h"
#include "qos.h"

/**
 * ibgw_queue_of() - Map a priority to a transmit queue
 * @dev: a gateway's interface
 * @priority: from 0 to 7
 *
 * It goes by the priority alone, as any other choice could reorder one QP's packets.
 *
 * Return: the queue's index.
 */
u16 ibgw_queue_of(const struct net_device *dev, u8 priority)
{
	struct netdev_tc_txq range;

	if (likely(READ_ONCE(dev->num_tc) <= 0))
		return priority;
	range = dev->tc_to_txq[netdev_get_prio_tc_map(dev, priority)];
	return (range.offset + priority % (range.count ?: 1)) % IBGW_PRIORITIES;
}

u32 ibgw_queue_backlog(struct net_device *dev, u8 priority)
{
	struct netdev_queue *queue = netdev_get_tx_queue(dev, ibgw_queue_of(dev, priority));
	u32 packets, bytes;

	qdisc_qstats_qlen_backlog(rcu_dereference_bh(queue->qdisc), &packets, &bytes);
	return bytes;
}

static noinline void ibgw_queue_check_backlog(struct ibgw_qos *qos, u8 priority)
{
	const struct ibgw_queueing *queueing;

	ibgw_packets_begin();
	queueing = &ibgw_qos_profile(qos)->queueing;
	if (queueing->lossless & BIT(priority) &&
	    ibgw_queue_backlog(qos->dev, priority) >= queueing->limits[priority].xoff &&
	    !test_and_set_bit(priority, &qos->backlogged))
		ibgw_pfc_tx_review(qos);
	ibgw_packets_end();
}

/**
 * ibgw_select_queue() - Classify a frame, as a gateway's ndo_select_queue
 * @dev: the gateway's interface
 * @skb: gets its priority
 * @unused: the subordinate device
 *
 * While a queue is stopped, this is all that the driver sees of the packets that fill its qdisc.
 *
 * Context: A packet socket may call it outside RCU.
 * Return: the queue's index.
 */
u16 ibgw_select_queue(struct net_device *dev, struct sk_buff *skb, struct net_device *unused)
{
	struct ibgw_qos *qos = netdev_priv(dev);
	u16 index;

	rcu_read_lock();
	skb->priority = ibgw_classify(ibgw_qos_profile(qos), skb);
	rcu_read_unlock();
	index = ibgw_queue_of(dev, skb->priority);
	if (unlikely(netif_tx_queue_stopped(netdev_get_tx_queue(dev, index))))
		ibgw_queue_check_backlog(qos, skb->priority);
	return index;
}

/**
 * ibgw_setup_tc() - Take mqprio's classes, as a gateway's ndo_setup_tc
 * @dev: the gateway's interface
 * @type: only %TC_SETUP_QDISC_MQPRIO is known
 * @data: its &struct tc_mqprio_qopt_offload
 *
 * This serves `hw 1`, which is tc's default. A class that is given no queues gets one.
 *
 * Context: Under RTNL.
 * Return: 0, -EOPNOTSUPP or -EINVAL.
 */
int ibgw_setup_tc(struct net_device *dev, enum tc_setup_type type, void *data)
{
	struct tc_mqprio_qopt_offload *offload = data;
	struct tc_mqprio_qopt *wanted = &offload->qopt;
	int tc;

	if (type != TC_SETUP_QDISC_MQPRIO || offload->mode != TC_MQPRIO_MODE_DCB)
		return -EOPNOTSUPP;
	if (wanted->num_tc > IBGW_PRIORITIES)
		return -EINVAL;
	for (tc = 0; tc < wanted->num_tc; tc++) {
		if (!wanted->count[tc]) {
			wanted->count[tc] = 1;
			wanted->offset[tc] = tc;
		}
		if (wanted->offset[tc] + wanted->count[tc] > IBGW_PRIORITIES)
			return -EINVAL;
	}

	netdev_reset_tc(dev);
	netdev_set_num_tc(dev, wanted->num_tc);
	for (tc = 0; tc < wanted->num_tc; tc++)
		netdev_set_tc_queue(dev, tc, wanted->count[tc], wanted->offset[tc]);
	wanted->hw = TC_MQPRIO_HW_OFFLOAD_TCS;
	return 0;
}
