// SPDX-License-Identifier: GPL-2.0-or-later
/* Whether each port's subnet manager is alive. Ports stay active when it dies, so one must ask. */
#include <stdlib.h>
#include <string.h>

#include "mads.h"

/* It needs no key. */
#define CLASS_PORT_INFO	0x01
/* For each of two tries. A manager may be busy with a sweep. */
#define TIMEOUT_MS	1500

static bool is_worth_asking(const struct hca_port *port)
{
	bool used = port->in_use;

	for_each_gateway(gateway)
		used |= hca_is_named(port, text_at(gateway->row, "hca"));
	return used && port->infiniband && strstr(hca_text(port, "state"), "ACTIVE");
}

/* All ports ask before any waits, so that a dead manager costs the time only once. */
static void ask_all(void)
{
	const union mad request = { .header = { .method = MAD_GET,
						.attribute = htons(CLASS_PORT_INFO) } };
	struct mad_agent *agents;
	size_t count = 0;

	for (struct hca_port *port = hca_ports; port; port = port->next)
		count++;
	agents = zeroed(count, sizeof(*agents));
	count = 0;
	for (struct hca_port *port = hca_ports; port; port = port->next) {
		port->manager = ANSWER_UNKNOWN;
		if (!is_worth_asking(port) || !mad_agent_open(&agents[count], port, MAD_CLASS_SA))
			continue;
		agents[count].timeout_ms = TIMEOUT_MS;
		if (mad_post(&agents[count], &request))
			count++;
		else
			mad_agent_close(&agents[count]);
	}
	for (struct hca_port *port = hca_ports; port; port = port->next) {
		for (size_t i = 0; i < count; i++) {
			if (agents[i].port != port)
				continue;
			port->manager = mad_is_answered(&agents[i]) ? ANSWER_YES : ANSWER_NO;
			mad_agent_close(&agents[i]);
		}
	}
	free(agents);
}

/* Unknown without root, or without ib_umad. */
enum answer manager_answers(const struct hca_port *port)
{
	static bool asked;

	if (!asked)
		ask_all();
	asked = true;
	return port->manager;
}
