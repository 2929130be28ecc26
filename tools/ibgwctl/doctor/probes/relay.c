// SPDX-License-Identifier: GPL-2.0-or-later
/* The HCA port and the IPoIB interface that a gateway's relay uses. */
#include "probes.h"

static bool is_relay_port(const struct hca_port *port, const struct gateway *gateway)
{
	return port && gateway->relay && port->number == number_at(gateway->relay, "port") &&
	       hca_is_named(port, text_at(gateway->relay, "device"));
}

bool relay_uses(const struct hca_port *port)
{
	for_each_gateway(gateway)
		if (is_relay_port(port, gateway))
			return true;
	return false;
}

/* A port's own interface comes before its children. */
struct rtnl_link *relay_ipoib(const struct gateway *gateway)
{
	struct rtnl_link *first = NULL;

	for_each_link(link) {
		if (text_is(gateway->relay, "ipoib", link_name(link)))
			return link;
		if (!first && is_relay_port(hca_of_ipoib(link), gateway))
			first = link;
	}
	return first;
}

/* The interface that has this machine's address in the IPoIB subnet. */
struct rtnl_link *subnet_link(const struct gateway *gateway, struct rtnl_link *inside)
{
	return gateway->relay ? relay_ipoib(gateway) : inside;
}
