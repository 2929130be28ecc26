/* SPDX-License-Identifier: GPL-2.0-or-later */
/* On-demand paging, for kernels that can tell a driver of changes to a process's pages. */
#ifndef IBGW_HCA_MEMORY_ODP_H
#define IBGW_HCA_MEMORY_ODP_H

#include <linux/workqueue.h>

#include "hca/core/device.h"
#include "hca/core/objects.h"

extern const struct ib_device_ops ibgw_odp_ops;

static inline void ibgw_fault_cancel(struct ibgw_fault *fault)
{
	fault->cancelled = true;
	fault->failed = false;
	fault->receive_len = 0;
}

#ifdef CONFIG_MMU_NOTIFIER
int ibgw_odp_module_init(void);
void ibgw_odp_module_exit(void);
struct ibgw_odp *ibgw_odp_create(struct ibgw_hca *hca, u64 start, u64 length, u64 iova);
void ibgw_odp_destroy(struct ibgw_odp *odp);
void *ibgw_odp_locate(struct ibgw_qp *qp, const struct ibgw_mr *mr, u64 address, u64 extent,
		      bool write);
void ibgw_fault_init(struct ibgw_fault *fault);
#else
static inline int ibgw_odp_module_init(void)
{
	return 0;
}

static inline void ibgw_odp_module_exit(void)
{
}

static inline struct ibgw_odp *ibgw_odp_create(struct ibgw_hca *hca, u64 start, u64 length,
					       u64 iova)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static inline void ibgw_odp_destroy(struct ibgw_odp *odp)
{
}

static inline void *ibgw_odp_locate(struct ibgw_qp *qp, const struct ibgw_mr *mr, u64 address,
				    u64 extent, bool write)
{
	return NULL;
}

/* It is never queued, but flush_work() warns of a work item without a function. */
static inline void ibgw_odp_fault_work(struct work_struct *work)
{
}

static inline void ibgw_fault_init(struct ibgw_fault *fault)
{
	INIT_WORK(&fault->work, ibgw_odp_fault_work);
}
#endif

#endif /* IBGW_HCA_MEMORY_ODP_H */
