/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Asking the SA where hosts are. An ARP packet gives its sender's GID, but its source LID may be a
 * proxy's, and only the SA knows the path's SL and MTU.
 */
#ifndef IBGW_GATEWAY_IPOIB_RESOLVE_H
#define IBGW_GATEWAY_IPOIB_RESOLVE_H

#include "gateway/lib/table.h"
#include "gateway/state/partition.h"

struct ibgw_gateway;

#define IBGW_MAX_LOOKUPS 1024

struct ibgw_resolver {
	struct ibgw_table lookups;
	struct list_head wanted;	/* yet to be asked about; the table's lock guards it */
};

enum ibgw_drop ibgw_resolve_gid(struct ibgw_partition *part, const struct in6_addr *gid,
				const struct ibgw_lrh *lrh);
void ibgw_resolve_work(struct ibgw_gateway *gw, bool tick);
int ibgw_resolver_init(struct ibgw_gateway *gw);

#endif /* IBGW_GATEWAY_IPOIB_RESOLVE_H */
