/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_ENGINE_H
#define IBGW_HCA_ENGINE_H

#include "hca/core/objects.h"
#include "link/link.h"
#include "transport/transport.h"

extern const struct ibgw_link_ops ibgw_hca_link_ops;
extern const struct ibgw_transport_ops ibgw_qp_transport_ops;

int ibgw_engines_create(struct ibgw_hca *hca);
void ibgw_engines_destroy(struct ibgw_hca *hca);
void ibgw_qp_flush_ack(struct ibgw_qp *qp);

#endif /* IBGW_HCA_ENGINE_H */
