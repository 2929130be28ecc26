/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Connection requests of the gateway's own, by which the doctor proves a path. They ask for port 0
 * of rdma_cm, on which nothing can listen, so a host's CM rejects them and keeps no state.
 *
 * The gateway keeps none either. A rejection repeats the request's transaction ID, which says who
 * asked, and its communication ID, which is a keyed hash of that.
 */
#ifndef IBGW_GATEWAY_RDMA_CM_PROBE_H
#define IBGW_GATEWAY_RDMA_CM_PROBE_H

#include <linux/notifier.h>

#include "gateway/state/partition.h"

struct ibgw_cm_mad;

struct ibgw_cm_probe {
	struct ibgw_partition *part;
	struct in6_addr source;
	struct in6_addr destination;
	u64 transaction;
	u8 priority;
	bool local;		/* toward RoCE: the source is this machine's, so Linux sends it */
	u8 port;		/* toward InfiniBand: gets the port that leads to the host */
};

struct ibgw_cm_probe_answer {
	struct net_device *gateway;
	u64 transaction;
	u8 priority;
};

/* Called with a struct ibgw_cm_probe_answer, in atomic context. */
extern struct atomic_notifier_head ibgw_cm_probe_answers;

int ibgw_cm_probe_peer(const struct ibgw_cm_probe *probe, struct netlink_ext_ack *extack);
int ibgw_cm_probe_host(struct ibgw_cm_probe *probe, struct netlink_ext_ack *extack);
bool ibgw_cm_probe_take_from_ib(struct ibgw_partition *part, const struct ibgw_cm_mad *mad,
				u8 priority);
bool ibgw_cm_probe_is_answer(struct ibgw_partition *part, const struct sk_buff *skb,
			     const struct ibgw_packet *pkt);
enum ibgw_drop ibgw_cm_probe_take_from_roce(struct ibgw_partition *part, struct sk_buff *skb);

#endif /* IBGW_GATEWAY_RDMA_CM_PROBE_H */
