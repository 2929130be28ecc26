/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All that a relay holds of a device that is present. Packets from Ethernet find it under RCU.
 * Nothing here takes RTNL, under which a dock may be ended.
 */
#ifndef IBGW_RELAY_DOCK_H
#define IBGW_RELAY_DOCK_H

#include <linux/jhash.h>
#include <rdma/ib_cm.h>

#include "relay.h"
#include "transport/deferred.h"

#define IBGW_SMALL_BUFFER	SZ_8K	/* holds any one packet's payload, behind a GRH */
#define IBGW_ZEROS_LEN		8
#define IBGW_STREAM_SENDS	(IBGW_RUNNING_JOBS + 1)	/* and the one that aborts the host */
#define IBGW_MAX_STAND_INS	128
#define IBGW_STAND_IN_SLOTS	(IBGW_MAX_STAND_INS + 1)	/* and the listener */
#define IBGW_DOCK_BUCKETS	256
/* An entry gives way only to a newcomer, and only after this silence. */
#define IBGW_DOCK_LEAST_LIFE	(60 * HZ)

/* A completion's wr_id. */
enum ibgw_wr_id {
	IBGW_WR_SEND,
	IBGW_WR_RECEIVE,
	IBGW_WR_ABORT,
};

struct ibgw_buffer {
	struct list_head link;
	void *data;
	u64 dma;
	u32 size;
};

struct ibgw_pool {
	struct ibgw_buffer *zeros;	/* shared, and never written */
	spinlock_t lock;		/* guards the rest, with bottom halves off */
	u32 used;			/* bytes */
	struct list_head idle[2];	/* small, and of the largest message */
	unsigned int idle_count[2];
};

/* A QP with a CQ of its own. @wake may be called in any context. */
struct ibgw_channel {
	struct ib_cq *cq;
	struct ib_qp *qp;
	void (*wake)(struct ibgw_channel *channel);
	void (*event)(struct ibgw_channel *channel, enum ib_event_type event);
};

struct ibgw_stand_in;

enum ibgw_datagrams_due {
	IBGW_DATAGRAMS_DUE_WAITING,
	IBGW_DATAGRAMS_DUE_GROUPS,
};

struct ibgw_datagrams {
	struct work_struct work;
	struct sk_buff_head inbox;	/* its lock guards it: packets come on any CPU */
	/* Any context sets these bits, so that the work need not look at what has not changed. */
	unsigned long due;
	DECLARE_BITMAP(woken, IBGW_STAND_IN_SLOTS);

	struct mutex lock;		/* guards the rest */
	struct sk_buff_head waiting;	/* for a host, a group or a QP */
	unsigned int waiting_count[2];	/* to InfiniBand and to RoCE: each has its own limit */
	struct list_head stand_ins;	/* the last used first */
	struct hlist_head stand_ins_by_qp[IBGW_DOCK_BUCKETS];
	struct ibgw_stand_in *slots[IBGW_STAND_IN_SLOTS];
	unsigned int stand_in_count;
	struct ibgw_stand_in *listener;	/* the QP that is in the groups */
	struct list_head groups;
	struct hlist_head groups_by_address[IBGW_DOCK_BUCKETS];
	unsigned int group_count;
	bool groups_full;		/* at the last survey */
	unsigned long next_survey;
	bool stopped;
};

struct ibgw_dock_hosts {
	struct ib_event_handler events;

	spinlock_t lock;		/* guards the rest, with bottom halves off */
	struct list_head order;		/* the last used first */
	struct hlist_head by_address[IBGW_DOCK_BUCKETS];
	struct hlist_head by_gid[IBGW_DOCK_BUCKETS];
	struct hlist_head by_lid[IBGW_DOCK_BUCKETS];
	unsigned int count;
	u64 void_time;			/* in jiffies: older paths are not used, */
	u64 refresh_time;		/* or are asked for again by the tick */
	union ib_gid unnamed[16];	/* senders whose address the tick is to find */
	unsigned int unnamed_count;
};

