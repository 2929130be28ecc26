// SPDX-License-Identifier: GPL-2.0-or-later
/* The lists of QPs that wait for the engine, and a QP's asynchronous events. */
#include "link/channel.h"
#include "sched.h"

void ibgw_qp_enqueue(struct ibgw_qp *qp, struct ibgw_hca *hca, struct list_head *list)
{
	unsigned long flags;

	spin_lock_irqsave(&hca->run_lock, flags);
	/* A QP that is already runnable keeps its place; one that failed needs no room. */
	if (!qp->dead && (list_empty(&qp->run) ||
			  (qp->waiting_for_room && READ_ONCE(qp->xp.state) == IB_QPS_ERR))) {
		list_move_tail(&qp->run, list);
		qp->waiting_for_room = list != &hca->runnable;
	}
	spin_unlock_irqrestore(&hca->run_lock, flags);
}

struct ibgw_qp *ibgw_qp_dequeue(struct ibgw_hca *hca, struct list_head *list)
{
	struct ibgw_qp *qp;
	unsigned long flags;

	spin_lock_irqsave(&hca->run_lock, flags);
	qp = list_first_entry_or_null(list, struct ibgw_qp, run);
	if (qp)
		list_del_init(&qp->run);
	spin_unlock_irqrestore(&hca->run_lock, flags);
	return qp;
}

/* From the poll, which will come to it. */
void ibgw_qp_schedule(struct ibgw_qp *qp)
{
	struct ibgw_hca *hca = to_hca(qp->ib.device);

	ibgw_qp_enqueue(qp, hca, &hca->runnable);
}

/* From any context. */
void ibgw_qp_wake(struct ibgw_qp *qp)
{
	ibgw_qp_schedule(qp);
	ibgw_channel_kick(to_hca(qp->ib.device)->link.channels[0]);
}

void ibgw_qp_event(struct ibgw_qp *qp, enum ib_event_type type)
{
	struct ib_event event = { .device = qp->ib.device, .element.qp = &qp->ib, .event = type };

	if (qp->ib.event_handler && (type != IB_EVENT_SQ_DRAINED || qp->notify_drained))
		qp->ib.event_handler(&event, qp->ib.qp_context);
}
