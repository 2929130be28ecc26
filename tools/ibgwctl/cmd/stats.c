// SPDX-License-Identifier: GPL-2.0-or-later
/* `stats`, and those of the priorities and the ports. */
#include <stdio.h>

#include "cmd.h"

/* As text, a column for each row. */
static void print_columns(const char *listing, int width)
{
	struct json_object *rows = fetch_listing(listing, take_gateway());
	struct json_object_iter entry;

	if (json_wanted || !json_object_array_length(rows)) {
		print_json(rows);
		return;
	}
	json_object_object_foreachC(json_object_array_get_idx(rows, 0), entry) {
		printf("%-*s", width, entry.key);
		for (size_t i = 0; i < json_object_array_length(rows); i++)
			printf(" %10s", json_object_get_string(json_object_object_get(
						json_object_array_get_idx(rows, i), entry.key)));
		putchar('\n');
	}
	json_object_put(rows);
}

void priority_stats(void)
{
	print_columns("priority-stats", 16);
}

void port_stats(void)
{
	print_columns("port-stats", 20);
}

static void print_drops(struct json_object *drops)
{
	struct json_object_iter entry;
	bool any = false;

	json_object_object_foreachC(drops, entry) {
		if (!json_object_get_uint64(entry.val))
			continue;
		printf("%s  %-22s%s\n", any ? "" : "drops:\n", entry.key,
		       json_object_get_string(entry.val));
		any = true;
	}
	if (!any)
		puts("drops: none");
}

void stats_show(void)
{
	struct json_object *rows = fetch_listing("stats", take_gateway());
	struct json_object *stats = json_object_get(json_object_array_get_idx(rows, 0));
	struct json_object_iter entry;

	json_object_put(rows);
	if (json_wanted) {
		print_json(stats);
		return;
	}
	json_object_object_foreachC(stats, entry) {
		if (json_object_is_type(entry.val, json_type_object))
			print_drops(entry.val);
		else
			printf("%-24s%s\n", entry.key, json_object_get_string(entry.val));
	}
	json_object_put(stats);
}
