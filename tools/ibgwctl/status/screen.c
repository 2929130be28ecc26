// SPDX-License-Identifier: GPL-2.0-or-later
/* The summary as text. Whatever it holds, it fits 80 columns, and 24 lines with the next prompt. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "status.h"

#define COLUMNS		80
#define NAME_COLUMNS	15
#define PROBLEM_LINES	6
#define ELLIPSIS	"..."

/* No character takes more columns than it has bytes. */
static const char *clipped(const char *text, size_t columns)
{
	char *safe = NULL;
	size_t len;
	FILE *stream = open_memstream(&safe, &len);

	if (stream)
		print_safely(stream, text);
	if (!stream || fclose(stream))
		fail("out of memory");
	if (len <= columns)
		return safe;
	for (len = columns - strlen(ELLIPSIS); (safe[len] & 0xc0) == 0x80; len--)
		continue;
	memcpy(safe + len, ELLIPSIS, sizeof(ELLIPSIS));
	return safe;
}

#define print_clipped(...) puts(clipped(strfmt(__VA_ARGS__), COLUMNS))

static void print_labelled(const char *label, const char *text)
{
	print_clipped("%-12s%s", label, text);
}

static size_t length_at(struct json_object *object, const char *key)
{
	return json_object_array_length(value_at(object, key));
}

static const char *short_at(struct json_object *object, const char *key)
{
	return value_at(object, key) ? json_object_get_string(abbreviate(number_at(object, key))) :
				       "-";
}

static const char *counted(uint64_t count, const char *one, const char *several)
{
	return strfmt("%" PRIu64 " %s", count, count == 1 ? one : several);
}

/* No more of them than can be shown. */
static const char *listed(struct json_object *items)
{
	const char *list = NULL;

	for_each_item(item, items)
		if (!list || strlen(list) < COLUMNS)
			list = joined(list, ", ", json_object_get_string(item));
	return list ?: "none";
}

static void print_health(const char *subject, struct json_object *problems)
{
	size_t count = json_object_array_length(problems);
	size_t shown = count <= PROBLEM_LINES ? count : PROBLEM_LINES - 1;

	print_clipped("%s: %s", subject, count ? counted(count, "problem", "problems") : "healthy");
	for (size_t i = 0; i < shown; i++) {
		struct json_object *problem = json_object_array_get_idx(problems, i);
		size_t others = length_at(problem, "others");

		print_clipped("  %s: %s%s. %s", text_at(problem, "id"), text_at(problem, "object"),
			      others ? strfmt(", and %zu more", others) : "",
			      text_at(problem, "cause"));
	}
	if (shown < count)
		printf("  and %zu more\n", count - shown);
	putchar('\n');
}

static size_t active_ports(struct json_object *gateway)
{
	size_t active = 0;

	for_each_item(port, value_at(gateway, "ports"))
		active += text_is(port, "state", "active");
	return active;
}

/* Those that are not active come first, since the line's end may be cut off. */
static const char *ports_text(struct json_object *gateway)
{
	const char *list = NULL;

	for_each_item(port, value_at(gateway, "ports"))
		if (!text_is(port, "state", "active"))
			list = joined(list, ", ", strfmt("%s (%s)", text_at(port, "carrier"),
							 text_at(port, "state")));
	for_each_item(port, value_at(gateway, "ports"))
		if (text_is(port, "state", "active"))
			list = joined(list, ", ", text_at(port, "carrier"));
	return list ? strfmt("%zu of %zu active: %s", active_ports(gateway),
			     length_at(gateway, "ports"), list) : "none";
}

static const char *uplinks_text(struct json_object *gateway)
{
	const char *list = NULL;

	for_each_item(uplink, value_at(gateway, "uplinks"))
		list = joined(list, ", ",
			      strfmt("%s (%s%s)", text_at(uplink, "name"), text_at(uplink, "mode"),
				     length_at(uplink, "paused") ? ", paused" : ""));
	return list ?: "none, so it neither sends nor honours pauses";
}

static const char *peers_text(struct json_object *gateway)
{
	struct json_object *states = value_at(gateway, "peer_states");
	const char *text = strfmt("%s of %s active", text_at(states, "active"),
				  text_at(gateway, "peers"));
	struct json_object_iter state;

	json_object_object_foreachC(states, state)
		if (!same_text(state.key, "active"))
			text = strfmt("%s, %s %s", text, text_at(states, state.key), state.key);
	if (number_at(gateway, "prefixes"))
		text = strfmt("%s; learning in %s", text,
			      counted(number_at(gateway, "prefixes"), "prefix", "prefixes"));
	return text;
}

static const char *flows_text(struct json_object *gateway)
{
	struct json_object *relay = value_at(gateway, "relay");
	const char *flows = value_at(gateway, "flows") ? text_at(gateway, "flows") :
							 "not counted, since telemetry is off";

	return relay ? strfmt("%s; %s; %s bytes of buffers in use", flows,
			      counted(number_at(relay, "connections"), "connection", "connections"),
			      short_at(relay, "used")) : flows;
}

static const char *count_text(struct json_object *count)
{
	const char *total = strfmt("%s in all", short_at(count, "total"));

	return value_at(count, "per_s") ? strfmt("%s/s, %s", short_at(count, "per_s"), total) :
					  total;
}

static int worst_first(const void *a, const void *b)
{
	static const char *const keys[] = { "per_s", "total", NULL };

	for (const char *const *key = keys; *key; key++) {
		uint64_t left = number_at(*(struct json_object *const *)a, *key);
		uint64_t right = number_at(*(struct json_object *const *)b, *key);

		if (left != right)
			return left < right ? 1 : -1;
	}
	return 0;
}

