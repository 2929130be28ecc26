// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * On-demand paging: regions that pin nothing, and follow their process's page tables.
 *
 * An engine cannot sleep. When it misses a page, a worker faults that in, and the transport
 * engine tries again.
 */
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/mmu_notifier.h>
#include <linux/sched/mm.h>
#include <linux/wait_bit.h>

#include "access.h"
#include "hca/core/sched.h"
#include "mr.h"
#include "odp.h"
#include "transport/transport.h"

#define WRITABLE	1	/* a tag on the page's address */
#define BATCH		64
#define TRIES		4	/* copying on write changes a page once */
/* How much of a transfer's rest is faulted in with the page that was missed. */
#define READAHEAD	SZ_2M

struct ibgw_odp {
	struct mmu_interval_notifier notifier;
	struct ibgw_hca *hca;
	u64 to_user;		/* added to an address in the region, gives the process's */
	atomic_t faults;	/* that are under way; raised under an engine's lock */
	spinlock_t lock;	/* guards changes to the pages, and the notifier's sequence */
	struct xarray pages;	/* by the process's page number */
};

/* A process decides how long a fault takes, so no other work waits behind one. */
static struct workqueue_struct *fault_wq;

static bool ibgw_odp_invalidate(struct mmu_interval_notifier *notifier,
				const struct mmu_notifier_range *range, unsigned long sequence)
{
	struct ibgw_odp *odp = container_of(notifier, struct ibgw_odp, notifier);
	unsigned long number, erased = 0;
	void *entry;

	spin_lock_bh(&odp->lock);
	mmu_interval_set_seq(notifier, sequence);
	xa_for_each_range(&odp->pages, number, entry, PFN_DOWN(range->start),
			  PFN_DOWN(range->end - 1)) {
		xa_erase(&odp->pages, number);
		if (++erased % BATCH)
			continue;
		spin_unlock_bh(&odp->lock);
		spin_lock_bh(&odp->lock);
	}
	spin_unlock_bh(&odp->lock);
	/* Even with nothing erased: another invalidation may have done that, and still wait. */
	ibgw_hca_wait_for_engines(odp->hca);
	return true;
}

static const struct mmu_interval_notifier_ops notifier_ops = { .invalidate = ibgw_odp_invalidate };

struct ibgw_odp *ibgw_odp_create(struct ibgw_hca *hca, u64 start, u64 length, u64 iova)
{
	struct ibgw_odp *odp;
	int err;

	/* The whole address space would be an implicit region, which is not offered. */
	if (!length || length > TASK_SIZE || start > TASK_SIZE - length)
		return ERR_PTR(-EINVAL);
	odp = kzalloc(sizeof(*odp), GFP_KERNEL_ACCOUNT);
	if (!odp)
		return ERR_PTR(-ENOMEM);
	odp->hca = hca;
	odp->to_user = start - iova;
	spin_lock_init(&odp->lock);
	xa_init_flags(&odp->pages, XA_FLAGS_ACCOUNT | XA_FLAGS_LOCK_BH);
	err = mmu_interval_notifier_insert(&odp->notifier, current->mm, start & PAGE_MASK,
					   PAGE_ALIGN(offset_in_page(start) + length),
					   &notifier_ops);
	if (err) {
		kfree(odp);
		return ERR_PTR(err);
	}
	return odp;
}

/* Its key is gone, so no new fault starts. */
void ibgw_odp_destroy(struct ibgw_odp *odp)
{
	wait_var_event(&odp->faults, !atomic_read_acquire(&odp->faults));
	mmu_interval_notifier_remove(&odp->notifier);
	xa_destroy(&odp->pages);
	kfree(odp);
}

static void ibgw_odp_end_fault(struct ibgw_odp *odp)
{
	if (atomic_dec_and_test(&odp->faults))
		wake_up_var(&odp->faults);
}

