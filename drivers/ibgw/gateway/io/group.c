// SPDX-License-Identifier: GPL-2.0-or-later
#include "group.h"

#include <linux/bitfield.h>
#include <linux/slab.h>

#include "broadcast.h"
#include "gateway/lib/ip.h"
#include "gateway/lib/quota.h"
#include "gateway/lib/table.h"
#include "gateway/lib/verdict.h"
#include "gateway/state/gateway.h"
#include "gateway/state/partition.h"
#include "mgid.h"
#include "switch/forward.h"

#define RDMA_UDP_QKEY		0x01234567	/* rdma_cm's, on both sides */
#define SENDER_TIME		(5 * HZ)
#define RETRY_AFTER		(HZ / 2)
#define WALK_INTERVAL		(HZ / 12)
#define LEAVE_TRIES		5
/* The switches' tables are written after the join is answered, unless the group has no others. */
#define ROUTE_WAIT		(HZ / 4)

/* The table's lock guards the times and `waiting`; the fabric's lock guards the rest. */
struct ibgw_gateway_group {
	struct ibgw_entry entry;
	struct list_head waiting;	/* in its partition's queue, or empty */
	struct in6_addr mgid;
	unsigned long listened_until;
	unsigned long sent_until;
	unsigned long last_answer;
	u16 mlid;		/* zero until it is joined */
	u8 leave_tries;
	bool maybe_member;
	bool join_due;
	bool asking;
};

static u32 ibgw_group_key(struct ibgw_gateway *gw, const struct in6_addr *mgid)
{
	return ibgw_table_address_key(&gw->groups->table, mgid, 0);
}

static struct ibgw_gateway_group *ibgw_group_find(struct ibgw_gateway *gw,
						  const struct in6_addr *mgid)
{
	struct ibgw_gateway_group *group;

	ibgw_table_for_each_possible(&gw->groups->table, group, ibgw_group_key(gw, mgid))
		if (ipv6_addr_equal(&group->mgid, mgid))
			return group;
	return NULL;
}

/* For a group that is to be joined or left. */
static void ibgw_group_enqueue(struct ibgw_gateway *gw, struct ibgw_gateway_group *group)
{
	struct ibgw_group_queues *queues = &gw->groups->queues;
	u8 slot = group->entry.slot;

	lockdep_assert_held(&gw->groups->table.lock);
	if (!list_empty(&group->waiting))
		return;
	if (!__test_and_set_bit(slot, &queues->busy))
		INIT_LIST_HEAD(&queues->waiting[slot]);
	list_add_tail(&group->waiting, &queues->waiting[slot]);
}

/* From the next partition that has one waiting. NULL if none has. */
static struct ibgw_gateway_group *ibgw_group_dequeue(struct ibgw_gateway *gw)
{
	struct ibgw_group_queues *queues = &gw->groups->queues;
	struct ibgw_gateway_group *group = NULL;

	lockdep_assert_held(&gw->groups->table.lock);
	while (!group && queues->busy) {
		queues->turn = (queues->turn + 1) % IBGW_MAX_PARTITIONS;
		if (!test_bit(queues->turn, &queues->busy))
			continue;
		group = list_first_entry_or_null(&queues->waiting[queues->turn],
						 struct ibgw_gateway_group, waiting);
		if (group)
			list_del_init(&group->waiting);
		else
			__clear_bit(queues->turn, &queues->busy);
	}
	return group;
}

