// SPDX-License-Identifier: GPL-2.0-or-later
/* Send queues: requests from the kernel or from a process's ring become the engine's own. */
#include "ah.h"
#include "cq.h"
#include "hca/core/device.h"
#include "hca/core/ring.h"
#include "hca/core/sched.h"
#include "send_queue.h"
#include "wire/headers.h"
#include "wire/opcode.h"

int ibgw_sq_create(struct ibgw_send_queue *sq, struct ib_qp_cap *cap, struct ib_udata *udata,
		   struct mminfo *info)
{
	size_t data_size;
	int err;

	if (cap->max_send_wr > IBGW_MAX_WR || cap->max_send_sge > IBGW_MAX_SGE ||
	    cap->max_inline_data > IBGW_MAX_INLINE)
		return -EINVAL;

	/* Inline data takes the place of the scatter list, so either may fill the room. */
	sq->max_sge = max_t(u32, max(cap->max_send_sge, 1U),
			    DIV_ROUND_UP(cap->max_inline_data, sizeof(struct ib_sge)));
	data_size = sq->max_sge * sizeof(struct ib_sge);
	sq->slot_size = sizeof(struct ibgw_send_wqe) + data_size;
	sq->mask = roundup_pow_of_two(max(cap->max_send_wr, 1U) + 1) - 1;
	sq->slots = kvcalloc(sq->mask + 1, sq->slot_size, GFP_KERNEL_ACCOUNT);
	if (!sq->slots)
		return -ENOMEM;
	spin_lock_init(&sq->post_lock);

	if (udata) {
		err = ibgw_ring_create(&sq->user, sq->mask, sizeof(struct rxe_send_wqe) + data_size,
				       udata, info);
		if (err) {
			kvfree(sq->slots);
			return err;
		}
	}
	cap->max_send_wr = sq->mask;
	cap->max_send_sge = sq->max_sge;
	cap->max_inline_data = data_size;
	return 0;
}

void ibgw_sq_destroy(struct ibgw_send_queue *sq)
{
	ibgw_ring_destroy(&sq->user);
	kvfree(sq->slots);
}

void ibgw_sq_reset(struct ibgw_send_queue *sq)
{
	unsigned long flags;

	spin_lock_irqsave(&sq->post_lock, flags);
	sq->posted = 0;
	sq->completed = 0;
	sq->refused = 0;
	ibgw_ring_reset(&sq->user);
	spin_unlock_irqrestore(&sq->post_lock, flags);
}

static struct ibgw_send_wqe *ibgw_sq_slot_at(const struct ibgw_send_queue *sq, u32 index)
{
	return sq->slots + (index & sq->mask) * sq->slot_size;
}

struct ibgw_wqe *ibgw_sq_get_wqe(struct ibgw_transport *xp, u32 index)
{
	struct ibgw_send_queue *sq = &ibgw_qp_of(xp)->sq;

	/* Pairs with ibgw_sq_publish(). */
	return index == smp_load_acquire(&sq->posted) ? NULL : &ibgw_sq_slot_at(sq, index)->wqe;
}

static enum ib_wc_opcode ibgw_sq_completion_opcode(enum ib_wr_opcode opcode)
{
	if (opcode == IB_WR_ATOMIC_WRITE)
		return IB_WC_ATOMIC_WRITE;
	if (opcode == IB_WR_FLUSH)
		return IB_WC_FLUSH;
	switch (opcode) {
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		return IB_WC_RDMA_WRITE;
	case IB_WR_RDMA_READ:
		return IB_WC_RDMA_READ;
	case IB_WR_ATOMIC_CMP_AND_SWP:
		return IB_WC_COMP_SWAP;
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		return IB_WC_FETCH_ADD;
	case IB_WR_MASKED_ATOMIC_CMP_AND_SWP:
		return IB_WC_MASKED_COMP_SWAP;
	case IB_WR_MASKED_ATOMIC_FETCH_AND_ADD:
		return IB_WC_MASKED_FETCH_ADD;
	case IB_WR_BIND_MW:
		return IB_WC_BIND_MW;
	case IB_WR_LOCAL_INV:
		return IB_WC_LOCAL_INV;
	case IB_WR_REG_MR:
		return IB_WC_REG_MR;
	default:
		return IB_WC_SEND;
	}
}

