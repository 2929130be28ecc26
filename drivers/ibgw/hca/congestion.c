// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A connected QP's part in congestion control: it answers FECN with a CNP, and slows down by DCQCN
 * on BECN or a CNP. The parameters come from the gateway, over the link.
 */
#include "congestion.h"
#include "engine.h"
#include "hca/core/device.h"
#include "link/lib/skb.h"
#include "link/lib/stats.h"
#include "link/link.h"
#include "packets.h"
#include "transport/pace.h"
#include "transport/requester.h"
#include "wire/dcqcn.h"
#include "wire/drop.h"
#include "wire/headers.h"
#include "wire/opcode.h"

static const struct ibgw_congestion *ibgw_qp_congestion_params(struct ibgw_qp *qp)
{
	return &qp->engine->congestion;
}

static void ibgw_qp_send_cnp(struct ibgw_qp *qp)
{
	struct ibgw_hca *hca = to_hca(qp->ib.device);
	struct ibgw_av to = qp->av;
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_skb_alloc_cnp(&pkt, IBGW_CNP, qp->xp.remote_qpn);

	if (!skb) {
		ibgw_count_drop(hca->stats, IBGW_DROP_NO_MEMORY);
		return;
	}
	to.sl = ibgw_qp_congestion_params(qp)->cnp_sl;
	ibgw_count(hca->stats, IBGW_CNPS_SENT);
	ibgw_qp_send(qp, skb, &pkt, &to, qp->pkey_index);
}

/* For a packet with FECN or BECN, or a CNP. */
void ibgw_qp_congestion_input(struct ibgw_qp *qp, const struct ibgw_packet *pkt)
{
	const struct ibgw_dcqcn_params *params = &ibgw_qp_congestion_params(qp)->params;
	u32 bits = be32_to_cpu(pkt->bth->qpn);
	u64 now = ktime_get_ns();

	lockdep_assert_held(&qp->engine->lock);
	ibgw_count_many(qp->xp.stats, IBGW_FECN_RECEIVED, !!(bits & IBGW_BTH_FECN));
	if (!params->rate)
		return;
	/* The responder may ignore CNPs, as rxe does, but it sends only what it is asked for. */
	if (bits & IBGW_BTH_FECN && pkt->flags & IBGW_OP_READ && pkt->flags & IBGW_OP_RESPONSE)
		ibgw_requester_slow_reads(&qp->xp);
	if (bits & IBGW_BTH_FECN && ibgw_packet_is_flow(pkt) &&
	    ibgw_pace_cnp_is_due(&qp->pace, params, now))
		ibgw_qp_send_cnp(qp);
	if (pkt->flags & IBGW_OP_CNP || bits & IBGW_BTH_BECN) {
		ibgw_count(qp->xp.stats, ibgw_pace_cut(&qp->pace, params, now) ? IBGW_CNPS_OBEYED :
										 IBGW_CNPS_IGNORED);
		ibgw_pace_follow_acks(&qp->pace);
	}
}

/* For a QP that is limited. Returns false if it must wait, and will then be woken. */
bool ibgw_qp_pace_allows(struct ibgw_qp *qp)
{
	lockdep_assert_held(&qp->engine->lock);
	ibgw_pace_follow_acks(&qp->pace);
	if (ibgw_pace_allows(&qp->pace))
		return true;
	/* The far end's own data is not what is congested. */
	ibgw_qp_flush_ack(qp);
	return false;
}

void ibgw_qp_pace_charge(struct ibgw_qp *qp, unsigned int len)
{
	lockdep_assert_held(&qp->engine->lock);
	ibgw_pace_charge(&qp->pace, &ibgw_qp_congestion_params(qp)->params, len);
}