struct ibgw_dock {
	struct ibgw_relay *relay;
	struct ibgw_gateway *gw;
	struct ib_device *device;
	u32 port;
	struct ib_pd *pd;		/* it has no key that a remote host could use */
	struct ib_sa_client sa;
	struct ib_cm_id *listeners[IBGW_MAX_SERVICES][2];
	struct packet_type arp;
	struct delayed_work tick;
	struct ibgw_pool pool;
	struct ibgw_datagrams datagrams;
	struct ibgw_dock_hosts hosts;
	u32 seed;			/* of its hashes */
	wait_queue_head_t changed;	/* a host was located, or a session has gone */

	/* The tick writes these. */
	u64 port_guid;
	u16 pkey;			/* at index 0 */
	u8 mtu;				/* the port's */
	int ipoib_index;		/* in the gateway's namespace */
	u32 ipoib_qkey;
	enum ibgw_relay_state state;
	unsigned long next_sweep;
	u32 swept;			/* addresses so far, while a sweep runs */
	bool sweep_due;			/* anyone sets it */

	/* The xarray's lock guards these, with bottom halves off. Its index is a session's QPN. */
	struct xarray sessions;
	struct hlist_head requesters[IBGW_DOCK_BUCKETS];	/* read under RCU */
	unsigned int session_count;
	u32 next_qpn;
	u32 id_mask;

	/* ibgw_sessions_stop() writes these two. */
	bool stopping;
	unsigned long stop_time;	/* when sessions cease to wait for receivers */
	atomic_t discards;
};

/* The two ends of a packet on Ethernet. */
struct ibgw_ends {
	struct in6_addr host;		/* on InfiniBand; or a group, toward it */
	struct in6_addr peer;		/* or a group, toward Ethernet */
	u8 priority;
};

/* relay.c */
extern struct workqueue_struct *ibgw_relay_queue;

/* dock.c */
struct ibgw_dock *ibgw_dock_create(struct ibgw_relay *relay, struct ib_device *device,
				   struct netlink_ext_ack *extack, unsigned int *service);
void ibgw_dock_destroy(struct ibgw_dock *dock);

/* buffer.c. A buffer is the CPU's, except between lending and reclaiming. */
int ibgw_pool_init(struct ibgw_dock *dock);
void ibgw_pool_destroy(struct ibgw_dock *dock);
struct ibgw_buffer *ibgw_buffer_get(struct ibgw_dock *dock, u32 size, gfp_t gfp);
void ibgw_buffer_put(struct ibgw_dock *dock, struct ibgw_buffer *buffer);
struct ib_sge ibgw_buffer_lend(struct ibgw_dock *dock, struct ibgw_buffer *buffer, u32 len);
void ibgw_buffer_reclaim(struct ibgw_dock *dock, struct ibgw_buffer *buffer, u32 len);

/* channel.c */
int ibgw_channel_open(struct ib_pd *pd, u32 port, struct ibgw_channel *channel,
		      enum ib_qp_type type, u32 sends, u32 receives);
int ibgw_channel_start_datagrams(struct ibgw_channel *channel, u32 port, u32 qkey);
void ibgw_channel_close(struct ibgw_channel *channel);
int ibgw_channel_receive(struct ibgw_dock *dock, struct ibgw_channel *channel,
			 struct ibgw_buffer *buffer);
bool ibgw_channel_poll(struct ibgw_channel *channel, struct ib_wc *wc);

/* ethernet.c; under RCU, with bottom halves off */
enum ibgw_drop ibgw_relay_transmit(struct ibgw_bypass *bypass, struct sk_buff *skb);
bool ibgw_dock_admits(struct ibgw_dock *dock, const struct in6_addr *peer);
enum ib_mtu ibgw_dock_peer_mtu(struct ibgw_dock *dock, const struct in6_addr *address);
void ibgw_dock_send(struct ibgw_dock *dock, const struct ibgw_ends *ends, struct sk_buff *skb,
		    struct ibgw_packet *pkt);
