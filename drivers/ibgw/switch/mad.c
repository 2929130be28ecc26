// SPDX-License-Identifier: GPL-2.0-or-later
/* Management datagrams for the fabric's own nodes, between its ports and the agents. */
#include "mad.h"

#include "forward.h"
#include "internal.h"
#include "mgmt/agent.h"
#include "mgmt/directed.h"
#include "topology.h"
#include "trap.h"

/* An endpoint may be gone by the time that the worker runs, so it is named by its switch's port. */
struct arrival {
	struct ibgw_port *switch_port;
	bool beyond;
};

struct request {
	struct ibgw_fabric *fabric;
	struct ibgw_port *port;
	struct ib_mad mad;
	struct ibgw_ib_path back;
};

static struct arrival *arrival_of(struct sk_buff *skb)
{
	return (struct arrival *)skb->cb;
}

void ibgw_fabric_queue_mad(const struct ibgw_fwd_ctx *ctx, struct ibgw_port *port,
			   struct sk_buff *skb)
{
	struct ibgw_fabric *fabric = ctx->fabric;
	struct sk_buff_head *waiting = &fabric->mads[ctx->pkt ? ibgw_port_of_arrival(skb) : 0];
	struct arrival *arrival = arrival_of(skb);

	arrival->beyond = !port->node->forwarding;
	arrival->switch_port = arrival->beyond ? rcu_dereference(port->peer) : port;
	if (ctx->from_ethernet) {
		ibgw_fabric_drop(fabric, skb, IBGW_DROP_FORBIDDEN);
	} else if (!arrival->switch_port) {
		ibgw_fabric_drop(fabric, skb, IBGW_DROP_PORT_INACTIVE);
	} else if (skb_queue_len_lockless(waiting) >= IBGW_MAX_WAITING_MADS) {
		ibgw_port_count_drop(port, IBGW_DROP_VL15_FULL);
		ibgw_fabric_drop(fabric, skb, IBGW_DROP_VL15_FULL);
	} else {
		skb_queue_tail(waiting, skb);
		ibgw_fabric_wake(fabric);
	}
}

/* From the worker. What a switch sends from port 0 goes where its table says. */
void ibgw_fabric_send_mad(struct ibgw_fabric *fabric, struct ibgw_port *port, struct sk_buff *skb)
{
	const struct ibgw_fwd_ctx ctx = { fabric };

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

static enum ibgw_drop send_by_lid(struct request *request, u16 dlid, u32 qpn)
{
	struct ibgw_node *node = request->port->node;

	if (!ibgw_lid_is_unicast(dlid))
		return IBGW_DROP_BAD_MAD;
	request->back.dlid = dlid;
	request->back.slid = node->lid;
	ibgw_fabric_send_mad(request->fabric, node->ports,
			     ibgw_mad_build_packet(&request->mad, &request->back, qpn));
	return IBGW_PASS;
}

static enum ibgw_drop send_smp(struct request *request, enum ibgw_dr_step step, u16 next)
{
	const struct ibgw_ib_path hop = {
		.dlid = IBGW_LID_PERMISSIVE,
		.slid = IBGW_LID_PERMISSIVE,
		.pkey = IBGW_PKEY_DEFAULT,
	};
	struct ibgw_port *out = ibgw_node_port(request->port->node, next);

	if (step == IBGW_DR_LID)
		return send_by_lid(request, next, IBGW_QPN_SMI);
	if (step != IBGW_DR_PORT)
		return IBGW_DROP_BAD_MAD;
	if (!out || !out->number)
		return IBGW_DROP_NO_ROUTE;
	ibgw_fabric_send_mad(request->fabric, out,
			     ibgw_mad_build_packet(&request->mad, &hop, IBGW_QPN_SMI));
	return IBGW_PASS;
}

/* No manager runs on these nodes, so a request that no agent knows is refused at once. */
static bool refuse(struct ib_mad *mad)
{
	if (!ibgw_mad_is_request(mad))
		return false;
	ibgw_mad_answer(mad, IBGW_MAD_UNSUPPORTED);
	return true;
}

static enum ibgw_drop take_smp(struct request *request)
{
	struct ib_smp *smp = (struct ib_smp *)&request->mad;
	bool directed = smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	enum ibgw_mad_verdict verdict;
	enum ibgw_dr_step step;
	u16 next = 0;

	if (directed) {
		step = ibgw_dr_receive(request->port, smp, &next);
		if (step != IBGW_DR_ARRIVED)
			return send_smp(request, step, next);
	} else if (smp->mgmt_class != IB_MGMT_CLASS_SUBN_LID_ROUTED) {
		return IBGW_DROP_BAD_MAD;
	}

	verdict = ibgw_agent_process(request->port, &request->mad, request->back.dlid);
	if (verdict == IBGW_MAD_BAD_MKEY) {
		ibgw_fabric_send_violation_trap(request->fabric, request->port->node);
		return IBGW_DROP_BAD_MKEY;
	}
	if (verdict == IBGW_MAD_CONSUMED)
		return IBGW_PASS;
	if (verdict == IBGW_MAD_FOREIGN && !refuse(&request->mad))
		return IBGW_DROP_BAD_MAD;
	next = request->back.dlid;
	step = directed ? ibgw_dr_reply(smp, &next) : IBGW_DR_LID;
	return send_smp(request, step, next);
}

static enum ibgw_drop take_general(struct request *request, const struct ibgw_packet *pkt)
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
	    ibgw_vca_of(node)->ops->mad(ibgw_vca_of(node), mad, request->back.dlid))
		return IBGW_PASS;

	if (mad->mad_hdr.mgmt_class == IB_MGMT_CLASS_PERF_MGMT ?
	    ibgw_agent_process(request->port, mad, request->back.dlid) != IBGW_MAD_REPLY :
	    !refuse(mad))
		return IBGW_DROP_BAD_MAD;
	request->back.pkey = node->pkeys[index];
	return send_by_lid(request, request->back.dlid, source_qpn);
}

