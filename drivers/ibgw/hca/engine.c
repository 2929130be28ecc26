// SPDX-License-Identifier: GPL-2.0-or-later
/* The HCA's engine: which QP runs next, in the link's poll. */
#include "congestion.h"
#include "engine.h"
#include "hca.h"
#include "hca/core/device.h"
#include "hca/core/sched.h"
#include "hca/memory/access.h"
#include "hca/memory/mr.h"
#include "hca/queue/cq.h"
#include "hca/queue/receive_queue.h"
#include "hca/queue/send_queue.h"
#include "link/channel.h"
#include "link/send.h"
#include "link/crc32.h"
#include "link/skb.h"
#include "link/stats.h"
#include "mgmt/agent.h"
#include "mgmt/keys.h"
#include "mgmt/node.h"
#include "packets.h"
#include "transport/response.h"
#include "transport/wqe.h"
#include "wire/drop.h"
#include "wire/headers.h"
#include "wire/opcode.h"
#include "wire/packet.h"

/* The steps that one QP takes before the next has its turn. */
#define QUANTUM		16
/* The bytes that QPs may have waiting on a VL. */
#define LANE_STOP	SZ_64K
/* And the depth up to which their acknowledgments are still added. */
#define ACK_STOP	(IBGW_LANE_LIMIT / 2)

static struct ibgw_hca *ibgw_hca_of_link(struct ibgw_link *link)
{
	return container_of(link, struct ibgw_hca, link);
}

/* The VL that the QP's next packet needs room on. VL15 if none: management and flushing go on. */
static u8 ibgw_engine_next_vl(struct ibgw_hca *hca, struct ibgw_qp *qp)
{
	const struct ibgw_av *to = &qp->av;
	const struct ibgw_wqe *wqe;

	if (qp->xp.qpn == IBGW_QPN_SMI || qp->xp.state == IB_QPS_ERR)
		return IBGW_VL15;
	if (qp->xp.service == IBGW_UD) {
		wqe = ibgw_sq_get_wqe(&qp->xp, qp->xp.requester.sending);
		if (!wqe || wqe->status)
			return IBGW_VL15;
		to = &ibgw_send_wqe_of(wqe)->datagram.av;
	}
	return ibgw_port_vl(&hca->port, &hca->sl_map, to->sl % IBGW_SLS);
}

static bool ibgw_engine_step(struct ibgw_qp *qp)
{
	return ibgw_transport_output(&qp->xp) ||
	       (qp->xp.state == IB_QPS_ERR && ibgw_rq_flush(qp));
}

static bool ibgw_engine_has_room(struct ibgw_hca *hca, u8 vl)
{
	return ibgw_channel_has_room(hca->link.channels[0], vl, LANE_STOP, LANE_STOP / 2);
}

/* An acknowledgment does not wait for its QP's turn: the far end's timer runs meanwhile. */
void ibgw_qp_flush_ack(struct ibgw_qp *qp)
{
	struct ibgw_hca *hca = to_hca(qp->ib.device);
	u8 vl = qp->xp.responder.ack_due ? ibgw_engine_next_vl(hca, qp) : IBGW_VL15;

	lockdep_assert_held(&hca->lock);
	if (vl != IBGW_VL15 && ibgw_channel_depth(hca->link.channels[0], vl) < ACK_STOP)
		ibgw_responder_flush_ack(&qp->xp);
}

/*
 * Runs a QP for up to QUANTUM steps. It queues behind the QPs that wait for room on its VL, unless
 * it has just waited there itself, as @waited says. Returns the steps, with the last try.
 */
static int ibgw_engine_run_qp(struct ibgw_hca *hca, struct ibgw_qp *qp, unsigned long waited)
{
	int steps;
	u8 vl;

	for (steps = 1; steps <= QUANTUM; steps++) {
		vl = ibgw_engine_next_vl(hca, qp);
		if (unlikely(ibgw_pace_is_limited(&qp->pace)) && vl != IBGW_VL15 &&
		    !ibgw_qp_pace_allows(qp))
			return steps;
		if (vl != IBGW_VL15 &&
		    (hca->awaited_vls & ~waited & BIT(vl) || !ibgw_engine_has_room(hca, vl))) {
			ibgw_qp_flush_ack(qp);
			ibgw_qp_enqueue(qp, hca, &hca->waiting_for_room[vl]);
			hca->awaited_vls |= BIT(vl);
			return steps;
		}
		if (!ibgw_engine_step(qp))
			return steps;
	}
	ibgw_qp_schedule(qp);
	return steps - 1;
}

/* A turn for the first QP of each list. Returns the steps. */
static int ibgw_engine_run_round(struct ibgw_hca *hca)
{
	unsigned long vl, awaited = hca->awaited_vls;
	struct ibgw_qp *qp;
	int steps = 0;

	lockdep_assert_held(&hca->lock);
	for_each_set_bit(vl, &awaited, IBGW_DATA_VLS) {
		if (!ibgw_engine_has_room(hca, vl))
			continue;
		qp = ibgw_qp_dequeue(hca, &hca->waiting_for_room[vl]);
		if (qp)
			steps += ibgw_engine_run_qp(hca, qp, BIT(vl));
		else
			hca->awaited_vls &= ~BIT(vl);
	}
	qp = ibgw_qp_dequeue(hca, &hca->runnable);
	return qp ? steps + ibgw_engine_run_qp(hca, qp, 0) : steps;
}

