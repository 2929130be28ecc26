// SPDX-License-Identifier: GPL-2.0-or-later
/* Taking hold of a device's port, following its state, and letting go. */
#include <linux/random.h>
#include <rdma/ib_cache.h>

#include "session.h"

#define TICK (HZ / 10)

static enum ibgw_relay_state look_at_port(struct ibgw_dock *dock)
{
	enum ib_port_state port_state = IB_PORT_DOWN;
	struct ib_sa_mcmember_rec broadcast;
	const struct net_device *ipoib;
	struct ib_port_attr attr;
	union ib_gid gid;
	u16 pkey;
	bool up;

	if (ib_get_cached_port_state(dock->device, dock->port, &port_state) ||
	    rdma_query_gid(dock->device, dock->port, 0, &gid) ||
	    ib_get_cached_pkey(dock->device, dock->port, 0, &pkey))
		return IBGW_RELAY_STATE_DOWN;
	WRITE_ONCE(dock->port_guid, be64_to_cpu(gid.global.interface_id));
	WRITE_ONCE(dock->pkey, pkey);
	if (port_state != IB_PORT_ACTIVE)
		return IBGW_RELAY_STATE_DOWN;
	/* That asks the hardware. */
	if (dock->state <= IBGW_RELAY_STATE_DOWN) {
		if (ib_query_port(dock->device, dock->port, &attr))
			return IBGW_RELAY_STATE_DOWN;
		WRITE_ONCE(dock->mtu, attr.active_mtu);
	}
	rcu_read_lock();
	ipoib = ibgw_dock_find_ipoib(dock);
	WRITE_ONCE(dock->ipoib_index, ipoib ? ipoib->ifindex : 0);
	up = ipoib && netif_running(ipoib) && netif_carrier_ok(ipoib);
	rcu_read_unlock();
	if (up && !ibgw_ipoib_broadcast(dock, &broadcast) && broadcast.mlid)
		WRITE_ONCE(dock->ipoib_qkey, be32_to_cpu(broadcast.qkey));
	return up ? IBGW_RELAY_STATE_ACTIVE : IBGW_RELAY_STATE_NO_IPOIB;
}

/* Without a carrier, the peers' acknowledgments of what they are still owed would not arrive. */
static void follow_port(struct ibgw_dock *dock)
{
	WRITE_ONCE(dock->state, look_at_port(dock));
	WRITE_ONCE(dock->relay->bypass.up,
		   dock->state == IBGW_RELAY_STATE_ACTIVE || ibgw_sessions_need_peers(dock));
}

static void tick(struct work_struct *work)
{
	struct ibgw_dock *dock = container_of(work, struct ibgw_dock, tick.work);

	follow_port(dock);
	ibgw_dock_hosts_tick(dock);
	ibgw_ipoib_sweep(dock);
	ibgw_datagrams_retry(dock);
	queue_delayed_work(system_dfl_wq, &dock->tick, TICK);
}

static const char *check_device(struct ib_device *device, u32 port)
{
	if (!rdma_is_port_valid(device, port) || rdma_cap_ib_switch(device))
		return "the device has no such port";
	if (!rdma_protocol_ib(device, port) || rdma_cap_opa_ah(device, port) ||
	    !rdma_cap_ib_cm(device, port) || !rdma_cap_ib_sa(device, port))
		return "that is not an InfiniBand port";
	if (device->attrs.max_qp_wr < IBGW_STREAM_SENDS ||
	    device->attrs.max_cqe < 2 * IBGW_RUNNING_JOBS)
		return "the device's queues are too short";
	return NULL;
}

