// SPDX-License-Identifier: GPL-2.0-or-later
/* The port's own IPoIB interface: proxy ARP for the peers, and its neighbours' GIDs. */
#include <linux/if_arp.h>
#include <linux/if_infiniband.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/arp.h>
#include <net/ndisc.h>

#include "ethernet.h"
#include "gateway/io/incident.h"
#include "host.h"
#include "ipoib.h"
#include "link/lib/stats.h"
#include "sibling.h"
#include "switch/fabric.h"
#include "wire/headers.h"

#define GID_OFFSET	4	/* in a hardware address, behind the QPN */
#define GUID_OFFSET	12
#define PKEY_OFFSET	8	/* in the broadcast address */
#define SCAN_STEP	64	/* addresses a tick */
#define SCAN_LIMIT	4096
#define SCAN_INTERVAL	(10 * HZ)

struct ipoib_arp {
	struct arphdr header;
	u8 sender[INFINIBAND_ALEN];
	__be32 sender_ip;
	u8 target[INFINIBAND_ALEN];
	__be32 target_ip;
} __packed;

/* A bond has the addresses and neighbours of its slaves, and the GID of the active one. */
static bool ibgw_relay_ipoib_matches(const struct ibgw_relay_port *port,
				     const struct net_device *dev)
{
	return dev->type == ARPHRD_INFINIBAND && !netif_is_bond_slave(dev) &&
	       net_eq(dev_net(dev), dev_net(port->gw->dev)) &&
	       get_unaligned_be64(dev->dev_addr + GUID_OFFSET) == READ_ONCE(port->port_guid) &&
	       ibgw_pkey_match(get_unaligned_be16(dev->broadcast + PKEY_OFFSET) | IBGW_PKEY_FULL,
			       READ_ONCE(port->pkey));
}

struct net_device *ibgw_relay_ipoib_find(const struct ibgw_relay_port *port)
{
	struct net_device *dev;

	lockdep_assert(rcu_read_lock_any_held());
	for_each_netdev_rcu(dev_net(port->gw->dev), dev)
		if (ibgw_relay_ipoib_matches(port, dev))
			return dev;
	return NULL;
}

/* The interface that the tick has found, without a search. */
struct net_device *ibgw_relay_ipoib_dev(const struct ibgw_relay_port *port)
{
	struct net_device *dev = dev_get_by_index_rcu(dev_net(port->gw->dev),
						      READ_ONCE(port->ipoib_index));

	lockdep_assert(rcu_read_lock_any_held());
	return dev && ibgw_relay_ipoib_matches(port, dev) ? dev : NULL;
}

/* The record of the interface's broadcast group, once that has been joined. */
int ibgw_relay_ipoib_get_broadcast(struct ibgw_relay_port *port, struct ib_sa_mcmember_rec *record)
{
	const struct net_device *dev;
	union ib_gid mgid;

	rcu_read_lock();
	dev = ibgw_relay_ipoib_dev(port);
	if (dev)
		memcpy(&mgid, dev->broadcast + GID_OFFSET, sizeof(mgid));
	rcu_read_unlock();
	return dev ? ib_sa_get_mcmember_rec(port->device, port->port_num, &mgid, record) : -ENODEV;
}

/*
 * Whether one of the interface's own addresses is in a prefix with @address. A link-local one could
 * be on any fabric. Under RCU.
 */
bool ibgw_relay_ipoib_is_on_link(const struct ibgw_relay_port *port, const struct in6_addr *address)
{
	struct net_device *dev = ibgw_relay_ipoib_dev(port);
	const struct in_device *ipv4 = dev ? __in_dev_get_rcu(dev) : NULL;
	const struct in_ifaddr *own;

	if (!ipv6_addr_v4mapped(address))
		return dev && !ibgw_ip_is_link_local(address) && ipv6_chk_prefix(address, dev);
	if (!ipv4)
		return false;
	in_dev_for_each_ifa_rcu(own, ipv4)
		if (inet_ifa_match(address->s6_addr32[3], own))
			return true;
	return false;
}

/* Whether this port is to tell the host that it has the peer's address. Under RCU. */
bool ibgw_relay_ipoib_answers_for(struct ibgw_relay_port *port,
				  const struct ibgw_relay_addrs *addrs)
{
	return ibgw_relay_peer_mtu(port, &addrs->peer) &&
	       (ibgw_sibling_for_pair(port->part, addrs) ?: port) == port;
}

