// SPDX-License-Identifier: GPL-2.0-or-later
/* The root's ports that have links. Their pointers change under both RTNL and the fabric's lock. */
#include "extport.h"

#include <linux/rtnetlink.h>

#include "forward.h"
#include "internal.h"
#include "link/carrier.h"
#include "mgmt/vl.h"
#include "queue.h"

struct ibgw_extport *ibgw_extport_at(struct ibgw_fabric *fabric, unsigned int number)
{
	struct ibgw_link *link;

	if (number > IBGW_HCA_PORT)
		return NULL;
	link = rcu_dereference_check(fabric->root->ports[number].link,
				     lockdep_rtnl_is_held() || lockdep_is_held(&fabric->lock));
	return link ? ibgw_extport_of(link) : NULL;
}

/* A packet whose way out is congested waits at the head of its lane, and keeps its credits. */
static noinline bool switch_packet(struct ibgw_extport *extport, struct sk_buff *skb,
				   struct ibgw_packet *pkt)
{
	const struct ibgw_fwd_ctx ctx = { extport->fabric, pkt };

	if (likely(ibgw_lrh_vl(ibgw_skb_lrh(skb)) != IBGW_VL15)) {
		if (!ibgw_extport_may_forward(extport, skb))
			return false;
		ibgw_extport_count(extport, skb, false);
	}
	ibgw_port_ingress(&ctx, extport->port, skb);
	return true;
}

/* The link has made the headers contiguous. */
static bool extport_receive(struct ibgw_link *link, struct sk_buff *skb)
{
	struct ibgw_extport *extport = ibgw_extport_of(link);
	struct ibgw_packet pkt;
	enum ibgw_drop drop = ibgw_parse_ib(&pkt, skb->data, skb->len);

	if (unlikely(drop)) {
		ibgw_port_count_drop(extport->port, drop);
		ibgw_fabric_drop(extport->fabric, skb, drop);
		return true;
	}
	skb_set_queue_mapping(skb, extport->port->number);
	return extport->fabric->ops->fast_path(extport, skb, &pkt) ||
	       switch_packet(extport, skb, &pkt);
}

static bool extport_poll(struct ibgw_link *link, int budget)
{
	struct ibgw_fabric *fabric = ibgw_extport_of(link)->fabric;

	fabric->ops->flush(fabric);
	return false;
}

static void extport_writable(struct ibgw_link *link, u8 vl)
{
	struct ibgw_extport *extport = ibgw_extport_of(link);

	ibgw_waiters_wake(extport->fabric, &extport->waiters[vl]);
	extport->fabric->ops->writable(extport->fabric);
}

static void extport_stuck(struct ibgw_link *link, u8 vl, bool stuck)
{
	ibgw_extport_of(link)->fabric->ops->stuck(ibgw_extport_of(link), vl, stuck);
}

static void extport_changed(struct ibgw_link *link, bool up)
{
	if (!up)
		WRITE_ONCE(ibgw_extport_of(link)->went_down, true);
	ibgw_fabric_wake(ibgw_extport_of(link)->fabric);
}

static void extport_dropped(struct ibgw_link *link, enum ibgw_drop reason)
{
	ibgw_port_count_drop(ibgw_extport_of(link)->port, reason);
}

static void extport_carrier_gone(struct ibgw_link *link)
{
	ibgw_extport_remove(ibgw_extport_of(link));
}

static const struct ibgw_link_ops extport_ops = {
	.receive = extport_receive,
	.changed = extport_changed,
	.carrier_gone = extport_carrier_gone,
	.dropped = extport_dropped,
	.poll = extport_poll,
	.writable = extport_writable,
	.stuck = extport_stuck,
};

