/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_TRANSPORT_RESPONDER_H
#define IBGW_TRANSPORT_RESPONDER_H

#include "transport.h"
#include "wire/drop.h"
#include "wire/headers.h"
#include "wire/packet.h"

void ibgw_responder_open_write(struct ibgw_transport *xp, const struct ibgw_reth *reth);
bool ibgw_responder_write_fits(const struct ibgw_transport *xp, const struct ibgw_packet *pkt);
enum ibgw_drop ibgw_responder_input(struct ibgw_transport *xp, const struct ibgw_packet *pkt);

#endif /* IBGW_TRANSPORT_RESPONDER_H */
