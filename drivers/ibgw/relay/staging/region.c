// SPDX-License-Identifier: GPL-2.0-or-later
#include "region.h"

static u32 ibgw_region_end(const struct ibgw_region *region)
{
	return region->transfer.offset + region->segment->length;
}

/* What the server leaves unwritten goes to the client too, and must not be another's bytes. */
static void ibgw_region_clear(struct ibgw_region *region)
{
	const struct ibgw_chunk *chunk = region->transfer.buffer;
	u32 left = ibgw_region_end(region), piece;

	for (; left; left -= piece, chunk = chunk->next) {
		piece = min_t(u32, left, IBGW_CHUNK_SIZE);
		memset(chunk->data, 0, piece);
	}
}

/* Gives it its memory and a new key. If the server is to read it, its transfer fetches the data. */
void ibgw_region_init(struct ibgw_region *region, struct ib_mr *mr, struct ibgw_chunk *buffer)
{
	const struct ibgw_segment *segment = region->segment;

	region->mr = mr;
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey) & 0xff);
	region->transfer.buffer = buffer;
	region->transfer.offset = ibgw_segment_offset(segment);
	region->transfer.wqe = (struct ibgw_wqe) {
		.opcode = segment->to_server ? IB_WR_RDMA_READ : IB_WR_RDMA_WRITE,
		.length = segment->length,
		.key = segment->key,
		.followed = !segment->to_server,
		.address = segment->address,
	};
	if (!segment->to_server)
		ibgw_region_clear(region);
}

static int ibgw_region_map(struct ibgw_region *region, struct scatterlist *sgl)
{
	u32 left = region->segment->length, offset = region->transfer.offset, piece;
	const struct ibgw_chunk *chunk = region->transfer.buffer;
	int i, count = ibgw_segment_chunks(region->segment);

	sg_init_table(sgl, count);
	for (i = 0; i < count; i++, chunk = chunk->next, left -= piece, offset = 0) {
		piece = min_t(u32, left, IBGW_CHUNK_SIZE - offset);
		sg_set_buf(&sgl[i], chunk->data + offset, piece);
		sg_dma_address(&sgl[i]) = chunk->dma + offset;
		sg_dma_len(&sgl[i]) = piece;
	}
	if (ib_map_mr_sg(region->mr, sgl, count, NULL, IBGW_MR_PAGE_SIZE) != count)
		return -EIO;
	region->mr->iova = region->segment->address;
	return 0;
}

/* Lets the server reach exactly its bytes, in one direction. @scratch has IBGW_REGION_CHUNKS. */
int ibgw_region_register(struct ibgw_region *region, struct ibgw_queues *queues,
			 struct scatterlist *scratch)
{
	const struct ib_reg_wr wr = {
		.wr = { .wr_id = IBGW_WR_REGISTER, .opcode = IB_WR_REG_MR },
		.mr = region->mr,
		.key = region->mr->rkey,
		.access = region->segment->to_server ?
			IB_ACCESS_REMOTE_READ : IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE,
	};

	ibgw_buffer_to_device(region->mr->device, region->transfer.buffer, ibgw_region_end(region));
	return ibgw_region_map(region, scratch) ?: ibgw_queues_post(queues, &wr.wr);
}

int ibgw_region_invalidate(struct ibgw_region *region, struct ibgw_queues *queues)
{
	const struct ib_send_wr wr = {
		.wr_id = IBGW_WR_INVALIDATE,
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = region->mr->rkey,
	};

	return ibgw_queues_post(queues, &wr);
}

/* Once its key is invalid. Its transfer then writes what the response says is valid. */
void ibgw_region_take_back(struct ibgw_region *region)
{
	region->transfer.wqe.length = region->segment->valid;
	if (!region->segment->to_server)
		ibgw_buffer_to_cpu(region->mr->device, region->transfer.buffer,
				   ibgw_region_end(region));
}
