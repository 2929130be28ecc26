// SPDX-License-Identifier: GPL-2.0-or-later
/* The requester's sending side: work requests become packets, again if need be. */
#include "ack_timer.h"
#include "link/lib/stats.h"
#include "requester.h"
#include "wire/headers.h"
#include "wire/opcode.h"
#include "wire/packet.h"
#include "wqe.h"

#define ACK_INTERVAL		32U
/* No credit or pause need slow a read's responses, so reads find out what their path holds. */
#define FIRST_READ_WINDOW	32
/* One request's responses come as a burst. This many fit a gateway's default buffer. */
#define LONGEST_READ		64U

void ibgw_requester_init(struct ibgw_requester *req)
{
	memset(req, 0, sizeof(*req));
	ibgw_window_init(&req->send_window, IBGW_MAX_WINDOW);
	ibgw_window_init(&req->read_window, FIRST_READ_WINDOW);
}

static struct ibgw_wqe *ibgw_requester_oldest_wqe(struct ibgw_transport *xp)
{
	return xp->ops->get_send_wqe(xp, xp->requester.oldest);
}

void ibgw_requester_complete(struct ibgw_transport *xp, enum ib_wc_status status)
{
	struct ibgw_requester *req = &xp->requester;
	struct ibgw_wqe *wqe = ibgw_requester_oldest_wqe(xp);

	if (req->oldest == req->unstarted)
		req->unstarted++;
	else if (ibgw_wqe_needs_response(wqe))
		req->reads--;
	if (req->oldest == req->sending)
		req->sending++;
	req->oldest++;
	xp->ops->send_done(xp, wqe, status);
}

/* Fails the oldest work request. Only a reliable connection loses its receive queue with it. */
void ibgw_requester_fail(struct ibgw_transport *xp, enum ib_wc_status status)
{
	ibgw_requester_complete(xp, status);
	ibgw_transport_set_send_psn(xp, xp->requester.next_psn);
	if (xp->state != IB_QPS_ERR)
		ibgw_transport_set_state(xp, xp->service == IBGW_RC ? IB_QPS_ERR : IB_QPS_SQE);
}

bool ibgw_requester_flush(struct ibgw_transport *xp)
{
	if (!ibgw_requester_oldest_wqe(xp))
		return false;
	ibgw_requester_complete(xp, IB_WC_WR_FLUSH_ERR);
	return true;
}

/* Go back N: everything from the oldest unacknowledged packet is sent again. */
static void ibgw_requester_go_back(struct ibgw_requester *req)
{
	req->sending = req->oldest;
	req->send_psn = req->unacked_psn;
	req->ack_req_psn = req->unacked_psn;
}

/* On a congested path the last retry is repeated. */
void ibgw_requester_retry(struct ibgw_transport *xp)
{
	struct ibgw_requester *req = &xp->requester;

	if (req->retries_used < xp->retry_limit) {
		req->retries_used++;
	} else if (!xp->retry_limit || !ibgw_ack_timer_path_congested(xp)) {
		ibgw_requester_fail(xp, IB_WC_RETRY_EXC_ERR);
		return;
	}
	ibgw_requester_go_back(req);
}

static bool ibgw_requester_may_request_read(const struct ibgw_transport *xp)
{
	return xp->requester.read_requests < max_t(u8, xp->max_reads, 1);
}

static bool ibgw_wqe_is_local(const struct ibgw_wqe *wqe)
{
	return wqe->opcode == IB_WR_LOCAL_INV || wqe->opcode == IB_WR_REG_MR ||
	       wqe->opcode == IB_WR_BIND_MW;
}

static enum ib_wc_status ibgw_requester_check_wqe(const struct ibgw_transport *xp,
						  const struct ibgw_wqe *wqe)
{
	bool allowed;

	switch (wqe->opcode) {
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_IMM:
		allowed = true;
		break;
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		allowed = xp->service != IBGW_UD;
		break;
	case IB_WR_SEND_WITH_INV:
		allowed = xp->service == IBGW_RC;
		break;
	default:
		if (ibgw_wqe_needs_response(wqe))
			allowed = xp->service == IBGW_RC;
		else
			allowed = ibgw_wqe_is_local(wqe) && xp->service != IBGW_UD;
	}
	if (!allowed)
		return IB_WC_LOC_QP_OP_ERR;
	if (wqe->length > (xp->service == IBGW_UD ? xp->mtu : IBGW_MAX_MESSAGE) ||
	    (ibgw_wqe_is_atomic(wqe) && wqe->length < IBGW_ATOMIC_LEN) ||
	    (wqe->opcode == IB_WR_ATOMIC_WRITE && wqe->length != IBGW_ATOMIC_LEN))
		return IB_WC_LOC_LEN_ERR;
	return IB_WC_SUCCESS;
}

