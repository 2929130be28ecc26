/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The SNMP subagent. If it cannot start, the daemon exits. */
#ifndef IBGW_IBGWD_SNMP_AGENTX_H
#define IBGW_IBGWD_SNMP_AGENTX_H

void agentx_start(void);
void agentx_stop(void);

#endif /* IBGW_IBGWD_SNMP_AGENTX_H */
