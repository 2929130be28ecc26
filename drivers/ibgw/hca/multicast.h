/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_MULTICAST_H
#define IBGW_HCA_MULTICAST_H

#include <rdma/ib_verbs.h>

#include "hca/core/device.h"
#include "hca/core/objects.h"
#include "wire/drop.h"
#include "wire/packet.h"

extern const struct ib_device_ops ibgw_mcast_ops;

void ibgw_mcast_detach_all(struct ibgw_qp *qp);
unsigned long ibgw_mcast_engines(struct ibgw_hca *hca, const struct in6_addr *mgid);
enum ibgw_drop ibgw_mcast_input(struct ibgw_engine *engine, const struct sk_buff *skb,
				const struct ibgw_packet *pkt);

#endif /* IBGW_HCA_MULTICAST_H */
