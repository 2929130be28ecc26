// SPDX-License-Identifier: GPL-2.0-or-later
/* `ibgwctl monitor`: the family's events, until a signal ends it. */
#include <errno.h>
#include <netlink/genl/genl.h>
#include <stdio.h>
#include <string.h>

#include "cmd.h"

static void print_event(struct nlmsghdr *message, void *context)
{
	const uint32_t *wanted = context;

	if (genlmsg_hdr(message)->cmd != IBGW_CMD_EVENT ||
	    (*wanted &&
	     *wanted != attribute_number(nlmsg_find_attr(message, GENL_HDRLEN, IBGW_A_IFINDEX))))
		return;
	print_line(ibgw_read_row(message, ibgw_event_fields), ibgw_event_fields);
	if (fflush(stdout))
		fail("cannot write the output: %s", strerror(errno));
}

void monitor_run(void)
{
	struct nl_msg *request = arguments_left() ? request_on_gateway() : NULL;
	uint32_t gateway = 0;

	if (request) {
		gateway = attribute_number(nlmsg_find_attr(nlmsg_hdr(request), GENL_HDRLEN,
							   IBGW_A_IFINDEX));
		request_send(request, IBGW_CMD_GATEWAY_GET, 0, NULL, NULL);
	}
	netlink_subscribe(IBGW_MCGRP_EVENTS);
	fputs("monitoring until SIGINT\n", stderr);
	for (;;) {
		int result = ibgw_receive(&client, print_event, &gateway);

		if (result == -ENOBUFS)
			fputs("ibgwctl: events came faster than they were read; some are lost\n",
			      stderr);
		else
			check(result);
	}
}
