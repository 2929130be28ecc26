// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Requests from this machine's own HCAs, through the kernel's rdma_cm. librdmacm would open the
 * device and create a PD, for which it needs a provider and locked memory. These need neither.
 */
#include <errno.h>
#include <fcntl.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/rdma_user_cm.h>
#include <string.h>
#include <unistd.h>

#include "requests.h"

#define RESOLVE_MS	2000
/* A receiver ends the connection that it has with a request's QPN, and QP1 never has one. */
#define UNCONNECTED_QPN	1
/* The kernel gives no events for a user ID of zero. The lower half is the token. */
#define UID_SET		(1ULL << 32)

/* The kernel's enum rdma_cm_event_type, which its UAPI headers lack. */
enum {
	EVENT_ADDR_RESOLVED,
	EVENT_ADDR_ERROR,
	EVENT_ROUTE_RESOLVED,
	EVENT_ROUTE_ERROR,
	EVENT_REJECTED = 8,
};

union command {
	struct rdma_ucm_create_id create;
	struct rdma_ucm_resolve_ip address;
	struct rdma_ucm_resolve_route route;
	struct rdma_ucm_connect connect;
	struct rdma_ucm_get_event event;
};

/* Closing it ends all of its requests. */
int rdma_cm_open(void)
{
	return open("/dev/infiniband/rdma_cm", O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

static bool run(int fd, uint32_t number, union command command, uint16_t response_size)
{
	struct {
		struct rdma_ucm_cmd_hdr header;
		union command command;
	} message = { { number, sizeof(command), response_size }, command };

	return write(fd, &message, sizeof(message)) == sizeof(message);
}

/* The command has room for either family. */
static struct sockaddr_in6 socket_address(const struct ip_prefix *address)
{
	union {
		struct sockaddr_in6 ipv6;
		struct sockaddr_in ipv4;
	} result = { { address->family } };

	if (address->family == AF_INET)
		memcpy(&result.ipv4.sin_addr, address->bytes, sizeof(result.ipv4.sin_addr));
	else
		memcpy(&result.ipv6.sin6_addr, address->bytes, sizeof(result.ipv6.sin6_addr));
	return result.ipv6;
}

static void give_up(struct request *request, const char *step, int error)
{
	request->resolving = false;
	request->unsent = strfmt("rdma_cm could not %s: %s", step, strerror(error));
}

void rdma_cm_send(int fd, struct request_set *set, uint32_t token)
{
	struct request *request = request_of(set, token);
	struct rdma_ucm_create_id_resp created = {};
	const struct rdma_ucm_create_id create = { UID_SET | token, (uintptr_t)&created,
						   RDMA_PS_TCP, IB_UVERBS_QPT_RC };
	struct rdma_ucm_resolve_ip resolve = { socket_address(&request->from),
					       socket_address(&request->to), 0, RESOLVE_MS };

	if (fd < 0) {
		request->unsent = RDMA_UCM_MISSING;
		return;
	}
	if (!run(fd, RDMA_USER_CM_CMD_CREATE_ID, (union command){ .create = create },
		 sizeof(created))) {
		give_up(request, "start", errno);
		return;
	}
	resolve.id = created.id;
	request->resolving = true;
	if (!run(fd, RDMA_USER_CM_CMD_RESOLVE_IP, (union command){ .address = resolve }, 0))
		give_up(request, "resolve the address", errno);
}

static void connect_once(int fd, struct request_set *set, const struct rdma_ucm_event_resp *event)
{
	const struct rdma_ucm_connect connect = { { UNCONNECTED_QPN, .valid = true }, event->id };
	struct request *request = request_of(set, event->uid);
	uint64_t now = wall_clock_ns();

	request->resolving = false;
	if (run(fd, RDMA_USER_CM_CMD_CONNECT, (union command){ .connect = connect }, 0))
		request_sent(set, event->uid, now);
	else
		give_up(request, "send it", errno);
}

static void take_event(int fd, struct request_set *set, const struct rdma_ucm_event_resp *event)
{
	const struct rdma_ucm_resolve_route resolve = { event->id, RESOLVE_MS };
	struct request *request = request_of(set, event->uid);

	switch (event->event) {
	case EVENT_ADDR_RESOLVED:
		if (!run(fd, RDMA_USER_CM_CMD_RESOLVE_ROUTE, (union command){ .route = resolve },
			 0))
			give_up(request, "ask for a path", errno);
		break;
	case EVENT_ADDR_ERROR:
		give_up(request, "resolve the address", -(int)event->status);
		break;
	case EVENT_ROUTE_RESOLVED:
		connect_once(fd, set, event);
		break;
	case EVENT_ROUTE_ERROR:
		give_up(request, "get a path from the SA", -(int)event->status);
		break;
	case EVENT_REJECTED:
		request->reject_reason = event->status;
		request_answered(set, event->uid, wall_clock_ns());
		break;
	default:
		break;
	}
}

void rdma_cm_receive(int fd, struct request_set *set)
{
	struct rdma_ucm_event_resp event = {};
	const struct rdma_ucm_get_event next = { (uintptr_t)&event };

	while (run(fd, RDMA_USER_CM_CMD_GET_EVENT, (union command){ .event = next }, sizeof(event)))
		take_event(fd, set, &event);
}
