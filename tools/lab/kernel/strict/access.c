// SPDX-License-Identifier: GPL-2.0-or-later
/* Stands in for an IOMMU: memory must still be mapped when the engine reaches for it. */
#include <linux/io.h>

#include "hca/memory/access.h"
#include "hca/memory/mr.h"
#include "strict.h"

typeof(ibgw_access_recv_write) __real_ibgw_access_recv_write, __wrap_ibgw_access_recv_write;
typeof(ibgw_access_remote_read) __real_ibgw_access_remote_read, __wrap_ibgw_access_remote_read;
typeof(ibgw_access_remote_write) __real_ibgw_access_remote_write, __wrap_ibgw_access_remote_write;
typeof(ibgw_access_send_read) __real_ibgw_access_send_read, __wrap_ibgw_access_send_read;
typeof(ibgw_access_send_write) __real_ibgw_access_send_write, __wrap_ibgw_access_send_write;

static bool strict_memory_faults(struct ib_pd *pd, void *memory, size_t len)
{
	dma_addr_t address = virt_to_phys(memory), end = address + len;
	size_t room;

	for (; address < end; address += room) {
		room = strict_dma_room(pd->device->dma_device, address);
		if (!room) {
			strict_warn(true, "%pad was unmapped while it was in use", &address);
			return true;
		}
	}
	return false;
}

static bool strict_region_faults(const struct ibgw_mr *mr, u64 address, u32 len)
{
	const struct ibgw_pages *pages = &mr->pages;
	u64 page = (address >> pages->shift) - (mr->key.start >> pages->shift);
	u32 piece, offset = address & (BIT(pages->shift) - 1);

	for (; len && page < pages->count; page++, offset = 0, len -= piece) {
		piece = min_t(u64, len, BIT(pages->shift) - offset);
		if (strict_memory_faults(mr->key.pd, pages->addresses[page] + offset, piece))
			return true;
	}
	return false;
}

/* What the key does not allow is left for the engine to refuse. */
static bool strict_key_faults(const struct ibgw_qp *qp, struct ib_pd *pd, u32 value, u64 address,
			      u32 len, int access)
{
	struct ibgw_key *key = is_strict(pd->device) ? ibgw_key_find(qp->engine, pd, value) : NULL;
	bool faults;

	if (!key)
		return false;
	ibgw_key_begin_access(key);
	if (!ibgw_key_grants(key, value, access) || !ibgw_key_covers(key, address, len))
		faults = false;
	else if (key->kind == IBGW_KEY_DMA)
		faults = strict_memory_faults(pd, (void *)(uintptr_t)address, len);
	else
		faults = strict_region_faults(container_of(key, struct ibgw_mr, key), address, len);
	ibgw_key_end_access(key);
	return faults;
}

static bool strict_list_faults(const struct ibgw_qp *qp, struct ib_pd *pd, const struct ib_sge *sge,
			       u32 count, u32 offset, u32 len)
{
	u32 skipped, piece;

	for (; count && len; count--, sge++, offset -= skipped, len -= piece) {
		skipped = min(offset, sge->length);
		piece = min(len, sge->length - skipped);
		if (piece && strict_key_faults(qp, pd, sge->lkey, sge->addr + skipped, piece, 0))
			return true;
	}
	return false;
}

static bool strict_send_faults(struct ibgw_transport *xp, const struct ibgw_wqe *wqe, u32 offset,
			       u32 len)
{
	const struct ibgw_send_wqe *send = ibgw_send_wqe_of(wqe);
	const struct ibgw_qp *qp = ibgw_qp_of(xp);

	return strict_list_faults(qp, qp->ib.pd, send->sge, send->num_sge, offset, len);
}

enum ib_wc_status __wrap_ibgw_access_send_read(struct ibgw_transport *xp,
					       const struct ibgw_wqe *wqe, u32 offset, void *data,
					       u32 len)
{
	if (strict_send_faults(xp, wqe, offset, len))
		return IB_WC_LOC_PROT_ERR;
	return __real_ibgw_access_send_read(xp, wqe, offset, data, len);
}

enum ib_wc_status __wrap_ibgw_access_send_write(struct ibgw_transport *xp,
						const struct ibgw_wqe *wqe, u32 offset,
						const void *data, u32 len)
{
	if (strict_send_faults(xp, wqe, offset, len))
		return IB_WC_LOC_PROT_ERR;
	return __real_ibgw_access_send_write(xp, wqe, offset, data, len);
}

enum ib_wc_status __wrap_ibgw_access_recv_write(struct ibgw_transport *xp, u32 offset,
						const void *data, u32 len)
{
	const struct ibgw_qp *qp = ibgw_qp_of(xp);

	if (strict_list_faults(qp, qp->rq->pd, qp->receive.sge, qp->receive.num_sge, offset, len))
		return IB_WC_LOC_PROT_ERR;
	return __real_ibgw_access_recv_write(xp, offset, data, len);
}

bool __wrap_ibgw_access_remote_read(struct ibgw_transport *xp, u32 rkey, u64 address, void *data,
				    u32 len)
{
	return !strict_key_faults(ibgw_qp_of(xp), ibgw_qp_of(xp)->ib.pd, rkey, address, len,
				  IB_ACCESS_REMOTE_READ) &&
	       __real_ibgw_access_remote_read(xp, rkey, address, data, len);
}

bool __wrap_ibgw_access_remote_write(struct ibgw_transport *xp, u32 rkey, u64 address,
				     const void *data, u32 len)
{
	return !strict_key_faults(ibgw_qp_of(xp), ibgw_qp_of(xp)->ib.pd, rkey, address, len,
				  IB_ACCESS_REMOTE_WRITE) &&
	       __real_ibgw_access_remote_write(xp, rkey, address, data, len);
}
