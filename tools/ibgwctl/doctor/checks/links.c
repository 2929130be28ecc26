// SPDX-License-Identifier: GPL-2.0-or-later
/* Interfaces that are down, or that rest on one that is, and bridges. */
#include <linux/if.h>
#include <linux/if_bridge.h>
#include <linux/rtnetlink.h>
#include <netlink/route/link/bridge.h>

#include "checks.h"

bool check_link_is_up(struct rtnl_link *link)
{
	return rtnl_link_get_flags(link) & IFF_UP ||
	       PROBLEM("link_down", link_name(link), "The interface is switched off.",
		       strfmt("ip link set dev %s up", link_quoted(link)));
}

/* Names what is lowest, since all above it loses its carrier too. */
static bool blame_below(struct rtnl_link *upper)
{
	for_each_link(link) {
		if (link_is_running(link) || !link_carries(link, upper) ||
		    (link != upper && !check_link_is_up(link)) || link_has_lower(link))
			continue;
		PROBLEM("no_carrier", link_name(link),
			"The interface has no carrier: its cable is out, or the far end is off.",
			"ip link set dev " ASK_IFACE " up", AT_FAR_END,
			"Plug the cable in. IFACE is its interface at the far end.");
	}
	return false;
}

bool check_link(struct rtnl_link *link)
{
	struct rtnl_link *parent = link_parent(link);

	if (link_is_running(link))
		return true;
	if ((parent && !check_link_is_up(parent)) || !check_link_is_up(link))
		return false;
	return blame_below(link);
}

static void read_filtering(struct nlmsghdr *message, void *filtering)
{
	struct nlattr *info = nlmsg_find_attr(message, sizeof(struct ifinfomsg), IFLA_LINKINFO);

	*(bool *)filtering = attribute_number(
		attribute_in(attribute_in(info, IFLA_INFO_DATA), IFLA_BR_VLAN_FILTERING));
}

static bool port_passes(struct rtnl_link *port, struct rtnl_link *bridge, unsigned int vlan)
{
	struct rtnl_link_bridge_vlan *vlans;
	static struct nl_cache *ports;
	struct nl_msg *request;
	bool filtering = false;

	if (rtnl_link_build_get_request(rtnl_link_get_ifindex(bridge), NULL, &request) ||
	    kernel_request(NETLINK_ROUTE, request, read_filtering, &filtering) || !filtering ||
	    (!ports && rtnl_link_alloc_cache(kernel_socket(NETLINK_ROUTE), AF_BRIDGE, &ports)))
		return true;
	port = rtnl_link_get(ports, rtnl_link_get_ifindex(port));
	vlans = port ? rtnl_link_bridge_get_port_vlan(port) : NULL;
	return vlans && vlans->vlan_bitmap[vlan / 32] & 1U << vlan % 32;
}

/* @port is the gateway's, and has @vlan's frames tagged unless that is zero. */
bool check_bridge(struct rtnl_link *port, unsigned int vlan)
{
	struct rtnl_link *bridge = link_master(port, "bridge");
	bool running = false;

	if (!check_link_is_up(bridge))
		return false;
	if (!link_has_lower(bridge))
		return PROBLEM("bridge_alone", link_name(bridge),
			       "The bridge has no Ethernet port.",
			       strfmt("ip link set dev " ASK_IFACE " master %s",
				      link_quoted(bridge)),
			       .by_hand = "IFACE is the interface toward the RoCE hosts.");
	for_each_link(other)
		running |= link_is_port_of(other, bridge) && link_is_running(other);
	if (!running)
		return blame_below(bridge);
	return !vlan || port_passes(port, bridge, vlan) ||
	       PROBLEM("bridge_vlan", link_name(port),
		       strfmt("The bridge filters VLAN %u out at this port.", vlan),
		       strfmt("bridge vlan add dev %s vid %u", link_quoted(port), vlan));
}