/* Gives a new work request its PSNs, or carries it out if it is local. False if it must wait. */
static bool ibgw_requester_start_wqe(struct ibgw_transport *xp, struct ibgw_wqe *wqe)
{
	struct ibgw_requester *req = &xp->requester;

	if (xp->state == IB_QPS_SQD || (wqe->flags & IB_SEND_FENCE && req->reads) ||
	    (ibgw_wqe_needs_response(wqe) && !ibgw_requester_may_request_read(xp)))
		return false;
	/* Earlier requests may need the key again, to retransmit. */
	if (wqe->opcode == IB_WR_LOCAL_INV && req->oldest != req->unstarted)
		return false;

	if (!wqe->status)
		wqe->status = ibgw_requester_check_wqe(xp, wqe);
	if (!wqe->status && ibgw_wqe_is_local(wqe))
		wqe->status = xp->ops->send_local(xp, wqe);
	if (wqe->status)
		return true;

	if (ibgw_wqe_is_atomic(wqe))
		wqe->length = IBGW_ATOMIC_LEN;
	wqe->first_psn = req->next_psn;
	wqe->packets = ibgw_wqe_is_local(wqe) ? 0 : ibgw_transport_count_packets(xp, wqe->length);
	req->next_psn = ibgw_wqe_end_psn(wqe);
	req->reads += ibgw_wqe_needs_response(wqe);
	req->unstarted++;
	return true;
}

static enum ibgw_operation ibgw_requester_choose_operation(const struct ibgw_wqe *wqe, bool first,
							   bool last)
{
	enum ibgw_operation base = IBGW_SEND_FIRST;
	bool immediate = false;

	if (wqe->opcode == IB_WR_ATOMIC_WRITE)
		return IBGW_ATOMIC_WRITE;
	if (wqe->opcode == IB_WR_FLUSH)
		return IBGW_FLUSH;
	switch (wqe->opcode) {
	case IB_WR_RDMA_READ:
		return IBGW_READ_REQUEST;
	case IB_WR_ATOMIC_CMP_AND_SWP:
		return IBGW_COMPARE_SWAP;
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		return IBGW_FETCH_ADD;
	case IB_WR_SEND_WITH_INV:
		if (last)
			return first ? IBGW_SEND_ONLY_INV : IBGW_SEND_LAST_INV;
		break;
	case IB_WR_RDMA_WRITE_WITH_IMM:
		immediate = true;
		fallthrough;
	case IB_WR_RDMA_WRITE:
		base = IBGW_WRITE_FIRST;
		break;
	default:
		immediate = wqe->opcode == IB_WR_SEND_WITH_IMM;
	}

	/* Writes are numbered in the same order as sends. */
	if (!last)
		return base + (first ? IBGW_SEND_FIRST : IBGW_SEND_MIDDLE);
	return base + (first ? IBGW_SEND_ONLY : IBGW_SEND_LAST) + immediate;
}

