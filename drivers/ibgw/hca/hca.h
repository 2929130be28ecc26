/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The software HCA: an ib_device with one InfiniBand port, which speaks rxe's user ABI. */
#ifndef IBGW_HCA_HCA_H
#define IBGW_HCA_HCA_H

#include <linux/netdevice.h>

#include "hca/core/device.h"

void ibgw_hca_remove(struct ibgw_hca *hca);
void ibgw_hca_wait_removed(struct ibgw_hca *hca);
struct ibgw_hca *ibgw_hca_create(const char *name, u64 guid, struct net_device *carrier);
int ibgw_hca_module_init(void);
void ibgw_hca_module_exit(void);

/**
 * ibgw_hca_get() - take a reference to an HCA
 * @hca: the HCA
 *
 * A reference keeps only the memory. The device may still be unregistered at any time.
 */
static inline void ibgw_hca_get(struct ibgw_hca *hca)
{
	get_device(&hca->ibdev.dev);
}

/**
 * ibgw_hca_put() - drop a reference from ibgw_hca_create() or ibgw_hca_get()
 * @hca: the HCA
 */
static inline void ibgw_hca_put(struct ibgw_hca *hca)
{
	put_device(&hca->ibdev.dev);
}

#endif /* IBGW_HCA_HCA_H */
