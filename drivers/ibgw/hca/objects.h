/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The HCA's verbs objects, and what its files call in each other. */
#ifndef IBGW_HCA_OBJECTS_H
#define IBGW_HCA_OBJECTS_H

#include "hca.h"
#include "odp.h"
#include "ring.h"
#include "transport/transport.h"

struct ibgw_ucontext {
	struct ib_ucontext ib;
};

struct ibgw_pd {
	struct ib_pd ib;
};

struct ibgw_address {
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
	struct ibgw_address address;
	u32 number;		/* by which a process names it; zero for the kernel's */
};

struct ibgw_cq {
	struct ib_cq ib;
	struct ibgw_ring ring;
	/* Guards armed and both ends of a kernel ring. Any context may poll. */
	spinlock_t lock;
	enum ib_cq_notify_flags armed;
	bool overrun;		/* the last completion was lost, and that has been reported */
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
	u32 limit;
};

/* The engine's own copy of a receive request. */
struct ibgw_receive {
	u64 id;
	u32 num_sge;
	bool claimed;
	bool malformed;
	struct ib_sge sge[IBGW_MAX_SGE];
};

/* The engine's own copy of a send request. */
struct ibgw_send {
	struct ibgw_work work;
	u64 id;
	u32 num_sge;
	enum ib_wc_opcode completion;
	union {
		struct {
			struct ibgw_address address;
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

/* Times are in nanoseconds. */
struct ibgw_pace {
	struct ibgw_dcqcn flow;
	u64 next_packet;
	u64 next_notice;
	u64 next_cut;
	struct hrtimer timer;
};

struct ibgw_qp {
	struct ib_qp ib;
	struct ibgw_transport xp;
	struct ibgw_send_queue sq;
	struct ibgw_receive_queue own_rq;
	struct ibgw_receive_queue *rq;		/* its own, or an SRQ's */
	struct ibgw_receive receive;
	struct ibgw_address address;
	struct ibgw_pace pace;
	struct ibgw_fault fault;
	u64 serial;		/* unlike the QPN, never reused */
	unsigned int attachments;
	u32 request_position;	/* of its latest request, on its VL */
	u16 pkey_index;
	u16 arrival_pkey_index;
	u8 max_dest_rd_atomic;
	bool arrival_has_grh;
	bool signal_all;
	bool notify_drained;
	bool last_wqe_reported;

