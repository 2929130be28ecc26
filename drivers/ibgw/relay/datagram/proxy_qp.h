/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The device's UD QPs. Each is the proxy of one QP of a peer: what it sends is from that QP, and
 * what it receives is for it. One more listens to the groups. The datagrams' lock guards them all.
 */
#ifndef IBGW_RELAY_DATAGRAM_PROXY_QP_H
#define IBGW_RELAY_DATAGRAM_PROXY_QP_H

#include <rdma/ib_verbs.h>

#include "relay/core/queues.h"
#include "relay/core/objects.h"
#include "wire/drop.h"
#include "wire/packet.h"

#define IBGW_DATAGRAM_DEPTH 32

struct ibgw_proxy_qp {
	struct list_head lru;
	struct hlist_node by_qp;
	unsigned int slot;
	struct ibgw_relay_port *port;
	struct in6_addr peer;
	u32 qpn;			/* the peer's */
	u32 qkey;
	u64 used;			/* jiffies */
	bool blocked;			/* a datagram waits for room in its send queue */
	struct ibgw_queues queues;

	/* Rings, by running indexes. */
	u32 received, sent, completed;
	struct ibgw_chunk *receives[IBGW_DATAGRAM_DEPTH];
	struct ibgw_chunk *sends[IBGW_DATAGRAM_DEPTH];
	struct ib_ah *ahs[IBGW_DATAGRAM_DEPTH];
};

struct ibgw_proxy_qp *ibgw_proxy_qp_create(struct ibgw_relay_port *port, u32 qkey);
void ibgw_proxy_qp_destroy(struct ibgw_proxy_qp *proxy);
struct ibgw_proxy_qp *ibgw_proxy_qp_get(struct ibgw_relay_port *port, const struct in6_addr *peer,
					u32 qpn, u32 qkey);
enum ibgw_drop ibgw_proxy_qp_send(struct ibgw_proxy_qp *proxy, struct rdma_ah_attr *to,
				  const struct ibgw_packet *pkt);
void ibgw_proxy_qps_poll(struct ibgw_relay_port *port);
void ibgw_proxy_qps_destroy(struct ibgw_relay_port *port);

#endif /* IBGW_RELAY_DATAGRAM_PROXY_QP_H */
