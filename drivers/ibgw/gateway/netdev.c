// SPDX-License-Identifier: GPL-2.0-or-later
#include "netdev.h"

#include <linux/if_vlan.h>

#include "dispatch.h"
#include "ethtool.h"
#include "gateway/cache/flow_cache.h"
#include "gateway/control/probe.h"
#include "gateway/io/deliver.h"
#include "gateway/io/pending.h"
#include "gateway/rdma/fast_path.h"
#include "gateway/rdma/flow.h"
#include "gateway/state/flow_stats.h"
#include "gateway/state/gateway.h"
#include "qos/netdev.h"
#include "setup.h"

/*
 * Leaves @skb at its network header. Only a tag that is out of band names a partition, since that
 * is Linux's word. One in the frame is its sender's, as when a bridge has taken an outer tag off.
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
					   const struct ethhdr *eth, struct ibgw_packet *pkt)
{
	enum ibgw_drop drop;

	ibgw_scrub(skb);
	drop = ibgw_pending_order(gw, skb, eth) ?: ibgw_dispatch_from_ethernet(gw, skb, eth, pkt);
	if (unlikely(drop))
		ibgw_dispatch_drop_or_queue(gw, skb, eth, drop);
	return !drop;
}

static netdev_tx_t start_xmit(struct sk_buff *skb, struct net_device *dev)
{
	struct ibgw_gateway *gw = netdev_priv(dev);
	struct ethhdr eth __aligned(2);
	unsigned int len = skb->len;
	struct ibgw_packet pkt;

	if (unlikely(!ibgw_netdev_pull_header(skb, &eth))) {
		ibgw_fabric_drop(&gw->fabric, skb, IBGW_DROP_TRUNCATED);
		return NETDEV_TX_OK;
	}
	ibgw_timing_enter(gw->stats, skb);
	/* A redirect may have gone round ibgw_select_queue(). */
	skb->priority %= IBGW_PRIORITIES;

	rcu_read_lock();
	if (ibgw_fast_path_from_netdev(gw, skb, &eth, &pkt) ||
	    ibgw_netdev_slow_path(gw, skb, &eth, &pkt))
		dev_sw_netstats_tx_add(dev, 1, len);
	rcu_read_unlock();
	return NETDEV_TX_OK;
}

static int open(struct net_device *dev)
{
	netif_tx_start_all_queues(dev);
	return 0;
}

/* Outside RTNL, which closing an ICMPv6 socket may take. */
static void destruct(struct net_device *dev)
{
	struct ibgw_gateway *gw = netdev_priv(dev);

	ibgw_prober_destroy(gw);
	ibgw_qos_destroy(&gw->qos);
	ibgw_flow_cache_destroy(&gw->flow_cache);
	ibgw_flow_stats_destroy(gw);
	free_percpu(gw->batch);
	free_percpu(gw->stats);
	free_percpu(dev->tstats);
}

static int init(struct net_device *dev)
{
	struct ibgw_gateway *gw = netdev_priv(dev);
	int err;

	BUILD_BUG_ON(offsetof(struct ibgw_gateway, qos));
	netdev_lockdep_set_classes(dev);
	gw->stats = ibgw_stats_alloc(dev->name);
	dev->tstats = netdev_alloc_pcpu_stats(struct pcpu_sw_netstats);
	gw->batch = alloc_percpu(struct ibgw_batch);
	err = gw->stats && dev->tstats && gw->batch ? 0 : -ENOMEM;
	err = err ?: ibgw_flow_stats_init(gw) ?:
	      ibgw_flow_cache_init(&gw->flow_cache, &ibgw_flow_ops, gw->stats) ?:
	      ibgw_gateway_start(gw);
	if (err)
		destruct(dev);
	return err;
}

static void uninit(struct net_device *dev)
{
	ibgw_gateway_stop(netdev_priv(dev));
}

static const struct net_device_ops netdev_ops = {
	.ndo_init = init,
	.ndo_uninit = uninit,
	.ndo_open = open,
	.ndo_start_xmit = start_xmit,
	.ndo_select_queue = ibgw_select_queue,
	.ndo_setup_tc = ibgw_setup_tc,
	.ndo_get_stats64 = dev_get_tstats64,
	.ndo_set_mac_address = eth_mac_addr,
	.ndo_validate_addr = eth_validate_addr,
};

/* No checksum or segmentation offload: translation needs finished packets, one to a buffer. */
void ibgw_netdev_setup(struct net_device *dev)
{
	ether_setup(dev);
	eth_hw_addr_random(dev);
	dev->netdev_ops = &netdev_ops;
	dev->ethtool_ops = &ibgw_ethtool_ops;
	dev->needs_free_netdev = true;
	dev->priv_destructor = destruct;
	dev->priv_flags &= ~IFF_TX_SKB_SHARING;
	dev->priv_flags |= IFF_LIVE_ADDR_CHANGE | IFF_NO_QUEUE;
	dev->vlan_features = NETIF_F_SG | NETIF_F_FRAGLIST | NETIF_F_HIGHDMA;
	dev->features = dev->vlan_features | NETIF_F_HW_VLAN_CTAG_TX | NETIF_F_HW_VLAN_CTAG_RX;
	ibgw_netdev_transmit_unlocked(dev);
	/* For the shortcut to learn. */
	netif_keep_dst(dev);
	dev->mtu = IBGW_NETDEV_MTU;
	dev->max_mtu = ETH_MAX_MTU;
	/* Its carriers and its peers' routes belong to this namespace. */
	ibgw_netdev_pin_namespace(dev);
}
