// SPDX-License-Identifier: GPL-2.0-or-later
/* The settings of quality of service that `dcb` has no words for. */
#include "cmd.h"

#define LAST_PRIORITY	7
#define LAST_SL		15
#define SL_OF_PATH	255
#define MAX_WATCHDOG_MS	60000

void qos_set(void)
{
	struct nl_msg *request = request_on_gateway();
	bool trust = false, storm = false, stall = false;

	if (!arguments_left())
		fail_usage("a setting is missing");
	while (put_choice(request, "trust", &trust, IBGW_A_TRUST, ibgw_trusts) ||
	       put_number(request, "storm-ms", &storm, IBGW_A_STORM_MS, 0, MAX_WATCHDOG_MS) ||
	       put_number(request, "stall-ms", &stall, IBGW_A_STALL_MS, 0, MAX_WATCHDOG_MS))
		continue;
	change(request, IBGW_CMD_QOS_SET);
}

void qos_show(void)
{
	list("qos");
}

static bool put_sl(struct nl_msg *request, bool *seen)
{
	uint8_t sl;

	if (!take_option("sl", seen))
		return false;
	sl = take_keyword("path") ? SL_OF_PATH : take_number("the SL", LAST_SL);
	request_put(request, IBGW_A_SL, &sl, sizeof(sl));
	return true;
}

void priority_set(void)
{
	struct nl_msg *request = request_on(take_gateway_before(starts_with_number));
	bool seen[IBGW_A_MAX + 1] = {};

	request_put_u32(request, IBGW_A_PRIORITY, take_number("the priority", LAST_PRIORITY));
	if (!arguments_left())
		fail_usage("a setting is missing");
	while (put_sl(request, &seen[IBGW_A_SL]) ||
	       put_number(request, "ecn-percent", &seen[IBGW_A_ECN_PERCENT], IBGW_A_ECN_PERCENT, 0,
			  100) ||
	       put_size(request, "ecn-min", &seen[IBGW_A_ECN_MIN], IBGW_A_ECN_MIN) ||
	       put_size(request, "ecn-max", &seen[IBGW_A_ECN_MAX], IBGW_A_ECN_MAX) ||
	       put_size(request, "xon", &seen[IBGW_A_XON], IBGW_A_XON) ||
	       put_size(request, "xoff", &seen[IBGW_A_XOFF], IBGW_A_XOFF) ||
	       put_size(request, "headroom", &seen[IBGW_A_HEADROOM], IBGW_A_HEADROOM))
		continue;
	change(request, IBGW_CMD_PRIORITY_SET);
}

void priority_show(void)
{
	list("priority");
}
