// SPDX-License-Identifier: GPL-2.0-or-later
/* A module of another version than this program's, as after an upgrade without a reboot. */
#include <linux/if.h>
#include <netlink/route/link/vlan.h>

#include "checks.h"
#include "module/version.h"

#define NO_GATEWAYS "printf 'version: 1\\ngateways: []\\n'"

static const char *hcas_fix(void)
{
	const char *fix = "";

	for (const struct hca_port *port = hca_ports; port; port = port->next)
		if (port->software && port->carrier)
			fix = strfmt("%s && rdma link add %s type ibgw netdev %s", fix,
				     shell_quote(port->device), link_quoted(port->carrier));
	return fix;
}

static const char *settings_fix(struct rtnl_link *link)
{
	struct rtnl_link *master = link_at(rtnl_link_get_master(link));
	const char *fix = strfmt(" && ip link set dev %s mtu %u%s%s", link_quoted(link),
				 rtnl_link_get_mtu(link),
				 master ? strfmt(" master %s", link_quoted(master)) : "",
				 rtnl_link_get_flags(link) & IFF_UP ? " up" : "");

	for_each_item(address, link_addresses(link))
		fix = strfmt("%s && ip address add %s dev %s", fix, json_object_get_string(address),
			     link_quoted(link));
	return fix;
}

/* The interfaces go with the module, and the configuration does not have their settings. */
static const char *interfaces_fix(const struct gateway *gateway)
{
	const char *fix = settings_fix(gateway->link);

	for_each_link(link)
		if (link_is(link, "vlan") && link_parent(link) == gateway->link)
			fix = strfmt("%s && ip link add link %s name %s type vlan id %d%s", fix,
				     gateway->quoted, link_quoted(link),
				     rtnl_link_vlan_get_id(link), settings_fix(link));
	return gateway->relay ? strfmt("%s && %s", fix, steering_fix(gateway)) : fix;
}

/*
 * It starts only if the right module is there to load. A qdisc holds the module, so everything is
 * removed first; and it is restored even if something else still holds the module.
 */
static const char *reload_fix(void)
{
	const char *fix = strfmt("modinfo -F version ibgw | grep -Fx " IBGW_VERSION
				 " && f=$(mktemp) && ibgwctl save > \"$f\" && %s | ibgwctl apply -"
				 " && { rmmod ibgw && modprobe ibgw%s; ibgwctl apply \"$f\"; }",
				 NO_GATEWAYS, hcas_fix());

	for_each_gateway(gateway)
		fix = strfmt("%s%s", fix, interfaces_fix(gateway));
	return strfmt("%s && rm \"$f\"", fix);
}

void check_version(void)
{
	const struct ibgw_module_version loaded = ibgw_module_version();
	struct program_result installed;
	const char *first = "";

	if (!*loaded.warning)
		return;
	installed = program_run("modinfo", "-F", "version", "ibgw");
	if (!same_text(installed.output, IBGW_VERSION "\n"))
		first = "First install the module and the programs from the same version: the "
			"module that is installed for this kernel is not " IBGW_VERSION ". ";
	PROBLEM("module_version", "module ibgw",
		strfmt("The loaded module has version %s, and this ibgwctl has " IBGW_VERSION
		       ", so commands may fail and findings may be missing.", loaded.text),
		reload_fix(),
		.by_hand = strfmt("%sThe command reloads the module, which ends all connections. "
				  "If you have routes of your own through a gateway, IPoIB on a "
				  "software HCA, or ibgw in other namespaces, reboot instead.",
				  first));
}
