// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The raw sockets, and the little of Ethernet and IP that a host needs. Nothing is sent but on a
 * named interface, and to a named address.
 */
#include <errno.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/if_ether.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "validate.h"
#include "wire/crc.h"
#include "wire/pause.h"
#include "wire/translate.h"

#define SOCKET_BUFFER	(64 << 20)
#define UNKNOWN_SPEED	1000000
#define BATCH		64
#define HOP_LIMIT	64
#define ECN_BITS	3
#define ECN_CAPABLE	2
#define ECHO_REQUEST	8

struct arp_frame {
	struct ethhdr eth;
	struct ether_arp arp;
	u8 padding[ETH_ZLEN - ETH_HLEN - sizeof(struct ether_arp)];
} __packed;

static void ask_interface(const struct iface *iface, unsigned long what, struct ifreq *request)
{
	if (strlen(iface->name) >= IF_NAMESIZE)
		fail(STATUS_FAILED, "there is no interface `%s`", iface->name);
	memcpy(request->ifr_name, iface->name, strlen(iface->name) + 1);
	if (ioctl(iface->socket, what, request))
		fail(STATUS_FAILED, "cannot use the interface `%s`: %s", iface->name,
		     strerror(errno));
}

/* Pauses are timed by it. A gateway makes the same guess. */
static u32 speed_of(const struct iface *iface, struct ifreq request)
{
	struct ethtool_cmd link = { .cmd = ETHTOOL_GSET };

	request.ifr_data = (void *)&link;
	if (ioctl(iface->socket, SIOCETHTOOL, &request) || !ethtool_cmd_speed(&link) ||
	    ethtool_cmd_speed(&link) > IBGW_MAX_RATE / 1000)
		return UNKNOWN_SPEED;
	return ethtool_cmd_speed(&link) * 1000;
}

static void listen_on(const struct iface *iface, int index)
{
	const struct sockaddr_ll address = { AF_PACKET, htons(ETH_P_ALL), index };
	struct packet_mreq pauses = { index, PACKET_MR_MULTICAST, MAC_LEN };
	const int on = 1, size = SOCKET_BUFFER;

	memcpy(pauses.mr_address, ibgw_pause_address, MAC_LEN);
	/* Without CAP_NET_ADMIN the buffers stay small, and the report counts what that loses. */
	if (setsockopt(iface->socket, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)))
		setsockopt(iface->socket, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));
	setsockopt(iface->socket, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size));
	if (setsockopt(iface->socket, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof(on)) ||
	    setsockopt(iface->socket, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &pauses, sizeof(pauses)) ||
	    bind(iface->socket, (const struct sockaddr *)&address, sizeof(address)))
		fail(STATUS_FAILED, "cannot listen on `%s`: %s", iface->name, strerror(errno));
}

void iface_open(struct iface *iface)
{
	struct ifreq request = {};

	iface->socket = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	if (iface->socket < 0)
		fail(STATUS_FAILED, "cannot open a raw socket: %s%s", strerror(errno),
		     errno == EPERM ? "; a run needs CAP_NET_RAW" : "");
	ask_interface(iface, SIOCGIFHWADDR, &request);
	if (request.ifr_hwaddr.sa_family != ARPHRD_ETHER)
		fail(STATUS_FAILED, "`%s` is not an Ethernet interface", iface->name);
	memcpy(iface->mac, request.ifr_hwaddr.sa_data, MAC_LEN);
	ask_interface(iface, SIOCGIFFLAGS, &request);
	if (!(request.ifr_flags & IFF_UP))
		fail(STATUS_FAILED, "`%s` is down", iface->name);
	ask_interface(iface, SIOCGIFMTU, &request);
	iface->mtu = request.ifr_mtu;
	iface->speed = speed_of(iface, request);
	ask_interface(iface, SIOCGIFINDEX, &request);
	listen_on(iface, request.ifr_ifindex);
}

void iface_close(struct iface *iface)
{
	struct tpacket_stats stats = {};
	socklen_t len = sizeof(stats);

	getsockopt(iface->socket, SOL_PACKET, PACKET_STATISTICS, &stats, &len);
	run.socket_drops += stats.tp_drops;
	close(iface->socket);
}

/* A full qdisc is a loss like any other. */
static void send_frame(const struct iface *iface, void *frame, size_t len, const u8 *destination,
		       u16 protocol)
{
	struct ethhdr eth = { .h_proto = htons(protocol) };

	memcpy(eth.h_dest, destination, MAC_LEN);
	memcpy(eth.h_source, iface->mac, MAC_LEN);
	memcpy(frame, &eth, sizeof(eth));
	if (send(iface->socket, frame, len, 0) >= 0)
		return;
	if (errno != ENOBUFS && !run.leaving)
		fail(STATUS_FAILED, "cannot send on `%s`: %s", iface->name, strerror(errno));
	run.socket_drops++;
}

