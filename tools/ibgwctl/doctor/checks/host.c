// SPDX-License-Identifier: GPL-2.0-or-later
/* An InfiniBand host: its ports, IPoIB interfaces and routes. None of it needs the module. */
#include <inttypes.h>
#include <linux/if.h>
#include <stdlib.h>
#include <string.h>

#include "checks.h"
#include "doctor/physical/physical.h"

#define VIA_CAUSE "rdma_cm cannot use a `via` route on InfiniBand, though ping can."

static bool is_used_ipoib(struct rtnl_link *link, const struct hca_port *port)
{
	return hca_of_ipoib(link) == port &&
	       (rtnl_link_get_flags(link) & IFF_UP || link_address(link, 0, NULL).family);
}

static bool is_down(const struct hca_port *port)
{
	return strstr(hca_text(port, "state"), "DOWN");
}

/*
 * All namespaces see all HCAs, and hardware often has a port to spare. So a port counts if it has
 * an interface here, or is hardware with a link; and if that leaves nothing, all hardware counts.
 */
bool host_choose_ports(void)
{
	bool any = false, idle = false;

	for (struct hca_port *port = hca_ports; port; port = port->next) {
		bool hardware = port->infiniband && !port->software;

		port->in_use = port->infiniband ? port->carrier || (hardware && !is_down(port)) :
						  port->carrier && link_is_running(port->carrier);
		port->in_use |= relay_uses(port);
		for_each_link(link) {
			if (!is_used_ipoib(link, port))
				continue;
			port->in_use = true;
			if (hardware)
				phys_add(link);
		}
		if (port->in_use)
			phys_add_carrier(port->carrier);
		any |= port->in_use;
	}
	for (struct hca_port *port = hca_ports; port && !any && !gateways; port = port->next) {
		port->in_use = port->carrier || (port->infiniband && !port->software);
		idle |= port->in_use;
	}
	return any || idle;
}

static bool check_hca(const struct hca_port *port)
{
	if (strstr(hca_text(port, "phys_state"), "Disabled"))
		return PROBLEM("port_disabled", port->name,
			       "The port was turned off through subnet management.",
			       strfmt("modprobe ib_umad && ibportstate -C %s -P %u -D 0 %u enable",
				      shell_quote(port->device), port->number, port->number));
	if ((port->carrier && !check_link(port->carrier)) || !port->infiniband)
		return false;
	if (is_down(port))
		return PROBLEM(
			"port_down", port->name, "Nothing answers at the far end of the link.",
			port->software ? "ibgwctl port add \"${GATEWAY:?}\" carrier " ASK_IFACE :
					 "ibportstate \"${LID:?}\" \"${PORT:?}\" enable",
			port->software ? AT_FAR_END : AT_MANAGER,
			port->software ? "IFACE is the cable's interface there. If GATEWAY has "
					 "that port already, run doctor there." :
					 "Plug the cable in. LID and PORT are the switch's.");
	return check_manager(port->name, port);
}

static bool has_pkey(const struct hca_port *port, unsigned int pkey)
{
	const char *entry;

	for (int i = 0; *(entry = hca_text(port, strfmt("pkeys/%d", i))); i++)
		if (!((strtoul(entry, NULL, 0) ^ pkey) & PKEY_NUMBER))
			return true;
	return false;
}

/* One without an address is often up only for the sake of its children. */
static void check_ipoib(const struct hca_port *port, struct rtnl_link *link)
{
	struct finding finding = { "pkey_mismatch", link_name(link), .where = AT_MANAGER };
	unsigned int pkey = ipoib_pkey(link);

	check_reverse_path_drops(link);
	if (!link_address(link, 0, NULL).family || !check_link_is_up(link))
		return;
	if (!has_pkey(port, pkey)) {
		finding.cause = strfmt("The subnet manager leaves %s out of partition 0x%04x.",
				       port->name, pkey & PKEY_NUMBER);
	} else if (!link_is_running(link)) {
		finding.id = "no_broadcast_group";
		finding.cause =
			"It has not joined an IPoIB broadcast group, so no address resolves.";
	} else {
		return;
	}
	finding.fix = partition_fix(pkey, strfmt("0x%016" PRIx64 "=full", port->guid));
	finding_add(&finding);
}

static const char *route_options(struct rtnl_route *route)
{
	struct ip_prefix source = ip_of(rtnl_route_get_pref_src(route));
	unsigned int table = rtnl_route_get_table(route), metric = rtnl_route_get_priority(route);

	return strfmt("%s%s%s", source.family ? strfmt(" src %s", ip_text(&source)) : "",
		      table == RT_TABLE_MAIN ? "" : strfmt(" table %u", table),
		      metric ? strfmt(" metric %u", metric) : "");
}

