// SPDX-License-Identifier: GPL-2.0-or-later
/* The HCA's engine: which QP runs next, in the link's poll. */
#include "mgmt/agent.h"
#include "objects.h"

/* The steps that one QP takes before the next has its turn. */
#define TURN		16
/* The bytes that QPs may have waiting on a VL. */
#define LANE_STOP	SZ_64K
/* And the depth up to which their acknowledgments are still added. */
#define ACK_STOP	(IBGW_LANE_LIMIT / 2)

static struct ibgw_hca *hca_of(struct ibgw_link *link)
{
	return container_of(link, struct ibgw_hca, link);
}

static void enlist(struct ibgw_qp *qp, struct ibgw_hca *hca, struct list_head *list)
{
	unsigned long flags;

	spin_lock_irqsave(&hca->run_lock, flags);
	/* A QP that is already runnable keeps its place; one that failed needs no room. */
	if (!qp->dead && (list_empty(&qp->run) ||
			  (qp->waiting_for_room && READ_ONCE(qp->xp.state) == IB_QPS_ERR))) {
		list_move_tail(&qp->run, list);
		qp->waiting_for_room = list != &hca->runnable;
	}
	spin_unlock_irqrestore(&hca->run_lock, flags);
}

/* From the poll, which will come to it. */
void ibgw_qp_schedule(struct ibgw_qp *qp)
{
	struct ibgw_hca *hca = to_hca(qp->ib.device);

	enlist(qp, hca, &hca->runnable);
}

/* From any context. */
void ibgw_qp_wake(struct ibgw_qp *qp)
{
	ibgw_qp_schedule(qp);
	ibgw_link_kick(&to_hca(qp->ib.device)->link);
}

static struct ibgw_qp *take_first(struct ibgw_hca *hca, struct list_head *list)
{
	struct ibgw_qp *qp;
	unsigned long flags;

	spin_lock_irqsave(&hca->run_lock, flags);
	qp = list_first_entry_or_null(list, struct ibgw_qp, run);
	if (qp)
		list_del_init(&qp->run);
	spin_unlock_irqrestore(&hca->run_lock, flags);
	return qp;
}

/* The VL that the QP's next packet needs room on. VL15 if none: management and flushing go on. */
static u8 next_vl(struct ibgw_hca *hca, struct ibgw_qp *qp)
{
	const struct ibgw_address *to = &qp->address;
	const struct ibgw_work *work;

	if (qp->xp.qpn == IBGW_QPN_SMI || qp->xp.state == IB_QPS_ERR)
		return IBGW_VL15;
	if (qp->xp.service == IBGW_UD) {
		work = ibgw_send_at(&qp->xp, qp->xp.requester.sending);
		if (!work || work->status)
			return IBGW_VL15;
		to = &send_of(work)->datagram.address;
	}
	return ibgw_port_vl(&hca->port, &hca->sl_map, to->sl % IBGW_SLS);
}

static bool step(struct ibgw_qp *qp)
{
	return ibgw_transport_output(&qp->xp) ||
	       (qp->xp.state == IB_QPS_ERR && ibgw_receive_flush(qp));
}

static bool has_room(struct ibgw_hca *hca, u8 vl)
{
	return ibgw_link_has_room(&hca->link, vl, LANE_STOP, LANE_STOP / 2);
}

/* An acknowledgment does not wait for its QP's turn: the far end's timer runs meanwhile. */
void ibgw_qp_hasten_ack(struct ibgw_qp *qp)
{
	struct ibgw_hca *hca = to_hca(qp->ib.device);
	u8 vl = qp->xp.responder.ack_due ? next_vl(hca, qp) : IBGW_VL15;

	if (vl != IBGW_VL15 && ibgw_link_depth(&hca->link, vl) < ACK_STOP)
		ibgw_responder_hasten_ack(&qp->xp);
}

/* It passes nobody who waits for room, except on @waited. Returns the steps, with the last try. */
static int take_turn(struct ibgw_hca *hca, struct ibgw_qp *qp, unsigned long waited)
{
	int steps;
	u8 vl;

	for (steps = 1; steps <= TURN; steps++) {
		vl = next_vl(hca, qp);
		if (unlikely(qp->pace.flow.rate) && vl != IBGW_VL15 && !ibgw_pace_allows(qp))
			return steps;
		if (vl != IBGW_VL15 &&
		    (hca->awaited_vls & ~waited & BIT(vl) || !has_room(hca, vl))) {
			ibgw_qp_hasten_ack(qp);
			enlist(qp, hca, &hca->waiting_for_room[vl]);
			hca->awaited_vls |= BIT(vl);
			return steps;
		}
		if (!step(qp))
			return steps;
	}
	ibgw_qp_schedule(qp);
	return steps - 1;
}

/* A turn for the first QP of each list. Returns the steps. */
static int take_turns(struct ibgw_hca *hca)
{
	unsigned long vl, awaited = hca->awaited_vls;
	struct ibgw_qp *qp;
	int steps = 0;

	for_each_set_bit(vl, &awaited, IBGW_DATA_VLS) {
		if (!has_room(hca, vl))
			continue;
		qp = take_first(hca, &hca->waiting_for_room[vl]);
		if (qp)
			steps += take_turn(hca, qp, BIT(vl));
		else
			hca->awaited_vls &= ~BIT(vl);
	}
	qp = take_first(hca, &hca->runnable);
	return qp ? steps + take_turn(hca, qp, 0) : steps;
}

