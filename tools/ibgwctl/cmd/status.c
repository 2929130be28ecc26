// SPDX-License-Identifier: GPL-2.0-or-later
/* `status`: reading its options from the command line. */
#include "cmd.h"
#include "doctor/probes/probes.h"
#include "status/status.h"

#define MAX_INTERVAL 3600

/* Returns the gateway's name, or NULL for all. */
static const char *take_options(void)
{
	const char *gateway = NULL;
	bool interval = false;

	while (arguments_left()) {
		if (take_option("interval", &interval))
			options.interval_asked = take_decimal("the interval", 0, MAX_INTERVAL);
		else if (!gateway)
			gateway = take_word("the gateway's name");
		else
			arguments_end();
	}
	options.interval = options.interval_asked;
	return gateway;
}

void status_run(void)
{
	const char *gateway = take_options();
	struct json_object *summary;
	bool healthy;

	if (gateway) {
		options.gateway = interface_index(gateway);
		json_object_put(fetch_listing("gateway", gateway));
	}
	options.passive = true;
	if (module_present(IBGW_FAMILY_NAME) &&
	    json_object_array_length(fetch_listing("gateway", NULL)))
		doctor_examine();
	summary = status_summary();
	healthy = number_at(summary, "healthy");
	if (json_wanted)
		print_json(summary);
	else
		status_print(summary);
	finish(healthy ? STATUS_OK : STATUS_FAILED);
}
