// SPDX-License-Identifier: GPL-2.0-or-later
#include "deliver.h"

#include "gateway/state/gateway.h"
#include "standby.h"

/**
 * ibgw_deliver_packet() - Have Linux receive a packet now
 * @part: the partition
 * @skb: starts at its network header, and owns the room for an Ethernet one
 * @eth: its Ethernet header
 * @priority: its priority
 *
 * It takes @skb, and sends this CPU's batch first.
 *
 * Context: RCU, with bottom halves off.
 */
void ibgw_deliver_packet(struct ibgw_partition *part, struct sk_buff *skb, const struct ethhdr *eth,
			 u8 priority)
{
	struct ibgw_gateway *gw = part->gw;
	ktime_t entered;

	lockdep_assert_in_softirq();
	ibgw_deliver_flush(gw);
	if (unlikely(is_multicast_ether_addr(eth->h_dest)))
		ibgw_standby_confine_multicast(part, skb, eth);
	skb->priority = priority;
	ibgw_deliver_count(gw, priority, 1, skb->len);
	ibgw_deliver_push_header(part, skb, eth);
	entered = ibgw_timing_hand_over(gw->stats, skb);
	netif_receive_skb(skb);
	ibgw_timing_handed_over(gw->stats, skb, entered);
}

/* Of a list's packets for one address, Linux routes only the first. */
void ibgw_deliver_send_batch(struct ibgw_gateway *gw)
{
	struct ibgw_batch *batch = this_cpu_ptr(gw->batch);
	LIST_HEAD(packets);

	lockdep_assert_in_softirq();
	list_splice(&batch->packets, &packets);
	batch->bytes = 0;
	netif_receive_skb_list(&packets);
}

/**
 * ibgw_deliver_deferred() - Queue one of the gateway's own packets for Linux to receive
 * @part: the partition
 * @skb: starts at its network header, and owns the room for an Ethernet one
 * @eth: its Ethernet header
 *
 * Safe while transmitting, which an answer would otherwise enter again. It takes @skb.
 *
 * Context: Bottom halves off.
 */
void ibgw_deliver_deferred(struct ibgw_partition *part, struct sk_buff *skb,
			   const struct ethhdr *eth)
{
	ibgw_deliver_count_received(part->gw, 1, skb->len);
	ibgw_deliver_push_header(part, skb, eth);
	skb->tstamp = 0;
	netif_rx(skb);
}
