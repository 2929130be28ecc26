// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>
#include <linux/vmalloc.h>
#include <rdma/uverbs_ioctl.h>

#include "objects.h"
#include "ring.h"

/* An engine may stand still while entries are moved. */
#define RESIZE_LIMIT SZ_4M

/* Owns the buffer of a user's ring, since an mmap() may be under way when the ring is destroyed. */
struct mapping {
	struct rdma_user_mmap_entry entry;
	void *buffer;
};

static int ibgw_ring_alloc_user(struct ibgw_ring *ring, size_t size, struct ib_udata *udata,
				struct mminfo *info)
{
	struct ibgw_ucontext *context = rdma_udata_to_drv_context(udata, struct ibgw_ucontext, ib);
	struct mapping *mapping = kzalloc(sizeof(*mapping), GFP_KERNEL_ACCOUNT);
	int err = -ENOMEM;

	if (!mapping)
		return err;
	/* vmalloc_user() would charge no cgroup, and a process may ask for terabytes of rings. */
	mapping->buffer = __vmalloc(size, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (mapping->buffer)
		err = rdma_user_mmap_entry_insert(&context->ib, &mapping->entry, size);
	if (err) {
		vfree(mapping->buffer);
		kfree(mapping);
		return err;
	}

	ring->buffer = mapping->buffer;
	ring->mapping = &mapping->entry;
	info->offset = rdma_user_mmap_get_offset(&mapping->entry);
	info->size = size;
	return 0;
}

/* With @udata the ring can be mapped, and @info says where. */
int ibgw_ring_create(struct ibgw_ring *ring, u32 entries, size_t slot_size, struct ib_udata *udata,
		     struct mminfo *info)
{
	size_t size;
	int err;

	ring->mask = roundup_pow_of_two(max(entries, 1U) + 1) - 1;
	ring->slot_shift = order_base_2(slot_size);
	size = sizeof(*ring->buffer) + ((size_t)(ring->mask + 1) << ring->slot_shift);

	if (udata) {
		err = ibgw_ring_alloc_user(ring, PAGE_ALIGN(size), udata, info);
		if (err)
			return err;
	} else {
		/* With its header it is just over a power of two, which kmalloc() would double. */
		ring->buffer = size > PAGE_SIZE ? __vmalloc(size, GFP_KERNEL | __GFP_ZERO) :
						  kzalloc(size, GFP_KERNEL);
		if (!ring->buffer)
			return -ENOMEM;
	}
	ring->buffer->log2_elem_size = ring->slot_shift;
	ring->buffer->index_mask = ring->mask;
	return 0;
}

/* Pages that are still mapped live on by their own references. */
void ibgw_ring_destroy(struct ibgw_ring *ring)
{
	if (ring->mapping)
		rdma_user_mmap_entry_remove(ring->mapping);
	else
		kvfree(ring->buffer);
}

/* Makes the entries from @first up to @end the only ones of a new ring, and counts them. */
int ibgw_ring_fill(struct ibgw_ring *ring, u32 room, const struct ibgw_ring *old, u32 first,
		   u32 end)
{
	u32 i, count = ibgw_ring_span(old, first, end);

	if (count > room)
		return -EINVAL;
	if (count > RESIZE_LIMIT >> ring->slot_shift)
		return -EBUSY;
	for (i = 0; i < count; i++)
		memcpy(ibgw_ring_slot(ring, i), ibgw_ring_slot(old, first + i),
		       BIT(ring->slot_shift));
	ibgw_ring_set_producer(ring, count);
	return count;
}

void ibgw_ring_reset(struct ibgw_ring *ring)
{
	if (!ring->buffer)
		return;
	ring->index = 0;
	ibgw_ring_set_producer(ring, 0);
	ibgw_ring_set_consumer(ring, 0);
}

/* Gives a process the driver's part of a response. Kernel callers have no @udata. */
int ibgw_udata_respond(struct ib_udata *udata, void *response, size_t len)
{
	if (!udata)
		return 0;
	return udata->outlen < len ? -EINVAL : ib_copy_to_udata(udata, response, len);
}

static int ibgw_ring_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry = rdma_user_mmap_entry_get(context, vma);
	const struct mapping *mapping = container_of(entry, struct mapping, entry);
	unsigned long offset;
	int err = 0;

	if (!entry)
		return -EINVAL;
	for (offset = 0; offset < entry->npages * PAGE_SIZE && !err; offset += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + offset,
				     vmalloc_to_page(mapping->buffer + offset));
	rdma_user_mmap_entry_put(entry);
	return err;
}

static void ibgw_ring_mmap_free(struct rdma_user_mmap_entry *entry)
{
	struct mapping *mapping = container_of(entry, struct mapping, entry);

	vfree(mapping->buffer);
	kfree(mapping);
}

const struct ib_device_ops ibgw_ring_ops = {
	.mmap = ibgw_ring_mmap,
	.mmap_free = ibgw_ring_mmap_free,
};
