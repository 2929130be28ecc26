// SPDX-License-Identifier: GPL-2.0-or-later
/* rdma_cm's IPv4 groups: those that Linux has joined on the gateway's netdev, or sends to there. */
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <rdma/ib_cache.h>

#include "gateway/group.h"
#include "stand_in.h"

#define MAX_GROUPS	256
#define SURVEY_PAUSE	(HZ / 4)
#define LISTEN_TIME	(2 * HZ)
#define SEND_TIME	(4 * HZ)
#define CM_QKEY		0x01234567	/* rdma_cm's */
#define PENDING		1	/* beside the SA's zero or errno */

struct group {
	struct list_head all;
	struct hlist_node by_address;
	struct ibgw_dock *dock;
	struct in6_addr address;
	unsigned long listened_until;
	unsigned long sent_until;
	struct ib_sa_multicast *membership;
	struct ib_sa_mcmember_rec record;	/* the SA's, once it has joined */
	int status;				/* the SA's callback writes it */
	bool attached;
};

static struct group *get(struct ibgw_dock *dock, const struct in6_addr *address)
{
	struct ibgw_datagrams *datagrams = &dock->datagrams;
	struct hlist_head *bucket = &datagrams->groups_by_address[ibgw_dock_hash(dock, address, 0)];
	struct group *group;

	lockdep_assert_held(&datagrams->lock);
	hlist_for_each_entry(group, bucket, by_address)
		if (ipv6_addr_equal(&group->address, address))
			return group;
	group = datagrams->group_count < MAX_GROUPS ?
		kzalloc(sizeof(*group), GFP_ATOMIC | __GFP_NOWARN) : NULL;
	if (!group)
		return NULL;
	group->dock = dock;
	group->address = *address;
	group->listened_until = jiffies;
	group->sent_until = jiffies;
	list_add(&group->all, &datagrams->groups);
	hlist_add_head(&group->by_address, bucket);
	WRITE_ONCE(datagrams->group_count, datagrams->group_count + 1);
	return group;
}

/* Also when a new subnet manager has voided the membership. */
static int joined(int status, struct ib_sa_multicast *membership)
{
	struct group *group = membership->context;

	if (!status)
		group->record = membership->rec;
	/* Pairs with is_joined(). */
	smp_store_release(&group->status, status);
	/* A worker that is running may take the bit at once. */
	smp_mb__before_atomic();
	set_bit(IBGW_DATAGRAMS_DUE_GROUPS, &group->dock->datagrams.due);
	ibgw_datagrams_retry(group->dock);
	return 0;
}

static bool is_joined(const struct group *group)
{
	/* Pairs with joined(): the record is written. */
	return group->membership && !smp_load_acquire(&group->status);
}

/* With the parameters of IPoIB's broadcast group, as rdma_cm does. */
static void join(struct group *group)
{
	struct ibgw_dock *dock = group->dock;
	struct ib_sa_mcmember_rec wanted;
	struct ib_sa_multicast *membership;

	if (ibgw_ipoib_broadcast(dock, &wanted) ||
	    rdma_query_gid(dock->device, dock->port, 0, &wanted.port_gid))
		return;
	ibgw_mgid_from_broadcast((struct in6_addr *)&wanted.mgid, &group->address);
	wanted.qkey = cpu_to_be32(CM_QKEY);
	wanted.join_state = BIT(FULLMEMBER_JOIN);

	group->status = PENDING;
	membership = ib_sa_join_multicast(&dock->sa, dock->device, dock->port, &wanted,
					  IB_SA_MCMEMBER_REC_MGID | IB_SA_MCMEMBER_REC_PORT_GID |
					  IB_SA_MCMEMBER_REC_PKEY | IB_SA_MCMEMBER_REC_JOIN_STATE |
					  IB_SA_MCMEMBER_REC_QKEY | IB_SA_MCMEMBER_REC_SL |
					  IB_SA_MCMEMBER_REC_FLOW_LABEL |
					  IB_SA_MCMEMBER_REC_TRAFFIC_CLASS,
					  GFP_KERNEL, joined, group);
	if (!IS_ERR(membership))
		group->membership = membership;
}

