// SPDX-License-Identifier: GPL-2.0-or-later
/* The library's calls as a command wants them: its line must be used up, and a failure ends it. */
#include <netlink/genl/genl.h>

#include "ibgwctl.h"
#include "module/version.h"

static void print_warning(const char *text)
{
	fprintf(stderr, "ibgwctl: %s\n", text);
}

/* At most once. */
void notice_other_module(void)
{
	struct ibgw_module_version module = ibgw_module_version();
	static bool noticed;

	if (*module.warning && !noticed)
		print_warning(module.warning);
	noticed |= *module.warning != '\0';
}

struct ibgw_client client = { .on_connect = notice_other_module, .on_warning = print_warning };

void check(int result)
{
	if (result < 0)
		fail("%s", client.reason);
}

static void *checked(void *result)
{
	check(result ? 0 : -1);
	return result;
}

int netlink_descriptor(void)
{
	check(ibgw_connect(&client));
	return nl_socket_get_fd(client.socket);
}

void netlink_subscribe(const char *group)
{
	check(ibgw_subscribe(&client, group));
}

void netlink_receive(message_handler *handler, void *context)
{
	check(ibgw_receive(&client, handler, context));
}

struct nl_msg *request_new(void)
{
	struct nl_msg *request = ibgw_request();

	if (!request)
		fail("out of memory");
	return request;
}

/* With room for more. */
struct nl_msg *request_copy(struct nl_msg *request)
{
	const struct genlmsghdr *header = genlmsg_hdr(nlmsg_hdr(request));
	struct nl_msg *copy = request_new();

	if (nlmsg_append(copy, genlmsg_attrdata(header, 0), genlmsg_attrlen(header, 0), NLA_ALIGNTO))
		fail("the request is too long");
	return copy;
}

void request_put(struct nl_msg *request, int type, const void *data, size_t len)
{
	if (nla_put(request, type, (int)len, data))
		fail("the request is too long");
}

void request_put_u32(struct nl_msg *request, int type, uint32_t value)
{
	request_put(request, type, &value, sizeof(value));
}

struct nl_msg *request_on(const char *gateway)
{
	return checked(ibgw_request_on(&client, gateway));
}

struct nl_msg *request_on_gateway(void)
{
	return request_on(take_gateway());
}

void request_post(struct nl_msg *request, uint8_t command, int flags)
{
	arguments_end();
	check(ibgw_post(&client, request, command, flags));
}

void request_send(struct nl_msg *request, uint8_t command, int flags, message_handler *handler,
		  void *context)
{
	arguments_end();
	check(ibgw_send(&client, request, command, flags, handler, context));
}

/* Returns zero, or the one error that is @tolerated. */
int request_route(struct nl_msg *request, int tolerated)
{
	int result;

	arguments_end();
	result = ibgw_route(&client, request);
	if (result != -tolerated)
		check(result);
	return -result;
}

struct json_object *fetch_rows(struct nl_msg *request, uint8_t command, int flags,
			       const struct field *fields)
{
	arguments_end();
	return checked(ibgw_fetch(&client, request, command, flags, fields));
}

/* For a long one, of which @handler keeps only a part. */
void fetch_each(const char *name, const char *gateway, row_handler *handler, void *context)
{
	arguments_end();
	check(ibgw_list_each(&client, name, gateway, handler, context));
}

struct json_object *fetch_listing(const char *name, const char *gateway)
{
	arguments_end();
	return checked(ibgw_list(&client, name, gateway));
}
