// SPDX-License-Identifier: GPL-2.0-or-later
/* Attaching to a device's port, following its state, and detaching. */
#include <linux/random.h>
#include <rdma/ib_cache.h>

#include "port.h"
#include "relay/core/buffer.h"
#include "relay/core/host.h"
#include "relay/core/ipoib.h"
#include "relay/datagram/datagram.h"
#include "relay/session/ib_side.h"
#include "relay/session/message.h"
#include "relay/session/session.h"
#include "relay/session/stream.h"
#include "transport/deferred.h"
#include "wire/headers.h"

#define TICK (HZ / 10)

static enum ibgw_relay_state ibgw_relay_port_query(struct ibgw_relay_port *port)
{
	enum ib_port_state port_state = IB_PORT_DOWN;
	struct ib_sa_mcmember_rec broadcast;
	const struct net_device *ipoib;
	struct ib_port_attr attr;
	union ib_gid gid;
	u16 pkey;
	bool up;

	if (ib_get_cached_port_state(port->device, port->port_num, &port_state) ||
	    rdma_query_gid(port->device, port->port_num, 0, &gid) ||
	    ib_get_cached_pkey(port->device, port->port_num, 0, &pkey))
		return IBGW_RELAY_STATE_DOWN;
	WRITE_ONCE(port->port_guid, be64_to_cpu(gid.global.interface_id));
	WRITE_ONCE(port->pkey, pkey);
	if (port_state != IB_PORT_ACTIVE)
		return IBGW_RELAY_STATE_DOWN;
	/* Only on a change, since ib_query_port() asks the hardware. */
	if (port->state <= IBGW_RELAY_STATE_DOWN) {
		if (ib_query_port(port->device, port->port_num, &attr))
			return IBGW_RELAY_STATE_DOWN;
		WRITE_ONCE(port->mtu, attr.active_mtu);
	}
	rcu_read_lock();
	ipoib = ibgw_relay_ipoib_find(port);
	WRITE_ONCE(port->ipoib_index, ipoib ? ipoib->ifindex : 0);
	up = ipoib && netif_running(ipoib) && netif_carrier_ok(ipoib);
	rcu_read_unlock();
	if (up && !ibgw_relay_ipoib_get_broadcast(port, &broadcast) && broadcast.mlid)
		WRITE_ONCE(port->ipoib_qkey, be32_to_cpu(broadcast.qkey));
	return up ? IBGW_RELAY_STATE_ACTIVE : IBGW_RELAY_STATE_NO_IPOIB;
}

/* Without a carrier, the peers' acknowledgments of undelivered messages would not arrive. */
static void ibgw_relay_port_update_state(struct ibgw_relay_port *port)
{
	WRITE_ONCE(port->state, ibgw_relay_port_query(port));
	WRITE_ONCE(port->relay->bypass.up,
		   port->state == IBGW_RELAY_STATE_ACTIVE || ibgw_sessions_need_peers(port));
}

static void ibgw_relay_port_tick(struct work_struct *work)
{
	struct ibgw_relay_port *port = container_of(work, struct ibgw_relay_port, tick.work);

	ibgw_relay_port_update_state(port);
	ibgw_relay_hosts_tick(port);
	ibgw_relay_ipoib_scan(port);
	ibgw_datagrams_retry(port);
	queue_delayed_work(system_dfl_wq, &port->tick, TICK);
}

static int ibgw_relay_check_device(struct ib_device *device, u32 port_num,
				   struct netlink_ext_ack *extack)
{
	if (!rdma_is_port_valid(device, port_num) || rdma_cap_ib_switch(device)) {
		NL_SET_ERR_MSG(extack, "the device has no such port");
		return -EINVAL;
	}
	if (!rdma_protocol_ib(device, port_num) || rdma_cap_opa_ah(device, port_num) ||
	    !rdma_cap_ib_cm(device, port_num) || !rdma_cap_ib_sa(device, port_num)) {
		NL_SET_ERR_MSG(extack, "that is not an InfiniBand port");
		return -EINVAL;
	}
	if (device->attrs.max_qp_wr < IBGW_STREAM_SENDS ||
	    device->attrs.max_cqe < 2 * IBGW_RUNNING_JOBS) {
		NL_SET_ERR_MSG(extack, "the device's queues are too short");
		return -EINVAL;
	}
	return 0;
}

