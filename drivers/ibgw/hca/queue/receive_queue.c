// SPDX-License-Identifier: GPL-2.0-or-later
/* Receive queues, a QP's own and shared ones. */
#include "cq.h"
#include "hca/core/device.h"
#include "hca/core/quota.h"
#include "hca/core/ring.h"
#include "hca/core/sched.h"
#include "hca/memory/access.h"
#include "receive_queue.h"
#include "wire/headers.h"
#include "wire/opcode.h"

/* A process posts receives without a doorbell, so a failed QP has to keep looking. */
#define FLUSH_INTERVAL_MS 100

static_assert(sizeof(struct rxe_sge) == sizeof(struct ib_sge));

static size_t ibgw_rq_slot_size(u32 max_sge)
{
	return sizeof(struct rxe_recv_wqe) + max_sge * sizeof(struct rxe_sge);
}

int ibgw_rq_create(struct ibgw_receive_queue *rq, struct ib_pd *pd, u32 *max_wr, u32 max_sge,
		   struct ib_udata *udata, struct mminfo *info)
{
	int err;

	if (*max_wr > IBGW_MAX_WR || max_sge > IBGW_MAX_SGE)
		return -EINVAL;
	err = ibgw_ring_create(&rq->ring, *max_wr, ibgw_rq_slot_size(max_sge), udata, info);
	if (err)
		return err;
	spin_lock_init(&rq->post_lock);
	rq->pd = pd;
	rq->max_sge = max_sge;
	*max_wr = rq->ring.mask;
	return 0;
}

static int ibgw_rq_post_one(struct ibgw_receive_queue *rq, const struct ib_recv_wr *wr)
{
	struct ibgw_ring *ring = &rq->ring;
	u32 index = ibgw_ring_producer(ring);
	struct rxe_recv_wqe *wqe = ibgw_ring_slot(ring, index);

	lockdep_assert_held(&rq->post_lock);
	if ((u32)wr->num_sge > rq->max_sge)
		return -EINVAL;
	if (ibgw_ring_span(ring, ibgw_ring_consumer(ring), index) == ring->mask)
		return -ENOMEM;
	wqe->wr_id = wr->wr_id;
	wqe->dma.num_sge = wr->num_sge;
	if (wr->num_sge)
		memcpy(wqe->dma.sge, wr->sg_list, wr->num_sge * sizeof(*wr->sg_list));
	ibgw_ring_set_producer(ring, index + 1);
	return 0;
}

static int ibgw_rq_post(struct ibgw_receive_queue *rq, const struct ib_recv_wr *wr,
			const struct ib_recv_wr **bad)
{
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&rq->post_lock, flags);
	for (; wr && !err; wr = wr->next) {
		err = rq->ring.mapping ? -EOPNOTSUPP : ibgw_rq_post_one(rq, wr);
		if (err)
			*bad = wr;
	}
	spin_unlock_irqrestore(&rq->post_lock, flags);
	return err;
}

static int ibgw_qp_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			     const struct ib_recv_wr **bad)
{
	struct ibgw_qp *qp = to_qp(ibqp);
	int err;

	if (ibqp->srq || READ_ONCE(qp->xp.state) == IB_QPS_RESET) {
		*bad = wr;
		return -EINVAL;
	}
	err = ibgw_rq_post(qp->rq, wr, bad);
	/* Pairs with ibgw_rq_flush(): either it sees the request, or we see the state. */
	smp_mb();
	if (READ_ONCE(qp->xp.state) == IB_QPS_ERR)
		ibgw_qp_wake(qp);
	return err;
}

static int ibgw_srq_post_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			      const struct ib_recv_wr **bad)
{
	return ibgw_rq_post(&to_srq(ibsrq)->queue, wr, bad);
}

static void ibgw_srq_check_limit(struct ibgw_srq *srq, u32 remaining)
{
	struct ib_event event = {
		.device = srq->ib.device,
		.element.srq = &srq->ib,
		.event = IB_EVENT_SRQ_LIMIT_REACHED,
	};

	lockdep_assert_held(&srq->lock);
	if (remaining >= srq->limit)
		return;
	srq->limit = 0;
	if (srq->ib.event_handler)
		srq->ib.event_handler(&event, srq->ib.srq_context);
}

