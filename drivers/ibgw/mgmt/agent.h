/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The subnet and performance management agents, which serve every kind of node. */
#ifndef IBGW_MGMT_AGENT_H
#define IBGW_MGMT_AGENT_H

#include "node.h"

#define IBGW_MAD_BAD_VALUE	IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE
#define IBGW_MAD_UNSUPPORTED	IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB

enum ibgw_mad_verdict {
	IBGW_MAD_FOREIGN,	/* untouched: it is for a manager, or for another agent */
	IBGW_MAD_CONSUMED,
	IBGW_MAD_BAD_MKEY,	/* which gets no reply */
	IBGW_MAD_REPLY,		/* the MAD has become its own reply */
};

enum ibgw_mad_verdict ibgw_agent_process(struct ibgw_port *port, struct ib_mad *mad, u16 slid);
void ibgw_mad_answer(struct ib_mad *mad, u16 status);

struct sk_buff *ibgw_mad_build_packet(const void *mad, const struct ibgw_ib_path *path, u32 qpn);
struct sk_buff *ibgw_trap_build_link_state(struct ibgw_node *node);
bool ibgw_trap_allowed(const struct ibgw_node *node);
struct sk_buff *ibgw_trap_build_change(struct ibgw_node *node);
struct sk_buff *ibgw_trap_build_security(struct ibgw_node *node, u16 number,
					 const struct ibgw_violation *violation);

static inline bool ibgw_mad_is_request(const struct ib_mad *mad)
{
	return mad->mad_hdr.method == IB_MGMT_METHOD_GET ||
	       mad->mad_hdr.method == IB_MGMT_METHOD_SET;
}

#endif /* IBGW_MGMT_AGENT_H */
