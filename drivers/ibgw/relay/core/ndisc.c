// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Answering hosts' neighbour solicitations for the peers. A solicitation goes to a group that
 * follows from its target, and a hardware fabric delivers only the groups that a port has joined.
 * So each IPoIB interface joins those of the peers that are known.
 *
 * Joining needs RTNL, which nothing that belongs to a relay port may take. So one work item does it
 * for all ports, and what it makes belongs to the interface. Nothing announces a new neighbour, so
 * it surveys the peers at intervals, and takes RTNL only if it finds a group to join or to leave.
 */
#include "ndisc.h"

#include <linux/rtnetlink.h>
#include <net/addrconf.h>
#include <net/ndisc.h>

#include "ethernet.h"
#include "gateway/ipoib/ndisc.h"
#include "ipoib.h"
#include "link/lib/stats.h"
#include "sibling.h"

#define SYNC_INTERVAL	(HZ / 2)
#define MAX_GROUPS	2048
/* All addresses of a prefix this long are known. */
#define SMALL_PREFIX	120
#define LONGEST_NS	128
#define GROUP_BITS	GENMASK(23, 0)
#define WANTED		XA_MARK_0
#define JOINED		XA_MARK_1

struct nd_proxy {
	struct list_head all;
	struct packet_type handler;	/* for one interface, so that other IPv6 pays nothing */
	struct xarray groups;		/* by the bits that a group takes from its addresses */
	unsigned int group_count;
	bool wanted;
};

/* Guards the list and the proxies. Taken after RTNL. */
static DEFINE_MUTEX(proxies_lock);
static LIST_HEAD(proxies);

static void ibgw_relay_ndisc_sync(struct work_struct *work);
static DECLARE_DELAYED_WORK(sync_work, ibgw_relay_ndisc_sync);

static void ibgw_relay_ndisc_advertise(struct ibgw_relay_port *port, struct net_device *dev,
				       const struct ibgw_relay_addrs *addrs)
{
	const struct ibgw_discovery answer = { .sender = addrs->peer, .target = addrs->host };
	struct sk_buff *skb = ibgw_ndisc_write(&answer, dev->dev_addr, dev->addr_len);

	if (!skb) {
		ibgw_count_drop(port->gw->stats, IBGW_DROP_NO_MEMORY);
		return;
	}
	skb->dev = dev;
	skb->protocol = htons(ETH_P_IPV6);
	neigh_xmit(NEIGH_ND_TABLE, dev, &addrs->host, skb);
	ibgw_count(port->gw->stats, IBGW_ARP_PROXIED);
}

static int ibgw_relay_ndisc_rcv(struct sk_buff *skb, struct net_device *dev,
				struct packet_type *handler, struct net_device *orig_dev)
{
	const struct ibgw_ipoib_address *sender = NULL;
	u8 copy[LONGEST_NS] __aligned(4);
	struct ibgw_discovery message;
	struct ibgw_relay_addrs addrs;
	struct ibgw_relay_port *port;

	if (dev != handler->dev || skb->len > sizeof(copy) ||
	    skb_copy_bits(skb, 0, copy, skb->len) || !ibgw_ndisc_is_discovery(copy, skb->len) ||
	    ibgw_ndisc_parse_ipoib(&message, (struct ipv6hdr *)copy, skb->len, &sender) ||
	    !message.request || !ibgw_ip_is_remote(&message.sender))
		goto done;
	addrs = (struct ibgw_relay_addrs) { .host = message.sender, .peer = message.target };
	ibgw_for_each_relay_port(port) {
		if (ibgw_relay_ipoib_dev(port) != dev ||
		    !ibgw_relay_ipoib_answers_for(port, &addrs))
			continue;
		if (sender)
			ibgw_relay_ipoib_learn(&nd_tbl, dev, &addrs.host, sender);
		ibgw_relay_ndisc_advertise(port, dev, &addrs);
	}
done:
	consume_skb(skb);
	return NET_RX_SUCCESS;
}

static struct nd_proxy *ibgw_nd_proxy_find(const struct net_device *dev)
{
	struct nd_proxy *proxy;

	lockdep_assert_held(&proxies_lock);
	list_for_each_entry(proxy, &proxies, all)
		if (proxy->handler.dev == dev)
			return proxy;
	return NULL;
}

