/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A work or completion queue in the layout of rxe's user ABI. When it is mapped, a process can
 * write any of it at any time, so the engine keeps its own index, and masks the other.
 */
#ifndef IBGW_HCA_CORE_RING_H
#define IBGW_HCA_CORE_RING_H

#include <rdma/ib_verbs.h>
#include <rdma/rdma_user_rxe.h>

struct ibgw_ring {
	struct rxe_queue_buf *buffer;
	struct rdma_user_mmap_entry *mapping;
	u32 mask;		/* also the capacity: one slot stays empty */
	u32 index;		/* where the engine produces or consumes next */
	u8 slot_shift;
};

extern const struct ib_device_ops ibgw_ring_ops;

int ibgw_ring_create(struct ibgw_ring *ring, u32 entries, size_t slot_size, struct ib_udata *udata,
		     struct mminfo *info);
void ibgw_ring_destroy(struct ibgw_ring *ring);
int ibgw_ring_fill(struct ibgw_ring *ring, u32 room, const struct ibgw_ring *old, u32 first,
		   u32 end);
void ibgw_ring_reset(struct ibgw_ring *ring);
int ibgw_udata_respond(struct ib_udata *udata, void *response, size_t len);

static inline void *ibgw_ring_slot(const struct ibgw_ring *ring, u32 index)
{
	return ring->buffer->data + ((size_t)(index & ring->mask) << ring->slot_shift);
}

static inline u32 ibgw_ring_producer(const struct ibgw_ring *ring)
{
	/* Pairs with the producer's release: the slots before this index are written. */
	return smp_load_acquire(&ring->buffer->producer_index) & ring->mask;
}

static inline u32 ibgw_ring_consumer(const struct ibgw_ring *ring)
{
	/* Pairs with the consumer's release: the slots before this index are read. */
	return smp_load_acquire(&ring->buffer->consumer_index) & ring->mask;
}

static inline void ibgw_ring_set_producer(struct ibgw_ring *ring, u32 index)
{
	/* Pairs with ibgw_ring_producer(), or with rdma-core's. */
	smp_store_release(&ring->buffer->producer_index, index & ring->mask);
}

static inline void ibgw_ring_set_consumer(struct ibgw_ring *ring, u32 index)
{
	/* Pairs with ibgw_ring_consumer(), or with rdma-core's. */
	smp_store_release(&ring->buffer->consumer_index, index & ring->mask);
}

/* How many entries lie from @from up to @to. */
static inline u32 ibgw_ring_span(const struct ibgw_ring *ring, u32 from, u32 to)
{
	return (to - from) & ring->mask;
}

#endif /* IBGW_HCA_CORE_RING_H */
