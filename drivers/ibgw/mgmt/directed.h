/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Directed routes, for the nodes that ib_core does not know. It does this for the HCA itself. */
#ifndef IBGW_MGMT_DIRECTED_H
#define IBGW_MGMT_DIRECTED_H

#include "node.h"

enum ibgw_dr_step {
	IBGW_DR_DISCARD,
	IBGW_DR_ARRIVED,	/* for this node's agent */
	IBGW_DR_PORT,	/* send it from port *next, with permissive LIDs */
	IBGW_DR_LID,		/* the rest of its route is by LID, to *next */
};

enum ibgw_dr_step ibgw_dr_receive(const struct ibgw_port *port, struct ib_smp *smp, u16 *next);
enum ibgw_dr_step ibgw_dr_reply(struct ib_smp *smp, u16 *next);

#endif /* IBGW_MGMT_DIRECTED_H */