/* In the RCU section that found @dev, so that its NETDEV_UNREGISTER is still to come. */
static struct nd_proxy *ibgw_nd_proxy_create(struct net_device *dev)
{
	struct nd_proxy *proxy = kzalloc(sizeof(*proxy), GFP_ATOMIC | __GFP_NOWARN);

	if (!proxy)
		return NULL;
	xa_init_flags(&proxy->groups, XA_FLAGS_LOCK_BH);
	proxy->handler.type = htons(ETH_P_IPV6);
	proxy->handler.dev = dev;
	proxy->handler.func = ibgw_relay_ndisc_rcv;
	dev_add_pack(&proxy->handler);
	list_add(&proxy->all, &proxies);
	return proxy;
}

/* With bottom halves off, since the lock is also taken under the neighbour table's. */
static void ibgw_nd_proxy_mark(struct nd_proxy *proxy, unsigned long index, xa_mark_t mark,
			       bool set)
{
	xa_lock_bh(&proxy->groups);
	if (set)
		__xa_set_mark(&proxy->groups, index, mark);
	else
		__xa_clear_mark(&proxy->groups, index, mark);
	xa_unlock_bh(&proxy->groups);
}

static void ibgw_nd_proxy_want(struct nd_proxy *proxy, u32 address_end)
{
	unsigned long index = address_end & GROUP_BITS;

	if (!xa_load(&proxy->groups, index)) {
		if (proxy->group_count == MAX_GROUPS) {
			net_warn_ratelimited("%s: the relay has no room for more IPv6 peers\n",
					     proxy->handler.dev->name);
			return;
		}
		if (xa_insert_bh(&proxy->groups, index, xa_mk_value(0), GFP_ATOMIC | __GFP_NOWARN))
			return;
		proxy->group_count++;
	}
	ibgw_nd_proxy_mark(proxy, index, WANTED, true);
}

struct neighbour_search {
	struct nd_proxy *proxy;
	struct ibgw_partition *part;
};

static void ibgw_nd_proxy_want_neighbour(struct neighbour *neighbour, void *context)
{
	const struct in6_addr *address = (struct in6_addr *)neighbour->primary_key;
	const struct neighbour_search *search = context;

	if (READ_ONCE(neighbour->nud_state) & NUD_VALID & ~NUD_NOARP &&
	    net_eq(dev_net(neighbour->dev), dev_net(search->part->gw->dev)) &&
	    neighbour->dev->type != ARPHRD_INFINIBAND && ibgw_prefix_of(search->part, address))
		ibgw_nd_proxy_want(search->proxy, ntohl(address->s6_addr32[3]));
}

/* Returns whether the partition has IPv6 peers. Without @proxy, it only finds that out. */
static bool ibgw_nd_proxy_want_peers(struct nd_proxy *proxy, struct ibgw_partition *part)
{
	struct neighbour_search search = { proxy, part };
	bool any = false, large_prefix = false;
	const struct ibgw_prefix *prefix;
	const struct ibgw_peer *peer;
	unsigned long index;
	u32 i;

	xa_for_each(&part->gw->peers.all, index, peer) {
		if (peer->part != part || ipv6_addr_v4mapped(&peer->address))
			continue;
		any = true;
		if (proxy)
			ibgw_nd_proxy_want(proxy, ntohl(peer->address.s6_addr32[3]));
	}
	for (index = 0; index < IBGW_MAX_PREFIXES; index++) {
		prefix = ibgw_prefix_at(part, index);
		if (!prefix || ipv6_addr_v4mapped(&prefix->address))
			continue;
		any = true;
		large_prefix |= prefix->len < SMALL_PREFIX;
		if (!proxy || prefix->len < SMALL_PREFIX)
			continue;
		for (i = 0; i < BIT(128 - prefix->len); i++)
			ibgw_nd_proxy_want(proxy, ntohl(prefix->address.s6_addr32[3]) + i);
	}
	if (proxy && large_prefix)
		neigh_for_each(&nd_tbl, ibgw_nd_proxy_want_neighbour, &search);
	return any;
}

static void ibgw_nd_proxy_want_nothing(struct nd_proxy *proxy)
{
	unsigned long index;
	void *entry;

	proxy->wanted = false;
	xa_for_each(&proxy->groups, index, entry)
		ibgw_nd_proxy_mark(proxy, index, WANTED, false);
}

