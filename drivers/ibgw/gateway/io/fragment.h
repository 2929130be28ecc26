/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fragmentation, whatever DF or IPv6 says, and the MSS clamp. "Packet too big" would lower the
 * path MTU of the sender's RDMA too. Each packet here starts at an IP header with sound lengths.
 */
#ifndef IBGW_GATEWAY_IO_FRAGMENT_H
#define IBGW_GATEWAY_IO_FRAGMENT_H

#include <linux/skbuff.h>

#include "wire/drop.h"

enum ibgw_drop ibgw_mss_clamp(struct sk_buff *skb, unsigned int mtu);
enum ibgw_drop ibgw_fragment_packet(struct sk_buff *skb, unsigned int mtu,
				    struct sk_buff_head *fragments);

#endif /* IBGW_GATEWAY_IO_FRAGMENT_H */
