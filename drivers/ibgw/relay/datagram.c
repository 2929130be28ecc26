// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Datagrams in both directions, in one work item. Peers see the hosts' own QPNs, since the relay
 * writes their packets. Hosts see the QPNs of stand-ins.
 */
#include "gateway/group.h"
#include "stand_in.h"

#define QUEUE_LIMIT	512
#define PATIENCE	(8 * HZ)	/* longer than a sweep */

/* In skb->cb. */
struct parcel {
	unsigned long deadline;
	/* The rest is for one to Ethernet, which waits for its sender's address. */
	struct in6_addr peer;	/* or group */
	union ib_gid gid;	/* of the sender, which only a group's datagram is sure to have */
	u16 lid;
	u8 priority;
	bool to_roce;
};

static struct parcel *parcel_of(struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct parcel) > sizeof(skb->cb));
	return (struct parcel *)skb->cb;
}

enum ibgw_drop ibgw_datagram_input(struct ibgw_dock *dock, struct sk_buff *skb)
{
	if (skb_queue_len_lockless(&dock->datagrams.inbox) >= QUEUE_LIMIT)
		return IBGW_DROP_QUEUE_FULL;
	*parcel_of(skb) = (struct parcel) { jiffies + PATIENCE };
	skb_queue_tail(&dock->datagrams.inbox, skb);
	ibgw_datagrams_wake(dock);
	return IBGW_PASS;
}

static enum ibgw_drop unlocated(int err)
{
	if (err == -EAGAIN)
		return ibgw_wait(IBGW_DROP_UNKNOWN_HOST);
	return err == -ENOSPC ? IBGW_DROP_RELAY_FULL : IBGW_DROP_UNKNOWN_HOST;
}

static enum ibgw_drop host_address(struct ibgw_dock *dock, const struct in6_addr *host,
				   const struct ibgw_packet *pkt, struct rdma_ah_attr *to)
{
	struct sa_path_rec path;
	u32 ipoib_qpn;
	int err = ibgw_dock_locate(dock, host, 0, &path, &ipoib_qpn);

	if (err)
		return unlocated(err);
	/* That would put IP packets on the subnet behind the firewall's back. */
	if (ibgw_bth_qpn(pkt->bth) == ipoib_qpn)
		return IBGW_DROP_FORBIDDEN;
	if (pkt->payload_len > ibgw_mtu_bytes(path.mtu))
		return IBGW_DROP_OVERSIZE;
	return ib_init_ah_attr_from_path(dock->device, dock->port, &path, to, NULL) ?
		IBGW_DROP_UNKNOWN_HOST : IBGW_PASS;
}

static enum ibgw_drop to_ib(struct ibgw_dock *dock, struct sk_buff *skb)
{
	struct ibgw_stand_in *stand_in;
	const struct ibgw_deth *deth;
	struct rdma_ah_attr to = {};
	struct ibgw_packet pkt;
	struct ibgw_ends ends;
	enum ibgw_drop drop;
	bool multicast;

	ibgw_dock_view(skb, &pkt, &ends);
	deth = ibgw_packet_extension(&pkt);
	multicast = ibgw_bth_qpn(pkt.bth) == IBGW_QPN_MULTICAST;
	/* A kernel's QP may use the keys that the subnet keeps from processes. A peer may not. */
	if (be32_to_cpu(deth->qkey) & IBGW_QKEY_CONTROLLED)
		return IBGW_DROP_FORBIDDEN;
	/* A host may have more IPoIB QPs than the one that its address names. All have this key. */
	if (be32_to_cpu(deth->qkey) == READ_ONCE(dock->ipoib_qkey))
		return IBGW_DROP_FORBIDDEN;
	if (multicast != ibgw_address_is_multicast(&ends.host))
		return IBGW_DROP_BAD_HEADER;
	if (pkt.payload_len > ibgw_mtu_bytes(READ_ONCE(dock->mtu)))
		return IBGW_DROP_OVERSIZE;
	drop = multicast ? ibgw_relay_group_address(dock, &ends.host, &to) :
			   host_address(dock, &ends.host, &pkt, &to);
	if (drop)
		return drop;

