// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * PFC transmit. When a lane toward InfiniBand fills, this sends pause frames on the uplinks, and
 * stops the netdev's queue if a qdisc can take what waits.
 *
 * One NAPI poll decides and sends, so its frames keep their order, and it needs no lock. When it
 * is late, whoever fills the headroom sends a pause too, which the poll then ends.
 */
#include "pfc_tx.h"

#include <linux/etherdevice.h>

#include "link/lib/tx_queue.h"
#include "link/send.h"
#include "netdev.h"
#include "switch/extport.h"
#include "uplink.h"
#include "wire/pause.h"

/* A pause is repeated so often in the time that it asks for. */
#define REFRESHES	4
/* The poll counts as late once this part of the headroom is used. */
#define LATE_PART	4
#define DIRECT_PAUSE_NS	(100 * NSEC_PER_USEC)

/* This CPU is inside an uplink's qdisc, whose lock a pause frame would wait for. */
static DEFINE_PER_CPU(bool, enqueueing);

/* One that is lost is made up for by the next, or by the pause running out. */
static bool ibgw_pfc_tx_send(const struct ibgw_uplink *uplink, u8 priorities, u8 paused)
{
	struct net_device *dev = ibgw_uplink_dev(uplink);
	struct sk_buff *skb = netdev_alloc_skb(dev, LL_RESERVED_SPACE(dev) + IBGW_PAUSE_FRAME_LEN);

	if (!skb)
		return false;
	skb_reserve(skb, LL_RESERVED_SPACE(dev) - ETH_HLEN);
	ibgw_pause_write(skb_put(skb, IBGW_PAUSE_FRAME_LEN), dev->dev_addr,
			 uplink->mode == IBGW_PAUSE_MODE_PAUSE ? IBGW_PAUSE_LINK :
								 IBGW_PAUSE_PRIORITIES,
			 priorities, paused);
	skb_set_network_header(skb, ETH_HLEN);
	skb->protocol = htons(ETH_P_PAUSE);
	skb->priority = TC_PRIO_CONTROL;
	/* A pause that its resume overtook would hold the far end for all of its time. */
	ibgw_tx_queue_pin(skb, ETH_P_PAUSE);
	return dev_queue_xmit(skb) == NET_XMIT_SUCCESS;
}

/*
 * ibgw's qdisc outlasts a late refresh only once it has seen a pause ended, and one that keeps
 * running out may never end. So a resume goes ahead of an uplink's first pause. If it ends
 * another CPU's pause, this CPU's own comes right behind it. An uplink that is down takes no
 * resume, and so gets it once it is up.
 */
static void ibgw_pfc_tx_resume_first(struct ibgw_uplink *uplink, u8 paused)
{
	if (!xchg(&uplink->pausing, !!paused) && paused && !ibgw_pfc_tx_send(uplink, paused, 0))
		WRITE_ONCE(uplink->pausing, false);
}

static void ibgw_pfc_tx_count(struct ibgw_qos *qos, unsigned long priorities,
			      enum ibgw_priority_counter counter, u64 amount)
{
	unsigned int priority;

	for_each_set_bit(priority, &priorities, IBGW_PRIORITIES)
		ibgw_count_priority(qos->fabric->stats, priority, counter, amount);
}

/* Returns the fastest uplink's speed, or zero if there is none. */
static u32 ibgw_pfc_tx_send_all(struct ibgw_qos *qos, u8 priorities, u8 paused)
{
	struct ibgw_uplink *uplink;
	u32 fastest = 0;
	int i;

	for (i = 0; i < IBGW_MAX_UPLINKS; i++) {
		uplink = rcu_dereference(qos->uplinks[i]);
		if (!uplink)
			continue;
		ibgw_pfc_tx_resume_first(uplink, paused);
		ibgw_pfc_tx_send(uplink, priorities, paused);
		ibgw_pfc_tx_count(qos, paused, IBGW_PRIO_PAUSES_SENT, 1);
		fastest = max(fastest, READ_ONCE(uplink->speed));
	}
	return fastest;
}

