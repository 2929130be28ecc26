// SPDX-License-Identifier: GPL-2.0-or-later
/* Keys and memory regions. */
#include <linux/random.h>
#include <rdma/ib_umem.h>

#include "hca/core/quota.h"
#include "hca/core/sched.h"
#include "mr.h"
#include "mw.h"
#include "odp.h"
#include "wire/headers.h"

#define KEY_INDEX_SHIFT	8
#define KEY_INDEXES	XA_LIMIT(1, IBGW_24_BITS)
#define REMOTE_ACCESS	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)
#define KNOWN_ACCESS	(REMOTE_ACCESS | IB_ACCESS_LOCAL_WRITE | IB_ACCESS_MW_BIND | \
			 IB_ACCESS_HUGETLB | IB_ACCESS_ON_DEMAND | IB_ACCESS_FLUSH_GLOBAL | \
			 IB_ACCESS_OPTIONAL)

/* Publishes @key, so whatever it grants must be ready. */
int ibgw_key_add(struct ib_pd *pd, struct ibgw_key *key, enum ibgw_key_kind kind)
{
	struct ibgw_hca *hca = to_hca(pd->device);
	int err = ibgw_hca_quota_charge(pd->device, IBGW_OBJECT_KEY);
	u32 index;

	if (err)
		return err;
	err = xa_alloc_cyclic(&hca->keys, &index, NULL, KEY_INDEXES, &hca->next_key, GFP_KERNEL);
	if (err < 0) {
		ibgw_hca_quota_uncharge(pd->device, IBGW_OBJECT_KEY);
		return err;
	}
	key->kind = kind;
	key->pd = pd;
	spin_lock_init(&key->lock);
	key->value = index << KEY_INDEX_SHIFT | get_random_u8();
	xa_store(&hca->keys, index, key, GFP_KERNEL);
	return 0;
}

void ibgw_key_remove(struct ibgw_hca *hca, struct ibgw_key *key)
{
	xa_erase(&hca->keys, key->value >> KEY_INDEX_SHIFT);
	ibgw_hca_wait_for_engines(hca);
	ibgw_hca_quota_uncharge(&hca->ibdev, IBGW_OBJECT_KEY);
}

/* By index alone: the caller compares the rest of the value, and checks that it is valid. */
struct ibgw_key *ibgw_key_find(struct ibgw_engine *engine, struct ib_pd *pd, u32 value)
{
	struct ibgw_key *key = xa_load(&engine->hca->keys, value >> KEY_INDEX_SHIFT);

	lockdep_assert_held(&engine->lock);
	return key && key->pd == pd ? key : NULL;
}

/* The process's region that has this key, allows all of @access and covers the range. */
struct ibgw_mr *ibgw_mr_find_user(struct ibgw_engine *engine, struct ib_pd *pd, u32 value,
				  u64 address, u64 len, int access)
{
	struct ibgw_key *key = ibgw_key_find(engine, pd, value);

	if (!key || key->kind != IBGW_KEY_USER || !ibgw_key_grants(key, value, access) ||
	    !ibgw_key_covers(key, address, len))
		return NULL;
	return container_of(key, struct ibgw_mr, key);
}

/* Only a key that a work request can change. */
static struct ibgw_key *ibgw_key_find_mutable(struct ibgw_qp *qp, u32 value)
{
	struct ibgw_key *key = ibgw_key_find(qp->engine, qp->ib.pd, value);

	return key && ibgw_key_is_mutable(key) ? key : NULL;
}

static bool ibgw_key_invalidate(struct ibgw_qp *qp, struct ibgw_key *key, u32 value, bool remote)
{
	lockdep_assert_held(&key->lock);
	if (key->valid && key->value != value)
		return false;
	if (key->kind == IBGW_KEY_WINDOW) {
		struct ibgw_mw *mw = container_of(key, struct ibgw_mw, key);

		/* The owner may use any QP of the domain, since the window's own may be gone. */
		if (mw->ib.type != IB_MW_TYPE_2 ||
		    (remote && key->valid && mw->qp_serial != qp->serial))
			return false;
		ibgw_mw_unbind(mw);
	}
	key->valid = false;
	return true;
}

