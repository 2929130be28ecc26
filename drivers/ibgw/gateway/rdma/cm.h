/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Connection management across the gateway. These MADs change inside, so each is verified, copied
 * and sealed anew. A request that cannot work is rejected here, where the cause is known.
 */
#ifndef IBGW_GATEWAY_RDMA_CM_H
#define IBGW_GATEWAY_RDMA_CM_H

#include "gateway/state/host.h"
#include "gateway/state/peer.h"

struct ibgw_cm_mad;
struct ibgw_gateway;

struct sk_buff *ibgw_cm_wrap(const struct ibgw_cm_mad *mad, struct ibgw_packet *pkt);
struct sk_buff *ibgw_cm_wrap_for_roce(struct ibgw_cm_mad *mad, const struct ibgw_roce_path *path,
				      u8 priority);
enum ibgw_drop ibgw_cm_verify_roce(struct sk_buff *skb, struct ibgw_packet *pkt);
enum ibgw_drop ibgw_cm_forward_to_roce(struct ibgw_gateway *gw, struct ibgw_peer *peer,
				       struct sk_buff *skb);
enum ibgw_drop ibgw_cm_reject_misdirected(struct ibgw_partition *part, struct sk_buff *skb);
enum ibgw_drop ibgw_cm_forward_to_ib(struct ibgw_gateway *gw, struct ibgw_peer *peer,
				     const struct ibgw_host *host, struct sk_buff *skb);

#endif /* IBGW_GATEWAY_RDMA_CM_H */