static void ibgw_requester_put_extensions(const struct ibgw_transport *xp,
					  const struct ibgw_wqe *wqe, const struct ibgw_packet *pkt,
					  u32 offset, u32 length)
{
	if (pkt->flags & IBGW_OP_DETH) {
		struct ibgw_deth *deth = ibgw_packet_extension(pkt);

		/* A Q_Key with its top bit set stands for the QP's own. */
		deth->qkey = cpu_to_be32(wqe->key & IBGW_QKEY_CONTROLLED ? xp->qkey : wqe->key);
		deth->source_qpn = cpu_to_be32(xp->qpn);
	} else if (pkt->flags & IBGW_OP_RETH) {
		struct ibgw_reth *reth = ibgw_packet_extension(pkt);

		reth->address = cpu_to_be64(wqe->address + offset);
		/* No data needs no key. rxe keeps it as zero, and ignores any other repeat. */
		reth->rkey = wqe->length ? cpu_to_be32(wqe->key) : 0;
		reth->length = cpu_to_be32(length);
	} else if (pkt->flags & IBGW_OP_ATOMIC) {
		struct ibgw_atomic_eth *atomic = ibgw_packet_extension(pkt);

		atomic->address = cpu_to_be64(wqe->address);
		atomic->rkey = cpu_to_be32(wqe->key);
		atomic->swap_add = cpu_to_be64(wqe->swap_add);
		atomic->compare = cpu_to_be64(wqe->compare);
	} else if (pkt->flags & IBGW_OP_FLUSH) {
		*(struct ibgw_feth *)ibgw_packet_extension(pkt) = (struct ibgw_feth) {
			cpu_to_be32(wqe->flush_bits),
			{ cpu_to_be64(wqe->address), cpu_to_be32(wqe->key),
			  cpu_to_be32(wqe->flush_length) },
		};
	}
	if (pkt->flags & (IBGW_OP_IMM | IBGW_OP_IETH))
		*ibgw_packet_immediate(pkt) = wqe->immediate;
	if (wqe->flags & IB_SEND_SOLICITED && pkt->flags & IBGW_OP_LAST &&
	    pkt->flags & (IBGW_OP_SEND | IBGW_OP_IMM))
		pkt->bth->flags |= IBGW_BTH_SOLICITED;
}

/* The PSNs of a read's next request: a part of the window, so that two can overlap. */
static u32 ibgw_requester_read_request_size(const struct ibgw_transport *xp,
					    const struct ibgw_wqe *wqe)
{
	const struct ibgw_requester *req = &xp->requester;
	u32 psns = 1;

	if (req->send_psn != req->unsent_psn) {
		while (!test_bit((req->send_psn + psns - 1) % IBGW_MAX_WINDOW, req->read_ends))
			psns++;
		return psns;
	}
	if (!ibgw_requester_may_request_read(xp))
		return 0;
	psns = ibgw_window_packets(&req->read_window) / (xp->max_reads > 1 ? 2 : 1);
	return min_t(u32, clamp(psns, 1U, LONGEST_READ),
		     ibgw_psn_diff(ibgw_wqe_end_psn(wqe), req->send_psn));
}

static struct ibgw_window *ibgw_requester_window_of(struct ibgw_requester *req,
						    const struct ibgw_wqe *wqe)
{
	return ibgw_wqe_needs_response(wqe) ? &req->read_window : &req->send_window;
}

/* The PSNs that the next packet takes, or zero if it must wait for an answer. */
static u32 ibgw_requester_next_request_size(struct ibgw_transport *xp, const struct ibgw_wqe *wqe)
{
	struct ibgw_requester *req = &xp->requester;
	u32 psns = ibgw_wqe_needs_response(wqe) ? ibgw_requester_read_request_size(xp, wqe) : 1;
	u32 under_way = ibgw_psn_diff(req->send_psn, req->unacked_psn);

	if (under_way && under_way + psns > ibgw_window_packets(ibgw_requester_window_of(req, wqe)))
		return 0;
	return psns;
}

/* Twice in a window at least, so a full one always holds a packet that asked. */
static bool ibgw_requester_needs_ack_req(const struct ibgw_requester *req)
{
	return ibgw_psn_diff(req->send_psn, req->ack_req_psn) + 1 >=
	       min(ACK_INTERVAL, ibgw_window_packets(&req->send_window) / 2);
}

static void ibgw_requester_note_sent(struct ibgw_transport *xp, const struct ibgw_wqe *wqe,
				     u32 psns, bool asks)
{
	struct ibgw_requester *req = &xp->requester;
	u32 end = ibgw_psn_add(req->send_psn, psns);
	bool last = end == ibgw_wqe_end_psn(wqe), timing = ibgw_requester_awaits_response(req);

	if (req->send_psn != req->unsent_psn) {
		ibgw_count(xp->stats, IBGW_RETRANSMISSIONS);
	} else {
		req->unsent_psn = end;
		if (ibgw_wqe_needs_response(wqe)) {
			__set_bit((end - 1) % IBGW_MAX_WINDOW, req->read_ends);
			req->read_requests++;
		}
	}
	req->send_psn = end;
	req->sending += last;

	if (asks) {
		req->ack_req_psn = end;
		if (!timing)
			ibgw_ack_timer_start(xp);
	} else if (xp->service != IBGW_RC) {
		req->unacked_psn = end;
		req->ack_req_psn = end;
		if (last)
			ibgw_requester_complete(xp, IB_WC_SUCCESS);
	}
}

