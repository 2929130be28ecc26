// SPDX-License-Identifier: GPL-2.0-or-later
/* The settings of congestion control. */
#include <string.h>

#include "cmd.h"

#define INCREASE_BYTES "increase-bytes"

/* Each of them can also be `auto`. */
static const struct parameter {
	const char *keyword;
	int attribute;
	bool is_rate;
} parameters[] = {
	{ "rate", IBGW_A_RATE, true },
	{ "interval-us", IBGW_A_INTERVAL_US },
	{ "alpha-us", IBGW_A_ALPHA_US },
	{ "increase-us", IBGW_A_INCREASE_US },
	{ "additive-step", IBGW_A_ADDITIVE_STEP, true },
	{ "hyper-step", IBGW_A_HYPER_STEP, true },
	{ "least-rate", IBGW_A_LEAST_RATE, true },
	{ "gain", IBGW_A_GAIN },
	{ "stages", IBGW_A_STAGES },
	{}
};

static bool starts_with_parameter(char *const *words)
{
	for (const struct parameter *parameter = parameters; parameter->keyword; parameter++)
		if (!strcmp(words[0], parameter->keyword))
			return true;
	return !strcmp(words[0], INCREASE_BYTES);
}

static bool put_parameter(struct nl_msg *request, bool *seen)
{
	const struct parameter *parameter = parameters;
	uint64_t value = 0;

	while (parameter->keyword && !take_option(parameter->keyword, &seen[parameter->attribute]))
		parameter++;
	if (!parameter->keyword)
		return false;
	if (!take_keyword("auto"))
		value = parameter->is_rate ? take_rate() :
					     take_number(parameter->keyword, UINT32_MAX);
	if (parameter->is_rate)
		request_put(request, parameter->attribute, &value, sizeof(value));
	else
		request_put_u32(request, parameter->attribute, value);
	return true;
}

void congestion_set(void)
{
	struct nl_msg *request = request_on(take_gateway_before(starts_with_parameter));
	bool seen[IBGW_A_MAX + 1] = {};

	if (!arguments_left())
		fail_usage("a setting is missing");
	put_enabled(request);
	while (put_parameter(request, seen) ||
	       put_size(request, INCREASE_BYTES, &seen[IBGW_A_INCREASE_BYTES],
			IBGW_A_INCREASE_BYTES) ||
	       put_number(request, "max-flows", &seen[IBGW_A_MAX_FLOWS], IBGW_A_MAX_FLOWS, 0,
			  MAX_FLOWS) ||
	       put_number(request, "age", &seen[IBGW_A_AGE], IBGW_A_AGE, 1, MAX_AGE))
		continue;
	change(request, IBGW_CMD_CONGESTION_SET);
}

void congestion_show(void)
{
	list("congestion");
}
