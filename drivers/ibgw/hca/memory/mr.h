/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_MEMORY_MR_H
#define IBGW_HCA_MEMORY_MR_H

#include <rdma/ib_verbs.h>

#include "hca/core/device.h"
#include "hca/core/objects.h"
#include "transport/transport.h"
#include "transport/wqe.h"

extern const struct ib_device_ops ibgw_mr_ops;

int ibgw_key_add(struct ib_pd *pd, struct ibgw_key *key, enum ibgw_key_kind kind);
void ibgw_key_remove(struct ibgw_hca *hca, struct ibgw_key *key);
struct ibgw_key *ibgw_key_find(struct ibgw_engine *engine, struct ib_pd *pd, u32 value);
struct ibgw_mr *ibgw_mr_find_user(struct ibgw_engine *engine, struct ib_pd *pd, u32 value,
				  u64 address, u64 len, int access);
bool ibgw_key_invalidate_remote(struct ibgw_transport *xp, u32 value);
enum ib_wc_status ibgw_key_execute_wqe(struct ibgw_transport *xp, const struct ibgw_wqe *wqe);

static inline bool ibgw_key_is_mutable(const struct ibgw_key *key)
{
	return key->kind == IBGW_KEY_FAST || key->kind == IBGW_KEY_WINDOW;
}

/* Engines that share an ordinary region write nothing to it. */
static inline void ibgw_key_begin_access(struct ibgw_key *key) __acquires(&key->lock)
{
	if (ibgw_key_is_mutable(key))
		spin_lock(&key->lock);
	else
		__acquire(&key->lock);
}

static inline void ibgw_key_end_access(struct ibgw_key *key) __releases(&key->lock)
{
	if (ibgw_key_is_mutable(key))
		spin_unlock(&key->lock);
	else
		__release(&key->lock);
}

static inline bool ibgw_key_grants(const struct ibgw_key *key, u32 value, int access)
{
	return key->valid && key->value == value && (key->access & access) == access;
}

static inline bool ibgw_key_covers(const struct ibgw_key *key, u64 address, u64 len)
{
	return address >= key->start && len <= key->length &&
	       address - key->start <= key->length - len;
}

#endif /* IBGW_HCA_MEMORY_MR_H */
