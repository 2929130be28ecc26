// SPDX-License-Identifier: GPL-2.0-or-later
#include "setup.h"

#include <linux/random.h>
#include <net/rtnetlink.h>

#include "dispatch.h"
#include "gateway/cache/flow_cache.h"
#include "gateway/control/partition_ops.h"
#include "gateway/control/peer_ops.h"
#include "gateway/control/prefix_ops.h"
#include "gateway/control/probe.h"
#include "gateway/control/share.h"
#include "gateway/io/deliver.h"
#include "gateway/io/group.h"
#include "gateway/io/incident.h"
#include "gateway/io/pending.h"
#include "gateway/io/unanswered.h"
#include "gateway/ipoib/resolve.h"
#include "gateway/lib/table.h"
#include "gateway/rdma/cnp.h"
#include "gateway/rdma/flow.h"
#include "gateway/rdma/inlet.h"
#include "gateway/rdma/rocev1.h"
#include "gateway/rdma/shortcut.h"
#include "gateway/state/address.h"
#include "gateway/state/bridge.h"
#include "gateway/state/candidate.h"
#include "gateway/state/connection.h"
#include "gateway/state/flow_stats.h"
#include "gateway/state/gateway.h"
#include "gateway/state/host.h"
#include "gateway/state/partition.h"
#include "gateway/state/peer.h"
#include "gateway/state/station.h"
#include "hca/hca.h"
#include "link/lib/stats.h"
#include "netdev.h"
#include "qos/netdev.h"
#include "qos/qos.h"
#include "switch/extport.h"
#include "switch/fabric.h"
#include "switch/topology.h"
#include "worker.h"

/* The netdev's private data. */
struct ibgw_gateway_parts {
	struct ibgw_gateway gw;
	struct ibgw_shortcuts shortcuts;
	struct ibgw_pending pending;
	struct ibgw_groups groups;
	struct ibgw_resolver resolver;
	struct ibgw_prober prober;
	struct ibgw_takeover takeover;
	struct ibgw_unanswered unanswered;
};

static unsigned int gateway_count;	/* in all namespaces; RTNL guards it */

static int ibgw_gateway_attach_port(struct ibgw_gateway *gw)
{
	struct ibgw_node *node = &gw->port.node;
	int err;

	mutex_lock(&gw->fabric.lock);
	ibgw_vca_init(&gw->port, &gw->fabric, &ibgw_gateway_port_ops,
		      gw->guid + IBGW_GUID_GATEWAY_PORT, IB_MTU_4096);
	node->capabilities |= IB_PORT_CLIENT_REG_SUP;
	node->system_guid = gw->guid;
	scnprintf(node->description, sizeof(node->description), "%.57s IPoIB",
		  gw->fabric.root->node.description);
	err = ibgw_vca_attach(&gw->port);
	mutex_unlock(&gw->fabric.lock);
	return err;
}

static int ibgw_gateway_init_tables(struct ibgw_gateway *gw)
{
	ibgw_prober_init(gw);
	gw->hash_seed = get_random_u64() | 1;
	get_random_bytes(&gw->cm_probe_key, sizeof(gw->cm_probe_key));
	gw->qos.marked = ibgw_cnp_uplink_marked;
	gw->qos.backlog = ibgw_gateway_bypass_backlog;
	gw->sa.node = &gw->port.node;
	gw->sa.send = ibgw_gateway_sa_send;
	gw->next_second = jiffies;
	INIT_WORK(&gw->flow_ageing, ibgw_gateway_age_flows);
	memset(gw->reported, IBGW_PORT_STATE_DOWN, sizeof(gw->reported));
	return ibgw_peers_init(gw) ?: ibgw_hosts_init(gw) ?: ibgw_addresses_init(gw) ?:
	       ibgw_resolver_init(gw) ?: ibgw_groups_init(gw) ?:
	       ibgw_pending_init(gw, ibgw_dispatch_retry) ?: ibgw_unanswered_init(gw) ?:
	       ibgw_table_init(&gw->candidates, IBGW_MAX_CANDIDATES) ?:
	       ibgw_table_init(&gw->stations, IBGW_MAX_STATIONS) ?:
	       ibgw_table_init(&gw->incidents, IBGW_MAX_INCIDENTS) ?:
	       ibgw_table_init(&gw->connections, IBGW_MAX_CONNECTIONS) ?:
	       ibgw_table_init(&gw->qp_pairs, IBGW_MAX_QP_PAIRS);
}

