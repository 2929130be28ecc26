// SPDX-License-Identifier: GPL-2.0-or-later
/* The HCA's network layer: addressing what the QPs send, and finding the QP for what arrives. */
#include "congestion.h"
#include "engine.h"
#include "hca/core/sched.h"
#include "hca/memory/access.h"
#include "inbox.h"
#include "link/lib/skb.h"
#include "link/lib/stats.h"
#include "link/send.h"
#include "mgmt/keys.h"
#include "mgmt/node.h"
#include "multicast.h"
#include "packets.h"
#include "port.h"
#include "wire/crc.h"
#include "wire/headers.h"
#include "wire/opcode.h"

static void ibgw_engine_loop_back(struct ibgw_engine *engine, struct sk_buff *skb)
{
	unsigned long engines;

	if (!skb) {
		ibgw_count_drop(engine->hca->stats, IBGW_DROP_NO_MEMORY);
		return;
	}
	engines = ibgw_inbox_steer(engine, skb);
	engine->looped_to |= engines;
	ibgw_inbox_post(engine, engines, skb, true);
}

static enum ibgw_drop ibgw_hca_choose_vl(struct ibgw_hca *hca, struct ibgw_lrh *lrh)
{
	u8 vl;

	if (!ibgw_port_passes(&hca->port, lrh))
		return IBGW_DROP_PORT_INACTIVE;
	if (ibgw_lrh_vl(lrh) == IBGW_VL15)
		return IBGW_PASS;
	vl = ibgw_port_vl(&hca->port, &hca->sl_map, ibgw_lrh_sl(lrh));
	lrh->vl_version = FIELD_PREP(IBGW_LRH_VL, vl);
	return vl == IBGW_VL15 ? IBGW_DROP_SL_UNMAPPED : IBGW_PASS;
}

/* Outside the engine's poll, the caller must kick it afterwards. */
void ibgw_engine_send(struct ibgw_engine *engine, struct sk_buff *skb)
{
	u16 dlid = be16_to_cpu(ibgw_skb_lrh(skb)->dlid);
	struct ibgw_channel *channel = ibgw_engine_tx_channel(engine);
	struct ibgw_hca *hca = engine->hca;
	enum ibgw_drop drop;

	lockdep_assert_held(&engine->lock);
	if (ibgw_node_has_lid(&hca->node, dlid)) {
		ibgw_engine_loop_back(engine, skb);
		return;
	}
	drop = ibgw_hca_choose_vl(hca, ibgw_skb_lrh(skb));
	/* A switch never sends a multicast packet back where it came from. */
	if (ibgw_lid_is_multicast(dlid) && drop != IBGW_DROP_SL_UNMAPPED)
		ibgw_engine_loop_back(engine, skb_clone(skb, GFP_ATOMIC));

	if (unlikely(drop)) {
		ibgw_skb_drop(hca->stats, skb, drop);
		return;
	}
	ibgw_hca_count_packet(hca, skb, true);
	if (channel == engine->channel)
		ibgw_channel_queue(channel, skb, IBGW_LANE_LIMIT);
	else
		ibgw_channel_send(channel, skb, IBGW_LANE_LIMIT);
}

