// SPDX-License-Identifier: GPL-2.0-or-later
#include "inlet.h"

#include <linux/if_vlan.h>
#include <linux/rtnetlink.h>
#include <net/xfrm.h>

#include "from_uplink.h"
#include "shortcut.h"

/* Below ETH_P_802_3_MIN, so that no frame can arrive with it. Linux has no such pseudo-protocol. */
#define LABEL		htons(0x05b7)
#define IDLE_JIFFIES	(10 * HZ)

/* Without it, a packet that is given back would pass the interface's filters twice. */
#define CAN_GIVE_BACK	IS_ENABLED(CONFIG_NET_CLS_ACT)
#define CAN_HOOK	(CAN_GIVE_BACK && IS_ENABLED(CONFIG_NETFILTER_INGRESS))

static void ibgw_inlets_grant(struct work_struct *work);
static void ibgw_inlets_age(struct work_struct *work);

static LIST_HEAD(inlets);		/* RTNL guards it */
static struct net_device *requested;	/* held; a packet sets it, and grant_work takes it */
static DECLARE_WORK(grant_work, ibgw_inlets_grant);
static DECLARE_DELAYED_WORK(age_work, ibgw_inlets_age);
static DEFINE_PER_CPU(const struct sk_buff *, given_back);

static __always_inline void ibgw_inlet_label_ip(struct ibgw_inlet *inlet, struct sk_buff *skb,
						bool ipv4)
{
	const struct iphdr *ip = (struct iphdr *)skb->data;
	const struct udphdr *udp = (void *)ip + (ipv4 ? sizeof(*ip) : sizeof(struct ipv6hdr));

	if (udp->dest == htons(IBGW_ROCE_PORT) && ip->version == (ipv4 ? 4 : 6) &&
	    (ipv4 ? ip->protocol : ((struct ipv6hdr *)ip)->nexthdr) == IPPROTO_UDP &&
	    READ_ONCE(*ibgw_inlet_hint(inlet, ip)))
		skb->protocol = LABEL;
}

static noinline void ibgw_inlet_label_other(struct ibgw_inlet *inlet, struct sk_buff *skb)
{
	if (skb->protocol == htons(ETH_P_IP) && pskb_may_pull(skb, IBGW_ROCE_IPV4_LEN))
		ibgw_inlet_label_ip(inlet, skb, true);
	else if (skb->protocol == htons(ETH_P_IPV6) && pskb_may_pull(skb, IBGW_ROCE_IPV6_LEN))
		ibgw_inlet_label_ip(inlet, skb, false);
}

static __always_inline void ibgw_inlet_label(struct ibgw_inlet *inlet, struct sk_buff *skb)
{
	/* A generic XDP program would see a packet again that is given back. */
	if (unlikely(skb->pkt_type != PACKET_HOST || skb_vlan_tag_present(skb) || skb_shared(skb) ||
		     skb_pfmemalloc(skb) || rcu_access_pointer(inlet->handler.dev->xdp_prog)))
		return;
	if (likely(skb->protocol == htons(ETH_P_IP) && skb_headlen(skb) >= IBGW_ROCE_IPV4_LEN))
		ibgw_inlet_label_ip(inlet, skb, true);
	else
		ibgw_inlet_label_other(inlet, skb);
}

static rx_handler_result_t ibgw_inlet_rx_handler(struct sk_buff **pskb)
{
	struct sk_buff *skb = *pskb;

	if (unlikely(skb->protocol == LABEL)) {
		kfree_skb_reason(skb, SKB_DROP_REASON_UNHANDLED_PROTO);
		return RX_HANDLER_CONSUMED;
	}
	if (CAN_GIVE_BACK && likely(__this_cpu_read(given_back) != skb))
		ibgw_inlet_label(rcu_dereference(skb->dev->rx_handler_data), skb);
	return RX_HANDLER_PASS;
}

/**
 * ibgw_inlet_give_back() - Let Linux go on with a packet that the shortcut does not take
 * @skb: as the inlet's handler got it
 *
 * Context: In that handler.
 */
void ibgw_inlet_give_back(struct sk_buff *skb)
{
	skb->protocol = htons(ip_hdr(skb)->version == 4 ? ETH_P_IP : ETH_P_IPV6);
#ifdef CONFIG_NET_CLS_ACT
	/* As ifb does. This skips the captures and netfilter's ingress too. */
	skb->tc_skip_classify = 1;
#endif
	__this_cpu_write(given_back, skb);
	netif_receive_skb_core(skb);
	__this_cpu_write(given_back, NULL);
}

