/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_MGMT_KEYS_H
#define IBGW_MGMT_KEYS_H

#include "node.h"

struct sk_buff *ibgw_violation_build_trap(struct ibgw_node *node);
void ibgw_node_bad_pkey(struct ibgw_node *node, const struct ibgw_packet *pkt);
void ibgw_node_bad_qkey(struct ibgw_node *node, const struct ibgw_packet *pkt);
bool ibgw_port_has_pkey(const struct ibgw_port *port, u16 pkey, u8 direction);
bool ibgw_port_enforce(struct ibgw_port *port, struct ibgw_lrh *lrh, u8 direction);
__be64 ibgw_mkey_read(const struct ibgw_node *node, const struct ib_smp *smp);
bool ibgw_mkey_admits(struct ibgw_node *node, const struct ib_smp *smp, u16 slid);

/**
 * ibgw_port_admits() - Enforce partitions at a switch's port
 * @port: the port
 * @lrh: the packet's LRH, with the headers up to the BTH behind it
 * @direction: IBGW_ENFORCE_INBOUND or IBGW_ENFORCE_OUTBOUND
 *
 * A violation is counted, and recorded for trap 259.
 *
 * Context: Any.
 * Return: false if the caller must drop the packet.
 */
static inline bool ibgw_port_admits(struct ibgw_port *port, struct ibgw_lrh *lrh, u8 direction)
{
	u16 pkey;

	if (!(READ_ONCE(port->enforcement) & direction))
		return true;
	pkey = be16_to_cpu(ibgw_lrh_bth(lrh)->pkey);
	/* Most packets have the key at index 0, and a full member's passes in both directions. */
	return likely(pkey == READ_ONCE(port->pkeys[0]) && pkey > IBGW_PKEY_FULL) ||
	       ibgw_port_enforce(port, lrh, direction);
}

#endif /* IBGW_MGMT_KEYS_H */
