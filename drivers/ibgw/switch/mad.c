// SPDX-License-Identifier: GPL-2.0-or-later
/* Management datagrams for the fabric's own nodes, between its ports and the agents. */
#include "mad.h"

#include "forward.h"
#include "internal.h"
#include "mgmt/agent.h"
#include "mgmt/directed.h"
#include "topology.h"
#include "trap.h"

/* A virtual CA may be gone when the worker runs, so it is named by its switch's port. */
struct ibgw_mad_cb {
	struct ibgw_port *switch_port;
	bool at_vca;	/* it is for the CA behind that port */
};

struct request {
	struct ibgw_fabric *fabric;
	struct ibgw_port *port;
	struct ib_mad mad;
	struct ibgw_ib_path reply_path;
};

static struct ibgw_mad_cb *ibgw_mad_cb(struct sk_buff *skb)
{
	return (struct ibgw_mad_cb *)skb->cb;
}

void ibgw_fabric_queue_mad(const struct ibgw_fwd_ctx *ctx, struct ibgw_port *port,
			   struct sk_buff *skb)
{
	struct ibgw_fabric *fabric = ctx->fabric;
	struct sk_buff_head *waiting = &fabric->mads[ctx->pkt ? ibgw_port_of_arrival(skb) : 0];
	struct ibgw_mad_cb *cb = ibgw_mad_cb(skb);

	lockdep_assert_in_softirq();
	cb->at_vca = !port->node->forwarding;
	cb->switch_port = cb->at_vca ? rcu_dereference(port->peer) : port;
	if (ctx->from_ethernet) {
		ibgw_fabric_drop(fabric, skb, IBGW_DROP_FORBIDDEN);
	} else if (!cb->switch_port) {
		ibgw_fabric_drop(fabric, skb, IBGW_DROP_PORT_INACTIVE);
	} else if (skb_queue_len_lockless(waiting) >= IBGW_MAX_WAITING_MADS) {
		ibgw_port_count_drop(port, IBGW_DROP_VL15_FULL);
		ibgw_fabric_drop(fabric, skb, IBGW_DROP_VL15_FULL);
	} else {
		skb_queue_tail(waiting, skb);
		ibgw_fabric_wake(fabric);
	}
}

/* What a switch sends from port 0 goes where its table says. A NULL @skb counts as a drop. */
void ibgw_fabric_send_mad(struct ibgw_fabric *fabric, struct ibgw_port *port, struct sk_buff *skb)
{
	const struct ibgw_fwd_ctx ctx = { fabric };

	lockdep_assert_held(&fabric->lock);
	if (!skb) {
		ibgw_count_drop(fabric->stats, IBGW_DROP_NO_MEMORY);
		return;
	}
	ibgw_packets_begin();
	if (port->number)
		ibgw_port_egress(&ctx, 0, port, skb);
	else
		ibgw_port_ingress(&ctx, port, skb);
	ibgw_packets_end();
}

static enum ibgw_drop ibgw_mad_send_by_lid(struct request *request, u16 dlid, u32 qpn)
{
	struct ibgw_node *node = request->port->node;

	if (!ibgw_lid_is_unicast(dlid))
		return IBGW_DROP_BAD_MAD;
	request->reply_path.dlid = dlid;
	request->reply_path.slid = node->lid;
	ibgw_fabric_send_mad(request->fabric, node->ports,
			     ibgw_mad_build_packet(&request->mad, &request->reply_path, qpn));
	return IBGW_PASS;
}

static enum ibgw_drop ibgw_mad_send_smp(struct request *request, enum ibgw_dr_step step, u16 next)
{
	const struct ibgw_ib_path hop = {
		.dlid = IBGW_LID_PERMISSIVE,
		.slid = IBGW_LID_PERMISSIVE,
		.pkey = IBGW_PKEY_DEFAULT,
	};
	struct ibgw_port *out = ibgw_node_port(request->port->node, next);

	if (step == IBGW_DR_LID)
		return ibgw_mad_send_by_lid(request, next, IBGW_QPN_SMI);
	if (step != IBGW_DR_PORT)
		return IBGW_DROP_BAD_MAD;
	if (!out || !out->number)
		return IBGW_DROP_NO_ROUTE;
	ibgw_fabric_send_mad(request->fabric, out,
			     ibgw_mad_build_packet(&request->mad, &hop, IBGW_QPN_SMI));
	return IBGW_PASS;
}

/* No manager runs on these nodes, so a request that no agent knows is refused at once. */
static bool ibgw_mad_refuse(struct ib_mad *mad)
{
	if (!ibgw_mad_is_request(mad))
		return false;
	ibgw_mad_answer(mad, IBGW_MAD_UNSUPPORTED);
	return true;
}

static enum ibgw_drop ibgw_mad_handle_smp(struct request *request)
{
	struct ib_smp *smp = (struct ib_smp *)&request->mad;
	bool directed = smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	enum ibgw_mad_verdict verdict;
	enum ibgw_dr_step step;
	u16 next = 0;

	if (directed) {
		step = ibgw_dr_receive(request->port, smp, &next);
		if (step != IBGW_DR_ARRIVED)
			return ibgw_mad_send_smp(request, step, next);
	} else if (smp->mgmt_class != IB_MGMT_CLASS_SUBN_LID_ROUTED) {
		return IBGW_DROP_BAD_MAD;
	}

