// SPDX-License-Identifier: GPL-2.0-or-later
/* The shares of the peers, which keepalived hands from one gateway to another. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cmd.h"

#define INSTANCE "INSTANCE \"share"

void share_set(void)
{
	struct nl_msg *request = request_on(take_gateway_before(starts_with_number));
	uint32_t share = take_number("the share", MAX_SHARES);

	if (!share)
		fail_usage("the share must be at least 1");
	request_put_u32(request, IBGW_A_SHARE, share);
	request_put_u32(request, IBGW_A_ROLE, take_choice("the role", ibgw_roles));
	change(request, IBGW_CMD_SHARE_SET);
}

static void set_role(struct nl_msg *about_gateway, uint32_t share, uint32_t role)
{
	struct nl_msg *request = request_copy(about_gateway);

	request_put_u32(request, IBGW_A_SHARE, share);
	request_put_u32(request, IBGW_A_ROLE, role);
	request_send(request, IBGW_CMD_SHARE_SET, 0, NULL, NULL);
}

/* The share in a line like `INSTANCE "share1" MASTER 200`, or zero if it gives no role to one. */
static uint32_t read_state(const char *line, uint32_t *role)
{
	static const char *const states[] = { "\" MASTER ", "\" BACKUP ", "\" FAULT ", "\" STOP ",
					      "\" DELETED ", NULL };
	unsigned long share;
	char *rest;

	if (strncmp(line, INSTANCE, strlen(INSTANCE)) != 0)
		return 0;
	share = strtoul(line + strlen(INSTANCE), &rest, 10);
	for (int i = 0; states[i] && share <= MAX_SHARES; i++) {
		*role = i ? IBGW_ROLE_STANDBY : IBGW_ROLE_OWNER;
		if (!strncmp(rest, states[i], strlen(states[i])))
			return share;
	}
	return 0;
}

static int states_descriptor;

/* The read goes on afterwards, and finds the end of the input. */
static void end_input(int number)
{
	int ends[2];

	if (pipe(ends) || close(ends[1]) || dup2(ends[0], states_descriptor) < 0)
		_exit(STATUS_FAILED);
}

/* Unlike its scripts, which run side by side, keepalived's FIFO keeps the order of its states. */
void share_follow(void)
{
	const struct sigaction ending = { .sa_handler = end_input, .sa_flags = SA_RESTART };
	struct nl_msg *request = request_on(take_gateway_before(starts_with_last_name));
	const char *path = take_word("keepalived's FIFO");
	uint32_t share, role, owned = 0;
	char line[256];
	FILE *states;

	request_send(request_copy(request), IBGW_CMD_GATEWAY_GET, 0, NULL, NULL);
	states = fopen(path, "re");
	if (!states)
		fail("cannot read %s: %s", path, strerror(errno));
	states_descriptor = fileno(states);
	sigaction(SIGTERM, &ending, NULL);
	sigaction(SIGINT, &ending, NULL);

	while (fgets(line, sizeof(line), states)) {
		share = read_state(line, &role);
		if (!share)
			continue;
		set_role(request, share, role);
		owned = (owned & ~(1U << share)) | role << share;
	}
	/* Once keepalived has gone, the other gateway will take them. */
	for (; owned; owned &= owned - 1)
		set_role(request, __builtin_ctz(owned), IBGW_ROLE_STANDBY);
	fclose(states);
	nlmsg_free(request);
}

void share_show(void)
{
	list("share");
}
