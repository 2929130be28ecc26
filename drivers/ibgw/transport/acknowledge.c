// SPDX-License-Identifier: GPL-2.0-or-later
/* The requester's receiving side: acknowledgments, NAKs, and the responses that carry data. */
#include "ack_timer.h"
#include "acknowledge.h"
#include "link/lib/stats.h"
#include "requester.h"
#include "window.h"
#include "wire/headers.h"
#include "wire/opcode.h"
#include "wqe.h"

/* The codes run 10, 20, 30, 40, 60, 80, 120 us and so on, with 0 as the longest. */
static unsigned int ibgw_requester_rnr_delay_us(u8 code)
{
	if (!code)
		return 655360;
	if (code == 1)
		return 10;
	return (code & 1 ? 30U : 20U) << (code / 2 - 1);
}

/* Moves the oldest unacknowledged PSN forward, within the oldest work request or to its end. */
static void ibgw_requester_advance(struct ibgw_transport *xp, u32 psn)
{
	struct ibgw_requester *req = &xp->requester;
	struct ibgw_wqe *wqe;

	req->unacked_psn = psn;
	if (ibgw_psn_diff(psn, req->send_psn) > 0)
		req->send_psn = psn;
	if (ibgw_psn_diff(psn, req->ack_req_psn) > 0)
		req->ack_req_psn = psn;
	ibgw_ack_timer_progress(xp);
	req->retries_used = 0;
	req->rnr_retries_used = 0;
	req->in_gap = false;

	/* A local operation takes no PSN, so it completes with the request before it. */
	while (req->oldest != req->unstarted) {
		wqe = xp->ops->get_send_wqe(xp, req->oldest);
		if (ibgw_wqe_end_psn(wqe) != psn)
			break;
		ibgw_requester_complete(xp, IB_WC_SUCCESS);
	}
}

/* Takes everything before @psn as done. Returns false if a read there still lacks its data. */
static bool ibgw_requester_acknowledge_before(struct ibgw_transport *xp, u32 psn)
{
	struct ibgw_requester *req = &xp->requester;

	while (req->unacked_psn != psn) {
		struct ibgw_wqe *wqe = xp->ops->get_send_wqe(xp, req->oldest);
		u32 end = ibgw_wqe_end_psn(wqe);

		if (ibgw_wqe_needs_response(wqe))
			return false;
		if (ibgw_psn_diff(psn, end) < 0)
			end = psn;
		ibgw_window_grow(&req->send_window, ibgw_psn_diff(end, req->unacked_psn));
		ibgw_requester_advance(xp, end);
	}
	return true;
}

/*
 * A response arrived beyond a missing one. All that is in flight behind it will look the same, so
 * ask again only once for each pass, which shows by its PSNs starting over. Reordering can fake
 * that, so it may use up only half of the retries.
 */
static enum ibgw_drop ibgw_requester_note_gap(struct ibgw_transport *xp, u32 psn)
{
	struct ibgw_requester *req = &xp->requester;

	if (!req->in_gap ||
	    (ibgw_psn_diff(psn, req->gap_psn) < 0 && req->retries_used < xp->retry_limit / 2)) {
		ibgw_window_loss(&req->read_window);
		ibgw_requester_retry(xp);
	}
	ibgw_ack_timer_note_response(xp);
	req->gap_psn = psn;
	req->in_gap = true;
	return IBGW_DROP_OUT_OF_SEQUENCE;
}

static void ibgw_requester_handle_rnr(struct ibgw_transport *xp, u8 timer_code)
{
	struct ibgw_requester *req = &xp->requester;

	ibgw_count(xp->stats, IBGW_RNR_NAKS_RECEIVED);
	if (req->rnr_waiting)
		return;
	if (xp->rnr_retry_limit != IBGW_RNR_RETRY_FOREVER &&
	    req->rnr_retries_used++ >= xp->rnr_retry_limit) {
		ibgw_requester_fail(xp, IB_WC_RNR_RETRY_EXC_ERR);
		return;
	}
	req->retries_used = 0;
	req->rnr_waiting = true;
	req->rnr_deadline = ibgw_transport_now(xp) +
			    usecs_to_jiffies(ibgw_requester_rnr_delay_us(timer_code)) + 1;
}

/* The response is asked for again once it has a place. That is no loss, and uses no retry. */
static enum ibgw_drop ibgw_requester_wait_for_page(struct ibgw_transport *xp, u32 psn)
{
	struct ibgw_requester *req = &xp->requester;

	req->rnr_waiting = true;
	req->awaits_page = true;
	req->rnr_deadline = ibgw_transport_now(xp) + HZ;
	req->in_gap = true;
	req->gap_psn = psn;
	return IBGW_DROP_NO_RECEIVE;
}

