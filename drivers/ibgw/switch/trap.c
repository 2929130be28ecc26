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
#define REMIND_AFTER	(2 * HZ)
#define REMINDERS	3

static bool has_waiting_port(const struct ibgw_switch *sw)
{
	int number;

	for (number = 1; number <= sw->node.last_port; number++)
		if (sw->ports[number].state == IB_PORT_INIT)
			return true;
	return false;
}

/* Not for ever: a subnet manager may have its reasons for leaving a port alone. */
static void remind(struct ibgw_switch *sw)
{
	if (!sw->reminders || time_before(jiffies, sw->last_trap + REMIND_AFTER) ||
	    !has_waiting_port(sw))
		return;
	sw->reminders--;
	sw->tables.port_state_changed = true;
	sw->node.trap_pending = true;
	sw->announced_tid = ++sw->node.trap_tid;
	sw->trap_tries = 0;
}

void ibgw_fabric_send_violation_trap(struct ibgw_fabric *fabric, struct ibgw_node *node)
{
	struct sk_buff *trap = ibgw_violation_build_trap(node);

	if (trap)
		ibgw_fabric_send_mad(fabric, node->ports, trap);
}

static void announce(struct ibgw_switch *sw)
{
	struct ibgw_node *node = &sw->node;

	if (!node->lid || !node->sm_lid)
		return;
	ibgw_fabric_send_violation_trap(sw->fabric, node);
	if (sw->announced_tid != node->trap_tid) {
		sw->announced_tid = node->trap_tid;
		sw->trap_tries = 0;
		sw->reminders = REMINDERS;
	} else if (!node->trap_pending) {
		remind(sw);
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

void ibgw_fabric_send_traps(struct ibgw_fabric *fabric)
{
	int i;

	announce(fabric->root);
	for (i = 0; i < IBGW_LEAVES && fabric->leaves[i]; i++)
		announce(fabric->leaves[i]);
}