/* A group must be left before it is forgotten, so a full table takes no more. */
static struct ibgw_gateway_group *ibgw_group_find_or_add(struct ibgw_partition *part,
							 const struct in6_addr *mgid)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_gateway_group *group = ibgw_group_find(gw, mgid);

	if (group)
		return group;
	if (!ibgw_table_has_room(&gw->groups->table, part->slot)) {
		ibgw_count(gw->stats, IBGW_GROUP_TABLE_FULL);
		return NULL;
	}
	if (!ibgw_partition_may_learn(part))
		return NULL;
	group = kzalloc(sizeof(*group), GFP_ATOMIC | __GFP_NOWARN);
	if (!group)
		return NULL;
	group->mgid = *mgid;
	group->listened_until = jiffies;
	group->sent_until = jiffies;
	group->last_answer = jiffies - RETRY_AFTER;
	group->join_due = true;
	INIT_LIST_HEAD(&group->waiting);
	ibgw_table_insert(&gw->groups->table, &group->entry, part->slot, ibgw_group_key(gw, mgid));
	ibgw_group_enqueue(gw, group);
	ibgw_gateway_wake(gw, IBGW_DUE_GROUPS);
	return group;
}

/**
 * ibgw_group_listen_mgid() - Set how long the gateway port stays in a group for a listener
 * @part: the partition
 * @mgid: the group's MGID
 * @time: in jiffies from now
 * @at_most: true to shorten the time only, false to lengthen it only
 *
 * Context: Takes the table's lock.
 * Return: true if that is a change.
 */
bool ibgw_group_listen_mgid(struct ibgw_partition *part, const struct in6_addr *mgid,
			    unsigned long time, bool at_most)
{
	unsigned long until = jiffies + time;
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_gateway_group *group;
	bool changed;

	spin_lock_bh(&gw->groups->table.lock);
	group = at_most ? ibgw_group_find(gw, mgid) : ibgw_group_find_or_add(part, mgid);
	changed = group && at_most == time_before(until, group->listened_until);
	if (changed)
		WRITE_ONCE(group->listened_until, until);
	spin_unlock_bh(&gw->groups->table.lock);
	return changed;
}

/* The same for an IP group. */
bool ibgw_group_listen(struct ibgw_partition *part, const struct in6_addr *group,
		       unsigned long time, bool at_most)
{
	struct in6_addr mgid;

	if (!ibgw_ip_is_multicast(group))
		return false;
	/* Nothing tells whether a listener wants IP or RDMA. */
	if (ipv6_addr_v4mapped(group) && !ibgw_ip_is_link_local(group)) {
		ibgw_mgid_for_rdma(part, group, &mgid);
		ibgw_group_listen_mgid(part, &mgid, time, at_most);
	}
	ibgw_mgid_for_ip(part, group, &mgid);
	return ibgw_group_listen_mgid(part, &mgid, time, at_most);
}

bool ibgw_group_has_listener(struct ibgw_partition *part, const struct in6_addr *mgid)
{
	const struct ibgw_gateway_group *group;

	if (ipv6_addr_equal(mgid, &part->broadcast.mgid) || ibgw_mgid_is_for_discovery(part, mgid))
		return true;
	group = ibgw_mgid_pkey(mgid) == part->pkey ? ibgw_group_find(part->gw, mgid) : NULL;
	return group && time_before(jiffies, READ_ONCE(group->listened_until));
}

/* From the gateway port. */
void ibgw_group_path(struct ibgw_partition *part, const struct in6_addr *mgid, u16 mlid,
		     struct ibgw_ib_path *path)
{
	const struct ibgw_member_record *record = &part->broadcast.record;
	u32 sl_flow_hops = get_unaligned_be32(&record->sl_flow_hops);

	ibgw_partition_path(part, mlid, FIELD_GET(IBGW_MEMBER_SL, sl_flow_hops), path);
	path->global = true;
	path->traffic_class = record->traffic_class;
	path->flow_label = FIELD_GET(IBGW_MEMBER_FLOW, sl_flow_hops);
	path->hop_limit = FIELD_GET(IBGW_MEMBER_HOPS, sl_flow_hops);
	path->dgid = *mgid;
	ibgw_node_gid(&part->gw->port.node, &path->sgid);
}

/**
 * ibgw_group_send_path() - Find the path from the gateway port to a group
 * @part: the partition
 * @mgid: the group's MGID
 * @path: receives it
 *
 * Joins the group if need be, and stays in it while packets keep coming.
 *
 * Context: RCU, with bottom halves off.
 * Return: %IBGW_PASS, or a verdict for the packet, which may wait for the join.
 */
