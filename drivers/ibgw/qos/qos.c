// SPDX-License-Identifier: GPL-2.0-or-later
/* Changing a gateway's settings: they are checked as a copy, and apply whole or not at all. */
#include "qos.h"

#include <linux/rtnetlink.h>

#include "dcb.h"
#include "link/send.h"
#include "netdev.h"
#include "pfc_tx.h"
#include "switch/extport.h"
#include "uplink.h"

/* Without an uplink, the thresholds suit an EDR port and RoCEv2's largest packets. */
#define NOMINAL_SPEED	100000000

ATOMIC_NOTIFIER_HEAD(ibgw_events);

/**
 * ibgw_qos_of() - Find a gateway's QoS by its interface
 * @dev: any interface
 *
 * Return: NULL if @dev is not a gateway's.
 */
struct ibgw_qos *ibgw_qos_of(struct net_device *dev)
{
	return dev->netdev_ops->ndo_select_queue == ibgw_select_queue ? netdev_priv(dev) : NULL;
}

static void ibgw_qos_read_links(struct ibgw_qos *qos, struct ibgw_ethernet *ethernet)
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

static int ibgw_qos_offload_pfc(struct ibgw_qos *qos, const struct ibgw_qos_settings *settings)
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

/**
 * ibgw_qos_apply() - Derive a profile from settings, and put both into use
 * @qos: the gateway's
 * @settings: a changed copy, or the gateway's own when only its ports or uplinks have changed
 * @extack: gets the reason for a refusal; may be NULL
 *
 * Context: Under RTNL.
 * Return: 0, or an error after which nothing has changed: -EINVAL, -ENOMEM or a NIC's own.
 */
int ibgw_qos_apply(struct ibgw_qos *qos, const struct ibgw_qos_settings *settings,
		   struct netlink_ext_ack *extack)
{
	struct ibgw_qos_profile *old, *profile = kzalloc(sizeof(*profile), GFP_KERNEL);
	struct ibgw_ethernet ethernet;
	int err;

	ASSERT_RTNL();
	if (!profile)
		return -ENOMEM;
	ibgw_qos_read_links(qos, &ethernet);
	err = ibgw_profile_derive(profile, settings, &ethernet, extack);
	if (err) {
		kfree(profile);
		return err;
	}
	err = ibgw_qos_offload_pfc(qos, settings);
	if (err) {
		ibgw_qos_offload_pfc(qos, &qos->settings);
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

/**
 * ibgw_qos_depth() - Measure the deepest of a priority's queues in one direction
 * @qos: the gateway's
 * @priority: from 0 to 7
 * @to_ib: true for the ports' lanes or a relay's backlog, and false for the uplinks' bands
 *
 * Context: Under RTNL.
 * Return: the depth in bytes.
 */
u32 ibgw_qos_depth(struct ibgw_qos *qos, u8 priority, bool to_ib)
{
	u8 sl = ibgw_profile_sl(ibgw_qos_profile(qos), priority, 0);
	const struct ibgw_uplink *uplink;
	const struct ibgw_extport *extport;
	u32 depth;
	int i;
	u8 vl;

	ASSERT_RTNL();
	rcu_read_lock();
	depth = to_ib ? ibgw_qos_backlog(qos, priority) : 0;
	rcu_read_unlock();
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

/**
 * ibgw_qos_parse_rate() - Check a user's rate, and convert it
 * @bits: in bit/s, or zero for no limit
 * @rate: gets it in kbit/s
 * @extack: gets the reason for a refusal; may be NULL
 *
 * Return: 0 or -ERANGE.
 */
int ibgw_qos_parse_rate(u64 bits, u32 *rate, struct netlink_ext_ack *extack)
{
	if (bits && (bits < IBGW_LEAST_RATE * 1000ULL || bits > IBGW_MAX_RATE * 1000ULL)) {
		NL_SET_ERR_MSG(extack, "a rate must be from 1 Mbit/s to 1600 Gbit/s");
		return -ERANGE;
	}
	*rate = div_u64(bits, 1000);
	return 0;
}

/**
 * ibgw_qos_start() - Give a gateway the default settings
 * @qos: the first member of @dev's private data, with &ibgw_qos.marked set
 * @dev: the gateway's interface
 * @fabric: its switches
 *
 * Context: Under RTNL.
 * Return: 0 or an error. Either way, ibgw_qos_stop() and ibgw_qos_destroy() must follow.
 */
int ibgw_qos_start(struct ibgw_qos *qos, struct net_device *dev, struct ibgw_fabric *fabric)
{
	qos->dev = dev;
	qos->fabric = fabric;
	ibgw_settings_default(&qos->settings);
	ibgw_pfc_tx_start(qos);
	return ibgw_qos_apply(qos, &qos->settings, NULL);
}

/**
 * ibgw_qos_stop() - Release the uplinks, and send no more pauses
 * @qos: the gateway's
 *
 * The uplinks keep their qdiscs. Call this before the fabric stops.
 *
 * Context: Under RTNL.
 */
void ibgw_qos_stop(struct ibgw_qos *qos)
{
	int i;

	ASSERT_RTNL();
	for (i = 0; i < IBGW_MAX_UPLINKS; i++)
		if (rtnl_dereference(qos->uplinks[i]))
			ibgw_uplink_leave(rtnl_dereference(qos->uplinks[i]));
	ibgw_pfc_tx_stop(qos);
}

/**
 * ibgw_qos_destroy() - Free the profile
 * @qos: stopped, as is its fabric, so that no packet can still read the profile
 */
void ibgw_qos_destroy(struct ibgw_qos *qos)
{
	kfree(rcu_dereference_protected(qos->profile, true));
}
