// SPDX-License-Identifier: GPL-2.0-or-later
/* The relays of all gateways, and the devices that come and go under them. */
#include <linux/rtnetlink.h>

#include "hca/hca.h"
#include "input.h"
#include "port.h"
#include "relay.h"
#include "relay/core/ipoib.h"
#include "relay/session/linger.h"
#include "relay/session/session.h"
#include "switch/extport.h"
#include "switch/fabric.h"

struct known_device {
	struct list_head all;
	struct ib_device *device;
};

/* Guards both lists, and each relay's port. Taken after RTNL, and after the RDMA core's locks. */
static DEFINE_MUTEX(relays_lock);
static LIST_HEAD(relays);
static LIST_HEAD(devices);

static struct ibgw_relay_port *ibgw_relay_port_of(const struct ibgw_relay *relay)
{
	return rcu_dereference_protected(relay->port, lockdep_is_held(&relays_lock));
}

static bool ibgw_relay_wants_device(const struct ibgw_relay *relay, const struct ib_device *device)
{
	return !strncmp(device->name, relay->settings.device, IB_DEVICE_NAME_MAX) &&
	       rdma_dev_access_netns(device, dev_net(relay->gw->dev));
}

static bool ibgw_relay_port_is_taken(const struct ib_device *device, u32 port_num)
{
	const struct ibgw_relay *other;

	lockdep_assert_held(&relays_lock);
	list_for_each_entry(other, &relays, all)
		if (ibgw_relay_port_of(other) && ibgw_relay_port_of(other)->device == device &&
		    ibgw_relay_port_of(other)->port_num == port_num)
			return true;
	return false;
}

static int ibgw_relay_attach(struct ibgw_relay *relay, struct ib_device *device,
			     struct netlink_ext_ack *extack, unsigned int *service)
{
	lockdep_assert_held(&relays_lock);
	if (device == &relay->gw->hca->ibdev) {
		NL_SET_ERR_MSG(extack, "that is the gateway's own HCA, which needs no relay");
		return -EINVAL;
	}
	if (ibgw_relay_port_is_taken(device, relay->settings.port)) {
		NL_SET_ERR_MSG(extack, "another gateway has a relay on that port");
		return -EBUSY;
	}
	return ibgw_relay_port_create(relay, device, extack, service);
}

static int ibgw_relay_attach_by_name(struct ibgw_relay *relay, struct netlink_ext_ack *extack,
				     unsigned int *service)
{
	const struct known_device *known;

	lockdep_assert_held(&relays_lock);
	list_for_each_entry(known, &devices, all)
		if (ibgw_relay_wants_device(relay, known->device))
			return ibgw_relay_attach(relay, known->device, extack, service);
	NL_SET_ERR_MSG(extack, "there is no such RDMA device");
	return -ENODEV;
}

static int ibgw_relay_check_gateway(struct ibgw_gateway *gw, struct netlink_ext_ack *extack)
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
static void ibgw_relay_set_bypass(struct ibgw_gateway *gw, struct ibgw_bypass *bypass)
{
	unsigned int flags = netif_get_flags(gw->dev);

	ibgw_gateway_set_bypass(gw, bypass);
	if (gw->dev->reg_state == NETREG_REGISTERED)
		dev_change_flags(gw->dev, bypass ? flags | IFF_NOARP : flags & ~IFF_NOARP, NULL);
	ibgw_fabric_wake(&gw->fabric);
}

/**
 * ibgw_relay_add() - give a gateway a relay, which takes over its transmit path
 * @gw: a gateway with no external port, bridge or relay
 * @settings: the caller has checked their ranges; they are copied
 * @extack: gets the reason for a refusal
 * @service: after -EADDRINUSE, the index of the service at fault
 *
 * Context: Under RTNL.
 * Return: 0 or a negative errno.
 */
