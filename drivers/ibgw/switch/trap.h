/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_SWITCH_TRAP_H
#define IBGW_SWITCH_TRAP_H

#include "fabric.h"

void ibgw_fabric_send_violation_trap(struct ibgw_fabric *fabric, struct ibgw_node *node);
void ibgw_fabric_send_traps(struct ibgw_fabric *fabric);

#endif /* IBGW_SWITCH_TRAP_H */
