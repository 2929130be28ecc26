// SPDX-License-Identifier: GPL-2.0-or-later
/* The report's section on the NICs' drivers, settings and counters. */
#include <linux/if.h>

#include "doctor/checks/checks.h"
#include "doctor/physical/physical.h"
#include "report.h"

#define MAX_NICS 16

/* Not the password for Wake-on-LAN. */
#define LINK_SETTINGS \
	"^[ \t]*((Supported|Advertised|Link partner) .*|Speed|Lanes|Duplex|Auto-negotiation|Port|" \
	"Link detected):|^[ \t]*[0-9]+base"
/* Not the dump that ethtool prints for a module that it cannot decode. */
#define MODULE_READINGS \
	"^[ \t]*(Identifier|Connector|Transceiver type|Vendor (name|PN|rev)|Module|Laser|" \
	"Transmit|Rcvr|Receiver) "
#define NOT_ZERO ": [1-9][0-9]*$"

static void print_nic(struct rtnl_link *link)
{
	static const char *const queries[] = { "--driver", "--show-features", "--show-ring",
					       "--show-channels", "--show-coalesce",
					       "--show-pause", "--show-fec", "--show-priv-flags",
					       NULL };
	static const char *const dcb_parts[] = { "pfc", "ets", "app", "buffer", NULL };
	const char *name = link_name(link);

	for (const char *const *query = queries; *query; query++)
		report_program(NULL, "ethtool", *query, name);
	report_program(LINK_SETTINGS, "ethtool", name);
	report_program(NOT_ZERO, "ethtool", "--statistics", name);
	report_program(MODULE_READINGS, "ethtool", "-m", name);
	for (const char *const *part = dcb_parts; *part; part++)
		report_program(NULL, "dcb", *part, "show", "dev", name);
	report_program(NULL, "tc", "-s", "qdisc", "show", "dev", name);
}

static void add_hardware(bool running)
{
	for_each_link(link)
		if (!rtnl_link_get_type(link) && !(rtnl_link_get_flags(link) & IFF_LOOPBACK) &&
		    link_is_running(link) == running)
			phys_add(link);
}

/* First those that the doctor examines, and then the rest of the hardware. */
static void choose_nics(void)
{
	options.passive = true;
	network_load();
	hcas_load();
	gateways_load();
	host_choose_ports();
	for_each_gateway(gateway) {
		paths_add_all(gateway);
		choose_gateway_phys(gateway);
	}
	add_hardware(true);
	add_hardware(false);
}

void report_nics(void)
{
	size_t count = 0;

	choose_nics();
	report_program(NULL, "devlink", "dev", "info");
	report_program(NULL, "devlink", "dev", "param", "show");
	for_each_phy(phy)
		if (count++ < MAX_NICS)
			print_nic(phy->link);
	if (count > MAX_NICS)
		report_missing("all but the first %d of %zu", MAX_NICS, count);
}