int ibgw_relay_add(struct ibgw_gateway *gw, const struct ibgw_relay_settings *settings,
		   struct netlink_ext_ack *extack, unsigned int *service)
{
	int err = ibgw_relay_check_gateway(gw, extack);
	struct ibgw_relay *relay = err ? NULL : kzalloc(sizeof(*relay), GFP_KERNEL);

	ASSERT_RTNL();
	if (!relay)
		return err ?: -ENOMEM;
	relay->bypass.transmit = ibgw_relay_transmit;
	relay->bypass.remove = ibgw_relay_del;
	relay->gw = gw;
	relay->settings = *settings;
	kref_init(&relay->ref);
	init_waitqueue_head(&relay->drained);

	mutex_lock(&relays_lock);
	err = ibgw_relay_attach_by_name(relay, extack, service);
	if (!err)
		list_add(&relay->all, &relays);
	mutex_unlock(&relays_lock);
	if (err)
		kfree(relay);
	else
		ibgw_relay_set_bypass(gw, &relay->bypass);
	return err;
}

/**
 * ibgw_relay_of() - find a gateway's relay
 * @gw: the gateway
 *
 * Context: Under RTNL.
 * Return: the relay, or NULL.
 */
struct ibgw_relay *ibgw_relay_of(struct ibgw_gateway *gw)
{
	struct ibgw_bypass *bypass = rtnl_dereference(gw->bypass);

	return bypass ? container_of(bypass, struct ibgw_relay, bypass) : NULL;
}

static void ibgw_relay_release(struct kref *ref)
{
	kfree(container_of(ref, struct ibgw_relay, ref));
}

/**
 * ibgw_relay_close() - end a relay's connections, and refuse new ones
 * @relay: the relay
 *
 * Until the matching ibgw_relay_reopen() the relay is not freed, even if it is deleted.
 *
 * Context: Under RTNL.
 */
void ibgw_relay_close(struct ibgw_relay *relay)
{
	ASSERT_RTNL();
	kref_get(&relay->ref);
	atomic_inc(&relay->closers);
	mutex_lock(&relays_lock);
	if (ibgw_relay_port_of(relay))
		ibgw_sessions_end(ibgw_relay_port_of(relay), IBGW_ENDS_NORMALLY);
	mutex_unlock(&relays_lock);
}

/**
 * ibgw_relay_wait_drained() - wait until receivers have taken all that a relay acknowledged
 * @relay: a relay that the caller has closed
 * @timeout: in jiffies
 *
 * Context: Process context, without RTNL.
 * Return: false after a timeout or a fatal signal.
 */
bool ibgw_relay_wait_drained(struct ibgw_relay *relay, unsigned long timeout)
{
	return wait_event_killable_timeout(relay->drained, !atomic_read(&relay->undrained),
					   timeout) > 0;
}

/**
 * ibgw_relay_reopen() - undo ibgw_relay_close()
 * @relay: the relay, which this frees if it has been deleted meanwhile
 */
void ibgw_relay_reopen(struct ibgw_relay *relay)
{
	atomic_dec(&relay->closers);
	kref_put(&relay->ref, ibgw_relay_release);
}

/**
 * ibgw_relay_del() - remove a relay from its gateway
 * @bypass: the relay's member of that name
 *
 * Messages that receivers do not take at once are discarded. To avoid that, call ibgw_relay_close()
 * and ibgw_relay_wait_drained() first.
 *
 * Context: Under RTNL. Sleeps until the sessions have ended.
 */
void ibgw_relay_del(struct ibgw_bypass *bypass)
{
	struct ibgw_relay *relay = container_of(bypass, struct ibgw_relay, bypass);

	ASSERT_RTNL();
	mutex_lock(&relays_lock);
	list_del(&relay->all);
	if (ibgw_relay_port_of(relay))
		ibgw_relay_port_destroy(ibgw_relay_port_of(relay));
	mutex_unlock(&relays_lock);
	ibgw_relay_set_bypass(relay->gw, NULL);
	synchronize_net();
	kref_put(&relay->ref, ibgw_relay_release);
}

