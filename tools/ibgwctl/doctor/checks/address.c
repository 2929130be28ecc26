// SPDX-License-Identifier: GPL-2.0-or-later
/* `doctor ADDRESS` on a gateway: what the address is to it, and so which paths matter. */
#include "checks.h"

static bool in_vlan(struct json_object *row)
{
	return options.vlan < 0 || number_at(row, "vlan") == options.vlan;
}

static void copy_facts(struct json_object *facts, struct json_object *row, const char *const *keys)
{
	for (; *keys; keys++)
		json_object_object_add(facts, *keys, json_object_get(value_at(row, *keys)));
}

static struct json_object *describe(const char *role, const struct gateway *gateway,
				    struct json_object *row)
{
	static const char *const keys[] = {
		"vlan", "state", "origin", "guid", "lid", "mtu", "membership", "share",
		"unanswered", NULL
	};
	struct json_object *facts = facts_add(role);

	set_text(facts, "gateway", gateway->name);
	copy_facts(facts, row, keys);
	for_each_item(partition, gateway->partitions)
		if (number_at(partition, "vlan") == number_at(row, "vlan"))
			set_text(facts, "pkey", text_at(partition, "pkey"));
	return facts;
}

static bool choose_among(struct gateway *gateway, struct json_object *rows, const char *role)
{
	bool found = false;

	for_each_item(row, rows) {
		struct ip_prefix target = target_of(row);
		struct path *path;

		if (!in_vlan(row) || !ip_within(&options.address, &target))
			continue;
		path = path_add(gateway, row);
		path->facts = describe(role, gateway, row);
		set_text(path->facts, "prefix", path->is_prefix ? ip_text(&target) : NULL);
		set_text(path->facts, "inside", link_name(path->inside));
		set_text(path->facts, "bridge", link_name(path->bridge));
		set_text(path->facts, "vrf", link_name(path->vrf));
		set_text(path->facts, "outside", path->bridge ? NULL : link_name(path->outside));
		set_text(path->facts, "via", path->bridge ? NULL : ip_text(&path->route.router));
		set_text(path->facts, "ping", NULL);
		found = true;
	}
	return found;
}

/* A host talks to all the peers of its partition and family. */
static bool choose_host(struct gateway *gateway, struct json_object *row, const char *role)
{
	struct json_object *const lists[] = { gateway->prefixes, gateway->peers[0] };

	describe(role, gateway, row);
	gateway->examined = true;
	for (int i = 0; i < 2; i++)
		for_each_item(peer, lists[i])
			if (number_at(peer, "vlan") == number_at(row, "vlan") &&
			    target_of(peer).family == options.address.family)
				path_add(gateway, peer);
	return true;
}

static bool choose_known_host(struct gateway *gateway)
{
	bool found = false;

	for_each_item(row, gateway->hosts)
		for_each_item(address, in_vlan(row) ? value_at(row, "addresses") : NULL)
			if (same_text(json_object_get_string(address), ip_text(&options.address)))
				found = choose_host(gateway, row, "host");
	return found;
}

static bool choose_in_subnet(struct gateway *gateway)
{
	bool found = false;

	for_each_item(partition, gateway->partitions) {
		unsigned int vlan = number_at(partition, "vlan");
		struct rtnl_link *addressed = subnet_link(gateway, vlan, inside_of(gateway, vlan));
		struct json_object *row = json_object_new_object();

		set_number(row, "vlan", vlan);
		if (in_vlan(row) && link_address(addressed, 0, &options.address).family)
			found = choose_host(gateway, row, "subnet");
	}
	return found;
}

/* One finding for each place where it could be added, since only the operator knows which. */
static void report_not_a_peer(void)
{
	const char *address = ip_text(&options.address);
	bool offered = false;

	facts_add("unknown");
	for_each_gateway(gateway) {
		for_each_item(partition, gateway->partitions) {
			unsigned int vlan = number_at(partition, "vlan");

			if (!in_vlan(partition))
				continue;
			offered = true;
			PROBLEM("not_a_peer", address,
				"It is no peer, and in no prefix that peers are learned in, so "
				"RDMA cannot reach it.",
				strfmt("ibgwctl peer add %s %s%s", gateway->quoted, address,
				       vlan ? strfmt(" vlan %u", vlan) : ""));
		}
	}
	if (!offered)
		fail("no gateway has a partition%s",
		     options.vlan < 0 ? "" : strfmt(" for VLAN %d", options.vlan));
}

void address_choose_paths(void)
{
	bool found = false;

	for_each_gateway(gateway)
		found |= choose_among(gateway, gateway->peers[0], "peer") ||
			 choose_known_host(gateway) ||
			 choose_among(gateway, gateway->prefixes, "learnable") ||
			 choose_in_subnet(gateway);
	if (gateways && !found && !hca_of_ipoib(route_to(&options.address, NULL).link))
		report_not_a_peer();
}