static void ibgw_inlet_receive_list(struct list_head *packets, struct packet_type *handler,
				    struct net_device *orig_dev)
{
	ibgw_from_uplink(container_of(handler, struct ibgw_inlet, handler), packets);
}

/* A packet socket may have been bound to the label. */
static int ibgw_inlet_receive(struct sk_buff *skb, struct net_device *dev,
			      struct packet_type *handler, struct net_device *orig_dev)
{
	LIST_HEAD(packets);

	skb = skb_share_check(skb, GFP_ATOMIC);
	if (!skb)
		return NET_RX_DROP;
	list_add(&skb->list, &packets);
	ibgw_inlet_receive_list(&packets, handler, orig_dev);
	return NET_RX_SUCCESS;
}

/* Under RCU. */
static struct ibgw_inlet *ibgw_inlet_find(const struct net_device *dev)
{
	struct packet_type *handler;

	list_for_each_entry_rcu(handler, &dev->ptype_specific, list)
		if (handler->func == ibgw_inlet_receive)
			return container_of(handler, struct ibgw_inlet, handler);
	return NULL;
}

/* Under RCU or RTNL. The gateway that has named @dev, or NULL. */
struct ibgw_gateway *ibgw_inlet_owner(const struct net_device *dev)
{
	const struct ibgw_inlet *inlet;

	if (rcu_access_pointer(dev->rx_handler) != ibgw_inlet_rx_handler)
		return NULL;
	inlet = rcu_dereference_rtnl(dev->rx_handler_data);
	return inlet ? READ_ONCE(inlet->owner) : NULL;
}

#ifdef CONFIG_NETFILTER_INGRESS
/* An older hook of the same priority runs later, and must see the packet as it is. */
static __always_inline bool ibgw_inlet_is_last(const struct ibgw_inlet *inlet,
					       const struct net_device *dev)
{
	const struct nf_hook_entries *entries = rcu_dereference(dev->nf_hooks_ingress);

	return entries && entries->hooks[entries->num_hook_entries - 1].priv == inlet;
}

static unsigned int ibgw_inlet_hook(void *priv, struct sk_buff *skb,
				    const struct nf_hook_state *state)
{
	struct ibgw_inlet *inlet = priv;
	const struct net_device *dev = inlet->handler.dev;

	/* Only a redirect could bring one, and the interface's filters have not seen it as IP. */
	if (unlikely(skb->protocol == LABEL))
		return NF_DROP;
	if (likely(!rcu_access_pointer(dev->rx_handler) && ibgw_inlet_is_last(inlet, dev)))
		ibgw_inlet_label(inlet, skb);
	return NF_ACCEPT;
}

static void ibgw_inlet_set_hook(struct ibgw_inlet *inlet, bool on)
{
	struct net_device *dev = inlet->handler.dev;

	ASSERT_RTNL();
	if (on == inlet->hooked)
		return;
	if (!on) {
		nf_unregister_net_hook(dev_net(dev), &inlet->hook);
		WRITE_ONCE(inlet->hooked, false);
		return;
	}
	inlet->hook.hook = ibgw_inlet_hook;
	inlet->hook.dev = dev;
	inlet->hook.priv = inlet;
	inlet->hook.pf = NFPROTO_NETDEV;
	inlet->hook.hooknum = NF_NETDEV_INGRESS;
	inlet->hook.priority = INT_MAX;
	WRITE_ONCE(inlet->hooked, !nf_register_net_hook(dev_net(dev), &inlet->hook));
}
#else
static bool ibgw_inlet_is_last(const struct ibgw_inlet *inlet, const struct net_device *dev)
{
	return false;
}

static void ibgw_inlet_set_hook(struct ibgw_inlet *inlet, bool on)
{
}
#endif

/**
 * ibgw_inlet_find_or_request() - Find the inlet that can take an interface's packets
 * @dev: an interface that suits the shortcut
 *
 * Context: Under RCU, with bottom halves off.
 * Return: NULL if there is none. If there could be, one is soon made.
 */
