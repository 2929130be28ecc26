// SPDX-License-Identifier: GPL-2.0-or-later
/* The buffers that the device reads and writes. They stay mapped while they are pooled. */
#include "dock.h"

#define MAX_IDLE 64	/* of each size */

static struct ibgw_buffer *make(struct ibgw_dock *dock, u32 size, gfp_t gfp)
{
	struct ibgw_buffer *buffer = kmalloc(sizeof(*buffer), gfp | __GFP_NOWARN);

	if (!buffer)
		return NULL;
	buffer->size = size;
	buffer->data = kzalloc(size, gfp | __GFP_NOWARN);
	if (!buffer->data)
		goto free;
	buffer->dma = ib_dma_map_single(dock->device, buffer->data, size, DMA_BIDIRECTIONAL);
	if (ib_dma_mapping_error(dock->device, buffer->dma))
		goto free;
	ibgw_buffer_reclaim(dock, buffer, size);
	return buffer;

free:
	kfree(buffer->data);
	kfree(buffer);
	return NULL;
}

static void unmake(struct ibgw_dock *dock, struct ibgw_buffer *buffer)
{
	ib_dma_unmap_single(dock->device, buffer->dma, buffer->size, DMA_BIDIRECTIONAL);
	kfree(buffer->data);
	kfree(buffer);
}

int ibgw_pool_init(struct ibgw_dock *dock)
{
	spin_lock_init(&dock->pool.lock);
	INIT_LIST_HEAD(&dock->pool.idle[0]);
	INIT_LIST_HEAD(&dock->pool.idle[1]);
	dock->pool.zeros = make(dock, IBGW_ZEROS_LEN, GFP_KERNEL);
	return dock->pool.zeros ? 0 : -ENOMEM;
}

/* Of at least @size bytes, which is at most the largest message. NULL if there is none to have. */
struct ibgw_buffer *ibgw_buffer_get(struct ibgw_dock *dock, u32 size, gfp_t gfp)
{
	const struct ibgw_relay_settings *settings = &dock->relay->settings;
	bool large = size > IBGW_SMALL_BUFFER, allowed;
	struct ibgw_pool *pool = &dock->pool;
	struct ibgw_buffer *buffer = NULL;

	size = large ? settings->message : IBGW_SMALL_BUFFER;
	spin_lock_bh(&pool->lock);
	allowed = size <= settings->buffers - pool->used;
	if (allowed) {
		WRITE_ONCE(pool->used, pool->used + size);
		buffer = list_first_entry_or_null(&pool->idle[large], struct ibgw_buffer, link);
	}
	if (buffer) {
		list_del(&buffer->link);
		pool->idle_count[large]--;
	}
	spin_unlock_bh(&pool->lock);
	if (buffer || !allowed)
		return buffer;

	buffer = make(dock, size, gfp);
	if (!buffer) {
		spin_lock_bh(&pool->lock);
		WRITE_ONCE(pool->used, pool->used - size);
		spin_unlock_bh(&pool->lock);
	}
	return buffer;
}

/* @buffer may be NULL. The device has finished with it. */
void ibgw_buffer_put(struct ibgw_dock *dock, struct ibgw_buffer *buffer)
{
	struct ibgw_pool *pool = &dock->pool;
	bool large, kept;

	if (!buffer)
		return;
	large = buffer->size > IBGW_SMALL_BUFFER;
	spin_lock_bh(&pool->lock);
	WRITE_ONCE(pool->used, pool->used - buffer->size);
	kept = pool->idle_count[large] < MAX_IDLE;
	if (kept) {
		list_add(&buffer->link, &pool->idle[large]);
		pool->idle_count[large]++;
	}
	spin_unlock_bh(&pool->lock);
	if (!kept)
		unmake(dock, buffer);
}

struct ib_sge ibgw_buffer_lend(struct ibgw_dock *dock, struct ibgw_buffer *buffer, u32 len)
{
	if (len)
		ib_dma_sync_single_for_device(dock->device, buffer->dma, len, DMA_BIDIRECTIONAL);
	return (struct ib_sge) { buffer->dma, len, dock->pd->local_dma_lkey };
}

void ibgw_buffer_reclaim(struct ibgw_dock *dock, struct ibgw_buffer *buffer, u32 len)
{
	if (len)
		ib_dma_sync_single_for_cpu(dock->device, buffer->dma, len, DMA_BIDIRECTIONAL);
}

void ibgw_pool_destroy(struct ibgw_dock *dock)
{
	struct ibgw_buffer *buffer, *next;

	WARN_ON_ONCE(dock->pool.used);
	unmake(dock, dock->pool.zeros);
	list_splice(&dock->pool.idle[1], &dock->pool.idle[0]);
	list_for_each_entry_safe(buffer, next, &dock->pool.idle[0], link)
		unmake(dock, buffer);
}
