// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * External ports: the root's ports that have links. Their pointers change under both RTNL and the
 * fabric's lock.
 */
#include "extport.h"

#include <linux/rtnetlink.h>

#include "forward.h"
#include "internal.h"
#include "link/carrier.h"
#include "mgmt/vl.h"
#include "queue.h"

/**
 * ibgw_extport_at() - Look up an external port
 * @fabric: the fabric
 * @number: any port number
 *
 * Context: Under RCU, RTNL or the fabric's lock, which keeps the result valid.
 * Return: The port, or NULL if @number has no link.
 */
struct ibgw_extport *ibgw_extport_at(struct ibgw_fabric *fabric, unsigned int number)
{
	struct ibgw_link *link;

	if (number > IBGW_HCA_PORT)
		return NULL;
	link = rcu_dereference_check(fabric->root->ports[number].link,
				     lockdep_rtnl_is_held() || lockdep_is_held(&fabric->lock));
	return link ? ibgw_extport_of(link) : NULL;
}

/**
 * ibgw_extport_receive() - Check a packet from a link, and forward it by the switches' tables
 * @extport: where it arrived
 * @skb: the packet, with its headers contiguous
 *
 * Context: In a channel's poll.
 * Return: false if its egress port is congested. It must then wait at the head of its VL.
 */
bool ibgw_extport_receive(struct ibgw_extport *extport, struct sk_buff *skb)
{
	struct ibgw_packet pkt;
	const struct ibgw_fwd_ctx ctx = { extport->fabric, &pkt };
	enum ibgw_drop drop = ibgw_parse_ib(&pkt, skb->data, skb->len);

	if (unlikely(drop)) {
		ibgw_port_count_drop(extport->port, drop);
		ibgw_fabric_drop(extport->fabric, skb, drop);
		return true;
	}
	skb_set_queue_mapping(skb, extport->port->number);
	if (likely(ibgw_lrh_vl(ibgw_skb_lrh(skb)) != IBGW_VL15)) {
		if (!ibgw_extport_may_forward(extport, skb))
			return false;
		ibgw_extport_count(extport, skb, false);
	}
	ibgw_port_ingress(&ctx, extport->port, skb);
	return true;
}

static unsigned int ibgw_extport_receive_list(struct ibgw_channel *channel,
					      struct sk_buff_head *packets)
{
	struct ibgw_extport *extport = ibgw_extport_of(channel->link);

	return extport->fabric->ops->fast_path(extport, packets);
}

static void ibgw_extport_writable(struct ibgw_channel *channel, u8 vl)
{
	struct ibgw_extport *extport = ibgw_extport_of(channel->link);

	ibgw_waiters_wake(extport->fabric, &extport->waiters[vl]);
	extport->fabric->ops->writable(extport->fabric);
}

static void ibgw_extport_stalled(struct ibgw_link *link, u8 vl, bool stalled)
{
	ibgw_extport_of(link)->fabric->ops->stalled(ibgw_extport_of(link), vl, stalled);
}

static void ibgw_extport_changed(struct ibgw_link *link, bool up)
{
	if (!up)
		WRITE_ONCE(ibgw_extport_of(link)->went_down, true);
	ibgw_fabric_wake(ibgw_extport_of(link)->fabric);
}

static void ibgw_extport_dropped(struct ibgw_link *link, enum ibgw_drop reason)
{
	ibgw_port_count_drop(ibgw_extport_of(link)->port, reason);
}

static void ibgw_extport_carrier_gone(struct ibgw_link *link)
{
	ibgw_extport_remove(ibgw_extport_of(link));
}

static const struct ibgw_link_ops ibgw_extport_link_ops = {
	.receive = ibgw_extport_receive_list,
	.changed = ibgw_extport_changed,
	.carrier_gone = ibgw_extport_carrier_gone,
	.dropped = ibgw_extport_dropped,
	.writable = ibgw_extport_writable,
	.stalled = ibgw_extport_stalled,
};

