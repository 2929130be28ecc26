/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_TRANSPORT_ACK_TIMER_H
#define IBGW_TRANSPORT_ACK_TIMER_H

#include "transport.h"

void ibgw_ack_timer_start(struct ibgw_transport *xp);
void ibgw_ack_timer_note_response(struct ibgw_transport *xp);
void ibgw_ack_timer_progress(struct ibgw_transport *xp);
bool ibgw_ack_timer_expired(struct ibgw_transport *xp);
bool ibgw_ack_timer_path_congested(const struct ibgw_transport *xp);

#endif /* IBGW_TRANSPORT_ACK_TIMER_H */