void ibgw_qp_send(struct ibgw_qp *qp, struct sk_buff *skb, struct ibgw_packet *pkt,
		  const struct ibgw_av *to, u16 pkey_index)
{
	const struct ibgw_node *node = &qp->engine->hca->node;
	struct ibgw_ib_path path = {
		.dlid = to->dlid,
		.slid = READ_ONCE(node->lid) | (to->path_bits & (BIT(READ_ONCE(node->lmc)) - 1)),
		.pkey = READ_ONCE(node->pkeys[pkey_index % IBGW_PKEYS]),
		.sl = to->sl,
		.global = to->global,
	};

	if (qp->xp.qpn == IBGW_QPN_SMI) {
		path.vl = IBGW_VL15;
		path.pkey = IBGW_PKEY_DEFAULT;
		if (path.dlid == IBGW_LID_PERMISSIVE || !path.slid)
			path.slid = IBGW_LID_PERMISSIVE;
	}
	if (path.global) {
		ibgw_node_gid(node, &path.sgid);
		path.dgid = to->dgid;
		path.traffic_class = to->traffic_class;
		path.flow_label = to->flow_label;
		path.hop_limit = to->hop_limit;
	}
	if (ibgw_lid_is_multicast(path.dlid))
		pkt->bth->qpn = cpu_to_be32(IBGW_QPN_MULTICAST);
	ibgw_address_ib(pkt, &path);
	ibgw_skb_follow(skb, pkt);
	if (ibgw_access_sums(pkt->payload_len))
		ibgw_icrc_seal_summed(pkt, qp->payload_crc);
	else
		ibgw_icrc_seal(pkt);
	ibgw_engine_send(qp->engine, skb);
}

static u8 ibgw_qp_connected_vl(struct ibgw_qp *qp)
{
	struct ibgw_hca *hca = to_hca(qp->ib.device);

	return ibgw_port_vl(&hca->port, &hca->sl_map, qp->av.sl % IBGW_SLS) % IBGW_DATA_VLS;
}

bool ibgw_qp_request_queued(struct ibgw_transport *xp)
{
	struct ibgw_qp *qp = ibgw_qp_of(xp);

	return ibgw_channel_is_queued(ibgw_engine_tx_channel(qp->engine), ibgw_qp_connected_vl(qp),
				      qp->request_position);
}

void ibgw_qp_transmit(struct ibgw_transport *xp, struct sk_buff *skb, struct ibgw_packet *pkt,
		      const struct ibgw_wqe *wqe)
{
	struct ibgw_qp *qp = ibgw_qp_of(xp);

	if (unlikely(ibgw_pace_is_limited(&qp->pace)) && pkt->flags & IBGW_OP_PAYLOAD)
		ibgw_qp_pace_charge(qp, pkt->len + sizeof(struct ibgw_lrh));
	ibgw_qp_send(qp, skb, pkt,
		     xp->service == IBGW_UD ? &ibgw_send_wqe_of(wqe)->datagram.av : &qp->av,
		     xp->qpn == IBGW_QPN_GSI ? ibgw_send_wqe_of(wqe)->datagram.pkey_index :
					       qp->pkey_index);
	if (wqe && xp->service == IBGW_RC)
		qp->request_position = ibgw_channel_position(ibgw_engine_tx_channel(qp->engine),
							     ibgw_qp_connected_vl(qp));
}

/*
 * Leaves all headers contiguous, and with them a payload no larger than a MAD's, which QP0 and QP1
 * look into. A larger one stays where it is.
 */
enum ibgw_drop ibgw_hca_parse(struct sk_buff *skb, struct ibgw_packet *pkt)
{
	enum ibgw_drop drop = ibgw_skb_parse(skb, pkt);
	unsigned int len;

	if (drop || !skb_is_nonlinear(skb))
		return drop;
	len = pkt->payload_len > IBGW_MAD_LEN ? ibgw_packet_payload(pkt) - skb->data : skb->len;
	if (len <= skb_headlen(skb))
		return IBGW_PASS;
	return pskb_may_pull(skb, len) ? ibgw_skb_parse(skb, pkt) : IBGW_DROP_NO_MEMORY;
}

static int ibgw_qp_match_pkey(struct ibgw_qp *qp, const struct ibgw_node *node, u16 pkey)
{
	if (qp->xp.qpn == IBGW_QPN_SMI)
		return 0;
	if (qp->xp.qpn == IBGW_QPN_GSI)
		return ibgw_node_find_pkey(node, pkey);
	return ibgw_pkey_match(READ_ONCE(node->pkeys[qp->pkey_index]), pkey) ? qp->pkey_index :
									       -ENOENT;
}

