// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Datagrams in both directions, in one work item. Peers see the hosts' own QPNs, since the relay
 * writes their packets. Hosts see the QPNs of proxy QPs.
 */
#include "datagram.h"
#include "gateway/io/mgid.h"
#include "gateway/lib/verdict.h"
#include "link/lib/skb.h"
#include "link/lib/stats.h"
#include "multicast.h"
#include "relay/core/ethernet.h"
#include "relay/core/host.h"
#include "switch/fabric.h"
#include "wire/headers.h"
#include "wire/opcode.h"
#include "wire/packet.h"

#define QUEUE_LIMIT	512
#define PENDING_TIMEOUT	(8 * HZ)	/* longer than an ARP scan */

/* In skb->cb. */
struct datagram_cb {
	unsigned long deadline;
	/* The rest is for one to Ethernet, which waits for its sender's address. */
	struct in6_addr peer;	/* or group */
	union ib_gid gid;	/* of the sender, which only a group's datagram is sure to have */
	u16 lid;
	u8 priority;
	bool to_roce;
};

static struct datagram_cb *ibgw_datagram_cb(struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct datagram_cb) > sizeof(skb->cb));
	return (struct datagram_cb *)skb->cb;
}

enum ibgw_drop ibgw_datagram_input(struct ibgw_relay_port *port, struct sk_buff *skb)
{
	if (skb_queue_len_lockless(&port->datagrams.rx_queue) >= QUEUE_LIMIT)
		return IBGW_DROP_QUEUE_FULL;
	*ibgw_datagram_cb(skb) = (struct datagram_cb) { jiffies + PENDING_TIMEOUT };
	skb_queue_tail(&port->datagrams.rx_queue, skb);
	ibgw_datagrams_wake(port);
	return IBGW_PASS;
}

static enum ibgw_drop ibgw_datagram_unresolved(int err)
{
	if (err == -EAGAIN)
		return ibgw_verdict_wait(IBGW_DROP_UNKNOWN_HOST);
	return err == -ENOSPC ? IBGW_DROP_RELAY_FULL : IBGW_DROP_UNKNOWN_HOST;
}

static enum ibgw_drop ibgw_datagram_host_ah_attr(struct ibgw_relay_port *port,
						 const struct in6_addr *host,
						 const struct ibgw_packet *pkt,
						 struct rdma_ah_attr *to)
{
	struct sa_path_rec path;
	u32 ipoib_qpn;
	int err = ibgw_relay_host_resolve(port, host, 0, &path, &ipoib_qpn);

	if (err)
		return ibgw_datagram_unresolved(err);
	/* That would put IP packets on the subnet behind the firewall's back. */
	if (ibgw_bth_qpn(pkt->bth) == ipoib_qpn)
		return IBGW_DROP_FORBIDDEN;
	if (pkt->payload_len > ibgw_mtu_bytes(path.mtu))
		return IBGW_DROP_OVERSIZE;
	return ib_init_ah_attr_from_path(port->device, port->port_num, &path, to, NULL) ?
		IBGW_DROP_UNKNOWN_HOST : IBGW_PASS;
}

static enum ibgw_drop ibgw_datagram_to_ib(struct ibgw_relay_port *port, struct sk_buff *skb)
{
	struct ibgw_proxy_qp *proxy;
	const struct ibgw_deth *deth;
	struct rdma_ah_attr to = {};
	struct ibgw_packet pkt;
	struct ibgw_relay_addrs addrs;
	enum ibgw_drop drop;
	bool multicast;

	ibgw_relay_parse_roce(skb, &pkt, &addrs);
	deth = ibgw_packet_extension(&pkt);
	multicast = ibgw_bth_qpn(pkt.bth) == IBGW_QPN_MULTICAST;
	/* A kernel's QP may use the keys that the subnet keeps from processes. A peer may not. */
	if (be32_to_cpu(deth->qkey) & IBGW_QKEY_CONTROLLED)
		return IBGW_DROP_FORBIDDEN;
	/* A host may have more IPoIB QPs than the one that its address names. All have this key. */
	if (be32_to_cpu(deth->qkey) == READ_ONCE(port->ipoib_qkey))
		return IBGW_DROP_FORBIDDEN;
	if (multicast != ibgw_ip_is_multicast(&addrs.host))
		return IBGW_DROP_BAD_HEADER;
	if (pkt.payload_len > ibgw_mtu_bytes(READ_ONCE(port->mtu)))
		return IBGW_DROP_OVERSIZE;
	drop = multicast ? ibgw_relay_group_ah_attr(port, &addrs.host, &to) :
			   ibgw_datagram_host_ah_attr(port, &addrs.host, &pkt, &to);
	if (drop)
		return drop;