/* For a packet that ibgw_relay_transmit() has passed on. */
void ibgw_dock_view(struct sk_buff *skb, struct ibgw_packet *pkt, struct ibgw_ends *ends);

/* ipoib.c */
/* Both under RCU. The second gives the one that the tick has found, without a search. */
struct net_device *ibgw_dock_find_ipoib(const struct ibgw_dock *dock);
struct net_device *ibgw_dock_ipoib(const struct ibgw_dock *dock);
int ibgw_ipoib_broadcast(struct ibgw_dock *dock, struct ib_sa_mcmember_rec *record);
int ibgw_dock_arp(struct sk_buff *skb, struct net_device *dev, struct packet_type *handler,
		  struct net_device *orig_dev);
int ibgw_ipoib_ask(struct ibgw_dock *dock, const struct in6_addr *address, union ib_gid *gid,
		   u32 *qpn);
void ibgw_ipoib_doubt(struct ibgw_dock *dock, const struct in6_addr *address);
bool ibgw_ipoib_name(struct ibgw_dock *dock, const union ib_gid *gid, struct in6_addr *address);
void ibgw_ipoib_sweep(struct ibgw_dock *dock);

/* host.c. The first three give -EAGAIN until the answer is there. */
int ibgw_dock_locate(struct ibgw_dock *dock, const struct in6_addr *address, u64 since,
		     struct sa_path_rec *path, u32 *ipoib_qpn);
void ibgw_dock_doubt_host(struct ibgw_dock *dock, const struct in6_addr *address);
int ibgw_dock_host_at(struct ibgw_dock *dock, u16 lid, enum ibgw_family family,
		      struct in6_addr *address);
int ibgw_dock_host_of(struct ibgw_dock *dock, const union ib_gid *gid, struct in6_addr *address);
void ibgw_dock_hosts_init(struct ibgw_dock *dock);
void ibgw_dock_hosts_tick(struct ibgw_dock *dock);
void ibgw_dock_hosts_cancel(struct ibgw_dock *dock);
void ibgw_dock_hosts_destroy(struct ibgw_dock *dock);

/* datagram.c */
void ibgw_datagrams_init(struct ibgw_dock *dock);
void ibgw_datagrams_destroy(struct ibgw_dock *dock);
enum ibgw_drop ibgw_datagram_input(struct ibgw_dock *dock, struct sk_buff *skb);
void ibgw_datagram_received(struct ibgw_dock *dock, const struct ibgw_stand_in *stand_in,
			    const struct ib_wc *wc, const u8 *data);

static inline u8 ibgw_dock_priority(struct ibgw_dock *dock, u8 sl)
{
	u8 priority;

	rcu_read_lock();
	priority = ibgw_qos_profile(&dock->gw->qos)->queueing.priority_of_sl[sl % IBGW_SLS];
	rcu_read_unlock();
	return priority;
}

static inline void ibgw_datagrams_wake(struct ibgw_dock *dock)
{
	queue_work(system_dfl_wq, &dock->datagrams.work);
}

/* What the waiting datagrams wait for may have happened. */
static inline void ibgw_datagrams_retry(struct ibgw_dock *dock)
{
	set_bit(IBGW_DATAGRAMS_DUE_WAITING, &dock->datagrams.due);
	ibgw_datagrams_wake(dock);
}

static inline u32 ibgw_dock_hash(const struct ibgw_dock *dock, const struct in6_addr *address,
				 u32 number)
{
	return jhash2((__force const u32 *)address->s6_addr32, ARRAY_SIZE(address->s6_addr32),
		      dock->seed + number) % IBGW_DOCK_BUCKETS;
}

static inline bool ibgw_dock_stopping(const struct ibgw_dock *dock)
{
	/* Pairs with ibgw_sessions_stop(): the time is written. */
	return smp_load_acquire(&dock->stopping);
}

#endif /* IBGW_RELAY_DOCK_H */
