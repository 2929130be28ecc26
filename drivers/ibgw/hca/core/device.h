/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The state of one HCA.
 *
 * Like hardware, it has one engine, which runs in its link's poll. Verbs that post work only queue
 * it and wake the engine. Verbs that change objects exclude the engine with hca->lock, so an object
 * that has left its table, and has then seen that lock taken, has no user left.
 */
#ifndef IBGW_HCA_CORE_DEVICE_H
#define IBGW_HCA_CORE_DEVICE_H

#include <linux/hashtable.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>

#include "link/link.h"
#include "link/stats.h"
#include "mgmt/node.h"
#include "transport/transport.h"

#define IBGW_MAX_WR		16383
#define IBGW_MAX_CQE		(BIT(20) - 1)
#define IBGW_MAX_SGE		32
#define IBGW_MAX_INLINE		(IBGW_MAX_SGE * sizeof(struct ib_sge))
#define IBGW_MAX_FAST_PAGES	512
#define IBGW_PATH_BITS		8

enum ibgw_object {
	IBGW_OBJECT_PD,
	IBGW_OBJECT_AH,
	IBGW_OBJECT_CQ,
	IBGW_OBJECT_SRQ,
	IBGW_OBJECT_QP,
	IBGW_OBJECT_KEY,
	IBGW_OBJECT_ATTACHMENT,
	IBGW_OBJECT_KINDS
};

struct ibgw_hca {
	struct ib_device ibdev;
	struct ibgw_link link;
	struct ibgw_stats __percpu *stats;
	atomic_t objects[IBGW_OBJECT_KINDS];

	/* Guards this group of fields, and what the engine uses in every QP, key and SRQ. */
	spinlock_t lock;
	struct ibgw_node node;
	struct ibgw_port port;
	struct ibgw_sl_map sl_map;
	struct ibgw_arbitration arbitration;
	struct page_pool *pool;
	struct sk_buff_head loopback;
	struct list_head cqs_to_notify;
	DECLARE_HASHTABLE(attachments, 11);
	u32 attachment_seed;
	struct ibgw_path_history paths[BIT(IBGW_PATH_BITS)];	/* by a hash of DLID and SL */
	unsigned long awaited_vls;	/* on which QPs may be waiting for room */
	bool backlogged;		/* a QP's turn may be long in coming */

	struct xarray qps;
	struct xarray keys;
	struct xarray user_ahs;
	spinlock_t user_ah_lock;	/* guards a handle found there from being freed */
	u32 next_qpn;
	u32 next_key;

	/* Guards the lists of QPs with work. Taken with interrupts off, as posting may be. */
	spinlock_t run_lock;
	struct list_head runnable;
	struct list_head waiting_for_room[IBGW_DATA_VLS];

	struct list_head all;
	struct completion created;
	struct work_struct reap;
	unsigned long reaping;
};

#define to_hca(device)	container_of(device, struct ibgw_hca, ibdev)

#endif /* IBGW_HCA_CORE_DEVICE_H */
