// SPDX-License-Identifier: GPL-2.0-or-later
#include "sa_client.h"

#include <linux/random.h>

#include "agent.h"

#define TRIES			3
#define TIMEOUT_MS		300
#define PATH_REVERSIBLE		0x80
#define JOIN_FULL_MEMBER	0x01
#define SELECT_EXACTLY		(IB_SA_EQ << 6)
#define NODE_REC_PORT_GUID	IB_SA_COMP_MASK(8)

#define MEMBER_NAME	(IB_SA_MCMEMBER_REC_MGID | IB_SA_MCMEMBER_REC_PORT_GID | \
			 IB_SA_MCMEMBER_REC_JOIN_STATE)
#define GROUP_VALUES	(IB_SA_MCMEMBER_REC_QKEY | IB_SA_MCMEMBER_REC_PKEY | \
			 IB_SA_MCMEMBER_REC_SL | IB_SA_MCMEMBER_REC_FLOW_LABEL | \
			 IB_SA_MCMEMBER_REC_TRAFFIC_CLASS)
#define GROUP_LIMITS	(IB_SA_MCMEMBER_REC_HOP_LIMIT | \
			 IB_SA_MCMEMBER_REC_MTU_SELECTOR | IB_SA_MCMEMBER_REC_MTU | \
			 IB_SA_MCMEMBER_REC_RATE_SELECTOR | IB_SA_MCMEMBER_REC_RATE)

static void ibgw_sa_transmit(struct ibgw_sa_client *sa, struct ibgw_sa_query *query)
{
	const struct ibgw_node *node = sa->node;
	struct ibgw_ib_path path = { .dlid = node->sm_lid, .slid = node->lid, .sl = node->sm_sl };
	struct ib_sa_mad mad = {
		.mad_hdr = {
			.base_version = IB_MGMT_BASE_VERSION,
			.mgmt_class = IB_MGMT_CLASS_SUBN_ADM,
			.class_version = IB_SA_CLASS_VERSION,
			.method = query->method,
			.tid = cpu_to_be64(query->tid),
			.attr_id = cpu_to_be16(query->attribute),
		},
		.sa_hdr.comp_mask = query->mask,
	};
	struct sk_buff *skb;

	query->tries++;
	query->deadline = jiffies + msecs_to_jiffies(TIMEOUT_MS);
	path.pkey = ibgw_node_membership(node, IBGW_PKEY_DEFAULT);
	if (!path.pkey)
		return;
	memcpy(mad.data, &query->record, sizeof(query->record));
	skb = ibgw_mad_build_packet(&mad, &path, IBGW_QPN_GSI);
	if (skb)
		sa->send(sa, skb);
}

static bool ibgw_sa_start_query(struct ibgw_sa_client *sa, const struct ibgw_sa_query *wanted)
{
	struct ibgw_sa_query *query;

	for (query = sa->queries; query < sa->queries + IBGW_SA_QUERIES; query++) {
		if (query->done)
			continue;
		*query = *wanted;
		/* So that only one who has seen the request can answer it. */
		query->tid = get_random_u64();
		sa->outstanding++;
		ibgw_sa_transmit(sa, query);
		return true;
	}
	return false;
}

static void ibgw_sa_put_own_gid(const struct ibgw_sa_client *sa, u8 *field)
{
	struct in6_addr gid;

	ibgw_node_gid(sa->node, &gid);
	memcpy(field, &gid, sizeof(gid));
}

/**
 * ibgw_sa_path() - Ask for a reversible PathRecord
 * @sa: the client, whose node is the path's source
 * @gid: the destination
 * @pkey: the partition
 * @done: called once, from ibgw_sa_receive() or ibgw_sa_tick()
 *
 * Context: Serialised by the node's owner.
 * Return: false if IBGW_SA_QUERIES are outstanding, and then @done is not called.
 */
bool ibgw_sa_path(struct ibgw_sa_client *sa, const struct in6_addr *gid, u16 pkey,
		  ibgw_sa_done *done)
{
	struct ibgw_sa_query query = {
		.done = done,
		.method = IB_MGMT_METHOD_GET,
		.attribute = IB_SA_ATTR_PATH_REC,
		.mask = IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_SGID | IB_SA_PATH_REC_PKEY |
			IB_SA_PATH_REC_REVERSIBLE | IB_SA_PATH_REC_NUMB_PATH,
		.record.path = { .reversible_paths = PATH_REVERSIBLE | 1,
				 .pkey = cpu_to_be16(pkey) },
	};

	memcpy(query.record.path.dgid, gid, sizeof(*gid));
	ibgw_sa_put_own_gid(sa, query.record.path.sgid);
	return ibgw_sa_start_query(sa, &query);
}

/**
 * ibgw_sa_node() - Ask for a port's NodeRecord
 * @sa: the client
 * @port_guid: the port
 * @done: called once, from ibgw_sa_receive() or ibgw_sa_tick()
 *
 * The SA shows only the ports that share a partition with the client's node.
 *
 * Context: Serialised by the node's owner.
 * Return: false if IBGW_SA_QUERIES are outstanding, and then @done is not called.
 */
bool ibgw_sa_node(struct ibgw_sa_client *sa, u64 port_guid, ibgw_sa_done *done)
{
	const struct ibgw_sa_query query = {
		.done = done,
		.method = IB_MGMT_METHOD_GET,
		.attribute = IB_SA_ATTR_NODE_REC,
		.mask = NODE_REC_PORT_GUID,
		.record.node.info.port_guid = cpu_to_be64(port_guid),
	};

	return ibgw_sa_start_query(sa, &query);
}

