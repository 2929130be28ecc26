// SPDX-License-Identifier: GPL-2.0-or-later
#include "staging.h"

#include "link/lib/stats.h"

/* A connection that has no staging yet gets so many chunks first, as for an NVMe admin command. */
#define SMALL_REQUEST	2
/*
 * Beyond its first request, a connection holds at most this part of what is still free. So those
 * whose servers have stalled leave room for the others.
 */
#define LARGEST_SHARE	4

static struct ibgw_region *ibgw_request_end(struct ibgw_request *request)
{
	return request->regions + request->exchange.count;
}

/* Sleeps. NULL on failure. */
struct ibgw_staging *ibgw_staging_create(struct ibgw_relay_port *port,
					 const struct ibgw_helper *helper,
					 struct ibgw_queues *queues, struct list_head *transfers,
					 struct napi_struct *napi)
{
	struct ibgw_staging *staging = kzalloc(sizeof(*staging), GFP_KERNEL);

	if (!staging)
		return NULL;
	staging->pd = ib_alloc_pd(port->device, 0);
	if (IS_ERR(staging->pd)) {
		kfree(staging);
		return NULL;
	}
	staging->helper = helper;
	staging->port = port;
	staging->queues = queues;
	staging->transfers = transfers;
	staging->claim.napi = napi;
	ibgw_mr_cache_init(&staging->mrs, staging->pd, napi);
	INIT_LIST_HEAD(&staging->next_mrs);
	INIT_LIST_HEAD(&staging->requests);
	INIT_LIST_HEAD(&staging->to_invalidate);
	INIT_LIST_HEAD(&staging->invalidating);
	return staging;
}

static struct ibgw_request *ibgw_request_create(const struct ibgw_exchange *exchange)
{
	size_t segments_size = exchange->count * sizeof(*exchange->segments);
	struct ibgw_request *request;
	u64 chunks, sum = 0;
	int i;

	for (i = 0; i < exchange->count; i++) {
		chunks = ibgw_segment_chunks(&exchange->segments[i]);
		sum += chunks;
		if (chunks > IBGW_REGION_CHUNKS || sum > IBGW_LARGEST_CLAIM)
			return ERR_PTR(-EMSGSIZE);
	}
	request = kzalloc(struct_size(request, regions, exchange->count) + segments_size,
			  GFP_ATOMIC | __GFP_NOWARN);
	if (!request)
		return ERR_PTR(-ENOMEM);
	request->chunks = sum;
	request->exchange = *exchange;
	request->exchange.segments = (struct ibgw_segment *)(request->regions + exchange->count);
	for (i = 0; i < exchange->count; i++) {
		request->exchange.segments[i] = exchange->segments[i];
		request->regions[i].request = request;
		request->regions[i].segment = &request->exchange.segments[i];
	}
	return request;
}

static struct ibgw_request *ibgw_staging_parse(struct ibgw_staging *staging,
					       struct ibgw_chunk *message, u32 len)
{
	const struct ibgw_payload payload = ibgw_staging_payload(message, len);
	struct ibgw_exchange *parsed = &staging->parsed;
	struct ibgw_request *request;

	/* The helper sees a message once, though the allocation may be tried again. */
	if (!parsed->count) {
		*parsed = (struct ibgw_exchange) { .segments = staging->segments };
		if (!staging->helper->request(&staging->helper_state, &payload, parsed))
			return ERR_PTR(-EBADMSG);
	}
	request = parsed->count ? ibgw_request_create(parsed) : NULL;
	if (!IS_ERR(request))
		parsed->count = 0;
	return request;
}

static struct ibgw_chunk *ibgw_staging_claim(struct ibgw_staging *staging, u32 count)
{
	struct ibgw_pool *pool = &staging->port->pool;
	struct ibgw_chunk *chunks = NULL;

	if (!staging->chunks && count <= SMALL_REQUEST)
		chunks = ibgw_pool_claim(pool, &staging->claim, count, IBGW_POOL_FIRST_STAGING);
	else if (!staging->chunks || staging->claim.count ||
		 staging->chunks + count <=
			ibgw_pool_room(pool, IBGW_POOL_FURTHER_STAGING) / LARGEST_SHARE)
		chunks = ibgw_pool_claim(pool, &staging->claim, count, IBGW_POOL_FURTHER_STAGING);
	ibgw_count_many(staging->port->gw->stats, IBGW_RELAY_STAGING_WAITS,
			!chunks && !staging->next_has_waited);
	staging->next_has_waited = !chunks;
	return chunks;
}