	proxy = ibgw_proxy_qp_get(port, &addrs.peer, ibgw_deth_source(deth),
				  be32_to_cpu(deth->qkey));
	drop = proxy ? ibgw_proxy_qp_send(proxy, &to, &pkt) : IBGW_DROP_RELAY_FULL;
	rdma_destroy_ah_attr(&to);
	return ibgw_verdict_consume(drop, skb);
}

/* @skb starts at its BTH. */
static enum ibgw_drop ibgw_datagram_to_roce(struct ibgw_relay_port *port, struct sk_buff *skb)
{
	const struct datagram_cb *cb = ibgw_datagram_cb(skb);
	struct ibgw_relay_addrs addrs = { .peer = cb->peer, .priority = cb->priority };
	bool multicast = ibgw_ip_is_multicast(&addrs.peer);
	enum ibgw_drop drop = IBGW_PASS;
	struct ibgw_packet pkt;
	enum ib_mtu mtu;
	int err;

	err = multicast ? ibgw_relay_host_by_gid(port, &cb->gid, &addrs.host) :
			  ibgw_relay_host_by_lid(port, cb->lid, ibgw_ip_family(&addrs.peer),
						 &addrs.host);
	if (err)
		return ibgw_datagram_unresolved(err);

	ibgw_packet_view(&pkt, skb->data, skb->len);
	ibgw_packets_begin();
	mtu = multicast ? IB_MTU_4096 : ibgw_relay_peer_mtu(port, &addrs.peer);
	if (!mtu)
		drop = IBGW_DROP_UNKNOWN_PEER;
	else if (pkt.payload_len > ibgw_mtu_bytes(mtu))
		drop = IBGW_DROP_OVERSIZE;
	else
		ibgw_relay_send_roce(port, &addrs, skb, &pkt, 0);
	ibgw_packets_end();
	return drop;
}

static void ibgw_datagram_drop_or_queue(struct ibgw_relay_port *port, struct sk_buff *skb,
					enum ibgw_drop verdict)
{
	enum ibgw_drop reason = verdict & ~IBGW_VERDICT_WAIT;
	unsigned int *count;

	lockdep_assert_held(&port->datagrams.lock);
	/* It has been sent, and is no longer ours. */
	if (!verdict)
		return;
	count = &port->datagrams.pending_count[ibgw_datagram_cb(skb)->to_roce];
	if (verdict == reason || *count == QUEUE_LIMIT ||
	    time_after_eq(jiffies, ibgw_datagram_cb(skb)->deadline)) {
		ibgw_skb_drop(port->gw->stats, skb, reason);
		return;
	}
	__skb_queue_tail(&port->datagrams.pending, skb);
	++*count;
}

static struct sk_buff *ibgw_datagram_build(const struct ibgw_proxy_qp *proxy, u32 qpn,
					   const struct ib_wc *wc, const u8 *data)
{
	bool immediate = wc->wc_flags & IB_WC_WITH_IMM;
	u32 len = wc->byte_len - IBGW_GRH_LEN;
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_skb_alloc_packet(&pkt, IBGW_UD | (IBGW_SEND_ONLY + immediate),
						    qpn, 0, len);

	if (!skb)
		return NULL;
	*(struct ibgw_deth *)ibgw_packet_extension(&pkt) =
		(struct ibgw_deth) { cpu_to_be32(proxy->qkey), cpu_to_be32(wc->src_qp) };
	if (immediate)
		*ibgw_packet_immediate(&pkt) = wc->ex.imm_data;
	/* A completion does not say whether it was. */
	pkt.bth->flags |= IBGW_BTH_SOLICITED;
	memcpy(ibgw_packet_payload(&pkt), data + IBGW_GRH_LEN, len);
	return skb;
}

