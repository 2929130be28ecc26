// SPDX-License-Identifier: GPL-2.0-or-later
/* The kernel's functions that the fuzzed code calls. Buffers are linear, and nothing runs later. */
#include <linux/hrtimer.h>
#include <linux/random.h>

#include "entry.h"
#include "fuzz.h"
#include "link/carrier.h"
#include "link/internal.h"
#include "sanitizer.h"
#include "wire/crc.h"
#include "wire/template.h"

#define RED_ZONE 64

typeof(jiffies) jiffies;
struct pcpu_hot pcpu_hot;
struct workqueue_struct *system_highpri_wq;

static long live_buffers;
static u32 random_state;

void fuzz_failed(const char *claim, const char *file, int line)
{
	dprintf(2, "%s:%d: `%s` does not hold\n", file, line, claim);
	abort();
}

long fuzz_idle(void)
{
	return 0;
}

void fuzz_unreached(void)
{
	fuzz_failed("nothing in FUZZ_UNREACHED is called", __FILE__, __LINE__);
}

void fuzz_start(void)
{
	ibgw_crc_init();
	ibgw_templates_init();
}

void fuzz_input(const unsigned char *data, unsigned long len)
{
	jiffies = INITIAL_JIFFIES;
	random_state = 1;
	fuzz(data, len);
	MUST(!live_buffers);
}

u8 *fuzz_copy(const void *data, size_t len, size_t headroom)
{
	u8 *copy = calloc(1, headroom + len);

	memcpy(copy + headroom, data, len);
	return copy;
}

void *__kmalloc_cache_noprof(struct kmem_cache *cache, gfp_t flags, size_t size)
{
	return calloc(1, size);
}

kmem_buckets kmalloc_caches[NR_KMALLOC_TYPES];

void kfree(const void *object)
{
	free((void *)object);
}

u32 get_random_u32(void)
{
	random_state = random_state * 1664525 + 1013904223;
	return random_state;
}

/* Small, so that a fuzzer can find the ID of a query and answer it. */
u64 get_random_u64(void)
{
	return random_state++;
}

u32 crc32_le(u32 crc, const u8 *data, size_t len)
{
	return ~crc32_z(~crc, data, len);
}

u32 ibgw_crc32(u32 crc, const u8 *data, size_t len)
{
	return crc32_le(crc, data, len);
}

struct sk_buff *__alloc_skb(unsigned int size, gfp_t priority, int flags, int node)
{
	struct sk_buff *skb = calloc(1, sizeof(*skb));

	skb->end = ALIGN(size, RED_ZONE) + RED_ZONE;
	skb->head = calloc(1, skb->end + sizeof(struct skb_shared_info));
	skb->data = skb->head;
	__asan_poison_memory_region(skb->head + size, skb->end - size);
	live_buffers++;
	return skb;
}

struct sk_buff *fuzz_skb(const void *data, size_t len)
{
	struct sk_buff *skb = ibgw_skb_alloc(len);

	memcpy(skb->data, data, len);
	skb_reset_network_header(skb);
	return skb;
}

void sk_skb_reason_drop(struct sock *sk, struct sk_buff *skb, enum skb_drop_reason reason)
{
	if (!skb)
		return;
	free(skb->head);
	free(skb);
	live_buffers--;
}

void skb_queue_purge_reason(struct sk_buff_head *list, enum skb_drop_reason reason)
{
	__skb_queue_purge_reason(list, reason);
}

void *skb_put(struct sk_buff *skb, unsigned int len)
{
	MUST(len <= skb_tailroom(skb));
	/* The red zone is tailroom too, which may be claimed in this way only. */
	__asan_unpoison_memory_region(skb_tail_pointer(skb), len);
	return __skb_put(skb, len);
}

void *skb_push(struct sk_buff *skb, unsigned int len)
{
	MUST(len <= skb_headroom(skb));
	return __skb_push(skb, len);
}

int skb_copy_bits(const struct sk_buff *skb, int offset, void *to, int len)
{
	MUST(offset >= 0 && offset + len <= skb->len);
	memcpy(to, skb->data + offset, len);
	return 0;
}

int skb_ensure_writable(struct sk_buff *skb, unsigned int len)
{
	return len > skb->len ? -ENOMEM : 0;
}

/* Linear buffers have no pages to share. */
bool skb_try_coalesce(struct sk_buff *to, struct sk_buff *from, bool *stolen, int *growth)
{
	return false;
}

void kfree_skb_partial(struct sk_buff *skb, bool stolen)
{
	kfree_skb(skb);
}

void napi_consume_skb(struct sk_buff *skb, int budget)
{
	kfree_skb(skb);
}

/* In place of carrier.c. */
bool ibgw_medium_ready(struct ibgw_link *link)
{
	return true;
}

struct net_device *alloc_netdev_dummy(int private_len)
{
	static struct net_device dummy;

	return &dummy;
}

void netif_napi_add_weight(struct net_device *dev, struct napi_struct *napi,
			   int (*poll)(struct napi_struct *, int), int weight)
{
	napi->poll = poll;
}

void init_timer_key(struct timer_list *timer, void (*function)(struct timer_list *),
		    unsigned int flags, const char *name, struct lock_class_key *key)
{
	timer->function = function;
}

/* Its callers expect it to keep every other register. */
asm(".text; .globl __sw_hweight64; __sw_hweight64: popcnt %rdi, %rax; ret");

unsigned long nsecs_to_jiffies(u64 n)
{
	return n / TICK_NSEC;
}

ktime_t ktime_get(void)
{
	return jiffies * TICK_NSEC;
}
