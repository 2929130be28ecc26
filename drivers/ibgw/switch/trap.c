// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Telling the subnet manager that a link changed, or that a key was violated.
 *
 * OpenSM ignores a switch's traps from the tenth on, for as long as each comes within five seconds
 * of the one before. It also clears PortStateChange without a second look, and so can miss a port
 * that came up during its sweep.
 */
#include "trap.h"

#include "internal.h"
#include "mad.h"
#include "mgmt/agent.h"
#include "mgmt/keys.h"

#define BURST_LIMIT	9
#define BURST_GAP	msecs_to_jiffies(5500)
#define RESEND_AFTER	HZ
#define TRIES		3
#define RENEW_AFTER	(2 * HZ)
#define RENEWALS	3

static bool ibgw_switch_has_port_in_init(const struct ibgw_switch *sw)
{
	int number;

	for (number = 1; number <= sw->node.last_port; number++)
		if (sw->ports[number].state == IB_PORT_INIT)
			return true;
	return false;
}

/* Not for ever: a subnet manager may have its reasons for leaving a port alone. */
static void ibgw_switch_renew_trap(struct ibgw_switch *sw)
{
	if (!sw->renewals || time_before(jiffies, sw->last_trap + RENEW_AFTER) ||
	    !ibgw_switch_has_port_in_init(sw))
		return;
	sw->renewals--;
	sw->tables.port_state_changed = true;
	sw->node.trap_pending = true;
	sw->sent_tid = ++sw->node.trap_tid;
	sw->trap_tries = 0;
}

void ibgw_fabric_send_violation_trap(struct ibgw_fabric *fabric, struct ibgw_node *node)
{
	struct sk_buff *trap = ibgw_violation_build_trap(node);

	lockdep_assert_held(&fabric->lock);
	if (trap)
		ibgw_fabric_send_mad(fabric, node->ports, trap);
}

static void ibgw_switch_send_traps(struct ibgw_switch *sw)
{
	struct ibgw_node *node = &sw->node;

	if (!node->lid || !node->sm_lid)
		return;
	ibgw_fabric_send_violation_trap(sw->fabric, node);
	if (sw->sent_tid != node->trap_tid) {
		sw->sent_tid = node->trap_tid;
		sw->trap_tries = 0;
		sw->renewals = RENEWALS;
	} else if (!node->trap_pending) {
		ibgw_switch_renew_trap(sw);
	}
	if (!time_in_range(jiffies, sw->last_trap, sw->last_trap + BURST_GAP))
		sw->traps_in_burst = 0;
	if (!node->trap_pending || sw->trap_tries == TRIES || sw->traps_in_burst == BURST_LIMIT ||
	    (sw->trap_tries && time_before(jiffies, sw->last_trap + RESEND_AFTER)))
		return;

	sw->trap_tries++;
	sw->traps_in_burst++;
	sw->last_trap = jiffies;
	ibgw_fabric_send_mad(sw->fabric, node->ports, ibgw_trap_build_link_state(node));
}

/**
 * ibgw_fabric_send_traps() - Send the switches' traps that are due, ahead of the next tick
 * @fabric: the fabric
 *
 * Context: Under the fabric's lock.
 */
void ibgw_fabric_send_traps(struct ibgw_fabric *fabric)
{
	int i;

	lockdep_assert_held(&fabric->lock);
	ibgw_switch_send_traps(fabric->root);
	for (i = 0; i < IBGW_LEAVES && fabric->leaves[i]; i++)
		ibgw_switch_send_traps(fabric->leaves[i]);
}
