// SPDX-License-Identifier: GPL-2.0-or-later
/* The lists of QPs that wait for an engine, waiting for the engines, and a QP's events. */
#include "link/channel.h"
#include "sched.h"

void ibgw_qp_enqueue(struct ibgw_qp *qp, struct list_head *list)
{
	struct ibgw_engine *engine = qp->engine;
	unsigned long flags;

	spin_lock_irqsave(&engine->run_lock, flags);
	/* A QP that is already runnable keeps its place; one that failed needs no room. */
	if (!qp->dead && (list_empty(&qp->run) ||
			  (qp->waiting_for_room && READ_ONCE(qp->xp.state) == IB_QPS_ERR))) {
		list_move_tail(&qp->run, list);
		qp->waiting_for_room = list != &engine->runnable;
	}
	spin_unlock_irqrestore(&engine->run_lock, flags);
}

struct ibgw_qp *ibgw_qp_dequeue(struct ibgw_engine *engine, struct list_head *list)
{
	struct ibgw_qp *qp;
	unsigned long flags;

	/* Whoever adds a QP from outside the poll kicks it afterwards. */
	if (list_empty(list))
		return NULL;
	spin_lock_irqsave(&engine->run_lock, flags);
	qp = list_first_entry_or_null(list, struct ibgw_qp, run);
	if (qp)
		list_del_init(&qp->run);
	spin_unlock_irqrestore(&engine->run_lock, flags);
	return qp;
}

/* From its engine's poll, which will come to it. */
void ibgw_qp_schedule(struct ibgw_qp *qp)
{
	lockdep_assert_held(&qp->engine->lock);
	/* Only the poll takes a QP off a list, so each packet of a burst need not lock it. */
	if (list_empty(&qp->run) || qp->xp.state == IB_QPS_ERR)
		ibgw_qp_enqueue(qp, &qp->engine->runnable);
}

/* From any context. */
void ibgw_qp_wake(struct ibgw_qp *qp)
{
	ibgw_qp_enqueue(qp, &qp->engine->runnable);
	ibgw_channel_kick(qp->engine->channel);
}

/* Afterwards no engine uses what has left a table. The caller holds no engine's lock. */
void ibgw_hca_wait_for_engines(struct ibgw_hca *hca)
{
	unsigned int i;

	for (i = 0; i < hca->link.channel_limit; i++) {
		spin_lock_bh(&hca->engines[i].lock);
		spin_unlock_bh(&hca->engines[i].lock);
	}
}

void ibgw_qp_event(struct ibgw_qp *qp, enum ib_event_type type)
{
	struct ib_event event = { .device = qp->ib.device, .element.qp = &qp->ib, .event = type };

	if (qp->ib.event_handler && (type != IB_EVENT_SQ_DRAINED || qp->notify_drained))
		qp->ib.event_handler(&event, qp->ib.qp_context);
}
