// SPDX-License-Identifier: GPL-2.0-or-later
/* Changing a QP's state and attributes: everything is checked before anything is applied. */
#include "hca/core/device.h"
#include "hca/core/objects.h"
#include "hca/core/ring.h"
#include "hca/core/sched.h"
#include "hca/memory/odp.h"
#include "hca/queue/ah.h"
#include "hca/queue/cq.h"
#include "hca/queue/send_queue.h"
#include "mgmt/node.h"
#include "modify.h"
#include "transport/transport.h"
#include "wire/headers.h"

#define MAX_TIMER_CODE	31
#define MAX_RETRIES	7

struct change {
	const struct ib_qp_attr *attr;
	int mask;
	struct ibgw_av av;
	struct ibgw_response *responses;
	u32 ring_size;
};

static bool ibgw_qp_attr_exceeds(const struct change *change, int field, u32 value, u32 limit)
{
	return change->mask & field && value > limit;
}

static int ibgw_qp_prepare_change(struct change *change)
{
	const struct ib_qp_attr *attr = change->attr;

	if (change->mask & (~IB_QP_ATTR_STANDARD_BITS | IB_QP_ALT_PATH))
		return -EOPNOTSUPP;
	if (ibgw_qp_attr_exceeds(change, IB_QP_PORT, attr->port_num - 1, 0) ||
	    ibgw_qp_attr_exceeds(change, IB_QP_PKEY_INDEX, attr->pkey_index, IBGW_PKEYS - 1) ||
	    ibgw_qp_attr_exceeds(change, IB_QP_PATH_MTU, attr->path_mtu - IB_MTU_256,
				 IB_MTU_4096 - IB_MTU_256) ||
	    ibgw_qp_attr_exceeds(change, IB_QP_DEST_QPN, attr->dest_qp_num, IBGW_24_BITS) ||
	    ibgw_qp_attr_exceeds(change, IB_QP_TIMEOUT, attr->timeout, MAX_TIMER_CODE) ||
	    ibgw_qp_attr_exceeds(change, IB_QP_MIN_RNR_TIMER, attr->min_rnr_timer,
				 MAX_TIMER_CODE) ||
	    ibgw_qp_attr_exceeds(change, IB_QP_RETRY_CNT, attr->retry_cnt, MAX_RETRIES) ||
	    ibgw_qp_attr_exceeds(change, IB_QP_RNR_RETRY, attr->rnr_retry, MAX_RETRIES) ||
	    ibgw_qp_attr_exceeds(change, IB_QP_MAX_QP_RD_ATOMIC, attr->max_rd_atomic,
				 IBGW_MAX_RD_ATOMIC) ||
	    ibgw_qp_attr_exceeds(change, IB_QP_MAX_DEST_RD_ATOMIC, attr->max_dest_rd_atomic,
				 IBGW_MAX_RD_ATOMIC))
		return -EINVAL;
	if (change->mask & IB_QP_AV && ibgw_av_from_attr(&change->av, &attr->ah_attr))
		return -EINVAL;

	if (change->mask & IB_QP_MAX_DEST_RD_ATOMIC && attr->max_dest_rd_atomic) {
		change->ring_size = roundup_pow_of_two(attr->max_dest_rd_atomic);
		change->responses = kcalloc(change->ring_size, sizeof(*change->responses),
					    GFP_KERNEL_ACCOUNT);
		if (!change->responses)
			return -ENOMEM;
	}
	return 0;
}

