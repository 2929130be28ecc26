// SPDX-License-Identifier: GPL-2.0-or-later
/* Prometheus's text format. Of peers and flows, it names only the silent and the largest. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "metrics.h"
#include "snapshot.h"

#define MAX_LABELS	5
#define NS		1000000000
#define US		1000000

struct page {
	FILE *out;
	struct json_object *gateways;
};

/* A family, with samples from a listing of each gateway. Its name starts with ibgw_. */
struct metric {
	const char *name, *help;
	void (*write)(FILE *out, const struct metric *metric, struct json_object *gateway,
		      struct json_object *row);
	const char *listing, *key;
	const char *labels[MAX_LABELS + 1];	/* keys of the row */
	const char *state;			/* the value is whether the key has it */
	uint64_t per_second;			/* for a time, its units in a second */
};

static void write_label(FILE *out, char before, const char *name, const char *value)
{
	char *text = printable(value ?: "");

	fprintf(out, "%c%s=\"", before, name);
	for (const char *at = text; *at; at++) {
		if (*at == '"' || *at == '\\')
			fputc('\\', out);
		fputc(*at, out);
	}
	fputc('"', out);
	free(text);
}

/* Up to the closing brace, so that a label can follow. */
static void start_sample(FILE *out, const struct metric *metric, const char *suffix,
			 struct json_object *gateway, struct json_object *row)
{
	fprintf(out, "ibgw_%s%s", metric->name, suffix);
	write_label(out, '{', "gateway", json_object_get_string(member(gateway, "name")));
	for (const char *const *key = metric->labels; *key; key++)
		write_label(out, ',', strcmp(*key, "name") ? *key : metric->listing,
			    json_object_get_string(member(row, *key)));
}

static void end_sample(FILE *out, uint64_t value, uint64_t per_second)
{
	if (per_second)
		fprintf(out, "} %.15g\n", (double)value / (double)per_second);
	else
		fprintf(out, "} %" PRIu64 "\n", value);
}

static bool has_state(struct json_object *row, const char *key, const char *state)
{
	return !strcmp(json_object_get_string(member(row, key)) ?: "", state);
}

/* A list counts as its length, and no key as 1. */
static void write_value(FILE *out, const struct metric *metric, struct json_object *gateway,
			struct json_object *row)
{
	struct json_object *value = metric->key ? member(row, metric->key) : NULL;
	uint64_t number = metric->key ? json_object_get_uint64(value) : 1;

	if (metric->key && metric->state)
		number = has_state(row, metric->key, metric->state);
	else if (json_object_is_type(value, json_type_array))
		number = json_object_array_length(value);
	start_sample(out, metric, "", gateway, row);
	end_sample(out, number, metric->per_second);
}

static void write_drops(FILE *out, const struct metric *metric, struct json_object *gateway,
			struct json_object *row)
{
	struct json_object_iter entry;

	json_object_object_foreachC(member(row, metric->key), entry) {
		start_sample(out, metric, "", gateway, row);
		write_label(out, ',', "reason", entry.key);
		end_sample(out, json_object_get_uint64(entry.val), 0);
	}
}

/* Empty states appear too, so that a rule can compare with zero. */
static void write_counts(FILE *out, const struct metric *metric, struct json_object *gateway,
			 struct json_object *counts)
{
	for (const char *const *state = states_of("peer", metric->key); *state; state++) {
		start_sample(out, metric, "", gateway, NULL);
		write_label(out, ',', metric->key, *state);
		end_sample(out, json_object_get_uint64(member(counts, *state)), 0);
	}
}

/* The count is the buckets' sum, so that the two agree while packets flow. */
static void write_histogram(FILE *out, const struct metric *metric, struct json_object *gateway,
			    struct json_object *row)
{
	struct json_object *bucket;
	uint64_t count = 0;

	for_each_row(bucket, member(row, "buckets")) {
		struct json_object *bound = row_at(member(row, "bounds_ns"), bucket_number);
		char text[32] = "+Inf";

		if (bound)
			snprintf(text, sizeof(text), "%.15g", json_object_get_double(bound) / NS);
		count += json_object_get_uint64(bucket);
		start_sample(out, metric, "_bucket", gateway, row);
		write_label(out, ',', "le", text);
		end_sample(out, count, 0);
	}
	start_sample(out, metric, "_sum", gateway, row);
	end_sample(out, json_object_get_uint64(member(row, "sum_ns")), NS);
	start_sample(out, metric, "_count", gateway, row);
	end_sample(out, count, 0);
}

#define FLOW_METRIC(key, help)                                                                     \
	{ "flow_" key "_total", help " of one of the largest flows.", write_value, "flow", key,    \
	  { "direction", "source", "destination", "vlan", "qpn" } }

