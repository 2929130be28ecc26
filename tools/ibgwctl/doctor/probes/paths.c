// SPDX-License-Identifier: GPL-2.0-or-later
/* The interfaces and addresses that a peer's packets meet in this machine. */
#include <inttypes.h>
#include <linux/if_ether.h>
#include <netlink/route/addr.h>
#include <netlink/route/link/vlan.h>
#include <stdio.h>

#include "probes.h"

/* Enough to get past a network's own address, and those of its gateways. */
#define CANDIDATES 8

/* NULL if the VLAN has no interface in this namespace. */
struct rtnl_link *inside_of(const struct gateway *gateway, unsigned int vlan)
{
	for_each_link(link)
		if (link_is(link, "vlan") && rtnl_link_vlan_get_id(link) == vlan &&
		    rtnl_link_vlan_get_protocol(link) == htons(ETH_P_8021Q) &&
		    link_carries(gateway->link, link))
			return link;
	return !vlan || link_master(gateway->link, "bridge") ? gateway->link : NULL;
}

/* Of a peer's row, or a prefix's. */
struct ip_prefix target_of(struct json_object *row)
{
	struct ip_prefix target;

	ip_parse(text_at(row, "address"), &target);
	if (value_at(row, "length"))
		target.length = (int)number_at(row, "length");
	return target;
}

#define KEY_SIZE (INET6_ADDRSTRLEN + sizeof(" 4294967295"))

static const char *key_of(char key[KEY_SIZE], const char *address, unsigned int vlan)
{
	snprintf(key, KEY_SIZE, "%s %u", address ?: "", vlan);
	return key;
}

static void index_row(struct json_object *index, struct json_object *row, const char *address)
{
	char key[KEY_SIZE];

	if (address && *address)
		json_object_object_add(index, key_of(key, address, number_at(row, "vlan")),
				       json_object_get(row));
}

/* In a listing of peers or of hosts, which may have thousands. NULL if none has the address. */
struct json_object *row_with(struct json_object *rows, const struct ip_prefix *address,
			     unsigned int vlan)
{
	struct json_object *index = rows ? index_of(rows) : NULL;
	char key[KEY_SIZE];

	for_each_item(row, index && !json_object_object_length(index) ? rows : NULL) {
		index_row(index, row, text_at(row, "address"));
		for_each_item(text, value_at(row, "addresses"))
			index_row(index, row, json_object_get_string(text));
	}
	return value_at(index, key_of(key, ip_text(address), vlan));
}

/* An address in @prefix that is not this machine's. */
static struct ip_prefix remote_address_in(const struct ip_prefix *prefix, struct rtnl_link *vrf)
{
	struct ip_prefix first = ip_from(prefix->family, ip_network(*prefix).bytes), next = first;

	for (int i = 0; i < CANDIDATES; i++) {
		next.bytes[next.length / 8 - 1]++;
		if (ip_within(&next, prefix) && !route_to(&next, vrf).local)
			return next;
	}
	return first;
}

/* The gateway lists an address for some minutes after it has moved from a host to this machine. */
bool path_owns(const struct path *path, const struct ip_prefix *address)
{
	int index = rtnl_link_get_ifindex(path->bridge ?: path->inside);

	for (struct nl_object *each = nl_cache_get_first(network_addresses()); each;
	     each = nl_cache_get_next(each)) {
		struct rtnl_addr *entry = (struct rtnl_addr *)each;
		struct ip_prefix own = ip_of(rtnl_addr_get_local(entry));

		if (rtnl_addr_get_ifindex(entry) == index && ip_within(&own, address))
			return true;
	}
	return false;
}

static struct ip_prefix known_host(const struct path *path)
{
	struct ip_prefix address;

	if (!path->bridge && path->own.family && ip_within(&options.address, &path->own) &&
	    !route_to(&options.address, path->vrf).local)
		return options.address;
	for_each_item(host, path->gateway->hosts)
		for_each_item(text, value_at(host, "addresses"))
			if (number_at(host, "vlan") == path->vlan &&
			    ip_parse(json_object_get_string(text), &address) &&
			    ip_within(&address, path->bridge ? &path->target : &path->own) &&
			    !path_owns(path, &address))
				return address;
	return path->own.family ? remote_address_in(&path->own, path->vrf) : (struct ip_prefix){};
}

/* A neighbour sends from its own link, wherever the route to it may lead. */
static struct rtnl_link *arrival_of(const struct path *path)
{
	if (link_address(path->outside, 0, &path->peer).family)
		return path->outside;
	for_each_link(link)
		if (link != path->inside && link_master(link, "vrf") == path->vrf &&
		    link_address(link, 0, &path->peer).family)
			return link;
	return path->outside;
}

