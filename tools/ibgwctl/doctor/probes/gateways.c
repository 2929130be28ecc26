// SPDX-License-Identifier: GPL-2.0-or-later
/* What the module says of this namespace's gateways. */
#include <errno.h>
#include <string.h>

#include "probes.h"

#define DUMP_TRIES 5

struct gateway *gateways;

/* A listing's names are for show, and have lost any bytes that are not UTF-8. */
static const struct field *with_indexes(const struct field *fields)
{
	static const struct field indexes[] = {
		{ "index", IBGW_A_IFINDEX, FIELD_NUMBER },
		{ "carrier_index", IBGW_A_CARRIER_IFINDEX, FIELD_NUMBER },
		{ "uplink_index", IBGW_A_UPLINK_IFINDEX, FIELD_NUMBER },
		{}
	};
	struct field *all;
	size_t count = 0;

	while (fields[count].key)
		count++;
	all = zeroed(1, count * sizeof(*fields) + sizeof(indexes));
	memcpy(mempcpy(all, fields, count * sizeof(*fields)), indexes, sizeof(indexes));
	return all;
}

static struct json_object *rows_of(const struct gateway *gateway, const char *name)
{
	const struct listing *listing = ibgw_listing(name);
	struct json_object *rows = NULL;

	for (int tries = 1; !rows; tries++) {
		struct nl_msg *request = request_new();

		if (gateway)
			request_put_u32(request, IBGW_A_IFINDEX,
					rtnl_link_get_ifindex(gateway->link));
		rows = ibgw_fetch(&client, request, listing->command,
				  gateway ? listing->flags : NLM_F_DUMP,
				  with_indexes(listing->fields));
		/* A module of another version may lack the listing. */
		if (!rows && client.code == EOPNOTSUPP)
			return NULL;
		if (!rows && (client.code != EAGAIN || tries == DUMP_TRIES))
			fail("%s", client.reason);
	}
	return rows;
}

static struct json_object *row_of(const struct gateway *gateway, const char *name)
{
	return json_object_array_get_idx(rows_of(gateway, name), 0);
}

/* With no interval, the first sample is the last too. */
void gateway_sample(struct gateway *gateway, int sample)
{
	gateway->row = row_of(gateway, "gateway");
	gateway->partitions = rows_of(gateway, "partition");
	gateway->ports[sample] = gateway->ports[1] = rows_of(gateway, "port");
	gateway->peers[sample] = gateway->peers[1] = rows_of(gateway, "peer");
	gateway->uplinks[sample] = gateway->uplinks[1] = rows_of(gateway, "uplink");
	gateway->counters[sample] = gateway->counters[1] = rows_of(gateway, "priority-stats");
	gateway->stats[sample] = gateway->stats[1] = row_of(gateway, "stats");
	gateway->drops[sample] = gateway->drops[1] = value_at(gateway->stats[1], "drops");
	gateway->unanswered = rows_of(gateway, "unanswered");
	gateway->relay = row_of(gateway, "relay");
}

void gateways_load(void)
{
	struct gateway **last = &gateways;

	for_each_item(row, module_present(IBGW_FAMILY_NAME) ? rows_of(NULL, "gateway") : NULL) {
		struct rtnl_link *link = link_at(number_at(row, "index"));
		struct gateway *gateway;

		if (!link)
			continue;
		gateway = zeroed(1, sizeof(*gateway));
		gateway->link = link;
		gateway->name = link_name(link);
		gateway->quoted = link_quoted(link);
		gateway->prefixes = rows_of(gateway, "prefix");
		gateway->hosts = rows_of(gateway, "host");
		gateway->priorities = rows_of(gateway, "priority");
		gateway->congestion = row_of(gateway, "congestion");
		gateway_sample(gateway, 0);
		*last = gateway;
		last = &gateway->next;
	}
}

bool link_is_gateway(struct rtnl_link *link)
{
	for_each_gateway(gateway)
		if (gateway->link == link)
			return true;
	return false;
}

/* A bit for the default priority, and for each lossless one. */
unsigned int priorities_in_use(const struct gateway *gateway)
{
	unsigned int priorities = 1;

	for_each_item(row, gateway->priorities)
		priorities |= number_at(row, "pfc") << number_at(row, "priority");
	return priorities;
}

unsigned int priority_dscp(const struct gateway *gateway, unsigned int priority)
{
	struct json_object *row;

	item_at(gateway->priorities, priority, &row);
	return number_at(row, "dscp");
}

uint64_t priority_rise(const struct gateway *gateway, size_t priority, const char *key)
{
	struct json_object *samples[2];

	for (int i = 0; i < 2; i++)
		item_at(gateway->counters[i], priority, &samples[i]);
	return rise_of(samples, key);
}

/* Those that it received in the interval, if it is an uplink. */
uint64_t uplink_pauses(struct rtnl_link *link)
{
	struct json_object *samples[2] = {};

	for_each_gateway(gateway)
		for (int i = 0; i < 2; i++)
			for_each_item(uplink, gateway->uplinks[i])
				if (number_at(uplink, "uplink_index") ==
				    rtnl_link_get_ifindex(link))
					samples[i] = uplink;
	return rise_of(samples, "pauses_received");
}
