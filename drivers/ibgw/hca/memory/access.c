// SPDX-License-Identifier: GPL-2.0-or-later
/* Every byte that an engine moves to or from memory: each access looks its key up anew. */
#include "access.h"
#include "hca/core/device.h"
#include "link/lib/crc32.h"
#include "mr.h"
#include "odp.h"
#include "transport/response.h"
#include "wire/opcode.h"

#define LOCAL_READ 0

/* Returns the region behind a key that grants the access, and makes *@address one within it. */
static struct ibgw_mr *ibgw_access_resolve(struct ibgw_qp *qp, struct ibgw_key *key, u32 value,
					   u64 *address, u32 len, int access)
{
	struct ibgw_mw *mw;

	if (!ibgw_key_grants(key, value, access))
		return NULL;
	/* A flush of a whole region names no range. */
	if (!ibgw_key_covers(key, *address, len) && (len || access != IB_ACCESS_FLUSH_GLOBAL))
		return NULL;
	if (key->kind != IBGW_KEY_WINDOW)
		return container_of(key, struct ibgw_mr, key);

	mw = container_of(key, struct ibgw_mw, key);
	if (access == LOCAL_READ || (mw->ib.type == IB_MW_TYPE_2 && mw->qp_serial != qp->serial))
		return NULL;
	*address += mw->mr_address - key->start;
	return mw->mr;
}

static u32 ibgw_access_page_offset(const struct ibgw_mr *mr, u64 address)
{
	return address & (BIT(mr->pages.shift) - 1);
}

/* Where an access goes. It is a part of a transfer that goes on for `extent` bytes. */
struct target {
	const struct ibgw_mr *mr;
	u64 address;
	u32 extent;
	bool write;
	bool summed;		/* what is read goes into qp->payload_crc */
	const struct sk_buff *skb;	/* has what is written, if that is not contiguous */
};

/*
 * Good to the end of its page. NULL if that is not in memory, or if a fast registration has fewer
 * pages than its length needs.
 */
static void *ibgw_access_locate(struct ibgw_qp *qp, const struct target *target)
{
	const struct ibgw_mr *mr = target->mr;
	u64 address = target->address;
	u64 page = (address >> mr->pages.shift) - (mr->key.start >> mr->pages.shift);

	if (IS_ENABLED(CONFIG_MMU_NOTIFIER) && unlikely(mr->odp))
		return ibgw_odp_locate(qp, mr, address, target->extent, target->write);
	if (mr->key.kind == IBGW_KEY_DMA)
		return (void *)(uintptr_t)address;
	if (page >= mr->pages.count)
		return NULL;
	return mr->pages.addresses[page] + ibgw_access_page_offset(mr, address);
}

/* With @skb, @data is where the bytes would be if it were linear. */
static __always_inline void ibgw_access_fetch(void *to, const struct sk_buff *skb, const u8 *data,
					      u32 len)
{
	if (skb)
		skb_copy_bits(skb, data - skb->data, to, len);
	else
		memcpy(to, data, len);
}

/*
 * Programs poll the last byte or word of a message, and then read the rest. memcpy() stores in any
 * order, and Arm also lets other CPUs see its stores in any.
 */
static void ibgw_access_store_in_order(void *memory, const struct sk_buff *skb, const void *data,
				       u32 len)
{
	u64 word;
	u8 byte;

	if (len >= sizeof(word) && IS_ALIGNED((uintptr_t)memory + len, sizeof(word))) {
		len -= sizeof(word);
		ibgw_access_fetch(memory, skb, data, len);
		ibgw_access_fetch(&word, skb, data + len, sizeof(word));
		atomic64_set_release(memory + len, word);
	} else {
		len -= sizeof(byte);
		ibgw_access_fetch(memory, skb, data, len);
		ibgw_access_fetch(&byte, skb, data + len, sizeof(byte));
		/* Pairs with the program's own acquire. */
		smp_store_release((u8 *)(memory + len), byte);
	}
}

static void ibgw_access_load(struct ibgw_qp *qp, void *data, const void *memory, u32 len,
			     bool summed)
{
	if (summed)
		qp->payload_crc = ibgw_crc32_copy(qp->payload_crc, data, memory, len);
	/* Another engine may be carrying out an atomic on this word. */
	else if (len == sizeof(u64) && IS_ALIGNED((uintptr_t)memory, sizeof(u64)))
		put_unaligned(atomic64_read(memory), (u64 *)data);
	else
		memcpy(data, memory, len);
}

