// SPDX-License-Identifier: GPL-2.0-or-later
/* Listing the InfiniBand hosts. */
#include <linux/rtnetlink.h>

#include "family_gen.h"
#include "message.h"

/* As many as surely fit in one message. */
#define LISTED_ADDRESSES 128

static const void *ibgw_nl_host_find(struct ibgw_gateway *gw, unsigned long *index)
{
	const struct ibgw_host *host = xa_find(&gw->hosts.by_lid, index, ULONG_MAX, XA_PRESENT);

	while (host && !ibgw_host_is_present(host))
		host = xa_find_after(&gw->hosts.by_lid, index, ULONG_MAX, XA_PRESENT);
	return host;
}

static int ibgw_nl_host_fill(struct sk_buff *message, struct ibgw_gateway *gw, const void *object)
{
	const struct ibgw_host *host = object;
	const struct ibgw_partition *part = ibgw_partition_by_pkey(gw, host->pkey);
	static struct in6_addr newest[LISTED_ADDRESSES];	/* RTNL guards it */
	unsigned int count;

	ASSERT_RTNL();
	for (count = ibgw_addresses_of(gw, host, newest, ARRAY_SIZE(newest)); count; count--)
		if (ibgw_nl_put_address(message, &newest[count - 1]))
			return -EMSGSIZE;
	return nla_put_u64_64bit(message, IBGW_A_GUID, ibgw_host_guid(host), IBGW_A_PAD) ||
	       nla_put_u16(message, IBGW_A_LID, host->lid) ||
	       nla_put_u32(message, IBGW_A_MTU, ibgw_mtu_bytes(host->mtu)) ||
	       nla_put(message, IBGW_A_MAC, sizeof(host->mac), host->mac) ||
	       nla_put_u16(message, IBGW_A_PKEY, host->pkey) ||
	       (part && nla_put_u32(message, IBGW_A_VLAN, part->vlan)) ||
	       nla_put_u8(message, IBGW_A_SL, host->sl);
}

int ibgw_nl_host_get_dumpit(struct sk_buff *message, struct netlink_callback *cb)
{
	return ibgw_nl_dump(message, cb, ibgw_nl_host_find, ibgw_nl_host_fill);
}
