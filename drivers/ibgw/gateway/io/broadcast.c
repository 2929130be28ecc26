// SPDX-License-Identifier: GPL-2.0-or-later
#include "broadcast.h"

#include "gateway/state/event.h"
#include "gateway/state/gateway.h"
#include "gateway/state/partition.h"
#include "mgid.h"
#include "switch/extport.h"
#include "switch/forward.h"

#define RETRY_AFTER	(HZ / 4)
/* A partition need not have a group, and the subnet manager logs each refusal. */
#define QUICK_RETRIES	8
#define SLOW_RETRY	(5 * HZ)
/* OpenSM routes a group only once it has two members, so the route may never come. */
#define ROUTE_WAIT	HZ

static void ibgw_broadcast_rejoin(struct ibgw_broadcast *group)
{
	group->join_due = true;
	group->refusals = 0;
	group->last_answer = jiffies - RETRY_AFTER;
}

void ibgw_broadcast_init(struct ibgw_partition *part)
{
	ibgw_mgid_for_broadcast(part, &part->broadcast.mgid);
	ibgw_broadcast_rejoin(&part->broadcast);
}

static void ibgw_broadcast_leave_done(struct ibgw_sa_client *sa,
				      const union ibgw_sa_record *question,
				      const union ibgw_sa_record *answer)
{
}

/* If this is lost, the group's packets only come to be dropped. */
void ibgw_broadcast_leave(struct ibgw_partition *part)
{
	lockdep_assert_held(&part->gw->fabric.lock);
	if (part->broadcast.joined)
		ibgw_sa_leave(&part->gw->sa, &part->broadcast.mgid, ibgw_broadcast_leave_done);
}

static bool ibgw_broadcast_record_is_usable(const struct ibgw_member_record *record)
{
	u8 mtu = record->mtu & IBGW_SA_MTU;

	return ibgw_lid_is_multicast(be16_to_cpu(record->mlid)) && mtu >= IB_MTU_256 &&
	       mtu <= IB_MTU_4096;
}

static void ibgw_broadcast_join_done(struct ibgw_sa_client *sa,
				     const union ibgw_sa_record *question,
				     const union ibgw_sa_record *answer)
{
	struct ibgw_gateway *gw = container_of(sa, struct ibgw_gateway, sa);
	struct ibgw_partition *part;
	const struct ibgw_member_record *record;
	struct ibgw_broadcast *group;

	part = ibgw_partition_by_pkey(gw, be16_to_cpu(question->member.pkey));
	if (!part)
		return;
	group = &part->broadcast;
	group->joining = false;
	group->last_answer = jiffies;
	if (!answer || !ibgw_broadcast_record_is_usable(&answer->member) ||
	    !ibgw_vca_active(&gw->port)) {
		group->join_due = true;
		group->refusals += sa->status && group->refusals < QUICK_RETRIES;
		return;
	}

	record = &answer->member;
	group->record = *record;
	WRITE_ONCE(group->qkey, be32_to_cpu(record->qkey));
	WRITE_ONCE(group->mlid, be16_to_cpu(record->mlid));
	WRITE_ONCE(group->mtu, ibgw_mtu_bytes(record->mtu & IBGW_SA_MTU) - IBGW_IPOIB_HEADER_LEN);
	/* Pairs with ibgw_broadcast_joined(). */
	smp_store_release(&group->joined, true);
}

/* Traffic goes on with the old parameters while a new subnet manager is asked again. */
void ibgw_broadcast_event(struct ibgw_gateway *gw, enum ib_event_type event)
{
	struct ibgw_partition *part;

	lockdep_assert_held(&gw->fabric.lock);
	ibgw_for_each_partition(gw, part) {
		ibgw_broadcast_rejoin(&part->broadcast);
		if (event == IB_EVENT_PORT_ERR || !part->membership)
			WRITE_ONCE(part->broadcast.joined, false);
	}
}

/* The SA is silent until its sweep ends, and an answered join shows that it has. */
bool ibgw_broadcast_is_confirmed(const struct ibgw_partition *part)
{
	return part->broadcast.joined && !part->broadcast.join_due && !part->broadcast.joining;
}

static void ibgw_broadcast_join_if_due(struct ibgw_partition *part)
{
	struct ibgw_broadcast *group = &part->broadcast;
	unsigned long wait = group->refusals < QUICK_RETRIES ? RETRY_AFTER : SLOW_RETRY;

	if (!group->join_due || group->joining || !part->membership ||
	    !ibgw_vca_active(&part->gw->port) ||
	    time_before(jiffies, group->last_answer + wait))
		return;
	group->joining = ibgw_sa_join(&part->gw->sa, &group->mgid, part->pkey | IBGW_PKEY_FULL,
				      ibgw_broadcast_join_done);
	group->join_due = !group->joining;
}

/* The switch's table is written after the join is answered, and the first ARP must not be lost. */
static bool ibgw_broadcast_is_routed(struct ibgw_partition *part)
{
	bool found;

	rcu_read_lock();
	found = ibgw_fabric_in_group(&part->gw->port, part->broadcast.mlid);
	rcu_read_unlock();
	return found || time_after(jiffies, part->broadcast.last_answer + ROUTE_WAIT);
}

/* Routing daemons and keepalived go by the carrier. Without a manager, a subnet still forwards. */
void ibgw_broadcast_work(struct ibgw_gateway *gw)
{
	bool was_up = netif_carrier_ok(gw->dev), up = ibgw_gateway_bypass_up(gw);
	struct ibgw_partition *part;

	lockdep_assert_held(&gw->fabric.lock);
	ibgw_for_each_partition(gw, part) {
		ibgw_broadcast_join_if_due(part);
		up |= part->broadcast.joined &&
		      ibgw_fabric_reaches_subnet(&gw->fabric, part->broadcast.mlid) &&
		      (was_up || ibgw_broadcast_is_routed(part));
	}
	if (up == was_up)
		return;
	if (up)
		netif_carrier_on(gw->dev);
	else
		netif_carrier_off(gw->dev);
	ibgw_event_report_subnet(gw, up);
	set_bit(IBGW_DUE_SHARES, &gw->due);
}
