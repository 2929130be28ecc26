// SPDX-License-Identifier: GPL-2.0-or-later
/* Changing a gateway's settings: they are checked as a copy, and apply whole or not at all. */
#include <linux/rtnetlink.h>

#include "uplink.h"

/* Without an uplink, the thresholds suit an EDR port and RoCEv2's largest packets. */
#define NOMINAL_SPEED	100000000

ATOMIC_NOTIFIER_HEAD(ibgw_events);

struct ibgw_qos *ibgw_qos_of(struct net_device *dev)
{
	return dev->netdev_ops->ndo_select_queue == ibgw_select_queue ? netdev_priv(dev) : NULL;
}

static void survey(struct ibgw_qos *qos, struct ibgw_ethernet *ethernet)
{
	const struct ibgw_uplink *uplink;
	const struct ibgw_extport *extport;
	int i;

	memset(ethernet, 0, sizeof(*ethernet));
	for (i = 0; i < IBGW_MAX_UPLINKS; i++) {
		uplink = rtnl_dereference(qos->uplinks[i]);
		if (!uplink)
			continue;
		ethernet->uplinks++;
		ethernet->mtu = max(ethernet->mtu, ibgw_uplink_dev(uplink)->mtu);
		ethernet->fastest = max(ethernet->fastest, uplink->speed);
		ethernet->total_speed += uplink->speed;
		ethernet->bottleneck = min_not_zero(ethernet->bottleneck,
						    min_not_zero(uplink->rate, uplink->speed));
	}
	for (i = 1; i <= IBGW_HCA_PORT; i++) {
		extport = ibgw_extport_at(qos->fabric, i);
		if (extport)
			ethernet->bottleneck = min_not_zero(ethernet->bottleneck,
							    extport->link.wanted_rate);
	}
	ethernet->mtu = min(ethernet->mtu ?: IBGW_NETDEV_MTU, qos->dev->mtu);
	ethernet->fastest = ethernet->fastest ?: NOMINAL_SPEED;
}

static int tell_nics(struct ibgw_qos *qos, const struct ibgw_qos_settings *settings)
{
	const struct ibgw_uplink *uplink;
	int i, err = 0;

	for (i = 0; i < IBGW_MAX_UPLINKS; i++) {
		uplink = rtnl_dereference(qos->uplinks[i]);
		if (uplink && uplink->offloaded)
			err = ibgw_dcb_write_pfc(ibgw_uplink_dev(uplink), settings->pfc) ?: err;
	}
	return err;
}

/* @settings may be the gateway's own, when only its uplinks have changed. */
int ibgw_qos_apply(struct ibgw_qos *qos, const struct ibgw_qos_settings *settings,
		   struct netlink_ext_ack *extack)
{
	struct ibgw_qos_profile *old, *profile = kzalloc(sizeof(*profile), GFP_KERNEL);
	struct ibgw_ethernet ethernet;
	const char *refusal;
	int err;

	if (!profile)
		return -ENOMEM;
	survey(qos, &ethernet);
	refusal = ibgw_profile_derive(profile, settings, &ethernet);
	if (refusal) {
		kfree(profile);
		return ibgw_nl_refuse(extack, -EINVAL, refusal);
	}
	err = tell_nics(qos, settings);
	if (err) {
		tell_nics(qos, &qos->settings);
		NL_SET_ERR_MSG(extack, "an uplink's NIC refuses that PFC setting");
		kfree(profile);
		return err;
	}

	if (settings != &qos->settings)
		qos->settings = *settings;
	old = rcu_replace_pointer(qos->profile, profile, lockdep_rtnl_is_held());
	ibgw_fabric_set_queueing(qos->fabric, &profile->queueing);
	if (old)
		kfree_rcu(old, rcu);
	local_bh_disable();
	ibgw_pfc_tx_review(qos);
	local_bh_enable();
	return 0;
}

/* The deepest of a priority's queues in one direction. */
u32 ibgw_qos_depth(struct ibgw_qos *qos, u8 priority, bool to_ib)
{
	u8 sl = ibgw_profile_sl(ibgw_qos_profile(qos), priority, 0);
	const struct ibgw_uplink *uplink;
	const struct ibgw_extport *extport;
	u32 depth = 0;
	int i;
	u8 vl;

	for (i = 0; i < IBGW_MAX_UPLINKS && !to_ib; i++) {
		uplink = rtnl_dereference(qos->uplinks[i]);
		if (uplink)
			depth = max(depth, READ_ONCE(uplink->bands[priority].depth));
	}
	for (i = 1; i <= IBGW_HCA_PORT && to_ib; i++) {
		extport = ibgw_extport_at(qos->fabric, i);
		if (!extport)
			continue;
		vl = ibgw_port_vl(extport->port,
				  ibgw_node_sl_map(extport->port->node, IBGW_HCA_PORT + 1, i), sl);
		if (vl != IBGW_VL15)
			depth = max(depth, ibgw_link_depth(&extport->link, vl));
	}
	return depth;
}

int ibgw_qos_start(struct ibgw_qos *qos, struct net_device *dev, struct ibgw_fabric *fabric)
{
	qos->dev = dev;
	qos->fabric = fabric;
	ibgw_settings_default(&qos->settings);
	ibgw_pfc_tx_start(qos);
	return ibgw_qos_apply(qos, &qos->settings, NULL);
}

/* Also after a failed start. */
void ibgw_qos_stop(struct ibgw_qos *qos)
{
	int i;

	for (i = 0; i < IBGW_MAX_UPLINKS; i++)
		if (rtnl_dereference(qos->uplinks[i]))
			ibgw_uplink_leave(rtnl_dereference(qos->uplinks[i]));
	ibgw_pfc_tx_stop(qos);
}

void ibgw_qos_destroy(struct ibgw_qos *qos)
{
	kfree(rcu_dereference_protected(qos->profile, true));
}