static bool ibgw_sa_start_member_query(struct ibgw_sa_client *sa, u8 method, ib_sa_comp_mask mask,
				       const struct ibgw_member_record *record, ibgw_sa_done *done)
{
	struct ibgw_sa_query query = {
		.done = done,
		.method = method,
		.attribute = IB_SA_ATTR_MC_MEMBER_REC,
		.mask = MEMBER_NAME | mask,
		.record.member = *record,
	};

	query.record.member.scope_state = JOIN_FULL_MEMBER;
	ibgw_sa_put_own_gid(sa, query.record.member.port_gid);
	return ibgw_sa_start_query(sa, &query);
}

/**
 * ibgw_sa_join() - Join an existing multicast group as a full member
 * @sa: the client
 * @mgid: the group
 * @pkey: its partition
 * @done: called once, from ibgw_sa_receive() or ibgw_sa_tick()
 *
 * Context: Serialised by the node's owner.
 * Return: false if IBGW_SA_QUERIES are outstanding, and then @done is not called.
 */
bool ibgw_sa_join(struct ibgw_sa_client *sa, const struct in6_addr *mgid, u16 pkey,
		  ibgw_sa_done *done)
{
	struct ibgw_member_record record = { .pkey = cpu_to_be16(pkey) };

	memcpy(record.mgid, mgid, sizeof(*mgid));
	return ibgw_sa_start_member_query(sa, IB_MGMT_METHOD_SET, IB_SA_MCMEMBER_REC_PKEY, &record,
					  done);
}

/**
 * ibgw_sa_create() - Join a multicast group, and create it if need be
 * @sa: the client
 * @group: the group's values. With no MTU, the SA picks the MTU, the rate and the hop limit.
 * @done: called once, from ibgw_sa_receive() or ibgw_sa_tick()
 *
 * Context: Serialised by the node's owner.
 * Return: false if IBGW_SA_QUERIES are outstanding, and then @done is not called.
 */
bool ibgw_sa_create(struct ibgw_sa_client *sa, const struct ibgw_member_record *group,
		    ibgw_sa_done *done)
{
	struct ibgw_member_record record = *group;

	record.mlid = 0;
	record.mtu = SELECT_EXACTLY | (record.mtu & IBGW_SA_MTU);
	record.rate = SELECT_EXACTLY | (record.rate & IBGW_SA_RATE);
	return ibgw_sa_start_member_query(sa, IB_MGMT_METHOD_SET,
					  GROUP_VALUES | (group->mtu ? GROUP_LIMITS : 0), &record,
					  done);
}

/**
 * ibgw_sa_leave() - Leave a multicast group
 * @sa: the client
 * @mgid: the group
 * @done: called once, from ibgw_sa_receive() or ibgw_sa_tick()
 *
 * Context: Serialised by the node's owner.
 * Return: false if IBGW_SA_QUERIES are outstanding, and then @done is not called.
 */
bool ibgw_sa_leave(struct ibgw_sa_client *sa, const struct in6_addr *mgid, ibgw_sa_done *done)
{
	struct ibgw_member_record record = {};

	memcpy(record.mgid, mgid, sizeof(*mgid));
	return ibgw_sa_start_member_query(sa, IB_SA_METHOD_DELETE, 0, &record, done);
}

/* Frees the slot first, so that the callback can ask again. */
static void ibgw_sa_finish_query(struct ibgw_sa_client *sa, struct ibgw_sa_query *query,
				 const struct ib_sa_mad *mad)
{
	struct ibgw_sa_query finished = *query;

	query->done = NULL;
	sa->outstanding--;
	sa->status = mad ? be16_to_cpu(mad->mad_hdr.status) : 0;
	finished.done(sa, &finished.record, mad && !sa->status ? (void *)mad->data : NULL);
}

/**
 * ibgw_sa_receive() - Finish the query that a response is for
 * @sa: the client
 * @mad: a MAD of the SA's class
 * @slid: its sender, which must be the subnet manager
 *
 * After a Busy response the query stays outstanding, and is sent again at its timeout.
 *
 * Context: Serialised by the node's owner.
 * Return: false if no query was waiting for @mad.
 */
bool ibgw_sa_receive(struct ibgw_sa_client *sa, const struct ib_sa_mad *mad, u16 slid)
{
	struct ibgw_sa_query *query;

	if (!(mad->mad_hdr.method & IB_MGMT_METHOD_RESP) || slid != sa->node->sm_lid)
		return false;
	for (query = sa->queries; query < sa->queries + IBGW_SA_QUERIES; query++) {
		if (!query->done || query->tid != be64_to_cpu(mad->mad_hdr.tid))
			continue;
		if (!(mad->mad_hdr.status & cpu_to_be16(IB_MGMT_MAD_STATUS_BUSY)))
			ibgw_sa_finish_query(sa, query, mad);
		return true;
	}
	return false;
}

/**
 * ibgw_sa_tick() - Resend the queries that have timed out, or fail them after the last try
 * @sa: the client
 *
 * Call this several times a second.
 *
 * Context: Serialised by the node's owner.
 */
void ibgw_sa_tick(struct ibgw_sa_client *sa)
{
	struct ibgw_sa_query *query;

	for (query = sa->queries; query < sa->queries + IBGW_SA_QUERIES; query++) {
		if (!query->done || time_before(jiffies, query->deadline))
			continue;
		if (query->tries < TRIES)
			ibgw_sa_transmit(sa, query);
		else
			ibgw_sa_finish_query(sa, query, NULL);
	}
}