/* The poll may be waiting on another CPU, which is busy, while this one goes on receiving. */
static void ibgw_pfc_tx_pause_if_late(struct ibgw_qos *qos, const struct ibgw_thresholds *limits,
				      u8 priority, u32 depth)
{
	u64 now;

	if (depth - limits->xoff <= (limits->size - limits->xoff) / LATE_PART)
		return;
	now = ktime_get_ns();
	if (now < READ_ONCE(qos->next_direct_pause) || __this_cpu_read(enqueueing))
		return;
	WRITE_ONCE(qos->next_direct_pause, now + DIRECT_PAUSE_NS);
	ibgw_pfc_tx_send_all(qos, BIT(priority), BIT(priority));
	set_bit(priority, &qos->paused_directly);
	ibgw_pfc_tx_review(qos);
}

/* An uplink's qdisc has marked @skb. The CNP to its sender may congest a lane in turn. */
void ibgw_pfc_tx_marked(struct ibgw_qos *qos, const struct sk_buff *skb)
{
	lockdep_assert_in_softirq();
	__this_cpu_write(enqueueing, true);
	qos->marked(qos, skb);
	__this_cpu_write(enqueueing, false);
}

/**
 * ibgw_pfc_tx_congested() - Report a lane that a packet from Ethernet found deep
 * @qos: the gateway's
 * @extport: the lane's port
 * @vl: its data VL
 * @priority: the packet's
 * @depth: the lane's, in bytes
 *
 * As the depth requires, this stops the interface's queue and has the uplinks paused. The poll
 * undoes both once the lane has drained.
 *
 * Context: Under RCU with bottom halves off: in the interface's transmit path, or the worker's.
 */
void ibgw_pfc_tx_congested(struct ibgw_qos *qos, const struct ibgw_extport *extport, u8 vl,
			   u8 priority, u32 depth)
{
	const struct ibgw_queueing *queueing = &ibgw_qos_profile(qos)->queueing;
	const struct ibgw_thresholds *limits = &queueing->limits[priority];
	unsigned int lane = (extport->port->number - 1) * IBGW_DATA_VLS + vl;
	u16 index = ibgw_queue_of(qos->dev, priority);
	struct netdev_queue *queue = netdev_get_tx_queue(qos->dev, index);

	lockdep_assert_in_softirq();
	if (depth >= IBGW_CONGESTED && rcu_dereference(queue->qdisc)->enqueue) {
		netif_tx_stop_queue(queue);
		set_bit(lane, qos->congested[index]);
		ibgw_pfc_tx_review(qos);
	}
	if (depth < limits->xoff || !(queueing->lossless & BIT(priority)))
		return;
	if (!test_bit(lane, qos->filled[priority])) {
		set_bit(lane, qos->filled[priority]);
		ibgw_pfc_tx_review(qos);
	}
	ibgw_pfc_tx_pause_if_late(qos, limits, priority, depth);
}

/**
 * ibgw_pfc_tx_backlogged() - Report that a packet has joined a priority's backlog
 * @qos: whose uplinks the packet came by
 * @priority: the packet's
 * @depth: what &ibgw_qos.backlog now gives
 *
 * From xoff on the uplinks are paused. Call ibgw_pfc_tx_backlog_shrank() as the packets leave.
 *
 * Context: Under RCU with bottom halves off.
 */
void ibgw_pfc_tx_backlogged(struct ibgw_qos *qos, u8 priority, u32 depth)
{
	const struct ibgw_queueing *queueing = &ibgw_qos_profile(qos)->queueing;

	lockdep_assert_in_softirq();
	if (depth < queueing->limits[priority].xoff || !(queueing->lossless & BIT(priority)))
		return;
	if (!test_and_set_bit(priority, &qos->backlogged))
		ibgw_pfc_tx_review(qos);
	ibgw_pfc_tx_pause_if_late(qos, &queueing->limits[priority], priority, depth);
}

