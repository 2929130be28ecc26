// SPDX-License-Identifier: GPL-2.0-or-later
/* Address handles. A send copies its address when it is posted, so a handle can go at any time. */
#include "ah.h"
#include "hca/core/device.h"
#include "hca/core/quota.h"
#include "hca/core/ring.h"

#define MAX_SL 15

int ibgw_av_from_attr(struct ibgw_av *av, const struct rdma_ah_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	bool global = rdma_ah_get_ah_flags(attr) & IB_AH_GRH;

	if (attr->type != RDMA_AH_ATTR_TYPE_IB || rdma_ah_get_sl(attr) > MAX_SL ||
	    (global && grh->sgid_index))
		return -EINVAL;

	*av = (struct ibgw_av) {
		.dlid = rdma_ah_get_dlid(attr),
		.sl = rdma_ah_get_sl(attr),
		.path_bits = rdma_ah_get_path_bits(attr),
		.static_rate = rdma_ah_get_static_rate(attr),
		.global = global,
	};
	if (global) {
		memcpy(&av->dgid, &grh->dgid, sizeof(av->dgid));
		av->flow_label = grh->flow_label;
		av->traffic_class = grh->traffic_class;
		av->hop_limit = grh->hop_limit;
	}
	return 0;
}

void ibgw_av_to_attr(const struct ibgw_av *av, struct rdma_ah_attr *attr)
{
	union ib_gid dgid;

	memset(attr, 0, sizeof(*attr));
	attr->type = RDMA_AH_ATTR_TYPE_IB;
	rdma_ah_set_port_num(attr, 1);
	rdma_ah_set_dlid(attr, av->dlid);
	rdma_ah_set_sl(attr, av->sl);
	rdma_ah_set_path_bits(attr, av->path_bits);
	rdma_ah_set_static_rate(attr, av->static_rate);
	if (av->global) {
		memcpy(&dgid, &av->dgid, sizeof(dgid));
		rdma_ah_set_grh(attr, &dgid, av->flow_label, 0, av->hop_limit,
				av->traffic_class);
	}
}

/* From a doorbell, whose lock has turned interrupts off. */
bool ibgw_av_from_user_ah(struct ibgw_qp *qp, u32 number, struct ibgw_av *av)
{
	struct ibgw_engine *engine = qp->engine;
	struct ibgw_ah *ah;
	bool found;

	lockdep_assert_held(&qp->sq.post_lock);
	spin_lock(&engine->user_ah_lock);
	ah = xa_load(&engine->hca->user_ahs, number);
	found = ah && ah->ib.pd == qp->ib.pd;
	if (found)
		*av = ah->av;
	spin_unlock(&engine->user_ah_lock);
	return found;
}

/* The kernel's handles are made and destroyed in atomic context too, so they enter no table. */
static int ibgw_ah_create(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
			  struct ib_udata *udata)
{
	return ibgw_av_from_attr(&to_ah(ibah)->av, init->ah_attr) ?:
	       ibgw_hca_quota_charge(ibah->device, IBGW_OBJECT_AH);
}

static int ibgw_ah_destroy(struct ib_ah *ibah, u32 flags)
{
	struct ibgw_hca *hca = to_hca(ibah->device);
	unsigned int i;

	if (to_ah(ibah)->number) {
		xa_erase(&hca->user_ahs, to_ah(ibah)->number);
		/* Wait for a doorbell that has just looked it up. */
		for (i = 0; i < hca->link.channel_limit; i++) {
			spin_lock_irq(&hca->engines[i].user_ah_lock);
			spin_unlock_irq(&hca->engines[i].user_ah_lock);
		}
	}
	ibgw_hca_quota_uncharge(ibah->device, IBGW_OBJECT_AH);
	return 0;
}

/* rdma-core takes number zero to mean an old kernel, and would then look for a MAC address. */
static int ibgw_ah_create_user(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
			       struct ib_udata *udata)
{
	struct rxe_create_ah_resp response = {};
	struct ibgw_ah *ah = to_ah(ibah);
	int err = ibgw_ah_create(ibah, init, udata);

	if (err)
		return err;
	err = xa_alloc(&to_hca(ibah->device)->user_ahs, &ah->number, ah, xa_limit_31b, GFP_KERNEL);
	response.ah_num = ah->number;
	if (!err)
		err = ibgw_udata_respond(udata, &response, sizeof(response));
	if (err)
		ibgw_ah_destroy(ibah, 0);
	return err;
}

static int ibgw_ah_query(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	ibgw_av_to_attr(&to_ah(ibah)->av, attr);
	return 0;
}

const struct ib_device_ops ibgw_ah_ops = {
	.create_ah = ibgw_ah_create,
	.create_user_ah = ibgw_ah_create_user,
	.destroy_ah = ibgw_ah_destroy,
	.query_ah = ibgw_ah_query,
	INIT_RDMA_OBJ_SIZE(ib_ah, ibgw_ah, ib),
};
