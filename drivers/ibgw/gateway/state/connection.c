// SPDX-License-Identifier: GPL-2.0-or-later
#include "connection.h"

#include <linux/slab.h>

#include "gateway.h"
#include "gateway/cache/flow_cache.h"
#include "gateway/lib/ip.h"
#include "gateway/lib/table.h"
#include "host.h"
#include "peer.h"
#include "wire/cm.h"

/* For a closed connection's last packets. */
#define LINGER_TIME	(60 * HZ)
/* For an answer, or for the peer or the host to be learned again. Longer than any CM's timeout. */
#define ANSWER_TIME	(300 * HZ)

/* The table's lock guards the first group. The second never changes. */
struct ibgw_connection {
	struct ibgw_entry entry;
	unsigned long since;	/* when it was requested, closed or orphaned */
	bool closed;
	bool orphaned;		/* its peer or its host is no longer known */
	bool answered;		/* any CPU that has one of its packets sets it too */

	struct in6_addr source;
	struct in6_addr host_gid;
	struct in6_addr peer_address;
	u32 peer_qpn;
	__be32 peer_id;
};

static bool ibgw_connection_has_peer(const struct ibgw_connection *connection,
				     const struct ibgw_peer *peer)
{
	return connection->entry.slot == peer->part->slot &&
	       ipv6_addr_equal(&connection->peer_address, &peer->address);
}

static bool ibgw_connection_has_host(const struct ibgw_connection *connection,
				     const struct ibgw_host *host)
{
	return ipv6_addr_equal(&connection->host_gid, &host->gid);
}

static u32 ibgw_connection_key(struct ibgw_table *table, const struct ibgw_peer *peer, u32 qpn)
{
	return ibgw_table_address_key(table, &peer->address, (u64)peer->part->slot << 32 | qpn);
}

static u32 ibgw_connection_alias(struct ibgw_table *table, const struct ibgw_peer *peer,
				 const struct ibgw_host *host, __be32 peer_id)
{
	return ibgw_table_address_key(table, &host->gid,
				      ibgw_connection_key(table, peer, be32_to_cpu(peer_id)));
}

static struct ibgw_connection *ibgw_connection_find(struct ibgw_table *table,
						    const struct ibgw_peer *peer, u32 qpn)
{
	struct ibgw_connection *connection;

	ibgw_table_for_each_possible(table, connection, ibgw_connection_key(table, peer, qpn))
		if (connection->peer_qpn == qpn && ibgw_connection_has_peer(connection, peer))
			return connection;
	return NULL;
}

/* A closed one has no alias. */
static struct ibgw_connection *ibgw_connection_find_by_id(struct ibgw_table *table,
							  const struct ibgw_peer *peer,
							  const struct ibgw_host *host,
							  __be32 peer_id)
{
	struct ibgw_connection *connection;

	ibgw_table_for_each_alias(table, connection,
				  ibgw_connection_alias(table, peer, host, peer_id))
		if (connection->peer_id == peer_id && ibgw_connection_has_peer(connection, peer) &&
		    ibgw_connection_has_host(connection, host))
			return connection;
	return NULL;
}

/**
 * ibgw_connection_peek_source() - Find a connection's own source address
 * @gw: the gateway
 * @peer: the peer
 * @host: the host
 * @qpn: the peer's
 *
 * Context: RCU.
 * Return: NULL unless @host has a connection to that QP from another address than its usual one.
 */
const struct in6_addr *ibgw_connection_peek_source(struct ibgw_gateway *gw,
						   const struct ibgw_peer *peer,
						   const struct ibgw_host *host, u32 qpn)
{
	const struct ibgw_connection *connection = ibgw_connection_find(&gw->connections, peer,
									qpn);

	return connection && ibgw_connection_has_host(connection, host) ? &connection->source :
									  NULL;
}

/**
 * ibgw_connection_source() - Find the source address for a packet
 * @gw: the gateway
 * @peer: the peer
 * @host: the host
 * @qpn: the peer's
 *
 * The packet also shows that the connection was answered.
 *
 * Context: RCU.
 * Return: as ibgw_connection_peek_source().
 */