	stand_in = ibgw_stand_in_for(dock, &ends.peer, ibgw_deth_source(deth),
				     be32_to_cpu(deth->qkey));
	drop = stand_in ? ibgw_stand_in_send(stand_in, &to, &pkt) : IBGW_DROP_RELAY_FULL;
	rdma_destroy_ah_attr(&to);
	return ibgw_consume_unless(drop, skb);
}

/* @skb starts at its BTH. */
static enum ibgw_drop to_roce(struct ibgw_dock *dock, struct sk_buff *skb)
{
	const struct parcel *parcel = parcel_of(skb);
	struct ibgw_ends ends = { .peer = parcel->peer, .priority = parcel->priority };
	bool multicast = ibgw_address_is_multicast(&ends.peer);
	enum ibgw_drop drop = IBGW_PASS;
	struct ibgw_packet pkt;
	enum ib_mtu mtu;
	int err;

	err = multicast ? ibgw_dock_host_of(dock, &parcel->gid, &ends.host) :
			  ibgw_dock_host_at(dock, parcel->lid, ibgw_family_of(&ends.peer),
					    &ends.host);
	if (err)
		return unlocated(err);

	ibgw_packet_view(&pkt, skb->data, skb->len);
	ibgw_packets_begin();
	mtu = multicast ? IB_MTU_4096 : ibgw_dock_peer_mtu(dock, &ends.peer);
	if (!mtu)
		drop = IBGW_DROP_UNKNOWN_PEER;
	else if (pkt.payload_len > ibgw_mtu_bytes(mtu))
		drop = IBGW_DROP_OVERSIZE;
	else
		ibgw_dock_send(dock, &ends, skb, &pkt);
	ibgw_packets_end();
	return drop;
}

static void settle(struct ibgw_dock *dock, struct sk_buff *skb, enum ibgw_drop verdict)
{
	enum ibgw_drop reason = verdict & ~IBGW_DROP_UNLESS_SOON;
	unsigned int *count;

	/* It has been sent, and is no longer ours. */
	if (!verdict)
		return;
	count = &dock->datagrams.waiting_count[parcel_of(skb)->to_roce];
	if (verdict == reason || *count == QUEUE_LIMIT ||
	    time_after_eq(jiffies, parcel_of(skb)->deadline)) {
		ibgw_fabric_drop(&dock->gw->fabric, skb, reason);
		return;
	}
	__skb_queue_tail(&dock->datagrams.waiting, skb);
	++*count;
}

static struct sk_buff *wrap(const struct ibgw_stand_in *stand_in, u32 qpn, const struct ib_wc *wc,
			    const u8 *data)
{
	bool immediate = wc->wc_flags & IB_WC_WITH_IMM;
	u32 len = wc->byte_len - IBGW_GRH_LEN;
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_skb_alloc_packet(&pkt, IBGW_UD | (IBGW_SEND_ONLY + immediate),
						    qpn, 0, len);

	if (!skb)
		return NULL;
	*(struct ibgw_deth *)ibgw_packet_extension(&pkt) =
		(struct ibgw_deth) { cpu_to_be32(stand_in->qkey), cpu_to_be32(wc->src_qp) };
	if (immediate)
		*ibgw_packet_immediate(&pkt) = wc->ex.imm_data;
	/* A completion does not say whether it was. */
	pkt.bth->flags |= IBGW_BTH_SOLICITED;
	memcpy(ibgw_packet_payload(&pkt), data + IBGW_GRH_LEN, len);
	return skb;
}

