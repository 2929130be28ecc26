// SPDX-License-Identifier: GPL-2.0-or-later
/* Creating, querying and destroying QPs. */
#include <net/netlink.h>
#include <rdma/restrack.h>

#include "engine.h"
#include "hca/core/device.h"
#include "hca/core/objects.h"
#include "hca/core/quota.h"
#include "hca/core/ring.h"
#include "hca/memory/odp.h"
#include "hca/queue/ah.h"
#include "hca/queue/cq.h"
#include "hca/queue/receive_queue.h"
#include "hca/queue/send_queue.h"
#include "link/channel.h"
#include "multicast.h"
#include "qp.h"
#include "transport/pace.h"
#include "transport/transport.h"
#include "wire/headers.h"
#include "wire/opcode.h"

/* Low numbers are special, and the highest stand for multicast and for a gateway's IPoIB. */
#define ORDINARY_QPNS XA_LIMIT(16, 0xfeffff)

static atomic64_t last_serial;

static int ibgw_qp_choose_service(const struct ib_qp_init_attr *init, bool user)
{
	if (init->create_flags || init->rwq_ind_tbl)
		return -EOPNOTSUPP;

	switch (init->qp_type) {
	case IB_QPT_RC:
		return IBGW_RC;
	case IB_QPT_UC:
		return IBGW_UC;
	case IB_QPT_UD:
		return IBGW_UD;
	case IB_QPT_SMI:
	case IB_QPT_GSI:
		return user ? -EOPNOTSUPP : IBGW_UD;
	default:
		return -EOPNOTSUPP;
	}
}

static int ibgw_qp_reserve_number(struct ibgw_hca *hca, struct ib_qp *ibqp, enum ib_qp_type type)
{
	if (type == IB_QPT_SMI || type == IB_QPT_GSI) {
		ibqp->qp_num = type == IB_QPT_SMI ? IBGW_QPN_SMI : IBGW_QPN_GSI;
		return xa_insert(&hca->qps, ibqp->qp_num, NULL, GFP_KERNEL);
	}
	/* Cyclic, so a closed connection's packets miss a new one, and QPs spread over engines. */
	return min(xa_alloc_cyclic(&hca->qps, &ibqp->qp_num, NULL, ORDINARY_QPNS, &hca->next_qpn,
				   GFP_KERNEL), 0);
}

static void ibgw_qp_destroy_queues(struct ibgw_qp *qp)
{
	ibgw_ring_destroy(&qp->own_rq.ring);
	ibgw_sq_destroy(&qp->sq);
}

static int ibgw_qp_create_queues(struct ibgw_qp *qp, struct ib_qp_init_attr *init,
				 struct ib_udata *udata)
{
	struct rxe_create_qp_resp response = {};
	struct ib_qp_cap *cap = &init->cap;
	int err = ibgw_sq_create(&qp->sq, cap, udata, &response.sq_mi);

	if (err)
		return err;
	if (init->srq) {
		qp->rq = &to_srq(init->srq)->queue;
		cap->max_recv_wr = 0;
		cap->max_recv_sge = 0;
	} else {
		qp->rq = &qp->own_rq;
		err = ibgw_rq_create(qp->rq, qp->ib.pd, &cap->max_recv_wr, cap->max_recv_sge, udata,
				     &response.rq_mi);
	}
	if (!err)
		err = ibgw_udata_respond(udata, &response, sizeof(response));
	if (err)
		ibgw_qp_destroy_queues(qp);
	return err;
}

static int ibgw_qp_create(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct ibgw_hca *hca = to_hca(ibqp->device);
	int err, service = ibgw_qp_choose_service(init, udata);
	struct ibgw_qp *qp = to_qp(ibqp);

	if (service < 0)
		return service;
	if (!init->send_cq || !init->recv_cq)
		return -EINVAL;
	err = ibgw_hca_quota_charge(ibqp->device, IBGW_OBJECT_QP);
	if (err)
		return err;
	err = ibgw_qp_reserve_number(hca, ibqp, init->qp_type);
	if (err)
		goto uncharge;
	err = ibgw_qp_create_queues(qp, init, udata);
	if (err)
		goto release_number;

	ibgw_transport_init(&qp->xp, &ibgw_qp_transport_ops, service, hca->stats);
	ibgw_pace_init(&qp->pace, &qp->xp);
	ibgw_fault_init(&qp->fault);
	qp->engine = ibgw_hca_engine(hca, ibqp->qp_num);
	qp->cpu = raw_smp_processor_id();
	qp->xp.pool = qp->engine->pool;
	qp->xp.qpn = ibqp->qp_num;
	qp->serial = atomic64_inc_return(&last_serial);
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	INIT_LIST_HEAD(&qp->run);
	xa_store(&hca->qps, ibqp->qp_num, qp, GFP_KERNEL);
	return 0;

release_number:
	xa_erase(&hca->qps, ibqp->qp_num);
uncharge:
	ibgw_hca_quota_uncharge(ibqp->device, IBGW_OBJECT_QP);
	return err;
}

