/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_MGMT_KEYS_H
#define IBGW_MGMT_KEYS_H

#include "node.h"

struct sk_buff *ibgw_violation_build_trap(struct ibgw_node *node);
void ibgw_node_bad_pkey(struct ibgw_node *node, const struct ibgw_packet *pkt);
void ibgw_node_bad_qkey(struct ibgw_node *node, const struct ibgw_packet *pkt);
bool ibgw_port_has_pkey(const struct ibgw_port *port, u16 pkey, u8 way);
bool ibgw_port_enforce(struct ibgw_port *port, struct ibgw_lrh *lrh, u8 way);
__be64 ibgw_mkey_read(const struct ibgw_node *node, const struct ib_smp *smp);
bool ibgw_mkey_admits(struct ibgw_node *node, const struct ib_smp *smp, u16 slid);

/* Most packets have the very key at index 0, which as a full member's passes either way. */
static inline bool ibgw_port_admits(struct ibgw_port *port, struct ibgw_lrh *lrh, u8 way)
{
	u16 pkey;

	if (!(READ_ONCE(port->enforcement) & way))
		return true;
	pkey = be16_to_cpu(ibgw_lrh_bth(lrh)->pkey);
	return likely(pkey == READ_ONCE(port->pkeys[0]) && pkey > IBGW_PKEY_FULL) ||
	       ibgw_port_enforce(port, lrh, way);
}

#endif /* IBGW_MGMT_KEYS_H */
