// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A stand-in for a RoCE NIC, written for the tests after the drivers' source. It has never been
 * compared with hardware. Each function of the card is a device with an Ethernet interface, an
 * RDMA device that carries nothing, and a devlink instance. Its cable is another interface,
 * which belongs in another namespace: no program can watch what a NIC keeps.
 *
 *	ip netns exec cable modprobe ibgw_card driver=mlx5_core wires=eth0,eth2 pid=$$
 */
#include <linux/delay.h>
#include <linux/etherdevice.h>
#include <linux/ip.h>
#include <linux/mod_devicetable.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <linux/platform_device.h>
#include <linux/udp.h>
#include <net/devlink.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_verbs.h>

#define MAX_FUNCTIONS	2
#define GIDS		16
#define MAX_MTU		9000

static char *driver = "mlx5_core";
module_param(driver, charp, 0444);
MODULE_PARM_DESC(driver, "The driver to pose as: mlx5_core, ice, i40e, or any that has no switch");

static char *wires[MAX_FUNCTIONS];
static int functions;
module_param_array(wires, charp, &functions, 0444);
MODULE_PARM_DESC(wires, "For each function, the interface that is its cable");

static int pid = 1;
module_param(pid, int, 0444);
MODULE_PARM_DESC(pid, "A process in whose network namespace the card appears");

static bool lag;
module_param(lag, bool, 0444);
MODULE_PARM_DESC(lag, "Only the first function has an RDMA device, as in mlx5's RoCE LAG");

static bool shared;
module_param(shared, bool, 0444);
MODULE_PARM_DESC(shared, "All interfaces name the first function's device, as representors do");

static bool switchdev;
module_param(switchdev, bool, 0644);
MODULE_PARM_DESC(switchdev, "The eswitch says that it is in switchdev mode");

static bool resetting;
module_param(resetting, bool, 0644);
MODULE_PARM_DESC(resetting, "A reload is refused, as during a reset of mlx5's firmware");

static bool stalled;
module_param(stalled, bool, 0644);
MODULE_PARM_DESC(stalled, "A reload waits halfway, without an interface, until this is cleared");

static bool dark;
module_param(dark, bool, 0644);
MODULE_PARM_DESC(dark, "A new interface has no carrier until `ip link set carrier on`");

struct function {
	struct platform_device *platform;
	struct net_device *wire, *dev;
	struct card_rdma *rdma;
	bool roce;	/* written under the devlink lock */
};

struct card_rdma {
	struct ib_device device;
	bool roce;
};

static struct platform_device *platforms[MAX_FUNCTIONS];

static bool ibgw_card_is(const char *name)
{
	return !strcmp(driver, name);
}

static bool ibgw_card_is_roce(const struct sk_buff *skb)
{
	struct {
		struct iphdr ip;
		struct udphdr udp;
	} copy, *headers = skb_header_pointer(skb, 0, sizeof(copy), &copy);

	return skb->protocol == htons(ETH_P_IP) && headers && headers->ip.protocol == IPPROTO_UDP &&
	       headers->udp.dest == htons(ROCE_V2_UDP_DPORT);
}

static rx_handler_result_t ibgw_card_receive(struct sk_buff **pskb)
{
	struct sk_buff *skb = *pskb;
	struct function *function = rcu_dereference(skb->dev->rx_handler_data);

	if (!netif_running(function->dev) ||
	    (READ_ONCE(function->roce) && ibgw_card_is_roce(skb))) {
		kfree_skb(skb);
		return RX_HANDLER_CONSUMED;
	}
	skb->dev = function->dev;
	if (is_unicast_ether_addr(eth_hdr(skb)->h_dest))
		skb->pkt_type = ether_addr_equal(eth_hdr(skb)->h_dest, skb->dev->dev_addr) ?
					PACKET_HOST : PACKET_OTHERHOST;
	return RX_HANDLER_ANOTHER;
}