/* Also after a failed start. */
static void ibgw_gateway_free_tables(struct ibgw_gateway *gw)
{
	ibgw_hash_destroy(&gw->peers.by_guid);
	ibgw_hash_destroy(&gw->hosts.by_mac);
	ibgw_table_destroy(&gw->addresses.table);
	ibgw_table_destroy(&gw->resolver->lookups);
	ibgw_table_destroy(&gw->candidates);
	ibgw_table_destroy(&gw->stations);
	ibgw_table_destroy(&gw->incidents);
	ibgw_table_destroy(&gw->connections);
	ibgw_table_destroy(&gw->groups->table);
	ibgw_table_destroy(&gw->qp_pairs);
	ibgw_table_destroy(&gw->pending->queues);
	ibgw_unanswered_destroy(gw);
}

static void ibgw_gateway_destroy_tables(struct ibgw_gateway *gw)
{
	struct ibgw_partition *part;

	ibgw_pending_destroy(gw);
	ibgw_for_each_partition(gw, part) {
		mutex_lock(&gw->fabric.lock);
		ibgw_prefixes_remove(part);
		ibgw_peers_remove(part);
		mutex_unlock(&gw->fabric.lock);
		ibgw_hosts_remove(part);
	}
	ibgw_flow_cache_stop(&gw->flow_cache);
	xa_destroy(&gw->peers.all);
	xa_destroy(&gw->hosts.by_lid);
	ibgw_gateway_free_tables(gw);
}

static int ibgw_gateway_start(struct ibgw_gateway *gw)
{
	int err;

	ASSERT_RTNL();
	if (gateway_count == IBGW_MAX_GATEWAYS)
		return -ENOSPC;
	err = ibgw_gateway_init_tables(gw) ?:
	      ibgw_fabric_init(&gw->fabric, &ibgw_gateway_fabric_ops, gw->guid, gw->dev->name,
			       gw->stats);
	if (err)
		goto free;
	err = ibgw_qos_start(&gw->qos, gw->dev, &gw->fabric) ?: ibgw_gateway_attach_port(gw) ?:
	      ibgw_partition_add(gw, IBGW_PKEY_DEFAULT, 0, NULL) ?:
	      ibgw_extport_add_hca(&gw->fabric, &gw->hca->link);
	if (err)
		goto stop;
	ibgw_hca_get(gw->hca);
	ibgw_rocev1_watch(gw);
	gateway_count++;
	return 0;

stop:
	ibgw_qos_stop(&gw->qos);
	ibgw_fabric_stop(&gw->fabric);
	ibgw_fabric_destroy(&gw->fabric);
free:
	ibgw_gateway_free_tables(gw);
	return err;
}

/* Outside RTNL, which closing an ICMPv6 socket may take. */
static void ibgw_gateway_destructor(struct net_device *dev)
{
	struct ibgw_gateway *gw = netdev_priv(dev);

	ibgw_prober_destroy(gw);
	ibgw_qos_destroy(&gw->qos);
	ibgw_flow_cache_destroy(&gw->flow_cache);
	ibgw_flow_stats_destroy(gw);
	free_percpu(gw->batch);
	free_percpu(gw->stats);
	free_percpu(dev->tstats);
}

