// SPDX-License-Identifier: GPL-2.0-or-later
/* The Ethernet interface that stands for the InfiniBand subnet. */
#include <linux/if_vlan.h>

#include "express.h"
#include "host.h"
#include "learn.h"
#include "qos/netdev.h"
#include "share.h"

static __always_inline void dress(struct ibgw_partition *part, struct sk_buff *skb,
				  const struct ethhdr *eth)
{
	struct ibgw_gateway *gw = part->gw;

	if (part->vlan)
		__vlan_hwaccel_put_tag(skb, htons(ETH_P_8021Q),
				       part->vlan | skb->priority << VLAN_PRIO_SHIFT);
	else
		__vlan_hwaccel_clear_tag(skb);
	memcpy(__skb_push(skb, ETH_HLEN), eth, ETH_HLEN);
	dev_sw_netstats_rx_add(gw->dev, skb->len);

	skb->pkt_type = PACKET_HOST;
	skb->protocol = eth_type_trans(skb, gw->dev);
	skb_clear_hash(skb);
	skb_set_queue_mapping(skb, 0);
}

/* @skb starts at its network header, and owns the room for an Ethernet one. */
void ibgw_netdev_forward(struct ibgw_partition *part, struct sk_buff *skb, const struct ethhdr *eth,
			 u8 priority)
{
	struct ibgw_gateway *gw = part->gw;
	ktime_t entered;

	ibgw_netdev_flush(gw);
	if (unlikely(is_multicast_ether_addr(eth->h_dest)))
		ibgw_share_confine_multicast(part, skb, eth);
	skb->priority = priority;
	ibgw_count_to_ethernet(gw, skb);
	dress(part, skb, eth);
	entered = ibgw_timing_hand_over(gw->stats, skb);
	netif_receive_skb(skb);
	ibgw_timing_handed_over(gw->stats, skb, entered);
}

/* Of a list's packets for one address, Linux routes only the first. */
void ibgw_netdev_send_batch(struct ibgw_gateway *gw)
{
	struct ibgw_gateway_cpu *cpu = this_cpu_ptr(gw->cpu);
	LIST_HEAD(batch);

	list_splice(&cpu->batch, &batch);
	cpu->batch_bytes = 0;
	netif_receive_skb_list(&batch);
}

void ibgw_netdev_batch(struct ibgw_partition *part, struct sk_buff *skb, const struct ethhdr *eth,
		       u32 limit)
{
	struct ibgw_gateway *gw = part->gw;
	struct ibgw_gateway_cpu *cpu = this_cpu_ptr(gw->cpu);

	if (unlikely(skb->tstamp)) {
		ibgw_netdev_forward(part, skb, eth, skb->priority);
		return;
	}
	if (unlikely(!cpu->batch_bytes || cpu->batch_priority != skb->priority)) {
		ibgw_netdev_flush(gw);
		INIT_LIST_HEAD(&cpu->batch);
		cpu->batch_priority = skb->priority;
	}
	ibgw_count_to_ethernet(gw, skb);
	dress(part, skb, eth);
	list_add_tail(&skb->list, &cpu->batch);
	cpu->batch_bytes += ibgw_queue_cost(skb->len + ETH_HLEN);
	if (unlikely(cpu->batch_bytes >= limit))
		ibgw_netdev_send_batch(gw);
}

/* For the gateway's own. Safe while transmitting, which an answer would otherwise enter again. */
void ibgw_netdev_inject(struct ibgw_partition *part, struct sk_buff *skb, const struct ethhdr *eth)
{
	dress(part, skb, eth);
	skb->tstamp = 0;
	netif_rx(skb);
}

/*
 * Leaves @skb at its network header. Only a tag that is out of band names a partition, since that
 * is Linux's word. One in the frame is its sender's, as when a bridge has taken an outer tag off.
 */
static bool undress(struct sk_buff *skb, struct ethhdr *eth)
{
	if (unlikely(!pskb_may_pull(skb, ETH_HLEN)))
		return false;
	*eth = *(struct ethhdr *)skb->data;
	__skb_pull(skb, ETH_HLEN);
	skb_reset_network_header(skb);
	return true;
}

static noinline bool take_long_way(struct ibgw_gateway *gw, struct sk_buff *skb,
				   const struct ethhdr *eth)
{
	enum ibgw_drop drop;

	ibgw_scrub(skb);
	drop = ibgw_hold_order(gw, skb, eth) ?: ibgw_from_ethernet(gw, skb, eth);
	if (unlikely(drop))
		ibgw_drop_or_queue(gw, skb, eth, drop);
	return !drop;
}

static netdev_tx_t start_xmit(struct sk_buff *skb, struct net_device *dev)
{
	struct ibgw_gateway *gw = netdev_priv(dev);
	struct ethhdr eth __aligned(2);
	unsigned int len = skb->len;

	if (unlikely(!undress(skb, &eth))) {
		ibgw_fabric_drop(&gw->fabric, skb, IBGW_DROP_TRUNCATED);
		return NETDEV_TX_OK;
	}
	ibgw_timing_enter(gw->stats, skb);
	/* A redirect may have gone round ibgw_select_queue(). */
	skb->priority %= IBGW_PRIORITIES;

	rcu_read_lock();
	if ((!READ_ONCE(gw->held.count) && ibgw_express_from_netdev(gw, skb, &eth)) ||
	    take_long_way(gw, skb, &eth))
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

	ibgw_probe_close(gw);
	ibgw_qos_destroy(&gw->qos);
	ibgw_express_destroy(gw);
	ibgw_flow_stats_destroy(gw);
	free_percpu(gw->cpu);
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
	gw->cpu = alloc_percpu(struct ibgw_gateway_cpu);
	err = gw->stats && dev->tstats && gw->cpu ? 0 : -ENOMEM;
	err = err ?: ibgw_flow_stats_init(gw) ?: ibgw_express_init(gw) ?: ibgw_gateway_start(gw);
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
