// SPDX-License-Identifier: GPL-2.0-or-later
/* Making a relay port for a partition, following its state, and destroying it. */
#include <linux/random.h>
#include <rdma/ib_cache.h>

#include "port.h"
#include "relay/core/host.h"
#include "relay/core/ipoib.h"
#include "relay/core/ndisc.h"
#include "relay/core/service.h"
#include "relay/core/sibling.h"
#include "relay/datagram/datagram.h"
#include "relay/session/table.h"
#include "relay/stream/drain.h"
#include "relay/stream/to_peer.h"
#include "wire/headers.h"

#define TICK		(HZ / 10)
#define QUERY_INTERVAL	HZ
/* For the routes that follow the gateway's carrier, which the peers' ACKs need. */
#define KEEPALIVE_DELAY	(10 * HZ)

/*
 * The default partition, when it is untagged, stands for the P_Key at index 0, as does IPoIB's main
 * interface. It does not if that is another partition's.
 */
static bool ibgw_relay_port_uses_first_pkey(struct ibgw_relay_port *port)
{
	bool is_free;
	u16 pkey;

	if (port->part->vlan || port->part->pkey != IBGW_DEFAULT_PARTITION ||
	    ib_get_cached_pkey(port->device, port->port_num, 0, &pkey))
		return false;
	rcu_read_lock();
	is_free = (ibgw_partition_by_pkey(port->gw, pkey) ?: port->part) == port->part;
	rcu_read_unlock();
	return is_free;
}

/* Returns whether the port is a member. */
static bool ibgw_relay_port_find_pkey(struct ibgw_relay_port *port)
{
	u16 index = 0, pkey = port->part->pkey;
	bool member;

	member = (ibgw_relay_port_uses_first_pkey(port) ||
		  !ib_find_cached_pkey(port->device, port->port_num, pkey, &index)) &&
		 !ib_get_cached_pkey(port->device, port->port_num, index, &pkey);
	WRITE_ONCE(port->pkey, pkey);
	if (member)
		WRITE_ONCE(port->pkey_index, index);
	return member;
}

/*
 * ib_query_port() asks the hardware, so a port that works is spared it. But the updates of
 * ib_core's cache can overtake each other, and leave it at INIT or ARMED for good.
 */
static bool ibgw_relay_port_is_active(struct ibgw_relay_port *port, enum ib_port_state cached)
{
	bool was_active = port->state > IBGW_RELAY_STATE_DOWN;
	struct ib_port_attr attr;

	if (cached == IB_PORT_ACTIVE ?
		    was_active :
		    time_in_range(jiffies, port->queried_at, port->queried_at + QUERY_INTERVAL))
		return was_active;
	port->queried_at = jiffies;
	if (ib_query_port(port->device, port->port_num, &attr) || attr.state != IB_PORT_ACTIVE)
		return false;
	WRITE_ONCE(port->mtu, attr.active_mtu);
	return true;
}

static enum ibgw_relay_state ibgw_relay_port_query(struct ibgw_relay_port *port)
{
	enum ib_port_state port_state = IB_PORT_DOWN;
	struct ib_sa_mcmember_rec broadcast;
	const struct net_device *ipoib;
	union ib_gid gid;
	bool member, up;

	if (ib_get_cached_port_state(port->device, port->port_num, &port_state) ||
	    rdma_query_gid(port->device, port->port_num, 0, &gid))
		return IBGW_RELAY_STATE_DOWN;
	WRITE_ONCE(port->port_guid, be64_to_cpu(gid.global.interface_id));
	member = ibgw_relay_port_find_pkey(port);
	if (!ibgw_relay_port_is_active(port, port_state))
		return IBGW_RELAY_STATE_DOWN;
	rcu_read_lock();
	ipoib = ibgw_relay_ipoib_find(port);
	WRITE_ONCE(port->ipoib_index, ipoib ? ipoib->ifindex : 0);
	up = member && ipoib && netif_running(ipoib) && netif_carrier_ok(ipoib);
	rcu_read_unlock();
	if (up && !ibgw_relay_ipoib_get_broadcast(port, &broadcast) && broadcast.mlid)
		WRITE_ONCE(port->ipoib_qkey, be32_to_cpu(broadcast.qkey));
	return up ? IBGW_RELAY_STATE_ACTIVE : IBGW_RELAY_STATE_NO_IPOIB;
}

/* Ports may race here, and the next tick corrects that. */
static void ibgw_relay_update_carrier(struct ibgw_relay *relay)
{
	const struct ibgw_relay_port *port;
	bool up = false;

	rcu_read_lock();
	ibgw_for_each_port_of_relay(relay, port)
		up |= READ_ONCE(port->needs_carrier);
	rcu_read_unlock();
	WRITE_ONCE(relay->bypass.up, up);
}

