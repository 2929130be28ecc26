// SPDX-License-Identifier: GPL-2.0-or-later
#include "netdev.h"

#include <linux/if_vlan.h>

#include "dispatch.h"
#include "ethtool.h"
#include "gateway/io/pending.h"
#include "gateway/rdma/fast_path.h"
#include "gateway/state/gateway.h"
#include "link/lib/skb.h"
#include "link/lib/timing.h"
#include "switch/fabric.h"

/*
 * Leaves @skb at its network header. Only an out-of-band VLAN tag selects a partition, since Linux
 * put it there. A tag in the frame is the sender's, as when a bridge has taken an outer tag off.
 */
static bool ibgw_netdev_pull_header(struct sk_buff *skb, struct ethhdr *eth)
{
	if (unlikely(!pskb_may_pull(skb, ETH_HLEN)))
		return false;
	*eth = *(struct ethhdr *)skb->data;
	__skb_pull(skb, ETH_HLEN);
	skb_reset_network_header(skb);
	return true;
}

static noinline bool ibgw_netdev_slow_path(struct ibgw_gateway *gw, struct sk_buff *skb,
					   const struct ethhdr *eth)
{
	struct ibgw_packet pkt = {};
	enum ibgw_drop drop;

	ibgw_scrub(skb);
	drop = ibgw_pending_order(gw, skb, eth) ?: ibgw_dispatch_from_ethernet(gw, skb, eth, &pkt);
	if (unlikely(drop))
		ibgw_dispatch_drop_or_queue(gw, skb, eth, drop);
	return !drop;
}

netdev_tx_t ibgw_netdev_start_xmit(struct sk_buff *skb, struct net_device *dev)
{
	struct ibgw_gateway *gw = netdev_priv(dev);
	struct ethhdr eth __aligned(2);
	unsigned int len = skb->len;

	if (unlikely(!ibgw_netdev_pull_header(skb, &eth))) {
		ibgw_fabric_drop(&gw->fabric, skb, IBGW_DROP_TRUNCATED);
		return NETDEV_TX_OK;
	}
	ibgw_timing_enter(gw->stats, skb);
	/* A redirect may have gone round ibgw_select_queue(). */
	skb->priority %= IBGW_PRIORITIES;

	rcu_read_lock();
	if (ibgw_fast_path_from_netdev(gw, skb, &eth) || ibgw_netdev_slow_path(gw, skb, &eth))
		dev_sw_netstats_tx_add(dev, 1, len);
	rcu_read_unlock();
	return NETDEV_TX_OK;
}

int ibgw_netdev_open(struct net_device *dev)
{
	netif_tx_start_all_queues(dev);
	return 0;
}

/* No checksum or segmentation offload: translation needs finished packets, one to a buffer. */
void ibgw_netdev_setup(struct net_device *dev)
{
	ether_setup(dev);
	eth_hw_addr_random(dev);
	dev->ethtool_ops = &ibgw_ethtool_ops;
	dev->needs_free_netdev = true;
	dev->priv_flags &= ~IFF_TX_SKB_SHARING;
	dev->priv_flags |= IFF_LIVE_ADDR_CHANGE | IFF_NO_QUEUE;
	dev->vlan_features = NETIF_F_SG | NETIF_F_FRAGLIST | NETIF_F_HIGHDMA;
	dev->features = dev->vlan_features | NETIF_F_HW_VLAN_CTAG_TX | NETIF_F_HW_VLAN_CTAG_RX;
	ibgw_netdev_transmit_unlocked(dev);
	dev->mtu = IBGW_NETDEV_MTU;
	dev->max_mtu = ETH_MAX_MTU;
	/* Its carriers and its peers' routes belong to this namespace. */
	ibgw_netdev_pin_namespace(dev);
}
