/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_TRANSPORT_ACKNOWLEDGE_H
#define IBGW_TRANSPORT_ACKNOWLEDGE_H

#include "transport.h"
#include "wire/drop.h"
#include "wire/packet.h"

enum ibgw_drop ibgw_requester_input(struct ibgw_transport *xp, const struct ibgw_packet *pkt);

#endif /* IBGW_TRANSPORT_ACKNOWLEDGE_H */
