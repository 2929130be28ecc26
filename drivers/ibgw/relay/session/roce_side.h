/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_RELAY_SESSION_ROCE_SIDE_H
#define IBGW_RELAY_SESSION_ROCE_SIDE_H

#include "message.h"
#include "relay/core/objects.h"
#include "session.h"
#include "wire/drop.h"
#include "wire/packet.h"

void ibgw_roce_side_resend(struct ibgw_session *session);
int ibgw_roce_side_send(struct ibgw_session *session, enum ibgw_cm_type type,
			union ibgw_cm_message *message);
enum ibgw_drop ibgw_roce_side_input(struct ibgw_relay_port *port,
				    const struct ibgw_relay_addrs *addrs,
				    const struct ibgw_packet *pkt);

#endif /* IBGW_RELAY_SESSION_ROCE_SIDE_H */
