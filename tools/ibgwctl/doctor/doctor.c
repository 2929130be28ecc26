// SPDX-License-Identifier: GPL-2.0-or-later
/* The order of a run: find what to check, sample the counters twice, check, and print. */
#include <math.h>
#include <signal.h>
#include <time.h>

#include "checks/checks.h"
#include "module/version.h"
#include "physical/physical.h"

/* A longer wait would look like a hang. */
#define QUIET_INTERVAL	3

struct doctor_options options = { .vlan = -1, .interval_asked = 1, .drift_db = 1 };

void choose_gateway_phys(const struct gateway *gateway)
{
	for_each_item(port, gateway->ports[0])
		phys_add_carrier(link_at(number_at(port, "carrier_index")));
	for_each_item(uplink, options.address.family ? NULL : gateway->uplinks[0])
		phys_add(link_at(number_at(uplink, "uplink_index")));
	for_each_path(path, gateway)
		phys_add(path->outside);
}

static void choose_targets(void)
{
	network_load();
	hcas_load();
	gateways_load();
	if (!host_choose_ports() && !gateways && !options.devices[0] &&
	    !*ibgw_module_version().warning)
		fail("this network namespace has no gateway and no RDMA port; name a `device`");
	if (options.address.family)
		address_choose_paths();
	for_each_gateway(gateway) {
		if (options.gateway && options.gateway != rtnl_link_get_ifindex(gateway->link))
			continue;
		if (!options.address.family)
			paths_add_all(gateway);
		if (gateway->examined)
			choose_gateway_phys(gateway);
	}
	for (const char *const *name = options.devices; *name; name++)
		phys_add(link_at(interface_index(*name)));
}

static void sample_all(int sample)
{
	phys_sample(sample);
	hcas_sample(sample);
	reverse_path_sample(sample);
	for_each_gateway(gateway)
		gateway_sample(gateway, sample);
	if (!options.passive)
		duplicates_ask(sample);
}

/* SIGINT ends it early, so that one can reproduce a fault and then have the result. */
static void wait_for_interval(void)
{
	double end = seconds_now() + options.interval, left;
	sigset_t interrupt, before;

	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	sigprocmask(SIG_BLOCK, &interrupt, &before);
	if (options.interval > QUIET_INTERVAL)
		fprintf(stderr, "watching the counters for %g s, or until Ctrl-C\n",
			options.interval);
	while ((left = end - seconds_now()) > 0) {
		struct timespec time = { (time_t)left, (long)(fmod(left, 1) * 1e9) };

		if (sigtimedwait(&interrupt, NULL, &time) == SIGINT)
			break;
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
}

static void watch_counters(void)
{
	double start = seconds_now();

	sample_all(0);
	if (!options.interval)
		return;
	wait_for_interval();
	options.interval = seconds_now() - start;
	sample_all(1);
}

/* Causes come first, since the counters' checks leave out what those explain. */
static void check_all(void)
{
	check_version();
	check_host();
	for_each_gateway(gateway) {
		if (!gateway->examined)
			continue;
		if (!gateway->relay)
			check_subnet(gateway);
		else if (!check_relay(gateway))
			continue;
		check_routing(gateway);
		check_roce_port(gateway);
	}
	if (!options.passive) {
		check_memlock();
		check_reach();
		check_duplicates();
		/* An answer would go to either of the two machines. */
		if (!problem_found("duplicate_address"))
			check_answers();
	}
	for_each_gateway(gateway) {
		check_silent_peers(gateway);
		if (!gateway->examined)
			continue;
		check_incidents(gateway);
		check_loss(gateway);
		if (!gateway->relay)
			check_lossless(gateway);
	}
	check_physical();
	check_baseline();
	for_each_gateway(gateway) {
		if (!gateway->examined)
			continue;
		check_unverified_nics(gateway);
		check_pause_filters(gateway);
		check_pauses(gateway);
		check_relay_counters(gateway);
		check_gateway_drops(gateway);
	}
	for (const struct hca_port *port = hca_ports; port; port = port->next)
		check_hca_drops(port);
}

void doctor_examine(void)
{
	choose_targets();
	watch_counters();
	check_all();
}

/* Returns true if it found no problem. */
bool doctor_run(void)
{
	baseline_load();
	doctor_examine();
	baseline_save();
	return findings_print();
}