const struct in6_addr *ibgw_connection_source(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
					      const struct ibgw_host *host, u32 qpn)
{
	struct ibgw_connection *connection = ibgw_connection_find(&gw->connections, peer, qpn);

	if (!connection || !ibgw_connection_has_host(connection, host))
		return NULL;
	if (!READ_ONCE(connection->answered))
		WRITE_ONCE(connection->answered, true);
	return &connection->source;
}

static void ibgw_connection_close(struct ibgw_table *table, struct ibgw_connection *connection)
{
	if (!connection)
		return;
	connection->closed = true;
	connection->since = jiffies;
	ibgw_table_unalias(&connection->entry);
	ibgw_table_put_first(table, &connection->entry);
}

/* The flows toward its QP end with it, as they have its source. */
static void ibgw_connection_del(struct ibgw_table *table, struct ibgw_connection *connection)
{
	struct ibgw_gateway *gw = container_of(table, struct ibgw_gateway, connections);
	u32 qp = ibgw_flow_cache_qp_tag(&gw->flow_cache, connection->entry.slot,
					&connection->peer_address, connection->peer_qpn);

	ibgw_table_del(table, &connection->entry);
	ibgw_flow_cache_invalidate_qp(&gw->flow_cache, qp);
}

static bool ibgw_connection_evict(struct ibgw_table *table, struct ibgw_entry *entry)
{
	struct ibgw_connection *connection = (struct ibgw_connection *)entry;

	if (!connection || !(connection->closed || connection->orphaned))
		return false;
	ibgw_connection_del(table, connection);
	return true;
}

static bool ibgw_connection_make_room(struct ibgw_table *table, const struct ibgw_partition *part)
{
	if (ibgw_table_has_room(table, part->slot) ||
	    ibgw_connection_evict(table, ibgw_table_first(table, part->slot)))
		return true;
	return ibgw_connection_evict(table,
				     list_first_entry(&table->order, struct ibgw_entry, order)) &&
	       ibgw_table_has_room(table, part->slot);
}

/* In place of @old, which may be NULL. */
static enum ibgw_drop ibgw_connection_add(struct ibgw_table *table, const struct ibgw_peer *peer,
					  const struct ibgw_host *host,
					  const struct ibgw_connection *wanted,
					  struct ibgw_connection *old)
{
	struct ibgw_connection *connection = kmemdup(wanted, sizeof(*wanted),
						     GFP_ATOMIC | __GFP_NOWARN);

	if (!connection)
		return IBGW_DROP_NO_MEMORY;
	if (old) {
		ibgw_table_del(table, &old->entry);
	} else if (!ibgw_connection_make_room(table, peer->part)) {
		kfree(connection);
		return IBGW_DROP_CM_TABLE_FULL;
	}
	/* A peer uses an ID again only after the connection that had it has ended. */
	ibgw_connection_close(table,
			      ibgw_connection_find_by_id(table, peer, host, wanted->peer_id));
	ibgw_table_insert(table, &connection->entry, peer->part->slot,
			  ibgw_connection_key(table, peer, wanted->peer_qpn));
	ibgw_table_alias(table, &connection->entry,
			 ibgw_connection_alias(table, peer, host, wanted->peer_id));
	return IBGW_PASS;
}

/**
 * ibgw_connection_open() - Record a request or a reply from a peer
 * @gw: the gateway
 * @peer: the peer
 * @mad: the CM message
 * @host: the host
 * @address: the one of @host that it was sent to
 *
 * If @address is the usual one of @host, this only removes an older entry for the QP.
 *
 * Context: RCU, with bottom halves off.
 * Return: %IBGW_PASS, or why not.
 */
