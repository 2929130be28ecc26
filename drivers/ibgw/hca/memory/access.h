/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_HCA_MEMORY_ACCESS_H
#define IBGW_HCA_MEMORY_ACCESS_H

#include <rdma/ib_verbs.h>

#include "hca/core/objects.h"
#include "transport/transport.h"
#include "transport/wqe.h"
#include "wire/fold.h"
#include "wire/headers.h"

/* Whether reading a payload of @len bytes leaves its CRC in qp->payload_crc. */
static inline bool ibgw_access_sums(u32 len)
{
	return len >= IBGW_FOLD_LEAST_LEN;
}

bool ibgw_access_page_missed(struct ibgw_transport *xp);
enum ib_wc_status ibgw_access_send_read(struct ibgw_transport *xp, const struct ibgw_wqe *wqe,
					u32 offset, void *data, u32 len);
enum ib_wc_status ibgw_access_send_write(struct ibgw_transport *xp, const struct ibgw_wqe *wqe,
					 u32 offset, const void *data, u32 len);
enum ib_wc_status ibgw_access_recv_write(struct ibgw_transport *xp, u32 offset, const void *data,
					 u32 len);
void ibgw_access_probe_recv(struct ibgw_qp *qp);
bool ibgw_access_remote_check(struct ibgw_transport *xp, u32 rkey, u64 address, u32 len,
			      int access);
bool ibgw_access_remote_read(struct ibgw_transport *xp, u32 rkey, u64 address, void *data, u32 len);
bool ibgw_access_remote_write(struct ibgw_transport *xp, u32 rkey, u64 address, const void *data,
			      u32 len);
bool ibgw_access_remote_atomic(struct ibgw_transport *xp, const struct ibgw_atomic_eth *request,
			       bool compare, u64 *original);

#endif /* IBGW_HCA_MEMORY_ACCESS_H */
