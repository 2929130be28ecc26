/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For the channel's poll, or whoever has paused it. */
#ifndef IBGW_LINK_LANES_H
#define IBGW_LINK_LANES_H

#include "link.h"

bool ibgw_lanes_poll(struct ibgw_channel *channel, int budget);
void ibgw_lanes_reset(struct ibgw_channel *channel);
/* This one needs the channel's tx_lock too. */
void ibgw_lanes_tick(struct ibgw_channel *channel);

#endif /* IBGW_LINK_LANES_H */
