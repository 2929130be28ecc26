/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_TRANSPORT_RESPONSE_H
#define IBGW_TRANSPORT_RESPONSE_H

#include <linux/skbuff.h>

#include "transport.h"
#include "wire/opcode.h"
#include "wire/packet.h"

struct ibgw_response *ibgw_response_add(struct ibgw_transport *xp, u32 length);
void ibgw_response_cancel(struct ibgw_transport *xp);
void ibgw_response_replay(struct ibgw_transport *xp, const struct ibgw_packet *request);
struct sk_buff *ibgw_response_alloc_packet(struct ibgw_transport *xp, struct ibgw_packet *pkt,
					   enum ibgw_operation operation, u32 psn, u32 len,
					   u32 msn);
bool ibgw_responder_send_ack(struct ibgw_transport *xp, u32 psn, u8 syndrome, u32 msn);
void ibgw_responder_acknowledge(struct ibgw_transport *xp, u32 psn, u8 syndrome);
void ibgw_responder_flush_ack(struct ibgw_transport *xp);
void ibgw_responder_fail(struct ibgw_transport *xp, u32 psn, u8 syndrome);
bool ibgw_responder_output(struct ibgw_transport *xp);

static inline enum ibgw_operation ibgw_response_read_operation(bool first, bool last)
{
	if (last)
		return first ? IBGW_READ_ONLY : IBGW_READ_LAST;
	return first ? IBGW_READ_FIRST : IBGW_READ_MIDDLE;
}

/**
 * ibgw_responder_read_remaining() - tell how far a READ goes on
 * @xp: an engine that is in its owner's remote_read()
 *
 * Return: the bytes that the response still has to send.
 */
static inline u32 ibgw_responder_read_remaining(const struct ibgw_transport *xp)
{
	const struct ibgw_responder *resp = &xp->responder;
	const struct ibgw_response *response =
		&resp->responses[resp->answering & (resp->ring_size - 1)];

	return response->length - response->next * xp->mtu;
}

#endif /* IBGW_TRANSPORT_RESPONSE_H */
