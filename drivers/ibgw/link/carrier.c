// SPDX-License-Identifier: GPL-2.0-or-later
/* What a link runs on: an Ethernet netdev, or another link in this kernel. */
#include "carrier.h"

#include <linux/etherdevice.h>
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/rtnetlink.h>

#include "channel.h"
#include "internal.h"
#include "training.h"

/* The links that have a carrier. RTNL guards it. */
static LIST_HEAD(attached_links);

bool ibgw_medium_ready(struct ibgw_link *link)
{
	struct net_device *carrier = rcu_dereference(link->carrier);

	if (carrier)
		return netif_running(carrier) && netif_carrier_ok(carrier);
	return rcu_access_pointer(link->twin);
}

/* Returns the frame as the link's own, or NULL if it has been freed. */
static __always_inline struct sk_buff *ibgw_carrier_take(struct ibgw_link *link,
							 struct sk_buff *skb)
{
	/* Frames of another VLAN, or overheard ones, belong to some other link. */
	if (unlikely(skb->pkt_type == PACKET_OTHERHOST || skb->dev != link->handler.dev)) {
		consume_skb(skb);
		return NULL;
	}
	skb = skb_share_check(skb, GFP_ATOMIC);
	if (unlikely(!skb)) {
		ibgw_link_drop(link, NULL, IBGW_DROP_NO_MEMORY);
		return NULL;
	}
	ibgw_scrub(skb);
	__vlan_hwaccel_clear_tag(skb);
	skb->ip_summed = CHECKSUM_NONE;
	skb->dev = NULL;	/* it may wait for longer than the carrier lasts */
	return skb;
}

/* Single frames come from a backlog, as veth's do. The poll makes a batch of them. */
static int ibgw_carrier_receive(struct sk_buff *skb, struct net_device *dev,
				struct packet_type *handler, struct net_device *orig_dev)
{
	struct ibgw_link *link = container_of(handler, struct ibgw_link, handler);

	skb = ibgw_carrier_take(link, skb);
	if (!skb)
		return NET_RX_DROP;
	ibgw_channel_input(ibgw_channel_of_frame(link, skb), skb);
	return NET_RX_SUCCESS;
}

/* A list is a NIC's batch already, so an idle channel that belongs on this CPU runs at once. */
static void ibgw_carrier_receive_list(struct list_head *list, struct packet_type *handler,
				      struct net_device *orig_dev)
{
	struct ibgw_link *link = container_of(handler, struct ibgw_link, handler);
	struct sk_buff_head frames[IBGW_MAX_CHANNELS] __uninitialized;
	unsigned long used = 0, claimed = 0;
	struct sk_buff *skb, *next;
	unsigned int i;

	list_for_each_entry_safe(skb, next, list, list) {
		skb_mark_not_on_list(skb);
		skb = ibgw_carrier_take(link, skb);
		if (unlikely(!skb))
			continue;
		ibgw_timing_enter(link->stats, skb);
		i = ibgw_channel_of_frame(link, skb)->index;
		if (!(used & BIT(i)))
			__skb_queue_head_init(&frames[i]);
		used |= BIT(i);
		__skb_queue_tail(&frames[i], skb);
	}
	INIT_LIST_HEAD(list);

	/* The other CPUs can start meanwhile. */
	for_each_set_bit(i, &used, IBGW_MAX_CHANNELS)
		if (ibgw_channel_input_list(link->channels[i], &frames[i]))
			claimed |= BIT(i);
	for_each_set_bit(i, &claimed, IBGW_MAX_CHANNELS)
		ibgw_channel_run(link->channels[i]);
}

static struct ibgw_link *ibgw_carrier_find_link(const struct net_device *carrier)
{
	struct ibgw_link *link;

	ASSERT_RTNL();
	list_for_each_entry(link, &attached_links, attached)
		if (rtnl_dereference(link->carrier) == carrier)
			return link;
	return NULL;
}

static int ibgw_carrier_check(struct net_device *carrier, struct netlink_ext_ack *extack)
{
	if (carrier->reg_state != NETREG_REGISTERED) {
		NL_SET_ERR_MSG(extack, "the carrier is being removed");
		return -ENODEV;
	}
	if (carrier->type != ARPHRD_ETHER) {
		NL_SET_ERR_MSG(extack, "the carrier is not an Ethernet interface");
		return -EINVAL;
	}
	if (carrier->rtnl_link_ops && !strcmp(carrier->rtnl_link_ops->kind, KBUILD_MODNAME)) {
		NL_SET_ERR_MSG(extack, "a gateway's own interface cannot be a carrier");
		return -EINVAL;
	}
	if (carrier->mtu < IBGW_MIN_CARRIER_MTU) {
		NL_SET_ERR_MSG(extack,
			       "the carrier's MTU is below " __stringify(IBGW_MIN_CARRIER_MTU));
		return -EINVAL;
	}
	if (netif_is_any_bridge_port(carrier) || netif_is_lag_port(carrier)) {
		NL_SET_ERR_MSG(extack,
			       "the carrier belongs to a bridge or a bond, which would take its frames");
		return -EBUSY;
	}
	if (ibgw_carrier_find_link(carrier)) {
		NL_SET_ERR_MSG(extack, "the carrier already carries an InfiniBand link");
		return -EBUSY;
	}
	return 0;
}