void ibgw_relay_ipoib_learn(struct neigh_table *table, struct net_device *dev, const void *address,
			    const void *link_address)
{
	struct neighbour *neighbour = neigh_event_ns(table, (u8 *)link_address, (void *)address,
						     dev);

	if (neighbour)
		neigh_release(neighbour);
}

/* Linux's own proxy waits for up to 0.8 s, and would need an entry kept for each peer. */
int ibgw_relay_ipoib_arp_rcv(struct sk_buff *skb, struct net_device *dev,
			     struct packet_type *handler, struct net_device *orig_dev)
{
	struct ibgw_relay_port *port = container_of(handler, struct ibgw_relay_port, arp);
	struct ibgw_relay_addrs addrs;
	struct ipoib_arp arp;
	union ib_gid gid;

	if (!ibgw_relay_ipoib_matches(port, dev) || skb_copy_bits(skb, 0, &arp, sizeof(arp)) ||
	    arp.header.ar_hln != INFINIBAND_ALEN || arp.header.ar_pro != htons(ETH_P_IP) ||
	    arp.header.ar_pln != sizeof(arp.sender_ip))
		goto done;
	ipv6_addr_set_v4mapped(arp.sender_ip, &addrs.host);
	ipv6_addr_set_v4mapped(arp.target_ip, &addrs.peer);
	if (!ibgw_ip_is_remote(&addrs.host) || arp.sender_ip == arp.target_ip)
		goto done;

	memcpy(&gid, arp.sender + GID_OFFSET, sizeof(gid));
	ibgw_relay_host_note_claim(port, &addrs.host, &gid);
	if (arp.header.ar_op == htons(ARPOP_REQUEST) && !ibgw_prefix_of(port->part, &addrs.peer))
		ibgw_incident_no_peer(port->part, IBGW_INCIDENT_TYPE_UNRESOLVED, &addrs.peer,
				      &addrs.host);
	if (arp.header.ar_op == htons(ARPOP_REQUEST) &&
	    ibgw_relay_ipoib_answers_for(port, &addrs)) {
		ibgw_relay_ipoib_learn(&arp_tbl, dev, &addrs.host.s6_addr32[3], arp.sender);
		arp_send(ARPOP_REPLY, ETH_P_ARP, arp.sender_ip, dev, arp.target_ip, arp.sender,
			 dev->dev_addr, arp.sender);
		ibgw_count(port->gw->stats, IBGW_ARP_PROXIED);
	} else if (arp.header.ar_op == htons(ARPOP_REPLY) &&
		   time_before(jiffies, READ_ONCE(port->next_scan))) {
		ibgw_relay_ipoib_learn(&arp_tbl, dev, &addrs.host.s6_addr32[3], arp.sender);
	}
	wake_up(&port->changed);
done:
	consume_skb(skb);
	return NET_RX_SUCCESS;
}

/*
 * Gives -EAGAIN while Linux asks the subnet, or -ETIMEDOUT if it starts over after no answer.
 * Asking again keeps the entry confirmed.
 */
int ibgw_relay_ipoib_resolve(struct ibgw_relay_port *port, const struct in6_addr *address,
			     union ib_gid *gid, u32 *qpn)
{
	bool ipv4 = ipv6_addr_v4mapped(address);
	struct neighbour *neighbour = NULL;
	u8 hardware[MAX_ADDR_LEN];
	struct net_device *dev;
	int err = -EHOSTUNREACH;

	ibgw_packets_begin();
	dev = ibgw_relay_ipoib_dev(port);
	if (dev && netif_running(dev) && ibgw_ip_is_remote(address))
		neighbour = __neigh_lookup(ipv4 ? &arp_tbl : &nd_tbl,
					   ipv4 ? (void *)&address->s6_addr32[3] : address, dev, 1);
	if (neighbour) {
		int waiting = READ_ONCE(neighbour->nud_state) & NUD_FAILED ? -ETIMEDOUT : -EAGAIN;

		neigh_event_send(neighbour, NULL);
		if (!(READ_ONCE(neighbour->nud_state) & NUD_NOARP))
			err = READ_ONCE(neighbour->nud_state) & NUD_VALID ? 0 : waiting;
		neigh_ha_snapshot(hardware, neighbour, dev);
		neigh_release(neighbour);
		memcpy(gid, hardware + GID_OFFSET, sizeof(*gid));
		*qpn = get_unaligned_be32(hardware) & IBGW_24_BITS;
	}
	ibgw_packets_end();
	return err;
}

