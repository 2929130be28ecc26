/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The multicast GIDs of IPoIB's groups, of rdma_cm's, and of the gateways' own. */
#ifndef IBGW_GATEWAY_IO_MGID_H
#define IBGW_GATEWAY_IO_MGID_H

#include "gateway/state/partition.h"

u16 ibgw_mgid_pkey(const struct in6_addr *mgid);
void ibgw_mgid_for_broadcast(const struct ibgw_partition *part, struct in6_addr *mgid);
void ibgw_mgid_for_ip(const struct ibgw_partition *part, const struct in6_addr *group,
		      struct in6_addr *mgid);
void ibgw_mgid_for_rdma(const struct ibgw_partition *part, const struct in6_addr *group,
			struct in6_addr *mgid);
void ibgw_mgid_from_broadcast(struct in6_addr *mgid, const struct in6_addr *group);
void ibgw_mgid_for_adverts(const struct ibgw_partition *part, struct in6_addr *mgid);
void ibgw_mgid_to_ipv4(const struct in6_addr *mgid, struct in6_addr *group);
bool ibgw_mgid_is_for_rdma(const struct in6_addr *mgid);
bool ibgw_mgid_is_for_adverts(const struct in6_addr *mgid);
bool ibgw_mgid_is_for_discovery(const struct ibgw_partition *part, const struct in6_addr *mgid);

#endif /* IBGW_GATEWAY_IO_MGID_H */