enum ibgw_drop ibgw_group_send_path(struct ibgw_partition *part, const struct in6_addr *mgid,
				    struct ibgw_ib_path *path)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_gateway_group *group;
	u16 mlid;

	lockdep_assert_in_softirq();
	spin_lock(&gw->groups->table.lock);
	group = ibgw_group_find_or_add(part, mgid);
	if (group)
		group->sent_until = jiffies + SENDER_TIME;
	spin_unlock(&gw->groups->table.lock);
	if (!group)
		return IBGW_DROP_NO_GROUP;
	mlid = READ_ONCE(group->mlid);
	if (!mlid || (!ibgw_fabric_in_group(&gw->port, mlid) &&
		      time_before(jiffies, READ_ONCE(group->last_answer) + ROUTE_WAIT)))
		return ibgw_verdict_wait(IBGW_DROP_NO_GROUP);
	ibgw_group_path(part, mgid, mlid, path);
	return IBGW_PASS;
}

/* A group stays in the table while the SA is being asked about it. */
static struct ibgw_gateway_group *ibgw_group_query_done(struct ibgw_sa_client *sa,
							const union ibgw_sa_record *question)
{
	struct ibgw_gateway *gw = container_of(sa, struct ibgw_gateway, sa);
	struct ibgw_gateway_group *group;
	struct in6_addr mgid;

	memcpy(&mgid, question->member.mgid, sizeof(mgid));
	rcu_read_lock();
	group = ibgw_group_find(gw, &mgid);
	rcu_read_unlock();
	group->asking = false;
	WRITE_ONCE(group->last_answer, jiffies);
	return group;
}

static void ibgw_group_join_done(struct ibgw_sa_client *sa, const union ibgw_sa_record *question,
				 const union ibgw_sa_record *answer)
{
	struct ibgw_gateway_group *group = ibgw_group_query_done(sa, question);

	if (answer && ibgw_lid_is_multicast(be16_to_cpu(answer->member.mlid)))
		WRITE_ONCE(group->mlid, be16_to_cpu(answer->member.mlid));
	else
		group->join_due = true;
}

static void ibgw_group_leave_done(struct ibgw_sa_client *sa, const union ibgw_sa_record *question,
				  const union ibgw_sa_record *answer)
{
	struct ibgw_gateway_group *group = ibgw_group_query_done(sa, question);

	/* A refusal may only mean that an earlier answer was lost. */
	group->maybe_member = !answer && ++group->leave_tries < LEAVE_TRIES;
}

static void ibgw_group_rejoin(struct ibgw_table *table, struct ibgw_entry *entry, unsigned long now)
{
	((struct ibgw_gateway_group *)entry)->join_due = true;
}

/* A new subnet manager knows none of the groups, and may give them other MLIDs. */
void ibgw_groups_rejoin(struct ibgw_gateway *gw)
{
	lockdep_assert_held(&gw->fabric.lock);
	ibgw_table_walk(&gw->groups->table, ibgw_group_rejoin, jiffies);
}

static void ibgw_group_join(struct ibgw_partition *part, struct ibgw_gateway_group *group)
{
	struct ibgw_member_record record = part->broadcast.record;

	memcpy(record.mgid, &group->mgid, sizeof(record.mgid));
	/* As the hosts ask, or whoever came second would be refused. */
	if (ibgw_mgid_is_for_rdma(&group->mgid)) {
		record.qkey = cpu_to_be32(RDMA_UDP_QKEY);
		record.mtu = 0;
	}
	if (ibgw_mgid_is_for_adverts(&group->mgid))
		record.qkey = cpu_to_be32(IBGW_ADVERT_QKEY);
	group->asking = ibgw_sa_create(&part->gw->sa, &record, ibgw_group_join_done);
	group->join_due = !group->asking;
	group->maybe_member |= group->asking;
	group->leave_tries = 0;
}

