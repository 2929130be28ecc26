// SPDX-License-Identifier: GPL-2.0-or-later
/* The qdisc's life: its options, and joining or leaving a gateway. All of it is under RTNL. */
#include "uplink.h"

#include <linux/ethtool.h>
#include <linux/if_arp.h>
#include <linux/module.h>
#include <linux/rtnetlink.h>

#include "dcb.h"
#include "pfc_rx.h"
#include "qdisc.h"
#include "wire/pause.h"

#define UNKNOWN_SPEED	1000000		/* kbit/s; virtio names none */

LIST_HEAD(ibgw_all_uplinks);
struct ibgw_qos_profile ibgw_default_profile __ro_after_init;

static const struct nla_policy options_policy[IBGW_A_MAX + 1] = {
	[IBGW_A_IFINDEX] = { .type = NLA_U32 },
	[IBGW_A_RATE] = { .type = NLA_U64 },
	[IBGW_A_PAUSE_MODE] = NLA_POLICY_MAX(NLA_U32, IBGW_PAUSE_MODE_PAUSE),
	[IBGW_A_SIZE] = { .type = NLA_U32 },
};

struct options {
	struct ibgw_qos *qos;
	enum ibgw_pause_mode mode;
	u32 rate;
	u32 limit;
};

/* With the device's instance lock where it has one, as a qdisc's operations are. */
static u32 ibgw_uplink_read_speed(struct net_device *dev)
{
	struct ethtool_link_ksettings link;

	if (netif_get_link_ksettings(dev, &link) || !link.base.speed ||
	    link.base.speed > U32_MAX / 1000)
		return UNKNOWN_SPEED;
	return min(link.base.speed * 1000, IBGW_MAX_RATE);
}

static void ibgw_uplink_set_gateway(struct ibgw_uplink *uplink, struct ibgw_qos *qos)
{
	u8 priority;

	ASSERT_RTNL();
	spin_lock_bh(qdisc_lock(uplink->sch));
	ibgw_pfc_rx_reset(uplink);
	for (priority = 0; priority < IBGW_PRIORITIES; priority++)
		ibgw_band_set_backpressure(uplink, priority, false);
	uplink->qos = qos;
	spin_unlock_bh(qdisc_lock(uplink->sch));
}

static struct ibgw_uplink __rcu **ibgw_uplink_find_slot(struct ibgw_qos *qos,
							const struct ibgw_uplink *uplink)
{
	int i;

	for (i = 0; i < IBGW_MAX_UPLINKS; i++)
		if (rtnl_dereference(qos->uplinks[i]) == uplink)
			return &qos->uplinks[i];
	return NULL;
}

/* The qdisc goes on alone. */
void ibgw_uplink_leave(struct ibgw_uplink *uplink)
{
	struct ibgw_qos *qos = uplink->qos;

	ASSERT_RTNL();
	if (!qos)
		return;
	RCU_INIT_POINTER(*ibgw_uplink_find_slot(qos, uplink), NULL);
	ibgw_uplink_set_gateway(uplink, NULL);
	if (uplink->offloaded)
		ibgw_dcb_write_pfc(ibgw_uplink_dev(uplink), uplink->original_pfc);
	uplink->offloaded = false;
	/* If this fails, the thresholds stay as they were for more uplinks. */
	ibgw_qos_apply(qos, &qos->settings, NULL);
}

static int ibgw_uplink_join(struct ibgw_uplink *uplink, const struct options *options,
			    struct netlink_ext_ack *extack)
{
	struct ibgw_uplink __rcu **slot = ibgw_uplink_find_slot(options->qos, NULL);
	int err;

	if (!slot) {
		NL_SET_ERR_MSG(extack,
			       "the gateway has its limit of "
			       __stringify(IBGW_MAX_UPLINKS) " uplinks");
		return -ENOSPC;
	}
	uplink->mode = options->mode;
	uplink->offloaded = options->mode == IBGW_PAUSE_MODE_PFC &&
			    ibgw_dcb_read_pfc(ibgw_uplink_dev(uplink), &uplink->original_pfc);
	ibgw_uplink_set_gateway(uplink, options->qos);
	rcu_assign_pointer(*slot, uplink);
	err = ibgw_qos_apply(options->qos, &options->qos->settings, extack);
	if (err)
		ibgw_uplink_leave(uplink);
	return err;
}

static int ibgw_uplink_read_gateway(const struct ibgw_uplink *uplink, u32 index,
				    struct ibgw_qos **qos, struct netlink_ext_ack *extack)
{
	struct net_device *dev = __dev_get_by_index(dev_net(ibgw_uplink_dev(uplink)), index);

	*qos = dev ? ibgw_qos_of(dev) : NULL;
	if (!*qos) {
		NL_SET_ERR_MSG(extack, "that interface is not a gateway");
		return -EINVAL;
	}
	if (uplink->qos && uplink->qos != *qos) {
		NL_SET_ERR_MSG(extack, "the interface is an uplink of another gateway");
		return -EINVAL;
	}
	return 0;
}

