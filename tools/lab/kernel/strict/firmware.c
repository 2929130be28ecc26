// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Verbs that differ only in that hardware waits for its firmware, and so they may sleep. Those that
 * are missing here may sleep already, since they allocate or they deregister a region.
 */
#include <linux/delay.h>
#include <linux/moduleparam.h>

#include "hca/multicast.h"
#include "hca/port.h"
#include "strict.h"

#define LATE_STEP_MS	100
#define LATE_STEPS	300

static bool late_gids;
module_param(late_gids, bool, 0600);
MODULE_PARM_DESC(late_gids, "A work item's query of a GID ends only after the port is active");

static int strict_attach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	might_sleep();
	return ibgw_mcast_ops.attach_mcast(qp, gid, lid);
}

static int strict_detach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	might_sleep();
	return ibgw_mcast_ops.detach_mcast(qp, gid, lid);
}

static int strict_modify_port(struct ib_device *ibdev, u32 port, int mask,
			      struct ib_port_modify *change)
{
	might_sleep();
	return ibgw_hca_port_ops.modify_port(ibdev, port, mask, change);
}

static bool strict_port_is_initializing(struct ib_device *ibdev, u32 port)
{
	struct ib_port_attr attr = {};

	ibgw_hca_port_ops.query_port(ibdev, port, &attr);
	return attr.state == IB_PORT_INIT || attr.state == IB_PORT_ARMED;
}

/* ib_core has read the port's state for its cache, and stores it after this. */
static void strict_wait_for_activation(struct ib_device *ibdev, u32 port)
{
	int steps;

	for (steps = 0; steps < LATE_STEPS && strict_port_is_initializing(ibdev, port); steps++)
		msleep(LATE_STEP_MS);
	if (steps)
		msleep(LATE_STEP_MS);
}

static int strict_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	might_sleep();
	if (READ_ONCE(late_gids) && current_work())
		strict_wait_for_activation(ibdev, port);
	return ibgw_hca_port_ops.query_gid(ibdev, port, index, gid);
}

static int strict_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	might_sleep();
	return ibgw_hca_port_ops.query_pkey(ibdev, port, index, pkey);
}

static int strict_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	might_sleep();
	return ibgw_hca_port_ops.query_port(ibdev, port, attr);
}

void strict_firmware_set_ops(struct ib_device *ibdev)
{
	ibdev->ops.attach_mcast = strict_attach_mcast;
	ibdev->ops.detach_mcast = strict_detach_mcast;
	ibdev->ops.modify_port = strict_modify_port;
	ibdev->ops.query_gid = strict_query_gid;
	ibdev->ops.query_pkey = strict_query_pkey;
	ibdev->ops.query_port = strict_query_port;
}