/* @data starts with the room for a GRH. */
void ibgw_datagram_received(struct ibgw_dock *dock, const struct ibgw_stand_in *stand_in,
			    const struct ib_wc *wc, const u8 *data)
{
	bool multicast = stand_in == dock->datagrams.listener;
	const struct ib_grh *grh = (const struct ib_grh *)data;
	enum ibgw_drop drop = IBGW_PASS;
	struct sk_buff *skb = NULL;
	struct parcel *parcel;

	if (wc->byte_len - IBGW_GRH_LEN > IBGW_MAX_PAYLOAD)
		drop = IBGW_DROP_OVERSIZE;
	else if (multicast && (!(wc->wc_flags & IB_WC_GRH) || grh->dgid.raw[0] != 0xff))
		drop = IBGW_DROP_NO_GROUP;
	else if (multicast && be64_to_cpu(grh->sgid.global.interface_id) == dock->port_guid)
		return;	/* the device's echo of what came from Ethernet */
	if (!drop)
		skb = wrap(stand_in, multicast ? IBGW_QPN_MULTICAST : stand_in->qpn, wc, data);
	if (!skb) {
		ibgw_count_drop(dock->gw->stats, drop ?: IBGW_DROP_NO_MEMORY);
		return;
	}

	parcel = parcel_of(skb);
	*parcel = (struct parcel) { .deadline = jiffies + PATIENCE, .peer = stand_in->peer,
				    .lid = wc->slid, .priority = ibgw_dock_priority(dock, wc->sl),
				    .to_roce = true };
	if (multicast) {
		ibgw_mgid_to_ipv4((const struct in6_addr *)&grh->dgid, &parcel->peer);
		parcel->gid = grh->sgid;
	}
	settle(dock, skb, to_roce(dock, skb));
}

static void forward(struct ibgw_dock *dock, struct sk_buff_head *queue)
{
	struct sk_buff *skb;

	while ((skb = __skb_dequeue(queue)))
		settle(dock, skb, parcel_of(skb)->to_roce ? to_roce(dock, skb) : to_ib(dock, skb));
}

static void retry_waiting(struct ibgw_dock *dock)
{
	struct sk_buff_head due;

	if (!test_and_clear_bit(IBGW_DATAGRAMS_DUE_WAITING, &dock->datagrams.due))
		return;
	__skb_queue_head_init(&due);
	skb_queue_splice_init(&dock->datagrams.waiting, &due);
	memset(dock->datagrams.waiting_count, 0, sizeof(dock->datagrams.waiting_count));
	forward(dock, &due);
}

static void work(struct work_struct *work)
{
	struct ibgw_dock *dock = container_of(work, struct ibgw_dock, datagrams.work);
	struct ibgw_datagrams *datagrams = &dock->datagrams;
	struct sk_buff_head due;

	__skb_queue_head_init(&due);
	mutex_lock(&datagrams->lock);
	if (datagrams->stopped)
		goto unlock;
	ibgw_relay_groups_work(dock);
	/* Those that have waited go before the new ones of each direction. */
	retry_waiting(dock);
	ibgw_stand_ins_poll(dock);
	retry_waiting(dock);
	spin_lock_irq(&datagrams->inbox.lock);
	skb_queue_splice_tail_init(&datagrams->inbox, &due);
	spin_unlock_irq(&datagrams->inbox.lock);
	forward(dock, &due);
unlock:
	mutex_unlock(&datagrams->lock);
}

void ibgw_datagrams_init(struct ibgw_dock *dock)
{
	struct ibgw_datagrams *datagrams = &dock->datagrams;

	INIT_WORK(&datagrams->work, work);
	skb_queue_head_init(&datagrams->inbox);
	mutex_init(&datagrams->lock);
	__skb_queue_head_init(&datagrams->waiting);
	INIT_LIST_HEAD(&datagrams->stand_ins);
	INIT_LIST_HEAD(&datagrams->groups);
	datagrams->next_survey = jiffies;
}

/* No more packets come. The work may still be woken, and then does nothing. */
void ibgw_datagrams_destroy(struct ibgw_dock *dock)
{
	struct ibgw_datagrams *datagrams = &dock->datagrams;

	mutex_lock(&datagrams->lock);
	datagrams->stopped = true;
	ibgw_relay_groups_destroy(dock);
	ibgw_stand_ins_destroy(dock);
	skb_queue_purge(&datagrams->inbox);
	__skb_queue_purge(&datagrams->waiting);
	mutex_unlock(&datagrams->lock);
}
