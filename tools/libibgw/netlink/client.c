// SPDX-License-Identifier: GPL-2.0-or-later
/* Requests to the kernel, and its reasons for refusing them, which libnl 3.7 does not read. */
#include <errno.h>
#include <net/if.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "client.h"

#define EVENT_BUFFER (4 << 20)

/* Returns -@code. */
int ibgw_fail(struct ibgw_client *client, int code, const char *format, ...)
{
	char reason[sizeof(client->reason)];
	va_list values;

	/* Apart, since the old reason may be among the values. */
	va_start(values, format);
	vsnprintf(reason, sizeof(reason), format, values);
	va_end(values);
	memcpy(client->reason, reason, sizeof(reason));
	client->code = code;
	return -code;
}

void ibgw_warn(const struct ibgw_client *client, const char *format, ...)
{
	char text[sizeof(client->reason)];
	va_list values;

	va_start(values, format);
	vsnprintf(text, sizeof(text), format, values);
	va_end(values);
	if (client->on_warning)
		client->on_warning(text);
}

static struct nl_sock *open_socket(struct ibgw_client *client, int protocol)
{
	struct nl_sock *socket = nl_socket_alloc();
	int err = socket ? nl_connect(socket, protocol) : -NLE_NOMEM;
	int fd = err ? -1 : nl_socket_get_fd(socket);
	const int on = 1;

	if (err)
		ibgw_fail(client, EIO, "cannot open a netlink socket: %s", nl_geterror(err));
	else if (setsockopt(fd, SOL_NETLINK, NETLINK_EXT_ACK, &on, sizeof(on)) ||
		 setsockopt(fd, SOL_NETLINK, NETLINK_CAP_ACK, &on, sizeof(on)))
		ibgw_fail(client, errno, "cannot set up a netlink socket: %s", strerror(errno));
	else
		return socket;
	nl_socket_free(socket);
	return NULL;
}

/* To any family. The client's requests then go to that one. */
int ibgw_connect_to(struct ibgw_client *client, const char *family)
{
	if (client->socket)
		return 0;
	client->socket = open_socket(client, NETLINK_GENERIC);
	if (!client->socket)
		return -client->code;
	client->family = genl_ctrl_resolve(client->socket, family);
	if (client->family >= 0) {
		if (client->on_connect)
			client->on_connect();
		return 0;
	}
	ibgw_close(client);
	return ibgw_fail(client, EPROTONOSUPPORT,
			 "the %s module is not loaded, and the kernel could not load it", family);
}

/*
 * Looking the family up makes the kernel load the module. The family's number changes when the
 * module is reloaded, so a program that lasts closes its client after each job.
 */
int ibgw_connect(struct ibgw_client *client)
{
	return ibgw_connect_to(client, IBGW_FAMILY_NAME);
}

void ibgw_close(struct ibgw_client *client)
{
	nl_socket_free(client->socket);
	client->socket = NULL;
}

int ibgw_subscribe(struct ibgw_client *client, const char *group)
{
	int err = ibgw_connect(client);

	if (err)
		return err;
	/* libnl has not seen the answers to earlier requests. */
	nl_socket_disable_seq_check(client->socket);
	/* For a thousand peers that change at once, as far as net.core.rmem_max allows. */
	nl_socket_set_buffer_size(client->socket, EVENT_BUFFER, 0);
	err = genl_ctrl_resolve_grp(client->socket, IBGW_FAMILY_NAME, group);
	if (err >= 0)
		err = nl_socket_add_membership(client->socket, err);
	if (err)
		return ibgw_fail(client, EIO, "cannot listen to the kernel's %s: %s", group,
				 nl_geterror(err));
	return 0;
}

/* NULL for lack of memory, which the functions that take a request report. */
struct nl_msg *ibgw_request(void)
{
	struct nl_msg *request = nlmsg_alloc();

	if (request)
		genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, 0, 0, 0, 0, IBGW_FAMILY_VERSION);
	return request;
}

struct nl_msg *ibgw_request_on(struct ibgw_client *client, const char *gateway)
{
	uint32_t index = if_nametoindex(gateway);
	struct nl_msg *request = index ? ibgw_request() : NULL;

	if (request)
		nla_put_u32(request, IBGW_A_IFINDEX, index);
	else if (index)
		ibgw_fail(client, ENOMEM, "out of memory");
	else
		ibgw_fail(client, ENODEV, "there is no interface `%s` in this network namespace",
			  gateway);
	return request;
}

