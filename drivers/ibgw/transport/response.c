// SPDX-License-Identifier: GPL-2.0-or-later
/* The responder's sending side: read data, atomic results and acknowledgments, in PSN order. */
#include "internal.h"

static struct ibgw_response *response_at(struct ibgw_responder *resp, u32 index)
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
	response = response_at(resp, resp->accepted);
	if (response->packets && !response->sent_once)
		return NULL;

	*response = (struct ibgw_response) {
		.length = length,
		.first_psn = resp->expected_psn,
		.packets = ibgw_packets_for(xp, length),
		.msn = ibgw_psn_add(resp->msn, 1),
	};
	if (++resp->accepted - resp->answering > resp->ring_size)
		resp->answering++;
	return response;
}

/* Of the latest, whose request could not be carried out. */
void ibgw_response_take_back(struct ibgw_transport *xp)
{
	struct ibgw_responder *resp = &xp->responder;

	*response_at(resp, --resp->accepted) = (struct ibgw_response) {};
}

/* A repeated read is answered from the packet that it names; an atomic is not done again. */
void ibgw_response_replay(struct ibgw_transport *xp, const struct ibgw_packet *request)
{
	struct ibgw_responder *resp = &xp->responder;
	u32 age;

	for (age = 1; age <= resp->ring_size; age++) {
		struct ibgw_response *response = response_at(resp, resp->accepted - age);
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

static void put_aeth(const struct ibgw_packet *pkt, u8 syndrome, u32 msn)
{
	struct ibgw_aeth *aeth = ibgw_packet_extension(pkt);

	aeth->syndrome_msn = cpu_to_be32((u32)syndrome << 24 | msn);
}

struct sk_buff *ibgw_response_packet(struct ibgw_transport *xp, struct ibgw_packet *pkt,
				     enum ibgw_operation operation, u32 psn, u32 len, u32 msn)
{
	struct sk_buff *skb = ibgw_transport_packet(xp, pkt, operation, xp->remote_qpn, psn, len);

	if (skb && pkt->flags & IBGW_OP_AETH)
		put_aeth(pkt, IBGW_ACK_UNCOUNTED, msn);
	return skb;
}

bool ibgw_responder_send_ack(struct ibgw_transport *xp, u32 psn, u8 syndrome, u32 msn)
{
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_transport_packet(xp, &pkt, IBGW_ACK, xp->remote_qpn, psn, 0);

	if (!skb)
		return false;
	put_aeth(&pkt, syndrome, msn);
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
static struct ibgw_response *pending_response(struct ibgw_responder *resp)
{
	for (; resp->answering != resp->accepted; resp->answering++) {
		struct ibgw_response *response = response_at(resp, resp->answering);

		if (response->next != response->packets)
			return response;
	}
	return NULL;
}

/* Sends the acknowledgment that is due now, unless it has to follow a response. */
void ibgw_responder_hasten_ack(struct ibgw_transport *xp)
{
	struct ibgw_responder *resp = &xp->responder;

	if (resp->ack_due && !pending_response(resp) && !ibgw_deferred_busy(xp->deferred))
		resp->ack_due = !ibgw_responder_send_ack(xp, resp->ack_psn, resp->ack_syndrome,
							 resp->msn);
}

/* Refuses a request for good. The QP fails once the reads before that request are answered. */
void ibgw_responder_fail(struct ibgw_transport *xp, u32 psn, u8 syndrome)
{
	ibgw_responder_acknowledge(xp, psn, syndrome);
	xp->responder.failing = true;
}

static void finish_failing(struct ibgw_transport *xp)
{
	u8 syndrome = xp->responder.ack_syndrome;

	ibgw_transport_set_state(xp, IB_QPS_ERR);
	if (syndrome == IBGW_NAK_ACCESS)
		xp->ops->event(xp, IB_EVENT_QP_ACCESS_ERR);
	else if (syndrome == IBGW_NAK_INVALID)
		xp->ops->event(xp, IB_EVENT_QP_REQ_ERR);
}

static enum ibgw_operation choose_operation(const struct ibgw_response *response)
{
	if (response->atomic)
		return IBGW_ATOMIC_ACK;
	return ibgw_read_operation(response->next == response->start,
				   response->next + 1 == response->packets);
}

static bool send_response(struct ibgw_transport *xp, struct ibgw_response *response)
{
	u32 psn = ibgw_psn_add(response->first_psn, response->next);
	u32 offset = response->next * xp->mtu;
	u32 len = response->atomic ? 0 : min(xp->mtu, response->length - offset);
	struct ibgw_packet pkt;
	struct sk_buff *skb;

	skb = ibgw_response_packet(xp, &pkt, choose_operation(response), psn, len, response->msn);
	if (!skb)
		return false;

	if (response->atomic) {
		struct ibgw_atomic_ack *ack = ibgw_packet_extension(&pkt);

		ack->original = cpu_to_be64(response->address);
	} else if (len && !xp->ops->remote_read(xp, response->rkey, response->address + offset,
						ibgw_packet_payload(&pkt), len)) {
		kfree_skb(skb);
		if (ibgw_memory_pending(xp))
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
	struct ibgw_response *response = pending_response(resp);

	if (response)
		return send_response(xp, response);
	if (ibgw_deferred_busy(xp->deferred))
		return ibgw_deferred_output(xp);
	if (resp->failing) {
		finish_failing(xp);
		return true;
	}
	if (!resp->ack_due)
		return false;
	ibgw_responder_hasten_ack(xp);
	return !resp->ack_due;
}
