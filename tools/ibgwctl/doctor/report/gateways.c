// SPDX-License-Identifier: GPL-2.0-or-later
/* The report's sections on the gateways. They hold only what the module shows to any user. */
#include <stdlib.h>

#include "config/config.h"
#include "report.h"

/* The long ones are last, since a section may be cut short. */
static const char *const short_listings[] = {
	"gateway", "port", "relay", "uplink", "shortcut", "partition", "prefix", "share", "qos",
	"priority", "congestion", "telemetry", "stats", "port-stats", "priority-stats", "latency",
	NULL
};
static const char *const long_listings[] = {
	"unanswered", "incident", "peer", "host", "flow", NULL
};

static void require_module(void)
{
	if (!module_present(IBGW_FAMILY_NAME))
		fail("the module is not loaded");
}

/* As it is in effect. The file in /etc may have anything in its comments. */
void report_configuration(void)
{
	char *text;

	require_module();
	text = ibgw_config_yaml(&client, ibgw_config_read(&client));
	check(text ? 0 : -1);
	fputs(text, stdout);
	free(text);
}

static void print_row(struct json_object *row, void *context)
{
	size_t *count = context;

	if (!row) {
		puts("(the list changed, and starts again)");
		*count = 0;
	} else if ((*count)++ < MAX_REPORT_ROWS) {
		print_json(row);
	} else {
		json_object_put(row);
	}
}

static void print_listings(struct json_object *indexes, const char *const *names)
{
	for (; *names; names++) {
		for_each_item(row, indexes) {
			const char *gateway = link_name(link_at(number_at(row, "index")));
			size_t count = 0;

			if (!gateway)
				continue;
			report_title(strfmt("%s %s", gateway, *names));
			if (ibgw_list_each(&client, *names, gateway, print_row, &count))
				report_missing("%s of %s: %s", *names, gateway, client.reason);
			report_surplus(count);
		}
	}
}

void report_gateways(void)
{
	static const struct field fields[] = { { "index", IBGW_A_IFINDEX, FIELD_NUMBER }, {} };
	struct json_object *indexes;

	require_module();
	indexes = fetch_rows(request_new(), IBGW_CMD_GATEWAY_GET, NLM_F_DUMP, fields);
	if (!json_object_array_length(indexes))
		fail("there is no gateway in this network namespace");
	network_load();
	print_listings(indexes, short_listings);
	print_listings(indexes, long_listings);
}
