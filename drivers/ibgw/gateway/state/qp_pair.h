/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The QP pair table. A CNP names its sender's QP, which a data packet does not, so the gateway
 * reads each connection's two QPNs from its request and its reply. No packet needs an entry.
 *
 * The table is in two parts: the entries that only age, and after them the open connections. Those
 * may idle for ever, and so go only when they close, when their peer goes, or when they are idle
 * and their own partition needs the room. An open one's alias is its peer's communication ID.
 */
#ifndef IBGW_GATEWAY_STATE_QP_PAIR_H
#define IBGW_GATEWAY_STATE_QP_PAIR_H

#include "gateway/lib/table.h"
#include "peer.h"

struct ibgw_cm_mad;
struct ibgw_gateway;

/* A connection, by its peer's QP. Readers use RCU, and the table's lock guards changes. */
struct ibgw_qp_pair {
	struct ibgw_entry entry;
	struct in6_addr peer_address;
	u32 name;		/* the peer's QPN, or a request's ID while it is `requested` */
	u32 requester_qpn;
	u32 host_qpn;		/* zero unless it is `open` */
	__be32 peer_id;
	u16 host_lid;
	u8 state;
	unsigned long used;	/* when it was set up, or last had a CNP or data */
	atomic64_t next_cnp[2];	/* toward RoCE, and toward InfiniBand */
};

struct ibgw_qp_pair *ibgw_qp_pair_find(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
				       u32 qpn);
struct ibgw_qp_pair *ibgw_qp_pair_get(struct ibgw_gateway *gw, const struct ibgw_peer *peer,
				      u32 qpn);
void ibgw_qp_pair_used(struct ibgw_gateway *gw, const struct ibgw_peer *peer, u32 qpn);
void ibgw_qp_pair_snoop(struct ibgw_gateway *gw, const struct ibgw_peer *peer, u16 host_lid,
			const struct ibgw_cm_mad *mad, bool from_roce);
void ibgw_qp_pairs_age(struct ibgw_gateway *gw);

#endif /* IBGW_GATEWAY_STATE_QP_PAIR_H */
