// SPDX-License-Identifier: GPL-2.0-or-later
#include "advert.h"

#include "gateway/io/group.h"
#include "gateway/io/mgid.h"
#include "gateway/state/candidate.h"
#include "gateway/state/gateway.h"
#include "gateway/state/partition.h"
#include "gateway/state/peer.h"
#include "gateway/state/prefix.h"
#include "link/lib/skb.h"
#include "switch/fabric.h"
#include "switch/forward.h"
#include "wire/headers.h"
#include "wire/packet.h"

#define VERSION		1
#define LISTEN_TIME	(10 * HZ)
/* Forwarding for a peer must outlast a few missed advertisements, and a takeover. */
#define ADVERT_LIFE	(10 * HZ)

struct ibgw_advert_entry {
	u8 address[16];
	__be16 lid;		/* zero until it is active */
	__be16 pkey;
} __packed;

struct ibgw_advert {
	u8 version;
	u8 reserved[7];
	__be64 switch_guid;
	struct ibgw_advert_entry list[];
} __packed;

static void ibgw_advert_apply(struct ibgw_partition *part, const struct ibgw_advert_entry *entry,
			      u64 owner_guid)
{
	u16 lid = be16_to_cpu(entry->lid), pkey = be16_to_cpu(entry->pkey);
	struct in6_addr address;
	struct ibgw_peer *peer;

	memcpy(&address, entry->address, sizeof(address));
	peer = ibgw_peer_find(part, &address);
	if (!peer)
		ibgw_candidate_add(part, &address);
	if (!peer || !peer->share)
		return;

	if (ibgw_lid_is_unicast(lid)) {
		pkey = (pkey & ~IBGW_PKEY_FULL) == part->pkey ? pkey : 0;
		WRITE_ONCE(peer->ownership.remote_heard, jiffies);
		/* Publish the time first, or ibgw_advert_expire() could expire the new address. */
		smp_store_release(&peer->ownership.remote_address, (u32)lid << 16 | pkey);
	}
	/* For the worker, which soon looks at every peer anyway. */
	if (!ibgw_peer_is_away(peer) && owner_guid < part->gw->guid)
		WRITE_ONCE(peer->ownership.contested, true);
}

/**
 * ibgw_advert_receive() - Learn which peers another gateway owns, and at which LIDs
 * @part: the partition
 * @skb: a datagram to the partition's advertisement group
 *
 * Context: Under RCU, with bottom halves off.
 * Return: A verdict; see verdict.h.
 */
enum ibgw_drop ibgw_advert_receive(struct ibgw_partition *part, struct sk_buff *skb)
{
	const struct ibgw_advert *advert;
	const struct ibgw_deth *deth;
	struct ibgw_packet pkt;
	enum ibgw_drop drop = ibgw_skb_verify(skb, &pkt);
	unsigned int i;

	lockdep_assert_in_softirq();
	if (drop)
		return drop;
	deth = ibgw_packet_extension(&pkt);
	advert = (void *)ibgw_packet_payload(&pkt);
	if (pkt.bth->opcode != (IBGW_UD | IBGW_SEND_ONLY) ||
	    deth->qkey != cpu_to_be32(IBGW_ADVERT_QKEY))
		return IBGW_DROP_BAD_QKEY;
	if (!(be16_to_cpu(pkt.bth->pkey) & IBGW_PKEY_FULL))
		return IBGW_DROP_BAD_PKEY;
	if (pkt.payload_len < sizeof(*advert))
		return IBGW_DROP_TRUNCATED;
	if (advert->version != VERSION)
		return IBGW_DROP_UNSUPPORTED;

	for (i = 0; struct_size(advert, list, i + 1) <= pkt.payload_len; i++)
		ibgw_advert_apply(part, &advert->list[i], be64_to_cpu(advert->switch_guid));
	consume_skb(skb);
	return IBGW_PASS;
}

