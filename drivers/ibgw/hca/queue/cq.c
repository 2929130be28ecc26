// SPDX-License-Identifier: GPL-2.0-or-later
/* Completion queues. */
#include <rdma/uverbs_ioctl.h>

#include "cq.h"
#include "hca/core/quota.h"
#include "hca/core/ring.h"
#include "hca/core/sched.h"
#include "transport/transport.h"

static int ibgw_cq_create(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
			  struct ibgw_cq_request *request)
{
	struct ib_udata *udata = ibgw_cq_request_udata(request);
	size_t slot_size = udata ? sizeof(struct ib_uverbs_wc) : sizeof(struct ib_wc);
	struct rxe_create_cq_resp response = {};
	struct ibgw_cq *cq = to_cq(ibcq);
	int err;

	if (attr->flags)
		return -EOPNOTSUPP;
	if (!attr->cqe || attr->cqe > IBGW_MAX_CQE)
		return -EINVAL;
	err = ibgw_hca_quota_charge(ibcq->device, IBGW_OBJECT_CQ);
	if (err)
		return err;
	err = ibgw_ring_create(&cq->ring, attr->cqe, slot_size, udata, &response.mi);
	if (err)
		goto uncharge;
	err = ibgw_udata_respond(udata, &response, sizeof(response));
	if (err)
		goto destroy_ring;

	spin_lock_init(&cq->producer_lock);
	spin_lock_init(&cq->lock);
	ibcq->cqe = cq->ring.mask;
	return 0;

destroy_ring:
	ibgw_ring_destroy(&cq->ring);
uncharge:
	ibgw_hca_quota_uncharge(ibcq->device, IBGW_OBJECT_CQ);
	return err;
}

/* No engine has it on its list, since each notifies when one of its QPs is destroyed. */
static int ibgw_cq_destroy(struct ib_cq *ibcq, struct ib_udata *udata)
{
	ibgw_ring_destroy(&to_cq(ibcq)->ring);
	ibgw_hca_quota_uncharge(ibcq->device, IBGW_OBJECT_CQ);
	return 0;
}

/* Moves the completions to @ring, which becomes the old one. */
static int ibgw_cq_swap_ring(struct ibgw_cq *cq, struct ibgw_ring *ring, u32 room)
{
	int count = ibgw_ring_fill(ring, room, &cq->ring, ibgw_ring_consumer(&cq->ring),
				   cq->ring.index);

	if (count < 0)
		return count;
	ring->index = count;
	spin_lock_irq(&cq->lock);
	swap(cq->ring, *ring);
	spin_unlock_irq(&cq->lock);
	cq->ib.cqe = cq->ring.mask;
	return 0;
}

/* Only for a process: nothing in the kernel asks for it. */
static int ibgw_cq_resize(struct ib_cq *ibcq, ibgw_cq_size cqe, struct ib_udata *udata)
{
	struct rxe_resize_cq_resp response = {};
	struct ibgw_cq *cq = to_cq(ibcq);
	struct ibgw_ring ring = {};
	int err;

	if (!udata)
		return -EOPNOTSUPP;
	if (cqe <= 0 || cqe > IBGW_MAX_CQE)
		return -EINVAL;
	err = ibgw_ring_create(&ring, cqe, sizeof(struct ib_uverbs_wc), udata, &response.mi);
	if (err)
		return err;
	err = ibgw_udata_respond(udata, &response, sizeof(response));
	if (!err) {
		spin_lock_bh(&cq->producer_lock);
		err = ibgw_cq_swap_ring(cq, &ring, cqe);
		spin_unlock_bh(&cq->producer_lock);
	}
	ibgw_ring_destroy(&ring);
	return err;
}

/* libibverbs has this one flag at another bit than the kernel. */
static u32 ibgw_cq_user_flags(u32 flags)
{
	return flags & IB_WC_WITH_INVALIDATE ? (flags & ~IB_WC_WITH_INVALIDATE) | BIT(3) : flags;
}

static void ibgw_cq_put_user_wc(struct ib_uverbs_wc *slot, const struct ib_wc *wc)
{
	*slot = (struct ib_uverbs_wc) {
		.wr_id = wc->wr_id,
		.status = wc->status,
		.opcode = wc->opcode,
		.byte_len = wc->byte_len,
		.ex.imm_data = wc->ex.imm_data,
		.qp_num = wc->qp->qp_num,
		.src_qp = wc->src_qp,
		.wc_flags = ibgw_cq_user_flags(wc->wc_flags),
		.pkey_index = wc->pkey_index,
		.slid = wc->slid,
		.sl = wc->sl,
		.dlid_path_bits = wc->dlid_path_bits,
		.port_num = wc->port_num,
	};
}

static void ibgw_cq_report_overrun(struct ibgw_cq *cq)
{
	struct ib_event event = {
		.device = cq->ib.device,
		.element.cq = &cq->ib,
		.event = IB_EVENT_CQ_ERR,
	};

	if (!cq->overrun && cq->ib.event_handler)
		cq->ib.event_handler(&event, cq->ib.cq_context);
	cq->overrun = true;
}

/* The QP may not go on as if its user had been told. Others that share the CQ have lost nothing. */
static void ibgw_cq_fail_qp(struct ibgw_qp *qp)
{
	if (qp->xp.state == IB_QPS_ERR)
		return;
	ibgw_transport_set_state(&qp->xp, IB_QPS_ERR);
	ibgw_qp_event(qp, IB_EVENT_QP_FATAL);
	ibgw_qp_schedule(qp);
}