/* @data starts with the room for a GRH. */
void ibgw_datagram_received(struct ibgw_relay_port *port, const struct ibgw_proxy_qp *proxy,
			    const struct ib_wc *wc, const u8 *data)
{
	bool multicast = proxy == port->datagrams.listener;
	const struct ib_grh *grh = (const struct ib_grh *)data;
	enum ibgw_drop drop = IBGW_PASS;
	struct sk_buff *skb = NULL;
	struct datagram_cb *cb;

	if (wc->byte_len - IBGW_GRH_LEN > IBGW_MAX_PAYLOAD)
		drop = IBGW_DROP_OVERSIZE;
	else if (multicast && (!(wc->wc_flags & IB_WC_GRH) || grh->dgid.raw[0] != 0xff))
		drop = IBGW_DROP_NO_GROUP;
	else if (multicast && be64_to_cpu(grh->sgid.global.interface_id) == port->port_guid)
		return;	/* the device's echo of what came from Ethernet */
	if (!drop)
		skb = ibgw_datagram_build(proxy, multicast ? IBGW_QPN_MULTICAST : proxy->qpn, wc,
					  data);
	if (!skb) {
		ibgw_count_drop(port->gw->stats, drop ?: IBGW_DROP_NO_MEMORY);
		return;
	}

	cb = ibgw_datagram_cb(skb);
	*cb = (struct datagram_cb) {
		.deadline = jiffies + PENDING_TIMEOUT,
		.peer = proxy->peer,
		.lid = wc->slid,
		.priority = ibgw_relay_port_priority(port, wc->sl),
		.to_roce = true,
	};
	if (multicast) {
		ibgw_mgid_to_ipv4((const struct in6_addr *)&grh->dgid, &cb->peer);
		cb->gid = grh->sgid;
	}
	ibgw_datagram_drop_or_queue(port, skb, ibgw_datagram_to_roce(port, skb));
}

static void ibgw_datagram_forward(struct ibgw_relay_port *port, struct sk_buff_head *queue)
{
	struct sk_buff *skb;

	while ((skb = __skb_dequeue(queue))) {
		if (ibgw_datagram_cb(skb)->to_roce)
			ibgw_datagram_drop_or_queue(port, skb, ibgw_datagram_to_roce(port, skb));
		else
			ibgw_datagram_drop_or_queue(port, skb, ibgw_datagram_to_ib(port, skb));
	}
}

static void ibgw_datagrams_retry_pending(struct ibgw_relay_port *port)
{
	struct sk_buff_head due;

	lockdep_assert_held(&port->datagrams.lock);
	if (!test_and_clear_bit(IBGW_DATAGRAMS_DUE_PENDING, &port->datagrams.due))
		return;
	__skb_queue_head_init(&due);
	skb_queue_splice_init(&port->datagrams.pending, &due);
	memset(port->datagrams.pending_count, 0, sizeof(port->datagrams.pending_count));
	ibgw_datagram_forward(port, &due);
}

/* The subnet manager may move a P_Key in the port's table. What is still wanted comes back. */
static void ibgw_datagrams_follow_pkey(struct ibgw_relay_port *port)
{
	u16 index = READ_ONCE(port->pkey_index);

	if (index == port->datagrams.pkey_index)
		return;
	ibgw_relay_groups_destroy(port);
	ibgw_proxy_qps_destroy(port);
	port->datagrams.pkey_index = index;
}

static void ibgw_datagrams_work(struct work_struct *work)
{
	struct ibgw_relay_port *port = container_of(work, struct ibgw_relay_port, datagrams.work);
	struct ibgw_datagrams *datagrams = &port->datagrams;
	struct sk_buff_head due;

	__skb_queue_head_init(&due);
	mutex_lock(&datagrams->lock);
	if (datagrams->stopped)
		goto unlock;
	ibgw_datagrams_follow_pkey(port);
	ibgw_relay_groups_work(port);
	/* Those that have waited go before the new ones of each direction. */
	ibgw_datagrams_retry_pending(port);
	ibgw_proxy_qps_poll(port);
	ibgw_datagrams_retry_pending(port);
	spin_lock_irq(&datagrams->rx_queue.lock);
	skb_queue_splice_tail_init(&datagrams->rx_queue, &due);
	spin_unlock_irq(&datagrams->rx_queue.lock);
	ibgw_datagram_forward(port, &due);
unlock:
	mutex_unlock(&datagrams->lock);
}

void ibgw_datagrams_init(struct ibgw_relay_port *port)
{
	struct ibgw_datagrams *datagrams = &port->datagrams;

	INIT_WORK(&datagrams->work, ibgw_datagrams_work);
	skb_queue_head_init(&datagrams->rx_queue);
	mutex_init(&datagrams->lock);
	__skb_queue_head_init(&datagrams->pending);
	INIT_LIST_HEAD(&datagrams->proxy_qps);
	INIT_LIST_HEAD(&datagrams->groups);
	hash_init(datagrams->group_table);
	hash_init(datagrams->proxy_table);
	datagrams->next_sync = jiffies;
}

/* No more packets come. The work may still be woken, and then does nothing. */
void ibgw_datagrams_destroy(struct ibgw_relay_port *port)
{
	struct ibgw_datagrams *datagrams = &port->datagrams;

	mutex_lock(&datagrams->lock);
	datagrams->stopped = true;
	ibgw_relay_groups_destroy(port);
	ibgw_proxy_qps_destroy(port);
	skb_queue_purge(&datagrams->rx_queue);
	__skb_queue_purge(&datagrams->pending);
	mutex_unlock(&datagrams->lock);
}