/* Where a packet's BTH goes in a buffer of FRAME_SIZE bytes. */
void *frame_transport(u8 *frame)
{
	return frame + ETH_HLEN + sizeof(struct iphdr) + sizeof(struct udphdr);
}

void iface_send(const struct flow *flow, struct ibgw_packet *pkt, u8 dscp)
{
	const struct ibgw_roce_path path = {
		.source = flow->host->address,
		.destination = flow->far,
		.source_port = ibgw_source_port(flow->cm.qpn),
		.traffic_class = dscp << 2 | ECN_CAPABLE,
		.hop_limit = HOP_LIMIT,
	};

	ibgw_address_roce(pkt, &path);
	ibgw_icrc_seal(pkt);
	send_frame(flow->host->iface, pkt->head - ETH_HLEN, ETH_HLEN + pkt->len, flow->cm.next_hop,
		   ETH_P_IP);
}

static const struct in6_addr *next_hop_of(const struct flow *flow)
{
	return IN6_IS_ADDR_UNSPECIFIED(&flow->host->iface->via) ? &flow->far :
								 &flow->host->iface->via;
}

static void send_arp(const struct host *host, u16 operation, const u8 *mac,
		     const struct in6_addr *target)
{
	struct arp_frame frame = {
		.arp.ea_hdr = { htons(ARPHRD_ETHER), htons(ETH_P_IP), MAC_LEN, sizeof(__be32),
				htons(operation) },
	};

	memcpy(frame.arp.arp_sha, host->iface->mac, MAC_LEN);
	memcpy(frame.arp.arp_spa, &host->address.s6_addr32[3], sizeof(__be32));
	if (operation == ARPOP_REPLY)
		memcpy(frame.arp.arp_tha, mac, MAC_LEN);
	memcpy(frame.arp.arp_tpa, &target->s6_addr32[3], sizeof(__be32));
	send_frame(host->iface, &frame, sizeof(frame), mac, ETH_P_ARP);
}

void iface_send_arp(const struct flow *flow)
{
	static const u8 everybody[MAC_LEN] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };

	send_arp(flow->host, ARPOP_REQUEST, everybody, next_hop_of(flow));
}

static struct in6_addr address_at(const void *field)
{
	struct in6_addr address;
	__be32 ipv4;

	memcpy(&ipv4, field, sizeof(ipv4));
	ipv6_addr_set_v4mapped(ipv4, &address);
	return address;
}

static struct host *host_at(const struct iface *iface, const void *field)
{
	struct in6_addr address = address_at(field);

	for (struct host *host = options.hosts; host < options.hosts + options.host_count; host++)
		if (host->iface == iface && same_address(&host->address, &address))
			return host;
	return NULL;
}

/* The kernel would answer for such a host too, with its own RDMA device or with errors. */
void iface_check_addresses(const struct iface *iface)
{
	struct ifaddrs *all;

	if (getifaddrs(&all))
		fail(STATUS_FAILED, "cannot list this machine's addresses: %s", strerror(errno));
	for (const struct ifaddrs *own = all; own; own = own->ifa_next) {
		const struct sockaddr_in *address = (const struct sockaddr_in *)own->ifa_addr;
		const struct host *host = address && address->sin_family == AF_INET ?
					  host_at(iface, &address->sin_addr) : NULL;

		if (host)
			fail(STATUS_FAILED, "%s is this machine's own; --from needs free addresses",
			     address_text(&host->address));
	}
	freeifaddrs(all);
}

static bool is_named(const struct iface *iface, const struct in6_addr *address)
{
	for (unsigned int i = 0; i < options.far_count; i++)
		if (same_address(&options.far[i], address))
			return true;
	return same_address(&iface->via, address);
}

