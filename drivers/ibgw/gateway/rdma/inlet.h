/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An inlet: where the shortcut takes packets from an Ethernet interface.
 *
 * Linux gives whole lists only to a protocol's handler. So an inlet relabels the RoCEv2 packets for
 * a gateway's hosts as a protocol of its own, after the interface's captures and filters have seen
 * them. It does that in a netfilter hook, which leaves the interface free to join a bridge or a
 * bond. On an interface that an operator has named, it does so as the rx_handler.
 */
#ifndef IBGW_GATEWAY_RDMA_INLET_H
#define IBGW_GATEWAY_RDMA_INLET_H

#include <linux/hash.h>
#include <linux/netfilter.h>
#include <net/ipv6.h>

struct ibgw_gateway;

#define IBGW_INLET_HINT_BITS 11

/* It holds no reference to its interface, and ends when that unregisters or changes namespace. */
struct ibgw_inlet {
	struct packet_type handler;
	struct ibgw_gateway *owner;	/* that has named the interface; RTNL guards changes */
	bool used;			/* since it was last aged; any CPU may set it */

	/* RTNL guards this group. */
	bool hooked;
	struct nf_hook_ops hook;
	struct list_head list;

	/*
	 * By destination, the gateway whose shortcut could lately take such packets. Any CPU writes
	 * these, under RCU. A wrong one costs only time.
	 */
	struct ibgw_gateway *hints[1 << IBGW_INLET_HINT_BITS];
};

struct ibgw_inlet *ibgw_inlet_find_or_request(struct net_device *dev);
struct ibgw_gateway *ibgw_inlet_owner(const struct net_device *dev);
void ibgw_inlet_give_back(struct sk_buff *skb);

int ibgw_shortcut_add(struct ibgw_gateway *gw, struct net_device *dev,
		      struct netlink_ext_ack *extack);
int ibgw_shortcut_del(struct ibgw_gateway *gw, struct net_device *dev);
void ibgw_shortcuts_remove(struct ibgw_gateway *gw);
int ibgw_inlets_init(void);
void ibgw_inlets_exit(void);

/* For the packet with the IP header @ip. */
static __always_inline struct ibgw_gateway **ibgw_inlet_hint(struct ibgw_inlet *inlet,
							     const void *ip)
{
	const struct ipv6hdr *ipv6 = ip;
	const struct iphdr *ipv4 = ip;
	__be32 address = likely(ipv4->version == 4) ?
				 ipv4->daddr :
				 ipv6->daddr.s6_addr32[1] ^ ipv6->daddr.s6_addr32[3];

	return &inlet->hints[hash_32(be32_to_cpu(address), IBGW_INLET_HINT_BITS)];
}

static inline void ibgw_inlet_mark_used(struct ibgw_inlet *inlet)
{
	if (unlikely(!READ_ONCE(inlet->used)))
		WRITE_ONCE(inlet->used, true);
}

#endif /* IBGW_GATEWAY_RDMA_INLET_H */
