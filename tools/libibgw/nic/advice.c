// SPDX-License-Identifier: GPL-2.0-or-later
/* What each driver does, by Linux 6.12's source. None of it has been tried on hardware. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "advice.h"
#include "shell/quote.h"
#include "sysfs.h"

enum roce_switch {
	SWITCH_UNKNOWN,
	SWITCH_RELOAD,		/* devlink's enable_roce, which makes the interface anew */
	SWITCH_RUNTIME,		/* the same, at once */
	SWITCH_MODULE,		/* only removing the RDMA driver */
	SWITCH_FIRMWARE,	/* that, and a reset: the driver never takes the port back */
};

enum pause_filter {
	FILTER_NONE,
	FILTER_ALWAYS,		/* no private flag lifts it */
	FILTER_SPOOFCHK,	/* on an X550's virtual functions */
};

static const struct driver {
	const char *name;
	enum roce_switch roce;
	enum pause_filter pauses;
	const char *rdma_module;
} drivers[] = {
	{ "mlx5_core", SWITCH_RELOAD },
	{ "mlx5_core.sf", SWITCH_RELOAD },
	{ "mlx4_core", SWITCH_FIRMWARE, .rdma_module = "mlx4_ib" },
	{ "bnxt_en", SWITCH_MODULE, .rdma_module = "bnxt_re" },
	{ "qede", SWITCH_MODULE, .rdma_module = "qedr" },
	{ "hns3", SWITCH_MODULE, .rdma_module = "hns_roce_hw_v2" },
	{ "ice", SWITCH_RUNTIME, .pauses = FILTER_ALWAYS },
	{ "i40e", .pauses = FILTER_ALWAYS },
	{ "iavf", .pauses = FILTER_ALWAYS },
	{ "ixgbevf", .pauses = FILTER_SPOOFCHK },
	{}
};

static const struct driver *driver_of(const struct ibgw_link *nic)
{
	struct ibgw_word name = ibgw_nic_driver(nic);
	const struct driver *driver = drivers;

	while (driver->name && strcmp(driver->name, name.chars) != 0)
		driver++;
	return driver;
}

__attribute__((__format__(printf, 3, 4)))
static void append(char *text, size_t size, const char *format, ...)
{
	size_t len = strlen(text);
	va_list values;

	va_start(values, format);
	vsnprintf(text + len, size - len, format, values);
	va_end(values);
}

#define say(text, ...) append(text, sizeof(text), __VA_ARGS__)

/* Functions of one card differ only after the last dot of their addresses. */
static bool share_a_lag(struct ibgw_link *links, const struct ibgw_link *a,
			const struct ibgw_link *b)
{
	const char *dot = strrchr(a->device, '.');

	return dot && a->master == b->master && ibgw_link_master(links, a, "bond") &&
	       !strncmp(a->device, b->device, dot - a->device + 1) &&
	       driver_of(a)->roce == SWITCH_RELOAD;
}

/* Bonded ports of one ConnectX share the first one's RDMA device, and each has its own switch. */
static bool has_roce(struct ibgw_link *links, const struct ibgw_link *nic)
{
	for_each_ibgw_link(port, links)
		if ((port == nic || share_a_lag(links, nic, port)) && ibgw_nic_has_roce(port))
			return true;
	return false;
}

static void advise_release(struct ibgw_link *links, const struct ibgw_link *nic,
			   struct ibgw_advice *advice)
{
	for_each_ibgw_link(port, links) {
		char *name = port == nic || share_a_lag(links, nic, port) ?
				     ibgw_shell_quote(port->name) :
				     NULL;

		if (name)
			say(advice->fix, "%sibgwctl nic release %s", *advice->fix ? " && " : "",
			    name);
		free(name);
	}
	say(advice->by_hand, "The command turns the NIC's own RoCE off until the next boot; "
			     "ibgw-nic@.service does it at each boot.");
	if (driver_of(nic)->roce != SWITCH_RELOAD)
		return;
	say(advice->by_hand,
	    " The driver makes the interface anew, which stops its traffic%s. The command restores "
	    "its addresses, routes, forwarding, VLANs, master and place in the gateway. Repeat any "
	    "ethtool, dcb and tc settings of your own.",
	    ibgw_nic_has_vfs(nic) ? " and that of its virtual functions" : "");
}

static void advise_removal(const struct ibgw_link *nic, const struct driver *driver,
			   struct ibgw_advice *advice)
{
	if (ibgw_nic_driver_has_infiniband(nic)) {
		say(advice->by_hand,
		    "Only removing %s turns it off, and an InfiniBand port needs that module. "
		    "Reach the peers through a NIC of another kind.",
		    driver->rdma_module);
		return;
	}
	say(advice->fix, "modprobe -r %s", driver->rdma_module);
	say(advice->by_hand,
	    "The command turns RoCE off on every NIC of this kind. To keep it off, put `install %s "
	    "/bin/false` in a file in /etc/modprobe.d.%s",
	    driver->rdma_module,
	    driver->roce == SWITCH_FIRMWARE ? " Then reboot, since the firmware keeps the port." :
					      "");
}

bool ibgw_nic_keeps_roce(struct ibgw_link *links, const struct ibgw_link *nic,
			 struct ibgw_advice *advice)
{
	const struct driver *driver;

	if (!*nic->device || !has_roce(links, nic))
		return false;
	driver = driver_of(nic);
	*advice = (struct ibgw_advice){ .certain = driver->roce == SWITCH_RELOAD };
	if (advice->certain)
		say(advice->cause, "The NIC's own RoCE is on, so it keeps every packet to UDP port "
				   "4791 for itself. Pings work, and no connection reaches the "
				   "gateway.");
	else
		say(advice->cause, "The NIC's own RoCE is on. Whether this kind of NIC then keeps "
				   "forwarded packets to UDP port 4791 is unverified. If so, pings "
				   "work and connections time out.");
	if (driver->rdma_module)
		advise_removal(nic, driver, advice);
	else if (driver->roce != SWITCH_UNKNOWN)
		advise_release(links, nic, advice);
	else
		say(advice->by_hand, "Turn RoCE off as the NIC's maker describes.");
	return true;
}

bool ibgw_nic_discards_pauses(const struct ibgw_link *nic, struct ibgw_advice *advice)
{
	const struct driver *driver = driver_of(nic);

	if (driver->pauses == FILTER_NONE)
		return false;
	*advice = (struct ibgw_advice){ .certain = driver->pauses == FILTER_ALWAYS };
	say(advice->cause,
	    "With the %s driver, the NIC discards the pause frames that the gateway builds%s. "
	    "Packets are then lost when Ethernet brings more than InfiniBand takes.",
	    driver->name, advice->certain ? "" : ", if it is an X550 that checks for spoofing");
	if (advice->certain)
		say(advice->by_hand, "No setting lifts this filter. Use a NIC of another kind, or "
				     "rely on DCQCN in the RoCE hosts.");
	else
		say(advice->by_hand, "Where the physical function is, run `ip link set PF vf N "
				     "spoofchk off`. That setting cannot be seen from here, so "
				     "this message stays.");
	return true;
}