/* Whether the operator has fixed the link address of this IPv4 host. */
bool ibgw_relay_ipoib_is_pinned(struct ibgw_relay_port *port, const struct in6_addr *address)
{
	const struct neighbour *neighbour = NULL;
	struct net_device *dev;
	bool pinned;

	ibgw_packets_begin();
	dev = ibgw_relay_ipoib_dev(port);
	if (dev)
		neighbour = __ipv4_neigh_lookup_noref(dev, (__force u32)address->s6_addr32[3]);
	pinned = neighbour && READ_ONCE(neighbour->nud_state) & NUD_PERMANENT;
	ibgw_packets_end();
	return pinned;
}

static void ibgw_relay_ipoib_send_ns(struct net_device *dev, const struct in6_addr *address)
{
	struct in6_addr source, group;
	struct sk_buff *skb;

	if (ipv6_dev_get_saddr(dev_net(dev), dev, address, 0, &source))
		return;
	addrconf_addr_solict_mult(address, &group);
	skb = ndisc_ns_create(dev, address, &source, 0);
	if (skb)
		ndisc_send_skb(skb, &group, &source);
}

/*
 * Asks the whole subnet who has @address, and the answer corrects the neighbour. Linux itself
 * would trust that for half a minute, and then ask the old owner first.
 */
void ibgw_relay_ipoib_probe(struct ibgw_relay_port *port, const struct in6_addr *address)
{
	__be32 ipv4 = address->s6_addr32[3];
	struct net_device *dev;

	ibgw_packets_begin();
	dev = ibgw_relay_ipoib_dev(port);
	if (dev && ipv6_addr_v4mapped(address))
		arp_send(ARPOP_REQUEST, ETH_P_ARP, ipv4, dev,
			 inet_select_addr(dev, ipv4, RT_SCOPE_LINK), NULL, dev->dev_addr, NULL);
	else if (dev)
		ibgw_relay_ipoib_send_ns(dev, address);
	ibgw_packets_end();
}

struct search {
	const struct ibgw_relay_port *port;
	const union ib_gid *gid;
	__be32 found;
};

static void ibgw_relay_ipoib_match_neighbour(struct neighbour *neighbour, void *context)
{
	struct search *search = context;

	if (READ_ONCE(neighbour->nud_state) & NUD_VALID & ~NUD_NOARP &&
	    ibgw_relay_ipoib_matches(search->port, neighbour->dev) &&
	    !memcmp(neighbour->ha + GID_OFFSET, search->gid, sizeof(*search->gid)))
		search->found = *(__be32 *)neighbour->primary_key;
}

/* An IPv4 address of the host with @gid. If none is known, an ARP scan will look for it. */
bool ibgw_relay_ipoib_lookup_gid(struct ibgw_relay_port *port, const union ib_gid *gid,
				 struct in6_addr *address)
{
	struct search search = { port, gid };

	neigh_for_each(&arp_tbl, ibgw_relay_ipoib_match_neighbour, &search);
	ipv6_addr_set_v4mapped(search.found, address);
	if (!search.found)
		WRITE_ONCE(port->scan_due, true);
	return search.found;
}

/* One step of the ARP scan, at each tick. It covers the start of the interface's first subnet. */
void ibgw_relay_ipoib_scan(struct ibgw_relay_port *port)
{
	const struct in_ifaddr *own = NULL;
	struct net_device *dev;
	u32 size = 0, end;

	if (!port->scanned &&
	    (!READ_ONCE(port->scan_due) || time_before(jiffies, port->next_scan)))
		return;
	WRITE_ONCE(port->scan_due, false);
	WRITE_ONCE(port->next_scan, jiffies + SCAN_INTERVAL);

	ibgw_packets_begin();
	dev = ibgw_relay_ipoib_dev(port);
	if (dev && __in_dev_get_rcu(dev))
		own = rcu_dereference(__in_dev_get_rcu(dev)->ifa_list);
	if (own)
		size = min_t(u32, ~ntohl(own->ifa_mask), SCAN_LIMIT);
	for (end = min(size, port->scanned + SCAN_STEP); port->scanned < end;)
		arp_send(ARPOP_REQUEST, ETH_P_ARP,
			 (own->ifa_address & own->ifa_mask) | htonl(++port->scanned), dev,
			 own->ifa_local, NULL, dev->dev_addr, NULL);
	ibgw_packets_end();
	if (port->scanned >= size)
		port->scanned = 0;
}
