// SPDX-License-Identifier: GPL-2.0-or-later
/* The host's messages, and the staging's transfers: they become the engine's WQEs. */
#include "to_peer.h"

#include "drain.h"
#include "relay/core/ethernet.h"
#include "throttle.h"

static struct ibgw_transfer *ibgw_to_peer_transfer_of(const struct ibgw_wqe *wqe)
{
	return container_of(wqe, struct ibgw_transfer, wqe);
}

static void ibgw_to_peer_wake(struct ibgw_transport *xp)
{
	ibgw_stream_kick(ibgw_stream_of_transport(xp));
}

static void ibgw_to_peer_transmit(struct ibgw_transport *xp, struct sk_buff *skb,
				  struct ibgw_packet *pkt, const struct ibgw_wqe *wqe)
{
	struct ibgw_stream *stream = ibgw_stream_of_transport(xp);

	if (unlikely(ibgw_pace_is_limited(&stream->pace)) && pkt->payload_len)
		ibgw_pace_charge(&stream->pace, ibgw_stream_dcqcn(stream),
				 pkt->len + IBGW_MAX_NETWORK_LEN);
	ibgw_relay_send_roce(stream->port, &stream->session->addrs, skb, pkt, stream->batch_limit);
}

/* The poll sees the engine's state. */
static void ibgw_to_peer_event(struct ibgw_transport *xp, enum ib_event_type event)
{
}

static struct ibgw_wqe *ibgw_to_peer_get_wqe(struct ibgw_transport *xp, u32 index)
{
	struct ibgw_stream *stream = ibgw_stream_of_transport(xp);
	struct ibgw_transfer **slot = &stream->wqes[index % ARRAY_SIZE(stream->wqes)];

	if (unlikely(stream->aborts))
		return index == stream->aborts ? NULL : &stream->abort;
	if (index == stream->wqes_end) {
		if (list_empty(&stream->transfers) ||
		    index - xp->requester.oldest == ARRAY_SIZE(stream->wqes))
			return NULL;
		*slot = list_first_entry(&stream->transfers, struct ibgw_transfer, link);
		list_del(&(*slot)->link);
		stream->wqes_end++;
	}
	return &(*slot)->wqe;
}

static enum ib_wc_status ibgw_to_peer_read(struct ibgw_transport *xp, const struct ibgw_wqe *wqe,
					   u32 offset, void *data, u32 len)
{
	const struct ibgw_transfer *transfer = ibgw_to_peer_transfer_of(wqe);

	if (unlikely(ibgw_stream_of_transport(xp)->aborts))
		memset(data, 0, len);
	else
		ibgw_buffer_read(transfer->buffer, transfer->offset + offset, data, len);
	return IB_WC_SUCCESS;
}

static enum ib_wc_status ibgw_to_peer_write(struct ibgw_transport *xp, const struct ibgw_wqe *wqe,
					    u32 offset, const void *data, u32 len)
{
	const struct ibgw_transfer *transfer = ibgw_to_peer_transfer_of(wqe);

	ibgw_buffer_write(transfer->buffer, transfer->offset + offset, data, len);
	return IB_WC_SUCCESS;
}

static void ibgw_to_peer_release(struct ibgw_stream *stream, struct ibgw_receive *message)
{
	list_del(&message->undelivered);
	ibgw_throttle_uncharge(stream, message);
	ibgw_relay_srq_release(stream->srq, message);
}

static void ibgw_to_peer_done(struct ibgw_transport *xp, struct ibgw_wqe *wqe,
			      enum ib_wc_status status)
{
	struct ibgw_stream *stream = ibgw_stream_of_transport(xp);
	struct ibgw_transfer *transfer = ibgw_to_peer_transfer_of(wqe);
	struct ibgw_receive *message = container_of(transfer, struct ibgw_receive, transfer);

	if (unlikely(status)) {
		stream->peer_timed_out |= status == IB_WC_RETRY_EXC_ERR;
	} else if (unlikely(stream->aborts)) {
		ibgw_drain_post_peer_abort(stream);
	} else if (unlikely(transfer == &stream->keepalive)) {
		WRITE_ONCE(stream->keepalive_posted, false);
	} else if (wqe->opcode == IB_WR_RDMA_READ || wqe->opcode == IB_WR_RDMA_WRITE) {
		ibgw_staging_transferred(stream->staging, transfer);
	} else {
		WRITE_ONCE(stream->delivered, stream->delivered + 1);
		stream->refusal_start = jiffies;
		if (message->answers)
			ibgw_staging_finish(stream->staging, message->answers);
		ibgw_to_peer_release(stream, message);
	}
}