/* Makes the ports' states follow their links'. Returns true if an active one was lost. */
bool ibgw_extports_sync(struct ibgw_fabric *fabric)
{
	struct ibgw_extport *extport;
	bool lost = false;
	int number;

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

/*
 * The local HCA is always there. It stands for a subnet only if it runs the manager, and then
 * either speaks IPoIB or is all that was ever cabled.
 */
bool ibgw_fabric_reaches_subnet(struct ibgw_fabric *fabric, u16 broadcast_mlid)
{
	struct ibgw_node *root = &fabric->root->node;
	struct ibgw_port *hca = &root->ports[IBGW_HCA_PORT];
	bool cabled = false;
	int number;

	for (number = 1; number <= IBGW_EXTPORTS; number++) {
		if (root->ports[number].state == IB_PORT_ACTIVE)
			return true;
		cabled |= !!ibgw_extport_at(fabric, number);
	}
	return hca->state == IB_PORT_ACTIVE && ibgw_lft_lookup(root, root->sm_lid) == hca &&
	       (!cabled || ibgw_mft_lookup(root, broadcast_mlid) & BIT_ULL(IBGW_HCA_PORT));
}

/* Under the fabric's lock. */
void ibgw_extport_configure(struct ibgw_extport *extport)
{
	struct ibgw_fabric *fabric = extport->fabric;
	const struct ibgw_queueing *queueing;

	queueing = rcu_dereference_protected(fabric->queueing, lockdep_is_held(&fabric->lock));
	ibgw_port_apply_arbitration(extport->port, &extport->link, &queueing->vls);
	ibgw_link_set_congestion(&extport->link, &queueing->congestion);
	WRITE_ONCE(extport->link.stall_ms, queueing->stall_ms);
}

void ibgw_fabric_set_queueing(struct ibgw_fabric *fabric, const struct ibgw_queueing *queueing)
{
	int number;

	mutex_lock(&fabric->lock);
	rcu_assign_pointer(fabric->queueing, queueing);
	fabric->ops->route_changed(fabric, IBGW_ANY_LID);
	for (number = 1; number <= IBGW_HCA_PORT; number++)
		if (ibgw_extport_at(fabric, number))
			ibgw_extport_configure(ibgw_extport_at(fabric, number));
	mutex_unlock(&fabric->lock);
}

static struct ibgw_extport *extport_alloc(struct ibgw_fabric *fabric, unsigned int number)
{
	struct ibgw_extport *extport = kzalloc(sizeof(*extport), GFP_KERNEL);

	if (!extport)
		return NULL;
	extport->fabric = fabric;
	extport->port = &fabric->root->ports[number];
	ibgw_stats_clear_port(fabric->stats, number);
	if (ibgw_link_init(&extport->link, &extport_ops, fabric->stats)) {
		kfree(extport);
		return NULL;
	}
	return extport;
}

static void extport_free(struct ibgw_extport *extport)
{
	ibgw_link_destroy(&extport->link);
	kfree(extport);
}

static void extport_publish(struct ibgw_extport *extport, u8 speed)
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

/* Returns the port's number. Without @number, it takes the lowest free one. */
int ibgw_extport_add(struct ibgw_fabric *fabric, unsigned int number, struct net_device *carrier,
		     u8 speed, struct netlink_ext_ack *extack)
{
	struct ibgw_extport *extport;
	int err;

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
	extport = extport_alloc(fabric, number);
	if (!extport)
		return -ENOMEM;
	err = ibgw_link_attach(&extport->link, carrier, extack);
	if (err) {
		extport_free(extport);
		return err;
	}
	extport_publish(extport, speed);
	return number;
}

int ibgw_extport_add_hca(struct ibgw_fabric *fabric, struct ibgw_link *hca_link)
{
	struct ibgw_extport *extport = extport_alloc(fabric, IBGW_HCA_PORT);

	if (!extport)
		return -ENOMEM;
	ibgw_link_pair(&extport->link, hca_link);
	extport_publish(extport, IBGW_LINK_ANY_SPEED);
	return 0;
}

void ibgw_extport_remove(struct ibgw_extport *extport)
{
	struct ibgw_fabric *fabric = extport->fabric;
	u8 vl;

	mutex_lock(&fabric->lock);
	RCU_INIT_POINTER(extport->port->link, NULL);
	ibgw_port_set_link(extport->port, false);
	mutex_unlock(&fabric->lock);
	ibgw_link_unplug(&extport->link);
	/* Senders that found the link at its port have finished, and nobody may wait for it. */
	synchronize_net();
	ibgw_packets_begin();
	for (vl = 0; vl < IBGW_DATA_VLS; vl++)
		extport_writable(&extport->link, vl);
	ibgw_packets_end();
	if (extport->link.wanted_rate)
		fabric->ops->rates_changed(fabric);
	extport_free(extport);
}