/* Makes the ports' states follow their links'. Returns true if an active one was lost. */
bool ibgw_extports_sync(struct ibgw_fabric *fabric)
{
	struct ibgw_extport *extport;
	bool lost = false;
	int number;

	lockdep_assert_held(&fabric->lock);
	for (number = 1; number <= IBGW_HCA_PORT; number++) {
		extport = ibgw_extport_at(fabric, number);
		if (!extport)
			continue;
		if (xchg(&extport->went_down, false)) {
			lost |= extport->port->state == IB_PORT_ACTIVE;
			ibgw_port_set_link(extport->port, false);
		}
		ibgw_port_set_link(extport->port, READ_ONCE(extport->link.state) == IBGW_LINK_UP);
		WRITE_ONCE(extport->port->speed,
			   READ_ONCE(extport->link.speed) ?: extport->port->speed);
	}
	return lost;
}

/**
 * ibgw_fabric_reaches_subnet() - Tell whether an active link leads to a subnet
 * @fabric: the fabric
 * @broadcast_mlid: the MLID of the IPoIB broadcast group
 *
 * The local HCA is always there. It counts as a subnet only if it runs the subnet manager, and then
 * only if it has joined the broadcast group or the fabric has no other external port.
 *
 * Context: Under the fabric's lock.
 * Return: true if one does.
 */
bool ibgw_fabric_reaches_subnet(struct ibgw_fabric *fabric, u16 broadcast_mlid)
{
	struct ibgw_node *root = &fabric->root->node;
	struct ibgw_port *hca = &root->ports[IBGW_HCA_PORT];
	bool has_extport = false;
	int number;

	lockdep_assert_held(&fabric->lock);
	for (number = 1; number <= IBGW_EXTPORTS; number++) {
		if (root->ports[number].state == IB_PORT_ACTIVE)
			return true;
		has_extport |= !!ibgw_extport_at(fabric, number);
	}
	return hca->state == IB_PORT_ACTIVE && ibgw_lft_lookup(root, root->sm_lid) == hca &&
	       (!has_extport || ibgw_mft_lookup(root, broadcast_mlid) & BIT_ULL(IBGW_HCA_PORT));
}

void ibgw_extport_configure(struct ibgw_extport *extport)
{
	struct ibgw_fabric *fabric = extport->fabric;
	const struct ibgw_queueing *queueing;

	lockdep_assert_held(&fabric->lock);
	queueing = rcu_dereference_protected(fabric->queueing, lockdep_is_held(&fabric->lock));
	ibgw_port_apply_arbitration(extport->port, &extport->link, &queueing->vls);
	ibgw_link_set_congestion(&extport->link, &queueing->congestion);
	WRITE_ONCE(extport->link.stall_ms, queueing->stall_ms);
}

/**
 * ibgw_fabric_set_queueing() - Apply new queue settings to all external ports
 * @fabric: the fabric
 * @queueing: stays the caller's, and must not change while the fabric has it
 *
 * The settings that it replaces are in use for one more RCU grace period.
 *
 * Context: Under RTNL. Takes the fabric's lock.
 */
void ibgw_fabric_set_queueing(struct ibgw_fabric *fabric, const struct ibgw_queueing *queueing)
{
	int number;

	ASSERT_RTNL();
	mutex_lock(&fabric->lock);
	rcu_assign_pointer(fabric->queueing, queueing);
	fabric->ops->route_changed(fabric, IBGW_ANY_LID);
	for (number = 1; number <= IBGW_HCA_PORT; number++)
		if (ibgw_extport_at(fabric, number))
			ibgw_extport_configure(ibgw_extport_at(fabric, number));
	mutex_unlock(&fabric->lock);
}

static struct ibgw_extport *ibgw_extport_alloc(struct ibgw_fabric *fabric, unsigned int number)
{
	struct ibgw_extport *extport = kzalloc(sizeof(*extport), GFP_KERNEL);

	if (!extport)
		return NULL;
	extport->fabric = fabric;
	extport->port = &fabric->root->ports[number];
	ibgw_stats_clear_port(fabric->stats, number);
	if (ibgw_link_init(&extport->link, &ibgw_extport_link_ops, fabric->stats)) {
		kfree(extport);
		return NULL;
	}
	return extport;
}

static void ibgw_extport_free(struct ibgw_extport *extport)
{
	ibgw_link_destroy(&extport->link);
	kfree(extport);
}

