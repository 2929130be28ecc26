/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Failover. The gateways of a domain have the same peers, in shares, and something outside tells
 * each which shares it owns. Only the owner attaches a peer's virtual CA. It tells the others in
 * claims, by which they can send in the peer's name, and by which two owners find each other out.
 */
#ifndef IBGW_GATEWAY_CONTROL_SHARE_H
#define IBGW_GATEWAY_CONTROL_SHARE_H

#include "gateway/state/peer.h"

struct ibgw_gateway;

/* The questions to the SA whether a peer's GUID is free. The fabric's lock guards it. */
struct ibgw_takeover {
	unsigned long next;	/* the index of the peer to ask about next */
	unsigned int queries;	/* under way */
};

void ibgw_share_set(struct ibgw_gateway *gw, u8 share, bool owned);
void ibgw_share_add_peer(struct ibgw_peer *peer);
void ibgw_shares_work(struct ibgw_gateway *gw);

#endif /* IBGW_GATEWAY_CONTROL_SHARE_H */
