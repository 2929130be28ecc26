/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What sysfs says of a NIC's device. None of it depends on a network namespace. */
#ifndef IBGW_LIBIBGW_NIC_SYSFS_H
#define IBGW_LIBIBGW_NIC_SYSFS_H

#include <limits.h>

#include "links.h"

/* Returned whole, so that callers need no buffers. */
struct ibgw_path {
	char chars[PATH_MAX];
};

struct ibgw_word {
	char chars[32];
};

struct ibgw_path ibgw_nic_path(const struct ibgw_link *nic, const char *file);
/* Empty if it has none. */
struct ibgw_word ibgw_nic_driver(const struct ibgw_link *nic);
bool ibgw_nic_has_vfs(const struct ibgw_link *nic);
/* Whether its own RDMA device speaks RoCEv2 now, whatever is set for the next reload. */
bool ibgw_nic_has_roce(const struct ibgw_link *nic);
/* Whether any device of its driver has an InfiniBand port. */
bool ibgw_nic_driver_has_infiniband(const struct ibgw_link *nic);

#endif /* IBGW_LIBIBGW_NIC_SYSFS_H */
