/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_PACKETS_H
#define IBGW_HCA_PACKETS_H

#include <linux/skbuff.h>

#include "hca/core/device.h"
#include "hca/core/objects.h"
#include "transport/transport.h"
#include "transport/wqe.h"
#include "wire/drop.h"
#include "wire/packet.h"

void ibgw_engine_send(struct ibgw_engine *engine, struct sk_buff *skb);
void ibgw_qp_send(struct ibgw_qp *qp, struct sk_buff *skb, struct ibgw_packet *pkt,
		  const struct ibgw_av *to, u16 pkey_index);
bool ibgw_qp_request_queued(struct ibgw_transport *xp);
void ibgw_qp_transmit(struct ibgw_transport *xp, struct sk_buff *skb, struct ibgw_packet *pkt,
		      const struct ibgw_wqe *wqe);
enum ibgw_drop ibgw_hca_parse(struct sk_buff *skb, struct ibgw_packet *pkt);
enum ibgw_drop ibgw_qp_input(struct ibgw_qp *qp, const struct sk_buff *skb,
			     const struct ibgw_packet *pkt);
enum ibgw_drop ibgw_engine_input(struct ibgw_engine *engine, const struct sk_buff *skb,
				 const struct ibgw_packet *pkt);

#endif /* IBGW_HCA_PACKETS_H */
