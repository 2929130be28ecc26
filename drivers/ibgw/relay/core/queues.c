// SPDX-License-Identifier: GPL-2.0-or-later
/* A QP and its CQ. Every request is signalled, and each queue completes in order. */
#include "queues.h"

static void ibgw_queues_comp_handler(struct ib_cq *cq, void *context)
{
	struct ibgw_queues *queues = context;

	queues->wake(queues);
}

static void ibgw_queues_event_handler(struct ib_event *event, void *context)
{
	struct ibgw_queues *queues = context;

	if (queues->event)
		queues->event(queues, event->event);
}

/* The caller has set the callbacks. The QP is left in RESET. */
int ibgw_queues_open(struct ib_pd *pd, u32 port_num, struct ibgw_queues *queues,
		     const struct ibgw_queues_shape *shape)
{
	static atomic_t turn;
	const struct ib_cq_init_attr cq_attr = {
		.cqe = shape->sends + shape->receives,
		.comp_vector = (u32)atomic_inc_return(&turn) % pd->device->num_comp_vectors,
	};
	struct ib_qp_init_attr attr = {
		.event_handler = ibgw_queues_event_handler,
		.qp_context = queues,
		.srq = shape->srq,
		.cap = { .max_send_wr = shape->sends, .max_send_sge = shape->send_sges,
			 .max_recv_wr = shape->srq ? 0 : shape->receives,
			 .max_recv_sge = !shape->srq },
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.qp_type = shape->type,
		.port_num = port_num,
	};
	struct ib_cq *cq = ib_create_cq(pd->device, ibgw_queues_comp_handler,
					ibgw_queues_event_handler, queues, &cq_attr);
	struct ib_qp *qp;

	if (IS_ERR(cq))
		return PTR_ERR(cq);
	attr.send_cq = cq;
	attr.recv_cq = cq;
	qp = ib_create_qp(pd, &attr);
	if (IS_ERR(qp)) {
		ib_destroy_cq(cq);
		return PTR_ERR(qp);
	}
	queues->cq = cq;
	queues->qp = qp;
	ib_req_notify_cq(cq, IB_CQ_NEXT_COMP);
	return 0;
}

/* Takes a UD QP from RESET to RTS. */
int ibgw_queues_start_ud(struct ibgw_queues *queues, u32 port_num, u16 pkey_index, u32 qkey)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT, .port_num = port_num,
				   .pkey_index = pkey_index, .qkey = qkey };
	int err = ib_modify_qp(queues->qp, &attr,
			       IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY);

	attr.qp_state = IB_QPS_RTR;
	err = err ?: ib_modify_qp(queues->qp, &attr, IB_QP_STATE);
	attr.qp_state = IB_QPS_RTS;
	return err ?: ib_modify_qp(queues->qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN);
}

/* Also if it was never opened. Afterwards the device touches no buffer, and calls nothing. */
void ibgw_queues_close(struct ibgw_queues *queues)
{
	if (!queues->qp)
		return;
	ib_destroy_qp(queues->qp);
	ib_destroy_cq(queues->cq);
	queues->qp = NULL;
}

/* After a false answer, the next completion calls wake(). */
bool ibgw_queues_poll(struct ibgw_queues *queues, struct ib_wc *wc)
{
	if (ib_poll_cq(queues->cq, 1, wc) > 0)
		return true;
	ib_req_notify_cq(queues->cq, IB_CQ_NEXT_COMP);
	return ib_poll_cq(queues->cq, 1, wc) > 0;
}