static void ibgw_qp_apply_attributes(struct ibgw_qp *qp, struct change *change)
{
	const struct ib_qp_attr *attr = change->attr;
	struct ibgw_transport *xp = &qp->xp;
	int mask = change->mask;

	if (mask & IB_QP_EN_SQD_ASYNC_NOTIFY)
		qp->notify_drained = attr->en_sqd_async_notify;
	if (mask & IB_QP_ACCESS_FLAGS)
		xp->access = attr->qp_access_flags;
	if (mask & IB_QP_PKEY_INDEX)
		qp->pkey_index = attr->pkey_index;
	if (mask & IB_QP_QKEY)
		xp->qkey = attr->qkey;
	if (mask & IB_QP_AV) {
		qp->av = change->av;
		xp->path = &qp->engine->paths[hash_32(qp->av.dlid * IBGW_SLS + qp->av.sl,
						      IBGW_PATH_BITS)];
	}
	if (mask & IB_QP_PATH_MTU)
		xp->mtu = ibgw_mtu_bytes(attr->path_mtu);
	if (mask & IB_QP_TIMEOUT)
		xp->timeout = attr->timeout;
	if (mask & IB_QP_RETRY_CNT)
		xp->retry_limit = attr->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		xp->rnr_retry_limit = attr->rnr_retry;
	if (mask & IB_QP_MIN_RNR_TIMER)
		xp->rnr_timer = attr->min_rnr_timer;
	if (mask & IB_QP_RQ_PSN)
		xp->responder.expected_psn = attr->rq_psn & IBGW_24_BITS;
	if (mask & IB_QP_SQ_PSN)
		ibgw_transport_set_send_psn(xp, attr->sq_psn);
	if (mask & IB_QP_DEST_QPN)
		xp->remote_qpn = attr->dest_qp_num;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		xp->max_reads = attr->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		qp->max_dest_rd_atomic = attr->max_dest_rd_atomic;
	if (change->responses && !xp->responder.responses) {
		swap(xp->responder.responses, change->responses);
		xp->responder.ring_size = change->ring_size;
	}
}

static void ibgw_qp_reset(struct ibgw_qp *qp)
{
	unsigned long flags;

	ibgw_transport_reset(&qp->xp);
	ibgw_sq_reset(&qp->sq);
	ibgw_cq_purge_qp(qp);
	ibgw_fault_cancel(&qp->fault);
	qp->pace.dcqcn.rate = 0;
	qp->pace.next_packet = 0;
	qp->receive.valid = false;
	qp->last_wqe_reported = false;
	if (qp->ib.srq)
		return;
	spin_lock_irqsave(&qp->rq->post_lock, flags);
	ibgw_ring_reset(&qp->rq->ring);
	spin_unlock_irqrestore(&qp->rq->post_lock, flags);
}

static int ibgw_qp_apply_change(struct ibgw_qp *qp, struct change *change)
{
	enum ib_qp_state now = qp->xp.state;
	enum ib_qp_state next = change->mask & IB_QP_STATE ? change->attr->qp_state : now;
	const struct ibgw_responder *resp = &qp->xp.responder;

	lockdep_assert_held(&qp->engine->lock);
	/* IB_QP_CUR_STATE is only the caller's belief, so it decides nothing. */
	if (next > IB_QPS_ERR || !ib_modify_qp_is_ok(now, next, qp->ib.qp_type, change->mask))
		return -EINVAL;
	/* Responses that may be asked for again cannot move to a larger ring. */
	if (resp->responses && change->ring_size > resp->ring_size)
		return -EINVAL;

	if (next == IB_QPS_SQD && now != IB_QPS_SQD)
		qp->notify_drained = false;
	ibgw_qp_apply_attributes(qp, change);
	if (next == IB_QPS_RESET)
		ibgw_qp_reset(qp);
	else
		ibgw_transport_set_state(&qp->xp, next);
	return 0;
}

static int ibgw_qp_modify(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			  struct ib_udata *udata)
{
	struct change change = { .attr = attr, .mask = mask };
	struct ibgw_qp *qp = to_qp(ibqp);
	int err = ibgw_qp_prepare_change(&change);

	if (err)
		return err;
	spin_lock_bh(&qp->engine->lock);
	err = ibgw_qp_apply_change(qp, &change);
	spin_unlock_bh(&qp->engine->lock);

	kfree(change.responses);
	ibgw_qp_wake(qp);
	return err;
}

const struct ib_device_ops ibgw_modify_ops = {
	.modify_qp = ibgw_qp_modify,
};
