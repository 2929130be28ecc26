// SPDX-License-Identifier: GPL-2.0-or-later
/* Memory windows, of types 1 and 2B. */
#include "hca/core/device.h"
#include "mr.h"
#include "mw.h"

#define KEY_TAG		0xff
#define WRITING		(IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

void ibgw_mw_unbind(struct ibgw_mw *mw)
{
	lockdep_assert_held(&mw->key.lock);
	/* Pairs with ibgw_mr_dereg(), which may then free what the window has accessed. */
	if (mw->mr)
		atomic_dec_return_release(&mw->mr->windows);
	mw->mr = NULL;
	mw->key.valid = false;
}

static struct ibgw_mr *ibgw_mw_find_region(struct ibgw_qp *qp, const struct ibgw_send_wqe *send)
{
	int access = IB_ACCESS_MW_BIND | (send->key.access & WRITING ? IB_ACCESS_LOCAL_WRITE : 0);

	return ibgw_mr_find_user(qp->engine, qp->ib.pd, send->key.mr_key, send->wqe.address,
				 send->key.length, access);
}

bool ibgw_mw_bind(struct ibgw_qp *qp, struct ibgw_key *key, const struct ibgw_send_wqe *send)
{
	bool zero_based = send->key.access & IB_ZERO_BASED;
	struct ibgw_mr *mr = NULL;
	struct ibgw_mw *mw;

	lockdep_assert_held(&key->lock);
	if (key->kind != IBGW_KEY_WINDOW)
		return false;
	mw = container_of(key, struct ibgw_mw, key);
	/* Type 1 is rebound or unbound at will; type 2 must be invalidated first. */
	if (mw->ib.type == IB_MW_TYPE_2 ? key->valid || !send->key.length : zero_based)
		return false;
	if (send->key.length) {
		mr = ibgw_mw_find_region(qp, send);
		if (!mr || !atomic_inc_unless_negative(&mr->windows))
			return false;
	}

	ibgw_mw_unbind(mw);
	key->value = (key->value & ~KEY_TAG) | (send->key.new_key & KEY_TAG);
	if (!mr)
		return true;
	mw->mr = mr;
	mw->mr_address = send->wqe.address;
	mw->qp_serial = qp->serial;
	key->start = zero_based ? 0 : send->wqe.address;
	key->length = send->key.length;
	key->access = send->key.access & (WRITING | IB_ACCESS_REMOTE_READ);
	key->valid = true;
	return true;
}

static int ibgw_mw_alloc(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct ibgw_mw *mw = to_mw(ibmw);
	int err = ibgw_key_add(ibmw->pd, &mw->key, IBGW_KEY_WINDOW);

	ibmw->rkey = mw->key.value;
	return err;
}

/* Out of the table first, or a queued request could bind it again. */
static int ibgw_mw_dealloc(struct ib_mw *ibmw)
{
	struct ibgw_mw *mw = to_mw(ibmw);

	ibgw_key_remove(to_hca(ibmw->device), &mw->key);
	spin_lock_bh(&mw->key.lock);
	ibgw_mw_unbind(mw);
	spin_unlock_bh(&mw->key.lock);
	return 0;
}

const struct ib_device_ops ibgw_mw_ops = {
	.alloc_mw = ibgw_mw_alloc,
	.dealloc_mw = ibgw_mw_dealloc,
	INIT_RDMA_OBJ_SIZE(ib_mw, ibgw_mw, ib),
};