/* Before the first byte of a payload is loaded. Returns whether its CRC is to be taken. */
static bool ibgw_access_start_payload(struct ibgw_qp *qp, u32 len)
{
	qp->payload_crc = 0;
	return ibgw_access_sums(len);
}

bool ibgw_access_page_missed(struct ibgw_transport *xp)
{
	struct ibgw_fault *fault = &ibgw_qp_of(xp)->fault;
	bool missed = fault->missed;

	fault->missed = false;
	return missed;
}

/* Without @data, it only finds out whether it could. */
static bool ibgw_access_copy(struct ibgw_qp *qp, struct target *target, void *data, u32 len)
{
	const struct ibgw_mr *mr = target->mr;

	while (len) {
		u32 offset = ibgw_access_page_offset(mr, target->address);
		u32 piece = min_t(u32, len, BIT(mr->pages.shift) - offset);
		void *memory = ibgw_access_locate(qp, target);

		if (!memory)
			return false;
		if (data && target->write)
			ibgw_access_store_in_order(memory, target->skb, data, piece);
		else if (data)
			ibgw_access_load(qp, data, memory, piece, target->summed);
		target->address += piece;
		target->extent -= piece;
		data += data ? piece : 0;
		len -= piece;
	}
	return true;
}

/* Copies @len bytes from @offset in a @range, all of which its key must allow @access to. */
static __always_inline bool ibgw_access_range(struct ibgw_qp *qp, struct ib_pd *pd,
					      const struct ib_sge *range, int access, u32 offset,
					      struct target *target, void *data, u32 len)
{
	struct ibgw_key *key = ibgw_key_find(qp->engine, pd, range->lkey);
	bool done;

	if (!key)
		return false;
	ibgw_key_begin_access(key);
	target->address = range->addr;
	target->mr = ibgw_access_resolve(qp, key, range->lkey, &target->address, range->length,
					 access);
	target->address += offset;
	done = target->mr && ibgw_access_copy(qp, target, data, len);
	ibgw_key_end_access(key);
	return done;
}

struct scatter {
	struct ib_pd *pd;
	const struct ib_sge *sge;
	u32 count;
	int access;
	bool summed;
	const struct sk_buff *skb;
};

static enum ib_wc_status ibgw_access_copy_scattered(struct ibgw_qp *qp, const struct scatter *list,
						    u32 offset, void *data, u32 len)
{
	const struct ib_sge *sge;

	for (sge = list->sge; len && sge < list->sge + list->count; sge++) {
		struct target target = { .write = list->access != LOCAL_READ,
					 .summed = list->summed, .skb = list->skb };
		u32 piece;

		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		piece = min(len, sge->length - offset);
		target.extent = sge->length - offset;
		if (!ibgw_access_range(qp, list->pd, sge, list->access, offset, &target, data,
				       piece))
			return IB_WC_LOC_PROT_ERR;
		offset = 0;
		data += data ? piece : 0;
		len -= piece;
	}
	return len ? IB_WC_LOC_LEN_ERR : IB_WC_SUCCESS;
}

enum ib_wc_status ibgw_access_send_read(struct ibgw_transport *xp, const struct ibgw_wqe *wqe,
					u32 offset, void *data, u32 len)
{
	const struct ibgw_send_wqe *send = ibgw_send_wqe_of(wqe);
	struct ibgw_qp *qp = ibgw_qp_of(xp);
	const struct scatter list = {
		qp->ib.pd, send->sge, send->num_sge, LOCAL_READ, ibgw_access_start_payload(qp, len)
	};

	if (!(wqe->flags & IB_SEND_INLINE))
		return ibgw_access_copy_scattered(qp, &list, offset, data, len);
	ibgw_access_load(qp, data, (u8 *)send->sge + offset, len, list.summed);
	return IB_WC_SUCCESS;
}

enum ib_wc_status ibgw_access_send_write(struct ibgw_transport *xp, const struct ibgw_wqe *wqe,
					 u32 offset, const void *data, u32 len)
{
	const struct ibgw_send_wqe *send = ibgw_send_wqe_of(wqe);
	struct ibgw_qp *qp = ibgw_qp_of(xp);
	const struct scatter list = {
		qp->ib.pd, send->sge, send->num_sge, IB_ACCESS_LOCAL_WRITE, .skb = qp->arrival
	};

	return ibgw_access_copy_scattered(qp, &list, offset, (void *)data, len);
}

static enum ib_wc_status ibgw_access_copy_recv(struct ibgw_qp *qp, u32 offset, const void *data,
					       u32 len)
{
	const struct scatter list = {
		qp->rq->pd, qp->receive.sge, qp->receive.num_sge, IB_ACCESS_LOCAL_WRITE,
		.skb = qp->arrival
	};

	return ibgw_access_copy_scattered(qp, &list, offset, (void *)data, len);
}

