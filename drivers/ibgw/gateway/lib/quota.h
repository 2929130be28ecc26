/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How many entries of one table each partition holds. Any partition may fill the table to its
 * limit, but each has a reserve that it gets even then. A table thus stays under twice its limit,
 * and a partition that is added when it is full needs nobody's entries.
 */
#ifndef IBGW_GATEWAY_LIB_QUOTA_H
#define IBGW_GATEWAY_LIB_QUOTA_H

#include "mgmt/node.h"

/* What the gateway port's table holds. */
#define IBGW_MAX_PARTITIONS IBGW_PKEYS

/* The lock of the table that it counts guards changes. @slot is a partition's. */
struct ibgw_quota {
	unsigned int total;
	unsigned int used[IBGW_MAX_PARTITIONS];
};

static inline unsigned int ibgw_quota_reserve(unsigned int limit)
{
	return DIV_ROUND_UP(limit, IBGW_MAX_PARTITIONS);
}

/* Without the lock, it is only a hint. */
static inline bool ibgw_quota_has_room(const struct ibgw_quota *quota, u8 slot, unsigned int limit)
{
	return READ_ONCE(quota->total) < limit ||
	       READ_ONCE(quota->used[slot]) < ibgw_quota_reserve(limit);
}

static inline void ibgw_quota_charge(struct ibgw_quota *quota, u8 slot)
{
	WRITE_ONCE(quota->total, quota->total + 1);
	WRITE_ONCE(quota->used[slot], quota->used[slot] + 1);
}

static inline void ibgw_quota_uncharge(struct ibgw_quota *quota, u8 slot)
{
	WRITE_ONCE(quota->total, quota->total - 1);
	WRITE_ONCE(quota->used[slot], quota->used[slot] - 1);
}

/* Whether the partition holds what it could not have got under @limit, which was lowered. */
static inline bool ibgw_quota_exceeded(const struct ibgw_quota *quota, u8 slot, unsigned int limit)
{
	unsigned int reserve = ibgw_quota_reserve(limit), beyond = 0, i;

	if (quota->total <= limit || quota->used[slot] <= reserve)
		return false;
	for (i = 0; i < IBGW_MAX_PARTITIONS; i++)
		beyond += max(quota->used[i], reserve) - reserve;
	return beyond > limit - reserve;
}

#endif /* IBGW_GATEWAY_LIB_QUOTA_H */
