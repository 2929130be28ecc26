// SPDX-License-Identifier: GPL-2.0-or-later
#include "probe.h"

#include <linux/icmp.h>
#include <linux/icmpv6.h>
#include <net/sock.h>

#include "gateway/ipoib/neighbour.h"
#include "gateway/lib/ip.h"
#include "gateway/lib/quota.h"
#include "gateway/state/gateway.h"
#include "gateway/state/ip_route.h"
#include "gateway/state/partition.h"
#include "switch/fabric.h"

/* Probes for neighbours that do not exist stay charged to the socket, and must not fill it. */
#define SOCKET_BUFFER (4 << 20)

/* ICMP's echo, and ICMPv6's. */
struct ibgw_probe_echo {
	u8 type;
	u8 code;
	__sum16 checksum;
	__be32 id_sequence;
	u64 cookie;
} __packed;

union ibgw_probe_address {
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

static u64 ibgw_probe_cookie(struct ibgw_partition *part, const struct in6_addr *address)
{
	return siphash_3u64(get_unaligned((u64 *)&address->s6_addr32[0]),
			    get_unaligned((u64 *)&address->s6_addr32[2]), part->vlan,
			    &part->gw->prober->key);
}

/* They stay with the slot, since closing one cannot be done under RTNL. */
static struct socket **ibgw_probe_sockets(struct ibgw_partition *part)
{
	return part->gw->prober->sockets[part - part->gw->partitions];
}

static void ibgw_probe_data_ready(struct sock *sk)
{
	struct ibgw_gateway *gw;

	rcu_read_lock();
	gw = rcu_dereference_sk_user_data(sk);
	if (gw)
		ibgw_gateway_wake(gw, IBGW_DUE_LEARN);
	rcu_read_unlock();
}

static struct socket *ibgw_probe_get_socket(struct ibgw_partition *part, enum ibgw_family family)
{
	struct socket *sock = ibgw_probe_sockets(part)[family];
	struct ibgw_gateway *gw = part->gw;

	if (sock)
		return sock;
	if (sock_create_kern(dev_net(gw->dev), family == IBGW_IPV4 ? AF_INET : AF_INET6, SOCK_RAW,
			     family == IBGW_IPV4 ? IPPROTO_ICMP : IPPROTO_ICMPV6, &sock))
		return NULL;
	WRITE_ONCE(sock->sk->sk_sndbuf, SOCKET_BUFFER);
	WRITE_ONCE(sock->sk->sk_rcvbuf, SOCKET_BUFFER);
	rcu_assign_sk_user_data(sock->sk, gw);
	WRITE_ONCE(sock->sk->sk_data_ready, ibgw_probe_data_ready);
	ibgw_probe_sockets(part)[family] = sock;
	return sock;
}

static void ibgw_probe_ping(struct ibgw_partition *part, const struct in6_addr *address)
{
	struct socket *sock = ibgw_probe_get_socket(part, ibgw_ip_family(address));
	struct ibgw_probe_echo echo = { .cookie = ibgw_probe_cookie(part, address) };
	union ibgw_probe_address to = {};
	struct msghdr message = { .msg_name = &to,
				  .msg_namelen = sizeof(to),
				  .msg_flags = MSG_DONTWAIT };
	struct kvec data = { &echo, sizeof(echo) };

	if (ipv6_addr_v4mapped(address)) {
		to.ipv4.sin_family = AF_INET;
		to.ipv4.sin_addr.s_addr = address->s6_addr32[3];
		echo.type = ICMP_ECHO;
		echo.checksum = ip_compute_csum(&echo, sizeof(echo));
	} else {
		to.ipv6.sin6_family = AF_INET6;
		to.ipv6.sin6_addr = *address;
		echo.type = ICMPV6_ECHO_REQUEST;
	}
	if (sock && !sock_bindtoindex(sock->sk, ibgw_ip_route_vrf(part), true))
		kernel_sendmsg(sock, &message, &data, 1, sizeof(echo));
}

/**
 * ibgw_probe_send() - Ask whether a host on the Ethernet side has an address
 * @part: the partition
 * @address: the address to probe
 *
 * Context: Under the fabric's lock. May sleep.
 */
void ibgw_probe_send(struct ibgw_partition *part, const struct in6_addr *address)
{
	bool bridged;

	lockdep_assert_held(&part->gw->fabric.lock);
	ibgw_packets_begin();
	bridged = ibgw_partition_is_bridged(part);
	if (bridged)
		ibgw_neighbour_probe(part, address);
	ibgw_packets_end();
	if (!bridged && ibgw_ip_route_leads_away(part, address))
		ibgw_probe_ping(part, address);
}

/* Returns a negative number if the socket is empty, and zero for another ICMP message. */
static int ibgw_probe_read_answer(struct ibgw_partition *part, enum ibgw_family family,
				  struct in6_addr *address)
{
	/*
	 * A raw IPv4 socket delivers the IP header too, and our requests have no options to echo.
	 */
	struct { struct iphdr ip; struct ibgw_probe_echo echo; } __packed packet = {};
	struct kvec data = { &packet, sizeof(packet) };
	union ibgw_probe_address from = {};
	struct msghdr message = { .msg_name = &from, .msg_namelen = sizeof(from) };
	int len;

