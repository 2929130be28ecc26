// SPDX-License-Identifier: GPL-2.0-or-later
#include "advert.h"

#include "gateway/io/group.h"
#include "gateway/io/mgid.h"
#include "gateway/state/candidate.h"
#include "gateway/state/gateway.h"
#include "gateway/state/partition.h"
#include "gateway/state/peer.h"
#include "gateway/state/prefix.h"
#include "switch/forward.h"

#define VERSION		1
#define LISTEN_TIME	(10 * HZ)
/* A few missed claims, and a takeover, must not end the carrying of a peer's packets. */
#define CLAIM_LIFE	(10 * HZ)

struct claim {
	u8 address[16];
	__be16 lid;		/* zero until it is active */
	__be16 pkey;
} __packed;

struct claims {
	u8 version;
	u8 reserved[7];
	__be64 switch_guid;
	struct claim list[];
} __packed;

static void hear(struct ibgw_partition *part, const struct claim *claim, u64 claimant)
{
	u16 lid = be16_to_cpu(claim->lid), pkey = be16_to_cpu(claim->pkey);
	struct in6_addr address;
	struct ibgw_peer *peer;

	memcpy(&address, claim->address, sizeof(address));
	peer = ibgw_peer_find(part, &address);
	if (!peer)
		ibgw_candidate_add(part, &address);
	if (!peer || !peer->share)
		return;

	if (ibgw_lid_is_unicast(lid)) {
		pkey = (pkey & ~IBGW_PKEY_FULL) == part->pkey ? pkey : 0;
		WRITE_ONCE(peer->ownership.remote_heard, jiffies);
		/* After the time, by which the tick would end it. */
		smp_store_release(&peer->ownership.remote_address, (u32)lid << 16 | pkey);
	}
	/* For the next tick, which looks at every peer anyway. */
	if (!ibgw_peer_is_away(peer) && claimant < part->gw->guid)
		WRITE_ONCE(peer->ownership.contested, true);
}

enum ibgw_drop ibgw_advert_receive(struct ibgw_partition *part, struct sk_buff *skb)
{
	const struct claims *claims;
	const struct ibgw_deth *deth;
	struct ibgw_packet pkt;
	enum ibgw_drop drop = ibgw_skb_verify(skb, &pkt);
	unsigned int i;

	if (drop)
		return drop;
	deth = ibgw_packet_extension(&pkt);
	claims = (void *)ibgw_packet_payload(&pkt);
	if (pkt.bth->opcode != (IBGW_UD | IBGW_SEND_ONLY) ||
	    deth->qkey != cpu_to_be32(IBGW_ADVERT_QKEY))
		return IBGW_DROP_BAD_QKEY;
	if (!(be16_to_cpu(pkt.bth->pkey) & IBGW_PKEY_FULL))
		return IBGW_DROP_BAD_PKEY;
	if (pkt.payload_len < sizeof(*claims))
		return IBGW_DROP_TRUNCATED;
	if (claims->version != VERSION)
		return IBGW_DROP_UNSUPPORTED;

	for (i = 0; struct_size(claims, list, i + 1) <= pkt.payload_len; i++)
		hear(part, &claims->list[i], be64_to_cpu(claims->switch_guid));
	consume_skb(skb);
	return IBGW_PASS;
}

static bool is_claimed(const struct ibgw_partition *part, const struct ibgw_peer *peer)
{
	return peer->part == part && peer->share && !ibgw_peer_is_away(peer);
}

/* For @count of the peers from *@index on. */
static void send(struct ibgw_partition *part, const struct ibgw_ib_path *path,
		 unsigned long *index, unsigned int count)
{
	const struct ibgw_datagram ud = { IBGW_IPOIB_QPN, IBGW_QPN_MULTICAST, IBGW_ADVERT_QKEY };
	struct ibgw_gateway *gw = part->gw;
	const struct ibgw_peer *peer;
	struct ibgw_packet pkt;
	struct claims *claims;
	struct claim *claim;
	struct sk_buff *skb;

	skb = ibgw_skb_alloc_datagram(&pkt, &ud, struct_size(claims, list, count));
	if (!skb)
		return;
	claims = (void *)ibgw_packet_payload(&pkt);
	*claims = (struct claims) { VERSION, .switch_guid = cpu_to_be64(gw->guid) };
	for (claim = claims->list; claim < claims->list + count; ++*index) {
		peer = xa_find(&gw->peers.all, index, ULONG_MAX, XA_PRESENT);
		if (!is_claimed(part, peer))
			continue;
		memcpy(claim->address, &peer->address, sizeof(claim->address));
		claim->lid = ibgw_vca_active(&peer->vca) ?
			     cpu_to_be16(peer->vca.node.lid) : 0;
		claim++->pkey = cpu_to_be16(peer->vca.pkey);
	}
	ibgw_skb_seal(skb, &pkt, path);
	ibgw_vca_send(&gw->port, skb);
}

static void claim_all(struct ibgw_partition *part, const struct in6_addr *mgid)
{
	unsigned int most = (part->broadcast.mtu - sizeof(struct claims)) / sizeof(struct claim);
	const struct ibgw_peer *peer;
	struct ibgw_ib_path path;
	unsigned int count = 0;
	unsigned long index;

	xa_for_each(&part->gw->peers.all, index, peer)
		count += is_claimed(part, peer);
	if (!count || ibgw_group_send_path(part, mgid, &path))
		return;
	for (index = 0; count; count -= min(count, most))
		send(part, &path, &index, min(count, most));
}

void ibgw_advert_work(struct ibgw_gateway *gw)
{
	struct ibgw_partition *part;
	struct ibgw_peer *peer;
	struct in6_addr mgid;
	unsigned long index;

	xa_for_each(&gw->peers.all, index, peer)
		/* Pairs with the claim that set it. */
		if (smp_load_acquire(&peer->ownership.remote_address) &&
		    time_after(jiffies, READ_ONCE(peer->ownership.remote_heard) + CLAIM_LIFE))
			WRITE_ONCE(peer->ownership.remote_address, 0);

	ibgw_for_each_partition(gw, part) {
		if (!part->broadcast.joined || !(part->shared_peers || ibgw_prefixes_shared(part)))
			continue;
		ibgw_mgid_for_adverts(part, &mgid);
		ibgw_packets_begin();
		ibgw_group_listen_mgid(part, &mgid, LISTEN_TIME, false);
		claim_all(part, &mgid);
		ibgw_packets_end();
	}
}
