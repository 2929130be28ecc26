/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A region: the staging that stands in for one segment of a client's memory, and its key. */
#ifndef IBGW_RELAY_STAGING_REGION_H
#define IBGW_RELAY_STAGING_REGION_H

#include <linux/scatterlist.h>

#include "mr_cache.h"
#include "relay/core/buffer.h"
#include "relay/core/queues.h"
#include "relay/helper/helper.h"

#define IBGW_REGION_CHUNKS	(IBGW_MR_PAGES * IBGW_MR_PAGE_SIZE / IBGW_CHUNK_SIZE)

struct ibgw_request;

struct ibgw_region {
	struct ibgw_transfer transfer;	/* the READ that fills it, or the WRITE that empties it */
	struct list_head invalidation;	/* in one of the staging's two lists */
	struct ibgw_request *request;
	const struct ibgw_segment *segment;
	struct ib_mr *mr;
};

void ibgw_region_init(struct ibgw_region *region, struct ib_mr *mr, struct ibgw_chunk *buffer);
int ibgw_region_register(struct ibgw_region *region, struct ibgw_queues *queues,
			 struct scatterlist *scratch);
int ibgw_region_invalidate(struct ibgw_region *region, struct ibgw_queues *queues);
void ibgw_region_take_back(struct ibgw_region *region);

/* The server sees the client's own address, so the staging starts as far into a page as that. */
static inline u32 ibgw_segment_offset(const struct ibgw_segment *segment)
{
	return segment->address & (IBGW_MR_PAGE_SIZE - 1);
}

static inline u64 ibgw_segment_chunks(const struct ibgw_segment *segment)
{
	return DIV_ROUND_UP_ULL((u64)ibgw_segment_offset(segment) + segment->length,
				IBGW_CHUNK_SIZE);
}

#endif /* IBGW_RELAY_STAGING_REGION_H */