static const char *drops_text(struct json_object *drops)
{
	struct json_object *reasons = json_object_new_array();
	struct json_object_iter entry;
	const char *list = NULL;

	json_object_object_foreachC(value_at(drops, "reasons"), entry) {
		set_text(entry.val, "name", entry.key);
		json_object_array_add(reasons, entry.val);
	}
	json_object_array_sort(reasons, worst_first);
	for_each_item(reason, reasons)
		list = joined(list, ", ",
			      strfmt("%s %s", text_at(reason, "name"),
				     number_at(reason, "per_s") ?
					     strfmt("%s/s", short_at(reason, "per_s")) :
					     short_at(reason, "total")));
	return list ? strfmt("%s: %s", count_text(drops), list) : "none";
}

#define TRAFFIC_LINE "%-12s%8s %11s %14s %10s %12s"

static void print_direction(const char *label, struct json_object *traffic)
{
	print_clipped(TRAFFIC_LINE, label, short_at(traffic, "bit_s"),
		      short_at(traffic, "packets_s"), short_at(traffic, "ip_packets_s"),
		      short_at(traffic, "bytes"), short_at(traffic, "packets"));
}

static void print_infiniband(struct json_object *gateway)
{
	struct json_object *relay = value_at(gateway, "relay");

	if (relay) {
		print_labelled("Relay", strfmt("%s, on %s port %s", text_at(relay, "state"),
					       text_at(relay, "device"), text_at(relay, "port")));
		print_labelled("Services", listed(value_at(relay, "services")));
		return;
	}
	print_labelled("Subnet", number_at(gateway, "sm_lid") ?
				 strfmt("LID %s, with the subnet manager at LID %s",
					text_at(gateway, "lid"), text_at(gateway, "sm_lid")) :
				 "no subnet manager has set the gateway up");
	print_labelled("Ports", ports_text(gateway));
}

static void print_gateway(struct json_object *gateway)
{
	size_t silent = length_at(gateway, "silent_peers");

	print_labelled("Gateway", strfmt("%s, %s, with %s", text_at(gateway, "mode"),
					 number_at(gateway, "up") ? "up" : "down",
					 counted(number_at(gateway, "partitions"), "partition",
						 "partitions")));
	print_infiniband(gateway);
	print_labelled("Uplinks", uplinks_text(gateway));
	if (value_at(gateway, "hosts"))
		print_labelled("Hosts", text_at(gateway, "hosts"));
	print_labelled("Peers", peers_text(gateway));
	if (silent)
		print_labelled("Silent", strfmt("%s: %s", counted(silent, "peer", "peers"),
						listed(value_at(gateway, "silent_peers"))));
	print_labelled("Flows", flows_text(gateway));
	print_labelled("Drops", drops_text(value_at(gateway, "drops")));
	print_labelled("Pauses", strfmt("sent %s; received %s",
					count_text(value_at(gateway, "pauses_sent")),
					count_text(value_at(gateway, "pauses_received"))));
	print_clipped(TRAFFIC_LINE, "", "bit/s", "packets/s", "IP packets/s", "bytes", "packets");
	print_direction("To RoCE", value_at(gateway, "to_roce"));
	print_direction("To IB", value_at(gateway, "to_ib"));
}

#define GATEWAY_LINE "%-15s %8s %5s %9s %5s %7s %7s %7s %8s"

static void print_row(struct json_object *gateway)
{
	struct json_object *relay = value_at(gateway, "relay"), *pauses = json_object_new_object();
	const char *ports = strfmt("%zu/%zu", active_ports(gateway), length_at(gateway, "ports"));

	if (relay)
		ports = text_is(relay, "state", "active") ? "relay" : text_at(relay, "state");
	if (options.interval)
		set_number(pauses, "per_s",
			   number_at(value_at(gateway, "pauses_sent"), "per_s") +
			   number_at(value_at(gateway, "pauses_received"), "per_s"));
	print_clipped(GATEWAY_LINE, clipped(text_at(gateway, "name"), NAME_COLUMNS), ports,
		      short_at(gateway, "hosts"),
		      strfmt("%s/%s", text_at(value_at(gateway, "peer_states"), "active"),
			     text_at(gateway, "peers")),
		      short_at(gateway, "flows"), short_at(value_at(gateway, "to_roce"), "bit_s"),
		      short_at(value_at(gateway, "to_ib"), "bit_s"),
		      short_at(value_at(gateway, "drops"), "per_s"), short_at(pauses, "per_s"));
}

/* A machine has at most eight. */
static void print_table(struct json_object *gateways)
{
	print_clipped(GATEWAY_LINE, "GATEWAY", "PORTS", "HOSTS", "PEERS", "FLOWS", "TO_ROCE",
		      "TO_IB", "DROPS_S", "PAUSES_S");
	for_each_item(gateway, gateways)
		print_row(gateway);
	puts("\n`ibgwctl status GATEWAY` shows one in full.");
}

void status_print(struct json_object *summary)
{
	struct json_object *gateways = value_at(summary, "gateways"), *first;
	size_t count = json_object_array_length(gateways);

	if (!item_at(gateways, 0, &first)) {
		puts("There is no gateway in this network namespace.\n"
		     "`ibgwctl gateway add` creates one, and `ibgwctl doctor` checks a host.");
		return;
	}
	print_health(count == 1 ? text_at(first, "name") : strfmt("%zu gateways", count),
		     value_at(summary, "problems"));
	if (count == 1) {
		print_gateway(first);
		putchar('\n');
	} else {
		print_table(gateways);
	}
	if (length_at(summary, "problems"))
		puts("`ibgwctl doctor` prints the fixes, and also probes the path.");
	else
		puts("This sent no probes. `ibgwctl doctor` also asks the peers and the subnet.");
}
