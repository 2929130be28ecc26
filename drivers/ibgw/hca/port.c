// SPDX-License-Identifier: GPL-2.0-or-later
/* The HCA's port, between ib_core and the management agents. */
#include "hca/core/device.h"
#include "link/lib/stats.h"
#include "link/link.h"
#include "mgmt/agent.h"
#include "mgmt/port_info.h"
#include "mgmt/vl.h"
#include "port.h"
#include "transport/transport.h"
#include "wire/drop.h"
#include "wire/frame.h"
#include "wire/queue.h"

/* One block of GUIDs, as on hardware, of which only the first is in use. */
#define GIDS		8

static struct ibgw_hca *ibgw_hca_of_node(struct ibgw_node *node)
{
	return container_of(node, struct ibgw_hca, node);
}

static void ibgw_hca_node_event(struct ibgw_node *node, enum ib_event_type type)
{
	struct ib_event event = {
		.device = &ibgw_hca_of_node(node)->ibdev,
		.element.port_num = 1,
		.event = type,
	};

	/* ib_core handles it later, and waits only for events raised while it was registered. */
	if (!ib_device_try_get(event.device))
		return;
	ib_dispatch_event(&event);
	ib_device_put(event.device);
}

static void ibgw_hca_node_retrain(struct ibgw_port *port)
{
	struct ibgw_link *link = &ibgw_hca_of_node(port->node)->link;

	ibgw_link_enable(link, !port->disabled);
	ibgw_link_retrain(link);
}

static void ibgw_hca_node_reschedule(struct ibgw_port *port)
{
	ibgw_port_apply_arbitration(port, &ibgw_hca_of_node(port->node)->link, &ibgw_equal_classes);
}

const struct ibgw_node_ops ibgw_hca_node_ops = {
	.event = ibgw_hca_node_event,
	.retrain = ibgw_hca_node_retrain,
	.reschedule = ibgw_hca_node_reschedule,
};

static int ibgw_hca_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct ibgw_hca *hca = to_hca(ibdev);
	const struct ibgw_node *node = &hca->node;

	spin_lock_bh(&hca->lock);
	*attr = (struct ib_port_attr) {
		.subnet_prefix = be64_to_cpu(node->gid_prefix),
		.state = hca->port.state,
		.phys_state = ibgw_port_phys_state(&hca->port),
		.max_mtu = hca->port.mtu_cap,
		.active_mtu = hca->port.neighbor_mtu,
		.gid_tbl_len = GIDS,
		.pkey_tbl_len = IBGW_PKEYS,
		.port_cap_flags = node->capabilities,
		.port_cap_flags2 = ibgw_port_capabilities2(&hca->port),
		.max_msg_sz = IBGW_MAX_MESSAGE,
		.bad_pkey_cntr = node->pkey_violations,
		.qkey_viol_cntr = node->qkey_violations,
		.lid = node->lid,
		.lmc = node->lmc,
		.sm_lid = node->sm_lid,
		.sm_sl = node->sm_sl,
		.subnet_timeout = node->subnet_timeout,
		.max_vl_num = IBGW_EIGHT_VLS,
		.active_width = IB_WIDTH_4X,
		.active_speed = IB_SPEED_EDR << (hca->port.speed - IBGW_LINK_EDR),
	};
	spin_unlock_bh(&hca->lock);
	return 0;
}

static int ibgw_hca_modify_port(struct ib_device *ibdev, u32 port, int mask,
				struct ib_port_modify *change)
{
	struct ibgw_hca *hca = to_hca(ibdev);
	struct ibgw_node *node = &hca->node;
	u32 before;

	if (mask & ~IB_PORT_RESET_QKEY_CNTR)
		return -EOPNOTSUPP;

	spin_lock_bh(&hca->lock);
	if (mask & IB_PORT_RESET_QKEY_CNTR)
		node->qkey_violations = 0;
	before = node->capabilities;
	node->capabilities = (before | change->set_port_cap_mask) & ~change->clr_port_cap_mask;
	/* This is how a master subnet manager hears of a standby. */
	if (node->capabilities != before)
		ibgw_node_changed(node, IBGW_CHANGE_CAPABILITIES);
	spin_unlock_bh(&hca->lock);
	return 0;
}

