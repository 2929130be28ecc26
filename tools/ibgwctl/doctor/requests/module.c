// SPDX-License-Identifier: GPL-2.0-or-later
/* The requests that a gateway sends for the doctor, and the answers that reach it. */
#include <errno.h>
#include <netlink/genl/genl.h>
#include <poll.h>

#include "requests.h"

/* For the answers of a few windows. */
#define BUFFER_SIZE (4 << 20)

/* Late answers would confuse the usual client's next request. */
static struct ibgw_client prober;

struct early_answer {
	uint32_t token;
	uint64_t time_ns;
};

/* An answer can come before the reply that says when its request left. */
struct reading {
	struct request_set *set;
	bool sending;
	struct early_answer early;
};

int module_descriptor(void)
{
	const int size = BUFFER_SIZE;

	if (ibgw_connect(&prober))
		fail("%s", prober.reason);
	setsockopt(nl_socket_get_fd(prober.socket), SOL_SOCKET, SO_RCVBUFFORCE, &size,
		   sizeof(size));
	return nl_socket_get_fd(prober.socket);
}

/* The first half of each request's transaction ID. */
uint32_t module_port_id(void)
{
	return nl_socket_get_local_port(prober.socket);
}

static uint64_t number_in(struct nlmsghdr *message, int attribute)
{
	return attribute_number(nlmsg_find_attr(message, GENL_HDRLEN, attribute));
}

static void take_message(struct nlmsghdr *message, void *context)
{
	uint32_t token = number_in(message, IBGW_A_TOKEN);
	uint64_t time_ns = number_in(message, IBGW_A_TIME);
	struct reading *reading = context;
	struct request *request = request_of(reading->set, token);

	if (!request)
		return;
	if (genlmsg_hdr(message)->cmd == IBGW_CMD_PROBE_SEND) {
		request->port = number_in(message, IBGW_A_PORT);
		request_sent(reading->set, token, time_ns);
		if (reading->early.time_ns)
			request_answered(reading->set, token, reading->early.time_ns);
		reading->sending = false;
		return;
	}
	request->answer_priority = (int)number_in(message, IBGW_A_PRIORITY);
	if (reading->sending && token == reading->early.token)
		reading->early.time_ns = time_ns;
	else
		request_answered(reading->set, token, time_ns);
}

static void put_address(struct nl_msg *message, int attribute, const struct ip_prefix *address)
{
	request_put(message, attribute, address->bytes,
		    address->family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr));
}

void module_send(struct request_set *set, uint32_t token)
{
	struct request *request = request_of(set, token);
	uint8_t direction = request->way == WAY_TO_HOST ? IBGW_DIRECTION_TO_IB :
							  IBGW_DIRECTION_TO_ROCE;
	struct reading reading = { set, true, { token } };
	struct nl_msg *message = request_new();
	int err;

	request_put_u32(message, IBGW_A_IFINDEX,
			rtnl_link_get_ifindex(request->path->gateway->link));
	request_put_u32(message, IBGW_A_VLAN, request->path->vlan);
	request_put(message, IBGW_A_DIRECTION, &direction, sizeof(direction));
	put_address(message, IBGW_A_SOURCE, &request->from);
	put_address(message, IBGW_A_DESTINATION, &request->to);
	request_put_u32(message, IBGW_A_PRIORITY, request->priority);
	request_put_u32(message, IBGW_A_TOKEN, token);
	if (request->local)
		request_put(message, IBGW_A_LOCAL, "", 0);
	err = ibgw_send(&prober, message, IBGW_CMD_PROBE_SEND, 0, take_message, &reading);
	request->unknown = err == -ENOENT && request->way == WAY_TO_HOST;
	if (err == -EPERM)
		request->unsent = "sending it needs root";
	else if (err == -EOPNOTSUPP)
		request->unsent = "the loaded module is too old to send it";
	else if (err)
		request->unsent = strfmt("%s", prober.reason);
}

void module_receive(struct request_set *set)
{
	struct pollfd socket = { nl_socket_get_fd(prober.socket), POLLIN };
	struct reading reading = { set };

	while (poll(&socket, 1, 0) > 0 && ibgw_receive(&prober, take_message, &reading) >= 0)
		continue;
}