/* Forgets those of @lanes that are below @level. The poll runs again when another one is. */
static bool ibgw_pfc_tx_any_lane_at(struct ibgw_qos *qos, unsigned long *lanes, u32 level)
{
	struct ibgw_extport *extport;
	unsigned int lane;
	bool any = false;

	for_each_set_bit(lane, lanes, IBGW_ALL_LANES) {
		extport = ibgw_extport_at(qos->fabric, lane / IBGW_DATA_VLS + 1);
		if (extport &&
		    !ibgw_link_has_room(&extport->link, lane % IBGW_DATA_VLS, level, level))
			any = true;
		else
			clear_bit(lane, lanes);
	}
	return any;
}

static void ibgw_pfc_tx_wake_queues(struct ibgw_qos *qos)
{
	unsigned int index;

	for (index = 0; index < IBGW_PRIORITIES; index++)
		if (!ibgw_pfc_tx_any_lane_at(qos, qos->congested[index], IBGW_CONGESTED / 2) &&
		    netif_running(qos->dev))
			netif_tx_wake_queue(netdev_get_tx_queue(qos->dev, index));
}

static u8 ibgw_pfc_tx_find_congested(struct ibgw_qos *qos)
{
	const struct ibgw_queueing *queueing = &ibgw_qos_profile(qos)->queueing;
	u8 priority, congested = 0;

	for (priority = 0; priority < IBGW_PRIORITIES; priority++) {
		u32 xon = queueing->limits[priority].xon;

		if (test_bit(priority, &qos->backlogged) &&
		    ibgw_queue_backlog(qos->dev, priority) + ibgw_qos_backlog(qos, priority) < xon)
			clear_bit(priority, &qos->backlogged);
		if (ibgw_pfc_tx_any_lane_at(qos, qos->filled[priority], xon) ||
		    test_bit(priority, &qos->backlogged))
			congested |= BIT(priority);
	}
	return congested & queueing->lossless;
}

static void ibgw_pfc_tx_update_uplinks(struct ibgw_qos *qos, u8 congested, u8 paused_directly,
				       u64 now)
{
	u32 fastest = ibgw_pfc_tx_send_all(qos, congested | paused_directly | qos->paused,
					   congested);

	if (qos->paused)
		ibgw_pfc_tx_count(qos, qos->paused, IBGW_PRIO_PAUSING_US,
				  div_u64(now - qos->counted_until, NSEC_PER_USEC));
	qos->counted_until = now;
	qos->paused = fastest ? congested : 0;
	if (!qos->paused)
		return;
	qos->refresh_due = now + ibgw_time_for(IBGW_PAUSE_LONGEST * IBGW_QUANTUM_LEN / REFRESHES,
					       fastest);
	hrtimer_start(&qos->refresh, qos->refresh_due, HRTIMER_MODE_ABS);
}

static int ibgw_pfc_tx_poll(struct napi_struct *napi, int budget)
{
	struct ibgw_qos *qos = container_of(napi, struct ibgw_qos, napi);
	u8 congested, paused_directly;
	u64 now;

	if (!budget)
		return 0;
	rcu_read_lock();
	ibgw_pfc_tx_wake_queues(qos);
	paused_directly = xchg(&qos->paused_directly, 0);
	congested = ibgw_pfc_tx_find_congested(qos);
	now = ktime_get_ns();
	if (congested != qos->paused || paused_directly & ~congested ||
	    (congested && now >= qos->refresh_due))
		ibgw_pfc_tx_update_uplinks(qos, congested, paused_directly, now);
	rcu_read_unlock();
	napi_complete(napi);
	return 0;
}

static enum hrtimer_restart ibgw_pfc_tx_refresh_expired(struct hrtimer *timer)
{
	ibgw_pfc_tx_review(container_of(timer, struct ibgw_qos, refresh));
	return HRTIMER_NORESTART;
}

void ibgw_pfc_tx_start(struct ibgw_qos *qos)
{
	hrtimer_setup(&qos->refresh, ibgw_pfc_tx_refresh_expired, CLOCK_MONOTONIC,
		      HRTIMER_MODE_ABS);
	netif_napi_add(qos->dev, &qos->napi, ibgw_pfc_tx_poll);
	napi_enable(&qos->napi);
}

/* Only the poll arms the timer. */
void ibgw_pfc_tx_stop(struct ibgw_qos *qos)
{
	napi_disable(&qos->napi);
	hrtimer_cancel(&qos->refresh);
}
