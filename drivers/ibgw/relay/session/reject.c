// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A REJ for a connection that has been established. The host's ib_cm takes one then, but ours sends
 * none, so it goes as a datagram from a QP of its own. Nothing confirms it, so it is a last resort.
 */
#include <linux/iopoll.h>
#include <rdma/ib_cache.h>

#include "message.h"
#include "reject.h"
#include "relay/core/queues.h"
#include "wire/cm.h"
#include "wire/headers.h"

#define POLL_US		USEC_PER_MSEC
#define SEND_US		(20 * USEC_PER_MSEC)

static void ibgw_late_rej_build(union ibgw_cm_message *message, const struct ib_cm_id *cm_id)
{
	message->header = ibgw_relay_cm_header(IBGW_CM_REJ, 0);
	message->mad.ids = (struct ibgw_cm_ids) { cm_id->local_id, cm_id->remote_id };
	IBA_SET(CM_REJ_MESSAGE_REJECTED, &message->rej, IBGW_REJECTS_OTHER);
	IBA_SET(CM_REJ_REASON, &message->rej, IB_CM_REJ_STALE_CONN);
}

static void ibgw_late_rej_wake(struct ibgw_queues *queues)
{
}

static int ibgw_late_rej_post(struct ib_pd *pd, u32 port_num, u16 pkey, struct ib_ah *ah, u64 dma)
{
	static const struct ibgw_queues_shape shape = { IB_QPT_UD, 1, 1, 1 };
	struct ib_sge sge = { dma, sizeof(union ibgw_cm_message), pd->local_dma_lkey };
	const struct ib_ud_wr wr = {
		.wr = { .sg_list = &sge, .num_sge = 1, .opcode = IB_WR_SEND },
		.ah = ah,
		.remote_qpn = IBGW_QPN_GSI,
		.remote_qkey = IBGW_QKEY_GSI,
	};
	struct ibgw_queues queues = { .wake = ibgw_late_rej_wake };
	struct ib_wc wc;
	int err, found;
	u16 index;

	err = ib_find_cached_pkey(pd->device, port_num, pkey, &index) ?:
	      ibgw_queues_open(pd, port_num, &queues, &shape) ?:
	      ibgw_queues_start_ud(&queues, port_num, index, IBGW_QKEY_GSI) ?:
	      ib_post_send(queues.qp, &wr.wr, NULL);
	if (!err)
		err = read_poll_timeout(ib_poll_cq, found, found > 0, POLL_US, SEND_US, false,
					queues.cq, 1, &wc);
	ibgw_queues_close(&queues);
	return err ?: wc.status ? -EIO : 0;
}

static int ibgw_late_rej_send_on_path(struct ib_pd *pd, u32 port_num, struct sa_path_rec *path,
				      u64 dma)
{
	struct rdma_ah_attr to;
	struct ib_ah *ah;
	int err = ib_init_ah_attr_from_path(pd->device, port_num, path, &to, NULL);

	if (err)
		return err;
	ah = rdma_create_ah(pd, &to, RDMA_CREATE_AH_SLEEPABLE);
	rdma_destroy_ah_attr(&to);
	if (IS_ERR(ah))
		return PTR_ERR(ah);
	err = ibgw_late_rej_post(pd, port_num, be16_to_cpu(path->pkey), ah, dma);
	rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
	return err;
}

void ibgw_late_rej_send(const struct ib_cm_id *cm_id, u32 port_num, struct sa_path_rec *path)
{
	union ibgw_cm_message *message = kzalloc(sizeof(*message), GFP_KERNEL);
	struct ib_device *device = cm_id->device;
	struct ib_pd *pd = message ? ib_alloc_pd(device, 0) : ERR_PTR(-ENOMEM);
	int err = PTR_ERR_OR_ZERO(pd);
	u64 dma;

	if (err)
		goto free;
	ibgw_late_rej_build(message, cm_id);
	dma = ib_dma_map_single(device, message, sizeof(*message), DMA_TO_DEVICE);
	err = ib_dma_mapping_error(device, dma);
	if (!err) {
		err = ibgw_late_rej_send_on_path(pd, port_num, path, dma);
		ib_dma_unmap_single(device, dma, sizeof(*message), DMA_TO_DEVICE);
	}
	ib_dealloc_pd(pd);
free:
	kfree(message);
	if (err)
		dev_warn_ratelimited(&device->dev, "the relay cannot tell %pI6c of an error: %pe\n",
				     path->dgid.raw, ERR_PTR(err));
}
