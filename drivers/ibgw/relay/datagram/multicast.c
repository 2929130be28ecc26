// SPDX-License-Identifier: GPL-2.0-or-later
/* rdma_cm's IPv4 groups: those that Linux has joined on the gateway's netdev, or sends to there. */
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <rdma/ib_cache.h>

#include "gateway/io/mgid.h"
#include "gateway/lib/verdict.h"
#include "multicast.h"
#include "proxy_qp.h"
#include "relay/core/ipoib.h"

#define MAX_GROUPS	256
#define SYNC_INTERVAL	(HZ / 4)
#define LISTEN_TIME	(2 * HZ)
#define SEND_TIME	(4 * HZ)
#define CM_QKEY		0x01234567	/* rdma_cm's */
#define PENDING		1	/* beside the SA's zero or errno */

struct group {
	struct list_head all;
	struct hlist_node by_address;
	struct ibgw_relay_port *port;
	struct in6_addr address;
	unsigned long listened_until;
	unsigned long sent_until;
	struct ib_sa_multicast *membership;
	struct ib_sa_mcmember_rec record;	/* the SA's, once it has joined */
	int status;				/* the SA's callback writes it */
	bool attached;
};

static struct group *ibgw_relay_group_get(struct ibgw_relay_port *port,
					  const struct in6_addr *address)
{
	struct ibgw_datagrams *datagrams = &port->datagrams;
	u32 hash = ibgw_relay_port_hash(port, address, 0);
	struct group *group;

	lockdep_assert_held(&datagrams->lock);
	hash_for_each_possible(datagrams->group_table, group, by_address, hash)
		if (ipv6_addr_equal(&group->address, address))
			return group;
	group = datagrams->group_count < MAX_GROUPS ?
		kzalloc(sizeof(*group), GFP_ATOMIC | __GFP_NOWARN) : NULL;
	if (!group)
		return NULL;
	group->port = port;
	group->address = *address;
	group->listened_until = jiffies;
	group->sent_until = jiffies;
	list_add(&group->all, &datagrams->groups);
	hash_add(datagrams->group_table, &group->by_address, hash);
	WRITE_ONCE(datagrams->group_count, datagrams->group_count + 1);
	return group;
}

/* Also when a new subnet manager has voided the membership. */
static int ibgw_relay_group_join_done(int status, struct ib_sa_multicast *membership)
{
	struct group *group = membership->context;

	if (!status)
		group->record = membership->rec;
	/* Pairs with ibgw_relay_group_is_joined(). */
	smp_store_release(&group->status, status);
	/* A worker that is running may take the bit at once. */
	smp_mb__before_atomic();
	set_bit(IBGW_DATAGRAMS_DUE_GROUPS, &group->port->datagrams.due);
	ibgw_datagrams_retry(group->port);
	return 0;
}

static bool ibgw_relay_group_is_joined(const struct group *group)
{
	/* Pairs with ibgw_relay_group_join_done(): the record is written. */
	return group->membership && !smp_load_acquire(&group->status);
}

/* With the parameters of IPoIB's broadcast group, as rdma_cm does. */
static void ibgw_relay_group_join(struct group *group)
{
	struct ibgw_relay_port *port = group->port;
	struct ib_sa_mcmember_rec wanted;
	struct ib_sa_multicast *membership;

	if (ibgw_relay_ipoib_get_broadcast(port, &wanted) ||
	    rdma_query_gid(port->device, port->port_num, 0, &wanted.port_gid))
		return;
	ibgw_mgid_from_broadcast((struct in6_addr *)&wanted.mgid, &group->address);
	wanted.qkey = cpu_to_be32(CM_QKEY);
	wanted.join_state = BIT(FULLMEMBER_JOIN);

	group->status = PENDING;
	membership = ib_sa_join_multicast(&port->sa, port->device, port->port_num, &wanted,
					  IB_SA_MCMEMBER_REC_MGID | IB_SA_MCMEMBER_REC_PORT_GID |
					  IB_SA_MCMEMBER_REC_PKEY | IB_SA_MCMEMBER_REC_JOIN_STATE |
					  IB_SA_MCMEMBER_REC_QKEY | IB_SA_MCMEMBER_REC_SL |
					  IB_SA_MCMEMBER_REC_FLOW_LABEL |
					  IB_SA_MCMEMBER_REC_TRAFFIC_CLASS,
					  GFP_KERNEL, ibgw_relay_group_join_done, group);
	if (!IS_ERR(membership))
		group->membership = membership;
}