static bool ibgw_advert_includes_peer(const struct ibgw_partition *part,
				      const struct ibgw_peer *peer)
{
	return peer->part == part && peer->share && !ibgw_peer_is_away(peer);
}

/* For @count of the peers from *@index on. */
static void ibgw_advert_send(struct ibgw_partition *part, const struct ibgw_ib_path *path,
			     unsigned long *index, unsigned int count)
{
	const struct ibgw_datagram ud = { IBGW_IPOIB_QPN, IBGW_QPN_MULTICAST, IBGW_ADVERT_QKEY };
	struct ibgw_gateway *gw = part->gw;
	const struct ibgw_peer *peer;
	struct ibgw_packet pkt;
	struct ibgw_advert *advert;
	struct ibgw_advert_entry *entry;
	struct sk_buff *skb;

	lockdep_assert_held(&part->gw->fabric.lock);
	skb = ibgw_skb_alloc_datagram(&pkt, &ud, struct_size(advert, list, count));
	if (!skb)
		return;
	advert = (void *)ibgw_packet_payload(&pkt);
	*advert = (struct ibgw_advert) { VERSION, .switch_guid = cpu_to_be64(gw->guid) };
	for (entry = advert->list; entry < advert->list + count; ++*index) {
		peer = xa_find(&gw->peers.all, index, ULONG_MAX, XA_PRESENT);
		if (!ibgw_advert_includes_peer(part, peer))
			continue;
		memcpy(entry->address, &peer->address, sizeof(entry->address));
		entry->lid = ibgw_vca_active(&peer->vca) ?
			     cpu_to_be16(peer->vca.node.lid) : 0;
		entry++->pkey = cpu_to_be16(peer->vca.pkey);
	}
	ibgw_skb_seal(skb, &pkt, path);
	ibgw_vca_send(&gw->port, skb);
}

static void ibgw_advert_send_all(struct ibgw_partition *part, const struct in6_addr *mgid)
{
	unsigned int per_packet = (part->broadcast.mtu - sizeof(struct ibgw_advert)) /
				  sizeof(struct ibgw_advert_entry);
	const struct ibgw_peer *peer;
	struct ibgw_ib_path path;
	unsigned int count = 0;
	unsigned long index;

	xa_for_each(&part->gw->peers.all, index, peer)
		count += ibgw_advert_includes_peer(part, peer);
	if (!count || ibgw_group_send_path(part, mgid, &path))
		return;
	for (index = 0; count; count -= min(count, per_packet))
		ibgw_advert_send(part, &path, &index, min(count, per_packet));
}

static void ibgw_advert_expire(struct ibgw_gateway *gw)
{
	struct ibgw_peer *peer;
	unsigned long index;

	xa_for_each(&gw->peers.all, index, peer)
		/* Pairs with the release in ibgw_advert_apply(). */
		if (smp_load_acquire(&peer->ownership.remote_address) &&
		    time_after(jiffies, READ_ONCE(peer->ownership.remote_heard) + ADVERT_LIFE))
			WRITE_ONCE(peer->ownership.remote_address, 0);
}

/**
 * ibgw_advert_work() - Advertise this gateway's shared peers, and expire other gateways' entries
 * @gw: the gateway
 *
 * Context: Under the fabric's lock.
 */
void ibgw_advert_work(struct ibgw_gateway *gw)
{
	struct ibgw_partition *part;
	struct in6_addr mgid;

	lockdep_assert_held(&gw->fabric.lock);
	if (ibgw_peers_any_shared(&gw->peers))
		ibgw_advert_expire(gw);
	ibgw_for_each_partition(gw, part) {
		if (!part->broadcast.joined || !(part->shared_peers || ibgw_prefixes_shared(part)))
			continue;
		ibgw_mgid_for_adverts(part, &mgid);
		ibgw_packets_begin();
		ibgw_group_listen_mgid(part, &mgid, LISTEN_TIME, false);
		ibgw_advert_send_all(part, &mgid);
		ibgw_packets_end();
	}
}