enum ibgw_drop ibgw_connection_open(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
				    const struct ibgw_cm_mad *mad, const struct ibgw_host *host,
				    const struct in6_addr *address)
{
	const struct ibgw_connection wanted = {
		.since = jiffies,
		.source = *address,
		.host_gid = host->gid,
		.peer_address = peer->address,
		.peer_qpn = ibgw_cm_sender_qpn(mad),
		.peer_id = mad->ids.sender,
	};
	struct ibgw_flow_cache *cache = &gw->flow_cache;
	struct ibgw_table *table = &gw->connections;
	enum ibgw_drop drop = IBGW_PASS;
	struct ibgw_connection *old;
	bool added = false;

	lockdep_assert_in_softirq();
	spin_lock(&table->lock);
	old = ibgw_connection_find(table, peer, wanted.peer_qpn);
	if (old && old == ibgw_connection_find_by_id(table, peer, host, wanted.peer_id) &&
	    ipv6_addr_equal(&old->source, address)) {
		/* It is sent again until it is answered. */
		old->since = jiffies;
	} else if (!ipv6_addr_equal(address, &host->usual[ibgw_ip_family(address)])) {
		drop = ibgw_connection_add(table, peer, host, &wanted, old);
		added = !drop;
	} else if (old) {
		ibgw_connection_del(table, old);
	}
	spin_unlock(&table->lock);
	if (added)
		ibgw_flow_cache_invalidate_qp(cache, ibgw_flow_cache_qp_tag(cache, peer->part->slot,
									    &peer->address,
									    wanted.peer_qpn));
	return drop;
}

/**
 * ibgw_connection_follow() - Record any other CM message between a peer and a host
 * @gw: the gateway
 * @peer: the peer
 * @mad: the CM message
 * @host: the host
 * @from_roce: whether @peer sent it
 *
 * Context: RCU, with bottom halves off.
 */
void ibgw_connection_follow(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
			    const struct ibgw_cm_mad *mad, const struct ibgw_host *host,
			    bool from_roce)
{
	struct ibgw_table *table = &gw->connections;
	u16 kind = ibgw_cm_attribute(mad);
	struct ibgw_connection *connection;

	lockdep_assert_in_softirq();
	if (!ibgw_cm_is_end(mad) && kind != IBGW_CM_REP && kind != IBGW_CM_RTU)
		return;
	spin_lock(&table->lock);
	connection = ibgw_connection_find_by_id(table, peer, host,
						from_roce ? mad->ids.sender : mad->ids.receiver);
	if (ibgw_cm_is_end(mad))
		ibgw_connection_close(table, connection);
	else if (connection)
		WRITE_ONCE(connection->answered, true);
	spin_unlock(&table->lock);
}

static void ibgw_connection_check_orphaned(struct ibgw_gateway *gw,
					   struct ibgw_connection *connection)
{
	struct ibgw_partition *part = &gw->partitions[connection->entry.slot];
	bool orphaned = !ibgw_peer_find(part, &connection->peer_address) ||
			!ibgw_host_by_gid(part, &connection->host_gid);

	if (orphaned == connection->orphaned)
		return;
	connection->orphaned = orphaned;
	connection->since = jiffies;
	if (orphaned)
		ibgw_table_put_first(&gw->connections, &connection->entry);
	else
		ibgw_table_put_last(&gw->connections, &connection->entry);
}

static void ibgw_connection_age(struct ibgw_table *table, struct ibgw_entry *entry,
				unsigned long now)
{
	struct ibgw_connection *connection = (struct ibgw_connection *)entry;

	if (!connection->closed)
		ibgw_connection_check_orphaned(container_of(table, struct ibgw_gateway,
							    connections),
					       connection);
	if (!connection->closed && !connection->orphaned && READ_ONCE(connection->answered))
		return;
	if (time_after(now, connection->since + (connection->closed ? LINGER_TIME : ANSWER_TIME)))
		ibgw_connection_del(table, connection);
}

/**
 * ibgw_connections_age() - Remove connections that have long been closed, unanswered or orphaned
 * @gw: the gateway
 * @now: the time, in jiffies
 *
 * Context: The fabric's lock.
 */
void ibgw_connections_age(struct ibgw_gateway *gw, unsigned long now)
{
	lockdep_assert_held(&gw->fabric.lock);
	ibgw_table_walk(&gw->connections, ibgw_connection_age, now);
}