static void ibgw_engine_finish_input(struct ibgw_hca *hca, struct sk_buff *skb, enum ibgw_drop drop)
{
	if (likely(!drop)) {
		consume_skb(skb);
		return;
	}
	ibgw_port_count_drop(&hca->port, drop);
	ibgw_skb_drop(hca->stats, skb, drop);
}

static bool ibgw_engine_receive(struct ibgw_channel *channel, struct sk_buff *skb)
{
	struct ibgw_hca *hca = ibgw_hca_of_link(channel->link);
	struct ibgw_packet pkt;
	enum ibgw_drop drop = ibgw_hca_parse(skb, &pkt);

	if (!drop && !ibgw_skb_icrc_valid(skb, &pkt))
		drop = IBGW_DROP_BAD_ICRC;
	if (!drop && !ibgw_port_passes(&hca->port, ibgw_skb_lrh(skb)))
		drop = IBGW_DROP_PORT_INACTIVE;
	if (!drop) {
		ibgw_port_count_rcv(&hca->port, skb);
		spin_lock(&hca->lock);
		drop = ibgw_hca_input(hca, skb, &pkt);
		spin_unlock(&hca->lock);
	}
	ibgw_engine_finish_input(hca, skb, drop);
	return true;
}

/* One poll adds only a bounded number of packets, and the next takes them all. */
static void ibgw_engine_drain_loopback(struct ibgw_hca *hca)
{
	struct ibgw_packet pkt;
	struct sk_buff *skb;

	while ((skb = __skb_dequeue(&hca->loopback)))
		ibgw_engine_finish_input(hca, skb,
					 ibgw_skb_parse(skb, &pkt) ?:
					 ibgw_hca_input(hca, skb, &pkt));
}

static bool ibgw_engine_poll(struct ibgw_channel *channel, int budget)
{
	struct ibgw_hca *hca = ibgw_hca_of_link(channel->link);
	int steps;

	spin_lock(&hca->lock);
	ibgw_engine_drain_loopback(hca);
	while (budget > 0 && (steps = ibgw_engine_run_round(hca)))
		budget -= steps;
	hca->backlogged = budget <= 0 || hca->awaited_vls;
	ibgw_cq_notify_all(hca);
	spin_unlock(&hca->lock);
	return budget <= 0;
}

static void ibgw_engine_writable(struct ibgw_channel *channel, u8 vl)
{
	ibgw_channel_kick(channel);
}

static void ibgw_engine_link_changed(struct ibgw_link *link, bool up)
{
	struct ibgw_hca *hca = ibgw_hca_of_link(link);

	spin_lock(&hca->lock);
	hca->port.speed = link->speed;
	ibgw_port_set_link(&hca->port, up);
	spin_unlock(&hca->lock);
}

static void ibgw_engine_tick(struct ibgw_link *link)
{
	struct ibgw_hca *hca = ibgw_hca_of_link(link);
	struct sk_buff *trap;

	spin_lock(&hca->lock);
	trap = ibgw_trap_build_change(&hca->node) ?: ibgw_violation_build_trap(&hca->node);
	if (trap)
		ibgw_hca_send(hca, trap);
	spin_unlock(&hca->lock);
}

static void ibgw_engine_dropped(struct ibgw_link *link, enum ibgw_drop reason)
{
	ibgw_port_count_drop(&ibgw_hca_of_link(link)->port, reason);
}

static void ibgw_engine_carrier_gone(struct ibgw_link *link)
{
	ibgw_hca_remove(ibgw_hca_of_link(link));
}

const struct ibgw_link_ops ibgw_hca_link_ops = {
	.receive = ibgw_engine_receive,
	.changed = ibgw_engine_link_changed,
	.carrier_gone = ibgw_engine_carrier_gone,
	.dropped = ibgw_engine_dropped,
	.poll = ibgw_engine_poll,
	.writable = ibgw_engine_writable,
	.tick = ibgw_engine_tick,
};

static void ibgw_qp_transport_event(struct ibgw_transport *xp, enum ib_event_type type)
{
	ibgw_qp_event(ibgw_qp_of(xp), type);
}

static void ibgw_qp_transport_wake(struct ibgw_transport *xp)
{
	ibgw_qp_wake(ibgw_qp_of(xp));
}

const struct ibgw_transport_ops ibgw_qp_transport_ops = {
	.wake = ibgw_qp_transport_wake,
	.transmit = ibgw_qp_transmit,
	.request_queued = ibgw_qp_request_queued,
	.event = ibgw_qp_transport_event,
	.get_send_wqe = ibgw_sq_get_wqe,
	.send_read = ibgw_access_send_read,
	.send_write = ibgw_access_send_write,
	.send_local = ibgw_key_execute_wqe,
	.send_done = ibgw_sq_complete,
	.get_recv_wqe = ibgw_rq_get_wqe,
	.recv_write = ibgw_access_recv_write,
	.recv_done = ibgw_rq_complete,
	.remote_check = ibgw_access_remote_check,
	.remote_read = ibgw_access_remote_read,
	.remote_write = ibgw_access_remote_write,
	.remote_atomic = ibgw_access_remote_atomic,
	.remote_invalidate = ibgw_key_invalidate_remote,
	.memory_pending = ibgw_access_page_missed,
};
