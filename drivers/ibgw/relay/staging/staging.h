/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Lets a server on InfiniBand read and write a RoCE client's memory. A request takes these steps:
 *
 * 1. The helper finds its segments. It gets all of its regions at once, in order of arrival.
 * 2. What the server will read is fetched from the client.
 * 3. The regions are registered, and the request goes to the server with their keys.
 * 4. At the server's response, the keys are invalidated.
 * 5. What the server wrote goes to the client, and then the response. That ends the request.
 *
 * From step 2 on nothing needs more memory, so a full pool only delays step 1. A key works on every
 * QP of its PD, so each connection has its own. The stream's poll makes all calls but the first and
 * the last.
 */
#ifndef IBGW_RELAY_STAGING_STAGING_H
#define IBGW_RELAY_STAGING_STAGING_H

#include "region.h"
#include "relay/core/objects.h"
#include "relay/core/srq.h"

struct ibgw_request {
	struct list_head link;
	struct ibgw_exchange exchange;
	u32 chunks;
	u8 fetching;		/* regions */
	u8 registered;
	u8 invalidating;
	bool open;		/* the server has it, and has not responded */
	struct ibgw_region regions[];	/* and then their segments */
};

struct ibgw_staging {
	const struct ibgw_helper *helper;
	struct ibgw_relay_port *port;
	struct ib_pd *pd;
	struct ibgw_queues *queues;
	struct list_head *transfers;	/* the stream's, which go to the peer in order */
	struct ibgw_mr_cache mrs;

	u32 helper_state;
	/* The request that is at step 1: as the helper gave it, and once it has been allocated. */
	struct ibgw_exchange parsed;
	struct ibgw_segment segments[IBGW_MAX_SEGMENTS];
	struct ibgw_request *next;
	struct list_head next_mrs;
	struct ibgw_pool_claim claim;
	bool next_has_waited;

	struct list_head requests;	/* beyond step 1, oldest first */
	u32 chunks;			/* of those */
	struct list_head to_invalidate;
	struct list_head invalidating;
	bool key_may_be_valid;		/* so no region is used again */

	struct scatterlist scratch[IBGW_REGION_CHUNKS];
};

struct ibgw_staging *ibgw_staging_create(struct ibgw_relay_port *port,
					 const struct ibgw_helper *helper,
					 struct ibgw_queues *queues, struct list_head *transfers,
					 struct napi_struct *napi);
struct ibgw_request *ibgw_staging_admit(struct ibgw_staging *staging, struct ibgw_chunk *message,
					u32 len);
int ibgw_staging_open(struct ibgw_staging *staging, struct ibgw_request *request);
int ibgw_staging_close(struct ibgw_staging *staging, struct ibgw_receive *response,
		       const struct ib_wc *wc);
int ibgw_staging_invalidate(struct ibgw_staging *staging);
void ibgw_staging_invalidated(struct ibgw_staging *staging, bool succeeded);
void ibgw_staging_abandon_keys(struct ibgw_staging *staging);
bool ibgw_staging_write_back(struct ibgw_staging *staging, struct ibgw_request *request);
void ibgw_staging_finish(struct ibgw_staging *staging, struct ibgw_request *request);
void ibgw_staging_destroy(struct ibgw_staging *staging);

static inline struct ibgw_payload ibgw_staging_payload(struct ibgw_chunk *message, u32 len)
{
	return (struct ibgw_payload) { message->data, min_t(u32, len, IBGW_CHUNK_SIZE), len };
}

/* For a READ or a WRITE of the staging's that has succeeded. */
static inline void ibgw_staging_transferred(struct ibgw_staging *staging,
					    struct ibgw_transfer *transfer)
{
	struct ibgw_region *region = container_of(transfer, struct ibgw_region, transfer);

	region->request->fetching -= region->segment->to_server;
	ibgw_count_many(staging->port->gw->stats, IBGW_RELAY_STAGED_BYTES, transfer->wqe.length);
}

#endif /* IBGW_RELAY_STAGING_STAGING_H */
