// SPDX-License-Identifier: GPL-2.0-or-later
/* The engine's life and states, and the choice between its two halves. */
#include "internal.h"
#include "trace.h"

#define NO_MEMORY_RETRY_MS 10

static void timer_expired(struct timer_list *timer)
{
	struct ibgw_transport *xp = timer_container_of(xp, timer, timer);

	xp->ops->wake(xp);
}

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
	timer_setup(&xp->timer, timer_expired, 0);
}

/* The owner makes no more calls, so nothing arms the timer again. Sleeps. */
void ibgw_transport_destroy(struct ibgw_transport *xp)
{
	timer_delete_sync(&xp->timer);
	kfree(xp->responder.responses);
}

/* Forgets all work without completing it. Send queue indexes start again at zero. */
void ibgw_transport_reset(struct ibgw_transport *xp)
{
	ibgw_transport_set_state(xp, IB_QPS_RESET);
	kfree(xp->responder.responses);
	ibgw_requester_init(&xp->requester);
	memset(&xp->responder, 0, sizeof(xp->responder));
}

/* Only before anything is sent. */
void ibgw_transport_set_send_psn(struct ibgw_transport *xp, u32 psn)
{
	struct ibgw_requester *req = &xp->requester;

	req->unacked_psn = psn & IBGW_24_BITS;
	req->send_psn = req->unacked_psn;
	req->asked_psn = req->unacked_psn;
	req->unsent_psn = req->unacked_psn;
	req->fresh_psn = req->unacked_psn;
}

void ibgw_transport_set_state(struct ibgw_transport *xp, enum ib_qp_state state)
{
	static const char *const names[] = { "reset", "init", "rtr", "rts", "sqd", "sqe", "error" };

	/* A program may close as soon as it has a message; the sender must still hear of it. */
	if (state == IB_QPS_ERR || state == IB_QPS_RESET) {
		ibgw_responder_hasten_ack(xp);
		xp->responder.ack_due = false;
	}
	if (state == xp->state)
		return;
	trace_ibgw_qp_state(ibgw_stats_owner(xp->stats), xp->qpn, names[xp->state], names[state]);
	xp->requester.draining = state == IB_QPS_SQD;
	WRITE_ONCE(xp->state, state);
}

/* The timer may fire sooner, for another reason; whoever still waits then asks again. */
void ibgw_transport_wake_at(struct ibgw_transport *xp, unsigned long when)
{
	timer_reduce(&xp->timer, when);
}

/* Both halves ask again for what they had to drop for want of a page. */
void ibgw_transport_resume(struct ibgw_transport *xp)
{
	struct ibgw_responder *resp = &xp->responder;

	if (xp->requester.awaits_page)
		xp->requester.rnr_deadline = ibgw_transport_now(xp);
	if (resp->awaits_page && !resp->failing)
		ibgw_responder_acknowledge(xp, resp->expected_psn, IBGW_NAK_SEQUENCE);
	resp->awaits_page = false;
}

struct sk_buff *ibgw_transport_packet(struct ibgw_transport *xp, struct ibgw_packet *pkt,
				      enum ibgw_operation operation, u32 qpn, u32 psn, u32 len)
{
	u8 opcode = (u8)xp->service | (u8)operation;
	struct sk_buff *skb = ibgw_skb_alloc_pooled(xp->pool, pkt, opcode, qpn, psn, len);

	if (!skb)
		ibgw_transport_wake_at(xp, jiffies + msecs_to_jiffies(NO_MEMORY_RETRY_MS));
	return skb;
}

static bool receiving(const struct ibgw_transport *xp)
{
	return xp->state >= IB_QPS_RTR && xp->state != IB_QPS_ERR;
}

enum ibgw_drop ibgw_transport_input(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	if ((pkt->bth->opcode & IBGW_OPCODE_SERVICE) != xp->service)
		return pkt->flags & IBGW_OP_CNP ? IBGW_DROP_UNSUPPORTED : IBGW_DROP_BAD_HEADER;
	if (!receiving(xp))
		return IBGW_DROP_QP_STATE;
	if (pkt->flags & IBGW_OP_RESPONSE)
		return ibgw_requester_input(xp, pkt);
	return ibgw_responder_input(xp, pkt);
}

bool ibgw_transport_output(struct ibgw_transport *xp)
{
	/* Both halves get a turn, so that a long read does not starve our own requests. */
	bool progress = receiving(xp) && ibgw_responder_output(xp);

	if (xp->state == IB_QPS_ERR || xp->state == IB_QPS_SQE)
		return ibgw_requester_flush(xp) || progress;
	if (xp->state == IB_QPS_RTS || xp->state == IB_QPS_SQD)
		return ibgw_requester_output(xp) || progress;
	return progress;
}