static int ibgw_hca_modify_device(struct ib_device *ibdev, int mask,
				  struct ib_device_modify *change)
{
	struct ibgw_hca *hca = to_hca(ibdev);
	struct ibgw_node *node = &hca->node;

	if (mask & ~(IB_DEVICE_MODIFY_NODE_DESC | IB_DEVICE_MODIFY_SYS_IMAGE_GUID))
		return -EOPNOTSUPP;

	spin_lock_bh(&hca->lock);
	if (mask & IB_DEVICE_MODIFY_NODE_DESC) {
		memcpy(ibdev->node_desc, change->node_desc, sizeof(ibdev->node_desc));
		memcpy(node->description, change->node_desc, sizeof(node->description));
		ibgw_node_changed(node, IBGW_CHANGE_DESCRIPTION);
	}
	if (mask & IB_DEVICE_MODIFY_SYS_IMAGE_GUID) {
		ibdev->attrs.sys_image_guid = cpu_to_be64(change->sys_image_guid);
		node->system_guid = change->sys_image_guid;
		ibgw_node_changed(node, IBGW_CHANGE_SYSTEM_GUID);
	}
	spin_unlock_bh(&hca->lock);
	return 0;
}

static int ibgw_hca_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	memset(gid, 0, sizeof(*gid));
	if (!index)
		ibgw_node_gid(&to_hca(ibdev)->node, (struct in6_addr *)gid);
	return 0;
}

static int ibgw_hca_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	if (index >= IBGW_PKEYS)
		return -EINVAL;
	*pkey = READ_ONCE(to_hca(ibdev)->node.pkeys[index]);
	return 0;
}

static int ibgw_hca_get_port_immutable(struct ib_device *ibdev, u32 port,
				       struct ib_port_immutable *fixed)
{
	fixed->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	fixed->pkey_tbl_len = IBGW_PKEYS;
	fixed->gid_tbl_len = GIDS;
	fixed->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

/*
 * Not ib_device_set_netdev(): rxe would find this device by its carrier, and take it for its own.
 */
static struct net_device *ibgw_hca_get_netdev(struct ib_device *ibdev, u32 port)
{
	struct net_device *carrier;

	rcu_read_lock();
	carrier = rcu_dereference(to_hca(ibdev)->link.carrier);
	dev_hold(carrier);
	rcu_read_unlock();
	return carrier;
}

static int ibgw_hca_process_mad(struct ib_device *ibdev, int flags, u32 port,
				const struct ib_wc *wc, const struct ib_grh *grh,
				const struct ib_mad *request, struct ib_mad *reply,
				size_t *reply_len, u16 *reply_pkey_index)
{
	static const int results[] = {
		[IBGW_MAD_FOREIGN] = IB_MAD_RESULT_SUCCESS,
		[IBGW_MAD_CONSUMED] = IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED,
		[IBGW_MAD_BAD_MKEY] = IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED,
		[IBGW_MAD_REPLY] = IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY,
	};
	struct ibgw_hca *hca = to_hca(ibdev);
	enum ibgw_mad_verdict verdict;

	*reply = *request;
	spin_lock_bh(&hca->lock);
	verdict = ibgw_agent_process(&hca->port, reply, wc ? ib_lid_cpu16(wc->slid) : 0);
	if (verdict == IBGW_MAD_BAD_MKEY)
		ibgw_count_drop(hca->stats, IBGW_DROP_BAD_MKEY);
	spin_unlock_bh(&hca->lock);
	return results[verdict];
}

const struct ib_device_ops ibgw_hca_port_ops = {
	.get_netdev = ibgw_hca_get_netdev,
	.get_port_immutable = ibgw_hca_get_port_immutable,
	.modify_device = ibgw_hca_modify_device,
	.modify_port = ibgw_hca_modify_port,
	.process_mad = ibgw_hca_process_mad,
	.query_gid = ibgw_hca_query_gid,
	.query_pkey = ibgw_hca_query_pkey,
	.query_port = ibgw_hca_query_port,
};
