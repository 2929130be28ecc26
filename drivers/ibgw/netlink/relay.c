// SPDX-License-Identifier: GPL-2.0-or-later
/* Commands on a gateway's relay. */
#include "family_gen.h"
#include "message.h"
#include "relay/relay.h"

/* Short, since no family can be registered or removed while a command runs. */
#define DRAIN_TIME (2 * HZ)

static int ibgw_nl_relay_get_services(struct genl_info *info, struct ibgw_relay_settings *settings,
				      const struct nlattr **attrs)
{
	const struct nlattr *attr;
	unsigned int i;
	int left;

	nlmsg_for_each_attr(attr, info->nlhdr, GENL_HDRLEN, left) {
		if (nla_type(attr) != IBGW_A_SERVICE)
			continue;
		if (settings->service_count == IBGW_MAX_SERVICES) {
			GENL_SET_ERR_MSG(info,
					 "a relay takes at most "
					 __stringify(IBGW_MAX_SERVICES) " services");
			return -EINVAL;
		}
		for (i = 0; i < settings->service_count; i++)
			if (settings->services[i] == nla_get_u16(attr)) {
				GENL_SET_ERR_MSG(info, "a service is given twice");
				return -EINVAL;
			}
		attrs[settings->service_count] = attr;
		settings->services[settings->service_count++] = nla_get_u16(attr);
	}
	return 0;
}

static int ibgw_nl_relay_get_settings(struct genl_info *info, struct ibgw_relay_settings *settings)
{
	if (!info->attrs[IBGW_A_HCA] || !info->attrs[IBGW_A_PORT]) {
		GENL_SET_ERR_MSG(info, "the request names no device and port");
		return -EINVAL;
	}
	nla_strscpy(settings->device, info->attrs[IBGW_A_HCA], sizeof(settings->device));
	ibgw_nl_take_u32(info, IBGW_A_PORT, &settings->port);
	ibgw_nl_take_u32(info, IBGW_A_LIMIT, &settings->max_connections);
	ibgw_nl_take_u32(info, IBGW_A_MESSAGE, &settings->message);
	ibgw_nl_take_u32(info, IBGW_A_SIZE, &settings->buffers);
	if (!is_power_of_2(settings->message) || settings->message < IBGW_LEAST_RELAY_MESSAGE ||
	    settings->message > IBGW_MAX_RELAY_MESSAGE) {
		GENL_SET_ERR_MSG(info,
				 "the largest message must be a power of two, from 8 to 256 KiB");
		return -EINVAL;
	}
	if (settings->buffers / settings->message < IBGW_LEAST_RELAY_BUFFERS) {
		GENL_SET_ERR_MSG(info, "the buffers must hold at least 32 of the largest message");
		return -EINVAL;
	}
	return 0;
}

static int ibgw_nl_relay_new(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_relay_settings settings = {
		.max_connections = IBGW_DEFAULT_RELAY_CONNECTIONS,
		.message = IBGW_DEFAULT_RELAY_MESSAGE,
		.buffers = IBGW_DEFAULT_RELAY_BUFFERS,
	};
	const struct nlattr *services[IBGW_MAX_SERVICES];
	unsigned int service;
	int err;

	err = ibgw_nl_relay_get_settings(info, &settings) ?:
	      ibgw_nl_relay_get_services(info, &settings, services);
	if (err)
		return err;
	err = ibgw_relay_add(gw, &settings, info->extack, &service);
	if (err == -EADDRINUSE)
		NL_SET_BAD_ATTR(info->extack, services[service]);
	return err;
}

int ibgw_nl_relay_new_doit(struct sk_buff *request, struct genl_info *info)
{
	return ibgw_nl_handle(info, ibgw_nl_relay_new);
}

static int ibgw_nl_relay_close(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_relay *relay = ibgw_relay_of(gw);

	if (!relay) {
		GENL_SET_ERR_MSG(info, "the gateway has no relay");
		return -ENOENT;
	}
	ibgw_relay_close(relay);
	info->user_ptr[0] = relay;
	return 0;
}

static int ibgw_nl_relay_del(struct ibgw_gateway *gw, struct genl_info *info)
{
	struct ibgw_relay *relay = info->user_ptr[0];

	if (ibgw_relay_of(gw) != relay) {
		GENL_SET_ERR_MSG(info, "the relay was removed meanwhile");
		return -ENOENT;
	}
	ibgw_relay_del(&relay->bypass);
	return 0;
}

/* RTNL is free while it waits for the receivers. */
int ibgw_nl_relay_del_doit(struct sk_buff *request, struct genl_info *info)
{
	int err = ibgw_nl_handle(info, ibgw_nl_relay_close);

	if (err)
		return err;
	if (info->attrs[IBGW_A_FORCE] || ibgw_relay_wait_drained(info->user_ptr[0], DRAIN_TIME)) {
		err = ibgw_nl_handle(info, ibgw_nl_relay_del);
	} else {
		GENL_SET_ERR_MSG(info,
				 "receivers have not yet taken all that the relay acknowledged; try again, or discard it with `force`");
		err = -EBUSY;
	}
	ibgw_relay_reopen(info->user_ptr[0]);
	return err;
}

static const void *ibgw_nl_relay_find(struct ibgw_gateway *gw, unsigned long *index)
{
	return *index ? NULL : ibgw_relay_of(gw);
}

static int ibgw_nl_relay_fill(struct sk_buff *message, struct ibgw_gateway *gw, const void *object)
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
	return ibgw_nl_dump(message, cb, ibgw_nl_relay_find, ibgw_nl_relay_fill);
}