/* Returns false if there is no room. */
static bool ibgw_cq_add(struct ibgw_cq *cq, const struct ib_wc *wc, bool solicited)
{
	struct ibgw_ring *ring = &cq->ring;
	unsigned long flags;
	bool notify;

	lockdep_assert_held(&cq->producer_lock);
	if (ibgw_ring_span(ring, ibgw_ring_consumer(ring), ring->index) == ring->mask) {
		ibgw_cq_report_overrun(cq);
		return false;
	}
	cq->overrun = false;
	if (ring->mapping)
		ibgw_cq_put_user_wc(ibgw_ring_slot(ring, ring->index), wc);
	else
		*(struct ib_wc *)ibgw_ring_slot(ring, ring->index) = *wc;

	spin_lock_irqsave(&cq->lock, flags);
	ibgw_ring_set_producer(ring, ++ring->index);
	notify = cq->armed & IB_CQ_NEXT_COMP || (cq->armed && (solicited || wc->status));
	if (notify)
		cq->armed = 0;
	spin_unlock_irqrestore(&cq->lock, flags);

	if (notify && !cq->notification_due) {
		cq->notification_due = true;
		list_add_tail(&cq->to_notify, &to_qp(wc->qp)->engine->cqs_to_notify);
	}
	return true;
}

void ibgw_cq_push(struct ib_cq *ibcq, const struct ib_wc *wc, bool solicited)
{
	struct ibgw_cq *cq = to_cq(ibcq);
	bool added;

	lockdep_assert_held(&to_qp(wc->qp)->engine->lock);
	spin_lock(&cq->producer_lock);
	added = ibgw_cq_add(cq, wc, solicited);
	spin_unlock(&cq->producer_lock);
	if (unlikely(!added))
		ibgw_cq_fail_qp(to_qp(wc->qp));
}

/*
 * Once a poll, so that a handler finds a batch. Verbs promise that a CQ's handler never runs twice
 * at once. It may poll, arm and post, none of which takes the locks that are held here.
 */
void ibgw_cq_notify_all(struct ibgw_engine *engine)
{
	struct ibgw_cq *cq, *next;

	lockdep_assert_held(&engine->lock);
	list_for_each_entry_safe(cq, next, &engine->cqs_to_notify, to_notify) {
		spin_lock(&cq->producer_lock);
		list_del(&cq->to_notify);
		cq->notification_due = false;
		if (cq->ib.comp_handler)
			cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
		spin_unlock(&cq->producer_lock);
	}
}

static void ibgw_cq_remove_completions(struct ibgw_cq *cq, const struct ib_qp *ibqp)
{
	struct ibgw_ring *ring = &cq->ring;
	unsigned long flags;
	u32 index, kept;

	/* A process may be reading its ring, and gets only numbers from it. */
	if (cq->ib.uobject)
		return;
	spin_lock(&cq->producer_lock);
	spin_lock_irqsave(&cq->lock, flags);
	kept = ibgw_ring_consumer(ring);
	for (index = kept; ibgw_ring_span(ring, index, ring->index); index++) {
		const struct ib_wc *wc = ibgw_ring_slot(ring, index);

		if (wc->qp != ibqp)
			memmove(ibgw_ring_slot(ring, kept++), wc, sizeof(*wc));
	}
	ring->index = kept;
	ibgw_ring_set_producer(ring, kept);
	spin_unlock_irqrestore(&cq->lock, flags);
	spin_unlock(&cq->producer_lock);
}

/* For a QP that is reset or destroyed: the kernel's completions point to it. */
void ibgw_cq_purge_qp(struct ibgw_qp *qp)
{
	lockdep_assert_held(&qp->engine->lock);
	ibgw_cq_remove_completions(to_cq(qp->ib.send_cq), &qp->ib);
	if (qp->ib.recv_cq != qp->ib.send_cq)
		ibgw_cq_remove_completions(to_cq(qp->ib.recv_cq), &qp->ib);
}

static int ibgw_cq_poll(struct ib_cq *ibcq, int wanted, struct ib_wc *wc)
{
	struct ibgw_cq *cq = to_cq(ibcq);
	struct ibgw_ring *ring = &cq->ring;
	unsigned long flags;
	int count, i;
	u32 first;

	if (ibcq->uobject)
		return -EOPNOTSUPP;
	spin_lock_irqsave(&cq->lock, flags);
	first = ibgw_ring_consumer(ring);
	count = min_t(int, wanted, ibgw_ring_span(ring, first, ibgw_ring_producer(ring)));
	for (i = 0; i < count; i++)
		wc[i] = *(struct ib_wc *)ibgw_ring_slot(ring, first + i);
	ibgw_ring_set_consumer(ring, first + i);
	spin_unlock_irqrestore(&cq->lock, flags);
	return i;
}

static int ibgw_cq_req_notify(struct ib_cq *ibcq, enum ib_cq_notify_flags request)
{
	struct ibgw_cq *cq = to_cq(ibcq);
	unsigned long flags;
	bool missed;

	spin_lock_irqsave(&cq->lock, flags);
	cq->armed |= request & IB_CQ_SOLICITED_MASK;
	missed = ibgw_ring_consumer(&cq->ring) != ibgw_ring_producer(&cq->ring);
	spin_unlock_irqrestore(&cq->lock, flags);
	return request & IB_CQ_REPORT_MISSED_EVENTS && missed;
}

const struct ib_device_ops ibgw_cq_ops = {
	.create_cq = ibgw_cq_create,
	.destroy_cq = ibgw_cq_destroy,
	.poll_cq = ibgw_cq_poll,
	.req_notify_cq = ibgw_cq_req_notify,
	.resize_user_cq = ibgw_cq_resize,
	INIT_RDMA_OBJ_SIZE(ib_cq, ibgw_cq, ib),
};
