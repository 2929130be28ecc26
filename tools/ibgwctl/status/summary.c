// SPDX-License-Identifier: GPL-2.0-or-later
/* The doctor's two samples, as the object that `status -j` prints. Scripts depend on the keys. */
#include <linux/if.h>
#include <math.h>

#include "doctor/probes/probes.h"
#include "status.h"

static struct json_object *add(struct json_object *object, const char *key,
			       struct json_object *value)
{
	json_object_object_add(object, key, value);
	return value;
}

/* @keys ends with NULL. */
static struct json_object *part_of(struct json_object *row, const char *const *keys)
{
	struct json_object *part = json_object_new_object();

	for (; *keys; keys++)
		add(part, *keys, json_object_get(value_at(row, *keys)));
	return part;
}

/* Rounded up, so that anything at all shows. Null without an interval. */
static void set_rate(struct json_object *object, const char *key, uint64_t rise)
{
	if (options.interval)
		set_number(object, key, (uint64_t)ceil((double)rise / options.interval));
	else
		add(object, key, NULL);
}

static struct json_object *count_of(uint64_t rise, uint64_t total)
{
	struct json_object *count = json_object_new_object();

	set_rate(count, "per_s", rise);
	set_number(count, "total", total);
	return count;
}

static const char *mode_of(const struct gateway *gateway)
{
	bool bridged = link_master(gateway->link, "bridge");

	for_each_path(path, gateway)
		bridged |= path->bridge != NULL;
	return gateway->relay ? "relay" : bridged ? "bridged" : "routed";
}

static void add_links(struct json_object *summary, const struct gateway *gateway)
{
	static const char *const of_port[] = { "port", "carrier", "state", NULL };
	static const char *const of_uplink[] = { "name", "mode", "paused", NULL };
	static const char *const of_relay[] = { "device", "port", "state", "services",
						"connections", "used", NULL };
	struct json_object *ports = add(summary, "ports", json_object_new_array());
	struct json_object *uplinks = add(summary, "uplinks", json_object_new_array());

	for_each_item(port, gateway->ports[1])
		if (value_at(port, "carrier"))
			json_object_array_add(ports, part_of(port, of_port));
	for_each_item(uplink, gateway->uplinks[1])
		json_object_array_add(uplinks, part_of(uplink, of_uplink));
	add(summary, "relay", gateway->relay ? part_of(gateway->relay, of_relay) : NULL);
}

static void add_peers(struct json_object *summary, const struct gateway *gateway)
{
	struct json_object *states, *silent;

	set_number(summary, "peers", json_object_array_length(gateway->peers[1]));
	states = add(summary, "peer_states", json_object_new_object());
	silent = add(summary, "silent_peers", json_object_new_array());
	set_number(states, "active", 0);
	for_each_item(peer, gateway->peers[1]) {
		const char *state = text_at(peer, "state");

		set_number(states, state, number_at(states, state) + 1);
	}
	for_each_item(peer, gateway->unanswered)
		if (number_at(peer, "silent"))
			json_object_array_add(silent, json_object_get(value_at(peer, "address")));
	set_number(summary, "prefixes", json_object_array_length(gateway->prefixes));
}

/* Null while telemetry is off. */
static struct json_object *flows_of(const struct gateway *gateway)
{
	struct json_object *telemetry =
		json_object_array_get_idx(fetch_listing("telemetry", gateway->name), 0);

	return number_at(telemetry, "enabled") ? value_at(telemetry, "flows") : NULL;
}

static void add_direction(struct json_object *summary, const struct gateway *gateway,
			  const char *direction, const char *ip_packets)
{
	const char *bytes = strfmt("%s_bytes", direction);
	const char *packets = strfmt("%s_packets", direction);
	struct json_object *traffic = add(summary, direction, json_object_new_object());

	set_rate(traffic, "bit_s", 8 * rise_of(gateway->stats, bytes));
	set_rate(traffic, "packets_s", rise_of(gateway->stats, packets));
	set_rate(traffic, "ip_packets_s", rise_of(gateway->stats, ip_packets));
	set_number(traffic, "bytes", number_at(gateway->stats[1], bytes));
	set_number(traffic, "packets", number_at(gateway->stats[1], packets));
}

static void add_drops(struct json_object *summary, const struct gateway *gateway)
{
	struct json_object *reasons = json_object_new_object();
	struct json_object_iter counter;
	uint64_t rise = 0, total = 0;

	json_object_object_foreachC(gateway->drops[1], counter) {
		uint64_t count = json_object_get_uint64(counter.val);

		rise += rise_of(gateway->drops, counter.key);
		total += count;
		if (count)
			add(reasons, counter.key,
			    count_of(rise_of(gateway->drops, counter.key), count));
	}
	add(add(summary, "drops", count_of(rise, total)), "reasons", reasons);
}

static void add_pauses(struct json_object *summary, const struct gateway *gateway)
{
	uint64_t rise = 0, total = 0;

	for_each_item(row, gateway->counters[1]) {
		rise += priority_rise(gateway, number_at(row, "priority"), "pauses_sent");
		total += number_at(row, "pauses_sent");
	}
	add(summary, "pauses_sent", count_of(rise, total));
	rise = total = 0;
	for_each_item(uplink, gateway->uplinks[1]) {
		struct rtnl_link *link = link_at(number_at(uplink, "uplink_index"));

		rise += link ? uplink_pauses(link) : 0;
		total += number_at(uplink, "pauses_received");
	}
	add(summary, "pauses_received", count_of(rise, total));
}

static struct json_object *summary_of(const struct gateway *gateway)
{
	static const char *const of_gateway[] = { "name", "lid", "sm_lid", NULL };
	struct json_object *summary = part_of(gateway->row, of_gateway);
	bool up = rtnl_link_get_flags(gateway->link) & IFF_UP;

	set_text(summary, "mode", mode_of(gateway));
	add(summary, "up", json_object_new_boolean(up));
	set_number(summary, "partitions", json_object_array_length(gateway->partitions));
	add_links(summary, gateway);
	/* A relay leaves them to IPoIB. */
	add(summary, "hosts", gateway->relay ? NULL : value_at(gateway->row, "hosts"));
	add_peers(summary, gateway);
	add(summary, "flows", flows_of(gateway));
	add_direction(summary, gateway, "to_roce", "ipoib_rx_packets");
	add_direction(summary, gateway, "to_ib", "ipoib_tx_packets");
	add_drops(summary, gateway);
	add_pauses(summary, gateway);
	return summary;
}

/* A machine that has lost its gateway is not healthy. */
struct json_object *status_summary(void)
{
	struct json_object *summary = json_object_new_object(), *list;

	add(summary, "healthy",
	    json_object_new_boolean(gateways && !json_object_array_length(problems_found())));
	set_number(summary, "interval_ms", gateways ? llround(options.interval * 1e3) : 0);
	add(summary, "problems", problems_found());
	list = add(summary, "gateways", json_object_new_array());
	for_each_gateway(gateway)
		if (gateway->examined)
			json_object_array_add(list, summary_of(gateway));
	return summary;
}