static int ibgw_uplink_read_options(const struct ibgw_uplink *uplink, struct nlattr **attrs,
				    struct options *options, struct netlink_ext_ack *extack)
{
	const struct nlattr *index = attrs[IBGW_A_IFINDEX], *rate = attrs[IBGW_A_RATE];

	if (index && ibgw_uplink_read_gateway(uplink, nla_get_u32(index), &options->qos, extack))
		return -EINVAL;
	if (rate && ibgw_qos_parse_rate(nla_get_u64(rate), &options->rate, extack))
		return -EINVAL;
	if (attrs[IBGW_A_PAUSE_MODE])
		options->mode = nla_get_u32(attrs[IBGW_A_PAUSE_MODE]);
	if (options->mode != uplink->mode && (uplink->qos || !options->qos)) {
		NL_SET_ERR_MSG(extack, "the mode can only be chosen when an uplink is added");
		return -EINVAL;
	}
	if (attrs[IBGW_A_SIZE] && options->qos) {
		NL_SET_ERR_MSG(extack,
			       "an uplink's buffers are its gateway's, which `dcb buffer` sets");
		return -EINVAL;
	}
	if (attrs[IBGW_A_SIZE])
		options->limit = nla_get_u32(attrs[IBGW_A_SIZE]);
	if (options->limit < SZ_128K || options->limit > SZ_1G) {
		NL_SET_ERR_MSG(extack, "the limit must be from 128 KiB to 1 GiB");
		return -EINVAL;
	}
	return 0;
}

static void ibgw_uplink_set_limits(struct ibgw_uplink *uplink, const struct options *options)
{
	spin_lock_bh(qdisc_lock(uplink->sch));
	uplink->rate = options->rate;
	uplink->limit = options->limit;
	spin_unlock_bh(qdisc_lock(uplink->sch));
}

static int ibgw_uplink_change(struct Qdisc *sch, struct nlattr *nest,
			      struct netlink_ext_ack *extack)
{
	struct ibgw_uplink *uplink = qdisc_priv(sch);
	const struct options before = { uplink->qos, uplink->mode, uplink->rate, uplink->limit };
	struct options options = before;
	struct nlattr *attrs[IBGW_A_MAX + 1];
	int err;

	ASSERT_RTNL();
	err = nla_parse_nested(attrs, IBGW_A_MAX, nest, options_policy, extack);
	if (err)
		return err;
	/* As with a gateway's other settings, the root of a user namespace is not enough. */
	if ((uplink->qos || attrs[IBGW_A_IFINDEX]) && !capable(CAP_NET_ADMIN))
		return -EPERM;
	err = ibgw_uplink_read_options(uplink, attrs, &options, extack);
	if (err)
		return err;

	ibgw_uplink_set_limits(uplink, &options);
	if (options.qos != before.qos)
		err = ibgw_uplink_join(uplink, &options, extack);
	else if (options.qos)
		err = ibgw_qos_apply(options.qos, &options.qos->settings, extack);
	if (err)
		ibgw_uplink_set_limits(uplink, &before);
	return err;
}

static int ibgw_uplink_check_parent(struct Qdisc *sch, struct netlink_ext_ack *extack)
{
	if (sch->parent != TC_H_ROOT) {
		NL_SET_ERR_MSG(extack, "ibgw's qdisc must be the root");
		return -EINVAL;
	}
	if (qdisc_dev(sch)->type != ARPHRD_ETHER) {
		NL_SET_ERR_MSG(extack, "that is not an Ethernet interface");
		return -EINVAL;
	}
	if (ibgw_qos_of(qdisc_dev(sch))) {
		NL_SET_ERR_MSG(extack, "a gateway's own interface cannot be an uplink");
		return -EINVAL;
	}
	return 0;
}

/* ibgw_uplink_destroy() follows a failure too. */
static int ibgw_uplink_init(struct Qdisc *sch, struct nlattr *nest, struct netlink_ext_ack *extack)
{
	struct ibgw_uplink *uplink = qdisc_priv(sch);
	int i, err;

	uplink->sch = sch;
	uplink->limit = IBGW_MAX_BUFFER;
	qdisc_watchdog_init(&uplink->watchdog, sch);
	__skb_queue_head_init(&uplink->control);
	for (i = 0; i < IBGW_PRIORITIES; i++)
		__skb_queue_head_init(&uplink->bands[i].packets);
	err = ibgw_uplink_check_parent(sch, extack);
	if (err)
		return err;

	uplink->speed = ibgw_uplink_read_speed(qdisc_dev(sch));
	err = dev_mc_add(qdisc_dev(sch), ibgw_pause_address);
	if (err)
		return err;
	uplink->tap = (struct packet_type) {
		.type = htons(ETH_P_ALL),
		.ignore_outgoing = true,
		.dev = qdisc_dev(sch),
		.func = ibgw_pfc_rx_handler,
	};
	dev_add_pack(&uplink->tap);
	list_add_tail(&uplink->all, &ibgw_all_uplinks);
	uplink->listening = true;
	return nest ? ibgw_uplink_change(sch, nest, extack) : 0;
}

