// SPDX-License-Identifier: GPL-2.0-or-later
/* Adding, removing and reading a gateway's relay. */
#include <linux/ipv6.h>
#include <linux/rtnetlink.h>

#include "attach.h"
#include "input.h"
#include "link/lib/pool.h"
#include "relay.h"
#include "relay/core/ipoib.h"
#include "relay/core/ndisc.h"
#include "relay/session/session.h"
#include "switch/extport.h"
#include "switch/fabric.h"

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

static void ibgw_relay_free(struct ibgw_relay *relay)
{
	int cpu;

	for_each_possible_cpu(cpu)
		ibgw_buffers_destroy(relay->skb_pools[cpu]);
	kfree(relay);
}

static struct ibgw_relay *ibgw_relay_alloc(void)
{
	struct ibgw_relay *relay = kzalloc(struct_size(relay, skb_pools, nr_cpu_ids), GFP_KERNEL);
	struct page_pool *pool;
	int cpu;

	if (!relay)
		return NULL;
	for_each_possible_cpu(cpu) {
		pool = ibgw_buffers_create();
		if (IS_ERR(pool)) {
			ibgw_relay_free(relay);
			return NULL;
		}
		relay->skb_pools[cpu] = pool;
	}
	return relay;
}

/**
 * ibgw_relay_add() - give a gateway a relay, which takes over its transmit path
 * @gw: a gateway with no external port, bridge or relay
 * @settings: the caller has checked their ranges; they are copied
 * @extack: gets the reason for a refusal
 * @busy_port: after -EADDRINUSE, the rdma_cm port on which a local program listens
 *
 * Context: Under RTNL.
 * Return: 0 or a negative errno.
 */
int ibgw_relay_add(struct ibgw_gateway *gw, const struct ibgw_relay_settings *settings,
		   struct netlink_ext_ack *extack, u16 *busy_port)
{
	int err = ibgw_relay_check_gateway(gw, extack);
	struct ibgw_relay *relay = err ? NULL : ibgw_relay_alloc();

	ASSERT_RTNL();
	if (!relay)
		return err ?: -ENOMEM;
	relay->bypass.transmit = ibgw_relay_transmit;
	relay->bypass.backlog = ibgw_relay_backlog;
	relay->bypass.remove = ibgw_relay_del;
	relay->gw = gw;
	relay->settings = *settings;
	relay->partitions = gw->partitions_used;
	spin_lock_init(&relay->name_lock);
	kref_init(&relay->ref);
	init_waitqueue_head(&relay->drained);

	err = ibgw_relay_enlist(relay, extack, busy_port);
	if (err)
		ibgw_relay_free(relay);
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
	ibgw_relay_free(container_of(ref, struct ibgw_relay, ref));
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
	ibgw_relay_end_sessions(relay, false);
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
	ibgw_relay_delist(relay);
	ibgw_relay_set_bypass(relay->gw, NULL);
	synchronize_net();
	kref_put(&relay->ref, ibgw_relay_release);
}

/**
 * ibgw_relay_read_device() - tell which device a relay uses, or waits for
 * @relay: the relay
 * @name: gets the device's name
 *
 * Return: whether the relay has the device.
 */
bool ibgw_relay_read_device(struct ibgw_relay *relay, char name[IB_DEVICE_NAME_MAX])
{
	spin_lock(&relay->name_lock);
	strscpy(name, relay->settings.device, IB_DEVICE_NAME_MAX);
	spin_unlock(&relay->name_lock);
	return READ_ONCE(relay->device);
}

/**
 * ibgw_relay_status() - read a relay's state and usage in one partition
 * @relay: the relay
 * @part: one of its gateway's
 * @status: all zero while the RDMA device is absent
 *
 * Context: Under RCU.
 */
void ibgw_relay_status(const struct ibgw_relay *relay, const struct ibgw_partition *part,
		       struct ibgw_relay_status *status)
{
	const struct ibgw_relay_port *port = rcu_dereference(relay->ports[part->slot]);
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
	status->staging = READ_ONCE(port->pool.used[1]) * IBGW_CHUNK_SIZE;
	status->buffers_used = READ_ONCE(port->pool.used[0]) * IBGW_CHUNK_SIZE + status->staging;
}

/* A gateway is closed before its relay is removed, and no peer could be told anything by then. */
static int ibgw_relay_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info);
	struct ibgw_gateway *gw = ibgw_gateway_of_netdev(dev);
	struct ibgw_relay *relay = gw ? ibgw_relay_of(gw) : NULL;

	if (event == NETDEV_UNREGISTER || (event == NETDEV_CHANGEMTU && dev->mtu < IPV6_MIN_MTU))
		ibgw_relay_ndisc_forget(dev);
	if (relay && event == NETDEV_GOING_DOWN && dev->dismantle)
		ibgw_relay_end_sessions(relay, true);
	return NOTIFY_DONE;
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
	err = ibgw_relay_client_register();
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
	ibgw_relay_client_unregister();
	unregister_netdevice_notifier(&netdev_notifier);
	ibgw_relay_ndisc_exit();
	ibgw_session_module_exit();
}