/* For the far end of @xp. */
bool ibgw_key_invalidate_remote(struct ibgw_transport *xp, u32 value)
{
	struct ibgw_key *key = ibgw_key_find_mutable(ibgw_qp_of(xp), value);
	bool done;

	if (!key)
		return false;
	spin_lock(&key->lock);
	done = ibgw_key_invalidate(ibgw_qp_of(xp), key, value, true);
	spin_unlock(&key->lock);
	return done;
}

static bool ibgw_mr_register_fast(struct ibgw_key *key, const struct ibgw_send_wqe *send)
{
	struct ibgw_mr *mr;

	lockdep_assert_held(&key->lock);
	if (key->kind != IBGW_KEY_FAST || (key->value ^ send->key.new_key) >> KEY_INDEX_SHIFT)
		return false;
	mr = container_of(key, struct ibgw_mr, key);
	mr->pages.shift = mr->mapped.shift;
	mr->pages.count = mr->mapped.count;
	memcpy(mr->pages.addresses, mr->mapped.addresses, mr->pages.count * sizeof(void *));
	key->value = send->key.new_key;
	key->access = send->key.access;
	key->start = send->wqe.address;
	key->length = send->key.length;
	key->valid = true;
	return true;
}

/* The lock waits for the other engines' accesses, so none outlasts the completion. */
enum ib_wc_status ibgw_key_execute_wqe(struct ibgw_transport *xp, const struct ibgw_wqe *wqe)
{
	const struct ibgw_send_wqe *send = ibgw_send_wqe_of(wqe);
	struct ibgw_qp *qp = ibgw_qp_of(xp);
	struct ibgw_key *key = ibgw_key_find_mutable(qp, wqe->key);
	bool done = false;

	if (key) {
		spin_lock(&key->lock);
		if (wqe->opcode == IB_WR_BIND_MW)
			done = ibgw_mw_bind(qp, key, send);
		else if (wqe->opcode == IB_WR_REG_MR)
			done = ibgw_mr_register_fast(key, send);
		else
			done = ibgw_key_invalidate(qp, key, wqe->key, false);
		spin_unlock(&key->lock);
	}
	if (done)
		return IB_WC_SUCCESS;
	return wqe->opcode == IB_WR_BIND_MW ? IB_WC_MW_BIND_ERR : IB_WC_LOC_QP_OP_ERR;
}

static struct ibgw_mr *ibgw_mr_new(size_t pages, size_t mapped)
{
	struct ibgw_mr *mr = kvzalloc(struct_size(mr, addresses, pages + mapped),
				      GFP_KERNEL_ACCOUNT);

	if (!mr)
		return NULL;
	mr->max_pages = pages;
	mr->pages = (struct ibgw_pages) { mr->addresses, .shift = PAGE_SHIFT };
	mr->mapped = (struct ibgw_pages) { mr->addresses + pages, .shift = PAGE_SHIFT };
	return mr;
}

static void ibgw_mr_free(struct ibgw_mr *mr)
{
	if (mr->odp)
		ibgw_odp_destroy(mr->odp);
	ib_umem_release(mr->umem);
	kvfree(mr);
}

/* ib_core frees nothing of an MR itself, so this frees it on failure. */
static struct ib_mr *ibgw_mr_publish(struct ib_pd *pd, struct ibgw_mr *mr, enum ibgw_key_kind kind)
{
	int err = ibgw_key_add(pd, &mr->key, kind);

	if (err) {
		ibgw_mr_free(mr);
		return ERR_PTR(err);
	}
	mr->ib.lkey = mr->key.value;
	mr->ib.rkey = mr->key.value;
	return &mr->ib;
}

/* Its addresses are kernel pointers, so the far end never gets to choose one. */
static struct ib_mr *ibgw_mr_get_dma(struct ib_pd *pd, int access)
{
	struct ibgw_mr *mr;

	if (access & ~IB_ACCESS_LOCAL_WRITE)
		return ERR_PTR(-EOPNOTSUPP);
	mr = ibgw_mr_new(0, 0);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->key = (struct ibgw_key) { .valid = true, .access = access, .length = U64_MAX };
	return ibgw_mr_publish(pd, mr, IBGW_KEY_DMA);
}