static enum ibgw_drop take(struct ibgw_fabric *fabric, struct sk_buff *skb)
{
	const struct arrival *arrival = arrival_of(skb);
	struct request request = { .fabric = fabric, .port = arrival->switch_port };
	struct ibgw_packet pkt;
	enum ibgw_drop drop = ibgw_skb_verify(skb, &pkt);
	const struct ibgw_lrh *lrh = ibgw_skb_lrh(skb);

	if (drop)
		return drop;
	if (arrival->beyond)
		request.port = ibgw_port_peer(fabric, request.port);
	if (!request.port)
		return IBGW_DROP_PORT_INACTIVE;
	if (ibgw_bth_qpn(pkt.bth) > IBGW_QPN_GSI)
		return IBGW_DROP_UNKNOWN_QP;
	if (!ibgw_packet_is_mad(&pkt))
		return IBGW_DROP_BAD_MAD;

	memcpy(&request.mad, ibgw_packet_payload(&pkt), sizeof(request.mad));
	request.back.dlid = be16_to_cpu(lrh->slid);
	request.back.sl = ibgw_lrh_sl(lrh);
	request.back.pkey = IBGW_PKEY_DEFAULT;
	if (ibgw_bth_qpn(pkt.bth) == IBGW_QPN_SMI)
		return take_smp(&request);
	if (!ibgw_lid_is_unicast(be16_to_cpu(lrh->dlid)))
		return IBGW_DROP_WRONG_LID;
	return take_general(&request, &pkt);
}

/*
 * Ports take turns, so that one host's flood cannot keep the subnet manager waiting. A MAD that is
 * part of the way along its directed route goes first, or else those of all ports would pile up.
 */
static struct sk_buff *next_in_turn(struct ibgw_fabric *fabric)
{
	struct sk_buff *skb = skb_dequeue(&fabric->mads[0]);
	int tries;

	for (tries = 0; !skb && tries < IBGW_HCA_PORT; tries++) {
		fabric->mads_turn = fabric->mads_turn % IBGW_HCA_PORT + 1;
		if (!skb_queue_empty_lockless(&fabric->mads[fabric->mads_turn]))
			skb = skb_dequeue(&fabric->mads[fabric->mads_turn]);
	}
	return skb;
}

/* Returns false if no MAD was waiting. */
bool ibgw_fabric_process_mad(struct ibgw_fabric *fabric)
{
	struct sk_buff *skb = next_in_turn(fabric);
	enum ibgw_drop drop;

	if (!skb)
		return false;
	drop = take(fabric, skb);
	if (drop)
		ibgw_fabric_drop(fabric, skb, drop);
	else
		consume_skb(skb);
	if (fabric->to_retrain)
		ibgw_port_retrain(fabric, fabric->to_retrain);
	fabric->to_retrain = NULL;
	return true;
}