/* An ib_cm listener has its service to itself, so a local program's is noticed here. */
static int ibgw_relay_port_listen(struct ibgw_relay_port *port, struct netlink_ext_ack *extack,
				  unsigned int *service)
{
	const struct ibgw_relay_settings *settings = &port->relay->settings;
	struct ib_cm_id *id;
	int datagram, err;

	for (*service = 0; *service < settings->service_count; ++*service) {
		for (datagram = 0; datagram <= 1; datagram++) {
			id = ib_create_cm_id(port->device, ibgw_ib_side_listen_handler, port);
			if (IS_ERR(id))
				return PTR_ERR(id);
			port->listeners[*service][datagram] = id;
			err = ib_cm_listen(id, ibgw_relay_service_id(settings->services[*service],
								     datagram));
			if (err == -EBUSY)
				NL_SET_ERR_MSG(extack,
					       "a local program already listens on that port");
			if (err)
				return err == -EBUSY ? -EADDRINUSE : err;
		}
	}
	return 0;
}

static void ibgw_relay_port_unlisten(struct ibgw_relay_port *port)
{
	int i;

	for (i = 0; i < 2 * IBGW_MAX_SERVICES; i++)
		if (port->listeners[i / 2][i % 2])
			ib_destroy_cm_id(port->listeners[i / 2][i % 2]);
}

static void ibgw_relay_port_init(struct ibgw_relay_port *port)
{
	ib_sa_register_client(&port->sa);
	INIT_DELAYED_WORK(&port->tick, ibgw_relay_port_tick);
	init_waitqueue_head(&port->changed);
	xa_init_flags(&port->sessions, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH);
	hash_init(port->requesters);
	/* A peer may still remember the numbers of the previous relay port. */
	port->next_qpn = get_random_u32() & IBGW_24_BITS;
	port->id_mask = get_random_u32() | BIT(31);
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

/* Sets relay->port, so the caller holds relays_lock. */
int ibgw_relay_port_create(struct ibgw_relay *relay, struct ib_device *device,
			   struct netlink_ext_ack *extack, unsigned int *service)
{
	struct ibgw_relay_port *port;
	int err;

	err = ibgw_relay_check_device(device, relay->settings.port, extack);
	if (err)
		return err;
	port = kvzalloc(sizeof(*port), GFP_KERNEL);
	if (!port)
		return -ENOMEM;
	port->relay = relay;
	port->gw = relay->gw;
	port->device = device;
	port->port_num = relay->settings.port;
	port->pd = ib_alloc_pd(device, 0);
	err = PTR_ERR_OR_ZERO(port->pd);
	if (err)
		goto free;
	err = ibgw_relay_pool_init(port);
	if (err)
		goto dealloc_pd;
	ibgw_relay_port_init(port);
	rcu_assign_pointer(relay->port, port);
	queue_delayed_work(system_dfl_wq, &port->tick, 0);

	err = ibgw_relay_port_listen(port, extack, service);
	if (err)
		ibgw_relay_port_destroy(port);
	return err;

dealloc_pd:
	ib_dealloc_pd(port->pd);
free:
	kvfree(port);
	return err;
}

/* Sessions go first, since they send their DREQs on Ethernet too. */
void ibgw_relay_port_destroy(struct ibgw_relay_port *port)
{
	ibgw_relay_port_unlisten(port);
	ibgw_sessions_stop(port, IBGW_ENDS_NORMALLY);

	RCU_INIT_POINTER(port->relay->port, NULL);
	/* Its grace period serves the line above as well. */
	dev_remove_pack(&port->arp);
	cancel_delayed_work_sync(&port->tick);
	WRITE_ONCE(port->relay->bypass.up, false);

	ibgw_datagrams_destroy(port);
	ibgw_relay_hosts_cancel(port);
	ib_sa_unregister_client(&port->sa);
	/* The last answers have woken it, to find nothing. */
	cancel_work_sync(&port->datagrams.work);
	ibgw_relay_hosts_destroy(port);
	ibgw_relay_pool_destroy(port);
	ib_dealloc_pd(port->pd);
	xa_destroy(&port->sessions);
	kvfree(port);
}
