// SPDX-License-Identifier: GPL-2.0-or-later
/* The relays of all gateways, and the devices that come and go under them. */
#include <linux/rtnetlink.h>

#include "hca/hca.h"
#include "session.h"

struct known_device {
	struct list_head all;
	struct ib_device *device;
};

struct workqueue_struct *ibgw_relay_queue;

/* Guards both lists, and each relay's dock. Taken after RTNL, and after the RDMA core's locks. */
static DEFINE_MUTEX(relays_lock);
static LIST_HEAD(relays);
static LIST_HEAD(devices);

static struct ibgw_dock *dock_of(const struct ibgw_relay *relay)
{
	return rcu_dereference_protected(relay->dock, lockdep_is_held(&relays_lock));
}

static bool is_wanted(const struct ibgw_relay *relay, const struct ib_device *device)
{
	return !strncmp(device->name, relay->settings.device, IB_DEVICE_NAME_MAX) &&
	       rdma_dev_access_netns(device, dev_net(relay->gw->dev));
}

static bool is_taken(const struct ib_device *device, u32 port)
{
	const struct ibgw_relay *other;

	list_for_each_entry(other, &relays, all)
		if (dock_of(other) && dock_of(other)->device == device &&
		    dock_of(other)->port == port)
			return true;
	return false;
}

static int dock(struct ibgw_relay *relay, struct ib_device *device, struct netlink_ext_ack *extack,
		unsigned int *service)
{
	if (device == &relay->gw->hca->ibdev) {
		NL_SET_ERR_MSG(extack, "that is the gateway's own HCA, which needs no relay");
		return -EINVAL;
	}
	if (is_taken(device, relay->settings.port)) {
		NL_SET_ERR_MSG(extack, "another gateway has a relay on that port");
		return -EBUSY;
	}
	return PTR_ERR_OR_ZERO(ibgw_dock_create(relay, device, extack, service));
}

static int dock_by_name(struct ibgw_relay *relay, struct netlink_ext_ack *extack,
			unsigned int *service)
{
	const struct known_device *known;

	list_for_each_entry(known, &devices, all)
		if (is_wanted(relay, known->device))
			return dock(relay, known->device, extack, service);
	NL_SET_ERR_MSG(extack, "there is no such RDMA device");
	return -ENODEV;
}

static int check_gateway(struct ibgw_gateway *gw, struct netlink_ext_ack *extack)
{
	int number;

	if (netif_is_bridge_port(gw->dev)) {
		NL_SET_ERR_MSG(extack, "the gateway is in a bridge, and a relay is routed");
		return -EBUSY;
	}
	for (number = 1; number <= IBGW_EXTPORTS; number++) {
		if (ibgw_extport_at(&gw->fabric, number)) {
			NL_SET_ERR_MSG(extack,
				       "the gateway has ports; a relay needs a gateway of its own");
			return -EBUSY;
		}
	}
	if (rtnl_dereference(gw->bypass)) {
		NL_SET_ERR_MSG(extack, "the gateway has a relay");
		return -EBUSY;
	}
	return 0;
}

/* The netdev then has no neighbours: all that is routed to it is for the relay. */
static void set_bypass(struct ibgw_gateway *gw, struct ibgw_bypass *bypass)
{
	unsigned int flags = netif_get_flags(gw->dev);

	rcu_assign_pointer(gw->bypass, bypass);
	ibgw_fabric_changed(&gw->fabric);
	if (gw->dev->reg_state == NETREG_REGISTERED)
		dev_change_flags(gw->dev, bypass ? flags | IFF_NOARP : flags & ~IFF_NOARP, NULL);
	ibgw_fabric_wake(&gw->fabric);
}

int ibgw_relay_add(struct ibgw_gateway *gw, const struct ibgw_relay_settings *settings,
		   struct netlink_ext_ack *extack, unsigned int *service)
{
	int err = check_gateway(gw, extack);
	struct ibgw_relay *relay = err ? NULL : kzalloc(sizeof(*relay), GFP_KERNEL);

	if (!relay)
		return err ?: -ENOMEM;
	relay->bypass.transmit = ibgw_relay_transmit;
	relay->bypass.remove = ibgw_relay_del;
	relay->gw = gw;
	relay->settings = *settings;
	kref_init(&relay->ref);
	init_waitqueue_head(&relay->drained);

	mutex_lock(&relays_lock);
	err = dock_by_name(relay, extack, service);
	if (!err)
		list_add(&relay->all, &relays);
	mutex_unlock(&relays_lock);
	if (err)
		kfree(relay);
	else
		set_bypass(gw, &relay->bypass);
	return err;
}

struct ibgw_relay *ibgw_relay_of(struct ibgw_gateway *gw)
{
	struct ibgw_bypass *bypass = rtnl_dereference(gw->bypass);

	return bypass ? container_of(bypass, struct ibgw_relay, bypass) : NULL;
}

static void release(struct kref *ref)
{
	kfree(container_of(ref, struct ibgw_relay, ref));
}