static bool ibgw_requester_send_packet(struct ibgw_transport *xp, struct ibgw_wqe *wqe)
{
	u32 psn = xp->requester.send_psn, index = ibgw_psn_diff(psn, wqe->first_psn);
	bool reads = ibgw_wqe_needs_response(wqe), last = reads || index + 1 == wqe->packets;
	bool asks = xp->service == IBGW_RC &&
		    ((last && !wqe->followed) || ibgw_requester_needs_ack_req(&xp->requester));
	u32 psns = ibgw_requester_next_request_size(xp, wqe), offset = index * xp->mtu;
	u32 rest = wqe->length - offset, covered = min(psns * xp->mtu, rest);
	u32 len = reads && wqe->opcode != IB_WR_ATOMIC_WRITE ? 0 : covered;
	struct ibgw_packet pkt;
	struct sk_buff *skb;

	if (!psns)
		return false;
	skb = ibgw_transport_alloc_packet(xp, &pkt,
					  ibgw_requester_choose_operation(wqe, !index, last),
					  xp->service == IBGW_UD ? wqe->qpn : xp->remote_qpn,
					  asks ? psn | IBGW_BTH_ACK_REQUEST : psn, len);
	if (!skb)
		return false;

	ibgw_requester_put_extensions(xp, wqe, &pkt, offset, reads ? covered : rest);
	wqe->status = xp->ops->send_read(xp, wqe, offset, ibgw_packet_payload(&pkt), len);
	if (wqe->status) {
		consume_skb(skb);
		if (ibgw_transport_memory_pending(xp))
			wqe->status = IB_WC_SUCCESS;
		return wqe->status;
	}
	xp->ops->transmit(xp, skb, &pkt, wqe);
	ibgw_requester_note_sent(xp, wqe, psns, asks);
	return true;
}

static bool ibgw_requester_send_next(struct ibgw_transport *xp)
{
	struct ibgw_requester *req = &xp->requester;
	struct ibgw_wqe *wqe = xp->ops->get_send_wqe(xp, req->sending);

	if (!wqe || (req->sending == req->unstarted && !ibgw_requester_start_wqe(xp, wqe)))
		return false;

	/* Completions keep their order, so an error waits for the requests before it. */
	if (wqe->status) {
		if (req->sending != req->oldest)
			return false;
		ibgw_requester_fail(xp, wqe->status);
		return true;
	}
	if (wqe->packets)
		return ibgw_requester_send_packet(xp, wqe);

	if (req->sending == req->oldest)
		ibgw_requester_complete(xp, IB_WC_SUCCESS);
	else
		req->sending++;
	return true;
}

static bool ibgw_requester_timer_runs(const struct ibgw_transport *xp)
{
	return xp->timeout && ibgw_requester_awaits_response(&xp->requester);
}

static void ibgw_requester_time_out(struct ibgw_transport *xp)
{
	struct ibgw_requester *req = &xp->requester;

	ibgw_count(xp->stats, IBGW_ACK_TIMEOUTS);
	ibgw_window_timeout(ibgw_requester_window_of(req, ibgw_requester_oldest_wqe(xp)));
	req->in_gap = false;
	ibgw_requester_retry(xp);
}

bool ibgw_requester_output(struct ibgw_transport *xp)
{
	struct ibgw_requester *req = &xp->requester;
	bool progress;

	if (unlikely(req->rnr_waiting)) {
		if (time_after_eq(ibgw_transport_now(xp), req->rnr_deadline)) {
			req->rnr_waiting = false;
			req->awaits_page = false;
			ibgw_requester_go_back(req);
		}
	} else if (ibgw_requester_timer_runs(xp) && ibgw_ack_timer_expired(xp)) {
		ibgw_requester_time_out(xp);
		return true;
	}

	progress = !req->rnr_waiting && ibgw_requester_send_next(xp);
	if (req->draining && req->oldest == req->unstarted) {
		req->draining = false;
		xp->ops->event(xp, IB_EVENT_SQ_DRAINED);
	}
	if (req->rnr_waiting)
		ibgw_transport_wake_at(xp, req->rnr_deadline);
	else if (!progress && ibgw_requester_timer_runs(xp))
		ibgw_transport_wake_at(xp, req->timer.deadline);
	return progress;
}
