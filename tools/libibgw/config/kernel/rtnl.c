// SPDX-License-Identifier: GPL-2.0-or-later
/* Requests to rtnetlink that have replies, which ibgw_route() does not wait for. */
#include <errno.h>
#include <netlink/netlink.h>

#include "kernel.h"

struct exchange {
	message_handler *handler;
	void *context;
	int code;
};

static int take_reply(struct nl_msg *reply, void *context)
{
	struct exchange *exchange = context;

	exchange->handler(nlmsg_hdr(reply), exchange->context);
	return NL_OK;
}

static int take_error(struct sockaddr_nl *sender, struct nlmsgerr *error, void *context)
{
	((struct exchange *)context)->code = -error->error;
	return NL_STOP;
}

/* NULL for lack of memory, which config_rtnl_send() reports. */
struct nl_msg *config_rtnl_request(int type, int flags, const void *header, size_t len)
{
	struct nl_msg *request = nlmsg_alloc_simple(type, flags);

	if (request && !nlmsg_append(request, (void *)header, len, NLMSG_ALIGNTO))
		return request;
	nlmsg_free(request);
	return NULL;
}

int config_rtnl_send(struct ibgw_client *client, struct nl_msg *request, message_handler *handler,
		     void *context)
{
	struct exchange exchange = { handler, context };
	struct nl_sock *socket = nl_socket_alloc();
	int result = socket && request ? nl_connect(socket, NETLINK_ROUTE) : -NLE_NOMEM;

	if (!result) {
		nl_socket_disable_auto_ack(socket);
		nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, take_reply, &exchange);
		nl_socket_modify_err_cb(socket, NL_CB_CUSTOM, take_error, &exchange);
		result = nl_send_auto(socket, request);
	}
	if (result >= 0)
		result = nl_recvmsgs_default(socket);
	nlmsg_free(request);
	nl_socket_free(socket);
	if (exchange.code)
		return ibgw_fail(client, exchange.code, "%s%s", strerror(exchange.code),
				 exchange.code == EPERM ? ": this command needs CAP_NET_ADMIN" :
							  "");
	/* Links that come or go during a dump do not matter to those that it is read for. */
	if (result < 0 && result != -NLE_DUMP_INTR)
		return ibgw_fail(client, EIO, "cannot ask the kernel: %s", nl_geterror(result));
	return 0;
}
