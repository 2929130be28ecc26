// SPDX-License-Identifier: GPL-2.0-or-later
/* The HCA's engines: which QP runs next, in the poll of each of the link's channels. */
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
#include "inbox.h"
#include "link/channel.h"
#include "link/lib/crc32.h"
#include "link/lib/pool.h"
#include "link/lib/skb.h"
#include "link/lib/stats.h"
#include "link/send.h"
#include "mgmt/agent.h"
#include "mgmt/keys.h"
#include "mgmt/node.h"
#include "packets.h"
#include "port.h"
#include "transport/response.h"
#include "transport/wqe.h"
#include "wire/drop.h"
#include "wire/headers.h"
#include "wire/opcode.h"
#include "wire/packet.h"

/* The steps that one QP takes before the next has its turn. */
#define QUANTUM		16
/* The bytes that QPs may have waiting on one VL of a channel. */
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

static bool ibgw_engine_has_room(struct ibgw_engine *engine, u8 vl)
{
	return ibgw_channel_has_room(ibgw_engine_tx_channel(engine), vl, LANE_STOP, LANE_STOP / 2);
}

/* An acknowledgment does not wait for its QP's turn: the far end's timer runs meanwhile. */
void ibgw_qp_flush_ack(struct ibgw_qp *qp)
{
	struct ibgw_engine *engine = qp->engine;
	u8 vl = qp->xp.responder.ack_due ? ibgw_engine_next_vl(engine->hca, qp) : IBGW_VL15;

	lockdep_assert_held(&engine->lock);
	if (vl != IBGW_VL15 && ibgw_channel_depth(ibgw_engine_tx_channel(engine), vl) < ACK_STOP)
		ibgw_responder_flush_ack(&qp->xp);
}

/*
 * Runs a QP for up to QUANTUM steps. It queues behind the QPs that wait for room on its VL, unless
 * it has just waited there itself, as @waited says. Returns the steps, with the last try.
 */
static int ibgw_engine_run_qp(struct ibgw_engine *engine, struct ibgw_qp *qp, unsigned long waited)
{
	int steps;
	u8 vl;

	WRITE_ONCE(qp->cpu, smp_processor_id());
	for (steps = 1; steps <= QUANTUM; steps++) {
		vl = ibgw_engine_next_vl(engine->hca, qp);
		if (unlikely(ibgw_pace_is_limited(&qp->pace)) && vl != IBGW_VL15 &&
		    !ibgw_qp_pace_allows(qp))
			return steps;
		if (vl != IBGW_VL15 && (engine->awaited_vls & ~waited & BIT(vl) ||
					!ibgw_engine_has_room(engine, vl))) {
			ibgw_qp_flush_ack(qp);
			ibgw_qp_enqueue(qp, &engine->waiting_for_room[vl]);
			engine->awaited_vls |= BIT(vl);
			return steps;
		}
		if (!ibgw_engine_step(qp))
			return steps;
	}
	ibgw_qp_schedule(qp);
	return steps - 1;
}

