// SPDX-License-Identifier: GPL-2.0-or-later
#include "device.h"

#include "relay/cm/ib_side.h"
#include "relay/core/service.h"
#include "relay/stream/stream.h"

static bool ibgw_relay_device_has_queues(const struct ib_device_attr *attr, int sges)
{
	return attr->max_srq && attr->max_srq_wr >= IBGW_SRQ_DEPTH &&
	       attr->max_qp_wr >= IBGW_STREAM_SENDS &&
	       attr->max_cqe >= IBGW_STREAM_SENDS + IBGW_SRQ_DEPTH &&
	       min3(attr->max_srq_sge, attr->max_send_sge, attr->max_sge_rd) >= sges;
}

int ibgw_relay_device_check(struct ib_device *device, const struct ibgw_relay_settings *settings,
			    struct netlink_ext_ack *extack)
{
	u32 port_num = settings->port;

	if (!rdma_is_port_valid(device, port_num) || rdma_cap_ib_switch(device)) {
		NL_SET_ERR_MSG(extack, "the device has no such port");
		return -EINVAL;
	}
	if (!rdma_protocol_ib(device, port_num) || rdma_cap_opa_ah(device, port_num) ||
	    !rdma_cap_ib_cm(device, port_num) || !rdma_cap_ib_sa(device, port_num)) {
		NL_SET_ERR_MSG(extack, "that is not an InfiniBand port");
		return -EINVAL;
	}
	if (!ibgw_relay_device_has_queues(&device->attrs, ibgw_buffer_chunks(settings->message))) {
		NL_SET_ERR_MSG(extack,
			       "the device has no shared receive queues, or its queues are too small for the largest message");
		return -EINVAL;
	}
	if (ibgw_services_have_helper(settings) &&
	    (!(device->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) ||
	     device->attrs.max_fast_reg_page_list_len < IBGW_MR_PAGES)) {
		NL_SET_ERR_MSG(extack,
			       "the device lacks the fast registration that a helper needs");
		return -EINVAL;
	}
	return 0;
}

static void ibgw_relay_device_ignore_completion(struct ibgw_queues *queues)
{
}

/*
 * mlx5 reports atomics, and posts them only for user space. So this posts one, on a QP in the error
 * state, where it has no effect.
 */
int ibgw_relay_device_probe_atomics(struct ib_device *device, u32 port_num, bool *atomics)
{
	static const struct ibgw_queues_shape shape = { IB_QPT_RC, 1, 1, 1 };
	static const struct ib_atomic_wr wr = { .wr.opcode = IB_WR_ATOMIC_FETCH_AND_ADD };
	struct ibgw_queues queues = { .wake = ibgw_relay_device_ignore_completion };
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT, .port_num = port_num };
	struct ib_pd *pd;
	int err;

	*atomics = false;
	if (device->attrs.atomic_cap == IB_ATOMIC_NONE)
		return 0;
	pd = ib_alloc_pd(device, 0);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	err = ibgw_queues_open(pd, port_num, &queues, &shape) ?:
	      ib_modify_qp(queues.qp, &attr,
			   IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS);
	attr.qp_state = IB_QPS_ERR;
	err = err ?: ib_modify_qp(queues.qp, &attr, IB_QP_STATE);
	*atomics = !err && ib_post_send(queues.qp, &wr.wr, NULL) != -EOPNOTSUPP;
	ibgw_queues_close(&queues);
	ib_dealloc_pd(pd);
	return err;
}

/* An ib_cm listener has its service to itself, so a local program's gives -EADDRINUSE here. */
int ibgw_relay_device_listen(struct ibgw_relay_device *device, u16 port)
{
	struct ib_cm_id *id;
	int datagram, err;

	for (datagram = 0; datagram <= 1; datagram++) {
		if (xa_load(&device->listeners, 2 * port + datagram))
			continue;
		id = ib_create_cm_id(device->ib, ibgw_ib_side_listen_handler, NULL);
		if (IS_ERR(id))
			return PTR_ERR(id);
		err = ib_cm_listen(id, ibgw_service_id(port, datagram)) ?:
		      xa_insert(&device->listeners, 2 * port + datagram, id, GFP_KERNEL);
		if (err) {
			ib_destroy_cm_id(id);
			return err == -EBUSY ? -EADDRINUSE : err;
		}
	}
	return 0;
}

/* Also if nothing listens. */
void ibgw_relay_device_unlisten(struct ibgw_relay_device *device, u16 port)
{
	struct ib_cm_id *id;
	int datagram;

	for (datagram = 0; datagram <= 1; datagram++) {
		id = xa_erase(&device->listeners, 2 * port + datagram);
		if (id)
			ib_destroy_cm_id(id);
	}
}

/* Whether a local program listens on that rdma_cm port. */
bool ibgw_relay_device_port_is_busy(struct ibgw_relay_device *device, u16 port)
{
	int err;

	if (xa_load(&device->listeners, 2 * port))
		return false;
	err = ibgw_relay_device_listen(device, port);
	ibgw_relay_device_unlisten(device, port);
	return err == -EADDRINUSE;
}
