// SPDX-License-Identifier: GPL-2.0-or-later
/* Events, for whoever listens to the family's group in the gateway's namespace. */
#include "event.h"

#include "family.h"
#include "message.h"

#define EVENT_SIZE 256

static int ibgw_nl_event_put(struct sk_buff *message, const struct ibgw_event *event)
{
	if (nla_put_u32(message, IBGW_A_EVENT_TYPE, event->type) ||
	    nla_put_u64_64bit(message, IBGW_A_TIME, ktime_get_real_ns(), IBGW_A_PAD) ||
	    nla_put_u32(message, IBGW_A_IFINDEX, event->gateway->ifindex) ||
	    nla_put_string(message, IBGW_A_NAME, event->gateway->name))
		return -EMSGSIZE;
	if (event->source)
		return ibgw_nl_put_ip(message, IBGW_A_SOURCE, event->source) ||
		       ibgw_nl_put_ip(message, IBGW_A_DESTINATION, event->destination) ||
		       (event->messages && nla_put_u32(message, IBGW_A_MESSAGES, event->messages));
	if (event->peer)
		return ibgw_nl_put_address(message, event->peer) ||
		       nla_put_u32(message, IBGW_A_VLAN, event->vlan) ||
		       (event->type != IBGW_EVENT_TYPE_PEER_NO_ANSWER &&
			event->type != IBGW_EVENT_TYPE_PEER_SILENCE_ENDED &&
			nla_put_u8(message, IBGW_A_PEER_STATE, event->state));
	if (event->port)
		return nla_put_u32(message, IBGW_A_PORT, event->port) ||
		       (event->type == IBGW_EVENT_TYPE_PORT_CHANGED ?
				nla_put_u8(message, IBGW_A_PORT_STATE, event->state) :
				nla_put_u8(message, IBGW_A_VL, event->number));
	if (!event->uplink)
		return 0;
	return nla_put_u32(message, IBGW_A_UPLINK_IFINDEX, event->uplink->ifindex) ||
	       nla_put_string(message, IBGW_A_UPLINK, event->uplink->name) ||
	       nla_put_u32(message, IBGW_A_PRIORITY, event->number);
}

static int ibgw_nl_event_notify(struct notifier_block *block, unsigned long unused, void *data)
{
	const struct ibgw_event *event = data;
	struct net *net = dev_net(event->gateway);
	struct sk_buff *message;
	void *header;

	/* A namespace that is being torn down may have lost its socket. */
	if (!check_net(net) || !genl_has_listeners(&ibgw_family, net, 0))
		return NOTIFY_DONE;
	message = genlmsg_new(EVENT_SIZE, GFP_ATOMIC | __GFP_NOWARN);
	header = message ? genlmsg_put(message, 0, 0, &ibgw_family, 0, IBGW_CMD_EVENT) : NULL;
	if (!header || ibgw_nl_event_put(message, event)) {
		nlmsg_free(message);
		genl_set_err(&ibgw_family, net, 0, 0, -ENOBUFS);
		return NOTIFY_DONE;
	}
	genlmsg_end(message, header);
	genlmsg_multicast_netns(&ibgw_family, net, message, 0, 0, GFP_ATOMIC);
	return NOTIFY_OK;
}

struct notifier_block ibgw_event_notifier = {
	.notifier_call = ibgw_nl_event_notify,
};
