// SPDX-License-Identifier: GPL-2.0-or-later
/* A fabric's set-up and teardown, and its worker. */
#include "fabric.h"

#include <linux/rtnetlink.h>
#include <linux/utsname.h>

#include "extport.h"
#include "mad.h"
#include "mgmt/vl.h"
#include "topology.h"
#include "trap.h"

#define TICK_MS		100
#define MAD_BUDGET	64

static void ibgw_fabric_work(struct work_struct *work)
{
	struct ibgw_fabric *fabric = container_of(work, struct ibgw_fabric, work);
	int budget = MAD_BUDGET;

	mutex_lock(&fabric->lock);
	/* Another gateway may be waiting to take over from the one that is gone. */
	if (ibgw_extports_sync(fabric))
		ibgw_fabric_send_traps(fabric);
	while (budget && ibgw_fabric_process_mad(fabric))
		budget--;
	fabric->ops->work(fabric, false);
	mutex_unlock(&fabric->lock);
	if (!budget)
		ibgw_fabric_wake(fabric);
}

static void ibgw_fabric_schedule_tick(struct ibgw_fabric *fabric)
{
	queue_delayed_work(fabric->queue, &fabric->tick, msecs_to_jiffies(TICK_MS));
}

/* Most traps wait for the tick, so that one covers a batch of changes. */
static void ibgw_fabric_tick(struct work_struct *work)
{
	struct ibgw_fabric *fabric = container_of(work, struct ibgw_fabric, tick.work);

	mutex_lock(&fabric->lock);
	if (fabric->quiet_ticks < U8_MAX)
		fabric->quiet_ticks++;
	ibgw_fabric_send_traps(fabric);
	fabric->ops->work(fabric, true);
	mutex_unlock(&fabric->lock);
	ibgw_fabric_schedule_tick(fabric);
}

/**
 * ibgw_fabric_init() - Create the root switch and start the worker
 * @fabric: zeroed, apart from its speed
 * @ops: the owner's callbacks; ops->work may run before this returns
 * @guid: the root's; the other fixed nodes add an enum ibgw_guid_offset to it
 * @name: follows the host's name in the root's NodeDescription
 * @stats: the owner's counters, which must outlast the fabric
 *
 * Context: May sleep.
 * Return: 0 or -ENOMEM.
 */
int ibgw_fabric_init(struct ibgw_fabric *fabric, const struct ibgw_fabric_ops *ops, u64 guid,
		     const char *name, struct ibgw_stats __percpu *stats)
{
	struct ibgw_switch *root = ibgw_switch_alloc(fabric, guid, IBGW_ROOT_PORTS);
	int number;

	fabric->sl_maps = kvcalloc((IBGW_ROOT_PORTS + 1) * (IBGW_ROOT_PORTS + 1),
				   sizeof(*fabric->sl_maps), GFP_KERNEL);
	/*
	 * A subnet manager waits only 200 ms for an answer, and takes links down without one. The
	 * CPU that received its request may be busy forwarding, so the worker is not bound to it.
	 */
	if (root && fabric->sl_maps)
		fabric->queue = alloc_ordered_workqueue("ibgw_fabric", WQ_HIGHPRI);
	if (!fabric->queue) {
		kvfree(fabric->sl_maps);
		ibgw_switch_free(root);
		return -ENOMEM;
	}
	ibgw_node_init_sl_maps(&root->node, fabric->sl_maps);
	for (number = 1; number <= IBGW_HCA_PORT; number++)
		root->ports[number].arbitration = &fabric->arbitration[number - 1];
	scnprintf(root->node.description, sizeof(root->node.description), "%s %s",
		  utsname()->nodename, name);
	fabric->root = root;
	fabric->ops = ops;
	fabric->stats = stats;
	mutex_init(&fabric->lock);
	for (number = 0; number <= IBGW_HCA_PORT; number++)
		skb_queue_head_init(&fabric->mads[number]);
	INIT_WORK(&fabric->work, ibgw_fabric_work);
	INIT_DELAYED_WORK(&fabric->tick, ibgw_fabric_tick);
	ibgw_fabric_schedule_tick(fabric);
	return 0;
}

/**
 * ibgw_fabric_stop() - Remove all external ports and stop the worker
 * @fabric: the fabric, into which its owner sends no more packets of its own accord
 *
 * Afterwards the fabric calls none of its ops, except route_changed when the owner detaches a
 * virtual CA.
 *
 * Context: Under RTNL, without the fabric's lock.
 */
void ibgw_fabric_stop(struct ibgw_fabric *fabric)
{
	struct ibgw_extport *extport;
	int number;

	ASSERT_RTNL();
	for (number = 1; number <= IBGW_HCA_PORT; number++) {
		extport = ibgw_extport_at(fabric, number);
		if (extport)
			ibgw_extport_remove(extport);
	}
	/* With the links gone, only the tick and the worker itself can wake the worker. */
	cancel_delayed_work_sync(&fabric->tick);
	cancel_work_sync(&fabric->work);
	for (number = 0; number <= IBGW_HCA_PORT; number++)
		skb_queue_purge(&fabric->mads[number]);
}

/**
 * ibgw_fabric_destroy() - Free the switches of a stopped fabric
 * @fabric: the fabric, whose virtual CAs are detached or are never used again
 *
 * Context: May sleep.
 */
void ibgw_fabric_destroy(struct ibgw_fabric *fabric)
{
	int i;

	destroy_workqueue(fabric->queue);
	for (i = 0; i < IBGW_LEAVES; i++)
		ibgw_switch_free(fabric->leaves[i]);
	ibgw_switch_free(fabric->root);
	kvfree(fabric->sl_maps);
	mutex_destroy(&fabric->lock);
}