static bool ibgw_nd_proxy_is_current(struct nd_proxy *proxy)
{
	unsigned long index;
	void *entry;

	xa_for_each(&proxy->groups, index, entry)
		if (!xa_get_mark(&proxy->groups, index, WANTED) ||
		    !xa_get_mark(&proxy->groups, index, JOINED))
			return false;
	return proxy->wanted;
}

/* Joins the groups that are wanted, and leaves the others. */
static void ibgw_nd_proxy_update(struct nd_proxy *proxy)
{
	struct net_device *dev = proxy->handler.dev;
	struct in6_addr address = {}, group;
	unsigned long index;
	void *entry;

	ASSERT_RTNL();
	xa_for_each(&proxy->groups, index, entry) {
		bool joined = xa_get_mark(&proxy->groups, index, JOINED);

		address.s6_addr32[3] = htonl(index);
		addrconf_addr_solict_mult(&address, &group);
		if (xa_get_mark(&proxy->groups, index, WANTED)) {
			if (!joined && !ipv6_dev_mc_inc(dev, &group))
				ibgw_nd_proxy_mark(proxy, index, JOINED, true);
			continue;
		}
		if (joined)
			ipv6_dev_mc_dec(dev, &group);
		xa_erase_bh(&proxy->groups, index);
		proxy->group_count--;
	}
}

static void ibgw_nd_proxy_destroy(struct nd_proxy *proxy)
{
	ibgw_nd_proxy_want_nothing(proxy);
	ibgw_nd_proxy_update(proxy);
	list_del(&proxy->all);
	dev_remove_pack(&proxy->handler);
	kfree(proxy);
}

/* Marks what is wanted. Returns whether every interface has just that. */
static bool ibgw_relay_ndisc_survey(void)
{
	struct ibgw_relay_port *port;
	struct nd_proxy *proxy;
	struct net_device *dev;
	bool is_current = true;

	mutex_lock(&proxies_lock);
	list_for_each_entry(proxy, &proxies, all)
		ibgw_nd_proxy_want_nothing(proxy);

	rcu_read_lock();
	ibgw_for_each_relay_port(port) {
		dev = ibgw_relay_ipoib_dev(port);
		if (!dev || !__in6_dev_get(dev) || !ibgw_nd_proxy_want_peers(NULL, port->part))
			continue;
		proxy = ibgw_nd_proxy_find(dev) ?: ibgw_nd_proxy_create(dev);
		if (proxy)
			proxy->wanted |= ibgw_nd_proxy_want_peers(proxy, port->part);
	}
	rcu_read_unlock();

	list_for_each_entry(proxy, &proxies, all)
		is_current = is_current && ibgw_nd_proxy_is_current(proxy);
	/* The last port's ticks end before its groups have been left. */
	if (!list_empty(&proxies))
		ibgw_relay_ndisc_tick();
	mutex_unlock(&proxies_lock);
	return is_current;
}

static void ibgw_relay_ndisc_sync(struct work_struct *work)
{
	struct nd_proxy *proxy, *next;

	if (!ipv6_mod_enabled() || ibgw_relay_ndisc_survey())
		return;
	rtnl_lock();
	mutex_lock(&proxies_lock);
	list_for_each_entry_safe(proxy, next, &proxies, all) {
		if (proxy->wanted)
			ibgw_nd_proxy_update(proxy);
		else
			ibgw_nd_proxy_destroy(proxy);
	}
	mutex_unlock(&proxies_lock);
	rtnl_unlock();
}

void ibgw_relay_ndisc_tick(void)
{
	queue_delayed_work(system_dfl_wq, &sync_work, SYNC_INTERVAL);
}

/* For an interface that loses its IPv6 state, and with that its groups. Under RTNL. */
void ibgw_relay_ndisc_forget(const struct net_device *dev)
{
	struct nd_proxy *proxy;

	mutex_lock(&proxies_lock);
	proxy = ibgw_nd_proxy_find(dev);
	if (proxy)
		ibgw_nd_proxy_destroy(proxy);
	mutex_unlock(&proxies_lock);
}

/* After the last relay port. The netdev notifier's end has made every interface be forgotten. */
void ibgw_relay_ndisc_exit(void)
{
	cancel_delayed_work_sync(&sync_work);
}