static void ibgw_staging_equip(struct ibgw_staging *staging, struct ibgw_request *request,
			       struct ibgw_chunk *chunks, u8 *message)
{
	struct ibgw_region *region;
	struct ibgw_chunk *rest;
	struct ib_mr *mr;

	for (region = request->regions; region < ibgw_request_end(request); region++) {
		mr = list_first_entry(&staging->next_mrs, struct ib_mr, qp_entry);
		list_del(&mr->qp_entry);
		rest = ibgw_buffer_split(chunks, ibgw_segment_chunks(region->segment));
		ibgw_region_init(region, mr, chunks);
		chunks = rest;
		staging->helper->put_key(message + region->segment->key_offset, mr->rkey);
		if (region->segment->to_server) {
			list_add_tail(&region->transfer.link, staging->transfers);
			request->fetching++;
		}
	}
	list_add_tail(&request->link, &staging->requests);
	staging->chunks += request->chunks;
}

/*
 * Steps 1 and 2, for each of the client's SENDs in turn. Gives NULL for one that lends no memory.
 * It must be offered again after -ENOMEM or -EAGAIN, whenever the poll runs. -EBADMSG and -EMSGSIZE
 * are final.
 */
struct ibgw_request *ibgw_staging_admit(struct ibgw_staging *staging, struct ibgw_chunk *message,
					u32 len)
{
	struct ibgw_request *request = staging->next ?: ibgw_staging_parse(staging, message, len);
	struct ibgw_chunk *chunks;

	if (IS_ERR_OR_NULL(request))
		return request;
	staging->next = request;
	if (list_empty(&staging->next_mrs) &&
	    !ibgw_mr_cache_take(&staging->mrs, request->exchange.count, &staging->next_mrs))
		return ERR_PTR(-EAGAIN);
	chunks = ibgw_staging_claim(staging, request->chunks);
	if (!chunks)
		return ERR_PTR(-EAGAIN);
	staging->next = NULL;
	ibgw_staging_equip(staging, request, chunks, message->data);
	return request;
}

/* Step 3. After zero, the send queue has room for the SEND, which the caller posts at once. */
int ibgw_staging_open(struct ibgw_staging *staging, struct ibgw_request *request)
{
	int err;

	if (request->fetching)
		return -EAGAIN;
	for (; staging->queues->room; request->registered++) {
		request->open = request->registered == request->exchange.count;
		if (request->open)
			return 0;
		err = ibgw_region_register(&request->regions[request->registered], staging->queues,
					   staging->scratch);
		if (err)
			return -EIO;
	}
	return -EAGAIN;
}

static struct ibgw_request *ibgw_staging_find_open(struct ibgw_staging *staging, u32 id)
{
	struct ibgw_request *request;

	list_for_each_entry(request, &staging->requests, link)
		if (request->open && request->exchange.id == id)
			return request;
	return NULL;
}

static const struct ibgw_region *ibgw_request_find_key(struct ibgw_request *request, u32 key)
{
	const struct ibgw_region *region;

	for (region = request->regions; region < ibgw_request_end(request); region++)
		if (region->mr->rkey == key)
			return region;
	return NULL;
}

/*
 * Step 4, for each of the server's SENDs. Sets the request that @response answers, if there is one.
 * ibgw_staging_invalidate() must follow. -EBADMSG if it is malformed.
 */
int ibgw_staging_close(struct ibgw_staging *staging, struct ibgw_receive *response,
		       const struct ib_wc *wc)
{
	const struct ibgw_payload payload = ibgw_staging_payload(response->transfer.buffer,
								 response->transfer.wqe.length);
	const struct ibgw_region *invalid = NULL;
	struct ibgw_request *request;
	struct ibgw_region *region;
	u32 id;
	int found = staging->helper->identify(&payload, &id);

	request = found > 0 ? ibgw_staging_find_open(staging, id) : NULL;
	if (found < 0 ||
	    (found && !staging->helper->response(&payload, request ? &request->exchange : NULL)))
		return -EBADMSG;
	if (wc->wc_flags & IB_WC_WITH_INVALIDATE) {
		invalid = request ? ibgw_request_find_key(request, wc->ex.invalidate_rkey) : NULL;
		if (!invalid)
			return -EBADMSG;
	}
	response->answers = request;
	if (!request)
		return 0;
	request->open = false;
	for (region = request->regions; region < ibgw_request_end(request); region++) {
		if (region == invalid)
			continue;
		list_add_tail(&region->invalidation, &staging->to_invalidate);
		request->invalidating++;
	}
	return 0;
}

