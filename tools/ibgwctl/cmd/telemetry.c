// SPDX-License-Identifier: GPL-2.0-or-later
/* Flows, the times that packets take, and the settings of both. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cmd.h"

#define MAX_SAMPLE	1000000
#define MAX_QPN		0xffffff
#define BAR_WIDTH	40

void telemetry_set(void)
{
	struct nl_msg *request = request_on_gateway();
	bool sample = false, flows = false, age = false;

	if (!arguments_left())
		fail_usage("a setting is missing");
	put_enabled(request);
	while (put_number(request, "sample", &sample, IBGW_A_SAMPLE, 0, MAX_SAMPLE) ||
	       put_number(request, "max-flows", &flows, IBGW_A_MAX_FLOWS, 0, MAX_FLOWS) ||
	       put_number(request, "age", &age, IBGW_A_AGE, 1, MAX_AGE))
		continue;
	change(request, IBGW_CMD_TELEMETRY_SET);
}

void telemetry_show(void)
{
	list("telemetry");
}

/* As the rows spell it. */
static void take_spelling(char text[INET6_ADDRSTRLEN])
{
	const char *word = take_word("the address");
	int family = strchr(word, ':') ? AF_INET6 : AF_INET;
	struct in6_addr address;

	if (!inet_pton(family, word, &address))
		fail_usage("`%s` is not an IP address", word);
	inet_ntop(family, &address, text, INET6_ADDRSTRLEN);
}

struct flow_filter {
	bool by_address, by_qpn;
	char address[INET6_ADDRSTRLEN];
	uint32_t qpn;
	struct json_object *rows;
};

static bool flow_matches(const struct flow_filter *filter, struct json_object *row)
{
	return (!filter->by_qpn || row_number(row, "qpn") == filter->qpn) &&
	       (!filter->by_address || !strcmp(row_text(row, "source"), filter->address) ||
		!strcmp(row_text(row, "destination"), filter->address));
}

static void filter_flow(struct json_object *row, void *context)
{
	struct flow_filter *filter = context;

	if (!row || flow_matches(filter, row))
		ibgw_collect_row(row, filter->rows);
	else
		json_object_put(row);
}

void flow_show(void)
{
	struct flow_filter filter = { .rows = json_object_new_array() };
	const char *gateway = take_gateway();

	for (;;) {
		if (take_option("address", &filter.by_address))
			take_spelling(filter.address);
		else if (take_option("qpn", &filter.by_qpn))
			filter.qpn = take_number("qpn", MAX_QPN);
		else
			break;
	}
	fetch_each("flow", gateway, filter_flow, &filter);
	print_rows(filter.rows, ibgw_listing("flow")->fields);
}

static uint64_t element(struct json_object *row, const char *key, size_t index)
{
	return json_object_get_uint64(
		json_object_array_get_idx(json_object_object_get(row, key), index));
}

/* From the first bucket that has packets to the last. */
static void print_histogram(struct json_object *row)
{
	size_t last = json_object_array_length(json_object_object_get(row, "bounds_ns"));
	uint64_t count = row_number(row, "count"), seen = 0;

	printf("%s: %" PRIu64 " packets sampled", row_text(row, "direction"), count);
	if (count)
		printf(", mean %.1f us", (double)row_number(row, "sum_ns") / 1e3 / (double)count);
	putchar('\n');
	for (size_t i = 0; i <= last && seen < count; i++) {
		uint64_t packets = element(row, "buckets", i);
		char bar[BAR_WIDTH + 2] = " ";

		seen += packets;
		if (!seen)
			continue;
		memset(bar + 1, '#', (packets * BAR_WIDTH + count - 1) / count);
		printf("  %s %11.1f us %12" PRIu64 " %6.1f%%%s\n", i < last ? "<=" : "> ",
		       (double)element(row, "bounds_ns", i < last ? i : last - 1) / 1e3, packets,
		       100.0 * (double)seen / (double)count, packets ? bar : "");
	}
}

void latency_show(void)
{
	struct json_object *rows = fetch_listing("latency", take_gateway());

	if (json_wanted) {
		print_json(rows);
		return;
	}
	for (size_t i = 0; i < json_object_array_length(rows); i++)
		print_histogram(json_object_array_get_idx(rows, i));
	json_object_put(rows);
}
