// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * dev_queue_xmit() takes one frame, so it locks the queue and has the driver ring its doorbell for
 * each. Where it would do nothing else, a list goes to the driver as a qdisc's bulk dequeue does.
 */
#include "xmit.h"

#include <linux/if_vlan.h>
#include <net/sch_generic.h>

/* Stacked and virtual devices have no doorbell, and expect what dev_queue_xmit() prepares. */
static bool ibgw_xmit_goes_to_driver(struct net_device *dev)
{
	return !ibgw_netdev_is_lltx(dev) && dev->flags & IFF_UP && !dev_nit_active(dev) &&
	       !ibgw_netdev_has_egress_filter(dev);
}

static struct netdev_queue *ibgw_xmit_pick_queue(struct net_device *dev, struct sk_buff *skb)
{
	const struct net_device_ops *ops = dev->netdev_ops;
	u16 queue = 0;

	if (dev->real_num_tx_queues > 1)
		queue = netdev_cap_txqueue(dev, ops->ndo_select_queue ?
						ops->ndo_select_queue(dev, skb, NULL) :
						netdev_pick_tx(dev, skb, NULL));
	skb_set_queue_mapping(skb, queue);
	return netdev_get_tx_queue(dev, queue);
}

/* As __dev_xmit_skb() decides it. None of the caller's earlier frames can then be in the qdisc. */
static bool ibgw_xmit_qdisc_is_bypassed(struct Qdisc *qdisc)
{
	bool idle;

	if (!qdisc->enqueue)
		return true;
	if (!(qdisc->flags & TCQ_F_CAN_BYPASS))
		return false;
	if (qdisc->flags & TCQ_F_NOLOCK) {
		if (!spin_trylock(&qdisc->seqlock))
			return false;
		idle = nolock_qdisc_is_empty(qdisc);
		spin_unlock(&qdisc->seqlock);
		/* As in qdisc_run_end(): whoever found the lock taken has left its frame to us. */
		smp_mb();
		if (test_bit(__QDISC_STATE_MISSED, &qdisc->state))
			__netif_schedule(qdisc);
		return idle;
	}
	spin_lock(qdisc_lock(qdisc));
	idle = !qdisc_qlen(qdisc) && !qdisc_is_running(qdisc);
	spin_unlock(qdisc_lock(qdisc));
	return idle;
}

static void ibgw_xmit_count_bypassed(struct Qdisc *qdisc, u32 bytes, u32 frames)
{
	if (qdisc_is_percpu_stats(qdisc)) {
		_bstats_update(this_cpu_ptr(qdisc->cpu_bstats), bytes, frames);
		return;
	}
	spin_lock(qdisc_lock(qdisc));
	_bstats_update(&qdisc->bstats, bytes, frames);
	spin_unlock(qdisc_lock(qdisc));
}

/* Whether the driver takes the frame as it is. */
static __always_inline bool ibgw_xmit_is_finished(struct sk_buff *skb)
{
	if (skb_vlan_tag_present(skb))
		return false;
	return likely(!skb_is_nonlinear(skb)) || !skb_needs_linearize(skb, netif_skb_features(skb));
}

/* Leaves in @frames what the driver has no room for, or cannot take. */
static void ibgw_xmit_to_driver(struct net_device *dev, struct sk_buff_head *frames)
{
	const struct net_device_ops *ops = dev->netdev_ops;
	struct sk_buff *skb = skb_peek(frames);
	struct netdev_queue *txq = ibgw_xmit_pick_queue(dev, skb);
	struct Qdisc *qdisc = rcu_dereference_bh(txq->qdisc);
	u32 len, bytes = 0, count = skb_queue_len(frames);
	u16 queue = skb_get_queue_mapping(skb);
	bool more = true;

	if (READ_ONCE(txq->xmit_lock_owner) == smp_processor_id() || !ibgw_xmit_is_finished(skb) ||
	    !ibgw_xmit_qdisc_is_bypassed(qdisc))
		return;
	__netif_tx_lock(txq, smp_processor_id());
	while (more && !netif_xmit_frozen_or_stopped(txq)) {
		skb = __skb_dequeue(frames);
		len = skb->len;
		more = !skb_queue_empty(frames) && ibgw_xmit_is_finished(skb_peek(frames));
		skb_set_queue_mapping(skb, queue);
		if (unlikely(!dev_xmit_complete(__netdev_start_xmit(ops, skb, dev, more)))) {
			__skb_queue_head(frames, skb);
			break;
		}
		/* netdev_start_xmit() would write the queue's line for each frame. */
		txq_trans_cond_update(txq);
		bytes += len;
	}
	__netif_tx_unlock(txq);
	if (qdisc->enqueue)
		ibgw_xmit_count_bypassed(qdisc, bytes, count - skb_queue_len(frames));
}

/**
 * ibgw_xmit_list() - Transmit frames as dev_queue_xmit() would, but together
 * @dev: their device, which is also each one's skb->dev
 * @frames: at least one, and all are taken. They start at their MAC header, are pinned to one
 *	transmit queue with one priority, and have no route, socket or offload to complete.
 *
 * Context: Under RCU, with bottom halves off.
 */
void ibgw_xmit_list(struct net_device *dev, struct sk_buff_head *frames)
{
	struct sk_buff *skb;

	lockdep_assert_in_softirq();
	if (ibgw_xmit_goes_to_driver(dev))
		ibgw_xmit_to_driver(dev, frames);
	while ((skb = __skb_dequeue(frames))) {
		/* Linux would take it for the queue that the frame arrived on. */
		skb_set_queue_mapping(skb, 0);
		dev_queue_xmit(skb);
	}
}