/**
 * ibgw_relay_status() - read a relay's state and usage
 * @relay: the relay
 * @status: all zero while the RDMA device is absent
 *
 * Context: Under RCU.
 */
void ibgw_relay_status(const struct ibgw_relay *relay, struct ibgw_relay_status *status)
{
	const struct ibgw_relay_port *port = rcu_dereference(relay->port);
	const struct net_device *ipoib = port ? ibgw_relay_ipoib_find(port) : NULL;

	memset(status, 0, sizeof(*status));
	if (!port)
		return;
	if (ipoib)
		strscpy(status->ipoib, ipoib->name, sizeof(status->ipoib));
	status->state = READ_ONCE(port->state);
	status->connections = READ_ONCE(port->session_count);
	status->proxy_qps = READ_ONCE(port->datagrams.proxy_count);
	status->groups = READ_ONCE(port->datagrams.group_count);
	status->buffers_used = READ_ONCE(port->pool.used);
}

static struct ib_client client;

static int ibgw_relay_add_device(struct ib_device *device)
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

		if (!ibgw_relay_port_of(relay) && ibgw_relay_wants_device(relay, device) &&
		    ibgw_relay_attach(relay, device, &extack, &service))
			net_warn_ratelimited("%s: cannot relay on %s: %s\n", relay->gw->dev->name,
					     device->name, extack._msg ?: "out of resources");
	}
	mutex_unlock(&relays_lock);
	return 0;
}

static void ibgw_relay_remove_device(struct ib_device *device, void *data)
{
	struct known_device *known = data;
	struct ibgw_relay *relay;

	mutex_lock(&relays_lock);
	list_del(&known->all);
	list_for_each_entry(relay, &relays, all) {
		if (!ibgw_relay_port_of(relay) || ibgw_relay_port_of(relay)->device != device)
			continue;
		ibgw_sessions_stop(ibgw_relay_port_of(relay), IBGW_ENDS_FAILED);
		ibgw_relay_port_destroy(ibgw_relay_port_of(relay));
	}
	mutex_unlock(&relays_lock);
	ibgw_linger_flush(device);
	kfree(known);
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = ibgw_relay_add_device,
	.remove = ibgw_relay_remove_device,
};

/* A gateway is closed before its relay is removed, and no peer could be told anything by then. */
static int ibgw_relay_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info);
	struct ibgw_gateway *gw = ibgw_gateway_of_netdev(dev);
	struct ibgw_relay *relay = gw ? ibgw_relay_of(gw) : NULL;

	if (!relay || event != NETDEV_GOING_DOWN || !dev->dismantle)
		return NOTIFY_DONE;
	mutex_lock(&relays_lock);
	if (ibgw_relay_port_of(relay))
		ibgw_sessions_stop(ibgw_relay_port_of(relay), IBGW_ENDS_NORMALLY);
	mutex_unlock(&relays_lock);
	return NOTIFY_OK;
}

static struct notifier_block netdev_notifier = {
	.notifier_call = ibgw_relay_netdev_event,
};

/**
 * ibgw_relay_module_init() - start following RDMA devices and netdevs
 *
 * Return: 0 or a negative errno.
 */
int ibgw_relay_module_init(void)
{
	int err;

	err = ibgw_session_module_init();
	if (err)
		return err;
	err = register_netdevice_notifier(&netdev_notifier);
	if (err)
		goto exit_sessions;
	err = ib_register_client(&client);
	if (err)
		goto unregister_notifier;
	return 0;

unregister_notifier:
	unregister_netdevice_notifier(&netdev_notifier);
exit_sessions:
	ibgw_session_module_exit();
	return err;
}

/**
 * ibgw_relay_module_exit() - stop following them, and end lingering sessions
 *
 * The gateways must have gone.
 */
void ibgw_relay_module_exit(void)
{
	ib_unregister_client(&client);
	unregister_netdevice_notifier(&netdev_notifier);
	ibgw_session_module_exit();
}
