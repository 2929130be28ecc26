// SPDX-License-Identifier: GPL-2.0-or-later
/* Whether an InfiniBand host has routes to the RoCE hosts, which it finds among the SA's nodes. */
#include <stdlib.h>

#include "checks.h"

#define DEFAULT_PKEY	PKEY_NUMBER
#define MAX_VLANS	4096

static bool is_addressed_ipoib(struct rtnl_link *link, const struct hca_port *port, int family)
{
	return hca_of_ipoib(link) == port && link_is_running(link) &&
	       link_address(link, family, NULL).family;
}

static bool is_default(struct rtnl_link *link)
{
	return (ipoib_pkey(link) & PKEY_NUMBER) == DEFAULT_PKEY;
}

/*
 * The interface in the peer's partition, or NULL. Most ports are in the default partition besides
 * their own, so that one is taken to serve only untagged peers.
 */
static struct rtnl_link *interface_for(const struct hca_port *port, const struct virtual_ca *peer)
{
	struct rtnl_link *found = NULL;

	for_each_link(link) {
		if (!is_addressed_ipoib(link, port, peer->address.family) ||
		    (is_default(link) ? peer->vlan : found != NULL) ||
		    !sa_has_path(port, peer->lid, ipoib_pkey(link)))
			continue;
		if (is_default(link))
			return link;
		found = link;
	}
	return found;
}

static struct rtnl_link *first_hop(struct rtnl_route *route)
{
	if (!rtnl_route_get_nnexthops(route))
		return NULL;
	return link_at(rtnl_route_nh_get_ifindex(rtnl_route_nexthop_n(route, 0)));
}

/* A rule may choose such a route by the source address, and `via_route` names one with a router. */
static bool has_other_route(const struct ip_prefix *address)
{
	for_each_route(route, network_routes()) {
		struct ip_prefix to = ip_of(rtnl_route_get_dst(route));

		if (to.length && ip_within(address, &to) && hca_of_ipoib(first_hop(route)) &&
		    (rtnl_route_get_table(route) != RT_TABLE_MAIN ||
		     rtnl_route_nh_get_gateway(rtnl_route_nexthop_n(route, 0)) ||
		     rtnl_route_nh_get_via(rtnl_route_nexthop_n(route, 0))))
			return true;
	}
	return false;
}

/* A host that has a RoCE port too needs no gateway. */
static bool is_routed(const struct ip_prefix *address, struct rtnl_link *link)
{
	struct route route = route_to(address, link_master(link, "vrf"));

	if (route.local || (hca_of_ipoib(route.link) && !route.router.family))
		return true;
	for (const struct hca_port *port = hca_ports; port && route.link; port = port->next)
		if (!port->infiniband && port->carrier && link_carries(port->carrier, route.link))
			return true;
	return has_other_route(address);
}

/* A gateway here needs its route to such a peer by Ethernet, which the fix would replace. */
static bool is_own_peer(const struct ip_prefix *address)
{
	static struct json_object *own;

	if (!own) {
		own = json_object_new_object();
		for_each_gateway(gateway)
			for_each_item(row, gateway->peers[0])
				json_object_object_add(own, text_at(row, "address"), NULL);
	}
	for_each_gateway(gateway) {
		for_each_item(row, gateway->prefixes) {
			struct ip_prefix prefix = target_of(row);

			if (ip_within(address, &prefix))
				return true;
		}
	}
	return json_object_object_get_ex(own, ip_text(address), NULL);
}

/* For the peers of one VLAN and family. A host that has routes to some may not need the others. */
static void check_group(const struct virtual_cas *cas, const struct virtual_ca *first,
			struct rtnl_link *link)
{
	struct finding finding = {
		"no_route",
		.cause = "A gateway has it as a peer, but no route leads straight to it over "
			 "InfiniBand."
	};
	const char **missing = zeroed(cas->count, sizeof(*missing)), *list;
	struct rtnl_link *vrf = link_master(link, "vrf");
	size_t count = 0;

	for (const struct virtual_ca *peer = first; peer < cas->peers + cas->count; peer++) {
		if (peer->vlan != first->vlan || peer->address.family != first->address.family ||
		    is_own_peer(&peer->address))
			continue;
		if (is_routed(&peer->address, link)) {
			finding.note = true;
			continue;
		}
		missing[count++] = ip_text(&peer->address);
	}
	list = all_joined(missing, count, " ");
	finding.fix = strfmt("%sip route replace %s dev %s%s%s",
			     count > 1 ? strfmt("for peer in %s; do ", list) : "",
			     count > 1 ? "$peer" : list ?: "", link_quoted(link),
			     vrf ? strfmt(" vrf %s", link_quoted(vrf)) : "",
			     count > 1 ? "; done" : "");
	finding_add_all(&finding, missing, count);
	free(missing);
}

/* A gateway that learns its peers has none until a host with a route asks for one. */
static void check_any_route(const struct hca_port *port)
{
	struct rtnl_link *usual = NULL;

	for_each_route(route, network_routes())
		if (hca_of_ipoib(first_hop(route)) && rtnl_route_get_type(route) == RTN_UNICAST &&
		    rtnl_route_get_protocol(route) != RTPROT_KERNEL)
			return;
	for_each_link(link)
		if (!usual && is_addressed_ipoib(link, port, 0))
			usual = link;
	if (usual)
		NOTE("no_route", link_name(usual),
		     "The subnet has a gateway, but no peer yet, and no route leads beyond the "
		     "subnet. Unless the gateway is bridged, the RoCE hosts need one.",
		     strfmt("ip route add " ASK_ADDRESS " dev %s", link_quoted(usual)),
		     .by_hand = "ADDRESS is the RoCE hosts' prefix.");
}

void check_peer_routes(const struct hca_port *port)
{
	const struct virtual_cas *cas = virtual_cas_load(port);
	bool seen[MAX_VLANS][2] = {};

	if (cas->has_gateway && !cas->count && !gateways)
		check_any_route(port);
	for (const struct virtual_ca *peer = cas->peers; peer < cas->peers + cas->count; peer++) {
		bool *done = &seen[peer->vlan % MAX_VLANS][peer->address.family == AF_INET6];
		struct rtnl_link *link = *done ? NULL : interface_for(port, peer);

		*done = true;
		if (link)
			check_group(cas, peer, link);
	}
}
