// SPDX-License-Identifier: GPL-2.0-or-later
/* `nic release`: turning a NIC's own RoCE off, so that UDP port 4791 reaches Linux. */
#include <errno.h>
#include <linux/devlink.h>
#include <net/if_arp.h>
#include <signal.h>
#include <string.h>

#include "cmd.h"
#include "doctor/probes/probes.h"
#include "file/line.h"
#include "nic/release.h"
#include "nic/sysfs.h"

#define LAG_NAPS	100
#define PROBE_NAPS	30
#define OFED_SWITCH	"roce_enable"	/* for an OFED that lacks devlink's parameter */

struct switches {
	struct ibgw_client devlink;
	struct roce_parameter parameter;
	struct ibgw_word ofed;		/* empty if there is none */
};

/* At boot, mlx5 may have an interface before it has a devlink instance. Other NICs need none. */
static void read_switches(struct switches *switches, const struct ibgw_link *nic)
{
	bool mlx5 = !strncmp(ibgw_nic_driver(nic).chars, "mlx5", strlen("mlx5"));
	struct ibgw_client *devlink = &switches->devlink;
	int err = ibgw_connect_to(devlink, DEVLINK_GENL_NAME) ?:
		  devlink_read_roce(devlink, nic, &switches->parameter);

	for (int naps = 0; mlx5 && err == -ENODEV && naps < PROBE_NAPS; naps++) {
		nap();
		err = devlink_read_roce(devlink, nic, &switches->parameter);
	}
	ibgw_line_read(AT_FDCWD, ibgw_nic_path(nic, OFED_SWITCH).chars, switches->ofed.chars,
		       sizeof(switches->ofed.chars));
	if (err && mlx5 && !*switches->ofed.chars)
		fail("cannot ask devlink whether RoCE is on for `%s`: %s", nic->name,
		     devlink->reason);
}

/* A reload would end that mode, and take the representors and the offloaded rules along. */
static void refuse_switchdev(struct ibgw_client *devlink, const struct ibgw_link *nic)
{
	bool switchdev = false;

	if (devlink->socket && devlink_read_switchdev(devlink, nic, &switchdev))
		fail("cannot read the eswitch mode of `%s`: %s", nic->name, devlink->reason);
	if (switchdev)
		fail("the card of `%s` is in switchdev mode, which reloading its driver would end; "
		     "release the NIC before that mode is set", nic->name);
}

/* Or some later reload would turn RoCE off. The client keeps its reason. */
static void set_parameter_back(struct switches *switches, struct snapshot *snapshot)
{
	struct ibgw_client refusal = switches->devlink;

	if (devlink_set_roce(&switches->devlink, snapshot->nic, switches->parameter)) {
		ibgw_warn(&client, "cannot set enable_roce back: %s", switches->devlink.reason);
		snapshot->incomplete = true;
	}
	ibgw_fail(&switches->devlink, refusal.code, "%s", refusal.reason);
}

/* mlx5 refuses while its ports form a LAG, which it ends a little after one has left the bond. */
static int reload_without_roce(struct switches *switches, struct snapshot *snapshot)
{
	const struct roce_parameter off = {};
	const struct ibgw_link *nic = snapshot->nic;
	bool bonded = ibgw_link_master(snapshot->links, nic, "bond");
	int err;

	if (bonded)
		check(link_set_master(nic->index, 0));
	err = devlink_set_roce(&switches->devlink, nic, off);
	for (int naps = 0; bonded && err == -EOPNOTSUPP && naps < LAG_NAPS; naps++) {
		nap();
		err = devlink_set_roce(&switches->devlink, nic, off);
	}
	if (err)
		return err;
	err = devlink_reload(&switches->devlink, nic);
	if (err)
		set_parameter_back(switches, snapshot);
	return err;
}

static int write_ofed_switch(struct ibgw_client *reporter, const struct ibgw_link *nic)
{
	int err = ibgw_line_write(ibgw_nic_path(nic, OFED_SWITCH).chars, "0");

	return err ? ibgw_fail(reporter, err, OFED_SWITCH ": %s", strerror(err)) : 0;
}

/* A session that came in by this NIC hangs up meanwhile, which must not end the job halfway. */
static int switch_and_restore(struct switches *switches, struct snapshot *snapshot)
{
	sigset_t all;
	int err;

	refuse_switchdev(&switches->devlink, snapshot->nic);
	snapshot_take(snapshot);
	if (module_present(IBGW_FAMILY_NAME))
		gateways_save(snapshot);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	err = switches->parameter.exists ? reload_without_roce(switches, snapshot) :
					   write_ofed_switch(&switches->devlink, snapshot->nic);
	snapshot_restore(snapshot);
	return err;
}

/* At boot the RDMA driver may be still to come, so the switches count as well as the device. */
static void release(struct snapshot *snapshot)
{
	const struct roce_parameter off_at_once = { .runtime = true };
	const struct ibgw_link *nic = snapshot->nic;
	struct switches switches = {};
	int err = 0;

	read_switches(&switches, nic);
	if (!ibgw_nic_has_roce(nic) && !switches.parameter.enabled && *switches.ofed.chars != '1')
		return;
	if (switches.parameter.runtime)
		err = devlink_set_roce(&switches.devlink, nic, off_at_once);
	else if (switches.parameter.exists || *switches.ofed.chars)
		err = switch_and_restore(&switches, snapshot);
	else
		fail("the driver of `%s` has no switch for RoCE; `ibgwctl doctor` says what to do",
		     nic->name);
	if (err)
		fail("cannot turn RoCE off on `%s`: %s", nic->name, switches.devlink.reason);
	if (snapshot->incomplete)
		fail("RoCE is off on `%s`, but not all of its settings are restored", nic->name);
}

void nic_release(void)
{
	const char *name = take_word("the interface's name");
	int index = (int)interface_index(name);
	struct snapshot snapshot = {};

	arguments_end();
	check(ibgw_links_load(&client, &snapshot.links));
	snapshot.nic = ibgw_link_at(snapshot.links, index);
	if (!snapshot.nic || !*snapshot.nic->device)
		fail("`%s` is not a NIC's own interface; name the one beneath it", name);
	/* A reload would take the HCA from under its users. */
	if (ibgw_link_header(snapshot.nic)->ifi_type != ARPHRD_ETHER)
		fail("`%s` is not an Ethernet interface", name);
	release(&snapshot);
	print_done();
}