struct ibgw_inlet *ibgw_inlet_find_or_request(struct net_device *dev)
{
	rx_handler_func_t *rx_handler = rcu_dereference(dev->rx_handler);
	struct ibgw_inlet *inlet = ibgw_inlet_find(dev);

	if (!CAN_GIVE_BACK || rcu_access_pointer(dev->xdp_prog))
		return NULL;
	if (rx_handler)
		return rx_handler == ibgw_inlet_rx_handler ? inlet : NULL;
	if (inlet && READ_ONCE(inlet->hooked))
		return ibgw_inlet_is_last(inlet, dev) ? inlet : NULL;
	if (!CAN_HOOK || READ_ONCE(requested))
		return NULL;
	dev_hold(dev);
	if (cmpxchg(&requested, NULL, dev))
		dev_put(dev);
	else
		schedule_work(&grant_work);
	return NULL;
}

static struct ibgw_inlet *ibgw_inlet_find_or_add(struct net_device *dev)
{
	struct ibgw_inlet *inlet;

	ASSERT_RTNL();
	list_for_each_entry(inlet, &inlets, list)
		if (inlet->handler.dev == dev)
			return inlet;
	inlet = kvzalloc(sizeof(*inlet), GFP_KERNEL);
	if (!inlet)
		return NULL;
	inlet->handler.type = LABEL;
	inlet->handler.dev = dev;
	inlet->handler.func = ibgw_inlet_receive;
	inlet->handler.list_func = ibgw_inlet_receive_list;
	inlet->used = true;
	dev_add_pack(&inlet->handler);
	list_add(&inlet->list, &inlets);
	schedule_delayed_work(&age_work, IDLE_JIFFIES);
	return inlet;
}

static void ibgw_inlet_del(struct ibgw_inlet *inlet)
{
	ASSERT_RTNL();
	ibgw_inlet_set_hook(inlet, false);
	/* The packets that have been labelled still need the handler. */
	synchronize_net();
	dev_remove_pack(&inlet->handler);
	list_del(&inlet->list);
	kvfree(inlet);
}

static void ibgw_inlets_grant(struct work_struct *work)
{
	struct ibgw_inlet *inlet;
	struct net_device *dev;

	rtnl_lock();
	dev = READ_ONCE(requested);
	inlet = dev->reg_state == NETREG_REGISTERED ? ibgw_inlet_find_or_add(dev) : NULL;
	if (inlet)
		ibgw_inlet_set_hook(inlet, true);
	WRITE_ONCE(requested, NULL);
	dev_put(dev);
	rtnl_unlock();
}

/* A hook costs every packet of its interface a little. */
static void ibgw_inlets_age(struct work_struct *work)
{
	struct ibgw_inlet *inlet, *next;

	rtnl_lock();
	list_for_each_entry_safe(inlet, next, &inlets, list) {
		if (inlet->owner || READ_ONCE(inlet->used))
			WRITE_ONCE(inlet->used, false);
		else
			ibgw_inlet_del(inlet);
	}
	if (!list_empty(&inlets))
		schedule_delayed_work(&age_work, IDLE_JIFFIES);
	rtnl_unlock();
}

static struct net_device **ibgw_shortcut_find_slot(struct ibgw_gateway *gw,
						   const struct net_device *dev)
{
	int i;

	for (i = 0; i < IBGW_MAX_SHORTCUTS; i++)
		if (gw->shortcuts->devs[i] == dev)
			return &gw->shortcuts->devs[i];
	return NULL;
}

static int ibgw_shortcut_check_new(struct ibgw_gateway *gw, struct net_device *dev,
				   struct netlink_ext_ack *extack)
{
	if (!ibgw_hop_suits(dev)) {
		NL_SET_ERR_MSG(extack, "that is not an Ethernet interface toward RoCE hosts");
		return -EINVAL;
	}
	if (ibgw_inlet_owner(dev)) {
		NL_SET_ERR_MSG(extack, "the interface has a shortcut already");
		return -EEXIST;
	}
	if (netdev_is_rx_handler_busy(dev) || dev->priv_flags & IFF_NO_RX_HANDLER) {
		NL_SET_ERR_MSG(extack,
			       "a bridge, a bond or its like takes its frames; name the interface above it");
		return -EBUSY;
	}
	if (!ibgw_shortcut_find_slot(gw, NULL)) {
		NL_SET_ERR_MSG(extack,
			       "the gateway has its limit of "
			       __stringify(IBGW_MAX_SHORTCUTS) " shortcuts");
		return -ENOSPC;
	}
	return 0;
}