void ibgw_relay_close(struct ibgw_relay *relay)
{
	ASSERT_RTNL();
	kref_get(&relay->ref);
	atomic_inc(&relay->closers);
	mutex_lock(&relays_lock);
	if (dock_of(relay))
		ibgw_sessions_end(dock_of(relay), IBGW_ENDS_WELL);
	mutex_unlock(&relays_lock);
}

bool ibgw_relay_wait_drained(struct ibgw_relay *relay, unsigned long timeout)
{
	return wait_event_killable_timeout(relay->drained, !atomic_read(&relay->undrained),
					   timeout) > 0;
}

void ibgw_relay_reopen(struct ibgw_relay *relay)
{
	atomic_dec(&relay->closers);
	kref_put(&relay->ref, release);
}

void ibgw_relay_del(struct ibgw_bypass *bypass)
{
	struct ibgw_relay *relay = container_of(bypass, struct ibgw_relay, bypass);

	mutex_lock(&relays_lock);
	list_del(&relay->all);
	if (dock_of(relay))
		ibgw_dock_destroy(dock_of(relay));
	mutex_unlock(&relays_lock);
	set_bypass(relay->gw, NULL);
	synchronize_net();
	kref_put(&relay->ref, release);
}

void ibgw_relay_status(const struct ibgw_relay *relay, struct ibgw_relay_status *status)
{
	const struct ibgw_dock *dock = rcu_dereference(relay->dock);
	const struct net_device *ipoib = dock ? ibgw_dock_find_ipoib(dock) : NULL;

	memset(status, 0, sizeof(*status));
	if (!dock)
		return;
	if (ipoib)
		strscpy(status->ipoib, ipoib->name, sizeof(status->ipoib));
	status->state = READ_ONCE(dock->state);
	status->connections = READ_ONCE(dock->session_count);
	status->stand_ins = READ_ONCE(dock->datagrams.stand_in_count);
	status->groups = READ_ONCE(dock->datagrams.group_count);
	status->buffers_used = READ_ONCE(dock->pool.used);
}

static struct ib_client client;

static int device_added(struct ib_device *device)
{
	struct known_device *known = kzalloc(sizeof(*known), GFP_KERNEL);
	struct ibgw_relay *relay;
	unsigned int service;

	if (!known)
		return -ENOMEM;
	known->device = device;
	ib_set_client_data(device, &client, known);
	mutex_lock(&relays_lock);
	list_add(&known->all, &devices);
	list_for_each_entry(relay, &relays, all) {
		struct netlink_ext_ack extack = {};

		if (!dock_of(relay) && is_wanted(relay, device) &&
		    dock(relay, device, &extack, &service))
			net_warn_ratelimited("%s: cannot relay on %s: %s\n", relay->gw->dev->name,
					     device->name, extack._msg ?: "out of resources");
	}
	mutex_unlock(&relays_lock);
	return 0;
}

static void device_removed(struct ib_device *device, void *data)
{
	struct known_device *known = data;
	struct ibgw_relay *relay;

	mutex_lock(&relays_lock);
	list_del(&known->all);
	list_for_each_entry(relay, &relays, all) {
		if (!dock_of(relay) || dock_of(relay)->device != device)
			continue;
		ibgw_sessions_stop(dock_of(relay), IBGW_ENDS_FAILED);
		ibgw_dock_destroy(dock_of(relay));
	}
	mutex_unlock(&relays_lock);
	ibgw_orphans_evict(device);
	kfree(known);
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = device_added,
	.remove = device_removed,
};

/* A gateway is closed before its relay is removed, and no peer could be told anything by then. */
static int netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info);
	struct ibgw_gateway *gw = ibgw_gateway_of_netdev(dev);
	struct ibgw_relay *relay = gw ? ibgw_relay_of(gw) : NULL;

	if (!relay || event != NETDEV_GOING_DOWN || !dev->dismantle)
		return NOTIFY_DONE;
	mutex_lock(&relays_lock);
	if (dock_of(relay))
		ibgw_sessions_stop(dock_of(relay), IBGW_ENDS_WELL);
	mutex_unlock(&relays_lock);
	return NOTIFY_OK;
}

static struct notifier_block netdev_notifier = {
	.notifier_call = netdev_event,
};

int ibgw_relay_module_init(void)
{
	int err;

	/* Its own, since sessions sleep in it while they open and close. */
	ibgw_relay_queue = alloc_workqueue("ibgw_relay", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (!ibgw_relay_queue)
		return -ENOMEM;
	err = register_netdevice_notifier(&netdev_notifier);
	if (err)
		goto destroy_queue;
	err = ib_register_client(&client);
	if (err)
		goto forget_netdevs;
	return 0;

forget_netdevs:
	unregister_netdevice_notifier(&netdev_notifier);
destroy_queue:
	destroy_workqueue(ibgw_relay_queue);
	return err;
}

/* After the gateways have gone. */
void ibgw_relay_module_exit(void)
{
	ib_unregister_client(&client);
	ibgw_orphans_exit();
	unregister_netdevice_notifier(&netdev_notifier);
	destroy_workqueue(ibgw_relay_queue);
}
