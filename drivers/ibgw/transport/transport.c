// SPDX-License-Identifier: GPL-2.0-or-later
/* The engine's life and states, and the choice between its two halves. */
#include "acknowledge.h"
#include "link/lib/skb.h"
#include "requester.h"
#include "responder.h"
#include "response.h"
#include "trace.h"
#include "transport.h"

#define NO_MEMORY_RETRY_MS 10

static void ibgw_transport_timer_expired(struct timer_list *timer)
{
	struct ibgw_transport *xp = timer_container_of(xp, timer, timer);

	xp->ops->wake(xp);
}

/**
 * ibgw_transport_init() - set up an engine in the RESET state
 * @xp: zeroed memory
 * @ops: the owner's callbacks
 * @service: RC, UC or UD
 * @stats: where the engine counts; it must outlive the engine
 */
void ibgw_transport_init(struct ibgw_transport *xp, const struct ibgw_transport_ops *ops,
			 enum ibgw_service service, struct ibgw_stats __percpu *stats)
{
	xp->ops = ops;
	xp->service = service;
	xp->stats = stats;
	xp->mtu = IBGW_MAX_PAYLOAD;
	xp->clock = (const unsigned long *)&jiffies;
	xp->path = &xp->own_path;
	ibgw_requester_init(&xp->requester);
	timer_setup(&xp->timer, ibgw_transport_timer_expired, 0);
}

/**
 * ibgw_transport_destroy() - stop an engine's timer and free its responses
 * @xp: the engine
 *
 * The owner must make no more calls, so that nothing arms the timer again.
 *
 * Context: Process context.
 */
void ibgw_transport_destroy(struct ibgw_transport *xp)
{
	timer_delete_sync(&xp->timer);
	kfree(xp->responder.responses);
}

/**
 * ibgw_transport_reset() - discard all WQEs without completing them
 * @xp: the engine
 *
 * Send queue indexes start again at zero. An acknowledgment that is due is sent first.
 *
 * Context: Serialised by the owner, with bottom halves off.
 */
void ibgw_transport_reset(struct ibgw_transport *xp)
{
	ibgw_transport_set_state(xp, IB_QPS_RESET);
	kfree(xp->responder.responses);
	ibgw_requester_init(&xp->requester);
	memset(&xp->responder, 0, sizeof(xp->responder));
}

/**
 * ibgw_transport_set_send_psn() - choose the PSN of the next request
 * @xp: an engine with no request outstanding
 * @psn: only its low 24 bits count
 */
void ibgw_transport_set_send_psn(struct ibgw_transport *xp, u32 psn)
{
	struct ibgw_requester *req = &xp->requester;

	req->unacked_psn = psn & IBGW_24_BITS;
	req->send_psn = req->unacked_psn;
	req->ack_req_psn = req->unacked_psn;
	req->unsent_psn = req->unacked_psn;
	req->next_psn = req->unacked_psn;
}

/**
 * ibgw_transport_set_state() - move the QP to another state
 * @xp: the engine
 * @state: the caller has checked that the transition is allowed
 *
 * Entering ERR or RESET may transmit an acknowledgment. WQEs are flushed later, by
 * ibgw_transport_output().
 */
void ibgw_transport_set_state(struct ibgw_transport *xp, enum ib_qp_state state)
{
	static const char *const names[] = { "reset", "init", "rtr", "rts", "sqd", "sqe", "error" };

	/* A program may close as soon as it has a message; the sender must still hear of it. */
	if (state == IB_QPS_ERR || state == IB_QPS_RESET) {
		ibgw_responder_flush_ack(xp);
		xp->responder.ack_due = false;
	}
	if (state == xp->state)
		return;
	trace_ibgw_qp_state(ibgw_stats_owner(xp->stats), xp->qpn, names[xp->state], names[state]);
	xp->requester.draining = state == IB_QPS_SQD;
	WRITE_ONCE(xp->state, state);
}