/* An ib_cm listener has its service to itself, so a local program's is noticed here. */
static int listen(struct ibgw_dock *dock, struct netlink_ext_ack *extack, unsigned int *service)
{
	const struct ibgw_relay_settings *settings = &dock->relay->settings;
	struct ib_cm_id *id;
	int datagram, err;

	for (*service = 0; *service < settings->service_count; ++*service) {
		for (datagram = 0; datagram <= 1; datagram++) {
			id = ib_create_cm_id(dock->device, ibgw_ib_leg_request, dock);
			if (IS_ERR(id))
				return PTR_ERR(id);
			dock->listeners[*service][datagram] = id;
			err = ib_cm_listen(id, ibgw_service_id(settings->services[*service],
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

static void stop_listening(struct ibgw_dock *dock)
{
	int i;

	for (i = 0; i < 2 * IBGW_MAX_SERVICES; i++)
		if (dock->listeners[i / 2][i % 2])
			ib_destroy_cm_id(dock->listeners[i / 2][i % 2]);
}

static void init(struct ibgw_dock *dock)
{
	ib_sa_register_client(&dock->sa);
	INIT_DELAYED_WORK(&dock->tick, tick);
	init_waitqueue_head(&dock->changed);
	xa_init_flags(&dock->sessions, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH);
	/* A peer may still remember the numbers of the dock before. */
	dock->next_qpn = get_random_u32() & IBGW_24_BITS;
	dock->id_mask = get_random_u32() | BIT(31);
	dock->next_sweep = jiffies;
	dock->seed = get_random_u32();
	dock->ipoib_qkey = IBGW_QKEY_CONTROLLED;
	ibgw_dock_hosts_init(dock);
	ibgw_datagrams_init(dock);
	follow_port(dock);

	dock->arp.type = htons(ETH_P_ARP);
	dock->arp.func = ibgw_dock_arp;
	dev_add_pack(&dock->arp);
}

/* Becomes the relay's. The caller holds what guards that. */
struct ibgw_dock *ibgw_dock_create(struct ibgw_relay *relay, struct ib_device *device,
				   struct netlink_ext_ack *extack, unsigned int *service)
{
	const char *unfit = check_device(device, relay->settings.port);
	struct ibgw_dock *dock = unfit ? NULL : kvzalloc(sizeof(*dock), GFP_KERNEL);
	struct ib_pd *pd = dock ? ib_alloc_pd(device, 0) : ERR_PTR(unfit ? -EINVAL : -ENOMEM);
	int err;

	if (IS_ERR(pd)) {
		if (unfit)
			ibgw_nl_refuse(extack, -EINVAL, unfit);
		kvfree(dock);
		return ERR_CAST(pd);
	}
	dock->relay = relay;
	dock->gw = relay->gw;
	dock->device = device;
	dock->port = relay->settings.port;
	dock->pd = pd;
	err = ibgw_pool_init(dock);
	if (err) {
		ib_dealloc_pd(pd);
		kvfree(dock);
		return ERR_PTR(err);
	}
	init(dock);
	rcu_assign_pointer(relay->dock, dock);
	queue_delayed_work(system_dfl_wq, &dock->tick, 0);

	err = listen(dock, extack, service);
	if (!err)
		return dock;
	ibgw_dock_destroy(dock);
	return ERR_PTR(err);
}

/* Sessions go first, since they say goodbye on Ethernet too. */
void ibgw_dock_destroy(struct ibgw_dock *dock)
{
	stop_listening(dock);
	ibgw_sessions_stop(dock, IBGW_ENDS_WELL);

	RCU_INIT_POINTER(dock->relay->dock, NULL);
	/* Its grace period serves the line above as well. */
	dev_remove_pack(&dock->arp);
	cancel_delayed_work_sync(&dock->tick);
	WRITE_ONCE(dock->relay->bypass.up, false);

	ibgw_datagrams_destroy(dock);
	ibgw_dock_hosts_cancel(dock);
	ib_sa_unregister_client(&dock->sa);
	/* The last answers have woken it, to find nothing. */
	cancel_work_sync(&dock->datagrams.work);
	ibgw_dock_hosts_destroy(dock);
	ibgw_pool_destroy(dock);
	ib_dealloc_pd(dock->pd);
	xa_destroy(&dock->sessions);
	kvfree(dock);
}
