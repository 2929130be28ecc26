/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The gateway port's membership of each partition's broadcast group, and the netdev's carrier. */
#ifndef IBGW_GATEWAY_IO_BROADCAST_H
#define IBGW_GATEWAY_IO_BROADCAST_H

#include "gateway/state/partition.h"

struct ibgw_gateway;

void ibgw_broadcast_init(struct ibgw_partition *part);
void ibgw_broadcast_leave(struct ibgw_partition *part);
void ibgw_broadcast_event(struct ibgw_gateway *gw, enum ib_event_type event);
bool ibgw_broadcast_is_confirmed(const struct ibgw_partition *part);
void ibgw_broadcast_work(struct ibgw_gateway *gw);

#endif /* IBGW_GATEWAY_IO_BROADCAST_H */
