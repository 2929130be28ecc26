/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The HCA's verbs objects. Its engine's lock guards what that uses of a QP. */
#ifndef IBGW_HCA_CORE_OBJECTS_H
#define IBGW_HCA_CORE_OBJECTS_H

#include <linux/workqueue.h>
#include <rdma/ib_verbs.h>

#include "device.h"
#include "ring.h"
#include "transport/pace.h"
#include "transport/transport.h"
#include "transport/wqe.h"

struct ibgw_odp;

struct ibgw_ucontext {
	struct ib_ucontext ib;
};

struct ibgw_pd {
	struct ib_pd ib;
};

/* An address vector. */
struct ibgw_av {
	struct in6_addr dgid;
	u32 flow_label;
	u16 dlid;
	u8 sl;
	u8 path_bits;
	u8 traffic_class;
	u8 hop_limit;
	u8 static_rate;
	bool global;
};

struct ibgw_ah {
	struct ib_ah ib;
	struct ibgw_av av;
	u32 number;		/* by which a process names it; zero for the kernel's */
};

struct ibgw_cq {
	struct ib_cq ib;
	struct ibgw_ring ring;
	/* Guards adding to the ring, overrun and the notification. Any engine may take it. */
	spinlock_t producer_lock;
	/* Guards armed and both ends of a kernel ring. Any context may poll. */
	spinlock_t lock;
	enum ib_cq_notify_flags armed;
	bool overrun;		/* the last completion was lost, and that has been reported */
	bool notification_due;	/* so it is on one engine's list, whose lock guards to_notify */
	struct list_head to_notify;
};

struct ibgw_receive_queue {
	struct ibgw_ring ring;
	struct ib_pd *pd;
	u32 max_sge;
	/* Guards the producer index of a kernel ring. Any context may post. */
	spinlock_t post_lock;
};

struct ibgw_srq {
	struct ib_srq ib;
	struct ibgw_receive_queue queue;
	/* Guards the ring's consuming end and limit. Any engine may take it. */
	spinlock_t lock;
	u32 limit;
};

/* The engine's own copy of a receive request. */
struct ibgw_recv_wqe {
	u64 id;
	u32 num_sge;
	bool valid;		/* taken from the queue, and not yet completed */
	bool malformed;
	struct ib_sge sge[IBGW_MAX_SGE];
};

/* The engine's own copy of a send request. */
struct ibgw_send_wqe {
	struct ibgw_wqe wqe;
	u64 id;
	u32 num_sge;
	enum ib_wc_opcode completion;
	union {
		struct {
			struct ibgw_av av;
			u16 pkey_index;
		} datagram;
		struct {
			u64 length;
			u32 mr_key;
			u32 new_key;
			int access;
		} key;
	};
	struct ib_sge sge[];	/* or the data, if it is inline */
};

struct ibgw_send_queue {
	void *slots;
	size_t slot_size;
	u32 mask;
	u32 max_sge;
	/* Guards posted, the slots beyond it, and refused. Any context may post. */
	spinlock_t post_lock;
	u32 posted;
	u32 completed;
	struct ibgw_ring user;	/* a doorbell copies requests from here into slots */
	u32 refused;		/* how far that ring's indexes are ahead of those above */
};

/* A QP's latest page fault. Its worker reads it without the engine's lock while odp is set. */
struct ibgw_fault {
	struct work_struct work;
	struct ibgw_odp *odp;
	u64 address;
	u32 len;
	u32 key;
	u32 receive_offset;	/* of a packet whose receive has missed a page, */
	u32 receive_len;	/* or zero */
	bool write;
	bool cancelled;		/* the QP has been reset since */
	bool failed;		/* so the same access fails when it is tried again */
	bool missed;		/* the access that has just failed is to be tried again */
};

struct ibgw_qp {
	struct ib_qp ib;
	struct ibgw_engine *engine;
	struct ibgw_transport xp;
	struct ibgw_send_queue sq;
	struct ibgw_receive_queue own_rq;
	struct ibgw_receive_queue *rq;		/* its own, or an SRQ's */
	struct ibgw_recv_wqe receive;
	struct ibgw_av av;
	struct ibgw_pace pace;
	struct ibgw_fault fault;
	const struct sk_buff *arrival;	/* the packet being taken in, if it is not linear */
	u64 serial;		/* unlike the QPN, never reused */
	unsigned int attachments;
	u32 request_position;	/* of its latest request, on its VL */
	int cpu;		/* where it last had a turn, or was created */
	u32 payload_crc;	/* of the payload that was last read from memory */
	u16 pkey_index;
	u16 arrival_pkey_index;
	u8 max_dest_rd_atomic;
	bool arrival_has_grh;
	bool signal_all;
	bool notify_drained;
	bool last_wqe_reported;

	/* Guarded by engine->run_lock. */
	struct list_head run;
	bool waiting_for_room;
	bool dead;
};

enum ibgw_key_kind {
	IBGW_KEY_USER,
	IBGW_KEY_DMA,
	IBGW_KEY_FAST,
	IBGW_KEY_WINDOW,
};

/* What an L_Key or R_Key grants. The top 24 bits of a key index hca->keys. */
struct ibgw_key {
	enum ibgw_key_kind kind;
	struct ib_pd *pd;
	/*
	 * Only for the kinds that a work request can change. It guards the rest, a fast region's
	 * pages and a window's binding, and is held while memory is accessed. With a rwlock,
	 * readers in softirqs could starve an invalidation.
	 */
	spinlock_t lock;
	u32 value;
	bool valid;
	int access;
	u64 start;
	u64 length;
};

struct ibgw_pages {
	void **addresses;
	size_t count;
	u8 shift;
};

struct ibgw_mr {
	struct ib_mr ib;
	struct ibgw_key key;
	struct ib_umem *umem;
	struct ibgw_odp *odp;		/* in place of umem and pages */
	atomic_t windows;		/* that are bound to it, or -1 once it is going */
	struct ibgw_pages pages;
	struct ibgw_pages mapped;	/* what the next fast registration makes its pages */
	size_t max_pages;
	void *addresses[];		/* of both */
};

struct ibgw_mw {
	struct ib_mw ib;
	struct ibgw_key key;
	struct ibgw_mr *mr;
	u64 mr_address;
	u64 qp_serial;
};

#define to_ah(ibah)	container_of(ibah, struct ibgw_ah, ib)
#define to_cq(ibcq)	container_of(ibcq, struct ibgw_cq, ib)
#define to_srq(ibsrq)	container_of(ibsrq, struct ibgw_srq, ib)
#define to_qp(ibqp)	container_of(ibqp, struct ibgw_qp, ib)
#define to_mr(ibmr)	container_of(ibmr, struct ibgw_mr, ib)
#define to_mw(ibmw)	container_of(ibmw, struct ibgw_mw, ib)

static inline struct ibgw_qp *ibgw_qp_of(struct ibgw_transport *xp)
{
	return container_of(xp, struct ibgw_qp, xp);
}

static inline struct ibgw_send_wqe *ibgw_send_wqe_of(const struct ibgw_wqe *wqe)
{
	return container_of(wqe, struct ibgw_send_wqe, wqe);
}

#endif /* IBGW_HCA_CORE_OBJECTS_H */
