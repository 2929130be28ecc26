// SPDX-License-Identifier: GPL-2.0-or-later
/* Management datagrams through ib_umad, which retries them and reassembles the SA's tables. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <rdma/ib_user_mad.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "mads.h"

#define QKEY_GSI	0x80010000
#define PERMISSIVE_LID	0xffff
#define SMP_TIMEOUT_MS	250
#define SA_TIMEOUT_MS	750
#define RETRIES		1
/* Subnet management has no flow control. */
#define WINDOW		8
#define MAX_REPLY	(16 << 20)

struct message {
	struct ib_user_mad_hdr header;
	union mad mad;
};

static void find_devices(void)
{
	glob_t found;

	if (glob(sysfs_path("class/infiniband_mad/umad*"), 0, NULL, &found))
		return;
	for (char **path = found.gl_pathv; *path; path++) {
		const char *name = strfmt("%s/%s", first_line_of(strfmt("%s/ibdev", *path)),
					  first_line_of(strfmt("%s/port", *path)));

		for (struct hca_port *port = hca_ports; port; port = port->next)
			if (same_text(port->name, name))
				port->umad = strfmt("/dev/infiniband/%s", basename(*path));
	}
	globfree(&found);
}

static int open_device(const struct hca_port *port)
{
	static bool searched;

	if (!searched)
		find_devices();
	searched = true;
	return port->umad ? open(port->umad, O_RDWR | O_CLOEXEC) : -1;
}

/* Returns false without root, or without ib_umad. The manager's check has a note for both. */
bool mad_agent_open(struct mad_agent *agent, const struct hca_port *port, uint8_t mgmt_class)
{
	bool sa = mgmt_class == MAD_CLASS_SA;
	struct ib_user_mad_reg_req2 request = {
		.qpn = sa, .mgmt_class = mgmt_class, .mgmt_class_version = sa ? 2 : 1,
		.rmpp_version = sa
	};

	*agent = (struct mad_agent){ port, open_device(port), .mgmt_class = mgmt_class,
				     .timeout_ms = sa ? SA_TIMEOUT_MS : SMP_TIMEOUT_MS,
				     .version = request.mgmt_class_version };
	if (agent->fd < 0)
		return false;
	if (ioctl(agent->fd, IB_USER_MAD_REGISTER_AGENT2, &request)) {
		mad_agent_close(agent);
		return false;
	}
	agent->id = request.id;
	return true;
}

void mad_agent_close(struct mad_agent *agent)
{
	close(agent->fd);
}

static bool send_request(const struct mad_agent *agent, const union mad *request, uint32_t serial)
{
	struct message message = { { agent->id, 0, agent->timeout_ms, RETRIES }, *request };

	if (agent->mgmt_class == MAD_CLASS_SA) {
		message.header.qpn = htonl(1);
		message.header.qkey = htonl(QKEY_GSI);
		message.header.lid = htons(hca_number(agent->port, "sm_lid"));
		message.header.sl = hca_number(agent->port, "sm_sl");
	} else {
		message.header.lid = htons(PERMISSIVE_LID);
		message.mad.smp.dr_slid = htons(PERMISSIVE_LID);
		message.mad.smp.dr_dlid = htons(PERMISSIVE_LID);
	}
	message.mad.header.base_version = 1;
	message.mad.header.mgmt_class = agent->mgmt_class;
	message.mad.header.class_version = agent->version;
	message.mad.header.serial = serial;
	return write(agent->fd, &message, sizeof(message)) == sizeof(message);
}

/* A request that timed out comes back too, so this never waits for long. */
static struct message *receive(const struct mad_agent *agent, size_t *len)
{
	struct message *message = zeroed(1, sizeof(*message));
	ssize_t got = read(agent->fd, message, sizeof(*message));

	if (got < 0 && errno == ENOSPC && message->header.length <= MAX_REPLY) {
		size_t size = message->header.length;

		free(message);
		message = zeroed(1, size);
		got = read(agent->fd, message, size);
	}
	if (got < (ssize_t)(sizeof(message->header) + sizeof(message->mad.header))) {
		free(message);
		return NULL;
	}
	*len = got - sizeof(message->header);
	return message;
}

static bool is_success(const struct message *message)
{
	return !message->header.status && !(ntohs(message->mad.header.status) & ~MAD_RETURNING);
}

/* For an agent with one request at a time. mad_is_answered() then waits for its end. */
bool mad_post(struct mad_agent *agent, const union mad *request)
{
	return send_request(agent, request, agent->serial++);
}

bool mad_is_answered(const struct mad_agent *agent)
{
	size_t len;
	struct message *message = receive(agent, &len);
	bool answered = message && is_success(message);

	free(message);
	return answered;
}

/* Each reply stays NULL if it did not come by @deadline, or if it is a refusal. */
void mads_exchange(struct mad_agent *agent, struct mad_query *queries, size_t count,
		   double deadline)
{
	uint32_t first = agent->serial;
	size_t sent = 0, awaited = 0, len;

	agent->serial += count;
	for (;;) {
		struct message *message;
		uint32_t index;

		for (; sent < count && awaited < WINDOW && seconds_now() < deadline; sent++)
			awaited += send_request(agent, &queries[sent].request, first + sent);
		message = awaited ? receive(agent, &len) : NULL;
		if (!message)
			return;
		awaited--;
		index = message->mad.header.serial - first;
		if (index >= sent || !is_success(message)) {
			free(message);
			continue;
		}
		queries[index].reply = &message->mad;
		queries[index].reply_len = len;
	}
}