/* Both an acknowledgment and the end of a dump start with an error number. */
static int check_result(struct ibgw_client *client, struct nlmsghdr *message)
{
	int fixed = message->nlmsg_type == NLMSG_ERROR ? sizeof(struct nlmsgerr) : sizeof(int);
	int err = nlmsg_datalen(message) >= fixed ? -*(int *)nlmsg_data(message) : EBADMSG;
	struct nlattr *why = NULL, *where = NULL;

	if (!err)
		return 0;
	if (message->nlmsg_flags & NLM_F_ACK_TLVS) {
		why = nlmsg_find_attr(message, fixed, NLMSGERR_ATTR_MSG);
		where = nlmsg_find_attr(message, fixed, NLMSGERR_ATTR_OFFS);
	}
	client->offset = attribute_number(where);
	if (why)
		return ibgw_fail(client, err, "%.*s", nla_len(why), nla_get_string(why));
	return ibgw_fail(client, err, "%s%s", strerror(err),
			 err == EPERM ? ": this command needs CAP_NET_ADMIN" : "");
}

/* Reads one datagram. Returns 1 if it ended a request, and -ENOBUFS if events were lost. */
int ibgw_receive(struct ibgw_client *client, message_handler *handler, void *context)
{
	unsigned char *buffer = NULL;
	struct sockaddr_nl sender;
	int len = nl_recv(client->socket, &sender, &buffer, NULL);
	int result = 0;

	if (len < 0)
		return ibgw_fail(client, len == -NLE_NOMEM ? ENOBUFS : EIO,
				 "cannot read from the kernel: %s", nl_geterror(len));
	for (struct nlmsghdr *message = (struct nlmsghdr *)buffer;
	     nlmsg_ok(message, len) && !sender.nl_pid && result >= 0;
	     message = nlmsg_next(message, &len)) {
		if (message->nlmsg_flags & NLM_F_DUMP_INTR) {
			/* The rest of the dump would be taken for the next answer. */
			ibgw_close(client);
			result = ibgw_fail(client, EAGAIN,
					   "the list changed while it was read; try again");
		} else if (message->nlmsg_type == NLMSG_ERROR || message->nlmsg_type == NLMSG_DONE) {
			result = check_result(client, message) ?: 1;
		} else if (message->nlmsg_type == client->family && handler) {
			handler(message, context);
		}
	}
	free(buffer);
	return result;
}

/* Frees @request, and does not wait for the answer. */
int ibgw_post(struct ibgw_client *client, struct nl_msg *request, uint8_t command, int flags)
{
	int err = request ? ibgw_connect(client) : ibgw_fail(client, ENOMEM, "out of memory");

	if (!err) {
		struct nlmsghdr *header = nlmsg_hdr(request);

		header->nlmsg_type = client->family;
		header->nlmsg_flags |= flags;
		genlmsg_hdr(header)->cmd = command;
		err = nl_send_auto(client->socket, request);
		err = err < 0 ? ibgw_fail(client, EIO, "cannot send to the kernel: %s",
					  nl_geterror(err)) :
				0;
	}
	nlmsg_free(request);
	return err;
}

/* Frees @request. @handler, if any, gets each reply. */
int ibgw_send(struct ibgw_client *client, struct nl_msg *request, uint8_t command, int flags,
	      message_handler *handler, void *context)
{
	int result = ibgw_post(client, request, command, flags);

	while (!result)
		result = ibgw_receive(client, handler, context);
	return result < 0 ? result : 0;
}

/* A change through rtnetlink. Frees @request. */
int ibgw_route(struct ibgw_client *client, struct nl_msg *request)
{
	struct nl_sock *socket = open_socket(client, NETLINK_ROUTE);
	int result = socket ? nl_send_auto(socket, request) : -client->code;
	struct sockaddr_nl sender;
	unsigned char *answer = NULL;

	if (result >= 0)
		result = nl_recv(socket, &sender, &answer, NULL);
	if (answer && nlmsg_ok((struct nlmsghdr *)answer, result))
		result = check_result(client, (struct nlmsghdr *)answer);
	else if (socket)
		result = ibgw_fail(client, EIO, "cannot ask the kernel: %s",
				   nl_geterror(result < 0 ? result : -NLE_MSG_TRUNC));
	free(answer);
	nlmsg_free(request);
	nl_socket_free(socket);
	return result;
}

uint64_t attribute_number(const struct nlattr *attr)
{
	switch (attr ? nla_len(attr) : 0) {
	case sizeof(uint8_t):
		return nla_get_u8(attr);
	case sizeof(uint16_t):
		return nla_get_u16(attr);
	case sizeof(uint32_t):
		return nla_get_u32(attr);
	case sizeof(uint64_t):
		return nla_get_u64(attr);
	default:
		return 0;
	}
}

/* NULL if @nest is NULL too. */
struct nlattr *attribute_in(const struct nlattr *nest, int type)
{
	return nest ? nla_find(nla_data(nest), nla_len(nest), type) : NULL;
}