/**
 * ibgw_transport_wake_at() - have the owner's wake() called by a deadline
 * @xp: the engine
 * @when: in jiffies
 *
 * The engine has one timer, which may fire sooner for another reason. A caller that still has to
 * wait must then ask again.
 */
void ibgw_transport_wake_at(struct ibgw_transport *xp, unsigned long when)
{
	timer_reduce(&xp->timer, when);
}

/**
 * ibgw_transport_resume() - retry what was dropped because a page was missing
 * @xp: the engine
 *
 * The owner must wake the engine afterwards.
 *
 * Context: Serialised by the owner, with bottom halves off.
 */
void ibgw_transport_resume(struct ibgw_transport *xp)
{
	struct ibgw_responder *resp = &xp->responder;

	if (xp->requester.awaits_page)
		xp->requester.rnr_deadline = ibgw_transport_now(xp);
	if (resp->awaits_page && !resp->failing)
		ibgw_responder_acknowledge(xp, resp->expected_psn, IBGW_NAK_SEQUENCE);
	resp->awaits_page = false;
}

struct sk_buff *ibgw_transport_alloc_packet(struct ibgw_transport *xp, struct ibgw_packet *pkt,
					    enum ibgw_operation operation, u32 qpn, u32 psn,
					    u32 len)
{
	u8 opcode = (u8)xp->service | (u8)operation;
	struct sk_buff *skb;

	if (unlikely(xp->hold_payloads) && len)
		return NULL;
	skb = ibgw_skb_alloc_pooled(xp->pool, pkt, opcode, qpn, psn, len);
	if (!skb)
		ibgw_transport_wake_at(xp, jiffies + msecs_to_jiffies(NO_MEMORY_RETRY_MS));
	return skb;
}

static bool ibgw_transport_can_receive(const struct ibgw_transport *xp)
{
	return xp->state >= IB_QPS_RTR && xp->state != IB_QPS_ERR;
}

/**
 * ibgw_transport_input() - process a request or a response
 * @xp: the engine
 * @pkt: a packet for this engine, whose ICRC is good; the caller keeps it
 *
 * Unless it defers requests, the engine reads only headers, and passes the payload's address to its
 * owner. The payload then need not be contiguous with them.
 *
 * The owner must run ibgw_transport_output() afterwards, which sends the responses.
 *
 * Context: Serialised by the owner, with bottom halves off.
 * Return: IBGW_PASS, or the reason under which the caller counts a drop.
 */
enum ibgw_drop ibgw_transport_input(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	lockdep_assert_in_softirq();
	if ((pkt->bth->opcode & IBGW_OPCODE_SERVICE) != xp->service)
		return pkt->flags & IBGW_OP_CNP ? IBGW_DROP_UNSUPPORTED : IBGW_DROP_BAD_HEADER;
	if (!ibgw_transport_can_receive(xp))
		return IBGW_DROP_QP_STATE;
	if (pkt->flags & IBGW_OP_RESPONSE)
		return ibgw_requester_input(xp, pkt);
	return ibgw_responder_input(xp, pkt);
}

/**
 * ibgw_transport_output() - give the responder and the requester one step each
 * @xp: the engine
 *
 * A step sends a packet or completes a WQE.
 *
 * Context: Serialised by the owner, with bottom halves off.
 * Return: false if there was nothing to do.
 */
bool ibgw_transport_output(struct ibgw_transport *xp)
{
	lockdep_assert_in_softirq();
	/* Both halves get a turn, so that a long read does not starve our own requests. */
	bool progress = ibgw_transport_can_receive(xp) && ibgw_responder_output(xp);

	if (xp->state == IB_QPS_ERR || xp->state == IB_QPS_SQE)
		return ibgw_requester_flush(xp) || progress;
	if (xp->state == IB_QPS_RTS || xp->state == IB_QPS_SQD)
		return ibgw_requester_output(xp) || progress;
	return progress;
}
