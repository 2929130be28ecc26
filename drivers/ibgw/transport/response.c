// SPDX-License-Identifier: GPL-2.0-or-later
/* The responder's sending side: read data, atomic results and acknowledgments, in PSN order. */
#include "deferred.h"
#include "jobs.h"
#include "response.h"
#include "wire/headers.h"

static struct ibgw_response *ibgw_response_at(struct ibgw_responder *resp, u32 index)
{
	return &resp->responses[index & (resp->ring_size - 1)];
}

/* Makes the response to the request at the expected PSN. NULL if too many are unanswered. */
struct ibgw_response *ibgw_response_add(struct ibgw_transport *xp, u32 length)
{
	struct ibgw_responder *resp = &xp->responder;
	struct ibgw_response *response;

	if (!resp->ring_size)
		return NULL;
	response = ibgw_response_at(resp, resp->accepted);
	if (response->packets && !response->sent_once)
		return NULL;

	*response = (struct ibgw_response) {
		.length = length,
		.first_psn = resp->expected_psn,
		.packets = ibgw_transport_count_packets(xp, length),
		.msn = ibgw_psn_add(resp->msn, 1),
	};
	if (++resp->accepted - resp->answering > resp->ring_size)
		resp->answering++;
	return response;
}

/* Removes the latest response, whose request could not be carried out. */
void ibgw_response_cancel(struct ibgw_transport *xp)
{
	struct ibgw_responder *resp = &xp->responder;

	*ibgw_response_at(resp, --resp->accepted) = (struct ibgw_response) {};
}

/* A repeated read is answered from the packet that it names; an atomic is not done again. */
void ibgw_response_replay(struct ibgw_transport *xp, const struct ibgw_packet *request)
{
	struct ibgw_responder *resp = &xp->responder;
	u32 age;

	for (age = 1; age <= resp->ring_size; age++) {
		struct ibgw_response *response = ibgw_response_at(resp, resp->accepted - age);
		u32 index = ibgw_psn_diff(ibgw_bth_psn(request->bth), response->first_psn);

		if (index >= response->packets)
			continue;
		if (response->atomic != !!(request->flags & IBGW_OP_ATOMIC))
			return;
		response->start = index;
		response->next = index;
		if (age > resp->accepted - resp->answering)
			resp->answering = resp->accepted - age;
		return;
	}
}

static void ibgw_response_put_aeth(const struct ibgw_packet *pkt, u8 syndrome, u32 msn)
{
	struct ibgw_aeth *aeth = ibgw_packet_extension(pkt);

	aeth->syndrome_msn = cpu_to_be32((u32)syndrome << 24 | msn);
}

struct sk_buff *ibgw_response_alloc_packet(struct ibgw_transport *xp, struct ibgw_packet *pkt,
					   enum ibgw_operation operation, u32 psn, u32 len, u32 msn)
{
	struct sk_buff *skb = ibgw_transport_alloc_packet(xp, pkt, operation, xp->remote_qpn, psn,
							  len);

	if (skb && pkt->flags & IBGW_OP_AETH)
		ibgw_response_put_aeth(pkt, IBGW_ACK_UNCOUNTED, msn);
	return skb;
}

bool ibgw_responder_send_ack(struct ibgw_transport *xp, u32 psn, u8 syndrome, u32 msn)
{
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_transport_alloc_packet(xp, &pkt, IBGW_ACK, xp->remote_qpn, psn,
							  0);

	if (!skb)
		return false;
	ibgw_response_put_aeth(&pkt, syndrome, msn);
	xp->ops->transmit(xp, skb, &pkt, NULL);
	return true;
}

/* Only the latest is sent, once the responses before it are. */
void ibgw_responder_acknowledge(struct ibgw_transport *xp, u32 psn, u8 syndrome)
{
	xp->responder.ack_due = true;
	xp->responder.ack_psn = psn;
	xp->responder.ack_syndrome = syndrome;
}

