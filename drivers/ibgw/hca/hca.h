/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The software HCA: an ib_device with one InfiniBand port, which speaks rxe's user ABI.
 *
 * Like hardware, it has one engine, which runs in its link's poll. Verbs that post work only
 * queue it and wake the engine. Verbs that change objects exclude the engine with hca->lock, so
 * an object that has left its table, and has then seen that lock taken, has no user left.
 */
#ifndef IBGW_HCA_HCA_H
#define IBGW_HCA_HCA_H

#include <linux/hashtable.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>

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

static inline struct ibgw_hca *to_hca(struct ib_device *ibdev)
{
	return container_of(ibdev, struct ibgw_hca, ibdev);
}

/* device.c */
int ibgw_hca_module_init(void);
void ibgw_hca_module_exit(void);
struct ibgw_hca *ibgw_hca_create(const char *name, u64 guid, struct net_device *carrier);
void ibgw_hca_remove(struct ibgw_hca *hca);
void ibgw_hca_wait_removed(struct ibgw_hca *hca);

static inline void ibgw_hca_get(struct ibgw_hca *hca)
{
	get_device(&hca->ibdev.dev);
}

static inline void ibgw_hca_put(struct ibgw_hca *hca)
{
	put_device(&hca->ibdev.dev);
}

#endif /* IBGW_HCA_HCA_H */
