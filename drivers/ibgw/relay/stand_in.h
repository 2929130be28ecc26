/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The device's UD QPs. Each stands in for one QP of a peer: what it sends is from that, and what it
 * receives is for that. One more listens to the groups. All of this is under the datagrams' lock.
 */
#ifndef IBGW_RELAY_STAND_IN_H
#define IBGW_RELAY_STAND_IN_H

#include "dock.h"

#define IBGW_DATAGRAM_DEPTH 32

struct ibgw_stand_in {
	struct list_head order;
	struct hlist_node by_qp;
	unsigned int slot;
	struct ibgw_dock *dock;
	struct in6_addr peer;
	u32 qpn;			/* the peer's */
	u32 qkey;
	u64 used;			/* jiffies */
	bool blocked;			/* a datagram waits for room in its send queue */
	struct ibgw_channel channel;

	/* Rings, by running indexes. */
	u32 received, sent, completed;
	struct ibgw_buffer *receives[IBGW_DATAGRAM_DEPTH];
	struct ibgw_buffer *sends[IBGW_DATAGRAM_DEPTH];
	struct ib_ah *ahs[IBGW_DATAGRAM_DEPTH];
};

/* stand_in.c */
struct ibgw_stand_in *ibgw_stand_in_create(struct ibgw_dock *dock, u32 qkey);
void ibgw_stand_in_destroy(struct ibgw_stand_in *stand_in);
struct ibgw_stand_in *ibgw_stand_in_for(struct ibgw_dock *dock, const struct in6_addr *peer,
					u32 qpn, u32 qkey);
enum ibgw_drop ibgw_stand_in_send(struct ibgw_stand_in *stand_in, struct rdma_ah_attr *to,
				  const struct ibgw_packet *pkt);
void ibgw_stand_ins_poll(struct ibgw_dock *dock);
void ibgw_stand_ins_destroy(struct ibgw_dock *dock);

/* multicast.c */
enum ibgw_drop ibgw_relay_group_address(struct ibgw_dock *dock, const struct in6_addr *address,
					struct rdma_ah_attr *to);
void ibgw_relay_groups_work(struct ibgw_dock *dock);
void ibgw_relay_groups_destroy(struct ibgw_dock *dock);

#endif /* IBGW_RELAY_STAND_IN_H */
