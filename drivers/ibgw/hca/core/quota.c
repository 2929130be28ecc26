// SPDX-License-Identifier: GPL-2.0-or-later
/* The limits on an HCA's objects, which ib_query_device() reports. */
#include "quota.h"

const int ibgw_hca_limits[IBGW_OBJECT_KINDS] = {
	[IBGW_OBJECT_PD]		= 1 << 16,
	[IBGW_OBJECT_AH]		= 1 << 18,
	[IBGW_OBJECT_CQ]		= 1 << 17,
	[IBGW_OBJECT_SRQ]		= 1 << 16,
	[IBGW_OBJECT_QP]		= 1 << 16,
	[IBGW_OBJECT_KEY]		= 1 << 20,
	[IBGW_OBJECT_ATTACHMENT]	= 1 << 13,
};

int ibgw_hca_quota_charge(struct ib_device *ibdev, enum ibgw_object kind)
{
	atomic_t *count = &to_hca(ibdev)->objects[kind];

	return atomic_add_unless(count, 1, ibgw_hca_limits[kind]) ? 0 : -ENOMEM;
}

void ibgw_hca_quota_uncharge(struct ib_device *ibdev, enum ibgw_object kind)
{
	atomic_dec(&to_hca(ibdev)->objects[kind]);
}
