/* SPDX-License-Identifier: GPL-2.0-or-later */
/* On-demand paging, for kernels that can tell a driver of changes to a process's pages. */
#ifndef IBGW_HCA_ODP_H
#define IBGW_HCA_ODP_H

#include <linux/workqueue.h>

struct ibgw_hca;
struct ibgw_mr;
struct ibgw_odp;
struct ibgw_qp;

/* A QP's latest page fault. Guarded by hca->lock, but the worker reads it while odp is set. */
struct ibgw_fault {
	struct work_struct work;
	struct ibgw_odp *odp;
	u64 address;
	u32 len;
	u32 key;
	u32 receive_offset;	/* of a packet whose receive has missed a page, */
	u32 receive_len;	/* or zero */
	bool write;
	bool forgotten;		/* the QP has been reset since */
	bool failed;		/* so the same access fails when it is tried again */
	bool missed;		/* the access that has just failed is to be tried again */
};

extern const struct ib_device_ops ibgw_odp_ops;
/* A process decides how long a fault takes, so no other work waits behind one. */
extern struct workqueue_struct *ibgw_fault_queue;

static inline void ibgw_fault_forget(struct ibgw_fault *fault)
{
	fault->forgotten = true;
	fault->failed = false;
	fault->receive_len = 0;
}

#ifdef CONFIG_MMU_NOTIFIER
struct ibgw_odp *ibgw_odp_create(struct ibgw_hca *hca, u64 start, u64 length, u64 iova);
void ibgw_odp_destroy(struct ibgw_odp *odp);
void *ibgw_odp_locate(struct ibgw_qp *qp, const struct ibgw_mr *mr, u64 address, u64 extent,
		      bool write);
void ibgw_fault_init(struct ibgw_fault *fault);
#else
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

static inline void ibgw_fault_init(struct ibgw_fault *fault)
{
	INIT_WORK(&fault->work, NULL);
}
#endif

#endif /* IBGW_HCA_ODP_H */
