// SPDX-License-Identifier: GPL-2.0-or-later
/* The strict device's memory regions, whose page lists hold DMA addresses. */
#include <linux/io.h>

#include "hca/memory/mr.h"
#include "strict.h"

typeof(ibgw_key_execute_wqe) __real_ibgw_key_execute_wqe, __wrap_ibgw_key_execute_wqe;

/* The low byte of a key changes with each registration. */
static unsigned long strict_mr_index(const struct ib_mr *mr)
{
	return mr->lkey >> BITS_PER_BYTE;
}

/* A process has no way to sync a bounce buffer. */
static struct ib_mr *strict_mr_reg_user(struct ib_pd *pd, u64 start, u64 length, u64 iova,
					int access, IBGW_REG_MR_REQUEST)
{
	return ERR_PTR(-EOPNOTSUPP);
}

/* Takes the region's place in first_offsets, so that mapping need not allocate. */
static struct ib_mr *strict_mr_alloc(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	struct ib_mr *mr = ibgw_mr_ops.alloc_mr(pd, type, max_pages);
	int err;

	if (IS_ERR(mr))
		return mr;
	err = xa_insert_irq(&to_strict_device(pd->device)->first_offsets, strict_mr_index(mr),
			    xa_mk_value(0), GFP_KERNEL);
	if (!err)
		return mr;
	mr->device = pd->device;
	ibgw_mr_ops.dereg_mr(mr, NULL);
	return ERR_PTR(err);
}

static int strict_mr_dereg(struct ib_mr *mr, struct ib_udata *udata)
{
	might_sleep();
	xa_erase_irq(&to_strict_device(mr->device)->first_offsets, strict_mr_index(mr));
	return ibgw_mr_ops.dereg_mr(mr, udata);
}

static bool strict_mr_list_is_mapped(struct device *dev, struct scatterlist *list, int count)
{
	struct scatterlist *sg;
	int i;

	for_each_sg(list, sg, count, i) {
		if (strict_dma_room(dev, sg_dma_address(sg)) < sg_dma_len(sg)) {
			strict_warn(true, "a region's %u bytes at %pad are not mapped",
				    sg_dma_len(sg), &sg_dma_address(sg));
			return false;
		}
	}
	return true;
}

static int strict_mr_map_sg(struct ib_mr *mr, struct scatterlist *sg, int count,
			    unsigned int *offset)
{
	struct xarray *offsets = &to_strict_device(mr->device)->first_offsets;
	struct ibgw_pages *pages = &to_mr(mr)->mapped;
	unsigned long flags;
	int mapped, err;
	size_t i;

	if (!is_power_of_2(mr->page_size) || !(mr->page_size & mr->device->attrs.page_size_cap))
		return -EINVAL;
	if (!strict_mr_list_is_mapped(mr->device->dma_device, sg, count))
		return -EFAULT;
	mapped = ibgw_mr_ops.map_mr_sg(mr, sg, count, offset);
	if (mapped < 0)
		return mapped;
	for (i = 0; i < pages->count; i++)
		pages->addresses[i] = phys_to_virt((uintptr_t)pages->addresses[i]);

	xa_lock_irqsave(offsets, flags);
	err = xa_err(__xa_store(offsets, strict_mr_index(mr), xa_mk_value(mr->iova % mr->page_size),
				GFP_NOWAIT));
	xa_unlock_irqrestore(offsets, flags);
	return err ?: mapped;
}

/* Hardware finds a region's first byte in its first page by the low bits of the iova. */
int strict_mr_check_iova(struct ib_mr *mr)
{
	unsigned long first = xa_to_value(xa_load(&to_strict_device(mr->device)->first_offsets,
						  strict_mr_index(mr)));

	if ((mr->iova & (mr->page_size - 1)) == first)
		return 0;
	strict_warn(true, "the iova %#llx is for memory at offset %#lx of a page", mr->iova, first);
	return -EINVAL;
}

/* Only the engine knows whether a key is valid, since the far end can invalidate it too. */
enum ib_wc_status __wrap_ibgw_key_execute_wqe(struct ibgw_transport *xp, const struct ibgw_wqe *wqe)
{
	struct ib_pd *pd = ibgw_qp_of(xp)->ib.pd;
	const struct ibgw_key *key;

	if (is_strict(pd->device) && wqe->opcode == IB_WR_REG_MR) {
		key = ibgw_key_find(ibgw_qp_of(xp)->engine, pd, wqe->key);
		if (key && key->valid) {
			ibdev_warn_ratelimited(pd->device, "key %#x is still valid\n", key->value);
			return IB_WC_MW_BIND_ERR;
		}
	}
	return __real_ibgw_key_execute_wqe(xp, wqe);
}

void strict_mr_set_ops(struct ib_device *ibdev)
{
	ibdev->ops.alloc_mr = strict_mr_alloc;
	ibdev->ops.dereg_mr = strict_mr_dereg;
	ibdev->ops.map_mr_sg = strict_mr_map_sg;
	ibdev->ops.reg_user_mr = strict_mr_reg_user;
}
