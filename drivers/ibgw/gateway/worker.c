// SPDX-License-Identifier: GPL-2.0-or-later
#include "worker.h"

#include <net/sch_generic.h>

#include "dispatch.h"
#include "gateway/cache/flow_cache.h"
#include "gateway/control/advert.h"
#include "gateway/control/learn.h"
#include "gateway/control/peer_ops.h"
#include "gateway/control/share.h"
#include "gateway/io/broadcast.h"
#include "gateway/io/group.h"
#include "gateway/io/incident.h"
#include "gateway/io/pending.h"
#include "gateway/io/unanswered.h"
#include "gateway/ipoib/arp_scan.h"
#include "gateway/ipoib/listeners.h"
#include "gateway/ipoib/neighbour.h"
#include "gateway/ipoib/resolve.h"
#include "gateway/rdma/fast_path.h"
#include "gateway/state/candidate.h"
#include "gateway/state/connection.h"
#include "gateway/state/event.h"
#include "gateway/state/flow_stats.h"
#include "gateway/state/gateway.h"
#include "gateway/state/host.h"
#include "gateway/state/partition.h"
#include "gateway/state/peer.h"
#include "gateway/state/qp_pair.h"
#include "gateway/state/station.h"
#include "mgmt/sa_client.h"
#include "qos/pfc_tx.h"
#include "qos/qos.h"
#include "switch/fabric.h"
#include "switch/forward.h"

/* On average. A gateway with more peers looks at them all only every few ticks. */
#define PEERS_PER_TICK	1024

static bool ibgw_gateway_port_mad(struct ibgw_vca *port, const struct ib_mad *mad, u16 slid)
{
	struct ibgw_gateway *gw = ibgw_gateway_of(port->fabric);

	if (mad->mad_hdr.mgmt_class != IB_MGMT_CLASS_SUBN_ADM ||
	    !ibgw_sa_receive(&gw->sa, (struct ib_sa_mad *)mad, slid))
		return false;
	/* Lookups and joins get the free slot now: the shares' queries may take all at a tick. */
	set_bit(IBGW_DUE_RESOLVE, &gw->due);
	set_bit(IBGW_DUE_GROUPS, &gw->due);
	return true;
}

static void ibgw_gateway_port_event(struct ibgw_vca *port, enum ib_event_type event)
{
	struct ibgw_gateway *gw = ibgw_gateway_of(port->fabric);

	ibgw_partitions_follow_keys(gw);
	ibgw_broadcast_event(gw, event);
	ibgw_groups_rejoin(gw);
	/* A new subnet manager may have given out other LIDs. */
	if (event == IB_EVENT_CLIENT_REREGISTER || event == IB_EVENT_LID_CHANGE)
		ibgw_hosts_mark_stale(gw);
}

const struct ibgw_vca_ops ibgw_gateway_port_ops = {
	.mad = ibgw_gateway_port_mad,
	.event = ibgw_gateway_port_event,
};

void ibgw_gateway_sa_send(struct ibgw_sa_client *sa, struct sk_buff *skb)
{
	ibgw_packets_begin();
	ibgw_vca_send(&container_of(sa, struct ibgw_gateway, sa)->port, skb);
	ibgw_packets_end();
}

static void ibgw_gateway_route_changed(struct ibgw_fabric *fabric, u16 lid)
{
	struct ibgw_flow_cache *cache = &ibgw_gateway_of(fabric)->flow_cache;

	if (lid == IBGW_ANY_LID)
		ibgw_flow_cache_revalidate_all(cache);
	else
		ibgw_flow_cache_revalidate_lid(cache, lid);
}

static void ibgw_gateway_congested(struct ibgw_extport *extport, u8 vl, u8 priority, u32 depth)
{
	struct ibgw_qos *qos = &ibgw_gateway_of(extport->fabric)->qos;

	/* Any batch of large packets is this deep, and by default nothing comes of it. */
	if (depth >= ibgw_qos_profile(qos)->queueing.limits[priority].xoff ||
	    rcu_dereference(qos->dev->qdisc)->enqueue ||
	    rcu_dereference(qos->dev->qdisc)->flags & TCQ_F_MQROOT)
		ibgw_pfc_tx_congested(qos, extport, vl, priority, depth);
}

static void ibgw_gateway_writable(struct ibgw_fabric *fabric)
{
	ibgw_pfc_tx_review(&ibgw_gateway_of(fabric)->qos);
}

/* If this fails, congestion control stays as it was for the slower link. */
static void ibgw_gateway_rates_changed(struct ibgw_fabric *fabric)
{
	struct ibgw_qos *qos = &ibgw_gateway_of(fabric)->qos;

	ibgw_qos_apply(qos, &qos->settings, NULL);
}

static void ibgw_gateway_vl_stalled(struct ibgw_extport *extport, u8 vl, bool stalled)
{
	struct ibgw_event event = {
		.gateway = ibgw_gateway_of(extport->fabric)->dev,
		.type = stalled ? IBGW_EVENT_TYPE_VL_STALLED : IBGW_EVENT_TYPE_VL_RESTORED,
		.port = extport->port->number,
		.number = vl,
	};

	atomic_notifier_call_chain(&ibgw_events, 0, &event);
}

/*
 * Taking a group's packets by their GID also saves a new sender's first packets, which arrive
 * before the switch's multicast table is set.
 */