static void attach(struct group *group, bool wanted)
{
	struct ibgw_datagrams *datagrams = &group->dock->datagrams;
	u16 mlid;

	if (wanted == group->attached)
		return;
	mlid = be16_to_cpu(group->record.mlid);
	if (!datagrams->listener)
		datagrams->listener = ibgw_stand_in_create(group->dock, CM_QKEY);
	if (!wanted)
		ib_detach_mcast(datagrams->listener->channel.qp, &group->record.mgid, mlid);
	group->attached = wanted && datagrams->listener &&
			  !ib_attach_mcast(datagrams->listener->channel.qp, &group->record.mgid,
					   mlid);
}

static void leave(struct group *group)
{
	attach(group, false);
	if (group->membership)
		ib_sa_free_multicast(group->membership);
	group->membership = NULL;
}

static void forget(struct ibgw_datagrams *datagrams, struct group *group)
{
	leave(group);
	list_del(&group->all);
	hlist_del(&group->by_address);
	WRITE_ONCE(datagrams->group_count, datagrams->group_count - 1);
	kfree(group);
}

enum ibgw_drop ibgw_relay_group_address(struct ibgw_dock *dock, const struct in6_addr *address,
					struct rdma_ah_attr *to)
{
	struct group *group;

	if (!ipv6_addr_v4mapped(address))
		return IBGW_DROP_UNSUPPORTED;
	group = get(dock, address);
	if (!group)
		return IBGW_DROP_RELAY_FULL;
	group->sent_until = jiffies + SEND_TIME;
	if (!is_joined(group))
		return ibgw_wait(IBGW_DROP_NO_GROUP);
	return ib_init_ah_from_mcmember(dock->device, dock->port, &group->record, NULL,
					IB_GID_TYPE_IB, to) ? IBGW_DROP_NO_GROUP : IBGW_PASS;
}

static void survey(struct ibgw_dock *dock)
{
	const struct ip_mc_list *member;
	const struct in_device *ipv4;
	struct in6_addr address;
	struct group *group;
	__be32 refused = 0;

	rcu_read_lock();
	ipv4 = netif_running(dock->gw->dev) ? __in_dev_get_rcu(dock->gw->dev) : NULL;
	for (member = ipv4 ? rcu_dereference(ipv4->mc_list) : NULL; member;
	     member = rcu_dereference(member->next_rcu)) {
		ipv6_addr_set_v4mapped(member->multiaddr, &address);
		if (ibgw_address_is_link_local(&address))
			continue;
		group = get(dock, &address);
		if (group)
			group->listened_until = jiffies + LISTEN_TIME;
		else
			refused = member->multiaddr;
	}
	rcu_read_unlock();
	/* There is no packet to count. */
	if (refused && !dock->datagrams.groups_full)
		net_warn_ratelimited("%s: the relay has no room for group %pI4\n",
				     dock->gw->dev->name, &refused);
	dock->datagrams.groups_full = refused;
}

void ibgw_relay_groups_work(struct ibgw_dock *dock)
{
	struct ibgw_datagrams *datagrams = &dock->datagrams;
	bool due = time_after_eq(jiffies, datagrams->next_survey), listened;
	struct group *group, *next;

	if (!test_and_clear_bit(IBGW_DATAGRAMS_DUE_GROUPS, &datagrams->due) && !due)
		return;
	if (due) {
		datagrams->next_survey = jiffies + SURVEY_PAUSE;
		survey(dock);
	}
	list_for_each_entry_safe(group, next, &datagrams->groups, all) {
		listened = time_before(jiffies, group->listened_until);
		if (!listened && time_after_eq(jiffies, group->sent_until))
			forget(datagrams, group);
		else if (is_joined(group))
			attach(group, listened);
		else if (group->membership && READ_ONCE(group->status) < 0)
			leave(group);
		else if (!group->membership && due)
			join(group);
	}
}

/* Those that are still wanted come back. */
void ibgw_relay_groups_destroy(struct ibgw_dock *dock)
{
	struct ibgw_datagrams *datagrams = &dock->datagrams;
	struct group *group, *next;

	list_for_each_entry_safe(group, next, &datagrams->groups, all)
		forget(datagrams, group);
	if (datagrams->listener)
		ibgw_stand_in_destroy(datagrams->listener);
	datagrams->listener = NULL;
}