static int ibgw_qp_destroy(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct ibgw_hca *hca = to_hca(ibqp->device);
	struct ibgw_qp *qp = to_qp(ibqp);
	struct ibgw_engine *engine = qp->engine;
	unsigned long flags;

	xa_erase(&hca->qps, ibqp->qp_num);
	spin_lock_bh(&engine->lock);
	ibgw_transport_set_state(&qp->xp, IB_QPS_RESET);
	ibgw_fault_cancel(&qp->fault);
	ibgw_mcast_detach_all(qp);
	ibgw_cq_purge_qp(qp);
	/* Once a CQ has no QP, ib_free_cq() relies on its handler not being called again. */
	ibgw_cq_notify_all(engine);
	spin_lock_irqsave(&engine->run_lock, flags);
	qp->dead = true;
	list_del(&qp->run);
	spin_unlock_irqrestore(&engine->run_lock, flags);
	spin_unlock_bh(&engine->lock);
	/* For the acknowledgment that the reset may have sent. */
	ibgw_channel_kick(engine->channel);

	/* The engine cannot reach the QP now, and its timers find it dead. */
	flush_work(&qp->fault.work);
	ibgw_pace_destroy(&qp->pace);
	ibgw_transport_destroy(&qp->xp);
	ibgw_qp_destroy_queues(qp);
	ibgw_hca_quota_uncharge(ibqp->device, IBGW_OBJECT_QP);
	return 0;
}

static int ibgw_qp_query(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			 struct ib_qp_init_attr *init)
{
	struct ibgw_qp *qp = to_qp(ibqp);
	const struct ibgw_transport *xp = &qp->xp;

	memset(attr, 0, sizeof(*attr));
	spin_lock_bh(&qp->engine->lock);
	attr->qp_state = xp->state;
	attr->cur_qp_state = xp->state;
	attr->path_mtu = ib_mtu_int_to_enum(xp->mtu);
	attr->qkey = xp->qkey;
	attr->rq_psn = xp->responder.expected_psn;
	attr->sq_psn = xp->requester.next_psn;
	attr->dest_qp_num = xp->remote_qpn;
	attr->qp_access_flags = xp->access;
	attr->pkey_index = qp->pkey_index;
	attr->en_sqd_async_notify = qp->notify_drained;
	attr->sq_draining = xp->requester.draining;
	attr->max_rd_atomic = xp->max_reads;
	attr->max_dest_rd_atomic = qp->max_dest_rd_atomic;
	attr->min_rnr_timer = xp->rnr_timer;
	attr->timeout = xp->timeout;
	attr->retry_cnt = xp->retry_limit;
	attr->rnr_retry = xp->rnr_retry_limit;
	ibgw_av_to_attr(&qp->av, &attr->ah_attr);
	spin_unlock_bh(&qp->engine->lock);

	attr->port_num = 1;
	attr->cap.max_send_wr = qp->sq.mask;
	attr->cap.max_send_sge = qp->sq.max_sge;
	attr->cap.max_inline_data = qp->sq.max_sge * sizeof(struct ib_sge);
	attr->cap.max_recv_wr = qp->own_rq.ring.mask;
	attr->cap.max_recv_sge = qp->own_rq.max_sge;

	*init = (struct ib_qp_init_attr) {
		.event_handler = ibqp->event_handler,
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.cap = attr->cap,
		.sq_sig_type = qp->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = ibqp->qp_type,
		.port_num = 1,
	};
	return 0;
}

/* For `rdma -dd resource show qp`. */
static int ibgw_qp_fill_resource(struct sk_buff *msg, struct ib_qp *ibqp)
{
	struct nlattr *table = nla_nest_start_noflag(msg, RDMA_NLDEV_ATTR_DRIVER);
	const struct ibgw_qp *qp = to_qp(ibqp);

	if (!table)
		return -EMSGSIZE;
	if (rdma_nl_put_driver_u32(msg, "engine", qp->engine->index) ||
	    rdma_nl_put_driver_u32(msg, "cpu", READ_ONCE(qp->cpu))) {
		nla_nest_cancel(msg, table);
		return -EMSGSIZE;
	}
	nla_nest_end(msg, table);
	return 0;
}

const struct ib_device_ops ibgw_qp_ops = {
	.create_qp = ibgw_qp_create,
	.destroy_qp = ibgw_qp_destroy,
	.fill_res_qp_entry = ibgw_qp_fill_resource,
	.query_qp = ibgw_qp_query,
	INIT_RDMA_OBJ_SIZE(ib_qp, ibgw_qp, ib),
};