/* Returns how many requests there were. */
static u32 ibgw_rq_take_wqe(struct ibgw_qp *qp)
{
	struct ibgw_recv_wqe *receive = &qp->receive;
	struct ibgw_ring *ring = &qp->rq->ring;
	const struct rxe_recv_wqe *wqe;
	u32 posted, num_sge;

	posted = ibgw_ring_span(ring, ring->index, ibgw_ring_producer(ring));
	if (!posted)
		return 0;

	wqe = ibgw_ring_slot(ring, ring->index);
	num_sge = READ_ONCE(wqe->dma.num_sge);
	receive->id = READ_ONCE(wqe->wr_id);
	receive->malformed = num_sge > qp->rq->max_sge;
	receive->num_sge = receive->malformed ? 0 : num_sge;
	memcpy(receive->sge, wqe->dma.sge, receive->num_sge * sizeof(*receive->sge));
	receive->valid = true;
	ibgw_ring_set_consumer(ring, ++ring->index);
	return posted;
}

bool ibgw_rq_get_wqe(struct ibgw_transport *xp)
{
	struct ibgw_qp *qp = ibgw_qp_of(xp);
	struct ibgw_srq *srq;
	u32 posted;

	lockdep_assert_held(&qp->engine->lock);
	if (qp->receive.valid)
		return true;
	if (!qp->ib.srq)
		return ibgw_rq_take_wqe(qp);

	srq = to_srq(qp->ib.srq);
	spin_lock(&srq->lock);
	posted = ibgw_rq_take_wqe(qp);
	if (posted)
		ibgw_srq_check_limit(srq, posted - 1);
	spin_unlock(&srq->lock);
	return posted;
}

static void ibgw_rq_fill_wc(struct ibgw_qp *qp, const struct ibgw_packet *pkt, struct ib_wc *wc)
{
	const struct ibgw_lrh *lrh = ibgw_packet_lrh(pkt);
	const struct ipv6hdr *grh = ibgw_packet_grh(pkt);

	wc->slid = be16_to_cpu(lrh->slid);
	wc->sl = ibgw_lrh_sl(lrh);
	wc->dlid_path_bits = be16_to_cpu(lrh->dlid) &
			     (BIT(READ_ONCE(qp->engine->hca->node.lmc)) - 1);
	wc->pkey_index = qp->arrival_pkey_index;
	wc->src_qp = qp->xp.remote_qpn;

	if (pkt->flags & IBGW_OP_WRITE)
		wc->opcode = IB_WC_RECV_RDMA_WITH_IMM;
	if (pkt->flags & IBGW_OP_IMM) {
		wc->wc_flags |= IB_WC_WITH_IMM;
		wc->ex.imm_data = *ibgw_packet_immediate(pkt);
	} else if (pkt->flags & IBGW_OP_IETH) {
		wc->wc_flags |= IB_WC_WITH_INVALIDATE;
		wc->ex.invalidate_rkey = be32_to_cpu(*ibgw_packet_immediate(pkt));
	}
	if (!(pkt->flags & IBGW_OP_DETH))
		return;

	wc->src_qp = ibgw_deth_source(ibgw_packet_extension(pkt));
	if (grh) {
		wc->wc_flags |= IB_WC_GRH;
		ibgw_access_recv_write(&qp->xp, 0, grh, sizeof(*grh));
	}
}

void ibgw_rq_complete(struct ibgw_transport *xp, const struct ibgw_packet *last, u32 len,
		      enum ib_wc_status status)
{
	struct ibgw_qp *qp = ibgw_qp_of(xp);
	struct ib_wc wc = {
		.wr_id = qp->receive.id,
		.status = status,
		.opcode = IB_WC_RECV,
		.byte_len = len,
		.qp = &qp->ib,
		.port_num = 1,
	};

	lockdep_assert_held(&qp->engine->lock);
	if (!status)
		ibgw_rq_fill_wc(qp, last, &wc);
	qp->receive.valid = false;
	ibgw_cq_push(qp->ib.recv_cq, &wc, !status && last->bth->flags & IBGW_BTH_SOLICITED);
}

/* For a QP in error. Returns false once nothing is left. A shared queue keeps its requests. */
bool ibgw_rq_flush(struct ibgw_qp *qp)
{
	lockdep_assert_held(&qp->engine->lock);
	/* Pairs with ibgw_qp_post_recv(). */
	smp_mb();
	if (qp->ib.srq ? qp->receive.valid : ibgw_rq_get_wqe(&qp->xp)) {
		ibgw_rq_complete(&qp->xp, NULL, 0, IB_WC_WR_FLUSH_ERR);
		return true;
	}

	if (qp->ib.srq && !qp->last_wqe_reported) {
		qp->last_wqe_reported = true;
		ibgw_qp_event(qp, IB_EVENT_QP_LAST_WQE_REACHED);
	} else if (qp->own_rq.ring.mapping) {
		ibgw_transport_wake_at(&qp->xp, jiffies + msecs_to_jiffies(FLUSH_INTERVAL_MS));
	}
	return false;
}