static int ibgw_gateway_ndo_init(struct net_device *dev)
{
	struct ibgw_gateway *gw = netdev_priv(dev);
	int err;

	BUILD_BUG_ON(offsetof(struct ibgw_gateway, qos));
	netdev_lockdep_set_classes(dev);
	gw->stats = ibgw_stats_alloc(dev->name);
	dev->tstats = netdev_alloc_pcpu_stats(struct pcpu_sw_netstats);
	gw->batch = alloc_percpu(struct ibgw_batch);
	err = gw->stats && dev->tstats && gw->batch ? 0 : -ENOMEM;
	err = err ?: ibgw_flow_stats_init(gw) ?:
	      ibgw_flow_cache_init(&gw->flow_cache, &ibgw_flow_ops, gw->stats) ?:
	      ibgw_gateway_start(gw);
	if (err)
		ibgw_gateway_destructor(dev);
	return err;
}

/* The netdev is closed, so nothing transmits; once the fabric has stopped, nothing runs at all. */
static void ibgw_gateway_ndo_uninit(struct net_device *dev)
{
	struct ibgw_gateway *gw = netdev_priv(dev);
	struct ibgw_bypass *bypass = rtnl_dereference(gw->bypass);

	ASSERT_RTNL();
	if (bypass)
		bypass->remove(bypass);
	ibgw_shortcuts_remove(gw);
	/* Its grace period serves the inlets too. */
	ibgw_rocev1_unwatch(gw);
	/*
	 * The worker has seen the netdev unregister after this, and opens no more sockets. Their
	 * last callbacks end in the grace period that removing the HCA's link waits for.
	 */
	mutex_lock(&gw->fabric.lock);
	ibgw_prober_stop(gw);
	mutex_unlock(&gw->fabric.lock);
	ibgw_qos_stop(&gw->qos);
	ibgw_fabric_stop(&gw->fabric);
	cancel_work_sync(&gw->flow_ageing);
	ibgw_gateway_destroy_tables(gw);
	ibgw_fabric_destroy(&gw->fabric);
	ibgw_hca_remove(gw->hca);
	ibgw_hca_put(gw->hca);
	gateway_count--;
}

static const struct net_device_ops ibgw_gateway_netdev_ops = {
	.ndo_init = ibgw_gateway_ndo_init,
	.ndo_uninit = ibgw_gateway_ndo_uninit,
	.ndo_open = ibgw_netdev_open,
	.ndo_start_xmit = ibgw_netdev_start_xmit,
	.ndo_select_queue = ibgw_select_queue,
	.ndo_setup_tc = ibgw_setup_tc,
	.ndo_get_stats64 = dev_get_tstats64,
	.ndo_set_mac_address = eth_mac_addr,
	.ndo_validate_addr = eth_validate_addr,
};

static void ibgw_gateway_setup(struct net_device *dev)
{
	ibgw_netdev_setup(dev);
	dev->netdev_ops = &ibgw_gateway_netdev_ops;
	dev->priv_destructor = ibgw_gateway_destructor;
}

static bool ibgw_gateway_guid_in_use(u64 guid)
{
	struct ibgw_gateway *gw;
	struct net_device *dev;
	bool used = false;
	struct net *net;

	rcu_read_lock();
	for_each_net_rcu(net) {
		for_each_netdev_rcu(net, dev) {
			gw = ibgw_gateway_of_netdev(dev);
			used |= gw && gw->guid == guid;
		}
	}
	rcu_read_unlock();
	return used;
}

static int ibgw_gateway_check_name(struct net *net, const char *name,
				   struct netlink_ext_ack *extack)
{
	bool taken;

	if (!dev_valid_name(name) || strchr(name, '%')) {
		NL_SET_ERR_MSG(extack, "that is not a valid name for an interface");
		return -EINVAL;
	}
	rtnl_lock();
	taken = __dev_get_by_name(net, name);
	rtnl_unlock();
	if (!taken)
		return 0;
	NL_SET_ERR_MSG(extack, "an interface with that name exists");
	return -EEXIST;
}

static int ibgw_gateway_register(struct net *net, const struct ibgw_gateway_settings *settings,
				 struct ibgw_hca *hca)
{
	struct net_device *dev = alloc_netdev_mqs(sizeof(struct ibgw_gateway_parts), settings->name,
						  NET_NAME_USER, ibgw_gateway_setup,
						  IBGW_PRIORITIES, 1);
	struct ibgw_gateway_parts *parts;
	struct ibgw_gateway *gw;
	int err;

