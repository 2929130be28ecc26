// SPDX-License-Identifier: GPL-2.0-or-later
/* Which agent a MAD is for, and the packets that agents send. */
#include "agent.h"

#include "keys.h"
#include "pma.h"
#include "sma.h"

#define TRAP_LINK_STATE		128
#define OTHER_LOCAL_CHANGES	1
#define CHANGE_TRIES		3

/* These traps are sent once, so nothing waits for their repression. */
#define SECURITY_TID		BIT_ULL(31)

/**
 * ibgw_mad_answer() - Turn a request's header into its GetResp's
 * @mad: the request
 * @status: the MAD status, in host order
 *
 * Context: Any.
 */
void ibgw_mad_answer(struct ib_mad *mad, u16 status)
{
	mad->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	mad->mad_hdr.status = cpu_to_be16(status);
	if (mad->mad_hdr.mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		mad->mad_hdr.status |= IB_SMP_DIRECTION;
}

/**
 * ibgw_agent_process() - Give a MAD to a node's SMA or PMA
 * @port: the port at which it arrived
 * @mad: a whole MAD, which becomes its own reply if the verdict is IBGW_MAD_REPLY
 * @slid: the sender's LID, for the trap after a bad M_Key
 *
 * A Set calls the node's ops for what it changes.
 *
 * Context: Serialised by the node's owner.
 * Return: What became of @mad.
 */
enum ibgw_mad_verdict ibgw_agent_process(struct ibgw_port *port, struct ib_mad *mad, u16 slid)
{
	const struct ib_mad_hdr *header = &mad->mad_hdr;
	struct ibgw_node *node = port->node;
	bool subnet = header->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
		      header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	u16 status;

	if (!subnet && header->mgmt_class != IB_MGMT_CLASS_PERF_MGMT)
		return IBGW_MAD_FOREIGN;
	if (subnet && header->method == IB_MGMT_METHOD_TRAP_REPRESS) {
		if (!ibgw_mkey_admits(node, (struct ib_smp *)mad, slid))
			return IBGW_MAD_BAD_MKEY;
		if (be64_to_cpu(header->tid) == node->trap_tid)
			node->trap_pending = false;
		return IBGW_MAD_CONSUMED;
	}
	if (!ibgw_mad_is_request(mad) || (subnet && header->attr_id == IB_SMP_ATTR_SM_INFO))
		return IBGW_MAD_FOREIGN;

	if (subnet && !ibgw_mkey_admits(node, (struct ib_smp *)mad, slid))
		return IBGW_MAD_BAD_MKEY;

	if (header->base_version != IB_MGMT_BASE_VERSION || header->class_version != 1)
		status = IB_MGMT_MAD_STATUS_BAD_VERSION;
	else if (subnet)
		status = ibgw_sma_request(port, (struct ib_smp *)mad);
	else
		status = ibgw_pma_request(port, mad);
	/* OpenSM repeats a Set that gets no answer, but not one that is answered with Busy. */
	if (status == IB_MGMT_MAD_STATUS_BUSY)
		return IBGW_MAD_CONSUMED;
	ibgw_mad_answer(mad, status);
	return IBGW_MAD_REPLY;
}

/**
 * ibgw_mad_build_packet() - Put a MAD in a UD packet, complete with its ICRC
 * @mad: IBGW_MAD_LEN bytes
 * @path: the packet's addresses; an SMP takes VL15 whatever this says
 * @qpn: the destination QP. The source is QP0 if this is, and otherwise QP1.
 *
 * Context: Any.
 * Return: The packet, or NULL without memory.
 */
struct sk_buff *ibgw_mad_build_packet(const void *mad, const struct ibgw_ib_path *path, u32 qpn)
{
	const struct ibgw_datagram ud = {
		.source_qpn = qpn == IBGW_QPN_SMI ? IBGW_QPN_SMI : IBGW_QPN_GSI,
		.destination_qpn = qpn,
		.qkey = qpn == IBGW_QPN_SMI ? 0 : IBGW_QKEY_GSI,
	};
	struct ibgw_ib_path vl_path = *path;
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_skb_alloc_datagram(&pkt, &ud, IBGW_MAD_LEN);

	if (!skb)
		return NULL;
	memcpy(ibgw_packet_payload(&pkt), mad, IBGW_MAD_LEN);
	if (qpn == IBGW_QPN_SMI)
		vl_path.vl = IBGW_VL15;
	ibgw_skb_seal(skb, &pkt, &vl_path);
	return skb;
}

static struct sk_buff *ibgw_trap_build(struct ibgw_node *node, struct ib_mad_notice_attr *notice,
				       u64 tid)
{
	const struct ibgw_ib_path path = {
		.dlid = node->sm_lid,
		.slid = node->lid,
		.pkey = IBGW_PKEY_DEFAULT,
	};
	struct ib_smp smp = {};

	if (!node->lid || !node->sm_lid)
		return NULL;
	notice->prod_type_lsb = node->forwarding ? IB_NOTICE_PROD_SWITCH : IB_NOTICE_PROD_CA;
	notice->issuer_lid = cpu_to_be16(node->lid);

	/* A trap's M_Key is zero: the key is for the manager to show, not the node. */
	ib_init_query_mad(&smp);
	smp.method = IB_MGMT_METHOD_TRAP;
	smp.tid = cpu_to_be64(tid);
	smp.attr_id = IB_SMP_ATTR_NOTICE;
	memcpy(smp.data, notice, sizeof(*notice));
	return ibgw_mad_build_packet(&smp, &path, IBGW_QPN_SMI);
}

/**
 * ibgw_trap_build_link_state() - Build trap 128, which says that a switch's link changed
 * @node: the switch
 *
 * The caller limits the rate, and repeats the trap while node->trap_pending is set.
 *
 * Context: Serialised by the node's owner.
 * Return: The packet, or NULL without memory or before a subnet manager has given @node a LID.
 */
struct sk_buff *ibgw_trap_build_link_state(struct ibgw_node *node)
{
	struct ib_mad_notice_attr notice = {
		.generic_type = IB_NOTICE_TYPE_URGENT,
		.trap_num = cpu_to_be16(TRAP_LINK_STATE),
	};

	put_unaligned_be16(node->lid, notice.details.raw_data.details);
	return ibgw_trap_build(node, &notice, node->trap_tid);
}

/* No more than one a second, nor than one in the subnet's timeout. */
bool ibgw_trap_allowed(const struct ibgw_node *node)
{
	unsigned long timeout = nsecs_to_jiffies(ibgw_timeout_ns(node->subnet_timeout));

	return !time_in_range(jiffies, node->last_trap,
			      node->last_trap + max_t(unsigned long, timeout, HZ));
}

static void ibgw_trap_describe_changes(const struct ibgw_node *node,
				       struct ib_mad_notice_attr *notice)
{
	if (node->changes.trapped == IBGW_CHANGE_SYSTEM_GUID) {
		notice->trap_num = IB_NOTICE_TRAP_SYS_GUID_CHG;
		notice->details.ntc_145.lid = cpu_to_be16(node->lid);
		notice->details.ntc_145.new_sys_guid = cpu_to_be64(node->system_guid);
		return;
	}
	notice->trap_num = IB_NOTICE_TRAP_CAP_MASK_CHG;
	notice->details.ntc_144.lid = cpu_to_be16(node->lid);
	notice->details.ntc_144.new_cap_mask = cpu_to_be32(node->capabilities);
	if (node->changes.trapped & IBGW_CHANGE_DESCRIPTION) {
		notice->details.ntc_144.local_changes = OTHER_LOCAL_CHANGES;
		notice->details.ntc_144.change_flags = IB_NOTICE_TRAP_NODE_DESC_CHG;
	}
}

/**
 * ibgw_trap_build_change() - Build a CA's trap 144 or 145, if one is due
 * @node: the CA
 *
 * Call this periodically. Each trap is repeated a few times, until it is repressed.
 *
 * Context: Serialised by the node's owner.
 * Return: The packet to send, or NULL.
 */
struct sk_buff *ibgw_trap_build_change(struct ibgw_node *node)
{
	struct ib_mad_notice_attr notice = { .generic_type = IB_NOTICE_TYPE_INFO };
	struct ibgw_changes *changes = &node->changes;

	if (node->ports->state != IB_PORT_ACTIVE || !ibgw_trap_allowed(node))
		return NULL;
	if (!node->trap_pending || changes->tries == CHANGE_TRIES) {
		if (!changes->waiting)
			return NULL;
		changes->trapped = changes->waiting & ~IBGW_CHANGE_SYSTEM_GUID ?: changes->waiting;
		changes->waiting &= ~changes->trapped;
		changes->tries = 0;
		node->trap_pending = true;
		node->trap_tid++;
	}
	changes->tries++;
	node->last_trap = jiffies;
	ibgw_trap_describe_changes(node, &notice);
	return ibgw_trap_build(node, &notice, node->trap_tid);
}

struct sk_buff *ibgw_trap_build_security(struct ibgw_node *node, u16 number,
					 const struct ibgw_violation *violation)
{
	struct ib_mad_notice_attr notice = {
		.generic_type = IB_NOTICE_TYPE_SECURITY,
		.trap_num = cpu_to_be16(number),
	};

	memcpy(notice.details.raw_data.details, violation->details, sizeof(violation->details));
	return ibgw_trap_build(node, &notice, SECURITY_TID);
}
