// SPDX-License-Identifier: GPL-2.0-or-later
/* Sending a CM probe, and passing its answer to the socket that asked. */
#include "probe.h"

#include "family.h"
#include "family_gen.h"
#include "gateway/rdma/cm_probe.h"
#include "message.h"
#include "partition.h"

#define ANSWER_SIZE 64

struct ibgw_nl_probe {
	struct ibgw_cm_probe probe;
	u64 time;
};

static int ibgw_nl_probe_fill(struct sk_buff *message, struct ibgw_gateway *gw, const void *object)
{
	const struct ibgw_nl_probe *sent = object;

	return nla_put_u32(message, IBGW_A_TOKEN, lower_32_bits(sent->probe.transaction)) ||
	       nla_put_u64_64bit(message, IBGW_A_TIME, sent->time, IBGW_A_PAD) ||
	       (sent->probe.port && nla_put_u32(message, IBGW_A_PORT, sent->probe.port));
}

static int ibgw_nl_probe_parse(struct ibgw_gateway *gw, struct genl_info *info,
			       struct ibgw_cm_probe *probe)
{
	u32 token = 0, priority = 0;

	if (GENL_REQ_ATTR_CHECK(info, IBGW_A_DIRECTION))
		return -EINVAL;
	ibgw_nl_take_u32(info, IBGW_A_TOKEN, &token);
	ibgw_nl_take_u32(info, IBGW_A_PRIORITY, &priority);
	probe->transaction = (u64)info->snd_portid << 32 | token;
	probe->priority = priority;
	probe->local = info->attrs[IBGW_A_LOCAL];
	return ibgw_nl_get_vlan(gw, info, &probe->part) ?:
	       ibgw_nl_get_ip(info, IBGW_A_SOURCE, &probe->source) ?:
	       ibgw_nl_get_ip(info, IBGW_A_DESTINATION, &probe->destination);
}

static int ibgw_nl_probe_send(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_nl_probe sent = {};
	int err = ibgw_nl_probe_parse(gw, info, &sent.probe);

	if (err)
		return err;
	if (ibgw_ip_family(&sent.probe.source) != ibgw_ip_family(&sent.probe.destination)) {
		GENL_SET_ERR_MSG(info, "the source and the destination are of different families");
		return -EINVAL;
	}
	if (!netif_running(gw->dev)) {
		GENL_SET_ERR_MSG(info, "the gateway's interface is down");
		return -ENETDOWN;
	}
	ibgw_packets_begin();
	sent.time = ktime_get_real_ns();
	if (nla_get_u8(info->attrs[IBGW_A_DIRECTION]) == IBGW_DIRECTION_TO_IB)
		err = ibgw_cm_probe_host(&sent.probe, info->extack);
	else
		err = ibgw_cm_probe_peer(&sent.probe, info->extack);
	ibgw_packets_end();
	return err ?: ibgw_nl_reply(info, ibgw_nl_probe_fill, gw, &sent);
}

int ibgw_nl_probe_send_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_probe_send);
}

/* One that is lost here is like one that is lost on the way: the doctor asks again. */
static int ibgw_nl_probe_notify(struct notifier_block *block, unsigned long unused, void *data)
{
	const struct ibgw_cm_probe_answer *answer = data;
	struct net *net = dev_net(answer->gateway);
	u32 port_id = upper_32_bits(answer->transaction);
	struct sk_buff *message;
	void *header;

	/* It comes from the wire, and zero is the kernel's own socket, which may sleep. */
	if (!port_id)
		return NOTIFY_DONE;
	/* A namespace that is being torn down may have lost its socket. */
	if (!check_net(net))
		return NOTIFY_DONE;
	message = genlmsg_new(ANSWER_SIZE, GFP_ATOMIC | __GFP_NOWARN);
	header = message ? genlmsg_put(message, 0, 0, &ibgw_family, 0, IBGW_CMD_PROBE_ANSWER) :
			   NULL;
	if (!header || nla_put_u32(message, IBGW_A_TOKEN, lower_32_bits(answer->transaction)) ||
	    nla_put_u64_64bit(message, IBGW_A_TIME, ktime_get_real_ns(), IBGW_A_PAD) ||
	    nla_put_u32(message, IBGW_A_PRIORITY, answer->priority)) {
		nlmsg_free(message);
		return NOTIFY_DONE;
	}
	genlmsg_end(message, header);
	genlmsg_unicast(net, message, port_id);
	return NOTIFY_OK;
}

struct notifier_block ibgw_probe_notifier = {
	.notifier_call = ibgw_nl_probe_notify,
};
