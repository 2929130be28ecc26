// SPDX-License-Identifier: GPL-2.0-or-later
/* Captures: whole packets from a port's link, sent to the socket that asked for them. */
#include "capture.h"

#include <linux/rtnetlink.h>

#include "family.h"
#include "family_gen.h"
#include "message.h"
#include "port.h"

struct capture {
	struct ibgw_tap tap;
	struct list_head all;
	struct ibgw_link *link;
	struct net *net;	/* the gateway's, which outlives it */
	u32 portid;
	atomic64_t lost;		/* the link's poll writes it */
};

/* RTNL guards it. */
static LIST_HEAD(captures);

static int ibgw_nl_capture_put_packet(struct sk_buff *message, const struct sk_buff *skb,
				      bool outgoing)
{
	struct nlattr *packet = nla_reserve(message, IBGW_A_PACKET, skb->len);

	return !packet || skb_copy_bits(skb, 0, nla_data(packet), skb->len) ||
	       nla_put_u64_64bit(message, IBGW_A_TIME, ktime_get_real_ns(), IBGW_A_PAD) ||
	       (outgoing && nla_put_flag(message, IBGW_A_OUTGOING));
}

/* Without @skb, says that the capture has ended. */
static int ibgw_nl_capture_notify(struct capture *capture, const struct sk_buff *skb, bool outgoing)
{
	size_t size = 2 * nla_total_size_64bit(sizeof(u64)) + nla_total_size(0) +
		      nla_total_size(skb ? skb->len : 0);
	struct sk_buff *message = genlmsg_new(size, GFP_ATOMIC | __GFP_NOWARN);
	void *header;

	if (!message)
		return -ENOMEM;
	header = genlmsg_put(message, 0, 0, &ibgw_family, 0,
			     skb ? IBGW_CMD_CAPTURE_PACKET : IBGW_CMD_CAPTURE_END);
	if (!header || (skb && ibgw_nl_capture_put_packet(message, skb, outgoing)) ||
	    nla_put_u64_64bit(message, IBGW_A_LOST, atomic64_read(&capture->lost), IBGW_A_PAD)) {
		nlmsg_free(message);
		return -EMSGSIZE;
	}
	genlmsg_end(message, header);
	return genlmsg_unicast(capture->net, message, capture->portid);
}

static void ibgw_nl_capture_packet(struct ibgw_tap *tap, const struct sk_buff *skb, bool outgoing)
{
	struct capture *capture = container_of(tap, struct capture, tap);

	if (ibgw_nl_capture_notify(capture, skb, outgoing))
		atomic64_inc(&capture->lost);
}

static void ibgw_nl_capture_end(struct capture *capture, bool announce)
{
	ASSERT_RTNL();
	RCU_INIT_POINTER(capture->link->tap, NULL);
	synchronize_net();
	if (announce)
		ibgw_nl_capture_notify(capture, NULL, false);
	list_del(&capture->all);
	kfree(capture);
}

static void ibgw_nl_capture_link_closed(struct ibgw_tap *tap)
{
	ibgw_nl_capture_end(container_of(tap, struct capture, tap), true);
}

static int ibgw_nl_capture_start(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_extport *extport = ibgw_nl_get_extport(gw, info);
	struct capture *capture;

	if (IS_ERR(extport))
		return PTR_ERR(extport);
	if (rcu_access_pointer(extport->link.tap)) {
		GENL_SET_ERR_MSG(info, "the port is already being captured");
		return -EBUSY;
	}
	capture = kzalloc(sizeof(*capture), GFP_KERNEL);
	if (!capture)
		return -ENOMEM;
	capture->tap.packet = ibgw_nl_capture_packet;
	capture->tap.closed = ibgw_nl_capture_link_closed;
	capture->link = &extport->link;
	capture->net = genl_info_net(info);
	capture->portid = info->snd_portid;
	list_add(&capture->all, &captures);
	rcu_assign_pointer(extport->link.tap, &capture->tap);
	return 0;
}

int ibgw_nl_capture_start_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_capture_start);
}

static void ibgw_nl_capture_end_all(const struct net *net, u32 portid, bool announce)
{
	struct capture *capture, *next;

	rtnl_lock();
	list_for_each_entry_safe(capture, next, &captures, all)
		if (net_eq(capture->net, net) && capture->portid == portid)
			ibgw_nl_capture_end(capture, announce);
	rtnl_unlock();
}

int ibgw_nl_capture_stop_doit(struct sk_buff *request, struct genl_info *info)
{
	ibgw_nl_capture_end_all(genl_info_net(info), info->snd_portid, true);
	return 0;
}

/* Whoever binds the socket's address next must not inherit its packets. */
static int ibgw_nl_capture_socket_closed(struct notifier_block *block, unsigned long event,
					 void *data)
{
	const struct netlink_notify *socket = data;

	if (event == NETLINK_URELEASE && socket->protocol == NETLINK_GENERIC &&
	    !list_empty(&captures))
		ibgw_nl_capture_end_all(socket->net, socket->portid, false);
	return NOTIFY_DONE;
}

struct notifier_block ibgw_capture_notifier = {
	.notifier_call = ibgw_nl_capture_socket_closed,
};