/* The oldest response with packets left to send. */
static struct ibgw_response *ibgw_response_next_pending(struct ibgw_responder *resp)
{
	for (; resp->answering != resp->accepted; resp->answering++) {
		struct ibgw_response *response = ibgw_response_at(resp, resp->answering);

		if (response->next != response->packets)
			return response;
	}
	return NULL;
}

/**
 * ibgw_responder_flush_ack() - send the acknowledgment that is due now
 * @xp: the engine
 *
 * It stays due if it has to follow a response that has not been sent.
 *
 * Context: Serialised by the owner, with bottom halves off.
 */
void ibgw_responder_flush_ack(struct ibgw_transport *xp)
{
	struct ibgw_responder *resp = &xp->responder;

	if (resp->ack_due && !ibgw_response_next_pending(resp) && !ibgw_deferred_busy(xp->deferred))
		resp->ack_due = !ibgw_responder_send_ack(xp, resp->ack_psn, resp->ack_syndrome,
							 resp->msn);
}

/* Refuses a request for good. The QP fails once the reads before that request are answered. */
void ibgw_responder_fail(struct ibgw_transport *xp, u32 psn, u8 syndrome)
{
	ibgw_responder_acknowledge(xp, psn, syndrome);
	xp->responder.failing = true;
}

static void ibgw_responder_enter_error(struct ibgw_transport *xp)
{
	u8 syndrome = xp->responder.ack_syndrome;

	ibgw_transport_set_state(xp, IB_QPS_ERR);
	if (syndrome == IBGW_NAK_ACCESS)
		xp->ops->event(xp, IB_EVENT_QP_ACCESS_ERR);
	else if (syndrome == IBGW_NAK_INVALID)
		xp->ops->event(xp, IB_EVENT_QP_REQ_ERR);
}

static enum ibgw_operation ibgw_response_choose_operation(const struct ibgw_response *response)
{
	if (response->atomic)
		return IBGW_ATOMIC_ACK;
	return ibgw_response_read_operation(response->next == response->start,
					    response->next + 1 == response->packets);
}

static bool ibgw_response_send(struct ibgw_transport *xp, struct ibgw_response *response)
{
	u32 psn = ibgw_psn_add(response->first_psn, response->next);
	u32 offset = response->next * xp->mtu;
	u32 len = response->atomic ? 0 : min(xp->mtu, response->length - offset);
	struct ibgw_packet pkt;
	struct sk_buff *skb;

	skb = ibgw_response_alloc_packet(xp, &pkt, ibgw_response_choose_operation(response), psn,
					 len, response->msn);
	if (!skb)
		return false;

	if (response->atomic) {
		struct ibgw_atomic_ack *ack = ibgw_packet_extension(&pkt);

		ack->original = cpu_to_be64(response->address);
	} else if (len && !xp->ops->remote_read(xp, response->rkey, response->address + offset,
						ibgw_packet_payload(&pkt), len)) {
		consume_skb(skb);
		if (ibgw_transport_memory_pending(xp))
			return false;
		if (response->sent_once) {
			/* A stale duplicate: the requester has its data, and gave the key up. */
			response->next = response->packets;
		} else {
			xp->responder.answering = xp->responder.accepted;
			ibgw_responder_fail(xp, psn, IBGW_NAK_ACCESS);
		}
		return true;
	}

	response->sent_once |= ++response->next == response->packets;
	xp->ops->transmit(xp, skb, &pkt, NULL);
	return true;
}

bool ibgw_responder_output(struct ibgw_transport *xp)
{
	struct ibgw_responder *resp = &xp->responder;
	struct ibgw_response *response = ibgw_response_next_pending(resp);

	if (response)
		return ibgw_response_send(xp, response);
	if (ibgw_deferred_busy(xp->deferred))
		return ibgw_jobs_output(xp);
	if (resp->failing) {
		ibgw_responder_enter_error(xp);
		return true;
	}
	if (!resp->ack_due)
		return false;
	ibgw_responder_flush_ack(xp);
	return !resp->ack_due;
}