enum ib_wc_status ibgw_access_recv_write(struct ibgw_transport *xp, u32 offset, const void *data,
					 u32 len)
{
	struct ibgw_qp *qp = ibgw_qp_of(xp);
	enum ib_wc_status status = IB_WC_SUCCESS;

	if (qp->receive.malformed)
		return IB_WC_LOC_QP_OP_ERR;
	if (offset > IBGW_MAX_MESSAGE)
		return IB_WC_LOC_LEN_ERR;
	/* A GRH is written with the completion, when it is too late to fail. */
	if (unlikely(qp->arrival_has_grh) && xp->service == IBGW_UD && offset)
		status = ibgw_access_copy_recv(qp, 0, NULL, IBGW_GRH_LEN);
	status = status ?: ibgw_access_copy_recv(qp, offset, data, len);
	if (unlikely(status) && qp->fault.missed) {
		qp->fault.receive_offset = offset;
		qp->fault.receive_len = len;
	}
	return status;
}

/* Starts a fault for the next page that the same packet would miss, if there is one. */
void ibgw_access_probe_recv(struct ibgw_qp *qp)
{
	struct ibgw_fault *fault = &qp->fault;

	lockdep_assert_held(&qp->engine->lock);
	if (qp->receive.valid)
		ibgw_access_copy_recv(qp, fault->receive_offset, NULL, fault->receive_len);
	if (!ibgw_access_page_missed(&qp->xp))
		fault->receive_len = 0;
}

bool ibgw_access_remote_check(struct ibgw_transport *xp, u32 rkey, u64 address, u32 len, int access)
{
	const struct ib_sge range = { address, len, rkey };
	struct ibgw_qp *qp = ibgw_qp_of(xp);
	struct target target = {};

	return ibgw_access_range(qp, qp->ib.pd, &range, access, 0, &target, NULL, 0);
}

bool ibgw_access_remote_read(struct ibgw_transport *xp, u32 rkey, u64 address, void *data, u32 len)
{
	const struct ib_sge range = { address, len, rkey };
	struct ibgw_qp *qp = ibgw_qp_of(xp);
	struct target target = { .extent = ibgw_responder_read_remaining(xp),
				 .summed = ibgw_access_start_payload(qp, len) };

	return ibgw_access_range(qp, qp->ib.pd, &range, IB_ACCESS_REMOTE_READ, 0, &target, data,
				 len);
}

bool ibgw_access_remote_write(struct ibgw_transport *xp, u32 rkey, u64 address, const void *data,
			      u32 len)
{
	const struct ib_sge range = { address, len, rkey };
	const struct ibgw_responder *resp = &xp->responder;
	struct ibgw_qp *qp = ibgw_qp_of(xp);
	struct target target = { .extent = max(len, resp->length - resp->offset), .write = true,
				 .skb = qp->arrival };

	return ibgw_access_range(qp, qp->ib.pd, &range, IB_ACCESS_REMOTE_WRITE, 0, &target,
				 (void *)data, len);
}

/* The CPU's own atomics order those of different engines, and the program's. */
bool ibgw_access_remote_atomic(struct ibgw_transport *xp, const struct ibgw_atomic_eth *request,
			       bool compare, u64 *original)
{
	struct target target = { NULL, be64_to_cpu(request->address), IBGW_ATOMIC_LEN, true };
	u64 operand = be64_to_cpu(request->swap_add);
	u32 rkey = be32_to_cpu(request->rkey);
	struct ibgw_qp *qp = ibgw_qp_of(xp);
	struct ibgw_key *key = ibgw_key_find(qp->engine, qp->ib.pd, rkey);
	atomic64_t *word = NULL;

	if (!key)
		return false;
	ibgw_key_begin_access(key);
	target.mr = ibgw_access_resolve(qp, key, rkey, &target.address, IBGW_ATOMIC_LEN,
					IB_ACCESS_REMOTE_ATOMIC);
	/* A zero-based window can make an aligned address unaligned. */
	if (target.mr && IS_ALIGNED(target.address, IBGW_ATOMIC_LEN))
		word = ibgw_access_locate(qp, &target);
	if (word && compare)
		*original = atomic64_cmpxchg(word, be64_to_cpu(request->compare), operand);
	else if (word)
		*original = atomic64_fetch_add(operand, word);
	ibgw_key_end_access(key);
	return word;
}