static netdev_tx_t ibgw_card_transmit(struct sk_buff *skb, struct net_device *dev)
{
	if (((struct ethhdr *)skb->data)->h_proto == htons(ETH_P_PAUSE) &&
	    (ibgw_card_is("ice") || ibgw_card_is("i40e"))) {
		dev_kfree_skb_any(skb);
		return NETDEV_TX_OK;
	}
	skb->dev = (*(struct function **)netdev_priv(dev))->wire;
	dev_queue_xmit(skb);
	return NETDEV_TX_OK;
}

static int ibgw_card_change_carrier(struct net_device *dev, bool carrier)
{
	if (carrier)
		netif_carrier_on(dev);
	else
		netif_carrier_off(dev);
	return 0;
}

static const struct net_device_ops netdev_ops = {
	.ndo_change_carrier = ibgw_card_change_carrier,
	.ndo_start_xmit = ibgw_card_transmit,
	.ndo_set_mac_address = eth_mac_addr,
};

static int ibgw_card_query_device(struct ib_device *device, struct ib_device_attr *attr,
				  struct ib_udata *udata)
{
	return 0;
}

static int ibgw_card_query_port(struct ib_device *device, u32 port, struct ib_port_attr *attr)
{
	attr->state = IB_PORT_ACTIVE;
	attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	attr->gid_tbl_len = container_of(device, struct card_rdma, device)->roce ? GIDS : 0;
	return 0;
}