const struct ibgw_transport_ops ibgw_to_peer_transport_ops = {
	.wake = ibgw_to_peer_wake,
	.transmit = ibgw_to_peer_transmit,
	.event = ibgw_to_peer_event,
	.get_send_wqe = ibgw_to_peer_get_wqe,
	.send_read = ibgw_to_peer_read,
	.send_write = ibgw_to_peer_write,
	.send_done = ibgw_to_peer_done,
};

void ibgw_to_peer_init(struct ibgw_stream *stream)
{
	INIT_LIST_HEAD(&stream->messages);
	INIT_LIST_HEAD(&stream->unqueued);
	INIT_LIST_HEAD(&stream->transfers);
}

/*
 * A write or an invalidation names the peer's key, and if the device let it pass, it is not done.
 * Only staging can be invalidated.
 */
static bool ibgw_to_peer_check(struct ibgw_stream *stream, struct ibgw_receive *message,
			       const struct ib_wc *wc)
{
	bool keyed = wc->status ? wc->status == IB_WC_LOC_ACCESS_ERR :
				  wc->opcode != IB_WC_RECV ||
				  (wc->wc_flags & IB_WC_WITH_INVALIDATE && !stream->staging);

	if (keyed)
		set_bit(IBGW_FAULT_REMOTE_ACCESS, &stream->faults);
	else if (wc->status == IB_WC_LOC_LEN_ERR)
		set_bit(IBGW_FAULT_TOO_LARGE, &stream->faults);
	if (keyed || wc->status || stream->recv_failed)
		return false;
	message->answers = NULL;
	if (stream->staging && ibgw_staging_close(stream->staging, message, wc))
		set_bit(IBGW_FAULT_MALFORMED, &stream->faults);
	return !test_bit(IBGW_FAULT_MALFORMED, &stream->faults);
}

/*
 * A completion does not say whether a message was solicited, and an extra event does no harm. An
 * invalidation is not passed on, since the key is the relay's. Clients then do their own.
 */
void ibgw_to_peer_receive(struct ibgw_stream *stream, const struct ib_wc *wc)
{
	struct ibgw_receive *message = ibgw_relay_srq_complete(stream->srq, wc);
	struct ibgw_wqe *wqe = &message->transfer.wqe;

	if (unlikely(!ibgw_to_peer_check(stream, message, wc))) {
		stream->recv_failed = true;
		stream->recv_discards += !wc->status;
		ibgw_relay_srq_release(stream->srq, message);
		ibgw_stream_fail(stream);
		return;
	}
	wqe->opcode = wc->wc_flags & IB_WC_WITH_IMM ? IB_WR_SEND_WITH_IMM : IB_WR_SEND;
	wqe->flags = IB_SEND_SOLICITED;
	wqe->immediate = wc->ex.imm_data;
	WRITE_ONCE(stream->received, stream->received + 1);
	list_add_tail(&message->undelivered, &stream->messages);
	list_add_tail(&message->transfer.link, &stream->unqueued);
	ibgw_throttle_charge(stream, message);
}

/* In order, each behind the data of the request that it answers. */
void ibgw_to_peer_queue_messages(struct ibgw_stream *stream)
{
	struct ibgw_receive *message, *next;

	if (stream->staging && ibgw_staging_invalidate(stream->staging))
		ibgw_stream_fail(stream);
	list_for_each_entry_safe(message, next, &stream->unqueued, transfer.link) {
		if (message->answers && !ibgw_staging_write_back(stream->staging, message->answers))
			return;
		list_move_tail(&message->transfer.link, &stream->transfers);
		stream->queued++;
	}
}

void ibgw_to_peer_request_keepalives(struct ibgw_relay_port *port)
{
	struct ibgw_session *session;
	struct ibgw_stream *stream;

	rcu_read_lock();
	list_for_each_entry_rcu(session, &port->sessions, in_port) {
		stream = rcu_dereference(session->stream);
		if (!stream || !READ_ONCE(stream->started))
			continue;
		WRITE_ONCE(stream->keepalive_due, true);
		ibgw_stream_kick(stream);
	}
	rcu_read_unlock();
}

/* An empty WRITE needs no key, and completes nothing at the peer. It fails if that QP has gone. */
void ibgw_to_peer_post_keepalive(struct ibgw_stream *stream)
{
	WRITE_ONCE(stream->keepalive_due, false);
	if (stream->keepalive_posted || READ_ONCE(stream->session->ending))
		return;
	stream->keepalive = (struct ibgw_transfer) { .wqe.opcode = IB_WR_RDMA_WRITE };
	WRITE_ONCE(stream->keepalive_posted, true);
	list_add_tail(&stream->keepalive.link, &stream->transfers);
}

/* Once the engine has stopped. */
void ibgw_to_peer_discard(struct ibgw_stream *stream)
{
	struct ibgw_receive *message, *next;

	list_for_each_entry_safe(message, next, &stream->messages, undelivered)
		ibgw_to_peer_release(stream, message);
}