static bool ibgw_group_is_wanted(const struct ibgw_partition *part,
				 const struct ibgw_gateway_group *group)
{
	return part && (time_before(jiffies, group->listened_until) ||
			time_before(jiffies, group->sent_until));
}

static bool ibgw_group_needs_query(const struct ibgw_partition *part,
				   const struct ibgw_gateway_group *group)
{
	return !group->asking &&
	       (ibgw_group_is_wanted(part, group) ? group->join_due : group->maybe_member) &&
	       (!part || ibgw_broadcast_is_confirmed(part)) &&
	       time_after_eq(jiffies, group->last_answer + RETRY_AFTER);
}

/* The groups of a partition that was removed are left like any others. */
static void ibgw_group_age(struct ibgw_table *table, struct ibgw_entry *entry, unsigned long now)
{
	struct ibgw_gateway *gw = container_of(table, struct ibgw_groups, table)->gw;
	struct ibgw_gateway_group *group = (struct ibgw_gateway_group *)entry;
	struct ibgw_partition *part = ibgw_partition_by_pkey(gw, ibgw_mgid_pkey(&group->mgid));

	/* It was added again before that was done. */
	if (part && part->slot != entry->slot)
		ibgw_table_move(table, entry, part->slot);
	if (!group->asking && !ibgw_group_is_wanted(part, group) &&
	    (!group->maybe_member || (part && !part->broadcast.joined))) {
		list_del(&group->waiting);
		ibgw_table_del(table, entry);
	} else if (ibgw_group_needs_query(part, group)) {
		ibgw_group_enqueue(gw, group);
	}
}

static void ibgw_group_query(struct ibgw_gateway *gw, struct ibgw_gateway_group *group)
{
	struct ibgw_partition *part = ibgw_partition_by_pkey(gw, ibgw_mgid_pkey(&group->mgid));

	if (!ibgw_group_needs_query(part, group))
		return;
	if (ibgw_group_is_wanted(part, group)) {
		ibgw_group_join(part, group);
	} else {
		WRITE_ONCE(group->mlid, 0);
		group->join_due = true;
		group->asking = ibgw_sa_leave(&gw->sa, &group->mgid, ibgw_group_leave_done);
	}
}

/* So that the groups of IPv6 peers leave room for all others. */
void ibgw_groups_allow_more(struct ibgw_gateway *gw, unsigned int more)
{
	spin_lock_bh(&gw->groups->table.lock);
	gw->groups->table.limit = IBGW_MAX_GROUPS + more;
	spin_unlock_bh(&gw->groups->table.lock);
}

/* A packet or an answer leads only to the queues. It is time that has every group looked at. */
void ibgw_groups_work(struct ibgw_gateway *gw)
{
	unsigned long *last_walk = &gw->groups->queues.last_walk;
	unsigned int pace = 1 + READ_ONCE(gw->groups->table.count) / IBGW_MAX_GROUPS;
	struct ibgw_gateway_group *group;

	lockdep_assert_held(&gw->fabric.lock);
	if (!time_in_range_open(jiffies, *last_walk, *last_walk + pace * WALK_INTERVAL)) {
		*last_walk = jiffies;
		ibgw_table_walk(&gw->groups->table, ibgw_group_age, jiffies);
	}
	/* Half of the SA client stays free for locating hosts. */
	while (gw->sa.outstanding < IBGW_SA_QUERIES / 2) {
		spin_lock_bh(&gw->groups->table.lock);
		group = ibgw_group_dequeue(gw);
		if (group)
			ibgw_group_query(gw, group);
		spin_unlock_bh(&gw->groups->table.lock);
		if (!group)
			break;
	}
}

int ibgw_groups_init(struct ibgw_gateway *gw)
{
	gw->groups->gw = gw;
	return ibgw_table_init(&gw->groups->table, IBGW_MAX_GROUPS);
}