static void ibgw_relay_group_attach(struct group *group, bool wanted)
{
	struct ibgw_datagrams *datagrams = &group->port->datagrams;
	u16 mlid;

	if (wanted == group->attached)
		return;
	mlid = be16_to_cpu(group->record.mlid);
	if (!datagrams->listener)
		datagrams->listener = ibgw_proxy_qp_create(group->port, CM_QKEY);
	if (!wanted)
		ib_detach_mcast(datagrams->listener->queues.qp, &group->record.mgid, mlid);
	group->attached = wanted && datagrams->listener &&
			  !ib_attach_mcast(datagrams->listener->queues.qp, &group->record.mgid,
					   mlid);
}

static void ibgw_relay_group_leave(struct group *group)
{
	ibgw_relay_group_attach(group, false);
	if (group->membership)
		ib_sa_free_multicast(group->membership);
	group->membership = NULL;
}

static void ibgw_relay_group_free(struct ibgw_datagrams *datagrams, struct group *group)
{
	ibgw_relay_group_leave(group);
	list_del(&group->all);
	hash_del(&group->by_address);
	WRITE_ONCE(datagrams->group_count, datagrams->group_count - 1);
	kfree(group);
}

enum ibgw_drop ibgw_relay_group_ah_attr(struct ibgw_relay_port *port,
					const struct in6_addr *address, struct rdma_ah_attr *to)
{
	struct group *group;

	if (!ipv6_addr_v4mapped(address))
		return IBGW_DROP_UNSUPPORTED;
	group = ibgw_relay_group_get(port, address);
	if (!group)
		return IBGW_DROP_RELAY_FULL;
	group->sent_until = jiffies + SEND_TIME;
	if (!ibgw_relay_group_is_joined(group))
		return ibgw_verdict_wait(IBGW_DROP_NO_GROUP);
	return ib_init_ah_from_mcmember(port->device, port->port_num, &group->record, NULL,
					IB_GID_TYPE_IB, to) ? IBGW_DROP_NO_GROUP : IBGW_PASS;
}

static void ibgw_relay_groups_sync(struct ibgw_relay_port *port)
{
	const struct ip_mc_list *member;
	const struct in_device *ipv4;
	const struct net_device *dev;
	struct in6_addr address;
	struct group *group;
	__be32 refused = 0;

	rcu_read_lock();
	dev = ibgw_partition_dev(port->part);
	/* A VLAN that has no interface yet must not get the untagged partition's groups. */
	ipv4 = netif_running(dev) && (!port->part->vlan || dev != port->gw->dev) ?
		__in_dev_get_rcu(dev) : NULL;
	for (member = ipv4 ? rcu_dereference(ipv4->mc_list) : NULL; member;
	     member = rcu_dereference(member->next_rcu)) {
		ipv6_addr_set_v4mapped(member->multiaddr, &address);
		if (ibgw_ip_is_link_local(&address))
			continue;
		group = ibgw_relay_group_get(port, &address);
		if (group)
			group->listened_until = jiffies + LISTEN_TIME;
		else
			refused = member->multiaddr;
	}
	rcu_read_unlock();
	/* There is no packet to count. */
	if (refused && !port->datagrams.groups_full)
		net_warn_ratelimited("%s: the relay has no room for group %pI4\n",
				     port->gw->dev->name, &refused);
	port->datagrams.groups_full = refused;
}

void ibgw_relay_groups_work(struct ibgw_relay_port *port)
{
	struct ibgw_datagrams *datagrams = &port->datagrams;
	bool due = time_after_eq(jiffies, datagrams->next_sync), listened;
	struct group *group, *next;

	lockdep_assert_held(&port->datagrams.lock);
	if (!test_and_clear_bit(IBGW_DATAGRAMS_DUE_GROUPS, &datagrams->due) && !due)
		return;
	if (due) {
		datagrams->next_sync = jiffies + SYNC_INTERVAL;
		ibgw_relay_groups_sync(port);
	}
	list_for_each_entry_safe(group, next, &datagrams->groups, all) {
		listened = time_before(jiffies, group->listened_until);
		if (!listened && time_after_eq(jiffies, group->sent_until))
			ibgw_relay_group_free(datagrams, group);
		else if (ibgw_relay_group_is_joined(group))
			ibgw_relay_group_attach(group, listened);
		else if (group->membership && READ_ONCE(group->status) < 0)
			ibgw_relay_group_leave(group);
		else if (!group->membership && due)
			ibgw_relay_group_join(group);
	}
}

/* Those that are still wanted come back. */
void ibgw_relay_groups_destroy(struct ibgw_relay_port *port)
{
	struct ibgw_datagrams *datagrams = &port->datagrams;
	struct group *group, *next;

	lockdep_assert_held(&port->datagrams.lock);
	list_for_each_entry_safe(group, next, &datagrams->groups, all)
		ibgw_relay_group_free(datagrams, group);
	if (datagrams->listener)
		ibgw_proxy_qp_destroy(datagrams->listener);
	datagrams->listener = NULL;
}
