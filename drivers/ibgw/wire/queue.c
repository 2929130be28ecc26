// SPDX-License-Identifier: GPL-2.0-or-later
#include "queue.h"

#define WEIGHT_SHIFT 16

const struct ibgw_classes ibgw_equal_classes = {
	.members = { BIT(0), BIT(1), BIT(2), BIT(3), BIT(4), BIT(5), BIT(6), BIT(7) },
	.weights = { 1, 1, 1, 1, 1, 1, 1, 1 },
};

static int ibgw_arbiter_find_earliest(struct ibgw_arbiter *arbiter, u8 candidates)
{
	int class, best = -1;

	for (class = 0; class < IBGW_PRIORITIES; class++) {
		if (!(candidates & BIT(class)))
			continue;
		/* A class earns nothing while it has nothing to send. The clock may wrap. */
		if (arbiter->starts[class] - arbiter->now > (u64)1 << 48)
			arbiter->starts[class] = arbiter->now;
		if (best < 0 ||
		    arbiter->starts[class] - arbiter->now < arbiter->starts[best] - arbiter->now)
			best = class;
	}
	arbiter->now = arbiter->starts[best];
	return best;
}

/**
 * ibgw_arbiter_pick() - Choose the queue that sends next
 * @arbiter: the state, which starts as zeros
 * @classes: the schedule
 * @ready: a bit for each queue that could send
 *
 * Return: the queue, or -1 if none of @ready is in a class.
 */
int ibgw_arbiter_pick(struct ibgw_arbiter *arbiter, const struct ibgw_classes *classes, u8 ready)
{
	u8 waiting = 0, weighted = 0;
	int class, queue;

	for (class = 0; class < IBGW_PRIORITIES; class++) {
		if (classes->members[class] & ready)
			waiting |= BIT(class);
		if (classes->weights[class])
			weighted |= BIT(class);
	}
	if (!waiting)
		return -1;
	if (waiting & classes->strict)
		class = fls(waiting & classes->strict) - 1;
	else
		class = ibgw_arbiter_find_earliest(arbiter, waiting & weighted ?: waiting);

	queue = arbiter->last_queue[class];
	do {
		queue = (queue + 1) % IBGW_PRIORITIES;
	} while (!(classes->members[class] & ready & BIT(queue)));
	arbiter->last_queue[class] = queue;
	arbiter->last_class = class;
	return queue;
}

/**
 * ibgw_arbiter_charge() - Account for the packet that the last pick sent
 * @arbiter: the state
 * @classes: the schedule of that pick
 * @len: the packet's, in bytes
 */
void ibgw_arbiter_charge(struct ibgw_arbiter *arbiter, const struct ibgw_classes *classes,
			 unsigned int len)
{
	u8 class = arbiter->last_class;

	if (!(classes->strict & BIT(class)))
		arbiter->starts[class] += div_u64((u64)len << WEIGHT_SHIFT,
						  classes->weights[class] ?: 1);
}