static int ibgw_srq_destroy(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	ibgw_ring_destroy(&to_srq(ibsrq)->queue.ring);
	ibgw_hca_quota_uncharge(ibsrq->device, IBGW_OBJECT_SRQ);
	return 0;
}

static int ibgw_srq_create(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
			   struct ib_udata *udata)
{
	struct rxe_create_srq_resp response = {};
	int err;

	if (init->srq_type != IB_SRQT_BASIC)
		return -EOPNOTSUPP;
	if (!init->attr.max_wr)
		return -EINVAL;
	err = ibgw_hca_quota_charge(ibsrq->device, IBGW_OBJECT_SRQ);
	if (err)
		return err;

	spin_lock_init(&to_srq(ibsrq)->lock);
	init->attr.max_sge = max(init->attr.max_sge, 1U);
	err = ibgw_rq_create(&to_srq(ibsrq)->queue, ibsrq->pd, &init->attr.max_wr,
			     init->attr.max_sge, udata, &response.mi);
	if (!err)
		err = ibgw_udata_respond(udata, &response, sizeof(response));
	if (err)
		ibgw_srq_destroy(ibsrq, udata);
	return err;
}

/* Only for a process, which says where it wants to hear of the new ring. */
static int ibgw_srq_create_resized_ring(struct ibgw_srq *srq, struct ibgw_ring *ring, u32 max_wr,
					struct ib_udata *udata)
{
	struct rxe_modify_srq_cmd command;
	struct mminfo info = {};
	int err;

	if (!udata)
		return -EOPNOTSUPP;
	if (!max_wr || max_wr > IBGW_MAX_WR || udata->inlen < sizeof(command))
		return -EINVAL;
	err = ib_copy_from_udata(&command, udata, sizeof(command)) ?:
	      ibgw_ring_create(ring, max_wr, ibgw_rq_slot_size(srq->queue.max_sge), udata, &info);
	if (!err && copy_to_user(u64_to_user_ptr(command.mmap_info_addr), &info, sizeof(info)))
		err = -EFAULT;
	return err;
}

/* A new @ring gets the posted requests, and becomes the old one. */
static int ibgw_srq_apply_change(struct ibgw_srq *srq, struct ibgw_ring *ring,
				 const struct ib_srq_attr *attr, enum ib_srq_attr_mask mask)
{
	struct ibgw_ring *old = &srq->queue.ring;
	u32 limit = mask & IB_SRQ_LIMIT ? attr->srq_limit : srq->limit;
	int count;

	lockdep_assert_held(&srq->lock);
	if (limit > (mask & IB_SRQ_MAX_WR ? ring : old)->mask)
		return -EINVAL;
	if (mask & IB_SRQ_MAX_WR) {
		count = ibgw_ring_fill(ring, attr->max_wr, old, old->index,
				       ibgw_ring_producer(old));
		if (count < 0)
			return count;
		swap(*old, *ring);
	}
	srq->limit = limit;
	return 0;
}

static int ibgw_srq_modify(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			   enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct ibgw_srq *srq = to_srq(ibsrq);
	struct ibgw_ring ring = {};
	int err = 0;

	if (mask & ~(IB_SRQ_LIMIT | IB_SRQ_MAX_WR))
		return -EOPNOTSUPP;
	if (mask & IB_SRQ_MAX_WR)
		err = ibgw_srq_create_resized_ring(srq, &ring, attr->max_wr, udata);
	if (!err) {
		spin_lock_bh(&srq->lock);
		err = ibgw_srq_apply_change(srq, &ring, attr, mask);
		spin_unlock_bh(&srq->lock);
	}
	ibgw_ring_destroy(&ring);
	return err;
}

static int ibgw_srq_query(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct ibgw_srq *srq = to_srq(ibsrq);

	attr->max_wr = srq->queue.ring.mask;
	attr->max_sge = srq->queue.max_sge;
	attr->srq_limit = READ_ONCE(srq->limit);
	return 0;
}

const struct ib_device_ops ibgw_rq_ops = {
	.create_srq = ibgw_srq_create,
	.destroy_srq = ibgw_srq_destroy,
	.modify_srq = ibgw_srq_modify,
	.post_recv = ibgw_qp_post_recv,
	.post_srq_recv = ibgw_srq_post_recv,
	.query_srq = ibgw_srq_query,
	INIT_RDMA_OBJ_SIZE(ib_srq, ibgw_srq, ib),
};