static void ibgw_odp_store_page(struct ibgw_odp *odp, unsigned long number, struct page *page,
				bool write)
{
	void *entry = xa_tag_pointer(page_address(page), write ? WRITABLE : 0);

	lockdep_assert_held(&odp->lock);
	/* An entry that is there is for this page, and may allow more. */
	if (write || !xa_load(&odp->pages, number))
		xa_store(&odp->pages, number, entry, GFP_NOWAIT | __GFP_NOWARN);
}

/*
 * Returns how many pages it got, from @number on, or -EAGAIN if they changed meanwhile. They are
 * dirty if @flags asks to write, and nothing cleans them without calling ibgw_odp_invalidate(), so
 * no reference is kept.
 */
static long ibgw_odp_map_batch(struct ibgw_odp *odp, unsigned long number, unsigned long count,
			       unsigned int flags)
{
	unsigned long sequence = mmu_interval_read_begin(&odp->notifier);
	struct mm_struct *mm = odp->notifier.mm;
	struct page *pages[BATCH];
	long got, i;
	int err = 0;

	mmap_read_lock(mm);
	got = ibgw_get_user_pages_remote(mm, PFN_PHYS(number), min_t(unsigned long, count, BATCH),
					 flags, pages);
	mmap_read_unlock(mm);
	for (i = 0; i < got && !err; i++)
		err = xa_reserve_bh(&odp->pages, number + i, GFP_KERNEL | __GFP_NOWARN);

	spin_lock_bh(&odp->lock);
	if (!err && got > 0 && mmu_interval_read_retry(&odp->notifier, sequence))
		err = -EAGAIN;
	for (i = 0; i < got && !err; i++)
		ibgw_odp_store_page(odp, number + i, pages[i], flags & FOLL_WRITE);
	spin_unlock_bh(&odp->lock);
	for (i = 0; i < got; i++)
		put_page(pages[i]);
	cond_resched();
	return err ?: got;
}

/* Returns the bytes from @address on that it has dealt with. */
static u64 ibgw_odp_map_range(struct ibgw_odp *odp, u64 address, u64 len, unsigned int flags)
{
	unsigned long start = address + odp->to_user, end = PFN_UP(start + len);
	unsigned long number = PFN_DOWN(start);
	struct mem_cgroup *memcg, *previous;
	unsigned int tries;
	long got;

	if (!mmget_not_zero(odp->notifier.mm))
		return 0;
	/* The process pays for the table, also when a worker fills it. */
	memcg = get_mem_cgroup_from_mm(odp->notifier.mm);
	previous = set_active_memcg(memcg);
	while (number < end && !fatal_signal_pending(current)) {
		for (tries = 0, got = -EAGAIN; got == -EAGAIN && tries < TRIES; tries++)
			got = ibgw_odp_map_batch(odp, number, end - number, flags);
		/* A page that keeps changing is passed over, and the engine will miss it again. */
		if (got <= 0 && got != -EAGAIN && !(flags & FOLL_NOFAULT))
			break;
		number += max(got, 1L);
	}
	set_active_memcg(previous);
	mem_cgroup_put(memcg);
	mmput(odp->notifier.mm);
	return clamp_t(s64, PFN_PHYS(number) - start, 0, len);
}

static void ibgw_odp_fault_work(struct work_struct *work)
{
	struct ibgw_qp *qp = container_of(work, struct ibgw_qp, fault.work);
	struct ibgw_fault *fault = &qp->fault;
	struct ibgw_odp *odp = fault->odp;
	bool mapped = ibgw_odp_map_range(odp, fault->address, fault->len,
					 fault->write ? FOLL_WRITE : 0);

	spin_lock_bh(&qp->engine->lock);
	fault->odp = NULL;
	fault->failed = !mapped && !fault->cancelled;
	if (!mapped)
		fault->receive_len = 0;
	/* A packet may span many buffers, and its sender has only a few retries. */
	if (fault->receive_len)
		ibgw_access_probe_recv(qp);
	if (!fault->odp)
		ibgw_transport_resume(&qp->xp);
	spin_unlock_bh(&qp->engine->lock);
	ibgw_odp_end_fault(odp);
	ibgw_qp_wake(qp);
}