/* A default route is there for IP's sake, and to make that on-link would cut the host off. */
static void check_route(struct rtnl_route *route)
{
	struct ip_prefix to = ip_of(rtnl_route_get_dst(route));

	for (int i = 0; i < rtnl_route_get_nnexthops(route); i++) {
		struct rtnl_nexthop *hop = rtnl_route_nexthop_n(route, i);
		struct rtnl_link *link = link_at(rtnl_route_nh_get_ifindex(hop));

		if (!hca_of_ipoib(link) ||
		    (!rtnl_route_nh_get_gateway(hop) && !rtnl_route_nh_get_via(hop)))
			continue;
		if (to.length)
			PROBLEM("via_route", strfmt("route %s", ip_text(&to)), VIA_CAUSE,
				strfmt("ip route replace %s dev %s%s", ip_text(&to),
				       link_quoted(link), route_options(route)));
		else
			NOTE("via_route", "the default route",
			     VIA_CAUSE " RoCE hosts need a route of their own.",
			     strfmt("ip route add " ASK_ADDRESS " dev %s", link_quoted(link)));
		return;
	}
}

static void check_routes(void)
{
	for_each_route(route, network_routes())
		check_route(route);
}

void report_no_peer_here(const char *cause)
{
	const char *address = ip_text(&options.address);

	PROBLEM("not_a_peer", address, cause,
		strfmt("ibgwctl peer add \"${GATEWAY:?}\" %s", address), "the gateway",
		"GATEWAY is its name. If it has the peer already, run doctor there.");
}

static void check_answer(struct json_object *facts, const struct route *route)
{
	struct echo echo = { options.address, .size = SMALL_ECHO };
	const char *address = ip_text(&options.address);

	if (echoes_exchange(&echo, 1))
		set_text(facts, "ping", echo.answered ? "answered" : "silent");
	if (!echo.answered && neighbour_is_missing(route->link, &options.address))
		report_no_peer_here("Neither a host nor a gateway answers for it on the subnet.");
	else if (!check_own_request(route) && text_is(facts, "ping", "silent"))
		NOTE("peer_silent", address, "It is on the subnet, but does not answer a ping.",
		     strfmt("ibgwctl doctor %s", address), "the gateway");
}

static void check_address(struct rtnl_link *usual, bool ok)
{
	struct route route = route_to(&options.address, NULL);
	const struct hca_port *port = hca_of_ipoib(route.link);
	const char *address = ip_text(&options.address), *fix;
	struct json_object *facts;

	if (port ? relay_uses(port) : gateways || !usual)
		return;
	facts = facts_add(route.local ? "local" : "remote");
	set_text(facts, "outside", link_name(route.link));
	set_text(facts, "via", ip_text(&route.router));
	set_text(facts, "hca", port ? port->name : NULL);
	set_text(facts, "pkey", port ? strfmt("0x%04x", ipoib_pkey(route.link)) : NULL);
	set_text(facts, "ping", NULL);
	fix = strfmt("ip route replace %s dev %s", address, link_quoted(port ? route.link : usual));
	if (route.local || !check_link_is_up(port ? route.link : usual))
		return;
	if (!port)
		PROBLEM("no_route", address, "No route leads to it over InfiniBand.", fix);
	else if (route.router.family)
		PROBLEM("via_route", address, VIA_CAUSE, fix);
	else if (ok && link_is_running(route.link))
		check_answer(facts, &route);
}

void check_host(void)
{
	struct rtnl_link *usual = NULL;
	bool all_ok = true;

	for (const struct hca_port *port = hca_ports; port; port = port->next) {
		bool ok = port->in_use && check_hca(port), addressed = false;

		if (!port->in_use || !port->infiniband)
			continue;
		for_each_link(link) {
			if (!is_used_ipoib(link, port))
				continue;
			if (ok)
				check_ipoib(port, link);
			addressed |= link_address(link, 0, NULL).family != 0;
			if (!usual && link_address(link, options.address.family, NULL).family)
				usual = link;
		}
		if (ok && !addressed && !relay_uses(port))
			NOTE("no_ipoib", port->name,
			     "No IPoIB interface here has an address, and rdma_cm needs one.");
		if (ok && addressed && !relay_uses(port) && !options.address.family &&
		    !options.passive)
			check_peer_routes(port);
		all_ok &= ok;
	}
	if (!options.address.family && usual)
		check_routes();
	else if (options.address.family && !usual && !gateways)
		fail("no IPoIB interface here has an address of the family of %s",
		     ip_text(&options.address));
	else if (options.address.family)
		check_address(usual, all_ok);
}
