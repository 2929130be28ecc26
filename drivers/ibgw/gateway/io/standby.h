/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Every gateway's router hears a multicast datagram, and only one may pass it on.
 *
 * What a peer sends goes by the gateway that has its virtual CA. All else goes by the partition's
 * forwarder, which is the gateway that has the first of its peers. Only one gateway at a time has a
 * virtual CA, even while two own its share.
 */
#ifndef IBGW_GATEWAY_IO_STANDBY_H
#define IBGW_GATEWAY_IO_STANDBY_H

#include "gateway/state/partition.h"

struct ibgw_gateway;

void ibgw_standby_choose_forwarders(struct ibgw_gateway *gw);
bool ibgw_standby_is_set(const struct ibgw_partition *part);
bool ibgw_standby_skips(struct ibgw_partition *part, const struct sk_buff *skb);
enum ibgw_drop ibgw_standby_consume(struct ibgw_partition *part, struct sk_buff *skb);
void ibgw_standby_confine_multicast(struct ibgw_partition *part, struct sk_buff *skb,
				    const struct ethhdr *eth);

#endif /* IBGW_GATEWAY_IO_STANDBY_H */