void ibgw_fault_init(struct ibgw_fault *fault)
{
	INIT_WORK(&fault->work, ibgw_odp_fault_work);
}

/* A QP has one fault at a time. Whatever else it misses meanwhile, it tries again afterwards. */
static void ibgw_odp_start_fault(struct ibgw_qp *qp, const struct ibgw_mr *mr, u64 address,
				 u64 extent, bool write)
{
	struct ibgw_fault *fault = &qp->fault;

	if (fault->failed && fault->key == mr->key.value && fault->address == address &&
	    fault->write == write) {
		fault->failed = false;
		return;
	}
	fault->missed = true;
	if (fault->odp)
		return;
	atomic_inc(&mr->odp->faults);
	fault->odp = mr->odp;
	fault->key = mr->key.value;
	fault->address = address;
	fault->len = min_t(u64, extent, READAHEAD);
	fault->write = write;
	fault->failed = false;
	fault->cancelled = false;
	queue_work(fault_wq, &fault->work);
}

/* Good to the end of its page, under the engine's lock. The transfer goes on for @extent bytes. */
void *ibgw_odp_locate(struct ibgw_qp *qp, const struct ibgw_mr *mr, u64 address, u64 extent,
		      bool write)
{
	void *entry = xa_load(&mr->odp->pages, PFN_DOWN(address + mr->odp->to_user));

	lockdep_assert_held(&qp->engine->lock);
	if (entry && (!write || xa_pointer_tag(entry) == WRITABLE))
		return xa_untag_pointer(entry) + offset_in_page(address);
	ibgw_odp_start_fault(qp, mr, address, min(extent, mr->key.start + mr->key.length - address),
			     write);
	return NULL;
}

static struct ibgw_odp *ibgw_odp_get_for_advice(struct ib_pd *pd, const struct ib_sge *sge,
						int access)
{
	/* Any engine's lock keeps a key from being freed. */
	struct ibgw_engine *engine = ibgw_hca_engine(to_hca(pd->device), raw_smp_processor_id());
	struct ibgw_odp *odp;
	struct ibgw_mr *mr;

	spin_lock_bh(&engine->lock);
	mr = ibgw_mr_find_user(engine, pd, sge->lkey, sge->addr, sge->length, access);
	odp = mr ? mr->odp : NULL;
	if (odp)
		atomic_inc(&odp->faults);
	spin_unlock_bh(&engine->lock);
	return odp;
}

/* It is always done at once, but only a caller that asks to wait hears of missing memory. */
static int ibgw_odp_advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
			      struct ib_sge *list, u32 count, struct uverbs_attr_bundle *attrs)
{
	static const unsigned int faults[] = {
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH] = 0,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE] = FOLL_WRITE,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT] = FOLL_NOFAULT,
	};
	const struct ib_sge *sge;

	if (advice >= ARRAY_SIZE(faults))
		return -EOPNOTSUPP;
	for (sge = list; sge < list + count; sge++) {
		int access = faults[advice] & FOLL_WRITE ? IB_ACCESS_LOCAL_WRITE : 0;
		struct ibgw_odp *odp = ibgw_odp_get_for_advice(pd, sge, access);
		u64 mapped;

		if (!odp)
			return -EINVAL;
		mapped = ibgw_odp_map_range(odp, sge->addr, sge->length, faults[advice]);
		ibgw_odp_end_fault(odp);
		if (mapped < sge->length && flags & IB_UVERBS_ADVISE_MR_FLAG_FLUSH)
			return -EFAULT;
	}
	return 0;
}

const struct ib_device_ops ibgw_odp_ops = {
	.advise_mr = ibgw_odp_advise_mr,
};

int ibgw_odp_module_init(void)
{
	fault_wq = alloc_workqueue("ibgw_fault", WQ_UNBOUND, WQ_MAX_ACTIVE);
	return fault_wq ? 0 : -ENOMEM;
}

void ibgw_odp_module_exit(void)
{
	destroy_workqueue(fault_wq);
}
