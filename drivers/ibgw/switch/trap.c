// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Telling the subnet manager that a link changed, or that a key was violated.
 *
 * OpenSM ignores a switch's traps from the tenth on, for as long as each comes within five seconds
 * of the one before. It can also miss a port that came up during its sweep.
 *
 * A trap that arrives while OpenSM discovers the subnet makes it start again, so thousands of new
 * peers would be read many times before any became active. Traps about the leaves therefore wait
 * until it is quiet, and one of them stands for all: the sweep finds the other switches by their
 * PortStateChange.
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
/* In ticks and not by the clock, so that a pause of this whole machine is not taken for silence. */
#define QUIET_TICKS	3
#define ROUTING_TICKS	20
#define TICKS_PER_LEAF	2
/* SMPs need not be a sweep's, so a trap waits only for as long as a slow sweep could take. */
#define WAIT_PER_LEAF	(2 * HZ)

static_assert(ROUTING_TICKS + IBGW_LEAVES * TICKS_PER_LEAF <= U8_MAX);

/* For how long a subnet manager may be silent in the middle of a sweep, as it computes routes. */
static unsigned int ibgw_fabric_routing_ticks(const struct ibgw_fabric *fabric)
{
	return ROUTING_TICKS + fabric->leaf_count * TICKS_PER_LEAF;
}

/* Whether a trap that has been due since @since need wait no longer for @ticks without SMPs. */
static bool ibgw_fabric_has_waited(const struct ibgw_fabric *fabric, unsigned long since,
				   unsigned int ticks)
{
	return fabric->quiet_ticks >= ticks ||
	       !time_in_range_open(jiffies, since, since + fabric->leaf_count * WAIT_PER_LEAF);
}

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
	    !ibgw_fabric_has_waited(sw->fabric, sw->last_trap,
				    ibgw_fabric_routing_ticks(sw->fabric)))
		return;
	/* A port that comes up later brings a new trap, with new renewals. */
	if (!ibgw_switch_has_port_in_init(sw)) {
		sw->renewals = 0;
		return;
	}
	sw->renewals--;
	sw->tables.port_state_changed = true;
	sw->tables.change_unread = true;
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

static bool ibgw_switch_trap_is_about_leaves(const struct ibgw_switch *sw)
{
	return sw != sw->fabric->root || sw->node.trap_tid == sw->fabric->new_leaf_tid;
}

/* Returns whether a trap that is due has to wait. */
static bool ibgw_switch_send_traps(struct ibgw_switch *sw)
{
	bool may_wait = ibgw_switch_trap_is_about_leaves(sw);
	struct ibgw_fabric *fabric = sw->fabric;
	struct ibgw_node *node = &sw->node;
	unsigned int ticks;

	if (!node->lid || !node->sm_lid)
		return false;
	ibgw_fabric_send_violation_trap(fabric, node);
	/* A sweep has seen the change, which is as good as a trap that is repressed now. */
	if (may_wait && node->trap_pending && !sw->tables.port_state_changed) {
		node->trap_pending = false;
		sw->last_trap = jiffies;
	}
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
		return false;
	/* Whoever has read the change is likely to be the subnet manager. */
	ticks = sw->tables.change_unread ? QUIET_TICKS : ibgw_fabric_routing_ticks(fabric);
	if (may_wait && !ibgw_fabric_has_waited(fabric, fabric->traps_wait_since, ticks))
		return true;

	sw->trap_tries++;
	sw->traps_in_burst++;
	sw->last_trap = jiffies;
	fabric->quiet_ticks = 0;
	fabric->traps_wait_since = jiffies;
	ibgw_fabric_send_mad(fabric, node->ports, ibgw_trap_build_link_state(node));
	return false;
}

/**
 * ibgw_fabric_send_traps() - Send the switches' traps that are due, ahead of the next tick
 * @fabric: the fabric
 *
 * Context: Under the fabric's lock.
 */
void ibgw_fabric_send_traps(struct ibgw_fabric *fabric)
{
	bool waiting;
	int i;

	lockdep_assert_held(&fabric->lock);
	waiting = ibgw_switch_send_traps(fabric->root);
	for (i = 0; i < fabric->leaf_count; i++)
		waiting |= ibgw_switch_send_traps(fabric->leaves[i]);
	if (!waiting)
		fabric->traps_wait_since = jiffies;
}