static struct ibgw_vca *ibgw_gateway_find_by_gid(struct ibgw_fabric *fabric,
						 const struct in6_addr *dgid, u16 pkey)
{
	struct ibgw_gateway *gw = ibgw_gateway_of(fabric);
	struct ibgw_partition *part = ibgw_partition_by_pkey(gw, pkey);
	struct ibgw_peer *peer;

	if (!part)
		return NULL;
	if (ipv6_addr_is_multicast(dgid))
		return ibgw_broadcast_joined(part) && ibgw_group_has_listener(part, dgid) ?
			       &gw->port :
			       NULL;
	peer = ibgw_peer_find(part, dgid);
	if (!peer)
		ibgw_candidate_add(part, dgid);
	return peer ? &peer->vca : NULL;
}

static bool ibgw_gateway_take_due(struct ibgw_gateway *gw, enum ibgw_due work, bool tick)
{
	return test_and_clear_bit(work, &gw->due) || tick;
}

/* These tables are the largest by far, and the subnet manager must not wait while they are read. */
void ibgw_gateway_age_flows(struct work_struct *work)
{
	struct ibgw_gateway *gw = container_of(work, struct ibgw_gateway, flow_ageing);

	ibgw_qp_pairs_age(gw);
	ibgw_table_resize(&gw->qp_pairs);
	if (ibgw_flow_stats_are_due(gw))
		ibgw_flow_stats_age(gw);
	ibgw_flow_cache_age(&gw->flow_cache);
}

static void ibgw_gateway_age(struct ibgw_gateway *gw)
{
	gw->next_second = jiffies + HZ;
	ibgw_hosts_age(gw);
	ibgw_neighbours_age(gw);
	ibgw_stations_age(gw);
	ibgw_learn_age(gw);
	ibgw_connections_age(gw, jiffies);
	ibgw_incidents_age(gw, jiffies);
	ibgw_unanswered_age(gw, jiffies);
	ibgw_listeners_add_peers(gw);
	set_bit(IBGW_DUE_ADVERTS, &gw->due);

	ibgw_table_resize(&gw->addresses.table);
	ibgw_table_resize(&gw->candidates);
	ibgw_table_resize(&gw->stations);
	ibgw_table_resize(&gw->connections);
	ibgw_table_resize(&gw->groups->table);
	ibgw_table_resize(&gw->unanswered->requests);
	ibgw_table_resize(&gw->unanswered->peers);
	queue_work(system_long_wq, &gw->flow_ageing);
}

static bool ibgw_gateway_peers_are_due(struct ibgw_gateway *gw)
{
	if (++gw->peers.ticks_unseen * PEERS_PER_TICK < gw->peers.count)
		return false;
	gw->peers.ticks_unseen = 0;
	return true;
}

static void ibgw_gateway_work(struct ibgw_fabric *fabric, bool tick)
{
	struct ibgw_gateway *gw = ibgw_gateway_of(fabric);
	bool all_peers = tick && ibgw_gateway_peers_are_due(gw);
	struct ibgw_partition *part;

	lockdep_assert_held(&fabric->lock);
	if (gw->dev->reg_state != NETREG_REGISTERED)
		return;
	if (tick) {
		ibgw_sa_tick(&gw->sa);
		if (all_peers)
			ibgw_peers_follow_routes(gw);
		ibgw_for_each_partition(gw, part) {
			ibgw_listeners_tick(part);
			ibgw_arp_scan_tick(part);
		}
	}
	if (tick && time_after_eq(jiffies, gw->next_second))
		ibgw_gateway_age(gw);
	ibgw_broadcast_work(gw);
	if (ibgw_gateway_take_due(gw, IBGW_DUE_SHARES, all_peers))
		ibgw_shares_work(gw);
	else if (tick)
		ibgw_shares_send_queries(gw);
	if (all_peers && ibgw_gateway_take_due(gw, IBGW_DUE_ADVERTS, false))
		ibgw_advert_work(gw);
	if (ibgw_gateway_take_due(gw, IBGW_DUE_RESOLVE, tick))
		ibgw_resolve_work(gw, tick);
	if (ibgw_gateway_take_due(gw, IBGW_DUE_GROUPS, tick))
		ibgw_groups_work(gw);
	if (ibgw_gateway_take_due(gw, IBGW_DUE_LEARN, tick))
		ibgw_learn_work(gw);
	if (ibgw_gateway_take_due(gw, IBGW_DUE_ANNOUNCE, false))
		ibgw_peers_announce(gw);
	if (ibgw_gateway_take_due(gw, IBGW_DUE_RETRY, tick))
		ibgw_pending_retry(gw, tick);
	ibgw_event_work(gw, all_peers);
}

const struct ibgw_fabric_ops ibgw_gateway_fabric_ops = {
	.fast_path = ibgw_fast_path_to_roce,
	.receive = ibgw_dispatch_from_vca,
	.route_changed = ibgw_gateway_route_changed,
	.congested = ibgw_gateway_congested,
	.writable = ibgw_gateway_writable,
	.rates_changed = ibgw_gateway_rates_changed,
	.stalled = ibgw_gateway_vl_stalled,
	.find_by_gid = ibgw_gateway_find_by_gid,
	.work = ibgw_gateway_work,
};