static int ibgw_card_port_immutable(struct ib_device *device, u32 port,
				    struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_RAW_PACKET;
	if (!container_of(device, struct card_rdma, device)->roce)
		return 0;
	immutable->core_cap_flags |= RDMA_CORE_PORT_IBA_ROCE | RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	immutable->gid_tbl_len = GIDS;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static enum rdma_link_layer ibgw_card_link_layer(struct ib_device *device, u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

static const struct ib_device_ops rdma_ops = {
	.owner = THIS_MODULE,
	.query_device = ibgw_card_query_device,
	.query_port = ibgw_card_query_port,
	.get_port_immutable = ibgw_card_port_immutable,
	.get_link_layer = ibgw_card_link_layer,
};

/* Only mlx5 has one while RoCE is off. */
static int ibgw_card_add_rdma(struct function *function)
{
	struct card_rdma *rdma;
	int err;

	if ((!function->roce && !ibgw_card_is("mlx5_core")) || (lag && function->platform->id))
		return 0;
	rdma = ib_alloc_device(card_rdma, device);
	if (!rdma)
		return -ENOMEM;
	rdma->roce = function->roce;
	rdma->device.node_type = RDMA_NODE_IB_CA;
	rdma->device.phys_port_cnt = 1;
	rdma->device.dev.parent = &function->platform->dev;
	ib_set_device_ops(&rdma->device, &rdma_ops);
	err = ib_device_set_netdev(&rdma->device, function->dev, 1) ?:
	      ib_register_device(&rdma->device, "card%d", NULL);
	if (err)
		ib_dealloc_device(&rdma->device);
	else
		function->rdma = rdma;
	return err;
}

static void ibgw_card_remove_rdma(struct function *function)
{
	if (!function->rdma)
		return;
	ib_unregister_device(&function->rdma->device);
	ib_dealloc_device(&function->rdma->device);
	function->rdma = NULL;
}

static void ibgw_card_unload(struct function *function)
{
	if (!function->dev)
		return;
	ibgw_card_remove_rdma(function);
	rtnl_lock();
	if (rtnl_dereference(function->wire->rx_handler_data) == function)
		netdev_rx_handler_unregister(function->wire);
	unregister_netdevice(function->dev);
	rtnl_unlock();
	free_netdev(function->dev);
	function->dev = NULL;
}

static int ibgw_card_load(struct function *function)
{
	struct net_device *dev;
	int err;

	dev = alloc_netdev(sizeof(function), "nic%d", NET_NAME_ENUM, ether_setup);
	if (!dev)
		return -ENOMEM;
	*(struct function **)netdev_priv(dev) = function;
	dev->netdev_ops = &netdev_ops;
	dev->max_mtu = MAX_MTU;
	eth_hw_addr_set(dev, function->wire->dev_addr);
	dev_net_set(dev, devlink_net(priv_to_devlink(function)));
	SET_NETDEV_DEV(dev, shared && platforms[0] ? &platforms[0]->dev : &function->platform->dev);
	if (READ_ONCE(dark))
		netif_carrier_off(dev);
	err = register_netdev(dev);
	if (err) {
		free_netdev(dev);
		return err;
	}
	function->dev = dev;
	rtnl_lock();
	err = netdev_rx_handler_register(function->wire, ibgw_card_receive, function);
	rtnl_unlock();
	err = err ?: ibgw_card_add_rdma(function);
	if (err)
		ibgw_card_unload(function);
	return err;
}

static int ibgw_card_refuse_lag(struct devlink *devlink, struct netlink_ext_ack *extack)
{
	const struct function *function = devlink_priv(devlink);

	if (!lag || !function->dev || !netif_is_bond_slave(function->dev))
		return 0;
	NL_SET_ERR_MSG(extack, "the function is part of a LAG");
	return -EOPNOTSUPP;
}

static int ibgw_card_validate(struct devlink *devlink, u32 id, union devlink_param_value value,
			      struct netlink_ext_ack *extack)
{
	return ibgw_card_refuse_lag(devlink, extack);
}

static int ibgw_card_reload_down(struct devlink *devlink, bool netns_change,
				 enum devlink_reload_action action, enum devlink_reload_limit limit,
				 struct netlink_ext_ack *extack)
{
	int err = netns_change ? -EOPNOTSUPP : ibgw_card_refuse_lag(devlink, extack);

	if (!err && READ_ONCE(resetting)) {
		NL_SET_ERR_MSG(extack, "the firmware is being reset");
		err = -EBUSY;
	}
	if (!err)
		ibgw_card_unload(devlink_priv(devlink));
	return err;
}

static int ibgw_card_reload_up(struct devlink *devlink, enum devlink_reload_action action,
			       enum devlink_reload_limit limit, u32 *performed,
			       struct netlink_ext_ack *extack)
{
	struct function *function = devlink_priv(devlink);
	union devlink_param_value value;

	while (READ_ONCE(stalled))
		msleep(20);
	*performed = BIT(action);
	if (ibgw_card_is("mlx5_core") &&
	    !devl_param_driverinit_value_get(devlink, DEVLINK_PARAM_GENERIC_ID_ENABLE_ROCE, &value))
		WRITE_ONCE(function->roce, value.vbool);
	return ibgw_card_load(function);
}

static int ibgw_card_eswitch_mode(struct devlink *devlink, u16 *mode)
{
	*mode = READ_ONCE(switchdev) ? DEVLINK_ESWITCH_MODE_SWITCHDEV : DEVLINK_ESWITCH_MODE_LEGACY;
	return 0;
}

static const struct devlink_ops devlink_ops = {
	.eswitch_mode_get = ibgw_card_eswitch_mode,
	.reload_actions = BIT(DEVLINK_RELOAD_ACTION_DRIVER_REINIT),
	.reload_down = ibgw_card_reload_down,
	.reload_up = ibgw_card_reload_up,
};

static int ibgw_card_get_roce(struct devlink *devlink, u32 id, struct devlink_param_gset_ctx *ctx)
{
	ctx->val.vbool = ((struct function *)devlink_priv(devlink))->roce;
	return 0;
}

static int ibgw_card_set_roce(struct devlink *devlink, u32 id, struct devlink_param_gset_ctx *ctx,
			      struct netlink_ext_ack *extack)
{
	struct function *function = devlink_priv(devlink);

	ibgw_card_remove_rdma(function);
	WRITE_ONCE(function->roce, ctx->val.vbool);
	return ibgw_card_add_rdma(function);
}

static const struct devlink_param after_reload =
	DEVLINK_PARAM_GENERIC(ENABLE_ROCE, BIT(DEVLINK_PARAM_CMODE_DRIVERINIT), NULL, NULL,
			      ibgw_card_validate);
static const struct devlink_param at_once =
	DEVLINK_PARAM_GENERIC(ENABLE_ROCE, BIT(DEVLINK_PARAM_CMODE_RUNTIME), ibgw_card_get_roce,
			      ibgw_card_set_roce, NULL);

static const struct devlink_param *ibgw_card_parameter(void)
{
	if (ibgw_card_is("mlx5_core"))
		return &after_reload;
	return ibgw_card_is("ice") ? &at_once : NULL;
}

static int ibgw_card_start(struct devlink *devlink)
{
	const struct devlink_param *parameter = ibgw_card_parameter();
	int err = ibgw_card_load(devlink_priv(devlink));

	if (!err && parameter)
		err = devl_params_register(devlink, parameter, 1);
	if (err) {
		ibgw_card_unload(devlink_priv(devlink));
		return err;
	}
	if (parameter == &after_reload)
		devl_param_driverinit_value_set(devlink, parameter->id,
						(union devlink_param_value){ .vbool = true });
	return devl_register(devlink);
}

/* It runs in the process that loads the module, and looks for its cable in that namespace. */
static int ibgw_card_probe(struct platform_device *platform)
{
	struct net *net = get_net_ns_by_pid(pid);
	struct function *function;
	struct devlink *devlink;
	int err = -ENODEV;

	if (IS_ERR(net))
		return PTR_ERR(net);
	devlink = devlink_alloc_ns(&devlink_ops, sizeof(*function), net, &platform->dev);
	put_net(net);
	if (!devlink)
		return -ENOMEM;
	function = devlink_priv(devlink);
	function->platform = platform;
	function->roce = !ibgw_card_is("i40e");
	function->wire = dev_get_by_name(current->nsproxy->net_ns, wires[platform->id]);
	platform_set_drvdata(platform, devlink);
	devl_lock(devlink);
	if (function->wire)
		err = ibgw_card_start(devlink);
	devl_unlock(devlink);
	if (err) {
		dev_put(function->wire);
		devlink_free(devlink);
	}
	return err;
}

static void ibgw_card_remove(struct platform_device *platform)
{
	struct devlink *devlink = platform_get_drvdata(platform);
	struct function *function = devlink_priv(devlink);

	devl_lock(devlink);
	devl_unregister(devlink);
	if (ibgw_card_parameter())
		devl_params_unregister(devlink, ibgw_card_parameter(), 1);
	ibgw_card_unload(function);
	devl_unlock(devlink);
	dev_put(function->wire);
	devlink_free(devlink);
}

static const struct platform_device_id ids[] = { { "card" }, {} };
static struct platform_driver card_driver = {
	.probe = ibgw_card_probe,
	.remove = ibgw_card_remove,
	.id_table = ids,
};

static void ibgw_card_exit(void)
{
	int i;

	for (i = functions - 1; i >= 0; i--)
		platform_device_unregister(platforms[i]);
	platform_driver_unregister(&card_driver);
}

static int __init ibgw_card_init(void)
{
	int i, err;

	card_driver.driver.name = driver;
	err = platform_driver_register(&card_driver);
	if (err)
		return err;
	for (i = 0; i < functions && !err; i++) {
		platforms[i] = platform_device_register_simple("card", i, NULL, 0);
		err = PTR_ERR_OR_ZERO(platforms[i]);
	}
	if (err)
		ibgw_card_exit();
	return err;
}

module_init(ibgw_card_init);
module_exit(ibgw_card_exit);
MODULE_DESCRIPTION("A stand-in for a RoCE NIC, for ibgw's tests");
MODULE_LICENSE("GPL");
