// SPDX-License-Identifier: GPL-2.0-or-later
/* Listing the interfaces that have ibgw's qdisc. rtnetlink makes and changes them, as any qdisc. */
#include <linux/rtnetlink.h>

#include "family_gen.h"
#include "message.h"
#include "qos/uplink.h"

static int ibgw_nl_uplink_put_gateway(struct sk_buff *message, const struct ibgw_uplink *uplink)
{
	if (!uplink->qos)
		return nla_put_u32(message, IBGW_A_SIZE, uplink->limit);
	return nla_put_u32(message, IBGW_A_IFINDEX, uplink->qos->dev->ifindex) ||
	       nla_put_string(message, IBGW_A_NAME, uplink->qos->dev->name) ||
	       nla_put_u32(message, IBGW_A_PAUSE_MODE, uplink->mode);
}

static int ibgw_nl_uplink_fill(struct sk_buff *message, struct ibgw_gateway *unused,
			       const void *object)
{
	const struct ibgw_uplink *uplink = object;
	u8 paused, storming;
	u64 pauses;

	spin_lock_bh(qdisc_lock(uplink->sch));
	paused = uplink->paused;
	storming = uplink->storming;
	pauses = uplink->pauses_received;
	spin_unlock_bh(qdisc_lock(uplink->sch));

	return nla_put_u32(message, IBGW_A_UPLINK_IFINDEX, ibgw_uplink_dev(uplink)->ifindex) ||
	       nla_put_string(message, IBGW_A_UPLINK, ibgw_uplink_dev(uplink)->name) ||
	       ibgw_nl_uplink_put_gateway(message, uplink) ||
	       ibgw_nl_put_rate(message, IBGW_A_RATE, uplink->rate) ||
	       ibgw_nl_put_rate(message, IBGW_A_LINE_RATE, uplink->speed) ||
	       nla_put_u8(message, IBGW_A_OFFLOADED, uplink->offloaded) ||
	       nla_put_u8(message, IBGW_A_PAUSED, paused) ||
	       nla_put_u8(message, IBGW_A_STORMING, storming) ||
	       nla_put_u64_64bit(message, IBGW_A_PAUSES_RECEIVED, pauses, IBGW_A_PAD);
}

/* The one with the lowest ifindex above @last, so that a dump misses none that stays. */
static const struct ibgw_uplink *ibgw_nl_uplink_next(struct net *net, struct ibgw_gateway *gw,
						     int last)
{
	const struct ibgw_uplink *uplink, *next = NULL;

	ASSERT_RTNL();
	list_for_each_entry(uplink, &ibgw_all_uplinks, all) {
		const struct net_device *dev = ibgw_uplink_dev(uplink);

		if (net_eq(dev_net(dev), net) && (!gw || uplink->qos == &gw->qos) &&
		    dev->ifindex > last && (!next || dev->ifindex < ibgw_uplink_dev(next)->ifindex))
			next = uplink;
	}
	return next;
}

int ibgw_nl_uplink_get_dumpit(struct sk_buff *message, struct netlink_callback *cb)
{
	struct nlattr **attrs = ibgw_dump_attrs(cb);
	struct net *net = sock_net(cb->skb->sk);
	const struct ibgw_uplink *uplink;
	struct ibgw_gateway *gw;

	rtnl_lock();
	gw = attrs && attrs[IBGW_A_IFINDEX] ? ibgw_nl_find_gateway(net, attrs, cb->extack) : NULL;
	while (!IS_ERR(gw) && (uplink = ibgw_nl_uplink_next(net, gw, cb->args[0])) &&
	       !ibgw_nl_dump_one(message, cb, ibgw_nl_uplink_fill, gw, uplink))
		cb->args[0] = ibgw_uplink_dev(uplink)->ifindex;
	rtnl_unlock();
	return IS_ERR(gw) ? PTR_ERR(gw) : message->len;
}