static void ibgw_staging_end_invalidation(struct ibgw_staging *staging, struct ibgw_region *region,
					  bool succeeded)
{
	list_del(&region->invalidation);
	region->request->invalidating--;
	staging->key_may_be_valid |= !succeeded;
}

/* Posts as many as the send queue takes. After an error, the connection must end. */
int ibgw_staging_invalidate(struct ibgw_staging *staging)
{
	struct ibgw_region *region, *next;
	int err = 0;

	list_for_each_entry_safe(region, next, &staging->to_invalidate, invalidation) {
		if (!staging->queues->room)
			break;
		err = err ?: ibgw_region_invalidate(region, staging->queues);
		if (err)
			ibgw_staging_end_invalidation(staging, region, false);
		else
			list_move_tail(&region->invalidation, &staging->invalidating);
	}
	return err;
}

/* The oldest has completed. If it failed so has the QP, and the response can still be delivered. */
void ibgw_staging_invalidated(struct ibgw_staging *staging, bool succeeded)
{
	struct ibgw_region *region = list_first_entry_or_null(&staging->invalidating,
							      struct ibgw_region, invalidation);

	if (region)
		ibgw_staging_end_invalidation(staging, region, succeeded);
}

/* Once the QP is in the error state, where a broken CQ may never report the invalidations. */
void ibgw_staging_abandon_keys(struct ibgw_staging *staging)
{
	list_splice_tail_init(&staging->to_invalidate, &staging->invalidating);
	while (!list_empty(&staging->invalidating))
		ibgw_staging_invalidated(staging, false);
}

/* Step 5. False while the server may still write. Otherwise the caller adds the response. */
bool ibgw_staging_write_back(struct ibgw_staging *staging, struct ibgw_request *request)
{
	const struct ibgw_transfer *first = &request->regions[0].transfer;
	struct ibgw_region *region;

	if (request->invalidating)
		return false;
	for (region = request->regions; region < ibgw_request_end(request); region++) {
		ibgw_region_take_back(region);
		if (region->transfer.wqe.length)
			list_add_tail(&region->transfer.link, staging->transfers);
	}
	if (staging->helper->amend && first->wqe.length)
		staging->helper->amend(&request->exchange, first->buffer->data + first->offset,
				       min_t(u32, first->wqe.length,
					     IBGW_CHUNK_SIZE - first->offset));
	return true;
}

static void ibgw_request_free(struct ibgw_staging *staging, struct ibgw_request *request)
{
	struct ibgw_region *region;

	for (region = request->regions; region < ibgw_request_end(request); region++) {
		ibgw_mr_cache_put(&staging->mrs, region->mr);
		ibgw_pool_put(&staging->port->pool, region->transfer.buffer);
	}
	staging->chunks -= request->chunks;
	list_del(&request->link);
	kfree(request);
}

/* The client has the response. */
void ibgw_staging_finish(struct ibgw_staging *staging, struct ibgw_request *request)
{
	if (likely(!staging->key_may_be_valid))
		ibgw_request_free(staging, request);
}

/* After its QP, the only one that its keys work on. Sleeps. @staging may be NULL. */
void ibgw_staging_destroy(struct ibgw_staging *staging)
{
	struct ibgw_request *request, *next_request;
	struct ib_mr *mr, *next_mr;

	if (!staging)
		return;
	ibgw_pool_withdraw(&staging->port->pool, &staging->claim);
	list_for_each_entry_safe(mr, next_mr, &staging->next_mrs, qp_entry)
		ibgw_mr_cache_put(&staging->mrs, mr);
	list_for_each_entry_safe(request, next_request, &staging->requests, link)
		ibgw_request_free(staging, request);
	ibgw_mr_cache_destroy(&staging->mrs);
	ib_dealloc_pd(staging->pd);
	kfree(staging->next);
	kfree(staging);
}