void ibgw_sq_complete(struct ibgw_transport *xp, struct ibgw_wqe *wqe, enum ib_wc_status status)
{
	struct ibgw_qp *qp = ibgw_qp_of(xp);
	struct ibgw_send_queue *sq = &qp->sq;
	bool signaled = status || qp->signal_all || wqe->flags & IB_SEND_SIGNALED;
	const struct ib_wc wc = {
		.wr_id = ibgw_send_wqe_of(wqe)->id,
		.status = status,
		.opcode = ibgw_send_wqe_of(wqe)->completion,
		.byte_len = wqe->length,
		.qp = &qp->ib,
		.port_num = 1,
	};

	lockdep_assert_held(&qp->engine->lock);
	/* The slot is free before its completion shows. Pairs with ibgw_sq_next_free_slot(). */
	smp_store_release(&sq->completed, sq->completed + 1);
	if (sq->user.buffer)
		ibgw_ring_set_consumer(&sq->user, sq->completed + sq->refused);
	if (signaled)
		ibgw_cq_push(qp->ib.send_cq, &wc, false);
}

static struct ibgw_send_wqe *ibgw_sq_next_free_slot(struct ibgw_send_queue *sq)
{
	struct ibgw_send_wqe *send = ibgw_sq_slot_at(sq, sq->posted);

	lockdep_assert_held(&sq->post_lock);
	/* Pairs with ibgw_sq_complete(). */
	if (sq->posted - smp_load_acquire(&sq->completed) >= sq->mask)
		return NULL;
	memset(send, 0, sizeof(*send));
	return send;
}

static void ibgw_sq_publish(struct ibgw_send_queue *sq)
{
	lockdep_assert_held(&sq->post_lock);
	/* Pairs with ibgw_sq_get_wqe(). */
	smp_store_release(&sq->posted, sq->posted + 1);
}

static void ibgw_sq_sum_length(struct ibgw_send_wqe *send)
{
	u64 length = 0;
	u32 i;

	for (i = 0; i < send->num_sge; i++)
		length += send->sge[i].length;
	send->wqe.length = min_t(u64, length, U32_MAX);
}

static bool ibgw_sq_may_be_inline(enum ib_wr_opcode opcode)
{
	enum ib_wc_opcode kind = ibgw_sq_completion_opcode(opcode);

	return kind == IB_WC_SEND || kind == IB_WC_RDMA_WRITE || kind == IB_WC_ATOMIC_WRITE;
}

static void ibgw_sq_copy_kernel_operands(struct ibgw_send_wqe *send, const struct ib_send_wr *wr)
{
	struct ibgw_wqe *wqe = &send->wqe;

	switch (wqe->opcode == IB_WR_ATOMIC_WRITE ? IB_WR_RDMA_WRITE : wqe->opcode) {
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
	case IB_WR_RDMA_READ:
		wqe->address = rdma_wr(wr)->remote_addr;
		wqe->key = rdma_wr(wr)->rkey;
		break;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		wqe->address = atomic_wr(wr)->remote_addr;
		wqe->key = atomic_wr(wr)->rkey;
		wqe->compare = atomic_wr(wr)->compare_add;
		wqe->swap_add = atomic_wr(wr)->swap;
		break;
	case IB_WR_REG_MR:
		wqe->address = reg_wr(wr)->mr->iova;
		wqe->key = reg_wr(wr)->mr->lkey;
		send->key.length = reg_wr(wr)->mr->length;
		send->key.new_key = reg_wr(wr)->key;
		send->key.access = reg_wr(wr)->access;
		break;
	default:
		break;
	}
}

/* Verbs keep some operands where the wire does not. */
static void ibgw_sq_arrange_operands(struct ibgw_wqe *wqe, u32 invalidate_key)
{
	if (wqe->opcode == IB_WR_ATOMIC_FETCH_AND_ADD) {
		wqe->swap_add = wqe->compare;
		wqe->compare = 0;
	} else if (wqe->opcode == IB_WR_SEND_WITH_INV) {
		wqe->immediate = cpu_to_be32(invalidate_key);
	} else if (wqe->opcode == IB_WR_LOCAL_INV) {
		wqe->key = invalidate_key;
	}
}

static int ibgw_sq_copy_kernel_data(struct ibgw_send_wqe *send, const struct ib_send_wr *wr,
				    u32 max_sge)
{
	u32 i, room = max_sge * sizeof(struct ib_sge);

	if (!(wr->send_flags & IB_SEND_INLINE) || !ibgw_sq_may_be_inline(wr->opcode)) {
		send->wqe.flags &= ~IB_SEND_INLINE;
		if ((u32)wr->num_sge > max_sge)
			return -EINVAL;
		for (; send->num_sge < wr->num_sge; send->num_sge++)
			send->sge[send->num_sge] = wr->sg_list[send->num_sge];
		ibgw_sq_sum_length(send);
		return 0;
	}

	for (i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		if (sge->length > room - send->wqe.length)
			return -EINVAL;
		memcpy((u8 *)send->sge + send->wqe.length, (void *)(uintptr_t)sge->addr,
		       sge->length);
		send->wqe.length += sge->length;
	}
	return 0;
}

