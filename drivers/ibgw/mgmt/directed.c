// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A route has up to three parts: by LID to a switch, hop by hop, and by LID again. hop_ptr is 0
 * in the first, counts the hops of the second, and is hop_cnt + 1 in the third.
 */
#include "directed.h"

static enum ibgw_dr_step ibgw_dr_step_outbound(const struct ibgw_port *port, struct ib_smp *smp,
					       u16 *next)
{
	bool is_switch = port->node->forwarding;

	if (smp->hop_ptr > smp->hop_cnt)
		return IBGW_DR_ARRIVED;
	if (smp->hop_ptr)
		smp->return_path[smp->hop_ptr] = port->number;
	else if (smp->dr_slid == IB_LID_PERMISSIVE)
		return IBGW_DR_DISCARD;

	if (smp->hop_ptr++ < smp->hop_cnt) {
		*next = smp->initial_path[smp->hop_ptr];
		return is_switch ? IBGW_DR_PORT : IBGW_DR_DISCARD;
	}
	if (smp->dr_dlid == IB_LID_PERMISSIVE)
		return IBGW_DR_ARRIVED;
	*next = be16_to_cpu(smp->dr_dlid);
	return is_switch ? IBGW_DR_LID : IBGW_DR_DISCARD;
}

static enum ibgw_dr_step ibgw_dr_step_returning(struct ib_smp *smp, u16 *next)
{
	if (!smp->hop_ptr)
		return IBGW_DR_DISCARD;
	if (--smp->hop_ptr) {
		*next = smp->return_path[smp->hop_ptr];
		return IBGW_DR_PORT;
	}
	/* None of these nodes runs a manager, so no route starts here. */
	*next = be16_to_cpu(smp->dr_slid);
	return smp->dr_slid == IB_LID_PERMISSIVE ? IBGW_DR_DISCARD : IBGW_DR_LID;
}

/**
 * ibgw_dr_receive() - Advance a directed-route SMP that has reached a node
 * @port: the port at which it arrived
 * @smp: the SMP, whose hop pointer and return path are updated
 * @next: gets the port for IBGW_DR_PORT, which the caller must check, or the LID for IBGW_DR_LID
 *
 * Context: Any.
 * Return: What to do with @smp.
 */
enum ibgw_dr_step ibgw_dr_receive(const struct ibgw_port *port, struct ib_smp *smp, u16 *next)
{
	if (smp->hop_cnt >= IB_SMP_MAX_PATH_HOPS || smp->hop_ptr > smp->hop_cnt + 1)
		return IBGW_DR_DISCARD;
	if (!ib_get_smp_direction(smp))
		return ibgw_dr_step_outbound(port, smp, next);
	return port->node->forwarding ? ibgw_dr_step_returning(smp, next) : IBGW_DR_DISCARD;
}

/**
 * ibgw_dr_reply() - Start the reply to a directed-route SMP on its return path
 * @smp: the reply to an SMP for which ibgw_dr_receive() returned IBGW_DR_ARRIVED
 * @next: the request's source LID on entry; then as for ibgw_dr_receive()
 *
 * Context: Any.
 * Return: What to do with @smp.
 */
enum ibgw_dr_step ibgw_dr_reply(struct ib_smp *smp, u16 *next)
{
	return smp->dr_dlid == IB_LID_PERMISSIVE ? ibgw_dr_step_returning(smp, next) : IBGW_DR_LID;
}