static enum ibgw_drop ibgw_requester_handle_nak(struct ibgw_transport *xp, u8 syndrome)
{
	struct ibgw_requester *req = &xp->requester;

	if ((syndrome & IBGW_SYNDROME_KIND) == IBGW_KIND_RNR) {
		ibgw_requester_handle_rnr(xp, syndrome & IBGW_SYNDROME_VALUE);
		return IBGW_PASS;
	}

	switch (syndrome) {
	case IBGW_NAK_SEQUENCE:
		/* Until something has been sent again, further NAKs are about the same pass. */
		if (!req->rnr_waiting && req->send_psn != req->unacked_psn) {
			ibgw_window_loss(&req->send_window);
			ibgw_requester_retry(xp);
		}
		break;
	case IBGW_NAK_INVALID:
		ibgw_requester_fail(xp, IB_WC_REM_INV_REQ_ERR);
		break;
	case IBGW_NAK_ACCESS:
		ibgw_requester_fail(xp, IB_WC_REM_ACCESS_ERR);
		break;
	case IBGW_NAK_OPERATION:
		ibgw_requester_fail(xp, IB_WC_REM_OP_ERR);
		break;
	default:
		return IBGW_DROP_BAD_HEADER;
	}
	return IBGW_PASS;
}

static enum ib_wc_status ibgw_requester_store_response(struct ibgw_transport *xp,
						       const struct ibgw_packet *pkt,
						       const struct ibgw_wqe *wqe)
{
	u32 offset = ibgw_psn_diff(ibgw_bth_psn(pkt->bth), wqe->first_psn) * xp->mtu;

	if (pkt->flags & IBGW_OP_ATOMIC) {
		const struct ibgw_atomic_ack *ack = ibgw_packet_extension(pkt);
		u64 original = be64_to_cpu(ack->original);

		if (!ibgw_wqe_is_atomic(wqe))
			return IB_WC_BAD_RESP_ERR;
		return xp->ops->send_write(xp, wqe, 0, &original, sizeof(original));
	}
	if (ibgw_wqe_has_empty_response(wqe) && !pkt->payload_len)
		return IB_WC_SUCCESS;
	if (wqe->opcode != IB_WR_RDMA_READ ||
	    pkt->payload_len != min(xp->mtu, wqe->length - offset))
		return IB_WC_BAD_RESP_ERR;
	return xp->ops->send_write(xp, wqe, offset, ibgw_packet_payload(pkt), pkt->payload_len);
}

enum ibgw_drop ibgw_requester_input(struct ibgw_transport *xp, const struct ibgw_packet *pkt)
{
	const struct ibgw_aeth *aeth = ibgw_packet_extension(pkt);
	bool has_data = pkt->flags & (IBGW_OP_READ | IBGW_OP_ATOMIC);
	struct ibgw_requester *req = &xp->requester;
	u32 psn = ibgw_bth_psn(pkt->bth);
	u8 syndrome = IBGW_KIND_ACK;
	enum ib_wc_status status;

	if (ibgw_psn_diff(psn, req->unacked_psn) < 0) {
		if (req->unacked_psn != req->unsent_psn)
			ibgw_ack_timer_note_response(xp);
		return IBGW_DROP_DUPLICATE;
	}
	if (ibgw_psn_diff(psn, req->unacked_psn) >=
	    ibgw_psn_diff(req->unsent_psn, req->unacked_psn))
		return IBGW_DROP_OUT_OF_SEQUENCE;
	if (pkt->flags & IBGW_OP_AETH)
		syndrome = be32_to_cpu(aeth->syndrome_msn) >> 24;

	if (!ibgw_requester_acknowledge_before(xp, psn))
		return ibgw_requester_note_gap(xp, psn);
	if (syndrome & IBGW_SYNDROME_KIND)
		return has_data ? IBGW_DROP_BAD_HEADER : ibgw_requester_handle_nak(xp, syndrome);
	if (!has_data) {
		if (!ibgw_requester_acknowledge_before(xp, ibgw_psn_add(psn, 1)))
			return ibgw_requester_note_gap(xp, psn);
		return IBGW_PASS;
	}

	status = ibgw_requester_store_response(xp, pkt, xp->ops->get_send_wqe(xp, req->oldest));
	if (unlikely(status)) {
		if (ibgw_transport_memory_pending(xp))
			return ibgw_requester_wait_for_page(xp, psn);
		ibgw_requester_fail(xp, status);
		return IBGW_PASS;
	}
	req->read_requests -= __test_and_clear_bit(psn % IBGW_MAX_WINDOW, req->read_ends);
	ibgw_window_grow(&req->read_window, 1);
	ibgw_requester_advance(xp, ibgw_psn_add(psn, 1));
	return IBGW_PASS;
}