/* Returns what the engine is to do. RDS posts even its plain atomics as masked ones. */
static int ibgw_sq_kernel_opcode(const struct ib_send_wr *wr)
{
	if (wr->opcode == IB_WR_ATOMIC_WRITE)
		return wr->opcode;
	switch (wr->opcode) {
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_IMM:
	case IB_WR_SEND_WITH_INV:
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
	case IB_WR_RDMA_READ:
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
	case IB_WR_LOCAL_INV:
	case IB_WR_REG_MR:
		return wr->opcode;
	case IB_WR_MASKED_ATOMIC_CMP_AND_SWP:
		return (atomic_wr(wr)->compare_add_mask & atomic_wr(wr)->swap_mask) == U64_MAX ?
		       IB_WR_ATOMIC_CMP_AND_SWP : -EINVAL;
	case IB_WR_MASKED_ATOMIC_FETCH_AND_ADD:
		return atomic_wr(wr)->compare_add_mask ? -EINVAL : IB_WR_ATOMIC_FETCH_AND_ADD;
	default:
		return -EINVAL;
	}
}

static int ibgw_sq_post_kernel(struct ibgw_qp *qp, const struct ib_send_wr *wr)
{
	struct ibgw_send_wqe *send = ibgw_sq_next_free_slot(&qp->sq);
	int err, opcode = ibgw_sq_kernel_opcode(wr);

	if (opcode < 0)
		return opcode;
	if (!send)
		return -ENOMEM;
	send->id = wr->wr_id;
	send->completion = ibgw_sq_completion_opcode(wr->opcode);
	send->wqe.opcode = opcode;
	send->wqe.flags = wr->send_flags;
	send->wqe.immediate = wr->ex.imm_data;
	err = ibgw_sq_copy_kernel_data(send, wr, qp->sq.max_sge);
	if (err)
		return err;

	/*
	 * Draining posts an RDMA write to any kind of QP, so the opcode says which struct this is.
	 */
	if (qp->xp.service == IBGW_UD && send->completion == IB_WC_SEND) {
		if (!ud_wr(wr)->ah)
			return -EINVAL;
		send->datagram.av = to_ah(ud_wr(wr)->ah)->av;
		send->datagram.pkey_index = ud_wr(wr)->pkey_index;
		send->wqe.qpn = ud_wr(wr)->remote_qpn;
		send->wqe.key = ud_wr(wr)->remote_qkey;
	} else {
		ibgw_sq_copy_kernel_operands(send, wr);
		ibgw_sq_arrange_operands(&send->wqe, wr->ex.invalidate_rkey);
	}
	ibgw_sq_publish(&qp->sq);
	return 0;
}

static void ibgw_sq_copy_user_operands(struct ibgw_send_wqe *send, const struct rxe_send_wr *wr)
{
	struct ibgw_wqe *wqe = &send->wqe;

	if (wqe->opcode == IB_WR_BIND_MW) {
		wqe->address = wr->wr.mw.addr;
		wqe->key = wr->wr.mw.mw_rkey;
		send->key.length = wr->wr.mw.length;
		send->key.mr_key = wr->wr.mw.mr_lkey;
		send->key.new_key = wr->wr.mw.rkey;
		send->key.access = wr->wr.mw.access;
	} else if (wqe->opcode == IB_WR_ATOMIC_CMP_AND_SWP ||
		   wqe->opcode == IB_WR_ATOMIC_FETCH_AND_ADD) {
		wqe->address = wr->wr.atomic.remote_addr;
		wqe->key = wr->wr.atomic.rkey;
		wqe->compare = wr->wr.atomic.compare_add;
		wqe->swap_add = wr->wr.atomic.swap;
	} else if (wqe->opcode == IB_WR_FLUSH) {
		wqe->address = ibgw_flush_of(wr)->remote_addr;
		wqe->key = ibgw_flush_of(wr)->rkey;
		wqe->flush_bits = (ibgw_flush_of(wr)->type & IBGW_FETH_PLACEMENT) |
				  (ibgw_flush_of(wr)->level * IBGW_FETH_REGION & IBGW_FETH_LEVEL);
	} else {
		wqe->address = wr->wr.rdma.remote_addr;
		wqe->key = wr->wr.rdma.rkey;
	}
	ibgw_sq_arrange_operands(wqe, wr->ex.invalidate_rkey);
}