static void ibgw_extport_publish(struct ibgw_extport *extport, u8 speed)
{
	mutex_lock(&extport->fabric->lock);
	extport->given_speed = speed;
	extport->link.wanted_speed = speed ?: extport->fabric->speed;
	extport->port->speed = extport->link.wanted_speed ?: IBGW_LINK_EDR;
	extport->port->disabled = false;
	ibgw_extport_configure(extport);
	rcu_assign_pointer(extport->port->link, &extport->link);
	ibgw_link_enable(&extport->link, true);
	mutex_unlock(&extport->fabric->lock);
}

/**
 * ibgw_extport_add() - Add an external port on a carrier
 * @fabric: the fabric
 * @number: the port's number, or zero for the lowest free one
 * @carrier: the netdev that carries the link's frames
 * @speed: an enum ibgw_link_speed, or IBGW_LINK_ANY_SPEED for the fabric's
 * @extack: gets the reason for a refusal
 *
 * Context: Under RTNL. Takes the fabric's lock.
 * Return: The port's number, -EEXIST, -ENOSPC, -ENOMEM or an error of ibgw_link_attach().
 */
int ibgw_extport_add(struct ibgw_fabric *fabric, unsigned int number, struct net_device *carrier,
		     u8 speed, struct netlink_ext_ack *extack)
{
	struct ibgw_extport *extport;
	int err;

	ASSERT_RTNL();
	if (number && ibgw_extport_at(fabric, number)) {
		NL_SET_ERR_MSG(extack, "that port is in use");
		return -EEXIST;
	}
	while (number <= IBGW_EXTPORTS && (!number || ibgw_extport_at(fabric, number)))
		number++;
	if (number > IBGW_EXTPORTS) {
		NL_SET_ERR_MSG(extack,
			       "all "
			       __stringify(IBGW_EXTPORTS) " ports of the gateway are in use");
		return -ENOSPC;
	}
	extport = ibgw_extport_alloc(fabric, number);
	if (!extport)
		return -ENOMEM;
	err = ibgw_link_attach(&extport->link, carrier, extack);
	if (err) {
		ibgw_extport_free(extport);
		return err;
	}
	ibgw_extport_publish(extport, speed);
	return number;
}

/**
 * ibgw_extport_add_hca() - Connect the local HCA to port IBGW_HCA_PORT
 * @fabric: the fabric
 * @hca_link: the HCA's end of the link
 *
 * Context: Under RTNL. Takes the fabric's lock.
 * Return: 0 or -ENOMEM.
 */
int ibgw_extport_add_hca(struct ibgw_fabric *fabric, struct ibgw_link *hca_link)
{
	struct ibgw_extport *extport = ibgw_extport_alloc(fabric, IBGW_HCA_PORT);

	ASSERT_RTNL();
	if (!extport)
		return -ENOMEM;
	ibgw_link_pair(&extport->link, hca_link);
	ibgw_extport_publish(extport, IBGW_LINK_ANY_SPEED);
	return 0;
}

/**
 * ibgw_extport_remove() - Take an external port down and free it
 * @extport: the port
 *
 * Senders that waited for room on it are woken.
 *
 * Context: Under RTNL. Takes the fabric's lock, and waits for an RCU grace period.
 */
void ibgw_extport_remove(struct ibgw_extport *extport)
{
	struct ibgw_fabric *fabric = extport->fabric;
	u8 vl;

	ASSERT_RTNL();
	mutex_lock(&fabric->lock);
	RCU_INIT_POINTER(extport->port->link, NULL);
	ibgw_port_set_link(extport->port, false);
	mutex_unlock(&fabric->lock);
	ibgw_link_unplug(&extport->link);
	/* Senders that found the link at its port have finished, and nobody may wait for it. */
	synchronize_net();
	ibgw_packets_begin();
	for (vl = 0; vl < IBGW_DATA_VLS; vl++)
		ibgw_extport_writable(extport->link.channels[0], vl);
	ibgw_packets_end();
	if (extport->link.wanted_rate)
		fabric->ops->rates_changed(fabric);
	ibgw_extport_free(extport);
}