	request->fabric->quiet_ticks = 0;
	verdict = ibgw_agent_process(request->port, &request->mad, request->reply_path.dlid);
	if (verdict == IBGW_MAD_BAD_MKEY) {
		ibgw_fabric_send_violation_trap(request->fabric, request->port->node);
		return IBGW_DROP_BAD_MKEY;
	}
	if (verdict == IBGW_MAD_CONSUMED)
		return IBGW_PASS;
	if (verdict == IBGW_MAD_FOREIGN && !ibgw_mad_refuse(&request->mad))
		return IBGW_DROP_BAD_MAD;
	next = request->reply_path.dlid;
	step = directed ? ibgw_dr_reply(smp, &next) : IBGW_DR_LID;
	return ibgw_mad_send_smp(request, step, next);
}

static enum ibgw_drop ibgw_mad_handle_gmp(struct request *request, const struct ibgw_packet *pkt)
{
	const struct ibgw_deth *deth = ibgw_packet_extension(pkt);
	struct ibgw_node *node = request->port->node;
	int index = ibgw_node_find_pkey(node, be16_to_cpu(pkt->bth->pkey));
	u32 source_qpn = ibgw_deth_source(deth);
	struct ib_mad *mad = &request->mad;

	if (index < 0)
		return IBGW_DROP_BAD_PKEY;
	if (deth->qkey != cpu_to_be32(IBGW_QKEY_GSI))
		return IBGW_DROP_BAD_QKEY;
	if (source_qpn == IBGW_QPN_SMI)
		return IBGW_DROP_BAD_MAD;
	/* A tenant can use the SA's LID, but not the default partition's full key. */
	if (mad->mad_hdr.mgmt_class == IB_MGMT_CLASS_SUBN_ADM &&
	    mad->mad_hdr.method & IB_MGMT_METHOD_RESP &&
	    pkt->bth->pkey != cpu_to_be16(IBGW_PKEY_DEFAULT))
		return IBGW_DROP_BAD_PKEY;
	if (!node->forwarding && ibgw_vca_of(node)->ops->mad &&
	    ibgw_vca_of(node)->ops->mad(ibgw_vca_of(node), mad, request->reply_path.dlid))
		return IBGW_PASS;

	if (mad->mad_hdr.mgmt_class == IB_MGMT_CLASS_PERF_MGMT ?
	    ibgw_agent_process(request->port, mad, request->reply_path.dlid) != IBGW_MAD_REPLY :
	    !ibgw_mad_refuse(mad))
		return IBGW_DROP_BAD_MAD;
	request->reply_path.pkey = node->pkeys[index];
	return ibgw_mad_send_by_lid(request, request->reply_path.dlid, source_qpn);
}

static enum ibgw_drop ibgw_mad_handle(struct ibgw_fabric *fabric, struct sk_buff *skb)
{
	const struct ibgw_mad_cb *cb = ibgw_mad_cb(skb);
	struct request request = { .fabric = fabric, .port = cb->switch_port };
	struct ibgw_packet pkt;
	enum ibgw_drop drop = ibgw_skb_verify(skb, &pkt);
	const struct ibgw_lrh *lrh = ibgw_skb_lrh(skb);

	if (drop)
		return drop;
	if (cb->at_vca)
		request.port = ibgw_port_peer(fabric, request.port);
	if (!request.port)
		return IBGW_DROP_PORT_INACTIVE;
	if (ibgw_bth_qpn(pkt.bth) > IBGW_QPN_GSI)
		return IBGW_DROP_UNKNOWN_QP;
	if (!ibgw_packet_is_mad(&pkt))
		return IBGW_DROP_BAD_MAD;

	memcpy(&request.mad, ibgw_packet_payload(&pkt), sizeof(request.mad));
	request.reply_path.dlid = be16_to_cpu(lrh->slid);
	request.reply_path.sl = ibgw_lrh_sl(lrh);
	request.reply_path.pkey = IBGW_PKEY_DEFAULT;
	if (ibgw_bth_qpn(pkt.bth) == IBGW_QPN_SMI)
		return ibgw_mad_handle_smp(&request);
	if (!ibgw_lid_is_unicast(be16_to_cpu(lrh->dlid)))
		return IBGW_DROP_WRONG_LID;
	return ibgw_mad_handle_gmp(&request, &pkt);
}

/*
 * Round robin, so that one host's flood cannot keep the subnet manager waiting. A MAD that is
 * partway along its directed route goes first, or else those of all ports would pile up.
 */
static struct sk_buff *ibgw_fabric_dequeue_mad(struct ibgw_fabric *fabric)
{
	struct sk_buff *skb = skb_dequeue(&fabric->mads[0]);
	int tries;

	for (tries = 0; !skb && tries < IBGW_HCA_PORT; tries++) {
		fabric->last_mad_port = fabric->last_mad_port % IBGW_HCA_PORT + 1;
		if (!skb_queue_empty_lockless(&fabric->mads[fabric->last_mad_port]))
			skb = skb_dequeue(&fabric->mads[fabric->last_mad_port]);
	}
	return skb;
}

/* Returns false if no MAD was waiting. */
bool ibgw_fabric_process_mad(struct ibgw_fabric *fabric)
{
	struct sk_buff *skb = ibgw_fabric_dequeue_mad(fabric);
	enum ibgw_drop drop;

	lockdep_assert_held(&fabric->lock);
	if (!skb)
		return false;
	drop = ibgw_mad_handle(fabric, skb);
	if (drop)
		ibgw_fabric_drop(fabric, skb, drop);
	else
		consume_skb(skb);
	if (fabric->to_retrain)
		ibgw_port_retrain(fabric, fabric->to_retrain);
	fabric->to_retrain = NULL;
	return true;
}