static void ibgw_uplink_destroy(struct Qdisc *sch)
{
	struct ibgw_uplink *uplink = qdisc_priv(sch);

	if (!uplink->listening)
		return;
	ibgw_uplink_leave(uplink);
	list_del(&uplink->all);
	/* Its grace period also ends the gateway's last use of the uplink. */
	dev_remove_pack(&uplink->tap);
	dev_mc_del(qdisc_dev(sch), ibgw_pause_address);
	qdisc_watchdog_cancel(&uplink->watchdog);
}

static struct Qdisc_ops qdisc_ops __read_mostly = {
	.id = KBUILD_MODNAME,
	.priv_size = sizeof(struct ibgw_uplink),
	.enqueue = ibgw_qdisc_enqueue,
	.dequeue = ibgw_qdisc_dequeue,
	.peek = qdisc_peek_dequeued,
	.init = ibgw_uplink_init,
	.change = ibgw_uplink_change,
	.reset = ibgw_qdisc_reset,
	.destroy = ibgw_uplink_destroy,
	.owner = THIS_MODULE,
};

/* A new MTU that the settings cannot live with is refused. A new speed cannot be. */
static int ibgw_uplink_update_profile(struct ibgw_qos *qos, struct net_device *dev, bool may_refuse)
{
	struct netlink_ext_ack extack = {};
	int err = ibgw_qos_apply(qos, &qos->settings, &extack);

	if (err)
		net_warn_ratelimited("%s: cannot follow the new %s of %s: %s\n", qos->dev->name,
				     may_refuse ? "MTU" : "speed", dev->name,
				     extack._msg ?: "there is no memory");
	return notifier_from_errno(may_refuse ? err : 0);
}

/* Not in a notifier: a VLAN or a bond asks its NIC, whose lock the notifier's caller may hold. */
static void ibgw_uplink_speed_work(struct work_struct *work)
{
	struct ibgw_uplink *uplink;

	rtnl_lock();
	list_for_each_entry(uplink, &ibgw_all_uplinks, all) {
		struct net_device *dev = ibgw_uplink_dev(uplink);
		u32 speed;

		ibgw_lock_for_ethtool(dev);
		speed = ibgw_uplink_read_speed(dev);
		ibgw_unlock_for_ethtool(dev);
		if (speed == uplink->speed)
			continue;
		WRITE_ONCE(uplink->speed, speed);
		if (uplink->qos)
			ibgw_uplink_update_profile(uplink->qos, dev, false);
	}
	rtnl_unlock();
}

static DECLARE_WORK(speed_work, ibgw_uplink_speed_work);

static int ibgw_uplink_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info);
	struct Qdisc *root = rtnl_dereference(dev->qdisc);
	struct ibgw_qos *qos = ibgw_qos_of(dev);
	struct ibgw_uplink *uplink;

	if (qos && event == NETDEV_REGISTER)
		ibgw_dcb_start(qos);
	if (event != NETDEV_CHANGEMTU && event != NETDEV_CHANGE && event != NETDEV_UP)
		return NOTIFY_DONE;
	if (qos)
		return event == NETDEV_CHANGEMTU ? ibgw_uplink_update_profile(qos, dev, true) :
						   NOTIFY_DONE;
	if (!root || root->ops != &qdisc_ops)
		return NOTIFY_DONE;
	uplink = qdisc_priv(root);
	if (event == NETDEV_CHANGEMTU)
		return uplink->qos ? ibgw_uplink_update_profile(uplink->qos, dev, true) :
				     NOTIFY_DONE;
	queue_work(system_dfl_wq, &speed_work);
	return NOTIFY_DONE;
}

static struct notifier_block netdev_notifier = {
	.notifier_call = ibgw_uplink_netdev_event,
};

int __init ibgw_qos_module_init(void)
{
	const struct ibgw_ethernet ethernet = { .mtu = ETH_DATA_LEN };
	struct ibgw_qos_settings settings;
	int err;

	ibgw_settings_default(&settings);
	ibgw_profile_derive(&ibgw_default_profile, &settings, &ethernet, NULL);
	err = register_netdevice_notifier(&netdev_notifier);
	if (err)
		return err;
	err = register_qdisc(&qdisc_ops);
	if (err)
		unregister_netdevice_notifier(&netdev_notifier);
	return err;
}

void ibgw_qos_module_exit(void)
{
	unregister_qdisc(&qdisc_ops);
	unregister_netdevice_notifier(&netdev_notifier);
	cancel_work_sync(&speed_work);
}
