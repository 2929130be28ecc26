// SPDX-License-Identifier: GPL-2.0-or-later
#include "mgid.h"

#include <net/addrconf.h>

#include "gateway/state/gateway.h"
#include "gateway/state/partition.h"

#define MGID_SCOPE		0xff120000
#define SIGNATURE_IPV4		0x401b
#define SIGNATURE_IPV6		0x601b
#define SIGNATURE_RDMA		0x4001
#define SIGNATURE_ADVERTS	0x88b5
#define IPV4_GROUP_BITS		0x0fffffff

static void ibgw_mgid_make(const struct ibgw_partition *part, struct in6_addr *mgid, u16 signature,
			   const struct in6_addr *group)
{
	*mgid = *group;
	if (ipv6_addr_v4mapped(group))
		ipv6_addr_set(mgid, 0, 0, 0, group->s6_addr32[3] & htonl(IPV4_GROUP_BITS));
	mgid->s6_addr32[0] = htonl(MGID_SCOPE | signature);
	mgid->s6_addr16[2] = htons(part->pkey | IBGW_PKEY_FULL);
}

u16 ibgw_mgid_pkey(const struct in6_addr *mgid)
{
	return ntohs(mgid->s6_addr16[2]) & ~IBGW_PKEY_FULL;
}

void ibgw_mgid_for_broadcast(const struct ibgw_partition *part, struct in6_addr *mgid)
{
	ibgw_mgid_make(part, mgid, SIGNATURE_IPV4, &in6addr_any);
	mgid->s6_addr32[3] = htonl(INADDR_BROADCAST);
}

void ibgw_mgid_for_ip(const struct ibgw_partition *part, const struct in6_addr *group,
		      struct in6_addr *mgid)
{
	ibgw_mgid_make(part, mgid, ipv6_addr_v4mapped(group) ? SIGNATURE_IPV4 : SIGNATURE_IPV6,
		       group);
}

/* Only for IPv4: rdma_cm has no IPv6 groups on RoCEv2. */
void ibgw_mgid_for_rdma(const struct ibgw_partition *part, const struct in6_addr *group,
			struct in6_addr *mgid)
{
	ibgw_mgid_make(part, mgid, SIGNATURE_RDMA, group);
}

/**
 * ibgw_mgid_from_broadcast() - Derive rdma_cm's MGID for an IPv4 group
 * @mgid: that of a partition's broadcast group, which is overwritten
 * @group: the IPv4 group
 *
 * Context: Any.
 */
void ibgw_mgid_from_broadcast(struct in6_addr *mgid, const struct in6_addr *group)
{
	mgid->s6_addr16[1] = htons(SIGNATURE_RDMA);
	mgid->s6_addr32[3] = group->s6_addr32[3] & htonl(IPV4_GROUP_BITS);
}

/* The gateways of one domain have it to themselves. */
void ibgw_mgid_for_adverts(const struct ibgw_partition *part, struct in6_addr *mgid)
{
	ibgw_mgid_make(part, mgid, SIGNATURE_ADVERTS, &in6addr_any);
	mgid->s6_addr32[3] = htonl(part->gw->domain);
}

/**
 * ibgw_mgid_to_ipv4() - Find the IPv4 group that an MGID stands for
 * @mgid: the group's MGID
 * @group: receives it, mapped into IPv6
 *
 * Context: Any.
 */
void ibgw_mgid_to_ipv4(const struct in6_addr *mgid, struct in6_addr *group)
{
	ipv6_addr_set_v4mapped(mgid->s6_addr32[3] | htonl(INADDR_UNSPEC_GROUP), group);
}

bool ibgw_mgid_is_for_rdma(const struct in6_addr *mgid)
{
	return mgid->s6_addr32[0] == htonl(MGID_SCOPE | SIGNATURE_RDMA);
}

bool ibgw_mgid_is_for_adverts(const struct in6_addr *mgid)
{
	return mgid->s6_addr32[0] == htonl(MGID_SCOPE | SIGNATURE_ADVERTS);
}

/* The groups of solicited nodes cannot all be joined ahead of learning, so they are overheard. */
bool ibgw_mgid_is_for_discovery(const struct ibgw_partition *part, const struct in6_addr *mgid)
{
	struct in6_addr group, expected;

	addrconf_addr_solict_mult(mgid, &group);
	ibgw_mgid_for_ip(part, &group, &expected);
	return ipv6_addr_equal(mgid, &expected);
}
