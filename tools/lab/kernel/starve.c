// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Fails the module's allocations, each in turn. The kernel's own injection cannot fail per-CPU
 * memory, nor count across the contexts that a connection is made in.
 *
 * Writing 1 to the parameter `starve` starts a trial, in which the first allocation that has never
 * failed does so. Writing 0 ends it. It reads as where that happened, or as nothing. An allocation
 * is known by the module's part of its call stack, and by whether it is the first, second or third
 * of the trial with that stack. Kbuild has the linker wrap the functions that are listed here.
 */
#include <linux/jhash.h>
#include <linux/module.h>
#include <linux/stacktrace.h>
#include <linux/xarray.h>

#include "strict/strict.h"

#define DEPTH	12
#define REPEATS	3
#define STACKS	4096

static DEFINE_RAW_SPINLOCK(lock);	/* guards the rest */
static bool armed;
static unsigned long victim[3];
static struct stack {
	u32 hash;
	u8 seen;	/* in this trial */
	u8 failed;
} stacks[STACKS];

static struct stack *find(u32 hash)
{
	u32 slot = hash % STACKS;

	while (stacks[slot].hash && stacks[slot].hash != hash)
		slot = (slot + 1) % STACKS;
	stacks[slot].hash = hash;
	return &stacks[slot];
}

static noinline bool starved(void)
{
	unsigned long trace[DEPTH] = {}, flags;
	unsigned int depth = 0, saved;
	struct stack *stack;
	bool fails;

	if (!READ_ONCE(armed))
		return false;
	saved = stack_trace_save(trace, DEPTH, 2);
	while (depth < saved && within_module(trace[depth], THIS_MODULE))
		depth++;

	raw_spin_lock_irqsave(&lock, flags);
	stack = find(jhash(trace, depth * sizeof(*trace), 0) ?: 1);
	fails = armed && stack->seen < REPEATS && ++stack->seen > stack->failed;
	if (fails) {
		stack->failed++;
		WRITE_ONCE(armed, false);
		memcpy(victim, trace, sizeof(victim));
	}
	raw_spin_unlock_irqrestore(&lock, flags);
	return fails;
}

static int start_or_end(const char *text, const struct kernel_param *param)
{
	struct stack *stack;

	raw_spin_lock_irq(&lock);
	WRITE_ONCE(armed, *text == '1');
	for (stack = stacks; stack < stacks + STACKS; stack++)
		stack->seen = 0;
	if (armed)
		victim[0] = 0;
	raw_spin_unlock_irq(&lock);
	return 0;
}

static int tell(char *text, const struct kernel_param *param)
{
	return victim[0] ? sprintf(text, "%ps < %ps < %ps", (void *)victim[0], (void *)victim[1],
				   (void *)victim[2]) : 0;
}

module_param_call(starve, start_or_end, tell, NULL, 0600);

/* The lab is x86-64, where one signature does for all that have up to six arguments. */
typedef long wrapped(long a, long b, long c, long d, long e, long f);

#define STARVE(name, failure)							\
	wrapped __real_##name, __wrap_##name;					\
	long __wrap_##name(long a, long b, long c, long d, long e, long f)	\
	{									\
		return starved() ? (long)(failure) : __real_##name(a, b, c, d, e, f); \
	}

STARVE(___pskb_trim, -ENOMEM)
STARVE(__alloc_skb, 0)
STARVE(__ib_alloc_pd, -ENOMEM)
STARVE(__ib_create_cq, -ENOMEM)
STARVE(__kmalloc_cache_noprof, 0)
STARVE(__kmalloc_large_noprof, 0)
STARVE(__kmalloc_noprof, 0)
STARVE(__kvmalloc_node_noprof, 0)
STARVE(__napi_alloc_frag_align, 0)
STARVE(__neigh_create, -ENOBUFS)
STARVE(__netdev_alloc_skb, 0)
STARVE(__pskb_pull_tail, 0)
STARVE(__vmalloc_noprof, 0)
STARVE(__xa_alloc, -ENOMEM)
STARVE(__xa_alloc_cyclic, -ENOMEM)
STARVE(__xa_insert, -ENOMEM)
STARVE(__xa_store, XA_ERROR(-ENOMEM))
STARVE(_ib_alloc_device, 0)
STARVE(alloc_netdev_dummy, 0)
STARVE(alloc_netdev_mqs, 0)
STARVE(alloc_workqueue, 0)
STARVE(build_skb, 0)
STARVE(dev_mc_add, -ENOMEM)
STARVE(ib_alloc_mr, -ENOMEM)
STARVE(ib_create_cm_id, -ENOMEM)
STARVE(ib_create_qp_kernel, -ENOMEM)
STARVE(ib_create_srq_user, -ENOMEM)
STARVE(ib_umem_get, -ENOMEM)
STARVE(kmemdup_noprof, 0)
STARVE(napi_build_skb, 0)
STARVE(page_pool_alloc_pages, 0)
STARVE(page_pool_create, -ENOMEM)
STARVE(pcpu_alloc_noprof, 0)
STARVE(pskb_expand_head, -ENOMEM)
STARVE(rdma_alloc_hw_stats_struct, 0)
STARVE(rdma_create_ah, -ENOMEM)
STARVE(rdma_user_mmap_entry_insert, -ENOMEM)
STARVE(register_netdev, -ENOMEM)
STARVE(rhashtable_init_noprof, -ENOMEM)
STARVE(skb_clone, 0)
STARVE(sock_create_kern, -ENOMEM)
STARVE(vm_insert_page, -ENOMEM)

/* The linker gives a function one wrapper, which the strict device needs too. */
typeof(ib_register_device) __wrap_ib_register_device;

int __wrap_ib_register_device(struct ib_device *ibdev, const char *name, struct device *dma_device)
{
	return starved() ? -ENOMEM : strict_register_device(ibdev, name, dma_device);
}
