// SPDX-License-Identifier: GPL-2.0-or-later
/* `nic release`: turning a NIC's own RoCE off, so that UDP port 4791 reaches Linux. */
#include <errno.h>
#include <fcntl.h>
#include <linux/devlink.h>
#include <net/if_arp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cmd.h"
#include "nic/release.h"
#include "nic/sysfs.h"

#define LAG_NAPS 100

/* mlx5 refuses while its ports form a LAG, which it ends a little after one has left the bond. */
static int reload_without_roce(struct ibgw_client *devlink, const struct snapshot *snapshot)
{
	const struct ibgw_link *nic = snapshot->nic;
	bool bonded = ibgw_link_master(snapshot->links, nic, "bond");
	int err;

	if (bonded)
		check(link_set_master(nic->index, 0));
	err = devlink_disable_roce(devlink, nic, false);
	for (int naps = 0; bonded && err == -EOPNOTSUPP && naps < LAG_NAPS; naps++) {
		nap();
		err = devlink_disable_roce(devlink, nic, false);
	}
	return err ?: devlink_reload(devlink, nic);
}

/* The switch of an OFED that lacks devlink's. */
static int write_ofed_switch(struct ibgw_client *reporter, const struct ibgw_link *nic)
{
	int file = open(ibgw_nic_path(nic, "roce_enable").chars, O_WRONLY | O_CLOEXEC);
	int err = file < 0 || write(file, "0\n", 2) < 0 ? errno : 0;

	if (file >= 0)
		close(file);
	return err ? ibgw_fail(reporter, err, "roce_enable: %s", strerror(err)) : 0;
}

/* A session that came in by this NIC hangs up meanwhile, which must not end the job halfway. */
static int switch_and_restore(struct ibgw_client *devlink, struct snapshot *snapshot, bool ofed)
{
	sigset_t all;
	int err;

	snapshot_take(snapshot);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	err = ofed ? write_ofed_switch(devlink, snapshot->nic) :
		     reload_without_roce(devlink, snapshot);
	snapshot_restore(snapshot);
	return err;
}

/* At boot the RDMA driver may be still to come, so the parameter counts as well as the device. */
static void release(struct snapshot *snapshot)
{
	const struct ibgw_link *nic = snapshot->nic;
	bool active = ibgw_nic_has_roce(nic);
	struct roce_parameter parameter = {};
	struct ibgw_client devlink = {};
	int err = 0;

	if (!ibgw_connect_to(&devlink, DEVLINK_GENL_NAME))
		parameter = devlink_read_roce(&devlink, nic);
	if (!active && !parameter.enabled)
		return;
	if (parameter.runtime)
		err = devlink_disable_roce(&devlink, nic, true);
	else if (parameter.exists || !access(ibgw_nic_path(nic, "roce_enable").chars, F_OK))
		err = switch_and_restore(&devlink, snapshot, !parameter.exists);
	else
		fail("the driver of `%s` has no switch for RoCE; `ibgwctl doctor` says what to do",
		     nic->name);
	if (err)
		fail("cannot turn RoCE off on `%s`: %s", nic->name, devlink.reason);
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
