/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The state of one HCA.
 *
 * It has an engine for each channel of its link, which runs in that channel's poll. A QP belongs to
 * one engine. Verbs that post work only queue it and wake that engine, and verbs that change a QP
 * exclude it with its lock. What QPs can share has a lock of its own, or does not change while it
 * is in its table.
 */
#ifndef IBGW_HCA_CORE_DEVICE_H
#define IBGW_HCA_CORE_DEVICE_H

#include <linux/hashtable.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>

#include "link/lib/stats.h"
#include "link/link.h"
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

struct ibgw_engine {
	struct ibgw_hca *hca;
	struct ibgw_channel *channel;	/* whose poll runs it */
	u8 index;

	/* Guards this group of fields, and what the engine uses in each of its QPs. */
	spinlock_t lock ____cacheline_aligned_in_smp;
	struct page_pool *pool;
	struct list_head cqs_to_notify;
	unsigned long awaited_vls;	/* on which QPs may be waiting for room */
	bool backlogged;		/* a QP's turn may be long in coming */
	unsigned long used_outboxes;
	unsigned long filled_inboxes;	/* by its latest delivery to each */
	unsigned long looped_to;	/* the engines that its QPs have lately sent to */
	bool refused;			/* a link's packet in this poll; only the poll uses it */
	struct sk_buff_head outboxes[IBGW_MAX_CHANNELS];	/* for each engine's inbox */
	struct ibgw_congestion congestion;			/* a copy of the link's */
	struct ibgw_path_history paths[BIT(IBGW_PATH_BITS)];	/* by a hash of DLID and SL */

	/* Guards the lists of QPs with work. Taken with interrupts off, as posting may be. */
	spinlock_t run_lock ____cacheline_aligned_in_smp;
	struct list_head runnable;
	struct list_head waiting_for_room[IBGW_DATA_VLS];
	spinlock_t user_ah_lock;	/* guards a handle in hca->user_ahs from being freed */

	/* Its lock guards this group: any engine adds packets. */
	struct sk_buff_head inbox ____cacheline_aligned_in_smp;
	unsigned long inbox_waiters;	/* the engines to kick when it has been emptied */
};

struct ibgw_hca {
	struct ib_device ibdev;
	struct ibgw_link link;
	struct ibgw_stats __percpu *stats;
	struct ibgw_engine *engines;

	/* Guards changes to this group. An engine reads single fields, and the table under RCU. */
	spinlock_t lock ____cacheline_aligned_in_smp;
	struct ibgw_node node;
	struct ibgw_port port;
	struct ibgw_sl_map sl_map;
	struct ibgw_arbitration arbitration;
	DECLARE_HASHTABLE(attachments, 11);
	u32 attachment_seed;

	struct xarray qps;
	struct xarray keys;
	struct xarray user_ahs;
	u32 next_qpn;
	u32 next_key;

	atomic_t objects[IBGW_OBJECT_KINDS] ____cacheline_aligned_in_smp;
	struct list_head all;
	struct completion created;
	struct work_struct reap;
	unsigned long reaping;
};

#define to_hca(device)	container_of(device, struct ibgw_hca, ibdev)

static inline struct ibgw_engine *ibgw_hca_engine(const struct ibgw_hca *hca, u32 qpn)
{
	return &hca->engines[qpn & (hca->link.channel_limit - 1)];
}

/* Engines share a channel if the far end has fewer. */
static inline struct ibgw_channel *ibgw_engine_tx_channel(const struct ibgw_engine *engine)
{
	return ibgw_link_channel(&engine->hca->link, engine->index);
}

#endif /* IBGW_HCA_CORE_DEVICE_H */