/* A name that ends in _total is a counter's. */
static const struct metric metrics[] = {
	{ "gateway_info", "A gateway's identity.", write_value, "gateway", NULL,
	  { "hca", "guid", "speed" } },
	{ "subnet_manager_lid", "The subnet manager's LID, or 0 if none has been seen.",
	  write_value, "gateway", "sm_lid" },
	{ "hosts", "InfiniBand hosts learned.", write_value, "gateway", "hosts" },
	{ "groups", "Multicast groups.", write_value, "gateway", "groups" },
	{ "peers", "RoCE peers in each state.", write_counts, PEER_COUNTS, "state" },
	{ "peer_unanswered_requests_total", "Connection requests that a peer left unanswered.",
	  write_value, "unanswered", "requests", { "address", "vlan" } },
	{ "peer_silent", "Whether it has answered none since the last of those.", write_value,
	  "unanswered", "silent", { "address", "vlan" } },
	{ "drops_total", "Packets dropped, by reason.", write_drops, "stats", "drops" },
	{ "port_info", "A port's carrier, state and speed.", write_value, "port", NULL,
	  { "port", "carrier", "state", "speed" } },
	{ "port_active", "Whether a port is usable.", write_value, "port", "state",
	  { "port", "carrier" }, "active" },
	{ "partition_joined", "Whether the gateway is in a partition's broadcast group.",
	  write_value, "partition", "joined", { "pkey", "vlan" } },
	{ "share_owned", "Whether this gateway owns a share.", write_value, "share", "role",
	  { "share" }, "owner" },
	{ "uplink_paused_priorities", "Priorities that are paused on an uplink.", write_value,
	  "uplink", "paused", { "name" } },
	{ "uplink_storming_priorities", "Priorities that the watchdog drops on an uplink.",
	  write_value, "uplink", "storming", { "name" } },
	{ "uplink_pauses_received_total", "Pause frames that an uplink received.", write_value,
	  "uplink", "pauses_received", { "name" } },
	{ "priority_lossless", "Whether a priority has PFC.", write_value, "priority", "pfc",
	  { "priority" } },
	{ "priority_queued_to_ib_bytes", "The deepest queue toward InfiniBand.", write_value,
	  "priority", "to_ib", { "priority" } },
	{ "priority_queued_to_eth_bytes", "The deepest queue toward Ethernet.", write_value,
	  "priority", "to_eth", { "priority" } },
	{ "flows", "Flows that telemetry follows.", write_value, "telemetry", "flows" },
	{ "max_flows", "The most flows that it can.", write_value, "telemetry", "max_flows" },
	{ "latency_seconds", "The time that sampled packets spent in the gateway.", write_histogram,
	  "latency", NULL, { "direction" } },
	FLOW_METRIC("packets", "Packets"),
	FLOW_METRIC("bytes", "Bytes"),
	FLOW_METRIC("naks", "NAKs"),
	FLOW_METRIC("retransmissions", "Retransmissions"),
	FLOW_METRIC("congestion_events", "Congestion events"),
};

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

static void write_family(const struct page *page, const struct metric *metric)
{
	const char *type = ends_with(metric->name, "_total") ? "counter" : "gauge";
	struct json_object *gateway, *row;

	fprintf(page->out, "# HELP ibgw_%s %s\n# TYPE ibgw_%s %s\n", metric->name, metric->help,
		metric->name, metric->write == write_histogram ? "histogram" : type);
	for_each_row(gateway, page->gateways) {
		struct json_object *rows = member(gateway, metric->listing);

		if (rows && metric->write == write_counts)
			metric->write(page->out, metric, gateway, rows);
		else
			for_each_row(row, rows)
				metric->write(page->out, metric, gateway, row);
	}
}

static void write_counter(const struct page *page, const char *listing, const char *label,
			  const char *key)
{
	char name[128], help[128];
	struct metric metric = { name, help, write_value, listing, key, { label } };
	bool peak = is_peak(key);
	bool time = ends_with(key, "_us");

	metric.per_second = time ? US : 0;
	snprintf(name, sizeof(name), "%s%s%.*s%s%s", label ?: "", label ? "_" : "",
		 (int)(strlen(key) - (time ? strlen("_us") : 0)), key, time ? "_seconds" : "",
		 peak ? "_bytes" : "_total");
	snprintf(help, sizeof(help), "A %s's %s, as in ibgw's manual.", label ?: "gateway", key);
	write_family(page, &metric);
}

/* A family for each counter that the kernel names, so that new ones need no change here. */
static void write_counters(const struct page *page, const char *listing, const char *label)
{
	struct json_object *gateway, *first = NULL;
	struct json_object_iter entry;

	for_each_row(gateway, page->gateways)
		first = first ?: row_at(member(gateway, listing), 0);
	if (!first)
		return;
	json_object_object_foreachC(first, entry)
		if (is_counter(listing, entry.key))
			write_counter(page, listing, label, entry.key);
}

void metrics_write(FILE *out, struct ibgw_client *client)
{
	static const char *const listings[] = {
		"gateway", "stats", PEER_COUNTS, "port", "port-stats", "partition", "share",
		"uplink", "priority", "priority-stats", "telemetry", "latency", "unanswered", NULL
	};
	struct page page = { out, snapshot(client, NULL, listings, options.metric_flows) };

	fprintf(out, "# HELP ibgw_up Whether the kernel module could be read.\n"
		     "# TYPE ibgw_up gauge\nibgw_up %d\n", !!page.gateways);
	if (!page.gateways) {
		if (module_instance())
			log_limited("cannot read the metrics: %s", client->reason);
		return;
	}
	for (size_t i = 0; i < COUNT_OF(metrics); i++)
		write_family(&page, &metrics[i]);
	write_counters(&page, "stats", NULL);
	write_counters(&page, "port-stats", "port");
	write_counters(&page, "priority-stats", "priority");
	json_object_put(page.gateways);
}