/* Virtual DMA excludes high memory, so every page has an address. */
static struct ibgw_mr *ibgw_mr_pin(struct ib_pd *pd, u64 start, u64 length, int access)
{
	struct ib_umem *umem = ib_umem_get_va(pd->device, start, length, access);
	struct sg_page_iter iter;
	struct ibgw_mr *mr;

	if (IS_ERR(umem))
		return ERR_CAST(umem);
	mr = ibgw_mr_new(ib_umem_num_pages(umem), 0);
	if (!mr) {
		ib_umem_release(umem);
		return ERR_PTR(-ENOMEM);
	}

	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0)
		if (mr->pages.count < mr->max_pages)
			mr->addresses[mr->pages.count++] = page_address(sg_page_iter_page(&iter));
	mr->umem = umem;
	return mr;
}

static struct ibgw_mr *ibgw_mr_new_odp(struct ib_pd *pd, u64 start, u64 length, u64 iova)
{
	struct ibgw_odp *odp = ibgw_odp_create(to_hca(pd->device), start, length, iova);
	struct ibgw_mr *mr;

	if (IS_ERR(odp))
		return ERR_CAST(odp);
	mr = ibgw_mr_new(0, 0);
	if (!mr) {
		ibgw_odp_destroy(odp);
		return ERR_PTR(-ENOMEM);
	}
	mr->odp = odp;
	return mr;
}

static struct ib_mr *ibgw_mr_reg_user(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				      IBGW_REG_MR_REQUEST)
{
	struct ibgw_mr *mr;

	if (access & ~KNOWN_ACCESS)
		return ERR_PTR(-EOPNOTSUPP);
	if (offset_in_page(start ^ iova) || iova + length < iova)
		return ERR_PTR(-EINVAL);
	mr = access & IB_ACCESS_ON_DEMAND ? ibgw_mr_new_odp(pd, start, length, iova) :
					    ibgw_mr_pin(pd, start, length, access);
	if (IS_ERR(mr))
		return ERR_CAST(mr);
	mr->key = (struct ibgw_key) { .valid = true, .access = access, .start = iova,
				      .length = length };
	return ibgw_mr_publish(pd, mr, IBGW_KEY_USER);
}

static struct ib_mr *ibgw_mr_alloc(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	struct ibgw_mr *mr;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (max_pages > IBGW_MAX_FAST_PAGES)
		return ERR_PTR(-EINVAL);
	mr = ibgw_mr_new(max_pages, max_pages);
	return mr ? ibgw_mr_publish(pd, mr, IBGW_KEY_FAST) : ERR_PTR(-ENOMEM);
}

static int ibgw_mr_add_page(struct ib_mr *ibmr, u64 address)
{
	struct ibgw_mr *mr = to_mr(ibmr);

	if (mr->mapped.count == mr->max_pages)
		return -ENOMEM;
	mr->mapped.addresses[mr->mapped.count++] = (void *)(uintptr_t)address;
	return 0;
}

/* The key may still be valid, so the engine keeps to its old pages until it is registered again. */
static int ibgw_mr_map_sg(struct ib_mr *ibmr, struct scatterlist *sg, int count,
			  unsigned int *offset)
{
	struct ibgw_mr *mr = to_mr(ibmr);

	/* An atomic's word may not span two pages. */
	if (mr->key.kind != IBGW_KEY_FAST || !is_power_of_2(ibmr->page_size) ||
	    ibmr->page_size < IBGW_ATOMIC_LEN)
		return -EINVAL;
	mr->mapped.shift = ilog2(ibmr->page_size);
	mr->mapped.count = 0;
	return ib_sg_to_pages(ibmr, sg, count, offset, ibgw_mr_add_page);
}

static int ibgw_mr_dereg(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct ibgw_mr *mr = to_mr(ibmr);

	if (atomic_cmpxchg(&mr->windows, 0, -1))
		return -EBUSY;
	ibgw_key_remove(to_hca(ibmr->device), &mr->key);
	ibgw_mr_free(mr);
	return 0;
}

const struct ib_device_ops ibgw_mr_ops = {
	.alloc_mr = ibgw_mr_alloc,
	.dereg_mr = ibgw_mr_dereg,
	.get_dma_mr = ibgw_mr_get_dma,
	.map_mr_sg = ibgw_mr_map_sg,
	.reg_user_mr = ibgw_mr_reg_user,
};