static void trace(struct path *path)
{
	struct rtnl_link *addressed;

	path->bridge = link_master(path->inside, "bridge");
	path->vrf = link_master(path->bridge ?: path->inside, "vrf");
	path->peer = ip_within(&options.address, &path->target) ?
			     options.address :
			     remote_address_in(&path->target, path->vrf);
	addressed = subnet_link(path->gateway, path->vlan, path->bridge ?: path->inside);
	path->own = link_address(addressed, path->target.family, NULL);
	path->host = known_host(path);
	path->route = route_to(&path->peer, path->vrf);
	if (path->bridge)
		path->outside = path->bridge;
	else if (!path->route.error && !path->route.local && path->route.link != path->inside)
		path->outside = path->route.link;
	path->arrival = path->bridge ?: arrival_of(path);
}

struct path *path_add(struct gateway *gateway, struct json_object *row)
{
	struct path *path = zeroed(1, sizeof(*path));

	path->gateway = gateway;
	path->row = row;
	path->is_prefix = value_at(row, "length");
	path->target = target_of(row);
	path->vlan = number_at(row, "vlan");
	path->mtu = number_at(row, "mtu");
	path->name = strfmt("%s %s %s%s", gateway->name, path->is_prefix ? "prefix" : "peer",
			    ip_text(&path->target),
			    path->vlan ? strfmt(" vlan %u", path->vlan) : "");
	path->inside = inside_of(gateway, path->vlan);
	if (path->inside)
		trace(path);
	*(gateway->last_path ? &gateway->last_path->next : &gateway->paths) = path;
	gateway->last_path = path;
	gateway->examined = true;
	return path;
}

/* A relay keeps no peers for a prefix. One of its addresses that is silent gets a peer's row. */
static void add_silent_in(struct gateway *gateway, struct json_object *prefix)
{
	struct ip_prefix network = target_of(prefix);

	for_each_item(silence, gateway->unanswered) {
		struct ip_prefix address = target_of(silence);
		struct json_object *row = NULL;

		if (!number_at(silence, "silent") || !ip_within(&address, &network) ||
		    number_at(silence, "vlan") != number_at(prefix, "vlan") ||
		    row_with(gateway->peers[0], &address, number_at(prefix, "vlan")) ||
		    json_object_deep_copy(prefix, &row, NULL))
			continue;
		json_object_object_del(row, "length");
		set_text(row, "address", ip_text(&address));
		set_text(row, "origin", "learned");
		set_text(row, "state", "active");
		path_add(gateway, row);
	}
}

void paths_add_all(struct gateway *gateway)
{
	gateway->examined = true;
	for_each_item(row, gateway->prefixes)
		path_add(gateway, row);
	for_each_item(row, gateway->peers[0])
		path_add(gateway, row);
	for_each_item(row, gateway->relay ? gateway->prefixes : NULL)
		add_silent_in(gateway, row);
}

/* NULL if the peer has answered every request that the gateway has seen. */
struct json_object *path_unanswered(const struct path *path)
{
	return row_with(path->gateway->unanswered, &path->peer, path->vlan);
}

/* A relay needs to know no host, in order to take packets for it. */
bool gateway_knows_host(const struct path *path, const struct ip_prefix *address)
{
	return path->gateway->relay || row_with(path->gateway->hosts, address, path->vlan);
}

static const char *option(struct json_object *row, const char *key)
{
	return number_at(row, key) ? strfmt(" %s %" PRIu64, key, number_at(row, key)) : "";
}

static const char *peer_command(const struct path *path, const char *verb)
{
	return strfmt("ibgwctl peer %s %s %s%s%s", verb, path->gateway->quoted,
		      text_at(path->row, "address"),
		      path->is_prefix ? strfmt("/%d", path->target.length) : "",
		      option(path->row, "vlan"));
}

const char *path_delete_fix(const struct path *path)
{
	return peer_command(path, "del");
}

/* For one address of a prefix. */
const char *path_add_fix(const struct path *path)
{
	return strfmt("ibgwctl peer add %s %s%s%s%s", path->gateway->quoted, ip_text(&path->peer),
		      option(path->row, "vlan"), option(path->row, "share"),
		      option(path->row, "mtu"));
}

/* The same peer or prefix anew, with @mtu, or following its route if that is zero. */
const char *path_renew_fix(const struct path *path, unsigned int mtu)
{
	return strfmt("%s && %s%s%s%s%s", path_delete_fix(path), peer_command(path, "add"),
		      option(path->row, "max"), option(path->row, "age"),
		      option(path->row, "share"), mtu ? strfmt(" mtu %u", mtu) : "");
}