static void finish_input(struct ibgw_hca *hca, struct sk_buff *skb, enum ibgw_drop drop)
{
	if (likely(!drop)) {
		consume_skb(skb);
		return;
	}
	ibgw_count_drop(hca->stats, drop);
	ibgw_port_count_drop(&hca->port, drop);
	kfree_skb(skb);
}

static bool hca_receive(struct ibgw_link *link, struct sk_buff *skb)
{
	struct ibgw_hca *hca = hca_of(link);
	struct ibgw_packet pkt;
	enum ibgw_drop drop = ibgw_skb_verify(skb, &pkt);

	if (!drop && !ibgw_port_passes(&hca->port, ibgw_skb_lrh(skb)))
		drop = IBGW_DROP_PORT_INACTIVE;
	if (!drop) {
		ibgw_port_count_rcv(&hca->port, skb);
		spin_lock(&hca->lock);
		drop = ibgw_hca_input(hca, &pkt);
		spin_unlock(&hca->lock);
	}
	finish_input(hca, skb, drop);
	return true;
}

/* One poll adds only a bounded number of packets, and the next takes them all. */
static void drain_loopback(struct ibgw_hca *hca)
{
	struct ibgw_packet pkt;
	struct sk_buff *skb;

	while ((skb = __skb_dequeue(&hca->loopback)))
		finish_input(hca, skb, ibgw_skb_parse(skb, &pkt) ?: ibgw_hca_input(hca, &pkt));
}

static bool hca_poll(struct ibgw_link *link, int budget)
{
	struct ibgw_hca *hca = hca_of(link);
	int steps;

	spin_lock(&hca->lock);
	drain_loopback(hca);
	while (budget > 0 && (steps = take_turns(hca)))
		budget -= steps;
	hca->backlogged = budget <= 0 || hca->awaited_vls;
	ibgw_cq_notify_all(hca);
	spin_unlock(&hca->lock);
	return budget <= 0;
}

static void hca_writable(struct ibgw_link *link, u8 vl)
{
	ibgw_link_kick(link);
}

static void hca_changed(struct ibgw_link *link, bool up)
{
	struct ibgw_hca *hca = hca_of(link);

	spin_lock(&hca->lock);
	hca->port.speed = link->speed;
	ibgw_port_set_link(&hca->port, up);
	spin_unlock(&hca->lock);
}

static void hca_tick(struct ibgw_link *link)
{
	struct ibgw_hca *hca = hca_of(link);
	struct sk_buff *trap;

	spin_lock(&hca->lock);
	trap = ibgw_change_packet(&hca->node) ?: ibgw_violation_packet(&hca->node);
	if (trap)
		ibgw_hca_send(hca, trap);
	spin_unlock(&hca->lock);
}

static void hca_dropped(struct ibgw_link *link, enum ibgw_drop reason)
{
	ibgw_port_count_drop(&hca_of(link)->port, reason);
}

static void hca_carrier_gone(struct ibgw_link *link)
{
	ibgw_hca_remove(hca_of(link));
}

const struct ibgw_link_ops ibgw_hca_link_ops = {
	.receive = hca_receive,
	.changed = hca_changed,
	.carrier_gone = hca_carrier_gone,
	.dropped = hca_dropped,
	.poll = hca_poll,
	.writable = hca_writable,
	.tick = hca_tick,
};

void ibgw_qp_event(struct ibgw_qp *qp, enum ib_event_type type)
{
	struct ib_event event = { .device = qp->ib.device, .element.qp = &qp->ib, .event = type };

	if (qp->ib.event_handler && (type != IB_EVENT_SQ_DRAINED || qp->notify_drained))
		qp->ib.event_handler(&event, qp->ib.qp_context);
}

static void transport_event(struct ibgw_transport *xp, enum ib_event_type type)
{
	ibgw_qp_event(qp_of(xp), type);
}

static void transport_wake(struct ibgw_transport *xp)
{
	ibgw_qp_wake(qp_of(xp));
}

const struct ibgw_transport_ops ibgw_qp_transport_ops = {
	.wake = transport_wake,
	.transmit = ibgw_qp_transmit,
	.request_queued = ibgw_qp_request_queued,
	.event = transport_event,
	.work = ibgw_send_at,
	.work_read = ibgw_work_read,
	.work_write = ibgw_work_write,
	.work_local = ibgw_key_work,
	.work_done = ibgw_send_done,
	.receive_claim = ibgw_receive_claim,
	.receive_write = ibgw_receive_write,
	.receive_done = ibgw_receive_done,
	.remote_check = ibgw_remote_check,
	.remote_read = ibgw_remote_read,
	.remote_write = ibgw_remote_write,
	.remote_atomic = ibgw_remote_atomic,
	.remote_invalidate = ibgw_key_invalidate,
	.memory_pending = ibgw_page_missed,
};
