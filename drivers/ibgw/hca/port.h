/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_PORT_H
#define IBGW_HCA_PORT_H

#include <rdma/ib_verbs.h>

#include "hca/core/device.h"
#include "mgmt/node.h"

extern const struct ibgw_node_ops ibgw_hca_node_ops;
extern const struct ib_device_ops ibgw_hca_port_ops;

/* Unicast is counted for each CPU, so that the engines share nothing. */
static inline void ibgw_hca_count_packet(struct ibgw_hca *hca, const struct sk_buff *skb, bool out)
{
	if (likely(!ibgw_lid_is_multicast(be16_to_cpu(ibgw_skb_lrh(skb)->dlid))))
		ibgw_traffic_count(hca->port.traffic, out, 1, skb->len);
	else if (out)
		ibgw_port_count_xmit(&hca->port, skb);
	else
		ibgw_port_count_rcv(&hca->port, skb);
}

#endif /* IBGW_HCA_PORT_H */
