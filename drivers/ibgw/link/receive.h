/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For the channel's poll, or whoever has paused it. */
#ifndef IBGW_LINK_RECEIVE_H
#define IBGW_LINK_RECEIVE_H

#include "link.h"

bool ibgw_receive_poll(struct ibgw_channel *channel, int budget);
void ibgw_receive_reset(struct ibgw_channel *channel);

#endif /* IBGW_LINK_RECEIVE_H */
