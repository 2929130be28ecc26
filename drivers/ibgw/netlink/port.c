// SPDX-License-Identifier: GPL-2.0-or-later
/* Commands on a gateway's ports. */
#include "port.h"

#include <linux/rtnetlink.h>

#include "family_gen.h"
#include "gateway.h"
#include "message.h"
#include "switch/extport.h"

static int ibgw_nl_port_put(struct sk_buff *message, struct ibgw_gateway *gw,
			    const struct ibgw_extport *extport, u8 speed, u32 rate)
{
	const struct net_device *carrier = rtnl_dereference(extport->link.carrier);

	if (nla_put_u32(message, IBGW_A_PORT, extport->port->number) ||
	    nla_put_u32(message, IBGW_A_SPEED, speed) ||
	    ibgw_nl_put_rate(message, IBGW_A_RATE, rate) ||
	    nla_put_u8(message, IBGW_A_PORT_STATE, ibgw_port_state(extport->port)))
		return -EMSGSIZE;
	if (!carrier)
		return ibgw_nl_put_hca(message, gw);
	return nla_put_u32(message, IBGW_A_CARRIER_IFINDEX, carrier->ifindex) ||
	       nla_put_string(message, IBGW_A_CARRIER, carrier->name);
}

static int ibgw_nl_port_put_counters(struct sk_buff *message, struct ibgw_gateway *gw, u8 port)
{
	int out, event, err = 0;

	for (out = 0; out <= 1; out++)
		for (event = 0; event < IBGW_PORT_EVENTS && !err; event++)
			err = ibgw_nl_put_counter(message, IBGW_A_COUNTER,
						  ibgw_port_event_name(out, event),
						  ibgw_stats_sum(gw->stats->ports[port - 1][out] +
								 event));
	return err;
}

static int ibgw_nl_port_fill(struct sk_buff *message, struct ibgw_gateway *gw, const void *object)
{
	const struct ibgw_extport *extport = object;
	u32 rate = min_not_zero(extport->link.wanted_rate, READ_ONCE(extport->link.far_rate));

	return ibgw_nl_port_put(message, gw, extport, READ_ONCE(extport->port->speed), rate) ||
	       nla_put_u8(message, IBGW_A_CHANNELS, READ_ONCE(extport->link.channel_count)) ||
	       ibgw_nl_port_put_counters(message, gw, extport->port->number);
}

static int ibgw_nl_port_fill_as_set(struct sk_buff *message, struct ibgw_gateway *gw,
				    const void *object)
{
	const struct ibgw_extport *extport = object;

	return ibgw_nl_port_put(message, gw, extport, extport->given_speed,
				extport->link.wanted_rate);
}

static int ibgw_nl_port_get_rate(struct genl_info *info, u32 *rate)
{
	const struct nlattr *attr = info->attrs[IBGW_A_RATE];

	return ibgw_qos_parse_rate(attr ? nla_get_u64(attr) : 0, rate, info->extack);
}

/* Congestion control follows the lowest rate. */
static int ibgw_nl_port_set_rate(struct ibgw_gateway *gw, struct genl_info *info,
				 struct ibgw_extport *extport, u32 rate)
{
	u32 before = extport->link.wanted_rate;
	int err;

	if (rate == before)
		return 0;
	ibgw_link_set_rate(&extport->link, rate);
	err = ibgw_qos_apply(&gw->qos, &gw->qos.settings, info->extack);
	if (err)
		ibgw_link_set_rate(&extport->link, before);
	return err;
}

static int ibgw_nl_port_new(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct nlattr *index = info->attrs[IBGW_A_CARRIER_IFINDEX];
	struct net_device *carrier = index ? __dev_get_by_index(genl_info_net(info),
								nla_get_u32(index)) : NULL;
	struct ibgw_extport *extport;
	u32 rate, wanted = 0;
	int number, err;
	u8 speed;

	err = ibgw_nl_get_speed(info, &speed) ?: ibgw_nl_port_get_rate(info, &rate);
	if (err)
		return err;
	if (!carrier) {
		GENL_SET_ERR_MSG(info, "there is no such carrier");
		return -ENODEV;
	}
	if (rtnl_dereference(gw->bypass)) {
		GENL_SET_ERR_MSG(info,
				 "the gateway has a relay; ports need a gateway of their own");
		return -EBUSY;
	}
	ibgw_nl_take_u32(info, IBGW_A_PORT, &wanted);
	number = ibgw_extport_add(&gw->fabric, wanted, carrier, speed, info->extack);
	if (number < 0)
		return number;
	extport = ibgw_extport_at(&gw->fabric, number);
	err = ibgw_nl_port_set_rate(gw, info, extport, rate) ?:
	      ibgw_nl_reply(info, ibgw_nl_port_fill, gw, extport);
	if (err)
		ibgw_extport_remove(extport);
	return err;
}

int ibgw_nl_port_new_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_port_new);
}

struct ibgw_extport *ibgw_nl_get_extport(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct nlattr *number = info->attrs[IBGW_A_PORT];
	struct ibgw_extport *extport;

	ASSERT_RTNL();
	extport = number ? ibgw_extport_at(&gw->fabric, nla_get_u32(number)) : NULL;
	if (!extport) {
		GENL_SET_ERR_MSG(info, "the gateway has no such port");
		return ERR_PTR(-ENOENT);
	}
	return extport;
}

static int ibgw_nl_port_set(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_extport *extport = ibgw_nl_get_extport(gw, info);
	u32 rate;
	int err = IS_ERR(extport) ? PTR_ERR(extport) : ibgw_nl_port_get_rate(info, &rate);

	return err || !info->attrs[IBGW_A_RATE] ? err :
						  ibgw_nl_port_set_rate(gw, info, extport, rate);
}

int ibgw_nl_port_set_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_port_set);
}

static int ibgw_nl_port_del(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_extport *extport = ibgw_nl_get_extport(gw, info);

	if (IS_ERR(extport))
		return PTR_ERR(extport);
	if (extport->port->number == IBGW_HCA_PORT) {
		GENL_SET_ERR_MSG(info, "that is the local HCA's port, which goes with the gateway");
		return -EINVAL;
	}
	ibgw_extport_remove(extport);
	return 0;
}

int ibgw_nl_port_del_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_port_del);
}

static const void *ibgw_nl_port_find(struct ibgw_gateway *gw, unsigned long *number)
{
	for (; *number <= IBGW_HCA_PORT; ++*number)
		if (ibgw_extport_at(&gw->fabric, *number))
			return ibgw_extport_at(&gw->fabric, *number);
	return NULL;
}

int ibgw_nl_port_get_dumpit(struct sk_buff *message, struct netlink_callback *cb)
{
	return ibgw_nl_dump(message, cb, ibgw_nl_port_find,
			    ibgw_nl_as_set(ibgw_dump_attrs(cb)) ? ibgw_nl_port_fill_as_set :
								  ibgw_nl_port_fill);
}