/* A probe comes from no address, and is how a bridging gateway learns a peer. */
static void take_arp(const struct iface *iface, const struct ether_arp *arp)
{
	const struct host *host = host_at(iface, arp->arp_tpa);
	struct in6_addr sender = address_at(arp->arp_spa);

	if (arp->ea_hdr.ar_pro != htons(ETH_P_IP) || arp->ea_hdr.ar_hln != MAC_LEN || !host)
		return;
	if (arp->ea_hdr.ar_op == htons(ARPOP_REQUEST) &&
	    (is_named(iface, &sender) || !sender.s6_addr32[3]))
		send_arp(host, ARPOP_REPLY, arp->arp_sha, &sender);
	for_each_flow(flow) {
		if (flow->cm.state != RESOLVING || flow->host != host ||
		    !same_address(next_hop_of(flow), &sender))
			continue;
		memcpy(flow->cm.next_hop, arp->arp_sha, MAC_LEN);
		flow->cm.state = REQUESTING;
		flow->cm.tries = 0;
		flow->cm.retry_at = 0;
	}
}

/* That is how a routing gateway learns a peer. Swapping the addresses keeps the IP checksum. */
static void answer_ping(const struct iface *iface, u8 *frame, size_t len)
{
	u8 *ip = frame + ETH_HLEN, *icmp = ip + sizeof(struct iphdr), sender[MAC_LEN];
	struct iphdr header;
	u32 sum;

	memcpy(&header, ip, sizeof(header));
	if (len < ETH_HLEN + sizeof(header) + 4 || header.ihl != 5 || icmp[0] != ECHO_REQUEST)
		return;
	memcpy(ip + offsetof(struct iphdr, saddr), &header.daddr, sizeof(header.daddr));
	memcpy(ip + offsetof(struct iphdr, daddr), &header.saddr, sizeof(header.saddr));
	sum = (icmp[2] << 8 | icmp[3]) + (ECHO_REQUEST << 8);
	sum += sum >> 16;
	icmp[0] = 0;
	icmp[2] = sum >> 8;
	icmp[3] = sum;
	memcpy(sender, frame + MAC_LEN, MAC_LEN);
	send_frame(iface, frame, len, sender, ETH_P_IP);
}

static void take_ip(const struct iface *iface, u8 *frame, size_t len)
{
	struct ibgw_packet pkt;
	struct in6_addr source;
	struct host *host;
	struct iphdr ip;

	memcpy(&ip, frame + ETH_HLEN, sizeof(ip));
	host = host_at(iface, &ip.daddr);
	source = address_at(&ip.saddr);
	if (!host || ip.version != 4 || !is_named(iface, &source))
		return;
	if (ip.protocol == IPPROTO_ICMP)
		answer_ping(iface, frame, len);
	else if (ibgw_parse_roce(&pkt, frame + ETH_HLEN,
				 earlier(ntohs(ip.tot_len), len - ETH_HLEN)) ||
		 !ibgw_icrc_valid(&pkt))
		run.bad_packets++;
	else if (ibgw_bth_qpn(pkt.bth) == IBGW_QPN_GSI)
		connection_input(host, &source, &pkt);
	else
		flow_input(host, &source, &pkt, (ip.tos & ECN_BITS) == ECN_BITS);
}

static void take_pause(struct iface *iface, const struct ibgw_pause *pause)
{
	u64 now = clock_now(), before = later(iface->paused_until[run.priority], now);

	for (int i = 0; i < IBGW_PRIORITIES; i++)
		if (pause->priorities & BIT(i))
			iface->paused_until[i] =
				now +
				ibgw_time_for(pause->quanta[i] * IBGW_QUANTUM_LEN, iface->speed);
	if (!(pause->priorities & BIT(run.priority)))
		return;
	run.pauses += !!pause->quanta[run.priority];
	run.paused_ns += iface->paused_until[run.priority] - before;
}

/* A batch at most, so that sending goes on under a flood. */
void iface_receive(struct iface *iface)
{
	_Alignas(8) u8 buffer[2 + FRAME_SIZE];
	u8 *frame = buffer + 2;
	struct ibgw_pause pause;

	for (int i = 0; i < BATCH; i++) {
		ssize_t len = recv(iface->socket, frame, FRAME_SIZE, MSG_DONTWAIT);
		u16 protocol;

		if (len < 0 && errno != EAGAIN && errno != EINTR)
			fail(STATUS_FAILED, "cannot receive on `%s`: %s", iface->name,
			     strerror(errno));
		if (len < 0)
			return;
		protocol = len < ETH_HLEN ? 0 : ntohs(((struct ethhdr *)frame)->h_proto);
		if (protocol == ETH_P_IP && len >= ETH_HLEN + sizeof(struct iphdr))
			take_ip(iface, frame, len);
		else if (protocol == ETH_P_ARP && len >= ETH_HLEN + sizeof(struct ether_arp))
			take_arp(iface, (struct ether_arp *)(frame + ETH_HLEN));
		else if (ibgw_pause_read(&pause, frame, len))
			take_pause(iface, &pause);
	}
}