/**
 * ibgw_link_attach() - Run a link over an Ethernet interface
 * @link: one that has never had a medium
 * @carrier: held until ibgw_link_unplug(). If it is unregistered first, ops->carrier_gone is
 *	called.
 * @extack: gets the reason for a refusal; may be NULL
 *
 * Context: Under RTNL.
 * Return: 0, or -ENODEV, -EINVAL or -EBUSY if the interface cannot be a carrier.
 */
int ibgw_link_attach(struct ibgw_link *link, struct net_device *carrier,
		     struct netlink_ext_ack *extack)
{
	int err = ibgw_carrier_check(carrier, extack);

	ASSERT_RTNL();
	if (err)
		return err;

	netdev_hold(carrier, &link->tracker, GFP_KERNEL);
	rcu_assign_pointer(link->carrier, carrier);
	list_add(&link->attached, &attached_links);
	link->handler.type = htons(IBGW_ETHERTYPE);
	link->handler.dev = carrier;
	link->handler.func = ibgw_carrier_receive;
	link->handler.list_func = ibgw_carrier_receive_list;
	dev_add_pack(&link->handler);
	return 0;
}

/**
 * ibgw_link_pair() - Join two links in this kernel back to back
 * @a: one that has never had a medium
 * @b: another
 *
 * Nothing happens if either has been unplugged.
 *
 * Context: Under RTNL.
 */
void ibgw_link_pair(struct ibgw_link *a, struct ibgw_link *b)
{
	ASSERT_RTNL();
	if (a->unplugged || b->unplugged)
		return;
	rcu_assign_pointer(a->twin, b);
	rcu_assign_pointer(b->twin, a);
	ibgw_link_kick(a);
	ibgw_link_kick(b);
}

/* Spares the far end its timeout. With the first poll paused, its state is ours to use. */
static void ibgw_carrier_send_goodbye(struct ibgw_link *link)
{
	napi_disable(&link->channels[0]->napi);
	local_bh_disable();
	rcu_read_lock();
	if (link->running && ibgw_medium_ready(link))
		ibgw_training_send_hello(link, IBGW_HELLO_GOODBYE);
	rcu_read_unlock();
	local_bh_enable();
	clear_bit(IBGW_LINK_ENABLED, &link->flags);
	link->running = false;
	set_bit(IBGW_LINK_RESET, &link->flags);
	napi_enable(&link->channels[0]->napi);
}

/**
 * ibgw_link_unplug() - Take a link's medium away for good
 * @link: may be unplugged already
 *
 * Afterwards no frame enters or leaves, and no tap remains.
 *
 * Context: Under RTNL. Waits for an RCU grace period.
 */
void ibgw_link_unplug(struct ibgw_link *link)
{
	struct net_device *carrier = rtnl_dereference(link->carrier);
	struct ibgw_link *twin = rtnl_dereference(link->twin);
	struct ibgw_tap *tap = rtnl_dereference(link->tap);

	ASSERT_RTNL();
	if (link->unplugged)
		return;
	link->unplugged = true;

	if (carrier) {
		ibgw_carrier_send_goodbye(link);
		__dev_remove_pack(&link->handler);
		list_del(&link->attached);
		RCU_INIT_POINTER(link->carrier, NULL);
	}
	if (twin) {
		RCU_INIT_POINTER(link->twin, NULL);
		RCU_INIT_POINTER(twin->twin, NULL);
		ibgw_link_kick(twin);
	}
	if (tap)
		tap->closed(tap);
	synchronize_net();
	if (carrier)
		netdev_put(carrier, &link->tracker);
	ibgw_link_kick(link);
}

static int ibgw_carrier_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct ibgw_link *link = ibgw_carrier_find_link(netdev_notifier_info_to_dev(info));

	if (!link)
		return NOTIFY_DONE;

	switch (event) {
	case NETDEV_UNREGISTER:
		ibgw_link_unplug(link);
		link->ops->carrier_gone(link);
		break;
	case NETDEV_DOWN:
		set_bit(IBGW_LINK_RESET, &link->flags);
		fallthrough;
	case NETDEV_UP:
	case NETDEV_CHANGE:
		ibgw_link_kick(link);
		break;
	}
	return NOTIFY_DONE;
}

static struct notifier_block carrier_notifier = {
	.notifier_call = ibgw_carrier_event,
};

int ibgw_carrier_init(void)
{
	return register_netdevice_notifier(&carrier_notifier);
}

void ibgw_carrier_exit(void)
{
	unregister_netdevice_notifier(&carrier_notifier);
}