/*
 * This goes beyond the specification: a QP that was given no LID, as RoCE has none, knows its far
 * end by GID.
 */
static bool ibgw_av_matches_source(const struct ibgw_av *far, const struct ibgw_packet *pkt)
{
	const struct ipv6hdr *grh = ibgw_packet_grh(pkt);

	if (likely(far->dlid))
		return be16_to_cpu(ibgw_packet_lrh(pkt)->slid) == far->dlid;
	return far->global && grh && ipv6_addr_equal(&grh->saddr, &far->dgid);
}

enum ibgw_drop ibgw_qp_input(struct ibgw_qp *qp, const struct sk_buff *skb,
			     const struct ibgw_packet *pkt)
{
	struct ibgw_hca *hca = qp->engine->hca;
	enum ibgw_drop drop;
	int pkey_index;

	lockdep_assert_held(&qp->engine->lock);
	if (qp->xp.state < IB_QPS_RTR)
		return IBGW_DROP_QP_STATE;
	pkey_index = ibgw_qp_match_pkey(qp, &hca->node, be16_to_cpu(pkt->bth->pkey));
	if (pkey_index < 0) {
		spin_lock(&hca->lock);
		ibgw_node_bad_pkey(&hca->node, pkt);
		spin_unlock(&hca->lock);
		return IBGW_DROP_BAD_PKEY;
	}
	if (qp->xp.service != IBGW_UD && !ibgw_av_matches_source(&qp->av, pkt))
		return IBGW_DROP_WRONG_LID;
	if (qp->xp.qpn <= IBGW_QPN_GSI && !ibgw_packet_is_mad(pkt))
		return IBGW_DROP_BAD_MAD;

	if (unlikely(pkt->bth->qpn & cpu_to_be32(IBGW_BTH_FECN | IBGW_BTH_BECN) ||
		     pkt->flags & IBGW_OP_CNP) && qp->xp.service != IBGW_UD) {
		ibgw_qp_congestion_input(qp, pkt);
		if (pkt->flags & IBGW_OP_CNP)
			return IBGW_PASS;
	}

	qp->arrival_pkey_index = pkey_index;
	qp->arrival_has_grh = ibgw_packet_grh(pkt);
	qp->arrival = skb_is_nonlinear(skb) ? skb : NULL;
	drop = ibgw_transport_input(&qp->xp, pkt);
	qp->arrival = NULL;
	if (unlikely(drop == IBGW_DROP_BAD_QKEY)) {
		spin_lock(&hca->lock);
		ibgw_node_bad_qkey(&hca->node, pkt);
		spin_unlock(&hca->lock);
	}
	if (qp->engine->backlogged)
		ibgw_qp_flush_ack(qp);
	if (qp->xp.service == IBGW_RC || qp->xp.state == IB_QPS_ERR)
		ibgw_qp_schedule(qp);
	return drop;
}

/* For a packet that ibgw_inbox_steer() gives to @engine. */
enum ibgw_drop ibgw_engine_input(struct ibgw_engine *engine, const struct sk_buff *skb,
				 const struct ibgw_packet *pkt)
{
	u16 dlid = be16_to_cpu(ibgw_packet_lrh(pkt)->dlid);
	u32 qpn = ibgw_bth_qpn(pkt->bth);
	struct ibgw_hca *hca = engine->hca;
	struct ibgw_qp *qp;

	lockdep_assert_held(&engine->lock);
	if (ibgw_lid_is_multicast(dlid))
		return ibgw_mcast_input(engine, skb, pkt);
	if (!ibgw_node_has_lid(&hca->node, dlid) &&
	    (dlid != IBGW_LID_PERMISSIVE || qpn != IBGW_QPN_SMI))
		return IBGW_DROP_WRONG_LID;
	qp = xa_load(&hca->qps, qpn);
	return qp ? ibgw_qp_input(qp, skb, pkt) : IBGW_DROP_UNKNOWN_QP;
}
