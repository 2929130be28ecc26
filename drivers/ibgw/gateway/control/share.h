/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Failover. The gateways of a domain have the same peers, in shares, and something outside tells
 * each which shares it owns. Only the owner attaches a peer's virtual CA. Its ownership
 * advertisements let the other gateways send with the peer's LID, and reveal a peer that has two
 * owners.
 */
#ifndef IBGW_GATEWAY_CONTROL_SHARE_H
#define IBGW_GATEWAY_CONTROL_SHARE_H

#include "gateway/state/peer.h"

struct ibgw_gateway;

/* The SA queries for whether a peer's GUID is free. The fabric's lock guards it. */
struct ibgw_takeover {
	unsigned long next;	/* the index of the peer to ask about next */
	unsigned int queries;	/* under way */
};

void ibgw_share_set(struct ibgw_gateway *gw, u8 share, bool owned);
void ibgw_share_add_peer(struct ibgw_peer *peer);
void ibgw_shares_send_queries(struct ibgw_gateway *gw);
void ibgw_shares_work(struct ibgw_gateway *gw);

#endif /* IBGW_GATEWAY_CONTROL_SHARE_H */