	/* Guarded by hca->run_lock. */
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
	u32 value;
	bool valid;
	int access;
	struct ib_pd *pd;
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
	unsigned int windows;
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

static inline struct ibgw_qp *qp_of(struct ibgw_transport *xp)
{
	return container_of(xp, struct ibgw_qp, xp);
}

static inline struct ibgw_send *send_of(const struct ibgw_work *work)
{
	return container_of(work, struct ibgw_send, work);
}

extern const struct ib_device_ops ibgw_query_ops, ibgw_port_ops, ibgw_ah_ops, ibgw_cq_ops,
	ibgw_receive_ops, ibgw_send_ops, ibgw_qp_ops, ibgw_modify_ops, ibgw_mr_ops, ibgw_mw_ops,
	ibgw_multicast_ops;

/* query.c */
void ibgw_query_init(void);
int ibgw_object_take(struct ib_device *ibdev, enum ibgw_object kind);
void ibgw_object_give(struct ib_device *ibdev, enum ibgw_object kind);

/* port.c */
extern const struct ibgw_node_ops ibgw_hca_node_ops;

/* ah.c */
int ibgw_address_set(struct ibgw_address *address, const struct rdma_ah_attr *attr);
void ibgw_address_get(const struct ibgw_address *address, struct rdma_ah_attr *attr);
bool ibgw_address_of_user_ah(struct ibgw_qp *qp, u32 number, struct ibgw_address *address);

/* engine.c */
extern const struct ibgw_link_ops ibgw_hca_link_ops;
extern const struct ibgw_transport_ops ibgw_qp_transport_ops;
void ibgw_qp_schedule(struct ibgw_qp *qp);
void ibgw_qp_wake(struct ibgw_qp *qp);
void ibgw_qp_hasten_ack(struct ibgw_qp *qp);
void ibgw_qp_event(struct ibgw_qp *qp, enum ib_event_type type);

/* All that follows runs under hca->lock, apart from creating and destroying. */

/* packets.c */
void ibgw_hca_send(struct ibgw_hca *hca, struct sk_buff *skb);
void ibgw_qp_send(struct ibgw_qp *qp, struct sk_buff *skb, struct ibgw_packet *pkt,
		  const struct ibgw_address *to, u16 pkey_index);
bool ibgw_qp_request_queued(struct ibgw_transport *xp);
void ibgw_qp_transmit(struct ibgw_transport *xp, struct sk_buff *skb, struct ibgw_packet *pkt,
		      const struct ibgw_work *work);
enum ibgw_drop ibgw_hca_input(struct ibgw_hca *hca, const struct ibgw_packet *pkt);
enum ibgw_drop ibgw_qp_input(struct ibgw_qp *qp, const struct ibgw_packet *pkt);

/* congestion.c */
void ibgw_pace_init(struct ibgw_qp *qp);
void ibgw_congestion_input(struct ibgw_qp *qp, const struct ibgw_packet *pkt);
bool ibgw_pace_allows(struct ibgw_qp *qp);
void ibgw_pace_charge(struct ibgw_qp *qp, unsigned int len);

/* multicast.c */
enum ibgw_drop ibgw_multicast_input(struct ibgw_hca *hca, const struct ibgw_packet *pkt);
void ibgw_multicast_forget(struct ibgw_qp *qp);

/* cq.c */
void ibgw_cq_push(struct ib_cq *ibcq, const struct ib_wc *wc, bool solicited);
void ibgw_cq_notify_all(struct ibgw_hca *hca);
void ibgw_cq_forget(struct ibgw_qp *qp);

/* send_queue.c */
int ibgw_send_queue_create(struct ibgw_send_queue *sq, struct ib_qp_cap *cap,
			   struct ib_udata *udata, struct mminfo *info);
void ibgw_send_queue_destroy(struct ibgw_send_queue *sq);
void ibgw_send_queue_reset(struct ibgw_send_queue *sq);
struct ibgw_work *ibgw_send_at(struct ibgw_transport *xp, u32 index);
void ibgw_send_done(struct ibgw_transport *xp, struct ibgw_work *work, enum ib_wc_status status);

/* receive_queue.c */
int ibgw_receive_queue_create(struct ibgw_receive_queue *rq, struct ib_pd *pd, u32 *max_wr,
			      u32 max_sge, struct ib_udata *udata, struct mminfo *info);
bool ibgw_receive_claim(struct ibgw_transport *xp);
void ibgw_receive_done(struct ibgw_transport *xp, const struct ibgw_packet *last, u32 len,
		       enum ib_wc_status status);
bool ibgw_receive_flush(struct ibgw_qp *qp);

/* mr.c */
int ibgw_key_add(struct ib_pd *pd, struct ibgw_key *key, enum ibgw_key_kind kind);
void ibgw_key_remove(struct ibgw_hca *hca, struct ibgw_key *key);
struct ibgw_key *ibgw_key_find(struct ib_pd *pd, u32 value);
struct ibgw_mr *ibgw_user_mr_find(struct ib_pd *pd, u32 value, u64 address, u64 len, int access);
bool ibgw_key_invalidate(struct ibgw_transport *xp, u32 value);
enum ib_wc_status ibgw_key_work(struct ibgw_transport *xp, const struct ibgw_work *work);

static inline bool ibgw_key_grants(const struct ibgw_key *key, u32 value, int access)
{
	return key->valid && key->value == value && (key->access & access) == access;
}

static inline bool ibgw_key_covers(const struct ibgw_key *key, u64 address, u64 len)
{
	return address >= key->start && len <= key->length &&
	       address - key->start <= key->length - len;
}

/* mw.c */
bool ibgw_mw_bind(struct ibgw_qp *qp, const struct ibgw_send *send);
void ibgw_mw_unbind(struct ibgw_mw *mw);

/* access.c: the transport engine's way to memory */
enum ib_wc_status ibgw_work_read(struct ibgw_transport *xp, const struct ibgw_work *work,
				 u32 offset, void *data, u32 len);
enum ib_wc_status ibgw_work_write(struct ibgw_transport *xp, const struct ibgw_work *work,
				  u32 offset, const void *data, u32 len);
enum ib_wc_status ibgw_receive_write(struct ibgw_transport *xp, u32 offset, const void *data,
				     u32 len);
bool ibgw_remote_check(struct ibgw_transport *xp, u32 rkey, u64 address, u32 len, int access);
bool ibgw_remote_read(struct ibgw_transport *xp, u32 rkey, u64 address, void *data, u32 len);
bool ibgw_remote_write(struct ibgw_transport *xp, u32 rkey, u64 address, const void *data, u32 len);
bool ibgw_remote_atomic(struct ibgw_transport *xp, const struct ibgw_atomic_eth *request,
			bool compare, u64 *original);
void ibgw_receive_probe_again(struct ibgw_qp *qp);
bool ibgw_page_missed(struct ibgw_transport *xp);

#endif /* IBGW_HCA_OBJECTS_H */
