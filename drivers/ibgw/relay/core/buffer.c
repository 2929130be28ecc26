// SPDX-License-Identifier: GPL-2.0-or-later
/* The buffers that the device reads and writes. They stay mapped while they are pooled. */
#include "buffer.h"

#define MAX_IDLE 64	/* of each size */

static struct ibgw_relay_buffer *ibgw_relay_buffer_alloc(struct ibgw_relay_port *port, u32 size,
							 gfp_t gfp)
{
	struct ibgw_relay_buffer *buffer = kmalloc(sizeof(*buffer), gfp | __GFP_NOWARN);

	if (!buffer)
		return NULL;
	buffer->size = size;
	buffer->data = kzalloc(size, gfp | __GFP_NOWARN);
	if (!buffer->data)
		goto free;
	buffer->dma = ib_dma_map_single(port->device, buffer->data, size, DMA_BIDIRECTIONAL);
	if (ib_dma_mapping_error(port->device, buffer->dma))
		goto free;
	ibgw_relay_buffer_to_cpu(port, buffer, size);
	return buffer;

free:
	kfree(buffer->data);
	kfree(buffer);
	return NULL;
}

static void ibgw_relay_buffer_free(struct ibgw_relay_port *port, struct ibgw_relay_buffer *buffer)
{
	ib_dma_unmap_single(port->device, buffer->dma, buffer->size, DMA_BIDIRECTIONAL);
	kfree(buffer->data);
	kfree(buffer);
}

int ibgw_relay_pool_init(struct ibgw_relay_port *port)
{
	spin_lock_init(&port->pool.lock);
	INIT_LIST_HEAD(&port->pool.idle[0]);
	INIT_LIST_HEAD(&port->pool.idle[1]);
	port->pool.zeros = ibgw_relay_buffer_alloc(port, IBGW_ZEROS_LEN, GFP_KERNEL);
	return port->pool.zeros ? 0 : -ENOMEM;
}

/* Of at least @size bytes, which is at most the largest message. NULL if there is none to have. */
struct ibgw_relay_buffer *ibgw_relay_buffer_get(struct ibgw_relay_port *port, u32 size, gfp_t gfp)
{
	const struct ibgw_relay_settings *settings = &port->relay->settings;
	bool large = size > IBGW_SMALL_BUFFER, allowed;
	struct ibgw_relay_pool *pool = &port->pool;
	struct ibgw_relay_buffer *buffer = NULL;

	size = large ? settings->message : IBGW_SMALL_BUFFER;
	spin_lock_bh(&pool->lock);
	allowed = size <= settings->buffers - pool->used;
	if (allowed) {
		WRITE_ONCE(pool->used, pool->used + size);
		buffer = list_first_entry_or_null(&pool->idle[large], struct ibgw_relay_buffer,
						  link);
	}
	if (buffer) {
		list_del(&buffer->link);
		pool->idle_count[large]--;
	}
	spin_unlock_bh(&pool->lock);
	if (buffer || !allowed)
		return buffer;

	buffer = ibgw_relay_buffer_alloc(port, size, gfp);
	if (!buffer) {
		spin_lock_bh(&pool->lock);
		WRITE_ONCE(pool->used, pool->used - size);
		spin_unlock_bh(&pool->lock);
	}
	return buffer;
}

/* @buffer may be NULL. The device has finished with it. */
void ibgw_relay_buffer_put(struct ibgw_relay_port *port, struct ibgw_relay_buffer *buffer)
{
	struct ibgw_relay_pool *pool = &port->pool;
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
		ibgw_relay_buffer_free(port, buffer);
}

/* The CPU must not touch the buffer again until ibgw_relay_buffer_to_cpu(). */
struct ib_sge ibgw_relay_buffer_to_device(struct ibgw_relay_port *port,
					  struct ibgw_relay_buffer *buffer, u32 len)
{
	if (len)
		ib_dma_sync_single_for_device(port->device, buffer->dma, len, DMA_BIDIRECTIONAL);
	return (struct ib_sge) { buffer->dma, len, port->pd->local_dma_lkey };
}

void ibgw_relay_buffer_to_cpu(struct ibgw_relay_port *port, struct ibgw_relay_buffer *buffer,
			      u32 len)
{
	if (len)
		ib_dma_sync_single_for_cpu(port->device, buffer->dma, len, DMA_BIDIRECTIONAL);
}

void ibgw_relay_pool_destroy(struct ibgw_relay_port *port)
{
	struct ibgw_relay_buffer *buffer, *next;

	WARN_ON_ONCE(port->pool.used);
	ibgw_relay_buffer_free(port, port->pool.zeros);
	list_splice(&port->pool.idle[1], &port->pool.idle[0]);
	list_for_each_entry_safe(buffer, next, &port->pool.idle[0], link)
		ibgw_relay_buffer_free(port, buffer);
}