/* Reads each byte of the shared slot once, and judges only the copies. */
static enum ib_wc_status ibgw_sq_import_wqe(struct ibgw_qp *qp, struct ibgw_send_wqe *send,
					    const struct rxe_send_wqe *shared)
{
	u32 inline_len = READ_ONCE(shared->dma.length), num_sge = READ_ONCE(shared->dma.num_sge);
	struct ibgw_wqe *wqe = &send->wqe;
	struct rxe_send_wr wr;

	memcpy(&wr, &shared->wr, sizeof(wr));
	barrier();
	send->id = wr.wr_id;
	send->completion = ibgw_sq_completion_opcode(wr.opcode);
	wqe->opcode = wr.opcode;
	wqe->flags = wr.send_flags;
	wqe->immediate = wr.ex.imm_data;
	/* Fast registration maps kernel addresses. */
	if (wqe->opcode == IB_WR_REG_MR)
		return IB_WC_LOC_QP_OP_ERR;

	/* rdma-core puts its eight bytes where inline data goes. */
	if (wqe->opcode == IB_WR_ATOMIC_WRITE)
		wqe->flags |= IB_SEND_INLINE;
	if (wqe->opcode == IB_WR_FLUSH) {
		/* Its length is where that of the data would be, and it has no list. */
		wqe->flush_length = inline_len;
		wqe->flags &= ~IB_SEND_INLINE;
	} else if (wqe->flags & IB_SEND_INLINE) {
		if (!ibgw_sq_may_be_inline(wqe->opcode) ||
		    inline_len > qp->sq.max_sge * sizeof(struct ib_sge))
			return IB_WC_LOC_QP_OP_ERR;
		wqe->length = inline_len;
		memcpy(send->sge, shared->dma.inline_data, inline_len);
	} else {
		if (num_sge > qp->sq.max_sge)
			return IB_WC_LOC_QP_OP_ERR;
		send->num_sge = num_sge;
		memcpy(send->sge, shared->dma.sge, num_sge * sizeof(struct ib_sge));
		barrier();
		ibgw_sq_sum_length(send);
	}

	if (qp->xp.service != IBGW_UD) {
		ibgw_sq_copy_user_operands(send, &wr);
		return IB_WC_SUCCESS;
	}
	wqe->qpn = wr.wr.ud.remote_qpn;
	wqe->key = wr.wr.ud.remote_qkey;
	if (!ibgw_av_from_user_ah(qp, wr.wr.ud.ah_num, &send->datagram.av))
		return IB_WC_LOC_QP_OP_ERR;
	return IB_WC_SUCCESS;
}

static bool ibgw_sq_may_post(const struct ibgw_qp *qp)
{
	return READ_ONCE(qp->xp.state) >= IB_QPS_RTS;
}

/* Imports one request. Returns 1 if there was one. */
static int ibgw_sq_doorbell_step(struct ibgw_qp *qp)
{
	struct ibgw_send_queue *sq = &qp->sq;
	u32 next = sq->posted + sq->refused;
	u32 waiting = ibgw_ring_span(&sq->user, next, ibgw_ring_producer(&sq->user));
	struct ibgw_send_wqe *send;

	/* rdma-core leaves what we refuse in the ring. Before RTS, nothing else is in there. */
	if (!ibgw_sq_may_post(qp)) {
		sq->refused += waiting;
		ibgw_ring_set_consumer(&sq->user, next + waiting);
		return -EINVAL;
	}
	if (!waiting)
		return 0;
	send = ibgw_sq_next_free_slot(sq);
	if (!send)
		return 0;
	send->wqe.status = ibgw_sq_import_wqe(qp, send, ibgw_ring_slot(&sq->user, next));
	ibgw_sq_publish(sq);
	return 1;
}

static int ibgw_sq_doorbell(struct ibgw_qp *qp)
{
	u32 limit = qp->sq.mask;
	int result;

	do {
		spin_lock_irq(&qp->sq.post_lock);
		result = ibgw_sq_doorbell_step(qp);
		spin_unlock_irq(&qp->sq.post_lock);
	} while (result > 0 && --limit);
	return min(result, 0);
}

static int ibgw_qp_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			     const struct ib_send_wr **bad)
{
	struct ibgw_qp *qp = to_qp(ibqp);
	unsigned long flags;
	int err = 0;

	if (qp->sq.user.buffer) {
		err = wr ? -EOPNOTSUPP : ibgw_sq_doorbell(qp);
	} else {
		spin_lock_irqsave(&qp->sq.post_lock, flags);
		for (; wr; wr = wr->next) {
			err = ibgw_sq_may_post(qp) ? ibgw_sq_post_kernel(qp, wr) : -EINVAL;
			if (err)
				break;
		}
		spin_unlock_irqrestore(&qp->sq.post_lock, flags);
	}
	/* Only a failure names a request: RDS checks that a success leaves its pointer alone. */
	if (err)
		*bad = wr;
	ibgw_qp_wake(qp);
	return err;
}

const struct ib_device_ops ibgw_sq_ops = {
	.post_send = ibgw_qp_post_send,
};
