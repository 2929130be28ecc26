/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Failover. The gateways of a domain have the same peers, in shares, and something outside tells
 * each which shares it owns. Only the owner attaches a peer's virtual CA. It tells the others in
 * claims, by which they can send in the peer's name, and by which two owners find each other out.
 */
#ifndef IBGW_GATEWAY_SHARE_H
#define IBGW_GATEWAY_SHARE_H

#include "peer.h"

/* share.c */
void ibgw_share_set(struct ibgw_gateway *gw, u8 share, bool owned);
bool ibgw_share_wants(const struct ibgw_peer *peer);
/* Under the fabric's lock. */
void ibgw_share_enter(struct ibgw_peer *peer);
void ibgw_shares_work(struct ibgw_gateway *gw);

/*
 * standby.c. Every gateway's router hears a multicast datagram, and only one may pass it on. The
 * first is under the fabric's lock.
 */
void ibgw_share_choose_forwarders(struct ibgw_gateway *gw);
bool ibgw_share_is_standby(const struct ibgw_partition *part);
bool ibgw_share_is_standby_for(struct ibgw_partition *part, const struct sk_buff *skb);
enum ibgw_drop ibgw_share_leave_multicast(struct ibgw_partition *part, struct sk_buff *skb);
void ibgw_share_confine_multicast(struct ibgw_partition *part, struct sk_buff *skb,
				  const struct ethhdr *eth);

/* claim.c */
enum ibgw_drop ibgw_claims_receive(struct ibgw_partition *part, struct sk_buff *skb);
void ibgw_claims_work(struct ibgw_gateway *gw);

static inline bool ibgw_share_owned(const struct ibgw_gateway *gw, u8 share)
{
	return READ_ONCE(gw->shares_owned) & BIT(share);
}

#endif /* IBGW_GATEWAY_SHARE_H */
