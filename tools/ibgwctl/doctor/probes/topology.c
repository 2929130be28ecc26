// SPDX-License-Identifier: GPL-2.0-or-later
/* How interfaces are stacked: VLANs on their parents, and bonds and bridges on their ports. */
#include <linux/if.h>

#include "probes.h"

/* As in the kernel. */
#define MAX_NESTING 8

/* The next interface that a frame meets on its way down, if there is only one. */
struct rtnl_link *link_parent(struct rtnl_link *link)
{
	int32_t namespace;

	if (link_is(link, "veth") || !rtnl_link_get_link_netnsid(link, &namespace) ||
	    rtnl_link_get_link(link) == rtnl_link_get_ifindex(link))
		return NULL;
	return link_at(rtnl_link_get_link(link));
}

bool link_is_port_of(struct rtnl_link *port, struct rtnl_link *master)
{
	return rtnl_link_get_master(port) == rtnl_link_get_ifindex(master) &&
	       !link_is(master, "vrf") && !link_is_gateway(port) &&
	       !link_is_gateway(link_parent(port));
}

/* Whether @lower is @upper, or lies below it on the Ethernet side. */
/* NOLINTNEXTLINE(misc-no-recursion): the kernel bounds the nesting of interfaces. */
bool link_carries(struct rtnl_link *lower, struct rtnl_link *upper)
{
	struct rtnl_link *master = link_at(rtnl_link_get_master(lower));

	for (int depth = 0; upper && depth < MAX_NESTING; depth++, upper = link_parent(upper))
		if (lower == upper ||
		    (master && link_is_port_of(lower, master) && link_carries(master, upper)))
			return true;
	return false;
}

/* NULL if it has several on the Ethernet side, or none. */
struct rtnl_link *bridge_only_port(struct rtnl_link *bridge)
{
	struct rtnl_link *found = NULL;

	for_each_link(link) {
		if (found && link_is_port_of(link, bridge))
			return NULL;
		if (link_is_port_of(link, bridge))
			found = link;
	}
	return found;
}

bool link_is_running(struct rtnl_link *link)
{
	return rtnl_link_get_flags(link) & IFF_LOWER_UP;
}

bool link_has_lower(struct rtnl_link *link)
{
	for_each_link(other)
		if (other != link && link_carries(other, link))
			return true;
	return false;
}