/* A turn for the first QP of each list. Returns the steps. */
static int ibgw_engine_run_round(struct ibgw_engine *engine)
{
	unsigned long vl, awaited = engine->awaited_vls;
	struct ibgw_qp *qp;
	int steps = 0;

	lockdep_assert_held(&engine->lock);
	for_each_set_bit(vl, &awaited, IBGW_DATA_VLS) {
		if (!ibgw_engine_has_room(engine, vl))
			continue;
		qp = ibgw_qp_dequeue(engine, &engine->waiting_for_room[vl]);
		if (qp)
			steps += ibgw_engine_run_qp(engine, qp, BIT(vl));
		else
			engine->awaited_vls &= ~BIT(vl);
	}
	qp = ibgw_qp_dequeue(engine, &engine->runnable);
	return qp ? steps + ibgw_engine_run_qp(engine, qp, 0) : steps;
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

/* Nothing that a packet's headers say is acted on before this, except which engine checks it. */
static enum ibgw_drop ibgw_engine_admit(struct ibgw_hca *hca, struct sk_buff *skb,
					const struct ibgw_packet *pkt)
{
	if (!ibgw_skb_icrc_valid(skb, pkt))
		return IBGW_DROP_BAD_ICRC;
	if (!ibgw_port_passes(&hca->port, ibgw_skb_lrh(skb)))
		return IBGW_DROP_PORT_INACTIVE;
	ibgw_hca_count_packet(hca, skb, false);
	return IBGW_PASS;
}

/*
 * The QP's own engine checks a unicast packet, so that it copies the payload from its own cache.
 * Returns false if the packet has to wait, and keep its credits.
 */
static bool ibgw_engine_pass_on(struct ibgw_engine *engine, struct sk_buff *skb,
				const struct ibgw_packet *pkt, bool multicast)
{
	unsigned long engines = ibgw_inbox_steer(engine, skb);
	enum ibgw_drop drop;

	if (!ibgw_inbox_has_room(engine, engines)) {
		engine->refused = true;
		return false;
	}
	drop = multicast ? ibgw_engine_admit(engine->hca, skb, pkt) : IBGW_PASS;
	if (drop) {
		ibgw_engine_finish_input(engine->hca, skb, drop);
		return true;
	}
	spin_lock(&engine->lock);
	ibgw_inbox_post(engine, engines, skb, multicast);
	spin_unlock(&engine->lock);
	return true;
}

static bool ibgw_engine_take(struct ibgw_channel *channel, struct sk_buff *skb)
{
	struct ibgw_hca *hca = ibgw_hca_of_link(channel->link);
	struct ibgw_engine *engine = &hca->engines[channel->index];
	struct ibgw_packet pkt;
	enum ibgw_drop drop = ibgw_hca_parse(skb, &pkt);

	if (!drop) {
		bool multicast = ibgw_lid_is_multicast(be16_to_cpu(ibgw_skb_lrh(skb)->dlid));

		if (multicast || ibgw_hca_engine(hca, ibgw_bth_qpn(pkt.bth)) != engine)
			return ibgw_engine_pass_on(engine, skb, &pkt, multicast);
		drop = ibgw_engine_admit(hca, skb, &pkt);
	}
	if (!drop) {
		spin_lock(&engine->lock);
		drop = ibgw_engine_input(engine, skb, &pkt);
		spin_unlock(&engine->lock);
	}
	ibgw_engine_finish_input(hca, skb, drop);
	return true;
}

static unsigned int ibgw_engine_receive(struct ibgw_channel *channel, struct sk_buff_head *packets)
{
	return ibgw_channel_take_each(channel, packets, ibgw_engine_take);
}

/* Senders keep the inbox short, so one poll takes it all. */
static void ibgw_engine_empty_inbox(struct ibgw_engine *engine)
{
	struct sk_buff_head packets;
	struct ibgw_packet pkt;
	enum ibgw_drop drop;
	struct sk_buff *skb;

	__skb_queue_head_init(&packets);
	ibgw_inbox_take(engine, &packets);
	while ((skb = __skb_dequeue(&packets))) {
		drop = ibgw_hca_parse(skb, &pkt);
		if (!drop && !ibgw_inbox_cb(skb)->admitted)
			drop = ibgw_engine_admit(engine->hca, skb, &pkt);
		ibgw_engine_finish_input(engine->hca, skb,
					 drop ?: ibgw_engine_input(engine, skb, &pkt));
	}
}

/*
 * No credits hold back what loops back, so its sender waits for the engines that it went to. It
 * also gives the link a turn after a refusal, or it would fill the inbox again before each.
 */
static bool ibgw_engine_may_run(struct ibgw_engine *engine)
{
	bool yields = engine->looped_to && engine->refused;

	engine->refused = false;
	if (engine->looped_to && ibgw_inbox_has_room(engine, engine->looped_to))
		engine->looped_to = 0;
	return !engine->looped_to && !yields;
}

static bool ibgw_engine_poll(struct ibgw_channel *channel, int budget)
{
	struct ibgw_engine *engine = &ibgw_hca_of_link(channel->link)->engines[channel->index];
	bool may_run;
	int steps;

	spin_lock(&engine->lock);
	if (!skb_queue_empty_lockless(&engine->inbox))
		ibgw_engine_empty_inbox(engine);
	may_run = ibgw_engine_may_run(engine);
	while (may_run && budget > 0 && (steps = ibgw_engine_run_round(engine)))
		budget -= steps;
	engine->backlogged = !may_run || budget <= 0 || engine->awaited_vls;
	if (engine->used_outboxes)
		ibgw_inbox_deliver(engine);
	ibgw_cq_notify_all(engine);
	spin_unlock(&engine->lock);
	return budget <= 0;
}

static void ibgw_engine_writable(struct ibgw_channel *channel, u8 vl)
{
	struct ibgw_link *link = channel->link;
	unsigned int i, step = READ_ONCE(link->channel_count);

	for (i = channel->index; i < link->channel_limit; i += step)
		ibgw_channel_kick(link->channels[i]);
}

static void ibgw_engine_link_changed(struct ibgw_link *link, bool up)
{
	struct ibgw_hca *hca = ibgw_hca_of_link(link);

	spin_lock(&hca->lock);
	hca->port.speed = link->speed;
	ibgw_port_set_link(&hca->port, up);
	spin_unlock(&hca->lock);
	/* An engine may be waiting for room on a channel that is no longer its own. */
	ibgw_link_kick(link);
}

/* The parameters are valid only as a whole, and the link changes them under no engine's lock. */
static void ibgw_engine_congestion_changed(struct ibgw_link *link)
{
	struct ibgw_engine *engines = ibgw_hca_of_link(link)->engines;
	unsigned int i;

	for (i = 0; i < link->channel_limit; i++) {
		spin_lock(&engines[i].lock);
		engines[i].congestion = link->congestion;
		spin_unlock(&engines[i].lock);
	}
}

static void ibgw_engine_tick(struct ibgw_link *link)
{
	struct ibgw_hca *hca = ibgw_hca_of_link(link);
	struct ibgw_engine *engine = ibgw_hca_engine(hca, IBGW_QPN_SMI);
	struct sk_buff *trap;

	spin_lock(&hca->lock);
	trap = ibgw_trap_build_change(&hca->node) ?: ibgw_violation_build_trap(&hca->node);
	spin_unlock(&hca->lock);
	if (!trap)
		return;
	spin_lock(&engine->lock);
	ibgw_engine_send(engine, trap);
	spin_unlock(&engine->lock);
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
	.congestion_changed = ibgw_engine_congestion_changed,
	.tick = ibgw_engine_tick,
};

static void ibgw_engine_init(struct ibgw_hca *hca, u8 index)
{
	struct ibgw_engine *engine = &hca->engines[index];
	int i;

	engine->hca = hca;
	engine->channel = hca->link.channels[index];
	engine->index = index;
	spin_lock_init(&engine->lock);
	spin_lock_init(&engine->run_lock);
	spin_lock_init(&engine->user_ah_lock);
	skb_queue_head_init(&engine->inbox);
	for (i = 0; i < IBGW_MAX_CHANNELS; i++)
		__skb_queue_head_init(&engine->outboxes[i]);
	INIT_LIST_HEAD(&engine->cqs_to_notify);
	INIT_LIST_HEAD(&engine->runnable);
	for (i = 0; i < IBGW_DATA_VLS; i++)
		INIT_LIST_HEAD(&engine->waiting_for_room[i]);
	for (i = 0; i < ARRAY_SIZE(engine->paths); i++)
		engine->paths[i].next = &ibgw_hca_engine(hca, index + 1)->paths[i];
}

/* After ibgw_link_init(), and before anything can schedule the link's polls. */
int ibgw_engines_create(struct ibgw_hca *hca)
{
	unsigned int i, count = hca->link.channel_limit;
	struct ibgw_engine *engines = kvcalloc(count, sizeof(*engines), GFP_KERNEL);

	if (!engines)
		return -ENOMEM;
	hca->engines = engines;
	for (i = 0; i < count; i++) {
		ibgw_engine_init(hca, i);
		engines[i].pool = ibgw_buffers_create();
		if (IS_ERR(engines[i].pool))
			goto destroy_pools;
	}
	return 0;

destroy_pools:
	while (i--)
		ibgw_buffers_destroy(engines[i].pool);
	kvfree(engines);
	return -ENOMEM;
}

/* After ibgw_link_destroy(). */
void ibgw_engines_destroy(struct ibgw_hca *hca)
{
	unsigned int i, to;

	for (i = 0; i < hca->link.channel_limit; i++) {
		for (to = 0; to < hca->link.channel_limit; to++)
			__skb_queue_purge(&hca->engines[i].outboxes[to]);
		skb_queue_purge(&hca->engines[i].inbox);
		ibgw_buffers_destroy(hca->engines[i].pool);
	}
	kvfree(hca->engines);
}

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