	if (!dev)
		return -ENOMEM;
	dev_net_set(dev, net);
	dev->rtnl_link_ops = &ibgw_gateway_link_ops;
	parts = netdev_priv(dev);
	gw = &parts->gw;
	gw->shortcuts = &parts->shortcuts;
	gw->pending = &parts->pending;
	gw->groups = &parts->groups;
	gw->resolver = &parts->resolver;
	gw->prober = &parts->prober;
	gw->takeover = &parts->takeover;
	gw->unanswered = &parts->unanswered;
	gw->dev = dev;
	gw->hca = hca;
	gw->guid = hca->node.guid - IBGW_GUID_HCA;
	gw->domain = settings->domain;
	gw->id = settings->id;
	gw->fabric.speed = settings->speed;
	netif_carrier_off(dev);
	err = register_netdev(dev);
	if (err)
		free_netdev(dev);
	return err;
}

/**
 * ibgw_gateway_create() - Create a gateway, with its netdev and its software HCA
 * @net: the namespace of its netdev, for good
 * @settings: its name, identity and link speed
 * @extack: for the reason of a refusal, or NULL
 *
 * Unregistering the netdev destroys the gateway.
 *
 * Context: May sleep. Not under RTNL, which registering an RDMA device takes.
 * Return: Zero, or a negative error number.
 */
int ibgw_gateway_create(struct net *net, const struct ibgw_gateway_settings *settings,
			struct netlink_ext_ack *extack)
{
	const char *name = settings->name;
	u64 guid = ibgw_gateway_make_guid(settings->domain, settings->id);
	char hca_name[IFNAMSIZ + sizeof(IBGW_HCA_SUFFIX)];
	struct ibgw_hca *hca;
	int err = ibgw_gateway_check_name(net, name, extack);

	if (err)
		return err;
	if (ibgw_gateway_guid_in_use(guid)) {
		NL_SET_ERR_MSG(extack, "another gateway on this machine has that id and domain");
		return -EEXIST;
	}
	snprintf(hca_name, sizeof(hca_name), "%s" IBGW_HCA_SUFFIX, name);
	hca = ibgw_hca_create(hca_name, guid + IBGW_GUID_HCA, NULL);
	if (IS_ERR(hca)) {
		if (PTR_ERR(hca) == -EEXIST)
			NL_SET_ERR_MSG(extack,
				       "its RDMA device's name is taken, perhaps in another namespace");
		return PTR_ERR(hca);
	}
	err = ibgw_gateway_register(net, settings, hca);
	if (err == -ENOSPC)
		NL_SET_ERR_MSG(extack,
			       "this machine has its limit of "
			       __stringify(IBGW_MAX_GATEWAYS) " gateways");
	if (err)
		ibgw_hca_wait_removed(hca);
	ibgw_hca_put(hca);
	return err;
}

int ibgw_gateway_module_init(void)
{
	int err = register_netdevice_notifier(&ibgw_bridge_notifier);

	if (err)
		return err;
	err = register_netdevice_notifier(&ibgw_vlan_notifier);
	if (err)
		goto unregister_bridges;
	err = ibgw_inlets_init();
	if (err)
		goto unregister_vlans;
	err = rtnl_link_register(&ibgw_gateway_link_ops);
	if (err)
		goto exit_inlets;
	return 0;

exit_inlets:
	ibgw_inlets_exit();
unregister_vlans:
	unregister_netdevice_notifier(&ibgw_vlan_notifier);
unregister_bridges:
	unregister_netdevice_notifier(&ibgw_bridge_notifier);
	return err;
}

void ibgw_gateway_module_exit(void)
{
	rtnl_link_unregister(&ibgw_gateway_link_ops);
	ibgw_inlets_exit();
	unregister_netdevice_notifier(&ibgw_vlan_notifier);
	unregister_netdevice_notifier(&ibgw_bridge_notifier);
	/* The last flows are freed by callbacks in this module. */
	rcu_barrier();
}