/**
 * ibgw_shortcut_add() - Let the gateway's shortcut on an Ethernet interface pass observers by
 * @gw: the gateway
 * @dev: the interface
 * @extack: for the reason of a refusal, or NULL
 *
 * Context: Under RTNL.
 * Return: Zero, or a negative error number.
 */
int ibgw_shortcut_add(struct ibgw_gateway *gw, struct net_device *dev,
		      struct netlink_ext_ack *extack)
{
	int err = ibgw_shortcut_check_new(gw, dev, extack);
	struct ibgw_inlet *inlet;

	ASSERT_RTNL();
	if (err)
		return err;
	inlet = ibgw_inlet_find_or_add(dev);
	if (!inlet)
		return -ENOMEM;
	/* The rx_handler would discard a packet that the hook had labelled. */
	if (inlet->hooked) {
		ibgw_inlet_set_hook(inlet, false);
		synchronize_net();
	}
	err = netdev_rx_handler_register(dev, ibgw_inlet_rx_handler, inlet);
	if (err)
		return err;
	WRITE_ONCE(inlet->owner, gw);
	*ibgw_shortcut_find_slot(gw, NULL) = dev;
	WRITE_ONCE(gw->shortcuts->count, gw->shortcuts->count + 1);
	ibgw_flow_cache_refresh_all(&gw->flow_cache);
	return 0;
}

/**
 * ibgw_shortcut_del() - Undo ibgw_shortcut_add()
 * @gw: the gateway
 * @dev: the interface, or NULL
 *
 * Context: Under RTNL.
 * Return: Zero, or -ENOENT.
 */
int ibgw_shortcut_del(struct ibgw_gateway *gw, struct net_device *dev)
{
	struct ibgw_inlet *inlet;

	ASSERT_RTNL();
	if (!dev || ibgw_inlet_owner(dev) != gw)
		return -ENOENT;
	inlet = rtnl_dereference(dev->rx_handler_data);
	*ibgw_shortcut_find_slot(gw, dev) = NULL;
	WRITE_ONCE(gw->shortcuts->count, gw->shortcuts->count - 1);
	WRITE_ONCE(inlet->owner, NULL);
	netdev_rx_handler_unregister(dev);
	ibgw_flow_cache_refresh_all(&gw->flow_cache);
	return 0;
}

/**
 * ibgw_shortcuts_remove() - Keep every inlet's packets from a gateway
 * @gw: a gateway whose netdev transmits no more, so that it gets no new hints
 *
 * Packets may be in the gateway until a grace period has passed.
 *
 * Context: Under RTNL.
 */
void ibgw_shortcuts_remove(struct ibgw_gateway *gw)
{
	struct ibgw_inlet *inlet;
	int i;

	for (i = 0; i < IBGW_MAX_SHORTCUTS; i++)
		ibgw_shortcut_del(gw, gw->shortcuts->devs[i]);
	list_for_each_entry(inlet, &inlets, list)
		for (i = 0; i < ARRAY_SIZE(inlet->hints); i++)
			if (READ_ONCE(inlet->hints[i]) == gw)
				WRITE_ONCE(inlet->hints[i], NULL);
}

static int ibgw_inlet_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info);
	struct ibgw_inlet *inlet, *next;

	if (event != NETDEV_UNREGISTER)
		return NOTIFY_DONE;
	list_for_each_entry_safe(inlet, next, &inlets, list) {
		if (inlet->handler.dev != dev)
			continue;
		if (inlet->owner)
			ibgw_shortcut_del(inlet->owner, dev);
		ibgw_inlet_del(inlet);
	}
	return NOTIFY_DONE;
}

static struct notifier_block inlet_notifier = {
	.notifier_call = ibgw_inlet_netdev_event,
};

int ibgw_inlets_init(void)
{
	ibgw_obstacles_init();
	return register_netdevice_notifier(&inlet_notifier);
}

/* No gateway remains. Unregistering a notifier tells it that every interface goes. */
void ibgw_inlets_exit(void)
{
	flush_work(&grant_work);
	unregister_netdevice_notifier(&inlet_notifier);
	cancel_delayed_work_sync(&age_work);
}
