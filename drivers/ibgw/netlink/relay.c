// SPDX-License-Identifier: GPL-2.0-or-later
/* Commands on a gateway's relay. */
#include "relay/relay.h"
#include "family.h"

/* Short, since no family can be registered or removed while a command runs. */
#define DRAIN_TIME (2 * HZ)

static const char *get_services(struct genl_info *info, struct ibgw_relay_settings *settings,
				const struct nlattr **attrs)
{
	const struct nlattr *attr;
	unsigned int i;
	int left;

	nlmsg_for_each_attr(attr, info->nlhdr, GENL_HDRLEN, left) {
		if (nla_type(attr) != IBGW_A_SERVICE)
			continue;
		if (settings->service_count == IBGW_MAX_SERVICES)
			return "a relay takes at most " __stringify(IBGW_MAX_SERVICES) " services";
		for (i = 0; i < settings->service_count; i++)
			if (settings->services[i] == nla_get_u16(attr))
				return "a service is given twice";
		attrs[settings->service_count] = attr;
		settings->services[settings->service_count++] = nla_get_u16(attr);
	}
	return NULL;
}

static const char *get_settings(struct genl_info *info, struct ibgw_relay_settings *settings)
{
	if (!info->attrs[IBGW_A_HCA] || !info->attrs[IBGW_A_PORT])
		return "the request names no device and port";
	nla_strscpy(settings->device, info->attrs[IBGW_A_HCA], sizeof(settings->device));
	ibgw_nl_take_u32(info, IBGW_A_PORT, &settings->port);
	ibgw_nl_take_u32(info, IBGW_A_LIMIT, &settings->max_connections);
	ibgw_nl_take_u32(info, IBGW_A_MESSAGE, &settings->message);
	ibgw_nl_take_u32(info, IBGW_A_SIZE, &settings->buffers);
	if (!is_power_of_2(settings->message) || settings->message < IBGW_LEAST_RELAY_MESSAGE ||
	    settings->message > IBGW_MAX_RELAY_MESSAGE)
		return "the largest message must be a power of two, from 8 to 256 KiB";
	if (settings->buffers / settings->message < IBGW_LEAST_RELAY_BUFFERS)
		return "the buffers must hold at least 32 of the largest message";
	return NULL;
}

static int add_relay(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_relay_settings settings = {
		.max_connections = IBGW_DEFAULT_RELAY_CONNECTIONS,
		.message = IBGW_DEFAULT_RELAY_MESSAGE,
		.buffers = IBGW_DEFAULT_RELAY_BUFFERS,
	};
	const struct nlattr *services[IBGW_MAX_SERVICES];
	const char *why = get_settings(info, &settings) ?: get_services(info, &settings, services);
	unsigned int service;
	int err;

	if (why)
		return ibgw_nl_refuse(info->extack, -EINVAL, why);
	err = ibgw_relay_add(gw, &settings, info->extack, &service);
	if (err == -EADDRINUSE)
		NL_SET_BAD_ATTR(info->extack, services[service]);
	return err;
}

int ibgw_nl_relay_new_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, add_relay);
}

static int close_relay(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_relay *relay = ibgw_relay_of(gw);

	if (!relay)
		return ibgw_nl_refuse(info->extack, -ENOENT, "the gateway has no relay");
	ibgw_relay_close(relay);
	info->user_ptr[0] = relay;
	return 0;
}

static int delete_relay(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_relay *relay = info->user_ptr[0];

	if (ibgw_relay_of(gw) != relay)
		return ibgw_nl_refuse(info->extack, -ENOENT, "the relay was removed meanwhile");
	ibgw_relay_del(&relay->bypass);
	return 0;
}

/* RTNL is free while it waits for the receivers. */
int ibgw_nl_relay_del_doit(struct sk_buff *request, struct genl_info *info)
{
	int err = ibgw_nl_handle(info, close_relay);

	if (err)
		return err;
	if (info->attrs[IBGW_A_FORCE] || ibgw_relay_wait_drained(info->user_ptr[0], DRAIN_TIME))
		err = ibgw_nl_handle(info, delete_relay);
	else
		err = ibgw_nl_refuse(info->extack, -EBUSY,
				     "receivers have not yet taken all that the relay acknowledged; try again, or discard it with `force`");
	ibgw_relay_reopen(info->user_ptr[0]);
	return err;
}

static const void *find_relay(struct ibgw_gateway *gw, unsigned long *index)
{
	return *index ? NULL : ibgw_relay_of(gw);
}

static int fill_relay(struct sk_buff *message, struct ibgw_gateway *gw, const void *object)
{
	const struct ibgw_relay *relay = object;
	const struct ibgw_relay_settings *settings = &relay->settings;
	struct ibgw_relay_status status;
	unsigned int i;

	ibgw_relay_status(relay, &status);
	for (i = 0; i < settings->service_count; i++)
		if (nla_put_u16(message, IBGW_A_SERVICE, settings->services[i]))
			return -EMSGSIZE;
	return nla_put_string(message, IBGW_A_HCA, settings->device) ||
	       nla_put_u32(message, IBGW_A_PORT, settings->port) ||
	       nla_put_u32(message, IBGW_A_LIMIT, settings->max_connections) ||
	       nla_put_u32(message, IBGW_A_MESSAGE, settings->message) ||
	       nla_put_u32(message, IBGW_A_SIZE, settings->buffers) ||
	       nla_put_u8(message, IBGW_A_RELAY_STATE, status.state) ||
	       (*status.ipoib && nla_put_string(message, IBGW_A_IPOIB, status.ipoib)) ||
	       nla_put_u32(message, IBGW_A_CONNECTIONS, status.connections) ||
	       nla_put_u32(message, IBGW_A_STAND_INS, status.proxy_qps) ||
	       nla_put_u32(message, IBGW_A_GROUPS, status.groups) ||
	       nla_put_u32(message, IBGW_A_USED, status.buffers_used);
}

int ibgw_nl_relay_get_dumpit(struct sk_buff *message, struct netlink_callback *cb)
{
	return ibgw_nl_dump(message, cb, find_relay, fill_relay);
}