/* Without a carrier, the acknowledgments that the peers still owe would not arrive. */
static void ibgw_relay_port_update_state(struct ibgw_relay_port *port)
{
	WRITE_ONCE(port->state, ibgw_relay_port_query(port));
	WRITE_ONCE(port->needs_carrier,
		   port->state == IBGW_RELAY_STATE_ACTIVE || ibgw_drain_needs_peers(port));
}

/* Both ends of an idle connection may have left during an outage, and their DREQs were lost. */
static void ibgw_relay_port_check_peers(struct ibgw_relay_port *port)
{
	if (port->state != IBGW_RELAY_STATE_ACTIVE || !netif_running(port->gw->dev) ||
	    !netif_carrier_ok(port->gw->dev)) {
		port->outage_at = jiffies;
		port->keepalives_due = READ_ONCE(port->session_count);
	} else if (port->keepalives_due && time_after(jiffies, port->outage_at + KEEPALIVE_DELAY)) {
		port->keepalives_due = false;
		ibgw_to_peer_request_keepalives(port);
	}
}

static void ibgw_relay_port_tick(struct work_struct *work)
{
	struct ibgw_relay_port *port = container_of(work, struct ibgw_relay_port, tick.work);

	ibgw_relay_port_update_state(port);
	ibgw_relay_update_carrier(port->relay);
	ibgw_relay_port_check_peers(port);
	ibgw_siblings_tick(port);
	ibgw_relay_hosts_tick(port);
	ibgw_relay_ipoib_scan(port);
	ibgw_relay_ndisc_tick();
	ibgw_pool_tick(&port->pool);
	ibgw_datagrams_retry(port);
	queue_delayed_work(system_dfl_wq, &port->tick, TICK);
}

static void ibgw_relay_port_init(struct ibgw_relay_port *port)
{
	ib_sa_register_client(&port->sa);
	INIT_DELAYED_WORK(&port->tick, ibgw_relay_port_tick);
	init_waitqueue_head(&port->changed);
	INIT_LIST_HEAD(&port->sessions);
	mutex_init(&port->srqs_lock);
	INIT_LIST_HEAD(&port->srqs);
	port->next_scan = jiffies;
	port->seed = get_random_u32();
	port->ipoib_qkey = IBGW_QKEY_CONTROLLED;
	ibgw_relay_hosts_init(port);
	ibgw_datagrams_init(port);
	ibgw_relay_port_update_state(port);

	port->arp.type = htons(ETH_P_ARP);
	port->arp.func = ibgw_relay_ipoib_arp_rcv;
	dev_add_pack(&port->arp);
}

/* The caller holds relays_lock, here and for ibgw_relay_port_destroy(). */
int ibgw_relay_port_create(struct ibgw_relay *relay, struct ib_device *device,
			   struct ibgw_partition *part)
{
	struct ibgw_relay_port *port = kvzalloc(sizeof(*port), GFP_KERNEL);
	int err;

	if (!port)
		return -ENOMEM;
	port->relay = relay;
	port->gw = relay->gw;
	port->part = part;
	port->device = device;
	port->port_num = relay->settings.port;
	port->pd = ib_alloc_pd(device, 0);
	err = PTR_ERR_OR_ZERO(port->pd);
	if (err)
		goto free;
	err = ibgw_pool_init(&port->pool, device, relay->settings.buffers,
			     ibgw_services_have_helper(&relay->settings));
	if (err)
		goto dealloc_pd;
	ibgw_relay_port_init(port);
	list_add_tail_rcu(&port->all, &ibgw_relay_ports);
	rcu_assign_pointer(relay->ports[part->slot], port);
	ibgw_relay_update_carrier(relay);
	queue_delayed_work(system_dfl_wq, &port->tick, 0);
	return 0;

dealloc_pd:
	ib_dealloc_pd(port->pd);
free:
	kvfree(port);
	return err;
}

/* Sessions go first, since they send their DREQs on Ethernet too. */
void ibgw_relay_port_destroy(struct ibgw_relay_port *port)
{
	ibgw_sessions_stop(port, IBGW_ENDS_NORMALLY);
	ibgw_sessions_wait_stopped(port);

	RCU_INIT_POINTER(port->relay->ports[port->part->slot], NULL);
	list_del_rcu(&port->all);
	/* Its grace period serves the lines above as well. */
	dev_remove_pack(&port->arp);
	cancel_delayed_work_sync(&port->tick);
	ibgw_relay_update_carrier(port->relay);

	ibgw_datagrams_destroy(port);
	ibgw_relay_hosts_cancel(port);
	ib_sa_unregister_client(&port->sa);
	/* The last answers have woken it, to find nothing. */
	cancel_work_sync(&port->datagrams.work);
	ibgw_relay_hosts_destroy(port);
	ibgw_pool_destroy(&port->pool);
	ib_dealloc_pd(port->pd);
	kvfree(port);
}