	if (!ibgw_probe_sockets(part)[family])
		return -ENOENT;
	if (family == IBGW_IPV6)
		data = (struct kvec) { &packet.echo, sizeof(packet.echo) };
	len = kernel_recvmsg(ibgw_probe_sockets(part)[family], &message, &data, 1, data.iov_len,
			     MSG_DONTWAIT);
	if (len < 0)
		return len;
	if (family == IBGW_IPV4)
		ipv6_addr_set_v4mapped(from.ipv4.sin_addr.s_addr, address);
	else
		*address = from.ipv6.sin6_addr;
	return packet.echo.type == (family == IBGW_IPV4 ? ICMP_ECHOREPLY : ICMPV6_ECHO_REPLY) &&
	       packet.echo.cookie == ibgw_probe_cookie(part, address);
}

/**
 * ibgw_probe_next_answer() - Read the next valid echo reply from a partition's sockets
 * @part: the partition
 * @address: receives the address that answered
 *
 * Context: Under the fabric's lock.
 * Return: Whether there was one. If other ICMP messages used up the budget, the worker is woken
 * again.
 */
bool ibgw_probe_next_answer(struct ibgw_partition *part, struct in6_addr *address)
{
	int family, result, others;

	lockdep_assert_held(&part->gw->fabric.lock);
	for (family = 0; family < IBGW_FAMILIES; family++) {
		for (others = 0, result = 0; !result && others < NAPI_POLL_WEIGHT; others++)
			result = ibgw_probe_read_answer(part, family, address);
		if (result > 0)
			return true;
		if (!result)
			ibgw_gateway_wake(part->gw, IBGW_DUE_LEARN);
	}
	return false;
}

static void ibgw_prober_apply(struct ibgw_gateway *gw, void (*action)(struct socket *sock))
{
	int slot, family;

	for (slot = 0; slot < IBGW_MAX_PARTITIONS; slot++)
		for (family = 0; family < IBGW_FAMILIES; family++)
			if (gw->prober->sockets[slot][family])
				action(gw->prober->sockets[slot][family]);
}

static void ibgw_probe_detach_socket(struct socket *sock)
{
	rcu_assign_sk_user_data(sock->sk, NULL);
}

void ibgw_prober_init(struct ibgw_gateway *gw)
{
	get_random_bytes(&gw->prober->key, sizeof(gw->prober->key));
}

/**
 * ibgw_prober_stop() - Keep the sockets from waking the worker
 * @gw: the gateway
 *
 * Context: Under the fabric's lock, before the worker stops.
 */
void ibgw_prober_stop(struct ibgw_gateway *gw)
{
	lockdep_assert_held(&gw->fabric.lock);
	ibgw_prober_apply(gw, ibgw_probe_detach_socket);
}

/**
 * ibgw_prober_destroy() - Close the sockets
 * @gw: the gateway
 *
 * Context: Under neither RTNL, which closing an ICMPv6 socket may take, nor the fabric's lock.
 */
void ibgw_prober_destroy(struct ibgw_gateway *gw)
{
	ibgw_prober_apply(gw, sock_release);
}
